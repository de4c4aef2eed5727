// SPDX-License-Identifier: MIT
/* Adds profiles up: the intervals of a run, or the runs of many hosts. */
#include "internal.h"

#include <string.h>

static bool same_count(const struct table_spec *a, const struct table_spec *b)
{
	return !strcmp(a->event, b->event) && !text_compare(a->name, b->name) &&
	       a->measure == b->measure && !memcmp(&a->buckets, &b->buckets, sizeof(a->buckets));
}

static char *list_events(const struct profile *profile)
{
	struct buffer list = {};

	vec_for_each(table, &profile->tables)
		buffer_printf(&list, "%s%s", list.len ? ", " : "", spec_title(&(*table)->spec));
	return buffer_take(&list);
}

static struct error *different_events(const struct profile *a, const struct profile *b)
{
	AUTO_FREE char *first = list_events(a), *second = list_events(b);
	const char *remedy = "Report them one at a time, or choose an event that all have with -e.";

	if (profile_has_calls(a) && profile_has_calls(b))
		return error_remedy(
			error_new("only one of it and what came before it has --syscall"),
			"Report them one at a time.");
	if (profile_roles(a) == ROLE_BIT(ROLE_FOLDED) || profile_roles(b) == ROLE_BIT(ROLE_FOLDED))
		remedy = "Fold the capture first, with: ktally report FILE -o FILE.folded";
	return error_remedy(
		error_new("it counts %s, but what came before it counts %s", second, first), "%s",
		remedy);
}

/* A short stack would pass for other work than the long ones that begin like it. */
static struct error *check_depths(const struct table_spec *a, const struct table_spec *b)
{
	if (!memcmp(a->key_depths, b->key_depths, a->schema.count))
		return NULL;
	return error_remedy(
		error_new("its stacks have another --depth than what came before it"),
		"Choose keys that are not stacks, such as --by func, or record at one depth.");
}

static struct error *check_alike(const struct table_spec *a, const struct table_spec *b)
{
	AUTO_BUFFER struct buffer first = {}, second = {};

	if (a->shows_idle != b->shows_idle)
		return error_remedy(error_new("only one of it and what came before it has --idle"),
				    "Report them one at a time.");
	spec_format_keys(a, &first);
	spec_format_keys(b, &second);
	if (schema_equal(&a->schema, &b->schema) &&
	    !strcmp(buffer_text(&first), buffer_text(&second)))
		return check_depths(a, b);
	return error_remedy(error_new("its keys are %s, but those of what came before it are %s",
				      buffer_text(&second), buffer_text(&first)),
			    "Choose keys that all have with --by.");
}

/* Tables of one event pair off in order, but the events may come in any. */
struct error *pair_tables(const struct profile *a, const struct profile *b, size_t *positions)
{
	AUTO_FREE bool *is_taken = mem_zeroed(a->tables.len, sizeof(*is_taken));

	if (a->tables.len != b->tables.len)
		return different_events(a, b);
	for (size_t i = 0; i < b->tables.len; i++) {
		const struct table_spec *spec = &b->tables.at[i]->spec;
		size_t at = 0;

		while (is_taken[at] || !same_count(&a->tables.at[at]->spec, spec)) {
			if (++at == a->tables.len)
				return different_events(a, b);
		}
		TRY(check_alike(&a->tables.at[at]->spec, spec));
		is_taken[at] = true;
		positions[i] = at;
	}
	return NULL;
}

/* Notes one more name, and returns them all: "db1, web1, web2 and 5 more", in any order of adding. */
static const char *add_name(struct profile *sum, struct merged_names *names, const char *name)
{
	AUTO_BUFFER struct buffer text = {};
	size_t shown;

	name = profile_text(sum, name);
	if (name && !hashset_get(&names->all, (uintptr_t)name)) {
		hashset_put(&names->all, (uintptr_t)name, (void *)name);
		for (size_t i = 0; name && i < ARRAY_SIZE(names->first); i++) {
			const char *other = names->first[i];

			if (!other || strcmp(name, other) < 0) {
				names->first[i] = name;
				name = other;
			}
		}
	}
	for (shown = 0; shown < ARRAY_SIZE(names->first) && names->first[shown]; shown++)
		buffer_printf(&text, "%s%s", shown ? ", " : "", names->first[shown]);
	if (shown < names->all.count)
		buffer_printf(&text, " and %zu more", names->all.count - shown);
	return shown ? profile_text(sum, buffer_text(&text)) : NULL;
}

static void add_names(struct merge *merge, const struct origin *more)
{
	struct origin *origin = &merge->sum->origin;

	origin->host = add_name(merge->sum, &merge->hosts, more->host);
	origin->kernel = add_name(merge->sum, &merge->kernels, more->kernel);
	origin->architecture = add_name(merge->sum, &merge->architectures, more->architecture);
}

static void add_origin(struct merge *merge, const struct origin *more)
{
	struct origin *origin = &merge->sum->origin;

	add_names(merge, more);
	if (text_compare(origin->command_line, more->command_line))
		origin->command_line = NULL;
	origin->missing_hooks =
		origin->missing_hooks ?: profile_text(merge->sum, more->missing_hooks);
	origin->shortened_by = origin->shortened_by ?: profile_text(merge->sum, more->shortened_by);
	origin->is_by_name &= more->is_by_name;
	origin->omits_descendants |= more->omits_descendants;
	origin->start_ns = MIN(origin->start_ns, more->start_ns);
	origin->duration_ns += more->duration_ns;
}

static void add_rate(struct table_spec *spec, const struct table_spec *more)
{
	if (spec->frequency != more->frequency || spec->period != more->period)
		spec->frequency = spec->period = 0;
}

static void begin_sum(struct merge *merge, struct profile *first)
{
	merge->sum = first;
	add_names(merge, &first->origin);
}

static struct error *add_tables(struct merge *merge, const struct profile *more)
{
	AUTO_FREE size_t *positions = mem_zeroed(more->tables.len, sizeof(*positions));
	AUTO(copier_release) struct copier copier = {};

	TRY(pair_tables(merge->sum, more, positions));
	add_origin(merge, &more->origin);
	copier_open(&copier, merge->sum, more);
	for (size_t i = 0; i < more->tables.len; i++) {
		struct table *table = merge->sum->tables.at[positions[i]];

		add_rate(&table->spec, &more->tables.at[i]->spec);
		copy_rows(&copier, table, more->tables.at[i]);
	}
	return NULL;
}

struct error *merge_add(struct merge *merge, const struct profile *more)
{
	AUTO(profile_guard) struct profile *common = NULL;
	role_set differences;

	if (!merge->sum) {
		begin_sum(merge, profile_copy(more));
		return NULL;
	}
	/* System calls add up by what both have: a machine may lack cycles, an older capture waits. */
	differences = profile_roles(merge->sum) ^ profile_roles(more);
	if (differences && !(differences & ~OPTIONAL_CALL_ROLES) && profile_has_calls(more)) {
		more = common = profile_copy(more);
		profile_drop_tables(common, differences);
		profile_drop_tables(merge->sum, differences);
	}
	return add_tables(merge, more);
}

struct error *merge_take(struct merge *merge, struct profile *more)
{
	AUTO(profile_guard) struct profile *own = more;

	if (merge->sum)
		return merge_add(merge, own);
	begin_sum(merge, TAKE(own));
	return NULL;
}

struct error *merge_accounts(struct merge *merge, const struct profile *more)
{
	struct profile *accounts = profile_new(&more->origin);

	vec_for_each(table, &more->tables)
		profile_add_table(accounts, &(*table)->spec)->accounts = (*table)->accounts;
	return merge_take(merge, accounts);
}

void merge_release(struct merge *merge)
{
	profile_free(merge->sum);
	hashset_release(&merge->hosts.all);
	hashset_release(&merge->kernels.all);
	hashset_release(&merge->architectures.all);
	*merge = (struct merge){};
}
