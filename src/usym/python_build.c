// SPDX-License-Identifier: MIT
/* Whether a file holds CPython, which version, and so where its structures keep things. */
#include "internal.h"

#include <string.h>

#define OLDEST 9
#define FRAME_OWNED_BY_C 3

/* From each version's headers, for 64 bits. `interpreters` is still an offset in _PyRuntime. */
/* clang-format off */
static const struct kt_python layouts[] = {
	{ 32, .minor = 9, .first_thread = 8, .thread_id = 176, .frame = 24,
	  .previous = 24, .code = 32, .instruction = 104, .entry_flag = 116, .entry_value = true,
	  .parts = { 104, 112, 120 }, .first_line = 40 },
	{ 32, .minor = 10, .first_thread = 8, .thread_id = 176, .frame = 24,
	  .previous = 24, .code = 32, .instruction = 96,
	  .parts = { 104, 112, 120 }, .first_line = 40 },
	{ 40, .minor = 11, .first_thread = 16, .thread_id = 152, .frame = 56,
	  .has_cframe = true, .cframe_frame = 8,
	  .previous = 48, .code = 32, .instruction = 56, .entry_flag = 68, .entry_value = true,
	  .parts = { 112, 128, 136 }, .first_line = 72, .first_instruction = 184 },
	{ 40, .minor = 12, .first_thread = 72, .thread_id = 136, .frame = 56, .has_cframe = true,
	  .previous = 8, .instruction = 56, .entry_flag = 70, .entry_value = FRAME_OWNED_BY_C,
	  .parts = { 112, 128, 136 }, .first_line = 68, .first_instruction = 192 },
	{ .minor = 13, .thread_id = 152, .frame = 72,
	  .previous = 8, .instruction = 56, .entry_flag = 70, .entry_value = FRAME_OWNED_BY_C,
	  .parts = { 112, 128, 136 }, .first_line = 68, .first_instruction = 200 },
};
/* clang-format on */

/* How _PyRuntime begins in 3.13. Its large structures can change in any patch release. */
struct debug_offsets {
	char cookie[8];
	uint64_t version, is_free_threaded;
	uint64_t runtime_size, finalizing, interpreters;
	uint64_t interpreter_size, id, next_interpreter, first_thread;
};

/* Before 3.11 no variable says, but each version brought some functions. 8 stands for any older. */
static unsigned int find_minor(const struct program *program)
{
	struct symbol symbol;
	uint32_t version = 0;

	if (!program_lookup(program, "Py_Version", &symbol))
		return program_lookup(program, "Py_Is", &symbol)	   ? 10 :
		       program_lookup(program, "PyFrame_GetBack", &symbol) ? 9 :
									     OLDEST - 1;
	program_read(program, symbol.address, &version, sizeof(version));
	return version >> 16 & 0xff;
}

/* Returns what sets this build apart from those that are known, or NULL. */
static const char *find_layout(const struct program *program, uint64_t runtime, unsigned int minor,
			       struct kt_python *layout)
{
	struct debug_offsets offsets = {};

	if (minor - OLDEST >= ARRAY_SIZE(layouts))
		return minor < OLDEST ? " or older" : "";
	if (program_is_32_bit(program))
		return " for 32 bits";
	*layout = layouts[minor - OLDEST];
	if (minor >= 13) {
		program_read(program, runtime, &offsets, sizeof(offsets));
		if (memcmp(offsets.cookie, "xdebugpy", sizeof(offsets.cookie)) != 0 ||
		    offsets.is_free_threaded)
			return " without the GIL";
		layout->interpreters = offsets.interpreters;
		layout->next_interpreter = offsets.next_interpreter;
		layout->first_thread = offsets.first_thread;
	}
	layout->interpreters += runtime;
	return NULL;
}

void python_search(struct user_file *file, struct program *program)
{
	struct symbol loop, runtime = {};
	AUTO_FREE char *version = NULL;
	struct python_build *build;
	const char *oddity;
	unsigned int minor;

	if (!program || file->was_searched_for_python)
		return;
	file->was_searched_for_python = true;
	if (!program_lookup(program, "_PyEval_EvalFrameDefault", &loop))
		return;
	build = file->python = ARENA_NEW(&file->arena, struct python_build);
	build->loop = loop;
	build->cold_loop = program_cold_part(program, &loop);
	minor = program_lookup(program, "_PyRuntime", &runtime) ? find_minor(program) : OLDEST - 1;
	oddity = find_layout(program, runtime.address, minor, &build->layout);
	if (oddity)
		build->layout = (struct kt_python){};
	version = text_format("3.%u%s", minor, oddity ?: "");
	build->version = arena_text(&file->arena, version, strlen(version));
}

void python_note_region(struct processes *processes, struct process *process,
			const struct region *region)
{
	struct user_file *file = region->file;
	struct kt_python python;
	uint64_t address;

	if (processes->rules && !file->was_searched_for_python &&
	    (text_starts(file->image.name, "python") || text_starts(file->image.name, "libpython")))
		python_search(file, user_file_program(processes, file, process->pid));
	if (!file->python || !file->python->layout.interpreters || region->is_anonymous ||
	    !program_address(file->program, region->start - region->bias, &address))
		return;
	python = file->python->layout;
	python.interpreters += region->start - address;
	rule_table_set_python(processes, process, &python);
}
