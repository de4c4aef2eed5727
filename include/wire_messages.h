/* SPDX-License-Identifier: MIT */
/* What the BPF programs send to the collector through the ring buffer. */
#ifndef KTALLY_WIRE_MESSAGES_H
#define KTALLY_WIRE_MESSAGES_H

#include "names.h"

enum kt_message_type {
	KT_MESSAGE_FILLING,
	KT_MESSAGE_RECORD, /* a kt_record, up to the end of its key */
	KT_MESSAGE_SYMBOL,
	KT_MESSAGE_MODULE_LOAD,
	KT_MESSAGE_MODULE_FREE,
	KT_MESSAGE_NAME,
	KT_MESSAGE_OUTCOME,
};

struct kt_message {
	__u32 type;
};

struct kt_symbol_message {
	__u32 type;
	char letter; /* nm's */
	char unused[3];
	__u64 module, address, size;
	char name[256]; /* sent only up to its end */
};

enum kt_symbols_end {
	KT_SYMBOLS_ALL_SENT = 1,
	KT_SYMBOLS_CUT_SHORT,
};

#define KT_NOTES 4
#define KT_NOTE_SIZE 64

/* Follows the module's symbols. */
struct kt_module_message {
	__u32 type;
	__u32 symbols_end;
	__u64 module, time_ns;
	struct kt_range {
		__u64 start, size;
	} text, init;
	char name[56];
	char notes[KT_NOTES][KT_NOTE_SIZE];
};

#endif
