// SPDX-License-Identifier: MIT
/* What the kernel has sent for the ids in its keys: the names of files, and the outcomes of calls. */
#include "internal.h"

#include <string.h>

#include "ktally.skel.h"

/* In one interval. They bound the rows of a report too. */
#define MOST_NAMES (128 << 10)
#define MOST_NAME_BYTES (16 << 20)

static void age_release(struct age *age)
{
	hashset_release(&age->texts);
	arena_release(&age->arena);
}

static void dictionary_age(struct dictionary *dictionary)
{
	age_release(&dictionary->old);
	*dictionary = (struct dictionary){ .old = dictionary->young };
}

static void *dictionary_put(struct dictionary *dictionary, uint64_t id, const void *bytes,
			    size_t size)
{
	void *copy = arena_copy(&dictionary->young.arena, bytes, size);

	hashset_put(&dictionary->young.texts, id, copy);
	dictionary->young.size += size;
	return copy;
}

struct error *names_open(struct collector *collector)
{
	if (!collector->plan.wire.needs_names)
		return NULL;
	return object_map(collector, collector->bpf->maps.names, (void **)&collector->name_caches);
}

void names_close(struct collector *collector)
{
	age_release(&collector->names.young);
	age_release(&collector->names.old);
	age_release(&collector->outcomes.young);
	age_release(&collector->outcomes.old);
}

const char *collector_text(struct collector *collector, uint64_t name)
{
	static const char *const fixed[KT_NAME_LOST] = {
		[KT_NAME_NONE] = MARKER_NONE,
		[KT_NAME_UNKNOWN] = MARKER_UNKNOWN,
		[KT_NAME_UNREADABLE] = "[unreadable]",
		[KT_NAME_CLOSED] = "[closed]",
		[KT_NAME_HEAP] = "[heap]",
		[KT_NAME_STACK] = "[stack]",
		[KT_NAME_ANON] = "[anon]",
		[KT_NAME_KERNEL] = "[kernel]",
	};
	struct dictionary *names = &collector->names;
	const char *text =
		name < KT_NAME_LOST ? fixed[name] : hashset_get(&names->young.texts, name);

	if (text)
		return text;
	text = hashset_get(&names->old.texts, name);
	return text ? dictionary_put(names, name, text, strlen(text) + 1) : NULL;
}

void names_note(struct collector *collector, const struct kt_name_message *message, size_t size)
{
	const char *parent = message->parent ? collector_text(collector, message->parent) : "";
	const struct age *young = &collector->names.young;
	AUTO_BUFFER struct buffer text = {};

	if (collector_text(collector, message->id) || !parent)
		return;
	if (young->texts.count >= MOST_NAMES || young->size >= MOST_NAME_BYTES) {
		collector->name_caches->are_full = true;
		return;
	}
	collector->ration.names += collector->ration.link >= 0;
	name_format(message, size, parent, &text);
	dictionary_put(&collector->names, message->id, text.text, text.len + 1);
}

/* The kernel then sends each again, so that a name which is in use never grows too old. */
void collector_age_names(struct collector *collector)
{
	if (!collector->name_caches)
		return;
	dictionary_age(&collector->names);
	memset(collector->name_caches, 0, sizeof(*collector->name_caches));
}

void outcomes_note(struct collector *collector, const struct kt_outcome_message *message)
{
	dictionary_put(&collector->outcomes, message->ticket, &message->error,
		       sizeof(message->error));
}

void outcomes_age(struct collector *collector)
{
	dictionary_age(&collector->outcomes);
}

uint64_t collector_outcome(struct collector *collector, uint64_t outcome)
{
	const struct dictionary *outcomes = &collector->outcomes;
	const uint32_t *error = hashset_get(&outcomes->young.texts, outcome) ?:
					hashset_get(&outcomes->old.texts, outcome);

	return error ? *error : MIN(outcome, KT_NO_TICKET);
}
