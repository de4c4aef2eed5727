/* SPDX-License-Identifier: MIT */
/* The screen of `ktally top`. It is given intervals, and knows nothing of how they are taken. */
#ifndef KTALLY_TOP_H
#define KTALLY_TOP_H

#include "report.h"

/* The intervals must have these keys, from which every tab follows. */
#define TOP_KEYS ((struct schema){ 4, { KEY_EXECNAME, KEY_PID, KEY_SYSCALL, KEY_STACK } })

struct top_options {
	bool color, is_utf8;
	const char *command; /* its name, or NULL */
	int *command_output; /* a descriptor, which is closed at its end; or NULL */
	bool (*is_ending)(void); /* whether a signal has asked for that */
	void (*on_death)(void (*last_act)(void)); /* has a fatal signal's handler call it */
};

struct top;

/* Fails without a terminal that will do. From now on, the log's messages are kept for the screen. */
MUST_CHECK struct error *top_new(struct log *log, struct top **top);
/* Takes the terminal. `first` gives the origin and the events. `fd` is readable for top_serve(). */
MUST_CHECK struct error *top_open(struct top *top, const struct top_options *options,
				  const struct profile *first, int *fd);
MUST_CHECK struct error *top_add_interval(struct top *top, struct profile *interval); /* takes it */
/* Sees to keys, signals and the command's output, and draws if anything has changed. */
MUST_CHECK struct error *top_serve(struct top *top, bool has_changed, bool *wants_end);
/* The command's, for when top_serve() is no longer called. The context is the struct top. */
void top_read_output(void *context);
/* Gives the terminal back. */
void top_close(struct top *top);
/* Once it is closed: prints the command's last output, and the messages that were held back. */
void top_free(struct top *top);

#endif
