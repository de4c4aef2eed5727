/* SPDX-License-Identifier: (MIT OR GPL-2.0) */
/*
 * The aggregation table: a chained hash table inside one element of an array map. Only its lane
 * writes to it, so it takes no lock and no atomic, and is as safe in an NMI as anywhere else.
 */
#ifndef KTALLY_BPF_TABLE_H
#define KTALLY_BPF_TABLE_H

#include "state.h"

/* A longer chain costs a duplicate row, which the collector merges. It never costs a sample. */
#define CHAIN_LIMIT 4

static __always_inline struct kt_table *table_of(const struct kt_lane *lane)
{
	__u32 index = lane->writing - 1;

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

static __always_inline __u32 key_length(const struct kt_lane *lane)
{
	return kt_key_length(&lane->record.label);
}

/*
 * The verifier walks every turn of a loop, and that is most of ktally's start-up. So the loops
 * over a key take long strides, and their bodies are global functions.
 */
GLOBAL_FUNCTION int hash_block(__u32 lane_index, __u64 from)
{
	struct kt_lane *lane = lane_at(lane_index);

	if (lane && from < KT_LONGEST_KEY)
		lane->hash = kt_hash_block(lane->hash, &lane->record.key[from]);
	return 0;
}

GLOBAL_FUNCTION int hash_later_blocks(__u32 lane_index, __u64 length)
{
	for (__u64 i = KT_BLOCK_WORDS; i < plan.geometry.longest_key && i < length;
	     i += KT_BLOCK_WORDS)
		hash_block(lane_index, i);
	return 0;
}

GLOBAL_FUNCTION int copy_block(__u32 lane_index, __u32 row_offset, __u64 from)
{
	struct kt_lane *lane = lane_at(lane_index);
	struct kt_table *table = lane ? table_of(lane) : NULL;
	struct kt_row *row = table ? row_at(table, row_offset) : NULL;

	if (row && from < plan.geometry.longest_key)
		__builtin_memcpy(&row->key[from], &lane->record.key[from],
				 KT_BLOCK_WORDS * sizeof(__u64));
	return 0;
}

static __always_inline void hash_key(struct kt_lane *lane, __u32 lane_index)
{
	const struct kt_label *label = &lane->record.label;
	__u64 length = key_length(lane);

	keep_in_register(length);
	if (length <= KT_LONGEST_KEY) /* pad the last block */
		__builtin_memset(&lane->record.key[length], 0, KT_BLOCK_WORDS * sizeof(__u64));
	lane->hash = kt_hash_word(kt_hash_word(0, label->shape), label->process);
	lane->hash = kt_hash_block(lane->hash, lane->record.key);
	if (length > KT_BLOCK_WORDS)
		hash_later_blocks(lane_index, length);
}

static __always_inline void ask_for_drain(struct kt_table *table)
{
	struct kt_message message = { .type = KT_MESSAGE_FILLING };

	/* In an NMI this can fail, and then the next new row asks again. */
	if (!table->rang)
		table->rang = !bpf_ringbuf_output(&messages, &message, sizeof(message),
						  BPF_RB_FORCE_WAKEUP);
}

/* Returns the offset of a new, empty row for the lane's key, or 0 if the table is full. */
GLOBAL_FUNCTION int append_row(__u32 lane_index)
{
	struct kt_lane *lane = lane_at(lane_index);
	struct kt_table *table = lane ? table_of(lane) : NULL;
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

	length = key_length(lane);
	bucket = bucket_of(table, lane->hash);
	*row = (struct kt_row){
		.hash = lane->hash,
		.next = *bucket,
		.size = sizeof(*row) + length * sizeof(__u64),
		.label = lane->record.label,
		.min = lane->amounts.extreme,
		.max = lane->amounts.extreme,
		.first_ns = lane->now_ns,
	};
	*bucket = offset;
	table->used += row->size;
	table->rows++;
	for (__u64 i = 0; i < plan.geometry.longest_key && i < key_length(lane);
	     i += KT_BLOCK_WORDS)
		copy_block(lane_index, offset, i);
	return (int)offset;
}

/* Returns the offset of the row for the lane's key, new if need be, or 0 if the table is full. */
GLOBAL_FUNCTION int find_row(__u32 lane_index)
{
	struct kt_lane *lane = lane_at(lane_index);
	struct kt_table *table = lane ? table_of(lane) : NULL;
	__u32 offset;

	if (!table)
		return 0;
	offset = *bucket_of(table, lane->hash);
	for (int i = 0; i < CHAIN_LIMIT; i++) {
		struct kt_row *row = row_at(table, offset);

		if (!row)
			break;
		if (row->hash == lane->hash)
			return (int)offset;
		offset = row->next;
	}
	return append_row(lane_index);
}

/* Counts the lane's key and value: in a row, or else as refused. */
GLOBAL_FUNCTION int table_count(__u32 lane_index)
{
	struct kt_lane *lane = lane_at(lane_index);
	struct kt_table *table = lane ? table_of(lane) : NULL;
	struct kt_tally *tally;
	__u32 aggregation;
	struct kt_row *row;

	if (!table)
		return 0;
	aggregation = plan.actions[lane->record.label.action % KT_MAX_ACTIONS].aggregation;
	tally = &table->tallies[aggregation % KT_MAX_AGGREGATIONS];
	tally->offered++;

	hash_key(lane, lane_index);
	row = row_at(table, *bucket_of(table, lane->hash));
	if (!row || row->hash != lane->hash)
		row = row_at(table, (__u32)find_row(lane_index));
	if (!row) {
		tally->refused++;
		tally->refused_sum += lane->amounts.sum;
		return 0;
	}
	row->count++;
	row->sum += lane->amounts.sum;
	row->last_ns = lane->now_ns;
	if (plan.has_extras) {
		row->second_sum += lane->amounts.second_sum;
		row->min = lane->amounts.extreme < row->min ? lane->amounts.extreme : row->min;
		row->max = lane->amounts.extreme > row->max ? lane->amounts.extreme : row->max;
	}
	return 0;
}

#endif
