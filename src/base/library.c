// SPDX-License-Identifier: MIT
/* Libraries that few runs need: loaded on first use, or in the static build, linked in. */
#include "base.h"

#include <dlfcn.h>
#include <string.h>

#ifdef KTALLY_STATIC

struct error *library_load(const char *file, const struct library_import *imports, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (!imports[i].linked)
			return error_new("the static build of ktally cannot use %s", file);
		memcpy(imports[i].pointer, &imports[i].linked, sizeof(imports[i].linked));
	}
	return NULL;
}

/* The linker sends dlopen() here: loaded code would need the very libc that this was built with. */
void *refuse_dlopen(const char *file, int flags) __asm__("__wrap_dlopen");

void *refuse_dlopen(const char *file, int flags)
{
	return NULL;
}

#else

struct error *library_load(const char *file, const struct library_import *imports, size_t count)
{
	/* Never closed: a library may leave handlers behind. To open it again costs nothing. */
	void *library = dlopen(file, RTLD_NOW);

	if (!library)
		return error_new("%s", dlerror());
	for (size_t i = 0; i < count; i++) {
		void *function = dlsym(library, imports[i].name);

		if (!function)
			return error_new("%s lacks %s()", file, imports[i].name);
		memcpy(imports[i].pointer, &function, sizeof(function));
	}
	return NULL;
}

#endif
