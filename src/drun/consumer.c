// SPDX-License-Identifier: MIT
/*
 * Acts on a script's records. The aggregations are held here, and take in the kernel's new counts
 * only between firings: what arrives between a printa() and its trunc() is kept for the next.
 */
#include "internal.h"

#include <stdlib.h>

#define RECORDS_AT_A_TIME 4096

/* What a clause has printed so far. Records of other CPUs and probes may come between its own. */
struct line {
	size_t probe;
	unsigned int cpu;
	struct buffer text;
	bool is_open;
};

struct consumer {
	const struct script *script;
	struct session *session;
	struct consumer_hooks hooks;
	const struct script_settings *settings;
	struct printout *printout;
	VEC(struct line) lines;
	bool has_heading;

	/*
	 * DTrace's layout prints running totals. Other formats get each count once, so it moves on
	 * from `unreported` to `report`. Only a run with outputs of both kinds holds a count twice.
	 */
	struct profile *totals, *unreported;
	struct profile *report; /* NULL until an aggregation is printed */
	uint64_t updated_for_ns; /* the time of the firing that last took in counts */
	int64_t divisors[KT_MAX_AGGREGATIONS]; /* from normalize(), or 0 */
	int64_t report_divisors[KT_MAX_AGGREGATIONS]; /* as they were when each was printed */
	bool was_printed[KT_MAX_AGGREGATIONS];
};

struct consumer *consumer_new(const struct script *script, struct session *session,
			      const struct consumer_hooks *hooks, struct printout *printout)
{
	struct consumer *consumer = NEW(struct consumer);

	*consumer = (struct consumer){ script, session, *hooks, script_settings(script),
				       .printout = printout };
	return consumer;
}

void consumer_free(struct consumer *consumer)
{
	if (!consumer)
		return;
	vec_for_each(line, &consumer->lines)
		buffer_release(&line->text);
	vec_release(&consumer->lines);
	profile_free(consumer->totals);
	profile_free(consumer->unreported);
	profile_free(consumer->report);
	free(consumer);
}

/* The old rows go into the new profile, so that what was truncated takes up no memory. */
static void carry_over(struct profile **held, struct profile *fresh)
{
	AUTO(profile_guard) struct profile *old = *held;

	*held = fresh;
	if (!old)
		return;
	fresh->origin.start_ns = old->origin.start_ns;
	fresh->origin.duration_ns += old->origin.duration_ns;
	for (size_t i = 0; i < old->tables.len; i++)
		table_absorb(fresh->tables.at[i], old->tables.at[i]);
}

static void take_in_counts(struct consumer *consumer)
{
	const struct consumer_hooks *hooks = &consumer->hooks;
	struct profile *fresh = session_take_profile(consumer->session);

	hooks->account(hooks->context, fresh);
	if (hooks->wants_layout && hooks->wants_tables)
		carry_over(&consumer->unreported, profile_copy(fresh));
	carry_over(hooks->wants_layout ? &consumer->totals : &consumer->unreported, fresh);
}

static const struct profile *aggregations_of(const struct consumer *consumer)
{
	return consumer->totals ?: consumer->unreported;
}

/* Each report has every aggregation, so that reports add up as intervals do. */
static void move_to_report(struct consumer *consumer, size_t index)
{
	const struct profile *from = consumer->unreported;

	if (!consumer->hooks.wants_tables)
		return;
	if (!consumer->report) {
		consumer->report = profile_new(&from->origin);
		vec_for_each(table, &from->tables)
			profile_add_table(consumer->report, &(*table)->spec);
	}
	table_absorb(consumer->report->tables.at[index], from->tables.at[index]);
	table_truncate(from->tables.at[index], 0);
	consumer->report_divisors[index] = consumer->divisors[index];
}

/* It prints a copy, which it can divide and give lines. */
static void print_aggregations(struct consumer *consumer, const size_t *indexes, size_t count,
			       const struct conversion *format, struct buffer *text)
{
	AUTO(profile_guard) struct profile *copy = profile_new(&consumer->totals->origin);
	AUTO(profile_guard) struct profile *lined = NULL;
	AUTO(profile_guard) struct profile *shown = NULL;

	for (size_t i = 0; i < count; i++) {
		const struct table *table = consumer->totals->tables.at[indexes[i]];

		table_absorb(profile_add_table(copy, &table->spec), table);
		if (consumer->divisors[indexes[i]])
			table_divide(copy->tables.at[i], consumer->divisors[indexes[i]]);
	}
	lined = consumer->hooks.add_lines(consumer->hooks.context, copy);
	shown = profile_reduce(lined ?: copy, format ? DETAIL_ADDRESS : DETAIL_OFFSET);
	if (format)
		print_tables(text, format, shown, consumer->settings);
	for (size_t i = 0; !format && i < count; i++)
		dtrace_add_table(text, shown->tables.at[i], &consumer->settings->layout);
}

static void do_printa(struct consumer *consumer, const struct action *action, struct buffer *text)
{
	for (size_t i = 0; i < action->aggregation_count; i++) {
		consumer->was_printed[action->aggregations[i]] = true;
		move_to_report(consumer, action->aggregations[i]);
	}
	if (!consumer->totals)
		return;
	if (!action->format)
		buffer_putc(text, '\n');
	print_aggregations(consumer, action->aggregations, action->aggregation_count,
			   action->format, text);
}

static void do_normalize(struct consumer *consumer, size_t index, int64_t divisor)
{
	if (divisor > 0)
		consumer->divisors[index] = divisor;
	else
		log_say(consumer->settings->log, LOG_WARNING,
			"normalize(%s) was given %lld, and so did nothing: it needs 1 or more",
			aggregations_of(consumer)->tables.at[index]->spec.name, (long long)divisor);
}

static void discard(struct profile *held, size_t index, enum function_kind kind, int64_t keep)
{
	if (held && kind == FUNCTION_TRUNC)
		table_truncate(held->tables.at[index], keep);
	else if (held)
		table_clear(held->tables.at[index]);
}

static struct error *act_on_aggregation(struct consumer *consumer, const struct action *action,
					const struct record *record, struct buffer *text)
{
	bool has_amount = record->statement->schema.count > action->ends_with_which;
	int64_t amount = has_amount ? record->cells[0].number : 0;
	size_t index = action->aggregations[0];

	if (!aggregations_of(consumer) || consumer->updated_for_ns != record->time_ns) {
		TRY(session_update(consumer->session));
		take_in_counts(consumer);
		consumer->updated_for_ns = record->time_ns;
	}
	if (action->kind == FUNCTION_PRINTA) {
		do_printa(consumer, action, text);
	} else if (action->kind == FUNCTION_NORMALIZE) {
		do_normalize(consumer, index, amount);
	} else if (action->kind == FUNCTION_DENORMALIZE) {
		consumer->divisors[index] = 0;
	} else {
		discard(consumer->totals, index, action->kind, amount);
		discard(consumer->unreported, index, action->kind, amount);
	}
	return NULL;
}

static struct error *act(struct consumer *consumer, const struct action *action,
			 const struct record *record, struct buffer *text)
{
	struct print_arguments arguments = { record->statement->schema.kinds,
					     action->sizes,
					     record->cells,
					     .unsigned_cells = action->unsigned_cells,
					     .task_name_cells = action->task_name_cells,
					     .layout = &consumer->settings->layout };

	if (action->kind >= FUNCTION_PRINTA)
		return act_on_aggregation(consumer, action, record, text);
	if (action->kind == FUNCTION_EXIT) {
		consumer->printout->has_exited = true;
		consumer->printout->status = (uint8_t)record->cells[0].number;
	} else if (action->kind == FUNCTION_PRINTF) {
		print_formatted(text, action->format, &arguments);
	} else if (action->kind != FUNCTION_NONE) {
		print_traced(text, &arguments, consumer->settings->quiet);
	}
	return NULL;
}

static bool names_firings(const struct consumer *consumer)
{
	return !consumer->settings->quiet && consumer->hooks.wants_layout;
}

static void close_line(struct consumer *consumer, struct line *line)
{
	struct buffer *out = &consumer->printout->text;

	if (!line->is_open)
		return;
	if (names_firings(consumer) && !consumer->has_heading)
		dtrace_add_heading(out);
	consumer->has_heading = true;
	buffer_puts(out, buffer_text(&line->text));
	if (names_firings(consumer))
		buffer_putc(out, '\n');
	buffer_truncate(&line->text, 0);
	line->is_open = false;
}

static void open_line(struct consumer *consumer, struct line *line, const struct record *record)
{
	const struct action *action = record->statement->owner;
	AUTO_BUFFER struct buffer name = {};
	size_t cells = record->statement->schema.count;
	unsigned int id;

	close_line(consumer, line); /* a drop may have cut the last one short */
	if (!names_firings(consumer))
		return;
	id = script_name_firing(consumer->script, action,
				action->ends_with_which ? record->cells[cells - 1].number : 0,
				&name);
	dtrace_add_firing(&line->text, record->cpu, id, name.text);
}

static struct line *line_of(struct consumer *consumer, size_t probe, unsigned int cpu)
{
	struct line *unused = NULL;

	vec_for_each(line, &consumer->lines) {
		if (!line->is_open)
			unused = line;
		else if (line->probe == probe && line->cpu == cpu)
			return line;
	}
	unused = unused ?: vec_push(&consumer->lines, (struct line){});
	unused->probe = probe;
	unused->cpu = cpu;
	return unused;
}

struct error *consumer_read(struct consumer *consumer)
{
	struct record record;

	for (int i = 0; i < RECORDS_AT_A_TIME && session_next_record(consumer->session, &record);
	     i++) {
		const struct action *action = record.statement->owner;
		struct line *line = line_of(consumer, action->probe, record.cpu);

		if (record.is_cut) {
			close_line(consumer, line);
			continue;
		}
		if (action->opens_line)
			open_line(consumer, line, &record);
		line->is_open = true;
		TRY(act(consumer, action, &record, &line->text));
		if (action->closes_line)
			close_line(consumer, line);
	}
	return NULL;
}

void consumer_print_rest(struct consumer *consumer, bool then_empties)
{
	struct buffer *text = &consumer->printout->text;

	vec_for_each(line, &consumer->lines)
		close_line(consumer, line);
	take_in_counts(consumer);
	if (consumer->totals)
		buffer_putc(text, '\n');
	for (size_t i = 0; i < aggregations_of(consumer)->tables.len; i++) {
		move_to_report(consumer, i);
		if (!consumer->totals || consumer->was_printed[i])
			continue;
		print_aggregations(consumer, &i, 1, NULL, text);
		if (then_empties)
			table_truncate(consumer->totals->tables.at[i], 0);
	}
}

struct profile *consumer_take_report(struct consumer *consumer)
{
	struct profile *report = consumer->report, *rest = consumer->unreported;

	if (!report)
		return NULL;
	/* An aggregation that is normalized waits until it is printed, when its divisor is known. */
	for (size_t i = 0; i < report->tables.len; i++) {
		if (consumer->settings->normalized >> i & 1)
			table_divide(report->tables.at[i], consumer->report_divisors[i] ?: 1);
		else
			move_to_report(consumer, i);
	}
	report->origin.duration_ns = rest->origin.duration_ns;
	rest->origin.start_ns += rest->origin.duration_ns;
	rest->origin.duration_ns = 0;
	return TAKE(consumer->report);
}
