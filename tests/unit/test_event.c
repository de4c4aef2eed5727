// SPDX-License-Identifier: MIT
#include "event.h"
#include "support.h"

#define AUTO_EVENT AUTO(event_guard) struct event

static struct event *parse(const struct sandbox *sandbox, const char *name)
{
	struct event *event = NULL;

	assert_ok(event_parse(sandbox->root, name, &event));
	return event;
}

TEST(names_give_the_kernels_type_and_config)
{
	static const struct {
		const char *name;
		uint32_t type;
		uint64_t config;
	} events[] = {
		{ "cycles", 0, 0 },
		{ "cpu-cycles", 0, 0 },
		{ "branch-misses", 0, 5 },
		{ "cpu-clock", 1, 0 },
		{ "faults", 1, 2 },
		{ "dTLB-load-misses", 3, 0x10003 },
		{ "dTLB-stores", 3, 0x103 },
		{ "iTLB-load-misses", 3, 0x10004 },
		{ "LLC-prefetch-misses", 3, 0x10202 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(events); i++) {
		AUTO_EVENT *event = parse(*state, events[i].name);

		assert_int_equal(event->sources.at[0].attr.type, events[i].type);
		assert_int_equal(event->sources.at[0].attr.config, events[i].config);
	}
}

TEST(modifiers_leave_out_the_other_mode)
{
	AUTO_EVENT *user = parse(*state, "cycles:u");
	AUTO_EVENT *kernel = parse(*state, "cycles:k");

	assert_string_equal(user->name, "cycles:u");
	assert_true(user->sources.at[0].attr.exclude_kernel);
	assert_false(user->sources.at[0].attr.exclude_user);
	assert_true(kernel->sources.at[0].attr.exclude_user);
	assert_false(kernel->sources.at[0].attr.exclude_kernel);
}

TEST(guests_are_left_out_unless_a_modifier_asks_for_them)
{
	static const struct {
		const char *name;
		bool excludes_guest, excludes_host;
	} events[] = {
		{ "cycles", true, false },     { "cycles:H", true, false },
		{ "cycles:G", false, true },   { "cycles:kG", false, true },
		{ "cycles:GH", false, false }, { "cycles:u:HG", false, false },
	};
	struct sandbox *sandbox = *state;
	struct event *refused;

	for (size_t i = 0; i < ARRAY_SIZE(events); i++) {
		AUTO_EVENT *event = parse(sandbox, events[i].name);

		assert_int_equal(event->sources.at[0].attr.exclude_guest, events[i].excludes_guest);
		assert_int_equal(event->sources.at[0].attr.exclude_host, events[i].excludes_host);
	}
	assert_usage_error(event_parse(sandbox->root, "cpu-clock:G", &refused), "only hardware");
}

TEST(a_misspelt_event_gets_the_nearest_name)
{
	struct sandbox *sandbox = *state;
	struct event *event;

	assert_usage_error(event_parse(sandbox->root, "cylces", &event), "'cycles'");
	assert_usage_error(event_parse(sandbox->root, "dtlb-lod-misses", &event),
			   "'dTLB-load-misses'");
	assert_usage_error(event_parse(sandbox->root, "cycles:x", &event), "modifier");
	assert_usage_error(event_parse(sandbox->root, "cycles:", &event), "modifier");
}

TEST(clocks_are_sampled_and_faults_are_all_counted)
{
	AUTO_EVENT *clock = parse(*state, "cpu-clock");
	AUTO_EVENT *faults = parse(*state, "page-faults");

	assert_int_equal(clock->frequency, 997);
	assert_int_equal(clock->period, 0);
	assert_int_equal(faults->frequency, 0);
	assert_int_equal(faults->period, 1);
}

TEST(a_rate_above_the_kernels_limit_is_lowered_with_a_warning)
{
	struct sandbox *sandbox = *state;
	AUTO_EVENT *event = parse(sandbox, "cpu-clock");

	sandbox_write(sandbox, "/proc/sys/kernel/perf_event_max_sample_rate", "100\n");
	event_set_rate(event, sandbox->root, 100, 0, &sandbox->log);
	assert_int_equal(sandbox->messages.len, 0);
	event_set_rate(event, sandbox->root, 997, 0, &sandbox->log);
	assert_int_equal(event->frequency, 100);
	assert_contains(buffer_text(&sandbox->messages), "perf_event_max_sample_rate");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SANDBOX_TEST(names_give_the_kernels_type_and_config),
		SANDBOX_TEST(modifiers_leave_out_the_other_mode),
		SANDBOX_TEST(guests_are_left_out_unless_a_modifier_asks_for_them),
		SANDBOX_TEST(a_misspelt_event_gets_the_nearest_name),
		SANDBOX_TEST(clocks_are_sampled_and_faults_are_all_counted),
		SANDBOX_TEST(a_rate_above_the_kernels_limit_is_lowered_with_a_warning),
	};

	return cmocka_run_group_tests_name("event", tests, NULL, NULL);
}
