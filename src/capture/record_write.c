// SPDX-License-Identifier: MIT
/* From a profile to the bytes of a record. capture.proto says what goes where. */
#include "capture.pb-c.h"
#include "internal.h"

/* The messages borrow the profile's texts: protobuf-c only reads them, but does not say const. */
#define BORROW(text) ((char *)(text))
#define ARRAY_IN(arena, array, count) ((array) = arena_alloc(arena, (count) * sizeof(*(array))))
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

static void make_room_for_keys(struct arena *arena, const struct table *table,
			       Capture__Table *message)
{
	size_t counts[CELL_STACK + 1] = {}, frames = 0;

	for (size_t i = 0; i < table->spec.schema.count; i++) {
		enum cell_type type = key_info(table->spec.schema.kinds[i])->type;

		counts[type] += table->rows.len;
		for (size_t row = 0; type == CELL_STACK && row < table->rows.len; row++)
			frames += table->rows.at[row]->key[i].stack->depth;
	}
	LIST_IN(arena, message->texts, counts[CELL_TEXT]);
	ARRAY_IN(arena, message->numbers, counts[CELL_NUMBER]);
	ARRAY_IN(arena, message->cells,
		 counts[CELL_TEXT] + counts[CELL_FRAME] + counts[CELL_STACK] + frames);
}

static void encode_cell(struct arena *arena, enum cell_type type, union cell cell,
			struct hashset *texts, Capture__Table *message)
{
	switch (type) {
	case CELL_NUMBER:
		message->numbers[message->n_numbers++] = cell.number;
		break;
	case CELL_TEXT:
		if (cell.text && !place_of(texts, cell.text)) {
			note_place(arena, texts, cell.text);
			message->texts[message->n_texts++] = BORROW(cell.text);
		}
		message->cells[message->n_cells++] = place_of(texts, cell.text);
		break;
	case CELL_FRAME:
		message->cells[message->n_cells++] = cell.frame->id;
		break;
	case CELL_STACK:
		message->cells[message->n_cells++] = cell.stack->depth;
		for (size_t i = 0; i < cell.stack->depth; i++)
			message->cells[message->n_cells++] = cell.stack->frames[i]->id;
		break;
	}
}

static void encode_totals(struct arena *arena, const struct table *table, Capture__Table *message)
{
	ARRAY_IN(arena, message->counts, table->rows.len);
	ARRAY_IN(arena, message->sums, table->rows.len);
	ARRAY_IN(arena, message->second_sums, table->rows.len);
	ARRAY_IN(arena, message->minima, table->rows.len);
	ARRAY_IN(arena, message->maxima, table->rows.len);
	vec_for_each(row, &table->rows) {
		message->counts[message->n_counts++] = (*row)->totals.count;
		message->sums[message->n_sums++] = (*row)->totals.sum;
		message->second_sums[message->n_second_sums++] = (*row)->totals.second_sum;
		message->minima[message->n_minima++] = (*row)->totals.min;
		message->maxima[message->n_maxima++] = (*row)->totals.max;
	}
}

static void encode_wide_totals(struct arena *arena, const struct table *table,
			       Capture__Table *message)
{
	ARRAY_IN(arena, message->third_sums, table->rows.len);
	ARRAY_IN(arena, message->fourth_sums, table->rows.len);
	vec_for_each(row, &table->rows) {
		message->third_sums[message->n_third_sums++] = (*row)->totals.third_sum;
		message->fourth_sums[message->n_fourth_sums++] = (*row)->totals.fourth_sum;
	}
}

static Capture__Table *encode_table(struct arena *arena, const struct table *table)
{
	AUTO(hashset_release) struct hashset texts = {};
	const struct schema *schema = &table->spec.schema;
	Capture__Table message = CAPTURE__TABLE__INIT;

	message.spec = encode_spec(arena, &table->spec);
	message.accounts = encode_accounts(arena, &table->accounts);
	make_room_for_keys(arena, table, &message);
	vec_for_each(row, &table->rows) {
		for (size_t i = 0; i < schema->count; i++)
			encode_cell(arena, key_info(schema->kinds[i])->type, (*row)->key[i], &texts,
				    &message);
	}
	encode_totals(arena, table, &message);
	if ((table->spec.role == ROLE_CALL_TIMES || table->spec.role == ROLE_CALL_COUNTS ||
	     table->spec.measure == MEASURE_DEVIATION) &&
	    !table->accounts.narrow_rows)
		encode_wide_totals(arena, table, &message);
	return MESSAGE_IN(arena, message);
}

void record_encode(const struct profile *profile, const struct capture_notes *notes,
		   struct buffer *bytes)
{
	AUTO(hashset_release) struct hashset images = {};
	AUTO(arena_release) struct arena arena = {};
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
	vec_for_each(table, &profile->tables)
		record.tables[record.n_tables++] = encode_table(&arena, *table);
	record.is_interval = notes->is_interval;
	record.has_lines = notes->has_lines;

	bytes->text = vec_grow(bytes->text, &bytes->cap,
			       capture__record__get_packed_size(&record) + 1, 1);
	buffer_truncate(bytes, capture__record__pack(&record, (uint8_t *)bytes->text));
}
