// SPDX-License-Identifier: MIT
/*
 * Follows constants through a program's registers and spills, to find the code that is reached and
 * the results that are always the same. Whatever it cannot follow is unknown.
 */
#include "flow.h"

#include <string.h>

struct state {
	struct value at[PLACES];
};

struct flow {
	const struct constants *constants;
	const struct bpf_insn *insns;
	struct site *sites;
	number_list pending;
	struct arena arena;
};

/* The lowest word of its stack that a function has a pointer to. None leads further down. */
static int lowest_pointed_at(const struct bpf_insn *insns, size_t count)
{
	int lowest = 0;

	for (size_t i = 0; i + 1 < count; i++) {
		struct bpf_insn insn = insns[i], next = insns[i + 1];

		if (insn.src_reg != BPF_REG_10 || BPF_CLASS(insn.code) == BPF_LDX)
			continue;
		if (insn.code != (BPF_ALU64 | BPF_MOV | BPF_X) ||
		    next.code != (BPF_ALU64 | BPF_ADD) || next.dst_reg != insn.dst_reg)
			return INT16_MIN;
		lowest = MIN(lowest, next.imm);
	}
	return lowest & ~7;
}

static void mark_spills(const struct bpf_insn *insns, size_t count, struct site *sites)
{
	int top = lowest_pointed_at(insns, count);

	for (size_t i = 0; i < count; i++) {
		int class = BPF_CLASS(insns[i].code), word = (top - 1 - insns[i].off) / 8;
		int base = class == BPF_LDX ? insns[i].src_reg : insns[i].dst_reg;

		if (class >= BPF_LDX && class <= BPF_STX && base == BPF_REG_10 &&
		    insns[i].off < top && word < SPILLS)
			sites[i].spill = MAX_BPF_REG + word;
	}
}

static void mark_sites(const struct bpf_insn *insns, size_t count, struct site *sites)
{
	for (size_t i = 0; i < count; i++) {
		if (is_jump(insns[i]))
			sites[target_of(insns, i)].is_target = true;
		if (is_function_call(insns[i]))
			sites[target_of(insns, i)].begins_function = true;
	}
	sites[0].begins_function = true;
	for (size_t start = 0, end = 1; start < count; end++) {
		if (end < count && !sites[end].begins_function)
			continue;
		mark_spills(insns + start, end - start, sites + start);
		start = end;
	}
}

/* A value stays known only while every way here agrees. */
static void arrive(struct flow *flow, size_t place, const struct state *state)
{
	struct site *site = &flow->sites[place];
	bool is_new = !site->entry;

	site->entry = site->entry ?: arena_copy(&flow->arena, state, sizeof(*state));
	for (int i = 0; i < PLACES; i++) {
		struct value *known = &site->entry->at[i], other = state->at[i];

		if (known->kind && (known->kind != other.kind || known->number != other.number)) {
			*known = (struct value){};
			is_new = true;
		}
	}
	if (is_new)
		vec_push(&flow->pending, place);
}

static struct value operand_of(struct bpf_insn insn, const struct state *state)
{
	return BPF_SRC(insn.code) == BPF_X ? state->at[insn.src_reg] :
					     (struct value){ NUMBER, (uint64_t)insn.imm };
}

static struct value calculate(struct bpf_insn insn, struct value a, struct value b)
{
	if (BPF_OP(insn.code) == BPF_MOV && !insn.off)
		return b;
	if (BPF_OP(insn.code) == BPF_ADD && a.kind && b.kind && MIN(a.kind, b.kind) == NUMBER)
		return (struct value){ MAX(a.kind, b.kind), a.number + b.number };
	if (a.kind != NUMBER || b.kind != NUMBER)
		return (struct value){};
	switch (BPF_OP(insn.code)) {
	case BPF_SUB:
		return (struct value){ NUMBER, a.number - b.number };
	case BPF_MUL:
		return (struct value){ NUMBER, a.number * b.number };
	case BPF_AND:
		return (struct value){ NUMBER, a.number & b.number };
	case BPF_OR:
		return (struct value){ NUMBER, a.number | b.number };
	case BPF_XOR:
		return (struct value){ NUMBER, a.number ^ b.number };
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

static void execute(const struct flow *flow, size_t place, struct state *state)
{
	struct bpf_insn insn = flow->insns[place];
	struct site *site = &flow->sites[place];
	struct value *to = &state->at[insn.dst_reg], *from = &state->at[insn.src_reg];

	if (site->spill && insn.code == (BPF_LDX | BPF_MEM | BPF_DW))
		site->result = *to = state->at[site->spill];
	else if (site->spill && BPF_CLASS(insn.code) != BPF_LDX)
		state->at[site->spill] =
			insn.code == (BPF_STX | BPF_MEM | BPF_DW) ? *from : (struct value){};
	else if (BPF_CLASS(insn.code) == BPF_ALU64)
		site->result = *to = calculate(insn, *to, operand_of(insn, state));
	else if (BPF_CLASS(insn.code) == BPF_LDX)
		site->result = *to = load(flow->constants, insn, *from);
	else if (insn.code == LOAD_WIDE && insn.src_reg == BPF_PSEUDO_MAP_VALUE &&
		 insn.imm == flow->constants->map)
		*to = (struct value){ IN_PLAN, (uint32_t)flow->insns[place + 1].imm };
	else if (insn.code == LOAD_WIDE || BPF_CLASS(insn.code) == BPF_ALU)
		*to = (struct value){};
	else if (insn.code == (BPF_JMP | BPF_CALL))
		memset(state->at, 0, BPF_REG_6 * sizeof(*state->at));
	if (BPF_CLASS(insn.code) == BPF_STX && BPF_MODE(insn.code) != BPF_MEM) /* an atomic */
		state->at[BPF_REG_0] = *from = (struct value){};
}

/* Returns -1 for a test that this does not know. */
static int is_taken(int op, uint64_t a, uint64_t b)
{
	switch (op) {
	case BPF_JEQ:
	case BPF_JNE:
		return (a == b) == (op == BPF_JEQ);
	case BPF_JGT:
	case BPF_JLE:
		return (a > b) == (op == BPF_JGT);
	case BPF_JLT:
	case BPF_JGE:
		return (a < b) == (op == BPF_JLT);
	default:
		return -1;
	}
}

static void decide(struct bpf_insn insn, const struct state *state, struct site *site)
{
	struct value a = state->at[insn.dst_reg], b = operand_of(insn, state);
	int taken = BPF_OP(insn.code) == BPF_JA ? true : -1;

	if (taken < 0 && BPF_CLASS(insn.code) == BPF_JMP && a.kind == NUMBER && b.kind == NUMBER)
		taken = is_taken(BPF_OP(insn.code), a.number, b.number);
	site->jumps |= taken != false;
	site->falls |= taken != true;
}

static void follow(struct flow *flow, size_t place)
{
	static const struct state nothing_known;
	struct state state = *flow->sites[place].entry;

	do {
		struct bpf_insn insn = flow->insns[place];
		struct site *site = &flow->sites[place];

		site->is_reached = true;
		if (is_jump(insn))
			decide(insn, &state, site);
		if (site->jumps || is_function_call(insn))
			arrive(flow, target_of(flow->insns, place),
			       site->jumps ? &state : &nothing_known);
		if (insn.code == (BPF_JMP | BPF_EXIT) || (site->jumps && !site->falls))
			return;
		execute(flow, place, &state);
	} while (!flow->sites[++place].is_target);
	arrive(flow, place, &state);
}

void flow_follow(const struct constants *constants, const struct bpf_insn *insns, size_t count,
		 struct site *sites)
{
	struct flow flow = { constants, insns, .sites = sites };

	mark_sites(insns, count, sites);
	arrive(&flow, 0, &(struct state){});
	while (flow.pending.len)
		follow(&flow, flow.pending.at[--flow.pending.len]);
	vec_release(&flow.pending);
	arena_release(&flow.arena);
}
