// SPDX-License-Identifier: MIT
/* From the kernel's keys to raw rows, whether they come from a table, a thread or a record. */
#include "internal.h"

#include <string.h>

#include "ktally.skel.h"

static void point_at_frames(const struct plan *plan, const struct kt_label *label,
			    const uint64_t *key, struct raw_row *row)
{
	const struct kt_action *action = &plan->wire.actions[label->action];
	const uint64_t *user = key + label->key_words + label->kernel_frames;
	bool took_whole = row->is_idle_task && action->kind == KT_ACTION_COUNT;

	row->frames = key + label->key_words;
	row->depth = label->kernel_frames;
	row->is_cut =
		label->flags & KT_ROW_NO_STACK ||
		row->depth == (took_whole ? plan->wire.geometry.full_depth : action->kernel_depth);
	row->user.pid = label->pid;
	if (label->user_words) {
		row->user.likely_return = user[0];
		row->user.frames = user + 1;
		row->user.depth = label->user_words - 1;
		row->user.is_cut =
			row->user.depth == action->user_depth || label->flags & KT_ROW_ENTERING;
	}
}

void row_decode(const struct collector *collector, const struct kt_label *label, const __u64 *words,
		struct raw_row *row)
{
	const struct plan_action *action = &collector->plan.actions[label->action];
	const uint64_t *key = (const uint64_t *)words;

	row->statement = action->statement;
	row->event = action->event;
	row->is_user_mode = label->flags & KT_ROW_USER_MODE;
	row->is_guest = label->flags & KT_ROW_GUEST;
	row->is_idle_task = label->flags & KT_ROW_IDLE_TASK;
	row->is_runnable = label->flags & KT_ROW_RUNNABLE;
	if (label->flags & KT_ROW_SLEEPER)
		key = sleeper_describe(collector, key[0], row);
	else
		point_at_frames(&collector->plan, label, key, row);
	for (size_t i = 0; i < action->statement->schema.count; i++)
		row->words[i] = action->key_word[i] < 0 ? NULL : key + action->key_word[i];
}

void row_deliver(const struct collector *collector, const struct kt_row *wire)
{
	struct raw_row row = {
		.totals.count = wire->count,
		.when = { wire->first_ns, wire->last_ns },
	};

	row_decode(collector, &wire->label, wire->key, &row);
	/* Where the statement set nothing, the kernel added up whatever the register held. */
	if (row.statement->value)
		row.totals.sum = wire->sum;
	if (row.statement->second_value)
		row.totals.second_sum = wire->second_sum;
	if (row.statement->extreme) {
		row.totals.min = wire->min;
		row.totals.max = wire->max;
	}
	collector->sink.row(collector->sink.context, &row);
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

bool collector_next_record(struct collector *collector, struct raw_row *row, unsigned int *cpu)
{
	const struct kt_record *record;
	const uint64_t *length;

	if (!collector_has_records(collector)) {
		buffer_truncate(&collector->records, collector->records_taken = 0);
		return false;
	}
	length = (const uint64_t *)(collector->records.text + collector->records_taken);
	collector->records_taken += sizeof(*length) + *length;
	/* Naming the row may read more news, and move the queue. */
	buffer_truncate(&collector->record, 0);
	buffer_add(&collector->record, length + 1, *length);

	record = (const struct kt_record *)collector->record.text;
	*row = (struct raw_row){ .totals.count = 1, .when = { record->time_ns, record->time_ns } };
	row_decode(collector, &record->label, record->key, row);
	*cpu = record->cpu;
	return true;
}

struct runtime_errors collector_runtime_errors(const struct collector *collector)
{
	const struct kt_shared *shared = &collector->bpf->bss->shared;
	struct runtime_errors errors = {
		.faults = shared->faults,
		.last_faulty =
			collector->plan.actions[shared->faulty_action % KT_MAX_ACTIONS].statement,
		.dropped_records = shared->dropped_records,
	};

	memcpy(errors.lost, collector->unaggregated.lost, sizeof(errors.lost));
	return errors;
}
