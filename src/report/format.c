// SPDX-License-Identifier: MIT
/* How frames, cells and times are written, in every format that people read. */
#include "internal.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

void format_line(struct buffer *text, const struct frame *frame)
{
	buffer_add_printable(text, frame->file);
	buffer_printf(text, ":%" PRIu32, frame->line);
}

void format_frame(struct buffer *text, const struct frame *frame, enum frame_style style)
{
	const struct image *image = frame->image;
	bool has_place = frame->function || frame->address;

	if (image && !(style == STYLE_BARE && image->kind == IMAGE_KERNEL && has_place)) {
		buffer_add_printable(text, image->name);
		if (has_place)
			buffer_putc(text, '`');
	}
	if (frame->function)
		buffer_add_printable(text, frame->function);
	else if (frame->address)
		buffer_printf(text, "0x%" PRIx64, frame->address - frame->offset);
	else if (!image)
		buffer_puts(text, MARKER_UNKNOWN);
	if (has_place && frame->offset)
		buffer_printf(text, "+0x%" PRIx32, frame->offset);
	if (frame->flags & FRAME_UNCERTAIN)
		buffer_puts(text, MARKER_UNCERTAIN);
	if (frame->file) {
		buffer_putc(text, ' ');
		format_line(text, frame);
	}
	if (frame->flags & FRAME_INLINED && style == STYLE_FULL)
		buffer_puts(text, " [inlined]");
}

void format_stack_line(struct buffer *text, const struct frame *frame)
{
	buffer_printf(text, "%*s", FRAME_INDENT, "");
	format_frame(text, frame, STYLE_FULL);
	buffer_putc(text, '\n');
}

void format_joined(struct buffer *text, const struct stack *stack, size_t depth,
		   enum frame_detail detail)
{
	for (depth = MIN(depth, stack->depth); depth--;) {
		struct frame frame = frame_reduce(stack->frames[depth], detail);
		size_t start = text->len;

		format_frame(text, &frame, STYLE_BARE);
		name_hide_separators(text, start);
		buffer_puts(text, depth ? ";" : "");
	}
}

void format_cell(struct buffer *text, enum key_kind kind, union cell cell, enum frame_style style)
{
	enum cell_type type = key_info(kind)->type;

	if (kind == KEY_LINE && style == STYLE_BARE && cell.frame->file)
		format_line(text, cell.frame);
	else if (type == CELL_FRAME)
		format_frame(text, cell.frame, style);
	else if (type == CELL_TEXT)
		buffer_add_printable(text, cell.text ?: MARKER_UNKNOWN);
	else if (cell_is_outside(kind, cell))
		buffer_puts(text, "[outside]");
	else
		buffer_printf(text, "%" PRId64, cell.number);
}

void format_label(struct buffer *text, const struct label *label)
{
	const struct key_info *key = key_info(label->kind);
	size_t start = text->len;

	/* A bare number says nothing where there is no heading. */
	if (key->type == CELL_NUMBER && label->kind != KEY_NUMBER)
		buffer_printf(text, "%s ", key->name);
	format_cell(text, label->kind, label->cell, STYLE_BARE);
	if (text->len == start)
		buffer_puts(text, "[empty]");
}

void format_full_cell(struct buffer *text, enum key_kind kind, union cell cell)
{
	format_cell(text, kind, cell, STYLE_FULL);
}

struct unit {
	const char *name;
	uint64_t size;
};

/* To three figures, in the first unit that is not too large. The last has a size of 1. */
static void format_amount(struct buffer *text, uint64_t number, const struct unit *unit)
{
	double amount;

	while ((amount = (double)number / (double)unit->size) < 0.9995 && unit->size > 1)
		unit++;
	buffer_printf(text, "%.*f %s", unit->size > 1 ? (amount < 9.995) + (amount < 99.95) : 0,
		      amount, unit->name);
}

void format_duration(struct buffer *text, uint64_t ns)
{
	static const struct unit units[] = {
		{ "s", NS_PER_S }, { "ms", NS_PER_MS }, { "us", NS_PER_US }, { "ns", 1 }
	};

	format_amount(text, ns, units);
}

void format_bytes(struct buffer *text, uint64_t bytes)
{
	static const struct unit units[] = { { "TB", 1000000000000 },
					     { "GB", 1000000000 },
					     { "MB", 1000000 },
					     { "kB", 1000 },
					     { "B", 1 } };

	format_amount(text, bytes, units);
}

void report_label(struct buffer *text, const struct label *label)
{
	format_label(text, label);
	if (label->kind == KEY_FUNC && label->cell.frame->flags & FRAME_INLINED)
		buffer_puts(text, " [inlined]");
}

void report_amount(struct buffer *text, const struct totals *totals, enum measure measure)
{
	if (measure == MEASURE_TIME)
		format_duration(text, totals->sum);
	else
		buffer_printf(text, "%" PRId64, totals_value(totals, measure));
}

void frame_texts_add(struct frame_texts *texts, const struct profile *profile,
		     const struct frame *frame, struct buffer *to)
{
	struct frame_text *known;

	if (!texts->by_id)
		texts->by_id = mem_zeroed(profile->frames.len, sizeof(*texts->by_id));
	known = &texts->by_id[frame->id];
	if (!known->text) {
		AUTO_BUFFER struct buffer text = {};

		texts->format(&text, frame);
		known->text = arena_text(&texts->arena, buffer_text(&text), text.len);
		known->len = text.len;
	}
	buffer_add(to, known->text, known->len);
}

void frame_texts_release(struct frame_texts *texts)
{
	guard_free(&texts->by_id);
	arena_release(&texts->arena);
}

void flush_text(FILE *out, struct buffer *text)
{
	fwrite(buffer_text(text), 1, text->len, out);
	buffer_truncate(text, 0);
}
