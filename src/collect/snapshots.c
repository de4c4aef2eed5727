// SPDX-License-Identifier: MIT
/* Puts together the snapshots that the kernel's unwinder sends, piece by piece, through its ring. */
#include "internal.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "ktally.skel.h"

#define SMALLEST_RING (4 << 20) /* it must last while a large program's symbols are read */
#define BYTES_PER_CPU (256 << 10)
#define LARGEST_RING (64 << 20)

/* Until the first snapshot of a stack has been read, every firing in that stack sends another. */
void snapshots_plan(struct kt_plan *plan)
{
	plan->own_pid = getpid();
	plan->page_size = getpagesize();
	plan->code_address_mask = code_address_mask();
	plan->snapshot_ring_size = SMALLEST_RING;
	while (plan->snapshot_ring_size < MIN(plan->geometry.cpus * BYTES_PER_CPU, LARGEST_RING))
		plan->snapshot_ring_size *= 2;
}

static struct assembly *assembly_for(struct snapshots *snapshots, uint32_t sender, uint64_t number)
{
	struct assembly *assembly = &snapshots->assemblies[sender];

	if (assembly->number != number) { /* the one before found no room for its end */
		assembly->pieces.len = 0;
		arena_release(&assembly->arena);
	}
	assembly->number = number;
	return assembly;
}

static void keep_piece(struct snapshots *snapshots, const struct kt_piece *piece, size_t size)
{
	struct assembly *assembly = assembly_for(snapshots, piece->sender, piece->number);

	vec_push(&assembly->pieces,
		 (struct memory_piece){ piece->address, size,
					arena_copy(&assembly->arena, piece->bytes, size) });
}

static int on_snapshot_message(void *context, void *message, size_t size)
{
	struct collector *collector = context;
	struct snapshots *snapshots = &collector->snapshots;
	const struct kt_snapshot *head = message;
	struct assembly *assembly;

	if (head->kind == KT_SNAPSHOT_PIECE) {
		keep_piece(snapshots, message, size - offsetof(struct kt_piece, bytes));
		return 0;
	}
	if (head->time_ns >= collector->sideband_ns) /* the mappings come first */
		collector_read_sideband(collector);
	assembly = assembly_for(snapshots, head->sender, head->number);
	collector->sink.snapshot(
		collector->sink.context,
		&(struct snapshot){ head, assembly->pieces.at, assembly->pieces.len });
	assembly_for(snapshots, head->sender, 0);
	/* A flood would never end. What came since has woken the collector again. */
	return head->time_ns > snapshots->horizon_ns ? -EAGAIN : 0;
}

struct error *snapshots_open(struct collector *collector)
{
	struct snapshots *snapshots = &collector->snapshots;
	int ring = bpf_map__fd(collector->bpf->maps.snapshots);

	if (!collector->plan.wire.needs_user_stack)
		return NULL;
	snapshots->assemblies =
		mem_zeroed(collector->plan.wire.geometry.percpu_count, sizeof(struct assembly));
	snapshots->ring = ring_buffer__new(ring, on_snapshot_message, collector, NULL);
	if (!snapshots->ring)
		return error_system(errno, "cannot map the kernel's buffer for user stacks");
	TRY(object_map(collector, collector->bpf->maps.rules, (void **)&snapshots->rules));
	return sideband_watch(collector, ring);
}

void snapshots_read(struct collector *collector)
{
	if (!collector->snapshots.ring)
		return;
	collector->snapshots.horizon_ns = clock_monotonic_ns();
	ring_buffer__consume(collector->snapshots.ring);
}

void snapshots_close(struct collector *collector)
{
	struct snapshots *snapshots = &collector->snapshots;

	for (size_t i = 0; snapshots->assemblies && i < collector->plan.wire.geometry.percpu_count;
	     i++) {
		vec_release(&snapshots->assemblies[i].pieces);
		arena_release(&snapshots->assemblies[i].arena);
	}
	free(snapshots->assemblies);
	ring_buffer__free(snapshots->ring);
}

struct kt_rules *collector_rules(const struct collector *collector)
{
	return collector->snapshots.rules;
}
