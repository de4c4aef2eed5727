// SPDX-License-Identifier: MIT
/*
 * bpf_spin NAME: loads a BPF program called NAME, stops itself (SIGSTOP), and once continued
 * runs the program until it is killed. The program is attached to nothing.
 */
#include <linux/bpf.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "workload.h"

enum {
	MULTIPLICATIONS = 2000,
	RUNS_PER_CALL = 1000
};

static int load(const char *name)
{
	static struct bpf_insn code[MULTIPLICATIONS + 2];
	union bpf_attr attr = {
		.prog_type = BPF_PROG_TYPE_SOCKET_FILTER,
		.insns = (uintptr_t)code,
		.insn_cnt = MULTIPLICATIONS + 2,
		.license = (uintptr_t) "Dual MIT/GPL",
	};

	/* Before Linux 5.11, the limit is shared with ktally's maps. */
	setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ RLIM_INFINITY, RLIM_INFINITY });

	/* r0 = skb->len; r0 *= r0, many times; return r0. */
	code[0] = (struct bpf_insn){ .code = BPF_LDX | BPF_MEM | BPF_W, .src_reg = BPF_REG_1 };
	for (int i = 1; i <= MULTIPLICATIONS; i++)
		code[i] = (struct bpf_insn){ .code = BPF_ALU64 | BPF_MUL | BPF_X };
	code[MULTIPLICATIONS + 1] = (struct bpf_insn){ .code = BPF_JMP | BPF_EXIT };

	snprintf(attr.prog_name, sizeof(attr.prog_name), "%s", name);
	return (int)syscall(SYS_bpf, BPF_PROG_LOAD, &attr, sizeof(attr));
}

static void run(int program)
{
	static union bpf_attr attr;
	static char packet[64];

	attr.test.prog_fd = program;
	attr.test.data_in = (uintptr_t)packet;
	attr.test.data_size_in = sizeof(packet);
	attr.test.repeat = RUNS_PER_CALL;
	must(!syscall(SYS_bpf, BPF_PROG_TEST_RUN, &attr, sizeof(attr)), "BPF_PROG_TEST_RUN");
}

int main(int argc, char **argv)
{
	int program;

	if (argc != 2)
		errx(2, "usage: bpf_spin NAME");
	program = load(argv[1]);
	must(program >= 0, "BPF_PROG_LOAD");
	raise(SIGSTOP);
	for (;;)
		run(program);
}
