// SPDX-License-Identifier: MIT
/* Says why user stacks were cut, and what would make them whole: once for each reason and place. */
#include "internal.h"

#include <string.h>

#define NOTEWORTHY_PERCENT 1
#define MOST_NOTICES 5
#define MOST_TALLIES 256

/* The subject goes between the two parts. */
static const struct {
	const char *before, *after;
} explanations[CUT_REASONS] = {
	[CUT_DAMAGED] = { "the call frame information of ",
			  " is damaged; check it with `readelf -wf`" },
	[CUT_ASTRAY] = { "the stack leads to no caller from ",
			 "; it was overwritten or is a coroutine's, or the call frame information is "
			 "wrong; compare with gdb" },
	[CUT_NO_RULES] = { "some code in ",
			   " has no call frame information and keeps no frame; build it with "
			   "-fasynchronous-unwind-tables" },
	[CUT_GO] = { "some of Go's own assembly in ",
		     " keeps no frame pointer; newer releases of Go have less of it" },
	[CUT_GENERATED] = { "some generated code, ",
			    ", keeps no frame pointers; look for its runtime's option to keep them" },
	[CUT_JAVA] = { "Java's compiled code, ",
		       ", keeps no frame pointers; run java with -XX:+PreserveFramePointer" },
	[CUT_UNCHECKED] = { "this kernel allows only frame pointers, which some code in ",
			    " lacks; update the kernel" },
	[CUT_UNREAD_FILE] = { "", " could not be read; run as root, and leave it in place" },
	[CUT_UNREAD_VDSO] = { "",
			      " can be copied only from a living process; run as root, and keep "
			      "one running" },
	[CUT_UNKNOWN_PYTHON] = { "the functions of Python ",
				 " cannot be read; use CPython 3.9 to 3.13 for them" },
	[CUT_PYTHON] = { "Python ",
			 " had frames that could not be read or placed, as under greenlets, in a "
			 "generator's throw(), or in a process's first milliseconds" },
	[CUT_PYTHON_THREADS] = { "Python ",
				 " has over 1,000 threads, and only the newest are read" },
	[CUT_NO_ROOM] = { "ktally fell behind in unwinding from ",
			  "; sample less often, and run it as root or with CAP_SYS_NICE" },
	[CUT_SHORT] = { "the stack beyond ",
			" lay outside what was copied on first sight; sample for longer" },
	[CUT_FORBIDDEN] = { "threads that were already asleep in ",
			    " could not be read; run as root, or with CAP_SYS_PTRACE" },
	[CUT_DEPTH] = { "they go on past the limit of 255 frames, or 127 of Python, in ",
			"; the innermost are kept" },
	[CUT_UNMAPPED] = { "no code was known at an address beyond ", "" },
	[CUT_UNMAPPED_LEAF] = { "no code was known at the address that was running", "" },
	[CUT_EXEC] = { "an exec from ", " had already freed the stack" },
	[CUT_ENTERING] = { "the kernel had not yet saved the registers of ", "" },
};

void cuts_count(struct processes *processes, struct cut cut, uint64_t stacks)
{
	processes->stacks += stacks;
	if (!cut.reason)
		return;
	vec_for_each(tally, &processes->cuts) {
		if (tally->reason == cut.reason && !strcmp(tally->subject, cut.subject)) {
			tally->stacks += stacks;
			return;
		}
	}
	if (processes->cuts.len < MOST_TALLIES)
		vec_push(&processes->cuts, (struct cut_tally){ cut.reason, text_copy(cut.subject),
							       .stacks = stacks });
}

static int most_first(const void *first, const void *second)
{
	const struct cut_tally *a = first, *b = second;

	return COMPARE(b->stacks, a->stacks);
}

/* A rare cause is a detail, and may yet become a notice. */
void cuts_explain(struct processes *processes)
{
	size_t notices = 0;

	vec_sort(&processes->cuts, most_first);
	vec_for_each(tally, &processes->cuts)
		notices += tally->was_noticed;
	vec_for_each(tally, &processes->cuts) {
		double percent = 100.0 * (double)tally->stacks / (double)MAX(processes->stacks, 1);
		bool is_notice = tally->reason < CUT_UNMAPPED && percent >= NOTEWORTHY_PERCENT &&
				 notices < MOST_NOTICES;

		if (tally->was_noticed || (tally->was_detailed && !is_notice))
			continue;
		log_say(processes->log, is_notice ? LOG_NOTICE : LOG_DETAIL,
			"%.*f%% of user stacks are marked " MARKER_CUT ": %s%s%s",
			percent < NOTEWORTHY_PERCENT ? 2 : 0, percent,
			explanations[tally->reason].before, tally->subject,
			explanations[tally->reason].after);
		tally->was_detailed = true;
		tally->was_noticed = is_notice;
		notices += is_notice;
	}
}
