// SPDX-License-Identifier: MIT
/* From a raw row to a named one. The kernel counts finely; the keys asked for are made here. */
#include "internal.h"

#include <string.h>

/* A raw row, with its kernel stack named and the tracer's own frames left off. */
struct sample {
	struct session *session;
	const struct raw_row *raw;
	const struct frame *const *frames;
	size_t depth;
	bool is_cut;
};

static const struct frame *marker(const struct sample *sample, const char *label)
{
	return profile_marker(sample->session->profile, label);
}

static const char *outside_kernel(const struct raw_row *raw)
{
	return raw->is_guest ? MARKER_GUEST : MARKER_USER;
}

/* The glue can be missing: the unwinder skips it from a program's first and last instructions. */
static size_t hook_depth(const struct session *session, const frame_list *frames)
{
	for (size_t i = frames->len; i--;) {
		const char *function = frames->at[i]->function;

		if (frame_traces_calls(frames->at[i]) ||
		    (function && collector_has_program(session->collector, function)))
			return i + 1;
	}
	return 0;
}

/* An interrupt that lands on a hook is still an interrupt. */
static size_t tracer_depth(const struct session *session, const struct raw_row *raw,
			   const frame_list *frames)
{
	frame_list own = *frames;

	if (event_info(raw->event)->runs_in_tracepoint)
		return context_tracer_depth(frames->at, frames->len);
	if (!query_traces_calls(session->query))
		return 0;
	own.len = context_interrupt_depth(frames->at, frames->len);
	return context_tracer_depth(own.at, own.len) ?: hook_depth(session, &own);
}

static struct sample name_kernel_stack(struct session *session, const struct raw_row *raw)
{
	const struct raw_stack *stack = &raw->kernel;
	frame_list *frames = &session->frames;
	size_t skipped;

	frames->len = 0;
	if (raw->is_user_mode)
		vec_push(frames, profile_marker(session->profile, outside_kernel(raw)));
	else if (stack->text)
		symbolizer_proc_stack(session->symbolizer, stack->text, frames);
	else
		symbolizer_kernel_stack(session->symbolizer, stack->frames, stack->depth, raw->when,
					frames);
	skipped = tracer_depth(session, raw, frames);
	/* A sample that lands in our own counting of calls is a cost, and is shown as one. */
	if (skipped && !event_info(raw->event)->runs_in_tracepoint)
		frames->at[--skipped] = profile_marker(session->profile, MARKER_TRACING);
	return (struct sample){ session, raw, frames->len ? frames->at + skipped : NULL,
				frames->len - skipped, stack->is_cut };
}

static const struct stack *make_stack(const struct sample *sample,
				      const struct frame *const *frames, size_t depth, bool is_cut,
				      size_t wanted)
{
	frame_list *kept = &sample->session->kept;

	if (wanted && wanted <= depth)
		return profile_stack(sample->session->profile, frames, wanted);
	if (!is_cut)
		return profile_stack(sample->session->profile, frames, depth);
	kept->len = 0;
	for (size_t i = 0; i < depth; i++)
		vec_push(kept, frames[i]);
	vec_push(kept, marker(sample, MARKER_CUT));
	return profile_stack(sample->session->profile, kept->at, kept->len);
}

/* A record has no table, and is never about time off the CPU. */
static enum table_role role_of(const struct sample *sample)
{
	const struct statement *statement = sample->raw->statement;

	if (statement->kind != KT_ACTION_COUNT)
		return ROLE_EVENT;
	return sample->session->query->aggregations.at[statement->aggregation].role;
}

/* Call sites are taken as the call returns. By then an exec has put the next program's there. */
static bool is_site_of_exec(const struct sample *sample)
{
	int call = schema_find(&sample->raw->statement->schema, KEY_SYSCALL);

	return role_of(sample) == ROLE_CALL_SITES && call >= 0 &&
	       text_starts(syscall_name((int64_t)*sample->raw->words[call]) ?: "", "execve");
}

static const struct stack *user_stack(const struct sample *sample, size_t wanted)
{
	frame_list *frames = &sample->session->other_frames;
	const struct raw_row *raw = sample->raw;
	bool is_cut;

	frames->len = 0;
	is_cut = processes_stack(sample->session->processes, &raw->user,
				 (struct stack_request){ raw->when, raw->totals.count, wanted },
				 frames);
	if (frames->len == 1 && is_site_of_exec(sample))
		return make_stack(sample, NULL, 0, true, wanted);
	return make_stack(sample, frames->at, frames->len, is_cut, wanted);
}

/* What a capture needs for func and caller stays, until profile_trim(). */
static const struct stack *kernel_stack(const struct sample *sample, size_t wanted)
{
	if (wanted && role_of(sample) == ROLE_OFF_CPU)
		wanted = MAX(wanted, context_scheduler_depth(sample->frames, sample->depth) + 2);
	return make_stack(sample, sample->frames, sample->depth, sample->is_cut, wanted);
}

static const struct frame *frame_from_address(const struct sample *sample, enum key_kind kind,
					      uint64_t address, bool is_return)
{
	struct session *session = sample->session;

	if (!address)
		return marker(sample, "0x0");
	if (key_info(kind)->traits & TRAIT_USER_CODE)
		return processes_frame(session->processes, sample->raw->user.pid, address,
				       sample->raw->when);
	return symbolizer_kernel_frame(session->symbolizer, address, is_return, sample->raw->when);
}

static const struct frame *frame_cell(const struct sample *sample, size_t position)
{
	const struct statement *statement = sample->raw->statement;
	enum key_kind kind = statement->schema.kinds[position];
	const uint64_t *word = sample->raw->words[position];
	struct frame frame =
		word ? *frame_from_address(sample, kind, *word,
					   statement->keys[position].is_return_address) :
		       frame_for_key((struct row_frames){ sample->frames, sample->depth },
				     role_of(sample), kind, sample->is_cut);

	/* An address that was asked for is shown as it is, and not from a start that has no name. */
	if (key_info(kind)->traits & TRAIT_ADDRESS && !frame.function) {
		frame.offset = frame.size = 0;
		frame.flags &= ~FRAME_HAS_OFFSET;
	}
	frame = frame_reduce(&frame, key_info(kind)->detail);
	return profile_frame(sample->session->profile, &frame);
}

static enum context context_of_sample(const struct sample *sample)
{
	return context_of(sample->frames, sample->depth, sample->raw->is_idle_task);
}

static const char *instead_of_call(const struct sample *sample, int64_t id)
{
	const char *activity = NULL;

	if (sample->depth && frame_is_marker(sample->frames[0], MARKER_TRACING))
		return MARKER_TRACING;
	if (event_info(sample->raw->event)->can_interrupt)
		activity =
			context_outside_call(sample->frames, sample->depth, id != KT_BETWEEN_CALLS);
	if (activity || id >= 0)
		return activity;
	if (sample->raw->is_idle_task)
		return context_of_sample(sample) == CONTEXT_IDLE ? "[idle]" : "[interrupt]";
	if (id == KT_IN_USER_MODE)
		return outside_kernel(sample->raw);
	if (id == KT_IN_KERNEL_THREAD)
		return "[kernel thread]";
	return id == KT_IN_EXIT ? "[exit]" : "[no call]";
}

static const char *syscall_text(const struct sample *sample, int64_t id, struct buffer *scratch)
{
	const char *text = instead_of_call(sample, id) ?: syscall_name(id);

	if (!text)
		syscall_format(id, scratch);
	return text ?: scratch->text;
}

static const char *text_of(const struct sample *sample, enum key_kind kind, const uint64_t *words,
			   struct buffer *scratch)
{
	const text_list *texts = &sample->session->query->texts;

	if (kind == KEY_CONTEXT)
		return context_name(context_of_sample(sample));
	if (kind == KEY_STATE && role_of(sample) != ROLE_OFF_CPU)
		return "running";
	if (kind == KEY_STATE)
		return sample->raw->is_runnable ? "runnable" : "sleeping";
	if (kind == KEY_SYSCALL)
		return syscall_text(sample, (int64_t)*words, scratch);
	if (kind == KEY_HOST)
		return sample->session->profile->origin.host;
	if (kind == KEY_CGROUP)
		return cgroup_name(&sample->session->cgroups, *words);
	if (kind == KEY_TEXT)
		return *words < texts->len ? texts->at[*words] : NULL;
	buffer_add(scratch, words, RAW_TEXT_SIZE);
	return scratch->text;
}

static union cell make_cell(const struct sample *sample, size_t position)
{
	const struct raw_row *raw = sample->raw;
	enum key_kind kind = raw->statement->schema.kinds[position];
	size_t depth = raw->statement->keys[position].depth;
	AUTO_BUFFER struct buffer scratch = {};
	union cell cell;

	if (kind == KEY_STACK)
		cell.stack = kernel_stack(sample, depth);
	else if (kind == KEY_USTACK)
		cell.stack = user_stack(sample, depth);
	else if (key_info(kind)->type == CELL_FRAME)
		cell.frame = frame_cell(sample, position);
	else if (key_info(kind)->type == CELL_TEXT)
		cell.text = profile_text(sample->session->profile,
					 text_of(sample, kind, raw->words[position], &scratch));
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

void session_add_row(void *context, const struct raw_row *raw)
{
	struct sample sample = name_kernel_stack(context, raw);
	struct table *table = sample.session->profile->tables.at[raw->statement->aggregation];
	bool is_idle = raw->is_idle_task && context_of_sample(&sample) == CONTEXT_IDLE;
	union cell key[MAX_KEYS];

	add_to_mode(&table->accounts.samples, raw, is_idle, raw->totals.count);
	if (table->spec.measure == MEASURE_SAMPLES)
		add_to_mode(&table->accounts.weights, raw, is_idle, raw->totals.sum);
	if (is_idle && !table->spec.shows_idle)
		return;
	make_cells(&sample, key);
	table_add(table, key, &raw->totals);
	if (sample.session->observer)
		show_to_observer(&sample, table->spec, key);
}

bool session_next_record(struct session *session, struct record *record)
{
	struct sample sample;
	struct raw_row raw;

	if (!collector_next_record(session->collector, &raw, &record->cpu))
		return false;
	sample = name_kernel_stack(session, &raw);
	record->statement = raw.statement;
	record->time_ns = raw.when.last_ns;
	make_cells(&sample, record->cells);
	return true;
}
