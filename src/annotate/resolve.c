// SPDX-License-Identifier: MIT
/* Names and source lines for the addresses and frames in a kernel log. */
#include "annotate.h"

#include <inttypes.h>
#include <sys/utsname.h>

struct error *resolution_open(struct resolution *resolution, const char *kallsyms,
			      struct debuginfo *debuginfo)
{
	struct origin origin = {};
	struct utsname system;

	if (!kallsyms && !uname(&system))
		origin =
			(struct origin){ .kernel = system.release, .architecture = system.machine };
	resolution->profile = profile_new(&origin);
	return resolver_new(kallsyms, debuginfo, resolution->profile, &resolution->resolver);
}

void resolution_release(struct resolution *resolution)
{
	resolver_free(resolution->resolver);
	profile_free(resolution->profile);
	vec_release(&resolution->frames);
	vec_release(&resolution->chain);
	vec_release(&resolution->symrefs);
}

static void add_name(struct buffer *text, const struct frame *frame)
{
	buffer_add_printable(text, frame->image->name);
	buffer_putc(text, '`');
	buffer_add_printable(text, frame->function);
	if (frame->offset)
		buffer_printf(text, "+0x%" PRIx32, frame->offset);
}

/* " spin.c:25 (spin_mix) < spin.c:32" */
static void add_chain(struct buffer *text, const source_chain *chain)
{
	for (size_t i = 0; i < chain->len; i++) {
		buffer_puts(text, i ? " < " : " ");
		buffer_add_printable(text, chain->at[i].file ?: "?");
		buffer_printf(text, ":%" PRIu32, chain->at[i].line);
		if (i + 1 < chain->len) {
			buffer_puts(text, " (");
			buffer_add_printable(text, chain->at[i].function ?: MARKER_UNKNOWN);
			buffer_putc(text, ')');
		}
	}
}

static void add_json(struct buffer *text, const struct frame *frame, const source_chain *chain)
{
	struct json json = { .text = text };

	json_open(&json, NULL, JSON_OBJECT);
	json_address(&json, "address", frame->address);
	json_text(&json, "module", frame->image->name);
	json_text(&json, "function", frame->function);
	json_number(&json, "offset", frame->offset);
	json_open(&json, "lines", JSON_ARRAY);
	vec_for_each(place, chain) {
		json_open(&json, NULL, JSON_OBJECT);
		json_text(&json, "function", place->function);
		json_text(&json, "file", place->file);
		json_known(&json, "line", place->line, place->file);
		json_close(&json);
	}
	json_close(&json);
	json_close_line(&json);
}

struct error *resolve_symref(struct resolution *resolution, const struct symref *symref,
			     struct buffer *text)
{
	resolution->frames.len = 0;
	TRY(resolver_find(resolution->resolver, symref, &resolution->frames));
	vec_for_each(frame, &resolution->frames) {
		resolver_lines(resolution->resolver, symref, *frame, &resolution->chain);
		if (resolution->is_json) {
			add_json(text, *frame, &resolution->chain);
			continue;
		}
		add_name(text, *frame);
		add_chain(text, &resolution->chain);
		buffer_putc(text, '\n');
	}
	return NULL;
}

/* A register dump is full of addresses that are not code, so one notice does for them all. */
static const struct frame *find_one(struct resolution *resolution, const struct symref *symref)
{
	AUTO(error_guard) struct error *error = NULL;

	resolution->frames.len = 0;
	error = resolver_find(resolution->resolver, symref, &resolution->frames);
	if (!error && resolution->frames.len == 1)
		return resolution->frames.at[0];
	if (!error)
		error = error_remedy(
			error_new("more than one function is named %s", symref->function),
			"Give it as an argument to see them all.");
	if (!resolution->explained_failure)
		log_say(resolution->log, LOG_NOTICE, "not everything can be resolved: %s. %s",
			error->cause, error->remedy);
	resolution->explained_failure = true;
	return NULL;
}

static void annotate(struct resolution *resolution, const char *line, struct buffer *note)
{
	AUTO(arena_release) struct arena arena = {};
	bool was_interrupted = resolution->follows_interruption;

	resolution->follows_interruption = false;
	resolution->symrefs.len = 0;
	symrefs_find(line, &arena, &resolution->symrefs);
	trace_follow(&resolution->trace, line, &resolution->symrefs);
	vec_for_each(symref, &resolution->symrefs) {
		const struct frame *frame;

		symref->is_return &= !was_interrupted;
		frame = find_one(resolution, symref);
		if (!frame)
			continue;
		resolution->follows_interruption = frame_is_interruption(frame);
		resolver_lines(resolution->resolver, symref, frame, &resolution->chain);
		if (resolution->is_json) {
			add_json(note, frame, &resolution->chain);
			continue;
		}
		if (!symref->function) {
			buffer_puts(note, "  ");
			add_name(note, frame);
		} else if (resolution->chain.len) {
			buffer_putc(note, ' ');
		}
		add_chain(note, &resolution->chain);
	}
}

void resolve_line(struct resolution *resolution, struct line_reader *reader, struct buffer *text)
{
	if (!resolution->is_json)
		buffer_add(text, reader->line.text, reader->line.len);
	line_reader_clean_blanks(reader);
	annotate(resolution, reader->line.text, text);
	if (!resolution->is_json)
		buffer_puts(text, reader->ending);
}
