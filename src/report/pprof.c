// SPDX-License-Identifier: MIT
/*
 * pprof's profile.proto. Repeated fields may come in any order, so each string, function and
 * location is written when a sample first needs it.
 */
#include "protobuf.h"

#include <stdlib.h>
#include <string.h>

/* clang-format off */
enum { PROFILE_SAMPLE_TYPE = 1, PROFILE_SAMPLE, PROFILE_MAPPING, PROFILE_LOCATION, PROFILE_FUNCTION,
       PROFILE_STRING, PROFILE_TIME = 9, PROFILE_DURATION, PROFILE_PERIOD_TYPE, PROFILE_PERIOD,
       PROFILE_COMMENT, PROFILE_DEFAULT_TYPE };
enum { TYPE_NAME = 1, TYPE_UNIT };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_TEXT, LABEL_NUMBER, LABEL_UNIT };
enum { MAPPING_ID = 1, MAPPING_START, MAPPING_LIMIT, MAPPING_FILE = 5, MAPPING_BUILD_ID,
       MAPPING_HAS_FUNCTIONS, MAPPING_HAS_FILES, MAPPING_HAS_LINES, MAPPING_HAS_INLINES };
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_ADDRESS, LOCATION_LINE };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_SYSTEM_NAME, FUNCTION_FILE };
/* clang-format on */

#define AUTO_MESSAGE AUTO_BUFFER struct buffer

struct mapping {
	const struct image *image;
	uint64_t id, start, limit;
	bool has_lines;
};

struct writer {
	const struct profile *profile;
	key_set kernel_keys, user_keys;
	struct gzip_writer gzip;
	struct numbering strings, functions, locations;
	VEC(struct mapping *) mappings;
	struct hashset mapping_index;
	struct arena arena;
};

static uint64_t string_id(struct writer *writer, const char *text)
{
	uint64_t id = 0;

	if (text && *text && numbering_add(&writer->strings, text, strlen(text), &id)) {
		AUTO_BUFFER struct buffer printable = {};

		/* pprof would pass a name's control characters on to the terminal. */
		buffer_add_printable(&printable, text);
		gzip_put_message(&writer->gzip, PROFILE_STRING, &printable);
	}
	return id;
}

/* Named as in `folded`, since pprof would add up namesakes from different modules. */
static uint64_t function_id(struct writer *writer, const struct frame *frame)
{
	struct frame function = frame_reduce(frame, DETAIL_FUNCTION);
	AUTO_MESSAGE name = {}, message = {};
	uint64_t key[2], id;

	format_frame(&name, &function, STYLE_BARE);
	key[0] = string_id(writer, name.text);
	key[1] = string_id(writer, frame->file);
	if (!numbering_add(&writer->functions, key, sizeof(key), &id))
		return id;
	proto_put_number(&message, FUNCTION_ID, id);
	proto_put_number(&message, FUNCTION_NAME, key[0]);
	if (frame->image)
		proto_put_number(&message, FUNCTION_SYSTEM_NAME,
				 string_id(writer, frame->function));
	proto_put_number(&message, FUNCTION_FILE, key[1]);
	gzip_put_message(&writer->gzip, PROFILE_FUNCTION, &message);
	return id;
}

/* A mapping spans the addresses that were seen in it. */
static uint64_t mapping_id(struct writer *writer, const struct frame *frame, uint64_t address)
{
	struct mapping *mapping = hashset_get(&writer->mapping_index, (uintptr_t)frame->image);

	if (!mapping) {
		mapping = ARENA_NEW(&writer->arena, struct mapping);
		*mapping = (struct mapping){ frame->image, .id = writer->mappings.len + 1 };
		vec_push(&writer->mappings, mapping);
		hashset_put(&writer->mapping_index, (uintptr_t)frame->image, mapping);
	}
	if (address) {
		mapping->start = MIN(mapping->start ?: address, address);
		mapping->limit = MAX(mapping->limit, address + 1);
	}
	mapping->has_lines |= frame->file != NULL;
	return mapping->id;
}

/* The frames are a function and those inlined into it, innermost first. */
static void write_location(struct writer *writer, uint64_t id, const struct frame *const *frames,
			   size_t count)
{
	const struct frame *real = frames[count - 1];
	uint64_t address = real->address - (real->address && real->flags & FRAME_RETURN);
	AUTO_MESSAGE message = {}, line = {};

	proto_put_number(&message, LOCATION_ID, id);
	if (real->image)
		proto_put_number(&message, LOCATION_MAPPING, mapping_id(writer, real, address));
	proto_put_number(&message, LOCATION_ADDRESS, address);
	for (size_t i = 0; i < count; i++) {
		proto_put_number(&line, LINE_FUNCTION, function_id(writer, frames[i]));
		proto_put_number(&line, LINE_NUMBER, frames[i]->line);
		proto_put_message(&message, LOCATION_LINE, &line);
	}
	gzip_put_message(&writer->gzip, PROFILE_LOCATION, &message);
}

static void add_frames(struct writer *writer, struct buffer *ids, const struct frame *const *frames,
		       size_t depth)
{
	for (size_t first = 0, next = 1; first < depth; next++) {
		uint64_t id;

		if (next < depth && frames[next - 1]->flags & FRAME_INLINED)
			continue;
		if (numbering_add(&writer->locations, frames + first,
				  (next - first) * sizeof(*frames), &id))
			write_location(writer, id, frames + first, next - first);
		proto_put_varint(ids, id);
		first = next;
	}
}

static void add_marker(struct writer *writer, struct buffer *ids, const char *label)
{
	const struct frame *frame = &(struct frame){ .function = label, .flags = FRAME_MARKER };
	uint32_t key = string_id(writer, label); /* shorter than the key of any frames */
	uint64_t id;

	if (numbering_add(&writer->locations, &key, sizeof(key), &id))
		write_location(writer, id, &frame, 1);
	proto_put_varint(ids, id);
}

static const char *format_key(struct buffer *text, enum key_kind kind, union cell cell)
{
	buffer_truncate(text, 0);
	format_cell(text, kind, cell, STYLE_BARE);
	return text->len ? text->text : "[empty]";
}

static void add_code(struct writer *writer, struct buffer *ids, const struct schema *schema,
		     const union cell *key)
{
	int best = schema_find_best(schema, writer->kernel_keys);
	int caller = schema_find(schema, KEY_CALLER);
	struct row_frames kernel = row_frames(schema, key, best);
	struct row_frames user =
		row_frames(schema, key, schema_find_best(schema, writer->user_keys));
	struct row_frames waker = row_frames(schema, key, schema_find(schema, KEY_WSTACK));
	bool is_in_kernel = kernel.depth && !frame_is_marker(kernel.at[0], MARKER_USER);

	add_frames(writer, ids, waker.at, waker.depth);
	if (waker.depth && kernel.depth + user.depth)
		add_marker(writer, ids, MARKER_WOKEN_BY);
	if (!user.depth || is_in_kernel)
		add_frames(writer, ids, kernel.at, kernel.depth);
	if (is_in_kernel && caller >= 0 && caller != best && schema->kinds[best] != KEY_STACK)
		add_frames(writer, ids, &key[caller].frame, 1);
	add_frames(writer, ids, user.at, user.depth);
}

/* pprof shows no sample that has no location, so without code, the keys stand in for a stack. */
static void add_locations(struct writer *writer, struct buffer *ids, const struct schema *schema,
			  const union cell *key)
{
	AUTO_BUFFER struct buffer text = {};

	add_code(writer, ids, schema, key);
	for (size_t i = ids->len ? 0 : schema->count; i--;) {
		if (key_info(schema->kinds[i])->type != CELL_STACK)
			add_marker(writer, ids, format_key(&text, schema->kinds[i], key[i]));
	}
	if (!ids->len)
		add_marker(writer, ids, MARKER_NONE);
}

static void add_labels(struct writer *writer, struct buffer *sample, const struct table_spec *spec,
		       const union cell *cells)
{
	const struct schema *schema = &spec->schema;
	AUTO_MESSAGE label = {}, text = {};

	for (size_t i = 0; i < schema->count; i++) {
		const struct key_info *key = key_info(schema->kinds[i]);

		if (key->type == CELL_STACK)
			continue;
		proto_put_number(&label, LABEL_KEY, string_id(writer, spec_key_name(spec, i)));
		if (key->type == CELL_NUMBER) {
			proto_put_number(&label, LABEL_NUMBER, cells[i].number);
			/* Without a unit, pprof drops a label of 0. */
			proto_put_number(&label, LABEL_UNIT,
					 string_id(writer, spec_key_name(spec, i)));
		} else {
			const char *value = format_key(&text, schema->kinds[i], cells[i]);

			proto_put_number(&label, LABEL_TEXT, string_id(writer, value));
		}
		proto_put_message(sample, SAMPLE_LABEL, &label);
	}
}

/* Each table has two values in every sample, so different events never add up. */
static void write_sample(struct writer *writer, const struct table *table,
			 const struct ranked_row *row)
{
	int64_t weight = totals_weight(&row->totals, table->spec.measure);
	AUTO_MESSAGE sample = {}, list = {};

	if (row->key)
		add_locations(writer, &list, &table->spec.schema, row->key);
	else
		add_marker(writer, &list, row->marker);
	proto_put_message(&sample, SAMPLE_LOCATIONS, &list);
	vec_for_each(column, &writer->profile->tables) {
		proto_put_varint(&list, *column == table ? row->totals.count : 0);
		proto_put_varint(&list, *column == table ? weight : 0);
	}
	proto_put_message(&sample, SAMPLE_VALUES, &list);
	if (row->key)
		add_labels(writer, &sample, &table->spec, row->key);
	gzip_put_message(&writer->gzip, PROFILE_SAMPLE, &sample);
}

static void write_type(struct writer *writer, int field, const char *name, const char *unit)
{
	AUTO_MESSAGE type = {};

	proto_put_number(&type, TYPE_NAME, string_id(writer, name));
	proto_put_number(&type, TYPE_UNIT, string_id(writer, unit));
	gzip_put_message(&writer->gzip, field, &type);
}

static const char *unit_of(const struct table_spec *spec)
{
	return spec->unit == UNIT_NANOSECONDS ? "nanoseconds" : "count";
}

static void describe_table(struct writer *writer, const struct table *table)
{
	const struct table_spec *spec = &table->spec;
	AUTO_FREE char *samples = text_format("%s_samples", spec_title(spec));
	AUTO_BUFFER struct buffer summary = {};

	write_type(writer, PROFILE_SAMPLE_TYPE,
		   writer->profile->tables.len > 1 ? samples : "samples", "count");
	write_type(writer, PROFILE_SAMPLE_TYPE, spec_title(spec), unit_of(spec));
	report_summary(&summary, spec, &table->accounts, writer->profile->origin.duration_ns);
	gzip_put_number(&writer->gzip, PROFILE_COMMENT, string_id(writer, summary.text));
}

static void describe_default(struct writer *writer, const struct table_spec *spec)
{
	bool has_rate = spec->unit == UNIT_NANOSECONDS && spec->frequency;

	gzip_put_number(&writer->gzip, PROFILE_DEFAULT_TYPE, string_id(writer, spec_title(spec)));
	write_type(writer, PROFILE_PERIOD_TYPE, spec_title(spec), unit_of(spec));
	gzip_put_number(&writer->gzip, PROFILE_PERIOD,
			has_rate ? NS_PER_S / spec->frequency : spec->period);
}

/* pprof takes the first mapping for the program. */
static int kernel_first(const void *first, const void *second)
{
	const struct mapping *a = *(struct mapping *const *)first;
	const struct mapping *b = *(struct mapping *const *)second;

	ORDER_BY(COMPARE(a->image->kind, b->image->kind));
	return COMPARE(a->id, b->id);
}

static void write_mapping(struct writer *writer, const struct mapping *mapping)
{
	AUTO_MESSAGE message = {};

	proto_put_number(&message, MAPPING_ID, mapping->id);
	proto_put_number(&message, MAPPING_START, mapping->start);
	proto_put_number(&message, MAPPING_LIMIT, mapping->limit);
	proto_put_number(&message, MAPPING_FILE,
			 string_id(writer, mapping->image->path ?: mapping->image->name));
	proto_put_number(&message, MAPPING_BUILD_ID, string_id(writer, mapping->image->build_id));
	proto_put_number(&message, MAPPING_HAS_FUNCTIONS, true);
	proto_put_number(&message, MAPPING_HAS_FILES, mapping->has_lines);
	proto_put_number(&message, MAPPING_HAS_LINES, mapping->has_lines);
	proto_put_number(&message, MAPPING_HAS_INLINES, mapping->has_lines);
	gzip_put_message(&writer->gzip, PROFILE_MAPPING, &message);
}

void pprof_write(FILE *out, const struct profile *profile, const struct report_options *options)
{
	struct writer writer = { profile, .kernel_keys = keys_with(TRAIT_KERNEL_CODE),
				 .user_keys = keys_with(TRAIT_USER_CODE) };

	gzip_begin(&writer.gzip, out);
	gzip_put_message(&writer.gzip, PROFILE_STRING, &(struct buffer){});
	gzip_put_number(&writer.gzip, PROFILE_TIME, profile->origin.start_ns);
	gzip_put_number(&writer.gzip, PROFILE_DURATION, profile->origin.duration_ns);
	if (profile->tables.len)
		describe_default(&writer, &profile->tables.at[0]->spec);
	vec_for_each(table, &profile->tables) {
		describe_table(&writer, *table);
		table_for_each_ranked(at, *table, top_or_all(options))
			write_sample(&writer, *table, &at.row);
	}
	vec_sort(&writer.mappings, kernel_first);
	vec_for_each(mapping, &writer.mappings)
		write_mapping(&writer, *mapping);
	gzip_end(&writer.gzip);

	numbering_release(&writer.strings);
	numbering_release(&writer.functions);
	numbering_release(&writer.locations);
	vec_release(&writer.mappings);
	hashset_release(&writer.mapping_index);
	arena_release(&writer.arena);
}
