// SPDX-License-Identifier: MIT
/* From -L, --debuginfo and --debuginfod to lines in a report. */
#include "cli.h"

static void show_progress(void *console, const char *text)
{
	console_status(console, text);
}

struct error *debuginfo_from_options(const struct options *options, struct console *console,
				     struct debuginfo **debuginfo)
{
	struct debuginfo_options wanted = {
		.root = "",
		.paths = options->debuginfo_paths,
		.uses_debuginfod = options->uses_debuginfod,
		.progress = show_progress,
		.progress_context = console,
		.log = &console->log,
	};

	return debuginfo_new(&wanted, debuginfo);
}

bool lines_are_wanted(const struct profile *profile, const struct options *options)
{
	bool is_wanted = options->shows_lines;

	vec_for_each(table, &profile->tables)
		is_wanted |= schema_find(&(*table)->spec.schema, KEY_LINE) >= 0;
	return is_wanted;
}

struct profile *lines_if_wanted(const struct profile *profile, const struct options *options,
				struct debuginfo *debuginfo)
{
	AUTO(profile_guard) struct profile *named = profile_add_names(profile, debuginfo);

	if (!lines_are_wanted(profile, options))
		return TAKE(named);
	return profile_add_lines(named ?: profile, debuginfo, options->shows_lines);
}
