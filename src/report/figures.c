// SPDX-License-Identifier: MIT
/* The numbers of a row of text: samples, share and estimated events, for each event in turn. */
#include "internal.h"

#include <string.h>

#define SAMPLES_WIDTH 10
#define STACK_SAMPLES_WIDTH 17 /* ends under the frames, as in DTrace */
#define SHARE_WIDTH 7
#define EVENTS_WIDTH 14
#define RATE_WIDTH 10

bool counts_cycles(const char *event)
{
	static const char *const names[] = { "cycles", "cpu-cycles", "cpu_cycles", "CPU_CYCLES",
					     NULL };
	const char *slash = strchr(event, '/');
	const char *start = slash ? slash + 1 : event;
	AUTO_FREE char *name = text_copy_part(start, strcspn(start, ":/"));

	return text_is_one_of(name, names);
}

void figures_init(struct figures *figures, struct table *const *tables, size_t count, bool color)
{
	*figures = (struct figures){ tables, count, .cycles = count, .color = color };
	for (size_t i = count; i--;) {
		if (counts_cycles(tables[i]->spec.event))
			figures->cycles = i;
	}
}

/* Where each sample is one event, the estimate would only repeat the count. */
static bool has_estimate(const struct table *table)
{
	return table->spec.measure == MEASURE_SAMPLES && table->spec.unit == UNIT_COUNT &&
	       (table->spec.frequency || table->spec.period > 1) &&
	       (uint64_t)table->totals.sum != table->totals.count;
}

static bool has_rate(const struct figures *figures, size_t index)
{
	const struct table_spec *spec = &figures->tables[index]->spec;

	return figures->cycles < figures->count && spec->measure == MEASURE_SAMPLES &&
	       spec->unit == UNIT_COUNT && !counts_cycles(spec->event);
}

/* A counter that took turns with others saw only its part of the events. */
double table_estimate(const struct table *table, const struct totals *totals)
{
	const struct coverage *coverage = &table->accounts.coverage;
	double scale = 1;

	if (coverage->running_ns)
		scale = (double)coverage->enabled_ns / (double)coverage->running_ns;
	return (double)totals->sum * scale;
}

static char *format_rate(const struct figures *figures, size_t index, const struct totals *totals)
{
	double cycles = table_estimate(figures->tables[figures->cycles], &totals[figures->cycles]);

	if (cycles <= 0)
		return text_copy("-");
	return text_format("%.3f",
			   1000 * table_estimate(figures->tables[index], &totals[index]) / cycles);
}

static int columns_width(const struct figures *figures, size_t index)
{
	return SAMPLES_WIDTH + SHARE_WIDTH + EVENTS_WIDTH * has_estimate(figures->tables[index]) +
	       RATE_WIDTH * has_rate(figures, index);
}

/* The column of samples grows until the event's name fits above its columns. */
static int samples_width(const struct figures *figures, size_t index)
{
	AUTO_BUFFER struct buffer name = {};
	int lack;

	buffer_add_printable(&name, figures->tables[index]->spec.event);
	lack = (int)text_width(buffer_text(&name)) + 2 - columns_width(figures, index);
	return SAMPLES_WIDTH + (figures->count > 1 ? MAX(lack, 0) : 0);
}

void figures_add_events(const struct figures *figures, struct buffer *text)
{
	for (size_t i = 0; i < figures->count; i++) {
		int width = columns_width(figures, i) - SAMPLES_WIDTH + samples_width(figures, i);
		AUTO_BUFFER struct buffer name = {};

		buffer_add_printable(&name, figures->tables[i]->spec.event);
		buffer_printf(text, "%*s%s", width - (int)text_width(buffer_text(&name)), "",
			      buffer_text(&name));
	}
	buffer_putc(text, '\n');
}

void figures_add_headings(const struct figures *figures, struct buffer *text)
{
	for (size_t i = 0; i < figures->count; i++) {
		buffer_printf(text, "%*s%*s", samples_width(figures, i),
			      measure_name(figures->tables[i]->spec.measure), SHARE_WIDTH,
			      measure_adds_up(figures->tables[i]->spec.measure) ? "share" : "");
		if (has_estimate(figures->tables[i]))
			buffer_printf(text, "%*s", EVENTS_WIDTH, "events");
		if (has_rate(figures, i))
			buffer_printf(text, "%*s", RATE_WIDTH, "/kcycle");
	}
	buffer_putc(text, '\n');
}

static void add_samples(const struct figures *figures, size_t index, const struct totals *totals,
			int width, struct buffer *text)
{
	const struct table *table = figures->tables[index];
	AUTO_BUFFER struct buffer amount = {};

	report_amount(&amount, totals, table->spec.measure);
	buffer_printf(text, "%s%s%*s", figures->color ? ANSI_BOLD : "",
		      width && amount.len >= (size_t)width ? " " : "", width, amount.text);
	if (measure_adds_up(table->spec.measure))
		buffer_printf(text, " %5.1f%%", 100 * table_share(table, totals));
	buffer_puts(text, figures->color ? ANSI_PLAIN : "");
}

void figures_add_columns(const struct figures *figures, const struct totals *totals,
			 struct buffer *text)
{
	for (size_t i = 0; i < figures->count; i++) {
		const struct table *table = figures->tables[i];
		AUTO_FREE char *rate =
			has_rate(figures, i) ? format_rate(figures, i, totals) : NULL;

		add_samples(figures, i, &totals[i], samples_width(figures, i), text);
		if (has_estimate(table))
			buffer_printf(text, " %*.0f", EVENTS_WIDTH - 1,
				      table_estimate(table, &totals[i]));
		if (rate)
			buffer_printf(text, " %*s", RATE_WIDTH - 1, rate);
	}
	buffer_putc(text, '\n');
}

void figures_add_labelled(const struct figures *figures, const struct totals *totals,
			  struct buffer *text)
{
	for (size_t i = 0; i < figures->count; i++) {
		const struct table *table = figures->tables[i];
		AUTO_FREE char *rate =
			has_rate(figures, i) ? format_rate(figures, i, totals) : NULL;

		buffer_puts(text, i ? "  |  " : "");
		add_samples(figures, i, &totals[i], i ? 0 : STACK_SAMPLES_WIDTH, text);
		if (has_estimate(table))
			buffer_printf(text, "  ~%.0f", table_estimate(table, &totals[i]));
		if (has_estimate(table) || figures->count > 1) {
			buffer_putc(text, ' ');
			buffer_add_printable(text, table->spec.event);
		}
		if (rate)
			buffer_printf(text, ", %s/kcycle", rate);
	}
	buffer_putc(text, '\n');
}
