// SPDX-License-Identifier: MIT
/*
 * The source lines of a page.
 *
 *   lines  ["file:line" or null, its text or null, its gap or -1]
 *   gaps   why a line or its text is missing. Many lines share one
 */
#include "html.h"

struct page_line {
	/* The texts are the page's own, so they compare as pointers. */
	const char *image; /* two programs can each have a main.c */
	const char *file, *function; /* the function only if the file is unknown */
	uint32_t number;

	const char *where, *text, *gap;
	int32_t id;
};

static bool same_line(const void *item, const void *key)
{
	const struct page_line *a = item, *b = key;

	return a->number == b->number && a->file == b->file && a->function == b->function &&
	       a->image == b->image;
}

static void quote(struct page_lines *lines, struct page_line *line, const struct profile *profile,
		  const struct frame *real, const struct frame *frame,
		  const struct report_options *options)
{
	AUTO_BUFFER struct buffer where = {}, text = {}, gap = {};

	if (line->file)
		format_line(&where, frame);
	if (options->read_source)
		options->read_source(options->source_context, profile, real, frame, &text, &gap);
	line->where = profile_text(lines->texts, where.text);
	line->text = profile_text(lines->texts, text.text);
	line->gap = profile_text(lines->texts, gap.text);
}

static bool could_have_line(const struct step *step, const struct report_options *options)
{
	return step->cell.frame->image && key_info(step->kind)->detail == DETAIL_ADDRESS &&
	       (options->shows_lines || step->kind == KEY_LINE);
}

int32_t page_lines_add(struct page_lines *lines, const struct profile *profile,
		       const struct step *step, const struct frame *real,
		       const struct report_options *options)
{
	const struct frame *frame = step->cell.frame;
	struct page_line wanted, *line;
	uint64_t hash;

	if (!frame->file && !could_have_line(step, options))
		return NO_LINE;
	lines->texts = lines->texts ?: profile_new(&(struct origin){});
	wanted = (struct page_line){
		.image = profile_text(lines->texts, frame->image ? frame->image->name : NULL),
		.file = profile_text(lines->texts, frame->file),
		.function = profile_text(lines->texts, frame->file ? NULL : frame->function),
		.number = frame->line,
		.id = (int32_t)lines->all.len,
	};
	hash = hash_mix((uintptr_t)(wanted.file ?: wanted.function), wanted.number);
	line = hashset_find(&lines->index, hash, same_line, &wanted);
	if (!line) {
		line = arena_copy(&lines->texts->arena, &wanted, sizeof(wanted));
		quote(lines, line, profile, real, frame, options);
		hashset_add(&lines->index, hash, line);
		vec_push(&lines->all, line);
	}
	return line->id;
}

void page_lines_write(const struct page_lines *lines, struct json *json)
{
	AUTO(hashset_release) struct hashset known = {};
	AUTO(arena_release) struct arena arena = {};
	text_list gaps = {};

	json->wants_new_line = true;
	json_open(json, "lines", JSON_PACKED_ARRAY);
	vec_for_each(at, &lines->all) {
		const struct page_line *line = *at;
		size_t *gap = hashset_get(&known, (uintptr_t)line->gap);

		if (line->gap && !gap) {
			gap = arena_copy(&arena, &gaps.len, sizeof(gaps.len));
			hashset_put(&known, (uintptr_t)line->gap, gap);
			vec_push(&gaps, line->gap);
		}
		json_open(json, NULL, JSON_ARRAY);
		json_text(json, NULL, line->where);
		json_text(json, NULL, line->text);
		json_signed(json, NULL, gap ? (int64_t)*gap : -1);
		json_close(json);
	}
	json_close(json);
	json_texts(json, "gaps", &gaps);
	vec_release(&gaps);
}

void page_lines_release(struct page_lines *lines)
{
	vec_release(&lines->all);
	hashset_release(&lines->index);
	profile_free(TAKE(lines->texts));
}
