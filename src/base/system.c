// SPDX-License-Identifier: MIT
/* Small files, paths and clocks. */
#include "base.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

struct error *file_read(const char *path, size_t limit, struct buffer *contents)
{
	AUTO_CLOSE int fd = file_open(path);
	char chunk[16 << 10];
	ssize_t size;

	if (fd < 0)
		return error_system(errno, "cannot open %s", path);
	buffer_truncate(contents, 0);
	do {
		size = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof(chunk)));
		if (size < 0)
			return error_system(errno, "cannot read %s", path);
		if (contents->len + size > limit)
			return error_new("%s is longer than the limit of %zu bytes", path, limit);
		buffer_add(contents, chunk, size);
	} while (size);
	return NULL;
}

long long file_number(const char *path, long long fallback)
{
	AUTO_BUFFER struct buffer text = {};
	long long number;
	char *end;

	if (error_discard(file_read(path, 64, &text)))
		return fallback;
	number = strtoll(buffer_text(&text), &end, 10);
	return end == buffer_text(&text) ? fallback : number;
}

const char *stat_field(const char *stat, unsigned int number)
{
	const char *at = strrchr(stat, ')'); /* field 2, the name, may hold anything */

	for (unsigned int field = 2; at && field < number; field++)
		at = strchr(at + 1, ' ');
	return at ? at + 1 : "";
}

void proc_list_ids(const char *folder, number_list *ids)
{
	DIR *entries = opendir(folder);

	if (!entries)
		return;
	for (struct dirent *entry; (entry = readdir(entries));) {
		uint64_t id = strtoull(entry->d_name, NULL, 10);

		if (id)
			vec_push(ids, id);
	}
	closedir(entries);
}

char *path_folder(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? text_copy_part(path, slash - path) : text_copy(".");
}

static uint64_t read_clock(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec;
}

/* The file begins "monotonic SECONDS NANOSECONDS". */
static int64_t time_namespace_offset(void)
{
	AUTO_BUFFER struct buffer text = {};
	int64_t seconds;
	char *rest;

	error_discard(file_read("/proc/self/timens_offsets", 256, &text));
	seconds = strtoll(strchrnul(buffer_text(&text), ' '), &rest, 10);
	return seconds * (int64_t)NS_PER_S + strtoll(rest, NULL, 10);
}

uint64_t clock_monotonic_ns(void)
{
	static int64_t offset_ns = INT64_MIN;

	if (offset_ns == INT64_MIN)
		offset_ns = time_namespace_offset();
	return read_clock(CLOCK_MONOTONIC) - offset_ns;
}

uint64_t clock_wall_ns(void)
{
	return read_clock(CLOCK_REALTIME);
}

/* Being preempted between the two clocks makes a reading too small, so take the larger of two. */
int64_t clock_suspended_ns(void)
{
	int64_t most = INT64_MIN;

	for (int i = 0; i < 2; i++) {
		uint64_t since_boot_ns = read_clock(CLOCK_BOOTTIME);
		int64_t reading = (int64_t)(since_boot_ns - clock_monotonic_ns());

		most = MAX(most, reading);
	}
	return most;
}

struct error *cpu_list_read(const char *path, cpu_list *cpus)
{
	AUTO_BUFFER struct buffer text = {};
	struct error *error;

	TRY(file_read(path, 1 << 20, &text));
	buffer_truncate(&text, strcspn(buffer_text(&text), "\n"));
	cpus->len = 0;
	error = text.len ? cpu_list_parse(text.text, cpus) : NULL;
	if (error)
		error->is_usage = false;
	return error ? error_prefix(error, "%s", path) : NULL;
}

/* The first thread's stack is at the top of the address space. */
uint64_t code_address_mask(void)
{
#ifdef __aarch64__
	return UINT64_MAX >> __builtin_clzll((uintptr_t)__builtin_frame_address(0));
#else
	return UINT64_MAX;
#endif
}
