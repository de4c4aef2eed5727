// SPDX-License-Identifier: MIT
/* Messages and the command's output, kept off the screen and printed once it is free. */
#include "top.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define KEPT_NOTES 200
#define KEPT_OUTPUT 8192 /* bytes */
#define PRINTED_LINES 20
#define PIPE_SIZE 65536

static void keep(struct journal *journal, enum log_level level, const char *text, bool is_printed)
{
	if (journal->said.len == KEPT_NOTES) {
		journal->dropped += !journal->said.at[0].is_printed;
		free(journal->said.at[0].text);
		memmove(journal->said.at, journal->said.at + 1,
			--journal->said.len * sizeof(struct note));
	}
	vec_push(&journal->said, (struct note){ level, text_copy(text), is_printed });
	if (level == LOG_DETAIL)
		return;
	buffer_truncate(&journal->latest, 0);
	buffer_puts(&journal->latest, text);
	journal->latest_level = level;
	journal->latest_ns = clock_monotonic_ns();
}

void journal_add(struct journal *journal, enum log_level level, const char *text)
{
	keep(journal, level, text, true);
}

static void hear(void *context, enum log_level level, const char *message)
{
	struct journal *journal = context;

	if (!journal->holds_back)
		log_say(&journal->console_log, level, "%s", message);
	keep(journal, level, message, !journal->holds_back);
}

void journal_open(struct journal *journal, struct console *console)
{
	*journal = (struct journal){ .console = console, .console_log = console->log };
	console->log.sink = hear;
	console->log.context = journal;
}

/* One read at a time: a command that never stops writing must not starve the keys. */
void journal_read_output(struct journal *journal, int *fd)
{
	struct buffer *output = &journal->output;
	char bytes[PIPE_SIZE];
	ssize_t size = *fd < 0 ? -1 : read(*fd, bytes, sizeof(bytes));

	if (!size)
		guard_close(fd);
	for (ssize_t i = MAX(size - KEPT_OUTPUT, 0); i < size; i++) {
		bool ends_line = bytes[i] == '\n' || bytes[i] == '\r';

		if (!ends_line)
			buffer_putc(output, bytes[i] && bytes[i] != '\t' ? bytes[i] : ' ');
		else if (output->len && output->text[output->len - 1] != '\n')
			buffer_putc(output, '\n');
	}
	if (output->len > KEPT_OUTPUT) {
		memmove(output->text, output->text + output->len - KEPT_OUTPUT, KEPT_OUTPUT);
		buffer_truncate(output, KEPT_OUTPUT);
	}
}

const char *journal_last_output(const struct journal *journal, size_t line_count)
{
	const char *text = buffer_text(&journal->output);
	size_t start = journal->output.len;

	while (start && line_count) {
		start--;
		line_count -= !start || text[start - 1] == '\n';
	}
	return text + start;
}

static void print_output(const struct journal *journal, const char *command)
{
	AUTO_FREE char *text = text_copy(journal_last_output(journal, PRINTED_LINES));
	char *rest = NULL;

	if (*text)
		log_say(&journal->console_log, LOG_NOTICE, "the last output of %s:", command);
	for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
		AUTO_BUFFER struct buffer safe = {};

		buffer_add_printable(&safe, line);
		fprintf(stderr, "%s\n", safe.text);
	}
}

void journal_close(struct journal *journal, const char *command)
{
	if (!journal->console)
		return;
	journal->console->log = journal->console_log;
	print_output(journal, command);
	if (journal->dropped)
		log_say(&journal->console_log, LOG_WARNING,
			"%zu earlier message%s not kept; to keep all, add 2>FILE", journal->dropped,
			journal->dropped == 1 ? " was" : "s were");
	vec_for_each(note, &journal->said) {
		if (!note->is_printed)
			log_say(&journal->console_log, note->level, "%s", note->text);
		free(note->text);
	}
	vec_release(&journal->said);
	buffer_release(&journal->output);
	buffer_release(&journal->latest);
	*journal = (struct journal){};
}
