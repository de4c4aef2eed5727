// SPDX-License-Identifier: MIT
/* From perf's records and the BPF programs' messages to changes of code and processes, in order. */
#include "internal.h"

#include <string.h>
#include <sys/sysmacros.h>

struct ksymbol_record {
	struct perf_event_header header;
	uint64_t address;
	uint32_t size;
	uint16_t type, flags;
	char name[];
};

/*
 * With sample_id_all, the time follows a record's own fields. It is not always last: older kernels,
 * such as 5.10 and 6.1, lengthen a ksymbol record for each other listener that got it first.
 */
uint64_t perf_record_time(const struct perf_event_header *record)
{
	size_t last = record->size / sizeof(uint64_t) - 1, word = last;

	if (record->type == PERF_RECORD_KSYMBOL)
		word = (sizeof(struct ksymbol_record) +
			strlen(((const struct ksymbol_record *)record)->name)) /
			       sizeof(uint64_t) +
		       1;
	return ((const uint64_t *)record)[MIN(word, last)];
}

/* BPF programs and trampolines, and the pages where ftrace and kprobes put their code. */
static void note_ksymbol(struct change_queue *changes, const struct perf_event_header *header)
{
	const struct ksymbol_record *record = (const void *)header;
	struct symbol *symbol = ARENA_NEW(&changes->code_arena, struct symbol);
	struct code_event event = {
		.change = record->flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER ? CODE_UNLOADED :
										 CODE_LOADED,
		.time_ns = perf_record_time(header),
		.image = { .kind = IMAGE_GENERATED, .name = "bpf" },
		.start = record->address,
		.size = record->size,
		.symbols = symbol,
		.symbol_count = 1,
		.has_all_symbols = true,
	};

	*symbol = (struct symbol){ .address = record->address, .size = record->size, .type = 't' };
	symbol->name = arena_text(&changes->code_arena, record->name, strlen(record->name));
	if (record->type != PERF_RECORD_KSYMBOL_TYPE_BPF)
		event.image.name = text_starts(symbol->name, "ftrace") ? "__builtin__ftrace" :
									 "__builtin__kprobes";
	vec_push(&changes->code, event);
}

struct mmap2_record {
	struct perf_event_header header;
	uint32_t pid, tid;
	uint64_t start, size, offset;
	uint32_t major, minor;
	uint64_t inode, generation;
	uint32_t protection, flags;
	char path[];
};

struct task_record {
	struct perf_event_header header;
	uint32_t pid, parent, tid;
};

static struct user_mapping mapping_of(const struct mmap2_record *record, struct arena *arena)
{
	return (struct user_mapping){
		.start = record->start,
		.end = record->start + record->size,
		.offset = record->offset,
		.device = makedev(record->major, record->minor),
		.inode = record->inode,
		.path = arena_text(arena, record->path, strlen(record->path)),
	};
}

void changes_note_record(struct change_queue *changes, const struct perf_event_header *record)
{
	const struct task_record *task = (const void *)record; /* they all begin with the pid */
	struct process_event event = { .time_ns = perf_record_time(record), .pid = (int)task->pid };

	if (record->type == PERF_RECORD_MMAP2) {
		event.change = PROCESS_MAPPED;
		event.mapping = mapping_of((const void *)record, &changes->process_arena);
	} else if (record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC) {
		event.change = PROCESS_EXECUTED;
	} else if (record->type == PERF_RECORD_FORK && task->pid == task->tid) {
		event.change = PROCESS_FORKED;
		event.parent = (int)task->parent;
	} else if (record->type == PERF_RECORD_EXIT && task->pid == task->tid) {
		event.change = PROCESS_EXITING;
	} else {
		if (record->type == PERF_RECORD_KSYMBOL)
			note_ksymbol(changes, record);
		return;
	}
	if (event.pid > 0) /* or else it is outside our pid namespace */
		vec_push(&changes->processes, event);
}

void changes_note_symbol(struct change_queue *changes, const struct kt_symbol_message *message,
			 size_t size)
{
	size_t length = strnlen(message->name, size - offsetof(struct kt_symbol_message, name));
	struct pending_symbol pending = {
		.module = message->module,
		.symbol = { .address = message->address,
			    .size = message->size,
			    .type = message->letter },
	};

	pending.symbol.name = arena_text(&changes->code_arena, message->name, length);
	vec_push(&changes->symbols, pending);
}

/* A module's symbols come before its own message. Two can load at once, and interleave theirs. */
static void take_symbols(struct change_queue *changes, uint64_t module, struct code_event *event)
{
	struct symbol *symbols =
		arena_alloc(&changes->code_arena, changes->symbols.len * sizeof(*symbols));
	size_t left = 0;

	event->symbols = symbols;
	vec_for_each(pending, &changes->symbols) {
		if (pending->module == module)
			symbols[event->symbol_count++] = pending->symbol;
		else
			changes->symbols.at[left++] = *pending;
	}
	changes->symbols.len = left;
}

void changes_note_module(struct change_queue *changes, const struct kt_module_message *message)
{
	struct code_event event = {
		.change = message->type == KT_MESSAGE_MODULE_LOAD ? CODE_LOADED : CODE_UNLOADED,
		.time_ns = message->time_ns,
		.image.kind = IMAGE_MODULE,
		.start = message->text.start,
		.size = message->text.size,
		.has_all_symbols = message->symbols_end == KT_SYMBOLS_ALL_SENT,
	};

	event.image.name = arena_text(&changes->code_arena, message->name,
				      strnlen(message->name, sizeof(message->name)));
	for (size_t i = 0; i < KT_NOTES && !event.image.build_id; i++)
		event.image.build_id =
			build_id_in_notes(message->notes[i], KT_NOTE_SIZE, &changes->code_arena);
	take_symbols(changes, message->module, &event);
	vec_push(&changes->code, event);

	event.start = message->init.start;
	event.size = message->init.size;
	event.is_init = true;
	if (event.start && event.size)
		vec_push(&changes->code, event);
}

static int earlier_code_first(const void *first, const void *second)
{
	const struct code_event *a = first, *b = second;

	ORDER_BY(COMPARE(a->time_ns, b->time_ns));
	return COMPARE(a->is_init, b->is_init);
}

static int earlier_process_first(const void *first, const void *second)
{
	const struct process_event *a = first, *b = second;

	ORDER_BY(COMPARE(a->time_ns, b->time_ns));
	return COMPARE(a->change, b->change);
}

void changes_deliver(struct change_queue *changes, const struct collect_sink *sink)
{
	vec_sort(&changes->processes, earlier_process_first);
	vec_for_each(event, &changes->processes)
		sink->process(sink->context, event);
	changes->processes.len = 0;
	arena_release(&changes->process_arena);

	vec_sort(&changes->code, earlier_code_first);
	vec_for_each(event, &changes->code)
		sink->code(sink->context, event);
	changes->code.len = 0;
	if (!changes->symbols.len)
		arena_release(&changes->code_arena);
}

void change_queue_release(struct change_queue *changes)
{
	vec_release(&changes->code);
	vec_release(&changes->processes);
	vec_release(&changes->symbols);
	arena_release(&changes->code_arena);
	arena_release(&changes->process_arena);
}
