// SPDX-License-Identifier: MIT
/* Java and Node: which flag, if any, keeps their compiled code from having names or callers. */
#include "internal.h"

#include <string.h>

#define JCMD "`jcmd PID Compiler.perfmap` before ktally reports"

/* Both take options from variables too. */
unsigned int runtime_read_flags(int pid)
{
	static const char *const sources[] = { "cmdline", "environ" };
	static const struct {
		const char *text;
		enum runtime_flag flag;
	} signs[] = {
		{ "+PreserveFramePointer", JAVA_KEEPS_FRAMES },
		{ "+DumpPerfMapAtExit", JAVA_MAPS_AT_EXIT },
		{ "-XX:Flags=", JAVA_HAS_OPTION_FILE },
		{ "-XX:VMOptionsFile=", JAVA_HAS_OPTION_FILE },
		{ "--perf-basic-prof", NODE_WRITES_MAP },
		{ "--perf_basic_prof", NODE_WRITES_MAP },
	};
	AUTO_BUFFER struct buffer text = {};
	unsigned int flags = 0;

	for (size_t source = 0; source < ARRAY_SIZE(sources); source++) {
		if (!*proc_read(pid, sources[source], &text))
			continue;
		for (size_t i = 0; i < ARRAY_SIZE(signs); i++) {
			if (memmem(text.text, text.len, signs[i].text, strlen(signs[i].text)))
				flags |= signs[i].flag;
		}
		if (memmem(text.text, text.len, "\0@", 2))
			flags |= JAVA_HAS_OPTION_FILE;
	}
	return flags;
}

enum runtime runtime_of(const struct process *process)
{
	vec_for_each(region, &process->regions) {
		const char *name = region->file->image.name;

		if (!strcmp(name, "libjvm.so"))
			return RUNTIME_JAVA;
		if (!strcmp(name, "node") || !strcmp(name, "nodejs") ||
		    text_starts(name, "libnode.so"))
			return RUNTIME_NODE;
	}
	return RUNTIME_OTHER;
}

bool runtime_lacks_frames(const struct user_file *anonymous)
{
	return anonymous->runtime == RUNTIME_JAVA &&
	       !(anonymous->runtime_flags & (JAVA_KEEPS_FRAMES | JAVA_HAS_OPTION_FILE));
}

const char *runtime_naming_advice(const struct user_file *anonymous)
{
	if (anonymous->symtab.symbols.len || anonymous->failure)
		return NULL;
	if (anonymous->runtime == RUNTIME_NODE && !(anonymous->runtime_flags & NODE_WRITES_MAP))
		return "JavaScript functions have no names; run node with --perf-basic-prof "
		       "--interpreted-frames-native-stack";
	if (anonymous->runtime != RUNTIME_JAVA)
		return NULL;
	if (anonymous->runtime_flags & JAVA_MAPS_AT_EXIT)
		return "Java methods have no names until java exits; or run " JCMD;
	return "Java methods have no names; run java with -XX:+UnlockDiagnosticVMOptions "
	       "-XX:+DumpPerfMapAtExit, or run " JCMD;
}
