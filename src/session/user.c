// SPDX-License-Identifier: MIT
/* The frames of user code, as addresses. */
#include "internal.h"

const struct frame *name_user_address(struct session *session, int pid, uint64_t address,
				      struct time_span when)
{
	return profile_frame(session->profile, &(struct frame){ .address = address });
}

bool name_user_stack(struct session *session, const struct raw_user_stack *raw,
		     struct time_span when, frame_list *frames)
{
	for (size_t i = 0; i < raw->depth; i++)
		vec_push(frames, name_user_address(session, raw->pid, raw->frames[i], when));
	return raw->is_cut;
}
