// SPDX-License-Identifier: MIT
/* Our own readers of DWARF: on tables written by hand, and beside libdw on a compiler's. */
#include "../../src/debuginfo/internal.h"
#include "objects.h"

#include <dwarf.h>
#include <inttypes.h>

#define AUTO_TABLE AUTO(line_table_release) struct line_table
#define ADD(buffer, literal) buffer_add(buffer, literal, sizeof(literal) - 1)

/* ---- Tables by hand ---- */

/* Addresses go in steps of 2, and lines from -3 to 4. Opcode 13 is unknown, and has two operands. */
#define STEP "\2"
#define OPCODES "\1\xfd\x08\x0e\0\1\1\1\1\0\0\0\1\0\0\1\2"
#define OLD_FILES "sub\0\0a.c\0\0\0\0b.h\0\1\0\0\0"
#define FOLDERS "\1\1\x08\2/top\0sub\0"
#define NEW_FILES "\2\1\x08\2\x0b\3a.c\0\0a.c\0\0b.h\0\1"

#define AT(address) "\0\2\2" address
#define ROW "\1"
#define FORWARD(steps) "\2" steps
#define DOWN(lines) "\3" lines
#define IN_FILE(number) "\4" number
#define END "\0\1\1"

struct layout {
	unsigned int version;
	size_t offset_size;
	bool is_big_endian;
};

struct handmade {
	struct layout layout;
	struct buffer header, program, whole, text;
};

static void handmade_release(struct handmade *made)
{
	buffer_release(&made->header);
	buffer_release(&made->program);
	buffer_release(&made->whole);
	buffer_release(&made->text);
}

#define AUTO_HANDMADE AUTO(handmade_release) struct handmade

static void add_number(struct buffer *to, const struct layout *layout, uint64_t number, size_t size)
{
	for (size_t i = 0; i < size; i++)
		buffer_putc(to, (char)(number >> 8 * (layout->is_big_endian ? size - 1 - i : i)));
}

static struct handmade handmade_new(struct layout layout)
{
	struct handmade made = { .layout = layout };

	ADD(&made.header, STEP);
	if (layout.version >= 4)
		ADD(&made.header, "\1");
	ADD(&made.header, OPCODES);
	if (layout.version >= 5)
		ADD(&made.header, FOLDERS NEW_FILES);
	else
		ADD(&made.header, OLD_FILES);
	return made;
}

static void assemble(struct handmade *made)
{
	const struct layout *layout = &made->layout;
	size_t sizes = layout->version >= 5 ? 2 : 0;

	buffer_truncate(&made->whole, 0);
	if (layout->offset_size == 8)
		add_number(&made->whole, layout, UINT32_MAX, 4);
	add_number(&made->whole, layout,
		   2 + sizes + layout->offset_size + made->header.len + made->program.len,
		   layout->offset_size);
	add_number(&made->whole, layout, layout->version, 2);
	buffer_add(&made->whole, "\1\0", sizes);
	add_number(&made->whole, layout, made->header.len, layout->offset_size);
	buffer_add(&made->whole, made->header.text, made->header.len);
	buffer_add(&made->whole, buffer_text(&made->program), made->program.len);
}

/* "10 /top a.c:1, 14 none": each address below 0x100 at which the answer changes. */
static void describe(const struct line_table *table, struct buffer *text)
{
	const struct line_row *last = NULL;

	for (uint64_t address = 0; address < 0x100; address++) {
		const struct line_row *row = line_table_find(table, address);

		if (row != last)
			buffer_printf(text, "%s%" PRIx64 " ", text->len ? ", " : "", address);
		if (row != last && row)
			buffer_printf(text, "%s %s:%u",
				      table->folders.at[table->files.at[row->file].folder].name,
				      table->files.at[row->file].name, row->line);
		else if (row != last)
			buffer_puts(text, "none");
		last = row;
	}
}

/* The copy has no spare byte, so that ASan sees any read beyond it. */
static const char *read_part(struct handmade *made, size_t size)
{
	AUTO_FREE uint8_t *copy = memcpy(mem_zeroed(size, 1), made->whole.text, size);
	struct bytes all = { copy, .end = copy + size };
	struct dwarf_sections sections = { .line = all,
					   .line_str = all,
					   .is_big_endian = made->layout.is_big_endian };
	AUTO_TABLE table = {};

	buffer_truncate(&made->text, 0);
	if (!line_table_read(&table, &sections, 0, "/top"))
		return table.rows.len || table.files.len ? "left over" : "refused";
	describe(&table, &made->text);
	return buffer_text(&made->text);
}

static const char *read_whole(struct handmade *made)
{
	assemble(made);
	return read_part(made, made->whole.len);
}

#define assert_program(opcodes, expected)                                           \
	do {                                                                        \
		AUTO_HANDMADE made_ = handmade_new((struct layout){ 5, 4, false }); \
		ADD(&made_.program, opcodes);                                       \
		assert_string_equal(read_whole(&made_), expected);                  \
	} while (0)

TEST(every_layout_gives_the_same_rows_and_none_may_be_cut_short)
{
	for (unsigned int i = 0; i < 16; i++) {
		AUTO_HANDMADE made =
			handmade_new((struct layout){ 2 + i / 4, i & 2 ? 8 : 4, i & 1 });

		ADD(&made.program, "\0\x09\2");
		add_number(&made.program, &made.layout, 0x10, 8);
		/* A special opcode for one step and two lines, then a fixed advance. */
		ADD(&made.program, ROW "\x1b" IN_FILE("\2") DOWN("\x7f") "\x09");
		add_number(&made.program, &made.layout, 3, 2);
		/* An unknown opcode of each kind, a column, and the constant advance. */
		ADD(&made.program, "\x0d\x81\1\1"
				   "\0\3\x80\1\1"
				   "\5\1" ROW "\x08" END);
		assert_string_equal(read_whole(&made),
				    "10 /top a.c:1, 12 /top a.c:3, 15 sub b.h:2, 51 none");
		for (size_t size = 0; size < made.whole.len; size++)
			assert_string_equal(read_part(&made, size), "refused");
	}
}

TEST(the_last_row_at_an_address_counts)
{
	assert_program(AT("\x10") ROW DOWN("\4") ROW FORWARD("\1") END, "10 /top a.c:5, 12 none");
}

TEST(sequences_may_come_in_any_order_and_may_touch)
{
	assert_program(AT("\x40") DOWN("\2") ROW FORWARD("\1") END AT("\x14") DOWN("\1")
			       ROW FORWARD("\2") END AT("\x10") ROW FORWARD("\2") END,
		       "10 /top a.c:1, 14 /top a.c:2, 18 none, 40 /top a.c:3, 42 none");
}

TEST(a_sequence_without_an_end_stops_at_its_last_row)
{
	assert_program(AT("\x10") ROW FORWARD("\1") ROW, "10 /top a.c:1, 12 none");
}

TEST(a_bad_program_gives_no_rows_at_all)
{
	assert_program(ROW FORWARD("\1") END FORWARD("\x80"), "refused");
	assert_program(ROW FORWARD("\1") END "\0\0", "refused");
	assert_program(ROW FORWARD("\1") END "\0\5\2", "refused");
	assert_program(ROW FORWARD("\1") END "\0\x0a\2"
					     "123456789",
		       "refused");
}

#define assert_header(version, bytes, expected)                            \
	do {                                                               \
		AUTO_HANDMADE made_ = { .layout = { version, 4, false } }; \
		ADD(&made_.header, bytes);                                 \
		ADD(&made_.program, ROW FORWARD("\1") END);                \
		assert_string_equal(read_whole(&made_), expected);         \
	} while (0)

TEST(a_bad_header_is_refused)
{
	assert_header(3, STEP OPCODES OLD_FILES, "0 /top a.c:1, 2 none");
	assert_header(1, STEP OPCODES OLD_FILES, "refused");
	assert_header(6, STEP "\1" OPCODES FOLDERS NEW_FILES, "refused");
	assert_header(4, STEP "\2" OPCODES OLD_FILES, "refused"); /* VLIW */
	assert_header(3, STEP "\1\xfd\0\1" OLD_FILES, "refused"); /* no range of lines */
	assert_header(3, STEP "\1\xfd\x08\0" OLD_FILES, "refused"); /* no first special opcode */
	assert_header(3, STEP OPCODES "\0a.c\0\1\0\0\0", "refused"); /* no such folder */
	assert_header(3, STEP OPCODES "\0a.c", "refused");
	/* Endless entries of no size, an unknown form, and a name beyond its section. */
	assert_header(5, STEP "\1" OPCODES FOLDERS "\0\xff\xff\xff\xff\xff\x7f", "refused");
	assert_header(5, STEP "\1" OPCODES FOLDERS "\2\1\x08\3\x7f\1a.c\0\0", "refused");
	assert_header(5, STEP "\1" OPCODES FOLDERS "\1\1\x1f\1\0\1\0\0", "refused");
}

/* ---- Beside libdw ---- */

/* Entries of many layouts, over and over, with functions among them. */
static void build_sample(const struct sandbox *sandbox, const char *compiler)
{
	sandbox_run(sandbox,
		    "echo 'static inline int mix(int x) { return x * x ^ 7; }' >mix.h\n"
		    "echo '#include \"mix.h\"' >sample.c\n"
		    "for i in $(seq 30); do\n"
		    "  echo \"typedef struct pair$i { int left, r[$i]; } t$i; t$i v$i;\"\n"
		    "  echo \"extern int other$i(const t$i *);\"\n"
		    "  [ $((i %% 3)) = 0 ] && echo '__attribute__((cold))'\n"
		    "  echo \"int function$i(int x) { return other$i(&v$i) + mix(x + $i); }\"\n"
		    "done >>sample.c\n"
		    "%s -O2 -nostdlib -shared -fPIC sample.c -o sample",
		    compiler);
}

static struct debug_file *open_sample(const struct sandbox *sandbox)
{
	AUTO_FREE char *path = text_format("%s/sample", sandbox->root);
	struct debug_file *file = NULL;

	assert_ok(debug_file_open(path, &file));
	assert_ok(debug_file_open_dwarf(file));
	return file;
}

static bool has_code(Dwarf_Die *die)
{
	return dwarf_tag(die) == DW_TAG_subprogram &&
	       (dwarf_hasattr(die, DW_AT_low_pc) || dwarf_hasattr(die, DW_AT_ranges));
}

/* Returns how many there are. */
static size_t compare_functions(const struct debug_file *file, Dwarf_Die *unit)
{
	die_list ours = {};
	size_t count = 0;
	Dwarf_Die die;

	unit_find_functions(file, unit, &ours);
	for (int end = dwarf_child(unit, &die); !end; end = dwarf_siblingof(&die, &die)) {
		if (has_code(&die))
			assert_true(count < ours.len && ours.at[count++].addr == die.addr);
	}
	assert_int_equal(ours.len, count);
	vec_release(&ours);
	return count;
}

static void compare_lines(struct debug_file *file, const struct die_range *range)
{
	AUTO_SOURCE_CHAIN source_chain chain = {};
	struct unit *unit = range->owner;

	for (uint64_t address = range->start; address < range->end; address++) {
		Dwarf_Line *line = dwarf_getsrc_die(&unit->die, address);
		int number = 0;

		assert_int_equal(debug_file_lines(file, address, &chain), line != NULL);
		if (dwarf_lineno(line, &number) || !chain.len)
			continue;
		assert_int_equal(chain.at[0].line, number);
		assert_true(!number ||
			    text_ends(dwarf_linesrc(line, NULL, NULL), chain.at[0].file));
	}
}

TEST(libdw_finds_the_same_lines_and_functions)
{
	static const char *const compilers[] = {
		"cc -gdwarf-3",	   "cc -gdwarf-4 -gz=zlib-gnu", "cc -gdwarf-5 -gz",
		"cc -g -gdwarf64", "clang -gdwarf-4",		"clang -gdwarf-5",
	};

	for (size_t i = 0; i < ARRAY_SIZE(compilers); i++) {
		AUTO(debug_file_guard) struct debug_file *file = NULL;

		build_sample(*state, compilers[i]);
		file = open_sample(*state);
		assert_ok(debug_file_index_units(file));
		assert_int_equal(file->units.len, 1);
		assert_int_equal(compare_functions(file, &file->units.at[0]->die), 30);
		vec_for_each(range, &file->unit_ranges)
			compare_lines(file, range);
	}
}

static void damage_entries(const struct sandbox *sandbox, const GElf_Shdr *info, uint64_t *seed)
{
	AUTO_FREE char *path = text_format("%s/sample", sandbox->root);
	AUTO_FCLOSE FILE *file = NULL;

	sandbox_run(sandbox, "cp whole sample");
	file = fopen(path, "r+");
	assert_non_null(file);
	for (int i = 0; i < 8; i++) {
		fseek(file, (long)(info->sh_offset + random_next(seed) % info->sh_size), SEEK_SET);
		fputc((uint8_t)random_next(seed), file);
	}
}

TEST(damaged_entries_lead_where_they_lead_libdw)
{
	AUTO(debug_file_guard) struct debug_file *whole = NULL;
	size_t cut_short = 0;
	uint64_t seed = 5;
	GElf_Shdr info;

	build_sample(*state, "cc -g");
	sandbox_run(*state, "cp sample whole");
	whole = open_sample(*state);
	assert_non_null(debug_file_section(whole, ".debug_info", &info));
	for (int round = 0; round < 200; round++) {
		AUTO(debug_file_guard) struct debug_file *file = NULL;

		damage_entries(*state, &info, &seed);
		file = open_sample(*state);
		if (!error_discard(debug_file_index_units(file)) && file->units.len)
			cut_short += compare_functions(file, &file->units.at[0]->die) < 30;
	}
	assert_in_range(cut_short, 1, 199);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_layout_gives_the_same_rows_and_none_may_be_cut_short),
		cmocka_unit_test(the_last_row_at_an_address_counts),
		cmocka_unit_test(sequences_may_come_in_any_order_and_may_touch),
		cmocka_unit_test(a_sequence_without_an_end_stops_at_its_last_row),
		cmocka_unit_test(a_bad_program_gives_no_rows_at_all),
		cmocka_unit_test(a_bad_header_is_refused),
		SANDBOX_TEST(libdw_finds_the_same_lines_and_functions),
		SANDBOX_TEST(damaged_entries_lead_where_they_lead_libdw),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
