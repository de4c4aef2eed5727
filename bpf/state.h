/* SPDX-License-Identifier: (MIT OR GPL-2.0) */
/* The plan and the maps. The collector sets every size that is 1 here before it loads them. */
#ifndef KTALLY_BPF_STATE_H
#define KTALLY_BPF_STATE_H

#include "vmlinux.h"
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_core_read.h>
#include "wire.h"

#define READ_ONCE(place) (*(volatile typeof(place) *)&(place))
#define WRITE_ONCE(place, value) (*(volatile typeof(place) *)&(place) = (value))

/* Makes clang check and use one register, as the verifier needs, not a copy of it for each. */
#define keep_in_register(variable) asm volatile("" : "+r"(variable))

/*
 * Verified once, whatever its arguments, where a static function is verified at every call.
 * Before Linux 6.8 that is so even if the plan never calls it, so each checks the plan itself.
 * Calls may nest only 8 deep, the program included. test_call_depth.c holds them to 6.
 */
#define GLOBAL_FUNCTION __attribute__((noinline))

const volatile struct kt_plan plan;
struct kt_shared shared;

static __always_inline bool is_equal(__u64 a, __u64 b)
{
	asm volatile(""); /* or clang would compare ahead of USES(), where nothing can remove it */
	return a == b;
}

/* A constant to the verifier, which so removes the operations that this plan never uses. */
#define USES(name) plan.used_ops[name]
#define IS(op, name) (USES(name) && is_equal(op, name))

#define holder_of(pointer, type, member) \
	((type *)((void *)(pointer)-bpf_core_field_offset(type, member)))

/* Also a constant. Linux 5.10 has no BPF cookies to tell a program's attachments apart. */
static __always_inline __u64 this_probe(void)
{
	__u64 probe;

	asm volatile("%0 = %1" : "=r"(probe) : "i"(KT_THIS_PROBE));
	return probe;
}

/* Likewise, unless the attachments have cookies. */
static __always_inline __u64 this_site(void *ctx)
{
	__u64 site;

	asm volatile("%0 = %1" : "=r"(site) : "i"(KT_THIS_SITE));
	return site == KT_SITE_IN_COOKIE ? bpf_get_attach_cookie(ctx) : site;
}

/* The collector maps these into its memory, and so reads them without a system call. */
#define SHARED_ARRAY(name, element_size)           \
	struct {                                   \
		__uint(type, BPF_MAP_TYPE_ARRAY);  \
		__uint(map_flags, BPF_F_MMAPABLE); \
		__uint(max_entries, 1);            \
		__uint(key_size, sizeof(__u32));   \
		__uint(value_size, element_size);  \
	} name SEC(".maps")

SHARED_ARRAY(percpu_states, sizeof(struct kt_percpu));
SHARED_ARRAY(tables, 1);
SHARED_ARRAY(process_bits, sizeof(__u64)); /* a bit for each selected pid */
SHARED_ARRAY(thread_bits, sizeof(__u64));

struct {
	__uint(type, BPF_MAP_TYPE_CGROUP_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(__u32));
} chosen_cgroup SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 1);
} messages SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u64));
	__uint(value_size, 1);
} threads SEC(".maps");

static const __u64 zeroes[sizeof(struct kt_thread) / 8 + 2 * KT_LONGEST_KEY];

static __always_inline const volatile struct kt_probe *probe_at(__u64 probe)
{
	return &plan.probes[probe % KT_MAX_PROBES];
}

/* Where a program has one action, all its members are constants. */
static __always_inline const volatile struct kt_action *action_at(__u32 number)
{
	__u64 only = plan.only_action;

	return &plan.actions[(only != KT_NO_ACTION ? only : number) % KT_MAX_ACTIONS];
}

/* Whether this copy of a program can need something. The scheduler's serves several probes. */
#define PROBE_MAY(member) (this_probe() >= KT_MAX_PROBES || probe_at(this_probe())->member)

static __always_inline __u32 percpu_index(__u64 probe)
{
	return probe * plan.geometry.cpus + bpf_get_smp_processor_id();
}

static __always_inline struct kt_percpu *percpu_at(__u32 index)
{
	return bpf_map_lookup_elem(&percpu_states, &index);
}

#endif
