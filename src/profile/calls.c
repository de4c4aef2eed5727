// SPDX-License-Identifier: MIT
#include "calls.h"
#include "internal.h"

#include <stdlib.h>
#include <string.h>

#define LARGEST_ERRNO 4095

size_t calls_count_without_cycles(size_t table_count)
{
	return table_count < CALLS_TABLES ? CALLS_STACKS : CALLS_TABLES;
}

size_t calls_best_table(size_t table_count, enum calls_table which)
{
	size_t of_cycles = calls_count_without_cycles(table_count) + which - CALLS_FUNCTIONS;
	bool is_sampled = which == CALLS_FUNCTIONS || which == CALLS_STACKS;

	return is_sampled && of_cycles < table_count ? of_cycles : which;
}

static enum key_kind last_key_of(size_t table_count, size_t table)
{
	static const enum key_kind last_keys[] = { KEY_BUCKET, KEY_FUNC, KEY_STACK, KEY_USTACK };
	size_t first_of_cycles = calls_count_without_cycles(table_count);

	return last_keys[table < first_of_cycles ? table :
						   table - first_of_cycles + CALLS_FUNCTIONS];
}

bool profile_has_calls(const struct profile *profile)
{
	size_t count = profile->tables.len, plain = calls_count_without_cycles(count);
	const struct schema *first;

	/* Half of the plain tables are of the clock, and those may come again, of cycles. */
	if (count != plain && count != plain + plain / 2)
		return false;
	first = &profile->tables.at[0]->spec.schema;
	if (profile->tables.at[0]->spec.name ||
	    !profile->tables.at[CALLS_FUNCTIONS]->spec.is_clock || first->count < 3 ||
	    first->kinds[first->count - 3] != KEY_SYSCALL ||
	    first->kinds[first->count - 2] != KEY_ERRNO)
		return false;
	for (size_t i = 0; i < first->count; i++) {
		if (key_info(first->kinds[i])->type > CELL_TEXT)
			return false;
	}
	for (size_t i = 0; i < profile->tables.len; i++) {
		const struct schema *schema = &profile->tables.at[i]->spec.schema;

		if (schema->count != first->count - (i > 0) ||
		    schema->kinds[schema->count - 1] != last_key_of(count, i) ||
		    memcmp(schema->kinds, first->kinds,
			   (first->count - 2) * sizeof(first->kinds[0])) != 0)
			return false;
	}
	return true;
}

struct call_key {
	const union cell *cells;
	size_t size;
};

static bool same_call(const void *item, const void *key)
{
	const struct call_key *wanted = key;

	return !memcmp(((const struct call *)item)->key, wanted->cells, wanted->size);
}

/* One that is not there yet is added to `for_new`, unless that is NULL. */
static struct call *call_of(struct calls *calls, const struct row *row, call_list *for_new)
{
	struct call_key key = { row->key, calls->schema.count * sizeof(union cell) };
	uint64_t hash = hash_bytes(key.cells, key.size);
	struct call *call = hashset_find(&calls->index, hash, same_call, &key);

	if (call || !for_new)
		return call;
	call = ARENA_NEW(&calls->arena, struct call);
	call->key = row->key;
	call->name = row->key[calls->schema.count - 1].text ?: MARKER_UNKNOWN;
	hashset_add(&calls->index, hash, call);
	vec_push(for_new, call);
	return call;
}

/* A call that was sampled but never returned, such as exit_group, goes with the work outside. */
static void add_cpu_time(struct calls *calls, const struct row *row)
{
	const char *name = row->key[calls->schema.count - 1].text;
	bool is_user = !text_compare(name, MARKER_USER) || !text_compare(name, MARKER_GUEST);
	struct call *call =
		call_of(calls, row, is_user || calls->is_narrowed ? NULL : &calls->outside);

	if (is_user)
		calls->user_ns = add_wrapping(calls->user_ns, row->totals.sum);
	else
		calls->system_ns = add_wrapping(calls->system_ns, row->totals.sum);
	if (!text_compare(name, MARKER_TRACING))
		calls->tracing_ns = add_wrapping(calls->tracing_ns, row->totals.sum);
	if (call && !call->rows[CALLS_TIMES].len)
		call->on_cpu_ns = add_wrapping(call->on_cpu_ns, row->totals.sum);
}

static void share_out_rows(struct calls *calls, const struct profile *profile,
			   enum calls_table which)
{
	AUTO(ranking_release) struct ranking ranking = {};

	table_rank(profile->tables.at[calls_best_table(profile->tables.len, which)], 0, &ranking);
	vec_for_each(row, &ranking.rows) {
		struct call *call =
			call_of(calls, *row, which == CALLS_TIMES ? &calls->calls : NULL);

		if (call)
			vec_push(&call->rows[which], *row);
		if (call && which == CALLS_FUNCTIONS)
			totals_add(&call->sampled, &(*row)->totals);
	}
}

static int quicker_first(const void *first, const void *second)
{
	const struct row *a = *(const struct row *const *)first,
			 *b = *(const struct row *const *)second;

	ORDER_BY(COMPARE(a->totals.max, b->totals.max));
	ORDER_BY(COMPARE(a->totals.min, b->totals.min));
	return COMPARE(a->totals.count, b->totals.count);
}

static int64_t part_way(int64_t from, int64_t to, double part)
{
	double distance = ((double)to - (double)from) * part;

	return distance >= 0 && distance < 0x1p63 ? add_wrapping(from, (int64_t)distance) : to;
}

/* Within a bucket, the latencies are taken to be evenly spread between its least and greatest. */
static int64_t percentile(const struct call *call, double part)
{
	double rank = (double)call->untimed + part * (double)(call->calls - call->untimed);

	vec_for_each(row, &call->rows[CALLS_TIMES]) {
		const struct totals *totals = &(*row)->totals;

		if (totals->count && rank <= (double)totals->count)
			return part_way(totals->min, totals->max, rank / (double)totals->count);
		rank -= (double)totals->count;
	}
	return call->max_ns;
}

static void add_to_histogram(struct call *call, const struct totals *totals)
{
	int64_t from = 1LL << (63 - __builtin_clzll(totals->max));
	size_t count = call->histogram.len;

	if (count && call->histogram.at[count - 1].from_ns == from)
		call->histogram.at[count - 1].count += totals->count;
	else if (totals->count)
		vec_push(&call->histogram, (struct call_bucket){ from, totals->count });
}

/* `by_errno` is scratch space, and is left as it was found: all zeroes. */
static void count_errors(struct call *call, size_t errno_at, uint64_t *by_errno)
{
	uint64_t most = 0;

	vec_for_each(row, &call->rows[CALLS_TIMES])
		by_errno[(*row)->key[errno_at].number & LARGEST_ERRNO] += (*row)->totals.count;
	vec_for_each(row, &call->rows[CALLS_TIMES]) {
		int number = (int)((*row)->key[errno_at].number & LARGEST_ERRNO);
		uint64_t count = number ? by_errno[number] : 0;

		call->errors += count;
		if (count > most || (count == most && count && number < call->commonest_errno)) {
			most = count;
			call->commonest_errno = number;
		}
		by_errno[number] = 0;
	}
}

static void add_up_times(struct call *call)
{
	struct totals all = {};

	vec_sort(&call->rows[CALLS_TIMES], quicker_first);
	vec_for_each(row, &call->rows[CALLS_TIMES]) {
		totals_add(&all, &(*row)->totals);
		if ((*row)->totals.max > 0)
			add_to_histogram(call, &(*row)->totals);
		else
			call->untimed += (*row)->totals.count;
	}
	call->calls = all.count;
	call->on_cpu_ns = all.sum;
	call->blocked_ns = all.second_sum;
	call->max_ns = all.max;
	call->median_ns = percentile(call, 0.5);
	call->p99_ns = percentile(call, 0.99);
}

static int longer_first(const void *first, const void *second)
{
	const struct call *a = *(const struct call *const *)first,
			  *b = *(const struct call *const *)second;

	ORDER_BY(COMPARE((uint64_t)b->on_cpu_ns + b->blocked_ns,
			 (uint64_t)a->on_cpu_ns + a->blocked_ns));
	return strcmp(a->name, b->name);
}

bool calls_is_blind_spot(const struct calls *calls, const struct frame *frame)
{
	return calls->has_blind_spot && frame_enables_interrupts(frame);
}

void calls_summarize(const struct profile *profile, struct calls *calls)
{
	AUTO_FREE uint64_t *by_errno = mem_zeroed(LARGEST_ERRNO + 1, sizeof(*by_errno));
	size_t count = profile->tables.len, plain = calls_count_without_cycles(count);
	const struct table *sampled = profile->tables.at[calls_best_table(count, CALLS_FUNCTIONS)];

	*calls = (struct calls){
		.schema = profile->tables.at[CALLS_TIMES]->spec.schema,
		.is_narrowed = plain == CALLS_TABLES,
		.sampled_event = sampled->spec.event,
		/* Only x86's counters are sure to interrupt by NMI. */
		.has_blind_spot = sampled->spec.is_clock ||
				  text_compare(profile->origin.architecture, "x86_64"),
	};
	calls->schema.count -= 2;
	share_out_rows(calls, profile, CALLS_TIMES);
	vec_for_each(row, &profile->tables.at[CALLS_FUNCTIONS]->rows)
		add_cpu_time(calls, *row);
	for (size_t i = CALLS_FUNCTIONS; i < plain; i++)
		share_out_rows(calls, profile, i);
	vec_for_each(call, &calls->calls) {
		add_up_times(*call);
		count_errors(*call, calls->schema.count, by_errno);
	}
	vec_sort(&calls->calls, longer_first);
	vec_sort(&calls->outside, longer_first);
}

void call_add(struct call *sum, const struct call *more)
{
	sum->calls += more->calls;
	sum->errors += more->errors;
	sum->on_cpu_ns = add_wrapping(sum->on_cpu_ns, more->on_cpu_ns);
	sum->blocked_ns = add_wrapping(sum->blocked_ns, more->blocked_ns);
}

static void release_list(call_list *list)
{
	vec_for_each(call, list) {
		vec_release(&(*call)->histogram);
		for (size_t i = 0; i < CALLS_TABLES; i++)
			vec_release(&(*call)->rows[i]);
	}
	vec_release(list);
}

void calls_release(struct calls *calls)
{
	release_list(&calls->calls);
	release_list(&calls->outside);
	hashset_release(&calls->index);
	arena_release(&calls->arena);
}

static void add_state(struct table *table, const struct call *call, const char *state,
		      struct totals totals)
{
	const struct schema *schema = &table->spec.schema;
	union cell key[MAX_KEYS];

	for (size_t i = 0; i + 1 < schema->count; i++) {
		key[i] = call->key[i];
		if (key_info(schema->kinds[i])->type == CELL_TEXT)
			key[i].text = profile_text(table->profile, key[i].text);
	}
	key[schema->count - 1].text = profile_text(table->profile, state);
	if (totals.count || totals.sum)
		table_add(table, key, &totals);
}

struct profile *calls_flatten(const struct profile *profile)
{
	const struct table *times = profile->tables.at[CALLS_TIMES];
	struct profile *flat = profile_new(&profile->origin);
	AUTO(calls_release) struct calls calls = {};
	struct table_spec spec = times->spec;
	struct table *table;

	calls_summarize(profile, &calls);
	spec.measure = MEASURE_TIME;
	spec.schema = calls.schema;
	spec.schema.kinds[spec.schema.count++] = KEY_STATE;
	table = profile_add_table(flat, &spec);
	table->accounts = times->accounts;
	vec_for_each(call, &calls.calls) {
		add_state(table, *call, "running",
			  (struct totals){ .count = (*call)->calls, .sum = (*call)->on_cpu_ns });
		add_state(table, *call, "blocked", (struct totals){ .sum = (*call)->blocked_ns });
	}
	return flat;
}
