/* SPDX-License-Identifier: (MIT OR GPL-2.0) */
/* Strings that are made: from memory, from a file's path, from a number, or from another's letters. */
#ifndef KTALLY_BPF_STRING_SOURCES_H
#define KTALLY_BPF_STRING_SOURCES_H

#include "file.h"
#include "string.h"

#define DEEPEST_PATH 128 /* in folders and mounts */
#define DECIMAL_DIGITS 20

static __always_inline long task_name(__u64 to)
{
	__u64 *words = words_at(to);

	if (words)
		subject_comm(words);
	return (long)to;
}

GLOBAL_FUNCTION long read_string(__u32 index, __u64 to, __u64 address, __u64 most, int is_users)
{
	struct kt_percpu *percpu = percpu_at(index);
	void *from = (void *)address;
	__u8 *bytes = bytes_at(to);
	long size = -1;

	if (!(USES(KT_OP_READ_STRING) | USES(KT_OP_READ_USER_STRING)) || !percpu || !bytes)
		return 0;
	if (!is_users && is_copy(address)) {
		__s64 rest = rest_of_copy(percpu, index, address);

		from = rest < 0 ? NULL : inside_copy(address);
		most = most < (__u64)rest ? most : (__u64)rest;
	}
	keep_in_register(most);
	if (most > plan.geometry.string_size)
		most = plan.geometry.string_size;
	if (!is_users)
		size = bpf_probe_read_kernel_str(bytes, most + 1, from);
	else if (plan.can_read_user)
		size = bpf_probe_read_user_str(bytes, most + 1, from);
	if (size < 1)
		return fail(percpu, is_users ? KT_BAD_USER_ADDRESS : KT_BAD_ADDRESS, address);
	return finish_string(to, size - 1);
}

GLOBAL_FUNCTION long read_arguments(__u32 index, __u64 to, __u64 address, __u64 size)
{
	struct kt_percpu *percpu = percpu_at(index);
	__u64 *words = words_at(to);

	if (!USES(KT_OP_READ_ARGUMENTS) || !percpu || !words)
		return 0;
	keep_in_register(size);
	if (size > plan.geometry.string_size)
		size = plan.geometry.string_size;
	if (!plan.can_read_user || bpf_probe_read_user(words, size, (void *)address))
		return fail(percpu, KT_BAD_USER_ADDRESS, address);
#pragma nounroll
	for (__u64 i = 0; i < plan.geometry.string_words; i++)
		words[i] |= zero_bytes(words[i]) >> 2;
	return finish_string(to, size);
}

/* The draft's length is where its text begins: the path grows backward from KT_PATH_SIZE. */
GLOBAL_FUNCTION int prepend_component(__u32 index)
{
	struct draft *draft = USES(KT_OP_PATH) ? draft_at(index) : NULL;
	struct dentry *dentry = NULL;
	__u64 length, start;
	int progress;

	if (!draft)
		return CUT_SHORT;
	progress = climb(draft, &dentry);
	if (!dentry)
		return progress;
	length = (__u8)(BPF_CORE_READ(dentry, d_name.hash_len) >> 32);
	start = draft->length - length - 1;
	keep_in_register(start);
	if (start >= KT_PATH_SIZE)
		return CUT_SHORT;
	draft->message.text[start] = '/';
	bpf_probe_read_kernel(&draft->message.text[start + 1], length,
			      BPF_CORE_READ(dentry, d_name.name));
	draft->length = start;
	return CLIMBING;
}

/* A path that does not reach a root has no slash in front. */
GLOBAL_FUNCTION long path_string(__u32 index, __u64 to, __u64 path)
{
	struct draft *draft = USES(KT_OP_PATH) ? draft_at(index) : NULL;
	struct kt_percpu *percpu = percpu_at(index);
	int progress = CLIMBING;
	__u8 *bytes = bytes_at(to);
	__u64 start;

	if (!draft || !percpu || !bytes)
		return 0;
	draft->at = read_place((struct path *)path);
	if (!draft->at.dentry)
		return fail(percpu, KT_BAD_ADDRESS, path);
	draft->root = subject_root();
	draft->length = KT_PATH_SIZE;
	draft->message.text[KT_PATH_SIZE - 1] = '/';
	draft->message.text[KT_PATH_SIZE] = '\0';
#pragma nounroll
	for (int i = 0; i < DEEPEST_PATH && progress == CLIMBING; i++)
		progress = prepend_component(index);
	start = draft->length < KT_PATH_SIZE ? draft->length : KT_PATH_SIZE - 1;
	start += progress != AT_ROOT;
	keep_in_register(start);
	if (start > KT_PATH_SIZE)
		return 0;
	return finish_string(to, bpf_probe_read_kernel_str(bytes, plan.geometry.string_size + 1,
							   &draft->message.text[start]) -
					 1);
}

/* The digits are written from the last, past where the string will be, and then moved. */
GLOBAL_FUNCTION long decimal(__u64 to, __s64 number)
{
	__u64 size = number < 0 ? -(__u64)number : (__u64)number, start = DECIMAL_DIGITS;
	__u8 *bytes = bytes_at(to), *sign;

	if (!USES(KT_OP_DECIMAL) || !bytes)
		return 0;
#pragma nounroll
	do {
		bytes[--start] = '0' + size % 10;
		size /= 10;
	} while (size && start > 1);
	sign = bytes_at(to + start - 1);
	if (sign)
		*sign = '-';
	return slice(to, to, (__s64)start - (number < 0), DECIMAL_DIGITS);
}

GLOBAL_FUNCTION long change_case(__u64 to, __u64 string, __u64 first)
{
	__u64 *from = words_at(string), *words = words_at(to);

	if (!USES(KT_OP_CHANGE_CASE) || !from || !words)
		return 0;
#pragma nounroll
	for (__u64 i = 0; i < plan.geometry.string_words; i++) {
		/* A sum carries into its byte's high bit from some letter on. */
		__u64 word = from[i], low = word & ~HIGH_BITS;
		__u64 from_first = low + (0x80 - first) * LOW_BITS;
		__u64 past_last = low + (0x80 - first - 26) * LOW_BITS;

		words[i] = word ^ (from_first & ~past_last & ~word & HIGH_BITS) >> 2;
	}
	return (long)to;
}

#endif
