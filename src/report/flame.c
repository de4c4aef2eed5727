// SPDX-License-Identifier: MIT
/* The words and colours of a flame graph, on the page and in the picture alike. */
#include "flame.h"

#include <ctype.h>
#include <inttypes.h>

enum hue hue_of(const struct label *label)
{
	const struct frame *frame = label->cell.frame;

	if (key_info(label->kind)->type != CELL_FRAME)
		return HUE_OTHER;
	if (frame_is_marker(frame, MARKER_LOST))
		return HUE_LOST;
	if (frame_is_outside_kernel(frame))
		return HUE_USER;
	if (frame->flags & FRAME_INLINED)
		return HUE_INLINED;
	if (!frame->image)
		return HUE_OTHER;
	switch (frame->image->kind) {
	case IMAGE_KERNEL:
		return HUE_KERNEL;
	case IMAGE_MODULE:
		return HUE_MODULE;
	case IMAGE_USER:
		return HUE_USER;
	default:
		return HUE_GENERATED;
	}
}

const char *hue_name(enum hue hue)
{
	static const char *const names[HUES] = {
		[HUE_KERNEL] = "kernel",   [HUE_MODULE] = "module",	  [HUE_USER] = "user",
		[HUE_INLINED] = "inlined", [HUE_GENERATED] = "generated", [HUE_LOST] = "lost",
		[HUE_OTHER] = "other",
	};

	return names[hue];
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

void format_summary(struct buffer *text, const struct table_spec *spec,
		    const struct accounts *accounts, uint64_t duration_ns)
{
	if (spec->role == ROLE_FOLDED)
		buffer_puts(text, "Folded stacks, which do not say what was sampled or lost");
	else
		report_summary(text, spec, accounts, duration_ns);
}

static void add_sentence(void *context, enum log_level level, const char *message)
{
	struct notes *notes = context;
	AUTO_BUFFER struct buffer text = {};

	buffer_add_printable(&text, message);
	buffer_putc(&text, '.');
	if (text_starts(message, "the ") || text_starts(message, "counts "))
		text.text[0] = (char)toupper(text.text[0]);
	vec_push(&notes->sentences, arena_text(&notes->arena, text.text, text.len));
}

void notes_add(struct notes *notes, const struct table_spec *spec, const struct accounts *accounts,
	       uint64_t in_rows)
{
	struct log log = { add_sentence, notes, LOG_WARNING };
	uint64_t samples = accounts_samples(accounts, spec);

	report_gaps(spec, accounts, &log);
	if (!in_rows && spec->role == ROLE_FOLDED)
		log_say(&log, LOG_WARNING,
			"the input has no stacks, or --focus or --ignore kept none");
	else if (!samples && !in_rows)
		report_emptiness(spec, accounts, (struct target_traits){}, &log);
	else if (spec->measure == MEASURE_SAMPLES && in_rows + accounts_lost(accounts) < samples)
		log_say(&log, LOG_WARNING,
			"--focus or --ignore kept %" PRIu64 " of the %" PRIu64 " samples", in_rows,
			samples);
	else if (!measure_adds_up(spec->measure))
		log_say(&log, LOG_WARNING,
			"the frames of a graph add up, which %s() does not; use sum() or count()",
			measure_name(spec->measure));
}

void notes_release(struct notes *notes)
{
	vec_release(&notes->sentences);
	arena_release(&notes->arena);
}
