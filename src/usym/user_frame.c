// SPDX-License-Identifier: MIT
/* From an address in a process to a frame. */
#include "internal.h"

#include <string.h>

#define MOST_FAILURES_EXPLAINED 5
#define GO_ASSEMBLY ".abi0" /* ends its names in a symbol table, but not in Go's own */

static const struct linkage no_linkage = { KT_RULE_DAMAGED, .frame_pointer = FP_SPOILT };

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
static enum frame_pointer generated_frame_pointer(const struct user_file *file, bool is_listed)
{
	if (runtime_lacks_frames(file))
		return FP_CALLERS;
	return is_listed || file->runtime ? FP_OWN : FP_UNKNOWN;
}

static struct location locate_in_memory(struct processes *processes, struct user_file *file,
					struct frame frame, int pid)
{
	const struct symbol *symbol;

	if (!file->is_named)
		file->runtime = runtime_of(process_of(processes, pid));
	file->is_named = true;
	symbol = perf_map_find(file, frame.address - (frame.flags & FRAME_RETURN));
	frame.image = &file->image;
	if (symbol)
		frame_set_symbol(&frame, symbol);
	else
		nameless_add(processes, file, &frame);
	explain_failure(processes, file, pid);
	return (struct location){
		.frame = profile_frame(processes->profile, &frame),
		.file = file,
		.linkage = { KT_RULE_GUESS,
			     .frame_pointer = generated_frame_pointer(file, symbol) },
	};
}

/* Names that were read in time outlast a change to the file, but its code is no longer to be had. */
static struct location *new_location(struct user_file *file, uint64_t code, bool is_return)
{
	struct location *location = ARENA_NEW(&file->arena, struct location);
	const struct python_build *python = file->python;

	location->file = file;
	location->linkage = program_linkage(file->program, code);
	location->is_entry = location->linkage.rule == KT_RULE_OUTERMOST ||
			     program_is_entry(file->program, code);
	location->is_no_return =
		is_return && !location->is_entry && location->linkage.rule != KT_RULE_SIGNAL &&
		!program_follows_call(file->program, code + 1) && !user_file_has_changed(file);
	location->has_spare_frame = program_has_spare_frame(file->program, code + is_return);
	location->runs_python = python && (symbol_holds(&python->loop, code) ||
					   symbol_holds(&python->cold_loop, code));
	return location;
}

static void set_function(struct location *location, const char *name)
{
	/* No call frame information says so. Go's mcall() leaves its caller's stack for good. */
	static const char *const entries[] = {
		"_start",
		"_dl_start_user",
		"runtime.goexit",
		"runtime.mstart",
		"runtime.rt0_go",
		"runtime.mcall",
		NULL,
	};
	static const char *const near_entries[] = {
		"main",	   "__libc_start_call_main", "start_thread", "__libc_start_main",
		"__clone", "runtime.mstart0",	     NULL,
	};
	AUTO_FREE char *plain = text_copy_part(
		name, strlen(name) - (text_ends(name, GO_ASSEMBLY) ? strlen(GO_ASSEMBLY) : 0));

	location->function = name;
	location->is_entry |= text_is_one_of(plain, entries);
	location->is_near_entry = text_is_one_of(plain, near_entries);
}

static void name_frame(struct processes *processes, struct user_file *file,
		       struct location *location, struct frame *frame)
{
	uint64_t code = frame->address - (frame->flags & FRAME_RETURN);
	const struct symbol *symbol = program_symbol(file->program, code);
	struct symbol nameless;

	/* A download between two intervals can name what had no name before. */
	if (!symbol && processes->debuginfo)
		symbol = debuginfo_symbol(processes->debuginfo, &file->image, code);
	if (symbol && !location->function)
		set_function(location, symbol_demangle(symbol->name, &file->arena));
	if (symbol) {
		frame_set_symbol(frame, symbol);
		frame->function = location->function;
	} else if ((nameless = program_function(file->program, code)).size) {
		frame_set_symbol(frame, &nameless);
	}
}

/* The frame's address is an offset in the file, and stays one if the file cannot say better. */
static struct location locate_in_file(struct processes *processes, struct user_file *file,
				      struct frame frame, int pid)
{
	bool is_return = frame.flags & FRAME_RETURN;
	struct location *location = hashset_get(&file->locations[is_return], frame.address);
	uint64_t code;

	if (location && location->profile_number == processes->profile_number)
		return *location;
	file->is_named = file->is_named || user_file_program(processes, file, pid);
	explain_failure(processes, file, pid);
	if (!file->is_named || !program_address(file->program, frame.address - is_return, &code)) {
		frame.image = &(struct image){ .kind = IMAGE_USER, .name = file->image.name };
		return (struct location){ profile_frame(processes->profile, &frame), .file = file,
					  .linkage = no_linkage };
	}
	if (!location) {
		location = new_location(file, code, is_return);
		hashset_put(&file->locations[is_return], frame.address, location);
	}
	frame.image = &file->image;
	frame.address = code + is_return;
	if (location->linkage.rule == KT_RULE_SIGNAL) /* no call led there */
		frame.flags = 0;
	name_frame(processes, file, location, &frame);
	if (program_lacked_descriptor(file->program))
		file->failure = TOO_MANY_FILES;
	explain_failure(processes, file, pid);
	location->frame = profile_frame(processes->profile, &frame);
	location->profile_number = processes->profile_number;
	return *location;
}

struct location processes_locate(struct processes *processes, int pid, uint64_t address,
				 bool is_return, struct time_span when)
{
	const struct region *region = processes_find(processes, pid, address - is_return, when);
	struct frame frame = { .address = address, .flags = is_return ? FRAME_RETURN : 0 };

	if (!region)
		return (struct location){};
	if (region->file->is_anonymous)
		return locate_in_memory(processes, region->file, frame, pid);
	if (region->file->is_foreign)
		return locate_in_memory(
			processes, process_anonymous_code(processes, process_of(processes, pid)),
			frame, pid);
	frame.address -= region->bias;
	return locate_in_file(processes, region->file, frame, pid);
}

const struct frame *processes_frame(struct processes *processes, int pid, uint64_t address,
				    struct time_span when)
{
	return processes_locate(processes, pid, address, false, when).frame ?:
		       profile_frame(processes->profile, &(struct frame){ .address = address });
}
