// SPDX-License-Identifier: MIT
/* Names for the code that is in the kernel now: from the kernel's own lookup, or from kallsyms. */
#include "internal.h"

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
