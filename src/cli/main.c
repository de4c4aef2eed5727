// SPDX-License-Identifier: MIT
#include "cli.h"

#include <fcntl.h>
#include <unistd.h>

/*
 * If one of these is closed, the next file to be opened would get its number, and messages with it.
 * What holds the place can be neither read nor written, and a command does not inherit it.
 */
static void reserve_standard_streams(void)
{
	int fd;

	while ((fd = open("/", O_PATH | O_CLOEXEC)) >= 0 && fd <= STDERR_FILENO)
		continue;
	guard_close(&fd);
}

static struct error *dispatch(struct options *options, struct console *console, int *status)
{
	signals_spare_outputs(options);
	if (options->wants_help)
		print_help(options->command);
	else if (options->wants_version)
		puts("ktally " KTALLY_VERSION);
	else if (options_want_script(options))
		return script_run(options, console, status);
	else
		return options->command->run(options, console, status);
	return flush_stdout();
}

int main(int argc, char **argv)
{
	AUTO(options_release) struct options options = {};
	AUTO(error_guard) struct error *error = options_parse(&options, argc, argv);
	struct console console;
	int status = STATUS_OK;

	reserve_standard_streams();
	console_open(&console, &options);
	if (!error)
		error = dispatch(&options, &console, &status);
	if (!error)
		return status;
	console_error(&console, error);
	return status ?: error->is_usage ? STATUS_USAGE : STATUS_FAILED;
}
