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

bool wants_color(enum color_choice choice, bool is_terminal)
{
	const char *refusal = getenv("NO_COLOR");

	if (choice != COLOR_AUTO)
		return choice == COLOR_ALWAYS;
	return is_terminal && !(refusal && *refusal) && text_compare(getenv("TERM"), "dumb");
}

/* By the locale's name, since the locale itself is often not installed on a server. */
bool wants_utf8(void)
{
	static const char *const variables[] = { "LC_ALL", "LC_CTYPE", "LANG" };

	for (size_t i = 0; i < ARRAY_SIZE(variables); i++) {
		const char *locale = getenv(variables[i]);

		if (locale && *locale)
			return strcasestr(locale, "utf-8") || strcasestr(locale, "utf8");
	}
	return false;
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
