// SPDX-License-Identifier: MIT
/* Which functions to show for each event, and what to say when there are none. */
#include "internal.h"

#include <inttypes.h>
#include <string.h>

/* "copy" also means the pieces that a compiler made of it: "copy.cold", "copy.isra.0". */
static bool is_named(const char *wanted, const struct image *image, const char *function)
{
	size_t length = image && image->name ? strlen(image->name) : 0;

	if (length && text_starts(wanted, image->name) && wanted[length] == '`')
		wanted += length + 1;
	length = strlen(wanted);
	return function && text_starts(function, wanted) &&
	       (!function[length] || function[length] == '.');
}

static bool has_samples_in_inlined(struct annotator *annotator, const struct hotspot *hotspot)
{
	const struct profile *profile = annotator->profile;
	const struct image *image = hotspot->frame->image;
	AUTO_SOURCE_CHAIN source_chain chain = {};

	if (image->kind == IMAGE_GENERATED ||
	    !debuginfo_search(annotator->debuginfo, &profile->origin, image)->file)
		return false;
	vec_for_each(hit, &hotspot->hits) {
		debuginfo_lines(annotator->debuginfo, profile, (*hit)->frame, &chain);
		vec_for_each(place, &chain) {
			if (is_named(annotator->options->function, image, place->function))
				return true;
		}
	}
	return false;
}

static void list_functions(struct annotator *annotator, const struct hotspots *hotspots,
			   bool as_inlined, listing_list *listings)
{
	const struct annotate_options *options = annotator->options;

	vec_for_each(hotspot, &hotspots->functions) {
		const struct frame *frame = (*hotspot)->frame;

		if (options->top && listings->len >= options->top)
			break;
		if (as_inlined ? has_samples_in_inlined(annotator, *hotspot) :
				 !options->function ||
					 is_named(options->function, frame->image, frame->function))
			listings_add(annotator, *hotspot, listings);
	}
}

static int heavier_first(const void *first, const void *second)
{
	const struct listing *a = first, *b = second;

	ORDER_BY(hotspot_compare(&a->hotspot, &b->hotspot));
	return COMPARE(a->function.address, b->function.address);
}

static void add_accounts(const struct table *table, const struct hotspots *hotspots,
			 const listing_list *listings, struct buffer *text)
{
	uint64_t shown = 0, samples = table_samples(table);

	vec_for_each(listing, listings)
		shown += listing->hotspot.count;
	buffer_printf(text, "%s%" PRIu64 " sample%s of ", text->len ? "\n" : "", samples,
		      plural(samples));
	buffer_add_printable(text, spec_title(&table->spec));
	buffer_printf(text, ": %" PRIu64 " below, %" PRIu64 " in other functions", shown,
		      table->totals.count - hotspots->unplaced - shown);
	if (hotspots->unplaced)
		buffer_printf(text, ", %" PRIu64 " in user mode or unnamed code",
			      hotspots->unplaced);
	if (table_lost(table))
		buffer_printf(text, ", %" PRIu64 " lost", table_lost(table));
	buffer_putc(text, '\n');
}

struct outcome {
	size_t tables, listings; /* the tables are those that give addresses */
	struct suggestion suggestion;
};

static void annotate_table(struct annotator *annotator, const struct table *table,
			   struct outcome *outcome, struct buffer *text)
{
	AUTO(hotspots_release) struct hotspots hotspots = {};
	AUTO(listings_release) listing_list listings = {};

	hotspots_find(table, &hotspots);
	if (!hotspots.functions.len && hotspots.lacks_offsets)
		return;
	list_functions(annotator, &hotspots, false, &listings);
	if (!listings.len && annotator->options->function) {
		list_functions(annotator, &hotspots, true, &listings);
		vec_for_each(hotspot, &hotspots.functions)
			suggestion_offer(&outcome->suggestion, (*hotspot)->frame->function);
	}
	vec_sort(&listings, heavier_first);
	add_accounts(table, &hotspots, &listings, text);
	vec_for_each(listing, &listings)
		listing_print(listing, hotspots.weight, annotator->options, text);
	outcome->tables++;
	outcome->listings += listings.len;
}

static struct error *not_sampled(const struct profile *profile, const struct suggestion *suggestion)
{
	struct error *error = error_new("no sample was in '%s'", suggestion->word);

	vec_for_each(frame, &profile->frames) {
		if (is_named(suggestion->word, (*frame)->image, (*frame)->function))
			return error_remedy(error,
					    "It is only a caller. To see what it called, use "
					    "ktally report --focus.");
	}
	if (!suggestion->nearest)
		return error;
	return error_remedy(error, "Did you mean '%s'? ktally report --by func lists them all.",
			    suggestion->nearest);
}

struct error *annotate_profile(const struct profile *profile, struct debuginfo *debuginfo,
			       const struct annotate_options *options, struct buffer *text)
{
	struct annotator annotator = { profile, debuginfo, options,
				       .sources = { .folders = &options->source_dirs } };
	struct outcome outcome = { .suggestion = { .word = options->function } };

	TRY(sources_check_folders(&options->source_dirs));
	vec_for_each(table, &profile->tables) {
		if (table_has_addresses(*table))
			annotate_table(&annotator, *table, &outcome, text);
	}
	sources_release(&annotator.sources);
	disassembler_free(annotator.disassembler);
	if (!outcome.tables)
		return error_remedy(
			error_new("the profile does not say which instructions ran"),
			"Record it with -o FILE.ktally, and --by stack (the default) or "
			"--by addr.");
	if (options->function && !outcome.listings)
		return not_sampled(profile, &outcome.suggestion);
	return NULL;
}
