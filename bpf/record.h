/* SPDX-License-Identifier: (MIT OR GPL-2.0) */
/* Sends the key that an action has built to the collector, rather than count it. */
#ifndef KTALLY_BPF_RECORD_H
#define KTALLY_BPF_RECORD_H

#include "state.h"

GLOBAL_FUNCTION int send_record(__u32 index, __u32 kind)
{
	struct kt_percpu *percpu = percpu_at(index);
	__u64 size;

	if (!percpu || !plan.has_records)
		return 0;
	percpu->record.type = KT_MESSAGE_RECORD;
	percpu->record.cpu = bpf_get_smp_processor_id();
	percpu->record.time_ns = percpu->now_ns;
	size = __builtin_offsetof(struct kt_record, key) +
	       percpu->record.label.length * sizeof(__u64);
	keep_in_register(size);
	if (size > sizeof(percpu->record))
		return 0;
	/* The last quarter is kept for KT_ACTION_STOP, whose record must not be dropped. */
	if (kind != KT_ACTION_STOP &&
	    bpf_ringbuf_query(&messages, BPF_RB_AVAIL_DATA) > plan.message_ring_size / 4 * 3)
		size = 0;
	if (!size || bpf_ringbuf_output(&messages, &percpu->record, size, 0))
		__sync_fetch_and_add(&shared.dropped_records, 1);
	else if (kind == KT_ACTION_STOP)
		shared.has_stopped = percpu->has_exited = true;
	return 0;
}

#endif
