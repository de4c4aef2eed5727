// SPDX-License-Identifier: MIT
/* Older captures lack the roles of their tables, and some the weights of their modes. */
#include "internal.h"

#include <string.h>

/* Each table of system calls has the keys of --by, then syscall, then this. */
static enum key_kind last_key(enum table_role role)
{
	if (role == ROLE_CALL_FUNCTIONS || role == ROLE_CYCLE_FUNCTIONS)
		return KEY_FUNC;
	return role == ROLE_CALL_SITES ? KEY_USTACK : KEY_STACK;
}

bool calls_have_their_keys(const struct profile *profile)
{
	const struct table *times = profile_table(profile, ROLE_CALL_TIMES);
	const struct schema *first = &times->spec.schema;
	struct schema wanted = *first;

	if (first->count < 3 || first->kinds[first->count - 3] != KEY_SYSCALL ||
	    first->kinds[first->count - 2] != KEY_ERRNO ||
	    first->kinds[first->count - 1] != KEY_BUCKET ||
	    schema_find(first, KEY_SYSCALL) != (int)first->count - 3 || schema_has_stack(first) ||
	    schema_find_best(first, keys_with(TRAIT_KERNEL_CODE | TRAIT_USER_CODE)) >= 0)
		return false;
	wanted.count--;
	vec_for_each(table, &profile->tables) {
		enum table_role role = (*table)->spec.role;

		wanted.kinds[wanted.count - 1] = last_key(role);
		if ((*table)->spec.name ||
		    (*table != times && (role <= ROLE_CALL_TIMES || role > ROLE_CALL_WAITS ||
					 !schema_equal(&(*table)->spec.schema, &wanted))))
			return false;
	}
	return true;
}

/* They stood in the order of their roles. Stacks and call sites came only with --syscall. */
static bool infer_roles_of_calls(struct profile *profile)
{
	size_t count = profile->tables.len;

	if ((count < 2 || count > 4) && count != 6)
		return false;
	if (profile->tables.at[1]->spec.unit != UNIT_NANOSECONDS)
		return false;
	for (size_t i = 0; i < count; i++)
		profile->tables.at[i]->spec.role =
			count == 3 && i == 2 ? ROLE_CYCLE_FUNCTIONS : ROLE_CALL_TIMES + i;
	return calls_have_their_keys(profile);
}

static enum table_role role_alone(const struct table_spec *spec)
{
	if (spec->name)
		return ROLE_AGGREGATION;
	if (spec->measure == MEASURE_TIME)
		return ROLE_OFF_CPU;
	if (schema_find(&spec->schema, KEY_ERRNO) >= 0)
		return ROLE_CALL_TIMES;
	return strcmp(spec->event, FOLDED_EVENT) ? ROLE_EVENT : ROLE_FOLDED;
}

void infer_roles(struct profile *profile)
{
	if (infer_roles_of_calls(profile))
		return;
	vec_for_each(table, &profile->tables)
		(*table)->spec.role = role_alone(&(*table)->spec);
}

static bool is_in_user_mode(const struct table *table, const struct row *row)
{
	for (size_t i = 0; i < table->spec.schema.count; i++) {
		enum key_kind kind = table->spec.schema.kinds[i];

		if (kind == KEY_SYSCALL)
			return !text_compare(row->key[i].text, MARKER_USER);
		if (key_info(kind)->traits & TRAIT_KERNEL_CODE) {
			struct row_frames frames =
				row_frames(&table->spec.schema, row->key, (int)i);

			return frames.depth && frame_is_outside_kernel(frames.at[0]);
		}
	}
	return false;
}

/* For a table without rows, such as that of an interval which was idle throughout. */
static struct totals usual_sample(const struct table *table)
{
	const struct table_spec *spec = &table->spec;
	const struct accounts *accounts = &table->accounts;

	if (spec->period)
		return (struct totals){ .count = 1, .sum = (int64_t)spec->period };
	if (spec->unit == UNIT_NANOSECONDS && spec->frequency)
		return (struct totals){ .count = 1, .sum = (int64_t)(NS_PER_S / spec->frequency) };
	return (struct totals){ .count = accounts->firings,
				.sum = (int64_t)accounts->coverage.counter };
}

/* If the keys tell which rows were in user mode, those have their own weight. The rest is shared. */
void infer_weights(struct table *table)
{
	const struct modes *samples = &table->accounts.samples;
	struct totals user = {}, rest = {};

	vec_for_each(row, &table->rows)
		totals_add(is_in_user_mode(table, *row) ? &user : &rest, &(*row)->totals);
	if (user.count != samples->user)
		user = rest = table->totals;
	if (!rest.count)
		rest = user.count ? user : usual_sample(table);
	table->accounts.weights = (struct modes){
		.kernel = pro_rata(samples->kernel, rest.sum, rest.count),
		.user = pro_rata(samples->user, user.sum, user.count),
		.idle = pro_rata(samples->idle, rest.sum, rest.count),
	};
}
