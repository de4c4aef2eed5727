// SPDX-License-Identifier: MIT
/* Why a search found no lines, and what to do about it. */
#include "debug.h"

#include <string.h>

#define LARGEST_OS_RELEASE (64 << 10)

const char *debug_outcome_name(enum debug_outcome outcome)
{
	static const char *const names[] = {
		[DEBUG_UNRELATED] = "for other code",
		[DEBUG_ABSENT] = "absent",
		[DEBUG_STRIPPED] = "stripped",
		[DEBUG_NOT_SERVED] = "not served",
		[DEBUG_OTHER_BUILD] = "build id differs",
		[DEBUG_FOREIGN] = "foreign architecture",
		[DEBUG_UNREADABLE] = "unreadable",
		[DEBUG_DAMAGED] = "damaged",
		[DEBUG_WITHOUT_G] = "built without -g",
		[DEBUG_FOUND] = "found",
	};

	return names[outcome];
}

/* The values of ID and ID_LIKE. */
static void read_family(const char *root, struct buffer *family)
{
	AUTO_FREE char *path = text_format("%s/etc/os-release", root);
	AUTO_BUFFER struct buffer text = {};

	error_discard(file_read(path, LARGEST_OS_RELEASE, &text));
	for (char *rest = text.text; rest;) {
		const char *line = strsep(&rest, "\n");

		if (text_starts(line, "ID=") || text_starts(line, "ID_LIKE="))
			buffer_puts(family, line);
	}
}

static void advise_package(const struct search *search, struct buffer *remedy)
{
	const char *release = search->release ?: "RELEASE", *flavour = strrchr(release, '-');
	AUTO_BUFFER struct buffer ids = {};
	const char *family;

	read_family(search->debuginfo->options.root, &ids);
	family = buffer_text(&ids);
	if (strstr(family, "ubuntu"))
		buffer_printf(remedy, "install linux-image-%s-dbgsym from Ubuntu's ddebs", release);
	else if (strstr(family, "debian"))
		buffer_printf(remedy, "install linux-image-%s-dbg", release);
	else if (strstr(family, "fedora") || strstr(family, "rhel"))
		buffer_printf(remedy, "install kernel-debuginfo-%s", release);
	else if (strstr(family, "suse"))
		buffer_printf(remedy, "install kernel%s-debuginfo", flavour ?: "-default");
	else
		buffer_printf(remedy, "install the debug package of Linux %s", release);
	buffer_puts(remedy, ", or give --debuginfo the kernel's build folder");
}

static void advise(const struct search *search, enum debug_outcome outcome, struct buffer *remedy)
{
	bool is_module = search->image.kind == IMAGE_MODULE;

	if (outcome == DEBUG_UNREADABLE)
		buffer_puts(remedy, "make it readable, or give --debuginfo a copy");
	else if (outcome == DEBUG_DAMAGED || outcome == DEBUG_FOREIGN)
		buffer_puts(remedy, "replace it, or give --debuginfo a good copy");
	else if (search->is_packaged)
		advise_package(search, remedy);
	else if (outcome == DEBUG_WITHOUT_G && is_module)
		buffer_puts(remedy,
			    "add 'ccflags-y += -g' to its Kbuild, rebuild it and reload it");
	else if (outcome == DEBUG_WITHOUT_G)
		buffer_puts(remedy, "rebuild it with -g");
	else if (outcome == DEBUG_OTHER_BUILD && is_module)
		buffer_puts(remedy,
			    "reload the module, or give --debuginfo the file that was loaded");
	else if (search->image.kind == IMAGE_USER)
		buffer_puts(remedy,
			    "install its debug package, or give --debuginfo an unstripped copy");
	else
		buffer_puts(remedy, "give --debuginfo its unstripped file, or its build folder");
}

static void describe(const struct search *search, struct buffer *reason, struct buffer *remedy)
{
	struct debug_attempt worst = { .outcome = DEBUG_ABSENT };

	if (!search->image.build_id) {
		buffer_puts(reason, "its build id is not known, so no file can be matched to it");
		buffer_puts(remedy, "link it with --build-id");
		if (search->image.kind != IMAGE_USER)
			buffer_puts(remedy, ", and keep it loaded for longer");
		return;
	}
	vec_for_each(attempt, &search->result.attempts) {
		if (attempt->outcome > worst.outcome)
			worst = *attempt;
	}
	if (worst.path)
		buffer_printf(reason, "%s: %s", worst.path, debug_outcome_name(worst.outcome));
	else
		buffer_puts(reason, "no debug file was found");
	if (worst.detail)
		buffer_printf(reason, " (%s)", worst.detail);
	advise(search, worst.outcome, remedy);
}

void search_explain(struct search *search)
{
	AUTO_BUFFER struct buffer reason = {}, remedy = {};
	struct arena *arena = &search->debuginfo->arena;

	describe(search, &reason, &remedy);
	search->result.reason = arena_text(arena, reason.text, reason.len);
	search->result.remedy = arena_text(arena, remedy.text, remedy.len);
}
