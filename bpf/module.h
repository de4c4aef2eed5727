/* SPDX-License-Identifier: (MIT OR GPL-2.0) */
/*
 * Modules that come and go. By the time user space could look, a module may be gone and another in
 * its place, so each is described from here: its addresses, build id and code symbols.
 */
#ifndef KTALLY_BPF_MODULE_H
#define KTALLY_BPF_MODULE_H

#include "state.h"

#define STRIDE 16 /* four nested loops of this many turns reach 65536 symbols */

struct elf_symbol {
	__u32 name;
	__u8 info, other;
	__u16 section;
	__u64 value, size;
};

static __always_inline void read_range(struct kt_range *range, struct module___6_4 *module,
				       __u64 index)
{
	struct module_memory *memory = (void *)module +
				       bpf_core_field_offset(struct module___6_4, mem) +
				       index * bpf_core_type_size(struct module_memory);

	range->start = (__u64)BPF_CORE_READ(memory, base);
	range->size = BPF_CORE_READ(memory, size);
}

static __always_inline void read_ranges(struct kt_module_message *message, struct module *module)
{
	if (bpf_core_field_exists(module->core_layout)) {
		message->text.start = (__u64)BPF_CORE_READ(module, core_layout.base);
		message->text.size = BPF_CORE_READ(module, core_layout.text_size);
		message->init.start = (__u64)BPF_CORE_READ(module, init_layout.base);
		message->init.size = BPF_CORE_READ(module, init_layout.text_size);
	} else {
		read_range(&message->text, (void *)module,
			   bpf_core_enum_value(enum mod_mem_type, MOD_TEXT));
		read_range(&message->init, (void *)module,
			   bpf_core_enum_value(enum mod_mem_type, MOD_INIT_TEXT));
	}
}

/* The note sections, as /sys/module/NAME/notes would show them. */
static __always_inline void read_notes(struct kt_module_message *message, struct module *module)
{
	struct module_notes_attrs *notes = BPF_CORE_READ(module, notes_attrs);
	__u32 count = KT_NOTES;

	if (bpf_core_field_exists(notes->notes))
		count = BPF_CORE_READ(notes, notes);
	for (__u64 i = 0; notes && i < KT_NOTES && i < count; i++) {
		struct bin_attribute *file =
			(void *)notes + bpf_core_field_offset(struct module_notes_attrs, attrs) +
			i * bpf_core_type_size(struct bin_attribute);

		bpf_probe_read_kernel(message->notes[i], KT_NOTE_SIZE,
				      BPF_CORE_READ(file, private));
	}
}

/* These return 0 to go on, or a kt_symbols_end. */
GLOBAL_FUNCTION int send_symbol(__u64 module, __u32 index)
{
	struct kt_symbol_message message = { .type = KT_MESSAGE_SYMBOL, .module = module };
	struct mod_kallsyms *table;
	struct elf_symbol symbol;
	__u64 length;

	if (!plan.can_read_kernel)
		return KT_SYMBOLS_CUT_SHORT;
	table = BPF_CORE_READ((struct module *)module, kallsyms);
	if (index >= BPF_CORE_READ(table, num_symtab))
		return KT_SYMBOLS_ALL_SENT;
	/* Leave room for the messages that must not be lost. */
	if (bpf_ringbuf_query(&messages, BPF_RB_AVAIL_DATA) > plan.message_ring_size / 4 * 3)
		return KT_SYMBOLS_CUT_SHORT;
	bpf_probe_read_kernel(&message.letter, 1, BPF_CORE_READ(table, typetab) + index);
	if ((message.letter | 0x20) != 't' && (message.letter | 0x20) != 'w')
		return 0;

	bpf_probe_read_kernel(&symbol, sizeof(symbol),
			      (struct elf_symbol *)BPF_CORE_READ(table, symtab) + index);
	message.address = symbol.value;
	message.size = symbol.size;
	length = bpf_probe_read_kernel_str(message.name, sizeof(message.name),
					   BPF_CORE_READ(table, strtab) + symbol.name);
	keep_in_register(length);
	if (length <= 1 || length > sizeof(message.name))
		return 0;
	length += __builtin_offsetof(struct kt_symbol_message, name);
	return bpf_ringbuf_output(&messages, &message, length, 0) ? KT_SYMBOLS_CUT_SHORT : 0;
}

#define SEND_MANY(name, send_fewer, fewer)                             \
	GLOBAL_FUNCTION int name(__u64 module, __u32 first)            \
	{                                                              \
		int end = 0;                                           \
                                                                       \
		for (__u32 i = 0; i < STRIDE && !end; i++)             \
			end = send_fewer(module, first + i * (fewer)); \
		return end;                                            \
	}

SEND_MANY(send_16_symbols, send_symbol, 1)
SEND_MANY(send_256_symbols, send_16_symbols, 16)
SEND_MANY(send_4096_symbols, send_256_symbols, 256)
SEND_MANY(send_65536_symbols, send_4096_symbols, 4096)

GLOBAL_FUNCTION int send_module(__u64 address, __u32 type, __u32 symbols_end)
{
	struct module *module = (struct module *)address;
	struct kt_module_message *message;

	if (!plan.can_read_kernel)
		return -1;
	message = bpf_ringbuf_reserve(&messages, sizeof(*message), 0);
	if (!message)
		return -1;
	*message = (struct kt_module_message){ .type = type, .module = address };
	message->symbols_end = symbols_end;
	message->time_ns = bpf_ktime_get_ns();
	BPF_CORE_READ_STR_INTO(&message->name, module, name);
	read_ranges(message, module);
	read_notes(message, module);
	bpf_ringbuf_submit(message, 0);
	return 0;
}

/*
 * One program serves both tracepoints, as loading it twice would slow start-up. At module_load the
 * module is COMING and its init has yet to run; at module_free its memory is still there.
 */
SEC("raw_tp")
int follow_module(struct bpf_raw_tracepoint_args *ctx)
{
	struct module *module = (struct module *)ctx->args[0];
	__u32 type;

	/* Samples from now on get new rows, so no row spans the change. */
	__sync_fetch_and_add(&shared.code_epoch, 1);
	if (plan.can_read_kernel) {
		type = BPF_CORE_READ(module, state) == MODULE_STATE_COMING ?
			       KT_MESSAGE_MODULE_LOAD :
			       KT_MESSAGE_MODULE_FREE;
		if (!send_module((__u64)module, type, send_65536_symbols((__u64)module, 0)))
			return 0;
	}
	shared.unreported_change_ns = bpf_ktime_get_ns();
	return 0;
}

#endif
