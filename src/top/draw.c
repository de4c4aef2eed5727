// SPDX-License-Identifier: MIT
/* The screen. As it shrinks, it gives up its trimmings before its rows. */
#include "internal.h"

#include <curses.h>
#include <string.h>
#include <time.h>

#define ROOMY_LINES 12 /* with fewer, there is one line above the rows and one below */
#define ROOMY_COLUMNS 70 /* with fewer, there are no bars */
#define NARROW_COLUMNS 46 /* with fewer, there are only shares and names */
#define BAR_WIDTH 12
#define MESSAGE_NS (6 * NS_PER_S)

static struct printer printer_at(const struct top *top, int row)
{
	return (struct printer){ .terminal = &top->terminal, .row = row };
}

static void draw_title(const struct top *top, struct printer printer)
{
	const struct profile *profile = top->browser.merge.sum ?: top->blank;
	const struct origin *origin = &profile->origin;
	time_t end = (time_t)((origin->start_ns + origin->duration_ns) / NS_PER_S);
	AUTO_FREE char *corner = NULL;
	struct tm calendar;
	char clock[16];

	strftime(clock, sizeof(clock), "%T", localtime_r(&end, &calendar));
	corner = text_format("  %.24s  %s ", origin->host, clock);
	printer.is_inverse = true;
	printer_printf(&printer, STYLE_INVERSE, " %s", origin->command_line);
	printer_pad(&printer, COLS);
	printer.column = MAX(COLS - (int)text_width(corner), 0);
	printer_put(&printer, STYLE_INVERSE, corner);
}

/* It ends in the losses, so it gets a second row rather than being cut. */
static void draw_summary(const struct table *table, struct printer printer)
{
	AUTO_BUFFER struct buffer text = {};

	if (!table)
		return;
	printer.wraps = true;
	printer.last_row = printer.row + 1;
	report_summary(&text, &table->spec, &table->accounts, table->profile->origin.duration_ns);
	printer_put(&printer, table_lost(table) ? STYLE_LOSS : STYLE_PLAIN, text.text);
}

static void draw_tabs(const struct top *top, struct printer printer)
{
	const struct browser *browser = &top->browser;
	size_t events = top->blank->tables.len;

	for (enum tab tab = 0; tab < TABS; tab++) {
		if (tab != browser->tab && COLS < ROOMY_COLUMNS)
			continue;
		printer.is_inverse = tab == browser->tab;
		printer_printf(&printer, STYLE_KEY, " %d", tab + 1);
		printer_printf(&printer, STYLE_PLAIN, " %s ", tab_info(tab)->title);
	}
	printer.is_inverse = false;
	if (top->is_paused)
		printer_put(&printer, STYLE_WARNING, "  PAUSED");
	if (events > 1) {
		printer_put(&printer, STYLE_KEY, "  e");
		printer_printf(&printer, STYLE_PLAIN, " %s (%zu/%zu)",
			       top->blank->tables.at[browser->event]->spec.event,
			       browser->event + 1, events);
	}
}

static void draw_headings(const struct browser *browser, struct printer printer)
{
	printer_printf(&printer, STYLE_STRONG, "%7s ", browser->anywhere ? "self" : "share");
	if (COLS >= ROOMY_COLUMNS)
		printer_pad(&printer, printer.column + BAR_WIDTH);
	if (COLS >= NARROW_COLUMNS)
		printer_printf(&printer, STYLE_STRONG, "%9s%s  ",
			       measure_name(browser->table->spec.measure),
			       browser->anywhere ? "   total" : "");
	printer_printf(&printer, STYLE_STRONG, "  %s", tab_info(browser->tab)->heading);
	if (browser->filter.len)
		printer_printf(&printer, STYLE_WARNING, "  /%s: %.1f%%", browser->filter.text,
			       100 * table_share(browser->table, &browser->matched));
}

static enum style style_of(const struct label *label)
{
	const struct frame *frame = label->cell.frame;

	if (label->kind == KEY_SYSCALL && label->cell.text && label->cell.text[0] == '[')
		return STYLE_MARKER;
	if (key_info(label->kind)->type != CELL_FRAME)
		return STYLE_PLAIN;
	if (frame->flags & FRAME_MARKER)
		return strcmp(frame->function, MARKER_LOST) ? STYLE_MARKER : STYLE_LOSS;
	return frame->image && frame->image->kind != IMAGE_KERNEL ? STYLE_MODULE : STYLE_PLAIN;
}

static void draw_name(const struct browser_line *line, struct printer *printer)
{
	const struct call_node *node = line->node;
	const char *closed = printer->terminal->is_utf8 ? "▸" : "+";
	const char *open = printer->terminal->is_utf8 ? "▾" : "-";
	AUTO_BUFFER struct buffer name = {}, pid = {};

	printer_put(printer, STYLE_FAINT, line->margin);
	if (!line->is_caller)
		printer_printf(printer, STYLE_FAINT, "%s ",
			       !node->children.len ? " " :
			       line->is_open	   ? open :
						     closed);
	report_label(&name, node->label);
	printer_put(printer, style_of(node->label), name.text);
	if (line->is_caller && node->children.len && !line->is_open)
		printer_printf(printer, STYLE_FAINT, " %s", closed);
	if (node->label->kind != KEY_EXECNAME)
		return;
	if (node->children.len == 1)
		report_label(&pid, node->children.at[0]->label);
	else
		buffer_printf(&pid, "%zu processes", node->children.len);
	printer_printf(printer, STYLE_FAINT, "%*s  %s", MAX(15 - (int)text_width(name.text), 0), "",
		       pid.text);
}

static void draw_line(const struct top *top, size_t index, struct printer printer)
{
	const struct browser *browser = &top->browser;
	const struct browser_line *line = &browser->lines.at[index];
	double share = table_share(browser->table, &line->node->total);
	bool is_outermost = line->parent == index;
	enum style style = is_outermost ? STYLE_PLAIN : STYLE_FAINT;
	AUTO_BUFFER struct buffer amount = {};

	printer_printf(&printer, is_outermost ? STYLE_STRONG : style, "%6.1f%% ", 100 * share);
	if (COLS >= ROOMY_COLUMNS)
		printer_bar(&printer, STYLE_BAR, is_outermost ? share : 0, BAR_WIDTH);
	report_amount(&amount, &line->node->total, browser->table->spec.measure);
	if (COLS >= NARROW_COLUMNS) {
		printer_printf(&printer, style, "%9s", amount.text);
		if (browser->anywhere && is_outermost)
			printer_printf(
				&printer, style, "%7.1f%%",
				100 * table_share(browser->table,
						  &browser->anywhere[line->node->label->id]));
		printer_put(&printer, style,
			    browser->anywhere && !is_outermost ? "          " : "  ");
	}
	printer.is_inverse = index == top->cursor;
	draw_name(line, &printer);
	printer_pad(&printer, COLS);
}

static void draw_rows(struct top *top, int row, int end)
{
	size_t count = top->browser.lines.len, room = MAX(end - row, 1);

	top->page_lines = room;
	top->first_line = MIN(top->first_line, MIN(top->cursor, count - MIN(count, room)));
	if (top->cursor >= top->first_line + room)
		top->first_line = top->cursor - room + 1;
	for (size_t i = top->first_line; i < count && row < end; i++)
		draw_line(top, i, printer_at(top, row++));
}

static void draw_paragraph(struct printer *printer, enum style style, const char *text)
{
	if (printer->row <= printer->last_row)
		printer_put(printer, style, text);
	printer->row++;
	printer->column = 0;
}

static void draw_warning(void *printer, enum log_level level, const char *text)
{
	draw_paragraph(printer, STYLE_WARNING, text);
}

/* Losses, poor coverage or emptiness, in the words of the closing summary. */
static void draw_warnings(const struct top *top, struct printer *printer)
{
	const struct table *table = top->browser.table;
	struct log log = { draw_warning, printer, LOG_WARNING };

	if (!table)
		return;
	report_gaps(&table->spec, &table->accounts, &log);
	if (!table_samples(table))
		report_emptiness(table, &log);
}

static void draw_help(struct printer *printer)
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

	printer->wraps = false;
	for (size_t i = 0; i < ARRAY_SIZE(keys) && printer->row <= printer->last_row; i++) {
		printer_printf(printer, STYLE_KEY, "%14s  ", keys[i][0]);
		draw_paragraph(printer, STYLE_PLAIN, keys[i][1]);
	}
}

static void draw_messages(const struct top *top, struct printer *printer)
{
	const struct messages *messages = &top->messages;
	int first_row = printer->row;
	int last_row = printer->last_row;
	AUTO_FREE char *output = NULL;
	char *rest = NULL;

	draw_warnings(top, printer);
	if (messages->output.len)
		printer->last_row = (first_row + last_row) / 2;
	for (size_t i = messages->kept.len; i-- && printer->row <= printer->last_row;)
		draw_paragraph(printer,
			       messages->kept.at[i].level == LOG_WARNING ? STYLE_WARNING :
									   STYLE_PLAIN,
			       messages->kept.at[i].text);
	printer->last_row = last_row;
	printer->wraps = false;
	if (messages->output.len)
		draw_paragraph(printer, STYLE_STRONG, "The command's last output:");
	output = text_copy(messages_last_output(messages, MAX(last_row - printer->row + 1, 0)));
	for (char *line = strtok_r(output, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
		draw_paragraph(printer, STYLE_PLAIN, line);
	if (printer->row == first_row)
		draw_paragraph(printer, STYLE_FAINT, "There are no messages.");
}

static void draw_body(struct top *top, int row, int end)
{
	const struct browser *browser = &top->browser;
	struct printer page = { &top->terminal, row, .wraps = true, .last_row = end - 1 };

	if (top->mode == MODE_HELP) {
		draw_help(&page);
	} else if (top->mode == MODE_MESSAGES) {
		draw_messages(top, &page);
	} else if (!browser->table) {
		draw_paragraph(&page, STYLE_FAINT, " Sampling...");
	} else if (!table_samples(browser->table)) {
		draw_warnings(top, &page);
	} else {
		if (LINES >= ROOMY_LINES)
			draw_headings(browser, printer_at(top, row++));
		page.row = row;
		if (!browser->lines.len)
			draw_paragraph(&page, STYLE_FAINT,
				       " No row matches. Esc clears the filter.");
		draw_rows(top, row, end);
	}
}

static void draw_latest(const struct top *top, struct printer printer)
{
	const struct messages *messages = &top->messages;

	printer.last_row = printer.row;
	if (messages->latest.len && clock_monotonic_ns() - messages->latest_ns < MESSAGE_NS)
		draw_paragraph(&printer,
			       messages->latest_level == LOG_WARNING ? STYLE_WARNING : STYLE_PLAIN,
			       messages->latest.text);
	if (top->browser.table && table_samples(top->browser.table))
		draw_warnings(top, &printer);
	if (printer.row == printer.last_row && messages->output.len) {
		const char *line = messages_last_output(messages, 1);

		printer_printf(&printer, STYLE_FAINT, "%s: %.*s", top->options.command,
			       (int)strcspn(line, "\n"), line);
	}
}

static void draw_prompt(struct printer printer, const char *question, const struct buffer *answer)
{
	const char *text = buffer_text(answer);

	printer_put(&printer, STYLE_KEY, question);
	while (*text && ((*text & 0xc0) == 0x80 || printer.column + (int)text_width(text) >= COLS))
		text++;
	printer_put(&printer, STYLE_PLAIN, text);
	printer_put(&printer, STYLE_INVERSE, " ");
}

static void draw_foot(const struct top *top, struct printer printer)
{
	AUTO_FREE char *window = text_format("last %zu", top->browser.window);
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
		draw_prompt(printer, " Filter: ", &top->browser.filter);
	else if (top->mode == MODE_SAVE)
		draw_prompt(printer, " Save as: ", &top->file_name);
	else if (top->mode != MODE_BROWSE)
		printer_put(&printer, STYLE_KEY, " Any key goes back");
	for (size_t i = 0; top->mode == MODE_BROWSE && i < ARRAY_SIZE(hints); i++) {
		if (printer.column + (int)(strlen(hints[i][0]) + strlen(hints[i][1])) + 2 > COLS)
			break;
		printer_printf(&printer, STYLE_KEY, " %s", hints[i][0]);
		printer_printf(&printer, STYLE_PLAIN, " %s ", hints[i][1]);
	}
}

void top_draw(struct top *top)
{
	int row = 0, end = LINES;

	erase();
	if (LINES >= ROOMY_LINES) {
		draw_title(top, printer_at(top, row++));
		draw_summary(top->browser.table, printer_at(top, row));
		row += 2;
	}
	if (LINES > 2) {
		draw_tabs(top, printer_at(top, row++));
		draw_foot(top, printer_at(top, --end));
	}
	if (LINES >= ROOMY_LINES)
		draw_latest(top, printer_at(top, --end));
	draw_body(top, row, end);
	refresh();
	curs_set(0);
}
