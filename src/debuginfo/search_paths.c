// SPDX-License-Identifier: MIT
/* Where distributions, depmod and people keep debug files, in the order that they are tried. */
#include "internal.h"

#include <dirent.h>
#include <fts.h>
#include <stdlib.h>
#include <string.h>

#define LARGEST_INDEX (16 << 20)
#define MOST_FOLDER_ENTRIES 1000000

/* The kernel's release goes between the two parts. */
static const struct kernel_place {
	const char *before, *after;
} kernel_places[] = {
	{ DEBUG_FOLDER "/boot/vmlinux-", "" }, /* Debian, Ubuntu, SUSE 15 */
	{ DEBUG_FOLDER "/lib/modules/", "/vmlinux" }, /* Fedora, RHEL, Oracle */
	{ DEBUG_FOLDER "/usr/lib/modules/", "/vmlinux" }, /* later SUSE */
	{ "/boot/vmlinux-", "" },
	{ "/lib/modules/", "/build/vmlinux" },
	{ "/lib/modules/", "/vmlinux" },
};

/* Each mirrors /lib/modules. No link need join them, even where /lib is one to /usr/lib. */
static const char *const module_trees[] = {
	DEBUG_FOLDER "/lib/modules/",
	DEBUG_FOLDER "/usr/lib/modules/",
};

static const char *root_of(const struct search *search)
{
	return search->debuginfo->options.root;
}

/* Whether any file's path is the stem and a debug file's ending. With a search, it tries each. */
static bool find_endings(struct search *search, const char *stem)
{
	AUTO_FREE char *folder = path_folder(stem);
	AUTO_FREE struct dirent **entries = NULL;
	const char *name = basename(stem);
	int count = scandir(folder, &entries, NULL, alphasort);
	bool has_any = false;

	for (int i = 0; i < count; i++) {
		const char *entry = entries[i]->d_name;

		if (text_starts(entry, name) && is_debug_ending(entry + strlen(name))) {
			has_any = true;
			if (search)
				search_try(search, "%s%s", stem, entry + strlen(name));
		}
		free(entries[i]);
	}
	return has_any;
}

/* It frees the stem. A place with no file is one attempt, however many endings there could be. */
static void try_endings(struct search *search, char *stem)
{
	if (!search->result.file && !find_endings(search, stem))
		search_try(search, "%s", stem);
	free(stem);
}

static char *kernel_stem(const struct search *search, const struct kernel_place *place)
{
	return text_format("%s%s%s%s", root_of(search), place->before, search->release,
			   place->after);
}

static void try_kernel(struct search *search)
{
	for (size_t i = 0; i < ARRAY_SIZE(kernel_places); i++)
		try_endings(search, kernel_stem(search, &kernel_places[i]));
}

bool search_sees_debug_package(const struct search *search)
{
	for (size_t i = 0; search->release && i < ARRAY_SIZE(kernel_places); i++) {
		AUTO_FREE char *stem = kernel_stem(search, &kernel_places[i]);

		if (text_starts(kernel_places[i].before, DEBUG_FOLDER) && find_endings(NULL, stem))
			return true;
	}
	return false;
}

/* `path` is as depmod gives it: "kernel/fs/ext4/ext4.ko.xz". */
static void try_installed(struct search *search, const char *path)
{
	const char *root = root_of(search), *release = search->release;
	int stem = (int)(strrchr(path, '/') ? basename(path) - path : 0) +
		   (int)strlen(search->image.name);

	search->is_packaged = text_starts(path, "kernel/");
	search_try(search, "%s/lib/modules/%s/%s", root, release, path);
	for (size_t i = 0; i < ARRAY_SIZE(module_trees); i++)
		try_endings(search, text_format("%s%s%s/%.*s.ko", root, module_trees[i], release,
						stem, path));
	if (search->is_packaged)
		search_try(search, "%s/lib/modules/%s/build%.*s.ko", root, release,
			   stem - (int)strlen("kernel"), path + strlen("kernel"));
}

/* Reading the index takes a millisecond; walking the tree of modules can take seconds. */
static void try_depmod_index(struct search *search)
{
	AUTO_FREE char *path =
		text_format("%s/lib/modules/%s/modules.dep", root_of(search), search->release);
	AUTO_BUFFER struct buffer index = {};
	struct stat status;

	if (stat(path, &status) || !S_ISREG(status.st_mode) ||
	    error_discard(file_read(path, LARGEST_INDEX, &index)))
		return;
	for (char *rest = index.text; rest;) {
		char *line = strsep(&rest, "\n");
		const char *module = strsep(&line, ":");

		if (image_has_file_name(&search->image, module))
			try_installed(search, module);
	}
}

/* Tries the files here that have the image's name. */
static void try_folder(struct search *search, const char *folder)
{
	AUTO_FREE struct dirent **entries = NULL;
	int count = search->result.file ? 0 : scandir(folder, &entries, NULL, alphasort);
	bool has_any = false;

	for (int i = 0; i < count; i++) {
		if (image_has_file_name(&search->image, entries[i]->d_name)) {
			search_try(search, "%s/%s", folder, entries[i]->d_name);
			has_any = true;
		}
		free(entries[i]);
	}
	if (!has_any)
		search_try(search, "%s/%s%s", folder, search->image.name,
			   search->image.kind == IMAGE_MODULE ? ".ko" : "");
}

static void try_module(struct search *search)
{
	/* For a module that was put there without running depmod. */
	static const char *const folders[] = { "extra", "updates" };

	try_depmod_index(search);
	for (size_t i = 0; !search->is_packaged && i < ARRAY_SIZE(folders); i++) {
		AUTO_FREE char *folder = text_format("%s/lib/modules/%s/%s", root_of(search),
						     search->release, folders[i]);

		try_folder(search, folder);
	}
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
	return strcmp((*a)->fts_name, (*b)->fts_name);
}

static void list_folder(struct debuginfo *debuginfo, const char *folder)
{
	char *roots[] = { (char *)folder, NULL };
	FTS *walk =
		fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_NOSTAT, by_name);
	size_t seen = 0;

	if (!walk)
		return;
	for (FTSENT *entry; seen < MOST_FOLDER_ENTRIES && (entry = fts_read(walk)); seen++) {
		const char *name = entry->fts_name;

		if (entry->fts_info == FTS_D && entry->fts_level && *name == '.' &&
		    strcmp(name, ".debug") != 0)
			fts_set(walk, entry, FTS_SKIP);
		else if (entry->fts_info != FTS_D && entry->fts_info != FTS_DP &&
			 (strstr(name, ".ko") || text_starts(name, "vmlinux") ||
			  text_ends(name, ".debug")))
			vec_push(&debuginfo->folder_files,
				 arena_text(&debuginfo->arena, entry->fts_path,
					    strlen(entry->fts_path)));
	}
	fts_close(walk);
	if (seen == MOST_FOLDER_ENTRIES)
		log_say(debuginfo->options.log, LOG_WARNING,
			"only the first %d entries under %s were searched; name a smaller folder",
			MOST_FOLDER_ENTRIES, folder);
}

static bool is_folder(const char *path)
{
	struct stat status;

	return !stat(path, &status) && S_ISDIR(status.st_mode);
}

void search_given_paths(struct search *search)
{
	struct debuginfo *debuginfo = search->debuginfo;

	vec_for_each(path, &debuginfo->options.paths) {
		if (is_folder(*path))
			search_build_id(search, "", *path);
		else
			search_try(search, "%s", *path);
		if (search->image.kind == IMAGE_USER && is_folder(*path))
			try_folder(search, *path);
	}
	if (search->result.file)
		return;
	vec_for_each(path, &debuginfo->options.paths) {
		if (!debuginfo->folders_are_listed && is_folder(*path))
			list_folder(debuginfo, *path);
	}
	debuginfo->folders_are_listed = true;
	vec_for_each(path, &debuginfo->folder_files) {
		if (image_has_file_name(&search->image, *path))
			search_try(search, "%s", *path);
	}
}

void search_this_machine(struct search *search)
{
	search->is_packaged = search->image.kind == IMAGE_KERNEL;
	if (search->release && search->image.kind == IMAGE_KERNEL)
		try_kernel(search);
	else if (search->release && search->image.kind == IMAGE_MODULE)
		try_module(search);
	else if (search->image.path)
		search_try(search, "%s%s", root_of(search), search->image.path);
	search_build_id(search, root_of(search), DEBUG_FOLDER);
	try_folder(search, ".");
	search_given_paths(search);
}
