// SPDX-License-Identifier: MIT
/* From a kernel call chain to the frames of a profile. */
#include "internal.h"

#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>

struct known_frame {
	const struct frame *frame;
	bool is_interruption;
};

struct symbolizer {
	struct live_kernel kernel;
	struct profile *profile;
	struct hashset known[2]; /* by address: exact ones, then return addresses */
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
	arena_release(&symbolizer->arena);
}

void symbolizer_free(struct symbolizer *symbolizer)
{
	if (!symbolizer)
		return;
	symbolizer_use_profile(symbolizer, NULL);
	live_kernel_close(&symbolizer->kernel);
	free(symbolizer);
}

void symbolizer_refresh(struct symbolizer *symbolizer)
{
	symbolizer->kernel.kallsyms_is_fresh = false;
}

static struct image image_of(const struct symbol *symbol)
{
	if (!symbol->module)
		return (struct image){ .kind = IMAGE_KERNEL, .name = "vmlinux" };
	if (!strcmp(symbol->module, "bpf") || text_starts(symbol->module, "__builtin__"))
		return (struct image){ .kind = IMAGE_GENERATED, .name = symbol->module };
	return (struct image){ .kind = IMAGE_MODULE, .name = symbol->module };
}

static const struct frame *make_frame(struct symbolizer *symbolizer, uint64_t address,
				      bool is_return)
{
	struct frame frame = {
		.address = symbolizer->kernel.hides_addresses ? 0 : address,
		.flags = is_return ? FRAME_RETURN : 0,
	};
	struct symbol symbol;
	struct image image;

	/* A call that never returns may be the last instruction of its function. */
	if (live_kernel_find(&symbolizer->kernel, address - is_return, &symbol)) {
		image = image_of(&symbol);
		frame.image = &image;
		frame.function = symbol.name;
		frame.offset = address - symbol.address;
		frame.size = symbol.size;
		frame.flags |= FRAME_HAS_OFFSET;
	}
	return profile_frame(symbolizer->profile, &frame);
}

static const struct known_frame *find_frame(struct symbolizer *symbolizer, uint64_t address,
					    bool is_return)
{
	struct known_frame *known = hashset_get(&symbolizer->known[is_return], address);

	if (!known) {
		known = ARENA_NEW(&symbolizer->arena, struct known_frame);
		known->frame = make_frame(symbolizer, address, is_return);
		known->is_interruption = frame_is_interruption(known->frame);
		hashset_put(&symbolizer->known[is_return], address, known);
	}
	return known;
}

void symbolizer_kernel_stack(struct symbolizer *symbolizer, const uint64_t *addresses, size_t depth,
			     frame_list *frames)
{
	bool is_return = false;

	for (size_t i = 0; i < depth; i++) {
		const struct known_frame *known;

		if (addresses[i] >= (uint64_t)PERF_CONTEXT_MAX)
			continue;
		known = find_frame(symbolizer, addresses[i], is_return);
		vec_push(frames, known->frame);
		is_return = !known->is_interruption;
	}
}
