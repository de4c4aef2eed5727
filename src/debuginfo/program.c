// SPDX-License-Identifier: MIT
/* A mapped program or library: its segments, and the bytes in them. */
#include "program_internal.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MOST_SEGMENTS 256

static void read_segments(struct program *program)
{
	GElf_Phdr segment;

	for (int i = 0; WITH_MEMORY(gelf_getphdr(program->file->elf, i, &segment)); i++) {
		program->has_interpreter |= segment.p_type == PT_INTERP;
		if (segment.p_type == PT_LOAD)
			vec_push(&program->segments, segment);
	}
}

struct program *program_open(int fd, const char *path, const char *root)
{
	AUTO(debug_file_guard) struct debug_file *file = NULL;
	struct program *program;
	GElf_Shdr header;

	if (error_discard(WITH_MEMORY(debug_file_begin(fd, &file))) ||
	    file->header.e_phnum > MOST_SEGMENTS)
		return NULL;
	program = NEW(struct program);
	program->fd = fd;
	program->path = path ? arena_text(&file->arena, path, strlen(path)) : NULL;
	program->root = root ? arena_text(&file->arena, root, strlen(root)) : NULL;
	program->abi = abi_of_machine(file->header.e_machine);
	program->is_go = WITH_MEMORY(debug_file_section(file, ".go.buildinfo", &header));
	program->file = TAKE(file);
	read_segments(program);
	cfi_read(&program->cfi, program->file, program->is_go);
	return program;
}

void program_free(struct program *program)
{
	if (!program)
		return;
	vec_release(&program->segments);
	vec_release(&program->cfi.fdes);
	symtab_release(&program->functions);
	symtab_release(&program->stubs);
	symtab_release(&program->variables);
	debug_file_free(program->unstripped);
	debug_file_free(program->mini);
	debug_file_free(program->file);
	free(program);
}

const char *program_build_id(const struct program *program)
{
	return debug_file_build_id(program->file);
}

bool program_is_32_bit(const struct program *program)
{
	return program->file->header.e_ident[EI_CLASS] == ELFCLASS32;
}

bool program_is_go(const struct program *program)
{
	return program->is_go;
}

bool program_address(const struct program *program, uint64_t offset, uint64_t *address)
{
	vec_for_each(segment, &program->segments) {
		uint64_t slack = segment->p_offset % KT_CODE_PAGE; /* whole pages are mapped */

		if (segment->p_flags & PF_X &&
		    offset - segment->p_offset + slack < segment->p_filesz + slack) {
			*address = offset - segment->p_offset + segment->p_vaddr;
			return true;
		}
	}
	return false;
}

/* Returns how much of the range the file has. The rest is left as it was. */
static size_t read_range(const struct program *program, uint64_t address, uint8_t *to, size_t size)
{
	size_t total = 0;

	vec_for_each(segment, &program->segments) {
		uint64_t before =
			segment->p_vaddr - address < size ? segment->p_vaddr - address : 0;
		uint64_t inside = address + before - segment->p_vaddr;
		ssize_t got;

		if (inside >= segment->p_filesz)
			continue;
		got = pread(program->fd, to + before,
			    MIN(size - before, segment->p_filesz - inside),
			    (off_t)(segment->p_offset + inside));
		total += MAX(got, 0);
	}
	return total;
}

bool program_read(const struct program *program, uint64_t address, void *to, size_t size)
{
	return read_range(program, address, to, size) == size;
}

const uint8_t *program_code(struct program *program, uint64_t address)
{
	uint64_t page = address - address % KT_CODE_PAGE;

	if (program->window_address != page + 1) {
		program->window_address = page + 1;
		memset(program->window, 0, sizeof(program->window));
		read_range(program, page - CODE_MARGIN, program->window, sizeof(program->window));
	}
	return program->window + CODE_MARGIN + address % KT_CODE_PAGE;
}

Elf_Data *program_section(const struct program *program, const char *name, GElf_Shdr *header)
{
	Elf_Scn *section = debug_file_section(program->file, name, header);
	Elf_Data *data = section && header->sh_size <= LARGEST_TABLE ?
				 WITH_MEMORY(elf_getdata(section, NULL)) :
				 NULL;

	return data && data->d_buf ? data : NULL;
}

struct symbol program_function(struct program *program, uint64_t address)
{
	const struct fde *fde = cfi_find(&program->cfi, address);

	return fde ? (struct symbol){ .address = fde->start, .size = fde->size } :
		     (struct symbol){};
}
