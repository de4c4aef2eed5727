// SPDX-License-Identifier: MIT
/* What the kernel, depmod and other users' processes say about code. */
#include "../../src/usym/internal.h"
#include "fuzz.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

TARGET(kallsyms)
{
	AUTO(symtab_release) struct symtab symtab = {};
	AUTO_CLOSE int fd = memfd_create("kallsyms", MFD_CLOEXEC);
	AUTO_FREE char *path = text_format("/proc/self/fd/%d", fd);

	assert_int_equal(write(fd, text, size), size);
	if (error_discard(kallsyms_read(path, &symtab)))
		return;
	vec_for_each(symbol, &symtab.symbols) {
		const struct symbol *found = symtab_find(&symtab, symbol->address);

		assert_true(symbol == symtab.symbols.at || symbol[-1].address < symbol->address);
		assert_true(!found || found == symbol);
		assert_true(symtab_find(&symtab, symbol->address + symbol->size) != symbol);
	}
}

static struct debuginfo *debuginfo_of(const struct sandbox *machine)
{
	struct debuginfo_options options = { .root = machine->root, .log = &machine->log };
	struct debuginfo *debuginfo = NULL;

	assert_ok(debuginfo_new(&options, &debuginfo));
	return debuginfo;
}

TARGET(resolve)
{
	AUTO(debuginfo_guard) struct debuginfo *debuginfo = debuginfo_of(machine);
	AUTO(profile_guard) struct profile *profile = profile_new(&(struct origin){});
	AUTO(resolver_guard) struct resolver *resolver = NULL;
	AUTO_SOURCE_CHAIN source_chain chain = {};
	symref_list symrefs = {};
	frame_list frames = {};
	struct symref whole;

	assert_ok(resolver_new(NULL, debuginfo, profile, &resolver));
	if (symref_parse(text, &profile->arena, &whole))
		vec_push(&symrefs, whole);
	while (text)
		symrefs_find(strsep(&text, "\n"), &profile->arena, &symrefs);
	vec_for_each(symref, &symrefs) {
		frames.len = 0;
		error_discard(resolver_find(resolver, symref, &frames));
		vec_for_each(frame, &frames) {
			assert_true((*frame)->image && (*frame)->function);
			resolver_lines(resolver, symref, *frame, &chain);
		}
	}
	vec_release(&frames);
	vec_release(&symrefs);
}

/* The same bytes as ELF notes, as depmod's index, and as a stack in the words of "%pS". */
TARGET(module)
{
	struct symbolizer_options options = { .root = machine->root, .log = &machine->log };
	struct image image = { IMAGE_MODULE, "snd_spin", .build_id = "0123" };
	AUTO(debuginfo_guard) struct debuginfo *debuginfo = debuginfo_of(machine);
	AUTO(profile_guard)
	struct profile *profile = profile_new(&(struct origin){ .kernel = "6" });
	struct symbolizer *symbolizer = symbolizer_new(&options);
	const char *id = build_id_in_notes(text, size, &profile->arena);
	frame_list frames = {};

	assert_true(!id || strlen(id) / 2 < size);
	sandbox_write(machine, "/lib/modules/6/modules.dep", text);
	assert_null(debuginfo_file(debuginfo, &profile->origin, &image));
	symbolizer_use_profile(symbolizer, profile);
	symbolizer_proc_stack(symbolizer, text, &frames);
	symbolizer_free(symbolizer);
	vec_release(&frames);
}

TARGET(maps)
{
	mapping_list mappings = {};

	proc_maps_parse(text, &mappings);
	vec_for_each(mapping, &mappings)
		assert_true(mapping->path >= text && mapping->path <= text + size);
	vec_release(&mappings);
}

static void check_perf_map_at(struct user_file *file, uint64_t address)
{
	const struct symbol *found = perf_map_find(file, address), *latest = NULL;

	vec_for_each(symbol, &file->symtab.symbols)
		latest = symbol_holds(symbol, address) ? symbol : latest;
	assert_ptr_equal(found, latest);
	assert_true(!found || *found->name);
}

TARGET(perf_map)
{
	struct user_file file = { .inner_pid = 1, .owner = geteuid() };

	file.fd = open(machine->root, O_PATH | O_CLOEXEC);
	sandbox_write(machine, "/perf-1.map", text);
	check_perf_map_at(&file, UINT64_MAX);
	vec_for_each(symbol, &file.symtab.symbols) {
		check_perf_map_at(&file, symbol->address);
		check_perf_map_at(&file, symbol->address + symbol->size);
	}
	perf_map_release(&file);
	close(file.fd);
}
