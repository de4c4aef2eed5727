/* SPDX-License-Identifier: MIT */
/* What the page and the picture share. */
#ifndef KTALLY_REPORT_FLAME_H
#define KTALLY_REPORT_FLAME_H

#include "internal.h"

/* ---- hues.c ---- */

/* What a frame's colour says about it. */
enum hue {
	HUE_KERNEL,
	HUE_MODULE,
	HUE_USER,
	HUE_INLINED,
	HUE_GENERATED,
	HUE_KERNEL_OFF_CPU,
	HUE_USER_OFF_CPU,
	HUE_WAKER,
	HUE_LOST,
	HUE_OTHER, /* not code: a marker, or a key such as a task's name */
	HUES,
};

struct hue_info {
	const char *name; /* in page.css */
	const char *legend;
	uint32_t color; /* in the picture */
};

const struct hue_info *hue_info(enum hue hue);
enum hue hue_of(const struct label *label);
enum hue hue_off_cpu(const struct label *label); /* for the part of its time that was */

/* ---- units.c ---- */

#define NOUN_SIZE 64

/* How to say what a frame counted. A factor is 0 where the figure would mean nothing. */
struct units {
	bool is_time; /* the value is in nanoseconds */
	char one[NOUN_SIZE], many[NOUN_SIZE]; /* what the value counts; may be empty */
	char events[NOUN_SIZE]; /* what the weight counts */
	double events_per_weight, ns_per_weight;
	double ns_per_sample; /* roughly */
};

bool counts_every_event(const struct table_spec *spec); /* so that none is called a sample */
struct units units_of(const struct table *table);
/* "3000 page faults", or "1204 samples, 1.21 s". */
void format_units(struct buffer *text, const struct table *table, const struct totals *totals);
/* What the figures of a difference are: "ms of cpu-clock a second". */
void format_change_unit(struct buffer *text, const struct diff_table *pair, enum basis basis);

/* ---- flame.c ---- */

const char *marker_meaning(const struct label *label); /* a sentence, or NULL */
void format_origin(struct buffer *text, const struct origin *origin); /* host, kernel and time */
void format_change_origin(struct buffer *text, const struct diff *diff);
void format_summary(struct buffer *text, const struct table *table, uint64_t duration_ns);
/* A line for each side. */
void format_change_summary(struct buffer *text, const struct diff *diff,
			   const struct diff_table *pair);

struct notes {
	text_list sentences;
	struct arena arena;
	const char *prefix; /* of the next sentences; or NULL */
};

/* Adds what a reader must know to trust the graph, or why it is empty. */
void notes_add(struct notes *notes, const struct table *table, uint64_t in_rows);
void notes_add_change(struct notes *notes, const struct diff *diff, const struct diff_table *pair);
void notes_release(struct notes *notes);

#endif
