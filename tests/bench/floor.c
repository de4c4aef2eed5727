// SPDX-License-Identifier: MIT
/* floor HZ SECONDS: loads floor.bpf.c, runs it on cpu-clock on every CPU, and reports nothing. */
#include <bpf/libbpf.h>
#include <err.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "floor.skel.h"

static void attach(const struct bpf_program *program, int cpu, long rate)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.freq = 1,
		.sample_freq = rate,
	};
	int event = (int)syscall(SYS_perf_event_open, &attr, -1, cpu, -1, 0);

	if (event < 0 && errno == ENODEV) /* the CPU is offline */
		return;
	if (event < 0 || !bpf_program__attach_perf_event(program, event))
		err(1, "cannot sample CPU %d", cpu);
}

int main(int argc, char **argv)
{
	struct floor_bpf *skeleton = floor_bpf__open_and_load();

	if (argc != 3)
		errx(2, "usage: floor HZ SECONDS");
	if (!skeleton)
		err(1, "cannot load the BPF program");
	for (int cpu = 0; cpu < libbpf_num_possible_cpus(); cpu++)
		attach(skeleton->progs.take_stack, cpu, strtol(argv[1], NULL, 10));
	sleep(strtol(argv[2], NULL, 10));
	floor_bpf__destroy(skeleton);
	return 0;
}
