// SPDX-License-Identifier: MIT
/* The screen. As it shrinks, it gives up its trimmings before its rows. */
#include "top.h"

#include <curses.h>
#include <string.h>
#include <time.h>

#define ROOMY_LINES 12 /* with fewer, there is one line above the rows and one below */
#define ROOMY_COLUMNS 70 /* with fewer, there are no bars */
#define NARROW_COLUMNS 46 /* with fewer, there are only shares and names */
#define BAR_WIDTH 12
#define NOTE_NS (6 * NS_PER_S)

static struct pen pen_at(const struct top *top, int row)
{
	return (struct pen){ .terminal = &top->terminal, .row = row };
}

static void draw_title(const struct top *top, struct pen pen)
{
	const struct profile *profile = top->sheet.merge.sum ?: session_profile(top->run.session);
	const struct origin *origin = &profile->origin;
	time_t end = (time_t)((origin->start_ns + origin->duration_ns) / NS_PER_S);
	AUTO_FREE char *corner = NULL;
	struct tm calendar;
	char clock[16];

	strftime(clock, sizeof(clock), "%T", localtime_r(&end, &calendar));
	corner = text_format("  %.24s  %s ", origin->host, clock);
	pen.is_band = true;
	pen_printf(&pen, INK_BAND, " %s", origin->command_line);
	pen_pad(&pen, COLS);
	pen.column = MAX(COLS - (int)text_width(corner), 0);
	pen_put(&pen, INK_BAND, corner);
}

/* It ends in the losses, so it gets a second row rather than being cut. */
static void draw_summary(const struct table *table, struct pen pen)
{
	AUTO_BUFFER struct buffer text = {};

	if (!table)
		return;
	pen.wraps = true;
	pen.last_row = pen.row + 1;
	report_summary(&text, &table->spec, &table->accounts, table->profile->origin.duration_ns);
	pen_put(&pen, table_lost(table) ? INK_LOSS : INK_PLAIN, text.text);
}

static void draw_tabs(const struct top *top, struct pen pen)
{
	const struct sheet *sheet = &top->sheet;
	size_t events = top->run.query.aggregations.len;

	for (enum sheet_kind kind = 0; kind < SHEET_KINDS; kind++) {
		if (kind != sheet->kind && COLS < ROOMY_COLUMNS)
			continue;
		pen.is_band = kind == sheet->kind;
		pen_printf(&pen, INK_KEY, " %d", kind + 1);
		pen_printf(&pen, INK_PLAIN, " %s ", sheet_info(kind)->title);
	}
	pen.is_band = false;
	if (top->is_paused)
		pen_put(&pen, INK_WARNING, "  PAUSED");
	if (events > 1) {
		pen_put(&pen, INK_KEY, "  e");
		pen_printf(&pen, INK_PLAIN, " %s (%zu/%zu)",
			   top->run.query.aggregations.at[sheet->event].event, sheet->event + 1,
			   events);
	}
}

static void draw_headings(const struct sheet *sheet, struct pen pen)
{
	pen_printf(&pen, INK_STRONG, "%7s ", sheet->anywhere ? "self" : "share");
	if (COLS >= ROOMY_COLUMNS)
		pen_pad(&pen, pen.column + BAR_WIDTH);
	if (COLS >= NARROW_COLUMNS)
		pen_printf(&pen, INK_STRONG, "%9s%s  ", measure_name(sheet->table->spec.measure),
			   sheet->anywhere ? "   total" : "");
	pen_printf(&pen, INK_STRONG, "  %s", sheet_info(sheet->kind)->heading);
	if (sheet->filter.len)
		pen_printf(&pen, INK_WARNING, "  /%s: %.1f%%", sheet->filter.text,
			   100 * table_share(sheet->table, &sheet->matched));
}

static enum ink ink_of(const struct label *label)
{
	const struct frame *frame = label->cell.frame;

	if (label->kind == KEY_SYSCALL && label->cell.text && label->cell.text[0] == '[')
		return INK_MARKER;
	if (key_info(label->kind)->type != CELL_FRAME)
		return INK_PLAIN;
	if (frame->flags & FRAME_MARKER)
		return strcmp(frame->function, MARKER_LOST) ? INK_MARKER : INK_LOSS;
	return frame->image && frame->image->kind != IMAGE_KERNEL ? INK_MODULE : INK_PLAIN;
}

static void draw_name(const struct sheet_line *line, struct pen *pen)
{
	const struct call_node *node = line->node;
	const char *closed = pen->terminal->is_utf8 ? "▸" : "+";
	const char *open = pen->terminal->is_utf8 ? "▾" : "-";
	AUTO_BUFFER struct buffer name = {}, pid = {};

	pen_put(pen, INK_FAINT, line->margin);
	if (!line->is_caller)
		pen_printf(pen, INK_FAINT, "%s ",
			   !node->children.len ? " " :
			   line->is_open       ? open :
						 closed);
	report_label(&name, node->label);
	pen_put(pen, ink_of(node->label), name.text);
	if (line->is_caller && node->children.len && !line->is_open)
		pen_printf(pen, INK_FAINT, " %s", closed);
	if (node->label->kind != KEY_EXECNAME)
		return;
	if (node->children.len == 1)
		report_label(&pid, node->children.at[0]->label);
	else
		buffer_printf(&pid, "%zu processes", node->children.len);
	pen_printf(pen, INK_FAINT, "%*s  %s", MAX(15 - (int)text_width(name.text), 0), "",
		   pid.text);
}

static void draw_line(const struct top *top, size_t index, struct pen pen)
{
	const struct sheet *sheet = &top->sheet;
	const struct sheet_line *line = &sheet->lines.at[index];
	double share = table_share(sheet->table, &line->node->total);
	bool is_outermost = line->parent == index;
	enum ink ink = is_outermost ? INK_PLAIN : INK_FAINT;
	AUTO_BUFFER struct buffer amount = {};

	pen_printf(&pen, is_outermost ? INK_STRONG : ink, "%6.1f%% ", 100 * share);
	if (COLS >= ROOMY_COLUMNS)
		pen_bar(&pen, INK_BAR, is_outermost ? share : 0, BAR_WIDTH);
	report_amount(&amount, &line->node->total, sheet->table->spec.measure);
	if (COLS >= NARROW_COLUMNS) {
		pen_printf(&pen, ink, "%9s", amount.text);
		if (sheet->anywhere && is_outermost)
			pen_printf(&pen, ink, "%7.1f%%",
				   100 * table_share(sheet->table,
						     &sheet->anywhere[line->node->label->id]));
		pen_put(&pen, ink, sheet->anywhere && !is_outermost ? "          " : "  ");
	}
	pen.is_band = index == top->cursor;
	draw_name(line, &pen);
	pen_pad(&pen, COLS);
}

static void draw_rows(struct top *top, int row, int end)
{
	size_t count = top->sheet.lines.len, room = MAX(end - row, 1);

	top->page_lines = room;
	top->first_line = MIN(top->first_line, MIN(top->cursor, count - MIN(count, room)));
	if (top->cursor >= top->first_line + room)
		top->first_line = top->cursor - room + 1;
	for (size_t i = top->first_line; i < count && row < end; i++)
		draw_line(top, i, pen_at(top, row++));
}

static void draw_paragraph(struct pen *pen, enum ink ink, const char *text)
{
	if (pen->row <= pen->last_row)
		pen_put(pen, ink, text);
	pen->row++;
	pen->column = 0;
}

static void draw_warning(void *pen, enum log_level level, const char *text)
{
	draw_paragraph(pen, INK_WARNING, text);
}

/* Losses, poor coverage or emptiness, in the words of the closing summary. */
static void draw_warnings(const struct top *top, struct pen *pen)
{
	const struct table *table = top->sheet.table;
	struct log log = { draw_warning, pen, LOG_WARNING };

	if (!table)
		return;
	report_gaps(&table->spec, &table->accounts, &log);
	if (!table_samples(table))
		report_emptiness(&table->spec, &table->accounts, traits_of(&top->run.query.target),
				 &log);
}

static void draw_help(struct pen *pen)
{
	static const char *const keys[][2] = {
		{ "1 2 3 4, Tab", "functions, modules, system calls or processes" },
		{ "Up, Down", "move; also j, k, PgUp, PgDn, Home and End" },
		{ "Enter", "open or close a row: its functions, then their callers" },
		{ "Right, Left", "open; close, or go back up" },
		{ "/", "keep the rows whose names hold some text; Esc clears it" },
		{ "e", "the next event, if there are several" },
		{ "w", "show the last 1, 5 or 30 intervals" },
		{ "p, Space", "pause the picture, or resume" },
		{ "s", "save the intervals shown, for ktally report" },
		{ "m", "messages in full, and the command's output" },
		{ "q", "quit" },
		{ "", "" },
		{ "self", "the share of all samples in which the function was running" },
		{ "total", "the share in which it was anywhere on the stack" },
	};

	pen->wraps = false;
	for (size_t i = 0; i < ARRAY_SIZE(keys) && pen->row <= pen->last_row; i++) {
		pen_printf(pen, INK_KEY, "%14s  ", keys[i][0]);
		draw_paragraph(pen, INK_PLAIN, keys[i][1]);
	}
}

static void draw_journal(const struct top *top, struct pen *pen)
{
	const struct journal *journal = &top->journal;
	int first_row = pen->row;
	int last_row = pen->last_row;
	AUTO_FREE char *output = NULL;
	char *rest = NULL;

	draw_warnings(top, pen);
	if (journal->output.len)
		pen->last_row = (first_row + last_row) / 2;
	for (size_t i = journal->said.len; i-- && pen->row <= pen->last_row;)
		draw_paragraph(pen,
			       journal->said.at[i].level == LOG_WARNING ? INK_WARNING : INK_PLAIN,
			       journal->said.at[i].text);
	pen->last_row = last_row;
	pen->wraps = false;
	if (journal->output.len)
		draw_paragraph(pen, INK_STRONG, "The command's last output:");
	output = text_copy(journal_last_output(journal, MAX(last_row - pen->row + 1, 0)));
	for (char *line = strtok_r(output, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
		draw_paragraph(pen, INK_PLAIN, line);
	if (pen->row == first_row)
		draw_paragraph(pen, INK_FAINT, "There are no messages.");
}

static void draw_body(struct top *top, int row, int end)
{
	const struct sheet *sheet = &top->sheet;
	struct pen page = { &top->terminal, row, .wraps = true, .last_row = end - 1 };

	if (top->mode == MODE_HELP) {
		draw_help(&page);
	} else if (top->mode == MODE_JOURNAL) {
		draw_journal(top, &page);
	} else if (!sheet->table) {
		draw_paragraph(&page, INK_FAINT, " Sampling...");
	} else if (!table_samples(sheet->table)) {
		draw_warnings(top, &page);
	} else {
		if (LINES >= ROOMY_LINES)
			draw_headings(sheet, pen_at(top, row++));
		page.row = row;
		if (!sheet->lines.len)
			draw_paragraph(&page, INK_FAINT, " No row matches. Esc clears the filter.");
		draw_rows(top, row, end);
	}
}

static void draw_news(const struct top *top, struct pen pen)
{
	const struct journal *journal = &top->journal;

	pen.last_row = pen.row;
	if (journal->latest.len && clock_monotonic_ns() - journal->latest_ns < NOTE_NS)
		draw_paragraph(&pen, journal->latest_level == LOG_WARNING ? INK_WARNING : INK_PLAIN,
			       journal->latest.text);
	if (top->sheet.table && table_samples(top->sheet.table))
		draw_warnings(top, &pen);
	if (pen.row == pen.last_row && journal->output.len) {
		const char *line = journal_last_output(journal, 1);

		pen_printf(&pen, INK_FAINT, "%s: %.*s", top->run.child.name,
			   (int)strcspn(line, "\n"), line);
	}
}

static void draw_prompt(struct pen pen, const char *question, const struct buffer *answer)
{
	const char *text = buffer_text(answer);

	pen_put(&pen, INK_KEY, question);
	while (*text && ((*text & 0xc0) == 0x80 || pen.column + (int)text_width(text) >= COLS))
		text++;
	pen_put(&pen, INK_PLAIN, text);
	pen_put(&pen, INK_BAND, " ");
}

static void draw_foot(const struct top *top, struct pen pen)
{
	AUTO_FREE char *window = text_format("last %zu", top->sheet.window);
	const char *const hints[][2] = {
		{ "q", "quit" },
		{ "?", "help" },
		{ "Enter", "open" },
		{ "/", "filter" },
		{ "p", top->is_paused ? "resume" : "pause" },
		{ "s", "save" },
		{ "w", window },
		{ "m", "messages" },
	};

	if (top->mode == MODE_FILTER)
		draw_prompt(pen, " Filter: ", &top->sheet.filter);
	else if (top->mode == MODE_SAVE)
		draw_prompt(pen, " Save as: ", &top->file_name);
	else if (top->mode != MODE_BROWSE)
		pen_put(&pen, INK_KEY, " Any key goes back");
	for (size_t i = 0; top->mode == MODE_BROWSE && i < ARRAY_SIZE(hints); i++) {
		if (pen.column + (int)(strlen(hints[i][0]) + strlen(hints[i][1])) + 2 > COLS)
			break;
		pen_printf(&pen, INK_KEY, " %s", hints[i][0]);
		pen_printf(&pen, INK_PLAIN, " %s ", hints[i][1]);
	}
}

void top_draw(struct top *top)
{
	int row = 0, end = LINES;

	erase();
	if (LINES >= ROOMY_LINES) {
		draw_title(top, pen_at(top, row++));
		draw_summary(top->sheet.table, pen_at(top, row));
		row += 2;
	}
	if (LINES > 2) {
		draw_tabs(top, pen_at(top, row++));
		draw_foot(top, pen_at(top, --end));
	}
	if (LINES >= ROOMY_LINES)
		draw_news(top, pen_at(top, --end));
	draw_body(top, row, end);
	refresh();
	curs_set(0);
}
