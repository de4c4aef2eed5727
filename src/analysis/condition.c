// SPDX-License-Identifier: MIT
/*
 * A sample that was lost, or whose row does not tell, may or may not match. So a figure is a range,
 * and a condition is judged only if both ends of the range agree.
 */
#include "condition.h"
#include "calls.h"

#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
#define BLANKS " \t"

static const char *const subjects[] = {
	[SUBJECT_KERNEL] = "kernel",	[SUBJECT_USER] = "user",	[SUBJECT_LOST] = "lost",
	[SUBJECT_SAMPLES] = "samples",	[SUBJECT_FUNC] = "func:",	[SUBJECT_MOD] = "mod:",
	[SUBJECT_SYSCALL] = "syscall:", [SUBJECT_FINDING] = "finding:",
};

static char *trimmed(struct arena *arena, const char *start, const char *end)
{
	start += strspn(start, BLANKS);
	while (end > start && strchr(BLANKS, end[-1]))
		end--;
	return arena_text(arena, start, MAX(end, start) - start);
}

static struct error *parse_name(struct condition *condition, char *name)
{
	char *quote = strchr(name, '`');

	condition->name = name + strspn(name, BLANKS);
	if (quote && condition->subject == SUBJECT_FUNC) {
		*quote = '\0';
		condition->module = condition->name;
		condition->name = quote + 1;
	}
	if (!*condition->name)
		return error_usage("a name must follow '%s'", subjects[condition->subject]);
	/* The kernel does the same to a module's file name. */
	for (char *dash; condition->subject == SUBJECT_MOD && (dash = strchr(name, '-'));)
		*dash = '_';
	return NULL;
}

static struct error *parse_subject(struct condition *condition, char *word)
{
	const char *colon = strchr(word, ':');
	size_t length = colon ? (size_t)(colon + 1 - word) : strlen(word);
	AUTO_FREE char *kind = text_copy_part(word, length);
	struct suggestion suggestion = { .word = kind };

	for (size_t i = 0; i < ARRAY_SIZE(subjects); i++) {
		condition->subject = i;
		if (!strcmp(kind, subjects[i]))
			return colon ? parse_name(condition, word + length) : NULL;
		suggestion_offer(&suggestion, subjects[i]);
	}
	return error_remedy(error_usage("'%s' is not something to compare", kind),
			    "Did you mean '%s'? There are kernel, user, lost, samples, func:NAME, "
			    "mod:NAME, syscall:NAME and finding:KIND.",
			    suggestion.nearest);
}

static struct error *parse_limit(struct condition *condition, const char *word)
{
	const char *end = word + strspn(word, DIGITS);
	bool is_whole = *end != '.';

	if (!is_whole)
		end += 1 + strspn(end + 1, DIGITS);
	condition->is_share = !strcmp(end, "%");
	condition->limit = strtod(word, NULL);
	if (!strpbrk(word, DIGITS) || (!condition->is_share && (*end || !is_whole)))
		return error_usage("'%s' is neither a percentage nor a count of samples", word);
	if (condition->is_share && condition->limit > 100)
		return error_usage("'%s' is more than all", word);
	if (condition->is_share && condition->subject == SUBJECT_SAMPLES)
		return error_usage("samples takes a count, not '%s'", word);
	return NULL;
}

struct error *condition_parse(const char *text, struct arena *arena, struct condition *condition)
{
	const char *sign = strpbrk(text, "<>");

	*condition = (struct condition){ .text = text };
	if (!sign)
		return error_remedy(error_usage("'%s' has no > or <", text),
				    "Quote it, or the shell takes those for itself: 'kernel>50%%'");
	condition->is_below = *sign == '<';
	condition->allows_equal = sign[1] == '=';
	TRY(parse_subject(condition, trimmed(arena, text, sign)));
	return parse_limit(condition,
			   trimmed(arena, sign + 1 + condition->allows_equal, text + strlen(text)));
}

bool condition_names(const struct condition *condition, const char *module, const char *function)
{
	size_t length = strlen(condition->name);

	module = module ?: "vmlinux";
	if (condition->subject == SUBJECT_MOD)
		return !strcmp(module, condition->name);
	/* A compiler's pieces and copies of a function have names like read.cold and read.isra.0. */
	return function && !strncmp(function, condition->name, length) &&
	       (!function[length] || function[length] == '.') &&
	       (!condition->module || !strcmp(module, condition->module));
}

enum key_kind condition_key(const struct condition *condition)
{
	if (condition->subject < SUBJECT_FUNC)
		return KEY_KINDS;
	if (condition->subject == SUBJECT_FINDING)
		return KEY_FINDING;
	return condition->subject == SUBJECT_SYSCALL ? KEY_SYSCALL : KEY_STACK;
}

bool condition_is_about(const struct condition *condition, role_set roles, enum table_role role)
{
	enum subject subject = condition->subject;
	/* Of the tables of samples, only that of stacks is narrowed to the chosen calls. */
	enum calls_table of_code =
		roles & ROLE_BIT(ROLE_CALL_STACKS) ? CALLS_STACKS : CALLS_FUNCTIONS;

	if (!roles_have_calls(roles))
		return true;
	if (subject == SUBJECT_LOST)
		return roles & ROLE_BIT(role);
	if (subject == SUBJECT_SYSCALL || subject == SUBJECT_SAMPLES)
		return role == ROLE_CALL_TIMES;
	return role ==
	       (subject >= SUBJECT_FUNC ? calls_best_role(roles, of_code) : ROLE_CALL_FUNCTIONS);
}

/* Of what several keys say about a row, the greatest counts. */
enum answer {
	ANSWER_UNCLEAR,
	ANSWER_NO,
	ANSWER_YES,
};

/* One frame can say yes. Only [user], which stands for a whole stack, can say no. */
static enum answer ask_frame(const struct condition *condition, const struct frame *frame)
{
	if (frame->flags & FRAME_MARKER || (!frame->image && !frame->function))
		return frame_is_outside_kernel(frame) ? ANSWER_NO : ANSWER_UNCLEAR;
	return condition_names(condition, frame->image ? frame->image->name : NULL,
			       frame->function) ?
		       ANSWER_YES :
		       ANSWER_UNCLEAR;
}

static enum answer ask_stack(const struct condition *condition, const struct stack *stack,
			     size_t most_kept)
{
	bool has_names = !stack->depth, is_cut = false;
	size_t kept = 0;

	for (size_t i = 0; i < stack->depth; i++) {
		const struct frame *frame = stack->frames[i];

		if (ask_frame(condition, frame) == ANSWER_YES)
			return ANSWER_YES;
		has_names |= frame->function && !frame_is_marker(frame, MARKER_UNKNOWN);
		is_cut |= frame_is_marker(frame, MARKER_CUT);
		kept += !(frame->flags & FRAME_INLINED) && !frame_is_outside_kernel(frame);
	}
	is_cut |= most_kept && kept >= most_kept;
	return has_names && !is_cut ? ANSWER_NO : ANSWER_UNCLEAR;
}

/* A finding's title begins with its kind. */
static enum answer ask_finding(const struct condition *condition, const char *title)
{
	if (!title || !strcmp(title, MARKER_UNKNOWN))
		return ANSWER_UNCLEAR;
	return text_starts(title, condition->name) && strchr(" ", title[strlen(condition->name)]) ?
		       ANSWER_YES :
		       ANSWER_NO;
}

static enum answer ask_cell(const struct condition *condition, enum key_kind kind, union cell cell,
			    size_t most_kept)
{
	if (condition->subject == SUBJECT_FINDING)
		return kind == KEY_FINDING ? ask_finding(condition, cell.text) : ANSWER_UNCLEAR;
	if (condition->subject == SUBJECT_SYSCALL) {
		if (kind != KEY_SYSCALL)
			return ANSWER_UNCLEAR;
		return text_compare(cell.text, condition->name) ? ANSWER_NO : ANSWER_YES;
	}
	if (kind == KEY_STACK)
		return ask_stack(condition, cell.stack, most_kept);
	return key_info(kind)->traits & TRAIT_KERNEL_CODE ? ask_frame(condition, cell.frame) :
							    ANSWER_UNCLEAR;
}

void measure_row(struct measurement *measurement, const struct condition *condition,
		 const struct table_spec *spec, const union cell *key, const struct totals *totals)
{
	const struct schema *schema = &spec->schema;
	enum answer answer = ANSWER_UNCLEAR;

	if (condition->subject < SUBJECT_FUNC)
		return;
	for (size_t i = 0; i < schema->count; i++) {
		enum answer more =
			ask_cell(condition, schema->kinds[i], key[i], spec->key_depths[i]);

		answer = MAX(answer, more);
	}
	if (answer != ANSWER_NO)
		totals_add(answer == ANSWER_YES ? &measurement->part : &measurement->unclear,
			   totals);
}

static struct totals totals_of(uint64_t samples, uint64_t weight)
{
	return (struct totals){ .count = samples, .sum = (int64_t)weight };
}

/* From the accounts, which --focus and --ignore leave whole. */
static void measure_mode(struct measurement *measurement, enum subject subject,
			 const struct table *table)
{
	struct modes samples = table->accounts.samples, weights = table->accounts.weights;

	if (!accounts_samples(&table->accounts, &table->spec)) { /* as in folded stacks */
		measurement->unclear = measurement->whole;
		return;
	}
	if (table->spec.measure == MEASURE_TIME && !modes_total(weights)) /* an older capture */
		weights.kernel = table->totals.sum;
	if (!table->spec.shows_idle)
		samples.idle = weights.idle = 0;
	measurement->part = subject == SUBJECT_USER ? totals_of(samples.user, weights.user) :
						      totals_of(samples.kernel, weights.kernel);
	measurement->whole = totals_of(modes_total(samples), modes_total(weights));
	totals_add(&measurement->whole, &measurement->lost);
}

void measure_accounts(struct measurement *measurement, const struct condition *condition,
		      const struct table *table)
{
	struct measurement more = { .whole = table->totals, .lost = table_losses(table) };

	totals_add(&more.whole, &more.lost);
	if (condition->subject == SUBJECT_KERNEL || condition->subject == SUBJECT_USER) {
		measure_mode(&more, condition->subject, table);
	} else if (condition->subject < SUBJECT_FUNC) {
		more.part = condition->subject == SUBJECT_LOST ? more.lost : more.whole;
		more.lost = (struct totals){};
	}
	measurement_add(measurement, &more);
}

void measurement_add(struct measurement *sum, const struct measurement *more)
{
	totals_add(&sum->part, &more->part);
	totals_add(&sum->unclear, &more->unclear);
	totals_add(&sum->lost, &more->lost);
	totals_add(&sum->whole, &more->whole);
}

static bool holds(const struct condition *condition, double figure)
{
	if (figure == condition->limit)
		return condition->allows_equal;
	return condition->is_below == (figure < condition->limit);
}

/* Shares go by weight, as in a report. A wait that is lost has none. */
static double amount(const struct condition *condition, const struct table_spec *spec,
		     const struct totals *totals)
{
	bool has_weight = spec->measure == MEASURE_SAMPLES ||
			  (spec->measure == MEASURE_TIME && condition->subject != SUBJECT_LOST);

	return condition->is_share && has_weight ? (double)totals->sum : (double)totals->count;
}

static double figure_of(const struct condition *condition, double part, double whole)
{
	return condition->is_share && whole > 0 ? 100 * part / whole : part;
}

/* Five samples cannot show that a share is under 1%. Events that were all counted can. */
static bool is_too_coarse(const struct condition *condition, const struct table_spec *spec,
			  uint64_t samples)
{
	return condition->is_share && condition->subject != SUBJECT_LOST && condition->limit > 0 &&
	       spec->measure == MEASURE_SAMPLES && spec->period != 1 &&
	       (double)samples * condition->limit < 100;
}

enum judgement condition_judge(const struct condition *condition, const struct table_spec *spec,
			       const struct measurement *measurement, double *figure)
{
	double whole = amount(condition, spec, &measurement->whole);
	double part = amount(condition, spec, &measurement->part);
	double unclear = amount(condition, spec, &measurement->unclear);
	double lost = amount(condition, spec, &measurement->lost);
	bool answer;

	*figure = figure_of(condition, part, whole);
	answer = holds(condition, *figure);
	if (whole <= 0 && condition->subject != SUBJECT_LOST &&
	    condition->subject != SUBJECT_SAMPLES)
		return UNJUDGED_TOO_FEW;
	if (holds(condition, figure_of(condition, part + unclear + lost, whole)) != answer)
		return unclear > lost ? UNJUDGED_UNCLEAR : UNJUDGED_LOST;
	if (answer)
		return JUDGED_TRUE;
	if (is_too_coarse(condition, spec, measurement->whole.count))
		return UNJUDGED_TOO_FEW;
	return JUDGED_FALSE;
}
