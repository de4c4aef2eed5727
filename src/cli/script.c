// SPDX-License-Identifier: MIT
/* ktally -n and -s: runs a D program, with DTrace's habits and exit statuses. */
#include "cli.h"

struct driver {
	struct run run;
	struct script_request request;
	struct script *script;
	struct consumer *consumer;
	struct printout printout;
};

static void driver_release(struct driver *driver)
{
	consumer_free(driver->consumer);
	run_close(&driver->run);
	script_free(driver->script);
	vec_release(&driver->request.sources);
	buffer_release(&driver->printout.text);
}

static void account(void *context, const struct profile *profile)
{
	run_account(&((struct driver *)context)->run, profile);
}

static struct profile *add_lines(void *context, const struct profile *profile)
{
	struct driver *driver = context;

	return lines_if_wanted(profile, driver->run.options, driver->run.debuginfo);
}

static void start_consumer(struct driver *driver)
{
	struct consumer_hooks hooks = { account, add_lines, .context = driver };

	script_announce(driver->script);
	vec_for_each(output, &driver->run.outputs.list) {
		hooks.wants_layout |= output->takes_text;
		hooks.wants_tables |= !output->takes_text;
	}
	driver->consumer =
		consumer_new(driver->script, driver->run.session, &hooks, &driver->printout);
}

static struct error *show_text(struct driver *driver)
{
	struct buffer *text = &driver->printout.text;
	struct error *error = text->len ? outputs_write_text(&driver->run.outputs, text) : NULL;

	buffer_truncate(text, 0);
	return error;
}

static struct error *show_tables(struct driver *driver, bool is_last)
{
	AUTO(profile_guard) struct profile *tables = consumer_take_report(driver->consumer);

	if (!tables)
		return NULL;
	vec_for_each(output, &driver->run.outputs.list)
		output->options.is_interval |= !is_last;
	return run_report(&driver->run, tables);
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
	TRY(outputs_finish(&driver->run.outputs));

	errors = session_runtime_errors(run->session);
	script_report_runtime_errors(driver->script, &errors);
	if (run->accounts.sum)
		report_all_gaps(run->accounts.sum, &run->console->log);
	return NULL;
}

static struct error *take_step(void *context, enum run_step step)
{
	struct driver *driver = context;

	if (step == RUN_OPENED)
		start_consumer(driver);
	if (step == RUN_OPENED || step == RUN_STARTED)
		return NULL;
	if (step == RUN_END)
		return finish(driver);
	TRY(consumer_read(driver->consumer));
	if (driver->printout.has_exited) {
		driver->run.end_ns = 0;
		return show_text(driver);
	}
	if (step == RUN_INTERVAL || step == RUN_REPORT)
		consumer_print_rest(driver->consumer, driver->run.options->interval_ns);
	return show_text(driver) ?: show_tables(driver, false);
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
		.run = { .options = options, .console = console, .outputs.is_for_script = true },
	};
	struct run *run = &driver.run;

	TRY(script_request_from_options(&driver.request, options, &console->log));
	if (options->lists_probes)
		return list_probes(&driver.request);
	TRY(script_choose_target(run, &driver.request));
	TRY(script_compile(&driver.request, &run->query, &driver.script));
	TRY(run_loop(run, take_step, &driver));
	*status = driver.printout.status;
	return NULL;
}
