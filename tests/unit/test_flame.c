// SPDX-License-Identifier: MIT
/* What a live run cannot be made to produce at will. The rest is tested in a browser. */
#include "report.h"
#include "support.h"

#include <string.h>

/* Two rows of one sample each, and two samples lost. */
static char *draw(const char *format_name, enum measure measure, int64_t second_sum)
{
	AUTO(profile_guard) struct profile *profile = profile_new(&(struct origin){});
	struct table_spec spec = { .event = "cycles", measure, .schema = { 1, { KEY_PID } } };
	struct table *table = profile_add_table(profile, &spec);
	const struct format *format;
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	table_add(table, &(union cell){ .number = 7 }, &(struct totals){ .count = 1, .sum = 50 });
	table_add(table, &(union cell){ .number = 8 },
		  &(struct totals){ .count = 1, .sum = second_sum });
	table->accounts = (struct accounts){ .samples.kernel = 2,
					     .weights.kernel = 20,
					     .lost[LOSS_TABLE_FULL] = 2,
					     .lost_sum = 20 };
	assert_ok(format_by_name(format_name, &format));
	report_write(format, out, profile, &(struct report_options){ .top = TOP_DEFAULT });
	fclose(out);
	return text;
}

static void losses_are_a_frame_and_a_note(void **state)
{
	AUTO_FREE char *svg = draw("svg", MEASURE_SAMPLES, 30);
	AUTO_FREE char *html = draw("html", MEASURE_SAMPLES, 30);

	assert_non_null(strstr(svg, "pid 7 (1 sample, about 50 cycles, 50.0%)"));
	assert_non_null(strstr(svg, "[lost] (2 samples, about 20 cycles, 20.0%)"));
	assert_non_null(strstr(svg, "raise --max-stacks"));
	assert_non_null(strstr(html, "[\"[lost]\",\"lost\""));
	assert_non_null(strstr(html, "\"period\": 10, \"bars\": [\n[0,1,40,1,1,20,2,2,0]"));
	assert_non_null(strstr(html, "raise --max-stacks"));
}

static void values_that_cannot_be_widths_are_explained(void **state)
{
	static const char *const formats[] = { "svg", "html" };

	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		AUTO_FREE char *negative = draw(formats[i], MEASURE_SUM, -30);
		AUTO_FREE char *maxima = draw(formats[i], MEASURE_MAX, 30);

		assert_non_null(strstr(negative, "a negative sum"));
		assert_non_null(strstr(maxima, "which max() does not"));
		assert_null(strstr(maxima, "pid 7"));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(losses_are_a_frame_and_a_note),
		cmocka_unit_test(values_that_cannot_be_widths_are_explained),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
