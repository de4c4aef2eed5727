// SPDX-License-Identifier: MIT
/*
 * Preloaded into syscount where no tracefs is mounted, so that a benchmark need not mount one.
 * All that it wants from there is two numbers: $sys_enter and $sys_exit hold them.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static FILE *open_instead(const char *function, const char *path, const char *mode)
{
	FILE *(*real)(const char *, const char *) = dlsym(RTLD_NEXT, function);
	char *id = NULL;

	if (strstr(path, "/events/raw_syscalls/"))
		id = getenv(strstr(path, "/sys_enter/") ? "sys_enter" : "sys_exit");
	return id ? fmemopen(id, strlen(id), "r") : real(path, mode);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved */
FILE *fopen64(const char *path, const char *mode)
{
	return open_instead("fopen64", path, mode);
}
