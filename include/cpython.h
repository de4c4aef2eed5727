/* SPDX-License-Identifier: MIT */
/* What both unwinders know of CPython: where its structures keep things, and a frame in a key. */
#ifndef KTALLY_CPYTHON_H
#define KTALLY_CPYTHON_H

#include "unwind.h"

#define KT_PYTHON_FRAMES 127
#define KT_PYTHON_STEPS 1024 /* one for each thread that is passed over, and for each frame */

/* Offsets that no supported version has moved. */
#define KT_PYTHON_NEXT_THREAD 8
#define KT_PYTHON_LENGTH 16 /* of a string, or of bytes */
#define KT_PYTHON_HASH 24
#define KT_PYTHON_CONTENTS 32 /* of bytes; a string's flags */

/* Where the characters of an ASCII string begin. */
static inline __u64 kt_python_ascii_start(__u8 minor)
{
	return minor < 12 ? 48 : 40;
}

/* What a code object points to. */
enum {
	KT_PYTHON_FILE,
	KT_PYTHON_NAME,
	KT_PYTHON_LINES,
	KT_PYTHON_PARTS,
};

/* A process's interpreter, as a record of the table of rules. The rest are offsets. */
struct kt_python {
	__u64 interpreters; /* the address of the pointer to the first; 0 if there is no Python */
	__u16 next_interpreter, first_thread;
	__u16 thread_id, frame;
	__u8 has_cframe, cframe_frame; /* in 3.11 and 3.12, `frame` leads there first */
	__u8 previous, code, instruction;
	/* They mark a frame that has a call of the interpreter's loop; from 3.12, a dummy beyond it. */
	__u8 entry_flag, entry_value;
	__u8 first_instruction; /* in the code; 0 if `instruction` is an index, not a pointer */
	__u8 parts[KT_PYTHON_PARTS], first_line;
	__u8 minor; /* of the version */
};

static inline __u64 kt_python_key(__s32 pid)
{
	return kt_hash_word(~0ULL, (__u32)pid);
}

/* One frame, as a word of a key. */
union kt_python_frame {
	struct {
		__u64 instruction : 20; /* its offset in bytes; in 3.10, its index */
		__u64 ends_group : 1; /* the last of those that one C frame runs */
		__u64 code_id : 43; /* 0 for a dummy */
	};
	__u64 word;
};

struct kt_python_walk {
	struct kt_python python;
	__u64 process_key, thread_pointer;
	__u64 is_first_thread;
	__u64 interpreter, thread, frame;
	/* Of the frame that was just passed. */
	union kt_python_frame found;
	__u64 code, parts[KT_PYTHON_PARTS], lengths[KT_PYTHON_PARTS];
};

#endif
