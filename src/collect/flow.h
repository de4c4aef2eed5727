/* SPDX-License-Identifier: MIT */
/* A BPF program while it is pruned: what flow.c finds out about each instruction, for prune.c. */
#ifndef KTALLY_COLLECT_FLOW_H
#define KTALLY_COLLECT_FLOW_H

#include "internal.h"

#include <bpf/bpf.h>

#define LOAD_WIDE (BPF_LD | BPF_IMM | BPF_DW) /* takes two instructions */

/* The words of the stack where the compiler spills registers are numbered after those. */
#define SPILLS 32
#define PLACES (MAX_BPF_REG + SPILLS)

struct value {
	enum {
		UNKNOWN,
		NUMBER,
		IN_PLAN
	} kind;
	uint64_t number; /* or an offset */
};

struct site {
	struct state *entry; /* once a jump to it has been followed */
	bool is_target, is_reached, jumps, falls;
	bool begins_function, is_unread;
	uint8_t spill; /* the one that it loads or stores, or 0 */
	struct value result;
	uint64_t live; /* a bit for each register or spill that may be read from here on */
	int new_place;
};

static inline bool is_function_call(struct bpf_insn insn)
{
	return insn.code == (BPF_JMP | BPF_CALL) && insn.src_reg == BPF_PSEUDO_CALL;
}

static inline bool is_jump(struct bpf_insn insn)
{
	return (BPF_CLASS(insn.code) == BPF_JMP || BPF_CLASS(insn.code) == BPF_JMP32) &&
	       BPF_OP(insn.code) != BPF_CALL && BPF_OP(insn.code) != BPF_EXIT;
}

static inline size_t target_of(const struct bpf_insn *insns, size_t place)
{
	return place + 1 + (is_jump(insns[place]) ? insns[place].off : insns[place].imm);
}

/* Fills in a site for each instruction, as far as `result`. */
void flow_follow(const struct constants *constants, const struct bpf_insn *insns, size_t count,
		 struct site *sites);

#endif
