/* SPDX-License-Identifier: (MIT OR GPL-2.0) */
/* The file that a system call acts on, from its arguments. */
#ifndef KTALLY_BPF_OPERAND_H
#define KTALLY_BPF_OPERAND_H

#include "file.h"

#define LONG_PATH_SHOWN 256

/* How far the call has got. */
enum progress {
	AT_ENTRY,
	UNDER_WAY,
	SUCCEEDED,
};

static __always_inline struct kt_call call_at(__u64 syscall)
{
	keep_in_register(syscall);
	if (syscall >= KT_SYSCALL_IDS)
		return (struct kt_call){};
	return (struct kt_call){ plan.calls[syscall].operand, plan.calls[syscall].argument };
}

static __always_inline __u64 name_descriptor(__u32 index, __u32 descriptor, __u64 now_ns)
{
	struct file *file = file_of(descriptor);

	return file ? name_file(index, (__u64)file, now_ns) : KT_NAME_CLOSED;
}

/* Only the running task's memory can be read. For a sleeper, that is the collector's. */
static __always_inline void *user_address(__u64 argument)
{
	if (!subject_is_sleeper())
		return plan.can_read_user ? (void *)argument : NULL;
	shared.sleeper.argument = argument;
	return (void *)shared.sleeper.copy;
}

/* Returns the size with the NUL: over KT_PATH_SIZE if it is too long, and below 1 if unreadable. */
static __always_inline long read_path(struct draft *draft, __u64 text)
{
	void *address = user_address(text);

	return address ? bpf_probe_read_user_str(draft->message.text, KT_PATH_SIZE + 1, address) :
			 -1;
}

static __always_inline __u64 name_argument(__u32 index, struct draft *draft, __s32 folder,
					   __u64 text, __u64 now_ns)
{
	__u64 parent = 0, file = 0;
	long size;

	size = read_path(draft, text);
	if (text && size < 1)
		return KT_NAME_UNREADABLE;
	if (size <= 1 && folder == AT_FDCWD)
		return KT_NAME_NONE;
	if (size <= 1 || draft->message.text[0] != '/') {
		if (folder != AT_FDCWD && !(file = (__u64)file_of(folder)))
			return KT_NAME_CLOSED;
		parent = name_file(index, file, now_ns);
		/* With no path, the call is about the descriptor itself. */
		if (size <= 1 || parent == KT_NAME_LOST)
			return parent;
		size = read_path(draft, text); /* the folder's name may have overwritten it */
	}
	if (size < 1)
		return KT_NAME_UNREADABLE;
	draft->length = size > KT_PATH_SIZE ? LONG_PATH_SHOWN : size;
	return finish_name(index, size > KT_PATH_SIZE ? KT_FORM_CUT_ARGUMENT : KT_FORM_ARGUMENT,
			   parent);
}

static __always_inline __u64 name_path(__u32 index, struct draft *draft, __s64 syscall,
				       struct kt_call call, enum progress progress, __u64 now_ns)
{
	__u64 text = syscall_argument(syscall, call.argument), stack_text, program;
	struct task_struct *task = subject();
	__s32 folder = AT_FDCWD;

	if (call.operand >= KT_PATH_AT)
		folder = (__s32)syscall_argument(syscall, call.argument - 1);
	/* An exec throws its argument away. Only at its end is there a copy, atop the new stack. */
	if (progress != AT_ENTRY && (call.operand == KT_PROGRAM || call.operand == KT_PROGRAM_AT)) {
		stack_text = BPF_CORE_READ(task, mm, env_end);
		program = (__u64)BPF_CORE_READ(task, mm, exe_file);
		if (!stack_text)
			return program ? name_file(index, program, now_ns) : KT_NAME_UNKNOWN;
		if (progress == SUCCEEDED || !text) {
			text = stack_text;
			folder = AT_FDCWD;
		}
	}
	return name_argument(index, draft, folder, text, now_ns);
}

static __always_inline bool read_polled(__u64 list, __u32 *descriptor)
{
	void *address = user_address(list);

	return address && !bpf_probe_read_user(descriptor, sizeof(*descriptor), address);
}

static __always_inline __u64 name_addressed(__u32 index, __s64 syscall, struct kt_call call,
					    struct socket *socket)
{
	void *given = user_address(syscall_argument(syscall, call.argument));

	return name_socket(index, socket, (__u64)given,
			   syscall_argument(syscall, call.argument + 1),
			   call.operand == KT_SERVER_ADDRESS ? KT_CLIENT : KT_NO_SIDE);
}

static __always_inline __u64 name_operand(__u32 index, struct draft *draft, __s64 syscall,
					  struct kt_call call, enum progress progress, __u64 now_ns)
{
	bool has_address = call.operand == KT_SOCKET_ADDRESS || call.operand == KT_SERVER_ADDRESS;
	struct socket *socket;
	__u32 descriptor;

	if (call.operand >= KT_PATH)
		return name_path(index, draft, syscall, call, progress, now_ns);
	/* Another thread may have been given the number by now. */
	if (call.operand == KT_CLOSED_DESCRIPTOR && progress != AT_ENTRY)
		return KT_NAME_UNKNOWN;
	descriptor = syscall_argument(syscall, has_address ? 0 : call.argument);
	/* A wait for several descriptors is about none of them. */
	if ((call.operand == KT_POLLED_DESCRIPTORS && syscall_argument(syscall, 1) != 1) ||
	    (call.operand == KT_MAPPED_DESCRIPTOR &&
	     syscall_argument(syscall, call.argument - 1) & MAP_ANONYMOUS))
		return KT_NAME_NONE;
	if (call.operand == KT_POLLED_DESCRIPTORS &&
	    !read_polled(syscall_argument(syscall, 0), &descriptor))
		return KT_NAME_UNREADABLE;
	if (has_address && syscall_argument(syscall, call.argument) &&
	    (socket = socket_of(file_of(descriptor))))
		return name_addressed(index, syscall, call, socket);
	return name_descriptor(index, descriptor, now_ns);
}

GLOBAL_FUNCTION long name_file_of_call(__u32 index, __s64 syscall, __u32 progress, __u64 now_ns)
{
	struct draft *draft = draft_at(index);
	struct kt_call call = call_at(syscall);
	__u64 id;

	if (!draft || call.operand == KT_NO_OPERAND || call.operand == KT_FUTEX)
		return KT_NAME_NONE;
	if (READ_ONCE(draft->is_in_use))
		return KT_NAME_UNKNOWN;
	WRITE_ONCE(draft->is_in_use, true);
	id = name_operand(index, draft, syscall, call, progress, now_ns);
	WRITE_ONCE(draft->is_in_use, false);
	return (long)id;
}

#endif
