// SPDX-License-Identifier: MIT
/* The capture, as one more format. It takes every row, whatever --top says. */
#include "capture.h"
#include "internal.h"

void capture_write(FILE *out, const struct profile *profile, const struct report_options *options)
{
	struct capture_notes notes = { options->is_interval, options->shows_lines };

	if (!options->is_continued)
		capture_begin(out);
	capture_append(out, profile, &notes);
}
