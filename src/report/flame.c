// SPDX-License-Identifier: MIT
/* The sentences around a flame graph, on the page and in the picture alike. */
#include "flame.h"

#include <ctype.h>
#include <inttypes.h>

static const char *const side_names[SIDES] = { "Old: ", "New: " };

/* A task can have any name, and a path that was cut lacks no frames. */
static const char *marker_of(const struct label *label)
{
	enum cell_type type = key_info(label->kind)->type;

	if (type == CELL_FRAME)
		return label->cell.frame->flags & FRAME_MARKER ? label->cell.frame->function : NULL;
	if (type != CELL_TEXT || label->kind == KEY_EXECNAME ||
	    !text_compare(label->cell.text, MARKER_CUT))
		return NULL;
	return label->cell.text;
}

const char *marker_meaning(const struct label *label)
{
	/* clang-format off */
	static const char *const meanings[][2] = {
		{ MARKER_CUT, "Frames are missing here, and those that are shown are true. Either the "
			"stack was too deep, or some code has neither unwind tables nor frame pointers; "
			"ktally names the cause as it records." },
		{ MARKER_USER, "The CPU was running user code, so there is no kernel stack. The key "
			"ustack has the functions." },
		{ MARKER_GUEST, "The CPU was running a virtual machine." },
		{ MARKER_HIDDEN, "All that was here is hidden." },
		{ MARKER_NONE, "The key does not apply to these samples." },
		{ MARKER_UNKNOWN, "ktally could not tell what this was." },
		{ MARKER_TRACING, "The cost of ktally's own hooks." },
		{ MARKER_UNSAMPLED, "Time that was counted, but has no stack." },
		{ MARKER_WOKEN_BY, "What follows is the stack that ended the wait." },
		{ MARKER_OTHER, "The rest, beyond --top or a limit, added up." },
		{ MARKER_LOST, "Samples that could not be kept. The notes give the cause." },
	};
	/* clang-format on */
	const char *marker = marker_of(label);

	for (size_t i = 0; marker && i < ARRAY_SIZE(meanings); i++) {
		if (!text_compare(marker, meanings[i][0]))
			return meanings[i][1];
	}
	return NULL;
}

void format_origin(struct buffer *text, const struct origin *origin)
{
	if (!origin->start_ns)
		return;
	buffer_add_printable(text, origin->host ?: MARKER_UNKNOWN);
	buffer_puts(text, " · Linux ");
	buffer_add_printable(text, origin->kernel ?: MARKER_UNKNOWN);
	buffer_putc(text, ' ');
	buffer_add_printable(text, origin->architecture ?: "");
	buffer_puts(text, " · ");
	format_time(text, origin->start_ns);
}

void format_change_origin(struct buffer *text, const struct diff *diff)
{
	format_origin(text, &diff->profiles[SIDE_OLD]->origin);
	buffer_puts(text, text->len ? " → " : "");
	format_origin(text, &diff->profiles[SIDE_NEW]->origin);
}

void format_summary(struct buffer *text, const struct table *table, uint64_t duration_ns)
{
	const struct table_spec *spec = &table->spec;

	if (spec->role == ROLE_FOLDED) {
		buffer_puts(text, "Folded stacks, which do not say what was sampled or lost");
	} else if (counts_every_event(spec)) {
		buffer_printf(text, "%" PRIu64 " ", accounts_samples(&table->accounts, spec));
		buffer_add_printable(text, spec->event);
		format_accounts(text, spec, &table->accounts, duration_ns);
	} else {
		report_summary(text, spec, &table->accounts, duration_ns);
	}
}

void format_change_summary(struct buffer *text, const struct diff *diff,
			   const struct diff_table *pair)
{
	for (enum side side = 0; side < SIDES; side++) {
		buffer_printf(text, "%s%s", side ? "\n" : "", side_names[side]);
		format_summary(text, pair->tables[side], diff->profiles[side]->origin.duration_ns);
	}
}

static void add_sentence(void *context, enum log_level level, const char *message)
{
	struct notes *notes = context;
	AUTO_BUFFER struct buffer text = {};

	buffer_puts(&text, notes->prefix ?: "");
	buffer_add_printable(&text, message);
	buffer_putc(&text, '.');
	if (text_starts(message, "the ") || text_starts(message, "counts "))
		text.text[0] = (char)toupper(text.text[0]);
	vec_push(&notes->sentences, arena_text(&notes->arena, text.text, text.len));
}

static void explain_shortening(const struct origin *origin, const struct log *log)
{
	if (origin->shortened_by)
		log_say(log, LOG_WARNING, "the stacks were shortened by %s", origin->shortened_by);
}

/* Without a key that says so, only the scheduler's frames show that a thread was waiting. */
static bool may_miss_waits(const struct table *table)
{
	key_set keys = schema_keys(&table->spec.schema);

	return spec_is_wall(&table->spec) && !(keys & (KEY_BIT(KEY_STATE) | KEY_BIT(KEY_REASON))) &&
	       (!(keys & KEY_BIT(KEY_STACK)) || table->profile->origin.shortened_by);
}

static void add_accounts(struct notes *notes, const struct table *table, uint64_t in_rows)
{
	struct log log = { add_sentence, notes, LOG_WARNING };
	const struct table_spec *spec = &table->spec;
	uint64_t samples = accounts_samples(&table->accounts, spec);

	report_gaps(spec, &table->accounts, &log);
	if (!in_rows && spec->role == ROLE_FOLDED)
		log_say(&log, LOG_WARNING,
			"the input has no stacks, or --focus or --ignore kept none");
	else if (!samples && !in_rows)
		report_emptiness(table, &log);
	else if ((spec->measure == MEASURE_SAMPLES || !in_rows) && spec->role != ROLE_AGGREGATION &&
		 in_rows + table_lost(table) < samples)
		log_say(&log, LOG_WARNING,
			"--focus or --ignore kept %" PRIu64 " of the %" PRIu64 " samples", in_rows,
			samples);
	else if (!measure_adds_up(spec->measure))
		log_say(&log, LOG_WARNING,
			"the frames of a graph add up, which %s() does not; use sum() or count()",
			measure_name(spec->measure));
}

void notes_add(struct notes *notes, const struct table *table, uint64_t in_rows)
{
	struct log log = { add_sentence, notes, LOG_WARNING };

	add_accounts(notes, table, in_rows);
	explain_shortening(&table->profile->origin, &log);
	if (in_rows && may_miss_waits(table))
		log_say(&log, LOG_WARNING,
			"the colours may not tell time off the CPU from time on it; add state to --by");
}

void notes_add_change(struct notes *notes, const struct diff *diff, const struct diff_table *pair)
{
	for (enum side side = 0; side < SIDES; side++) {
		notes->prefix = side_names[side];
		add_accounts(notes, pair->tables[side], pair->tables[side]->totals.count);
		explain_shortening(&diff->profiles[side]->origin,
				   &(struct log){ add_sentence, notes, LOG_WARNING });
	}
}

void notes_release(struct notes *notes)
{
	vec_release(&notes->sentences);
	arena_release(&notes->arena);
}
