// SPDX-License-Identifier: MIT
/* What ktally needs of a machine, one check for each. Nothing here changes a setting. */
#include "collect.h"
#include "doctor.h"

#include <linux/capability.h>
#include <sched.h>
#include <string.h>

#define SYSCTLS "/proc/sys/kernel/"

static void note_error(struct check *check, enum check_status status, struct error *error)
{
	check->status = status;
	buffer_puts(&check->detail, error->cause);
	buffer_puts(&check->fix, error->remedy ?: "");
	error_free(error);
}

static void note_need(struct check *check, struct error *error, const char *when_met)
{
	if (error)
		note_error(check, CHECK_BROKEN, error);
	else
		buffer_puts(&check->detail, when_met);
}

static void note_fault(struct check *check, enum check_status status, const char *effect,
		       const char *fix)
{
	check->status = status;
	buffer_printf(&check->detail, ": %s", effect);
	buffer_puts(&check->fix, fix);
}

/* Returns `fallback` for one that cannot be read. */
static long long note_sysctl(struct check *check, const char *path, long long fallback)
{
	long long value = file_number(path, INT64_MIN);

	if (value == INT64_MIN) {
		check->status = CHECK_UNKNOWN;
		buffer_printf(&check->detail, "cannot read %s", path);
		return fallback;
	}
	buffer_printf(&check->detail, "%lld", value);
	return value;
}

static void examine_privileges(struct check *check)
{
	note_need(check, check_privileges(), "this process may load BPF programs and open events");
}

static void examine_btf(struct check *check)
{
	note_need(check, check_btf(), "the kernel describes its types");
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

static void examine_pmu(struct check *check)
{
	struct error *error = try_event("cpu-clock");

	if (error)
		note_error(check, CHECK_BROKEN, error);
	else if ((error = try_event("cycles")))
		note_error(check, CHECK_LIMITED, error);
	else
		buffer_puts(&check->detail, "cycles can be sampled");
}

static void examine_paranoia(struct check *check)
{
	long long level = note_sysctl(check, SYSCTLS "perf_event_paranoid", 0);

	/* Only Debian's and Ubuntu's kernels give a meaning to the higher levels. */
	if (level > 2 && !has_capability(CAP_SYS_ADMIN) && error_discard(try_event("cpu-clock")))
		note_fault(check, CHECK_BROKEN, "events need CAP_SYS_ADMIN",
			   "Run it with sudo, or: sysctl kernel.perf_event_paranoid=2");
}

static void examine_pointers(struct check *check)
{
	long long level = note_sysctl(check, SYSCTLS "kptr_restrict", 0);

	if (kallsyms_is_hidden("/proc/kallsyms"))
		note_fault(check, CHECK_LIMITED,
			   "reports have no addresses, and before Linux 5.13 no names",
			   level >= 2 ? "Run: sysctl kernel.kptr_restrict=1" :
					"Run it with sudo, or with CAP_SYSLOG.");
}

static void examine_lockdown(struct check *check)
{
	AUTO_BUFFER struct buffer modes = {};
	const char *mode;

	error_discard(file_read("/sys/kernel/security/lockdown", 256, &modes));
	mode = strchr(buffer_text(&modes), '[');
	if (!mode) {
		check->status = CHECK_UNKNOWN;
		buffer_puts(&check->detail, "the kernel has none, or securityfs is not mounted");
		return;
	}
	buffer_add(&check->detail, mode + 1, strcspn(mode + 1, "]"));
	if (is_locked_down())
		note_fault(check, CHECK_LIMITED,
			   "BPF cannot read kernel memory, as filters and most keys need to",
			   "Boot with lockdown=integrity.");
}

static void examine_rate_limit(struct check *check)
{
	if (note_sysctl(check, MAX_SAMPLE_RATE_FILE, DEFAULT_FREQUENCY) < DEFAULT_FREQUENCY)
		note_fault(check, CHECK_LIMITED, "below ktally's default rate",
			   "Run: sysctl kernel.perf_event_max_sample_rate=100000");
}

void checks_run(check_list *checks)
{
	static const struct {
		const char *name;
		void (*examine)(struct check *check);
	} needs[] = {
		{ "privileges", examine_privileges },
		{ "btf", examine_btf },
		{ "pmu", examine_pmu },
		{ "perf_event_paranoid", examine_paranoia },
		{ "kptr_restrict", examine_pointers },
		{ "lockdown", examine_lockdown },
		{ "max_sample_rate", examine_rate_limit },
	};

	for (size_t i = 0; i < ARRAY_SIZE(needs); i++)
		needs[i].examine(vec_push(checks, (struct check){ .name = needs[i].name }));
}
