/* SPDX-License-Identifier: (MIT OR GPL-2.0) */
/* A thread's Python frames. Code is sent on first sight, since it can be freed at any moment. */
#ifndef KTALLY_BPF_PYTHON_H
#define KTALLY_BPF_PYTHON_H

#include "cpython_walk.h"
#include "snapshot.h"

#define CODE_SIZE 160 /* reaches past the members that are read */
#define LONGEST_HEADER 72 /* of a string, or of bytes */
#define LONGEST_OBJECT (32 << 10)

static inline __u64 kt_python_read(struct kt_python_walk *walk, __u64 address)
{
	return read_user_word(address);
}

/* Returns whether the process has an interpreter. */
static __always_inline bool find_python(struct walk *walk, struct kt_rules *table)
{
	__u32 place = find_record(kt_python_key(walk->snapshot.pid));

	walk->python.python.interpreters = 0;
	if (place)
		walk->python.python = *(struct kt_python *)record_at(table, place)->words;
	return walk->python.python.interpreters;
}

/* A character can take four bytes. */
static __always_inline void send_object(__u32 index, __u64 start, __u64 length)
{
	__u64 size = 4 * length;

	send_memory(index, start,
		    start + LONGEST_HEADER + (size < LONGEST_OBJECT ? size : LONGEST_OBJECT));
}

/* Each id has two places, so that two which are always seen together do not evict each other. */
static __always_inline void send_code_once(struct walk *walk, __u32 index, __u64 id)
{
	struct kt_rules *table = rule_table();
	__u32 mark = (__u32)id, *first, *second;

	if (!table)
		return;
	first = &table->seen_codes[(id >> 28) % KT_SEEN_CODES];
	second = &table->seen_codes[(id >> 13) % KT_SEEN_CODES];
	if (*first == mark || *second == mark || !begin_snapshot(walk, index, LONGEST_OBJECT))
		return;
	walk->snapshot.code = walk->python.code;
	walk->snapshot.code_id = id;
	send_memory(index, walk->python.code, walk->python.code + CODE_SIZE);
#pragma nounroll
	for (__u64 i = 0; i < KT_PYTHON_PARTS; i++)
		send_object(index, walk->python.parts[i], walk->python.lengths[i]);
	if (!finish_snapshot(walk, KT_SNAPSHOT_CODE))
		return;
	if (*first && (!*second || walk->snapshots & 1))
		WRITE_ONCE(*second, mark);
	else
		WRITE_ONCE(*first, mark);
}

/* Returns a kt_walk_end. */
GLOBAL_FUNCTION int python_step(__u32 index)
{
	struct walk *walk = walk_at(index);
	enum kt_python_progress progress;

	if (!walk)
		return KT_END_STOPPED;
	progress = kt_python_step(&walk->python);
	if (progress != KT_PYTHON_FOUND)
		return progress == KT_PYTHON_DONE ? KT_END_STOPPED : KT_END_NONE;
	if (add_frame(index, walk->python.found.word))
		return KT_END_DEPTH;
	if (walk->python.found.code_id)
		send_code_once(walk, index, walk->python.found.code_id);
	return KT_END_NONE;
}

#define STRIDE_OF_PYTHON 32

GLOBAL_FUNCTION int python_steps(__u32 index)
{
	int end = KT_END_NONE;

#pragma nounroll
	for (int i = 0; i < STRIDE_OF_PYTHON && !end; i++)
		end = python_step(index);
	return end;
}

#endif
