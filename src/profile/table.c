// SPDX-License-Identifier: MIT
/* Rows and the accounts that go with them. */
#include "internal.h"

#include <string.h>

static const struct loss_info losses[LOSS_KINDS] = {
	[LOSS_TABLE_FULL] = { "table_full", "a kernel table filled before it could be drained",
			      "raise --max-stacks, or lower the rate" },
	[LOSS_NESTED] = { "nested", "the event fired while ktally was counting it, or another",
			  "choose fewer events, or ones that interrupts do not raise" },
	[LOSS_TOO_DEEP] = { "too_deep",
			    "a task had over 4096 ancestors, too many to tell whose descendant it is",
			    "start the command yourself, and select it with -p or --cgroup" },
	[LOSS_TOO_MANY_THREADS] = { "too_many_threads",
				    "there were more threads than the kernel's map of them holds",
				    "narrow the target with -p, --comm or --cgroup" },
	[LOSS_UNACCOUNTED] = { "unaccounted", "the kernel counted more than its rows hold",
			       "please report this as a bug in ktally" },
	[LOSS_TOO_MANY_FILES] = { "too_many_files",
				  "there were more files than ktally keeps the names of",
				  "narrow the run with --syscall, or report more often with -i" },
};

const struct loss_info *loss_info(enum loss loss)
{
	return &losses[loss];
}

const char *measure_name(enum measure measure)
{
	static const char *const names[] = {
		[MEASURE_SAMPLES] = "samples",	[MEASURE_TIME] = "time",
		[MEASURE_COUNT] = "count",	[MEASURE_SUM] = "sum",
		[MEASURE_MIN] = "min",		[MEASURE_MAX] = "max",
		[MEASURE_AVERAGE] = "avg",	[MEASURE_HISTOGRAM] = "histogram",
		[MEASURE_DEVIATION] = "stddev",
	};

	return measure < ARRAY_SIZE(names) ? names[measure] : NULL;
}

const char *role_name(enum table_role role)
{
	static const char *const names[] = {
		[ROLE_EVENT] = "event",
		[ROLE_OFF_CPU] = "off_cpu",
		[ROLE_LOCK_WAIT] = "lock_wait",
		[ROLE_FOLDED] = "folded",
		[ROLE_AGGREGATION] = "aggregation",
		[ROLE_CALL_TIMES] = "call_times",
		[ROLE_CALL_FUNCTIONS] = "call_functions",
		[ROLE_CALL_STACKS] = "call_stacks",
		[ROLE_CALL_SITES] = "call_sites",
		[ROLE_CYCLE_FUNCTIONS] = "cycle_functions",
		[ROLE_CYCLE_STACKS] = "cycle_stacks",
		[ROLE_CALL_WAITS] = "call_waits",
		[ROLE_CALL_COUNTS] = "call_counts",
	};

	return role < ARRAY_SIZE(names) ? names[role] : NULL;
}

bool measure_adds_up(enum measure measure)
{
	return measure != MEASURE_MIN && measure != MEASURE_MAX && measure != MEASURE_AVERAGE &&
	       measure != MEASURE_DEVIATION;
}

const char *spec_title(const struct table_spec *spec)
{
	return spec->name ?: spec->event;
}

const char *spec_key_name(const struct table_spec *spec, size_t position)
{
	return spec->key_names[position] ?: key_info(spec->schema.kinds[position])->name;
}

void spec_format_keys(const struct table_spec *spec, struct buffer *text)
{
	for (size_t i = 0; i < spec->schema.count; i++)
		buffer_printf(text, "%s%s", i ? "," : "", spec_key_name(spec, i));
}

void totals_add(struct totals *sum, const struct totals *more)
{
	if (more->count) {
		sum->min = sum->count ? MIN(sum->min, more->min) : more->min;
		sum->max = sum->count ? MAX(sum->max, more->max) : more->max;
	}
	sum->count += more->count;
	sum->sum = add_wrapping(sum->sum, more->sum);
	sum->second_sum = add_wrapping(sum->second_sum, more->second_sum);
	sum->third_sum = add_wrapping(sum->third_sum, more->third_sum);
	sum->fourth_sum = add_wrapping(sum->fourth_sum, more->fourth_sum);
}

int64_t totals_value(const struct totals *totals, enum measure measure)
{
	switch (measure) {
	case MEASURE_TIME:
	case MEASURE_SUM:
	case MEASURE_HISTOGRAM:
		return totals->sum;
	case MEASURE_MIN:
		return totals->min;
	case MEASURE_MAX:
		return totals->max;
	case MEASURE_DEVIATION:
		return totals_deviation(totals);
	case MEASURE_AVERAGE:
		return (int64_t)totals->count > 0 ? totals->sum / (int64_t)totals->count : 0;
	default:
		return (int64_t)totals->count;
	}
}

int64_t totals_weight(const struct totals *totals, enum measure measure)
{
	return measure == MEASURE_SAMPLES ? totals->sum : totals_value(totals, measure);
}

void accounts_add(struct accounts *sum, const struct accounts *more)
{
	for (size_t i = 0; i < sizeof(*sum) / sizeof(uint64_t); i++)
		((uint64_t *)sum)[i] += ((const uint64_t *)more)[i];
}

struct row_key {
	const union cell *cells;
	size_t size;
};

static bool same_key(const void *item, const void *key)
{
	const struct row *row = item;
	const struct row_key *wanted = key;

	return !memcmp(row->key, wanted->cells, wanted->size);
}

static size_t key_size(const struct table *table)
{
	return table->spec.schema.count * sizeof(union cell);
}

static struct row *find_row(struct table *table, const union cell *key)
{
	struct row_key wanted = { key, key_size(table) };

	while (table->index.count < table->rows.len) {
		struct row *row = table->rows.at[table->index.count];

		hashset_add(&table->index, hash_bytes(row->key, wanted.size), row);
	}
	return hashset_find(&table->index, hash_bytes(key, wanted.size), same_key, &wanted);
}

const struct row *table_find(const struct table *table, const union cell *key)
{
	return find_row((struct table *)table, key);
}

void table_prefetch(const struct table *table, const union cell *key)
{
	hashset_prefetch(&table->index, hash_bytes(key, key_size(table)));
}

/* Such a key is in no row yet. So a table whose stacks all differ never needs its index. */
static bool brings_newest_stack(struct table *table, const union cell *key)
{
	uint32_t before = table->newest_stack;

	for (uint32_t left = table->stack_keys; left; left &= left - 1)
		table->newest_stack = MAX(table->newest_stack, key[__builtin_ctz(left)].stack->id);
	return table->newest_stack > before;
}

void table_add(struct table *table, const union cell *key, const struct totals *totals)
{
	struct row *row = brings_newest_stack(table, key) ? NULL : find_row(table, key);

	if (!row) {
		row = arena_alloc(&table->profile->arena, sizeof(*row) + key_size(table));
		memcpy(row->key, key, key_size(table));
		vec_push(&table->rows, row);
	}
	totals_add(&row->totals, totals);
	totals_add(&table->totals, totals);
}

void table_empty(struct table *table)
{
	table->rows.len = 0;
	table->totals = (struct totals){};
	hashset_release(&table->index);
}

uint64_t accounts_lost(const struct accounts *accounts)
{
	uint64_t lost = 0;

	for (size_t i = 0; i < LOSS_KINDS; i++)
		lost += accounts->lost[i];
	return lost;
}

uint64_t accounts_samples(const struct accounts *accounts, const struct table_spec *spec)
{
	return modes_total(accounts->samples) - (spec->shows_idle ? 0 : accounts->samples.idle) +
	       accounts_lost(accounts);
}

uint64_t table_lost(const struct table *table)
{
	return accounts_lost(&table->accounts);
}

uint64_t table_samples(const struct table *table)
{
	return table->totals.count + table_lost(table);
}

double coverage_ratio(const struct coverage *coverage)
{
	double ratio = 1;

	if (!coverage->enabled_ns && !coverage->counter)
		return -1;
	if (coverage->enabled_ns)
		ratio = ((double)coverage->running_ns - (double)coverage->throttled_ns) /
			(double)coverage->enabled_ns;
	if (coverage->counter)
		ratio *= 1 - (double)coverage->unsampled / (double)coverage->counter;
	return MAX(0, MIN(ratio, 1));
}

int table_compare_keys(const struct table *table, const struct row *a, const struct row *b)
{
	const struct schema *schema = &table->spec.schema;
	int order = 0;

	for (size_t i = 0; !order && i < schema->count; i++)
		order = cell_compare(key_info(schema->kinds[i])->type, a->key[i], b->key[i]);
	return order;
}
