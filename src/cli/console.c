// SPDX-License-Identifier: MIT
/* Standard error: messages, and on a terminal a status line that makes way for them. */
#include "cli.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define ERASE_LINE "\r\033[K"

/* Messages quote names from outside, so only the line breaks in a remedy are ktally's own. */
static void print_line(const char *prefix, const char *message)
{
	AUTO_BUFFER struct buffer line = {};

	buffer_puts(&line, prefix);
	buffer_add_printable(&line, message);
	fprintf(stderr, "%s\n", line.text);
}

static void print_message(void *console, enum log_level level, const char *message)
{
	console_status(console, NULL);
	print_line(level == LOG_WARNING ? "ktally: warning: " : "ktally: ", message);
}

void console_open(struct console *console, const struct options *options)
{
	*console = (struct console){
		.log = { print_message, console, LOG_NOTICE },
		.has_status_line = isatty(STDERR_FILENO) && !options->quiet &&
				   text_compare(getenv("TERM"), "dumb"),
	};
	if (options->verbose || options->quiet)
		console->log.level = options->verbose ? LOG_DETAIL : LOG_WARNING;
}

void console_status(struct console *console, const char *text)
{
	struct winsize size = {};

	if (console->status_is_shown && !text)
		fputs(ERASE_LINE, stderr);
	console->status_is_shown = false;
	if (!text || !console->has_status_line || tcgetpgrp(STDERR_FILENO) != getpgrp())
		return;
	ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
	/* The cursor is left at the margin, so a command's own output overwrites the line. */
	fprintf(stderr, ERASE_LINE "%.*s\r", (size.ws_col ?: 80) - 1, text);
	console->status_is_shown = true;
}

void console_error(struct console *console, const struct error *error)
{
	AUTO_FREE char *remedy = error->remedy ? text_copy(error->remedy) : NULL;

	console_status(console, NULL);
	print_line("ktally: ", error->cause);
	for (char *rest = remedy; rest;)
		print_line("  ", strsep(&rest, "\n"));
}
