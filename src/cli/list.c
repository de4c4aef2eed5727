// SPDX-License-Identifier: MIT
/* ktally list: the events that this machine can sample. */
#include "cli.h"

#include <string.h>

#define NAME_WIDTH 32

static void add_text(struct buffer *text, const struct catalog *catalog)
{
	const struct catalog_entry *previous = NULL;

	if (catalog->no_hardware)
		buffer_printf(text, "hardware:\n  none: %s\n", catalog->no_hardware);
	vec_for_each(entry, &catalog->entries) {
		AUTO_FREE char *line =
			text_format("  %-*s %s", NAME_WIDTH, entry->name, entry->help);

		if (!previous || previous->group != entry->group)
			buffer_printf(text, "%s%s:\n", text->len ? "\n" : "",
				      event_group_name(entry->group));
		buffer_add_printable(text, line);
		buffer_putc(text, '\n');
		previous = entry;
	}
}

static void add_json(struct buffer *json, const struct catalog *catalog)
{
	buffer_puts(json, "{\"schema\": 1, \"no_hardware\": ");
	json_string(json, catalog->no_hardware);
	buffer_puts(json, ", \"events\": [");
	vec_for_each(entry, &catalog->entries) {
		buffer_printf(json, "%s{\"name\": ", entry == catalog->entries.at ? "" : ", ");
		json_string(json, entry->name);
		buffer_printf(json, ", \"kind\": \"%s\", \"description\": ",
			      event_group_name(entry->group));
		json_string(json, entry->help);
		buffer_putc(json, '}');
	}
	buffer_puts(json, "]}\n");
}

static void warn_without_vendor_events(const struct log *log)
{
	AUTO(error_guard) struct error *error = vendor_check();

	if (error)
		log_say(log, LOG_WARNING, "%s", error->cause);
}

struct error *list_run(struct options *options, struct console *console, int *status)
{
	const char *pattern = options->operands.len ? options->operands.at[0] : NULL;
	AUTO(catalog_release) struct catalog catalog = {};
	AUTO_BUFFER struct buffer text = {};
	bool is_json = options->format && !strcmp(options->format->name, "json");

	if (options->operands.len > 1 || options->child_argv.len)
		return error_remedy(error_usage("list takes one pattern, and no command"),
				    "Quote a pattern that has wildcards: ktally list 'sched*'");
	TRY(catalog_read(&catalog, pattern));
	(is_json ? add_json : add_text)(&text, &catalog);
	fputs(buffer_text(&text), stdout);
	TRY(flush_stdout());

	if (pattern && !catalog.no_hardware)
		warn_without_vendor_events(&console->log);
	if (!pattern && !is_json)
		log_say(&console->log, LOG_NOTICE,
			"a pattern also searches every tracepoint and the vendor's events: "
			"ktally list tlb");
	else if (pattern && !catalog.entries.len)
		log_say(&console->log, LOG_NOTICE, "no event that works here matches '%s'",
			pattern);
	return NULL;
}
