// SPDX-License-Identifier: MIT
/* The screen of `ktally syscalls`. */
#include "internal.h"

#include <inttypes.h>
#include <string.h>

#define SCREENFUL 15
#define FUNCTIONS_SHOWN 3
#define SMALLEST_SHARE 0.05 /* of a function that is worth the room */
#define STACKS_SHOWN 3
#define SITES_SHOWN 5
#define BAR_WIDTH 40
#define BLIND_SPOT_MARK "*"

struct screen {
	struct calls calls;
	struct grid grid;
	struct buffer text;
	bool has_mark;
};

static void add_duration(struct grid *grid, int64_t ns, bool is_known)
{
	struct buffer *cell = grid_cell(grid, ALIGN_RIGHT);

	if (is_known)
		format_duration(cell, ns);
}

static void add_count(struct grid *grid, uint64_t count)
{
	struct buffer *cell = grid_cell(grid, ALIGN_RIGHT);

	if (count)
		buffer_printf(cell, "%" PRIu64, count);
}

static double part_of(const struct totals *part, const struct totals *whole)
{
	return whole->sum > 0 ? (double)part->sum / (double)whole->sum : 0;
}

static void add_leaf(struct screen *screen, struct buffer *text, const struct frame *frame,
		     enum frame_style style)
{
	format_frame(text, frame, style);
	if (!calls_is_blind_spot(&screen->calls, frame))
		return;
	buffer_puts(text, BLIND_SPOT_MARK);
	screen->has_mark = true;
}

static void add_functions(struct screen *screen, struct buffer *cell, const struct call *call)
{
	for (size_t i = 0; i < MIN(call->rows[CALLS_FUNCTIONS].len, FUNCTIONS_SHOWN); i++) {
		const struct row *row = call->rows[CALLS_FUNCTIONS].at[i];
		double share = part_of(&row->totals, &call->sampled);

		if (i && share < SMALLEST_SHARE)
			return;
		buffer_puts(cell, i ? ", " : "");
		add_leaf(screen, cell, row->key[screen->calls.schema.count].frame, STYLE_BARE);
		/* A percentage of three samples would claim too much. */
		if (call->sampled.count >= 10)
			buffer_printf(cell, " %.0f%%", 100 * share);
	}
}

static void add_call(struct screen *screen, const struct call *call)
{
	struct grid *grid = &screen->grid;

	grid_add_keys(grid, &screen->calls.schema, call->key, MARKER_OTHER, false);
	add_count(grid, call->calls);
	add_count(grid, call->errors);
	format_errno(grid_cell(grid, ALIGN_LEFT), call->commonest_errno);
	add_duration(grid, call->on_cpu_ns, call->on_cpu_ns);
	add_duration(grid, call->blocked_ns, call->blocked_ns);
	add_duration(grid, call->median_ns, call->max_ns);
	add_duration(grid, call->p99_ns, call->max_ns);
	add_duration(grid, call->max_ns, call->max_ns);
	add_functions(screen, grid_cell(grid, ALIGN_LEFT), call);
	grid_end_row(grid);
}

static void add_table(struct screen *screen, uint64_t lost)
{
	static const char *const headings[] = { "calls",   "errors", "",    "on CPU",
						"blocked", "median", "p99", "max" };
	const struct schema *schema = &screen->calls.schema;
	struct grid *grid = &screen->grid;

	for (size_t i = 0; i < schema->count; i++)
		buffer_puts(grid_cell(grid, ALIGN_LEFT), key_info(schema->kinds[i])->name);
	for (size_t i = 0; i < ARRAY_SIZE(headings); i++)
		buffer_puts(grid_cell(grid, ALIGN_RIGHT), headings[i]);
	buffer_puts(grid_cell(grid, ALIGN_LEFT), "CPU time goes to");
	grid_end_row(grid);
	vec_for_each(call, &screen->calls.calls)
		add_call(screen, *call);
	if (lost)
		grid_add_keys(grid, schema, NULL, MARKER_LOST, false);
	add_count(grid, lost);
	if (lost || screen->calls.outside.len)
		grid_end_row(grid);
	vec_for_each(call, &screen->calls.outside)
		add_call(screen, *call);
	grid_write(grid, &screen->text);
}

static void add_times(struct screen *screen, const struct origin *origin, bool is_interval)
{
	const struct calls *calls = &screen->calls;
	struct buffer *text = &screen->text;

	if (is_interval) {
		format_time(text, origin->start_ns);
		buffer_puts(text, "  ");
	}
	buffer_puts(text, "real ");
	format_duration(text, origin->duration_ns);
	buffer_puts(text, "   user ");
	format_duration(text, calls->user_ns);
	buffer_puts(text, "   system ");
	format_duration(text, calls->system_ns);
	if (calls->system_ns)
		buffer_printf(text, " (%.0f%% of CPU time)",
			      100 * (double)calls->system_ns /
				      ((double)calls->system_ns + (double)calls->user_ns));
	if (calls->tracing_ns) {
		buffer_puts(text, ", of which tracing ");
		format_duration(text, calls->tracing_ns);
	}
	buffer_puts(text, "\n\n");
}

static void add_title(struct screen *screen, const struct call *call, const char *what)
{
	const struct schema *schema = &screen->calls.schema;

	buffer_putc(&screen->text, '\n');
	for (size_t i = 0; i < schema->count; i++) {
		format_cell(&screen->text, schema->kinds[i], call->key[i], STYLE_FULL);
		buffer_puts(&screen->text, i + 1 < schema->count ? " " : ": ");
	}
	buffer_printf(&screen->text, "%s\n", what);
}

static void add_histogram(struct screen *screen, const struct call *call)
{
	struct grid *grid = &screen->grid;
	uint64_t most = 1;

	vec_for_each(bucket, &call->histogram)
		most = MAX(most, bucket->count);
	add_title(screen, call, "latency");
	vec_for_each(bucket, &call->histogram) {
		int length = (int)(BAR_WIDTH * (double)bucket->count / (double)most);

		add_duration(grid, bucket->from_ns, true);
		buffer_puts(grid_cell(grid, ALIGN_LEFT), "to");
		add_duration(grid, (int64_t)(2 * (uint64_t)bucket->from_ns), true);
		add_count(grid, bucket->count);
		buffer_printf(grid_cell(grid, ALIGN_LEFT), "%.*s", length,
			      "########################################");
		grid_end_row(grid);
	}
	grid_write(grid, &screen->text);
	if (call->untimed)
		buffer_printf(&screen->text, "  %" PRIu64 " not timed: the entry was not seen\n",
			      call->untimed);
}

static void add_stacks(struct screen *screen, const struct call *call, enum calls_table which,
		       size_t shown)
{
	bool is_sites = which == CALLS_SITES;
	struct totals all = {};

	vec_for_each(row, &call->rows[which])
		totals_add(&all, &(*row)->totals);
	if (all.count)
		add_title(screen, call, is_sites ? "called from" : "hottest kernel stacks");
	for (size_t i = 0; i < MIN(call->rows[which].len, shown); i++) {
		const struct row *row = call->rows[which].at[i];
		const struct stack *stack = row->key[screen->calls.schema.count].stack;

		buffer_printf(&screen->text, "  %5.1f%%  %" PRIu64 " %s%s\n",
			      100 * part_of(&row->totals, &all), row->totals.count,
			      is_sites ? "call" : "sample", plural(row->totals.count));
		for (size_t j = 0; j < stack->depth; j++) {
			buffer_printf(&screen->text, "%10s", "");
			if (j)
				format_frame(&screen->text, stack->frames[j], STYLE_FULL);
			else
				add_leaf(screen, &screen->text, stack->frames[j], STYLE_FULL);
			buffer_putc(&screen->text, '\n');
		}
	}
}

static void add_footnote(struct screen *screen)
{
	buffer_puts(&screen->text, "\n" BLIND_SPOT_MARK " The blind spot of ");
	buffer_add_printable(&screen->text, screen->calls.sampled_event);
	buffer_puts(&screen->text, ": this only turns interrupts back on. "
				   "The time went to code that had them off.\n");
}

void calls_text_write(FILE *out, const struct profile *profile,
		      const struct report_options *options)
{
	AUTO(profile_guard) struct profile *shown = profile_reduce(profile, DETAIL_OFFSET);
	size_t top = options->top == TOP_DEFAULT ? SCREENFUL : options->top;
	struct screen screen = {};

	calls_summarize(shown, &screen.calls);
	calls_keep_top(&screen.calls, &screen.calls.calls, top);
	calls_keep_top(&screen.calls, &screen.calls.outside, top ? MAX(top / 3, 1) : 0);
	add_times(&screen, &profile->origin, options->is_interval);
	add_table(&screen, table_lost(profile_table(profile, ROLE_CALL_TIMES)));
	for (size_t i = 0;
	     screen.calls.is_narrowed && i < MIN(screen.calls.calls.len, top ?: SIZE_MAX); i++) {
		const struct call *call = screen.calls.calls.at[i];

		if (call->calls)
			add_histogram(&screen, call);
		add_stacks(&screen, call, CALLS_STACKS, top ? STACKS_SHOWN : SIZE_MAX);
		add_stacks(&screen, call, CALLS_SITES, top ? SITES_SHOWN : SIZE_MAX);
	}
	if (screen.has_mark)
		add_footnote(&screen);
	buffer_putc(&screen.text, '\n');
	flush_text(out, &screen.text);
	buffer_release(&screen.text);
	calls_release(&screen.calls);
}
