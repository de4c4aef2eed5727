// SPDX-License-Identifier: MIT
/* Reads folded stacks: on each line, names joined by ';', root first, then blanks and a count. */
#include "internal.h"

#include <inttypes.h>
#include <string.h>

#define LINE_FORM "Each line of folded stacks is like: main;parse;read 120"
#define DIGITS "0123456789"

static const struct text_limits limits = { .line_size = 1 << 20, .remedy = LINE_FORM };

struct named_frame {
	const struct frame *frame;
	char name[];
};

struct unfolder {
	struct line_reader reader;
	struct profile *profile;
	struct table *table;
	VEC(struct word {
		const char *name;
		uint64_t hash;
	}) words;
	frame_list frames;
	struct hashset names; /* of struct named_frame */
	struct arena arena;
};

static void unfolder_release(struct unfolder *unfolder)
{
	profile_free(unfolder->profile);
	line_reader_release(&unfolder->reader);
	vec_release(&unfolder->words);
	vec_release(&unfolder->frames);
	hashset_release(&unfolder->names);
	arena_release(&unfolder->arena);
}

/* The length of the blank that ends at `end`, if any. Editors and web pages put in no-break spaces. */
static size_t blank_before(const char *start, const char *end)
{
	if (end - start >= 2 && !memcmp(end - 2, NO_BREAK_SPACE, 2))
		return 2;
	return end > start && (end[-1] == ' ' || end[-1] == '\t');
}

static char *trim_part(char *text, char **end)
{
	while (text < *end && (*text == ' ' || *text == '\t'))
		text++;
	while (blank_before(text, *end))
		*end -= blank_before(text, *end);
	**end = '\0';
	return text;
}

static char *trim(char *text)
{
	return trim_part(text, &(char *){ text + strlen(text) });
}

static char *last_word(char *text)
{
	char *word = text + strlen(text);

	while (word > text && !blank_before(text, word))
		word--;
	return word;
}

static bool ends_in_number(const char *text)
{
	const char *number = text + strlen(text);

	while (number > text && strchr(DIGITS, number[-1]))
		number--;
	return blank_before(text, number);
}

static const struct frame *parse_frame(struct profile *profile, const char *folded)
{
	bool is_inlined = text_ends(folded, FOLDED_INLINED_MARK);
	struct frame frame = { .flags = is_inlined ? FRAME_INLINED : 0 };
	AUTO_BUFFER struct buffer text = {};
	struct image image = {};
	char *name, *function;

	buffer_add(&text, folded, strlen(folded) - (is_inlined ? strlen(FOLDED_INLINED_MARK) : 0));
	name_unfold(&text);
	image.name = frame.function = name = text.text;
	function = strchr(name, '`');
	if (function && function > name && function[1]) {
		*function = '\0';
		image.kind = strcmp(name, "vmlinux") ? IMAGE_MODULE : IMAGE_KERNEL;
		frame.image = &image;
		frame.function = function + 1;
	} else if (name_is_marker(name)) {
		frame.flags |= FRAME_MARKER;
	}
	return profile_frame(profile, &frame);
}

static bool same_name(const void *item, const void *key)
{
	return !strcmp(((const struct named_frame *)item)->name, key);
}

static const struct frame *frame_named(struct unfolder *unfolder, const char *name, uint64_t hash)
{
	struct named_frame *known = hashset_find(&unfolder->names, hash, same_name, name);

	if (!known) {
		size_t length = strlen(name);

		known = arena_alloc(&unfolder->arena, sizeof(*known) + length + 1);
		memcpy(known->name, name, length);
		known->frame = *name ? parse_frame(unfolder->profile, name) :
				       profile_marker(unfolder->profile, MARKER_UNKNOWN);
		hashset_add(&unfolder->names, hash, known);
	}
	return known->frame;
}

static void add_word(struct unfolder *unfolder, char *name, char *end)
{
	uint64_t hash;

	name = trim_part(name, &end);
	hash = hash_bytes(name, end - name);
	hashset_prefetch(&unfolder->names, hash);
	vec_push(&unfolder->words, (struct word){ name, hash });
}

/* All the names are hashed before any is looked up, so that their cache misses overlap. */
static const struct stack *parse_stack(struct unfolder *unfolder, char *names)
{
	char *end = names + strlen(names);

	unfolder->words.len = unfolder->frames.len = 0;
	for (char *separator; (separator = memrchr(names, ';', end - names)); end = separator)
		add_word(unfolder, separator + 1, end);
	add_word(unfolder, names, end);
	vec_for_each(word, &unfolder->words)
		vec_push(&unfolder->frames, frame_named(unfolder, word->name, word->hash));
	return profile_stack(unfolder->profile, unfolder->frames.at, unfolder->frames.len);
}

static struct error *parse_count(char *word, uint64_t *count)
{
	char *rest = word + strspn(word, DIGITS);

	/* Some tools write 12.0 or 12.00; but in 12.000, the dot may set off thousands. */
	if (rest > word && (!strcmp(rest, ".0") || !strcmp(rest, ".00")))
		*rest = '\0';
	if (*rest)
		return error_new("it ends in '%.40s', which is not a whole number", word);
	if (error_discard(parse_number(word, 0, INT64_MAX, count)))
		return error_new("its count is too large");
	return NULL;
}

static struct error *parse_line(struct unfolder *unfolder, char *line)
{
	char *word;
	uint64_t count = 0;

	if (strlen(unfolder->reader.line.text) < unfolder->reader.line.len)
		return error_new("it is not text");
	line = trim(line);
	if (!*line || !strcmp(line, "\032") || (*line == '#' && strchr(" \t#", line[1])))
		return NULL;
	word = last_word(line);
	if (word == line)
		return error_new("it does not have both a stack and a count");
	TRY(parse_count(word, &count));
	if (count > (uint64_t)(INT64_MAX - unfolder->table->totals.sum))
		return error_new("the counts add up to more than 63 bits hold");
	*word = '\0';
	if (ends_in_number(trim(line)))
		return error_new("it ends in two numbers, as a comparison of two profiles does");
	if (count)
		table_add(unfolder->table, &(union cell){ .stack = parse_stack(unfolder, line) },
			  &(struct totals){ .count = count, .sum = (int64_t)count });
	return NULL;
}

static struct error *bad_line(const struct unfolder *unfolder, struct error *error)
{
	const struct line_reader *reader = &unfolder->reader;

	error = error_prefix(error, "%s%s line %" PRIu64, reader->name,
			     unfolder->table->rows.len ? "," :
							 " is neither a capture nor folded stacks:",
			     reader->number);
	return error_remedy(error, LINE_FORM);
}

static struct error *parse_lines(struct unfolder *unfolder)
{
	for (;;) {
		struct error *error;
		char *line;

		TRY(line_reader_next(&unfolder->reader, &line));
		if (!line)
			return NULL;
		error = parse_line(unfolder, line);
		if (error)
			return bad_line(unfolder, error);
	}
}

struct error *unfold(FILE *in, const char *name, const struct buffer *head,
		     struct profile **profile)
{
	struct table_spec spec = { ROLE_FOLDED, FOLDED_EVENT, .schema = { 1, { KEY_STACK } } };
	AUTO(unfolder_release) struct unfolder unfolder = {};

	unfolder.reader = (struct line_reader){ name, limits, head->text, head->len, .in = in };
	unfolder.profile = profile_new(&(struct origin){});
	unfolder.table = profile_add_table(unfolder.profile, &spec);
	TRY(parse_lines(&unfolder));
	if (!unfolder.table->rows.len)
		return error_new("%s holds no samples", name);
	*profile = TAKE(unfolder.profile);
	return NULL;
}
