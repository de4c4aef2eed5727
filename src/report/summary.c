// SPDX-License-Identifier: MIT
/* The one line that accounts for every sample. */
#include "internal.h"

#include <inttypes.h>

#define WHOLE_COVERAGE 0.995

static void add_share(struct buffer *text, uint64_t part, uint64_t whole, const char *name)
{
	double percent = 100.0 * (double)part / (double)whole;

	if (part && percent < 0.5)
		buffer_printf(text, "<1%% %s, ", name);
	else
		buffer_printf(text, "%.0f%% %s, ", percent, name);
}

static void add_losses(struct buffer *text, const struct accounts *accounts)
{
	bool any = false;

	for (enum loss loss = 0; loss < LOSS_KINDS; loss++) {
		if (!accounts->lost[loss])
			continue;
		buffer_printf(text, "%s%" PRIu64 " lost (%s)", any ? ", " : "",
			      accounts->lost[loss], loss_info(loss)->name);
		any = true;
	}
	if (!any)
		buffer_puts(text, "none lost");
}

void report_summary(struct buffer *text, const struct table_spec *spec,
		    const struct accounts *accounts, uint64_t duration_ns)
{
	struct modes weights = accounts_weights(accounts, spec);
	uint64_t placed = modes_total(weights);
	uint64_t samples = accounts_samples(accounts, spec);
	double coverage = coverage_ratio(&accounts->coverage);

	if (spec->name) {
		buffer_add_printable(text, spec->name);
		buffer_puts(text, ": ");
	}
	if (!spec->name && schema_find(&spec->schema, KEY_ERRNO) >= 0) {
		buffer_printf(text, "%" PRIu64 " system call%s", samples, plural(samples));
	} else {
		buffer_printf(text, "%" PRIu64 " sample%s of ", samples, plural(samples));
		buffer_add_printable(text, spec->event);
	}
	buffer_puts(text, " in ");
	format_duration(text, duration_ns);
	buffer_puts(text, ": ");
	if (placed && spec->measure == MEASURE_SAMPLES) {
		add_share(text, weights.kernel, placed, "kernel");
		add_share(text, weights.user, placed, "user");
	}
	if (weights.idle)
		add_share(text, weights.idle, placed,
			  spec->shows_idle ? "idle" : "idle (left out)");
	add_losses(text, accounts);
	if (coverage >= 0)
		buffer_printf(text, ", %.*f%% coverage", coverage < WHOLE_COVERAGE, 100 * coverage);
	if (accounts->coverage.guest_ns) {
		buffer_puts(text, ", without ");
		format_duration(text, accounts->coverage.guest_ns);
		buffer_puts(text, " in guests");
	}
}
