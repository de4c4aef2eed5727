// SPDX-License-Identifier: MIT
/* Which CPUs a query runs on, and the memory for them, on machines that we do not have. */
#include "../../src/collect/internal.h"
#include "support.h"

static struct collector *choose(struct sandbox *sandbox, struct query *query, const char *present,
				const char *online, bool is_on_one_cpu)
{
	struct sampling by_stack = { .schema = { .count = 1, .kinds = { KEY_STACK } } };
	struct collector *collector = NEW(struct collector);
	struct event *event;

	sandbox_write(sandbox, "/sys/devices/system/cpu/possible", "0-1023\n");
	sandbox_write(sandbox, "/sys/devices/system/cpu/present", present);
	sandbox_write(sandbox, "/sys/devices/system/cpu/online", online);
	assert_ok(event_parse(sandbox->root, "cpu-clock", &event));
	event->is_on_one_cpu = is_on_one_cpu;
	query_add_sampling(query, query_add_probe(query, event), &by_stack);

	collector->query = query;
	collector->excerpt = collector->epoll = collector->hotplug = -1;
	assert_ok(plan_compile(query, 127, &collector->plan));
	assert_ok(percpu_choose(collector, sandbox->root));
	tables_size(collector);
	return collector;
}

TEST(a_tick_runs_on_a_cpu_that_is_online)
{
	AUTO(query_release) struct query query = {};
	struct collector *collector = choose(*state, &query, "0-3\n", "1-3\n", true);

	assert_int_equal(collector->percpus.len, 1);
	assert_int_equal(collector->percpus.at[0].cpu, 1);
	collector_free(collector);
}

TEST(every_cpu_of_a_large_machine_has_a_table_in_modest_memory)
{
	AUTO(query_release) struct query query = {};
	struct collector *collector = choose(*state, &query, "0-383\n", "0-99,101-383\n", false);

	assert_int_equal(collector->percpus.len, 384);
	assert_int_equal(collector->percpus.at[383].cpu, 383);
	assert_in_range(collector->table_count * collector->table_size, 1, 64 << 20);
	collector_free(collector);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SANDBOX_TEST(a_tick_runs_on_a_cpu_that_is_online),
		SANDBOX_TEST(every_cpu_of_a_large_machine_has_a_table_in_modest_memory),
	};

	return cmocka_run_group_tests_name("percpu", tests, NULL, NULL);
}
