// SPDX-License-Identifier: MIT
/*
 * A unit's line table, from bytes that anyone may have written. libdw's reader keeps every column
 * of every row, at several times the cost, even when only the files are asked for.
 */
#include "internal.h"

#include <byteswap.h>
#include <dwarf.h>
#include <string.h>

#define MOST_FORMATS 255
#define END_OF_SEQUENCE UINT32_MAX /* as a row's file */

struct reader {
	struct bytes bytes;
	const struct dwarf_sections *sections;
	struct line_table *table;
	size_t offset_size;
	unsigned int version, address_step, line_range, opcode_base;
	int line_base;
	struct bytes operand_counts; /* of the standard opcodes */
};

static uint64_t take_number(struct reader *reader, size_t size)
{
	uint64_t number = bytes_unsigned(&reader->bytes, size);

	return reader->sections->is_big_endian && number ? bswap_64(number) >> (64 - 8 * size) :
							   number;
}

static const char *take_text(struct bytes *bytes)
{
	size_t length = strnlen((const char *)bytes->at, bytes->end - bytes->at);
	struct bytes text = bytes_take(bytes, length + 1);

	return bytes->has_failed ? "" : (const char *)text.at;
}

static const char *take_shared_text(struct reader *reader, struct bytes section)
{
	const char *text;

	bytes_take(&section, take_number(reader, reader->offset_size));
	text = take_text(&section);
	reader->bytes.has_failed |= section.has_failed;
	return text;
}

/* ---- The header ---- */

struct field {
	const char *text;
	uint64_t number;
};

static struct field take_field(struct reader *reader, uint64_t form)
{
	struct bytes *bytes = &reader->bytes;

	switch (form) {
	case DW_FORM_string:
		return (struct field){ .text = take_text(bytes) };
	case DW_FORM_line_strp:
		return (struct field){ .text = take_shared_text(reader,
								reader->sections->line_str) };
	case DW_FORM_strp:
		return (struct field){ .text = take_shared_text(reader, reader->sections->str) };
	case DW_FORM_udata:
		return (struct field){ .number = bytes_uleb(bytes) };
	case DW_FORM_data1:
		return (struct field){ .number = take_number(reader, 1) };
	case DW_FORM_data2:
		return (struct field){ .number = take_number(reader, 2) };
	case DW_FORM_data4:
		return (struct field){ .number = take_number(reader, 4) };
	case DW_FORM_data8:
		return (struct field){ .number = take_number(reader, 8) };
	case DW_FORM_data16:
		bytes_take(bytes, 16);
		break;
	case DW_FORM_block:
		bytes_block(bytes);
		break;
	default:
		bytes->has_failed = true;
	}
	return (struct field){};
}

/* From DWARF 5 on, a list of folders or files begins with the layout of its entries. */
static void take_entries(struct reader *reader, line_entries *entries)
{
	struct bytes *bytes = &reader->bytes;
	uint64_t contents[MOST_FORMATS], forms[MOST_FORMATS];
	size_t count = bytes_unsigned(bytes, 1);

	for (size_t i = 0; i < count; i++) {
		contents[i] = bytes_uleb(bytes);
		forms[i] = bytes_uleb(bytes);
	}
	for (uint64_t left = bytes_uleb(bytes); left && !bytes->has_failed; left--) {
		struct line_entry *entry = vec_push(entries, (struct line_entry){});

		for (size_t i = 0; i < count; i++) {
			struct field field = take_field(reader, forms[i]);

			if (contents[i] == DW_LNCT_path)
				entry->name = field.text;
			else if (contents[i] == DW_LNCT_directory_index)
				entry->folder = field.number;
		}
		bytes->has_failed |= !entry->name;
	}
}

/* Before DWARF 5, folder 0 is the compiler's own, and there is no file 0. */
static void take_old_entries(struct bytes *bytes, struct line_table *table, const char *folder)
{
	const char *name;

	vec_push(&table->folders, (struct line_entry){ .name = folder });
	while (*(name = take_text(bytes)))
		vec_push(&table->folders, (struct line_entry){ .name = name });
	vec_push(&table->files, (struct line_entry){});
	while (*(name = take_text(bytes))) {
		vec_push(&table->files, (struct line_entry){ name, .folder = bytes_uleb(bytes) });
		bytes_uleb(bytes); /* its time */
		bytes_uleb(bytes); /* its size */
	}
}

/* Leaves the reader with just the rest of the header, and returns the program that follows it. */
static struct bytes take_lengths(struct reader *reader)
{
	uint64_t length = take_number(reader, 4);
	struct bytes program;

	reader->offset_size = length == DWARF3_LENGTH_64_BIT ? 8 : 4;
	if (reader->offset_size == 8)
		length = take_number(reader, 8);
	reader->bytes = bytes_take(&reader->bytes, length);
	reader->version = take_number(reader, 2);
	if (reader->version >= 5)
		bytes_take(&reader->bytes, 2); /* the sizes of an address and of a segment */
	length = take_number(reader, reader->offset_size);
	program = reader->bytes;
	reader->bytes = bytes_take(&program, length);
	return program;
}

static bool take_header(struct reader *reader, const char *folder)
{
	struct line_table *table = reader->table;
	struct bytes *bytes = &reader->bytes;

	reader->address_step = bytes_unsigned(bytes, 1);
	/* Only VLIW machines have more than one operation in an instruction. */
	if (reader->version < 2 || reader->version > 5 ||
	    (reader->version >= 4 && bytes_unsigned(bytes, 1) != 1))
		return false;
	bytes_take(bytes, 1); /* whether rows begin statements */
	reader->line_base = (int)bytes_signed(bytes, 1);
	reader->line_range = bytes_unsigned(bytes, 1);
	reader->opcode_base = bytes_unsigned(bytes, 1);
	reader->operand_counts = bytes_take(bytes, reader->opcode_base - 1ULL);
	if (reader->version >= 5) {
		take_entries(reader, &table->folders);
		take_entries(reader, &table->files);
	} else {
		take_old_entries(bytes, table, folder);
	}
	vec_for_each(file, &table->files)
		bytes->has_failed |= file->folder >= table->folders.len;
	return reader->line_range && !bytes->has_failed;
}

/* ---- The program ---- */

static const struct line_row first_row = { .file = 1, .line = 1 };

/* Of the rows at one address the last counts, but the end of a sequence displaces none. */
static inline void add_row(line_rows *rows, struct line_row row)
{
	if (!rows->len || rows->at[rows->len - 1].address != row.address)
		vec_push(rows, row);
	else if (row.file != END_OF_SEQUENCE)
		rows->at[rows->len - 1] = row;
}

static void run_extended(struct reader *reader, struct line_row *row)
{
	struct reader operation = { bytes_block(&reader->bytes), .sections = reader->sections };
	struct bytes *bytes = &operation.bytes;

	switch (bytes_unsigned(bytes, 1)) {
	case DW_LNE_end_sequence:
		add_row(&reader->table->rows,
			(struct line_row){ row->address, .file = END_OF_SEQUENCE });
		*row = first_row;
		break;
	case DW_LNE_set_address:
		row->address = take_number(&operation, bytes->end - bytes->at);
		break;
	default:
		break;
	}
	reader->bytes.has_failed |= bytes->has_failed;
}

static uint64_t special_advance(const struct reader *reader, unsigned int opcode)
{
	return (uint64_t)((opcode - reader->opcode_base) / reader->line_range) *
	       reader->address_step;
}

static void run_standard(struct reader *reader, unsigned int opcode, struct line_row *row)
{
	struct bytes *bytes = &reader->bytes;
	uint64_t file;

	switch (opcode) {
	case DW_LNS_copy:
		add_row(&reader->table->rows, *row);
		break;
	case DW_LNS_advance_pc:
		row->address += bytes_uleb(bytes) * reader->address_step;
		break;
	case DW_LNS_advance_line:
		row->line += (uint32_t)bytes_sleb(bytes);
		break;
	case DW_LNS_set_file:
		file = bytes_uleb(bytes);
		row->file = MIN(file, END_OF_SEQUENCE - 1);
		break;
	case DW_LNS_const_add_pc:
		row->address += special_advance(reader, UINT8_MAX);
		break;
	case DW_LNS_fixed_advance_pc:
		row->address += take_number(reader, 2);
		break;
	default:
		for (unsigned int left = reader->operand_counts.at[opcode - 1]; left; left--)
			bytes_uleb(bytes);
	}
}

static bool run_program(struct reader *reader)
{
	struct bytes *bytes = &reader->bytes;
	struct line_row row = first_row;

	while (bytes->at < bytes->end && !bytes->has_failed) {
		unsigned int opcode = *bytes->at++;

		if (opcode >= reader->opcode_base) {
			row.address += special_advance(reader, opcode);
			row.line += reader->line_base +
				    (opcode - reader->opcode_base) % reader->line_range;
			add_row(&reader->table->rows, row);
		} else if (opcode) {
			run_standard(reader, opcode, &row);
		} else {
			run_extended(reader, &row);
		}
	}
	return !bytes->has_failed;
}

static void sort_rows(line_rows *rows)
{
	line_rows sorted = { rows->at, .cap = rows->cap }; /* in place: it never gets ahead */

	vec_sort_by(rows, address);
	vec_for_each(row, rows)
		add_row(&sorted, *row);
	rows->len = rows->cap = sorted.len;
	rows->at = mem_resize(rows->at, rows->cap, sizeof(*rows->at));
}

bool line_table_read(struct line_table *table, const struct dwarf_sections *sections,
		     uint64_t offset, const char *folder)
{
	struct reader reader = { sections->line, sections, .table = table };
	struct bytes program;

	bytes_take(&reader.bytes, offset);
	program = take_lengths(&reader);
	if (take_header(&reader, folder)) {
		reader.bytes = program;
		if (run_program(&reader)) {
			sort_rows(&table->rows);
			return true;
		}
	}
	line_table_release(table);
	return false;
}

const struct line_row *line_table_find(const struct line_table *table, uint64_t address)
{
	size_t count = vec_count_up_to(&table->rows, address, address);

	/* Nothing says how far the last row reaches. */
	if (!count || count == table->rows.len || table->rows.at[count - 1].file == END_OF_SEQUENCE)
		return NULL;
	return &table->rows.at[count - 1];
}

void line_table_release(struct line_table *table)
{
	vec_release(&table->folders);
	vec_release(&table->files);
	vec_release(&table->rows);
}
