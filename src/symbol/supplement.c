// SPDX-License-Identifier: MIT
/*
 * Finds the DWARF that dwz moved out of a debug file, to share it with others. Left to itself,
 * libdw would open whatever the link names, a FIFO included, and trust it.
 */
#include "debug.h"

#include <elfutils/libdwelf.h>
#include <stdlib.h>
#include <string.h>

#define SYSTEM_FOLDER "/usr/lib/debug"

struct hunt {
	struct debug_file *file;
	const char *name, *id;
};

static PRINTF_LIKE(2) void try_path(const struct hunt *hunt, const char *format, ...)
{
	AUTO(debug_file_guard) struct debug_file *found = NULL;
	AUTO_BUFFER struct buffer path = {};
	va_list args;

	if (hunt->file->supplement)
		return;
	va_start(args, format);
	buffer_vprintf(&path, format, args);
	va_end(args);
	if (!error_discard(debug_file_open(buffer_text(&path), &found)) &&
	    !text_compare(found->build_id, hunt->id))
		hunt->file->supplement = TAKE(found);
}

static void try_as_named(const struct hunt *hunt)
{
	AUTO_FREE char *real = realpath(hunt->file->path, NULL);
	AUTO_FREE char *folder = path_folder(real ?: hunt->file->path);

	try_path(hunt, "%s/%s", *hunt->name == '/' ? "" : folder, hunt->name);
}

/* The folder stands for SYSTEM_FOLDER, or for the root of an unpacked package. */
static void try_folder(const struct hunt *hunt, const char *folder)
{
	try_path(hunt, "%s/.build-id/%.2s/%s.debug", folder, hunt->id, hunt->id + 2);
	try_path(hunt, "%s/%s", folder, hunt->name);
	if (text_starts(hunt->name, SYSTEM_FOLDER))
		try_path(hunt, "%s%s", folder, hunt->name + strlen(SYSTEM_FOLDER));
}

static void try_elsewhere(const struct hunt *hunt, const struct search *search)
{
	const struct debuginfo_options *options = &search->debuginfo->options;
	AUTO_FREE char *system = text_format("%s" SYSTEM_FOLDER, options->root);
	AUTO_FREE char *download = NULL;

	try_folder(hunt, system);
	vec_for_each(path, &options->paths) {
		try_path(hunt, "%s", *path);
		try_folder(hunt, *path);
	}
	if (!hunt->file->supplement && options->uses_debuginfod &&
	    !error_discard(search_download(search, hunt->id, &download)))
		try_path(hunt, "%s", download);
}

struct error *supplement_open(struct debug_file *file, const struct search *search)
{
	AUTO_BUFFER struct buffer id = {};
	struct hunt hunt = { .file = file };
	const void *bytes;
	ssize_t size = dwelf_dwarf_gnu_debugaltlink(file->dwarf, &hunt.name, &bytes);

	if (size <= 0)
		return NULL;
	for (ssize_t i = 0; i < size; i++)
		buffer_printf(&id, "%02x", ((const uint8_t *)bytes)[i]);
	hunt.id = id.text;
	try_as_named(&hunt);
	if (search)
		try_elsewhere(&hunt, search);
	if (!file->supplement)
		return error_new("part of its DWARF belongs in %s, which does not hold it",
				 hunt.name);
	/* One that holds only strings is valid, but elfutils 0.188 does not think so. */
	if (!debug_file_begin_dwarf(file->supplement))
		return error_new("part of its DWARF is in %s, which libdw cannot read: %s",
				 file->supplement->path, dwarf_errmsg(-1));
	if (dwelf_dwarf_gnu_debugaltlink(file->supplement->dwarf, &hunt.name, &bytes) > 0)
		return error_new("its DWARF is corrupt: %s has a supplement of its own",
				 file->supplement->path);
	dwarf_setalt(file->dwarf, file->supplement->dwarf);
	return NULL;
}
