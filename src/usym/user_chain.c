// SPDX-License-Identifier: MIT
/*
 * Keeps the part of a chain of frame pointers that is true.
 *
 * The address after a frame is its caller only if that frame had set up the frame pointer. If it
 * left the register alone, the chain skips a caller; if it used it for something else, the rest is
 * whatever that pointed at.
 */
#include "internal.h"

#include <elf.h>
#include <linux/perf_event.h>
#include <string.h>

#define NO_GAP SIZE_MAX

struct walk {
	struct processes *processes;
	struct user_chain chain; /* what is left of it */
	struct time_span when;
	frame_list *frames;
	size_t first_gap; /* its place in `frames` */
	const struct frame *broken_at;
};

static struct location location_at(const struct walk *walk, uint64_t address, bool is_return)
{
	return processes_locate(walk->processes, walk->chain.pid, address, is_return, walk->when);
}

static uint64_t take_address(struct user_chain *chain)
{
	if (!chain->depth)
		return 0;
	chain->depth--;
	return *chain->frames++;
}

/* Beyond these there is only the C library's start-up code, which every stack would repeat. */
static bool is_start(const struct location *location)
{
	static const char *const names[] = {
		"main",	  "__libc_start_call_main", "__libc_start_main",   "start_thread",
		"_start", "runtime.goexit",	    "runtime.goexit.abi0", NULL,
	};

	return location->link == LINK_OUTERMOST ||
	       (location->frame->function && text_is_one_of(location->frame->function, names));
}

static void note_break(struct walk *walk, const struct location *location)
{
	walk->broken_at = walk->broken_at ?: location->frame;
}

static void note_gap(struct walk *walk, const struct location *location)
{
	note_break(walk, location);
	walk->first_gap = MIN(walk->first_gap, walk->frames->len);
	vec_push(walk->frames, profile_marker(walk->processes->profile, MARKER_CUT));
}

static struct location likely_caller(const struct walk *walk, const struct location *leaf)
{
	uint64_t address = walk->chain.likely_return;

	return location_at(walk, leaf->machine == EM_386 ? (uint32_t)address : address, true);
}

/* A leaf that is only thought to have a frame has none if its return address is not in the chain. */
static bool may_lack_frame(const struct walk *walk, const struct location *leaf)
{
	const struct user_chain *chain = &walk->chain;
	struct location caller;

	if (leaf->link != LINK_ASSUMED &&
	    (leaf->link != LINK_FRAMED || leaf->machine != EM_AARCH64))
		return false;
	caller = likely_caller(walk, leaf);
	return caller.frame && caller.frame->function != leaf->frame->function &&
	       !(chain->depth && *chain->frames == chain->likely_return);
}

/* Adds the leaf, and its caller if that is not in the chain. Returns the last of them. */
static struct location add_innermost(struct walk *walk, struct location leaf)
{
	struct location caller;

	vec_push(walk->frames, leaf.frame);
	if (may_lack_frame(walk, &leaf))
		leaf.link = LINK_SKIPPED;
	if (leaf.link != LINK_FRAMELESS)
		return leaf;
	caller = likely_caller(walk, &leaf);
	if (!caller.frame)
		return leaf;
	vec_push(walk->frames, caller.frame);
	return caller;
}

/* Adds the callers of the last frame, and returns whether they lead to the thread's start. */
static bool add_callers(struct walk *walk, struct location location)
{
	bool has_start = false;

	for (;;) {
		bool is_linked = location.link == LINK_FRAMED || location.link == LINK_ASSUMED;
		struct location caller;

		has_start |= is_start(&location);
		if (location.link == LINK_OUTERMOST || (has_start && !is_linked))
			return true;
		if (!is_linked && !walk->chain.is_cut)
			note_break(walk, &location);
		caller = location_at(walk, take_address(&walk->chain), true);
		if (location.link == LINK_BROKEN || !caller.frame)
			return has_start;
		if (!is_linked)
			note_gap(walk, &location);
		vec_push(walk->frames, caller.frame);
		location = caller;
	}
}

/*
 * For most of an exec, the registers are still those of a program that has gone. Any other stray
 * address would differ in every process, and mean nothing in any.
 */
static const struct frame *unmapped_leaf(struct walk *walk, uint64_t address)
{
	uint64_t then_ns =
		processes_last_held(walk->processes, walk->chain.pid, address, walk->when.last_ns);
	const struct frame *frame;

	walk->when = (struct time_span){ then_ns, then_ns };
	frame = then_ns ? location_at(walk, address, false).frame : NULL;
	if (frame && frame->function && strstr(frame->function, "execve"))
		return frame;
	return profile_marker(walk->processes->profile, MARKER_UNKNOWN);
}

struct chain_status processes_stack(struct processes *processes, const struct user_chain *chain,
				    struct time_span when, frame_list *frames)
{
	struct walk walk = { processes, *chain, when, frames, NO_GAP, NULL };
	uint64_t address = take_address(&walk.chain);
	struct location leaf;

	if (address == (uint64_t)PERF_CONTEXT_USER) /* a precise event's chain begins so */
		address = take_address(&walk.chain);
	if (!address) /* a kernel thread, or a task whose memory is gone */
		return (struct chain_status){};
	leaf = location_at(&walk, address, false);
	if (!leaf.frame) {
		vec_push(frames, unmapped_leaf(&walk, address));
		return (struct chain_status){ .is_cut = true };
	}
	/* On riscv the kernel puts the link register in place of the first saved return address. */
	if (leaf.machine == EM_RISCV)
		walk.chain.depth = 0;
	if (add_callers(&walk, add_innermost(&walk, leaf)))
		return (struct chain_status){ .broken_at = walk.broken_at };
	/* A missing caller may have spoilt the frame pointer. Only a whole chain shows it did not. */
	frames->len = MIN(frames->len, walk.first_gap);
	return (struct chain_status){ .is_cut = true, .broken_at = walk.broken_at };
}
