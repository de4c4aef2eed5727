// SPDX-License-Identifier: MIT
/* Event names on machines that we do not have: their sysfs is a fixture, and perf is the oracle. */
#include "event.h"
#include "support.h"

#include <perfmon/pfmlib_perf_event.h>
#include <stdlib.h>

#define AUTO_EVENT AUTO(event_guard) struct event

/* Each line is a file of a PMU and its contents. */
#define X86_FORMATS(pmu)                                                     \
	pmu "/format/umask config:8-15\n" pmu "/format/edge config:18\n" pmu \
	    "/format/inv config:23\n" pmu "/format/cmask config:24-31\n" pmu \
	    "/events/cpu-cycles event=0x3c\n" pmu "/events/branch-misses event=0xc5\n"

/* clang-format off */
static const char intel_hybrid[] =
	X86_FORMATS("cpu_core") X86_FORMATS("cpu_atom")
	"cpu_core/type 4\n"
	"cpu_core/cpus 0\n"
	"cpu_core/format/event config:0-7\n"
	"cpu_core/format/ldlat config1:0-15\n"
	"cpu_core/format/offcore_rsp config1:0-63\n"
	"cpu_core/events/mem-loads event=0xcd,umask=0x1,ldlat=3\n"
	"cpu_core/events/mem-loads-aux event=0x03,umask=0x82\n"
	"cpu_atom/type 10\n"
	"cpu_atom/cpus 1-4\n"
	"cpu_atom/format/event config:0-7\n"
	"cpu_atom/format/ldlat config1:0-15\n"
	"cpu_atom/events/mem-loads event=0xd0,umask=0x5,ldlat=3\n";

static const char amd[] =
	X86_FORMATS("cpu")
	"cpu/type 4\n"
	"cpu/format/event config:0-7,32-35\n"
	"cpu/events/open-ended event=0x45,umask=?\n"
	"ibs_op/type 11\n"
	"ibs_op/format/cnt_ctl config:19\n";

static const char arm[] =
	"armv8_pmuv3_0/type 8\n"
	"armv8_pmuv3_0/cpus 0-3\n"
	"armv8_pmuv3_0/format/event config:0-15\n"
	"armv8_pmuv3_0/format/long config1:0\n"
	"armv8_pmuv3_0/events/cpu_cycles event=0x0011\n"
	"armv8_pmuv3_0/events/dtlb_walk event=0x0034\n"
	"armv8_pmuv3_0/events/l1d_tlb_refill event=0x0005\n";
/* clang-format on */

static void write_sysfs(const struct sandbox *sandbox, const char *files)
{
	AUTO_FREE char *copy = text_copy(files);

	for (char *rest = copy; *rest;) {
		const char *name = strsep(&rest, " ");
		AUTO_FREE char *path = text_format("/sys/bus/event_source/devices/%s", name);
		AUTO_FREE char *line = text_format("%s\n", strsep(&rest, "\n"));

		sandbox_write(sandbox, path, line);
	}
	sandbox_write(sandbox, "/sys/devices/system/cpu/online", "0-4\n");
}

static struct event *parse(const struct sandbox *sandbox, const char *name)
{
	struct event *event = NULL;

	assert_ok(event_parse(sandbox->root, name, &event));
	return event;
}

static char *describe(const struct perf_event_attr *attr)
{
	return text_format("<type %u config %llx %llx %llx exclude %d%d%d precise %d>", attr->type,
			   attr->config, attr->config1, attr->config2, attr->exclude_user,
			   attr->exclude_kernel, attr->exclude_hv, attr->precise_ip);
}

static void read_field(const char *line, struct perf_event_attr *attr)
{
	uint64_t value = strtoull(strrchr(line, ' ') ?: "", NULL, 0);

	if (text_starts(line, "  type "))
		attr->type = value;
	else if (text_starts(line, "  config "))
		attr->config = value;
	else if (strstr(line, "config1 }"))
		attr->config1 = value;
	else if (strstr(line, "config2 }"))
		attr->config2 = value;
	else if (text_starts(line, "  precise_ip "))
		attr->precise_ip = value;
	attr->exclude_user |= text_starts(line, "  exclude_user ");
	attr->exclude_kernel |= text_starts(line, "  exclude_kernel ");
	attr->exclude_hv |= text_starts(line, "  exclude_hv ");
}

/* The attributes that perf tries to open, each once. */
static char *ask_perf(const struct sandbox *sandbox, const char *name)
{
	AUTO_FREE char *command = text_format("SYSFS_PATH=%s/sys PERF_CPUID=none "
					      "perf stat -vv -e '%s' true 2>&1",
					      sandbox->root, name);
	FILE *perf = popen(command, "r"); /* NOLINT(cert-env33-c): the names are our own */
	struct perf_event_attr attr = {};
	struct buffer all = {};
	bool is_inside = false;
	char line[256];

	assert_non_null(perf);
	while (fgets(line, sizeof(line), perf)) {
		AUTO_FREE char *text = describe(&attr);

		if (text_starts(line, "perf_event_attr:")) {
			attr = (struct perf_event_attr){};
			is_inside = true;
		} else if (is_inside && *line == '-') {
			buffer_puts(&all, strstr(buffer_text(&all), text) ? "" : text);
			is_inside = false;
		} else if (is_inside) {
			read_field(line, &attr);
		}
	}
	pclose(perf);
	return buffer_take(&all);
}

static void check_against_perf(const struct sandbox *sandbox, const char *sysfs, const char *names)
{
	AUTO_FREE char *copy = text_copy(names);
	AUTO_FREE char *control = NULL;

	write_sysfs(sandbox, sysfs);
	control = ask_perf(sandbox, "cpu-clock");
	if (!*control) {
		print_message("perf is not installed, or prints no attributes\n");
		skip();
	}
	for (char *rest = copy; rest;) {
		const char *name = strsep(&rest, " ");
		AUTO_EVENT *event = parse(sandbox, name);
		AUTO_FREE char *expected = ask_perf(sandbox, name);

		vec_for_each(source, &event->sources) {
			AUTO_FREE char *ours = describe(&source->attr);

			if (!strstr(expected, ours))
				fail_msg("%s is %s, but for perf %s", name, ours, expected);
		}
		if (count_occurrences(expected, "<") != event->sources.len)
			fail_msg("%s has %zu sources, but for perf %s", name, event->sources.len,
				 expected);
	}
}

TEST(names_on_amd_mean_what_they_mean_to_perf)
{
	check_against_perf(
		*state, amd,
		"cycles cycles:u instructions:k cycles:pp branch-misses:upp ref-cycles "
		"idle-cycles-backend faults cs dTLB-load-misses dTLB-store-misses:k "
		"iTLB-load-misses L1-dcache-loads l1d-read-miss LLC-prefetch-misses "
		"d-tlb-write-access Instruction-TLB-misses bpu-miss node-stores "
		"r003c r1a4:u r20000038f cpu/event=0x45,umask=0xff/ cpu/event=0x28f,umask=3/k "
		"cpu/event=0x76,cmask=2,inv,edge/ cpu/config=0x1234,config1=5,config2=6/ "
		"cpu/r1a8/ cpu/event=0xc0,name=retired/ cpu/open-ended,umask=4/ "
		"ibs_op/cnt_ctl=1/ ibs_op//");
}

/* perf 6.1 loses the modifiers of a cache event on a hybrid CPU, so those have none here. */
TEST(names_on_a_hybrid_intel_cpu_mean_what_they_mean_to_perf)
{
	check_against_perf(*state, intel_hybrid,
			   "cycles instructions:u dTLB-load-misses iTLB-load-misses r01a4 "
			   "cpu_core/event=0x12,umask=0x0e/ cpu_atom/event=0x08,umask=0x0e/u "
			   "cpu_core/mem-loads/pp cpu_atom/mem-loads/ cpu_atom/r1a/ "
			   "cpu_core/event=0x2a,umask=1,offcore_rsp=0x3fbfc00001/ "
			   "cpu_atom/dTLB-load-misses/ mem-loads-aux");
}

TEST(names_on_arm_mean_what_they_mean_to_perf)
{
	check_against_perf(*state, arm,
			   "cycles dTLB-load-misses r34 dtlb_walk l1d_tlb_refill:u "
			   "armv8_pmuv3_0/dtlb_walk/ armv8_pmuv3_0/cpu_cycles,long/k "
			   "armv8_pmuv3_0/event=0x4004/");
}

TEST(vendor_names_mean_what_they_mean_to_libpfm)
{
	static const struct {
		const char *ours, *theirs;
		uint64_t config; /* from Intel's manual, for Skylake */
	} names[] = {
		{ "dtlb_load_misses.walk_completed", "DTLB_LOAD_MISSES:WALK_COMPLETED", 0x0e08 },
		{ "ITLB_MISSES:WALK_COMPLETED:k", "ITLB_MISSES:WALK_COMPLETED:k", 0x0e85 },
		{ "skl::TLB_FLUSH:STLB_ANY:u", "TLB_FLUSH:STLB_ANY:u", 0x20bd },
		{ "UOPS_ISSUED:ANY:c=1:i=1", "UOPS_ISSUED:ANY:c=1:i=1", 0x180010e },
	};
	struct sandbox *sandbox = *state;
	struct event *refused;

#ifndef __x86_64__
	print_message("libpfm4 has only this architecture's events\n");
	skip();
#endif
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		AUTO_EVENT *event = parse(sandbox, names[i].ours);
		struct perf_event_attr theirs[2] = {}, *ours = &event->sources.at[0].attr;
		pfm_perf_encode_arg_t request = { .attr = theirs, .size = sizeof(request) };

		assert_int_equal(pfm_get_os_event_encoding(names[i].theirs, PFM_PLM0 | PFM_PLM3,
							   PFM_OS_PERF_EVENT, &request),
				 PFM_SUCCESS);
		assert_int_equal(ours->type, PERF_TYPE_RAW);
		assert_int_equal(ours->config, theirs->config);
		assert_int_equal(ours->config & 0xff84ffff, names[i].config);
		assert_int_equal(ours->exclude_user, theirs->exclude_user);
		assert_int_equal(ours->exclude_kernel, theirs->exclude_kernel);
	}
	write_sysfs(sandbox, amd);
	assert_usage_error(event_parse(sandbox->root, "ITLB_MISSES.WALK", &refused),
			   "ktally list ITLB_MISSES");
	assert_failure(event_parse(sandbox->root, "L1_DTLB_MISS", &refused), "another model");
}

TEST(each_cpu_of_a_hybrid_gets_the_pmu_of_its_own_type)
{
	AUTO_EVENT *event = NULL;

	write_sysfs(*state, intel_hybrid);
	event = parse(*state, "tlb-misses");
	assert_null(event->left_out);
	for (unsigned int cpu = 0; cpu < 5; cpu++) {
		AUTO_BUFFER struct buffer configs = {};

		vec_for_each(source, &event->sources) {
			if (cpu_list_has(&source->cpus, cpu))
				buffer_printf(&configs, "%llx ", source->attr.config);
		}
		assert_string_equal(buffer_text(&configs), cpu ? "a00010003 a00010103 a00010004 " :
								 "400010003 400010103 400010004 ");
	}
}

TEST(tlb_misses_with_addresses_are_the_precise_events_that_libpfm_knows)
{
	static const char *const names[] = { "MEM_INST_RETIRED:STLB_MISS_LOADS",
					     "MEM_INST_RETIRED:STLB_MISS_STORES" };
	struct sandbox *sandbox = *state;
	AUTO_EVENT *event = NULL;

#ifndef __x86_64__
	print_message("libpfm4 has only this architecture's events\n");
	skip();
#endif
	write_sysfs(sandbox, "cpu/type 4\ncpu/events/mem-loads event=0xcd\n"
			     "cpu/caps/max_precise 3\ncpu/caps/pmu_name ivybridge\n");
	event = parse(sandbox, "tlb-misses:u");
	assert_failure(event_want_addresses(sandbox->root, event, NULL), "from Haswell on");

	write_sysfs(sandbox, "cpu/caps/pmu_name skylake\n");
	assert_ok(event_want_addresses(sandbox->root, event, NULL));
	assert_true(event_has_addresses(event));
	assert_int_equal(event->sources.len, ARRAY_SIZE(names));
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		AUTO_EVENT *vendors = parse(sandbox, names[i]);
		const struct perf_event_attr *attr = &event->sources.at[i].attr;

		assert_int_equal(attr->config, vendors->sources.at[0].attr.config & 0xffff);
		assert_true(attr->precise_ip && attr->exclude_kernel && !attr->exclude_user);
	}
}

TEST(an_event_of_one_type_of_core_warns_of_the_other)
{
	struct sandbox *sandbox = *state;
	AUTO_EVENT *event = NULL;

	write_sysfs(sandbox, intel_hybrid);
	event = parse(sandbox, "mem-loads-aux");
	event_announce(event, &sandbox->log);
	assert_contains(buffer_text(&sandbox->messages), "leaves out the cpu_atom cores");
}

TEST(a_term_amends_an_alias_wherever_it_stands)
{
	AUTO_EVENT *event = NULL;

	write_sysfs(*state, intel_hybrid);
	event = parse(*state, "cpu_core/ldlat=32,mem-loads/:p");
	assert_int_equal(event->sources.at[0].attr.config, 0x1cd);
	assert_int_equal(event->sources.at[0].attr.config1, 32);
	assert_int_equal(event->sources.at[0].attr.sample_type, PERF_SAMPLE_CALLCHAIN);
}

TEST(a_malformed_name_is_told_what_is_wrong)
{
	static const char *const cases[][2] = {
		{ "cpu/evnt=1/", "'event'" },
		{ "cpu/umask=0x100/", "8 bits" },
		{ "cpu/event=zz/", "number" },
		{ "cpu/event=1", "cpu/event=0x08" },
		{ "cpu/event=1/x", "modifier" },
		{ "cpu/period=9/", "--period" },
		{ "cpu/open-ended/", "'umask'" },
		{ "cpu/cpu-cycles,branch-misses/", "several" },
		{ "cycles:pppp", "modifier" },
		{ "iTLB-stores", "unknown event" },
		{ "r12345678123456789", "unknown event" },
		{ "sched:*", "wildcard" },
		{ "sched:sched_switch:u", "no modifier" },
		{ "syscalls:sys_enter_read", "--syscall" },
		{ "kprobe:a b", "function" },
	};
	struct sandbox *sandbox = *state;
	struct event *event;

	write_sysfs(sandbox, amd);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_usage_error(event_parse(sandbox->root, cases[i][0], &event), cases[i][1]);
	assert_failure(event_parse(sandbox->root, "cpu_core/event=1/", &event), "CPUs have cpu");
	assert_failure(event_parse(sandbox->root, "kprobe:vfs_read", &event), "no kprobes");
}

static bool is_taken_on_trust(const struct sandbox *sandbox, const char *name)
{
	AUTO_EVENT *event = NULL;

	assert_ok(event_parse(sandbox->root, name, &event));
	return event->has_unchecked_subsystem;
}

TEST(a_subsystem_is_checked_as_far_as_the_machine_allows)
{
	struct sandbox *sandbox = *state;
	struct event *event;

	assert_usage_error(event_parse(sandbox->root, "kmem:sched_switch", &event),
			   "'sched:sched_switch'");
	assert_false(is_taken_on_trust(sandbox, "kmem:kmalloc"));
	assert_false(is_taken_on_trust(sandbox, "tracepoint:kfree"));
	assert_true(is_taken_on_trust(sandbox, "sched:kfree"));

	sandbox_write(sandbox, "/sys/kernel/tracing/events/sched/sched_switch/id", "1");
	sandbox_write(sandbox, "/sys/kernel/tracing/events/kmem/kfree/id", "2");
	assert_usage_error(event_parse(sandbox->root, "sched:kfree", &event), "'kmem:kfree'");
	assert_usage_error(event_parse(sandbox->root, "bogus:pelt_se_tp", &event), "no subsystem");
	assert_false(is_taken_on_trust(sandbox, "kmem:kfree"));
	assert_false(is_taken_on_trust(sandbox, "sched:pelt_se_tp"));
}

TEST(any_text_is_an_event_or_an_error)
{
	static const char *const pieces[] = { "cpu",   "/",  "/",      ":", ",",     "=",
					      "event", "r1", "u",      "p", "dTLB",  "-",
					      "miss",  "0x", "cycles", ".", "kprobe" };
	struct sandbox *sandbox = *state;
	uint64_t seed = 4;

	write_sysfs(sandbox, amd);
	for (int i = 0; i < 300; i++) {
		AUTO_BUFFER struct buffer name = {};
		AUTO_EVENT *event = NULL;

		buffer_puts(&name, i % 2 ? "cpu/" : "");
		for (size_t count = random_next(&seed) % 6; count; count--)
			buffer_puts(&name, pieces[random_next(&seed) % ARRAY_SIZE(pieces)]);
		buffer_puts(&name, i % 2 ? "/" : "");
		if (!error_discard(event_parse(sandbox->root, buffer_text(&name), &event)))
			assert_true(event->sources.len || event->targets.len);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SANDBOX_TEST(names_on_amd_mean_what_they_mean_to_perf),
		SANDBOX_TEST(names_on_a_hybrid_intel_cpu_mean_what_they_mean_to_perf),
		SANDBOX_TEST(names_on_arm_mean_what_they_mean_to_perf),
		SANDBOX_TEST(vendor_names_mean_what_they_mean_to_libpfm),
		SANDBOX_TEST(each_cpu_of_a_hybrid_gets_the_pmu_of_its_own_type),
		SANDBOX_TEST(tlb_misses_with_addresses_are_the_precise_events_that_libpfm_knows),
		SANDBOX_TEST(an_event_of_one_type_of_core_warns_of_the_other),
		SANDBOX_TEST(a_term_amends_an_alias_wherever_it_stands),
		SANDBOX_TEST(a_malformed_name_is_told_what_is_wrong),
		SANDBOX_TEST(a_subsystem_is_checked_as_far_as_the_machine_allows),
		SANDBOX_TEST(any_text_is_an_event_or_an_error),
	};

	setenv("LIBPFM_FORCE_PMU", "skl", 1);
	return cmocka_run_group_tests_name("event names", tests, NULL, NULL);
}
