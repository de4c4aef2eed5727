// SPDX-License-Identifier: MIT
/* The screen of `ktally syscalls`. */
#include "internal.h"

#include <inttypes.h>
#include <string.h>

#define SCREENFUL 15
#define FUNCTIONS_SHOWN 3
#define SMALLEST_SHARE 0.05 /* that is worth the room */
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

static double part_of(int64_t part, int64_t whole)
{
	return whole > 0 ? (double)part / (double)whole : 0;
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
	for (size_t i = 0; i < MIN(call->details->rows[CALLS_FUNCTIONS].len, FUNCTIONS_SHOWN);
	     i++) {
		const struct row *row = call->details->rows[CALLS_FUNCTIONS].at[i];
		double share = part_of(row->totals.sum, call->details->sampled.sum);

		if (i && share < SMALLEST_SHARE)
			return;
		buffer_puts(cell, i ? ", " : "");
		add_leaf(screen, cell, row->key[screen->calls.schema.count].frame, STYLE_BARE);
		/* A percentage of three samples would claim too much. */
		if (call->details->sampled.count >= 10)
			buffer_printf(cell, " %.0f%%", 100 * share);
	}
}

/* All but the last column. */
static void add_figures(struct screen *screen, const struct call *call, bool has_latencies)
{
	bool has_errno = schema_find(&screen->calls.schema, KEY_OUTCOME) >= 0;
	int64_t runnable_ns = screen->calls.splits_blocked ? call->runnable_ns : 0;
	int64_t sleeping_ns = (int64_t)((uint64_t)call->blocked_ns - runnable_ns);
	struct grid *grid = &screen->grid;
	struct buffer *bytes;

	grid_add_keys(grid, &screen->calls.schema, call->key, MARKER_OTHER, false);
	add_count(grid, call->calls);
	add_count(grid, call->errors);
	format_errno(grid_cell(grid, ALIGN_LEFT), has_errno ? 0 : call->details->commonest_errno);
	bytes = grid_cell(grid, ALIGN_RIGHT);
	if (call->bytes && screen->calls.splits_blocked)
		format_bytes(bytes, call->bytes);
	add_duration(grid, call->on_cpu_ns, call->on_cpu_ns);
	add_duration(grid, runnable_ns, runnable_ns);
	add_duration(grid, sleeping_ns, sleeping_ns);
	add_duration(grid, call->details->median_ns, has_latencies);
	add_duration(grid, call->details->p99_ns, has_latencies);
	add_duration(grid, call->details->max_ns, has_latencies);
}

static void add_call(struct screen *screen, const struct call *call)
{
	add_figures(screen, call, call->details->max_ns);
	add_functions(screen, grid_cell(&screen->grid, ALIGN_LEFT), call);
	grid_end_row(&screen->grid);
}

static void add_sleepers(struct screen *screen, const struct call *call)
{
	add_figures(screen, call, false);
	buffer_puts(grid_cell(&screen->grid, ALIGN_LEFT), "(asleep throughout)");
	grid_end_row(&screen->grid);
}

static void add_headings(struct screen *screen)
{
	bool splits = screen->calls.splits_blocked;
	const char *const headings[] = { "calls",
					 "errors",
					 "",
					 splits ? "bytes" : "",
					 "on CPU",
					 splits ? "runnable" : "",
					 splits ? "sleeping" : "blocked",
					 "median",
					 "p99",
					 "max" };
	const struct schema *schema = &screen->calls.schema;
	struct grid *grid = &screen->grid;

	for (size_t i = 0; i < schema->count; i++)
		buffer_puts(grid_cell(grid, ALIGN_LEFT), key_info(schema->kinds[i])->name);
	for (size_t i = 0; i < ARRAY_SIZE(headings); i++)
		buffer_puts(grid_cell(grid, ALIGN_RIGHT), headings[i]);
	buffer_puts(grid_cell(grid, ALIGN_LEFT), "CPU time goes to");
	grid_end_row(grid);
}

static void add_table(struct screen *screen, uint64_t lost)
{
	const struct calls *calls = &screen->calls;
	struct grid *grid = &screen->grid;

	add_headings(screen);
	vec_for_each(call, &calls->calls)
		add_call(screen, *call);
	if (lost) {
		grid_add_keys(grid, &calls->schema, NULL, MARKER_LOST, false);
		add_count(grid, lost);
		grid_end_row(grid);
	}
	if (calls->outside.len || calls->asleep.len)
		grid_end_row(grid);
	vec_for_each(call, &calls->outside)
		add_call(screen, *call);
	vec_for_each(call, &calls->asleep)
		add_sleepers(screen, *call);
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

	vec_for_each(bucket, &call->details->histogram)
		most = MAX(most, bucket->count);
	add_title(screen, call, "latency");
	vec_for_each(bucket, &call->details->histogram) {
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
	if (call->details->untimed)
		buffer_printf(&screen->text, "  %" PRIu64 " not timed: the entry was not seen\n",
			      call->details->untimed);
}

static void add_frames(struct screen *screen, struct row_frames frames, bool is_sampled)
{
	for (size_t i = 0; i < frames.depth; i++) {
		buffer_printf(&screen->text, "%10s", "");
		if (is_sampled && !i)
			add_leaf(screen, &screen->text, frames.at[i], STYLE_FULL);
		else
			format_frame(&screen->text, frames.at[i], STYLE_FULL);
		buffer_putc(&screen->text, '\n');
	}
}

static void add_stacks(struct screen *screen, const struct call *call, enum calls_table which,
		       size_t shown)
{
	static const struct {
		const char *title, *noun;
	} words[CALLS_TABLES] = {
		[CALLS_STACKS] = { "hottest kernel stacks", "sample" },
		[CALLS_SITES] = { "called from", "call" },
		[CALLS_WAITS] = { "where it sleeps", "sleep" },
	};
	struct totals all = {};
	bool is_timed_site;

	vec_for_each(row, &call->details->rows[which])
		totals_add(&all, &(*row)->totals);
	is_timed_site = all.second_sum && screen->calls.splits_blocked;
	if (all.count)
		add_title(screen, call, words[which].title);
	for (size_t i = 0; i < MIN(call->details->rows[which].len, shown); i++) {
		const struct row *row = call->details->rows[which].at[i];
		const struct stack *stack = row->key[screen->calls.schema.count].stack;
		int64_t weight = is_timed_site ? row->totals.second_sum : row->totals.sum;

		buffer_printf(&screen->text, "  %5.1f%%  %" PRIu64 " %s%s",
			      100 * part_of(weight, is_timed_site ? all.second_sum : all.sum),
			      row->totals.count, words[which].noun, plural(row->totals.count));
		if (which == CALLS_WAITS || is_timed_site) {
			buffer_puts(&screen->text, ", ");
			format_duration(&screen->text, weight);
		}
		buffer_putc(&screen->text, '\n');
		add_frames(screen,
			   frames_from_leaf((struct row_frames){ stack->frames, stack->depth },
					    calls_best_role(0, which)),
			   which == CALLS_STACKS);
	}
}

static double time_of(const struct call *call)
{
	return (double)call->on_cpu_ns + (double)call->blocked_ns;
}

static void add_details(struct screen *screen, const struct call *call, bool shows_all)
{
	bool mostly_sleeps =
		2 * ((double)call->blocked_ns - (double)call->runnable_ns) > time_of(call);

	if (call->calls)
		add_histogram(screen, call);
	if (mostly_sleeps || shows_all)
		add_stacks(screen, call, CALLS_WAITS, shows_all ? SIZE_MAX : STACKS_SHOWN);
	if (!mostly_sleeps || shows_all)
		add_stacks(screen, call, CALLS_STACKS, shows_all ? SIZE_MAX : STACKS_SHOWN);
	add_stacks(screen, call, CALLS_SITES, shows_all ? SIZE_MAX : SITES_SHOWN);
}

/* With --by there can be many rows, so unless --top asks for them, the light ones get none. */
static void add_all_details(struct screen *screen, size_t top)
{
	const call_list *list = &screen->calls.calls;
	bool skips_light = top == TOP_DEFAULT && screen->calls.schema.count > 1;

	vec_for_each(call, list) {
		if ((*call)->key &&
		    (!skips_light || time_of(*call) >= SMALLEST_SHARE * time_of(list->at[0])))
			add_details(screen, *call, !top);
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
	size_t top = options->top == TOP_DEFAULT ? SCREENFUL : options->top;
	AUTO(profile_guard) struct profile *copy = profile_for_text(profile, top);
	size_t below_gap = top ? MAX(top / 3, 1) : 0;
	struct screen screen = { .grid.widest = WIDEST_COLUMN };

	calls_summarize(copy ?: profile, SLEEPERS_APART, &screen.calls);
	calls_keep_top(&screen.calls, &screen.calls.calls, top);
	calls_keep_top(&screen.calls, &screen.calls.outside, below_gap);
	calls_keep_top(&screen.calls, &screen.calls.asleep, below_gap);
	add_times(&screen, &profile->origin, options->is_interval);
	add_table(&screen, table_lost(profile_table(profile, ROLE_CALL_TIMES)));
	if (screen.calls.is_narrowed || options->shows_latencies)
		add_all_details(&screen, options->top);
	if (screen.has_mark)
		add_footnote(&screen);
	buffer_putc(&screen.text, '\n');
	flush_text(out, &screen.text);
	buffer_release(&screen.text);
	calls_release(&screen.calls);
}
