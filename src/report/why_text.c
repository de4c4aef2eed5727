// SPDX-License-Identifier: MIT
/* An answer on one screen. */
#include "internal.h"

#include <string.h>

#define WIDTH 100
#define HEIGHT 28 /* so that ktally's messages fit in 30 too */
#define INDENT 8
#define ELLIPSIS "..."

struct screen {
	struct buffer text;
	const struct report_options *options;
};

/* A word that fits on no line loses its middle: a path's two ends say the most. */
static void shorten(struct buffer *word, size_t room)
{
	size_t head = room / 3, tail;

	if (text_width(buffer_text(word)) <= room)
		return;
	tail = word->len - (room - head - strlen(ELLIPSIS));
	while ((word->text[head] & 0xc0) == 0x80)
		head--;
	while ((word->text[tail] & 0xc0) == 0x80)
		tail++;
	memcpy(word->text + head, ELLIPSIS, strlen(ELLIPSIS));
	head += strlen(ELLIPSIS);
	memmove(word->text + head, word->text + tail, word->len - tail);
	buffer_truncate(word, head + word->len - tail);
}

/* Ends a line that has got to `column`, and goes on at `indent`. */
static void add_wrapped(struct screen *screen, size_t column, size_t indent, const char *words)
{
	AUTO_BUFFER struct buffer safe = {};
	bool is_first = true;

	buffer_add_printable(&safe, words);
	for (char *rest = safe.text; rest; is_first = false) {
		AUTO_BUFFER struct buffer word = {};

		buffer_puts(&word, strsep(&rest, " "));
		shorten(&word, WIDTH - indent);
		if (!is_first && column + 1 + text_width(buffer_text(&word)) > WIDTH) {
			buffer_printf(&screen->text, "\n%*s", (int)indent, "");
			column = indent;
		} else if (!is_first) {
			buffer_putc(&screen->text, ' ');
			column++;
		}
		buffer_puts(&screen->text, buffer_text(&word));
		column += text_width(buffer_text(&word));
	}
	buffer_putc(&screen->text, '\n');
}

static void add_style(struct screen *screen, const char *style)
{
	if (screen->options->color)
		buffer_puts(&screen->text, style);
}

/* Before the line's end, so that blank lines can still be told. */
static void end_style(struct screen *screen)
{
	buffer_truncate(&screen->text, screen->text.len - 1);
	add_style(screen, ANSI_PLAIN);
	buffer_putc(&screen->text, '\n');
}

static void add_detail(struct screen *screen, const char *words)
{
	buffer_printf(&screen->text, "%*s", INDENT, "");
	add_wrapped(screen, INDENT, INDENT, words);
}

static void add_evidence(struct screen *screen, const struct finding *finding)
{
	text_list lines = {};

	format_evidence(finding, WIDTH - INDENT, &lines);
	vec_for_each(line, &lines) {
		add_detail(screen, *line);
		guard_free(line);
	}
	vec_release(&lines);
}

/* A number of 0 is for what is no fault. A command must stay on one line, to be pasted. */
static void add_finding(struct screen *screen, const struct finding *finding, size_t number,
			bool is_full)
{
	double percent = 100 * finding->share;
	AUTO_FREE char *label = number ? text_format("%zu. %2.0f%%", number, percent) :
					 text_format("%5.0f%%", percent);

	add_style(screen, finding->is_pattern ? ANSI_BOLD : "");
	buffer_printf(&screen->text, "%-*s ", INDENT - 1, label);
	add_wrapped(screen, INDENT, INDENT, finding->summary);
	end_style(screen);
	if (!is_full)
		return;
	add_evidence(screen, finding);
	if (finding->is_pattern)
		add_detail(screen, finding->advice);
	if (!number)
		return;
	buffer_printf(&screen->text, "%*sSee: ", INDENT, "");
	buffer_add_printable(&screen->text, finding->next);
	buffer_puts(&screen->text, "\n\n");
}

static void add_heading(struct screen *screen, const struct answer *answer)
{
	AUTO_BUFFER struct buffer line = {};

	format_heading(&line, answer);
	add_wrapped(screen, 0, 2, line.text);
	buffer_truncate(&line, 0);
	format_breakdown(&line, answer, "   ");
	if (line.len) {
		buffer_puts(&screen->text, "  ");
		add_wrapped(screen, 2, 2, line.text);
	}
	buffer_putc(&screen->text, '\n');
}

static void end_paragraph(struct screen *screen)
{
	if (!text_ends(screen->text.text, "\n\n"))
		buffer_putc(&screen->text, '\n');
}

static void add_ending(struct screen *screen, const struct answer *answer, size_t hidden)
{
	if (hidden)
		buffer_printf(&screen->text, "%zu smaller finding%s left out; --top 0 shows all.\n",
			      hidden, hidden == 1 ? " is" : "s are");
	else
		add_wrapped(screen, 0, 0, answer->verdict);
	vec_for_each(note, &answer->notes) {
		add_style(screen, ANSI_FAINT);
		add_wrapped(screen, 0, 0, *note);
		end_style(screen);
	}
}

/* What is no fault goes last, unless there is no fault and it is the larger part of the answer. */
static void add_rest(struct screen *screen, const struct answer *answer, bool is_at_top)
{
	double largest = answer->findings.len ? answer->findings.at[0].share : 0;

	vec_for_each(plain, &answer->rest) {
		if (is_at_top == (plain->share > largest && !answer->has_pattern))
			add_finding(screen, plain, 0, plain->share > largest);
	}
	end_paragraph(screen);
}

/* Of the first `shown` findings, `full` have their evidence. Returns the number of lines. */
static size_t lay_out(struct screen *screen, const struct answer *answer, size_t full, size_t shown)
{
	size_t lines = 0;

	buffer_truncate(&screen->text, 0);
	add_heading(screen, answer);
	add_rest(screen, answer, true);
	for (size_t i = 0; i < shown; i++)
		add_finding(screen, &answer->findings.at[i], i + 1, i < full);
	add_rest(screen, answer, false);
	add_ending(screen, answer, answer->findings.len - shown);
	for (const char *at = screen->text.text; (at = strchr(at, '\n')); at++)
		lines++;
	return lines;
}

static void add_answer(struct screen *screen, const struct answer *answer)
{
	size_t top = screen->options->top, shown = answer->findings.len, full = shown;

	if (top != TOP_DEFAULT) {
		shown = MIN(shown, top ?: shown);
		lay_out(screen, answer, shown, shown);
		return;
	}
	while (lay_out(screen, answer, full, shown) > HEIGHT && shown > 1)
		*(full > 1 ? &full : &shown) -= 1;
}

/* A line for each, and then the finding that sets each odd one apart. */
static void add_comparison(struct screen *screen, const answer_list *answers)
{
	AUTO_BUFFER struct buffer line = {};
	struct grid grid = {};
	size_t number = 0;

	format_differences(&line, answers);
	add_wrapped(screen, 0, 2, line.text);
	buffer_putc(&screen->text, '\n');
	vec_for_each(answer, answers) {
		buffer_add_printable(grid_cell(&grid, ALIGN_LEFT), answer->name);
		buffer_truncate(&line, 0);
		format_outline(&line, answer);
		buffer_add_printable(grid_cell(&grid, ALIGN_LEFT), buffer_text(&line));
		grid_end_row(&grid);
	}
	grid_write(&grid, &screen->text);
	buffer_putc(&screen->text, '\n');
	vec_for_each(answer, answers) {
		if (!answer->unusual)
			continue;
		buffer_truncate(&line, 0);
		format_difference(&line, answer);
		add_wrapped(screen, 0, 2, line.text);
		add_finding(screen, answer->unusual, ++number, true);
	}
}

void why_text_write(FILE *out, const answer_list *answers, const struct report_options *options)
{
	struct screen screen = { .options = options };

	if (answers->len == 1)
		add_answer(&screen, answers->at);
	else
		add_comparison(&screen, answers);
	flush_text(out, &screen.text);
	buffer_release(&screen.text);
}
