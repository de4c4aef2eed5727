// SPDX-License-Identifier: MIT
/*
 * Handlers rather than a signalfd, so that a second Ctrl-C works wherever ktally is, even blocked
 * on a full pipe. A handler has no context, hence the static state.
 */
#include "cli.h"

#include <errno.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* timeout(1) and sudo each deliver one Ctrl-C twice: directly, and through the process group. */
#define ECHO_NS (50 * NS_PER_MS)

static volatile sig_atomic_t wants_end, wants_report;
static uint64_t first_interrupt_ns;
static int wake_fd = -1;
static void (*volatile before_death)(void);

static void die_of(int number)
{
	if (before_death)
		before_death();
	signal(number, SIG_DFL);
	raise(number);
}

static void on_interrupt(void)
{
	uint64_t now = clock_monotonic_ns();

	if (!first_interrupt_ns)
		first_interrupt_ns = now;
	else if (now - first_interrupt_ns > ECHO_NS)
		die_of(SIGINT);
}

static void on_signal(int number)
{
	int saved = errno;

	if (number == SIGINT)
		on_interrupt();
	if (number == SIGUSR1)
		wants_report = true;
	else
		wants_end = true;
	eventfd_write(wake_fd, 1);
	errno = saved;
}

static bool is_ignored(int number)
{
	struct sigaction current;

	return !sigaction(number, NULL, &current) && current.sa_handler == SIG_IGN;
}

struct error *signals_catch(int *fd)
{
	static const int caught[] = { SIGINT, SIGTERM, SIGHUP, SIGUSR1 };
	struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_RESTART };
	sigset_t set;

	*fd = wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (wake_fd < 0)
		return error_system(errno, "cannot wait for signals");
	sigemptyset(&set);
	for (size_t i = 0; i < ARRAY_SIZE(caught); i++) {
		if (caught[i] == SIGHUP && is_ignored(SIGHUP)) /* nohup */
			continue;
		sigaction(caught[i], &action, NULL);
		sigaddset(&set, caught[i]);
	}
	sigprocmask(SIG_UNBLOCK, &set, NULL);
	/* Both become errors from write(), which say more and let us clean up. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	return NULL;
}

void signals_spare_outputs(const struct options *options)
{
	/* A command must inherit the user's own signals. signals_catch() comes after its fork. */
	if (options->child_argv.len)
		return;
	signal(SIGXFSZ, SIG_IGN);
	if (options->outputs.len > 1)
		signal(SIGPIPE, SIG_IGN);
}

void signals_on_death(void (*last_act)(void))
{
	static const int fatal[] = { SIGQUIT, SIGILL,  SIGTRAP, SIGABRT, SIGBUS,
				     SIGFPE,  SIGSEGV, SIGUSR2, SIGALRM, SIGXCPU };

	before_death = last_act;
	for (size_t i = 0; i < ARRAY_SIZE(fatal); i++) {
		if (!is_ignored(fatal[i]))
			signal(fatal[i], die_of);
	}
}

struct signals signals_take(void)
{
	eventfd_t ignored;

	eventfd_read(wake_fd, &ignored);
	return (struct signals){
		.wants_end = wants_end,
		.wants_report = __atomic_exchange_n(&wants_report, false, __ATOMIC_SEQ_CST),
	};
}

bool signals_peek_end(void)
{
	return wants_end;
}
