// SPDX-License-Identifier: MIT
/* Each answer as an object on one line. */
#include "internal.h"

#define DIGITS 6

static void add_portions(struct json *json, const char *name, const portion_list *portions)
{
	json_open(json, name, JSON_ARRAY);
	vec_for_each(portion, portions) {
		json_open(json, NULL, JSON_OBJECT);
		json_text(json, "name", portion->name);
		json_real(json, "share", portion->share, DIGITS);
		if (portion->rate)
			json_real(json, "per_second", portion->rate, DIGITS);
		if (portion->bytes)
			json_real(json, "bytes_each", portion->bytes, DIGITS);
		json_close(json);
	}
	json_close(json);
}

static void add_evidence(struct json *json, const struct finding *finding)
{
	json_open(json, "evidence", JSON_OBJECT);
	for (enum evidence_kind kind = 0; kind < EVIDENCE_KINDS; kind++)
		add_portions(json, evidence_name(kind), &finding->evidence[kind]);
	json_open(json, "stacks", JSON_ARRAY);
	vec_for_each(trace, &finding->traces) {
		json_open(json, NULL, JSON_OBJECT);
		json_text(json, "of", trace->owner);
		json_texts(json, "functions", &trace->functions);
		json_close(json);
	}
	json_close(json);
	json_close(json);
}

static void add_findings(struct json *json, const char *name, const finding_list *findings,
			 size_t top)
{
	json_open(json, name, JSON_ARRAY);
	for (size_t i = 0; i < MIN(findings->len, top ?: SIZE_MAX); i++) {
		const struct finding *finding = &findings->at[i];

		json_open(json, NULL, JSON_OBJECT);
		json_text(json, "kind", finding->kind);
		json_text(json, "title", finding->title);
		json_bool(json, "is_pattern", finding->is_pattern);
		json_real(json, "share", finding->share, DIGITS);
		json_real(json, "waiting_share", finding->waiting_share, DIGITS);
		json_text(json, "summary", finding->summary);
		add_evidence(json, finding);
		json_text(json, "advice", finding->advice);
		json_text(json, "next", finding->next);
		json_close(json);
	}
	json_close(json);
}

static void add_time(struct json *json, const struct answer *answer)
{
	static const char *const names[] = { "user_ns", "kernel_ns", "runnable_ns", "blocked_ns",
					     "idle_ns" };

	json_open(json, "time", JSON_OBJECT);
	for (enum activity activity = 0; activity < ACTIVITIES; activity++)
		json_number(json, names[activity], answer->time_ns[activity]);
	json_close(json);
	json_number(json, "threads_at_work", answer->threads_at_work);
	json_number(json, "threads_idle", answer->threads_idle);
	json_number(json, "at_work_ns", answer->at_work_ns);
	add_portions(json, "breakdown", &answer->breakdown);
}

void why_json_write(FILE *out, const answer_list *answers, const struct report_options *options)
{
	AUTO_BUFFER struct buffer text = {};
	struct json json = { .text = &text };

	vec_for_each(answer, answers) {
		json_open_line(&json);
		json_origin(&json, answer->origin);
		json_text(&json, "target", answer->target);
		add_time(&json, answer);
		json_bool(&json, "is_judged", answer->is_judged);
		add_findings(&json, "findings", &answer->findings, top_or_all(options));
		add_findings(&json, "rest", &answer->rest, 0);
		json_text(&json, "verdict", answer->verdict);
		json_texts(&json, "notes", &answer->notes);
		if (answers->len > 1)
			json_text(&json, "differs", answer->unusual ? answer->unusual->kind : NULL);
		json_close_line(&json);
		flush_text(out, &text);
	}
}
