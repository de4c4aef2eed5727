// SPDX-License-Identifier: MIT
/* The one line of frames that stands for many stacks. */
#include "internal.h"

#include <inttypes.h>
#include <string.h>

#define MOST_FRAMES 6
#define COMMON 0.3 /* of the time: with less, a frame is not part of the trace */
#define HOT_LEAF 0.5
#define ELLIPSIS "..."

/* clang-format off */
static const char *const *const outermost = NAMES(
	"_start", "__libc_start_*", "start_thread", "clone", "clone3", "__clone*", "thread_start",
	"entry_SYSCALL_*", "do_syscall_64", "x64_sys_call", "el0t_64_sync*", "el0_svc*", "do_el0_svc",
	"invoke_syscall*", "do_trap_ecall_u", "handle_exception", "ret_from_*", "kthread");
/* Go and Rust reach the kernel, and start a thread, through so many that they would fill a line. */
static const char *const *const wrappers = NAMES(
	"runtime/internal/*", "internal/*", "syscall.*", "runtime.goexit*", "std::sys*",
	"<std::sys::thread*", "core::ops::*");
/* clang-format on */

const char *function_of(struct why *why, const struct frame *frame)
{
	const struct image *image = frame->image;

	if (!frame->function && image)
		return why_format(why, "%s`0x%" PRIx64, image->name,
				  frame->address - frame->offset);
	if (image && image->kind == IMAGE_MODULE)
		return why_format(why, "%s`%s", image->name, frame->function);
	return profile_text(why->texts, frame->function ?: MARKER_UNKNOWN);
}

static bool is_script(const struct frame *frame)
{
	return frame->image && frame->image->kind == IMAGE_GENERATED && frame->file;
}

static bool is_kernels(const struct frame *frame)
{
	return frame->image && frame->image->kind <= IMAGE_MODULE;
}

static struct row_frames frames_of(const struct stack *stack, enum stack_part part,
				   enum state state)
{
	struct row_frames frames = { stack->frames, stack->depth };
	size_t user = 0;

	if (part == PART_KERNEL) {
		frames.depth = context_interrupt_depth(frames.at, frames.depth);
		return state == STATE_RUNNING ? frames : frames_from_leaf(frames, ROLE_OFF_CPU);
	}
	while (user < frames.depth && is_kernels(frames.at[user]))
		user++;
	return (struct row_frames){ frames.at + user, frames.depth - user };
}

/* Of a script's stack, the interpreter's frames are left out, but for the innermost. */
static void list_functions(struct why *why, struct row_frames frames, text_list *functions)
{
	bool has_script = false;

	for (size_t i = 0; i < frames.depth; i++)
		has_script |= is_script(frames.at[i]);
	for (size_t i = 0; i < frames.depth; i++) {
		const struct frame *frame = frames.at[i];

		if (frame->flags & FRAME_MARKER || name_matches(frame->function, wrappers) ||
		    (i && name_matches(frame->function, outermost)) ||
		    (has_script && !is_script(frame) && (i || !frame->function)))
			continue;
		vec_push(functions, function_of(why, frame));
	}
}

const text_list *functions_of(struct why *why, const struct slice *slice, enum stack_part part)
{
	const struct stack *stacks[] = { slice->stack, slice->ustack, slice->wstack };
	uint64_t id = hash_mix(hash_mix(0, (uintptr_t)stacks[part]), part * 2 + !slice->state);
	text_list *functions = hashset_get(&why->functions, id);

	if (!functions) {
		hashset_put(&why->functions, id,
			    functions = ARENA_NEW(&why->texts->arena, text_list));
		list_functions(why, frames_of(stacks[part], part, slice->state), functions);
	}
	return functions;
}

void traces_release(struct why *why)
{
	for (size_t i = 0; i < why->functions.capacity; i++) {
		if (why->functions.slots[i].item)
			vec_release((text_list *)why->functions.slots[i].item);
	}
	hashset_release(&why->functions);
}

struct walk {
	VEC(struct walker {
		const text_list *functions;
		double ns;
	}) stacks;
	double ns;
	bool is_from_root;
};

static const char *function_at(const struct walk *walk, const struct walker *stack, size_t step)
{
	const text_list *functions = stack->functions;

	if (step >= functions->len)
		return NULL;
	return functions->at[walk->is_from_root ? functions->len - 1 - step : step];
}

static struct portion commonest(const struct walk *walk, size_t step)
{
	AUTO_TALLY struct tally tally = {};

	vec_for_each(stack, &walk->stacks) {
		if (function_at(walk, stack, step))
			tally_add(&tally, function_at(walk, stack, step), stack->ns);
	}
	return tally_rank(&tally);
}

/* Takes the commonest function at each step, and goes on with the stacks that have it. */
static void follow(struct walk *walk, text_list *path)
{
	for (size_t step = 0;; step++) {
		struct portion next = commonest(walk, step);
		size_t kept = 0;

		if (next.share <= COMMON * walk->ns)
			return;
		vec_push(path, next.name);
		vec_for_each(stack, &walk->stacks) {
			if (function_at(walk, stack, step) == next.name)
				walk->stacks.at[kept++] = *stack;
		}
		walk->stacks.len = kept;
	}
}

bool is_nameless(const char *function)
{
	return strstr(function, "`0x") || is(function, ELLIPSIS);
}

/* Of several in a row that have no name, the first says all that they can. */
static void add_function(text_list *functions, const char *function)
{
	const char *last = functions->len ? functions->at[functions->len - 1] : "";

	if (!is_nameless(function) || !is_nameless(last))
		vec_push(functions, function);
	else if (!is(last, ELLIPSIS))
		vec_push(functions, ELLIPSIS);
}

/* Where no one function is hot, it is the deepest under which much of the time lies. */
void trace_add(struct why *why, struct finding *finding, const char *owner,
	       const slice_list *slices, enum stack_part part)
{
	struct common_stack trace = { .owner = owner };
	struct walk walk = {};
	text_list path = {};
	double whole_ns = 0;

	vec_for_each(slice, slices) {
		struct walker stack = { functions_of(why, *slice, part),
					slice_weight(*slice) ?: (*slice)->ns };

		whole_ns += stack.ns;
		if (stack.functions->len)
			walk.ns += vec_push(&walk.stacks, stack)->ns;
	}
	walk.is_from_root = commonest(&walk, 0).share < HOT_LEAF * walk.ns;
	/* A long wait may have no stack, and the few that others have do not speak for it. */
	if (walk.ns > COMMON * whole_ns)
		follow(&walk, &path);
	for (size_t i = 0; i < path.len && trace.functions.len < MOST_FRAMES; i++)
		add_function(&trace.functions, path.at[walk.is_from_root ? path.len - 1 - i : i]);
	if (path.len)
		vec_push(&finding->traces, trace);
	vec_release(&path);
	vec_release(&walk.stacks);
}
