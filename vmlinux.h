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
	BPF_RB_AVAIL_DATA = 0,
	BPF_RB_NO_WAKEUP = 1,
	BPF_RB_FORCE_WAKEUP = 2,
	BPF_F_USER_STACK = 1 << 8,
	BPF_F_MMAPABLE = 1 << 10,
};

#define ENOENT 2
#define E2BIG 7
#define ENOMEM 12
#define EBUSY 16
#define EEXIST 17
#define ENOSYS 38

#define VM_EXEC 0x4
#define VM_GROWSDOWN 0x100
#define MAP_ANONYMOUS 0x20
#define AT_FDCWD (-100)
#define S_IFMT 0170000
#define S_IFSOCK 0140000

/* Sockets. */
#define AF_UNIX 1
#define AF_INET 2
#define AF_INET6 10
#define SOCK_DGRAM 2
#define SS_CONNECTED 3
#define SOCK_BINDPORT_LOCK 8

/* Operations of futex(2). */
#define FUTEX_COMMAND 0x7f
#define FUTEX_WAIT 0
#define FUTEX_LOCK_PI 6
#define FUTEX_WAIT_BITSET 9
#define FUTEX_WAIT_REQUEUE_PI 11
#define FUTEX_LOCK_PI2 13
#define FUTEX_WAITERS 0x80000000

/* Task flags. */
#define PF_VCPU 0x1
#define PF_EXITING 0x4
#define PF_IO_WORKER 0x10
#define PF_FORKNOEXEC 0x40
#define PF_USER_WORKER 0x4000 /* since Linux 6.4; the bit meant something else before */
#define PF_KTHREAD 0x200000

/* Task states. */
#define TASK_RUNNING 0
#define TASK_STOPPED_OR_TRACED 0xc
#define TASK_PARKED 0x40
#define TASK_DEAD 0x80
#define TASK_WAKING 0x200
#define TASK_NEW 0x800

/* The same on every architecture, so it needs no relocation. */
struct bpf_raw_tracepoint_args {
	__u64 args[0];
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct trace_event_raw_sys_enter {
	long id;
};

struct trace_event_raw_sys_exit {
	long ret;
};

struct pt_regs {
	unsigned long ip, sp, ax, cx, orig_ax;
	__u16 cs;
};

struct pt_regs___arm64 {
	int syscallno;
	__u64 orig_x0;
};

struct pt_regs___riscv {
	unsigned long a0, a7, cause, orig_a0;
};

struct bpf_perf_event_data {
	struct pt_regs regs;
	__u64 sample_period, addr;
};

struct hw_perf_event {
	__u64 last_period;
};

struct perf_event {
	struct local64 {
		long value;
	} count;
	struct hw_perf_event hw;
	struct trace_event_call *tp_event;
};

struct list_head {
	struct list_head *next;
};

struct trace_probe_event {
	struct trace_event_call {
		int flags;
	} call;
	struct list_head probes;
};

struct trace_kprobe {
	struct kretprobe {
		struct kprobe {
			unsigned long nmissed;
		} kp;
		int nmissed;
	} rp;
	struct trace_probe {
		struct list_head list;
	} tp;
};

struct bpf_kprobe_multi_link {
	struct fprobe {
		unsigned long nmissed;
	} fp;
};

struct perf_sample_data {
	union perf_mem_data_src {
		__u64 val;
	} data_src;
};

/* What a perf event's context really points at. */
struct bpf_perf_event_data_kern {
	struct perf_sample_data *data;
	struct perf_event *event;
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

struct hlist_head {
	struct hlist_node *first;
};

struct hlist_node {
	struct hlist_node *next;
};

struct pid {
	unsigned int level;
	struct hlist_head tasks[1];
	struct upid numbers[1];
};

struct timespec64 {
	__s64 tv_sec;
	long tv_nsec;
};

struct inode {
	unsigned short i_mode;
	__u32 i_generation;
	unsigned long i_ino;
	__s64 i_size;
	__s64 i_mtime_sec; /* since Linux 6.11 */
	__u32 i_mtime_nsec;
	struct timespec64 __i_mtime; /* since Linux 6.7 */
	struct timespec64 i_mtime;
};

struct proc_inode {
	struct pid *pid;
	struct inode vfs_inode;
};

struct file_system_type {
	const char *name;
};

struct super_block {
	struct file_system_type *s_type;
};

struct qstr {
	__u64 hash_len;
	const unsigned char *name;
};

struct dentry {
	struct dentry *d_parent;
	struct qstr d_name;
	struct inode *d_inode;
	struct super_block *d_sb;
};

struct vfsmount {
	struct dentry *mnt_root;
};

struct mount {
	struct mount *mnt_parent;
	struct dentry *mnt_mountpoint;
	struct vfsmount mnt;
};

struct path {
	struct vfsmount *mnt;
	struct dentry *dentry;
};

struct fs_struct {
	struct path root, pwd;
};

struct file {
	struct inode *f_inode;
	struct path f_path;
	void *private_data;
};

struct in6_addr {
	__u8 bytes[16];
};

struct sock_common {
	__be32 skc_daddr, skc_rcv_saddr;
	__be16 skc_dport;
	unsigned short skc_family;
	struct in6_addr skc_v6_daddr, skc_v6_rcv_saddr;
};

struct sock {
	struct sock_common __sk_common;
	__u16 sk_protocol, sk_type;
	__u32 sk_max_ack_backlog;
	__u8 sk_userlocks;
};

struct inet_sock {
	__be16 inet_sport;
};

struct unix_address {
	struct refcount_struct {
		struct {
			int counter;
		} refs;
	} refcnt;
	int len;
	struct sockaddr_un {
		unsigned short sun_family;
	} name[];
};

struct unix_sock {
	struct unix_address *addr;
	struct sock *peer;
};

typedef enum {
	SS_FREE
} socket_state;

struct socket {
	socket_state state;
	short type;
	struct sock *sk;
};

struct bpf_ringbuf {
	__u64 mask;
};

struct bpf_ringbuf_map {
	struct bpf_ringbuf *rb;
};

struct rw_semaphore {
	long count;
};

struct sighand_struct {
	struct spinlock {
		int lock;
	} siglock;
};

struct cfs_rq {
	struct rq *rq;
	int throttle_count;
	__u64 throttled_clock_self_time; /* since Linux 6.6 */
	__u64 throttled_clock_pelt_time; /* since Linux 5.19, and in updates of older ones */
	__u64 throttled_clock_task_time;
};

struct rq {
	struct raw_spinlock {
		int lock;
	} __lock;
	struct cfs_rq cfs;
};

struct sched_entity {
	__u64 sum_exec_runtime, prev_sum_exec_runtime;
	struct cfs_rq *cfs_rq;
};

struct rb_node {
	struct rb_node *rb_right, *rb_left;
};

struct rb_root {
	struct rb_node *rb_node;
};

struct maple_tree {
	void *ma_root;
};

struct mm_struct {
	struct maple_tree mm_mt; /* since Linux 6.1 */
	struct rb_root mm_rb;
	unsigned long start_stack, start_brk, brk, env_end;
	struct rw_semaphore mmap_lock;
	struct file *exe_file;
};

struct vm_area_struct {
	unsigned long vm_start, vm_end, vm_flags, vm_pgoff;
	struct rb_node vm_rb;
	struct file *vm_file;
};

struct thread_struct {
	unsigned long fsbase; /* x86 */
	struct {
		unsigned long tp_value; /* arm64 */
	} uw;
};

struct fdtable {
	unsigned int max_fds;
	struct file **fd;
};

struct files_struct {
	struct fdtable *fdt;
};

struct thread_info {
	unsigned long flags;
	__u32 status, cpu;
};

struct cred {
	struct kuid {
		__u32 val;
	} uid;
};

struct kernfs_node {
	__u64 id;
};

struct cgroup_subsys_state {
	struct cgroup_subsys_state *parent;
};

struct cgroup {
	struct cgroup_subsys_state self; /* at offset 0 */
	struct kernfs_node *kn;
};

struct css_set {
	struct cgroup *dfl_cgrp;
};

struct task_struct___5_10 {
	long state;
	unsigned int cpu;
};

struct task_struct {
	struct thread_info thread_info;
	unsigned int __state;
	void *stack;
	__u64 self_exec_id;
	int pid;
	int tgid;
	unsigned int flags;
	struct task_struct *real_parent;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	struct hlist_node pid_links[1];
	unsigned long nvcsw, nivcsw;
	char comm[16];
	struct files_struct *files;
	struct fs_struct *fs;
	struct sighand_struct *sighand;
	struct sched_entity se;
	unsigned int in_iowait : 1;
	__u64 start_time;
	const struct cred *cred;
	struct css_set *cgroups;
	struct mm_struct *mm;
	struct thread_struct thread;
};

struct kernel_clone_args {
	__u32 user_worker;
};

struct module_layout {
	void *base;
	unsigned int text_size;
};

struct module_memory {
	void *base;
	unsigned int size;
};

enum mod_mem_type {
	MOD_TEXT,
	MOD_INIT_TEXT,
};

struct mod_kallsyms {
	void *symtab;
	unsigned int num_symtab;
	char *strtab;
	char *typetab;
};

struct bin_attribute {
	void *private;
};

struct module_notes_attrs {
	unsigned int notes; /* until Linux 6.14 */
	struct bin_attribute attrs[1];
};

enum module_state {
	MODULE_STATE_COMING = 1,
};

struct module {
	enum module_state state;
	char name[56];
	struct module_layout core_layout, init_layout;
	struct mod_kallsyms *kallsyms;
	struct module_notes_attrs *notes_attrs;
};

struct module___6_4 {
	struct module_memory mem[1];
};

#pragma clang attribute pop

#endif
