// SPDX-License-Identifier: MIT
/* Answers for rows that a live run gives only now and then. */
#include "support.h"
#include "why.h"
#include "why_tables.h"

/* Of a thread that is a process. Both stacks are the one function, or else [unsampled]. */
struct part {
	int64_t tid, ms;
	const char *task, *reason, *call, *file, *side, *function;
};

static const struct stack *stack_of(struct profile *profile, const char *function)
{
	const struct frame *frame =
		function ? profile_frame(profile, &(struct frame){ .function = function }) :
			   profile_marker(profile, MARKER_UNSAMPLED);

	return profile_stack(profile, &frame, 1);
}

static union cell text(struct profile *profile, const char *words)
{
	return (union cell){ .text = profile_text(profile, words ?: MARKER_NONE) };
}

static void add_part(struct table *wall, const struct part *part)
{
	struct profile *profile = wall->profile;
	const union cell key[WHY_WALL_KEY_COUNT] = {
		{ .number = part->tid },
		{ .number = part->tid },
		text(profile, part->task),
		text(profile, part->reason),
		text(profile, part->call),
		text(profile, part->file),
		text(profile, part->side),
		text(profile, NULL),
		text(profile, MARKER_INTERRUPT),
		{ .number = 0 },
		{ .stack = stack_of(profile, part->function) },
		{ .stack = stack_of(profile, part->function) },
		{ .stack = profile_stack(profile, NULL, 0) },
	};

	table_add(wall, key, &(struct totals){ 1, .sum = part->ms * (int64_t)NS_PER_MS });
}

static struct profile *run_of(const struct part *parts, size_t count)
{
	struct profile *profile = profile_new(&(struct origin){ .duration_ns = NS_PER_S });
	struct table *wall = profile_add_table(
		profile, &(struct table_spec){ ROLE_OFF_CPU, "wall", MEASURE_TIME, UNIT_NANOSECONDS,
					       .schema = WHY_WALL_KEYS });

	profile_add_table(profile, &(struct table_spec){ ROLE_CALL_COUNTS, "syscalls",
							 .schema = WHY_CALL_KEYS });
	for (size_t i = 0; i < count; i++)
		add_part(wall, &parts[i]);
	return profile;
}

TEST(the_breakdown_has_each_label_once)
{
	static const struct part parts[] = {
		{ 1, 600, "app", "network", "recvfrom", "tcp 10.0.0.1:80", "client", "receive" },
		{ 1, 400, "app", "event", "poll", "tcp 10.0.0.1:80", "client", "await" },
	};
	AUTO(profile_guard) struct profile *profile = run_of(parts, ARRAY_SIZE(parts));
	AUTO(answer_release) struct answer answer;

	why_answer(profile, &(struct asking){}, &answer);
	assert_int_equal(answer.breakdown.len, 1);
	assert_string_equal(answer.breakdown.at[0].name, "network");
}

TEST(a_findings_stack_is_not_that_of_a_small_part_of_it)
{
	static const struct part parts[] = {
		{ 1, 1000, "app", "other", "write", "/dev/ttyS0", NULL, NULL },
		{ 2, 100, "helper", "other", "write", "/dev/ttyS0", NULL, "log_line" },
	};
	AUTO(profile_guard) struct profile *profile = run_of(parts, ARRAY_SIZE(parts));
	AUTO(answer_release) struct answer answer;

	why_answer(profile, &(struct asking){}, &answer);
	assert_int_equal(answer.findings.len, 1);
	assert_string_equal(answer.findings.at[0].summary, "app waits in write on /dev/ttyS0.");
	assert_int_equal(answer.findings.at[0].traces.len, 0);
}

TEST(a_wait_on_a_pipe_is_one_without_its_stack_too)
{
	static const struct part parts[] = {
		{ 1, 1000, "writer", "other", "write", "pipe", NULL, NULL },
		{ 2, 1000, "reader", "other", "read", "pipe", NULL, NULL },
	};
	AUTO(profile_guard) struct profile *profile = run_of(parts, ARRAY_SIZE(parts));
	AUTO(answer_release) struct answer answer;

	why_answer(profile, &(struct asking){}, &answer);
	assert_int_equal(answer.threads_at_work, 1); /* to await input is no work */
	assert_int_equal(answer.findings.len, 1);
	assert_string_equal(answer.findings.at[0].title, "pipe-wait write");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_breakdown_has_each_label_once),
		cmocka_unit_test(a_findings_stack_is_not_that_of_a_small_part_of_it),
		cmocka_unit_test(a_wait_on_a_pipe_is_one_without_its_stack_too),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
