// SPDX-License-Identifier: MIT
/* ktally -n and -s: runs a D program, with DTrace's habits and exit statuses. */
#include "cli.h"

struct driver {
	struct run run;
	struct script_request request;
	struct script *script;
	struct consumer *consumer;
	struct printout printout;
	output_list outputs;
	struct ledger ledger;
};

static void driver_release(struct driver *driver)
{
	consumer_free(driver->consumer);
	run_close(&driver->run);
	script_free(driver->script);
	vec_release(&driver->request.sources);
	buffer_release(&driver->printout.text);
	debuginfo_free(driver->run.debuginfo);
	outputs_release(&driver->outputs);
	vec_release(&driver->ledger.accounts);
}

static void account(void *context, const struct profile *profile)
{
	ledger_add(&((struct driver *)context)->ledger, profile);
}

static struct profile *add_lines(void *context, const struct profile *profile)
{
	struct driver *driver = context;

	return lines_if_wanted(profile, driver->run.options, driver->run.debuginfo);
}

/* A folder that is missing costs the page its source, but must not stop a runbook. */
static void quote_source(struct driver *driver)
{
	struct run *run = &driver->run;
	AUTO(error_guard)
	struct error *error = outputs_quote_source(&driver->outputs, run->options, run->debuginfo);

	if (error)
		log_say(&run->console->log, LOG_WARNING, "%s; check --source-dir", error->cause);
}

static void start_consumer(struct driver *driver)
{
	struct consumer_hooks hooks = { account, add_lines, .context = driver };

	vec_for_each(output, &driver->outputs.list) {
		hooks.wants_layout |= output->takes_text;
		hooks.wants_tables |= !output->takes_text;
	}
	driver->consumer =
		consumer_new(driver->script, driver->run.session, &hooks, &driver->printout);
}

static struct error *show_text(struct driver *driver)
{
	struct buffer *text = &driver->printout.text;
	struct error *error = text->len ? outputs_write_text(&driver->outputs, text) : NULL;

	buffer_truncate(text, 0);
	return error;
}

static struct error *show_tables(struct driver *driver, bool is_last)
{
	AUTO(profile_guard) struct profile *tables = consumer_take_report(driver->consumer);
	AUTO(profile_guard) struct profile *lined = tables ? add_lines(driver, tables) : NULL;

	if (!tables)
		return NULL;
	vec_for_each(output, &driver->outputs.list)
		output->options.is_interval |= !is_last;
	return outputs_write_with_lines(&driver->outputs, tables, lined);
}

static struct error *run_until_exit(struct driver *driver)
{
	struct run *run = &driver->run;
	enum run_step step;

	for (;;) {
		TRY(run_next(run, -1, &step));
		if (step == RUN_END)
			return NULL;
		TRY(consumer_read(driver->consumer));
		if (!driver->printout.has_exited && (step == RUN_INTERVAL || step == RUN_REPORT))
			consumer_print_rest(driver->consumer, run->options->interval_ns);
		TRY(show_text(driver));
		if (!driver->printout.has_exited)
			TRY(show_tables(driver, false));
		if (driver->printout.has_exited)
			run->end_ns = 0;
	}
}

static struct error *finish(struct driver *driver)
{
	struct run *run = &driver->run;
	struct runtime_errors errors;

	run_end_command(run);
	TRY(session_fire_end(run->session));
	while (session_has_records(run->session))
		TRY(consumer_read(driver->consumer));
	consumer_print_rest(driver->consumer, false);
	TRY(show_text(driver));
	TRY(show_tables(driver, true));
	TRY(outputs_finish(&driver->outputs));

	errors = session_runtime_errors(run->session);
	script_report_runtime_errors(driver->script, &errors);
	print_shortfalls(&driver->ledger, &run->query, &run->console->log);
	return NULL;
}

static struct error *list_probes(const struct script_request *request)
{
	AUTO_BUFFER struct buffer listing = {};

	TRY(script_list_probes(request, &listing));
	fputs(listing.text, stdout);
	return flush_stdout();
}

struct error *script_run(struct options *options, struct console *console, int *status)
{
	AUTO(driver_release)
	struct driver driver = {
		.run = { .options = options, .console = console, .outputs = &driver.outputs },
		.outputs.is_for_script = true,
	};
	struct run *run = &driver.run;

	TRY(script_request_from_options(&driver.request, options, &console->log));
	if (options->lists_probes)
		return list_probes(&driver.request);
	TRY(script_choose_target(run, &driver.request));
	TRY(script_compile(&driver.request, &run->query, &driver.script));
	TRY(debuginfo_from_options(options, console, &run->debuginfo));
	TRY(outputs_open(&driver.outputs, options, &console->log));
	quote_source(&driver);
	TRY(run_open(run));
	script_announce(driver.script);
	start_consumer(&driver);
	TRY(run_start(run));
	TRY(run_until_exit(&driver));
	TRY(finish(&driver));
	*status = driver.printout.status;
	return NULL;
}
