// SPDX-License-Identifier: MIT
/* The keys and formats that each command takes, so that its advice offers no other. */
#include "cli.h"

key_set command_keys(const struct command *command)
{
	if (command->bit != IN_SYSCALLS)
		return ALL_KEYS;
	return KEY_BIT(KEY_SYSCALL) | KEY_BIT(KEY_EXECNAME) | KEY_BIT(KEY_PID) | KEY_BIT(KEY_TID) |
	       KEY_BIT(KEY_UID) | KEY_BIT(KEY_CPU) | KEY_BIT(KEY_CGROUP);
}

static bool command_writes(const struct command *command, const struct format *format)
{
	if (command->bit & (IN_LIST | IN_RESOLVE | IN_DOCTOR))
		return text_is_one_of(format->name, (const char *[]){ "text", "json", NULL });
	return command->bit != IN_DIFF || format->write_diff;
}

/* `error` and `found` are the outcome of a search among all formats. */
static struct error *narrow(const struct command *command, struct error *error,
			    const struct format *found)
{
	AUTO_BUFFER struct buffer names = {};
	const struct format *format;
	bool writes_all = true;

	if (!error && command_writes(command, found))
		return NULL;
	for (size_t i = 0; (format = format_at(i)); i++) {
		if (command_writes(command, format))
			buffer_printf(&names, "%s%s", names.len ? ", " : "", format->name);
		else
			writes_all = false;
	}
	if (!error)
		error = error_usage("ktally %s cannot write %s", command->name, found->name);
	return writes_all ? error : error_remedy(error, "Give -f one of %s.", buffer_text(&names));
}

struct error *command_format_by_name(const struct command *command, const char *name,
				     const struct format **format)
{
	struct error *error = format_by_name(name, format);

	return narrow(command, error, *format);
}

struct error *command_format_by_ending(const struct command *command, const char *path,
				       const struct format **format)
{
	struct error *error = format_by_ending(path, format);

	return narrow(command, error, *format);
}
