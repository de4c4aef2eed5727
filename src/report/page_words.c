// SPDX-License-Identifier: MIT
/* What a page says of its events and its findings. The sentences are those of the terminal. */
#include "html.h"

#include <float.h>

#define EVIDENCE_WIDTH 140

static void add_printable(struct json *json, const char *name, const char *text)
{
	AUTO_BUFFER struct buffer safe = {};

	buffer_add_printable(&safe, text);
	json_text(json, name, buffer_text(&safe));
}

static void add_units(struct json *json, const struct units *units)
{
	json_open(json, "units", JSON_OBJECT);
	json_bool(json, "isTime", units->is_time);
	json_text(json, "one", units->one);
	json_text(json, "many", units->many);
	json_text(json, "events", units->events);
	json_real(json, "eventsPerWeight", units->events_per_weight, DBL_DECIMAL_DIG);
	json_real(json, "nsPerWeight", units->ns_per_weight, DBL_DECIMAL_DIG);
	json_real(json, "nsPerSample", units->ns_per_sample, DBL_DECIMAL_DIG);
	json_close(json);
}

static void add_common(struct json *json, const struct table *table, const char *summary,
		       struct notes *notes, const struct page_counts *counts)
{
	const struct table_spec *spec = &table->spec;
	struct units units = units_of(table);

	if (counts->has_negatives)
		vec_push(&notes->sentences,
			 "Rows with a negative sum have no width, and are left out.");
	add_printable(json, "title", spec_title(spec));
	json_text(json, "summary", summary);
	json_texts(json, "notes", &notes->sentences);
	json_bool(json, "couldHaveLines",
		  spec->role != ROLE_FOLDED && schema_has_leaves(&spec->schema));
	add_units(json, &units);
	json_open(json, "keys", JSON_ARRAY);
	for (size_t place = 0; place < spec->schema.count; place++)
		add_printable(json, NULL, spec_key_name(spec, path_key_at(&spec->schema, place)));
	json_close(json);
}

void page_describe_event(struct json *json, const struct table *accounts,
			 const struct page_counts *counts)
{
	AUTO(notes_release) struct notes notes = {};
	AUTO_BUFFER struct buffer summary = {};

	format_summary(&summary, accounts, accounts->profile->origin.duration_ns);
	notes_add(&notes, accounts, counts->samples);
	add_common(json, accounts, summary.text, &notes, counts);
}

void page_describe_change(struct json *json, const struct diff *diff, const struct diff_table *pair,
			  const struct page_counts *counts)
{
	struct diff_format format = diff_format_of(pair, diff->basis);
	AUTO(notes_release) struct notes notes = {};
	AUTO_BUFFER struct buffer summary = {}, unit = {};

	format_change_summary(&summary, diff, pair);
	notes_add_change(&notes, diff, pair);
	add_common(json, pair->tables[SIDE_NEW], summary.text, &notes, counts);
	format_change_unit(&unit, pair, diff->basis);
	json_open(json, "change", JSON_OBJECT);
	json_text(json, "unit", unit.text);
	json_number(json, "decimals", format.decimals);
	json_open(json, "scales", JSON_ARRAY);
	for (enum side side = 0; side < SIDES; side++)
		json_real(json, NULL, pair->scales[side] * format.factor, DBL_DECIMAL_DIG);
	json_close(json);
	json_close(json);
}

static void add_finding(struct json *json, const struct finding *finding)
{
	text_list lines = {};

	json_open(json, NULL, JSON_OBJECT);
	add_printable(json, "title", finding->title);
	json_real(json, "share", finding->share, DBL_DECIMAL_DIG);
	add_printable(json, "summary", finding->summary);
	json_text(json, "advice", finding->is_pattern ? finding->advice : NULL);
	json_text(json, "keys", finding->keys);
	format_evidence(finding, EVIDENCE_WIDTH, &lines);
	json_open(json, "evidence", JSON_ARRAY);
	vec_for_each(line, &lines) {
		add_printable(json, NULL, *line);
		guard_free(line);
	}
	vec_release(&lines);
	json_close(json);
	json_close(json);
}

void page_describe_answer(struct json *json, const struct answer *answer, size_t top)
{
	size_t shown = MIN(answer->findings.len, top ?: SIZE_MAX);
	AUTO_BUFFER struct buffer heading = {}, breakdown = {};

	format_heading(&heading, answer);
	format_breakdown(&breakdown, answer, ", ");
	json_open(json, "answer", JSON_OBJECT);
	add_printable(json, "heading", heading.text);
	json_text(json, "breakdown", buffer_text(&breakdown));
	json_open(json, "findings", JSON_ARRAY);
	for (size_t i = 0; i < shown; i++)
		add_finding(json, &answer->findings.at[i]);
	vec_for_each(plain, &answer->rest)
		add_finding(json, plain);
	json_close(json);
	json_text(json, "verdict",
		  shown < answer->findings.len ? "Smaller findings are left out, by --top." :
						 answer->verdict);
	json_texts(json, "notes", &answer->notes);
	json_close(json);
}
