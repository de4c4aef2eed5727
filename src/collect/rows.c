// SPDX-License-Identifier: MIT
/* From the kernel's keys to raw rows, whether they come from a table, a thread or a record. */
#include "internal.h"

#include <string.h>

static void decode_kernel_stack(const struct collector *collector, const struct kt_stack *wire,
				struct raw_stack *stack)
{
	*stack = (struct raw_stack){ .frames = (const uint64_t *)wire->words,
				     .depth = wire->frames,
				     .is_cut = wire->flags & KT_STACK_CUT };
	if (wire->flags & KT_STACK_TEXT && wire->words[0] < collector->sleeper_stacks.len) {
		stack->text = collector->sleeper_stacks.at[wire->words[0]];
		stack->is_cut = !*stack->text; /* the kernel would not show it */
	}
}

static void decode_user_stack(const struct kt_stack *wire, struct user_chain *chain)
{
	bool is_precise = wire->flags & KT_STACK_PRECISE && wire->frames;

	*chain = (struct user_chain){
		.pid = wire->pid,
		.frames = { (const uint64_t *)wire->words + 1 + is_precise,
			    wire->frames - is_precise },
		.precise_pc = is_precise ? wire->words[1] : 0,
		.end = wire->words[0] % KT_ENDS,
		.snapshot = wire->words[0] / KT_ENDS,
	};
}

/* Strings come in the order of their keys. */
static void decode_string(const struct kt_stack *wire, struct raw_row *row)
{
	static const uint64_t empty;
	const struct schema *schema = &row->statement->schema;

	for (size_t i = 0; i < schema->count; i++) {
		if (schema->kinds[i] == KEY_STRING && !row->words[i]) {
			row->words[i] = wire->frames ? (const uint64_t *)wire->words : &empty;
			return;
		}
	}
}

static void decode_stack(const struct collector *collector, const struct kt_stack *wire,
			 struct raw_row *row)
{
	struct user_chain *user = row->waker.task ? &row->waker.user : &row->user;

	if (wire->flags & KT_STACK_STRING) {
		decode_string(wire, row);
	} else if (wire->flags & KT_STACK_WAKER) {
		row->waker.task = (const struct kt_waker *)wire->words;
	} else if (wire->flags & KT_STACK_USER) {
		decode_user_stack(wire, user);
	} else if (wire->flags & KT_STACK_PYTHON) {
		user->python = (struct word_span){ (const uint64_t *)wire->words, wire->frames };
		user->python_is_cut = wire->flags & KT_STACK_CUT;
	} else {
		decode_kernel_stack(collector, wire,
				    row->waker.task ? &row->waker.kernel : &row->kernel);
	}
}

static void decode_key(const struct collector *collector, const struct kt_label *label,
		       const __u64 *key, struct raw_row *row)
{
	const struct plan_action *action = &collector->plan.actions[label->action];

	row->statement = action->statement;
	row->event = action->event;
	row->is_user_mode = label->flags & KT_ROW_USER_MODE;
	row->is_guest = label->flags & KT_ROW_GUEST;
	row->is_idle_task = label->flags & KT_ROW_IDLE_TASK;
	row->is_runnable = label->flags & KT_ROW_RUNNABLE;
	row->is_throttled = label->flags & KT_ROW_THROTTLED;
	row->is_iowait = label->flags & KT_ROW_IOWAIT;
	row->is_spinning = label->flags & KT_ROW_HOLDS_SPINLOCK;
	row->is_unsampled = label->flags & KT_ROW_UNSAMPLED;
	row->is_stackless = label->flags & KT_ROW_STACKLESS;
	row->is_unfinished = label->flags & KT_ROW_UNFINISHED;
	for (size_t i = 0; i < action->statement->schema.count; i++)
		row->words[i] = action->key_word[i] < 0 ?
					NULL :
					(const uint64_t *)key + action->key_word[i];
	for (size_t at = label->key_words; at < label->length;) {
		const struct kt_stack *stack = (const struct kt_stack *)&key[at];

		at += kt_stack_length(stack->flags, stack->frames);
		if (at <= label->length) /* a parked key can be read while it is rewritten */
			decode_stack(collector, stack, row);
	}
}

static bool has_its_names(struct collector *collector, const struct kt_action *action,
			  const __u64 *key)
{
	for (size_t i = 0; collector->name_caches && i < action->key_words; i++) {
		enum kt_op fact = action->key_cells[i];

		if ((fact == KT_OP_FILE || fact == KT_OP_REGION || fact == KT_OP_LOCK_REGION) &&
		    !collector_text(collector, key[i]))
			return false;
	}
	return true;
}

void row_deliver(struct collector *collector, const struct kt_row *wire, const __u64 *key)
{
	struct raw_row row = { .totals.count = wire->count,
			       .when = { wire->first_ns, wire->last_ns } };

	decode_key(collector, &wire->label, key, &row);
	/* Where the statement set nothing, the kernel added up whatever the register held. */
	if (row.statement->value)
		row.totals.sum = wire->sum;
	if (row.statement->second_value)
		row.totals.second_sum = wire->second_sum;
	if (row.statement->third_value)
		row.totals.third_sum = wire->third_sum;
	if (row.statement->fourth_value)
		row.totals.fourth_sum = wire->fourth_sum;
	if (row.statement->extreme) {
		row.totals.min = wire->min;
		row.totals.max = wire->max;
	}
	if (collector->query->keeps_unnamed_rows ||
	    has_its_names(collector, &collector->plan.wire.actions[wire->label.action], key))
		collector->sink.row(collector->sink.context, &row);
	else
		collector->sink.accounts(
			collector->sink.context, row.statement->aggregation,
			&(struct accounts){ .lost[LOSS_TOO_MANY_FILES] = wire->count,
					    .lost_sum = row.totals.sum });
}

/* They arrive in the middle of other work, so they wait here, each behind its length. */
void records_keep(struct collector *collector, const void *record, size_t size)
{
	uint64_t length = size;

	buffer_add(&collector->records, &length, sizeof(length));
	buffer_add(&collector->records, record, size);
}

bool collector_has_records(const struct collector *collector)
{
	return collector->records_taken < collector->records.len;
}

bool records_next(struct collector *collector, struct raw_row *row, unsigned int *cpu)
{
	const struct kt_record *record;
	const uint64_t *length;

	if (!collector_has_records(collector)) {
		buffer_truncate(&collector->records, collector->records_taken = 0);
		return false;
	}
	length = (const uint64_t *)(collector->records.text + collector->records_taken);
	collector->records_taken += sizeof(*length) + *length;
	/* Naming the row may read more messages, and move the queue. */
	buffer_truncate(&collector->record, 0);
	buffer_add(&collector->record, length + 1, *length);

	record = (const struct kt_record *)collector->record.text;
	*row = (struct raw_row){ .totals.count = 1, .when = { record->time_ns, record->time_ns } };
	row->is_cut = record->label.flags & KT_ROW_CUT;
	if (row->is_cut)
		row->statement = collector->plan.actions[record->label.action].statement;
	else
		decode_key(collector, &record->label, record->key, row);
	*cpu = record->cpu;
	return true;
}

struct runtime_errors collector_runtime_errors(const struct collector *collector)
{
	const struct kt_shared *shared = collector->shared;
	struct runtime_errors errors = { .dropped_records = shared->dropped_records,
					 .missed_returns = collector->missed_returns };

	for (size_t i = 0; i < KT_FAULTS; i++) {
		const struct kt_faults *faults = &shared->faults[i];

		errors.faults[i] = (struct fault_count){
			faults->count, faults->last_value,
			collector->plan.actions[faults->last_action % KT_MAX_ACTIONS].statement
		};
	}
	memcpy(errors.lost, collector->unaggregated.lost, sizeof(errors.lost));
	return errors;
}
