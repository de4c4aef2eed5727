// SPDX-License-Identifier: MIT
/* The least that a CO-RE stack sampler can be: one relocated read, and one stack. */
#include "vmlinux.h"
#include <bpf/bpf_helpers.h>

#define BPF_MAP_TYPE_PERCPU_ARRAY 6

char LICENSE[] SEC("license") = "Dual MIT/GPL";

struct sample {
	__u64 period;
	__u64 frames[127];
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct sample);
} scratch SEC(".maps");

SEC("perf_event")
int take_stack(struct bpf_perf_event_data *ctx)
{
	__u32 first = 0;
	struct sample *sample = bpf_map_lookup_elem(&scratch, &first);

	if (sample) {
		sample->period = ctx->sample_period;
		bpf_get_stack(ctx, sample->frames, sizeof(sample->frames), 0);
	}
	return 0;
}
