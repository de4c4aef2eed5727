// SPDX-License-Identifier: MIT
/*
 * Leaves out of a program the code that its plan, its probe and this kernel never reach. The
 * verifier would find that dead too, but only after some microseconds for each instruction.
 *
 * Results that are always the same become constants. Then it leaves out the values that nothing
 * reads, such as those that only decided a jump.
 */
#include "flow.h"

#include <stdlib.h>
#include <string.h>

struct pruning {
	struct bpf_insn *insns;
	struct site *sites;
};

#define REGISTER(number) (1ULL << (number))
#define ARGUMENTS (REGISTER(BPF_REG_6) - REGISTER(BPF_REG_1))

/* What it sets, if it does nothing else. The second half of a wide load has the code 0. */
static uint64_t only_set_by(struct bpf_insn insn, const struct site *site)
{
	if (site->spill && insn.code == (BPF_STX | BPF_MEM | BPF_DW))
		return REGISTER(site->spill);
	if (BPF_CLASS(insn.code) == BPF_ALU || BPF_CLASS(insn.code) == BPF_ALU64 ||
	    BPF_CLASS(insn.code) == BPF_LDX || insn.code == LOAD_WIDE)
		return REGISTER(insn.dst_reg);
	return 0;
}

static uint64_t live_before(struct bpf_insn insn, const struct site *site, uint64_t after)
{
	uint64_t source = BPF_SRC(insn.code) == BPF_X ? REGISTER(insn.src_reg) : 0;
	uint64_t target = REGISTER(insn.dst_reg), spill = site->spill ? REGISTER(site->spill) : 0;

	if (site->is_unread || !insn.code || (is_jump(insn) && site->jumps != site->falls))
		return after;
	switch (BPF_CLASS(insn.code)) {
	case BPF_LD:
		return after & ~target;
	case BPF_LDX:
		return (after & ~target) | REGISTER(insn.src_reg) | spill;
	case BPF_ALU:
	case BPF_ALU64:
		return (BPF_OP(insn.code) == BPF_MOV ? after & ~target : after | target) | source;
	case BPF_ST:
	case BPF_STX: /* an atomic may compare with the first register */
		return (after & ~only_set_by(insn, site)) | target | REGISTER(insn.src_reg) |
		       (BPF_MODE(insn.code) == BPF_MEM ? 0 : REGISTER(BPF_REG_0) | spill);
	default:
		if (insn.code == (BPF_JMP | BPF_EXIT))
			return REGISTER(BPF_REG_0);
		return is_jump(insn) ? after | target | source :
				       (after & ~REGISTER(BPF_REG_0)) | ARGUMENTS;
	}
}

/* One pass from the end. Returns whether a loop needs another. */
static bool find_unread(const struct pruning *program, size_t count)
{
	bool has_changed = false;

	for (size_t i = count; i--;) {
		struct bpf_insn insn = program->insns[i];
		struct site *site = &program->sites[i];
		uint64_t after = site->jumps && !site->falls ? 0 : site[1].live, live;
		uint64_t set = only_set_by(insn, site);

		if (!site->is_reached)
			continue;
		if (site->jumps)
			after |= program->sites[target_of(program->insns, i)].live;
		/* A function's record must have an instruction to point at. */
		site->is_unread = set && !(after & set) && !site->begins_function;
		if (insn.code == LOAD_WIDE)
			site[1].is_unread = site->is_unread;
		live = live_before(insn, site, after);
		has_changed |= live != site->live;
		site->live = live;
	}
	return has_changed;
}

/* What went into them then often goes unread. */
static void inline_constants(const struct pruning *program, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct value result = program->sites[i].result;

		if (result.kind == NUMBER && result.number <= INT32_MAX)
			program->insns[i] =
				(struct bpf_insn){ BPF_ALU64 | BPF_MOV, program->insns[i].dst_reg,
						   .imm = (int)result.number };
	}
}

/* A jump is not needed if it is never taken, or if all that it passes over has gone. */
static bool is_kept(const struct pruning *program, size_t place)
{
	const struct site *site = &program->sites[place];
	size_t next = place + 1;

	if (!site->is_reached || !is_jump(program->insns[place]) || site->jumps == site->falls)
		return site->is_reached && !site->is_unread;
	while (site->jumps && next < target_of(program->insns, place) &&
	       !program->sites[next].is_reached)
		next++;
	return site->jumps && next != target_of(program->insns, place);
}

static size_t move_code(const struct pruning *program, size_t count, struct bpf_insn *to)
{
	struct site *sites = program->sites;

	for (size_t i = 0; i < count; i++)
		sites[i + 1].new_place = sites[i].new_place + is_kept(program, i);
	for (size_t i = 0; i < count; i++) {
		struct bpf_insn insn = program->insns[i];
		int next = sites[i + 1].new_place;

		if (next == sites[i].new_place)
			continue;
		if (sites[i].jumps && !sites[i].falls)
			insn = (struct bpf_insn){ .code = BPF_JMP | BPF_JA };
		if (is_jump(insn))
			insn.off = (short)(sites[target_of(program->insns, i)].new_place - next);
		if (is_function_call(insn))
			insn.imm = sites[target_of(program->insns, i)].new_place - next;
		to[next - 1] = insn;
	}
	return sites[count].new_place;
}

/* The records of functions and of lines both begin with an instruction's place. */
static const void *move_records(const struct pruning *program, const char *records, size_t size,
				__u32 *count, struct buffer *kept)
{
	buffer_truncate(kept, 0);
	for (size_t i = 0; i < *count; i++) {
		const struct site *site = &program->sites[*(const __u32 *)(records + i * size)];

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
	struct pruning program = { insns, sites };

	flow_follow(constants, insns, count, sites);
	inline_constants(&program, count);
	while (find_unread(&program, count))
		continue;
	count = move_code(&program, count, kept);
	memcpy(insns, kept, count * sizeof(*insns));
	options->func_info = move_records(&program, options->func_info, options->func_info_rec_size,
					  &options->func_info_cnt, &pruned->functions);
	options->line_info = move_records(&program, options->line_info, options->line_info_rec_size,
					  &options->line_info_cnt, &pruned->lines);
	return count;
}
