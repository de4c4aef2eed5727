// SPDX-License-Identifier: MIT
/* The checks, a search for a debug file, and the list of events, each as text and as JSON. */
#include "doctor.h"

#include <ctype.h>

#define NAME_WIDTH 32

static const char *const status_names[] = {
	[CHECK_OK] = "ok",
	[CHECK_UNKNOWN] = "unknown",
	[CHECK_LIMITED] = "limited",
	[CHECK_BROKEN] = "broken",
};

static void checks_release(check_list *checks)
{
	vec_for_each(check, checks) {
		buffer_release(&check->detail);
		buffer_release(&check->fix);
	}
	vec_release(checks);
}

static void add_line(struct buffer *text, const char *label, const char *rest)
{
	buffer_puts(text, label);
	buffer_add_printable(text, rest);
	buffer_putc(text, '\n');
}

static void add_sentence(struct buffer *text, const char *clause)
{
	buffer_printf(text, "%c%s.", toupper((unsigned char)*clause), clause + 1);
}

static void write_checks(struct buffer *text, const check_list *checks)
{
	vec_for_each(check, checks) {
		buffer_printf(text, "%-8s %-20s", status_names[check->status], check->name);
		add_line(text, " ", buffer_text(&check->detail));
		if (check->fix.len) {
			buffer_printf(text, "%29s", "fix:");
			add_line(text, " ", check->fix.text);
		}
	}
}

static void write_checks_json(struct buffer *text, const check_list *checks)
{
	struct json json = { .text = text };

	json_open_line(&json);
	json_open(&json, "checks", JSON_ARRAY);
	vec_for_each(check, checks) {
		json_open(&json, NULL, JSON_OBJECT);
		json_text(&json, "name", check->name);
		json_text(&json, "status", status_names[check->status]);
		json_text(&json, "detail", check->detail.text);
		json_text(&json, "fix", check->fix.len ? check->fix.text : NULL);
		json_close(&json);
	}
	json_close(&json);
	json_close_line(&json);
}

bool doctor_print_machine(struct buffer *text, const struct debug_search *kernel, bool is_json)
{
	AUTO(checks_release) check_list checks = {};
	struct check *lines;
	bool can_sample = true;

	checks_run(&checks);
	lines = vec_push(&checks, (struct check){ .name = "kernel_debuginfo" });
	buffer_puts(&lines->detail, kernel->file ? debug_file_path(kernel->file) : kernel->reason);
	if (!kernel->file) {
		lines->status = CHECK_LIMITED;
		add_sentence(&lines->fix, kernel->remedy);
	}
	(is_json ? write_checks_json : write_checks)(text, &checks);
	vec_for_each(check, &checks)
		can_sample &= check->status != CHECK_BROKEN;
	return can_sample;
}

static void write_search(struct buffer *text, const struct image *image,
			 const struct debug_search *search)
{
	AUTO_BUFFER struct buffer fix = {};

	buffer_add_printable(text, image->name);
	add_line(text, ": build id ", image->build_id ?: "unknown");
	vec_for_each(attempt, &search->attempts) {
		buffer_printf(text, "  %-20s", debug_outcome_name(attempt->outcome));
		add_line(text, " ", attempt->path);
		if (attempt->detail) {
			buffer_printf(text, "%22s", "");
			add_line(text, " ", attempt->detail);
		}
	}
	if (search->file) {
		add_line(text, "Lines come from ", debug_file_path(search->file));
		return;
	}
	add_line(text, "No lines: ", search->reason);
	add_sentence(&fix, search->remedy);
	add_line(text, "", fix.text);
}

static void write_search_json(struct buffer *text, const struct image *image,
			      const struct debug_search *search)
{
	struct json json = { .text = text };

	json_open_line(&json);
	json_text(&json, "module", image->name);
	json_text(&json, "build_id", image->build_id);
	json_text(&json, "file", search->file ? debug_file_path(search->file) : NULL);
	json_text(&json, "reason", search->reason);
	json_text(&json, "fix", search->remedy);
	json_open(&json, "tried", JSON_ARRAY);
	vec_for_each(attempt, &search->attempts) {
		json_open(&json, NULL, JSON_OBJECT);
		json_text(&json, "path", attempt->path);
		json_text(&json, "outcome", debug_outcome_name(attempt->outcome));
		json_text(&json, "detail", attempt->detail);
		json_close(&json);
	}
	json_close(&json);
	json_close_line(&json);
}

void doctor_print_search(struct buffer *text, const struct image *image,
			 const struct debug_search *search, bool is_json)
{
	(is_json ? write_search_json : write_search)(text, image, search);
}

static void write_events(struct buffer *text, const struct catalog *catalog)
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

static void write_events_json(struct buffer *text, const struct catalog *catalog)
{
	struct json json = { .text = text };

	json_open_line(&json);
	json_text(&json, "no_hardware", catalog->no_hardware);
	json_open(&json, "events", JSON_ARRAY);
	vec_for_each(entry, &catalog->entries) {
		json_open(&json, NULL, JSON_OBJECT);
		json_text(&json, "name", entry->name);
		json_text(&json, "kind", event_group_name(entry->group));
		json_text(&json, "description", entry->help);
		json_close(&json);
	}
	json_close(&json);
	json_close_line(&json);
}

void doctor_print_events(struct buffer *text, const struct catalog *catalog, bool is_json)
{
	(is_json ? write_events_json : write_events)(text, catalog);
}
