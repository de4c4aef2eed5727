// SPDX-License-Identifier: MIT
/* From the bytes of a record to a profile. A good checksum proves nothing: every index is checked. */
#include "capture.pb-c.h"
#include "internal.h"

#include <string.h>

#define MOST_TABLES 1024 /* far more than a run has; pairing them off is quadratic */

struct decoder {
	struct profile *profile;
	struct profile *owner; /* of the cells: the same, or its lender */
	bool is_by_name;
	VEC(struct stored_image {
		const struct image *own;
		struct image by_name;
	}) images;
	stored_frame_list stored;
	const struct frame **frames; /* the owner's copies of those; NULL until one is needed */
	frame_list stack;

	/* The table in hand. */
	const Capture__Table *message;
	size_t next_cell, next_number;
};

static void decoder_release(struct decoder *decoder)
{
	profile_free(decoder->profile);
	vec_release(&decoder->images);
	vec_release(&decoder->stored);
	guard_free(&decoder->frames);
	vec_release(&decoder->stack);
}

static struct error *malformed(const char *fault)
{
	return error_new("is corrupt: %s", fault);
}

static struct error *too_new(const char *what, const char *name)
{
	return error_remedy(error_new("is from a newer ktally: it has the %s '%s'", what, name),
			    "Read it with a ktally as new as the one that wrote it.");
}

static struct error *decode_image(struct decoder *decoder, const Capture__Image *message)
{
	AUTO_FREE struct section *sections = mem_zeroed(message->n_sections, sizeof(*sections));
	const char *id = message->build_id;
	struct image image = {
		.name = message->name,
		.path = message->path,
		.build_id = id,
		.sections = sections,
		.section_count = message->n_sections,
	};

	for (; text_compare(image_kind_name(image.kind), message->kind); image.kind++) {
		if (!image_kind_name(image.kind))
			return too_new("kind of code", message->kind);
	}
	/* It will be part of a path, and of a URL. */
	if (id && (strlen(id) < 2 || id[strspn(id, "0123456789abcdef")]))
		return malformed("a build id is not in hex");
	for (size_t i = 0; i < message->n_sections; i++)
		sections[i] = (struct section){ message->sections[i]->name,
						message->sections[i]->address };
	vec_push(&decoder->images,
		 (struct stored_image){ .own = profile_image(decoder->profile, &image) });
	return NULL;
}

static struct frame decode_frame(const Capture__Frame *message)
{
	return (struct frame){
		.address = message->address,
		.function = message->function,
		.file = message->file,
		.line = message->line,
		.offset = message->offset,
		.size = message->size,
		.flags = message->flags,
		.id = message->image,
	};
}

static struct error *complete_frame(struct decoder *decoder, struct frame *frame)
{
	if (frame->id > decoder->images.len)
		return malformed("a frame's image is missing");
	if (frame->flags & (FRAME_MARKER | FRAME_INLINED) && !frame->function)
		return malformed("a frame's name is missing");
	if (!frame->id)
		return NULL;
	frame->image = decoder->images.at[frame->id - 1].own;
	if (decoder->is_by_name)
		*frame = frame_by_name(frame, &decoder->images.at[frame->id - 1].by_name);
	return NULL;
}

static struct error *decode_key(const Capture__Key *message, struct table_spec *spec)
{
	enum key_kind kind = 0;

	if (spec->schema.count == MAX_KEYS)
		return malformed("a table has too many keys");
	while (strcmp(key_stored_name(kind), message->kind) != 0) {
		if (++kind == KEY_KINDS)
			return too_new("key", message->kind);
	}
	spec->key_names[spec->schema.count] = message->name;
	spec->key_sizes[spec->schema.count] = MIN(message->size, sizeof(int64_t));
	spec->key_depths[spec->schema.count] = MIN(message->depth, UINT8_MAX);
	spec->schema.kinds[spec->schema.count++] = kind;
	return NULL;
}

static struct error *check_histogram(const struct table_spec *spec)
{
	const struct schema *schema = &spec->schema;
	const struct buckets *buckets = &spec->buckets;

	if (!schema->count || schema->kinds[schema->count - 1] != KEY_BUCKET || buckets->step < 0 ||
	    (buckets->step && buckets->low >= buckets->high) ||
	    (buckets->factor && (buckets->factor < 2 || buckets->low < 1 || !buckets->step)))
		return malformed("a histogram has no buckets");
	return NULL;
}

static struct error *decode_spec(const Capture__Spec *message, struct table_spec *spec)
{
	*spec = (struct table_spec){
		.event = message->event,
		.shows_idle = message->shows_idle,
		.frequency = message->frequency,
		.period = message->period,
		.name = message->name,
		.buckets = { message->buckets_low, message->buckets_high, message->buckets_step,
			     message->buckets_factor },
	};
	for (; text_compare(measure_name(spec->measure), message->measure); spec->measure++) {
		if (!measure_name(spec->measure))
			return too_new("measure", message->measure);
	}
	for (; message->role && text_compare(role_name(spec->role), message->role); spec->role++) {
		if (!role_name(spec->role))
			return too_new("kind of table", message->role);
	}
	if (spec->measure == MEASURE_TIME ||
	    (spec->measure == MEASURE_SAMPLES && message->is_clock))
		spec->unit = UNIT_NANOSECONDS;
	if (message->role && (spec->role == ROLE_AGGREGATION) != (spec->name != NULL))
		return malformed("only an aggregation has a name, and each has one");
	for (size_t i = 0; i < message->n_keys; i++)
		TRY(decode_key(message->keys[i], spec));
	return spec->measure == MEASURE_HISTOGRAM ? check_histogram(spec) : NULL;
}

static struct error *decode_accounts(const Capture__Accounts *message, struct accounts *accounts)
{
	*accounts = (struct accounts){
		.firings = message->firings,
		.samples = { message->kernel, message->user, message->idle },
		.lost_sum = message->lost_sum,
		.coverage = { .enabled_ns = message->enabled_ns,
			      .running_ns = message->running_ns,
			      .throttled_ns = message->throttled_ns,
			      .counter = message->counter,
			      .unsampled = message->unsampled,
			      .guest_ns = message->guest_ns },
	};
	for (size_t i = 0; i < message->n_losses; i++) {
		enum loss loss = 0;

		while (strcmp(loss_info(loss)->name, message->losses[i]->name) != 0) {
			if (++loss == LOSS_KINDS)
				return too_new("loss", message->losses[i]->name);
		}
		accounts->lost[loss] += message->losses[i]->count;
	}
	return NULL;
}

/* Takes the next element of `cells`, which must be below `limit`. */
static bool take_index(struct decoder *decoder, size_t limit, uint32_t *index)
{
	if (decoder->next_cell == decoder->message->n_cells)
		return false;
	*index = decoder->message->cells[decoder->next_cell++];
	return *index < limit;
}

static inline const struct frame *own_frame(struct decoder *decoder, size_t index)
{
	const struct frame **own = &decoder->frames[index];

	return *own ?: (*own = profile_frame(decoder->owner, &decoder->stored.at[index]));
}

static inline const struct frame *take_frame(struct decoder *decoder)
{
	uint32_t index;

	return take_index(decoder, decoder->stored.len, &index) ? own_frame(decoder, index) : NULL;
}

static bool take_stack(struct decoder *decoder, struct row_queue *queue, size_t position)
{
	uint32_t depth;

	if (!take_index(decoder, decoder->message->n_cells, &depth))
		return false;
	for (decoder->stack.len = 0; decoder->stack.len < depth;) {
		if (!*vec_push(&decoder->stack, take_frame(decoder)))
			return false;
	}
	row_queue_set_stack(queue, position, &decoder->stack);
	return true;
}

static bool take_cell(struct decoder *decoder, struct row_queue *queue, size_t position)
{
	const Capture__Table *message = decoder->message;
	union cell *cell = &row_queue_key(queue)[position];
	uint32_t place;

	switch (key_info(queue->table->spec.schema.kinds[position])->type) {
	case CELL_NUMBER:
		if (decoder->next_number == message->n_numbers)
			return false;
		cell->number = message->numbers[decoder->next_number++];
		return true;
	case CELL_TEXT:
		if (!take_index(decoder, message->n_texts + 1, &place))
			return false;
		cell->text = place ? profile_text(decoder->owner, message->texts[place - 1]) : NULL;
		return true;
	case CELL_FRAME:
		cell->frame = take_frame(decoder);
		return cell->frame;
	default:
		return take_stack(decoder, queue, position);
	}
}

static struct error *decode_rows(struct decoder *decoder, const Capture__Table *message,
				 struct table *table)
{
	AUTO(row_queue_finish) struct row_queue queue = { .table = table };
	size_t count = message->n_counts;
	bool is_wide = message->n_third_sums;

	if (message->n_sums != count || message->n_second_sums != count ||
	    message->n_minima != count || message->n_maxima != count ||
	    message->n_fourth_sums != message->n_third_sums ||
	    (is_wide && message->n_third_sums != count))
		return malformed("a table's columns differ in length");
	table->accounts.narrow_rows = is_wide ? 0 : count;
	hashset_reserve(table->stack_keys ? &decoder->owner->stack_index : &table->index, count);
	decoder->message = message;
	decoder->next_cell = decoder->next_number = 0;
	for (size_t row = 0; row < count; row++) {
		for (size_t i = 0; i < table->spec.schema.count; i++) {
			if (!take_cell(decoder, &queue, i))
				return malformed("a row's key is missing");
		}
		row_queue_push(
			&queue,
			&(struct totals){ .count = message->counts[row],
					  .sum = message->sums[row],
					  .second_sum = message->second_sums[row],
					  .third_sum = is_wide ? message->third_sums[row] : 0,
					  .fourth_sum = is_wide ? message->fourth_sums[row] : 0,
					  .min = message->minima[row],
					  .max = message->maxima[row] });
	}
	if (decoder->next_cell < message->n_cells || decoder->next_number < message->n_numbers)
		return malformed("a table has more keys than rows");
	return NULL;
}

static struct error *decode_table(struct decoder *decoder, const Capture__Table *message)
{
	const Capture__Weights *weights = message->accounts->weights;
	struct table_spec spec;
	struct table *table;

	TRY(decode_spec(message->spec, &spec));
	table = profile_add_table(decoder->profile, &spec);
	TRY(decode_accounts(message->accounts, &table->accounts));
	TRY(decode_rows(decoder, message, table));
	if (weights)
		table->accounts.weights =
			(struct modes){ weights->kernel, weights->user, weights->idle };
	else if (spec.measure == MEASURE_SAMPLES)
		infer_weights(table);
	return NULL;
}

static struct profile *decode_origin(const Capture__Origin *message)
{
	return profile_new(&(struct origin){ .host = message->host,
					     .kernel = message->kernel,
					     .architecture = message->architecture,
					     .command_line = message->command_line,
					     .missing_hooks = message->missing_hooks,
					     .shortened_by = message->shortened_by,
					     .is_by_name = message->is_by_name,
					     .omits_descendants = message->omits_descendants,
					     .start_ns = message->start_ns,
					     .duration_ns = message->duration_ns });
}

static void *allocate(void *arena, size_t size)
{
	return arena_alloc(arena, size);
}

static void leave_to_arena(void *arena, void *block)
{
}

static bool has_tables_like(const Capture__Record *record, const struct profile *sum)
{
	if (record->n_tables != sum->tables.len)
		return false;
	for (size_t i = 0; i < record->n_tables; i++) {
		const struct table_spec *like = &sum->tables.at[i]->spec;
		const Capture__Spec *message = record->tables[i]->spec;
		struct table_spec spec;

		if (!message->role || error_discard(decode_spec(message, &spec)) ||
		    spec.role != like->role || !schema_equal(&spec.schema, &like->schema))
			return false;
	}
	return true;
}

static struct error *decode_code(struct decoder *decoder, const Capture__Record *record)
{
	for (size_t i = 0; i < record->n_images; i++)
		TRY(decode_image(decoder, record->images[i]));
	for (size_t i = 0; i < record->n_frames; i++)
		vec_push(&decoder->stored, decode_frame(record->frames[i]));
	vec_for_each(frame, &decoder->stored)
		TRY(complete_frame(decoder, frame));
	decoder->frames = mem_zeroed(decoder->stored.len, sizeof(const struct frame *));
	if (decoder->profile->lender)
		profile_find_frames(decoder->owner, decoder->stored.at, decoder->stored.len,
				    decoder->frames);
	/* A sum by name takes only those that are in rows. */
	for (size_t i = 0; !decoder->is_by_name && i < decoder->stored.len; i++)
		own_frame(decoder, i);
	return NULL;
}

struct error *record_decode(struct buffer *bytes, struct capture_sum sum,
			    struct capture_notes *notes, struct profile **profile)
{
	AUTO(arena_release) struct arena arena = {};
	AUTO(decoder_release) struct decoder decoder = {};
	ProtobufCAllocator allocator = { allocate, leave_to_arena, &arena };
	size_t start = take_plain_frames(bytes, &arena, &decoder.stored);
	const Capture__Record *record = capture__record__unpack(
		&allocator, bytes->len - start, (const uint8_t *)bytes->text + start);

	if (!record)
		return malformed("it is not a profile");
	if (record->n_tables > MOST_TABLES)
		return malformed("it has too many tables");
	decoder.owner = decoder.profile = decode_origin(record->origin);
	if (sum.profile && has_tables_like(record, sum.profile)) {
		decoder.owner = decoder.profile->lender = sum.profile;
		decoder.is_by_name = sum.is_by_name;
	}
	TRY(decode_code(&decoder, record));
	for (size_t i = 0; i < record->n_tables; i++)
		TRY(decode_table(&decoder, record->tables[i]));
	if (record->n_tables && !record->tables[0]->spec->role)
		infer_roles(decoder.profile);
	else if (profile_has_calls(decoder.profile) && !calls_have_their_keys(decoder.profile))
		return malformed("its tables of system calls have the wrong keys");
	*notes = (struct capture_notes){ record->is_interval, record->has_lines };
	*profile = TAKE(decoder.profile);
	return NULL;
}

struct error *record_decode_heading(const struct buffer *bytes, struct capture_notes *notes,
				    struct profile **profile)
{
	AUTO(arena_release) struct arena arena = {};
	ProtobufCAllocator allocator = { allocate, leave_to_arena, &arena };
	const Capture__Heading *heading =
		capture__heading__unpack(&allocator, bytes->len, (const uint8_t *)bytes->text);

	if (!heading)
		return malformed("it is not a profile");
	*notes = (struct capture_notes){ heading->is_interval, heading->has_lines };
	*profile = decode_origin(heading->origin);
	return NULL;
}
