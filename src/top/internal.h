/* SPDX-License-Identifier: MIT */
/* The parts of `ktally top`. */
#ifndef KTALLY_TOP_INTERNAL_H
#define KTALLY_TOP_INTERNAL_H

#include "calltree.h"
#include "top.h"

/* ---- terminal.c: taking the terminal, and giving it back ---- */

struct terminal {
	const struct top_options *options;
	void *screen; /* ncurses' own; NULL while the terminal is the shell's */
	int poll_fd; /* readable when there are keys, signals or output of the command */
	int signal_fd;
	bool is_utf8, has_color;
};

MUST_CHECK struct error *terminal_check(void);
/* Call terminal_close() even if this fails. */
MUST_CHECK struct error *terminal_open(struct terminal *terminal,
				       const struct top_options *options);
/* Sees to resizes and Ctrl-Z. Returns whether the screen must be drawn again. */
bool terminal_serve(struct terminal *terminal);
bool terminal_has_hung_up(void);
void terminal_close(struct terminal *terminal);

/* ---- messages.c: what would have been printed, had the screen been free ---- */

struct message {
	enum log_level level;
	char *text;
	bool is_printed;
};

struct messages {
	VEC(struct message) kept; /* the latest few */
	size_t dropped; /* before they were printed */
	struct buffer output; /* the end of the command's */
	struct buffer latest; /* for the foot of the screen */
	enum log_level latest_level;
	uint64_t latest_ns;

	struct log *log;
	struct log console_log; /* what `log` was */
	bool holds_back;
};

/* From now on the log's messages pass through here. */
void messages_open(struct messages *messages, struct log *log);
/* Keeps a message, and shows it for a while. It is not printed. */
void messages_add(struct messages *messages, enum log_level level, const char *text);
void messages_read_output(struct messages *messages, int *fd); /* closes it at its end */
const char *messages_last_output(const struct messages *messages, size_t line_count);
/* Prints what was held back, and gives the log back its own sink. */
void messages_close(struct messages *messages, const char *command);

/* ---- browser.c: from intervals to the lines on the screen ---- */

enum tab {
	TAB_FUNCTIONS,
	TAB_MODULES,
	TAB_SYSCALLS,
	TAB_PROCESSES,
	TABS,
};

struct tab_info {
	const char *title, *heading;
	struct schema keys; /* the last is the outermost */
};

struct browser_line {
	const struct call_node *node;
	uint64_t path; /* a hash of the names that lead here, which outlives the tree */
	size_t parent; /* the index of a line; its own in the outermost level */
	const char *margin;
	bool is_caller, is_open;
};

struct browser {
	/* What the user chose. */
	enum tab tab;
	size_t event, window; /* the latter in intervals */
	struct buffer filter;
	VEC(struct fold {
		uint64_t path;
		bool is_open;
	})
	folds;

	profile_list intervals; /* the latest few, oldest first */
	struct merge merge; /* of those in the window */
	struct profile *regrouped;
	const struct table *table;
	struct call_tree tree;
	struct totals *anywhere; /* by label */

	VEC(struct browser_line) lines;
	struct totals matched; /* by the filter */
	struct arena margins;
	const struct branch_art *art;
};

#define DEFAULT_WINDOW 5
#define LONGEST_WINDOW 30

const struct tab_info *tab_info(enum tab tab);
void browser_add_interval(struct browser *browser, struct profile *interval); /* takes it over */
/* Each of these three does the work of the next as well. */
MUST_CHECK struct error *browser_merge(struct browser *browser);
MUST_CHECK struct error *browser_regroup(struct browser *browser);
void browser_lay_out(struct browser *browser);
void browser_fold(struct browser *browser, size_t line, bool is_open);
void browser_release(struct browser *browser);

/* ---- keys.c and draw.c ---- */

enum top_mode {
	MODE_BROWSE,
	MODE_FILTER,
	MODE_SAVE,
	MODE_HELP,
	MODE_MESSAGES,
};

struct top {
	struct top_options options;
	struct profile *blank; /* the origin and the events, without rows */
	struct terminal terminal;
	struct messages messages;
	struct browser browser;

	enum top_mode mode;
	bool wants_end;
	bool is_paused, has_gap; /* intervals were passed over while it was */
	size_t cursor, first_line, page_lines;
	uint64_t followed; /* the path that the cursor stays on as rows move; 0 for none */
	struct buffer file_name;
};

/* Acts on the keys that are waiting, and sets *any if there were some. */
MUST_CHECK struct error *top_read_keys(struct top *top, bool *any);
void top_place_cursor(struct top *top); /* after the lines have changed */
void top_draw(struct top *top);

/* ---- printer.c: text on one line of the screen, cut at its edge ---- */

enum style {
	STYLE_PLAIN,
	STYLE_STRONG,
	STYLE_FAINT,
	STYLE_INVERSE, /* a heading, or the cursor */
	STYLE_KEY,
	STYLE_BAR,
	STYLE_MODULE,
	STYLE_MARKER,
	STYLE_WARNING,
	STYLE_LOSS,
	STYLES,
};

struct printer {
	const struct terminal *terminal;
	int row, column;
	bool is_inverse; /* whatever the style */
	bool wraps; /* on to the following rows, down to `last_row` */
	int last_row;
};

void printer_init_colors(void);
void printer_put(struct printer *printer, enum style style, const char *text);
void printer_printf(struct printer *printer, enum style style, const char *format, ...)
	PRINTF_LIKE(3);
void printer_pad(struct printer *printer, int column);
void printer_bar(struct printer *printer, enum style style, double share, int width);

#endif
