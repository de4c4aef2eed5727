// SPDX-License-Identifier: MIT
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

static void begin_profile(struct session *session, const struct origin *origin)
{
	session->profile = profile_new(origin);
	vec_for_each(spec, &session->query->aggregations)
		profile_add_table(session->profile, spec);
	symbolizer_use_profile(session->symbolizer, session->profile);
	processes_use_profile(session->user.processes, session->profile);
}

struct error *session_open(const struct query *query, const char *command_line,
			   struct debuginfo *debuginfo, const struct log *log,
			   struct session **result)
{
	AUTO(session_guard) struct session *session = NEW(struct session);
	struct collect_sink sink = { session_add_row, add_accounts, note_code, user_note_process,
				     session };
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
	user_open(session, log);
	processes_use_debuginfo(session->user.processes, debuginfo);

	uname(&system);
	begin_profile(session, &(struct origin){ .host = system.nodename,
						 .kernel = system.release,
						 .architecture = system.machine,
						 .command_line = command_line });
	*result = TAKE(session);
	return NULL;
}

void session_free(struct session *session)
{
	if (!session)
		return;
	symbolizer_free(session->symbolizer);
	user_close(&session->user);
	collector_free(session->collector);
	profile_free(session->profile);
	cgroup_names_release(&session->cgroups);
	vec_release(&session->frames);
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
	TRY(collector_drain(session->collector));
	symbolizer_forget(session->symbolizer, now);
	processes_forget(session->user.processes, now);
	return NULL;
}

struct error *session_flush(struct session *session)
{
	collector_read_sideband(session->collector);
	TRY(collector_flush(session->collector));
	TRY(session_update(session));
	user_explain_cuts(&session->user);
	return NULL;
}

struct error *session_stop(struct session *session)
{
	collector_stop(session->collector);
	return session_flush(session);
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
	return finished;
}
