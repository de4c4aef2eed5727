// SPDX-License-Identifier: MIT
/* ktally diff: what grew and what shrank between two captures. */
#include "calls.h"
#include "cli.h"

#include <string.h>

struct differ {
	struct view view;
	output_list outputs;
	struct merge sides[SIDES], *side_in_hand;
	struct diff diff;
};

static void differ_release(struct differ *differ)
{
	diff_release(&differ->diff);
	merge_release(&differ->sides[SIDE_OLD]);
	merge_release(&differ->sides[SIDE_NEW]);
	outputs_release(&differ->outputs);
	view_release(&differ->view);
}

static struct error *check_operands(const text_list *operands)
{
	if (operands->len != SIDES)
		return error_remedy(error_usage("ktally diff takes two files, OLD and NEW"),
				    "To compare several with several, merge each set first: "
				    "ktally report FILE... -o OLD.ktally");
	if (!strcmp(operands->at[SIDE_OLD], "-") && !strcmp(operands->at[SIDE_NEW], "-"))
		return error_usage("only one of OLD and NEW can be standard input");
	return NULL;
}

static struct error *parse_basis(const char *name, enum basis *basis)
{
	for (*basis = 0; basis_name(*basis); ++*basis) {
		if (!name || !strcmp(name, basis_name(*basis)))
			return NULL;
	}
	return error_usage("--normalize: '%s' is not time, share or none", name);
}

static struct error *add_to_side(void *context, struct profile *given,
				 const struct capture_notes *notes, bool begins_run)
{
	AUTO(profile_guard) struct profile *profile = given;
	struct differ *differ = context;

	TRY(view_apply_for_sum(&differ->view, &profile, false));
	if (profile_has_calls(profile))
		return merge_take(differ->side_in_hand, calls_flatten(profile));
	return merge_take(differ->side_in_hand, profile_trim(profile) ?: TAKE(profile));
}

static struct error *load_side(struct differ *differ, enum side side)
{
	const struct options *options = differ->view.options;

	differ->side_in_hand = &differ->sides[side];
	TRY(input_read(options->operands.at[side], options, differ->view.log, add_to_side, differ));
	return differ->sides[side].sum ? NULL : input_range_is_empty();
}

struct error *diff_run(struct options *options, struct console *console, int *status)
{
	AUTO(differ_release) struct differ differ = {};
	const struct profile *before, *after;
	struct error *error;
	enum basis basis;

	TRY(view_open(&differ.view, options, console));
	TRY(check_operands(&options->operands));
	TRY(parse_basis(options->basis, &basis));
	TRY(outputs_from_options(&differ.outputs, options, differ.view.debuginfo, &console->log));
	TRY(load_side(&differ, SIDE_OLD));
	TRY(load_side(&differ, SIDE_NEW));

	before = differ.sides[SIDE_OLD].sum;
	after = differ.sides[SIDE_NEW].sum;
	if (!options->basis && !(before->origin.duration_ns && after->origin.duration_ns))
		basis = BASIS_SHARE;
	error = diff_profiles(before, after, basis, &differ.diff);
	if (error)
		return error_prefix(error, "%s", input_name(options->operands.at[SIDE_NEW]));
	TRY(outputs_write_diff(&differ.outputs, &differ.diff));
	report_accounts(before, "old: ", !options->quiet, &console->log);
	report_accounts(after, "new: ", !options->quiet, &console->log);
	view_explain(&differ.view);
	return NULL;
}
