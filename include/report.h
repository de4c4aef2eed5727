/* SPDX-License-Identifier: MIT */
/* Profiles as text: one file for each format, behind one table. */
#ifndef KTALLY_REPORT_H
#define KTALLY_REPORT_H

#include "profile.h"

#define TOP_DEFAULT SIZE_MAX /* a screenful of text, and all rows in other formats */

struct report_options {
	size_t top; /* rows to keep, or 0 for all */
	bool color;
	bool shows_lines; /* they were asked for, so a frame without one says so */
	bool is_interval; /* one of a series, so it should say when it was taken */
};

struct format {
	const char *name;
	const char *ending; /* of the file names that imply it */
	const char *help;
	/* Failures to write are left in the stream, for the caller's ferror(). */
	void (*write)(FILE *out, const struct profile *profile,
		      const struct report_options *options);
	/* For the profile of `ktally syscalls`. Without it, `write` gets the time of each call. */
	void (*write_calls)(FILE *out, const struct profile *profile,
			    const struct report_options *options);
};

const struct format *format_at(size_t index); /* NULL past the last; the first is the default */
MUST_CHECK struct error *format_by_name(const char *name, const struct format **format);
MUST_CHECK struct error *format_by_ending(const char *path, const struct format **format);

void report_write(const struct format *format, FILE *out, const struct profile *profile,
		  const struct report_options *options);

/* "1964 samples of cpu-clock in 1.97 s: 91% kernel, 9% user, none lost" */
void report_summary(struct buffer *text, const struct table_spec *spec,
		    const struct accounts *accounts, uint64_t duration_ns);

void json_string(struct buffer *json, const char *text); /* NULL is null */

#endif
