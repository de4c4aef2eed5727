// SPDX-License-Identifier: MIT
/* ktally doctor and ktally list. */
#include "doctor.h"
#include "cli.h"

#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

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
		doctor_print_search(&text, &image, search, is_json);
	is_well = module ? search->file != NULL : doctor_print_machine(&text, search, is_json);
	fputs(buffer_text(&text), stdout);
	*status = is_well ? STATUS_OK : STATUS_FAILED;
	return flush_stdout();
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
	doctor_print_events(&text, &catalog, is_json);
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
