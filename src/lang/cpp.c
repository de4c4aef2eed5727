// SPDX-License-Identifier: MIT
/* -x cpp: the system's preprocessor. It can read any file that a script names, so not as root. */
#include "internal.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOBODY 65534
#define MOST_SECONDS 5
#define MOST_OUTPUT (16 << 20) /* with the system's headers */
#define MOST_MEMORY (1 << 30)
#define STATUS_STILL_ROOT 126
#define STATUS_NOT_FOUND 127

/* Files in memory, by the numbers that they have in the child. */
struct streams {
	int fds[3];
};

static void streams_close(struct streams *streams)
{
	for (size_t i = 0; i < ARRAY_SIZE(streams->fds); i++)
		guard_close(&streams->fds[i]);
}

static uid_t id_before_sudo(const char *variable)
{
	uint64_t id = 0;

	return error_discard(parse_number(getenv(variable) ?: "", 1, UINT32_MAX - 1, &id)) ?
		       NOBODY :
		       id;
}

static bool drop_privileges(void)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {};

	if (!geteuid() && (setgroups(0, NULL) || setgid(id_before_sudo("SUDO_GID")) ||
			   setuid(id_before_sudo("SUDO_UID"))))
		return false;
	return !syscall(SYS_capset, &header, none) && !prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
}

static __attribute__((noreturn)) void be_cpp(const struct streams *streams, const char *const *argv)
{
	setpgid(0, 0);
	for (int fd = 0; fd < (int)ARRAY_SIZE(streams->fds); fd++)
		dup2(streams->fds[fd], fd);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ MOST_OUTPUT, MOST_OUTPUT });
	setrlimit(RLIMIT_AS, &(struct rlimit){ MOST_MEMORY, MOST_MEMORY });
	if (!drop_privileges())
		_exit(STATUS_STILL_ROOT);
	execvp(argv[0], (char *const *)argv);
	_exit(STATUS_NOT_FOUND);
}

static struct error *await(pid_t child, int *status)
{
	AUTO_CLOSE int end = (int)syscall(SYS_pidfd_open, child, 0);
	bool is_late = end >= 0 &&
		       !poll(&(struct pollfd){ end, .events = POLLIN }, 1, 1000 * MOST_SECONDS);

	if (is_late)
		kill(-child, SIGKILL);
	TEMP_FAILURE_RETRY(waitpid(child, status, 0));
	if (is_late)
		return error_remedy(error_new("cpp has not finished in %d seconds", MOST_SECONDS),
				    "Look for an #include of a device or a FIFO.");
	return NULL;
}

static struct error *read_stream(int fd, struct buffer *text)
{
	AUTO_FREE char *path = text_format("/proc/self/fd/%d", fd);

	return file_read(path, MOST_OUTPUT, text);
}

static struct error *explain(const struct streams *streams, const char *name, int status)
{
	AUTO_BUFFER struct buffer said = {};
	AUTO_BUFFER struct buffer shown = {};
	const char *error;

	if (WIFEXITED(status) && WEXITSTATUS(status) == STATUS_NOT_FOUND)
		return error_remedy(error_new("cannot run cpp"),
				    "Install the package cpp, or write constants with inline.");
	if (WIFEXITED(status) && WEXITSTATUS(status) == STATUS_STILL_ROOT)
		return error_remedy(error_new("cannot give up root's powers, to run cpp"),
				    "Run cpp yourself, and give ktally its output.");
	TRY(read_stream(streams->fds[STDERR_FILENO], &said));
	error = strstr(buffer_text(&said), "error");
	while (error && error > said.text && error[-1] != '\n')
		error--;
	error = error ?: buffer_text(&said);
	buffer_truncate(&said, error - buffer_text(&said) + strcspn(error, "\n"));
	buffer_add_printable(
		&shown, text_starts(error, CPP_INPUT ":") ? error + strlen(CPP_INPUT ":") : error);
	return error_remedy(
		error_new("cpp failed on %s: %s", name, buffer_text(&shown)),
		"It runs without root's powers, so what it includes must be readable without them.");
}

static bool is_include(const char *line)
{
	line += strspn(line, " \t");
	return *line == '#' && text_starts(line + 1 + strspn(line + 1, " \t"), "include");
}

/* The C library has macros with the names of some of D's own words. */
void cpp_prepare_input(const char *text, struct buffer *input)
{
	/* The first line of an executable script is no directive. */
	text = text_starts(text, "#!") ? strchrnul(text, '\n') : text;
	for (size_t line = 1, length; *text; text += length + !!text[length], line++) {
		length = strcspn(text, "\n");
		buffer_printf(input, "%.*s\n", (int)length, text);
		if (is_include(text))
			buffer_printf(input,
				      "#undef errno\n#undef si_pid\n#undef si_uid\n#line %zu\n",
				      line + 1);
	}
}

static struct error *run_cpp(const char *const *argv, const struct source *source,
			     struct buffer *output)
{
	AUTO_BUFFER struct buffer input = {};
	AUTO(streams_close) struct streams streams = { { -1, -1, -1 } };
	int status = 0;
	pid_t child;

	for (size_t i = 0; i < ARRAY_SIZE(streams.fds); i++) {
		streams.fds[i] = memfd_create("cpp", MFD_CLOEXEC);
		if (streams.fds[i] < 0)
			return error_system(errno, "cannot run cpp");
	}
	cpp_prepare_input(source->text, &input);
	if (pwrite(streams.fds[STDIN_FILENO], buffer_text(&input), input.len, 0) < 0 ||
	    (child = fork()) < 0)
		return error_system(errno, "cannot run cpp");
	if (!child)
		be_cpp(&streams, argv);
	TRY(await(child, &status));
	if (status)
		return explain(&streams, source->path ?: "the program", status);
	return read_stream(streams.fds[STDOUT_FILENO], output);
}

/* They are wanted for their macros. Their declarations are C, and not D. */
void cpp_drop_system_headers(const char *text, struct buffer *kept)
{
	bool is_of_system = false;

	for (size_t length; *text; text += length) {
		unsigned long number;
		const char *file = line_marker(text, &number);

		length = strcspn(text, "\n");
		if (file) /* it has the flag 3, which only 4 can follow */
			is_of_system = text[length - 1] == '3' || text[length - 1] == '4';
		length += text[length] == '\n';
		if (!is_of_system)
			buffer_add(kept, text, length);
	}
}

static bool has_own_includes(const char *text)
{
	while ((text = strstr(text, "include"))) {
		text += strlen("include");
		if (text[strspn(text, " \t")] == '"')
			return true;
	}
	return false;
}

void preprocess(struct script *script, struct source *source)
{
	/* gcc defines the two words as 1, which would spoil a probe's name. */
	static const char *const command[] = { "cpp", "-w", "-Ulinux", "-Uunix",
					       "-ftrack-macro-expansion=0" };
	AUTO_FREE char *folder = path_folder(source->path ?: "./");
	AUTO_BUFFER struct buffer output = {};
	AUTO_BUFFER struct buffer kept = {};
	text_list argv = {};

	for (size_t i = 0; i < ARRAY_SIZE(command); i++)
		vec_push(&argv, command[i]);
	if (has_own_includes(source->text)) /* cpp fails on a folder that it may not read */
		vec_push(&argv, script_text(script, "-iquote%s/", folder));
	vec_for_each(option, &script->cpp_options)
		vec_push(&argv, *option);
	vec_push(&argv, NULL);
	refuse_for(script, NULL, run_cpp(argv.at, source, &output));
	vec_release(&argv);
	cpp_drop_system_headers(buffer_text(&output), &kept);
	if (kept.len > LONGEST_SCRIPT)
		refuse_for(script, NULL,
			   error_new("after cpp, the program is longer than the limit of %d bytes",
				     LONGEST_SCRIPT));
	source->text = script_text(script, "%s", script->error ? "" : buffer_text(&kept));
	source->is_preprocessed = true;
}
