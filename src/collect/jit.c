// SPDX-License-Identifier: MIT
/* The sizes of BPF programs, which kallsyms does not give. */
#include "collect.h"

#include <bpf/bpf.h>

#define MOST_FUNCTIONS 256 /* in one program: the kernel's own limit */

static uint64_t size_in_program(int program, uint64_t start)
{
	uint64_t starts[MOST_FUNCTIONS];
	uint32_t sizes[MOST_FUNCTIONS];
	struct bpf_prog_info info = {
		.jited_ksyms = (uintptr_t)starts,
		.nr_jited_ksyms = MOST_FUNCTIONS,
		.jited_func_lens = (uintptr_t)sizes,
		.nr_jited_func_lens = MOST_FUNCTIONS,
	};
	uint32_t length = sizeof(info);

	if (bpf_obj_get_info_by_fd(program, &info, &length) || !info.jited_ksyms ||
	    !info.jited_func_lens)
		return 0;
	for (size_t i = 0; i < MIN(info.nr_jited_ksyms, MOST_FUNCTIONS); i++) {
		if (starts[i] == start)
			return sizes[i];
	}
	return 0;
}

uint64_t jit_function_size(uint64_t start)
{
	uint64_t size = 0;

	for (uint32_t id = 0; !size && !bpf_prog_get_next_id(id, &id);) {
		AUTO_CLOSE int program = bpf_prog_get_fd_by_id(id);

		size = program < 0 ? 0 : size_in_program(program, start);
	}
	return size;
}
