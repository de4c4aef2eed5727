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
	struct printout *printout;
	VEC(struct line) lines;
	bool has_heading;

	struct profile *held;
	uint64_t held_for_ns; /* the time of the firing that it was brought up to date for */
	int64_t divisors[KT_MAX_AGGREGATIONS];
	bool was_printed[KT_MAX_AGGREGATIONS];
	struct digest digest;
};

struct consumer *consumer_new(const struct script *script, struct session *session,
			      const struct consumer_hooks *hooks, struct printout *printout)
{
	struct consumer *consumer = NEW(struct consumer);

	*consumer = (struct consumer){ script, session, *hooks, .printout = printout };
	return consumer;
}

void consumer_free(struct consumer *consumer)
{
	if (!consumer)
		return;
	vec_for_each(line, &consumer->lines)
		buffer_release(&line->text);
	vec_release(&consumer->lines);
	profile_free(consumer->held);
	digest_release(&consumer->digest);
	free(consumer);
}

/* The old rows go into the new profile, so that what was truncated takes up no memory. */
static void take_in_counts(struct consumer *consumer)
{
	struct profile *fresh = session_take_profile(consumer->session), *old = consumer->held;

	consumer->hooks.account(consumer->hooks.context, fresh);
	if (consumer->hooks.wants_tables)
		digest_add(&consumer->digest, fresh);
	for (size_t i = 0; old && i < old->tables.len; i++)
		table_absorb(fresh->tables.at[i], old->tables.at[i]);
	profile_free(old);
	consumer->held = fresh;
}

static void add_copy(struct consumer *consumer, struct profile **to, size_t index)
{
	const struct table *table = consumer->held->tables.at[index];
	struct table *copy;

	*to = *to ?: profile_new(&consumer->held->origin);
	copy = profile_add_table(*to, &table->spec);
	table_absorb(copy, table);
	if (consumer->divisors[index])
		table_divide(copy, consumer->divisors[index]);
}

static void print_aggregations(struct consumer *consumer, const size_t *indexes, size_t count,
			       const struct conversion *format, struct buffer *text)
{
	const struct settings *settings = &consumer->script->settings;
	AUTO(profile_guard) struct profile *copy = NULL;
	AUTO(profile_guard) struct profile *lined = NULL;
	AUTO(profile_guard) struct profile *shown = NULL;

	for (size_t i = 0; i < count; i++) {
		if (consumer->hooks.wants_tables)
			digest_print(&consumer->digest, indexes[i], consumer->divisors[indexes[i]]);
		if (consumer->hooks.wants_layout)
			add_copy(consumer, &copy, indexes[i]);
	}
	if (!copy)
		return;
	lined = consumer->hooks.add_lines(consumer->hooks.context, copy);
	shown = profile_reduce(lined ?: copy, format ? DETAIL_ADDRESS : DETAIL_OFFSET);
	if (format)
		print_tables(text, format, shown, settings);
	for (size_t i = 0; !format && i < count; i++)
		dtrace_add_table(text, shown->tables.at[i], &settings->layout);
}

static void do_printa(struct consumer *consumer, const struct node *call, struct buffer *text)
{
	size_t indexes[MAX_KEYS], count = 0;

	for (size_t i = call->format != NULL; i < call->count; i++) {
		indexes[count] = call->operands[i]->aggregation->index;
		consumer->was_printed[indexes[count++]] = true;
	}
	if (!call->format && consumer->hooks.wants_layout)
		buffer_putc(text, '\n');
	print_aggregations(consumer, indexes, count, call->format, text);
}

static void do_normalize(struct consumer *consumer, const struct node *call, int64_t divisor)
{
	const struct aggregation *aggregation = call->operands[0]->aggregation;

	if (divisor > 0)
		consumer->divisors[aggregation->index] = divisor;
	else
		log_say(consumer->script->request.log, LOG_WARNING,
			"normalize(%s) was given %lld, and so did nothing: it needs 1 or more",
			aggregation->name, (long long)divisor);
}

static void discard(struct table *table, enum function_kind kind, int64_t keep)
{
	if (kind == FUNCTION_TRUNC)
		table_truncate(table, keep);
	else
		table_clear(table);
}

static void do_discard(struct consumer *consumer, size_t index, enum function_kind kind,
		       int64_t keep)
{
	discard(consumer->held->tables.at[index], kind, keep);
	if (consumer->hooks.wants_tables)
		discard(consumer->digest.waiting->tables.at[index], kind, keep);
}

static struct error *act_on_aggregation(struct consumer *consumer, const struct node *call,
					const struct record *record, struct buffer *text)
{
	enum function_kind kind = call->function->kind;
	int64_t amount = kind != FUNCTION_PRINTA && call->count > 1 ? record->cells[0].number : 0;
	size_t index = kind == FUNCTION_PRINTA ? 0 : call->operands[0]->aggregation->index;

	if (!consumer->held || consumer->held_for_ns != record->time_ns) {
		TRY(session_update(consumer->session));
		take_in_counts(consumer);
		consumer->held_for_ns = record->time_ns;
	}
	if (kind == FUNCTION_PRINTA)
		do_printa(consumer, call, text);
	else if (kind == FUNCTION_NORMALIZE)
		do_normalize(consumer, call, amount);
	else if (kind == FUNCTION_DENORMALIZE)
		consumer->divisors[index] = 0;
	else
		do_discard(consumer, index, kind, amount);
	return NULL;
}

static struct error *act(struct consumer *consumer, const struct action *action,
			 const struct record *record, struct buffer *text)
{
	const struct settings *settings = &consumer->script->settings;
	const struct node *call = action->node;
	struct print_arguments arguments = { record->statement->schema.kinds, action->sizes,
					     record->cells, .layout = &settings->layout };

	if (call->function->kind >= FUNCTION_PRINTA)
		return act_on_aggregation(consumer, call, record, text);
	if (call->function->kind == FUNCTION_EXIT) {
		consumer->printout->has_exited = true;
		consumer->printout->status = (uint8_t)record->cells[0].number;
	} else if (call->function->kind == FUNCTION_PRINTF) {
		print_formatted(text, call->format, &arguments);
	} else {
		print_traced(text, &arguments, settings->quiet);
	}
	return NULL;
}

static bool names_firings(const struct consumer *consumer)
{
	return !consumer->script->settings.quiet && consumer->hooks.wants_layout;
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
	int64_t syscall = 0;

	close_line(consumer, line); /* a fault or a drop may have cut the last one short */
	if (!names_firings(consumer))
		return;
	if (action->ends_with_syscall) {
		syscall = record->cells[record->statement->schema.count - 1].number;
		syscall_format(syscall, &name);
	}
	buffer_printf(&name, ":%s", consumer->script->probes[action->probe].name);
	dtrace_add_firing(&line->text, record->cpu,
			  probe_id(consumer->script, action->probe, syscall), name.text);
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

static void close_lines(struct consumer *consumer)
{
	vec_for_each(line, &consumer->lines)
		close_line(consumer, line);
}

struct error *consumer_read(struct consumer *consumer)
{
	struct record record;

	for (int i = 0; i < RECORDS_AT_A_TIME && session_next_record(consumer->session, &record);
	     i++) {
		const struct action *action = record.statement->owner;
		struct line *line = line_of(consumer, action->probe, record.cpu);

		if (action->opens_line)
			open_line(consumer, line, &record);
		line->is_open = true;
		if (action->node)
			TRY(act(consumer, action, &record, &line->text));
		if (action->closes_line)
			close_line(consumer, line);
	}
	return NULL;
}

void consumer_print_rest(struct consumer *consumer, bool then_empties)
{
	struct buffer *text = &consumer->printout->text;

	close_lines(consumer);
	take_in_counts(consumer);
	if (consumer->hooks.wants_layout)
		buffer_putc(text, '\n');
	for (size_t i = 0; i < consumer->held->tables.len; i++) {
		if (!consumer->was_printed[i]) {
			print_aggregations(consumer, &i, 1, NULL, text);
			if (then_empties)
				table_truncate(consumer->held->tables.at[i], 0);
		} else if (consumer->hooks.wants_tables) {
			digest_print(&consumer->digest, i, consumer->divisors[i]);
		}
	}
}

struct profile *consumer_take_report(struct consumer *consumer)
{
	return digest_take(&consumer->digest, consumer->script);
}
