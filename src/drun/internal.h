/* SPDX-License-Identifier: MIT */
#ifndef KTALLY_DRUN_INTERNAL_H
#define KTALLY_DRUN_INTERNAL_H

#include "drun.h"
#include "report.h"

/* What a format's conversions take their values from. */
struct print_arguments {
	const enum key_kind *kinds;
	const uint8_t *sizes;
	const union cell *cells;
	uint32_t unsigned_cells, task_name_cells; /* a bit for each */
	const struct dtrace_layout *layout;
	/* For printa(): what each %@ prints, of which the last is repeated. */
	const int64_t *values;
	size_t value_count;
	const struct table *histogram; /* instead of `values` */
	const struct table_entry *entry;
};

void print_formatted(struct buffer *text, const struct conversion *format,
		     const struct print_arguments *arguments);
void print_traced(struct buffer *text, const struct print_arguments *arguments, bool is_quiet);
/* printa() with a format: a line for each key that any of the tables has. */
void print_tables(struct buffer *text, const struct conversion *format, struct profile *tables,
		  const struct script_settings *settings);

#endif
