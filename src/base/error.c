// SPDX-License-Identifier: MIT
#include "base.h"

#include <stdlib.h>
#include <string.h>

#define FIRST_RESTART 512 /* ERESTARTSYS, which no header for user space has */

/* Formats the calling function's own variable arguments into a new string. */
#define FORMAT_ARGUMENTS(format)                       \
	({                                             \
		struct buffer text_ = {};              \
		va_list args_;                         \
                                                       \
		va_start(args_, format);               \
		buffer_vprintf(&text_, format, args_); \
		va_end(args_);                         \
		buffer_take(&text_);                   \
	})

static struct error *error_with_cause(char *cause)
{
	struct error *error = NEW(struct error);

	error->cause = cause;
	return error;
}

struct error *error_new(const char *format, ...)
{
	return error_with_cause(FORMAT_ARGUMENTS(format));
}

struct error *error_usage(const char *format, ...)
{
	struct error *error = error_with_cause(FORMAT_ARGUMENTS(format));

	error->is_usage = true;
	return error;
}

struct error *error_system(int number, const char *format, ...)
{
	AUTO_FREE char *what = FORMAT_ARGUMENTS(format);
	struct error *error = error_new("%s: %s", what, strerror(number));

	error->number = number;
	return shortage_remedy(number) ? error_add_remedy(error, "%s", shortage_remedy(number)) :
					 error;
}

struct error *error_remedy(struct error *error, const char *format, ...)
{
	char *remedy;

	/* The caller's advice is about its own job, such as a path, and would not help. */
	if (error->remedy && shortage_remedy(error->number))
		return error;
	remedy = FORMAT_ARGUMENTS(format);
	free(error->remedy);
	error->remedy = remedy;
	return error;
}

struct error *error_add_remedy(struct error *error, const char *format, ...)
{
	AUTO_FREE char *more = FORMAT_ARGUMENTS(format);
	AUTO_FREE char *old = error->remedy;

	error->remedy = old ? text_format("%s\n%s", old, more) : TAKE(more);
	return error;
}

struct error *error_prefix(struct error *error, const char *format, ...)
{
	AUTO_FREE char *prefix = FORMAT_ARGUMENTS(format);
	AUTO_FREE char *cause = error->cause;

	error->cause = text_format("%s: %s", prefix, cause);
	return error;
}

void error_free(struct error *error)
{
	if (!error)
		return;
	free(error->cause);
	free(error->remedy);
	free(error);
}

void log_say(const struct log *log, enum log_level level, const char *format, ...)
{
	AUTO_FREE char *message = NULL;

	if (!log || level > log->level)
		return;
	message = FORMAT_ARGUMENTS(format);
	log->sink(log->context, level, message);
}

void format_errno(struct buffer *text, int number)
{
	/* The kernel's own, for a call that a signal interrupted. */
	static const char *const restarts[] = { "ERESTARTSYS", "ERESTARTNOINTR", "ERESTARTNOHAND",
						"ENOIOCTLCMD", "ERESTART_RESTARTBLOCK" };
	size_t restart = (size_t)number - FIRST_RESTART;
	const char *name = strerrorname_np(number);

	if (restart < ARRAY_SIZE(restarts))
		buffer_puts(text, restarts[restart]);
	else if (number && name)
		buffer_puts(text, name);
	else if (number)
		buffer_printf(text, "errno %d", number);
}
