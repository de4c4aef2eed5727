// SPDX-License-Identifier: MIT
/* From a kernel call chain, and the time when it was taken, to the frames of a profile. */
#include "internal.h"

#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>

struct known_frame {
	const struct frame *frame;
	bool is_interruption;
	/* Outside vmlinux, a frame holds until the timeline changes, and between these times. */
	bool is_permanent;
	uint64_t changes, since_ns, until_ns;
};

struct symbolizer {
	struct live_kernel kernel;
	struct timeline timeline;
	struct profile *profile;
	struct hashset known[2]; /* by address: exact ones, then return addresses */
	VEC(const struct image *) images; /* of the code that is loaded now */
	struct arena arena;
};

struct symbolizer *symbolizer_new(const struct symbolizer_options *options)
{
	struct symbolizer *symbolizer = NEW(struct symbolizer);

	live_kernel_open(&symbolizer->kernel, options);
	return symbolizer;
}

void symbolizer_use_profile(struct symbolizer *symbolizer, struct profile *profile)
{
	symbolizer->profile = profile;
	hashset_release(&symbolizer->known[0]);
	hashset_release(&symbolizer->known[1]);
	vec_release(&symbolizer->images);
	arena_release(&symbolizer->arena);
}

void symbolizer_free(struct symbolizer *symbolizer)
{
	if (!symbolizer)
		return;
	symbolizer_use_profile(symbolizer, NULL);
	timeline_release(&symbolizer->timeline);
	live_kernel_close(&symbolizer->kernel);
	free(symbolizer);
}

void symbolizer_note(struct symbolizer *symbolizer, const struct code_event *event)
{
	timeline_note(&symbolizer->timeline, event);
	if (event->change == CODE_UNREPORTED || event->image.kind == IMAGE_MODULE) {
		symbolizer->images.len = 0;
		symbolizer->kernel.kallsyms_is_stale |= !event->has_all_symbols;
	}
}

static bool has_finished_init(const struct symbolizer *symbolizer, const char *module)
{
	AUTO_FREE char *path =
		text_format("%s/sys/module/%s/initstate", symbolizer->kernel.options.root, module);
	AUTO_BUFFER struct buffer state = {};

	return !error_discard(file_read(path, 16, &state)) && text_starts(state.text, "live");
}

void symbolizer_forget(struct symbolizer *symbolizer, uint64_t before_ns)
{
	struct timeline *timeline = &symbolizer->timeline;
	uint64_t gone_before_ns = before_ns - UNLOAD_GRACE_NS;

	vec_for_each(each, &timeline->ranges) {
		struct code_range *range = *each;

		if (range->is_init && range->until_ns == STILL_THERE &&
		    has_finished_init(symbolizer, range->image.name)) {
			range->until_ns = clock_monotonic_ns();
			timeline->changes++;
		}
		if (range->until_ns < gone_before_ns)
			live_kernel_forget(&symbolizer->kernel, &range->image, range->start);
	}
	timeline_forget(timeline, gone_before_ns);
}

static const struct image *running_image(struct symbolizer *symbolizer, const char *module)
{
	struct image image = { .kind = IMAGE_GENERATED, .name = module };

	vec_for_each(known, &symbolizer->images) {
		if (!strcmp((*known)->name, module ?: "vmlinux"))
			return *known;
	}
	if (!module || (strcmp(module, "bpf") != 0 && !text_starts(module, "__builtin__")))
		image_of_running(symbolizer->kernel.options.root, module, &symbolizer->arena,
				 &image);
	return *vec_push(&symbolizer->images, profile_image(symbolizer->profile, &image));
}

/* While a module is still there, /sys has its section addresses to add. */
static const struct image *image_of_range(struct symbolizer *symbolizer,
					  const struct code_range *range)
{
	const struct image *running;

	if (range->until_ns != STILL_THERE)
		return &range->image;
	running = running_image(symbolizer, range->image.name);
	return text_compare(running->build_id, range->image.build_id) ? &range->image : running;
}

/* A call that never returns may be the last instruction of its function. */
static uint64_t code_address(const struct frame *frame)
{
	return frame->address - (frame->flags & FRAME_RETURN ? 1 : 0);
}

static void ask_kernel(struct symbolizer *symbolizer, struct frame *frame)
{
	struct symbol symbol;

	if (live_kernel_find(&symbolizer->kernel, code_address(frame), &symbol)) {
		frame->image = running_image(symbolizer, symbol.module);
		frame_set_symbol(frame, &symbol);
	}
}

/* `frame` holds the kernel's present answer. It stands only if the same code was there then. */
static void check_against_timeline(struct symbolizer *symbolizer, struct time_span when,
				   struct frame *frame, struct known_frame *known)
{
	const struct frame bare = { .address = frame->address,
				    .flags = frame->flags & FRAME_RETURN };
	const struct timeline *timeline = &symbolizer->timeline;
	const struct symbol *symbol;
	struct code_range *owner;
	enum ownership ownership = timeline_find(timeline, code_address(frame), when, &owner);

	known->changes = timeline->changes;
	known->since_ns = owner ? owner->since_ns : timeline->unreported_ns;
	known->until_ns = owner ? owner->until_ns : STILL_THERE;
	if (ownership == OWNER_UNCERTAIN || when.first_ns < timeline->unreported_ns) {
		*frame = bare;
		frame->flags |= FRAME_UNCERTAIN;
		known->until_ns = 0;
	} else if (owner) {
		symbol = symtab_find(&owner->symbols, code_address(frame));
		*frame = bare;
		frame->image = image_of_range(symbolizer, owner);
		if (symbol)
			frame_set_symbol(frame, symbol);
		else if (owner->until_ns == STILL_THERE && !owner->is_init)
			ask_kernel(symbolizer, frame);
	}
}

static void name_frame(struct symbolizer *symbolizer, struct frame frame, struct time_span when,
		       struct known_frame *known)
{
	const struct symbolizer_options *options = &symbolizer->kernel.options;
	struct code_range *owner;

	/* Where kallsyms is the only other source, asking may mean reading it all again. */
	if (timeline_find(&symbolizer->timeline, code_address(&frame), when, &owner) ==
	    OWNER_UNCHANGED)
		ask_kernel(symbolizer, &frame);
	known->is_permanent = frame.image && frame.image->kind == IMAGE_KERNEL;
	if (!known->is_permanent) {
		/* After asking, not before: the kernel announces a change before it makes it. */
		if (options->read_sideband)
			options->read_sideband(options->context);
		check_against_timeline(symbolizer, when, &frame, known);
	}
	if (symbolizer->kernel.hides_addresses)
		frame.address = 0;
	known->frame = profile_frame(symbolizer->profile, &frame);
	known->is_interruption = frame_is_interruption(known->frame);
}

static const struct known_frame *find_frame(struct symbolizer *symbolizer, uint64_t address,
					    bool is_return, struct time_span when)
{
	struct known_frame *known = hashset_get(&symbolizer->known[is_return], address);

	if (!known) {
		known = ARENA_NEW(&symbolizer->arena, struct known_frame);
		hashset_put(&symbolizer->known[is_return], address, known);
	} else if (known->is_permanent ||
		   (known->changes == symbolizer->timeline.changes &&
		    known->since_ns <= when.first_ns && when.last_ns < known->until_ns)) {
		return known;
	}
	name_frame(symbolizer,
		   (struct frame){ .address = address, .flags = is_return ? FRAME_RETURN : 0 },
		   when, known);
	return known;
}

void symbolizer_kernel_stack(struct symbolizer *symbolizer, const uint64_t *addresses, size_t depth,
			     struct time_span when, frame_list *frames)
{
	bool is_return = false;

	for (size_t i = 0; i < depth; i++) {
		const struct known_frame *known;

		if (addresses[i] >= (uint64_t)PERF_CONTEXT_MAX)
			continue;
		known = find_frame(symbolizer, addresses[i], is_return, when);
		vec_push(frames, known->frame);
		is_return = !known->is_interruption;
	}
}

const struct frame *symbolizer_kernel_frame(struct symbolizer *symbolizer, uint64_t address,
					    bool is_return, struct time_span when)
{
	return find_frame(symbolizer, address, is_return, when)->frame;
}

/* Without CONFIG_KALLSYMS_ALL, a module's data gets the name of its last function, pages before. */
bool symbolizer_variable(struct symbolizer *symbolizer, uint64_t address, struct symbol *symbol)
{
	return live_kernel_find(&symbolizer->kernel, address, symbol) &&
	       (!symbol->module || address - symbol->address < SMALLEST_PAGE);
}

bool symbolizer_hides_addresses(const struct symbolizer *symbolizer)
{
	return symbolizer->kernel.hides_addresses;
}

void symbolizer_proc_stack(struct symbolizer *symbolizer, const char *text, frame_list *frames)
{
	AUTO_FREE char *copy = text_copy(text);

	for (char *rest = copy; rest && *rest;) {
		char *name =
			strstr(strsep(&rest, "\n"), "] "); /* "[<0>] name+0x1c/0x40 [module]" */
		struct frame frame = { .flags = FRAME_RETURN };
		struct symbol symbol;

		if (name && parse_kernel_name(name + 2, 0, &symbol)) {
			frame.image = running_image(symbolizer, symbol.module);
			frame_set_symbol(&frame, &symbol);
		}
		vec_push(frames, profile_frame(symbolizer->profile, &frame));
	}
}
