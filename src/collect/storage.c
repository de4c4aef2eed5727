// SPDX-License-Identifier: MIT
/* The maps that hold a query's strings and variables. A query without any has none of them. */
#include "internal.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "ktally.skel.h"

#define CACHE_LINE 64

static size_t in_whole_lines(size_t size)
{
	return (size + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
}

void storage_plan(struct kt_geometry *geometry, const struct storage *storage)
{
	geometry->string_size = storage->string_size;
	geometry->string_words = storage_string_words(storage);
	geometry->scratch_start = in_whole_lines(storage->memory.len);
	geometry->scratch_size = in_whole_lines(storage->scratch_size);
	geometry->local_words = storage->thread_words;
	if (storage->elements)
		geometry->element_words = storage->has_string_elements ? geometry->string_words : 1;
}

static bool needs_memory(const struct kt_plan *plan)
{
	return plan->has_strings || plan_uses_any(plan, KT_OP_ENTRY, KT_OP_SET_THREAD_STRING) ||
	       plan_uses_any(plan, KT_OP_STRING_ELEMENT, KT_OP_CHANGE_CASE);
}

void storage_size_maps(struct collector *collector)
{
	struct kt_geometry *geometry = &collector->plan.wire.geometry;
	struct ktally_bpf *bpf = collector->bpf;

	if (needs_memory(&collector->plan.wire))
		geometry->memory_size =
			geometry->scratch_start + geometry->percpu_count * geometry->scratch_size;
	bpf_map__set_autocreate(bpf->maps.memory, geometry->memory_size);
	bpf_map__set_value_size(bpf->maps.memory, geometry->memory_size + KT_MEMORY_SLACK);
	bpf_map__set_autocreate(bpf->maps.elements, geometry->element_words);
	bpf_map__set_max_entries(bpf->maps.elements, collector->query->storage.elements);
	bpf_map__set_value_size(bpf->maps.elements, geometry->element_words * sizeof(uint64_t));
}

struct error *storage_fill(const struct collector *collector)
{
	const struct buffer *memory = &collector->query->storage.memory;
	void *start;

	if (!collector->plan.wire.geometry.memory_size)
		return NULL;
	start = mmap(NULL, memory->len, PROT_WRITE, MAP_SHARED,
		     bpf_map__fd(collector->bpf->maps.memory), 0);
	if (start == MAP_FAILED)
		return error_system(errno, "cannot give the kernel the program's strings");
	memcpy(start, memory->text, memory->len);
	munmap(start, memory->len);
	return NULL;
}
