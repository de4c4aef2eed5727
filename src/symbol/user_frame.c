// SPDX-License-Identifier: MIT
/* From an address in a process to a frame. */
#include "user.h"

#define MOST_FAILURES_EXPLAINED 5

void processes_use_profile(struct processes *processes, struct profile *profile)
{
	processes->profile = profile;
	processes->profile_number++;
}

void processes_use_debuginfo(struct processes *processes, struct debuginfo *debuginfo)
{
	processes->debuginfo = debuginfo;
}

static void explain_failure(struct processes *processes, struct user_file *file, int pid)
{
	if (!file->failure || file->was_explained)
		return;
	file->was_explained = true;
	log_say(processes->log,
		processes->failures_explained++ < MOST_FAILURES_EXPLAINED ? LOG_NOTICE : LOG_DETAIL,
		"no names for %s in process %d: %s", file->image.path ?: file->image.name, pid,
		file->failure);
}

void frame_name(struct frame *frame, const struct symbol *symbol, const char *function)
{
	frame->function = function;
	frame->offset = frame->address - symbol->address;
	frame->size = symbol->size;
	frame->flags |= FRAME_HAS_OFFSET;
}

static const struct frame *frame_in(struct processes *processes, struct frame frame,
				    const struct symbol *symbol, const char *function)
{
	if (symbol)
		frame_name(&frame, symbol, function);
	return profile_frame(processes->profile, &frame);
}

/* A runtime that lists its code does so for profilers, and they all follow frame pointers. */
static struct spot spot_in_memory(struct processes *processes, struct user_file *file,
				  struct frame frame)
{
	const struct symbol *symbol =
		perf_map_find(file, frame.address - (frame.flags & FRAME_RETURN));

	return (struct spot){
		.frame = frame_in(processes, frame, symbol, symbol ? symbol->name : NULL),
		.link = symbol ? LINK_PRESUMED : LINK_BROKEN,
		.is_mapped = true,
	};
}

/* The frame's address is an offset in the file, and stays one if the file cannot say better. */
static struct spot spot_in_file(struct processes *processes, struct user_file *file,
				struct frame frame)
{
	bool is_return = frame.flags & FRAME_RETURN;
	struct spot *spot = hashset_get(&file->spots[is_return], frame.address);
	const struct symbol *symbol;
	uint64_t code;

	if (spot && spot->profile_number == processes->profile_number)
		return *spot;
	if (!user_elf_address(file, frame.address - is_return, &code)) {
		frame.image = &(struct image){ .kind = IMAGE_USER, .name = file->image.name };
		return (struct spot){ .frame = profile_frame(processes->profile, &frame),
				      .is_mapped = true };
	}
	symbol = symtab_find(&file->symtab, code);
	if (!symbol && processes->debuginfo)
		symbol = debuginfo_symbol(processes->debuginfo, &file->image, code);
	if (!spot) {
		spot = ARENA_NEW(&file->symtab.arena, struct spot);
		hashset_put(&file->spots[is_return], frame.address, spot);
		spot->link = cfi_link(file->cfi, file->machine, code,
				      file->is_go ? LINK_PRESUMED : LINK_BROKEN);
		spot->machine = file->machine;
		spot->is_mapped = true;
	}
	/* A download between two intervals can name what had no name before. */
	if (symbol && !spot->function)
		spot->function = symbol_demangle(symbol->name, &file->symtab.arena);
	frame.address = code + is_return;
	spot->frame = frame_in(processes, frame, symbol, spot->function);
	spot->profile_number = processes->profile_number;
	return *spot;
}

struct spot processes_spot(struct processes *processes, int pid, uint64_t address, bool is_return,
			   struct time_span when)
{
	const struct region *region = processes_find(processes, pid, address - is_return, when);
	struct frame frame = { .flags = is_return ? FRAME_RETURN : 0 };
	struct user_file *file;
	struct spot spot;

	if (!region)
		return (struct spot){};
	file = region->file;
	frame.image = &file->image;
	frame.address = address - region->bias;
	if (file->kind != USER_ANONYMOUS && !file->is_read && file->fd >= 0) {
		AUTO_FREE char *root = text_format("/proc/%d/root", pid);

		user_elf_read(file, processes->proc_is_ours ? root : NULL);
	}
	spot = file->kind == USER_ANONYMOUS ? spot_in_memory(processes, file, frame) :
					      spot_in_file(processes, file, frame);
	explain_failure(processes, file, pid);
	return spot;
}

const struct frame *processes_frame(struct processes *processes, int pid, uint64_t address,
				    struct time_span when)
{
	return processes_spot(processes, pid, address, false, when).frame ?:
		       profile_frame(processes->profile, &(struct frame){ .address = address });
}
