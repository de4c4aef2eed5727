/* SPDX-License-Identifier: (MIT OR GPL-2.0) */
/* One step up a user stack, by the table of rules. src/debuginfo/step.c is its twin. */
#ifndef KTALLY_BPF_WALK_H
#define KTALLY_BPF_WALK_H

#include "regs.h"
#include "vma.h"

union rule {
	struct kt_rule fields;
	__u64 word;
};

/* Returns a kt_rule. The search has no branch, for the verifier would follow each both ways. */
GLOBAL_FUNCTION long find_rule(__u64 key, __u64 offset)
{
	__u64 place = (__u32)find_record(key), count;
	struct kt_rules *table = rule_table();

	if (!table || !place)
		return 0;
	count = record_at(table, place)->length;
	place += KT_RECORD_WORDS;
#pragma nounroll
	for (int i = 0; i < KT_SEARCH_STEPS; i++) {
		__u64 half = count / 2;
		__u64 is_before =
			table->words[(place + half) % KT_RULE_WORDS] % KT_CODE_PAGE - offset - 1;

		keep_in_register(is_before);
		is_before >>= 63;
		keep_in_register(is_before);
		place += half * is_before;
		count -= half;
	}
	return (long)table->words[place % KT_RULE_WORDS];
}

static __always_inline __u64 word_size(const struct walk *walk)
{
	return 8 >> (walk->snapshot.is_32_bit & 1);
}

static __always_inline __u64 read_slot(const struct walk *walk, __u64 base, __s64 units)
{
	return read_user_word(base + units * KT_RULE_UNIT) & ~0ULL >> (64 - 8 * word_size(walk));
}

/* On arm64 and riscv, the link register is saved just before the stack pointer. */
static __always_inline void leave_signal(struct walk *walk, struct kt_rule rule)
{
	struct kt_cursor *cursor = &walk->snapshot.cursor;
	__u64 context = cursor->sp;

	cursor->pc = read_slot(walk, context, rule.ra);
	cursor->sp = read_slot(walk, context, rule.cfa);
	cursor->fp = read_slot(walk, context, rule.ra + rule.fp);
	cursor->lr = IS_X86 ? 0 : read_slot(walk, context - 8, rule.cfa);
	cursor->is_exact = true;
	cursor->sp_is_vague = false;
}

/* Returns false if the rule leads to no frame above this one. */
static __always_inline bool leave_frame(struct walk *walk, struct kt_rule rule)
{
	struct kt_cursor *cursor = &walk->snapshot.cursor;
	__u64 cfa = (rule.kind == KT_RULE_FROM_SP ? cursor->sp : cursor->fp) +
		    (__s64)rule.cfa * KT_RULE_UNIT;
	__s64 to_fp = (__s64)(rule.ra + rule.fp) * KT_RULE_UNIT;
	bool is_vague = IS_ARM64 && rule.kind >= KT_RULE_GUESS;

	/* The frame pointer points at its own saved value, which tells where the frame is. */
	if (IS_ARM64 && cursor->sp_is_vague && rule.kind == KT_RULE_FROM_SP) {
		if (!rule.fp)
			return false;
		cfa = cursor->fp - to_fp;
	}
	if (IS_X86 && rule.kind == KT_RULE_REALIGNED) {
		cfa = read_slot(walk, cfa, 0);
		to_fp = (__s64)(cursor->fp - cfa);
	}
	if (!rule.changes_stack && cfa - cursor->sp - !!rule.ra > KT_LARGEST_FRAME)
		return false;
	cursor->pc =
		(rule.ra ? read_slot(walk, cfa, rule.ra) : cursor->lr) & plan.code_address_mask;
	if (rule.fp)
		cursor->fp = read_slot(walk, cfa + to_fp, 0);
	cursor->sp = cfa;
	cursor->lr = 0;
	cursor->is_exact = false;
	cursor->sp_is_vague = is_vague;
	return true;
}

/* Returns whether the function, which has built no frame, has its return address at hand. */
static __always_inline bool leave_leaf(struct walk *walk, __u32 index)
{
	struct kt_cursor *cursor = &walk->snapshot.cursor;
	__u64 caller =
		IS_X86 ? read_slot(walk, cursor->sp, 0) : cursor->lr & plan.code_address_mask;

	if (!cursor->is_exact || !find_code(index, caller - 1))
		return false;
	cursor->pc = caller;
	cursor->sp += IS_X86 ? word_size(walk) : 0;
	cursor->lr = 0;
	cursor->is_exact = false;
	cursor->sp_is_vague = IS_ARM64;
	return true;
}

/* Adds the caller of the last frame, which is in last_mapping(). Returns a kt_walk_end. */
GLOBAL_FUNCTION int walk_frame(__u32 index)
{
	struct walk *walk = walk_at(index);
	struct kt_cursor *cursor;
	union rule rule;
	__u64 address;

	if (!walk || walk->frames >= walk->depth)
		return KT_END_DEPTH;
	cursor = &walk->snapshot.cursor;
	address = walk->snapshot.missed_address = cursor->pc - !cursor->is_exact;
	walk->snapshot.missed_key =
		kt_page_key(last_mapping(walk)->owner, address - last_mapping(walk)->bias);
	rule.word = find_rule(walk->snapshot.missed_key, address % KT_CODE_PAGE);
	if (rule.fields.kind < KT_RULE_SIGNAL)
		return rule.fields.kind == KT_RULE_ASK ? KT_END_SNAPSHOT : KT_END_STOPPED;
	/* Go's block copies have a spare frame, which the loader drops. */
	if (rule.fields.changes_stack && walk->frames == walk->leaf_frames)
		walk->depth += walk->depth < KT_MAX_FRAMES;
	if (rule.fields.kind == KT_RULE_SIGNAL)
		leave_signal(walk, rule.fields);
	else if (!(rule.fields.kind == KT_RULE_GUESS_LEAF && leave_leaf(walk, index)) &&
		 !leave_frame(walk, rule.fields))
		return KT_END_STOPPED;
	if (!find_code(index, cursor->pc - !cursor->is_exact))
		return KT_END_STOPPED;
	return add_frame(index, cursor->pc);
}

#define STRIDE_OF_FRAMES 16

GLOBAL_FUNCTION int walk_frames(__u32 index)
{
	int end = KT_END_NONE;

#pragma nounroll
	for (int i = 0; i < STRIDE_OF_FRAMES && !end; i++)
		end = walk_frame(index);
	return end;
}

#endif
