// SPDX-License-Identifier: MIT
/* How often calls were made: by task, by call or family of calls, and by file. */
#include "internal.h"

#include <errno.h>
#include <string.h>

#define ENOUGH_CALLS 50

enum {
	AT_TASK,
	AT_CALL,
	AT_FILE,
	AT_SIDE,
	AT_ERRNO,
};

const char any_socket[] = "";

/* clang-format off */
static const char *const *const families[FAMILIES] = {
	[FAMILY_READ] = NAMES("read", "pread*", "readv", "recv", "recvfrom", "recvmsg"),
	[FAMILY_WRITE] = NAMES("write*", "pwrite*", "send", "sendto", "sendmsg", "sendfile*"),
	[FAMILY_SYNC] = NAMES("fsync", "fdatasync", "sync*", "msync"),
	[FAMILY_LOOKUP] = NAMES("open", "openat*", "stat*", "lstat*", "newfstatat", "fstatat64",
		"access", "faccessat*", "readlink*", "getxattr", "lgetxattr"),
	[FAMILY_CONNECT] = NAMES("accept*", "connect"),
	[FAMILY_MAP] = NAMES("mmap*", "mprotect", "mremap"),
	[FAMILY_UNMAP] = NAMES("brk", "munmap", "madvise"),
	[FAMILY_PROCESS] = NAMES("fork", "vfork", "clone*", "execve*", "exit*", "[exit]"),
	[FAMILY_POLL] = NAMES("poll", "ppoll*", "select", "_newselect", "pselect*", "epoll_wait",
		"epoll_pwait*", "wait4", "io_getevents", "io_pgetevents*"),
	[FAMILY_YIELD] = NAMES("sched_yield", "nanosleep", "clock_nanosleep*"),
};
/* clang-format on */

enum family family_of(const char *call)
{
	for (enum family family = FAMILY_NONE + 1; family < FAMILIES; family++) {
		if (name_matches(call, families[family]))
			return family;
	}
	return FAMILY_NONE;
}

/* A listener on every address, and the sockets that it accepts, share only their port. */
static uint64_t file_id(const char *file)
{
	const char *port = file && text_starts(file, "tcp ") ? strrchr(file, ':') : NULL;

	return port ? hash_text(port) : (uintptr_t)file;
}

/* `what` is a family, or the hash of a call's name. */
static uint64_t id_of(const char *task, uint64_t what, const char *file)
{
	return hash_mix(hash_mix(hash_mix(0, (uintptr_t)task), what), file_id(file));
}

/* A vote, in which an errno that has the majority always wins. */
static void vote(struct rates *rates, int error, double votes)
{
	rates->of_error += error == rates->error ? votes : -votes;
	if (rates->of_error < 0) {
		rates->error = error;
		rates->of_error = -rates->of_error;
	}
}

static void add_to(struct why *why, uint64_t id, const struct row *row)
{
	double scale = (double)NS_PER_S / why->counted_ns,
	       calls = (double)row->totals.count * scale;
	struct rates *rates = entry_for(why, &why->rates, id, sizeof(*rates));
	int error = (int)row->key[AT_ERRNO].number;

	rates->calls += calls;
	rates->bytes += (double)row->totals.fourth_sum * scale;
	rates->empty += error == EAGAIN ? calls : (double)row->totals.second_sum * scale;
	if (!error || error == EINPROGRESS)
		return;
	rates->failures += calls;
	vote(rates, error, calls);
}

static void add_row(struct why *why, const struct row *row)
{
	const char *call = row->key[AT_CALL].text, *side = row->key[AT_SIDE].text;
	const char *tasks[] = { NULL, row->key[AT_TASK].text };
	const char *files[] = { NULL, row->key[AT_FILE].text, any_socket };
	bool is_socket = !is(side, MARKER_NONE) || is(files[1], "unix");
	uint64_t whats[] = { hash_text(call), family_of(call) };

	for (size_t i = 0; i < ARRAY_SIZE(tasks); i++) {
		for (size_t j = 0; j < ARRAY_SIZE(whats); j++) {
			for (size_t k = 0; k < ARRAY_SIZE(files) - !is_socket; k++)
				add_to(why, id_of(tasks[i], whats[j], files[k]), row);
		}
	}
}

void calls_index(struct why *why)
{
	const struct coverage *coverage;

	why->calls = profile_table(why->profile, ROLE_CALL_COUNTS);
	coverage = &why->calls->accounts.coverage;
	if (!coverage->enabled_ns || !coverage->running_ns)
		return;
	why->counted_ns =
		why->duration_ns * (double)coverage->running_ns / (double)coverage->enabled_ns;
	why->calls_a_second = (double)why->calls->totals.count * NS_PER_S / why->counted_ns;
	vec_for_each(row, &why->calls->rows)
		add_row(why, *row);
}

struct tally failed_files(const struct why *why, const text_list *tasks, enum family family)
{
	struct tally files = {};
	struct hashset wanted = {};

	vec_for_each(task, tasks)
		hashset_put(&wanted, (uintptr_t)*task, &wanted);
	vec_for_each(row, &why->calls->rows) {
		const union cell *key = (*row)->key;

		if (key[AT_ERRNO].number && key[AT_FILE].text &&
		    hashset_get(&wanted, (uintptr_t)key[AT_TASK].text) &&
		    family_of(key[AT_CALL].text) == family)
			tally_add(&files, key[AT_FILE].text, (double)(*row)->totals.count);
	}
	hashset_release(&wanted);
	return files;
}

bool calls_were_sampled(const struct why *why)
{
	return why->counted_ns && why->counted_ns < 0.99 * why->duration_ns;
}

bool rate_is_rough(const struct why *why, double rate)
{
	return calls_were_sampled(why) && rate * why->counted_ns / NS_PER_S < ENOUGH_CALLS;
}

static struct rates rates_of(const struct why *why, uint64_t id)
{
	const struct rates *rates = hashset_get(&why->rates, id);

	return rates ? *rates : (struct rates){};
}

struct rates family_rates(const struct why *why, const char *task, enum family family,
			  const char *file)
{
	return rates_of(why, id_of(task, family, file));
}

struct rates call_rates(const struct why *why, const char *task, const char *call, const char *file)
{
	return rates_of(why, id_of(task, hash_text(call), file));
}

static struct rates sum_of(const struct why *why, const text_list *tasks, uint64_t what,
			   const char *file)
{
	struct rates sum = {};

	vec_for_each(task, tasks) {
		struct rates rates = rates_of(why, id_of(*task, what, file));

		sum.calls += rates.calls;
		sum.failures += rates.failures;
		sum.bytes += rates.bytes;
		sum.empty += rates.empty;
		vote(&sum, rates.error, rates.of_error);
	}
	return sum;
}

struct rates family_rates_among(const struct why *why, const text_list *tasks, enum family family,
				const char *file)
{
	return sum_of(why, tasks, family, file);
}

struct rates call_rates_among(const struct why *why, const text_list *tasks, const char *call,
			      const char *file)
{
	return sum_of(why, tasks, hash_text(call), file);
}
