// SPDX-License-Identifier: MIT
/* Judges one file that might hold an image's lines. Its build id decides, never its name. */
#include "debug.h"

#include <ctype.h>
#include <elfutils/libdwelf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

static const struct {
	const char *name; /* how uname's begins */
	unsigned int machine;
} architectures[] = {
	{ "x86_64", EM_X86_64 }, { "aarch64", EM_AARCH64 }, { "riscv", EM_RISCV },
	{ "ppc64", EM_PPC64 },	 { "s390", EM_S390 },	    { "i686", EM_386 },
	{ "arm", EM_ARM },
};

static const char *architecture_of(const struct debug_file *file)
{
	for (size_t i = 0; i < ARRAY_SIZE(architectures); i++) {
		if (architectures[i].machine == file->header.e_machine)
			return architectures[i].name;
	}
	return "another architecture";
}

static bool is_foreign(const struct search *search, const struct debug_file *file)
{
	if (search->image.kind != IMAGE_KERNEL && search->image.kind != IMAGE_MODULE)
		return false;
	for (size_t i = 0; search->architecture && i < ARRAY_SIZE(architectures); i++) {
		if (text_starts(search->architecture, architectures[i].name))
			return architectures[i].machine != file->header.e_machine;
	}
	return false;
}

static char *without_packing(const char *name)
{
	static const char *const packings[] = { ".gz", ".xz", ".zst", NULL };
	const char *dot = strrchr(name, '.');

	return dot && text_is_one_of(dot, packings) ? text_copy_part(name, (size_t)(dot - name)) :
						      text_copy(name);
}

bool is_debug_ending(const char *ending)
{
	AUTO_FREE char *plain = without_packing(ending);

	/* Unless a package says otherwise, rpm puts "-VERSION-RELEASE.ARCH" before ".debug". */
	if (*plain == '-' && isdigit((unsigned char)plain[1]))
		return text_ends(plain, ".debug");
	return !*plain || !strcmp(plain, ".debug");
}

static bool is_kernel_file_name(const char *name)
{
	AUTO_FREE char *plain = without_packing(name);

	return !strcmp(plain, "vmlinux") || text_starts(plain, "vmlinux-") ||
	       text_starts(plain, "vmlinux.debug") || !strcmp(plain, "vmlinux.unstripped");
}

bool image_has_file_name(const struct image *image, const char *path)
{
	const char *name = basename(path), *wanted = image->name;

	if (image->kind == IMAGE_KERNEL)
		return is_kernel_file_name(name);
	if (image->kind == IMAGE_USER && !strcmp(name, wanted))
		return true;
	/* The kernel turns each '-' in a module's name into '_'. */
	for (; *wanted && (*name == *wanted || (*name == '-' && *wanted == '_')); wanted++)
		name++;
	if (*wanted)
		return false;
	if (text_starts(name, ".ko"))
		return is_debug_ending(name + strlen(".ko"));
	return text_starts(name, ".debug") && is_debug_ending(name);
}

static bool names_other_image(const struct search *search, const char *path)
{
	const char *name = basename(path);

	return (strstr(name, ".ko") || text_starts(name, "vmlinux")) &&
	       !image_has_file_name(&search->image, path);
}

void search_record(struct search *search, const char *path, enum debug_outcome outcome,
		   const char *detail)
{
	struct arena *arena = &search->debuginfo->arena;
	struct debug_attempt attempt = { arena_text(arena, path, strlen(path)), outcome, NULL };

	if (detail)
		attempt.detail = arena_text(arena, detail, strlen(detail));
	vec_push(&search->result.attempts, attempt);
}

static void follow_debuglink(struct search *search, const struct debug_file *file)
{
	const char *root = search->debuginfo->options.root;
	AUTO_FREE char *real = realpath(file->path, NULL);
	AUTO_FREE char *named_folder = path_folder(file->path);
	AUTO_FREE char *folder = path_folder(real ?: file->path);
	GElf_Word crc;
	const char *link = dwelf_elf_gnu_debuglink(file->elf, &crc);

	/* No tool makes a chain of links, and each file in one would be held in memory. */
	if (!link || strchr(link, '/') || search->is_following_link)
		return;
	search->is_following_link = true;
	search_try(search, "%s/%s", named_folder, link);
	search_try(search, "%s/%s", folder, link);
	search_try(search, "%s/.debug/%s", folder, link);
	search_try(search, "%s/usr/lib/debug%s/%s", root,
		   folder + (text_starts(folder, root) ? strlen(root) : 0), link);
	search->is_following_link = false;
}

static struct error *open_candidate(struct debuginfo *debuginfo, const char *path,
				    struct debug_file **opened)
{
	if (!debuginfo->presumed || strcmp(debuginfo->presumed->path, path) != 0)
		return debug_file_open(path, opened);
	*opened = TAKE(debuginfo->presumed);
	return NULL;
}

static enum debug_outcome judge(struct search *search, const char *path, struct debug_file **opened,
				struct buffer *detail)
{
	AUTO(error_guard) struct error *error = open_candidate(search->debuginfo, path, opened);
	struct debug_file *file = *opened;

	if (error && (error->number == ENOENT || error->number == ENOTDIR))
		return DEBUG_ABSENT;
	if (!error && is_foreign(search, file)) {
		buffer_printf(detail, "it is for %s, not %s", architecture_of(file),
			      search->architecture);
		return DEBUG_FOREIGN;
	}
	if (!error && text_compare(file->build_id, search->image.build_id)) {
		buffer_printf(detail, "the file has %s, the loaded code %s",
			      file->build_id ?: "none", search->image.build_id);
		return DEBUG_OTHER_BUILD;
	}
	if (!error && search->is_for_names)
		return symbol_reader_open(file->elf).count ? DEBUG_FOUND : DEBUG_STRIPPED;
	error = error ?: dwarf_index(file, search);
	if (error) {
		search->shortage = shortage_remedy(error->number) ?: search->shortage;
		buffer_puts(detail, error->cause);
		return error->number ? DEBUG_UNREADABLE : DEBUG_DAMAGED;
	}
	if (file->units.len)
		return DEBUG_FOUND;
	return debug_file_was_stripped(file) ? DEBUG_STRIPPED : DEBUG_WITHOUT_G;
}

static void try_path(struct search *search, const char *path)
{
	AUTO(debug_file_guard) struct debug_file *file = NULL;
	AUTO_BUFFER struct buffer detail = {};
	struct debug_search *result = &search->result;
	enum debug_outcome outcome = judge(search, path, &file, &detail);
	bool is_same_build = file && !text_compare(file->build_id, search->image.build_id);

	if (outcome != DEBUG_ABSENT && !is_same_build && names_other_image(search, path))
		search_record(search, path, DEBUG_UNRELATED, NULL);
	else
		search_record(search, path, outcome, detail.text);

	if (outcome == DEBUG_FOUND) {
		result->file = TAKE(file);
		result->file->code = result->stripped;
	} else if (outcome == DEBUG_STRIPPED || outcome == DEBUG_WITHOUT_G) {
		const struct debug_file *linked = file;

		result->stripped = result->stripped ?: TAKE(file);
		follow_debuglink(search, linked);
	}
}

void search_try(struct search *search, const char *format, ...)
{
	AUTO_BUFFER struct buffer path = {};
	va_list args;

	if (search->result.file)
		return;
	va_start(args, format);
	buffer_vprintf(&path, format, args);
	va_end(args);
	vec_for_each(attempt, &search->result.attempts) {
		if (!strcmp(attempt->path, path.text))
			return;
	}
	/* Names are sought during a run, which must not wait for a vmlinux to be unpacked. */
	if (!search->is_for_names || !names_other_image(search, path.text))
		try_path(search, path.text);
}
