// SPDX-License-Identifier: MIT
/* The lines of an answer that text and Markdown share. Names in them are not yet safe to show. */
#include "internal.h"

#include <string.h>

#define MOST_IN_OUTLINE 4

const char *evidence_name(enum evidence_kind kind)
{
	static const char *const names[] = { "calls", "files", "locks", "tasks", "wakers" };

	return names[kind];
}

void format_heading(struct buffer *text, const struct answer *answer)
{
	buffer_printf(text, "%s, ", answer->target);
	format_duration(text, answer->origin->duration_ns);
	if (answer->threads_at_work)
		buffer_printf(text, ": %zu thread%s at work", answer->threads_at_work,
			      plural(answer->threads_at_work));
	else
		buffer_puts(text, ": no thread at work");
	if (answer->threads_idle)
		buffer_printf(text, ", %zu idle%s", answer->threads_idle,
			      answer->threads_at_work ? " (left out)" : "");
}

void format_breakdown(struct buffer *text, const struct answer *answer, const char *gap)
{
	vec_for_each(part, &answer->breakdown) {
		if (answer->is_judged)
			buffer_printf(text, "%s%s %.0f%%", part == answer->breakdown.at ? "" : gap,
				      part->name, 100 * part->share);
	}
}

/* The first item is there however long it is. */
static void add_item(struct buffer *line, size_t width, const char *gap, const char *item,
		     bool *is_full)
{
	AUTO_FREE char *longer = text_format("%s%s%s", line->text, gap ?: "", item);

	*is_full |= gap && text_width(longer) > width;
	if (!*is_full)
		buffer_puts(line, longer + line->len);
}

static char *portions_line(const char *name, const portion_list *portions, size_t width)
{
	struct buffer line = {};
	bool is_full = false;

	buffer_printf(&line, "%s: ", name);
	vec_for_each(portion, portions) {
		AUTO_FREE char *item =
			text_format("%s %.0f%%", portion->name, 100 * portion->share);

		add_item(&line, width, portion == portions->at ? NULL : ", ", item, &is_full);
	}
	return buffer_take(&line);
}

static char *trace_line(const struct common_stack *trace, size_t width)
{
	struct buffer line = {};
	bool is_full = false;

	buffer_printf(&line, "%s: ", trace->owner);
	vec_for_each(function, &trace->functions)
		add_item(&line, width, function == trace->functions.at ? NULL : " < ", *function,
			 &is_full);
	return buffer_take(&line);
}

/* Where there is only one of a kind, the summary has it. */
void format_evidence(const struct finding *finding, size_t width, text_list *lines)
{
	for (enum evidence_kind kind = 0; kind < EVIDENCE_KINDS; kind++) {
		if (finding->evidence[kind].len > 1 && strcmp(finding->kind, "idle") != 0)
			vec_push(lines, portions_line(evidence_name(kind), &finding->evidence[kind],
						      width));
	}
	vec_for_each(trace, &finding->traces)
		vec_push(lines, trace_line(trace, width));
}

static bool is_first_of_its_kind(const finding_list *findings, const struct finding *finding)
{
	for (const struct finding *other = findings->at; other < finding; other++) {
		if (!strcmp(other->kind, finding->kind))
			return false;
	}
	return true;
}

void format_outline(struct buffer *text, const struct answer *answer)
{
	const finding_list *lists[] = { &answer->findings, &answer->rest };
	size_t count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		vec_for_each(finding, lists[i]) {
			if (count < MOST_IN_OUTLINE && is_first_of_its_kind(lists[i], finding))
				buffer_printf(text, "%s%s %.0f%%", count++ ? ", " : "",
					      finding->kind,
					      100 * answer_share(answer, finding->kind));
		}
	}
	if (!count)
		buffer_puts(text, answer->verdict);
}

void format_differences(struct buffer *text, const answer_list *answers)
{
	size_t count = 0;

	vec_for_each(answer, answers)
		count += answer->unusual != NULL;
	if (!count) {
		buffer_printf(text, "None of the %zu differs from the rest.", answers->len);
		return;
	}
	buffer_printf(text, "%zu of %zu differ%s from the rest:", count, answers->len,
		      count == 1 ? "s" : "");
	vec_for_each(answer, answers) {
		if (answer->unusual)
			buffer_printf(text, " %s%s", answer->name, --count ? "," : "");
	}
}

void format_difference(struct buffer *text, const struct answer *answer)
{
	buffer_printf(text, "%s has %.0f%% of %s, where %.0f%% is usual:", answer->name,
		      100 * answer_share(answer, answer->unusual->kind), answer->unusual->kind,
		      100 * answer->usual_share);
}
