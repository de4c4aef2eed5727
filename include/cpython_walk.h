/* SPDX-License-Identifier: MIT */
/*
 * Walks the frames of one CPython thread. The kernel does that for a running thread, and user
 * space for a sleeping one. Each defines kt_python_read().
 */
#ifndef KTALLY_CPYTHON_WALK_H
#define KTALLY_CPYTHON_WALK_H

#include "cpython.h"

#ifdef __bpf__
#define KT_ONE_TURN_AT_A_TIME _Pragma("nounroll") /* less to verify */
#else
#define KT_ONE_TURN_AT_A_TIME
#endif

/* 0 if it cannot be read. */
static inline __u64 kt_python_read(struct kt_python_walk *walk, __u64 address);

static inline void kt_python_begin(struct kt_python_walk *walk)
{
	walk->interpreter = kt_python_read(walk, walk->python.interpreters);
	walk->thread = walk->frame = 0;
}

/*
 * A thread's id is its struct pthread, which lies at or just below its thread pointer. On arm64 the
 * kernel may not know the first thread's yet, but that one is the last of all.
 */
static inline void kt_python_try_thread(struct kt_python_walk *walk)
{
	const struct kt_python *python = &walk->python;
	__u64 thread = walk->thread;

	walk->thread = kt_python_read(walk, thread + KT_PYTHON_NEXT_THREAD);
	if (walk->thread_pointer - kt_python_read(walk, thread + python->thread_id) >= 4096 &&
	    (walk->thread | walk->interpreter | !walk->is_first_thread))
		return;
	walk->frame = kt_python_read(walk, thread + python->frame);
	if (python->has_cframe)
		walk->frame = kt_python_read(walk, walk->frame + python->cframe_frame);
	/* The thread may have come from an older interpreter, which is further down their list. */
	if (walk->frame)
		walk->thread = 0;
}

/* A file's name seldom has its hash yet, so its last 64 characters serve. */
static inline __u64 kt_python_hash_file(struct kt_python_walk *walk, __u64 hash)
{
	__u64 length = walk->lengths[KT_PYTHON_FILE];
	__u64 end =
		walk->parts[KT_PYTHON_FILE] + kt_python_ascii_start(walk->python.minor) + length;

	KT_ONE_TURN_AT_A_TIME
	for (__u64 i = 0; i < 64 && i < length; i += 8)
		hash = kt_hash_word(hash, kt_python_read(walk, end - i - 8));
	return hash;
}

/* Addresses are used again at once, so some of the contents go in too. */
static inline __u64 kt_python_identify(struct kt_python_walk *walk)
{
	__u64 id = walk->process_key ^
		   (__u32)kt_python_read(walk, walk->code + walk->python.first_line);

	KT_ONE_TURN_AT_A_TIME
	for (__u64 i = 0; i < KT_PYTHON_PARTS; i++) {
		__u64 part = walk->parts[i] =
			kt_python_read(walk, walk->code + walk->python.parts[i]);

		walk->lengths[i] = kt_python_read(walk, part + KT_PYTHON_LENGTH);
		/* A string has its hash there. A table of lines has none, so its first bytes serve. */
		id = kt_hash_word(
			id ^ part ^ walk->lengths[i] << 48,
			kt_python_read(walk, part + KT_PYTHON_HASH + i / KT_PYTHON_LINES * 8));
	}
	return kt_python_hash_file(walk, id);
}

static inline void kt_python_take_frame(struct kt_python_walk *walk)
{
	const struct kt_python *python = &walk->python;
	__u64 frame = walk->frame, at = kt_python_read(walk, frame + python->instruction);

	walk->code = kt_python_read(walk, frame + python->code);
	walk->frame = kt_python_read(walk, frame + python->previous);
	walk->found.word = 0;
	walk->found.ends_group =
		!python->entry_flag ||
		(__u8)kt_python_read(walk, frame + python->entry_flag) == python->entry_value;
	if (walk->found.ends_group && python->minor >= 12)
		return;
	if (python->first_instruction)
		at -= walk->code + python->first_instruction;
	walk->found.code_id = kt_python_identify(walk) >> 21 | 1;
	walk->found.instruction = (__u32)at >> 20 ? ~0U : at; /* all ones: no line is known */
}

enum kt_python_progress {
	KT_PYTHON_DONE,
	KT_PYTHON_SEARCHING,
	KT_PYTHON_FOUND,
};

static inline enum kt_python_progress kt_python_step(struct kt_python_walk *walk)
{
	__u64 interpreter = walk->interpreter;

	if (walk->frame) {
		kt_python_take_frame(walk);
		return KT_PYTHON_FOUND;
	}
	if (walk->thread) {
		kt_python_try_thread(walk);
		return KT_PYTHON_SEARCHING;
	}
	if (!interpreter)
		return KT_PYTHON_DONE;
	walk->thread = kt_python_read(walk, interpreter + walk->python.first_thread);
	walk->interpreter = kt_python_read(walk, interpreter + walk->python.next_interpreter);
	return KT_PYTHON_SEARCHING;
}

#endif
