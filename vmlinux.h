/* SPDX-License-Identifier: MIT */
/*
 * The kernel types that the BPF programs use, and only the members that they use.
 *
 * Structures here give names, not layouts: libbpf finds each member's real offset in the running
 * kernel's BTF. A ___suffix marks one of several shapes that a type has had.
 */
#ifndef KTALLY_VMLINUX_H
#define KTALLY_VMLINUX_H

typedef unsigned char __u8;
typedef unsigned short __u16;
typedef unsigned int __u32;
typedef unsigned long long __u64;
typedef short __s16;
typedef int __s32;
typedef long long __s64;
typedef __u16 __be16;
typedef __u32 __be32;
typedef __u32 __wsum;
typedef _Bool bool;
#define true 1
#define false 0

/* Constants of the bpf(2) ABI. */
enum {
	BPF_MAP_TYPE_HASH = 1,
	BPF_MAP_TYPE_ARRAY = 2,
	BPF_MAP_TYPE_CGROUP_ARRAY = 8,
	BPF_MAP_TYPE_RINGBUF = 27,
	BPF_NOEXIST = 1,
	BPF_RB_NO_WAKEUP = 1,
	BPF_RB_FORCE_WAKEUP = 2,
	BPF_F_USER_STACK = 1 << 8,
	BPF_F_MMAPABLE = 1 << 10,
};

#define PF_FORKNOEXEC 0x40

/* The same on every architecture, so it needs no relocation. */
struct bpf_raw_tracepoint_args {
	__u64 args[0];
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct pt_regs {
	unsigned long ip;
};

struct bpf_perf_event_data {
	struct pt_regs regs;
	__u64 sample_period;
};

/* arm64 and riscv. */
struct user_regs___pc {
	unsigned long pc;
};

struct bpf_perf_event_data___pc {
	struct user_regs___pc regs;
};

struct ns_common {
	unsigned int inum;
};

struct pid_namespace {
	struct ns_common ns;
};

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

struct task_struct {
	int pid;
	int tgid;
	unsigned int flags;
	struct task_struct *real_parent;
	struct task_struct *group_leader;
	struct pid *thread_pid;
};

#pragma clang attribute pop

#endif
