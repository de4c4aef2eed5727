// SPDX-License-Identifier: MIT
/* From a profile to the bytes of a record. capture.proto says what goes where. */
#include "capture.pb-c.h"
#include "internal.h"

#include <string.h>

/* The messages borrow the profile's texts: protobuf-c only reads them, but does not say const. */
#define BORROW(text) ((char *)(text))
/* Of pointers to messages, or to strings. */
#define LIST_IN(arena, list, count) ((list) = arena_alloc(arena, (count) * sizeof(void *)))
#define MESSAGE_IN(arena, message) arena_copy(arena, &(message), sizeof(message))

const char *image_kind_name(enum image_kind kind)
{
	switch (kind) {
	case IMAGE_KERNEL:
		return "kernel";
	case IMAGE_MODULE:
		return "module";
	case IMAGE_GENERATED:
		return "generated";
	case IMAGE_USER:
		return "user";
	}
	return NULL;
}

static Capture__Origin *encode_origin(struct arena *arena, const struct origin *origin)
{
	Capture__Origin message = CAPTURE__ORIGIN__INIT;

	message.host = BORROW(origin->host);
	message.kernel = BORROW(origin->kernel);
	message.architecture = BORROW(origin->architecture);
	message.command_line = BORROW(origin->command_line);
	message.missing_hooks = BORROW(origin->missing_hooks);
	message.shortened_by = BORROW(origin->shortened_by);
	message.has_is_by_name = message.is_by_name = origin->is_by_name;
	message.has_omits_descendants = message.omits_descendants = origin->omits_descendants;
	message.start_ns = origin->start_ns;
	message.duration_ns = origin->duration_ns;
	return MESSAGE_IN(arena, message);
}

static Capture__Image *encode_image(struct arena *arena, const struct image *image)
{
	Capture__Image message = CAPTURE__IMAGE__INIT;

	message.kind = BORROW(image_kind_name(image->kind));
	message.name = BORROW(image->name);
	message.path = BORROW(image->path);
	message.build_id = BORROW(image->build_id);
	LIST_IN(arena, message.sections, image->section_count);
	for (size_t i = 0; i < image->section_count; i++) {
		Capture__Section section = CAPTURE__SECTION__INIT;

		section.name = BORROW(image->sections[i].name);
		section.address = image->sections[i].address;
		message.sections[message.n_sections++] = MESSAGE_IN(arena, section);
	}
	return MESSAGE_IN(arena, message);
}

/* The places of a profile's images or texts in a list, counted from 1. NULL has place 0. */
static uint32_t place_of(const struct hashset *places, const void *object)
{
	const uint32_t *place = hashset_get(places, (uintptr_t)object);

	return place ? *place : 0;
}

static void note_place(struct arena *arena, struct hashset *places, const void *object)
{
	uint32_t place = places->count + 1;

	hashset_put(places, (uintptr_t)object, arena_copy(arena, &place, sizeof(place)));
}

static Capture__Frame *encode_frame(struct arena *arena, const struct frame *frame,
				    const struct hashset *images)
{
	Capture__Frame message = CAPTURE__FRAME__INIT;

	message.address = frame->address;
	message.image = place_of(images, frame->image);
	message.function = BORROW(frame->function);
	message.file = BORROW(frame->file);
	message.line = frame->line;
	message.offset = frame->offset;
	message.size = frame->size;
	message.flags = frame->flags;
	return MESSAGE_IN(arena, message);
}

static Capture__Spec *encode_spec(struct arena *arena, const struct table_spec *spec)
{
	Capture__Spec message = CAPTURE__SPEC__INIT;

	message.event = BORROW(spec->event);
	message.measure = BORROW(measure_name(spec->measure));
	LIST_IN(arena, message.keys, spec->schema.count);
	for (size_t i = 0; i < spec->schema.count; i++) {
		Capture__Key key = CAPTURE__KEY__INIT;

		key.kind = BORROW(key_stored_name(spec->schema.kinds[i]));
		key.name = BORROW(spec->key_names[i]);
		key.size = spec->key_sizes[i];
		key.depth = spec->key_depths[i];
		key.has_depth = key.depth != 0;
		message.keys[message.n_keys++] = MESSAGE_IN(arena, key);
	}
	message.role = BORROW(role_name(spec->role));
	message.is_clock = spec->measure == MEASURE_SAMPLES && spec->unit == UNIT_NANOSECONDS;
	message.shows_idle = spec->shows_idle;
	message.frequency = spec->frequency;
	message.period = spec->period;
	message.name = BORROW(spec->name);
	message.buckets_low = spec->buckets.low;
	message.buckets_high = spec->buckets.high;
	message.buckets_step = spec->buckets.step;
	message.buckets_factor = spec->buckets.factor;
	message.has_buckets_factor = spec->buckets.factor != 0;
	return MESSAGE_IN(arena, message);
}

static Capture__Weights *encode_weights(struct arena *arena, const struct modes *weights)
{
	Capture__Weights message = CAPTURE__WEIGHTS__INIT;

	message.kernel = weights->kernel;
	message.user = weights->user;
	message.idle = weights->idle;
	return MESSAGE_IN(arena, message);
}

static Capture__Accounts *encode_accounts(struct arena *arena, const struct accounts *accounts)
{
	Capture__Accounts message = CAPTURE__ACCOUNTS__INIT;

	message.firings = accounts->firings;
	message.kernel = accounts->samples.kernel;
	message.user = accounts->samples.user;
	message.idle = accounts->samples.idle;
	message.weights = encode_weights(arena, &accounts->weights);
	LIST_IN(arena, message.losses, LOSS_KINDS);
	for (enum loss kind = 0; kind < LOSS_KINDS; kind++) {
		Capture__Loss loss = CAPTURE__LOSS__INIT;

		loss.name = BORROW(loss_info(kind)->name);
		loss.count = accounts->lost[kind];
		if (loss.count)
			message.losses[message.n_losses++] = MESSAGE_IN(arena, loss);
	}
	message.lost_sum = accounts->lost_sum;
	message.enabled_ns = accounts->coverage.enabled_ns;
	message.running_ns = accounts->coverage.running_ns;
	message.throttled_ns = accounts->coverage.throttled_ns;
	message.counter = accounts->coverage.counter;
	message.unsampled = accounts->coverage.unsampled;
	message.guest_ns = accounts->coverage.guest_ns;
	message.has_guest_ns = message.guest_ns != 0;
	return MESSAGE_IN(arena, message);
}

/* Table's packed fields, in the order of their numbers. */
enum column {
	CELLS,
	NUMBERS,
	COUNTS,
	SUMS,
	SECOND_SUMS,
	MINIMA,
	MAXIMA,
	THIRD_SUMS,
	FOURTH_SUMS,
	COLUMNS,
};

#define FIRST_COLUMN_FIELD 4
#define LONGEST_VARINT 10

/*
 * They are packed here, and protobuf-c copies them as fields that it does not know. Its own way
 * takes an array for each, several times the size, and two passes over that.
 */
struct columns {
	VEC(uint8_t) bytes[COLUMNS]; /* each begins with room for its length */
	ProtobufCMessageUnknownField fields[COLUMNS];
	struct hashset places; /* of the texts */
	VEC(char *) texts;
};

static size_t pack_varint(uint8_t *bytes, uint64_t number)
{
	size_t size = 0;

	for (; number >= 0x80; number >>= 7)
		bytes[size++] = number | 0x80;
	bytes[size] = number;
	return size + 1;
}

/* Returns the column's end, with room for this many numbers. */
static inline uint8_t *reserve(struct columns *columns, enum column column, size_t count)
{
	typeof(*columns->bytes) *bytes = &columns->bytes[column];

	bytes->len = bytes->len ?: LONGEST_VARINT;
	if (bytes->len + count * LONGEST_VARINT > bytes->cap)
		bytes->at =
			vec_grow(bytes->at, &bytes->cap, bytes->len + count * LONGEST_VARINT, 1);
	return bytes->at + bytes->len;
}

static inline void put(struct columns *columns, enum column column, uint64_t number)
{
	size_t size = pack_varint(reserve(columns, column, 1), number);

	columns->bytes[column].len += size;
}

static void put_stack(struct columns *columns, const struct stack *stack)
{
	uint8_t *bytes = reserve(columns, CELLS, 1 + (size_t)stack->depth);
	size_t size = pack_varint(bytes, stack->depth);

	for (size_t i = 0, depth = stack->depth; i < depth; i++)
		size += pack_varint(bytes + size, stack->frames[i]->id);
	columns->bytes[CELLS].len += size;
}

static void put_signed(struct columns *columns, enum column column, int64_t number)
{
	put(columns, column, (uint64_t)number << 1 ^ -(uint64_t)(number < 0));
}

static void put_cell(struct arena *arena, struct columns *columns, enum cell_type type,
		     union cell cell)
{
	switch (type) {
	case CELL_NUMBER:
		put_signed(columns, NUMBERS, cell.number);
		break;
	case CELL_TEXT:
		if (cell.text && !place_of(&columns->places, cell.text)) {
			note_place(arena, &columns->places, cell.text);
			vec_push(&columns->texts, BORROW(cell.text));
		}
		put(columns, CELLS, place_of(&columns->places, cell.text));
		break;
	case CELL_FRAME:
		put(columns, CELLS, cell.frame->id);
		break;
	case CELL_STACK:
		put_stack(columns, cell.stack);
		break;
	}
}

static void put_totals(struct columns *columns, const struct totals *totals, bool is_wide)
{
	put(columns, COUNTS, totals->count);
	put_signed(columns, SUMS, totals->sum);
	put_signed(columns, SECOND_SUMS, totals->second_sum);
	put_signed(columns, MINIMA, totals->min);
	put_signed(columns, MAXIMA, totals->max);
	if (is_wide) {
		put_signed(columns, THIRD_SUMS, totals->third_sum);
		put_signed(columns, FOURTH_SUMS, totals->fourth_sum);
	}
}

static void attach_columns(struct columns *columns, Capture__Table *message)
{
	message->texts = columns->texts.at;
	message->n_texts = columns->texts.len;
	message->base.unknown_fields = columns->fields;
	for (enum column column = 0; column < COLUMNS; column++) {
		uint8_t *start = columns->bytes[column].at, length[LONGEST_VARINT];
		size_t size = columns->bytes[column].len - LONGEST_VARINT, length_size;

		if (!start)
			continue;
		length_size = pack_varint(length, size);
		start = memcpy(start + LONGEST_VARINT - length_size, length, length_size);
		columns->fields[message->base.n_unknown_fields++] =
			(ProtobufCMessageUnknownField){ FIRST_COLUMN_FIELD + column,
							PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED,
							length_size + size, start };
	}
}

static void columns_release(struct columns *columns)
{
	for (enum column column = 0; column < COLUMNS; column++)
		vec_release(&columns->bytes[column]);
	hashset_release(&columns->places);
	vec_release(&columns->texts);
}

static Capture__Table *encode_table(struct arena *arena, const struct table *table,
				    struct columns *columns)
{
	const struct table_spec *spec = &table->spec;
	Capture__Table message = CAPTURE__TABLE__INIT;
	bool is_wide = (spec->role == ROLE_CALL_TIMES || spec->role == ROLE_CALL_COUNTS ||
			spec->measure == MEASURE_DEVIATION) &&
		       !table->accounts.narrow_rows;

	message.spec = encode_spec(arena, spec);
	message.accounts = encode_accounts(arena, &table->accounts);
	vec_for_each(row, &table->rows) {
		for (size_t i = 0; i < spec->schema.count; i++)
			put_cell(arena, columns, key_info(spec->schema.kinds[i])->type,
				 (*row)->key[i]);
		put_totals(columns, &(*row)->totals, is_wide);
	}
	attach_columns(columns, &message);
	return MESSAGE_IN(arena, message);
}

void record_encode(const struct profile *profile, const struct capture_notes *notes,
		   struct buffer *bytes)
{
	AUTO(hashset_release) struct hashset images = {};
	AUTO(arena_release) struct arena arena = {};
	AUTO_FREE struct columns *columns = mem_zeroed(profile->tables.len, sizeof(*columns));
	Capture__Record record = CAPTURE__RECORD__INIT;

	record.origin = encode_origin(&arena, &profile->origin);
	LIST_IN(&arena, record.images, profile->images.len);
	vec_for_each(image, &profile->images) {
		note_place(&arena, &images, *image);
		record.images[record.n_images++] = encode_image(&arena, *image);
	}
	LIST_IN(&arena, record.frames, profile->frames.len);
	vec_for_each(frame, &profile->frames)
		record.frames[record.n_frames++] = encode_frame(&arena, *frame, &images);
	LIST_IN(&arena, record.tables, profile->tables.len);
	for (size_t i = 0; i < profile->tables.len; i++)
		record.tables[record.n_tables++] =
			encode_table(&arena, profile->tables.at[i], &columns[i]);
	record.is_interval = notes->is_interval;
	record.has_lines = notes->has_lines;

	bytes->text = vec_grow(bytes->text, &bytes->cap,
			       capture__record__get_packed_size(&record) + 1, 1);
	buffer_truncate(bytes, capture__record__pack(&record, (uint8_t *)bytes->text));
	for (size_t i = 0; i < profile->tables.len; i++)
		columns_release(&columns[i]);
}
