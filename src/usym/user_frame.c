// SPDX-License-Identifier: MIT
/* From an address in a process to a frame. */
#include "internal.h"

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

/* A runtime that lists its code does so for profilers, and they all follow frame pointers. */
static struct location locate_in_memory(struct processes *processes, struct user_file *file,
					struct frame frame)
{
	const struct symbol *symbol =
		perf_map_find(file, frame.address - (frame.flags & FRAME_RETURN));

	if (symbol)
		frame_set_symbol(&frame, symbol);
	return (struct location){
		.frame = profile_frame(processes->profile, &frame),
		.link = symbol ? LINK_ASSUMED : LINK_BROKEN,
	};
}

/* The frame's address is an offset in the file, and stays one if the file cannot say better. */
static struct location locate_in_file(struct processes *processes, struct user_file *file,
				      struct frame frame)
{
	bool is_return = frame.flags & FRAME_RETURN;
	struct location *location = hashset_get(&file->locations[is_return], frame.address);
	const struct symbol *symbol;
	uint64_t code;

	if (location && location->profile_number == processes->profile_number)
		return *location;
	if (!file->program || !program_address(file->program, frame.address - is_return, &code)) {
		frame.image = &(struct image){ .kind = IMAGE_USER, .name = file->image.name };
		return (struct location){ .frame = profile_frame(processes->profile, &frame) };
	}
	symbol = program_symbol(file->program, code);
	if (!symbol && processes->debuginfo)
		symbol = debuginfo_symbol(processes->debuginfo, &file->image, code);
	if (!location) {
		location = ARENA_NEW(&file->arena, struct location);
		hashset_put(&file->locations[is_return], frame.address, location);
		location->link = program_link(file->program, code);
		location->machine = program_machine(file->program);
	}
	frame.address = code + is_return;
	/* A download between two intervals can name what had no name before. */
	if (symbol) {
		location->function =
			location->function ?: symbol_demangle(symbol->name, &file->arena);
		frame_set_symbol(&frame, symbol);
		frame.function = location->function;
	}
	location->frame = profile_frame(processes->profile, &frame);
	location->profile_number = processes->profile_number;
	return *location;
}

struct location processes_locate(struct processes *processes, int pid, uint64_t address,
				 bool is_return, struct time_span when)
{
	const struct region *region = processes_find(processes, pid, address - is_return, when);
	struct frame frame = { .flags = is_return ? FRAME_RETURN : 0 };
	struct user_file *file;
	struct location location;

	if (!region)
		return (struct location){};
	file = region->file;
	frame.image = &file->image;
	frame.address = address - region->bias;
	if (file->is_anonymous) {
		location = locate_in_memory(processes, file, frame);
	} else {
		user_file_read(processes, file, pid);
		location = locate_in_file(processes, file, frame);
	}
	explain_failure(processes, file, pid);
	return location;
}

const struct frame *processes_frame(struct processes *processes, int pid, uint64_t address,
				    struct time_span when)
{
	return processes_locate(processes, pid, address, false, when).frame ?:
		       profile_frame(processes->profile, &(struct frame){ .address = address });
}
