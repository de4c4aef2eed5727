// SPDX-License-Identifier: MIT
/* Checks privileges and BTF, and finds the cause and remedy when the kernel refuses the object. */
#include "internal.h"

#include <bpf/btf.h>
#include <errno.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

bool has_capability(unsigned int capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {};

	return !syscall(SYS_capget, &header, sets) &&
	       sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

struct error *check_privileges(void)
{
	bool bpf = has_capability(CAP_BPF), perfmon = has_capability(CAP_PERFMON);

	if ((bpf && perfmon) || has_capability(CAP_SYS_ADMIN))
		return NULL;
	return error_remedy(error_new("no permission to sample the kernel: this process lacks %s",
				      bpf     ? "CAP_PERFMON" :
				      perfmon ? "CAP_BPF" :
						"CAP_BPF and CAP_PERFMON"),
			    geteuid() ? "Run it with sudo, or give it CAP_BPF, CAP_PERFMON and "
					"CAP_SYSLOG." :
					"Give the container CAP_BPF, CAP_PERFMON and CAP_SYSLOG, "
					"or run it on the host.");
}

struct error *check_btf(void)
{
	if (!access(KERNEL_BTF, R_OK))
		return NULL;
	return error_remedy(error_system(errno, "this kernel offers no BTF at " KERNEL_BTF),
			    "Boot a kernel built with CONFIG_DEBUG_INFO_BTF=y, as distributions' "
			    "are. In a container, mount /sys.");
}

bool is_locked_down(void)
{
	AUTO_BUFFER struct buffer modes = {};

	return !error_discard(file_read("/sys/kernel/security/lockdown", 256, &modes)) &&
	       strstr(buffer_text(&modes), "[confidentiality]");
}

static struct error *explain_memory(const struct collector *collector, int number)
{
	return error_add_remedy(
		error_system(number, "the kernel refused %zu bytes for %zu tables of %u rows",
			     collector->table_count * collector->table_size, collector->table_count,
			     collector->plan.wire.geometry.max_rows),
		"For smaller tables, lower --max-stacks, or sample fewer CPUs with -C.");
}

/* libbpf says ESRCH whatever kept it from reading the kernel's BTF. Another try shows what did. */
static struct error *explain_btf(void)
{
	struct btf *btf = btf__parse_raw(KERNEL_BTF);
	/* If it can be read now, the memory that libbpf has since freed made the difference. */
	int number = btf ? ENOMEM : errno;

	btf__free(btf);
	return error_remedy(error_system(number, "cannot read the kernel's BTF at " KERNEL_BTF),
			    "-v shows libbpf's reason. A newer kernel may need a newer libbpf.");
}

/* The kernel says E2BIG both of a map that is too large and of a program that is too complex. */
static bool has_verifier_given_up(const struct collector *collector)
{
	vec_for_each(hook, &collector->hooks) {
		if (hook->copy == -E2BIG)
			return true;
	}
	return false;
}

struct error *explain_load_failure(const struct collector *collector, int number)
{
	struct error *error;
	struct utsname system;

	if (number == ESRCH)
		return explain_btf();
	if (has_verifier_given_up(collector))
		return error_remedy(
			error_new("the question is too complex for this kernel's BPF verifier"),
			"Use fewer keys or, in D, fewer statements or a lower strsize. "
			"-v shows where the verifier gave up.");
	if (number == ENOMEM || number == E2BIG)
		return explain_memory(collector, number);
	error = error_system(number, "the kernel refused ktally's BPF programs");
	if (number == EPERM)
		return error_remedy(
			error,
			"Capabilities count only in the initial user namespace, and "
			"seccomp must allow bpf(2). Before Linux 5.11, raise `ulimit -l` too.");
	if (number == EINVAL && !collector->plan.wire.can_read_kernel)
		return error_remedy(
			error,
			"lockdown=confidentiality forbids BPF to read kernel memory, as following children, "
			"system calls, user stacks, waits, D's pointers and keys such as ppid and file must.\n"
			"Select tasks with -a, --comm, --cgroup or -p --no-children; or boot with lockdown=integrity.");
	uname(&system);
	return error_remedy(
		error,
		"-v shows the kernel's reason. ktally needs Linux 5.10 or later; this is %s.",
		system.release);
}
