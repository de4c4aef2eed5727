/* SPDX-License-Identifier: MIT */
/* What works on this machine: ktally's needs, a module's source lines, and the events. */
#ifndef KTALLY_DOCTOR_H
#define KTALLY_DOCTOR_H

#include "debuginfo.h"
#include "event.h"

enum check_status {
	CHECK_OK,
	CHECK_UNKNOWN,
	CHECK_LIMITED,
	CHECK_BROKEN, /* nothing can be sampled */
};

struct check {
	const char *name;
	enum check_status status;
	struct buffer detail, fix;
};

typedef VEC(struct check) check_list;

void checks_run(check_list *checks);

/* Each appends text, or a line of JSON. The first returns whether ktally can sample here. */
bool doctor_print_machine(struct buffer *text, const struct debug_search *kernel, bool is_json);
void doctor_print_search(struct buffer *text, const struct image *image,
			 const struct debug_search *search, bool is_json);
void doctor_print_events(struct buffer *text, const struct catalog *catalog, bool is_json);

#endif
