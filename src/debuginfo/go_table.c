// SPDX-License-Identifier: MIT
/* Names from the pclntab, which Go's runtime needs for its own stack traces and so always has. */
#include "program_internal.h"

#include <string.h>

/* The low byte of the magic number, by the first version that had it. */
enum {
	GO_1_2 = 0xfb,
	GO_1_16 = 0xfa,
	GO_1_18 = 0xf0,
	GO_1_20 = 0xf1,
};

#define MODULE_TEXT 22 /* the word of runtime.moduledata that has the start of the code */

struct pclntab {
	const uint8_t *start;
	size_t size, word;
	uint64_t address;
	uint8_t version;
	uint64_t count, text;
	uint64_t names, index, functions; /* offsets */
};

static uint64_t number_at(const struct pclntab *table, uint64_t offset, size_t size)
{
	struct bytes bytes = { .at = table->start + MIN(offset, table->size),
			       .end = table->start + table->size };

	return bytes_unsigned(&bytes, size);
}

static uint64_t header_word(const struct pclntab *table, size_t number)
{
	return number_at(table, 8 + number * table->word, table->word);
}

static bool is_header(const uint8_t *bytes)
{
	return (*bytes == GO_1_2 || *bytes == GO_1_16 || *bytes == GO_1_18 || *bytes == GO_1_20) &&
	       !memcmp(bytes + 1, "\xff\xff\xff\0\0", 5) &&
	       (bytes[6] == 1 || bytes[6] == 2 || bytes[6] == 4) &&
	       (bytes[7] == 4 || bytes[7] == 8);
}

/* In a position-independent program, C's linker leaves it in the middle of a section. */
static bool find_table(const struct program *program, struct pclntab *table)
{
	static const char *const names[] = { ".gopclntab", ".data.rel.ro.gopclntab",
					     ".data.rel.ro" };
	GElf_Shdr header;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		const Elf_Data *data = program_section(program, names[i], &header);

		for (size_t at = 0; data && at + 8 <= data->d_size; at += 4) {
			const uint8_t *start = (const uint8_t *)data->d_buf + at;

			if (!is_header(start))
				continue;
			*table = (struct pclntab){ start, data->d_size - at, .word = start[7],
						   .address = header.sh_addr + at,
						   .version = *start };
			return true;
		}
	}
	return false;
}

/* A pointer in the file, which may be left for the loader to fill in. */
static uint64_t pointer_at(const struct program *program, uint64_t address, size_t size)
{
	uint64_t pointer = 0;
	GElf_Shdr header;
	GElf_Rela entry;
	Elf_Data *data;

	if (!program_read(program, address, &pointer, size) || pointer)
		return pointer;
	data = program_section(program, ".rela.dyn", &header) ?:
		       program_section(program, ".rela", &header);
	for (int i = 0; gelf_getrela(data, i, &entry); i++) {
		if (entry.r_offset == address)
			return entry.r_addend;
	}
	return 0;
}

/* Go 1.26 took it out of the table. */
static uint64_t find_text(const struct program *program, const struct pclntab *table)
{
	GElf_Shdr module;

	if (!debug_file_section(program->file, ".go.module", &module))
		return pointer_at(program, table->address + 8 + 2 * table->word, table->word);
	if (pointer_at(program, module.sh_addr, table->word) != table->address)
		return 0;
	return pointer_at(program, module.sh_addr + MODULE_TEXT * table->word, table->word);
}

static bool read_header(const struct program *program, struct pclntab *table)
{
	bool has_text = table->version <= GO_1_20;

	table->count = header_word(table, 0);
	table->index = 8 + table->word;
	if (table->version == GO_1_2)
		return true;
	table->names = header_word(table, 2 + has_text);
	table->index = table->functions = header_word(table, 6 + has_text);
	table->text = has_text ? find_text(program, table) : 0;
	return !has_text || table->text;
}

/* The index has a start and an offset for each function, and then the end of the last. */
void go_add_functions(struct program *program)
{
	struct pclntab table;
	size_t field;

	if (!program->is_go || !find_table(program, &table) || !read_header(program, &table))
		return;
	field = table.version <= GO_1_20 ? sizeof(uint32_t) : table.word;
	for (uint64_t i = 0; i < MIN(table.count, table.size / (2 * field)); i++) {
		uint64_t entry = table.index + 2 * i * field;
		uint64_t start = number_at(&table, entry, field);
		uint64_t end = number_at(&table, entry + 2 * field, field);
		uint64_t function = table.functions + number_at(&table, entry + field, field);
		uint64_t name = table.names + number_at(&table, function + field, sizeof(uint32_t));

		if (start >= end || number_at(&table, function, field) != start ||
		    name >= table.size || !table.start[name] ||
		    !memchr(table.start + name, '\0', MIN(table.size - name, LARGEST_NOTES)))
			continue;
		vec_push(&program->functions.symbols,
			 (struct symbol){ table.text + start, end - start,
					  (const char *)table.start + name, .type = 't' });
	}
}
