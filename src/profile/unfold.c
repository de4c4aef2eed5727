// SPDX-License-Identifier: MIT
/* Reads folded stacks: on each line, names joined by ';', root first, then blanks and a count. */
#include "internal.h"

#include <errno.h>
#include <string.h>

#define LONGEST_LINE (1 << 20)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define INLINED_MARK "_[i]"
#define DIGITS "0123456789"

struct unfolder {
	FILE *in;
	const struct buffer *head;
	size_t head_used;
	bool follows_return; /* so a line feed now ends no line */

	struct profile *profile;
	struct table *table;
	struct buffer line;
	frame_list frames;
	struct hashset frames_by_name; /* by the profile's copy of the name */
};

static void unfolder_release(struct unfolder *unfolder)
{
	profile_free(unfolder->profile);
	buffer_release(&unfolder->line);
	vec_release(&unfolder->frames);
	hashset_release(&unfolder->frames_by_name);
}

static int next_byte(struct unfolder *unfolder)
{
	if (unfolder->head_used < unfolder->head->len)
		return (unsigned char)unfolder->head->text[unfolder->head_used++];
	return getc_unlocked(unfolder->in);
}

/* Not getline(): that has no limit, and knows only one of the three line endings. */
static struct error *read_line(struct unfolder *unfolder, bool *is_last)
{
	int c = next_byte(unfolder);

	if (c == '\n' && unfolder->follows_return)
		c = next_byte(unfolder);
	buffer_truncate(&unfolder->line, 0);
	for (; c != EOF && c != '\n' && c != '\r'; c = next_byte(unfolder)) {
		if (!c)
			return error_new("it is not text");
		if (unfolder->line.len == LONGEST_LINE)
			return error_new("it is longer than the limit of %d bytes", LONGEST_LINE);
		buffer_putc(&unfolder->line, (char)c);
	}
	unfolder->follows_return = c == '\r';
	*is_last = c == EOF;
	return NULL;
}

/* The length of the blank that ends at `end`, if any. Editors and web pages put in no-break spaces. */
static size_t blank_before(const char *start, const char *end)
{
	if (end - start >= 2 && !memcmp(end - 2, "\xc2\xa0", 2))
		return 2;
	return end > start && (end[-1] == ' ' || end[-1] == '\t');
}

static char *trim(char *text)
{
	char *end;

	text += strspn(text, " \t");
	for (end = text + strlen(text); blank_before(text, end);)
		end -= blank_before(text, end);
	*end = '\0';
	return text;
}

static char *last_word(char *text)
{
	char *word = text + strlen(text);

	while (word > text && !blank_before(text, word))
		word--;
	return word;
}

static const struct frame *parse_frame(struct profile *profile, char *name)
{
	char *function = strchr(name, '`');
	struct frame frame = { .function = name };
	struct image image = { .name = name };

	if (text_ends(name, INLINED_MARK)) {
		name[strlen(name) - strlen(INLINED_MARK)] = '\0';
		frame.flags = FRAME_INLINED;
	}
	if (function && function > name && function[1]) {
		*function = '\0';
		image.kind = strcmp(name, "vmlinux") ? IMAGE_MODULE : IMAGE_KERNEL;
		frame.image = &image;
		frame.function = function + 1;
	} else if (*name == '[' && text_ends(name, "]")) {
		frame.flags |= FRAME_MARKER;
	}
	return profile_frame(profile, &frame);
}

static const struct frame *frame_named(struct unfolder *unfolder, char *name)
{
	uintptr_t key = (uintptr_t)profile_text(unfolder->profile, name);
	const struct frame *frame = hashset_get(&unfolder->frames_by_name, key);

	if (!frame) {
		frame = *name ? parse_frame(unfolder->profile, name) :
				profile_marker(unfolder->profile, MARKER_UNKNOWN);
		hashset_put(&unfolder->frames_by_name, key, (void *)frame);
	}
	return frame;
}

static const struct stack *parse_stack(struct unfolder *unfolder, char *names)
{
	unfolder->frames.len = 0;
	for (char *separator; (separator = strrchr(names, ';')); *separator = '\0')
		vec_push(&unfolder->frames, frame_named(unfolder, trim(separator + 1)));
	vec_push(&unfolder->frames, frame_named(unfolder, trim(names)));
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

	if (text_starts(line, BYTE_ORDER_MARK))
		line += strlen(BYTE_ORDER_MARK);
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
	word = last_word(trim(line));
	if (word > line && !word[strspn(word, DIGITS)])
		return error_new("it ends in two numbers, as a comparison of two profiles does");
	if (count)
		table_add(unfolder->table, &(union cell){ .stack = parse_stack(unfolder, line) },
			  &(struct totals){ .count = count, .sum = (int64_t)count });
	return NULL;
}

static struct error *bad_line(const struct unfolder *unfolder, const char *name, size_t number,
			      struct error *error)
{
	if (unfolder->table->rows.len)
		error = error_prefix(error, "%s, line %zu", name, number);
	else
		error = error_prefix(error, "%s is neither a capture nor folded stacks: line %zu",
				     name, number);
	return error_remedy(error, "Each line of folded stacks is like: main;parse;read 120");
}

struct error *unfold(FILE *in, const char *name, const struct buffer *head,
		     struct profile **profile)
{
	AUTO(unfolder_release) struct unfolder unfolder = { .in = in, .head = head };
	struct table_spec spec = { .event = FOLDED_EVENT, .schema = { 1, { KEY_STACK } } };
	bool is_last = false;

	if (text_starts(head->text, "\xff\xfe") || text_starts(head->text, "\xfe\xff"))
		return error_remedy(error_new("%s is in UTF-16", name),
				    "Convert it: iconv -f UTF-16 -t UTF-8 FILE | ktally report -");
	unfolder.profile = profile_new(&(struct origin){});
	unfolder.table = profile_add_table(unfolder.profile, &spec);
	for (size_t number = 1; !is_last; number++) {
		struct error *error = read_line(&unfolder, &is_last);

		if (!error && unfolder.line.len && !ferror(in))
			error = parse_line(&unfolder, unfolder.line.text);
		if (error)
			return bad_line(&unfolder, name, number, error);
	}
	if (ferror(in))
		return error_system(errno, "cannot read %s", name);
	if (!unfolder.table->rows.len)
		return error_new("%s holds no samples", name);
	*profile = TAKE(unfolder.profile);
	return NULL;
}
