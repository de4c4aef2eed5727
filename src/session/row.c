// SPDX-License-Identifier: MIT
/* From a raw row to a named one. The kernel counts finely; the keys asked for are made here. */
#include "internal.h"

static const struct frame *frame_from_address(const struct sample *sample, enum key_kind kind,
					      uint64_t address, bool is_return)
{
	struct session *session = sample->session;

	if (!address)
		return sample_marker(sample, "0x0");
	if (key_info(kind)->traits & TRAIT_USER_CODE)
		return processes_frame(session->processes, sample->raw->user.pid, address,
				       sample->raw->when);
	return symbolizer_kernel_frame(session->symbolizer, address, is_return, sample->raw->when);
}

static struct frame frame_of(const struct sample *sample, size_t position)
{
	const struct key_source *source = &sample->raw->statement->keys[position];
	enum key_kind kind = sample->raw->statement->schema.kinds[position];
	const uint64_t *word = sample->raw->words[position];
	const struct stack *stack;

	if (word)
		return *frame_from_address(sample, kind, *word, source->is_return_address);
	if (!source->is_user_caller)
		return frame_for_key((struct row_frames){ sample->frames, sample->depth },
				     sample_role(sample), kind, sample->is_cut);
	stack = sample_stack(sample, KEY_USTACK, source->depth);
	return stack->depth > 1 ? *stack->frames[1] : *sample_marker(sample, "0x0");
}

static const struct frame *frame_cell(const struct sample *sample, size_t position)
{
	enum key_kind kind = sample->raw->statement->schema.kinds[position];
	struct frame frame = frame_of(sample, position);

	/* An address that was asked for is shown as it is, and not from a start that has no name. */
	if (key_info(kind)->traits & TRAIT_ADDRESS && !frame.function) {
		frame.offset = frame.size = 0;
		frame.flags &= ~FRAME_HAS_OFFSET;
	}
	frame = frame_reduce(&frame, key_info(kind)->detail);
	return profile_frame(sample->session->profile, &frame);
}

static union cell make_cell(const struct sample *sample, size_t position)
{
	const struct raw_row *raw = sample->raw;
	enum key_kind kind = raw->statement->schema.kinds[position];
	size_t depth = raw->statement->keys[position].depth;
	AUTO_BUFFER struct buffer scratch = {};
	union cell cell;

	if (key_info(kind)->type == CELL_STACK)
		cell.stack = sample_stack(sample, kind, depth);
	else if (key_info(kind)->type == CELL_FRAME)
		cell.frame = frame_cell(sample, position);
	else if (key_info(kind)->type == CELL_TEXT)
		cell.text = profile_text(sample->session->profile,
					 sample_text(sample, kind, raw->words[position], &scratch));
	else if (kind == KEY_WTID)
		cell.number = sample_waker_marker(sample) ? 0 : raw->waker.task->tid;
	else
		cell.number = (int64_t)*raw->words[position];
	return cell;
}

static void make_cells(const struct sample *sample, union cell *cells)
{
	for (size_t i = 0; i < sample->raw->statement->schema.count; i++)
		cells[i] = make_cell(sample, i);
}

/* The statement has the table's keys, and then the hidden ones. */
static void show_to_observer(const struct sample *sample, struct table_spec spec,
			     const union cell *key)
{
	const struct session *session = sample->session;
	const struct raw_row *raw = sample->raw;

	spec.schema = raw->statement->schema;
	session->observer(session->observer_context, raw->statement->aggregation, &spec, key,
			  &raw->totals);
}

static void add_to_mode(struct modes *modes, const struct raw_row *raw, bool is_idle,
			uint64_t amount)
{
	if (is_idle)
		modes->idle += amount;
	else if (raw->is_user_mode)
		modes->user += amount;
	else
		modes->kernel += amount;
}

/* Of wall time, only what is on a CPU is in the kernel or in user mode. */
static bool is_wait_of_wall(const struct raw_row *raw)
{
	return raw->event->kind == EVENT_WALL && (raw->is_runnable || !raw->is_unsampled);
}

/* The kernel adds up every call's result, which only for some is a number of bytes. */
static struct totals totals_of(const struct raw_row *raw, const struct table_spec *spec)
{
	int call = schema_find(&raw->statement->schema, KEY_SYSCALL);
	struct totals totals = raw->totals;

	if (spec->role == ROLE_AGGREGATION)
		return totals;
	if (totals.fourth_sum < 0 ||
	    (totals.fourth_sum && !syscall_moves_data(syscall_name((int64_t)*raw->words[call]))))
		totals.fourth_sum = 0;
	return totals;
}

void session_add_row(void *context, const struct raw_row *raw)
{
	struct sample sample = sample_of(context, raw);
	struct table *table = sample.session->profile->tables.at[raw->statement->aggregation];
	bool is_idle = raw->is_idle_task && sample_context(&sample) == CONTEXT_IDLE;
	struct totals totals = totals_of(raw, &table->spec);
	union cell key[MAX_KEYS];

	/* A call's waits are where it slept. It can be preempted anywhere. */
	if (table->spec.role == ROLE_CALL_WAITS && raw->is_runnable)
		return;
	add_to_mode(&table->accounts.samples, raw, is_idle, raw->totals.count);
	if (table->spec.measure == MEASURE_SAMPLES || table->spec.measure == MEASURE_TIME)
		add_to_mode(&table->accounts.weights, raw, is_idle || is_wait_of_wall(raw),
			    raw->totals.sum);
	if (is_idle && !table->spec.shows_idle)
		return;
	make_cells(&sample, key);
	table_add(table, key, &totals);
	if (sample.session->observer)
		show_to_observer(&sample, table->spec, key);
}

bool session_next_record(struct session *session, struct record *record)
{
	struct sample sample;
	struct raw_row raw;

	if (!collector_next_record(session->collector, &raw, &record->cpu))
		return false;
	record->statement = raw.statement;
	record->time_ns = raw.when.last_ns;
	record->is_cut = raw.is_cut;
	if (raw.is_cut)
		return true;
	sample = sample_of(session, &raw);
	make_cells(&sample, record->cells);
	return true;
}
