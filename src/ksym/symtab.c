// SPDX-License-Identifier: MIT
/* A sorted table of code symbols, made from a list that gives neither order nor sizes. */
#include "internal.h"

#include <string.h>

#define LARGEST_MODULE_FUNCTION (64 << 10)

static bool is_code(const struct symbol *symbol)
{
	return symbol->type && strchr("tTwW", symbol->type);
}

static bool is_weak(const struct symbol *symbol)
{
	return symbol->type == 'w' || symbol->type == 'W';
}

/* Assemblers' labels, which mark places inside functions. */
static bool is_label(const char *name)
{
	return name[0] == '$' || !strncmp(name, ".L", 2) || !strncmp(name, "L0", 2);
}

static bool ends_text(const char *name)
{
	return !strcmp(name, "_etext") || !strcmp(name, "_einittext");
}

/* Names that the linker or the module loader gives to a place that has a better one. */
static bool is_generic(const char *name)
{
	static const char *const names[] = { "_text",	    "_stext",	      "_sinittext",
					     "init_module", "cleanup_module", NULL };

	return text_is_one_of(name, names) ||
	       (text_starts(name, "__") &&
		(text_ends(name, "_start") || text_ends(name, "_end") ||
		 text_starts(name, "__start_") || text_starts(name, "__stop_")));
}

void symtab_add(struct symtab *symtab, const struct symbol *symbol)
{
	const char *last_module =
		symtab->symbols.len ? symtab->symbols.at[symtab->symbols.len - 1].module : NULL;
	struct symbol own = *symbol;

	if (is_label(symbol->name))
		return;
	own.name = arena_text(&symtab->arena, symbol->name, strlen(symbol->name));
	if (!text_compare(symbol->module, last_module))
		own.module = last_module;
	else if (symbol->module)
		own.module = arena_text(&symtab->arena, symbol->module, strlen(symbol->module));
	vec_push(&symtab->symbols, own);
}

/* Among aliases the best comes first, by the kernel's own preferences and then by spelling. */
static int compare_aliases(const void *first, const void *second)
{
	const struct symbol *a = first, *b = second;

	ORDER_BY(COMPARE(ends_text(b->name), ends_text(a->name)));
	ORDER_BY(COMPARE(is_code(b), is_code(a)));
	ORDER_BY(COMPARE(is_weak(a), is_weak(b)));
	ORDER_BY(COMPARE(is_generic(a->name), is_generic(b->name)));
	ORDER_BY(COMPARE(strspn(a->name, "_"), strspn(b->name, "_")));
	return strcmp(a->name, b->name);
}

/*
 * A function runs up to the next symbol, except at the end of a piece of text: what follows there
 * may be other code that has no symbols, so only the rest of the page is certain.
 */
static uint64_t infer_size(const struct symbol *symbol, const struct symbol *next)
{
	uint64_t rest_of_page = SMALLEST_PAGE - symbol->address % SMALLEST_PAGE;
	uint64_t distance = next ? next->address - symbol->address : UINT64_MAX;
	bool same_owner = next && !text_compare(symbol->module, next->module);
	uint64_t reach = rest_of_page + SMALLEST_PAGE;

	if (same_owner && !symbol->module)
		reach = UINT32_MAX;
	else if (same_owner && is_code(next) && strcmp(symbol->module, "bpf") != 0)
		reach = LARGEST_MODULE_FUNCTION;
	return same_owner && distance <= reach ? distance : MIN(distance, rest_of_page);
}

void symtab_finish(struct symtab *symtab)
{
	struct symbol *all = symtab->symbols.at;
	size_t count = symtab->symbols.len, kept = 0, next;
	bool is_past_text = false;

	vec_sort_by(&symtab->symbols, address);
	for (size_t i = 0; i < count; i = next) {
		struct symbol symbol = all[i];

		for (next = i; next < count && all[next].address == symbol.address; next++) {
			if (next > i && compare_aliases(&all[next], &symbol) < 0)
				symbol = all[next];
			if (is_past_text && !strcmp(all[next].name, "_sinittext"))
				is_past_text = false;
		}
		if (!symbol.module && !is_past_text && ends_text(symbol.name))
			is_past_text = true;
		if (!is_code(&symbol) || (!symbol.module && is_past_text))
			continue;
		symbol.size = symbol.size ?: infer_size(&symbol, next < count ? &all[next] : NULL);
		for (size_t alias = i; next - i > 1 && alias < next; alias++)
			vec_push(&symtab->aliases, all[alias])->size = symbol.size;
		all[kept++] = symbol;
	}
	symtab->symbols.len = kept;
}

struct symbol *symtab_below(const struct symtab *symtab, uint64_t address)
{
	size_t count = vec_count_up_to(&symtab->symbols, address, address);

	return count ? &symtab->symbols.at[count - 1] : NULL;
}

const struct symbol *symtab_find(const struct symtab *symtab, uint64_t address)
{
	const struct symbol *below = symtab_below(symtab, address);

	return below && symbol_holds(below, address) ? below : NULL;
}

void symtab_release(struct symtab *symtab)
{
	vec_release(&symtab->symbols);
	vec_release(&symtab->aliases);
	arena_release(&symtab->arena);
}

void frame_set_symbol(struct frame *frame, const struct symbol *symbol)
{
	frame->function = symbol->name;
	frame->offset = frame->address - symbol->address;
	frame->size = symbol->size;
	frame->flags |= FRAME_HAS_OFFSET;
}
