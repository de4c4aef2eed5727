// SPDX-License-Identifier: MIT
/* The slices as a table again, for every format and for later questions. */
#include "internal.h"

#include <string.h>

static void add_to_mode(struct modes *modes, enum activity activity, uint64_t amount)
{
	if (activity == ACTIVITY_USER)
		modes->user += amount;
	else if (activity == ACTIVITY_KERNEL)
		modes->kernel += amount;
	else
		modes->idle += amount;
}

static void add_slice(struct table *table, const struct slice *slice, double ns)
{
	struct totals totals = { .count = whole_number(slice->count),
				 .sum = (int64_t)whole_number(ns) };
	const struct schema *schema = &table->spec.schema;
	union cell key[MAX_KEYS];

	memcpy(key, slice->key, sizeof(slice->key));
	key[WHY_WALL_KEY_COUNT].text = slice->finding;
	for (size_t i = 0; i < schema->count; i++) {
		if (key_info(schema->kinds[i])->type == CELL_TEXT)
			key[i].text = profile_text(table->profile, key[i].text);
	}
	table_add(table, key, &totals);
	/* As in any table of waits, those count as the kernel's. */
	if (slice->activity == ACTIVITY_USER)
		table->accounts.samples.user += totals.count;
	else
		table->accounts.samples.kernel += totals.count;
	add_to_mode(&table->accounts.weights, slice->activity, totals.sum);
}

struct error *why_check_keys(const struct schema *keys)
{
	key_set recorded = schema_keys(&WHY_WALL_KEYS);
	key_set known = recorded | KEY_BIT(KEY_FINDING) | KEY_BIT(KEY_HOST);
	AUTO_BUFFER struct buffer choices = {};

	for (enum key_kind kind = 0; kind < KEY_KINDS; kind++)
		known |= key_info(kind)->follows_from & recorded ? KEY_BIT(kind) : 0;
	keys_format(known, &choices);
	for (size_t i = 0; i < keys->count; i++) {
		const char *name = key_info(keys->kinds[i])->name;

		if (!(known & KEY_BIT(keys->kinds[i])))
			return error_remedy(
				error_usage("ktally why does not split its time by %s", name),
				"Choose among %s; or record with: ktally -e wall --by %s",
				choices.text, name);
	}
	return NULL;
}

struct profile *why_table(const struct profile *from, bool with_findings)
{
	struct profile *profile = profile_copy(from);
	const struct table *wall = profile_table(profile, ROLE_OFF_CPU);
	struct table_spec spec = wall->spec;
	struct accounts accounts = wall->accounts;
	AUTO(why_release) struct why why;
	struct table *table;

	why_open(&why, profile, &(struct asking){});
	if (with_findings) {
		findings_assign(&why, NULL);
		spec.schema.kinds[spec.schema.count++] = KEY_FINDING;
	}
	profile_drop_tables(profile, profile_roles(profile));
	table = profile_add_table(profile, &spec);
	accounts.samples = accounts.weights = (struct modes){};
	table->accounts = accounts;
	vec_for_each(slice, &why.slices) {
		double ns = with_findings ? slice_weight(*slice) : (*slice)->ns;

		if (ns)
			add_slice(table, *slice, ns);
	}
	return profile;
}
