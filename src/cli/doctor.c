// SPDX-License-Identifier: MIT
/* ktally doctor: what works on this machine, or where a module's lines were looked for. */
#include "cli.h"

#include <ctype.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

static const char *const verdict_names[] = {
	[VERDICT_OK] = "ok",
	[VERDICT_UNKNOWN] = "unknown",
	[VERDICT_LIMITED] = "limited",
	[VERDICT_BROKEN] = "broken",
};

static void findings_release(finding_list *findings)
{
	vec_for_each(finding, findings) {
		buffer_release(&finding->detail);
		buffer_release(&finding->fix);
	}
	vec_release(findings);
}

/* `before` is what opens the object, or a comma. */
static void add_member(struct buffer *json, const char *before, const char *name, const char *text)
{
	buffer_printf(json, "%s\"%s\": ", before, name);
	json_string(json, text);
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

static void write_findings(struct buffer *text, const finding_list *findings)
{
	vec_for_each(finding, findings) {
		buffer_printf(text, "%-8s %-20s", verdict_names[finding->verdict], finding->name);
		add_line(text, " ", buffer_text(&finding->detail));
		if (finding->fix.len) {
			buffer_printf(text, "%29s", "fix:");
			add_line(text, " ", finding->fix.text);
		}
	}
}

static void write_findings_json(struct buffer *json, const finding_list *findings)
{
	buffer_puts(json, "{\"schema\": 1, \"checks\": [");
	vec_for_each(finding, findings) {
		add_member(json, finding == findings->at ? "{" : ", {", "name", finding->name);
		add_member(json, ", ", "status", verdict_names[finding->verdict]);
		add_member(json, ", ", "detail", finding->detail.text);
		add_member(json, ", ", "fix", finding->fix.len ? finding->fix.text : NULL);
		buffer_putc(json, '}');
	}
	buffer_puts(json, "]}\n");
}

/* Returns whether ktally can sample here. */
static bool report_machine(struct buffer *text, const struct debug_search *kernel, bool is_json)
{
	AUTO(findings_release) finding_list findings = {};
	struct finding *lines;
	bool can_sample = true;

	examine_machine(&findings);
	lines = vec_push(&findings, (struct finding){ .name = "kernel_debuginfo" });
	buffer_puts(&lines->detail, kernel->file ? debug_file_path(kernel->file) : kernel->reason);
	if (!kernel->file) {
		lines->verdict = VERDICT_LIMITED;
		add_sentence(&lines->fix, kernel->remedy);
	}
	(is_json ? write_findings_json : write_findings)(text, &findings);
	vec_for_each(finding, &findings)
		can_sample &= finding->verdict != VERDICT_BROKEN;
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

static void write_search_json(struct buffer *json, const struct image *image,
			      const struct debug_search *search)
{
	add_member(json, "{\"schema\": 1, ", "module", image->name);
	add_member(json, ", ", "build_id", image->build_id);
	add_member(json, ", ", "file", search->file ? debug_file_path(search->file) : NULL);
	add_member(json, ", ", "reason", search->reason);
	add_member(json, ", ", "fix", search->remedy);
	buffer_puts(json, ", \"tried\": [");
	vec_for_each(attempt, &search->attempts) {
		add_member(json, attempt == search->attempts.at ? "{" : ", {", "path",
			   attempt->path);
		add_member(json, ", ", "outcome", debug_outcome_name(attempt->outcome));
		add_member(json, ", ", "detail", attempt->detail);
		buffer_putc(json, '}');
	}
	buffer_puts(json, "]}\n");
}

/* Takes "my-driver", "my_driver" or "build/my-driver.ko.xz". A file is also searched. */
static struct error *find_image(struct options *options, const char *word, const struct log *log,
				struct image *image)
{
	AUTO_FREE char *name = text_copy_part(basename(word), strcspn(basename(word), "."));
	AUTO_FREE char *folder = NULL;

	for (char *dash; (dash = strchr(name, '-'));)
		*dash = '_';
	if (strstr(word, ".ko") && !access(word, F_OK))
		vec_push(&options->debuginfo_paths, word);
	if (strcmp(name, "vmlinux") != 0) {
		if (image_of_running("", name, &options->arena, image))
			return NULL;
		folder = text_format("/sys/module/%s", name);
		if (!*name || access(folder, F_OK))
			return error_remedy(error_new("no module named '%s' is loaded", name),
					    "Load it: a file counts only if it matches the running "
					    "code. `ktally doctor vmlinux` covers built-in code.");
		log_say(log, LOG_NOTICE, "%s is built into vmlinux", name);
	}
	image_of_running("", NULL, &options->arena, image);
	return NULL;
}

struct error *doctor_run(struct options *options, struct console *console, int *status)
{
	AUTO(debuginfo_guard) struct debuginfo *debuginfo = NULL;
	AUTO_BUFFER struct buffer text = {};
	const char *module = options->operands.len ? options->operands.at[0] : NULL;
	const struct debug_search *search;
	struct utsname system;
	struct origin origin = { .kernel = system.release, .architecture = system.machine };
	struct image image;
	bool is_json, is_well;

	TRY(choose_text_or_json(options, &is_json));
	if (options->operands.len > 1)
		return error_usage("ktally doctor takes one module at most");
	TRY(find_image(options, module ?: "vmlinux", &console->log, &image));
	TRY(debuginfo_from_options(options, console, &debuginfo));
	uname(&system);
	search = debuginfo_search(debuginfo, &origin, &image);
	if (module)
		(is_json ? write_search_json : write_search)(&text, &image, search);
	is_well = module ? search->file != NULL : report_machine(&text, search, is_json);
	fputs(buffer_text(&text), stdout);
	*status = is_well ? STATUS_OK : STATUS_FAILED;
	return flush_stdout();
}
