// SPDX-License-Identifier: MIT
/* JSON lines. Written as it goes: a tree of a million rows would cost more than the profile. */
#include "internal.h"

#include <inttypes.h>

#define SCHEMA_VERSION 1

/* Bytes that are not UTF-8 cannot be in JSON, so they become the text \xNN. */
void json_string(struct buffer *json, const char *text)
{
	if (!text) {
		buffer_puts(json, "null");
		return;
	}
	buffer_putc(json, '"');
	while (*text) {
		uint32_t c;
		size_t length = text_decode(text, &c);

		if (!length)
			buffer_printf(json, "\\\\x%02x", (unsigned char)*text);
		else if (c == '"' || c == '\\')
			buffer_printf(json, "\\%c", (char)c);
		else if (c < ' ' || (c > '~' && c <= 0xffff))
			buffer_printf(json, "\\u%04x", c);
		else
			buffer_add(json, text, length);
		text += length ?: 1;
	}
	buffer_putc(json, '"');
}

void json_add_text(struct buffer *json, const char *name, const char *text)
{
	buffer_printf(json, ", \"%s\": ", name);
	json_string(json, text);
}

void json_add_number(struct buffer *json, const char *name, uint64_t number)
{
	buffer_printf(json, ", \"%s\": %" PRIu64, name, number);
}

/* Addresses are strings, as most readers hold numbers in 53 bits. */
static void add_frame_members(struct buffer *json, const struct frame *frame, bool wants_line)
{
	if (frame->address)
		buffer_printf(json, "{\"address\": \"0x%" PRIx64 "\"", frame->address);
	else
		buffer_puts(json, "{\"address\": null");
	json_add_text(json, "module", frame->image ? frame->image->name : NULL);
	json_add_text(json, "function", frame->function);
	if (frame->flags & FRAME_HAS_OFFSET)
		json_add_number(json, "offset", frame->offset);
	else
		json_add_text(json, "offset", NULL);
	if (frame->flags & FRAME_UNCERTAIN)
		buffer_puts(json, ", \"uncertain\": true");
	if (wants_line || frame->file) {
		json_add_text(json, "file", frame->file);
		if (frame->file)
			json_add_number(json, "line", frame->line);
		else
			json_add_text(json, "line", NULL);
	}
	if (frame->flags & FRAME_INLINED)
		buffer_puts(json, ", \"inlined\": true");
	buffer_putc(json, '}');
}

static void add_frame(struct buffer *json, const struct frame *frame)
{
	add_frame_members(json, frame, false);
}

static void add_frame_with_line(struct buffer *json, const struct frame *frame)
{
	add_frame_members(json, frame, true);
}

static void add_stack(struct json_writer *writer, const struct stack *stack)
{
	buffer_putc(&writer->json, '[');
	for (size_t i = 0; i < stack->depth; i++) {
		buffer_puts(&writer->json, i ? ", " : "");
		frame_texts_add(&writer->frames, writer->table->profile, stack->frames[i],
				&writer->json);
	}
	buffer_putc(&writer->json, ']');
}

static void add_frame_name(struct buffer *json, const struct frame *frame)
{
	AUTO_BUFFER struct buffer name = {};

	if (frame->image || frame->function || frame->address)
		format_frame(&name, frame, STYLE_BARE);
	json_string(json, name.text);
}

void json_add_cell(struct json_writer *writer, enum key_kind kind, union cell cell)
{
	const struct key_info *key = key_info(kind);

	if (key->type == CELL_STACK)
		add_stack(writer, cell.stack);
	else if (kind == KEY_LINE)
		add_frame_with_line(&writer->json, cell.frame);
	else if (key->type == CELL_FRAME && key->detail > DETAIL_FUNCTION)
		writer->frames.spell(&writer->json, cell.frame);
	else if (key->type == CELL_FRAME)
		add_frame_name(&writer->json, cell.frame);
	else if (key->type == CELL_TEXT)
		json_string(&writer->json, cell.text);
	else if ((kind == KEY_PID || kind == KEY_TID) && cell.number == ID_OUTSIDE)
		json_string(&writer->json, NULL);
	else
		buffer_printf(&writer->json, "%" PRId64, cell.number);
}

void json_add_key(struct json_writer *writer, const struct schema *schema, const union cell *key)
{
	buffer_putc(&writer->json, '{');
	for (size_t i = 0; i < schema->count; i++) {
		buffer_puts(&writer->json, i ? ", " : "");
		json_string(&writer->json,
			    writer->table->spec.key_names[i] ?: key_info(schema->kinds[i])->name);
		buffer_puts(&writer->json, ": ");
		if (key)
			json_add_cell(writer, schema->kinds[i], key[i]);
		else
			json_string(&writer->json, NULL);
	}
	buffer_putc(&writer->json, '}');
}

static void add_row(struct json_writer *writer, const union cell *key, const struct totals *totals)
{
	buffer_printf(&writer->json,
		      "{\"count\": %" PRIu64 ", \"weight\": %" PRId64 "%s, \"key\": ",
		      totals->count, totals->sum, key ? "" : ", \"other\": true");
	json_add_key(writer, &writer->table->spec.schema, key);
	if (writer->table->spec.name)
		buffer_printf(&writer->json, ", \"value\": %" PRId64,
			      totals_value(totals, writer->table->spec.measure));
	buffer_putc(&writer->json, '}');
}

void json_add_origin(struct buffer *json, const struct origin *origin)
{
	AUTO_BUFFER struct buffer start = {};

	if (origin->start_ns)
		format_time(&start, origin->start_ns);
	json_add_text(json, "host", origin->host);
	json_add_text(json, "kernel_release", origin->kernel);
	json_add_text(json, "start", start.text);
	json_add_number(json, "duration_ns", origin->duration_ns);
}

static void add_modes(struct buffer *json, const struct modes *modes)
{
	buffer_printf(json, "\"kernel\": %" PRIu64, modes->kernel);
	json_add_number(json, "user", modes->user);
	json_add_number(json, "idle", modes->idle);
}

static void add_accounts(struct buffer *json, const struct table *table)
{
	const struct accounts *accounts = &table->accounts;
	double coverage = coverage_ratio(&accounts->coverage);

	if (table->spec.frequency || table->spec.period)
		json_add_number(json, table->spec.frequency ? "frequency" : "period",
				table->spec.frequency ?: table->spec.period);
	else
		json_add_text(json, "period", NULL);
	json_add_number(json, "samples", table_samples(table));
	buffer_printf(json, ", \"weight\": %" PRId64,
		      (int64_t)((uint64_t)table->totals.sum + table_losses(table).sum));
	json_add_number(json, "counter", accounts->coverage.counter);
	buffer_puts(json, ", ");
	add_modes(json, &accounts->samples);
	if (table->spec.measure == MEASURE_SAMPLES) {
		buffer_puts(json, ", \"weights\": {");
		add_modes(json, &accounts->weights);
		buffer_putc(json, '}');
	}
	json_add_number(json, "lost", table_lost(table));
	buffer_puts(json, ", \"losses\": {");
	for (enum loss loss = 0; loss < LOSS_KINDS; loss++)
		buffer_printf(json, "%s\"%s\": %" PRIu64, loss ? ", " : "", loss_info(loss)->name,
			      accounts->lost[loss]);
	buffer_putc(json, '}');
	if (coverage >= 0)
		buffer_printf(json, ", \"coverage\": %.4f", coverage);
	else
		json_add_text(json, "coverage", NULL);
	if (accounts->coverage.guest_ns)
		json_add_number(json, "guest_ns", accounts->coverage.guest_ns);
}

void json_open(struct json_writer *writer, const struct table *table,
	       const struct report_options *options)
{
	*writer = (struct json_writer){
		.table = table,
		.frames.spell = options->shows_lines ? add_frame_with_line : add_frame,
	};
	buffer_printf(&writer->json, "{\"schema\": %d", SCHEMA_VERSION);
	json_add_text(&writer->json, "event", table->spec.event);
	if (table->spec.name) {
		json_add_text(&writer->json, "aggregation", table->spec.name);
		json_add_text(&writer->json, "measure", measure_name(table->spec.measure));
	}
}

void json_begin(struct json_writer *writer, const struct table *table,
		const struct report_options *options)
{
	json_open(writer, table, options);
	json_add_origin(&writer->json, &table->profile->origin);
	add_accounts(&writer->json, table);
}

void json_end(struct json_writer *writer, FILE *out)
{
	buffer_puts(&writer->json, "}\n");
	flush_text(out, &writer->json);
	buffer_release(&writer->json);
	frame_texts_release(&writer->frames);
}

static void write_table(FILE *out, const struct table *table, const struct report_options *options)
{
	AUTO(ranking_release) struct ranking ranking = {};
	struct json_writer writer;
	struct buffer *json = &writer.json;

	json_begin(&writer, table, options);
	table_rank(table, top_or_all(options), &ranking);
	buffer_puts(json, ", \"rows\": [");
	vec_for_each(row, &ranking.rows) {
		buffer_puts(json, row == ranking.rows.at ? "" : ", ");
		add_row(&writer, (*row)->key, &(*row)->totals);
		flush_text(out, json);
	}
	if (ranking.other_rows) {
		buffer_puts(json, ", ");
		add_row(&writer, NULL, &ranking.other);
	}
	buffer_putc(json, ']');
	json_end(&writer, out);
}

void json_write(FILE *out, const struct profile *profile, const struct report_options *options)
{
	AUTO(profile_guard) struct profile *shown = profile_reduce(profile, DETAIL_ADDRESS);

	vec_for_each(table, &shown->tables)
		write_table(out, *table, options);
}
