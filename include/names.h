/* SPDX-License-Identifier: MIT */
/*
 * What a task acts on: files, regions of memory and locks, as the BPF programs and the collector
 * both speak of them. A key holds a name's id, and the name itself is sent on first sight.
 */
#ifndef KTALLY_NAMES_H
#define KTALLY_NAMES_H

#include "unwind.h"

/* Any other id is a hash of its name, with KT_NAME_SENT set. */
enum kt_fixed_name {
	KT_NAME_NONE,
	KT_NAME_UNKNOWN,
	KT_NAME_UNREADABLE,
	KT_NAME_CLOSED,
	KT_NAME_HEAP,
	KT_NAME_STACK,
	KT_NAME_ANON,
	KT_NAME_KERNEL,
	KT_NAME_LOST, /* there was no room to send it */
};

#define KT_NAME_SENT (1ULL << 63)
#define KT_NAME_SIDE_SHIFT 61 /* the two bits below that are a kt_side */
#define KT_PATH_SIZE 4096 /* the kernel's PATH_MAX */
#define KT_COMPONENT_SIZE 256
#define KT_NAME_BYTES (KT_PATH_SIZE + KT_COMPONENT_SIZE)

/* What the bytes of a name are. Each text ends in a NUL. */
enum kt_name_form {
	KT_FORM_COMPONENTS, /* of a whole path, the last one first */
	KT_FORM_CUT_COMPONENTS,
	KT_FORM_ARGUMENT, /* a path as a task gave it; `parent` is where a relative one starts */
	KT_FORM_CUT_ARGUMENT,
	KT_FORM_PATHLESS, /* the file's own name, and then its file system's */
	KT_FORM_SOCKET, /* a kt_socket */
};

/* Which end of a connection a socket is. */
enum kt_side {
	KT_NO_SIDE,
	KT_CLIENT,
	KT_SERVER,
	KT_SIDE_MASK,
};

struct kt_socket {
	__u16 family, protocol, type;
	__u16 port; /* big-endian; 0 if the socket has no address worth showing */
	__u8 address[111]; /* an IP address, or a unix socket's path */
	__u8 side;
};

struct kt_name_message {
	__u32 type, form;
	__u64 id, parent;
	union {
		struct kt_socket socket;
		char text[KT_NAME_BYTES + 64]; /* sent only up to its end */
		__u64 words[KT_NAME_BYTES / 8 + 8];
	};
};

#define KT_SENT_NAMES 32768
#define KT_KNOWN_FILES 4096

/* Both are caches: a name that is evicted is worked out and sent again. */
struct kt_names {
	__u64 are_full; /* set by the collector, which would drop a new one */
	__u64 sent[KT_SENT_NAMES];
	struct kt_known_file {
		__u64 check; /* its identity ^ id, so that no lock is needed */
		__u64 id;
	} files[KT_KNOWN_FILES];
};

/* ---- System calls ---- */

/* What one of a call's arguments is. */
enum kt_operand {
	KT_NO_OPERAND,
	KT_DESCRIPTOR,
	KT_CLOSED_DESCRIPTOR, /* it means nothing once the call has begun */
	KT_MAPPED_DESCRIPTOR, /* mmap()'s flags come before it */
	KT_POLLED_DESCRIPTORS,
	KT_SOCKET_ADDRESS, /* for the socket in the first argument; its size follows */
	KT_SERVER_ADDRESS, /* the same, and it makes that socket a client */
	KT_FUTEX,
	KT_PATH,
	KT_PROGRAM, /* a path that is gone if the call succeeds */
	KT_PATH_AT, /* these two follow the descriptor of a folder */
	KT_PROGRAM_AT,
};

struct kt_call {
	__u8 operand, argument;
};

/*
 * An outcome is an errno, 0 for success, or KT_NO_CALL. Until the call returns it is a ticket: any
 * larger number, which a kt_outcome_message then explains.
 */
#define KT_LARGEST_ERRNO 4095
#define KT_NO_CALL (KT_LARGEST_ERRNO + 1)
#define KT_NO_TICKET (KT_NO_CALL + 1) /* none will */

struct kt_outcome_message {
	__u32 type, error;
	__u64 ticket;
};

/* ---- Locks ---- */

enum kt_lock_kind {
	KT_NO_LOCK,
	KT_FUTEX_MUTEX,
	KT_FUTEX_CONDITION, /* or any other wait that is not for a lock, such as a join */
	KT_FUTEX_WAKE,
	KT_MMAP_LOCK,
	KT_SIGNAL_LOCK,
	KT_RUN_QUEUE_LOCK,
	KT_KERNEL_LOCK = 256, /* plus the flags of the tracepoint contention_begin */
};

enum kt_contention_flag {
	KT_LOCK_SPINS = 1 << 0,
	KT_LOCK_READ = 1 << 1,
	KT_LOCK_WRITE = 1 << 2,
	KT_LOCK_RT = 1 << 3,
	KT_LOCK_PER_CPU = 1 << 4,
	KT_LOCK_MUTEX = 1 << 5,
};

#endif
