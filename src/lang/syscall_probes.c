// SPDX-License-Identifier: MIT
/* The provider syscall: two probes of the query, and a set of calls for each clause. */
#include "internal.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define OR_OPENAT ". The C library calls openat instead, whose path is arg1"

static const struct {
	const char *solaris, *linux_names, *advice;
} aliases[] = {
	{ "open64", "open", OR_OPENAT },
	{ "openat64", "openat", "" },
	{ "creat64", "creat", OR_OPENAT },
	{ "stat64", "stat", ". The C library calls newfstatat instead, whose path is arg1" },
	{ "lstat64", "lstat", ". The C library calls newfstatat instead, whose path is arg1" },
	{ "fstat64", "fstat", "" },
	{ "fstatat", "newfstatat", "" },
	{ "fstatat64", "newfstatat", "" },
	{ "statvfs", "statfs", "" },
	{ "statvfs64", "statfs", "" },
	{ "pread", "pread64", "" },
	{ "pwrite", "pwrite64", "" },
	{ "mmap64", "mmap", "" },
	{ "llseek", "lseek", "" },
	{ "fdsync", "fsync,fdatasync", "" },
	{ "pollsys", "poll,ppoll", "" },
	{ "waitsys", "wait4,waitid", "" },
	{ "forksys", "fork,vfork,clone,clone3", "" },
	{ "fork1", "fork,vfork,clone,clone3", "" },
	{ "exec", "execve", "" },
	{ "exece", "execve", "" },
	{ "rexit", "exit_group", "" },
	{ "gtime", "time", "" },
};

static void add_patterns(uint32_t *sets, unsigned int set, const char *patterns)
{
	AUTO_FREE char *copy = text_copy(patterns);

	for (char *rest = copy; rest;)
		syscall_set_add(sets, set, strsep(&rest, ","));
}

/* The native ones. With a probe's name, it lists them too. */
static size_t count_calls(struct script *script, const char *patterns, const char *name)
{
	uint32_t sets[KT_SYSCALL_IDS] = {};
	size_t count = 0;

	add_patterns(sets, 0, patterns);
	for (unsigned int id = 0; id < KT_SYSCALL_32; id++) {
		if (!sets[id] || !(syscall_name(id) || isdigit((unsigned char)*patterns)))
			continue;
		count++;
		for (unsigned int i = 0; name && i < 2; i++) {
			struct site site = { "", syscall_name(id) ?: patterns,
					     i ? "return" : "entry" };

			if (field_matches(name, site.name))
				list_probe(script, FIRST_SYSCALL_ID + 2 * id + i, "syscall", site);
		}
	}
	return count;
}

static const char *patterns_for(struct script *script, const char *function)
{
	for (size_t i = 0; i < ARRAY_SIZE(aliases); i++) {
		if (strcmp(function, aliases[i].solaris) != 0 ||
		    count_calls(script, function, NULL) ||
		    !count_calls(script, aliases[i].linux_names, NULL))
			continue;
		if (!(script->announced_aliases >> i & 1))
			log_say(script->request.log, LOG_WARNING, "Solaris's %s is taken as %s%s",
				function, aliases[i].linux_names, aliases[i].advice);
		script->announced_aliases |= 1U << i;
		return aliases[i].linux_names;
	}
	return *function ? function : "*";
}

bool describes_syscalls(const struct description *description)
{
	return (field_matches(description->provider, "syscall") ||
		!strcmp(description->provider, "lx-syscall")) &&
	       field_matches(description->module, "vmlinux") &&
	       (field_matches(description->name, "entry") ||
		field_matches(description->name, "return"));
}

static void enable_calls(struct script *script, const char *at, enum event_kind kind,
			 const char *patterns)
{
	const char *name = kind == EVENT_SYSCALL_ENTRY ? "entry" : "return";
	struct enabling *enabling =
		enable(script, at, probe_of_kind(script, at, name, kind),
		       (struct enabling){ .provider = "syscall", .name = name, .calls = "" });

	if (!enabling || !enabling->calls)
		return;
	if (!strcmp(patterns, "*"))
		enabling->calls = NULL;
	else
		enabling->calls = script_text(script, "%s%s%s", enabling->calls,
					      *enabling->calls ? "," : "", patterns);
}

size_t enable_syscalls(struct script *script, const struct description *description)
{
	bool wants_entry = field_matches(description->name, "entry");
	bool wants_return = field_matches(description->name, "return");
	const char *patterns;
	size_t calls;

	if (!describes_syscalls(description))
		return 0;
	patterns = patterns_for(script, description->function);
	calls = count_calls(script, patterns, description->name);
	if (calls && wants_entry)
		enable_calls(script, description->at, EVENT_SYSCALL_ENTRY, patterns);
	if (calls && wants_return)
		enable_calls(script, description->at, EVENT_SYSCALL_RETURN, patterns);
	return calls * (wants_entry + wants_return);
}

int call_set_for(struct script *script, const char *at, const char *patterns)
{
	int number;

	vec_for_each(set, &script->call_sets) {
		if (!strcmp(set->patterns, patterns))
			return set->number;
	}
	number = query_new_syscall_set(script->query);
	if (number < 0) {
		refuse(script, at, "Let several clauses share one list, and test probefunc.",
		       "more than %zu different lists of system calls", script->call_sets.len);
		return 0;
	}
	add_patterns(script->query->syscall_sets, number, patterns);
	add_patterns(script->query->syscall_sets, KT_SET_OF_WANTED, patterns);
	vec_push(&script->call_sets, (struct call_set){ patterns, number });
	return number;
}
