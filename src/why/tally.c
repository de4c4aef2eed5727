// SPDX-License-Identifier: MIT
/* Adds time up by name. */
#include "internal.h"

#include <string.h>

#define MOST 0.5
#define MOST_TO_FOLD 4096 /* files. More take long, and seldom have one pattern */

const char *why_format(struct why *why, const char *format, ...)
{
	AUTO_BUFFER struct buffer text = {};
	va_list args;

	va_start(args, format);
	buffer_vprintf(&text, format, args);
	va_end(args);
	return profile_text(why->texts, buffer_text(&text));
}

void *entry_for(struct why *why, struct hashset *set, uint64_t id, size_t size)
{
	void *entry = hashset_get(set, id);

	if (!entry)
		hashset_put(set, id, entry = arena_alloc(&why->texts->arena, size));
	return entry;
}

double *mark_of(struct why *why, const void *owner, const void *about)
{
	uint64_t id = hash_mix(hash_mix(0, (uintptr_t)owner), (uintptr_t)about);

	return entry_for(why, &why->marks, id, sizeof(double));
}

void tally_add(struct tally *tally, const char *name, double ns)
{
	size_t place = (uintptr_t)hashset_get(&tally->places, (uintptr_t)name);

	if (!place) {
		vec_push(&tally->list, (struct portion){ .name = name });
		place = tally->list.len;
		/* NOLINTNEXTLINE(performance-no-int-to-ptr): the set holds places, counted from 1 */
		hashset_put(&tally->places, (uintptr_t)name, (void *)place);
	}
	tally->list.at[place - 1].share += ns;
	tally->total += ns;
}

static int larger_first(const void *first, const void *second)
{
	const struct portion *a = first, *b = second;

	ORDER_BY(COMPARE(b->share, a->share));
	return strcmp(a->name, b->name);
}

struct portion tally_rank(struct tally *tally)
{
	hashset_release(&tally->places);
	vec_sort(&tally->list, larger_first);
	return tally->list.len ? tally->list.at[0] : (struct portion){ .name = MARKER_UNKNOWN };
}

void tally_release(struct tally *tally)
{
	vec_release(&tally->list);
	hashset_release(&tally->places);
}

struct tally tally_of(const slice_list *slices, const char *(*name_of)(const struct slice *))
{
	struct tally tally = {};

	vec_for_each(slice, slices) {
		const char *name = name_of(*slice);

		if (name)
			tally_add(&tally, name, slice_weight(*slice));
	}
	tally_rank(&tally);
	return tally;
}

const char *task_of(const struct slice *slice)
{
	return slice->task;
}

const char *call_of(const struct slice *slice)
{
	return slice->call;
}

const char *file_of(const struct slice *slice)
{
	return name_is_marker(slice->file) ? NULL : slice->file;
}

const char *lock_of(const struct slice *slice)
{
	return is(slice->lock, MARKER_NONE) ? NULL : slice->lock;
}

const char *waker_of(const struct slice *slice)
{
	return text_is_one_of(slice->waker, NAMES(MARKER_NONE, MARKER_UNKNOWN, MARKER_UNSAMPLED)) ?
		       NULL :
		       slice->waker;
}

/* The heaviest path once like ones are folded, as the text of a report folds them. */
static const char *common_pattern(struct why *why, const struct tally *files)
{
	AUTO(profile_guard) struct profile *paths = profile_new(&(struct origin){});
	AUTO(profile_guard) struct profile *folded = NULL;
	struct table_spec spec = { .event = "",
				   .measure = MEASURE_SUM,
				   .schema = { 1, { KEY_FILE } } };
	struct table *table = profile_add_table(paths, &spec);

	vec_for_each(file, &files->list)
		table_add(table, &(union cell){ .text = profile_text(paths, file->name) },
			  &(struct totals){
				  .sum = (int64_t)(NS_PER_S * file->share / files->total) });
	folded = profile_fold_paths(paths, 1);
	table_for_each_ranked(at, folded ? folded->tables.at[0] : table, 1) {
		if (at.row.key && (double)at.row.totals.sum >= MOST * NS_PER_S)
			return profile_text(why->texts, at.row.key[0].text);
	}
	return NULL;
}

/* The deepest folder that holds most of the time. */
static const char *common_folder(struct why *why, const struct tally *files)
{
	const char *folder = "";

	for (;;) {
		AUTO_TALLY struct tally below = {};
		struct portion top;

		vec_for_each(file, &files->list) {
			const char *end = text_starts(file->name, folder) ?
						  strchr(file->name + strlen(folder), '/') :
						  NULL;

			if (end)
				tally_add(&below,
					  why_format(why, "%.*s", (int)(end + 1 - file->name),
						     file->name),
					  file->share);
		}
		top = tally_rank(&below);
		if (top.share <= MOST * files->total)
			return strlen(folder) > 1 ? why_format(why, "files under %s", folder) :
						    NULL;
		folder = top.name;
	}
}

const char *files_in_short(struct why *why, struct tally *files)
{
	struct portion top = tally_rank(files);

	if (files->total <= 0)
		return NULL;
	if (top.share >= MOST * files->total)
		return top.name;
	return (files->list.len <= MOST_TO_FOLD ? common_pattern(why, files) : NULL) ?:
		       common_folder(why, files);
}
