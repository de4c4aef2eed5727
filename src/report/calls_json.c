// SPDX-License-Identifier: MIT
/* `ktally syscalls` as JSON: the usual object, with a row for each call. */
#include "internal.h"

static void add_details(struct table_json *writer, const struct calls *calls,
			const struct call *call, enum calls_table which)
{
	static const struct {
		const char *list, *count;
		enum key_kind kind;
	} parts[CALLS_TABLES] = {
		[CALLS_FUNCTIONS] = { "functions", "samples", KEY_FUNC },
		[CALLS_STACKS] = { "stacks", "samples", KEY_STACK },
		[CALLS_SITES] = { "call_sites", "calls", KEY_USTACK },
		[CALLS_WAITS] = { "waits", "sleeps", KEY_STACK },
	};
	struct schema last = { 1, { parts[which].kind } };
	struct json *json = &writer->json;

	json_open(json, parts[which].list, JSON_ARRAY);
	vec_for_each(row, &call->details->rows[which]) {
		const union cell *cell = &(*row)->key[calls->schema.count];
		struct row_frames frames = row_frames(&last, cell, 0);

		json_open(json, NULL, JSON_OBJECT);
		json_number(json, parts[which].count, (*row)->totals.count);
		table_json_cell(writer, key_info(parts[which].kind)->name, parts[which].kind,
				*cell);
		if (which != CALLS_SITES)
			json_number(json, "weight", (*row)->totals.sum);
		else
			json_known(json, "time_ns", (*row)->totals.second_sum,
				   calls->splits_blocked);
		if (which < CALLS_SITES && frames.depth && calls_is_blind_spot(calls, frames.at[0]))
			json_bool(json, "blind_spot", true);
		json_close(json);
	}
	json_close(json);
}

static void add_latencies(struct json *json, const struct call *call)
{
	json_number(json, "median_ns", call->details->median_ns);
	json_number(json, "p99_ns", call->details->p99_ns);
	json_number(json, "max_ns", call->details->max_ns);
	json_number(json, "untimed", call->details->untimed);
	json_open(json, "histogram", JSON_ARRAY);
	vec_for_each(bucket, &call->details->histogram) {
		json_open(json, NULL, JSON_OBJECT);
		json_signed(json, "from_ns", bucket->from_ns);
		json_number(json, "calls", bucket->count);
		json_close(json);
	}
	json_close(json);
}

/* A call with no key is the sum of those that --top left out. */
static void add_call(struct table_json *writer, const struct calls *calls, const struct call *call)
{
	AUTO_BUFFER struct buffer error = {};
	struct json *json = &writer->json;

	json_open(json, NULL, JSON_OBJECT);
	json_number(json, "count", call->calls);
	if (!call->key)
		json_bool(json, "other", true);
	table_json_key(writer, calls->schema.count, call->key);
	json_number(json, "calls", call->calls);
	json_number(json, "errors", call->errors);
	format_errno(&error, call->details->commonest_errno);
	json_text(json, "errno", error.text);
	json_number(json, "oncpu_ns", call->on_cpu_ns);
	json_number(json, "blocked_ns", call->blocked_ns);
	json_known(json, "runnable_ns", call->runnable_ns, calls->splits_blocked);
	json_known(json, "asleep_throughout_ns", call->asleep_ns, calls->splits_blocked);
	json_known(json, "bytes", call->bytes, calls->splits_blocked);
	if (call->key)
		add_latencies(json, call);
	for (int i = CALLS_FUNCTIONS;
	     call->key && i < (calls->is_narrowed ? CALLS_TABLES : CALLS_STACKS); i++)
		add_details(writer, calls, call, i);
	json_close(json);
}

static void add_outside(struct table_json *writer, const struct calls *calls,
			const struct call *call)
{
	json_open(&writer->json, NULL, JSON_OBJECT);
	table_json_key(writer, calls->schema.count, call->key);
	json_number(&writer->json, "oncpu_ns", call->on_cpu_ns);
	add_details(writer, calls, call, CALLS_FUNCTIONS);
	json_close(&writer->json);
}

void calls_json_write(FILE *out, const struct profile *profile,
		      const struct report_options *options)
{
	AUTO(profile_guard) struct profile *shown = profile_reduce(profile, DETAIL_ADDRESS);
	AUTO(calls_release) struct calls calls = {};
	struct table_json writer;
	struct json *json = &writer.json;

	calls_summarize(shown, SLEEPERS_AMONG_CALLS, &calls);
	calls_keep_top(&calls, &calls.calls, top_or_all(options));
	calls_keep_top(&calls, &calls.outside, 0);
	table_json_open(&writer, profile_table(shown, ROLE_CALL_TIMES), options);
	table_json_accounts(&writer);
	json_number(json, "user_ns", calls.user_ns);
	json_number(json, "system_ns", calls.system_ns);
	json_number(json, "tracing_ns", calls.tracing_ns);
	json_text(json, "sampled_event", calls.sampled_event);
	json_open(json, "rows", JSON_ARRAY);
	vec_for_each(call, &calls.calls) {
		add_call(&writer, &calls, *call);
		flush_text(out, &writer.text);
	}
	json_close(json);
	json_open(json, "outside", JSON_ARRAY);
	vec_for_each(call, &calls.outside)
		add_outside(&writer, &calls, *call);
	json_close(json);
	table_json_close(&writer, out);
}
