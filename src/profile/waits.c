// SPDX-License-Identifier: MIT
/* What the names on a waiting thread's kernel stack say about its wait. */
#include "internal.h"

#include <string.h>

/* clang-format off */
static const char *const *const locking_functions = NAMES(
	"native_queued_spin_lock_slowpath", "__pv_queued_spin_lock_slowpath", "queued_*",
	"resilient_queued_*", "_raw_spin_*", "_raw_read_*", "_raw_write_*", "do_raw_*",
	"raw_spin_rq_lock*", "mutex_*", "__mutex_*", "ww_mutex_*", "__ww_mutex_*", "rt_mutex_*",
	"__rt_mutex_*", "rt_spin_lock*", "rtlock_*", "rwbase_*", "rwsem_*", "down", "down_*", "__down*",
	"___down*", "percpu_down_*", "__percpu_down_*", "percpu_rwsem_wait", "trace_contention_*");

/* The innermost frame that one of these knows decides. If none does, the system call. */
static const struct {
	const char *reason;
	const char *const *functions, *const *calls;
} rules[] = {
	{ "disk",
	  NAMES("io_schedule*", "jbd2_*", "__jbd2_*", "wait_transaction_locked", "xlog_*", "xfs_log_*",
		"xfs_buf_*", "btrfs_commit_transaction", "btrfs_sync_*", "balance_dirty_pages*",
		"wb_wait_for_completion", "submit_bio*", "blk_*", "rq_qos_wait", "inode_dio_wait*",
		"folio_wait_*", "wait_on_page_*", "__wait_on_buffer", "vfs_fsync*"),
	  NAMES("fsync", "fdatasync", "sync", "syncfs", "sync_file_range*", "msync", "io_getevents",
		"io_pgetevents*") },
	{ "lock",
	  NAMES("locks_lock_*", "flock_lock_*", "fcntl_setlk*", "do_lock_file_wait", "__lock_sock"),
	  NAMES("flock", "semop", "semtimedop*") },
	{ "network",
	  NAMES("sk_wait_data", "sk_stream_wait_*", "sock_*", "inet_*", "__inet_*", "tcp_*", "unix_*",
		"__skb_wait_*", "rpc_wait_*", "p9_client_*"),
	  NAMES("accept*", "connect", "recv*", "send", "sendto", "sendmsg", "sendmmsg") },
	{ "pipe", NAMES("pipe_*", "anon_pipe_*", "fifo_*", "wait_for_partner"), NAMES("tee", "vmsplice") },
	{ "child", NAMES("do_wait", "wait_for_vfork_done"),
	  NAMES("wait4", "waitid", "waitpid", "vfork", "clone", "clone3") },
	{ "timer",
	  NAMES("do_nanosleep", "hrtimer_nanosleep*", "msleep*", "usleep_range*", "timerfd_read*"),
	  NAMES("nanosleep", "clock_nanosleep*") },
	{ "event",
	  NAMES("futex_*", "do_futex", "ep_poll", "do_epoll_wait", "do_sys_poll", "do_select",
		"do_sigtimedwait", "sigsuspend", "eventfd_read*", "signalfd_*", "inotify_read",
		"fanotify_read", "n_tty_read", "io_cqring_wait"),
	  NAMES("futex*", "epoll_*", "poll", "ppoll*", "select", "_newselect", "pselect*", "pause",
		"rt_sigsuspend", "rt_sigtimedwait*", "msgrcv", "mq_timedreceive*", "io_uring_enter") },
	/* Stopped or frozen, whatever call it was in. */
	{ "other", NAMES("do_signal_stop", "ptrace_stop", "do_freezer_trap", "__refrigerator"), NAMES(NULL) },
};
/* clang-format on */

bool frame_is_scheduler(const struct frame *frame)
{
	return strstr(frame->function ?: "", "schedule");
}

bool frame_is_locking(const struct frame *frame)
{
	return frame_is_named(frame, locking_functions);
}

/* File systems and protocols are often modules, so a name counts wherever it is. */
static const char *reason_of_frame(const struct frame *frame)
{
	if (frame_is_locking(frame))
		return "lock";
	for (size_t i = 0; i < ARRAY_SIZE(rules); i++) {
		if (name_matches(frame->function, rules[i].functions))
			return rules[i].reason;
	}
	return NULL;
}

const char *sleep_reason(const struct sleep *sleep)
{
	if (sleep->is_for_lock)
		return "lock";
	for (size_t i = 0; i < sleep->depth; i++) {
		const char *reason = reason_of_frame(sleep->frames[i]);

		/* io_uring marks its waits as iowait, whatever they are for. */
		if (reason)
			return sleep->is_iowait && strcmp(reason, "event") != 0 ? "disk" : reason;
	}
	for (size_t i = 0; !sleep->is_iowait && i < ARRAY_SIZE(rules); i++) {
		if (name_matches(sleep->syscall, rules[i].calls))
			return rules[i].reason;
	}
	return sleep->is_iowait ? "disk" : "other";
}
