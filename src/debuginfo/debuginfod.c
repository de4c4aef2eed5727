// SPDX-License-Identifier: MIT
/* Asks the servers in DEBUGINFOD_URLS. The client is loaded late: it brings thirty libraries. */
#include "internal.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define LIBRARY "libdebuginfod.so.1"

typedef int progress_fn(void *client, long done, long total);

/* Weak, because there is no archive to link: in the static build, they are NULL. */
#define WEAK __attribute__((weak))
WEAK void *debuginfod_begin(void);
WEAK void debuginfod_set_progressfn(void *client, progress_fn *progress);
WEAK void debuginfod_set_user_data(void *client, void *data);
WEAK void *debuginfod_get_user_data(void *client);
WEAK int debuginfod_find_debuginfo(void *client, const char *id, int id_size, char **path);
WEAK void debuginfod_end(void *client);

static struct {
	LIBRARY_FUNCTION(debuginfod_begin);
	LIBRARY_FUNCTION(debuginfod_set_progressfn);
	LIBRARY_FUNCTION(debuginfod_set_user_data);
	LIBRARY_FUNCTION(debuginfod_get_user_data);
	LIBRARY_FUNCTION(debuginfod_find_debuginfo);
	LIBRARY_FUNCTION(debuginfod_end);
} library;

static struct error *load_library(void)
{
	const struct library_import imports[] = {
		LIBRARY_IMPORT(&library, debuginfod_begin),
		LIBRARY_IMPORT(&library, debuginfod_set_progressfn),
		LIBRARY_IMPORT(&library, debuginfod_set_user_data),
		LIBRARY_IMPORT(&library, debuginfod_get_user_data),
		LIBRARY_IMPORT(&library, debuginfod_find_debuginfo),
		LIBRARY_IMPORT(&library, debuginfod_end),
	};
	struct error *error = library_load(LIBRARY, imports, ARRAY_SIZE(imports));

	return error ? error_prefix(error, "cannot load the client that comes with elfutils") :
		       NULL;
}

static int show_progress(void *client, long done, long total)
{
	const struct search *search = library.debuginfod_get_user_data(client);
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

struct error *search_download(const struct search *search, char **path)
{
	const struct debuginfo_options *options = &search->debuginfo->options;
	const char *servers = getenv("DEBUGINFOD_URLS"), *id = search->image.build_id;
	void *client;
	int fd;

	if (!servers || !*servers)
		return error_new(
			"DEBUGINFOD_URLS names no server (sudo drops it, unless given -E)");
	TRY(load_library());
	client = library.debuginfod_begin();
	if (!client)
		return error_new("cannot start the client in " LIBRARY);
	log_say(options->log, LOG_NOTICE, "asking debuginfod for the debug file of %s",
		search->image.name);
	library.debuginfod_set_user_data(client, (void *)search);
	library.debuginfod_set_progressfn(client, show_progress);
	fd = library.debuginfod_find_debuginfo(client, id, 0, path);
	library.debuginfod_end(client);
	if (options->progress)
		options->progress(options->progress_context, NULL);
	if (fd == -ENOENT)
		return error_new("no server has build id %s", id);
	if (fd < 0)
		return error_system(-fd, "the download failed");
	guard_close(&fd);
	return NULL;
}
