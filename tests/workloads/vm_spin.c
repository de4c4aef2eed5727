// SPDX-License-Identifier: MIT
/* vm_spin MS: runs a KVM virtual machine that spins, for MS milliseconds of CPU time. For x86_64. */
#include "workload.h"

#ifdef __x86_64__
#include <errno.h>
#include <fcntl.h>
#include <linux/kvm.h>
#include <signal.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/time.h>

#define PAGE 4096
#define RESET_PAGE 0xfffff000 /* a CPU starts 16 bytes before its end */

static void interrupt(int signal)
{
}

static void spin(long ms)
{
	struct itimerval end = { .it_value = { ms / 1000, ms % 1000 * 1000 } };
	uint8_t *code = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	struct kvm_userspace_memory_region memory = { .guest_phys_addr = RESET_PAGE,
						      .memory_size = PAGE,
						      .userspace_addr = (uintptr_t)code };
	int vm = ioctl(open("/dev/kvm", O_RDWR), KVM_CREATE_VM, 0), cpu;

	must(vm >= 0 && code != MAP_FAILED, "/dev/kvm");
	code[PAGE - 16] = 0xeb; /* a jump to itself */
	code[PAGE - 15] = 0xfe;
	must(!ioctl(vm, KVM_SET_USER_MEMORY_REGION, &memory), "KVM_SET_USER_MEMORY_REGION");
	cpu = ioctl(vm, KVM_CREATE_VCPU, 0);
	signal(SIGPROF, interrupt);
	must(!setitimer(ITIMER_PROF, &end, NULL), "setitimer");
	must(ioctl(cpu, KVM_RUN, 0) && errno == EINTR, "KVM_RUN");
}
#else
static void spin(long ms)
{
	errx(2, "it needs x86_64");
}
#endif

int main(int argc, char **argv)
{
	if (argc != 2)
		errx(2, "usage: vm_spin MS");
	spin(number(argv[1]));
	return 0;
}
