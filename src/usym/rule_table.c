// SPDX-License-Identifier: MIT
/*
 * Fills the table that the kernel unwinds by, while it reads. A record is complete before its slot
 * points to it, and never changes. A full table is emptied, and fills again with what is in use.
 */
#include "internal.h"

#include <string.h>

static struct kt_rule_record *record_at(const struct processes *processes, uint32_t place)
{
	return (struct kt_rule_record *)&processes->rules->words[place];
}

/* The key's own slot, or else a free one; or NULL. */
static uint32_t *slot_for(const struct processes *processes, uint64_t key)
{
	uint32_t *slots = processes->rules->slots;

	for (uint64_t i = 0; i < KT_RULE_PROBES; i++) {
		uint32_t *slot = &slots[(key + i) % KT_RULE_SLOTS];

		if (!*slot || record_at(processes, *slot)->key == key)
			return slot;
	}
	return NULL;
}

const struct kt_rule_record *rule_table_find(const struct processes *processes, uint64_t key)
{
	const uint32_t *slot = slot_for(processes, key);

	return slot && *slot ? record_at(processes, *slot) : NULL;
}

/* Returns whether there was room. */
static bool append(struct processes *processes, uint64_t key, const void *contents, size_t size,
		   bool is_whole)
{
	uint32_t place = MAX(processes->rule_words, 1), length = size / sizeof(uint64_t);
	uint32_t *slot = slot_for(processes, key);
	struct kt_rule_record *record;

	if (!slot || place + KT_RECORD_WORDS + length > KT_RULE_WORDS)
		return false;
	record = record_at(processes, place);
	*record = (struct kt_rule_record){ key, length, is_whole };
	memcpy(record->words, contents, size);
	processes->rule_words = place + KT_RECORD_WORDS + length;
	__atomic_store_n(slot, place, __ATOMIC_RELEASE);
	return true;
}

/* No miss would bring the interpreters back. */
static void empty(struct processes *processes)
{
	memset(processes->rules->slots, 0, sizeof(processes->rules->slots));
	__atomic_add_fetch(&processes->rules->generation, 1, __ATOMIC_SEQ_CST);
	processes->rule_words = 0;
	vec_for_each(each, &processes->all) {
		const struct process *process = *each;

		if (process->python.interpreters)
			append(processes, kt_python_key(process->pid), &process->python,
			       sizeof(process->python), true);
	}
}

void rule_table_put(struct processes *processes, uint64_t key, const void *contents, size_t size,
		    bool is_whole)
{
	if (append(processes, key, contents, size, is_whole))
		return;
	empty(processes);
	append(processes, key, contents, size, is_whole);
}

void rule_table_set_python(struct processes *processes, struct process *process,
			   const struct kt_python *python)
{
	if (!processes->rules || (process->python.interpreters == python->interpreters &&
				  process->python.minor == python->minor))
		return;
	process->python = *python;
	rule_table_put(processes, kt_python_key(process->pid), python, sizeof(*python), true);
}
