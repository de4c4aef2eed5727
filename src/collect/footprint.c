// SPDX-License-Identifier: MIT
/* What a run costs in memory, by the kernel's own accounts. */
#include "internal.h"

#include <bpf/libbpf.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "ktally.skel.h"

/* The number after a name in a file of /proc, or 0. */
static uint64_t read_field(const char *path, const char *name)
{
	AUTO_BUFFER struct buffer text = {};
	const char *field;

	if (error_discard(file_read(path, 1 << 20, &text)))
		return 0;
	field = strstr(buffer_text(&text), name);
	return field ? strtoull(field + strlen(name), NULL, 10) : 0;
}

static uint64_t object_memory(int fd)
{
	AUTO_FREE char *path = text_format("/proc/self/fdinfo/%d", fd);

	return fd < 0 ? 0 : read_field(path, "\nmemlock:");
}

uint64_t collector_kernel_memory(const struct collector *collector)
{
	struct bpf_map *map;
	uint64_t bytes = 0;

	bpf_object__for_each_map(map, collector->bpf->obj) {
		uint64_t charged = object_memory(bpf_map__fd(map));

		if (!bpf_map__autocreate(map))
			continue;
		/* Before Linux 6.4, a ring buffer is said to take nothing. */
		if (bpf_map__type(map) == BPF_MAP_TYPE_RINGBUF)
			charged = MAX(charged, bpf_map__max_entries(map));
		if (map == collector->bpf->maps.tables)
			charged = MAX(charged, collector->table_count * collector->table_size);
		bytes += charged;
	}
	vec_for_each(hook, &collector->hooks)
		bytes += object_memory(hook->copy);
	vec_for_each(ring, &collector->rings)
		bytes += ring->page ? ring->size + getpagesize() : 0;
	return bytes;
}

/* Not getrusage(): its peak survives exec, so it may be that of whoever started ktally. */
uint64_t own_peak_memory(void)
{
	return read_field("/proc/self/status", "\nVmHWM:") << 10;
}
