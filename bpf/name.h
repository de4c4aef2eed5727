/* SPDX-License-Identifier: (MIT OR GPL-2.0) */
/* Gives each name an id, and sends it to the collector on first sight. */
#ifndef KTALLY_BPF_NAME_H
#define KTALLY_BPF_NAME_H

#include "state.h"

#define NAME_BLOCK (KT_BLOCK_WORDS * sizeof(__u64))

/* A dentry, in a mount. */
struct place {
	struct vfsmount *mount;
	struct dentry *dentry;
};

/* One for each kt_percpu: the name that is being put together. */
struct draft {
	__u64 is_in_use; /* by a task that was preempted, as Linux 7 allows */
	__u64 length;
	struct place at, root;
	struct kt_name_message message;
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct draft));
} drafts SEC(".maps");

SHARED_ARRAY(names, sizeof(struct kt_names));

static __always_inline struct draft *draft_at(__u32 index)
{
	return plan.needs_drafts ? bpf_map_lookup_elem(&drafts, &index) : NULL;
}

static __always_inline struct kt_names *name_caches(void)
{
	__u32 only = 0;

	return plan.needs_names ? bpf_map_lookup_elem(&names, &only) : NULL;
}

/* The collector reads these before any row, so it need not wake for each. */
static __always_inline bool send_quietly(void *message, __u64 size)
{
	bool is_filling =
		bpf_ringbuf_query(&messages, BPF_RB_AVAIL_DATA) > plan.message_ring_size / 4;

	return !bpf_ringbuf_output(&messages, message, size,
				   is_filling ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}

/* Appends a short text of the kernel's, with its NUL. Returns false if the draft is full. */
static __always_inline bool add_text(struct draft *draft, const void *text)
{
	__u64 length = draft->length;
	long size;

	keep_in_register(length);
	if (length >= KT_PATH_SIZE)
		return false;
	size = bpf_probe_read_kernel_str(&draft->message.text[length], KT_COMPONENT_SIZE, text);
	draft->length += size > 0 ? size : 0;
	return size > 0;
}

GLOBAL_FUNCTION long hash_name_block(__u32 index, __u64 word, __u64 hash)
{
	struct draft *draft = draft_at(index);

	if (!draft || word >= KT_NAME_BYTES / 8)
		return 0;
	for (int i = 0; i < KT_BLOCK_WORDS; i++)
		hash = kt_hash_text(hash, draft->message.words[word + i]);
	return (long)hash;
}

/* Returns the draft's id. */
GLOBAL_FUNCTION long finish_name(__u32 index, __u32 form, __u64 parent)
{
	struct kt_names *caches = name_caches();
	struct draft *draft = draft_at(index);
	__u64 id = kt_hash_word(parent, form), length, side, *sent;

	if (!draft || !caches)
		return KT_NAME_LOST;
	length = draft->length;
	keep_in_register(length);
	if (length > KT_NAME_BYTES)
		return KT_NAME_LOST;
	/* Plain stores would not be aligned. */
	bpf_probe_read_kernel(&draft->message.text[length], NAME_BLOCK, zeroes);
#pragma nounroll
	for (__u64 i = 0; i < KT_NAME_BYTES / 8 && 8 * i < READ_ONCE(draft->length);
	     i += KT_BLOCK_WORDS)
		id = hash_name_block(index, i, id);
	side = form == KT_FORM_SOCKET ? draft->message.socket.side : KT_NO_SIDE;
	id = KT_NAME_SENT | side << KT_NAME_SIDE_SHIFT | id >> (64 - KT_NAME_SIDE_SHIFT);

	sent = &caches->sent[id % KT_SENT_NAMES];
	if (READ_ONCE(*sent) == id || caches->are_full)
		return (long)id;
	draft->message.type = KT_MESSAGE_NAME;
	draft->message.form = form;
	draft->message.id = id;
	draft->message.parent = parent;
	length = READ_ONCE(draft->length) + __builtin_offsetof(struct kt_name_message, text);
	keep_in_register(length);
	if (length > sizeof(draft->message) || !send_quietly(&draft->message, length))
		return KT_NAME_LOST;
	WRITE_ONCE(*sent, id);
	return (long)id;
}

#endif
