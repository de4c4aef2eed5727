// SPDX-License-Identifier: MIT
/* Messages and the command's output, kept off the screen and printed once it is free. */
#include "internal.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define KEPT_MESSAGES 200
#define KEPT_OUTPUT 8192 /* bytes */
#define PRINTED_LINES 20
#define PIPE_SIZE 65536

static void keep(struct messages *messages, enum log_level level, const char *text, bool is_printed)
{
	if (messages->kept.len == KEPT_MESSAGES) {
		messages->dropped += !messages->kept.at[0].is_printed;
		free(messages->kept.at[0].text);
		memmove(messages->kept.at, messages->kept.at + 1,
			--messages->kept.len * sizeof(struct message));
	}
	vec_push(&messages->kept, (struct message){ level, text_copy(text), is_printed });
	if (level == LOG_DETAIL)
		return;
	buffer_truncate(&messages->latest, 0);
	buffer_puts(&messages->latest, text);
	messages->latest_level = level;
	messages->latest_ns = clock_monotonic_ns();
}

void messages_add(struct messages *messages, enum log_level level, const char *text)
{
	keep(messages, level, text, true);
}

static void intercept(void *context, enum log_level level, const char *message)
{
	struct messages *messages = context;

	if (!messages->holds_back)
		log_say(&messages->console_log, level, "%s", message);
	keep(messages, level, message, !messages->holds_back);
}

void messages_open(struct messages *messages, struct log *log)
{
	*messages = (struct messages){ .log = log, .console_log = *log };
	log->sink = intercept;
	log->context = messages;
}

/* One read at a time: a command that never stops writing must not starve the keys. */
void messages_read_output(struct messages *messages, int *fd)
{
	struct buffer *output = &messages->output;
	char bytes[PIPE_SIZE];
	ssize_t size = !fd || *fd < 0 ? -1 : read(*fd, bytes, sizeof(bytes));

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

const char *messages_last_output(const struct messages *messages, size_t line_count)
{
	const char *text = buffer_text(&messages->output);
	size_t start = messages->output.len;

	while (start && line_count) {
		start--;
		line_count -= !start || text[start - 1] == '\n';
	}
	return text + start;
}

static void print_output(const struct messages *messages, const char *command)
{
	AUTO_FREE char *text = text_copy(messages_last_output(messages, PRINTED_LINES));
	char *rest = NULL;

	if (*text)
		log_say(&messages->console_log, LOG_NOTICE, "the last output of %s:", command);
	for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
		AUTO_BUFFER struct buffer safe = {};

		buffer_add_printable(&safe, line);
		fprintf(stderr, "%s\n", safe.text);
	}
}

void messages_close(struct messages *messages, const char *command)
{
	*messages->log = messages->console_log;
	print_output(messages, command);
	if (messages->dropped)
		log_say(&messages->console_log, LOG_WARNING,
			"%zu earlier message%s not kept; to keep all, add 2>FILE",
			messages->dropped, messages->dropped == 1 ? " was" : "s were");
	vec_for_each(message, &messages->kept) {
		if (!message->is_printed)
			log_say(&messages->console_log, message->level, "%s", message->text);
		free(message->text);
	}
	vec_release(&messages->kept);
	buffer_release(&messages->output);
	buffer_release(&messages->latest);
}
