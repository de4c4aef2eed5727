// SPDX-License-Identifier: MIT
/* Takes the terminal for ncurses, and gives it back however ktally ends. */
#include "internal.h"

#include <curses.h>
#include <errno.h>
#include <langinfo.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <term.h>
#include <termios.h>
#include <unistd.h>

#define ESCAPE_MS 50 /* how long Esc may turn out to be the start of another key */
#define INSTEAD "For a report each second, use: ktally -i 1 --by func"

/* endwin() is not safe in a signal handler, and a handler has no context: hence this copy. */
static struct {
	volatile sig_atomic_t is_needed;
	struct termios modes;
	char bytes[256];
	size_t size;
} rescue;

static void rescue_terminal(void)
{
	struct pollfd out = { .fd = STDOUT_FILENO, .events = POLLOUT };

	if (!rescue.is_needed)
		return;
	rescue.is_needed = false;
	tcsetattr(STDOUT_FILENO, TCSANOW, &rescue.modes);
	/* A terminal that takes no output must not keep ktally from dying. */
	if (poll(&out, 1, 100) == 1 && write(STDOUT_FILENO, rescue.bytes, rescue.size) < 0)
		return;
}

static int add_rescue_byte(int byte)
{
	if (rescue.size < sizeof(rescue.bytes))
		rescue.bytes[rescue.size++] = (char)byte;
	return byte;
}

static void prepare_rescue(const struct top_options *options)
{
	const char *steps[] = { exit_attribute_mode, keypad_local, cursor_normal, exit_ca_mode };

	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		if (steps[i])
			tputs(steps[i], 1, add_rescue_byte);
	}
	rescue.is_needed = true;
	options->on_death(rescue_terminal);
	atexit(rescue_terminal); /* out of memory */
}

struct error *terminal_check(void)
{
	const char *name = getenv("TERM");
	bool can_address;
	int found;

	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
		return error_remedy(error_new("top needs a terminal, but standard %s is not one",
					      isatty(STDOUT_FILENO) ? "input" : "output"),
				    INSTEAD "\nOver ssh, ask for a terminal with ssh -t.");
	if (!name || !*name)
		return error_remedy(
			error_new("TERM is not set, so top cannot tell how to draw"),
			"Name your terminal, as in: sudo TERM=xterm ktally top\n" INSTEAD);
	if (setupterm(name, STDOUT_FILENO, &found) != OK && found != 1)
		return error_remedy(
			error_new("this machine has no terminfo entry for TERM=%s", name),
			"Name a terminal that it knows, as in: sudo TERM=xterm ktally top\n"
			"Or install the entries: ncurses-base and ncurses-term on Debian.\n" INSTEAD);
	can_address = cur_term && cursor_address && !hard_copy;
	del_curterm(cur_term);
	if (!can_address)
		return error_remedy(
			error_new("top cannot draw on TERM=%s, which cannot move its cursor", name),
			INSTEAD);
	return NULL;
}

static struct error *watch_inputs(struct terminal *terminal, int command_output)
{
	int fds[] = { -1, STDIN_FILENO, command_output };
	sigset_t set;

	/* A blocked signal is queued even if ignored, and ncurses leaves an ignored one alone. */
	sigemptyset(&set);
	sigaddset(&set, SIGWINCH);
	sigaddset(&set, SIGCONT);
	if (signal(SIGTSTP, SIG_IGN) != SIG_IGN)
		sigaddset(&set, SIGTSTP);
	sigprocmask(SIG_BLOCK, &set, NULL);
	fds[0] = terminal->signal_fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
	terminal->poll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (terminal->signal_fd < 0 || terminal->poll_fd < 0)
		return error_system(errno, "cannot wait for the terminal");
	for (size_t i = 0; i < ARRAY_SIZE(fds); i++) {
		if (fds[i] >= 0 && epoll_ctl(terminal->poll_fd, EPOLL_CTL_ADD, fds[i],
					     &(struct epoll_event){ .events = EPOLLIN }))
			return error_system(errno, "cannot wait for the terminal");
	}
	return NULL;
}

static bool switch_to_utf8(void)
{
	return (setlocale(LC_CTYPE, "C.UTF-8") || setlocale(LC_CTYPE, "")) &&
	       !strcmp(nl_langinfo(CODESET), "UTF-8");
}

/* Stays stopped through `bg`. Returns false if ktally was woken only to be ended. */
static bool await_foreground(const struct terminal *terminal)
{
	for (;;) {
		pid_t owner = tcgetpgrp(STDIN_FILENO);

		if (owner < 0 || owner == getpgrp())
			return true;
		if (terminal->options->is_ending())
			return false;
		raise(SIGSTOP);
	}
}

struct error *terminal_open(struct terminal *terminal, const struct top_options *options)
{
	terminal->options = options;
	if (!await_foreground(terminal))
		return NULL;
	TRY(watch_inputs(terminal, options->command_output ? *options->command_output : -1));
	terminal->is_utf8 = options->is_utf8 && switch_to_utf8();
	tcgetattr(STDOUT_FILENO, &rescue.modes);
	terminal->screen = newterm(NULL, stdout, stdin);
	if (!terminal->screen)
		return error_remedy(error_new("ncurses cannot use this terminal"), INSTEAD);
	prepare_rescue(options);
	cbreak();
	noecho();
	nonl();
	keypad(stdscr, true);
	nodelay(stdscr, true);
	set_escdelay(ESCAPE_MS);
	terminal->has_color =
		options->color && has_colors() && start_color() == OK && use_default_colors() == OK;
	if (terminal->has_color)
		printer_init_colors();
	return NULL;
}

static void leave_screen(void)
{
	if (!isendwin())
		endwin();
	rescue.is_needed = false;
}

static void suspend(void)
{
	sigset_t stop;

	leave_screen();
	sigemptyset(&stop);
	sigaddset(&stop, SIGTSTP);
	signal(SIGTSTP, SIG_DFL);
	raise(SIGTSTP);
	sigprocmask(SIG_UNBLOCK, &stop, NULL);
	sigprocmask(SIG_BLOCK, &stop, NULL);
}

/* After a stop, even one that gave no warning, the size, modes and contents may all be others. */
static void retake_screen(const struct terminal *terminal)
{
	struct winsize size;

	if (!await_foreground(terminal) || terminal->options->is_ending())
		return;
	rescue.is_needed = true;
	reset_prog_mode();
	if (!ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) && size.ws_row && size.ws_col)
		resize_term(size.ws_row, size.ws_col);
	clearok(curscr, true);
	refresh();
}

bool terminal_serve(struct terminal *terminal)
{
	struct signalfd_siginfo info;
	bool any = false;

	while (terminal->screen && read(terminal->signal_fd, &info, sizeof(info)) > 0) {
		if (info.ssi_signo == SIGTSTP)
			suspend();
		any = true;
	}
	if (any)
		retake_screen(terminal);
	return any;
}

bool terminal_has_hung_up(void)
{
	struct pollfd in = { .fd = STDIN_FILENO };

	return poll(&in, 1, 0) == 1;
}

void terminal_close(struct terminal *terminal)
{
	if (terminal->screen) {
		/* From the background, a change of modes would stop ktally for good. */
		signal(SIGTTOU, SIG_IGN);
		leave_screen();
		delscreen(TAKE(terminal->screen));
	}
	guard_close(&terminal->poll_fd);
	guard_close(&terminal->signal_fd);
}
