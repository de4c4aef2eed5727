// SPDX-License-Identifier: MIT
/* CPython's code objects: a function's name and file, and the line of each instruction. */
#include "internal.h"

#include <iconv.h>
#include <string.h>

#define LONGEST_TEXT 1024 /* in characters */
#define LONGEST_LINES (32 << 10)
#define MOST_CODES 100000 /* in one process */
#define NOT_STARTED 0xfffff
#define REPLACEMENT_CHARACTER 0xfffd

struct python_code {
	const char *file, *name;
	const uint8_t *lines;
	size_t lines_size;
	bool has_all_lines;
	uint32_t first_line;
	unsigned int minor;
};

static const char *text_from_characters(uint32_t *characters, size_t length, struct arena *arena)
{
	char text[LONGEST_TEXT * 4], *in = (char *)characters, *out = text;
	size_t in_size = length * sizeof(*characters), out_size = sizeof(text);
	iconv_t converter = iconv_open("UTF-8", "UCS-4LE");

	if (converter == (iconv_t)-1)
		return NULL;
	iconv(converter, &in, &in_size, &out, &out_size);
	iconv_close(converter);
	return arena_text(arena, text, out - text);
}

/* Names and paths are compact strings: one, two or four bytes for a character, after a header. */
static const char *read_string(const struct user_memory *memory, uint64_t string,
			       unsigned int minor, struct arena *arena)
{
	uint64_t length = memory_word(memory, string + KT_PYTHON_LENGTH);
	uint64_t flags = memory_word(memory, string + KT_PYTHON_CONTENTS), width = flags >> 2 & 7;
	bool is_compact = flags >> 5 & 1, is_ascii = flags >> 6 & 1;
	size_t header = is_ascii ? kt_python_ascii_start(minor) : minor < 12 ? 72 : 56;
	uint32_t characters[LONGEST_TEXT] = {};
	uint8_t bytes[sizeof(characters)];

	length = MIN(length, LONGEST_TEXT);
	if (!is_compact || (width != 1 && width != 2 && width != 4) ||
	    !memory_read(memory, string + header, bytes, length * width))
		return NULL;
	if (is_ascii)
		return arena_text(arena, (const char *)bytes, length);
	for (size_t i = 0; i < length; i++) {
		memcpy(&characters[i], bytes + i * width, width);
		if (characters[i] >> 11 == 0xd800 >> 11) /* a byte that Python could not decode */
			characters[i] = REPLACEMENT_CHARACTER;
	}
	return text_from_characters(characters, length, arena);
}

static void read_code(struct process *process, const struct user_memory *memory, uint64_t address,
		      uint64_t id)
{
	const struct kt_python *python = &process->python;
	uint64_t lines = memory_word(memory, address + python->parts[KT_PYTHON_LINES]);
	uint64_t size = memory_word(memory, lines + KT_PYTHON_LENGTH);
	struct python_code code = { .minor = python->minor,
				    .lines_size = MIN(size, LONGEST_LINES),
				    .has_all_lines = size <= LONGEST_LINES,
				    .first_line =
					    memory_word(memory, address + python->first_line) };
	struct arena *arena = &process->arena;
	uint8_t table[LONGEST_LINES];

	if (!memory_read(memory, lines + KT_PYTHON_CONTENTS, table, code.lines_size))
		return;
	code.file =
		read_string(memory, memory_word(memory, address + python->parts[KT_PYTHON_FILE]),
			    code.minor, arena);
	code.name =
		read_string(memory, memory_word(memory, address + python->parts[KT_PYTHON_NAME]),
			    code.minor, arena);
	if (!code.file || !code.name)
		return;
	code.lines = arena_copy(arena, table, code.lines_size);
	hashset_put(&process->python_codes, id, arena_copy(arena, &code, sizeof(code)));
}

void python_code_add(struct process *process, const struct user_memory *memory, uint64_t address,
		     uint64_t id)
{
	if (process->python.interpreters && !hashset_get(&process->python_codes, id) &&
	    process->python_codes.count < MOST_CODES)
		read_code(process, memory, address, id);
}

/* Pairs of steps, in bytes and in lines. In 3.9 a pair leads to a range; in 3.10 it is one. */
static uint32_t line_by_pairs(const struct python_code *code, uint32_t offset)
{
	uint32_t line = code->first_line, end = 0;

	for (size_t i = 0; i + 1 < code->lines_size; i += 2) {
		int step = code->lines[i + 1] - (code->lines[i + 1] & 0x80) * 2;

		end += code->lines[i];
		if (code->minor == 9 && end > offset)
			return line;
		line += code->minor == 10 && step == INT8_MIN ? 0 : step; /* code of no line */
		if (end > offset)
			return line;
	}
	return code->has_all_lines ? line : 0;
}

/* Six bits at a time, with the sign in the lowest. */
static uint32_t signed_varint(const uint8_t *at, const uint8_t *end)
{
	uint32_t number = 0;

	for (int shift = 0; at < end && shift < 30; shift += 6) {
		number |= (uint32_t)(*at & 0x3f) << shift;
		if (!(*at++ & 0x40))
			break;
	}
	return number & 1 ? -(number >> 1) : number >> 1;
}

/* From 3.11. An entry's first byte has the top bit, its form, and how many instructions it covers. */
static uint32_t line_by_entries(const struct python_code *code, uint32_t offset)
{
	uint32_t line = code->first_line, end = 0;

	for (size_t i = 0; i < code->lines_size; i++) {
		unsigned int form = code->lines[i] >> 3 & 0xf;

		if (!(code->lines[i] & 0x80))
			continue;
		if (form == 11 || form == 12)
			line += form - 10;
		else if (form == 13 || form == 14)
			line += signed_varint(code->lines + i + 1, code->lines + code->lines_size);
		end += 2 * ((code->lines[i] & 7) + 1);
		if (end > offset)
			return line;
	}
	return 0;
}

static uint32_t line_of(const struct python_code *code, uint32_t instruction)
{
	if (instruction == NOT_STARTED)
		return code->first_line;
	if (code->minor >= 11)
		return line_by_entries(code, instruction);
	return line_by_pairs(code, code->minor == 10 ? 2 * instruction : instruction);
}

/* Every package has an __init__.py, so that keeps its folder. */
static const char *module_of(const char *path)
{
	const char *name = basename(path), *slash;

	if (!text_starts(name, "__") || name == path)
		return name;
	slash = memrchr(path, '/', name - 1 - path);
	return slash ? slash + 1 : path;
}

bool python_code_frame(const struct process *process, union kt_python_frame word,
		       struct frame *frame, struct image *image)
{
	const struct python_code *code = hashset_get(&process->python_codes, word.code_id);

	if (!code)
		return false;
	*image = (struct image){ .kind = IMAGE_GENERATED, .name = module_of(code->file) };
	*frame = (struct frame){ .image = image,
				 .function = code->name,
				 .file = code->file,
				 .line = line_of(code, word.instruction) };
	return true;
}
