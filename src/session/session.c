// SPDX-License-Identifier: MIT
/*
 * From the collector's raw rows to a profile, interval by interval. For --fail-if, a statement has
 * keys that its aggregation lacks: an observer sees each whole row, and the table keeps only its
 * own keys. So the report is unchanged, and a condition costs a few sums, not a second table.
 */
#include "internal.h"

#include <stdlib.h>
#include <sys/utsname.h>

static void add_accounts(void *context, size_t aggregation, const struct accounts *accounts)
{
	struct session *session = context;

	accounts_add(&session->profile->tables.at[aggregation]->accounts, accounts);
}

static const char *name_in_kernel(void *collector, uint64_t address)
{
	return collector_name(collector, address);
}

static void read_sideband(void *collector)
{
	collector_read_sideband(collector);
}

static void note_code(void *context, const struct code_event *event)
{
	struct session *session = context;

	symbolizer_note(session->symbolizer, event);
}

static void note_process(void *context, const struct process_event *event)
{
	struct session *session = context;

	processes_note(session->processes, event);
}

static void add_snapshot(void *context, const struct snapshot *snapshot)
{
	struct session *session = context;

	processes_add_snapshot(session->processes, snapshot);
}

static void follow_targets(struct processes *processes, const struct query *query)
{
	const struct target *target = &query->target;
	number_list descendants = {};

	if (query_keys(query) & KEY_BIT(KEY_WSTACK)) { /* any process can be a waker */
		processes_follow(processes, 0);
		return;
	}
	if (target->tids.len || !target->pids.len) /* no command makes this 0, which means all */
		processes_follow(processes, target->command_pid);
	vec_for_each(pid, &target->pids)
		processes_follow(processes, (int)*pid);
	if (target->has_descendants)
		descendants_find(&target->pids, &descendants);
	vec_for_each(pid, &descendants)
		processes_follow(processes, (int)*pid);
	vec_release(&descendants);
}

static void use_profile(struct session *session, struct profile *profile, bool continues)
{
	session->profile = profile;
	symbolizer_use_profile(session->symbolizer, profile);
	processes_use_profile(session->processes, profile, continues);
}

static void begin_profile(struct session *session, const struct origin *origin)
{
	use_profile(session, profile_new(origin), false);
	vec_for_each(spec, &session->query->aggregations)
		profile_add_table(session->profile, spec);
}

static void add_late_names(struct session *session)
{
	struct profile *old = session->profile, *named = processes_name_late(session->processes);

	if (!named)
		return;
	use_profile(session, named, true);
	profile_free(old);
}

struct error *session_open(const struct query *query, const char *command_line,
			   struct debuginfo *debuginfo, const struct log *log,
			   struct session **result)
{
	AUTO(session_guard) struct session *session = NEW(struct session);
	struct collect_sink sink = { session_add_row, add_accounts, note_code,
				     note_process,    add_snapshot, session };
	struct symbolizer_options names = { .root = "",
					    .bpf_size = jit_function_size,
					    .read_sideband = read_sideband,
					    .log = log };
	struct utsname system;

	session->query = query;
	TRY(collector_open(query, &sink, log, &session->collector));
	names.context = session->collector;
	names.namer = collector_can_name(session->collector) ? name_in_kernel : NULL;
	session->symbolizer = symbolizer_new(&names);
	session->processes = processes_new(log, proc_is_ours());
	processes_use_debuginfo(session->processes, debuginfo);
	processes_use_rules(session->processes, collector_rules(session->collector));
	if (collector_follows_processes(session->collector))
		follow_targets(session->processes, query);

	uname(&system);
	begin_profile(
		session,
		&(struct origin){ .host = system.nodename,
				  .is_by_name = query->target.comm,
				  .omits_descendants = query->target.omits_descendants,
				  .kernel = system.release,
				  .architecture = system.machine,
				  .command_line = command_line,
				  .missing_hooks = collector_missing_hooks(session->collector) });
	*result = TAKE(session);
	return NULL;
}

void session_free(struct session *session)
{
	if (!session)
		return;
	symbolizer_free(session->symbolizer);
	processes_free(session->processes);
	collector_free(session->collector);
	profile_free(session->profile);
	cgroup_names_release(&session->cgroups);
	vec_release(&session->frames);
	vec_release(&session->waker_frames);
	vec_release(&session->other_frames);
	vec_release(&session->kept);
	free(session);
}

struct error *session_start(struct session *session)
{
	TRY(collector_start(session->collector));
	session->interval_start_ns = collector_start_ns(session->collector);
	session->profile->origin.start_ns =
		clock_wall_ns() - (clock_monotonic_ns() - session->interval_start_ns);
	return NULL;
}

int session_fd(const struct session *session)
{
	return collector_fd(session->collector);
}

struct error *session_serve(struct session *session)
{
	session->cgroups.is_fresh = false;
	return collector_serve(session->collector);
}

struct error *session_update(struct session *session)
{
	uint64_t now = collector_end_ns(session->collector);

	session->profile->origin.duration_ns = now - session->interval_start_ns;
	session->cgroups.is_fresh = false;
	processes_expire_maps(session->processes); /* a table that filled up was named early */
	TRY(collector_drain(session->collector));
	add_late_names(session);
	symbolizer_forget(session->symbolizer, now);
	processes_forget(session->processes, now);
	return NULL;
}

static struct error *flush(struct session *session, bool is_last)
{
	collector_read_sideband(session->collector);
	TRY(collector_flush(session->collector));
	TRY(session_update(session));
	processes_explain(session->processes, is_last);
	return NULL;
}

struct error *session_flush(struct session *session)
{
	return flush(session, false);
}

struct error *session_stop(struct session *session)
{
	collector_stop(session->collector);
	return flush(session, true);
}

struct error *session_fire_end(struct session *session)
{
	TRY(collector_fire_end(session->collector));
	return collector_drain(session->collector);
}

bool session_has_records(const struct session *session)
{
	return collector_has_records(session->collector);
}

struct runtime_errors session_runtime_errors(const struct session *session)
{
	return collector_runtime_errors(session->collector);
}

void session_observe(struct session *session, row_observer_fn *observer, void *context)
{
	session->observer = observer;
	session->observer_context = context;
}

uint64_t session_kernel_memory(const struct session *session)
{
	return collector_kernel_memory(session->collector);
}

const struct profile *session_profile(const struct session *session)
{
	return session->profile;
}

struct profile *session_take_profile(struct session *session)
{
	struct profile *finished = session->profile;
	struct origin next = finished->origin;

	session->interval_start_ns += next.duration_ns;
	next.start_ns += next.duration_ns;
	next.duration_ns = 0;
	begin_profile(session, &next);
	collector_age_names(session->collector);
	return finished;
}
