// SPDX-License-Identifier: MIT
#include "support.h"
#include "ksym.h"

#include <sys/mman.h>
#include <unistd.h>

#define AUTO_SYMTAB AUTO(symtab_release) struct symtab

static struct error *parse_bytes(const char *text, size_t size, struct symtab *symtab)
{
	AUTO_CLOSE int fd = memfd_create("kallsyms", MFD_CLOEXEC);
	AUTO_FREE char *path = text_format("/proc/self/fd/%d", fd);

	assert_int_equal(write(fd, text, size), size);
	return kallsyms_read(path, symtab);
}

static struct error *parse(const char *text, struct symtab *symtab)
{
	return parse_bytes(text, strlen(text), symtab);
}

static const char *name_at(const struct symtab *symtab, uint64_t address)
{
	const struct symbol *symbol = symtab_find(symtab, address);

	return symbol ? symbol->name : "(nothing)";
}

TEST(a_function_runs_up_to_the_next_symbol)
{
	AUTO_SYMTAB symtab = {};

	assert_ok(parse("ffffffff81000100 t second\n"
			"ffffffff81000000 T first\n"
			"ffffffff81000040 t .Llabel\n"
			"ffffffff81000200 T _etext",
			&symtab));
	assert_string_equal(name_at(&symtab, 0xffffffff80ffffff), "(nothing)");
	assert_string_equal(name_at(&symtab, 0xffffffff81000000), "first");
	assert_string_equal(name_at(&symtab, 0xffffffff810000ff), "first");
	assert_string_equal(name_at(&symtab, 0xffffffff81000100), "second");
	assert_string_equal(name_at(&symtab, 0xffffffff81000200), "(nothing)");
}

TEST(data_and_addresses_past_the_last_function_have_no_name)
{
	AUTO_SYMTAB symtab = {};

	assert_ok(parse("ffffffff81000000 T code\n"
			"ffffffff81000100 T _etext\n"
			"ffffffff82000000 D data\n"
			"ffffffff82000100 W weak_data\n"
			"ffffffffc0000000 t last\t[spin]\n"
			"ffffffffc0646000 d table\t[spin]\n",
			&symtab));
	assert_string_equal(name_at(&symtab, 0xffffffff82000008), "(nothing)");
	assert_string_equal(name_at(&symtab, 0xffffffff82000108), "(nothing)");
	assert_string_equal(name_at(&symtab, 0xffffffffc0000008), "last");
	assert_string_equal(name_at(&symtab, 0xffffffffc0100000), "(nothing)");
	assert_string_equal(name_at(&symtab, 0xffffffffc0646008), "(nothing)");
	assert_string_equal(name_at(&symtab, 0xffffffffffffff80), "(nothing)");
}

TEST(the_gap_after_a_module_is_not_given_to_it)
{
	AUTO_SYMTAB symtab = {};

	assert_ok(parse("ffffffffc0000000 t work\t[one]\n"
			"ffffffffc0000400 t work.cold\t[one]\n"
			"ffffffffc0040000 t other\t[two]\n",
			&symtab));
	assert_string_equal(name_at(&symtab, 0xffffffffc0000410), "work.cold");
	assert_string_equal(name_at(&symtab, 0xffffffffc0000400 + 0x11741), "(nothing)");
}

TEST(very_long_names_are_kept_whole)
{
	static const int lengths[] = { 287, 511, 5000, 100000 };

	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		AUTO_FREE char *name = text_format("_R%0*d", lengths[i] - 2, 0);
		AUTO_FREE char *text =
			text_format("1000 t %s\t[rust]\n1100 t next\t[rust]\n", name);
		AUTO_SYMTAB symtab = {};

		assert_ok(parse(text, &symtab));
		assert_string_equal(name_at(&symtab, 0x1000), name);
		assert_string_equal(name_at(&symtab, 0x1100), "next");
	}
}

TEST(a_line_with_a_nul_for_its_type_is_skipped)
{
	static const char text[] = "1000 T before\n1100 \0 broken\n1200 T after\n";
	AUTO_SYMTAB symtab = {};

	assert_ok(parse_bytes(text, sizeof(text) - 1, &symtab));
	assert_int_equal(symtab.symbols.len, 2);
	assert_string_equal(name_at(&symtab, 0x1200), "after");
}

TEST(an_address_is_any_hex_that_fits)
{
	AUTO_SYMTAB symtab = {};

	assert_ok(parse(" \t0XaF00\t T  prefixed \n"
			"00000000000000000009Af0 T padded\n"
			"10000000000001000 T too_large\n"
			"20g0 T not_hex\n"
			"-3000 T negative\n",
			&symtab));
	assert_int_equal(symtab.symbols.len, 2);
	assert_string_equal(name_at(&symtab, 0xaf00), "prefixed");
	assert_string_equal(name_at(&symtab, 0x9af0), "padded");
}

TEST(null_is_a_hidden_address)
{
	AUTO_SYMTAB some = {};
	AUTO_SYMTAB all = {};

	assert_ok(parse("          (null) T hidden\n1000 T shown\n", &some));
	assert_int_equal(some.symbols.len, 1);
	assert_string_equal(name_at(&some, 0x1000), "shown");
	assert_failure(parse("          (null) T hidden\n", &all), "kptr_restrict");
}

TEST(a_file_of_zeroes_or_of_no_symbols_is_refused)
{
	AUTO_SYMTAB symtab = {};

	assert_failure(parse("0000000000000000 T one\n0000000000000000 t two\n", &symtab),
		       "every address is zero");
	assert_failure(parse("", &symtab), "ADDRESS TYPE NAME");
	assert_failure(parse("not a symbol table\n", &symtab), "ADDRESS TYPE NAME");
}

TEST(per_cpu_symbols_at_zero_do_not_mean_hidden)
{
	struct sandbox *sandbox = *state;
	AUTO_FREE char *path = text_format("%s/kallsyms", sandbox->root);

	sandbox_write(sandbox, "/kallsyms", "0 A fixed_percpu_data\n1000 A cpu_debug_store\n");
	assert_false(kallsyms_is_hidden(path));
	sandbox_write(sandbox, "/kallsyms", "0 A fixed_percpu_data\n0 A cpu_debug_store\n");
	assert_true(kallsyms_is_hidden(path));
}

TEST(the_same_alias_wins_in_any_line_order)
{
	const char *aliases[] = { "T memcpy", "W a_weak_copy", "T __memcpy", "T _stext",
				  "T memmove" };
	uint64_t seed = 3;

	for (int round = 0; round < 200; round++) {
		size_t pick = random_next(&seed) % ARRAY_SIZE(aliases);
		const char *picked = aliases[pick];
		AUTO_BUFFER struct buffer text = {};
		AUTO_SYMTAB symtab = {};

		aliases[pick] = aliases[0];
		aliases[0] = picked;
		for (size_t i = 0; i < ARRAY_SIZE(aliases); i++)
			buffer_printf(&text, "1000 %s\n", aliases[i]);
		assert_ok(parse(text.text, &symtab));
		assert_string_equal(name_at(&symtab, 0x1000), "memcpy");
	}
}

TEST(damaged_files_never_give_overlapping_symbols)
{
	uint64_t seed = 4;

	for (int round = 0; round < 2000; round++) {
		char text[] =
			"ffffffff81000000 T a\nffffffff81000100 t b\nffffffff81000200 T _etext\n"
			"ffffffffc0000000 t c\t[m]\nffffffffc0000100 t d\t[bpf]\n";
		AUTO_SYMTAB symtab = {};

		for (int i = 0; i < 4; i++) {
			size_t at = random_next(&seed) % sizeof(text);

			text[at] = (char)random_next(&seed);
		}
		assert_ok(parse_bytes(text, sizeof(text), &symtab));
		vec_for_each(symbol, &symtab.symbols) {
			assert_ptr_equal(symtab_find(&symtab, symbol->address), symbol);
			assert_ptr_equal(symtab_find(&symtab, symbol->address + symbol->size - 1),
					 symbol);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_function_runs_up_to_the_next_symbol),
		cmocka_unit_test(data_and_addresses_past_the_last_function_have_no_name),
		cmocka_unit_test(the_gap_after_a_module_is_not_given_to_it),
		cmocka_unit_test(very_long_names_are_kept_whole),
		cmocka_unit_test(a_line_with_a_nul_for_its_type_is_skipped),
		cmocka_unit_test(an_address_is_any_hex_that_fits),
		cmocka_unit_test(null_is_a_hidden_address),
		cmocka_unit_test(a_file_of_zeroes_or_of_no_symbols_is_refused),
		SANDBOX_TEST(per_cpu_symbols_at_zero_do_not_mean_hidden),
		cmocka_unit_test(the_same_alias_wins_in_any_line_order),
		cmocka_unit_test(damaged_files_never_give_overlapping_symbols),
	};

	return cmocka_run_group_tests_name("kallsyms", tests, NULL, NULL);
}
