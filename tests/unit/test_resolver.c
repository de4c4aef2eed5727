// SPDX-License-Identifier: MIT
/* Code that is mentioned in arguments and in pasted text. */
#include "objects.h"

#include <inttypes.h>

static void describe(struct buffer *text, const struct symref *symref)
{
	if (symref->function)
		buffer_printf(text, "%s`%s+%x/%x", symref->module ?: "", symref->function,
			      symref->offset, symref->size);
	else
		buffer_printf(text, "%" PRIx64, symref->address);
	buffer_printf(text, "%s%s;", symref->is_return ? " return" : "",
		      symref->build_id ? " id" : "");
}

TEST(arguments_are_read_however_they_are_spelt)
{
	static const char *const cases[][2] = {
		{ "ffffffff81000010", "ffffffff81000010;" },
		{ "0XFFFFFFFF81000010\r", "ffffffff81000010;" },
		{ "[<ffffffff81000010>]", "ffffffff81000010;" },
		{ "add", "`add+0/0;" },
		{ "f.isra.0+1C", "`f.isra.0+1c/0;" },
		{ "ext4`f+0x1c", "ext4`f+1c/0;" },
		{ "f+0x1c/0x40 [ext4]", "ext4`f+1c/40;" },
		{ "f+0x40/0x40", "vmlinux`f+40/40 return;" },
		{ "f+0x1c/0x40 (P)", "vmlinux`f+1c/40;" },
		{ "", "" },
		{ "f+", "" },
		{ "f+0x100000000", "" },
		{ "0x1ffffffff81000010", "" },
		{ "f g", "" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO(arena_release) struct arena arena = {};
		AUTO_BUFFER struct buffer text = {};
		struct symref symref;

		if (symref_parse(cases[i][0], &arena, &symref))
			describe(&text, &symref);
		assert_string_equal(buffer_text(&text), cases[i][1]);
	}
}

TEST(call_traces_give_return_addresses_except_for_the_instruction_itself)
{
	static const char *const cases[][2] = {
		{ "[   12.345678]  ? f+0x1c/0x40 [ext4]", "ext4`f+1c/40 return;" },
		{ "Dec 25 06:45:14 box kernel:  f+0x1c/0x40", "vmlinux`f+1c/40 return;" },
		{ "[<0>] f+0x1c/0x40 [m 0123456789abcdef0123]", "m`f+1c/40 return id;" },
		{ "\033[32m[1.5] \033[0mf+0x1c/0x40", "vmlinux`f+1c/40 return;" },
		{ "[<ffffffff81000010>] f+0x1c/0x40", "vmlinux`f+1c/40 return;" },
		{ "[<ffffffff81000010>]", "ffffffff81000010 return;" },
		{ "RIP: 0010:f+0x1c/0x40", "vmlinux`f+1c/40;" },
		{ "pc : f+0x1c/0x40", "vmlinux`f+1c/40;" },
		{ " f+0x1c/0x40 [ext4] (P)", "ext4`f+1c/40;" },
		{ " .slowpath+0x1c/0x40", "vmlinux`.slowpath+1c/40 return;" },
		{ "and so ...f+0x1c/0x40", "vmlinux`f+1c/40 return;" },
		{ "RAX: FFFFFFFF81000010 RBX: 0000000000000001", "ffffffff81000010;" },
		{ "1+1 is 2, and 2026-12-25T06:45:14+0000 is a time", "" },
		{ "Fri 06:45:14,123+00:00 nothing here", "" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO(arena_release) struct arena arena = {};
		AUTO_BUFFER struct buffer text = {};
		symref_list symrefs = {};

		symrefs_find(cases[i][0], &arena, &symrefs);
		vec_for_each(symref, &symrefs)
			describe(&text, symref);
		vec_release(&symrefs);
		assert_string_equal(buffer_text(&text), cases[i][1]);
	}
}

TEST(any_text_can_be_searched)
{
	uint64_t seed = 5;

	for (int round = 0; round < 20000; round++) {
		AUTO(arena_release) struct arena arena = {};
		symref_list symrefs = {};
		char line[40];

		random_text(&seed, round % 2 ? "f0x+/`[] <.\033" : NULL, line, sizeof(line));
		symrefs_find(line, &arena, &symrefs);
		vec_for_each(symref, &symrefs)
			assert_true(symref->address || strstr(line, symref->function));
		vec_release(&symrefs);
	}
}

/* With the symbol table in /map, as if from another machine. */
static const char *resolve(struct bench *bench, const char *word)
{
	AUTO(resolver_guard) struct resolver *resolver = NULL;
	frame_list frames = {};
	struct symref symref;

	assert_ok(resolver_new(bench_path(bench, "/map"), bench->debuginfo, bench->profile,
			       &resolver));
	assert_true(symref_parse(word, &bench->arena, &symref));
	assert_ok(resolver_find(resolver, &symref, &frames));
	vec_for_each(frame, &frames)
		resolver_lines(resolver, &symref, *frame, &bench->chain);
	vec_release(&frames);
	return bench_format_chain(bench);
}

TEST(another_machines_table_takes_lines_only_from_a_named_file_that_fits_it)
{
	struct bench *bench = *state;

	sandbox_run(bench->sandbox, "nm -n build/vmlinux | sed s/^ffffffff81/ffffffff9a/ >map");
	assert_string_equal(resolve(bench, "hot+20"), "");
	assert_contains(bench->sandbox->messages.text, "give --debuginfo the file itself");

	bench_restart(bench, "/build/vmlinux");
	assert_string_equal(resolve(bench, "hot+20"), HOT_LINES);
	assert_string_equal(resolve(bench, "hot+0x20/0x999"), "");
	assert_contains(bench->sandbox->messages.text, "another build");

	sandbox_run(bench->sandbox, "sed -i '/ after_fatal$/s/9a000/9a001/' map");
	bench_restart(bench, "/build/vmlinux");
	assert_string_equal(resolve(bench, "hot+20"), "");
	assert_contains(bench->sandbox->messages.text, "do not lie as the symbol table says");
}

TEST(a_module_that_is_not_loaded_is_resolved_from_its_file)
{
	struct bench *bench = *state;

	sandbox_run(bench->sandbox, "nm -n build/vmlinux >map");
	bench_restart(bench, "/build/my-demo.ko");
	assert_string_equal(resolve(bench, "my_demo`hot+20"), HOT_LINES);
	assert_contains(bench->sandbox->messages.text, "on trust");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(arguments_are_read_however_they_are_spelt),
		cmocka_unit_test(
			call_traces_give_return_addresses_except_for_the_instruction_itself),
		cmocka_unit_test(any_text_can_be_searched),
		BENCH_TEST(another_machines_table_takes_lines_only_from_a_named_file_that_fits_it),
		BENCH_TEST(a_module_that_is_not_loaded_is_resolved_from_its_file),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
