// SPDX-License-Identifier: MIT
/* From an address in a process to a variable. A file's code says where its data was loaded. */
#include "internal.h"

#include <string.h>

/* A file's variables follow its code, except for constants that some linkers put just before. */
static void find_neighbours(const struct process *process, uint64_t address, struct time_span when,
			    const struct region **below, const struct region **above)
{
	vec_for_each(region, &process->regions) {
		if (!region->file->image.path || region->since_ns > when.first_ns ||
		    region->until_ns <= when.last_ns)
			continue;
		if (region->start <= address && (!*below || region->start > (*below)->start))
			*below = region;
		if (region->start > address && (!*above || region->start < (*above)->start))
			*above = region;
	}
}

static const char *source_name(struct user_file *file, const struct symbol *symbol)
{
	const char *name = hashset_get(&file->variable_names, symbol->address);

	if (!name) {
		name = symbol_demangle(symbol->name, &file->arena);
		hashset_put(&file->variable_names, symbol->address, (void *)name);
	}
	return name;
}

static bool find_variable(struct processes *processes, int pid, const struct region *region,
			  uint64_t address, const char *path, struct variable *variable)
{
	struct user_file *file = region ? region->file : NULL;
	const struct symbol *symbol;
	uint64_t start;

	/* Each process may have another root, so only the last parts of the paths compare. */
	if (!file || (path && strcmp(basename(path), file->image.name) != 0) ||
	    !user_file_program(processes, file, pid) ||
	    !program_address(file->program, region->start - region->bias, &start))
		return false;
	address += start - region->start;
	symbol = program_variable(file->program, address, path);
	if (symbol)
		*variable = (struct variable){ file->image.name, source_name(file, symbol),
					       address - symbol->address, symbol->size };
	return symbol;
}

bool processes_variable(struct processes *processes, int pid, uint64_t address, const char *path,
			struct time_span when, struct variable *variable)
{
	const struct region *below = NULL, *above = NULL;

	if (pid > 0)
		find_neighbours(process_as_of(processes, pid, when.last_ns), address, when, &below,
				&above);
	return find_variable(processes, pid, below, address, path, variable) ||
	       (path && find_variable(processes, pid, above, address, path, variable));
}
