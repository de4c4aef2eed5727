// SPDX-License-Identifier: MIT
/* What each system call acts on, and which return a number of bytes. */
#include "query.h"

#include <string.h>

/* Where a call has two files, it goes by the first. Each name has a space on both sides. */
static const struct {
	struct kt_call call;
	const char *names;
} operands[] = {
	{ { KT_DESCRIPTOR, 0 },
	  " read write pread64 pwrite64 readv writev preadv pwritev preadv2 pwritev2 lseek _llseek "
	  "ioctl fcntl fcntl64 flock fstat fstat64 fstatfs fstatfs64 fsync fdatasync syncfs "
	  "sync_file_range ftruncate ftruncate64 fallocate fadvise64 fadvise64_64 readahead fchmod "
	  "fchown fchown32 fchdir getdents getdents64 fsetxattr fgetxattr flistxattr fremovexattr "
	  "dup dup2 dup3 sendfile sendfile64 splice tee vmsplice copy_file_range accept accept4 "
	  "listen shutdown recvfrom recvmsg recvmmsg sendmsg sendmmsg getsockname getpeername "
	  "getsockopt setsockopt epoll_ctl epoll_wait epoll_pwait epoll_pwait2 timerfd_settime "
	  "timerfd_gettime inotify_rm_watch io_uring_enter io_uring_register setns finit_module "
	  "pidfd_send_signal pidfd_getfd mq_timedsend mq_timedreceive " },
	{ { KT_CLOSED_DESCRIPTOR, 0 }, " close " },
	{ { KT_MAPPED_DESCRIPTOR, 4 }, " mmap mmap2 " },
	{ { KT_POLLED_DESCRIPTORS, 0 }, " poll ppoll ppoll_time64 " },
	{ { KT_SERVER_ADDRESS, 1 }, " connect " },
	{ { KT_SOCKET_ADDRESS, 1 }, " bind " },
	{ { KT_SOCKET_ADDRESS, 4 }, " sendto " },
	{ { KT_FUTEX, 0 }, " futex futex_time64 " },
	{ { KT_PATH, 0 },
	  " open creat stat stat64 lstat lstat64 statfs statfs64 access truncate truncate64 chdir "
	  "chroot rename mkdir rmdir link unlink readlink chmod chown chown32 lchown lchown32 utime "
	  "utimes mknod setxattr lsetxattr getxattr lgetxattr listxattr llistxattr removexattr "
	  "lremovexattr umount2 swapon swapoff pivot_root " },
	{ { KT_PATH, 1 }, " symlink mount inotify_add_watch " },
	{ { KT_PATH_AT, 1 },
	  " openat openat2 newfstatat fstatat64 statx faccessat faccessat2 mkdirat mknodat fchownat "
	  "fchmodat fchmodat2 futimesat utimensat utimensat_time64 unlinkat renameat renameat2 linkat "
	  "readlinkat name_to_handle_at open_tree setxattrat getxattrat listxattrat removexattrat " },
	{ { KT_PATH_AT, 2 }, " symlinkat " },
	{ { KT_PROGRAM, 0 }, " execve " },
	{ { KT_PROGRAM_AT, 1 }, " execveat " },
};

static bool is_among(const char *name, const char *names)
{
	AUTO_FREE char *word = text_format(" %s ", name);

	return strstr(names, word);
}

struct kt_call syscall_operand(const char *name)
{
	for (size_t i = 0; name && i < ARRAY_SIZE(operands); i++) {
		if (is_among(name, operands[i].names))
			return operands[i].call;
	}
	return (struct kt_call){};
}

bool syscall_moves_data(const char *name)
{
	static const char *const names[] = {
		"read",
		"write",
		"pread64",
		"pwrite64",
		"readv",
		"writev",
		"preadv",
		"pwritev",
		"preadv2",
		"pwritev2",
		"sendto",
		"recvfrom",
		"sendmsg",
		"recvmsg",
		"sendfile",
		"sendfile64",
		"splice",
		"tee",
		"vmsplice",
		"copy_file_range",
		"getdents",
		"getdents64",
		"getrandom",
		"process_vm_readv",
		"process_vm_writev",
		"msgrcv",
		"mq_timedreceive",
		NULL,
	};

	return name && text_is_one_of(name, names);
}
