// SPDX-License-Identifier: MIT
/* Joins the tables of `ktally syscalls`, call by call. */
#include "calls.h"

#include <stdlib.h>
#include <string.h>

#define LARGEST_ERRNO 4095
#define LOOKAHEAD 8 /* rows */

struct call_link {
	struct call_link *next;
	const struct row *row;
	enum calls_table which;
};

enum table_role calls_best_role(role_set roles, enum calls_table which)
{
	static const enum table_role choices[CALLS_TABLES][2] = {
		[CALLS_TIMES] = { ROLE_CALL_TIMES, ROLE_CALL_TIMES },
		[CALLS_FUNCTIONS] = { ROLE_CYCLE_FUNCTIONS, ROLE_CALL_FUNCTIONS },
		[CALLS_STACKS] = { ROLE_CYCLE_STACKS, ROLE_CALL_STACKS },
		[CALLS_SITES] = { ROLE_CALL_SITES, ROLE_CALL_SITES },
		[CALLS_WAITS] = { ROLE_CALL_WAITS, ROLE_CALL_WAITS },
	};

	return choices[which][!(roles & ROLE_BIT(choices[which][0]))];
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

static uint64_t hash_call(const struct calls *calls, const struct row *row)
{
	return hash_bytes(row->key, calls->schema.count * sizeof(union cell));
}

/* One that is not there yet is added to `for_new`, unless that is NULL. */
static struct call *call_of(struct calls *calls, const struct row *row, call_list *for_new)
{
	struct call_key key = { row->key, calls->schema.count * sizeof(union cell) };
	uint64_t hash = hash_call(calls, row);
	struct hashset *index = for_new == &calls->asleep ? &calls->asleep_index : &calls->index;
	struct call *call = hashset_find(index, hash, same_call, &key);

	if (call || !for_new)
		return call;
	call = ARENA_NEW(&calls->arena, struct call);
	call->key = row->key;
	call->name = row->key[calls->schema.count - 1].text ?: MARKER_UNKNOWN;
	hashset_add(index, hash, call);
	vec_push(for_new, call);
	return call;
}

/* A sample may not know its call's errno, or its file. The call has that time all the same. */
static void find_counted(const struct calls *calls, struct hashset *names)
{
	if (!(schema_keys(&calls->schema) & keys_with(TRAIT_OF_CALL) & ~KEY_BIT(KEY_SYSCALL)))
		return;
	vec_for_each(call, &calls->calls) {
		if (!hashset_get(names, (uintptr_t)(*call)->name))
			hashset_put(names, (uintptr_t)(*call)->name, *call);
	}
}

/* A call that was sampled but never returned, such as exit_group, goes with the work outside. */
static void add_cpu_time(struct calls *calls, const struct hashset *counted, const struct row *row)
{
	const char *name = row->key[calls->schema.count - 1].text;
	bool is_user = !text_compare(name, MARKER_USER) || !text_compare(name, MARKER_GUEST);
	bool is_outside = !is_user && !calls->is_narrowed && !hashset_get(counted, (uintptr_t)name);
	struct call *call = call_of(calls, row, is_outside ? &calls->outside : NULL);

	if (is_user)
		calls->user_ns = add_wrapping(calls->user_ns, row->totals.sum);
	else
		calls->system_ns = add_wrapping(calls->system_ns, row->totals.sum);
	if (!text_compare(name, MARKER_TRACING))
		calls->tracing_ns = add_wrapping(calls->tracing_ns, row->totals.sum);
	if (call && !call->heaviest)
		call->on_cpu_ns = add_wrapping(call->on_cpu_ns, row->totals.sum);
}

static void add_cpu_times(struct calls *calls, const struct table *clock)
{
	AUTO(hashset_release) struct hashset counted = {};

	find_counted(calls, &counted);
	vec_for_each(row, &clock->rows)
		add_cpu_time(calls, &counted, *row);
	/* `ktally report` has left some out, but these two are of the whole run. */
	if (table_samples(clock) < accounts_samples(&clock->accounts, &clock->spec)) {
		calls->user_ns = (int64_t)clock->accounts.weights.user;
		calls->system_ns = (int64_t)clock->accounts.weights.kernel;
	}
}

static bool slept_throughout(const struct calls *calls, const struct row *row)
{
	return row->key[calls->schema.count + 1].number == BUCKET_ASLEEP;
}

static void link_row(struct calls *calls, struct call *call, const struct row *row,
		     enum calls_table which)
{
	struct call_link *link = ARENA_NEW(&calls->arena, struct call_link);

	*link = (struct call_link){ call->links, row, which };
	call->links = link;
}

static void add_times(struct calls *calls, struct call *call, const struct row *row)
{
	const struct totals *totals = &row->totals;

	call->calls += totals->count;
	call->on_cpu_ns = add_wrapping(call->on_cpu_ns, totals->sum);
	call->blocked_ns = add_wrapping(call->blocked_ns, totals->second_sum);
	call->runnable_ns = add_wrapping(call->runnable_ns, totals->third_sum);
	call->bytes = add_wrapping(call->bytes, totals->fourth_sum);
	if (slept_throughout(calls, row))
		call->asleep_ns = add_wrapping(call->asleep_ns, totals->second_sum);
	if (!call->heaviest ||
	    table_compare_ranks(calls->tables[CALLS_TIMES], row, call->heaviest) < 0)
		call->heaviest = row;
	link_row(calls, call, row, CALLS_TIMES);
}

static void share_out_times(struct calls *calls, const struct table *times, enum sleepers sleepers)
{
	hashset_reserve(&calls->index, times->rows.len);
	for (size_t i = 0; i < times->rows.len; i++) {
		const struct row *row = times->rows.at[i];
		bool is_apart = sleepers == SLEEPERS_APART && slept_throughout(calls, row);
		struct call *call = call_of(calls, row, is_apart ? &calls->asleep : &calls->calls);

		if (i + LOOKAHEAD < times->rows.len)
			hashset_prefetch(&calls->index,
					 hash_call(calls, times->rows.at[i + LOOKAHEAD]));
		add_times(calls, call, row);
		if (!is_apart && row->key[calls->schema.count].number & LARGEST_ERRNO)
			call->errors += row->totals.count;
	}
}

/* From the last, so that the links run in the table's order. */
static void share_out_rows(struct calls *calls, enum calls_table which)
{
	const struct table *table = calls->tables[which];

	for (size_t i = table ? table->rows.len : 0; i--;) {
		struct call *call = call_of(calls, table->rows.at[i], NULL);

		if (call)
			link_row(calls, call, table->rows.at[i], which);
	}
}

static int heavier_first(const void *a, const void *b, void *table)
{
	return table_compare_ranks(table, *(const struct row *const *)a,
				   *(const struct row *const *)b);
}

static int slower_site_first(const void *first, const void *second)
{
	const struct row *a = *(const struct row *const *)first,
			 *b = *(const struct row *const *)second;

	return COMPARE(b->totals.second_sum, a->totals.second_sum);
}

/* Also makes room for the histogram, which has at most a bucket for each row of times. */
static void gather_rows(struct arena *arena, const struct call *call, struct call_details *details)
{
	for (const struct call_link *link = call->links; link; link = link->next)
		details->rows[link->which].cap++;
	for (const struct call_link *link = call->links; link; link = link->next) {
		typeof(*details->rows) *rows = &details->rows[link->which];

		rows->at = rows->at ?: arena_alloc(arena, rows->cap * sizeof(const struct row *));
		rows->at[rows->len++] = link->row;
	}
	details->histogram.cap = details->rows[CALLS_TIMES].len;
	details->histogram.at =
		arena_alloc(arena, details->histogram.cap * sizeof(struct call_bucket));
}

static void rank_rows(const struct calls *calls, struct call_details *details)
{
	for (size_t i = CALLS_FUNCTIONS; i < CALLS_TABLES; i++) {
		if (details->rows[i].len)
			qsort_r(details->rows[i].at, details->rows[i].len,
				sizeof(const struct row *), heavier_first,
				(void *)calls->tables[i]);
	}
	/* Older captures have only the counts. */
	if (calls->splits_blocked)
		vec_sort(&details->rows[CALLS_SITES], slower_site_first);
	vec_for_each(row, &details->rows[CALLS_FUNCTIONS])
		totals_add(&details->sampled, &(*row)->totals);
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
static int64_t percentile(const struct call_details *details, uint64_t count, double part)
{
	double rank = (double)details->untimed + part * (double)(count - details->untimed);

	vec_for_each(row, &details->rows[CALLS_TIMES]) {
		const struct totals *totals = &(*row)->totals;

		if (totals->count && rank <= (double)totals->count)
			return part_way(totals->min, totals->max, rank / (double)totals->count);
		rank -= (double)totals->count;
	}
	return details->max_ns;
}

static void add_to_histogram(struct call_details *details, const struct totals *totals)
{
	int64_t from = 1LL << (63 - __builtin_clzll(totals->max));
	size_t count = details->histogram.len;

	if (count && details->histogram.at[count - 1].from_ns == from)
		details->histogram.at[count - 1].count += totals->count;
	else if (totals->count)
		details->histogram.at[details->histogram.len++] =
			(struct call_bucket){ from, totals->count };
}

/* `by_errno` is scratch space, and is left as it was found: all zeroes. */
static void find_commonest_errno(struct call_details *details, size_t errno_at, uint64_t *by_errno)
{
	uint64_t most = 0;

	vec_for_each(row, &details->rows[CALLS_TIMES])
		by_errno[(*row)->key[errno_at].number & LARGEST_ERRNO] += (*row)->totals.count;
	vec_for_each(row, &details->rows[CALLS_TIMES]) {
		int number = (int)((*row)->key[errno_at].number & LARGEST_ERRNO);
		uint64_t count = number ? by_errno[number] : 0;

		if (count > most || (count == most && count && number < details->commonest_errno)) {
			most = count;
			details->commonest_errno = number;
		}
		by_errno[number] = 0;
	}
}

static void find_latencies(struct call_details *details)
{
	struct totals all = {};

	vec_sort(&details->rows[CALLS_TIMES], quicker_first);
	vec_for_each(row, &details->rows[CALLS_TIMES]) {
		totals_add(&all, &(*row)->totals);
		if ((*row)->totals.max > 0)
			add_to_histogram(details, &(*row)->totals);
		else
			details->untimed += (*row)->totals.count;
	}
	details->max_ns = all.max;
	details->median_ns = percentile(details, all.count, 0.5);
	details->p99_ns = percentile(details, all.count, 0.99);
}

static uint64_t weigh_call(const void *item, const void *times)
{
	const struct call *call = item;

	return (uint64_t)call->on_cpu_ns + call->blocked_ns;
}

static int break_tie(const void *first, const void *second, const void *times)
{
	const struct call *a = first, *b = second;

	ORDER_BY(text_compare(a->name, b->name));
	return a->heaviest ? table_compare_ranks(times, a->heaviest, b->heaviest) : 0;
}

bool calls_is_blind_spot(const struct calls *calls, const struct frame *frame)
{
	return calls->has_blind_spot && frame_enables_interrupts(frame);
}

void calls_summarize(const struct profile *profile, enum sleepers sleepers, struct calls *calls)
{
	const struct table *times = profile_table(profile, ROLE_CALL_TIMES);
	role_set roles = profile_roles(profile);
	const struct table *sampled =
		profile_table(profile, calls_best_role(roles, CALLS_FUNCTIONS));

	*calls = (struct calls){
		.schema = times->spec.schema,
		.splits_blocked = !times->accounts.narrow_rows,
		.is_narrowed = profile_table(profile, ROLE_CALL_STACKS),
		.sampled_event = sampled->spec.event,
		/* Only x86's counters are sure to interrupt by NMI. */
		.has_blind_spot = sampled->spec.role == ROLE_CALL_FUNCTIONS ||
				  text_compare(profile->origin.architecture, "x86_64"),
	};
	calls->schema.count -= 2;
	for (size_t i = 0; i < CALLS_TABLES; i++)
		calls->tables[i] = profile_table(profile, calls_best_role(roles, i));
	share_out_times(calls, times, sleepers);
	add_cpu_times(calls, profile_table(profile, ROLE_CALL_FUNCTIONS));
	for (size_t i = CALLS_FUNCTIONS; i < CALLS_TABLES; i++)
		share_out_rows(calls, i);
}

static struct call *sum_of_rest(struct calls *calls, call_list *list, size_t top)
{
	struct call *other = ARENA_NEW(&calls->arena, struct call);

	while (list->len > top) {
		const struct call *call = list->at[--list->len];

		other->calls += call->calls;
		other->errors += call->errors;
		other->on_cpu_ns = add_wrapping(other->on_cpu_ns, call->on_cpu_ns);
		other->blocked_ns = add_wrapping(other->blocked_ns, call->blocked_ns);
		other->runnable_ns = add_wrapping(other->runnable_ns, call->runnable_ns);
		other->asleep_ns = add_wrapping(other->asleep_ns, call->asleep_ns);
		other->bytes = add_wrapping(other->bytes, call->bytes);
	}
	return other;
}

void calls_keep_top(struct calls *calls, call_list *list, size_t top)
{
	AUTO_FREE uint64_t *by_errno = mem_zeroed(LARGEST_ERRNO + 1, sizeof(*by_errno));

	sort_heaviest(list->at, list->len, top,
		      (struct weighing){ weigh_call, break_tie, calls->tables[CALLS_TIMES] });
	if (top && list->len > top)
		vec_push(list, sum_of_rest(calls, list, top));
	vec_for_each(call, list) {
		struct call_details *details = ARENA_NEW(&calls->arena, struct call_details);

		(*call)->details = details;
		gather_rows(&calls->arena, *call, details);
		rank_rows(calls, details);
		find_latencies(details);
		if (list != &calls->asleep)
			find_commonest_errno(details, calls->schema.count, by_errno);
	}
}

void calls_release(struct calls *calls)
{
	vec_release(&calls->calls);
	vec_release(&calls->asleep);
	vec_release(&calls->outside);
	hashset_release(&calls->asleep_index);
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
	const struct table *times = profile_table(profile, ROLE_CALL_TIMES);
	struct profile *flat = profile_new(&profile->origin);
	AUTO(calls_release) struct calls calls = {};
	struct table_spec spec = times->spec;
	struct table *table;

	calls_summarize(profile, SLEEPERS_AMONG_CALLS, &calls);
	spec.measure = MEASURE_TIME;
	spec.unit = UNIT_NANOSECONDS;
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
