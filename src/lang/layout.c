// SPDX-License-Identifier: MIT
/* Gives out places: to variables, to constants, and to what a statement holds for a moment. */
#include "internal.h"

#include <string.h>

#define DEFAULT_ELEMENTS 16384
#define MOST_ELEMENTS (1 << 20)

/* Adds zeroed words to the query's memory, and returns their offset. */
static int64_t add_words(struct script *script, size_t count)
{
	struct buffer *memory = &script->query->storage.memory;
	size_t offset = memory->len;

	while (count--)
		buffer_add(memory, &(uint64_t){ 0 }, sizeof(uint64_t));
	return (int64_t)offset;
}

struct wanted_text {
	const struct buffer *memory;
	const char *text;
};

static bool is_text(const void *offset, const void *key)
{
	const struct wanted_text *wanted = key;

	return !strcmp(wanted->memory->text + (uintptr_t)offset, wanted->text);
}

/* Each is there once, so two are equal only if their offsets are. */
int64_t layout_constant(struct script *script, const char *text)
{
	struct buffer *memory = &script->query->storage.memory;
	AUTO_FREE char *cut =
		text_copy_part(text, strnlen(text, script->settings.strsize ?: SIZE_MAX));
	int64_t offset = (intptr_t)hashset_find(&script->layout.constants, hash_text(cut), is_text,
						&(struct wanted_text){ memory, cut });

	if (offset || !*cut)
		return offset;
	offset = add_words(script, strlen(cut) / sizeof(uint64_t) + 1);
	memcpy(memory->text + offset, cut, strlen(cut));
	hashset_add(&script->layout.constants, hash_text(cut), (void *)offset);
	return offset;
}

struct wanted_table {
	const struct buffer *memory;
	const uint64_t *words;
	size_t size;
};

static bool is_table(const void *offset, const void *key)
{
	const struct wanted_table *wanted = key;

	return (uintptr_t)offset + wanted->size <= wanted->memory->len &&
	       !memcmp(wanted->memory->text + (uintptr_t)offset, wanted->words, wanted->size);
}

/* Each is there once too, so that a clause can tell that it looks the same thing up again. */
int64_t layout_table(struct script *script, const uint64_t *words, size_t count)
{
	struct buffer *memory = &script->query->storage.memory;
	struct wanted_table wanted = { memory, words, count * sizeof(*words) };
	uint64_t hash = hash_bytes(words, wanted.size);
	int64_t offset = (intptr_t)hashset_find(&script->layout.tables, hash, is_table, &wanted);

	if (offset)
		return offset;
	offset = (int64_t)memory->len;
	buffer_add(memory, words, wanted.size);
	hashset_add(&script->layout.tables, hash, (void *)offset);
	return offset;
}

int64_t layout_scratch(struct script *script, size_t words)
{
	size_t offset = script->query->storage.scratch_size;

	script->query->storage.scratch_size += words * sizeof(uint64_t);
	return (int64_t)offset;
}

int64_t layout_temporary(struct lowering *lowering)
{
	number_list *temporaries = &lowering->script->layout.temporaries;

	if (lowering->temporaries == temporaries->len)
		vec_push(temporaries,
			 layout_scratch(lowering->script,
					storage_string_words(&lowering->query->storage)));
	return (int64_t)temporaries->at[lowering->temporaries++];
}

const struct expr *layout_keep(struct lowering *lowering, const struct expr *value,
			       const struct expr **before)
{
	struct query *query = lowering->query;
	unsigned int slot = NAMED_LOCALS + lowering->locals;

	if (value->op <= KT_OP_CONSTANT || value->op == KT_OP_TASK ||
	    (value->op == KT_OP_CLAUSE_LOCAL && value->value >= NAMED_LOCALS))
		return value;
	if (slot == KT_CLAUSE_LOCALS)
		refuse(lowering->script, lowering->enabling->at, SIMPLIFY,
		       "a statement holds too many values at once");
	lowering->locals++;
	*before = fold_sequence(query, *before,
				expr_unary(query, KT_OP_SET_CLAUSE_LOCAL, slot, value));
	return expr_leaf(query, KT_OP_CLAUSE_LOCAL, slot);
}

unsigned int variable_words(const struct script *script, const struct variable *variable)
{
	if (!type_is_copied(variable->type))
		return 1;
	return variable->type.is_short ? KT_COMM_SIZE / 8 :
					 storage_string_words(&script->query->storage);
}

static void place_array(struct script *script, struct variable *array)
{
	struct storage *storage = &script->query->storage;
	size_t size;

	storage->has_string_elements |= type_is_copied(array->type);
	size = sizeof(uint64_t) *
	       (1 + (storage->has_string_elements ? storage_string_words(storage) : 1));
	storage->elements = MIN(script->settings.dynvarsize / size, MOST_ELEMENTS);
	if (!script->settings.dynvarsize)
		storage->elements = DEFAULT_ELEMENTS;
	if (!storage->elements)
		refuse(script, array->at, "Raise it.",
		       "an element takes %zu bytes, which is more than dynvarsize", size);
}

static void place_in_thread(struct script *script, struct variable *variable)
{
	struct storage *storage = &script->query->storage;

	variable->slot = storage->thread_words;
	storage->thread_words += variable_words(script, variable);
	if (storage->thread_words > KT_THREAD_WORDS)
		refuse(script, variable->at, "Lower strsize, or use one of them again.",
		       "self-> variables take more than %zu bytes",
		       KT_THREAD_WORDS * sizeof(uint64_t));
}

void layout_begin(struct script *script)
{
	unsigned int arrays = 0, globals = 0, locals = 0;

	add_words(script, NOT_NULL_EMPTY / sizeof(uint64_t) + 1);
	vec_for_each(each, &script->variables) {
		struct variable *variable = *each;
		unsigned int words = variable_words(script, variable);

		if (variable->key_count) {
			variable->slot = ++arrays;
			place_array(script, variable);
		} else if (variable->scope == SCOPE_THREAD) {
			place_in_thread(script, variable);
		} else if (variable->scope == SCOPE_GLOBAL) {
			variable->slot = type_is_copied(variable->type) ? add_words(script, words) :
									  globals++;
		} else {
			variable->slot = type_is_copied(variable->type) ?
						 layout_scratch(script, words) :
						 locals++;
		}
	}
}
