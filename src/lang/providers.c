// SPDX-License-Identifier: MIT
/* DTrace's stable providers on Linux: where each probe fires, and what its arguments are. */
#include "internal.h"

#include <string.h>

/* clang-format off */
#define STATE(task) "__either(" task "->__state, " task "->state)"
#define THREAD_OF(task) "(lwpsinfo_t *)" task, "(psinfo_t *)" task
#define QUEUED(task, cpu) { THREAD_OF(task), "(cpuinfo_t *)" cpu }
#define CPU_OF(task) "__either(" task "->thread_info.cpu, " task "->cpu)"

/* The arguments of sched_switch are whether it is a preemption, and the two tasks. */
#define STAYS_RUNNABLE "($0 || !" STATE("$1") ")"
#define IS_LEADER(task) task "->pid == " task "->tgid"
#define WHY_EXITED "curthread->exit_code & 0x80 ? 3 : curthread->exit_code & 0x7f ? 2 : 1"
#define EXECS "execve,execveat"
#define FORKS "fork,vfork,clone,clone3"
#define READS "read,readv,pread64,preadv,preadv2"
#define WRITES "write,writev,pwrite64,pwritev,pwritev2"

/* Of a bio's operations, 0 reads and 1 writes. The others move no data. */
#define MOVES_DATA(bio) "!(" bio "->bi_opf & 0xfe)"
#define HAS_DATA(bio) MOVES_DATA(bio) " && " bio "->bi_iter.bi_size"
#define DISK_OF(bio) "__either(" bio "->bi_bdev->bd_disk, " bio "->bi_disk)"
#define TAKES_BIOS DISK_OF("$bio") "->fops->submit_bio"
#define IS_READ "!($bio->bi_opf & 0xff) && $bio->bi_iter.bi_size"
#define IS_WRITE "($bio->bi_opf & 0xff) == 1 && $bio->bi_iter.bi_size"
#define PAGES "(uint64_t)($bio->bi_iter.bi_size + 4095) / 4096"
#define IO(bio) { "(bufinfo_t *)" bio, "(devinfo_t *)" bio, "(fileinfo_t *)NULL" }

/* By enum kt_lock_kind and enum kt_contention_flag. */
#define IS_MUTEX "$1 >= 256 && $1 & 0x28 && !($1 & 6)"
#define IS_SEMAPHORE "($1 == 4 || $1 >= 256 && $1 & 6 && !($1 & 1))"
#define IS_SPINLOCK "($1 == 5 || $1 == 6 || $1 == 257)"
#define IS_RWLOCK "$1 >= 256 && $1 & 1 && $1 & 6"
#define ONE { "(uint64_t)1" }
_Static_assert(KT_MMAP_LOCK == 4 && KT_SIGNAL_LOCK == 5 && KT_RUN_QUEUE_LOCK == 6 &&
	       KT_KERNEL_LOCK == 256, "the definitions above have these numbers");

static const struct static_probe probes[] = {
	{ "sched", "off-cpu", ON_TRACEPOINT, "sched_switch", .arguments = { THREAD_OF("$2") } },
	/* Not sched_switch, where the current thread is still the old one. */
	{ "sched", "on-cpu", ON_TRACEPOINT, "sched_exit_tp", .condition = "$0" },
	{ "sched", "on-cpu", ON_FUNCTION, "finish_task_switch*", .is_fallback = true },
	{ "sched", "sleep", ON_TRACEPOINT, "sched_switch", .condition = "!" STAYS_RUNNABLE },
	{ "sched", "preempt", ON_TRACEPOINT, "sched_switch", .condition = "$1->pid && " STAYS_RUNNABLE },
	{ "sched", "wakeup", ON_TRACEPOINT, "sched_waking", .arguments = { THREAD_OF("$0") } },
	{ "sched", "enqueue", ON_TRACEPOINT, "sched_wakeup", .arguments = QUEUED("$0", CPU_OF("$0")) },
	{ "sched", "enqueue", ON_TRACEPOINT, "sched_wakeup_new",
	  .arguments = QUEUED("$0", CPU_OF("$0")) },
	{ "sched", "enqueue", ON_TRACEPOINT, "sched_switch", "$1->pid && " STAYS_RUNNABLE,
	  .arguments = QUEUED("$1", "cpu") },
	{ "sched", "dequeue", ON_TRACEPOINT, "sched_switch", "$2->pid", .arguments = QUEUED("$2", "cpu") },

	{ "proc", "create", ON_TRACEPOINT, "sched_process_fork", IS_LEADER("$1"),
	  .arguments = { "(psinfo_t *)$1" } },
	{ "proc", "lwp-create", ON_TRACEPOINT, "sched_process_fork", .arguments = { THREAD_OF("$1") } },
#ifdef __aarch64__ /* where a child is not seen to return from the call that made it */
	{ "proc", "start", ON_FUNCTION, "schedule_tail", .condition = "curthread->mm && pid == tid" },
	{ "proc", "lwp-start", ON_FUNCTION, "schedule_tail", .condition = "curthread->mm" },
#else
	{ "proc", "start", ON_RETURN, FORKS, .condition = "!$0 && pid == tid" },
	{ "proc", "lwp-start", ON_RETURN, FORKS, .condition = "!$0" },
#endif
	{ "proc", "exec", ON_CALL, "execve", .arguments = { "copyinstr($0)" } },
	{ "proc", "exec", ON_CALL, "execveat", .arguments = { "copyinstr($1)" } },
	{ "proc", "exec-success", ON_TRACEPOINT, .source = "sched_process_exec" },
	{ "proc", "exec-failure", ON_RETURN, EXECS, "errno", .arguments = { "errno" } },
	/* Since Linux 6.16, the tracepoint says whether it is the last thread. */
	{ "proc", "exit", ON_TRACEPOINT, "sched_process_exit", "$1", { WHY_EXITED }, .fewest = 2 },
	{ "proc", "exit", ON_FUNCTION, "taskstats_exit", "(int)$1", { WHY_EXITED }, .is_fallback = true },
	{ "proc", "lwp-exit", ON_TRACEPOINT, .source = "sched_process_exit" },
	/* Its last argument is 1 for a signal that is ignored, and 3 for one that found no room. */
	{ "proc", "signal-send", ON_TRACEPOINT, "signal_generate", "!($4 & 1)",
	  .arguments = { THREAD_OF("$2"), "$0" } },
	{ "proc", "signal-discard", ON_TRACEPOINT, "signal_generate", "$4 & 1",
	  .arguments = { THREAD_OF("$2"), "$0" } },
	/* Any signal that kills is delivered as SIGKILL, and without its details. */
	{ "proc", "signal-handle", ON_TRACEPOINT, "signal_deliver", "$1",
	  .arguments = { "$0", "(siginfo_t *)$1", "(uintptr_t)$2->sa.sa_handler" } },

	/* After any split, so that the same bios are done. A disk without requests has only the last. */
	{ "io", "start", ON_TRACEPOINT, "block_getrq", HAS_DATA("$bio"), .arguments = IO("$bio") },
	{ "io", "start", ON_TRACEPOINT, "block_bio_backmerge", HAS_DATA("$bio"), .arguments = IO("$bio") },
	{ "io", "start", ON_TRACEPOINT, "block_bio_frontmerge", HAS_DATA("$bio"), .arguments = IO("$bio") },
	{ "io", "start", ON_TRACEPOINT, "block_bio_queue", TAKES_BIOS " && " HAS_DATA("$bio"),
	  .arguments = IO("$bio"), .is_for_bio_disks = true },
	{ "io", "done", ON_TRACEPOINT, "block_bio_complete", MOVES_DATA("$bio"), .arguments = IO("$bio") },
	/* The bios of a request have no event of their own. */
	{ "io", "done", ON_TRACEPOINT, "block_rq_complete", "this->__bio && " HAS_DATA("this->__bio"),
	  IO("this->__bio"), .first = "this->__bio = $2 ? $request->bio : NULL",
	  .next = "this->__bio && (this->__bio = this->__bio->bi_next)" },

	{ "vminfo", "as_fault", ON_EVENT, "page-faults", .arguments = ONE },
	{ "vminfo", "maj_fault", ON_EVENT, "major-faults", .arguments = ONE },
	{ "vminfo", "pgin", ON_TRACEPOINT, "block_bio_queue", IS_READ, .arguments = ONE },
	{ "vminfo", "pgpgin", ON_TRACEPOINT, "block_bio_queue", IS_READ, .arguments = { PAGES } },
	{ "vminfo", "pgout", ON_TRACEPOINT, "block_bio_queue", IS_WRITE, .arguments = ONE },
	{ "vminfo", "pgpgout", ON_TRACEPOINT, "block_bio_queue", IS_WRITE, .arguments = { PAGES } },
	{ "vminfo", "scan", ON_TRACEPOINT, "mm_vmscan_lru_shrink_inactive", .arguments = { "$1" } },
	{ "vminfo", "dfree", ON_TRACEPOINT, "mm_vmscan_lru_shrink_inactive", .arguments = { "$2" } },

	{ "sysinfo", "pswitch", ON_TRACEPOINT, "sched_switch", .arguments = ONE },
	{ "sysinfo", "inv_swtch", ON_TRACEPOINT, "sched_switch", "$1->pid && " STAYS_RUNNABLE,
	  .arguments = ONE },
	{ "sysinfo", "nthreads", ON_TRACEPOINT, "sched_process_fork", .arguments = ONE },
	{ "sysinfo", "sysfork", ON_TRACEPOINT, "sched_process_fork", IS_LEADER("$1"), .arguments = ONE },
	{ "sysinfo", "sysexec", ON_CALL, EXECS, .arguments = ONE },
	{ "sysinfo", "sysread", ON_CALL, READS, .arguments = ONE },
	{ "sysinfo", "syswrite", ON_CALL, WRITES, .arguments = ONE },
	{ "sysinfo", "readch", ON_RETURN, READS, "!errno", .arguments = { "$0" } },
	{ "sysinfo", "writech", ON_RETURN, WRITES, "!errno", .arguments = { "$0" } },
	{ "sysinfo", "bread", ON_TRACEPOINT, "block_bio_queue", IS_READ, .arguments = ONE },
	{ "sysinfo", "bwrite", ON_TRACEPOINT, "block_bio_queue", IS_WRITE, .arguments = ONE },

	{ "lockstat", "adaptive-block", ON_LOCK_WAIT, "lock-wait", IS_MUTEX " && $3",
	  .arguments = { "(struct mutex *)$0", "$3" } },
	{ "lockstat", "adaptive-spin", ON_LOCK_WAIT, "lock-wait", IS_MUTEX,
	  .arguments = { "(struct mutex *)$0", "$2 - $3" } },
	{ "lockstat", "rw-block", ON_LOCK_WAIT, "lock-wait", IS_SEMAPHORE,
	  .arguments = { "(struct rw_semaphore *)$0", "$2" } },
	{ "lockstat", "rw-spin", ON_LOCK_WAIT, "lock-wait", IS_RWLOCK,
	  .arguments = { "(rwlock_t *)$0", "$2" } },
	{ "lockstat", "spin-spin", ON_LOCK_WAIT, "lock-wait", IS_SPINLOCK,
	  .arguments = { "(spinlock_t *)$0", "$2" } },
};

#define TASK "((struct task_struct *)$a)"
#define OPEN_FILE "((struct file *)$a)"
#define BIO "((struct bio *)$a)"
#define SIGNAL "((struct kernel_siginfo *)$a)"
#define DISK DISK_OF(BIO)
#define OR_NONE(text) "$a ? " text " : \"<none>\""
#define STATE_AS(running, stopped, dead, asleep) \
	"!" STATE(TASK) " ? " running " : " STATE(TASK) " & 0xc ? " stopped " : " \
	STATE(TASK) " & 0x80 ? " dead " : " asleep

/* A view is a kernel's structure by the names that DTrace gives its members. */
static const struct {
	const char *view, *name, *definition;
} members[] = {
	{ "psinfo_t", "pr_pid", "__id(" TASK "->group_leader)" },
	{ "psinfo_t", "pr_ppid", "__id(" TASK "->real_parent->group_leader)" },
	{ "psinfo_t", "pr_uid", TASK "->cred->uid.val" },
	{ "psinfo_t", "pr_euid", TASK "->cred->euid.val" },
	{ "psinfo_t", "pr_gid", TASK "->cred->gid.val" },
	{ "psinfo_t", "pr_egid", TASK "->cred->egid.val" },
	{ "psinfo_t", "pr_nlwp", TASK "->signal->nr_threads" },
	{ "psinfo_t", "pr_addr", "(uintptr_t)" TASK "->group_leader" },
	{ "psinfo_t", "pr_fname", "stringof(" TASK "->group_leader->comm)" },
	/* Only the running process's memory can be read. */
	{ "psinfo_t", "pr_psargs", "(void *)$a == __task() ? __command(" TASK "->mm) : stringof(" TASK "->comm)" },

	{ "lwpsinfo_t", "pr_lwpid", "__id($a)" },
	{ "lwpsinfo_t", "pr_addr", "(uintptr_t)$a" },
	{ "lwpsinfo_t", "pr_name", "stringof(" TASK "->comm)" },
	{ "lwpsinfo_t", "pr_flag", "(int)" TASK "->flags" },
	{ "lwpsinfo_t", "pr_pri", TASK "->prio" },
	{ "lwpsinfo_t", "pr_onpro", "(int)" CPU_OF(TASK) },
	{ "lwpsinfo_t", "pr_state", STATE_AS("2", "4", "3", "1") },
	{ "lwpsinfo_t", "pr_sname", "(char)(" STATE_AS("'R'", "'T'", "'Z'", "'S'") ")" },

	{ "cpuinfo_t", "cpu_id", "(int)$a" },

	{ "siginfo_t", "si_signo", SIGNAL "->si_signo" },
	{ "siginfo_t", "si_errno", SIGNAL "->si_errno" },
	{ "siginfo_t", "si_code", SIGNAL "->si_code" },
	{ "siginfo_t", "si_pid", SIGNAL "->_sifields._kill._pid" },
	{ "siginfo_t", "si_uid", SIGNAL "->_sifields._kill._uid" },

	{ "fileinfo_t", "fi_pathname", OR_NONE("__name(d_path(&" OPEN_FILE "->f_path), $a)") },
	{ "fileinfo_t", "fi_name", OR_NONE("basename(((fileinfo_t *)$a)->fi_pathname)") },
	{ "fileinfo_t", "fi_dirname", OR_NONE("dirname(d_path(&" OPEN_FILE "->f_path))") },
	{ "fileinfo_t", "fi_fs", OR_NONE("stringof(" OPEN_FILE "->f_inode->i_sb->s_type->name)") },
	{ "fileinfo_t", "fi_offset", "$a ? " OPEN_FILE "->f_pos : 0" },
	{ "fileinfo_t", "fi_oflags", "$a ? (int)" OPEN_FILE "->f_flags : 0" },

	{ "bufinfo_t", "b_flags", BIO "->bi_opf & 1 ? 0x100 : 0x40" },
	{ "bufinfo_t", "b_bcount", "(size_t)" BIO "->bi_iter.bi_size" },
	{ "bufinfo_t", "b_blkno", BIO "->bi_iter.bi_sector" },
	{ "bufinfo_t", "b_lblkno", BIO "->bi_iter.bi_sector" },
	{ "bufinfo_t", "b_addr", "(uintptr_t)$a" },
	{ "bufinfo_t", "b_edev", "(uint32_t)(" DISK "->major << 20 | " DISK "->first_minor)" },

	{ "devinfo_t", "dev_major", DISK "->major" },
	{ "devinfo_t", "dev_minor", DISK "->first_minor" },
	{ "devinfo_t", "dev_name", "stringof(" DISK "->disk_name)" },
	{ "devinfo_t", "dev_statname", "stringof(" DISK "->disk_name)" },
	{ "devinfo_t", "dev_pathname", "strjoin(\"/dev/\", " DISK "->disk_name)" },
};
/* clang-format on */

const struct static_probe *static_probe_at(size_t index)
{
	return index < ARRAY_SIZE(probes) ? &probes[index] : NULL;
}

bool view_exists(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(members); i++) {
		if (!strcmp(members[i].view, name))
			return true;
	}
	return false;
}

const char *view_member(const char *view, struct suggestion *wanted)
{
	for (size_t i = 0; i < ARRAY_SIZE(members); i++) {
		if (strcmp(members[i].view, view) != 0)
			continue;
		if (!strcmp(members[i].name, wanted->word))
			return members[i].definition;
		suggestion_offer(wanted, members[i].name);
	}
	return NULL;
}
