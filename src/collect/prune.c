// SPDX-License-Identifier: MIT
/*
 * Leaves out of a program the code that its plan, its probe and this kernel never reach. The
 * verifier would find that dead too, but only after some microseconds for each instruction.
 *
 * It follows constants through registers. Whatever it cannot follow is kept. Then it leaves out the
 * values that nothing reads, such as those that only decided a jump.
 */
#include "internal.h"

#include <bpf/bpf.h>
#include <stdlib.h>
#include <string.h>

#define LOAD_WIDE (BPF_LD | BPF_IMM | BPF_DW) /* takes two instructions */

struct value {
	enum {
		UNKNOWN,
		NUMBER,
		IN_PLAN
	} kind;
	uint64_t number; /* or an offset */
};

struct registers {
	struct value at[MAX_BPF_REG];
};

struct site {
	struct registers *entry; /* once a jump to it has been followed */
	bool is_target, is_reached, jumps, falls;
	bool begins_function, is_unread;
	struct value loaded; /* from the plan */
	unsigned int live; /* a bit for each register that may be read from here on */
	int new_place;
};

struct flow {
	const struct constants *constants;
	struct bpf_insn *insns;
	struct site *sites;
	number_list pending;
	struct arena arena;
};

static bool is_function_call(struct bpf_insn insn)
{
	return insn.code == (BPF_JMP | BPF_CALL) && insn.src_reg == BPF_PSEUDO_CALL;
}

static bool is_jump(struct bpf_insn insn)
{
	return (BPF_CLASS(insn.code) == BPF_JMP || BPF_CLASS(insn.code) == BPF_JMP32) &&
	       BPF_OP(insn.code) != BPF_CALL && BPF_OP(insn.code) != BPF_EXIT;
}

static size_t target_of(const struct bpf_insn *insns, size_t place)
{
	return place + 1 + (is_jump(insns[place]) ? insns[place].off : insns[place].imm);
}

/* A register stays known only while every way here agrees. */
static void arrive(struct flow *flow, size_t place, const struct registers *registers)
{
	struct site *site = &flow->sites[place];
	bool is_new = !site->entry;

	site->entry = site->entry ?: arena_copy(&flow->arena, registers, sizeof(*registers));
	for (int i = 0; i < MAX_BPF_REG; i++) {
		struct value *known = &site->entry->at[i], other = registers->at[i];

		if (known->kind && (known->kind != other.kind || known->number != other.number)) {
			*known = (struct value){};
			is_new = true;
		}
	}
	if (is_new)
		vec_push(&flow->pending, place);
}

static struct value operand_of(struct bpf_insn insn, const struct registers *registers)
{
	return BPF_SRC(insn.code) == BPF_X ? registers->at[insn.src_reg] :
					     (struct value){ NUMBER, (uint64_t)insn.imm };
}

static struct value calculate(struct bpf_insn insn, struct value a, struct value b)
{
	if (BPF_OP(insn.code) == BPF_MOV && !insn.off)
		return b;
	if (BPF_OP(insn.code) == BPF_ADD && a.kind && b.kind == NUMBER)
		return (struct value){ a.kind, a.number + b.number };
	if (a.kind != NUMBER || b.kind != NUMBER)
		return (struct value){};
	switch (BPF_OP(insn.code)) {
	case BPF_AND:
		return (struct value){ NUMBER, a.number & b.number };
	case BPF_OR:
		return (struct value){ NUMBER, a.number | b.number };
	case BPF_LSH:
		return (struct value){ NUMBER, a.number << b.number % 64 };
	case BPF_RSH:
		return (struct value){ NUMBER, a.number >> b.number % 64 };
	default:
		return (struct value){};
	}
}

static struct value load(const struct constants *constants, struct bpf_insn insn, struct value from)
{
	static const size_t sizes[] = { [BPF_B] = 1, [BPF_H] = 2, [BPF_W] = 4, [BPF_DW] = 8 };
	uint64_t offset = from.number + insn.off, size = sizes[BPF_SIZE(insn.code)];
	struct value value = { .kind = NUMBER };

	if (BPF_MODE(insn.code) != BPF_MEM || from.kind != IN_PLAN ||
	    offset > constants->size - size)
		return (struct value){};
	memcpy(&value.number, constants->bytes + offset, size);
	return value;
}

static void execute(const struct flow *flow, size_t place, struct registers *registers)
{
	struct bpf_insn insn = flow->insns[place];
	struct value *to = &registers->at[insn.dst_reg];

	if (BPF_CLASS(insn.code) == BPF_ALU64)
		*to = calculate(insn, *to, operand_of(insn, registers));
	else if (BPF_CLASS(insn.code) == BPF_LDX)
		*to = load(flow->constants, insn, registers->at[insn.src_reg]);
	else if (insn.code == LOAD_WIDE && insn.src_reg == BPF_PSEUDO_MAP_VALUE &&
		 insn.imm == flow->constants->map)
		*to = (struct value){ IN_PLAN, (uint32_t)flow->insns[place + 1].imm };
	else if (insn.code == LOAD_WIDE || BPF_CLASS(insn.code) == BPF_ALU)
		*to = (struct value){};
	else if (insn.code == (BPF_JMP | BPF_CALL))
		memset(registers->at, 0, BPF_REG_6 * sizeof(*registers->at));
	else if (BPF_CLASS(insn.code) == BPF_STX && BPF_MODE(insn.code) != BPF_MEM) /* an atomic */
		registers->at[BPF_REG_0] = registers->at[insn.src_reg] = (struct value){};
}

static void decide(struct bpf_insn insn, const struct registers *registers, struct site *site)
{
	struct value a = registers->at[insn.dst_reg], b = operand_of(insn, registers);
	bool is_known = BPF_CLASS(insn.code) == BPF_JMP && a.kind == NUMBER && b.kind == NUMBER;
	int op = BPF_OP(insn.code);

	if (op == BPF_JA) {
		site->jumps = true;
	} else if (is_known && (op == BPF_JEQ || op == BPF_JNE)) {
		site->jumps |= (a.number == b.number) == (op == BPF_JEQ);
		site->falls |= (a.number == b.number) != (op == BPF_JEQ);
	} else {
		site->jumps = site->falls = true;
	}
}

static void follow(struct flow *flow, size_t place)
{
	struct registers registers = *flow->sites[place].entry;

	do {
		struct bpf_insn insn = flow->insns[place];
		struct site *site = &flow->sites[place];

		site->is_reached = true;
		if (is_jump(insn))
			decide(insn, &registers, site);
		if (site->jumps || is_function_call(insn))
			arrive(flow, target_of(flow->insns, place),
			       site->jumps ? &registers : &(struct registers){});
		if (insn.code == (BPF_JMP | BPF_EXIT) || (site->jumps && !site->falls))
			return;
		execute(flow, place, &registers);
		if (BPF_CLASS(insn.code) == BPF_LDX)
			site->loaded = registers.at[insn.dst_reg];
	} while (!flow->sites[++place].is_target);
	arrive(flow, place, &registers);
}

#define REGISTER(number) (1U << (number))
#define ARGUMENTS (REGISTER(BPF_REG_6) - REGISTER(BPF_REG_1))

/* Whether it does nothing but set its register. The second half of a wide load has the code 0. */
static bool only_sets(struct bpf_insn insn)
{
	return BPF_CLASS(insn.code) == BPF_ALU || BPF_CLASS(insn.code) == BPF_ALU64 ||
	       BPF_CLASS(insn.code) == BPF_LDX || insn.code == LOAD_WIDE;
}

static unsigned int live_before(struct bpf_insn insn, const struct site *site, unsigned int after)
{
	unsigned int source = BPF_SRC(insn.code) == BPF_X ? REGISTER(insn.src_reg) : 0;
	unsigned int target = REGISTER(insn.dst_reg);

	if (site->is_unread || !insn.code || (is_jump(insn) && site->jumps != site->falls))
		return after;
	switch (BPF_CLASS(insn.code)) {
	case BPF_LD:
		return after & ~target;
	case BPF_LDX:
		return (after & ~target) | REGISTER(insn.src_reg);
	case BPF_ALU:
	case BPF_ALU64:
		return (BPF_OP(insn.code) == BPF_MOV ? after & ~target : after | target) | source;
	case BPF_ST:
	case BPF_STX: /* an atomic may compare with the first register */
		return after | target | REGISTER(insn.src_reg) |
		       (BPF_MODE(insn.code) == BPF_MEM ? 0 : REGISTER(BPF_REG_0));
	default:
		if (insn.code == (BPF_JMP | BPF_EXIT))
			return REGISTER(BPF_REG_0);
		return is_jump(insn) ? after | target | source :
				       (after & ~REGISTER(BPF_REG_0)) | ARGUMENTS;
	}
}

/* One pass from the end. Returns whether a loop needs another. */
static bool find_unread(const struct flow *flow, size_t count)
{
	bool has_changed = false;

	for (size_t i = count; i--;) {
		struct bpf_insn insn = flow->insns[i];
		struct site *site = &flow->sites[i];
		unsigned int after = site->jumps && !site->falls ? 0 : site[1].live, live;

		if (!site->is_reached)
			continue;
		if (site->jumps)
			after |= flow->sites[target_of(flow->insns, i)].live;
		/* A function's record must have an instruction to point at. */
		site->is_unread = only_sets(insn) && !(after & REGISTER(insn.dst_reg)) &&
				  !site->begins_function;
		if (insn.code == LOAD_WIDE)
			site[1].is_unread = site->is_unread;
		live = live_before(insn, site, after);
		has_changed |= live != site->live;
		site->live = live;
	}
	return has_changed;
}

/* The plan's address then often goes unread. */
static void inline_constants(const struct flow *flow, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct value loaded = flow->sites[i].loaded;

		if (loaded.kind == NUMBER && loaded.number <= INT32_MAX)
			flow->insns[i] =
				(struct bpf_insn){ BPF_ALU64 | BPF_MOV, flow->insns[i].dst_reg,
						   .imm = (int)loaded.number };
	}
}

/* A jump is not needed if it is never taken, or if all that it passes over has gone. */
static bool is_kept(const struct flow *flow, size_t place)
{
	const struct site *site = &flow->sites[place];
	size_t next = place + 1;

	if (!site->is_reached || !is_jump(flow->insns[place]) || site->jumps == site->falls)
		return site->is_reached && !site->is_unread;
	while (site->jumps && next < target_of(flow->insns, place) && !flow->sites[next].is_reached)
		next++;
	return site->jumps && next != target_of(flow->insns, place);
}

static size_t move_code(const struct flow *flow, size_t count, struct bpf_insn *to)
{
	struct site *sites = flow->sites;

	for (size_t i = 0; i < count; i++)
		sites[i + 1].new_place = sites[i].new_place + is_kept(flow, i);
	for (size_t i = 0; i < count; i++) {
		struct bpf_insn insn = flow->insns[i];
		int next = sites[i + 1].new_place;

		if (next == sites[i].new_place)
			continue;
		if (sites[i].jumps && !sites[i].falls)
			insn = (struct bpf_insn){ .code = BPF_JMP | BPF_JA };
		if (is_jump(insn))
			insn.off = (short)(sites[target_of(flow->insns, i)].new_place - next);
		if (is_function_call(insn))
			insn.imm = sites[target_of(flow->insns, i)].new_place - next;
		to[next - 1] = insn;
	}
	return sites[count].new_place;
}

/* The records of functions and of lines both begin with an instruction's place. */
static const void *move_records(const struct flow *flow, const char *records, size_t size,
				__u32 *count, struct buffer *kept)
{
	buffer_truncate(kept, 0);
	for (size_t i = 0; i < *count; i++) {
		const struct site *site = &flow->sites[*(const __u32 *)(records + i * size)];

		if (site[0].new_place == site[1].new_place)
			continue;
		buffer_add(kept, &site->new_place, sizeof(__u32));
		buffer_add(kept, records + i * size + sizeof(__u32), size - sizeof(__u32));
	}
	*count = kept->len ? kept->len / size : 0;
	return kept->text;
}

size_t prune_program(const struct constants *constants, struct bpf_insn *insns, size_t count,
		     struct bpf_prog_load_opts *options, struct pruned *pruned)
{
	AUTO_FREE struct site *sites = mem_zeroed(count + 1, sizeof(*sites));
	AUTO_FREE struct bpf_insn *kept = mem_resize(NULL, count, sizeof(*kept));
	struct flow flow = { constants, insns, .sites = sites };

	for (size_t i = 0; i < count; i++) {
		if (is_jump(insns[i]))
			sites[target_of(insns, i)].is_target = true;
		if (is_function_call(insns[i]))
			sites[target_of(insns, i)].begins_function = true;
	}
	sites[0].begins_function = true;
	arrive(&flow, 0, &(struct registers){});
	while (flow.pending.len)
		follow(&flow, flow.pending.at[--flow.pending.len]);
	inline_constants(&flow, count);
	while (find_unread(&flow, count))
		continue;
	count = move_code(&flow, count, kept);
	memcpy(insns, kept, count * sizeof(*insns));
	options->func_info = move_records(&flow, options->func_info, options->func_info_rec_size,
					  &options->func_info_cnt, &pruned->functions);
	options->line_info = move_records(&flow, options->line_info, options->line_info_rec_size,
					  &options->line_info_cnt, &pruned->lines);
	vec_release(&flow.pending);
	arena_release(&flow.arena);
	return count;
}
