// SPDX-License-Identifier: MIT
#include "profile.h"
#include "support.h"

#include <fnmatch.h>
#include <stdlib.h>

#define AUTO_PROFILE AUTO(profile_guard) struct profile

static const struct image vmlinux = { .kind = IMAGE_KERNEL, .name = "vmlinux" };
static const struct image module = { .kind = IMAGE_MODULE, .name = "spin" };

static struct table *add_table(struct profile *profile, const char *keys)
{
	struct table_spec spec = { .event = "cycles" };

	assert_ok(schema_parse(keys, ALL_KEYS, &spec.schema));
	return profile_add_table(profile, &spec);
}

static void count_pid(struct table *table, int64_t pid, uint64_t count, int64_t sum)
{
	table_add(table, &(union cell){ .number = pid },
		  &(struct totals){ .count = count, .sum = sum });
}

TEST(equal_things_have_equal_pointers)
{
	AUTO_PROFILE *profile = profile_new(&(struct origin){});
	struct image twin = vmlinux;
	char name[] = "read";
	const struct frame *frames[] = {
		profile_frame(profile, &(struct frame){ .image = &vmlinux, .function = "read" }),
		profile_frame(profile, &(struct frame){ .image = &twin, .function = name }),
		profile_frame(profile, &(struct frame){ .image = &module, .function = name }),
	};

	assert_ptr_equal(frames[0], frames[1]);
	assert_ptr_not_equal(frames[1], frames[2]);
	assert_ptr_equal(profile_stack(profile, frames, 1), profile_stack(profile, frames + 1, 1));
	assert_ptr_not_equal(profile_stack(profile, frames, 1), profile_stack(profile, frames, 2));
}

TEST(reducing_merges_rows_and_keeps_every_sample)
{
	static const struct frame frames[] = {
		{ .address = 0x1001, .image = &vmlinux, .function = "read", .offset = 1 },
		{ .address = 0x1002, .image = &vmlinux, .function = "read", .offset = 2 },
		{ .address = 0x2001, .image = &vmlinux, .function = "write", .offset = 1 },
		{ .address = 0x3001, .image = &module, .function = "read", .offset = 1 },
		{ .address = 0x4000 },
		{ .address = 0x5000 },
	};
	static const struct {
		enum frame_detail detail;
		size_t rows;
	} levels[] = { { DETAIL_IMAGE, 3 }, { DETAIL_FUNCTION, 5 }, { DETAIL_OFFSET, 6 } };
	AUTO_PROFILE *profile = profile_new(&(struct origin){});
	struct table *table = add_table(profile, "addr");

	table->accounts.lost[LOSS_TABLE_FULL] = 4;
	for (size_t i = 0; i < ARRAY_SIZE(frames); i++)
		table_add(table, &(union cell){ .frame = profile_frame(profile, &frames[i]) },
			  &(struct totals){ .count = 1, .sum = 1 });
	for (size_t i = 0; i < ARRAY_SIZE(levels); i++) {
		AUTO_PROFILE *reduced = profile_reduce(profile, levels[i].detail);

		assert_int_equal(reduced->tables.at[0]->rows.len, levels[i].rows);
		assert_int_equal(table_samples(reduced->tables.at[0]), 10);
	}
}

TEST(rank_and_share_go_by_weight_not_by_samples)
{
	AUTO_PROFILE *profile = profile_new(&(struct origin){});
	AUTO(ranking_release) struct ranking ranking = {};
	struct table *table = add_table(profile, "pid");

	count_pid(table, 1, 50, 100);
	count_pid(table, 2, 1, 500);
	count_pid(table, 3, 7, 150);
	table->accounts.lost_sum = 250;
	ranking = table_rank(table, 1);
	assert_int_equal(ranking.rows.len, 1);
	assert_int_equal(ranking.rows.at[0]->key[0].number, 2);
	assert_float_equal(table_share(table, &ranking.rows.at[0]->totals), 0.5, 1e-6);
}

TEST(a_ranking_ends_in_the_other_rows_and_then_the_losses)
{
	AUTO_PROFILE *profile = profile_new(&(struct origin){});
	struct table *table = add_table(profile, "pid");
	AUTO_BUFFER struct buffer seen = {};

	count_pid(table, 1, 50, 100);
	count_pid(table, 2, 1, 500);
	count_pid(table, 3, 7, 150);
	table->accounts.lost[LOSS_TABLE_FULL] = 4;
	table_for_each_ranked(at, table, 1)
		buffer_printf(&seen, "%s %d; ", at.row.marker ?: "row", (int)at.row.totals.count);
	assert_string_equal(seen.text, "row 1; [other] 57; [lost] 4; ");
}

TEST(ties_are_ranked_by_key_in_any_order_of_arrival)
{
	static const char *const names[] = { "a", "b", "c", "d" };
	uint64_t seed = 6;

	for (int round = 0; round < 100; round++) {
		AUTO_PROFILE *profile = profile_new(&(struct origin){});
		AUTO(ranking_release) struct ranking ranking = {};
		struct table *table = add_table(profile, "stack,pid");
		size_t start = random_next(&seed), stride = random_next(&seed) | 1;

		for (size_t i = 0; i < 16; i++) {
			size_t row = (start + i * stride) % 16;
			const struct frame *frame = profile_frame(
				profile, &(struct frame){ .function = names[row / 4] });
			union cell key[] = { { .stack = profile_stack(profile, &frame, 1) },
					     { .number = (int64_t)row % 4 } };

			table_add(table, key, &(struct totals){ .count = 1, .sum = 1 });
		}
		ranking = table_rank(table, 0);
		assert_int_equal(ranking.rows.len, 16);
		for (size_t i = 0; i < 16; i++) {
			const union cell *key = ranking.rows.at[i]->key;

			assert_string_equal(key[0].stack->frames[0]->function, names[i / 4]);
			assert_int_equal(key[1].number, i % 4);
		}
	}
}

TEST(coverage_joins_multiplexing_and_missed_samples)
{
	struct coverage half = {
		.enabled_ns = 10, .running_ns = 5, .counter = 100, .unsampled = 20
	};

	assert_float_equal(coverage_ratio(&half), 0.4, 1e-6);
	assert_true(coverage_ratio(&(struct coverage){}) < 0);
}

/* `names` is a stack, leaf first, with a space between frames. */
static enum context context_in(const struct image *image, const char *names, bool is_idle_task)
{
	AUTO_PROFILE *profile = profile_new(&(struct origin){});
	AUTO_FREE char *copy = text_copy(names);
	const struct frame *frames[8];
	size_t depth = 0;

	for (char *rest = copy; rest;)
		frames[depth++] = profile_frame(
			profile, &(struct frame){ .image = image, .function = strsep(&rest, " ") });
	return context_of(frames, depth, is_idle_task);
}

TEST(only_the_idle_loop_itself_is_idle)
{
	assert_int_equal(context_in(&vmlinux, "default_idle do_idle", true), CONTEXT_IDLE);
	assert_int_equal(context_in(&vmlinux, "net_rx_action __do_softirq do_idle", true),
			 CONTEXT_SOFTIRQ);
	assert_int_equal(context_in(&vmlinux, "tick asm_sysvec_apic_timer_interrupt do_idle", true),
			 CONTEXT_HARDIRQ);
	assert_int_equal(context_in(&vmlinux, "vfs_read", false), CONTEXT_TASK);
	assert_int_equal(context_of(NULL, 0, false), CONTEXT_TASK);
}

TEST(the_innermost_context_wins)
{
	assert_int_equal(context_in(&vmlinux, "handle_softirqs.isra.0 common_interrupt", false),
			 CONTEXT_SOFTIRQ);
	assert_int_equal(context_in(&vmlinux, "gic_handle_irq handle_softirqs", false),
			 CONTEXT_HARDIRQ);
	assert_int_equal(context_in(&vmlinux, "schedule irqentry_exit common_interrupt", false),
			 CONTEXT_TASK);
}

TEST(lookalike_names_do_not_change_the_context)
{
	assert_int_equal(context_in(&vmlinux, "do_irq_thing do_ir", false), CONTEXT_TASK);
	assert_int_equal(context_in(&module, "do_irq", false), CONTEXT_TASK);
}

static void add_random_paths(struct table *table, uint64_t *seed)
{
	for (size_t left = random_next(seed) % 400; left; left--) {
		char path[12] = "/";

		random_text(seed, "ab1./", path + 1, sizeof(path) - 1);
		table_add(table, &(union cell){ .text = profile_text(table->profile, path) },
			  &(struct totals){ .count = 1, .sum = (int64_t)(random_next(seed) % 9) });
	}
}

/* Returns how many of the paths that have no row of their own fit a pattern that has. */
static size_t count_hidden(const struct table *whole, struct table *folded, const char *pattern)
{
	size_t count = 0;

	vec_for_each(row, &whole->rows) {
		union cell path = { .text = profile_text(folded->profile, (*row)->key[0].text) };

		count += !table_find(folded, &path) && !fnmatch(pattern, path.text, FNM_PATHNAME);
	}
	return count;
}

TEST(folded_paths_keep_every_sample_and_say_how_many_they_stand_for)
{
	size_t patterns = 0;

	for (uint64_t round = 0, seed = 18; round < 100; round++) {
		AUTO_PROFILE *profile = profile_new(&(struct origin){}), *folded = NULL;
		struct table *whole = add_table(profile, "file");
		size_t paths = 0;

		add_random_paths(whole, &seed);
		folded = profile_fold_paths(profile, 20);
		assert_int_equal(!folded, whole->rows.len <= 20);
		if (!folded)
			continue;
		assert_memory_equal(&folded->tables.at[0]->totals, &whole->totals,
				    sizeof(whole->totals));
		vec_for_each(row, &folded->tables.at[0]->rows) {
			AUTO_FREE char *pattern = text_copy((*row)->key[0].text);
			char *rest = pattern;
			size_t members;

			strsep(&rest, " ");
			members = rest ? strtoul(rest + 1, NULL, 10) : 1;
			assert_true(!rest ||
				    count_hidden(whole, folded->tables.at[0], pattern) >= members);
			patterns += rest != NULL;
			paths += members;
		}
		assert_int_equal(paths, whole->rows.len);
	}
	assert_true(patterns > 50);
}

/* `names` has a letter for each frame, leaf first. Each "x" is hidden. */
static void assert_caller(const char *names, uint8_t depth, const char *expected)
{
	AUTO_PROFILE *profile = profile_new(&(struct origin){}), *shorter = NULL, *callers = NULL;
	struct simplification wanted = { .folds_recursion = true };
	struct table *table = add_table(profile, "stack");
	const struct frame *frames[4];

	table->spec.key_depths[0] = depth;
	for (size_t i = 0; names[i]; i++)
		frames[i] = profile_frame(
			profile,
			&(struct frame){ .image = &vmlinux, .function = (char[]){ names[i], 0 } });
	table_add(table, &(union cell){ .stack = profile_stack(profile, frames, strlen(names)) },
		  &(struct totals){ .count = 1 });
	assert_ok(patterns_add(&wanted.hide, "^x$"));
	shorter = profile_simplify(profile, &wanted);
	patterns_release(&wanted.hide);
	assert_ok(profile_regroup(shorter, &(struct schema){ 1, { KEY_CALLER } }, &callers));
	assert_string_equal(callers->tables.at[0]->rows.at[0]->key[0].frame->function, expected);
}

TEST(a_caller_beyond_the_depth_is_cut_however_the_stack_is_shortened)
{
	assert_caller("ax", 2, MARKER_CUT);
	assert_caller("xa", 2, MARKER_CUT);
	assert_caller("xx", 2, MARKER_CUT);
	assert_caller("aa", 2, MARKER_CUT);
	assert_caller("x", 1, MARKER_CUT);
	assert_caller("axb", 3, "b");
	assert_caller("ax", 3, MARKER_NONE);
	assert_caller("ax", 0, MARKER_NONE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(equal_things_have_equal_pointers),
		cmocka_unit_test(reducing_merges_rows_and_keeps_every_sample),
		cmocka_unit_test(rank_and_share_go_by_weight_not_by_samples),
		cmocka_unit_test(a_ranking_ends_in_the_other_rows_and_then_the_losses),
		cmocka_unit_test(ties_are_ranked_by_key_in_any_order_of_arrival),
		cmocka_unit_test(coverage_joins_multiplexing_and_missed_samples),
		cmocka_unit_test(only_the_idle_loop_itself_is_idle),
		cmocka_unit_test(the_innermost_context_wins),
		cmocka_unit_test(lookalike_names_do_not_change_the_context),
		cmocka_unit_test(folded_paths_keep_every_sample_and_say_how_many_they_stand_for),
		cmocka_unit_test(a_caller_beyond_the_depth_is_cut_however_the_stack_is_shortened),
	};

	return cmocka_run_group_tests_name("profile", tests, NULL, NULL);
}
