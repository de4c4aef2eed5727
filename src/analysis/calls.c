// SPDX-License-Identifier: MIT
/* Joins the tables of `ktally syscalls`, call by call. */
#include "calls.h"

#include <stdlib.h>
#include <string.h>

#define LARGEST_ERRNO 4095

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

static const struct table *best_table(const struct profile *profile, enum calls_table which)
{
	return profile_table(profile, calls_best_role(profile_roles(profile), which));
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
	if (call && !call->rows[CALLS_TIMES].len)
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

static void share_out_times(struct calls *calls, const struct table *times, enum sleepers sleepers)
{
	AUTO(ranking_release) struct ranking ranking = table_rank(times, 0);

	vec_for_each(row, &ranking.rows) {
		bool is_apart = sleepers == SLEEPERS_APART && slept_throughout(calls, *row);
		struct call *call = call_of(calls, *row, is_apart ? &calls->asleep : &calls->calls);

		vec_push(&call->rows[CALLS_TIMES], *row);
		if (slept_throughout(calls, *row))
			call->asleep_ns = add_wrapping(call->asleep_ns, (*row)->totals.second_sum);
	}
}

/* Older captures have only the counts. */
static int slower_site_first(const void *first, const void *second)
{
	const struct row *a = *(const struct row *const *)first,
			 *b = *(const struct row *const *)second;

	return COMPARE(b->totals.second_sum, a->totals.second_sum);
}

static void share_out_rows(struct calls *calls, const struct profile *profile,
			   enum calls_table which)
{
	const struct table *table = best_table(profile, which);
	AUTO(ranking_release)
	struct ranking ranking = table ? table_rank(table, 0) : (struct ranking){};

	if (which == CALLS_SITES && calls->splits_blocked)
		vec_sort(&ranking.rows, slower_site_first);
	vec_for_each(row, &ranking.rows) {
		struct call *call = call_of(calls, *row, NULL);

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
	call->runnable_ns = all.third_sum;
	call->bytes = all.fourth_sum;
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

void calls_summarize(const struct profile *profile, enum sleepers sleepers, struct calls *calls)
{
	const struct table *times = profile_table(profile, ROLE_CALL_TIMES);
	AUTO_FREE uint64_t *by_errno = mem_zeroed(LARGEST_ERRNO + 1, sizeof(*by_errno));
	const struct table *sampled = best_table(profile, CALLS_FUNCTIONS);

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
	share_out_times(calls, times, sleepers);
	add_cpu_times(calls, profile_table(profile, ROLE_CALL_FUNCTIONS));
	for (size_t i = CALLS_FUNCTIONS; i < CALLS_TABLES; i++)
		share_out_rows(calls, profile, i);
	vec_for_each(call, &calls->calls) {
		add_up_times(*call);
		count_errors(*call, calls->schema.count, by_errno);
	}
	vec_for_each(call, &calls->asleep)
		add_up_times(*call);
	vec_sort(&calls->calls, longer_first);
	vec_sort(&calls->asleep, longer_first);
	vec_sort(&calls->outside, longer_first);
}

static void call_release(struct call *call)
{
	vec_release(&call->histogram);
	for (size_t i = 0; i < CALLS_TABLES; i++)
		vec_release(&call->rows[i]);
}

void calls_keep_top(struct calls *calls, call_list *list, size_t top)
{
	struct call *other = ARENA_NEW(&calls->arena, struct call);

	if (!top || list->len <= top)
		return;
	while (list->len > top) {
		struct call *call = list->at[--list->len];

		other->calls += call->calls;
		other->errors += call->errors;
		other->on_cpu_ns = add_wrapping(other->on_cpu_ns, call->on_cpu_ns);
		other->blocked_ns = add_wrapping(other->blocked_ns, call->blocked_ns);
		other->runnable_ns = add_wrapping(other->runnable_ns, call->runnable_ns);
		other->asleep_ns = add_wrapping(other->asleep_ns, call->asleep_ns);
		other->bytes = add_wrapping(other->bytes, call->bytes);
		call_release(call);
	}
	vec_push(list, other);
}

static void release_list(call_list *list)
{
	vec_for_each(call, list)
		call_release(*call);
	vec_release(list);
}

void calls_release(struct calls *calls)
{
	release_list(&calls->calls);
	release_list(&calls->asleep);
	release_list(&calls->outside);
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
