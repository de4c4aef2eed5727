// SPDX-License-Identifier: MIT
/* The rules that the kernel unwinds by: what they say, and the table that holds them. */
#include "../../src/debuginfo/program_internal.h"
#include "../../src/usym/internal.h"
#include "support.h"

#include <dlfcn.h>
#include <dwarf.h>
#include <fcntl.h>
#include <stdlib.h>

/* From the CFA, or 0 if the register is not saved at a constant offset. */
static int64_t saved_at(Dwarf_Frame *frame, int number)
{
	Dwarf_Op room[3], *ops;
	size_t count;

	assert_int_equal(dwarf_frame_register(frame, number, room, &ops, &count), 0);
	return count == 2 && ops[0].atom == DW_OP_call_frame_cfa ? (int64_t)ops[1].number : 0;
}

/* Returns whether libdw has a plain rule there. */
static bool compare_with_libdw(Dwarf_CFI *cfi, const struct abi *abi, uint64_t address,
			       struct kt_rule rule)
{
	AUTO_FREE Dwarf_Frame *frame = NULL;
	int return_column;
	bool is_signal;
	Dwarf_Op *cfa;
	size_t count;

	if (dwarf_cfi_addrframe(cfi, address, &frame)) {
		assert_int_equal(rule.kind, KT_RULE_ASK);
		return false;
	}
	return_column = dwarf_frame_info(frame, NULL, NULL, &is_signal);
	assert_int_equal(rule.kind == KT_RULE_SIGNAL, is_signal);
	assert_int_not_equal(rule.kind, KT_RULE_DAMAGED);
	assert_int_equal(dwarf_frame_cfa(frame, &cfa, &count), 0);
	if (count != 1 || (rule.kind != KT_RULE_FROM_SP && rule.kind != KT_RULE_FROM_FP))
		return false;
	assert_int_equal(cfa->number, rule.kind == KT_RULE_FROM_SP ? abi->sp : abi->fp);
	assert_int_equal(cfa->number2, rule.cfa * KT_RULE_UNIT);
	assert_int_equal(saved_at(frame, abi->fp),
			 rule.fp ? (rule.ra + rule.fp) * KT_RULE_UNIT : 0);
	assert_int_equal(saved_at(frame, return_column), rule.ra * KT_RULE_UNIT);
	return true;
}

/* At both ends of each rule. Returns how many bytes have plain rules. */
static size_t compare_page(struct program *program, Dwarf_CFI *cfi, uint64_t page)
{
	rule_list rules = {};
	size_t plain = 0;

	program_rules(program, page, false, false, &rules);
	for (size_t i = 0; i < rules.len; i++) {
		struct kt_rule rule = rules.at[i];
		size_t end = i + 1 < rules.len ? rules.at[i + 1].start : KT_CODE_PAGE;

		compare_with_libdw(cfi, program->abi, page + rule.start, rule);
		if (compare_with_libdw(cfi, program->abi, page + end - 1, rule))
			plain += end - rule.start;
	}
	vec_release(&rules);
	return plain;
}

static void compare_library(const char *function)
{
	AUTO_CLOSE int fd = -1;
	struct program *program;
	size_t plain = 0;
	Dl_info library;
	Dwarf_CFI *cfi;
	GElf_Shdr text;
	Elf *elf;

	assert_true(dladdr(dlsym(RTLD_DEFAULT, function), &library));
	fd = open(library.dli_fname, O_RDONLY | O_CLOEXEC);
	program = program_open(fd, library.dli_fname, NULL);
	elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	cfi = dwarf_getcfi_elf(elf);
	assert_non_null(program_section(program, ".text", &text));
	for (uint64_t page = text.sh_addr - text.sh_addr % KT_CODE_PAGE;
	     page < text.sh_addr + text.sh_size; page += KT_CODE_PAGE)
		plain += compare_page(program, cfi, page);
	assert_true(plain > text.sh_size / 10 * 9);
	dwarf_cfi_end(cfi);
	elf_end(elf);
	program_free(program);
}

TEST(the_rules_of_the_systems_libraries_are_those_that_libdw_finds)
{
	compare_library("gnu_get_libc_version");
	compare_library("dwarf_begin");
	compare_library("elf_begin");
}

static void assert_absent_or_own(const struct processes *processes, uint64_t key)
{
	const struct kt_rule_record *record = rule_table_find(processes, key);

	for (size_t i = 0; record && i < record->length; i++)
		assert_int_equal(record->words[i], key + i);
}

TEST(a_full_table_is_emptied_of_all_but_the_interpreters)
{
	struct sandbox *sandbox = *state;
	struct processes *processes = processes_new(&sandbox->log, false);
	AUTO_FREE struct kt_rules *table = NEW(struct kt_rules);
	const struct kt_python python = { .interpreters = 0x1000, .minor = 11 };
	uint64_t seed = 1, keys[20000], words[100];

	processes_use_rules(processes, table);
	rule_table_set_python(processes, process_of(processes, 7), &python);
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		size_t length = 1 + random_next(&seed) % ARRAY_SIZE(words);

		keys[i] = random_next(&seed);
		for (size_t word = 0; word < length; word++)
			words[word] = keys[i] + word;
		rule_table_put(processes, keys[i], words, length * sizeof(*words), true);
		assert_int_equal(rule_table_find(processes, keys[i])->length, length);
		assert_absent_or_own(processes, keys[random_next(&seed) % (i + 1)]);
	}
	assert_true(table->generation >= 3);
	assert_null(rule_table_find(processes, keys[0]));
	assert_memory_equal(rule_table_find(processes, kt_python_key(7))->words, &python,
			    sizeof(python));
	processes_free(processes);
}

static void add_snapshot(struct processes *processes, uint64_t number, uint64_t parked_task)
{
	struct kt_snapshot head = { KT_SNAPSHOT_STACK, .number = number, .time_ns = number,
				    .parked_task = parked_task, .pid = 7 };

	processes_add_snapshot(processes, &(struct snapshot){ .head = &head });
}

TEST(a_snapshot_is_kept_for_as_long_as_a_sleeping_task_may_hold_its_number)
{
	struct sandbox *sandbox = *state;
	struct processes *processes = processes_new(&sandbox->log, false);
	const struct hashset *kept = &processes->unwound_by_number;

	add_snapshot(processes, 1, 0);
	add_snapshot(processes, 2, 0xaaa);
	add_snapshot(processes, 3, 0xbbb);
	add_snapshot(processes, 10, 0xbbb);
	unwound_forget(processes, 5);
	assert_null(hashset_get(kept, 1));
	assert_non_null(hashset_get(kept, 3));
	unwound_forget(processes, 20);
	assert_null(hashset_get(kept, 3));
	assert_true(hashset_get(kept, 2) && hashset_get(kept, 10));
	processes_free(processes);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_rules_of_the_systems_libraries_are_those_that_libdw_finds),
		SANDBOX_TEST(a_full_table_is_emptied_of_all_but_the_interpreters),
		SANDBOX_TEST(a_snapshot_is_kept_for_as_long_as_a_sleeping_task_may_hold_its_number),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
