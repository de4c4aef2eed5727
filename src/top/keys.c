// SPDX-License-Identifier: MIT
/* What each key does. */
#include "internal.h"
#include "output.h"

#include <curses.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#define CONTROL(letter) ((letter) - '@')
#define ESCAPE CONTROL('[')
#define DELETE 0x7f
#define LONGEST_INPUT 1024
#define KEYS_AT_ONCE 64 /* so that a long paste does not hold up the samples */

static void move_cursor(struct top *top, long line)
{
	const struct browser *browser = &top->browser;

	top->cursor = MAX(0, MIN(line, (long)browser->lines.len - 1));
	top->followed = browser->lines.len ? browser->lines.at[top->cursor].path : 0;
}

void top_place_cursor(struct top *top)
{
	const struct browser *browser = &top->browser;

	vec_for_each(line, &browser->lines) {
		if (line->path == top->followed)
			top->cursor = line - browser->lines.at;
	}
	top->cursor = MIN(top->cursor, MAX(browser->lines.len, 1) - 1);
}

static void go_to_top(struct top *top)
{
	top->cursor = top->followed = 0;
}

static void apply_filter(struct top *top)
{
	browser_lay_out(&top->browser);
	go_to_top(top);
}

static struct error *choose_tab(struct top *top, unsigned int tab)
{
	top->browser.tab = tab % TABS;
	buffer_truncate(&top->browser.filter, 0);
	go_to_top(top);
	return browser_regroup(&top->browser);
}

static void fold(struct top *top, int key)
{
	const struct browser_line *line;
	bool closes = key == KEY_LEFT || key == 'h';

	if (!top->browser.lines.len)
		return;
	line = &top->browser.lines.at[top->cursor];
	/* On a caller, Left closes the function that it leads to; on a closed line, its parent. */
	while (closes && line->is_caller)
		line = &top->browser.lines.at[line->parent];
	if (closes && !line->is_open)
		line = &top->browser.lines.at[line->parent];
	move_cursor(top, line - top->browser.lines.at);
	browser_fold(&top->browser, top->cursor, key == '\r' ? !line->is_open : !closes);
}

/* The usual writers, so the name's ending chooses the format. */
static struct error *write_file(const struct top *top, const char *path)
{
	struct report_options options = { .top = TOP_DEFAULT, .is_utf8 = top->options.is_utf8 };
	AUTO(outputs_release) output_list outputs = { .has_literal_names = true };
	const struct format *format;
	struct stat existing;

	if (!top->browser.merge.sum)
		return error_new("nothing has been sampled yet");
	if (!lstat(path, &existing))
		return error_new("%s exists; choose another name", path);
	TRY(format_by_ending(path, &format));
	TRY(outputs_add(&outputs, path, format, &options, 0));
	TRY(outputs_open(&outputs));
	TRY(outputs_write(&outputs, top->browser.merge.sum, NULL));
	return outputs_finish(&outputs);
}

static void save(struct top *top)
{
	const char *name = buffer_text(&top->file_name);
	bool has_ending = strchr(basename(name), '.');
	AUTO_FREE char *path = text_format("%s%s", name, has_ending ? "" : ".ktally");
	AUTO(error_guard) struct error *error = write_file(top, path);
	AUTO_FREE char *outcome =
		error ? text_format("not saved: %s", error->cause) : text_format("saved %s", path);

	messages_add(&top->messages, error ? LOG_WARNING : LOG_NOTICE, outcome);
	if (error)
		top->mode = MODE_SAVE;
}

static void ask_for_name(struct top *top)
{
	time_t now = time(NULL);
	struct tm calendar;
	char name[64];

	strftime(name, sizeof(name), "top-%Y%m%d-%H%M%S.ktally", localtime_r(&now, &calendar));
	buffer_truncate(&top->file_name, 0);
	buffer_puts(&top->file_name, name);
	top->mode = MODE_SAVE;
}

static void erase_character(struct buffer *text)
{
	size_t length = text->len;

	while (length && (text->text[--length] & 0xc0) == 0x80)
		continue;
	buffer_truncate(text, length);
}

static void type(struct top *top, int key)
{
	enum top_mode mode = top->mode;
	struct buffer *text = mode == MODE_FILTER ? &top->browser.filter : &top->file_name;

	if (key == ESCAPE || key == CONTROL('U'))
		buffer_truncate(text, 0);
	else if (key == KEY_BACKSPACE || key == DELETE || key == CONTROL('H'))
		erase_character(text);
	else if (key >= ' ' && key <= UINT8_MAX && text->len < LONGEST_INPUT)
		buffer_putc(text, (char)key);
	if (key == ESCAPE || key == '\r')
		top->mode = MODE_BROWSE;
	if (mode == MODE_FILTER)
		apply_filter(top);
	else if (key == '\r' && text->len)
		save(top);
}

static void scroll_or_fold(struct top *top, int key)
{
	long cursor = (long)top->cursor, page = (long)top->page_lines;

	if (key == KEY_UP || key == 'k')
		move_cursor(top, cursor - 1);
	else if (key == KEY_DOWN || key == 'j')
		move_cursor(top, cursor + 1);
	else if (key == KEY_PPAGE || key == KEY_NPAGE)
		move_cursor(top, key == KEY_PPAGE ? cursor - page : cursor + page);
	else if (key == KEY_HOME || key == 'g')
		go_to_top(top);
	else if (key == KEY_END || key == 'G')
		move_cursor(top, (long)top->browser.lines.len);
	else if (key == '\r' || key == KEY_LEFT || key == KEY_RIGHT || key == 'h' || key == 'l')
		fold(top, key);
}

static struct error *browse(struct top *top, int key)
{
	struct browser *browser = &top->browser;

	switch (key) {
	case '1' ... '0' + TABS:
		return choose_tab(top, key - '1');
	case '\t':
	case KEY_BTAB:
		return choose_tab(top, browser->tab + (key == '\t' ? 1 : TABS - 1));
	case 'e':
		browser->event = (browser->event + 1) % top->blank->tables.len;
		go_to_top(top);
		return browser_regroup(browser);
	case 'w':
		if (browser->window == LONGEST_WINDOW)
			browser->window = 1;
		else
			browser->window = browser->window == 1 ? DEFAULT_WINDOW : LONGEST_WINDOW;
		return browser_merge(browser);
	case ESCAPE:
		buffer_truncate(&browser->filter, 0);
		browser_lay_out(browser);
		break;
	case '/':
		top->mode = MODE_FILTER;
		break;
	case 'p':
	case ' ':
		top->is_paused = !top->is_paused;
		break;
	case 's':
		ask_for_name(top);
		break;
	case 'm':
		top->mode = MODE_MESSAGES;
		break;
	case '?':
	case KEY_F(1):
		top->mode = MODE_HELP;
		break;
	case 'q':
		top->wants_end = true;
		break;
	default:
		scroll_or_fold(top, key);
	}
	return NULL;
}

struct error *top_read_keys(struct top *top, bool *any)
{
	int key;

	for (int count = 0; count < KEYS_AT_ONCE && (key = getch()) != ERR; count++) {
		*any = true;
		key = key == KEY_ENTER || key == '\n' ? '\r' : key;
		if (key == CONTROL('L') || key == KEY_RESIZE)
			clearok(curscr, true);
		else if (top->mode == MODE_BROWSE)
			TRY(browse(top, key));
		else if (top->mode == MODE_FILTER || top->mode == MODE_SAVE)
			type(top, key);
		else
			top->mode = MODE_BROWSE;
		top_place_cursor(top);
	}
	return NULL;
}
