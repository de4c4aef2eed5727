// SPDX-License-Identifier: MIT
/* What ktally needs of a machine, one finding for each. Nothing here changes a setting. */
#include "cli.h"

#include <linux/capability.h>
#include <sched.h>
#include <string.h>

#define SYSCTLS "/proc/sys/kernel/"

static void find_error(struct finding *finding, enum verdict verdict, struct error *error)
{
	finding->verdict = verdict;
	buffer_puts(&finding->detail, error->cause);
	buffer_puts(&finding->fix, error->remedy ?: "");
	error_free(error);
}

static void find_need(struct finding *finding, struct error *error, const char *when_met)
{
	if (error)
		find_error(finding, VERDICT_BROKEN, error);
	else
		buffer_puts(&finding->detail, when_met);
}

static void find_fault(struct finding *finding, enum verdict verdict, const char *effect,
		       const char *fix)
{
	finding->verdict = verdict;
	buffer_printf(&finding->detail, ": %s", effect);
	buffer_puts(&finding->fix, fix);
}

/* Returns `fallback` for one that cannot be read. */
static long long find_sysctl(struct finding *finding, const char *path, long long fallback)
{
	long long value = file_number(path, INT64_MIN);

	if (value == INT64_MIN) {
		finding->verdict = VERDICT_UNKNOWN;
		buffer_printf(&finding->detail, "cannot read %s", path);
		return fallback;
	}
	buffer_printf(&finding->detail, "%lld", value);
	return value;
}

static void examine_privileges(struct finding *finding)
{
	find_need(finding, check_privileges(),
		  "this process may load BPF programs and open events");
}

static void examine_btf(struct finding *finding)
{
	find_need(finding, check_btf(), "the kernel describes its types");
}

/* The event is opened disabled, and closed at once. */
static struct error *try_event(const char *name)
{
	AUTO(event_guard) struct event *event = NULL;
	AUTO_CLOSE int fd = -1;

	TRY(event_parse("", name, &event));
	event_set_rate(event, "", 0, 0, NULL);
	return event_open(event, &event->sources.at[0],
			  event->sources.at[0].cpus.len ? event->sources.at[0].cpus.at[0] :
							  (unsigned int)sched_getcpu(),
			  &fd);
}

static void examine_pmu(struct finding *finding)
{
	struct error *error = try_event("cpu-clock");

	if (error)
		find_error(finding, VERDICT_BROKEN, error);
	else if ((error = try_event("cycles")))
		find_error(finding, VERDICT_LIMITED, error);
	else
		buffer_puts(&finding->detail, "cycles can be sampled");
}

static void examine_paranoia(struct finding *finding)
{
	long long level = find_sysctl(finding, SYSCTLS "perf_event_paranoid", 0);

	/* Only Debian's and Ubuntu's kernels give a meaning to the higher levels. */
	if (level > 2 && !has_capability(CAP_SYS_ADMIN) && error_discard(try_event("cpu-clock")))
		find_fault(finding, VERDICT_BROKEN, "events need CAP_SYS_ADMIN",
			   "Run it with sudo, or: sysctl kernel.perf_event_paranoid=2");
}

static void examine_pointers(struct finding *finding)
{
	long long level = find_sysctl(finding, SYSCTLS "kptr_restrict", 0);

	if (kallsyms_is_hidden("/proc/kallsyms"))
		find_fault(finding, VERDICT_LIMITED,
			   "reports have no addresses, and before Linux 5.13 no names",
			   level >= 2 ? "Run: sysctl kernel.kptr_restrict=1" :
					"Run it with sudo, or with CAP_SYSLOG.");
}

static void examine_lockdown(struct finding *finding)
{
	AUTO_BUFFER struct buffer modes = {};
	const char *mode;

	error_discard(file_read("/sys/kernel/security/lockdown", 256, &modes));
	mode = strchr(buffer_text(&modes), '[');
	if (!mode) {
		finding->verdict = VERDICT_UNKNOWN;
		buffer_puts(&finding->detail, "the kernel has none, or securityfs is not mounted");
		return;
	}
	buffer_add(&finding->detail, mode + 1, strcspn(mode + 1, "]"));
	if (is_locked_down())
		find_fault(finding, VERDICT_LIMITED,
			   "BPF cannot read kernel memory, as filters and most keys need to",
			   "Boot with lockdown=integrity.");
}

static void examine_rate_limit(struct finding *finding)
{
	if (find_sysctl(finding, MAX_SAMPLE_RATE_FILE, DEFAULT_FREQUENCY) < DEFAULT_FREQUENCY)
		find_fault(finding, VERDICT_LIMITED, "below ktally's default rate",
			   "Run: sysctl kernel.perf_event_max_sample_rate=100000");
}

void examine_machine(finding_list *findings)
{
	static const struct {
		const char *name;
		void (*examine)(struct finding *finding);
	} checks[] = {
		{ "privileges", examine_privileges },
		{ "btf", examine_btf },
		{ "pmu", examine_pmu },
		{ "perf_event_paranoid", examine_paranoia },
		{ "kptr_restrict", examine_pointers },
		{ "lockdown", examine_lockdown },
		{ "max_sample_rate", examine_rate_limit },
	};

	for (size_t i = 0; i < ARRAY_SIZE(checks); i++)
		checks[i].examine(vec_push(findings, (struct finding){ .name = checks[i].name }));
}
