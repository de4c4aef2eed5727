// SPDX-License-Identifier: MIT
/*
 * The code that is in the kernel now: its names, from the kernel's own lookup or from kallsyms, and
 * its build ids and section addresses, from /sys.
 *
 * The lookup takes microseconds, where reading kallsyms takes tens of milliseconds, and it works
 * when kptr_restrict hides addresses. Kernels without bpf_snprintf(), before 5.13, get kallsyms.
 */
#include "internal.h"

#include <dirent.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#define BPF_TAG_DIGITS 16

static void warn_hidden(const struct live_kernel *kernel)
{
	AUTO_FREE char *path =
		text_format("%s/proc/sys/kernel/kptr_restrict", kernel->options.root);
	const char *cause = file_number(path, 0) >= 2 ? "sysctl kernel.kptr_restrict is 2" :
							"this process lacks CAP_SYSLOG";

	if (kernel->options.namer)
		log_say(kernel->options.log, LOG_NOTICE,
			"kernel addresses are left out, because %s; names are not affected", cause);
	else
		log_say(kernel->options.log, LOG_WARNING,
			"kernel frames will have no names, because %s and this kernel cannot name "
			"them for us; run as root with kernel.kptr_restrict at 0 or 1",
			cause);
}

static void read_kallsyms(struct live_kernel *kernel)
{
	AUTO(error_guard) struct error *error = NULL;
	struct symtab fresh = {};

	kernel->kallsyms_is_stale = false;
	error = kallsyms_read(kernel->kallsyms_path, &fresh);
	if (error) {
		log_say(kernel->options.log, LOG_WARNING, "kernel frames may have no names: %s",
			error->cause);
		return;
	}
	symtab_release(&kernel->kallsyms);
	kernel->kallsyms = fresh;
}

void live_kernel_open(struct live_kernel *kernel, const struct symbolizer_options *options)
{
	*kernel = (struct live_kernel){ .options = *options };
	kernel->kallsyms_path = text_format("%s/proc/kallsyms", options->root);
	kernel->hides_addresses = kallsyms_is_hidden(kernel->kallsyms_path);
	if (kernel->hides_addresses)
		warn_hidden(kernel);
	else if (!options->namer)
		read_kallsyms(kernel);
}

void live_kernel_close(struct live_kernel *kernel)
{
	free(kernel->kallsyms_path);
	symtab_release(&kernel->kallsyms);
	buffer_release(&kernel->answer);
}

/* BPF programs can go many times a second: too often to read all of kallsyms again for each. */
void live_kernel_forget(struct live_kernel *kernel, const struct image *image, uint64_t start)
{
	struct symtab *symtab = &kernel->kallsyms;
	struct symbol *gone = symtab_below(symtab, start);

	if (image->kind == IMAGE_MODULE) {
		kernel->kallsyms_is_stale = true;
	} else if (gone && gone->address == start && !text_compare(gone->module, image->name)) {
		size_t after = --symtab->symbols.len - (size_t)(gone - symtab->symbols.at);

		memmove(gone, gone + 1, after * sizeof(*gone));
	}
}

/* "name+0x1c/0x40", then " [module]" or " [module buildid]". A bare number means no name. */
bool parse_kernel_name(char *text, uint64_t address, struct symbol *symbol)
{
	const char *name = strsep(&text, "+");
	uint64_t offset;

	if (!text)
		return false;
	offset = strtoull(text, &text, 16);
	if (*text != '/')
		return false;
	*symbol = (struct symbol){ .address = address - offset, .name = name, .type = 't' };
	symbol->size = strtoull(text + 1, &text, 16);
	if (text_starts(text, " [")) {
		text += 2;
		symbol->module = strsep(&text, " ]");
	}
	return offset <= symbol->size;
}

/* "%pS" does not say that generated code is outside vmlinux, though kallsyms does. */
static const char *owner_of_generated(const char *name)
{
	if (!fnmatch("bpf_trampoline_[1-9]*", name, 0) || !strcmp(name, "bpf_dispatcher_xdp"))
		return "bpf";
	if (text_starts(name, "bpf_prog_") &&
	    strspn(name + strlen("bpf_prog_"), "0123456789abcdef") == BPF_TAG_DIGITS)
		return "bpf";
	return strcmp(name, "ftrace_trampoline") ? NULL : "__builtin__ftrace";
}

static bool ask_namer(struct live_kernel *kernel, uint64_t address, struct symbol *symbol)
{
	const char *answer = kernel->options.namer(kernel->options.context, address);

	buffer_truncate(&kernel->answer, 0);
	buffer_puts(&kernel->answer, answer ?: "");
	if (!parse_kernel_name(kernel->answer.text, address, symbol) ||
	    address - symbol->address == symbol->size)
		return false;
	symbol->module = symbol->module ?: owner_of_generated(symbol->name);
	return true;
}

static const struct symbol *search_kallsyms(struct live_kernel *kernel, uint64_t address)
{
	struct symbol *below = symtab_below(&kernel->kallsyms, address);

	if (below && !text_compare(below->module, "bpf") && kernel->options.bpf_size &&
	    address - below->address >= below->size)
		below->size = kernel->options.bpf_size(below->address) ?: below->size;
	return symtab_find(&kernel->kallsyms, address);
}

bool live_kernel_find(struct live_kernel *kernel, uint64_t address, struct symbol *symbol)
{
	const struct symbol *found;

	if (kernel->options.namer)
		return ask_namer(kernel, address, symbol);
	found = search_kallsyms(kernel, address);
	if ((!found || found->module) && kernel->kallsyms_is_stale && !kernel->hides_addresses) {
		read_kallsyms(kernel);
		found = search_kallsyms(kernel, address);
	}
	if (found)
		*symbol = *found;
	return found;
}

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
