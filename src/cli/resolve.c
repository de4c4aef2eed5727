// SPDX-License-Identifier: MIT
/* ktally resolve: names and lines for its arguments, or beside the lines of its input. */
#include "cli.h"

#include <unistd.h>

/* A crash can leave a log with a long run of NUL bytes. With `dmesg --follow`, it has no end. */
static const struct text_limits limits = {
	.line_size = 16 << 20,
	.remedy = "Give a kernel log as text, as dmesg or journalctl -k writes it.",
};

static void symrefs_release(symref_list *symrefs)
{
	vec_release(symrefs);
}

static struct error *print(struct buffer *text)
{
	fwrite(buffer_text(text), 1, text->len, stdout);
	buffer_truncate(text, 0);
	return flush_stdout();
}

static struct error *resolve_arguments(struct resolution *resolution, const symref_list *symrefs,
				       struct console *console, int *status)
{
	AUTO_BUFFER struct buffer text = {};

	vec_for_each(symref, symrefs) {
		AUTO(error_guard) struct error *error = resolve_symref(resolution, symref, &text);

		if (error) {
			console_error(console, error);
			*status = STATUS_FAILED;
		}
		TRY(print(&text));
	}
	return NULL;
}

static struct error *resolve_input(struct resolution *resolution, const struct log *log)
{
	AUTO(line_reader_release)
	struct line_reader reader = { "standard input", limits, .in = stdin };
	AUTO_BUFFER struct buffer text = {};
	char *line;

	if (isatty(STDIN_FILENO))
		log_say(log, LOG_NOTICE, "paste the text, then press Ctrl-D");
	for (;;) {
		TRY(line_reader_next(&reader, &line));
		if (!line)
			return NULL;
		resolve_line(resolution, &reader, &text);
		TRY(print(&text)); /* at once, for `dmesg --follow` */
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
	AUTO(debuginfo_guard) struct debuginfo *debuginfo = NULL;
	AUTO(resolution_release) struct resolution resolution = { .log = &console->log };
	AUTO(symrefs_release) symref_list symrefs = {};

	TRY(choose_text_or_json(options, &resolution.is_json));
	TRY(parse_arguments(options, &symrefs));
	TRY(debuginfo_from_options(options, console, &debuginfo));
	TRY(resolution_open(&resolution, options->kallsyms, debuginfo));
	return options->operands.len ? resolve_arguments(&resolution, &symrefs, console, status) :
				       resolve_input(&resolution, &console->log);
}
