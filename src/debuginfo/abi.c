// SPDX-License-Identifier: MIT
/* What each architecture's ABI and kernel say about registers and frames. */
#include "program_internal.h"

#define UCONTEXT_TO_REGISTERS 176 /* on arm64 and riscv */
#define SIGINFO_SIZE 128

/* clang-format off */
#define IN_ORDER { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, \
	22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32 }
#define SIGRETURN(code) .sigreturn = (code), .sigreturn_size = sizeof(code) - 1

static const struct abi abis[] = {
	{ EM_X86_64, .word = 8, .sp = 7, .fp = 6, .lr = NO_REGISTER, .pc = 16, .fp_to_cfa = 16,
	  .context = 40, .register_count = 17,
	  .in_kernel = { 10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16 },
	  .in_context = { 13, 12, 14, 11, 9, 8, 10, 15, 0, 1, 2, 3, 4, 5, 6, 7, 16 },
	  SIGRETURN("\x48\xc7\xc0\x0f\0\0\0\x0f\x05") },
	{ EM_386, .word = 4, .sp = 4, .fp = 5, .lr = NO_REGISTER, .pc = 8, .fp_to_cfa = 8,
	  .register_count = 9, .in_kernel = { 10, 11, 12, 5, 19, 4, 13, 14, 16 } },
	{ EM_AARCH64, .word = 8, .sp = 31, .fp = 29, .lr = 30, .pc = 32, .fp_to_cfa = 16,
	  .context = SIGINFO_SIZE + UCONTEXT_TO_REGISTERS + 8, .register_count = 33,
	  .in_kernel = IN_ORDER, .in_context = IN_ORDER,
	  SIGRETURN("\x68\x11\x80\xd2\x01\0\0\xd4") },
	/* The kernel keeps the pc in place of the zero register. */
	{ EM_RISCV, .word = 8, .sp = 2, .fp = 8, .lr = 1, .pc = 0, .fp_to_cfa = 0,
	  .context = SIGINFO_SIZE + UCONTEXT_TO_REGISTERS, .register_count = 32,
	  .in_kernel = IN_ORDER, .in_context = IN_ORDER,
	  SIGRETURN("\x93\x08\xb0\x08\x73\0\0\0") },
};
/* clang-format on */

const struct abi *abi_of_machine(unsigned int machine)
{
	for (size_t i = 0; i < ARRAY_SIZE(abis); i++) {
		if (abis[i].machine == machine)
			return &abis[i];
	}
	return NULL;
}

const struct abi *abi_of_process(bool is_32_bit)
{
#if defined(__x86_64__)
	return abi_of_machine(is_32_bit ? EM_386 : EM_X86_64);
#elif defined(__aarch64__)
	return abi_of_machine(is_32_bit ? EM_ARM : EM_AARCH64);
#else
	return abi_of_machine(EM_RISCV);
#endif
}
