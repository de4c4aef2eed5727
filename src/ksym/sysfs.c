// SPDX-License-Identifier: MIT
/* Build ids and section addresses: what ties running code to one file and no other. */
#include "internal.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>

#define LARGEST_NOTES (64 << 10)

static const char *read_build_id(const char *folder, const char *name, struct arena *arena)
{
	AUTO_FREE char *path = text_format("%s/%s", folder, name);
	AUTO_BUFFER struct buffer notes = {};

	if (error_discard(file_read(path, LARGEST_NOTES, &notes)))
		return NULL;
	return build_id_in_notes(notes.text, notes.len, arena);
}

static int holds_code(const struct dirent *entry)
{
	return strstr(entry->d_name, ".text") != NULL;
}

/* kptr_restrict shows 0, or on some kernels a hash that is outside the kernel's addresses. */
static uint64_t read_section_address(const char *folder, const char *name)
{
	AUTO_FREE char *path = text_format("%s/%s", folder, name);
	AUTO_BUFFER struct buffer text = {};
	uint64_t address;

	error_discard(file_read(path, 64, &text));
	address = strtoull(buffer_text(&text), NULL, 16);
	return (int64_t)address < 0 ? address : 0;
}

static void read_sections(const char *module_folder, struct arena *arena, struct image *image)
{
	AUTO_FREE char *folder = text_format("%s/sections", module_folder);
	AUTO_FREE struct dirent **entries = NULL;
	int count = scandir(folder, &entries, holds_code, alphasort);
	struct section *sections = arena_alloc(arena, MAX(count, 0) * sizeof(*sections));

	for (int i = 0; i < count; i++) {
		const char *name = entries[i]->d_name;
		uint64_t address = read_section_address(folder, name);

		if (address)
			sections[image->section_count++] =
				(struct section){ arena_text(arena, name, strlen(name)), address };
		free(entries[i]);
	}
	image->sections = sections;
}

bool image_of_running(const char *root, const char *module, struct arena *arena,
		      struct image *image)
{
	AUTO_FREE char *folder = module ? text_format("%s/sys/module/%s", root, module) :
					  text_format("%s/sys/kernel", root);
	AUTO_FREE char *size = text_format("%s/coresize", folder);

	if (!module) {
		*image = (struct image){ .kind = IMAGE_KERNEL, .name = "vmlinux" };
		image->build_id = read_build_id(folder, "notes", arena);
		return true;
	}
	*image = (struct image){ .kind = IMAGE_MODULE };
	image->name = arena_text(arena, module, strlen(module));
	image->build_id = read_build_id(folder, "notes/.note.gnu.build-id", arena);
	read_sections(folder, arena, image);
	/* Built-in code has a folder too, if it has parameters, but no size. */
	return file_number(size, -1) >= 0;
}
