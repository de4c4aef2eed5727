// SPDX-License-Identifier: MIT
/* Paths as a developer knows them: "mm/memory.c", wherever the tree was when it was built. */
#include "internal.h"

#include <dwarf.h>
#include <string.h>

/* Drops "." and "name/..". It goes by the text, as the folders may be on another machine. */
static char *tidy_path(const char *path)
{
	AUTO_BUFFER struct buffer tidy = {};
	AUTO_FREE char *copy = text_copy(path);
	size_t removable = 0;
	char *rest = NULL;

	for (char *part = strtok_r(copy, "/", &rest); part; part = strtok_r(NULL, "/", &rest)) {
		bool goes_up = !strcmp(part, "..");

		if (goes_up && removable) {
			buffer_truncate(&tidy, strrchr(tidy.text, '/') - tidy.text);
			removable--;
		} else if (strcmp(part, ".") != 0) {
			buffer_printf(&tidy, "/%s", part);
			removable += !goes_up;
		}
	}
	return text_copy(buffer_text(&tidy) + (tidy.len && *path != '/'));
}

/* What follows the folder in the path, or NULL. */
static const char *below(const char *path, const char *folder)
{
	size_t length = strlen(folder);

	if (!length || !text_starts(path, folder) || path[length] != '/')
		return NULL;
	return path + length + 1;
}

/* libdw has put the working folder before some names already, and that folder may be relative. */
static char *full_path(const struct unit *unit, const char *name)
{
	AUTO_FREE char *tidy = tidy_path(name);
	AUTO_FREE char *joined = NULL;

	if (*name == '/' || !*unit->folder || below(tidy, unit->folder))
		return TAKE(tidy);
	joined = text_format("%s/%s", unit->folder, name);
	return tidy_path(joined);
}

void source_note_unit(struct debug_file *file, struct unit *unit)
{
	Dwarf_Attribute attribute;
	AUTO_FREE char *folder = tidy_path(
		dwarf_formstring(dwarf_attr(&unit->die, DW_AT_comp_dir, &attribute)) ?: "");
	AUTO_FREE char *source = NULL;
	char *common;

	unit->folder = arena_text(&file->arena, folder, strlen(folder));
	source = full_path(unit, dwarf_diename(&unit->die) ?: "");
	common = file->common_folder = file->common_folder ?: path_folder(source);
	while (*common && !below(source, common))
		*(strrchr(common, '/') ?: common) = '\0';
}

/* A kernel's tree shows by its headers. Its build folder, if that is apart, is a tree too. */
void source_find_trees(struct debug_file *file, struct unit *unit)
{
	const char *const *folders;
	Dwarf_Files *files;
	size_t count;

	vec_push(&unit->trees, unit->folder);
	if (dwarf_getsrcfiles(&unit->die, &files, NULL) ||
	    dwarf_getsrcdirs(files, &folders, &count))
		return;
	for (size_t i = 0; i < count; i++) {
		AUTO_FREE char *path = full_path(unit, folders[i] ?: "");

		if (text_ends(path, "/include/linux"))
			vec_push(&unit->trees, arena_text(&file->arena, path,
							  strlen(path) - strlen("/include/linux")));
	}
}

static const char *within_tree(const struct debug_file *file, const struct unit *unit,
			       const char *path)
{
	const char *shortest = NULL;

	vec_for_each(tree, &unit->trees) {
		const char *rest = below(path, *tree);

		if (rest && (!shortest || rest > shortest))
			shortest = rest;
	}
	/* A module from outside the kernel's tree is a tree of its own. */
	return shortest ?: below(path, file->common_folder) ?: path;
}

void source_name_place(struct debug_file *file, const struct unit *unit, const char *name,
		       struct source_place *place)
{
	struct source_place *known;

	/* Line 0 is a compiler's way to say that code has no one line. */
	if (!name || !place->line) {
		place->line = 0;
		return;
	}
	known = hashset_get(&file->source_names, (uintptr_t)name);
	if (!known) {
		AUTO_FREE char *path = full_path(unit, name);

		known = ARENA_NEW(&file->arena, struct source_place);
		known->full_path = arena_text(&file->arena, path, strlen(path));
		known->file = within_tree(file, unit, known->full_path);
		hashset_put(&file->source_names, (uintptr_t)name, known);
	}
	place->file = known->file;
	place->full_path = known->full_path;
}
