// SPDX-License-Identifier: MIT
#include "support.h"

#include <ftw.h>
#include <stdlib.h>
#include <sys/stat.h>

void check_ok(struct error *error, const char *file, int line)
{
	if (!error)
		return;
	print_error("unexpected error: %s\n", error->cause);
	_fail(file, line);
}

void check_error(struct error *error, bool is_usage, const char *part, const char *file, int line)
{
	AUTO_FREE char *text = NULL;

	if (!error || error->is_usage != is_usage) {
		print_error("expected a %s with \"%s\", got: %s\n",
			    is_usage ? "usage error" : "failure", part,
			    error ? error->cause : "success");
		_fail(file, line);
		return;
	}
	text = text_format("%s\n%s", error->cause, error->remedy ?: "");
	error_free(error);
	check_contains(text, part, file, line);
}

void check_contains(const char *text, const char *part, const char *file, int line)
{
	if (strstr(text, part))
		return;
	print_error("\"%s\" is not in \"%s\"\n", part, text);
	_fail(file, line);
}

size_t count_occurrences(const char *text, const char *part)
{
	size_t count = 0;

	for (; (text = strstr(text, part)); text += strlen(part))
		count++;
	return count;
}

/* splitmix64 */
uint64_t random_next(uint64_t *seed)
{
	uint64_t word = *seed += 0x9e3779b97f4a7c15ULL;

	word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9ULL;
	word = (word ^ word >> 27) * 0x94d049bb133111ebULL;
	return word ^ word >> 31;
}

void random_text(uint64_t *seed, const char *alphabet, char *text, size_t size)
{
	size_t length = random_next(seed) % size;

	for (size_t i = 0; i < length; i++) {
		if (alphabet)
			text[i] = alphabet[random_next(seed) % strlen(alphabet)];
		else
			text[i] = (char)(1 + random_next(seed) % 255);
	}
	text[length] = '\0';
}

static void keep_message(void *messages, enum log_level level, const char *message)
{
	buffer_printf(messages, "%s%s\n", level == LOG_WARNING ? "warning: " : "", message);
}

int sandbox_setup(void **state)
{
	struct sandbox *sandbox = NEW(struct sandbox);

	sandbox->root = text_format("%s/ktally-unit-XXXXXX", getenv("TMPDIR") ?: "/tmp");
	sandbox->log = (struct log){
		.sink = keep_message,
		.context = &sandbox->messages,
		.level = LOG_NOTICE,
	};
	*state = sandbox;
	return mkdtemp(sandbox->root) ? 0 : -1;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
	return remove(path);
}

int sandbox_teardown(void **state)
{
	AUTO_FREE struct sandbox *sandbox = *state;
	AUTO_FREE char *root = sandbox->root;

	buffer_release(&sandbox->messages);
	return nftw(root, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

void sandbox_write(const struct sandbox *sandbox, const char *path, const char *contents)
{
	AUTO_FREE char *whole = text_format("%s%s", sandbox->root, path);
	AUTO_FCLOSE FILE *file = NULL;

	for (char *slash = whole + strlen(sandbox->root); (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		mkdir(whole, 0700);
		*slash = '/';
	}
	file = fopen(whole, "we");
	assert_true(file && fputs(contents, file) >= 0);
}
