// SPDX-License-Identifier: MIT
#include "report.h"
#include "support.h"

#define HEADINGS "\n   total    self   samples\n"

static const struct image vmlinux = { .kind = IMAGE_KERNEL, .name = "vmlinux" };

/* `names` has a letter for each frame, leaf first. */
static void count(struct table *table, const char *names, uint64_t samples)
{
	const struct frame *frames[8];
	size_t depth = 0;

	for (; names[depth]; depth++)
		frames[depth] = profile_frame(
			table->profile, &(struct frame){ .image = &vmlinux,
							 .function = (char[]){ names[depth], 0 } });
	table_add(table, &(union cell){ .stack = profile_stack(table->profile, frames, depth) },
		  &(struct totals){ .count = samples, .sum = (int64_t)samples });
}

/* Of 1000 samples. `b` is recursive, and one function is named with an escape. */
static char *render(struct report_options options)
{
	AUTO(profile_guard) struct profile *profile = profile_new(&(struct origin){});
	struct table *table =
		profile_add_table(profile, &(struct table_spec){ .schema = { 1, { KEY_STACK } } });
	const struct format *format;
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	count(table, "cbba", 600);
	count(table, "ba", 200);
	count(table, "c\033", 194);
	count(table, "xba", 2);
	count(table, "yba", 3);
	table->accounts.lost[LOSS_TABLE_FULL] = table->accounts.lost_sum = 1;
	assert_ok(format_by_name("tree", &format));
	report_write(format, out, profile, &options);
	assert_int_equal(fclose(out), 0);
	return text;
}

TEST(small_branches_are_summed_but_losses_are_not)
{
	AUTO_FREE char *text = render((struct report_options){ .top = TOP_DEFAULT });

	assert_string_equal(text, HEADINGS "  100.0%              1000  [all]\n"
					   "   80.5%               805  |- a\n"
					   "   80.5%   20.0%       805  |  b\n"
					   "   60.0%               600  |  |- b\n"
					   "   60.0%   60.0%       600  |  |  c\n"
					   "    0.5%                 5  |  `- [2 more]\n"
					   "   19.4%               194  |- \\x1b\n"
					   "   19.4%   19.4%       194  |  c\n"
					   "    0.1%    0.1%         1  `- [lost]\n\n");
}

TEST(reversed_a_recursive_function_has_its_total_once)
{
	AUTO_FREE char *text =
		render((struct report_options){ .top = 6, .is_reversed = true, .is_utf8 = true });

	assert_string_equal(text, HEADINGS "          100.0%      1000  [all]\n"
					   "   79.4%   79.4%       794  ├─ c\n"
					   "           60.0%       600  │  ├─ b\n"
					   "           60.0%       600  │  │  b\n"
					   "           60.0%       600  │  │  a\n"
					   "           19.4%       194  │  └─ [1 more]\n"
					   "   80.5%   20.0%       200  ├─ b\n"
					   "           20.0%       200  │  a\n"
					   "    0.1%    0.1%         1  ├─ [lost]\n"
					   "            0.5%         5  └─ [2 more]\n\n");
}

TEST(a_top_of_zero_folds_nothing)
{
	AUTO_FREE char *text = render((struct report_options){});

	assert_contains(text, "    0.2%    0.2%         2  |  `- x\n");
	assert_int_equal(count_occurrences(text, "more]"), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(small_branches_are_summed_but_losses_are_not),
		cmocka_unit_test(reversed_a_recursive_function_has_its_total_once),
		cmocka_unit_test(a_top_of_zero_folds_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
