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
			buffer_putc(&tidy, '/');
			buffer_puts(&tidy, part);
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

/* Some names begin with the working folder already, and that folder may be relative. */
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
	vec_push(&unit->trees, unit->folder);
	vec_for_each(folder, &unit->lines.folders) {
		AUTO_FREE char *path = full_path(unit, folder->name ?: "");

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

static const struct source_place *paths_of(struct debug_file *file, const struct unit *unit,
					   const struct line_entry *entry)
{
	const char *folder =
		*entry->name == '/' ? NULL : unit->lines.folders.at[entry->folder].name;
	AUTO_FREE char *joined = folder ? text_format("%s/%s", folder, entry->name) : NULL;
	AUTO_FREE char *path = full_path(unit, joined ?: entry->name);
	struct source_place *paths = ARENA_NEW(&file->arena, struct source_place);

	paths->full_path = arena_text(&file->arena, path, strlen(path));
	paths->file = within_tree(file, unit, paths->full_path);
	return paths;
}

void source_name_place(struct debug_file *file, struct unit *unit, uint64_t number,
		       struct source_place *place)
{
	struct line_entry *entry =
		number < unit->lines.files.len ? &unit->lines.files.at[number] : NULL;

	/* Line 0 is a compiler's way to say that code has no one line. */
	if (!entry || !entry->name || !place->line) {
		place->line = 0;
		return;
	}
	entry->paths = entry->paths ?: paths_of(file, unit, entry);
	place->file = entry->paths->file;
	place->full_path = entry->paths->full_path;
}
