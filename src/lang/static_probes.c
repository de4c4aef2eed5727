// SPDX-License-Identifier: MIT
/* Enables the probes of providers.c on the hooks that this kernel has for them. */
#include "internal.h"

#include <glob.h>
#include <string.h>
#include <unistd.h>

static bool has_tracepoint(struct script *script, const char *at, const char *name,
			   unsigned int fewest)
{
	struct ktype hook;

	return kernel_type_find(script, at, "vmlinux", SPACE_TRACEPOINT, name, &hook) &&
	       hook.count >= fewest;
}

static int probe_on_tracepoint(struct script *script, const char *at, const char *name)
{
	int probe = probe_find(script, name);
	struct event *event;

	if (probe >= 0)
		return probe;
	event = event_new(EVENT_TRACEPOINT, name);
	vec_push(&event->targets, text_copy(name));
	return probe_add(script, at, name, event);
}

static int probe_on_event(struct script *script, const char *at, const char *name)
{
	int probe = probe_find(script, name);
	struct event *event;

	if (probe >= 0 || refuse_for(script, at, event_parse(script->request.root, name, &event)))
		return probe;
	return probe_add(script, at, name, event);
}

static bool has_bio_disk(struct script *script)
{
	AUTO(globfree) glob_t disks = {};

	if (glob(script_text(script, "%s/sys/block/*", script->request.root), 0, NULL, &disks))
		return true; /* for all we know */
	for (size_t i = 0; i < disks.gl_pathc; i++) {
		if (access(script_text(script, "%s/mq", disks.gl_pathv[i]), F_OK) &&
		    file_number(script_text(script, "%s/size", disks.gl_pathv[i]), 1))
			return true;
	}
	return false;
}

/* Returns -1 if this kernel lacks it. */
static int probe_on(struct script *script, const char *at, const struct static_probe *source)
{
	if (source->is_for_bio_disks && !has_bio_disk(script))
		return -1;
	switch (source->kind) {
	case ON_TRACEPOINT:
		return has_tracepoint(script, at, source->source, source->fewest) ?
			       probe_on_tracepoint(script, at, source->source) :
			       -1;
	case ON_FUNCTION:
		return probe_on_functions(script, at, source->source);
	case ON_CALL:
		return probe_of_kind(script, at, "entry", EVENT_SYSCALL_ENTRY);
	case ON_RETURN:
		return probe_of_kind(script, at, "return", EVENT_SYSCALL_RETURN);
	case ON_LOCK_WAIT:
		if (!has_tracepoint(script, at, "contention_end", 0))
			return -1;
		break;
	case ON_EVENT:
		break;
	}
	return probe_on_event(script, at, source->source);
}

static struct node *define(struct script *script, const char *at, const char *text)
{
	struct node *owner = node_new(script, (struct node){ .start = at, .end = at }, NULL);

	return text ? parse_definition(script, text, owner) : NULL;
}

static bool is_enabled(const struct script *script, const struct static_probe *source)
{
	vec_for_each(enabling, &script->enablings) {
		if ((*enabling)->source == source)
			return true;
	}
	return false;
}

static struct enabling *enable_source(struct script *script, const char *at,
				      const struct static_probe *source)
{
	struct enabling like = { .provider = source->provider,
				 .name = source->name,
				 .source = source };
	int probe = probe_on(script, at, source);

	if (source->first && !is_enabled(script, source)) {
		like.statements = define(script, at, source->first);
		enable(script, at, probe, like);
		like.statements = NULL;
	}
	if (source->kind == ON_CALL || source->kind == ON_RETURN)
		like.calls = source->source;
	like.condition = define(script, at, source->condition);
	return enable(script, at, probe, like);
}

size_t enable_static_probes(struct script *script, const struct description *description)
{
	const struct static_probe *source;
	const char *latest = ""; /* the name of the last that was enabled */
	size_t matches = 0;

	if (!field_matches(description->module, "vmlinux") ||
	    !field_matches(description->function, ""))
		return 0;
	for (size_t i = 0; (source = static_probe_at(i)); i++) {
		bool is_new = strcmp(source->name, latest);
		const struct enabling *enabling;

		if (!field_matches(description->provider, source->provider) ||
		    !field_matches(description->name, source->name) ||
		    (source->is_fallback && !is_new))
			continue;
		enabling = enable_source(script, description->at, source);
		if (!enabling || !is_new)
			continue;
		list_probe(script, enabling_first_id(enabling), source->provider,
			   (struct site){ "", "", source->name });
		latest = source->name;
		matches++;
	}
	return matches;
}

void close_lists(struct script *script)
{
	for (size_t i = 0, count = script->enablings.len; i < count && !script->error; i++) {
		struct enabling last = *script->enablings.at[i];
		struct node *next;

		/* The first clause of such a probe is its own, and so has no condition. */
		if (!last.source || !last.source->next || last.condition)
			continue;
		next = define(script, last.at, last.source->next);
		last.statements = node_new(
			script, (struct node){ .kind = NODE_AGAIN, .start = last.at, .count = 1 },
			&next);
		enable(script, last.at, (int)last.probe, last);
	}
}
