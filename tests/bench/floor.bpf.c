// SPDX-License-Identifier: MIT
/* The least that a CO-RE sampler can be: one relocated read. */
#include "vmlinux.h"
#include <bpf/bpf_helpers.h>

char LICENSE[] SEC("license") = "Dual MIT/GPL";

__u64 periods;

SEC("perf_event")
int add_period(struct bpf_perf_event_data *sample)
{
	__sync_fetch_and_add(&periods, sample->sample_period);
	return 0;
}
