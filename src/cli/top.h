/* SPDX-License-Identifier: MIT */
/* The parts of `ktally top`. */
#ifndef KTALLY_TOP_H
#define KTALLY_TOP_H

#include "calltree.h"
#include "cli.h"

/* ---- top_terminal.c: taking the terminal, and giving it back ---- */

struct terminal {
	void *screen; /* ncurses' own; NULL while the terminal is the shell's */
	int poll_fd; /* readable when there are keys, signals or output of the command */
	int signal_fd;
	bool is_utf8, has_color;
};

MUST_CHECK struct error *terminal_check(void);
/* Call terminal_close() even if this fails. */
MUST_CHECK struct error *terminal_open(struct terminal *terminal, enum color_choice color,
				       int command_output /* or -1 */);
/* Sees to resizes and Ctrl-Z. Returns whether the screen must be drawn again. */
bool terminal_serve(struct terminal *terminal);
bool terminal_has_hung_up(void);
void terminal_close(struct terminal *terminal);

/* ---- top_journal.c: what would have been printed, had the screen been free ---- */

struct note {
	enum log_level level;
	char *text;
	bool is_printed;
};

struct journal {
	VEC(struct note) said; /* the latest few */
	size_t dropped; /* before they were printed */
	struct buffer output; /* the end of the command's */
	struct buffer latest; /* for the foot of the screen */
	enum log_level latest_level;
	uint64_t latest_ns;

	struct console *console;
	struct log console_log; /* as it was */
	bool holds_back;
};

/* From now on the console's messages pass through here. */
void journal_open(struct journal *journal, struct console *console);
/* Keeps a message, and shows it for a while. It is not printed. */
void journal_add(struct journal *journal, enum log_level level, const char *text);
void journal_read_output(struct journal *journal, int *fd); /* closes it at its end */
const char *journal_last_output(const struct journal *journal, size_t line_count);
/* Prints what was held back, and returns the console to its own ways. */
void journal_close(struct journal *journal, const char *command);

/* ---- top_sheet.c: from intervals to the lines on the screen ---- */

enum sheet_kind {
	SHEET_FUNCTIONS,
	SHEET_MODULES,
	SHEET_SYSCALLS,
	SHEET_PROCESSES,
	SHEET_KINDS,
};

struct sheet_info {
	const char *title, *heading;
	struct schema keys; /* the last is the outermost */
};

struct sheet_line {
	const struct call_node *node;
	uint64_t path; /* a hash of the names that lead here, which outlives the tree */
	size_t parent; /* the index of a line; its own in the outermost level */
	const char *margin;
	bool is_caller, is_open;
};

struct sheet {
	/* What the user chose. */
	enum sheet_kind kind;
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

	VEC(struct sheet_line) lines;
	struct totals matched; /* by the filter */
	struct arena margins;
	const struct branch_art *art;
};

#define DEFAULT_WINDOW 5
#define LONGEST_WINDOW 30

const struct sheet_info *sheet_info(enum sheet_kind kind);
void sheet_add_interval(struct sheet *sheet, struct profile *interval); /* takes it over */
/* Each of these three does the work of the next as well. */
MUST_CHECK struct error *sheet_merge(struct sheet *sheet);
MUST_CHECK struct error *sheet_regroup(struct sheet *sheet);
void sheet_lay_out(struct sheet *sheet);
void sheet_fold(struct sheet *sheet, size_t line, bool is_open);
void sheet_release(struct sheet *sheet);

/* ---- top.c, top_keys.c and top_draw.c ---- */

enum top_mode {
	MODE_BROWSE,
	MODE_FILTER,
	MODE_SAVE,
	MODE_HELP,
	MODE_JOURNAL,
};

struct top {
	struct run run;
	struct ledger ledger;
	struct terminal terminal;
	struct journal journal;
	struct sheet sheet;

	enum top_mode mode;
	bool is_paused, has_gap; /* intervals were passed over while it was */
	size_t cursor, first_line, page_lines;
	uint64_t followed; /* the path that the cursor stays on as rows move; 0 for none */
	struct buffer file_name;
};

/* Acts on the keys that are waiting, and sets *any if there were some. */
MUST_CHECK struct error *top_read_keys(struct top *top, bool *any);
void top_place_cursor(struct top *top); /* after the lines have changed */
void top_draw(struct top *top);

/* ---- top_pen.c: text on one line of the screen, cut at its edge ---- */

enum ink {
	INK_PLAIN,
	INK_STRONG,
	INK_FAINT,
	INK_BAND, /* a heading, or the cursor */
	INK_KEY,
	INK_BAR,
	INK_MODULE,
	INK_MARKER,
	INK_WARNING,
	INK_LOSS,
	INKS,
};

struct pen {
	const struct terminal *terminal;
	int row, column;
	bool is_band; /* whatever the ink */
	bool wraps; /* on to the following rows, down to `last_row` */
	int last_row;
};

void pen_mix_inks(void);
void pen_put(struct pen *pen, enum ink ink, const char *text);
void pen_printf(struct pen *pen, enum ink ink, const char *format, ...) PRINTF_LIKE(3);
void pen_pad(struct pen *pen, int column);
void pen_bar(struct pen *pen, enum ink ink, double share, int width);

#endif
