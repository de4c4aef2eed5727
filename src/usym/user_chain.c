// SPDX-License-Identifier: MIT
/*
 * Names a user stack, and keeps the part of it that is true.
 *
 * The unwinders know only that each address is code. Here it must also follow a call. A step that
 * trusted a frame pointer without cause stands only if the stack goes on to its thread's entry.
 */
#include "internal.h"

#include <linux/perf_event.h>
#include <string.h>

struct walk {
	struct processes *processes;
	struct user_chain chain; /* what is left of it */
	struct word_span later; /* the frames from its snapshot */
	struct time_span when;
	location_list locations;
	bool has_start;
	size_t trusted; /* how many came before the first doubtful step; 0 if there is none */
	struct cut gap; /* the first */
};

static struct location location_at(const struct walk *walk, uint64_t address, bool is_return)
{
	return processes_locate(walk->processes, walk->chain.pid, address, is_return, walk->when);
}

static uint64_t take_address(struct walk *walk)
{
	struct word_span *words = walk->chain.frames.len ? &walk->chain.frames : &walk->later;

	if (!words->len)
		return 0;
	words->len--;
	return *words->at++;
}

static void add_snapshot(struct walk *walk)
{
	const struct unwound *unwound =
		hashset_get(&walk->processes->unwound_by_number, walk->chain.snapshot);

	walk->chain.end = unwound ? unwound->end : KT_END_NO_ROOM;
	if (!unwound)
		return;
	walk->later = (struct word_span){ unwound->frames.at, unwound->frames.len };
	if (unwound->python.len)
		walk->chain.python = (struct word_span){ unwound->python.at, unwound->python.len };
	walk->chain.python_is_cut |= unwound->python_is_cut;
}

static bool follows_frame_pointer(const struct walk *walk, const struct location *location)
{
	return walk->chain.end == KT_END_UNCHECKED || location->linkage.rule >= KT_RULE_GUESS;
}

/* A walk by frame pointers alone has used a spare frame up by the time that it returns there. */
static uint64_t take_caller(struct walk *walk, const struct location *location)
{
	if (location->has_spare_frame && follows_frame_pointer(walk, location) &&
	    !(walk->chain.end == KT_END_UNCHECKED && location->frame->flags & FRAME_RETURN))
		take_address(walk);
	return take_address(walk);
}

/* Why there is no way on from a location, by what kind of code it is. */
static struct cut cut_at(const struct walk *walk, const struct location *location)
{
	const struct user_file *file = location->file;
	struct cut cut = { CUT_ASTRAY, location->frame->image->name };

	if (file->is_anonymous)
		cut.reason = runtime_lacks_frames(file) ? CUT_JAVA : CUT_GENERATED;
	else if (!file->is_named)
		cut.reason = file->image.path ? CUT_UNREAD_FILE : CUT_UNREAD_VDSO;
	else if (walk->chain.end == KT_END_UNCHECKED)
		cut.reason = CUT_UNCHECKED;
	else if (location->linkage.rule == KT_RULE_DAMAGED)
		cut.reason = CUT_DAMAGED;
	else if (location->linkage.rule >= KT_RULE_GUESS && program_is_go(file->program))
		cut.reason = CUT_GO; /* some of it builds a frame, and then reuses the register */
	else if (location->linkage.rule >= KT_RULE_GUESS &&
		 location->linkage.frame_pointer != FP_OWN)
		cut.reason = CUT_NO_RULES;
	else if (location->function && strstr(location->function, "execve"))
		cut.reason = CUT_EXEC;
	return cut;
}

static struct cut cut_at_end(const struct walk *walk, const struct location *last)
{
	static const enum cut_reason reasons[KT_ENDS] = {
		[KT_END_DEPTH] = CUT_DEPTH,	  [KT_END_NO_ROOM] = CUT_NO_ROOM,
		[KT_END_SHORT] = CUT_SHORT,	  [KT_END_FORBIDDEN] = CUT_FORBIDDEN,
		[KT_END_ENTERING] = CUT_ENTERING,
	};
	struct cut cut = cut_at(walk, last);

	if (cut.reason == CUT_ASTRAY || walk->chain.end != KT_END_SHORT ||
	    (cut.reason == CUT_GO && last->linkage.frame_pointer == FP_OWN))
		cut.reason = reasons[walk->chain.end] ?: cut.reason;
	return cut;
}

/* Go moves the stack pointer only in a prologue, so a leaf that has none has its caller at hand. */
static bool is_plain_go_leaf(const struct walk *walk, const struct location *location)
{
	return !(location->frame->flags & FRAME_RETURN) && walk->chain.end != KT_END_UNCHECKED &&
	       location->linkage.rule == KT_RULE_GUESS_LEAF && location->function &&
	       program_is_go(location->file->program);
}

/* Notes what is wrong with the step from a location to its caller. */
static void note_doubt(struct walk *walk, const struct location *location)
{
	enum frame_pointer frame_pointer = location->linkage.frame_pointer;

	if (!follows_frame_pointer(walk, location) || frame_pointer == FP_OWN ||
	    is_plain_go_leaf(walk, location))
		return;
	walk->trusted = walk->trusted ?: walk->locations.len;
	/* One mark must do for Java, any of whose frames may or may not hide its caller. */
	if (frame_pointer != FP_CALLERS || walk->gap.reason == CUT_JAVA)
		return;
	walk->gap = walk->gap.reason ? walk->gap : cut_at(walk, location);
	vec_push(
		&walk->locations,
		(struct location){ .frame = profile_marker(walk->processes->profile, MARKER_CUT) });
}

/* Returns why it stopped short of the entry, if it did. */
static struct cut add_callers(struct walk *walk, struct location location)
{
	for (;;) {
		bool is_weak = follows_frame_pointer(walk, &location) &&
			       location.linkage.frame_pointer != FP_OWN;
		uint64_t address = take_caller(walk, &location);
		struct location caller;

		vec_push(&walk->locations, location);
		walk->has_start |= location.is_entry || location.is_near_entry;
		if (location.is_entry || (walk->has_start && is_weak))
			return (struct cut){};
		if (!address)
			return cut_at_end(walk, &location);
		if (walk->locations.len >= KT_MAX_FRAMES)
			return (struct cut){ CUT_DEPTH, location.frame->image->name };
		caller = location_at(walk, address,
				     location.linkage.rule != KT_RULE_SIGNAL ||
					     walk->chain.end == KT_END_UNCHECKED);
		if (!caller.frame && !is_weak)
			return (struct cut){ CUT_UNMAPPED, location.frame->image->name };
		if (!caller.frame || caller.is_no_return ||
		    (is_weak && location.linkage.frame_pointer == FP_SPOILT))
			return cut_at(walk, &location);
		note_doubt(walk, &location);
		location = caller;
	}
}

/*
 * For most of an exec, the registers are still those of a program that has gone. Any other stray
 * address would differ in every process, and mean nothing in any.
 */
static struct cut add_unmapped_leaf(struct walk *walk, uint64_t address)
{
	uint64_t then_ns =
		processes_last_held(walk->processes, walk->chain.pid, address, walk->when.last_ns);
	struct location leaf = {};

	walk->when = (struct time_span){ then_ns, then_ns };
	if (then_ns)
		leaf = location_at(walk, address, false);
	if (leaf.function && strstr(leaf.function, "execve"))
		return (struct cut){ CUT_EXEC,
				     vec_push(&walk->locations, leaf)->frame->image->name };
	vec_push(&walk->locations,
		 (struct location){
			 .frame = profile_marker(walk->processes->profile, MARKER_UNKNOWN) });
	return (struct cut){ CUT_UNMAPPED_LEAF, "" };
}

/* The stack is the interrupt's, and so is the event's only if they fell in one function. */
static struct location choose_leaf(const struct walk *walk, struct location leaf)
{
	uint64_t pc = walk->chain.precise_pc;
	const struct frame *precise = pc ? location_at(walk, pc, false).frame : NULL;

	if (precise && precise->image == leaf.frame->image && precise->flags & FRAME_HAS_OFFSET &&
	    precise->address - precise->offset == leaf.frame->address - leaf.frame->offset)
		leaf.frame = precise;
	return leaf;
}

static struct cut add_native(struct walk *walk, uint64_t address)
{
	struct location leaf = location_at(walk, address, false);
	struct cut cut;

	if (!leaf.frame)
		return add_unmapped_leaf(walk, address);
	cut = add_callers(walk, choose_leaf(walk, leaf));
	if ((walk->has_start && cut.reason != CUT_DEPTH) ||
	    (leaf.linkage.ends_clone && walk->locations.len == 1 && cut.reason == CUT_ASTRAY))
		return (struct cut){};
	if (!walk->trusted || walk->has_start || (cut.reason == CUT_DEPTH && !walk->gap.reason))
		return cut;
	walk->locations.len = walk->trusted;
	return cut_at(walk, &walk->locations.at[walk->trusted - 1]);
}

bool processes_stack(struct processes *processes, const struct user_chain *chain,
		     struct stack_request request, frame_list *frames)
{
	struct walk walk = { processes, *chain, .when = request.when };
	struct cut end, python;
	uint64_t address;

	/* The key has the files that were mapped, so the last sample speaks for all of the row. */
	if (chain->end == KT_END_STOPPED || chain->end == KT_END_DEPTH)
		walk.when.first_ns = walk.when.last_ns;
	if (chain->end == KT_END_SNAPSHOT)
		add_snapshot(&walk);
	address = take_address(&walk);
	if (address == (uint64_t)PERF_CONTEXT_USER) /* an unchecked precise event's begins so */
		address = take_address(&walk);
	if (!address) /* a kernel thread, or a task whose memory is gone */
		return false;
	end = add_native(&walk, address);
	python = python_splice(processes, &walk.chain, &walk.locations, !end.reason, frames);
	vec_release(&walk.locations);
	/* What lies beyond the depth that was asked for is not missed. */
	if (request.depth && request.depth <= frames->len)
		end.reason = CUT_NONE;
	cuts_count(processes, python.reason ? python : end.reason ? end : walk.gap, request.count);
	return end.reason;
}
