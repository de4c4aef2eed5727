// SPDX-License-Identifier: MIT
/* Other keys for the same samples: fewer of them, or ones that follow from those recorded. */
#include "internal.h"

#define FROM_ORIGIN MAX_KEYS
#define FROM_NOWHERE (MAX_KEYS + 1)

/* The position of the recorded key that gives this one, FROM_ORIGIN, or -1. */
static int source_of(const struct schema *recorded, enum key_kind kind)
{
	int position = schema_find(recorded, kind);

	if (position < 0)
		position = schema_find_best(recorded, key_info(kind)->follows_from);
	return position < 0 && kind == KEY_HOST ? FROM_ORIGIN : position;
}

static struct error *not_recorded(const struct table *table, enum key_kind missing)
{
	const struct table_spec *recorded = &table->spec;
	AUTO_BUFFER struct buffer keys = {}, choices = {};
	key_set available = 0;

	if (profile_has_calls(table->profile))
		return error_remedy(
			error_new("these system calls were not split by %s",
				  key_info(missing)->name),
			"Record again with ktally syscalls --by, or for functions and stacks, with plain ktally.");
	spec_format_keys(recorded, &keys);
	for (enum key_kind kind = 0; kind < KEY_KINDS; kind++)
		available |= source_of(&recorded->schema, kind) >= 0 ? KEY_BIT(kind) : 0;
	keys_format(available, &choices);
	return error_remedy(error_new("the key '%s' was not recorded, and does not follow from %s",
				      key_info(missing)->name, buffer_text(&keys)),
			    "Choose among %s; or record again, with %s added to --by.",
			    buffer_text(&choices), key_info(missing)->name);
}

struct regrouper {
	struct copier copier;
	const struct table *from;
	struct table_spec spec;
	int sources[MAX_KEYS];
};

/* A row without a count is part of a call that goes on. */
static const char *outcome_of_row(const struct schema *schema, const struct row *row, int source,
				  struct buffer *scratch)
{
	int bucket = schema_find(schema, KEY_BUCKET);

	if (!row->totals.count || (bucket >= 0 && row->key[bucket].number == BUCKET_ASLEEP))
		return MARKER_UNKNOWN;
	return outcome_text((int)row->key[source].number, scratch);
}

static union cell derive_cell(struct regrouper *regrouper, const struct row *row, size_t position)
{
	const struct table_spec *old = &regrouper->from->spec;
	enum key_kind kind = regrouper->spec.schema.kinds[position];
	struct profile *to = regrouper->copier.to;
	int source = regrouper->sources[position];
	AUTO_BUFFER struct buffer text = {};
	struct row_frames frames;
	struct frame frame;

	if (source == FROM_ORIGIN)
		return (union cell){ .text = to->origin.host };
	if (source == FROM_NOWHERE)
		return (union cell){ .text = profile_text(to, MARKER_UNKNOWN) };
	if (old->schema.kinds[source] == kind)
		return copy_cell(&regrouper->copier, kind, row->key[source]);
	if (kind == KEY_OUTCOME)
		return (union cell){ .text = profile_text(to, outcome_of_row(&old->schema, row,
									     source, &text)) };
	frames = row_frames(&old->schema, row->key, source);
	if (old->schema.kinds[source] == KEY_STACK)
		frame = frame_for_key(frames, old->role, kind,
				      length_at_depth(frames, old->key_depths[source]));
	else
		frame = *frames.at[0];
	frame = frame_reduce(&frame, key_info(kind)->detail);
	return (union cell){ .frame = profile_frame(to, &frame) };
}

static struct error *add_key(struct regrouper *regrouper, enum key_kind kind, int source)
{
	const struct table_spec *old = &regrouper->from->spec;
	struct schema *schema = &regrouper->spec.schema;
	bool is_recorded = source >= 0 && source < MAX_KEYS && old->schema.kinds[source] == kind;

	if (source < 0)
		return not_recorded(regrouper->from, kind);
	if (schema->count == MAX_KEYS)
		return error_usage("more than %d keys", MAX_KEYS);
	regrouper->sources[schema->count] = source;
	regrouper->spec.key_names[schema->count] = is_recorded ? old->key_names[source] : NULL;
	regrouper->spec.key_sizes[schema->count] = is_recorded ? old->key_sizes[source] : 0;
	regrouper->spec.key_depths[schema->count] = is_recorded ? old->key_depths[source] : 0;
	schema->kinds[schema->count++] = kind;
	return NULL;
}

/* Some tables end in keys without which they mean nothing: a histogram's bucket, or the call. */
static size_t first_fixed_key(const struct table *table)
{
	const struct schema *schema = &table->spec.schema;
	int position =
		schema_find(schema, profile_has_calls(table->profile) ? KEY_SYSCALL : KEY_BUCKET);

	return position < 0 ? schema->count : (size_t)position;
}

static struct error *regroup_table(struct regrouper *regrouper, const struct table *from,
				   const struct schema *keys)
{
	const struct schema *recorded = &from->spec.schema;
	size_t fixed = first_fixed_key(from);
	struct table *to;

	regrouper->from = from;
	regrouper->spec = from->spec;
	regrouper->spec.schema = (struct schema){};
	for (size_t i = 0; i < keys->count; i++) {
		int source = source_of(recorded, keys->kinds[i]);

		/* Every call is counted by its errno, but the samples in it are not. */
		if (source < 0 && keys->kinds[i] == KEY_OUTCOME && profile_has_calls(from->profile))
			source = FROM_NOWHERE;
		if (source != (int)fixed || source == FROM_ORIGIN)
			TRY(add_key(regrouper, keys->kinds[i], source));
	}
	for (size_t i = fixed; i < recorded->count; i++)
		TRY(add_key(regrouper, recorded->kinds[i], (int)i));

	to = profile_add_table(regrouper->copier.to, &regrouper->spec);
	to->accounts = from->accounts;
	vec_for_each(row, &from->rows) {
		union cell key[MAX_KEYS];

		for (size_t i = 0; i < to->spec.schema.count; i++)
			key[i] = derive_cell(regrouper, *row, i);
		table_add(to, key, &(*row)->totals);
	}
	return NULL;
}

struct error *profile_regroup(const struct profile *from, const struct schema *keys,
			      struct profile **result)
{
	AUTO(profile_guard) struct profile *to = profile_new(&from->origin);
	struct regrouper regrouper = {};
	struct error *error = NULL;

	copier_open(&regrouper.copier, to, from);
	for (size_t i = 0; !error && i < from->tables.len; i++)
		error = regroup_table(&regrouper, from->tables.at[i], keys);
	copier_release(&regrouper.copier);
	if (!error)
		*result = TAKE(to);
	return error;
}
