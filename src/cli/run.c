// SPDX-License-Identifier: MIT
/* A live run: waits on the clock, the kernel, the targets and signals, until one of them ends it. */
#include "cli.h"

#include <errno.h>
#include <poll.h>

#define NEVER UINT64_MAX
/* Names must be looked up while their owners still exist, so drain even when nothing is full. */
#define UPDATE_NS NS_PER_S
/* The first names take longest, and should not be left for the end of a run of one second. */
#define FIRST_UPDATE_NS (UPDATE_NS / 2)
#define THREAD_CHECK_NS (50 * NS_PER_MS)

/* A server's first process often does nothing but wait for its workers. */
static void announce_omitted_descendants(struct target *target, const struct log *log)
{
	number_list omitted = {};

	descendants_find(&target->pids, &omitted);
	target->omits_descendants = omitted.len;
	if (omitted.len)
		log_say(log, LOG_NOTICE,
			"-p leaves out %zu descendant%s that %s already running; --descendants adds %s",
			omitted.len, plural(omitted.len), omitted.len == 1 ? "is" : "are",
			omitted.len == 1 ? "it" : "them");
	vec_release(&omitted);
}

struct error *run_prepare_command(struct run *run, bool is_target)
{
	const struct options *options = run->options;

	if (!options->child_argv.len || run->child.pid)
		return NULL;
	TRY(child_prepare(&run->child, (char *const *)options->child_argv.at, options->user,
			  run->owns_terminal));
	if (is_target) {
		run->query.target.command_pid = run->child.pid;
		run->query.target.subreaper_pid = run->child.subreaper;
	}
	return NULL;
}

static struct error *open_run(struct run *run)
{
	const struct options *options = run->options;
	struct target *target = &run->query.target;

	if (!run->owns_terminal) {
		TRY(debuginfo_from_options(options, run->console, &run->debuginfo));
		TRY(outputs_from_options(&run->outputs, options, run->debuginfo,
					 &run->console->log));
	}
	TRY(watch_open(&run->watch, target));
	run->has_watch |= target->pids.len || target->tids.len;
	if (target->pids.len && target->follows_children && !target->has_descendants)
		announce_omitted_descendants(target, &run->console->log);
	/* With -a, -p or -t, the command only says for how long. */
	TRY(run_prepare_command(run,
				!options->whole_system && !target->pids.len && !target->tids.len));
	TRY(signals_catch(&run->signal_fd));
	return session_open(&run->query, options->command_line, run->debuginfo, &run->console->log,
			    &run->session);
}

void run_close(struct run *run)
{
	session_free(run->session);
	child_terminate(&run->child);
	child_release(&run->child);
	watch_release(&run->watch);
	query_release(&run->query);
	/* If one output ended the run by failing, the others still get their last intervals. */
	error_free(outputs_finish(&run->outputs));
	outputs_release(&run->outputs);
	debuginfo_free(run->debuginfo);
	merge_release(&run->accounts);
}

static bool command_is_over(struct run *run)
{
	if (!child_poll(&run->child))
		return true;

	if (!run->child.has_exited)
		return false;
	if (!run->query.target.command_pid || !run->query.target.follows_children)
		return true;
	run->awaits_descendants = true;
	return false;
}

static bool targets_are_gone(struct run *run)
{
	if (run->child.pid && command_is_over(run))
		return true;
	return run->has_watch && !watch_has_survivors(&run->watch);
}

static bool readers_are_gone(const struct run *run)
{
	return run->outputs.list.len && !outputs_have_reader(&run->outputs);
}

static struct error *wait_until(struct run *run, uint64_t deadline)
{
	struct pollfd fds[] = {
		{ .fd = session_fd(run->session), .events = POLLIN },
		{ .fd = run->signal_fd, .events = POLLIN },
		{ .fd = watch_fd(&run->watch), .events = POLLIN },
		{ .fd = run->input_fd, .events = POLLIN },
		{ .fd = run->child.pid ? run->child.status_fd : -1, .events = POLLIN },
		{ .fd = outputs_reader_fd(&run->outputs) },
	};
	uint64_t now = clock_monotonic_ns();
	uint64_t ns = deadline > now ? deadline - now : 0;
	struct timespec timeout;

	if (run->watch.tids.len)
		ns = MIN(ns, THREAD_CHECK_NS);
	timeout = (struct timespec){ (time_t)(ns / NS_PER_S), (long)(ns % NS_PER_S) };
	if (ppoll(fds, ARRAY_SIZE(fds), &timeout, NULL) < 0 && errno != EINTR)
		return error_system(errno, "cannot wait for samples");
	run->has_input = fds[3].revents != 0;
	return fds[0].revents ? session_serve(run->session) : NULL;
}

static struct error *start(struct run *run)
{
	const struct options *options = run->options;
	struct error *error;
	uint64_t now;

	TRY(session_start(run->session));
	now = clock_monotonic_ns();
	run->start_ns = now;
	run->end_ns = options->duration_ns ? now + options->duration_ns : NEVER;
	run->next_interval_ns = options->interval_ns ? now + options->interval_ns : NEVER;
	run->next_update_ns = now + FIRST_UPDATE_NS;
	log_say(&run->console->log, LOG_DETAIL, "sampling has begun");
	if (!run->child.pid || signals_peek_end())
		return NULL;
	error = child_run(&run->child);
	run->status = error ? run->child.status : STATUS_OK;
	return error;
}

/* Intervals keep to their grid. After a stall, the ones that were missed become one long one. */
static void schedule_interval(struct run *run, uint64_t now)
{
	uint64_t interval = run->options->interval_ns;

	run->next_interval_ns += ((now - run->next_interval_ns) / interval + 1) * interval;
}

static enum run_step next_step(struct run *run, uint64_t now)
{
	struct signals signals = signals_take();

	run->was_cut_short = signals.wants_end;
	if (signals.wants_end || targets_are_gone(run))
		return RUN_END;
	if (now >= run->end_ns || readers_are_gone(run)) {
		run->was_cut_short = true;
		return RUN_END;
	}
	if (now >= run->next_interval_ns) {
		schedule_interval(run, now);
		return RUN_INTERVAL;
	}
	if (signals.wants_report)
		return RUN_REPORT;
	if (now >= run->next_update_ns)
		return RUN_UPDATE;
	return run->has_input || session_has_records(run->session) ? RUN_INPUT : RUN_WAIT;
}

static void announce_descendants(struct run *run)
{
	if (!run->awaits_descendants || run->announced_descendants)
		return;
	run->announced_descendants = true;
	log_say(&run->console->log, LOG_NOTICE,
		"%s has exited, but its descendants live on: sampling them until they exit, or Ctrl-C",
		run->child.name);
}

/* Keeps the samples flowing until there is something for the front end to do. */
static struct error *await_step(struct run *run, enum run_step *step)
{
	run->has_input = false;
	while ((*step = next_step(run, clock_monotonic_ns())) == RUN_WAIT)
		TRY(wait_until(run,
			       MIN(run->end_ns, MIN(run->next_interval_ns, run->next_update_ns))));
	if (*step == RUN_INPUT)
		return NULL;
	if (*step == RUN_END)
		return session_stop(run->session);
	announce_descendants(run);
	run->next_update_ns = clock_monotonic_ns() + UPDATE_NS;
	return *step == RUN_UPDATE ? session_update(run->session) : session_flush(run->session);
}

struct error *run_loop(struct run *run, run_step_fn *take_step, void *context)
{
	enum run_step step;

	run->input_fd = -1;
	TRY(open_run(run));
	TRY(take_step(context, RUN_OPENED));
	TRY(start(run));
	TRY(take_step(context, RUN_STARTED));
	do {
		TRY(await_step(run, &step));
		TRY(take_step(context, step));
	} while (step != RUN_END);
	return NULL;
}

struct profile *run_take_interval(struct run *run)
{
	struct profile *interval = session_take_profile(run->session);

	run_account(run, interval);
	return interval;
}

/* The profiles of one session always add up. */
void run_account(struct run *run, const struct profile *profile)
{
	error_free(merge_accounts(&run->accounts, profile));
}

struct error *run_report(struct run *run, const struct profile *profile)
{
	AUTO(profile_guard)
	struct profile *lined = lines_if_wanted(profile, run->options, run->debuginfo);

	console_status(run->console, NULL);
	return outputs_write(&run->outputs, profile, lined);
}

void run_summarize(const struct run *run)
{
	report_accounts(run->accounts.sum, "", true, &run->console->log);
}

int run_end_command(struct run *run)
{
	/* What we or the user's Ctrl-C did to the command is not the command's failure. */
	bool ended_itself =
		run->child.has_exited && (!run->was_cut_short || run->awaits_descendants);
	int status = ended_itself ? run->child.status : STATUS_OK;

	if (run->was_cut_short && run->child.pid && !run->child.has_exited && readers_are_gone(run))
		log_say(&run->console->log, LOG_WARNING, "the report has no reader: ending %s",
			run->child.name);
	if (run->was_cut_short)
		child_terminate(&run->child);
	child_release(&run->child);
	return status;
}
