// SPDX-License-Identifier: MIT
/* bpf_objects: prints how many BPF programs, maps and links the kernel holds. */
#include <errno.h>
#include <linux/bpf.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Or -1, if the kernel will not tell. */
static int count(enum bpf_cmd get_next_id)
{
	static const union bpf_attr zeroes;
	union bpf_attr attr = zeroes;
	int found = 0;

	for (; !syscall(SYS_bpf, get_next_id, &attr, sizeof(attr)); found++)
		attr.start_id = attr.next_id;
	return errno == ENOENT ? found : -1;
}

int main(void)
{
	printf("%d programs, %d maps, %d links\n", count(BPF_PROG_GET_NEXT_ID),
	       count(BPF_MAP_GET_NEXT_ID), count(BPF_LINK_GET_NEXT_ID));
	return 0;
}
