// SPDX-License-Identifier: MIT
/* JSON lines: an object for each table. */
#include "internal.h"

static void add_frame_members(struct buffer *text, const struct frame *frame, bool wants_line)
{
	struct json json = { .text = text };

	json_open(&json, NULL, JSON_OBJECT);
	json_address(&json, "address", frame->address);
	json_text(&json, "module", frame->image ? frame->image->name : NULL);
	json_text(&json, "function", frame->function);
	json_known(&json, "offset", frame->offset, frame->flags & FRAME_HAS_OFFSET);
	if (frame->flags & FRAME_UNCERTAIN)
		json_bool(&json, "uncertain", true);
	if (wants_line || frame->file) {
		json_text(&json, "file", frame->file);
		json_known(&json, "line", frame->line, frame->file);
	}
	if (frame->flags & FRAME_INLINED)
		json_bool(&json, "inlined", true);
	json_close(&json);
}

static void add_frame(struct buffer *text, const struct frame *frame)
{
	add_frame_members(text, frame, false);
}

static void add_frame_with_line(struct buffer *text, const struct frame *frame)
{
	add_frame_members(text, frame, true);
}

static void add_stack(struct table_json *writer, const char *name, const struct stack *stack)
{
	json_open(&writer->json, name, JSON_ARRAY);
	for (size_t i = 0; i < stack->depth; i++)
		frame_texts_add(&writer->frames, writer->table->profile, stack->frames[i],
				json_value(&writer->json, NULL));
	json_close(&writer->json);
}

static void add_frame_name(struct json *json, const char *name, const struct frame *frame)
{
	AUTO_BUFFER struct buffer text = {};

	if (frame->image || frame->function || frame->address)
		format_frame(&text, frame, STYLE_BARE);
	json_text(json, name, text.text);
}

void table_json_cell(struct table_json *writer, const char *name, enum key_kind kind,
		     union cell cell)
{
	const struct key_info *key = key_info(kind);
	struct json *json = &writer->json;

	if (key->type == CELL_STACK)
		add_stack(writer, name, cell.stack);
	else if (kind == KEY_LINE)
		add_frame_with_line(json_value(json, name), cell.frame);
	else if (key->type == CELL_FRAME && key->detail > DETAIL_FUNCTION)
		writer->frames.format(json_value(json, name), cell.frame);
	else if (key->type == CELL_FRAME)
		add_frame_name(json, name, cell.frame);
	else if (key->type == CELL_TEXT)
		json_text(json, name, cell.text);
	else if (cell_is_outside(kind, cell))
		json_text(json, name, NULL);
	else
		json_signed(json, name, cell.number);
}

void table_json_key(struct table_json *writer, size_t count, const union cell *key)
{
	const struct table_spec *spec = &writer->table->spec;

	json_open(&writer->json, "key", JSON_OBJECT);
	for (size_t i = 0; i < count; i++) {
		if (key)
			table_json_cell(writer, spec_key_name(spec, i), spec->schema.kinds[i],
					key[i]);
		else
			json_text(&writer->json, spec_key_name(spec, i), NULL);
	}
	json_close(&writer->json);
}

static void add_row(struct table_json *writer, const struct ranked_row *row)
{
	const struct table_spec *spec = &writer->table->spec;
	struct json *json = &writer->json;

	json_open(json, NULL, JSON_OBJECT);
	json_number(json, "count", row->totals.count);
	json_signed(json, "weight", row->totals.sum);
	if (!row->key)
		json_bool(json, "other", true);
	table_json_key(writer, spec->schema.count, row->key);
	if (spec->role == ROLE_AGGREGATION)
		json_signed(json, "value", totals_value(&row->totals, spec->measure));
	json_close(json);
}

void json_origin(struct json *json, const struct origin *origin)
{
	AUTO_BUFFER struct buffer start = {};

	if (origin->start_ns)
		format_time(&start, origin->start_ns);
	json_text(json, "host", origin->host);
	json_text(json, "kernel_release", origin->kernel);
	json_text(json, "start", start.text);
	json_number(json, "duration_ns", origin->duration_ns);
}

static void add_modes(struct json *json, const struct modes *modes)
{
	json_number(json, "kernel", modes->kernel);
	json_number(json, "user", modes->user);
	json_number(json, "idle", modes->idle);
}

static void add_gaps(struct json *json, const struct accounts *accounts)
{
	double coverage = coverage_ratio(&accounts->coverage);

	json_number(json, "lost", accounts_lost(accounts));
	json_open(json, "losses", JSON_OBJECT);
	for (enum loss loss = 0; loss < LOSS_KINDS; loss++)
		json_number(json, loss_info(loss)->name, accounts->lost[loss]);
	json_close(json);
	if (coverage >= 0)
		buffer_printf(json_value(json, "coverage"), "%.4f", coverage);
	else
		json_text(json, "coverage", NULL);
	if (accounts->coverage.guest_ns)
		json_number(json, "guest_ns", accounts->coverage.guest_ns);
}

void table_json_accounts(struct table_json *writer)
{
	const struct table *table = writer->table;
	uint64_t rate = table->spec.frequency ?: table->spec.period;
	struct json *json = &writer->json;

	json_origin(json, &table->profile->origin);
	json_known(json, table->spec.frequency ? "frequency" : "period", rate, rate);
	json_number(json, "samples", table_samples(table));
	json_signed(json, "weight", add_wrapping(table->totals.sum, table_losses(table).sum));
	json_number(json, "counter", table->accounts.coverage.counter);
	add_modes(json, &table->accounts.samples);
	if (table->spec.measure == MEASURE_SAMPLES) {
		json_open(json, "weights", JSON_OBJECT);
		add_modes(json, &table->accounts.weights);
		json_close(json);
	}
	add_gaps(json, &table->accounts);
}

void table_json_open(struct table_json *writer, const struct table *table,
		     const struct report_options *options)
{
	*writer = (struct table_json){
		.json.text = &writer->text,
		.table = table,
		.frames.format = options->shows_lines ? add_frame_with_line : add_frame,
	};
	json_open_line(&writer->json);
	json_text(&writer->json, "event", table->spec.event);
	if (table->spec.role == ROLE_AGGREGATION) {
		json_text(&writer->json, "aggregation", table->spec.name);
		json_text(&writer->json, "measure", measure_name(table->spec.measure));
	}
}

void table_json_close(struct table_json *writer, FILE *out)
{
	json_close_line(&writer->json);
	flush_text(out, &writer->text);
	buffer_release(&writer->text);
	frame_texts_release(&writer->frames);
}

static void write_table(FILE *out, const struct table *table, const struct report_options *options)
{
	struct table_json writer;

	table_json_open(&writer, table, options);
	table_json_accounts(&writer);
	json_open(&writer.json, "rows", JSON_ARRAY);
	table_for_each_ranked(at, table, top_or_all(options)) {
		if (!at.row.is_lost) /* the accounts have those */
			add_row(&writer, &at.row);
		flush_text(out, &writer.text);
	}
	json_close(&writer.json);
	table_json_close(&writer, out);
}

void json_write(FILE *out, const struct profile *profile, const struct report_options *options)
{
	AUTO(profile_guard) struct profile *shown = profile_reduce(profile, DETAIL_ADDRESS);

	vec_for_each(table, &shown->tables)
		write_table(out, *table, options);
}
