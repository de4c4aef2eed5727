/* SPDX-License-Identifier: (MIT OR GPL-2.0) */
/*
 * The aggregation table: a chained hash table inside one element of an array map. It has one
 * writer, a probe on one CPU, so it takes no lock and no atomic, and is safe in an NMI.
 */
#ifndef KTALLY_BPF_TABLE_H
#define KTALLY_BPF_TABLE_H

#include "state.h"

/* A longer chain costs a duplicate row, which the collector merges. It never costs a sample. */
#define CHAIN_LIMIT 4

static __always_inline struct kt_table *table_of(const struct kt_percpu *percpu)
{
	__u32 index = percpu->writing - 1;

	return bpf_map_lookup_elem(&tables, &index);
}

static __always_inline struct kt_row *row_at(struct kt_table *table, __u64 offset)
{
	keep_in_register(offset);
	if (!offset || offset >= plan.geometry.rows_end)
		return NULL;
	return (void *)table + (offset & ~7ULL);
}

static __always_inline __u32 *bucket_of(struct kt_table *table, __u64 hash)
{
	return &table->buckets[hash & plan.geometry.bucket_mask];
}

/*
 * The verifier walks every turn of a loop, and that is most of ktally's start-up. So the loops
 * over a key take long strides, and their bodies are global functions.
 */
GLOBAL_FUNCTION int hash_block(__u32 index, __u64 from)
{
	struct kt_percpu *percpu = percpu_at(index);

	if (percpu && from < KT_LONGEST_KEY)
		percpu->hash = kt_hash_block(percpu->hash, &percpu->record.key[from],
					     percpu->record.label.length - from);
	return 0;
}

GLOBAL_FUNCTION int hash_later_blocks(__u32 index, __u64 length)
{
	for (__u64 i = KT_BLOCK_WORDS; i < plan.geometry.longest_key && i < length;
	     i += KT_BLOCK_WORDS)
		hash_block(index, i);
	return 0;
}

GLOBAL_FUNCTION int copy_block(__u32 index, __u32 row_offset, __u64 from)
{
	struct kt_percpu *percpu = percpu_at(index);
	struct kt_table *table = percpu ? table_of(percpu) : NULL;
	struct kt_row *row = table ? row_at(table, row_offset) : NULL;

	if (row && from < plan.geometry.longest_key)
		__builtin_memcpy(&row->key[from], &percpu->record.key[from],
				 KT_BLOCK_WORDS * sizeof(__u64));
	return 0;
}

static __always_inline void hash_key(struct kt_percpu *percpu, __u32 index)
{
	__u64 length = percpu->record.label.length;

	percpu->hash = kt_hash_block(kt_hash_word(0, percpu->record.label.word), percpu->record.key,
				     length);
	if (length > KT_BLOCK_WORDS)
		hash_later_blocks(index, length);
}

static __always_inline void ask_for_drain(struct kt_table *table)
{
	struct kt_message message = { .type = KT_MESSAGE_FILLING };

	/* In an NMI this can fail, and then the next new row asks again. */
	if (!table->drain_requested)
		table->drain_requested = !bpf_ringbuf_output(&messages, &message, sizeof(message),
							     BPF_RB_FORCE_WAKEUP);
}

/* Returns the offset of a new, empty row for the key, or 0 if the table is full. */
GLOBAL_FUNCTION int append_row(__u32 index)
{
	struct kt_percpu *percpu = percpu_at(index);
	struct kt_table *table = percpu ? table_of(percpu) : NULL;
	__u32 offset, length, *bucket;
	struct kt_row *row;

	if (!table)
		return 0;
	if (2 * table->rows >= plan.geometry.max_rows ||
	    2 * table->used >= plan.geometry.rows_end - plan.geometry.rows_start)
		ask_for_drain(table);

	offset = plan.geometry.rows_start + table->used;
	row = row_at(table, offset);
	if (!row || table->rows >= plan.geometry.max_rows)
		return 0;

	length = percpu->record.label.length;
	bucket = bucket_of(table, percpu->hash);
	*row = (struct kt_row){
		.hash = percpu->hash,
		.next = *bucket,
		.size = sizeof(*row) + length * sizeof(__u64),
		.label = percpu->record.label,
		.min = percpu->amounts.extreme,
		.max = percpu->amounts.extreme,
		.first_ns = percpu->now_ns,
	};
	*bucket = offset;
	table->used += row->size;
	table->rows++;
	for (__u64 i = 0; i < plan.geometry.longest_key && i < percpu->record.label.length;
	     i += KT_BLOCK_WORDS)
		copy_block(index, offset, i);
	return (int)offset;
}

/* Returns the offset of the row for the key, new if need be, or 0 if the table is full. */
GLOBAL_FUNCTION int find_row(__u32 index)
{
	struct kt_percpu *percpu = percpu_at(index);
	struct kt_table *table = percpu ? table_of(percpu) : NULL;
	__u32 offset;

	if (!table)
		return 0;
	offset = *bucket_of(table, percpu->hash);
	for (int i = 0; i < CHAIN_LIMIT; i++) {
		struct kt_row *row = row_at(table, offset);

		if (!row)
			break;
		if (row->hash == percpu->hash)
			return (int)offset;
		offset = row->next;
	}
	return append_row(index);
}

/* Counts the key and amounts in the per-CPU state: in a row, or else as refused. */
GLOBAL_FUNCTION int table_count(__u32 index)
{
	struct kt_percpu *percpu = percpu_at(index);
	struct kt_table *table = percpu ? table_of(percpu) : NULL;
	struct kt_tally *tally;
	__u32 aggregation;
	struct kt_row *row;

	if (!table)
		return 0;
	aggregation = action_at(percpu->record.label.action)->aggregation;
	tally = &table->tallies[aggregation % KT_MAX_AGGREGATIONS];
	tally->offered++;

	hash_key(percpu, index);
	row = row_at(table, *bucket_of(table, percpu->hash));
	if (!row || row->hash != percpu->hash)
		row = row_at(table, (__u32)find_row(index));
	if (!row) {
		tally->refused++;
		tally->refused_sum += percpu->amounts.sum;
		return 0;
	}
	row->count++;
	row->sum += percpu->amounts.sum;
	row->last_ns = percpu->now_ns;
	if (plan.has_extras) {
		row->second_sum += percpu->amounts.second_sum;
		row->third_sum += percpu->amounts.third_sum;
		row->fourth_sum += percpu->amounts.fourth_sum;
		row->min = percpu->amounts.extreme < row->min ? percpu->amounts.extreme : row->min;
		row->max = percpu->amounts.extreme > row->max ? percpu->amounts.extreme : row->max;
	}
	return 0;
}

#endif
