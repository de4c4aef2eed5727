/* SPDX-License-Identifier: (MIT OR GPL-2.0) */
/* The maps of the unwinder. A query without user stacks gets none of them. */
#ifndef KTALLY_BPF_WALK_STATE_H
#define KTALLY_BPF_WALK_STATE_H

#include "state.h"

struct mapping {
	__u64 start, size, is_code;
	__u64 owner, bias; /* for kt_page_key() */
};

/* One for each kt_percpu, and so with one writer. */
struct walk {
	struct kt_snapshot snapshot; /* its cursor is the walk's */
	__u64 mm, generation;
	__u64 first_word, frames, depth; /* where in the key the frames go, and how many */
	__u64 leaf_frames, leaf_sp;
	__u64 snapshots;
	struct mapping mappings[2]; /* the last two that were looked up */
	__u64 turns;
	__u64 owners; /* a hash of all that were, so that other code at the same addresses is another row */
	struct kt_python_walk python;
	struct kt_piece piece;
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct walk));
} walks SEC(".maps");

SHARED_ARRAY(rules, sizeof(struct kt_rules));

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 1);
} snapshots SEC(".maps");

static __always_inline struct walk *walk_at(__u32 index)
{
	return plan.needs_user_stack ? bpf_map_lookup_elem(&walks, &index) : NULL;
}

static __always_inline struct kt_rules *rule_table(void)
{
	__u32 only = 0;

	return plan.needs_user_stack ? bpf_map_lookup_elem(&rules, &only) : NULL;
}

static __always_inline struct kt_rule_record *record_at(struct kt_rules *table, __u64 place)
{
	return (struct kt_rule_record *)&table->words[place % KT_RULE_WORDS];
}

/* Returns the place of the record, or 0. */
GLOBAL_FUNCTION int find_record(__u64 key)
{
	struct kt_rules *table = rule_table();

#pragma nounroll
	for (__u64 i = 0; table && i < KT_RULE_PROBES; i++) {
		__u32 place = table->slots[(key + i) % KT_RULE_SLOTS];

		if (!place || record_at(table, place)->key == key)
			return (int)place;
	}
	return 0;
}

/* Returns a kt_walk_end. */
GLOBAL_FUNCTION int add_frame(__u32 index, __u64 frame)
{
	struct kt_percpu *percpu = percpu_at(index);
	struct walk *walk = walk_at(index);
	__u64 word;

	if (!percpu || !walk || walk->frames >= walk->depth)
		return KT_END_DEPTH;
	word = walk->first_word + walk->frames++;
	keep_in_register(word);
	if (word >= KT_LONGEST_KEY)
		return KT_END_DEPTH;
	keep_in_register(word);
	percpu->record.key[word] = frame;
	return KT_END_NONE;
}

/* Gives 0 for what cannot be read. It is a call so that there is less to verify. */
GLOBAL_FUNCTION long read_user_word(__u64 address)
{
	long word = 0;

	if (plan.needs_user_stack && plan.can_read_user)
		bpf_probe_read_user(&word, sizeof(word), (void *)address);
	return word;
}

#endif
