// SPDX-License-Identifier: MIT
/* Many like paths as one row: those that differ in one component, which becomes a star. */
#include "internal.h"

#include <string.h>

#define FEWEST_PATHS 8
#define LAST_COMPONENTS 4 /* only these can be the star */
#define WHOLE_SHARE 1e12

/* Where in a path the star would be. */
struct star {
	size_t start, end;
};

/* The paths that one pattern fits, among the rows whose other keys are the same. */
struct family {
	uint32_t candidates, members;
	double weight;
};

struct folder {
	size_t file,
		key_count; /* the path's position, and how many keys make a line of the report */
	struct table *lines; /* with their shares */
	struct hashset families; /* by a hash of the pattern and the other keys */
	struct hashset patterns; /* of the lines that are folded, by their rows */
	struct arena arena;
};

/* The stars of a path, from its end. In its last component, a star leaves the extension. */
static size_t find_stars(const char *path, struct star *stars)
{
	const char *end = path + strlen(path), *dot = strrchr(path, '.');
	size_t count = 0;

	while (*path == '/' && end > path && count < LAST_COMPONENTS) {
		const char *slash = memrchr(path, '/', end - path);
		bool has_extension =
			!count && dot > slash + 1 && dot[1 + strspn(dot + 1, "0123456789")];

		stars[count++] =
			(struct star){ slash + 1 - path, (has_extension ? dot : end) - path };
		end = slash;
	}
	return count;
}

static struct family *family_of(struct folder *folder, const struct row *line, struct star star)
{
	const char *path = line->key[folder->file].text;
	uint64_t hash = hash_mix(0, hash_bytes(path, star.start));
	struct family *family;

	hash = hash_mix(hash, hash_text(path + star.end));
	for (size_t i = 0; i < folder->key_count; i++)
		hash = hash_mix(hash, i == folder->file ? 0 : line->key[i].number);
	family = hashset_get(&folder->families, hash);
	if (!family) {
		family = ARENA_NEW(&folder->arena, struct family);
		hashset_put(&folder->families, hash, family);
	}
	return family;
}

static void add_candidate(struct folder *folder, const struct row *line)
{
	struct star stars[LAST_COMPONENTS];

	for (size_t i = find_stars(line->key[folder->file].text ?: "", stars); i--;) {
		struct family *family = family_of(folder, line, stars[i]);

		family->candidates++;
		family->weight += (double)line->totals.sum;
	}
}

/* The one hot file among many cold ones is the answer, and must not be hidden among them. */
static bool stands_out(const struct row *line, const struct family *family)
{
	double limit = MIN(0.25, MAX(0.02, 5.0 / family->candidates));

	return (double)line->totals.sum > limit * family->weight;
}

/* The largest family that the line could join, or NULL. */
static struct family *choose_family(struct folder *folder, const struct row *line,
				    struct star *star)
{
	struct star stars[LAST_COMPONENTS];
	struct family *best = NULL;

	for (size_t i = find_stars(line->key[folder->file].text ?: "", stars); i--;) {
		struct family *family = family_of(folder, line, stars[i]);

		if (!best || family->candidates >= best->candidates) {
			best = family;
			*star = stars[i];
		}
	}
	return best && !stands_out(line, best) ? best : NULL;
}

static void choose_patterns(struct folder *folder, struct profile *to)
{
	struct family *family;
	struct star star;

	vec_for_each(line, &folder->lines->rows)
		add_candidate(folder, *line);
	vec_for_each(line, &folder->lines->rows) {
		if ((family = choose_family(folder, *line, &star)))
			family->members++;
	}
	vec_for_each(line, &folder->lines->rows) {
		const char *path = (*line)->key[folder->file].text;
		AUTO_FREE char *pattern = NULL;

		family = choose_family(folder, *line, &star);
		if (!family || family->members < FEWEST_PATHS)
			continue;
		pattern = text_format("%.*s*%s (%u)", (int)star.start, path, path + star.end,
				      family->members);
		hashset_put(&folder->patterns, (uintptr_t)*line, (void *)profile_text(to, pattern));
	}
}

/* A call's time is its two sums. */
static void add_lines(struct folder *folder, const struct table *table)
{
	double whole = (double)table->totals.sum + (double)table->totals.second_sum;

	vec_for_each(row, &table->rows) {
		double weight = (double)(*row)->totals.sum + (double)(*row)->totals.second_sum;
		double share = whole > 0 ? MAX(0, MIN(weight / whole, 1)) : 0;

		table_add(folder->lines, (*row)->key,
			  &(struct totals){ .sum = (int64_t)(share * WHOLE_SHARE) });
	}
}

static void copy_folded(const struct folder *folder, struct copier *copier,
			const struct table *from)
{
	struct table *to = profile_add_table(copier->to, &from->spec);
	const struct schema *schema = &from->spec.schema;

	to->accounts = from->accounts;
	vec_for_each(row, &from->rows) {
		const char *pattern = hashset_get(
			&folder->patterns, (uintptr_t)table_find(folder->lines, (*row)->key));
		union cell key[MAX_KEYS];

		for (size_t i = 0; i < schema->count; i++)
			key[i] = pattern && i == folder->file ?
					 (union cell){ .text = pattern } :
					 copy_cell(copier, schema->kinds[i], (*row)->key[i]);
		table_add(to, key, &(*row)->totals);
	}
}

/* Finds the keys that make a line. Returns false unless all the tables have them, and a file. */
static bool find_line_keys(const struct profile *profile, struct schema *schema)
{
	*schema = profile->tables.at[0]->spec.schema;
	if (profile_has_calls(profile))
		schema->count = schema_find(schema, KEY_SYSCALL) + 1;
	vec_for_each(table, &profile->tables) {
		if (!profile_has_calls(profile) && !schema_equal(schema, &(*table)->spec.schema))
			return false;
	}
	return schema_find(schema, KEY_FILE) >= 0;
}

struct profile *profile_fold_paths(const struct profile *from, size_t room)
{
	AUTO(profile_guard) struct profile *scratch = NULL;
	AUTO(copier_release) struct copier copier = {};
	struct table_spec spec = { .event = "" };
	struct folder folder;

	if (!room || !from->tables.len || !find_line_keys(from, &spec.schema))
		return NULL;
	scratch = profile_new(&from->origin);
	folder = (struct folder){ schema_find(&spec.schema, KEY_FILE), spec.schema.count,
				  .lines = profile_add_table(scratch, &spec) };
	vec_for_each(table, &from->tables) {
		if (!profile_has_calls(from) || (*table)->spec.role == ROLE_CALL_TIMES)
			add_lines(&folder, *table);
	}
	if (folder.lines->rows.len <= room)
		return NULL;
	copier_open(&copier, profile_new(&from->origin), from);
	choose_patterns(&folder, copier.to);
	vec_for_each(table, &from->tables)
		copy_folded(&folder, &copier, *table);
	hashset_release(&folder.families);
	hashset_release(&folder.patterns);
	arena_release(&folder.arena);
	return copier.to;
}
