// SPDX-License-Identifier: MIT
/*
 * Prometheus's text format. Every metric is a gauge of one report: a counter would have to
 * remember each row that ever was, and rows move in and out of [other].
 */
#include "internal.h"

#include <inttypes.h>
#include <string.h>

#define USUAL_ROWS 20
#define MOST_ROWS 1000
#define FRAMES_IN_LABEL 8
#define LOWER_CASE "abcdefghijklmnopqrstuvwxyz"

enum metric {
	SAMPLES,
	SECONDS,
	EVENTS,
	VALUE,
	CALLS,
	CALL_ERRORS,
	CALL_ON_CPU,
	CALL_BLOCKED,
	CALL_RUNNABLE,
	CALL_BYTES,
	MODE_SAMPLES,
	MODE_SECONDS,
	MODE_EVENTS,
	LOST_SAMPLES,
	COVERAGE,
	DURATION,
	END,
	METRICS,
};

static const struct {
	const char *name, *help;
} metrics[METRICS] = {
	[SAMPLES] = { "samples", "Samples in the row." },
	[SECONDS] = { "sampled_seconds", "Time that the row's samples stand for." },
	[EVENTS] = { "sampled_events", "Events that the row's samples stand for." },
	[VALUE] = { "value", "Value of the row in a D aggregation." },
	[CALLS] = { "syscall_calls", "System calls that returned." },
	[CALL_ERRORS] = { "syscall_errors", "System calls that returned an error." },
	[CALL_ON_CPU] = { "syscall_cpu_seconds", "Time on a CPU in system calls." },
	[CALL_BLOCKED] = { "syscall_blocked_seconds", "Time off the CPU in system calls." },
	[CALL_RUNNABLE] = { "syscall_runnable_seconds", "Part of that spent waiting for a CPU." },
	[CALL_BYTES] = { "syscall_bytes", "Bytes that system calls moved." },
	[MODE_SAMPLES] = { "mode_samples", "Samples in the kernel, in user mode and while idle." },
	[MODE_SECONDS] = { "mode_seconds", "Time that the samples in each mode stand for." },
	[MODE_EVENTS] = { "mode_events", "Events that the samples in each mode stand for." },
	[LOST_SAMPLES] = { "lost_samples", "Samples that are in no row." },
	[COVERAGE] = { "coverage_ratio", "Part of the events that the kernel sampled at all." },
	[DURATION] = { "duration_seconds", "Length of the run or interval that the others cover." },
	[END] = { "end_timestamp_seconds", "When that run or interval ended." },
};

/* The lines of each metric, which must stand together. */
struct page {
	struct buffer lines[METRICS];
	size_t top;
};

static void add_series(struct page *page, enum metric metric, const char *labels, double value)
{
	buffer_printf(&page->lines[metric], "ktally_%s%s%s%s %.15g\n", metrics[metric].name,
		      *labels ? "{" : "", labels, *labels ? "}" : "", value);
}

/* The value must be printable already. */
static void add_label(struct buffer *labels, const char *name, const char *value)
{
	buffer_printf(labels, "%s%s=\"", labels->len ? "," : "", name);
	for (; *value; value++) {
		if (*value == '"' || *value == '\\')
			buffer_putc(labels, '\\');
		buffer_putc(labels, *value);
	}
	buffer_putc(labels, '"');
}

static void add_title(struct buffer *labels, const struct table_spec *spec)
{
	AUTO_BUFFER struct buffer title = {};

	buffer_add_printable(&title, spec_title(spec));
	add_label(labels, spec->role == ROLE_AGGREGATION ? "aggregation" : "event",
		  buffer_text(&title));
}

/* A key in D may be any expression. With a NULL `key`, these are the labels of [other]. */
static char *labels_of(const struct table_spec *spec, size_t keys, const union cell *key)
{
	struct buffer labels = {};

	add_title(&labels, spec);
	for (size_t i = 0; i < keys; i++) {
		enum key_kind kind = spec->schema.kinds[i];
		const char *name = spec_key_name(spec, i);
		AUTO_FREE char *numbered = text_format("key_%zu", i + 1);
		AUTO_BUFFER struct buffer value = {};
		bool is_plain = strspn(name, LOWER_CASE) &&
				!name[strspn(name, LOWER_CASE "0123456789")] &&
				strcmp(name, "aggregation") != 0;

		if (!key)
			buffer_puts(&value, MARKER_OTHER);
		else if (key_info(kind)->type == CELL_STACK)
			format_joined(&value, key[i].stack, FRAMES_IN_LABEL, DETAIL_FUNCTION);
		else
			format_cell(&value, kind, key[i], STYLE_BARE);
		add_label(&labels, is_plain ? name : numbered, buffer_text(&value));
	}
	return buffer_take(&labels);
}

/* Two series with the same labels would spoil the whole file, so rows are summed by their labels. */
static struct table *new_labelled(struct profile *scratch, enum measure measure)
{
	return profile_add_table(scratch, &(struct table_spec){ .event = "",
								.measure = measure,
								.schema = { 1, { KEY_TEXT } } });
}

static void add_labelled(struct table *table, const char *labels, const struct totals *totals)
{
	table_add(table, &(union cell){ .text = profile_text(table->profile, labels) }, totals);
}

/* Keeps the heaviest rows. A task may call itself "[other]": it then joins the rest. */
static struct table *keep_top(const struct table *all, size_t top, const char *other)
{
	struct table *kept = new_labelled(all->profile, all->spec.measure);

	table_for_each_ranked(at, all, top)
		add_labelled(kept, at.row.key ? at.row.key[0].text : other, &at.row.totals);
	return kept;
}

static double seconds(int64_t ns)
{
	return (double)ns / NS_PER_S;
}

static void add_row(struct page *page, const struct table_spec *spec, const struct row *row)
{
	const struct totals *totals = &row->totals;
	const char *labels = row->key[0].text;

	if (spec->role == ROLE_AGGREGATION) {
		add_series(page, VALUE, labels,
			   spec->measure == MEASURE_HISTOGRAM ?
				   (double)totals->count :
				   (double)totals_value(totals, spec->measure));
		return;
	}
	add_series(page, SAMPLES, labels, (double)totals->count);
	if (spec->unit == UNIT_NANOSECONDS)
		add_series(page, SECONDS, labels, seconds(totals->sum));
	else
		add_series(page, EVENTS, labels, (double)totals->sum);
}

static void add_rows(struct page *page, const struct table *table)
{
	const struct table_spec *spec = &table->spec;
	AUTO(profile_guard) struct profile *scratch = profile_new(&(struct origin){});
	AUTO_FREE char *other = labels_of(spec, spec->schema.count, NULL);
	struct table *labelled = new_labelled(scratch, spec->measure);

	vec_for_each(row, &table->rows) {
		AUTO_FREE char *labels = labels_of(spec, spec->schema.count, (*row)->key);

		add_labelled(labelled, labels, &(*row)->totals);
	}
	labelled = keep_top(labelled, page->top, other);
	vec_for_each(row, &labelled->rows)
		add_row(page, spec, *row);
}

static void add_count(struct page *page, enum metric metric, const struct table_spec *spec,
		      const char *name, const char *value, double count)
{
	AUTO_BUFFER struct buffer labels = {};

	add_title(&labels, spec);
	add_label(&labels, name, value);
	add_series(page, metric, labels.text, count);
}

static void add_modes(struct page *page, enum metric metric, const struct table_spec *spec,
		      const struct modes *modes)
{
	double unit = metric == MODE_SECONDS ? NS_PER_S : 1;

	add_count(page, metric, spec, "mode", "kernel", (double)modes->kernel / unit);
	add_count(page, metric, spec, "mode", "user", (double)modes->user / unit);
	add_count(page, metric, spec, "mode", "idle", (double)modes->idle / unit);
}

static void add_accounts(struct page *page, const struct table *table)
{
	const struct accounts *accounts = &table->accounts;
	const struct table_spec *spec = &table->spec;
	AUTO_FREE char *title = labels_of(spec, 0, NULL);

	if (spec->measure == MEASURE_SAMPLES &&
	    (accounts_samples(accounts, spec) || !table->rows.len)) {
		add_modes(page, MODE_SAMPLES, spec, &accounts->samples);
		add_modes(page, spec->unit == UNIT_NANOSECONDS ? MODE_SECONDS : MODE_EVENTS, spec,
			  &accounts->weights);
	}
	for (enum loss loss = 0; loss < LOSS_KINDS; loss++)
		add_count(page, LOST_SAMPLES, spec, "cause", loss_info(loss)->name,
			  (double)accounts->lost[loss]);
	if (coverage_ratio(&accounts->coverage) >= 0)
		add_series(page, COVERAGE, title, coverage_ratio(&accounts->coverage));
}

static struct page begin_page(const struct report_options *options)
{
	size_t top = options->top == TOP_DEFAULT ? USUAL_ROWS : options->top;

	return (struct page){ .top = top && top < MOST_ROWS ? top : MOST_ROWS };
}

static void end_page(struct page *page, FILE *out, const struct origin *origin)
{
	if (origin->start_ns) {
		add_series(page, DURATION, "", seconds((int64_t)origin->duration_ns));
		add_series(page, END, "",
			   seconds((int64_t)(origin->start_ns + origin->duration_ns)));
	}
	for (enum metric metric = 0; metric < METRICS; metric++) {
		if (page->lines[metric].len)
			fprintf(out, "# HELP ktally_%s %s\n# TYPE ktally_%s gauge\n",
				metrics[metric].name, metrics[metric].help, metrics[metric].name);
		flush_text(out, &page->lines[metric]);
		buffer_release(&page->lines[metric]);
	}
}

void prometheus_write(FILE *out, const struct profile *profile,
		      const struct report_options *options)
{
	struct page page = begin_page(options);

	vec_for_each(table, &profile->tables) {
		add_rows(&page, *table);
		add_accounts(&page, *table);
	}
	end_page(&page, out, &profile->origin);
}

void prometheus_write_calls(FILE *out, const struct profile *profile,
			    const struct report_options *options)
{
	const struct table_spec *spec = &profile_table(profile, ROLE_CALL_TIMES)->spec;
	AUTO(profile_guard) struct profile *scratch = profile_new(&(struct origin){});
	struct table *times = new_labelled(scratch, MEASURE_COUNT);
	struct table *errors = new_labelled(scratch, MEASURE_COUNT);
	AUTO(calls_release) struct calls calls = {};
	struct page page = begin_page(options);

	calls_summarize(profile, SLEEPERS_AMONG_CALLS, &calls);
	calls_keep_top(&calls, &calls.calls, page.top);
	for (size_t i = 0; i < calls.calls.len; i++) {
		const struct call *call = calls.calls.at[i];
		AUTO_FREE char *labels = labels_of(spec, calls.schema.count, call->key);

		add_labelled(times, labels,
			     &(struct totals){ .count = call->calls,
					       .sum = call->on_cpu_ns,
					       .second_sum = call->blocked_ns,
					       .third_sum = call->runnable_ns,
					       .fourth_sum = call->bytes });
		add_labelled(errors, labels, &(struct totals){ .count = call->errors });
	}
	for (size_t i = 0; i < times->rows.len; i++) {
		const struct totals *totals = &times->rows.at[i]->totals;
		const char *labels = times->rows.at[i]->key[0].text;

		add_series(&page, CALLS, labels, (double)totals->count);
		add_series(&page, CALL_ERRORS, labels, (double)errors->rows.at[i]->totals.count);
		add_series(&page, CALL_ON_CPU, labels, seconds(totals->sum));
		add_series(&page, CALL_BLOCKED, labels, seconds(totals->second_sum));
		if (!calls.splits_blocked)
			continue;
		add_series(&page, CALL_RUNNABLE, labels, seconds(totals->third_sum));
		add_series(&page, CALL_BYTES, labels, (double)totals->fourth_sum);
	}
	add_accounts(&page, profile_table(profile, ROLE_CALL_TIMES));
	add_accounts(&page, profile_table(profile, ROLE_CALL_FUNCTIONS));
	end_page(&page, out, &profile->origin);
}
