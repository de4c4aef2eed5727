// SPDX-License-Identifier: MIT
/* From frames to lines, in files that a compiler has just made. */
#include "objects.h"
#include "report.h"

#include <stdlib.h>

#define LOADED_AT 0xffffffffc0000000

static struct file_function locate(struct bench *bench, const struct image *image, const char *name)
{
	struct file_function function = {};

	assert_true(debug_file_locate(bench_search(bench, image)->file,
				      &(struct frame){ .image = image, .function = name }, NULL,
				      &function));
	return function;
}

/* What nm says of the nth function of this name: its address, and the distance to the next. */
static struct symbol listed(struct bench *bench, const char *file, const char *name, int nth)
{
	AUTO(symtab_release) struct symtab symtab = {};

	sandbox_run(bench->sandbox, "nm -n build/%s >map", file);
	assert_ok(kallsyms_read(bench_path(bench, "/map"), &symtab));
	vec_for_each(symbol, &symtab.symbols) {
		if (!strcmp(symbol->name, name) && !nth--)
			return (struct symbol){ .address = symbol->address, .size = symbol->size };
	}
	fail();
	return (struct symbol){};
}

TEST(each_section_has_its_own_lines_from_any_compiler)
{
	static const char *const builds[] = { "cc -gdwarf-4", "cc -gdwarf-5 -gz", "clang -g" };
	struct bench *bench = *state;

	for (size_t i = 0; i < ARRAY_SIZE(builds); i++) {
		AUTO(debug_file_guard) struct debug_file *file = NULL;

		sandbox_run(bench->sandbox, "cd build; sed 's/^cc/%s/' make | sh -e", builds[i]);
		assert_ok(debug_file_open(bench_path(bench, "/build/my-demo.ko"), &file));
		bench->module.build_id = debug_file_build_id(file);
		bench_restart(bench, "/build");
		assert_string_equal(bench_lines(bench, HOT_FRAME), HOT_LINES);
		assert_string_equal(
			bench_lines(bench, (struct frame){ .function = "rare", .offset = 32 }),
			"mix include/linux/mix.h:3, rare main.c:6");
		assert_string_equal(
			bench_lines(bench, (struct frame){ .function = "init", .offset = 32 }),
			"mix include/linux/mix.h:3, init main.c:7");
		assert_string_equal(bench->chain.at[1].full_path,
				    bench_path(bench, "/driver/main.c"));
	}
}

TEST(a_call_that_ends_a_function_belongs_to_it)
{
	struct bench *bench = *state;
	struct frame end = { .function = "fatal",
			     .offset = locate(bench, &bench->module, "fatal").size };

	assert_string_equal(bench_lines(bench, end), "");
	end.flags = FRAME_RETURN;
	assert_string_equal(bench_lines(bench, end), "fatal main.c:9");
}

TEST(namesakes_are_told_apart_by_size_or_get_no_line)
{
	struct bench *bench = *state;
	struct frame twin = { .image = &bench->kernel, .function = "twin", .offset = 8 };
	struct frame same = { .image = &bench->kernel, .function = "same", .offset = 8 };

	twin.size = listed(bench, "vmlinux", "twin", 0).size;
	assert_string_equal(bench_lines(bench, twin), "twin one.c:1");
	twin.size = listed(bench, "vmlinux", "twin", 1).size;
	assert_string_equal(bench_lines(bench, twin), "twin sub/two.c:1");

	same.size = listed(bench, "vmlinux", "same", 0).size;
	assert_string_equal(bench_lines(bench, same), "");
	assert_contains(bench->sandbox->messages.text, "such as same+0x8");
}

TEST(namesakes_are_told_apart_by_section_address_or_by_a_neighbour)
{
	struct bench *bench = *state;
	struct frame same = { .function = "same", .offset = 8 }, neighbour = HOT_FRAME;

	same.address = LOADED_AT + listed(bench, "my-demo.ko", "same", 1).address + 8;
	assert_string_equal(bench_lines(bench, same), "");

	bench->module.sections = &(struct section){ ".text", LOADED_AT };
	bench->module.section_count = 1;
	assert_string_equal(bench_lines(bench, same), "same sub/two.c:1");

	bench->module.section_count = 0;
	neighbour.address = LOADED_AT + locate(bench, &bench->module, "hot").address -
			    locate(bench, &bench->module, "die").address + neighbour.offset;
	bench_lines(bench, neighbour);
	assert_string_equal(bench_lines(bench, same), "same sub/two.c:1");
}

TEST(the_kernel_has_the_same_lines_wherever_it_was_put)
{
	struct bench *bench = *state;
	uint64_t second = listed(bench, "vmlinux", "same", 1).address;

	for (uint64_t slide = 0; slide < 0x30000000; slide += 0xfe00000) {
		struct frame frame = { second + slide + 8, &bench->kernel, "same", .offset = 8 };

		assert_string_equal(bench_lines(bench, frame), "same sub/two.c:1");
	}
}

TEST(a_frame_of_uncertain_owner_gets_no_line)
{
	struct frame frame = HOT_FRAME;

	frame.flags = FRAME_UNCERTAIN;
	assert_string_equal(bench_lines(*state, frame), "");
}

static void add_sample(struct bench *bench, struct table *table, const char *function,
		       uint32_t offset)
{
	struct frame whole = { .image = &bench->module,
			       .function = function,
			       .offset = offset,
			       .flags = FRAME_HAS_OFFSET };
	const struct key_info *key = key_info(table->spec.schema.kinds[0]);
	struct frame reduced = frame_reduce(&whole, key->detail);
	union cell cell = { .frame = profile_frame(bench->profile, &reduced) };

	if (key->type == CELL_STACK)
		cell.stack = profile_stack(bench->profile, &cell.frame, 1);
	table_add(table, &cell, &(struct totals){ .count = 1, .sum = 1 });
}

/* The report on three samples in one inlined line, after the transform has been applied twice. */
static const char *report(struct bench *bench, enum key_kind kind, bool everywhere,
			  const char *format_name)
{
	struct table_spec spec = { .event = "e", .schema = { 1, { kind } }, .period = 1 };
	struct table *table = profile_add_table(bench->profile, &spec);
	AUTO(profile_guard) struct profile *once = NULL, *twice = NULL;
	AUTO_FREE char *text = NULL;
	const struct format *format;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	add_sample(bench, table, "hot", 32);
	add_sample(bench, table, "hot", 40);
	add_sample(bench, table, "rare", 32);
	once = profile_add_lines(bench->profile, bench->debuginfo, everywhere);
	twice = profile_add_lines(once, bench->debuginfo, everywhere);
	assert_ok(format_by_name(format_name, &format));
	format->write(out, twice, &(struct report_options){ .shows_lines = everywhere });
	fclose(out);
	vec_release(&table->rows);
	hashset_release(&table->index);
	bench->profile->tables.len = 0;
	return arena_text(&bench->arena, text, size);
}

TEST(a_line_is_one_row_wherever_it_was_inlined)
{
	assert_string_equal(report(*state, KEY_LINE, false, "folded"), "include/linux/mix.h:3 3\n");
	assert_string_equal(report(*state, KEY_LINE, true, "folded"), "include/linux/mix.h:3 3\n");
	assert_contains(report(*state, KEY_LINE, false, "text"),
			"my_demo`mix include/linux/mix.h:3 ");
}

TEST(stacks_gain_inlined_frames_and_functions_stay_as_they_are)
{
	assert_string_equal(report(*state, KEY_STACK, true, "folded"),
			    "my_demo`hot main.c:5;my_demo`mix include/linux/mix.h:3_[i] 2\n"
			    "my_demo`rare main.c:6;my_demo`mix include/linux/mix.h:3_[i] 1\n");
	assert_contains(report(*state, KEY_ADDR, true, "folded"),
			"my_demo`hot+0x28 include/linux/mix.h:3 1\n");
	assert_string_equal(report(*state, KEY_FUNC, true, "folded"),
			    "my_demo`hot 2\nmy_demo`rare 1\n");
	assert_string_equal(report(*state, KEY_STACK, false, "folded"),
			    "my_demo`hot 2\nmy_demo`rare 1\n");
}

TEST(without_a_file_lines_fall_back_to_functions_and_the_reason_is_given_once)
{
	struct bench *bench = *state;

	bench_restart(bench, NULL);
	assert_string_equal(report(bench, KEY_LINE, false, "folded"),
			    "my_demo`hot 2\nmy_demo`rare 1\n");
	assert_contains(report(bench, KEY_STACK, true, "json"), "\"file\": null, \"line\": null");
	assert_int_equal(count_occurrences(bench->sandbox->messages.text, "\n"), 1);
	assert_contains(bench->sandbox->messages.text,
			"no lines for my_demo: no debug file was found");
}

TEST(instructions_come_from_the_stripped_file_when_the_debug_file_has_none)
{
	struct bench *bench = *state;
	struct file_function hot = locate(bench, &bench->module, "hot");
	const uint8_t *code =
		debug_file_code(bench_search(bench, &bench->module)->file, hot.address, hot.size);

	assert_non_null(code);
	code = arena_copy(&bench->arena, code, hot.size);
	sandbox_run(bench->sandbox,
		    "cd build; objcopy --only-keep-debug my-demo.ko my-demo.ko.debug\n"
		    "strip -g my-demo.ko");
	bench_restart(bench, "/build");
	hot = locate(bench, &bench->module, "hot");
	assert_memory_equal(
		debug_file_code(bench_search(bench, &bench->module)->file, hot.address, hot.size),
		code, hot.size);
	assert_null(
		debug_file_code(bench_search(bench, &bench->module)->file, hot.address, 1 << 20));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		BENCH_TEST(each_section_has_its_own_lines_from_any_compiler),
		BENCH_TEST(a_call_that_ends_a_function_belongs_to_it),
		BENCH_TEST(namesakes_are_told_apart_by_size_or_get_no_line),
		BENCH_TEST(namesakes_are_told_apart_by_section_address_or_by_a_neighbour),
		BENCH_TEST(the_kernel_has_the_same_lines_wherever_it_was_put),
		BENCH_TEST(a_frame_of_uncertain_owner_gets_no_line),
		BENCH_TEST(a_line_is_one_row_wherever_it_was_inlined),
		BENCH_TEST(stacks_gain_inlined_frames_and_functions_stay_as_they_are),
		BENCH_TEST(
			without_a_file_lines_fall_back_to_functions_and_the_reason_is_given_once),
		BENCH_TEST(instructions_come_from_the_stripped_file_when_the_debug_file_has_none),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
