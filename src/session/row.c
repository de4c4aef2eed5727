// SPDX-License-Identifier: MIT
/* From a raw row to a named one. The kernel counts finely; the keys that were asked for come here. */
#include "internal.h"

#include <string.h>

static void name_kernel_stack(struct session *session, const struct raw_row *raw)
{
	session->frames.len = 0;
	if (raw->is_user_mode)
		vec_push(&session->frames, profile_marker(session->profile, MARKER_USER));
	else
		symbolizer_kernel_stack(session->symbolizer, raw->frames, raw->depth, raw->when,
					&session->frames);
}

static const struct stack *stack_cell(struct session *session, const struct raw_row *raw,
				      size_t wanted)
{
	frame_list *frames = &session->frames;
	size_t depth = wanted ? MIN(wanted, frames->len) : frames->len;
	const struct stack *stack;

	if (!raw->is_cut || (wanted && wanted <= frames->len))
		return profile_stack(session->profile, frames->at, depth);
	vec_push(frames, profile_marker(session->profile, MARKER_CUT));
	stack = profile_stack(session->profile, frames->at, frames->len);
	frames->len--;
	return stack;
}

static const struct frame *frame_cell(struct session *session, const struct raw_row *raw,
				      enum key_kind kind)
{
	size_t position = kind == KEY_CALLER && !raw->is_user_mode;
	struct frame reduced;

	if (position >= session->frames.len)
		return profile_marker(session->profile, raw->is_cut ? MARKER_CUT : MARKER_NONE);
	reduced = frame_reduce(session->frames.at[position], key_info(kind)->detail);
	return profile_frame(session->profile, &reduced);
}

static const char *text_cell(struct session *session, const uint64_t *words, enum key_kind kind)
{
	char text[RAW_TEXT_SIZE + 1] = "";

	if (kind == KEY_CGROUP)
		return profile_text(session->profile, cgroup_name(&session->cgroups, *words));
	memcpy(text, words, RAW_TEXT_SIZE);
	return profile_text(session->profile, text);
}

static union cell make_cell(struct session *session, const struct raw_row *raw, enum key_kind kind,
			    size_t position)
{
	switch (key_info(kind)->type) {
	case CELL_STACK:
		return (union cell){ .stack = stack_cell(session, raw,
							 raw->statement->keys[position].depth) };
	case CELL_FRAME:
		return (union cell){ .frame = frame_cell(session, raw, kind) };
	case CELL_TEXT:
		return (union cell){ .text = text_cell(session, raw->words[position], kind) };
	default:
		return (union cell){ .number = (int64_t)*raw->words[position] };
	}
}

void session_add_row(void *context, const struct raw_row *raw)
{
	struct session *session = context;
	struct table *table = session->profile->tables.at[raw->statement->aggregation];
	const struct schema *schema = &table->spec.schema;
	union cell key[MAX_KEYS];

	name_kernel_stack(session, raw);
	if (raw->is_idle_task &&
	    context_of(session->frames.at, session->frames.len, true) == CONTEXT_IDLE) {
		table->accounts.idle += raw->totals.count;
		if (!table->spec.shows_idle)
			return;
	} else if (raw->is_user_mode) {
		table->accounts.user += raw->totals.count;
	} else {
		table->accounts.kernel += raw->totals.count;
	}

	for (size_t i = 0; i < schema->count; i++)
		key[i] = make_cell(session, raw, schema->kinds[i], i);
	table_add(table, key, &raw->totals);
}
