// SPDX-License-Identifier: MIT
#include "profile.h"

#include <elf.h>
#include <string.h>

#define LONGEST_BUILD_ID 64

static size_t padded(size_t size)
{
	return (size + 3) & ~(size_t)3;
}

const char *build_id_in_notes(const void *notes, size_t size, struct arena *arena)
{
	const unsigned char *bytes = notes;
	Elf64_Nhdr note;

	for (size_t name = sizeof(note), id; name <= size;
	     name = id + padded(note.n_descsz) + sizeof(note)) {
		char *hex;

		memcpy(&note, bytes + name - sizeof(note), sizeof(note));
		id = name + padded(note.n_namesz);
		if (id + note.n_descsz > size)
			break;
		if (note.n_type != NT_GNU_BUILD_ID || note.n_namesz != sizeof("GNU") ||
		    memcmp(bytes + name, "GNU", sizeof("GNU")) != 0 || !note.n_descsz ||
		    note.n_descsz > LONGEST_BUILD_ID)
			continue;
		hex = arena_alloc(arena, 2 * note.n_descsz + 1);
		for (size_t i = 0; i < note.n_descsz; i++)
			snprintf(hex + 2 * i, 3, "%02x", bytes[id + i]);
		return hex;
	}
	return NULL;
}
