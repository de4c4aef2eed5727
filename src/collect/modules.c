// SPDX-License-Identifier: MIT
/* Puts the BPF program's messages about a module back together. Its symbols come first. */
#include "internal.h"

#include <string.h>

void modules_note_symbol(struct collector *collector, const struct kt_symbol_message *message,
			 size_t size)
{
	size_t length = strnlen(message->name, size - offsetof(struct kt_symbol_message, name));
	struct pending_symbol pending = {
		.module = message->module,
		.symbol = { .address = message->address,
			    .size = message->size,
			    .type = message->letter },
	};

	pending.symbol.name = arena_text(&collector->news.arena, message->name, length);
	vec_push(&collector->news.symbols, pending);
}

/* Two modules can load at once, with their symbols interleaved. */
static void take_symbols(struct news *news, uint64_t module, struct code_event *event)
{
	struct symbol *symbols = arena_alloc(&news->arena, news->symbols.len * sizeof(*symbols));
	size_t left = 0;

	event->symbols = symbols;
	vec_for_each(pending, &news->symbols) {
		if (pending->module == module)
			symbols[event->symbol_count++] = pending->symbol;
		else
			news->symbols.at[left++] = *pending;
	}
	news->symbols.len = left;
}

void modules_note_change(struct collector *collector, const struct kt_module_message *message)
{
	struct news *news = &collector->news;
	struct code_event event = {
		.change = message->type == KT_MESSAGE_MODULE_LOAD ? CODE_LOADED : CODE_UNLOADED,
		.time_ns = message->time_ns,
		.image.kind = IMAGE_MODULE,
		.start = message->text.start,
		.size = message->text.size,
		.has_all_symbols = message->symbols_end == KT_SYMBOLS_ALL_SENT,
	};

	event.image.name = arena_text(&news->arena, message->name,
				      strnlen(message->name, sizeof(message->name)));
	for (size_t i = 0; i < KT_NOTES && !event.image.build_id; i++)
		event.image.build_id =
			build_id_in_notes(message->notes[i], KT_NOTE_SIZE, &news->arena);
	take_symbols(news, message->module, &event);
	vec_push(&news->events, event);

	event.start = message->init.start;
	event.size = message->init.size;
	event.is_init = true;
	if (event.start && event.size)
		vec_push(&news->events, event);
}
