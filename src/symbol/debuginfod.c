// SPDX-License-Identifier: MIT
/* Asks the servers in DEBUGINFOD_URLS. The client is loaded late: it brings thirty libraries. */
#include "debug.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define LIBRARY "libdebuginfod.so.1"
#define PLACE "debuginfod"

typedef int progress_fn(void *client, long done, long total);

struct client_library {
	void *(*begin)(void);
	void (*set_progressfn)(void *client, progress_fn *progress);
	void (*set_user_data)(void *client, void *data);
	int (*find_debuginfo)(void *client, const char *id, int id_size, char **path);
	void (*end)(void *client);
};

#define LOAD(library, handle, name) ((library)->name = dlsym(handle, "debuginfod_" #name))

static int show_progress(void *client, long done, long total)
{
	void *(*get_user_data)(void *) = dlsym(RTLD_DEFAULT, "debuginfod_get_user_data");
	const struct search *search = get_user_data ? get_user_data(client) : NULL;
	AUTO_BUFFER struct buffer line = {};

	if (!search || !search->debuginfo->options.progress)
		return 0;
	buffer_puts(&line, "ktally: downloading the debug file of ");
	buffer_add_printable(&line, search->image.name);
	buffer_printf(&line, ": %ld", done >> 20);
	if (total > 0)
		buffer_printf(&line, " of %ld", total >> 20);
	buffer_puts(&line, " MiB");
	search->debuginfo->options.progress(search->debuginfo->options.progress_context, line.text);
	return 0;
}

/* It is never unloaded, as its own libraries leave handlers behind. */
static bool load_library(struct client_library *library)
{
	void *handle = dlopen(LIBRARY, RTLD_NOW | RTLD_GLOBAL);

	return handle && LOAD(library, handle, begin) && LOAD(library, handle, set_progressfn) &&
	       LOAD(library, handle, set_user_data) && LOAD(library, handle, find_debuginfo) &&
	       LOAD(library, handle, end);
}

static struct error *download(struct search *search, char **path)
{
	const struct debuginfo_options *options = &search->debuginfo->options;
	const char *servers = getenv("DEBUGINFOD_URLS");
	struct client_library library;
	void *client;
	int fd;

	if (!servers || !*servers)
		return error_new(
			"DEBUGINFOD_URLS names no server (sudo drops it, unless given -E)");
	if (!load_library(&library) || !(client = library.begin()))
		return error_new("cannot load " LIBRARY ", which comes with elfutils");
	log_say(options->log, LOG_NOTICE, "asking debuginfod for the debug file of %s",
		search->image.name);
	library.set_user_data(client, search);
	library.set_progressfn(client, show_progress);
	fd = library.find_debuginfo(client, search->image.build_id, 0, path);
	library.end(client);
	if (options->progress)
		options->progress(options->progress_context, NULL);
	if (fd == -ENOENT)
		return error_new("no server has build id %s", search->image.build_id);
	if (fd < 0)
		return error_system(-fd, "the download failed");
	guard_close(&fd);
	return NULL;
}

void search_debuginfod(struct search *search)
{
	AUTO_FREE char *path = NULL;
	AUTO(error_guard) struct error *error = download(search, &path);

	if (error)
		search_record(search, PLACE, DEBUG_NOT_SERVED, error->cause);
	else
		search_try(search, "%s", path);
}
