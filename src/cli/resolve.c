// SPDX-License-Identifier: MIT
/* ktally resolve: names and lines for its arguments, or beside the lines of its input. */
#include "cli.h"

#include <inttypes.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

/* A crash can leave a log with a long run of NUL bytes. With `dmesg --follow`, it has no end. */
static const struct text_limits limits = {
	.line_size = 16 << 20,
	.remedy = "Give a kernel log as text, as dmesg or journalctl -k writes it.",
};

struct resolution {
	struct console *console;
	bool is_json;
	struct debuginfo *debuginfo;
	struct profile *profile;
	struct resolver *resolver;
	frame_list frames;
	source_chain chain;
	symref_list symrefs;
	struct trace trace;
	struct buffer text;
	bool follows_interruption, explained_failure;
};

static void resolution_release(struct resolution *resolution)
{
	resolver_free(resolution->resolver);
	profile_free(resolution->profile);
	debuginfo_free(resolution->debuginfo);
	vec_release(&resolution->frames);
	vec_release(&resolution->chain);
	vec_release(&resolution->symrefs);
	buffer_release(&resolution->text);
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

static void add_json(struct buffer *json, const struct frame *frame, const source_chain *chain)
{
	if (frame->address)
		buffer_printf(json,
			      "{\"address\": \"0x%" PRIx64 "\", \"module\": ", frame->address);
	else
		buffer_puts(json, "{\"address\": null, \"module\": ");
	json_string(json, frame->image->name);
	buffer_puts(json, ", \"function\": ");
	json_string(json, frame->function);
	buffer_printf(json, ", \"offset\": %" PRIu32 ", \"lines\": [", frame->offset);
	vec_for_each(place, chain) {
		buffer_puts(json, place == chain->at ? "{\"function\": " : ", {\"function\": ");
		json_string(json, place->function);
		buffer_puts(json, ", \"file\": ");
		json_string(json, place->file);
		if (place->file)
			buffer_printf(json, ", \"line\": %" PRIu32 "}", place->line);
		else
			buffer_puts(json, ", \"line\": null}");
	}
	buffer_puts(json, "]}");
}

static void print_frame(struct resolution *resolution, const struct symref *symref,
			const struct frame *frame)
{
	struct buffer *text = &resolution->text;

	resolver_lines(resolution->resolver, symref, frame, &resolution->chain);
	buffer_truncate(text, 0);
	if (resolution->is_json) {
		add_json(text, frame, &resolution->chain);
	} else {
		add_name(text, frame);
		add_chain(text, &resolution->chain);
	}
	puts(buffer_text(text));
}

static struct error *resolve_arguments(struct resolution *resolution, int *status)
{
	vec_for_each(symref, &resolution->symrefs) {
		AUTO(error_guard) struct error *error = NULL;

		resolution->frames.len = 0;
		error = resolver_find(resolution->resolver, symref, &resolution->frames);
		if (error) {
			TRY(flush_stdout());
			console_error(resolution->console, error);
			*status = STATUS_FAILED;
		}
		vec_for_each(frame, &resolution->frames)
			print_frame(resolution, symref, *frame);
	}
	return flush_stdout();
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
		log_say(&resolution->console->log, LOG_NOTICE,
			"not everything can be resolved: %s. %s", error->cause, error->remedy);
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
		if (resolution->is_json) {
			print_frame(resolution, symref, frame);
			continue;
		}
		resolver_lines(resolution->resolver, symref, frame, &resolution->chain);
		if (!symref->function) {
			buffer_puts(note, "  ");
			add_name(note, frame);
		} else if (resolution->chain.len) {
			buffer_putc(note, ' ');
		}
		add_chain(note, &resolution->chain);
	}
}

static void filter_line(struct resolution *resolution, struct line_reader *reader)
{
	struct buffer *line = &reader->line;
	AUTO_BUFFER struct buffer note = {};

	if (!resolution->is_json)
		fwrite(line->text, 1, line->len, stdout);
	line_reader_clean_blanks(reader);
	annotate(resolution, line->text, &note);
	if (!resolution->is_json)
		printf("%s%s", buffer_text(&note), reader->ending);
}

static struct error *resolve_input(struct resolution *resolution)
{
	AUTO(line_reader_release)
	struct line_reader reader = { "standard input", limits, .in = stdin };

	if (isatty(STDIN_FILENO))
		log_say(&resolution->console->log, LOG_NOTICE, "paste the text, then press Ctrl-D");
	for (;;) {
		char *text;

		TRY(line_reader_next(&reader, &text));
		if (!text)
			return NULL;
		filter_line(resolution, &reader);
		TRY(flush_stdout()); /* for `dmesg --follow` */
	}
}

static struct error *parse_arguments(struct options *options, symref_list *symrefs)
{
	const text_list *words = &options->operands;

	for (size_t i = 0; i < words->len; i++) {
		/* The shell splits "func+0x1c/0x40 [module]" in two. */
		bool has_module = i + 1 < words->len && words->at[i + 1][0] == '[' &&
				  words->at[i + 1][1] != '<';
		AUTO_FREE char *word =
			text_format("%s%s", words->at[i], has_module ? words->at[i + 1] : "");

		i += has_module;
		if (!symref_parse(word, &options->arena, vec_push(symrefs, (struct symref){})))
			return error_remedy(
				error_usage("'%s' is neither an address nor FUNCTION+OFFSET", word),
				"Both are in hex. Any other text goes on standard input.");
	}
	return NULL;
}

struct error *resolve_run(struct options *options, struct console *console, int *status)
{
	AUTO(resolution_release) struct resolution resolution = { .console = console };
	struct origin origin = {};
	struct utsname system;

	TRY(choose_text_or_json(options, &resolution.is_json));
	TRY(parse_arguments(options, &resolution.symrefs));
	if (!options->kallsyms && !uname(&system))
		origin =
			(struct origin){ .kernel = system.release, .architecture = system.machine };
	resolution.profile = profile_new(&origin);
	TRY(debuginfo_from_options(options, console, &resolution.debuginfo));
	TRY(resolver_new(options->kallsyms, resolution.debuginfo, resolution.profile,
			 &resolution.resolver));
	return options->operands.len ? resolve_arguments(&resolution, status) :
				       resolve_input(&resolution);
}
