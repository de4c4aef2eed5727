/* SPDX-License-Identifier: MIT */
/* Files that hold profiles: captures, which hold them whole, and other tools' folded stacks. */
#ifndef KTALLY_CAPTURE_H
#define KTALLY_CAPTURE_H

#include "profile.h"

#define CAPTURE_VERSION 1

/* How a profile was reported when it was recorded, so that it can be reported alike. */
struct capture_notes {
	bool is_interval;
	bool has_lines;
};

/* A capture is a beginning, any number of profiles, and an end. Failures are left in the stream. */
void capture_begin(FILE *out);
void capture_append(FILE *out, const struct profile *profile, const struct capture_notes *notes);
void capture_end(FILE *out);

/*
 * The sum that the profiles will be added to. One whose tables are like its own has it as their
 * lender, which saves making each frame and stack twice.
 */
struct capture_sum {
	struct profile *profile; /* or NULL */
	bool is_by_name; /* it has been through profile_by_name() */
};

/* Reads a capture, several that were concatenated, or folded stacks. It never seeks. */
struct capture_reader {
	/* Filled in by the caller. */
	FILE *in;
	const char *name; /* for messages */
	const struct log *log; /* is warned if a capture is not whole */
	bool skips_tables; /* of a capture, whose profiles then have only their origins */
	struct capture_sum sum; /* may be changed between profiles */

	/* Of the profile that was read last. */
	struct capture_notes notes;
	bool begins_run; /* it is the first of its capture */

	uint64_t offset, records;
	bool is_inside, is_done;
};

/* Gives the caller the next profile, or NULL after the last. An input without any is an error. */
MUST_CHECK struct error *capture_next(struct capture_reader *reader, struct profile **profile);

#endif
