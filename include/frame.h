/* SPDX-License-Identifier: MIT */
/* Frames and stacks, and what their names say about a sample. */
#ifndef KTALLY_FRAME_H
#define KTALLY_FRAME_H

#include "code.h"

/* Captures hold these values, so they never change. */
enum frame_flag {
	FRAME_RETURN = 1 << 0, /* the address follows a call, so the code meant is one byte back */
	FRAME_MARKER = 1 << 1, /* not code: `function` is a label such as "[user]" */
	FRAME_HAS_OFFSET = 1 << 2,
	FRAME_INLINED =
		1 << 3, /* `function` was inlined into the next frame, and shares its address */
	FRAME_UNCERTAIN =
		1 << 4, /* more than one piece of code held the address at about that time */
};

#define MARKER_USER "[user]"
#define MARKER_GUEST "[guest]" /* the CPU was running a virtual machine */
#define MARKER_CUT "[cut]" /* the stack went on, but its outer frames are missing */
#define MARKER_HIDDEN "[hidden]" /* all that is left of a stack whose every frame was hidden */
#define MARKER_NONE "[none]" /* no such thing, as with the caller of a stack's only frame */
#define MARKER_UNKNOWN "[unknown]"
#define MARKER_UNCERTAIN "[uncertain]"
#define MARKER_TRACING "[tracing]" /* the cost of counting system calls */
#define MARKER_UNSAMPLED "[unsampled]" /* of wall: a thread's first wait, or its last moments */
#define MARKER_WOKEN_BY "[woken by]" /* in a path, before a waker's stack */
#define MARKER_PAGE_FAULT "[page fault]"
#define MARKER_INTERRUPT "[interrupt]"
#define MARKER_KERNEL_THREAD "[kernel thread]"
#define MARKER_TIMER "[timer]"
#define MARKER_IDLE "[idle]"
#define MARKER_OTHER "[other]"
#define MARKER_LOST "[lost]"

/* Whatever is unknown is 0 or NULL. */
struct frame {
	uint64_t address;
	const struct image *image;
	const char *function;
	const char *file;
	uint32_t line;
	uint32_t offset; /* of `address` in the function, which need not have a name */
	uint32_t size; /* of the function, up to the next symbol: it tells namesakes apart */
	uint32_t flags;
	uint32_t id; /* its index in profile.frames */
};

struct stack {
	uint32_t depth;
	uint32_t id; /* from 1, in the order that its profile made them */
	const struct frame *frames[]; /* leaf first */
};

/* How much of a frame tells it from another. */
enum frame_detail {
	DETAIL_IMAGE,
	DETAIL_FUNCTION,
	DETAIL_LINE,
	DETAIL_OFFSET,
	DETAIL_ADDRESS,
};

/*
 * The frame without what is finer than `detail`. One with no name keeps an address: its own,
 * or its function's.
 */
struct frame frame_reduce(const struct frame *frame, enum frame_detail detail);

/* The frame without the addresses that one boot gave it. Its image may be put in `room`. */
struct frame frame_by_name(const struct frame *frame, struct image *room);

/* A pattern is a name, or with a final '*' the start of one. The list ends in NULL. */
bool name_matches(const char *name, const char *const *patterns);
#define NAMES(...) ((const char *const[]){ __VA_ARGS__, NULL })

static inline bool name_is_marker(const char *name)
{
	return *name == '[' && text_ends(name, "]");
}

bool frame_is_marker(const struct frame *frame, const char *label);
/* Whether it is a marker that stands for a whole kernel stack, of a sample that has none. */
bool frame_is_outside_kernel(const struct frame *frame);

enum context {
	CONTEXT_TASK,
	CONTEXT_SOFTIRQ,
	CONTEXT_HARDIRQ,
	CONTEXT_IDLE,
};

/* What a whole kernel stack was running in, going by the names of its frames. */
enum context context_of(const struct frame *const *frames, size_t depth, bool is_idle_task);
const char *context_name(enum context context);
/* What the kernel was doing if not a system call's own work, as "[interrupt]"; otherwise NULL. */
const char *context_outside_call(const struct frame *const *frames, size_t depth, bool is_in_call);
/* How many of a tracepoint's innermost frames are ktally and the way to it. */
size_t context_tracer_depth(const struct frame *const *frames, size_t depth);
/* The frames that run inside the innermost interrupt; without one, all. */
size_t context_interrupt_depth(const struct frame *const *frames, size_t depth);
bool frame_traces_calls(const struct frame *frame);
/* Whether it does little but turn interrupts on, so that those which were waiting land in it. */
bool frame_enables_interrupts(const struct frame *frame);
/* Whether the frame's caller was stopped by an interrupt or a fault, rather than making a call. */
bool frame_is_interruption(const struct frame *frame);

/* What woke a thread, going by the kernel stack that did it. */
struct wakeup {
	const char
		*marker; /* MARKER_TIMER or MARKER_INTERRUPT; NULL if it was the task's own doing */
	size_t depth; /* the frames that are the waker's, and not those of a task that it landed on */
};

struct wakeup context_of_wakeup(const struct frame *const *frames, size_t depth, bool is_idle_task);

/* ---- Waits ---- */

bool frame_is_scheduler(const struct frame *frame);
bool frame_is_locking(const struct frame *frame); /* it waits for a kernel lock */

/* What is known of a thread that went to sleep. */
struct sleep {
	const struct frame *const *frames; /* its kernel stack */
	size_t depth;
	const char *syscall; /* or NULL */
	bool is_iowait, is_for_lock;
};

const char *sleep_reason(const struct sleep *sleep); /* "disk", "network"... */

#endif
