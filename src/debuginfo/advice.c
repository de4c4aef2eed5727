// SPDX-License-Identifier: MIT
/* Why a search found no lines, and what to do about it. */
#include "internal.h"

#include <ctype.h>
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

/* "6.12.0-1.el9uek.aarch64.64k": a flavour follows the architecture, which the package keeps. */
static void name_uek_package(const char *release, const char *uek, struct buffer *name)
{
	const char *architecture = strchrnul(uek, '.');
	const char *end = *architecture ? strchrnul(architecture + 1, '.') : architecture;
	const char *flavour = *end ? end + 1 : "";

	buffer_printf(name, "kernel-%.*s%s%s-debuginfo-%.*s", (int)(architecture - uek), uek,
		      strcmp(flavour, "debug") ? "" : "-", flavour, (int)(end - release), release);
}

/* "5.14.0-503.el9.aarch64+64k-debug": the variant moves into the package's name. */
static void name_red_hat_package(const char *release, struct buffer *name)
{
	const char *end = strchrnul(release, '+'), *variant = *end ? end + 1 : "";
	const char *rt = strstr(release, ".rt");
	/* Up to RHEL 9.2, the real-time kernel was built apart, as "5.14.0-284.rt14.285.el9_2". */
	bool is_apart = rt && isdigit((unsigned char)rt[3]) && !text_starts(variant, "rt");

	buffer_puts(name, is_apart ? "kernel-rt" : "kernel");
	buffer_printf(name, "%s%s-debuginfo-%.*s", *variant ? "-" : "", variant,
		      (int)(end - release), release);
}

/* "6.4.0-150600.23.7-default": the package's version has one more number, which is not told. */
static void name_suse_package(const char *release, struct buffer *name)
{
	const char *flavour = strrchr(release, '-');

	buffer_printf(name, "kernel%s-debuginfo for %s", flavour ?: "-default", release);
}

static void name_package(const struct search *search, struct buffer *name)
{
	const char *release = search->release ?: "RELEASE", *uek = strstr(release, "uek");
	AUTO_BUFFER struct buffer ids = {};
	const char *family;

	read_family(search->debuginfo->options.root, &ids);
	family = buffer_text(&ids);
	/* Oracle Linux says that it is like Fedora, and only the release tells its kernels apart. */
	if (uek && strstr(release, ".el"))
		name_uek_package(release, uek, name);
	else if (strstr(family, "ubuntu"))
		buffer_printf(name, "linux-image-%s-dbgsym from Ubuntu's ddebs", release);
	else if (strstr(family, "debian"))
		buffer_printf(name, "linux-image-%s-dbg", release);
	else if (strstr(family, "fedora") || strstr(family, "rhel"))
		name_red_hat_package(release, name);
	else if (strstr(family, "suse"))
		name_suse_package(release, name);
	else
		buffer_printf(name, "the debug package of Linux %s", release);
}

static bool is_from_package(const struct search *search, const struct debug_attempt *attempt)
{
	AUTO_FREE char *folder =
		text_format("%s" DEBUG_FOLDER "/", search->debuginfo->options.root);

	return attempt->outcome > DEBUG_ABSENT && text_starts(attempt->path, folder);
}

static void advise_package(struct search *search, const struct debug_attempt *worst,
			   struct buffer *remedy)
{
	AUTO_BUFFER struct buffer name = {};
	bool was_found = is_from_package(search, worst);

	name_package(search, &name);
	if (was_found && worst->outcome == DEBUG_OTHER_BUILD)
		buffer_printf(remedy,
			      "change %s to the version of the kernel that was sampled, or ",
			      name.text);
	else if (was_found)
		buffer_puts(remedy, "its debug package has no lines for it, so ");
	else if (search_sees_debug_package(search))
		buffer_puts(remedy, "the kernel's debug package lacks it; if another package "
				    "brought it, get that one's debug package, or ");
	else
		buffer_printf(remedy, "install %s, or ", name.text);
	buffer_puts(remedy, "give --debuginfo the kernel's build folder");
}

static void advise(struct search *search, const struct debug_attempt *worst, struct buffer *remedy)
{
	enum debug_outcome outcome = worst->outcome;
	bool is_module = search->image.kind == IMAGE_MODULE;

	if (outcome == DEBUG_UNREADABLE && search->shortage)
		buffer_printf(remedy, "%c%.*s", tolower((unsigned char)*search->shortage),
			      (int)strlen(search->shortage) - 2, search->shortage + 1);
	else if (outcome == DEBUG_UNREADABLE)
		buffer_puts(remedy, "make it readable, or give --debuginfo a copy");
	else if (outcome == DEBUG_DAMAGED || outcome == DEBUG_FOREIGN)
		buffer_puts(remedy, "replace it, or give --debuginfo a good copy");
	else if (search->is_packaged)
		advise_package(search, worst, remedy);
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

/* A distribution's module is stripped on purpose, so the debug package's file explains more. */
static struct debug_attempt worst_attempt(const struct search *search)
{
	struct debug_attempt worst = { .outcome = DEBUG_ABSENT }, packaged = worst;

	vec_for_each(attempt, &search->result.attempts) {
		if (attempt->outcome > worst.outcome)
			worst = *attempt;
		if (attempt->outcome > packaged.outcome && is_from_package(search, attempt))
			packaged = *attempt;
	}
	if (worst.outcome >= DEBUG_FOREIGN && worst.outcome <= DEBUG_DAMAGED)
		return worst;
	return search->is_packaged && packaged.path ? packaged : worst;
}

static void describe(struct search *search, struct buffer *reason, struct buffer *remedy)
{
	struct debug_attempt worst = worst_attempt(search);

	if (!search->image.build_id) {
		buffer_puts(reason, "its build id is not known, so no file can be matched to it");
		buffer_puts(remedy, "link it with --build-id");
		buffer_puts(remedy, search->image.kind == IMAGE_USER ?
					    ", or in Go with -ldflags=-B=0xHEX" :
					    ", and keep it loaded for longer");
		return;
	}
	if (worst.path)
		buffer_printf(reason, "%s: %s", worst.path, debug_outcome_name(worst.outcome));
	else
		buffer_puts(reason, "no debug file was found");
	if (worst.detail)
		buffer_printf(reason, " (%s)", worst.detail);
	advise(search, &worst, remedy);
}

void search_explain(struct search *search)
{
	AUTO_BUFFER struct buffer reason = {}, remedy = {};

	describe(search, &reason, &remedy);
	search->result.reason = search_text(search, reason.text);
	search->result.remedy = search_text(search, remedy.text);
}
