// SPDX-License-Identifier: MIT
#include "fuzz.h"

#define PMUS "/sys/bus/event_source/devices"

void fuzz_furnish(const struct sandbox *machine)
{
	static const char *const files[][2] = {
		{ PMUS "/cpu/type", "4\n" },
		{ PMUS "/cpu/format/event", "config:0-7,32-35\n" },
		{ PMUS "/cpu/format/umask", "config:8-15\n" },
		{ PMUS "/cpu/format/ldlat", "config1:0-15\n" },
		{ PMUS "/cpu/events/mem-loads", "event=0xcd,umask=1,ldlat=?\n" },
		{ PMUS "/kprobe/type", "6\n" },
		{ "/sys/devices/system/cpu/online", "0-3\n" },
		{ "/sys/kernel/tracing/events/sched/sched_switch/id", "1\n" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		sandbox_write(machine, files[i][0], files[i][1]);
	fuzz_furnish_kernel(machine);
}

void fuzz_run(struct sandbox *machine, const char *name, const void *bytes, size_t size)
{
	static const struct {
		const char *name;
		typeof(fuzz_d) *run;
	} targets[] = {
		{ "d", fuzz_d },
		{ "cpp", fuzz_cpp },
		{ "event", fuzz_event },
		{ "options", fuzz_options },
		{ "condition", fuzz_condition },
		{ "kallsyms", fuzz_kallsyms },
		{ "resolve", fuzz_resolve },
		{ "module", fuzz_module },
		{ "maps", fuzz_maps },
		{ "perf_map", fuzz_perf_map },
		{ "program", fuzz_program },
		{ "line_table", fuzz_line_table },
		{ "entries", fuzz_entries },
		{ "elf", fuzz_elf },
		{ "go", fuzz_elf }, /* with seeds and time of its own */
		{ "mini", fuzz_mini },
		{ "python", fuzz_python },
		{ "python_stack", fuzz_python_stack },
		{ "folded", fuzz_folded },
		{ "capture", fuzz_capture },
		{ "profile", fuzz_profile },
		{ "why", fuzz_why },
	};
	AUTO_FREE char *text = text_copy_part(bytes, size);

	buffer_truncate(&machine->messages, 0);
	for (size_t i = 0; i < ARRAY_SIZE(targets); i++) {
		if (!strcmp(name, targets[i].name)) {
			targets[i].run(machine, text, size);
			return;
		}
	}
	fail_msg("there is no fuzz target called %s", name);
}
