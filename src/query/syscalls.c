// SPDX-License-Identifier: MIT
/* The names of system calls, and sets of them. */
#include "query.h"

#include <asm/unistd.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>

static const char *const names[KT_SYSCALL_IDS] = {
#include "syscall_names.h"
};

const char *syscall_name(int64_t id)
{
	return id >= 0 && id < KT_SYSCALL_IDS ? names[id] : NULL;
}

void syscall_format(int64_t id, struct buffer *text)
{
	if (syscall_name(id))
		buffer_puts(text, syscall_name(id));
	else if (id >= KT_SYSCALL_32 && id < KT_SYSCALL_IDS)
		buffer_printf(text, "%" PRId64 " (32-bit)", id - KT_SYSCALL_32);
	else
		buffer_printf(text, "%" PRId32, (int32_t)id);
}

int query_new_syscall_set(struct query *query)
{
	unsigned int set = KT_SET_OF_WANTED + 1 + query->syscall_set_count;

	if (set == KT_SYSCALL_SETS)
		return -1;
	query->syscall_set_count++;
	return (int)set;
}

size_t syscall_set_add(uint32_t *sets, unsigned int set, const char *pattern)
{
	bool is_glob = strpbrk(pattern, "*?[");
	size_t count = 0;
	uint64_t number;

	if (!error_discard(parse_number(pattern, 0, KT_SYSCALL_32 - 1, &number))) {
		sets[number] |= 1U << set;
		return 1;
	}
	for (size_t id = 0; id < KT_SYSCALL_IDS; id++) {
		if (is_glob ? !fnmatch(pattern, names[id] ?: "", 0) :
			      !text_compare(pattern, names[id])) {
			sets[id] |= 1U << set;
			count += names[id] != NULL;
		}
	}
	return count;
}

const char *syscall_nearest(const char *name)
{
	struct suggestion suggestion = { .word = name };

	for (size_t id = 0; id < KT_SYSCALL_32; id++) {
		if (names[id])
			suggestion_offer(&suggestion, names[id]);
	}
	return suggestion.nearest;
}

struct error *query_want_syscalls(struct query *query, const char *list)
{
	AUTO_FREE char *copy = text_copy(list);

	query->narrows_syscalls = true;
	for (char *rest = copy; rest;) {
		const char *name = strsep(&rest, ",");

		if (!syscall_set_add(query->syscall_sets, KT_SET_OF_WANTED, name))
			return error_remedy(
				error_usage("unknown system call '%s'", name),
				"Did you mean '%s'? A call newer than this build goes by its number.",
				syscall_nearest(name));
	}
	return NULL;
}
