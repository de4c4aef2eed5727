// SPDX-License-Identifier: MIT
/* The PMUs that sysfs describes, and what to say when one is missing. */
#include "internal.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define SYSFS_FILE_LIMIT 4096

int compare_names(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* In order, and without the likes of "." and "energy-pkg.scale". */
static void folder_names(const char *path, struct arena *arena, text_list *names)
{
	DIR *folder = opendir(path);

	if (!folder)
		return;
	for (const struct dirent *entry; (entry = readdir(folder));) {
		if (!strchr(entry->d_name, '.'))
			vec_push(names, arena_text(arena, entry->d_name, strlen(entry->d_name)));
	}
	closedir(folder);
	vec_sort(names, compare_names);
}

/* A core PMU is called "cpu", or has a file "cpus". The others have a "cpumask", or neither. */
static void add_pmu(struct pmus *pmus, const char *devices, const char *name)
{
	AUTO_FREE char *folder = text_format("%s/%s", devices, name);
	AUTO_FREE char *type_path = text_format("%s/type", folder);
	AUTO_FREE char *cpus_path = text_format("%s/cpus", folder);
	long long type = file_number(type_path, -1);
	struct pmu pmu = { .type = type };
	bool has_cpus;

	if (type < 0)
		return;
	has_cpus = !error_discard(cpu_list_read(cpus_path, &pmu.cpus));
	/* All the cores of this type are switched off. */
	if (has_cpus && !pmu.cpus.len)
		return;
	pmu.is_core = has_cpus || !strcmp(name, "cpu");
	pmu.name = text_copy(name);
	pmu.folder = TAKE(folder);
	pmus->cores += pmu.is_core;
	vec_push(&pmus->all, pmu);
}

void pmus_read(const char *root, struct pmus *pmus)
{
	AUTO_FREE char *devices = text_format("%s" PMU_FOLDER, root);
	AUTO(arena_release) struct arena arena = {};
	text_list names = {};

	folder_names(devices, &arena, &names);
	vec_for_each(name, &names)
		add_pmu(pmus, devices, *name);
	vec_release(&names);
}

void pmus_release(struct pmus *pmus)
{
	vec_for_each(pmu, &pmus->all) {
		free(pmu->name);
		free(pmu->folder);
		vec_release(&pmu->cpus);
	}
	vec_release(&pmus->all);
}

bool pmu_read(const struct pmu *pmu, const char *folder, const char *name, struct buffer *line)
{
	AUTO_FREE char *path = text_format("%s/%s/%s", pmu->folder, folder, name);

	if (strpbrk(name, "./") || error_discard(file_read(path, SYSFS_FILE_LIMIT, line)))
		return false;
	buffer_truncate(line, strcspn(buffer_text(line), "\n"));
	return true;
}

void pmu_names(const struct pmu *pmu, const char *folder, struct arena *arena, text_list *names)
{
	AUTO_FREE char *path = text_format("%s/%s", pmu->folder, folder);

	folder_names(path, arena, names);
}

static void add_aliases(const struct pmu *pmu, struct catalog *catalog)
{
	AUTO_BUFFER struct buffer terms = {};
	text_list aliases = {};

	pmu_names(pmu, "events", &catalog->arena, &aliases);
	vec_for_each(alias, &aliases) {
		AUTO_FREE char *name = text_format("%s/%s/", pmu->name, *alias);

		if (pmu_read(pmu, "events", *alias, &terms))
			catalog_add(catalog, GROUP_PMU, name, "The kernel's name for %s",
				    buffer_text(&terms));
	}
	vec_release(&aliases);
}

void pmu_aliases_list(const struct pmus *pmus, struct catalog *catalog)
{
	vec_for_each(pmu, &pmus->all) {
		if (pmu->is_core)
			add_aliases(pmu, catalog);
	}
}

/* Only x86 says so. */
static bool is_virtual_machine(void)
{
	AUTO_FCLOSE FILE *file = fopen("/proc/cpuinfo", "re");
	char line[4096];

	while (file && fgets(line, sizeof(line), file)) {
		if (text_starts(line, "flags"))
			return strstr(line, " hypervisor");
	}
	return false;
}

const char *no_pmu_cause(void)
{
	if (is_virtual_machine())
		return "this virtual machine has no PMU: its hypervisor does not pass on the "
		       "CPU's counters";
	return "the kernel found no PMU; a virtual machine often has none";
}

struct error *refuse_absent(const struct event *event, const char *cause)
{
	struct error *error = error_new("cannot sample %s: %s", event->name, cause);

	error->number = ENODEV;
	return error;
}
