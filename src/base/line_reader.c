// SPDX-License-Identifier: MIT
/* Text that a user hands over, line by line. getline() has no limit, and knows only one ending. */
#include "base.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

static inline int next_byte(struct line_reader *reader)
{
	if (!reader->head_size)
		return reader->in ? getc_unlocked(reader->in) : EOF;
	reader->head_size--;
	return (unsigned char)*reader->head++;
}

static const char *ending_after_return(struct line_reader *reader)
{
	bool is_in_head = reader->head_size;
	int c = next_byte(reader);

	if (c == '\n')
		return "\r\n";
	if (is_in_head) {
		reader->head--;
		reader->head_size++;
	} else if (c != EOF) {
		ungetc(c, reader->in);
	}
	return "\r";
}

/* Stops early in a line that is over the limit. */
static void take_line(struct line_reader *reader)
{
	char chunk[256];
	size_t size;
	int c = EOF;

	buffer_truncate(&reader->line, 0);
	do {
		for (size = 0; size < sizeof(chunk); chunk[size++] = (char)c) {
			c = next_byte(reader);
			if (c == EOF || c == '\n' || c == '\r')
				break;
		}
		buffer_add(&reader->line, chunk, size);
	} while (size == sizeof(chunk) && reader->line.len <= reader->limits.line_size);
	reader->ending = c == '\n' ? "\n" : c == '\r' ? ending_after_return(reader) : "";
}

/* By its mark, which further on may be noise from a serial line, or by NUL in every other byte. */
static bool is_utf16(const struct line_reader *reader)
{
	const char *bytes = reader->line.text;
	const size_t telling = 8;

	if (reader->number == 1 &&
	    (text_starts(bytes, "\xff\xfe") || text_starts(bytes, "\xfe\xff")))
		return true;
	if (reader->line.len < telling)
		return false;
	for (size_t i = 1; i < telling; i++) {
		if (!bytes[i] == !bytes[i - 1])
			return false;
	}
	return true;
}

static struct error *line_too_long(const struct line_reader *reader)
{
	bool is_text = strlen(reader->line.text) == reader->line.len;

	return error_remedy(error_new("%s, line %" PRIu64
				      ": it is %slonger than the limit of %zu bytes",
				      reader->name, reader->number, is_text ? "" : "not text, and ",
				      reader->limits.line_size),
			    "%s", reader->limits.remedy);
}

static struct error *too_long(const struct line_reader *reader, uint64_t limit, const char *unit)
{
	return error_remedy(error_new("%s is longer than the limit of %" PRIu64 " %s", reader->name,
				      limit, unit),
			    "%s", reader->limits.remedy);
}

static struct error *check_line(const struct line_reader *reader)
{
	const struct text_limits *limits = &reader->limits;

	if (is_utf16(reader))
		return error_remedy(error_new("%s is in UTF-16", reader->name),
				    "Convert it first: iconv -f UTF-16 -t UTF-8 FILE");
	if (reader->line.len > limits->line_size)
		return line_too_long(reader);
	if (limits->lines && reader->number > limits->lines)
		return too_long(reader, limits->lines, "lines");
	if (limits->size && reader->size > limits->size)
		return too_long(reader, limits->size, "bytes");
	return NULL;
}

struct error *line_reader_next(struct line_reader *reader, char **text)
{
	*text = NULL;
	take_line(reader);
	if (!*reader->ending && reader->in && ferror(reader->in))
		return error_system(errno, "cannot read %s", reader->name);
	if (!*reader->ending && !reader->line.len)
		return NULL;
	reader->number++;
	reader->size += reader->line.len + strlen(reader->ending);
	TRY(check_line(reader));
	/* On any line, since files get joined. */
	*text = text_skip_mark(reader->line.text);
	return NULL;
}

void line_reader_clean_blanks(struct line_reader *reader)
{
	char *text = reader->line.text;
	size_t length = strcspn(text, NO_BREAK_SPACE); /* or up to a NUL */

	for (size_t i = length; i < reader->line.len; i++) {
		bool is_no_break = !memcmp(text + i, NO_BREAK_SPACE, 2);

		text[length++] = (char)(is_no_break || !text[i] ? ' ' : text[i]);
		i += is_no_break;
	}
	buffer_truncate(&reader->line, length);
}

void line_reader_release(struct line_reader *reader)
{
	buffer_release(&reader->line);
}
