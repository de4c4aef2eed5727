// SPDX-License-Identifier: MIT
/* `ktally syscalls` as JSON: the usual object, with a row for each call. */
#include "internal.h"

#include <inttypes.h>

static void add_key(struct json_writer *writer, const struct calls *calls, const union cell *key)
{
	buffer_puts(&writer->json, "\"key\": ");
	json_add_key(writer, &calls->schema, key);
}

static bool is_blind_spot(const struct calls *calls, enum calls_table which, union cell cell)
{
	if (which == CALLS_FUNCTIONS)
		return calls_is_blind_spot(calls, cell.frame);
	return cell.stack->depth && calls_is_blind_spot(calls, cell.stack->frames[0]);
}

static void add_details(struct json_writer *writer, const struct calls *calls,
			const struct call *call, enum calls_table which)
{
	static const struct {
		const char *list, *count;
		enum key_kind kind;
	} parts[CALLS_TABLES] = {
		[CALLS_FUNCTIONS] = { "functions", "samples", KEY_FUNC },
		[CALLS_STACKS] = { "stacks", "samples", KEY_STACK },
		[CALLS_SITES] = { "call_sites", "calls", KEY_USTACK },
	};

	buffer_printf(&writer->json, ", \"%s\": [", parts[which].list);
	vec_for_each(row, &call->rows[which]) {
		union cell cell = (*row)->key[calls->schema.count];

		buffer_printf(&writer->json, "%s{\"%s\": %" PRIu64 ", \"%s\": ",
			      row == call->rows[which].at ? "" : ", ", parts[which].count,
			      (*row)->totals.count, key_info(parts[which].kind)->name);
		json_add_cell(writer, parts[which].kind, cell);
		if (which != CALLS_SITES)
			json_add_number(&writer->json, "weight", (*row)->totals.sum);
		if (is_blind_spot(calls, which, cell))
			buffer_puts(&writer->json, ", \"blind_spot\": true");
		buffer_putc(&writer->json, '}');
	}
	buffer_putc(&writer->json, ']');
}

static void add_latencies(struct buffer *json, const struct call *call)
{
	json_add_number(json, "median_ns", call->median_ns);
	json_add_number(json, "p99_ns", call->p99_ns);
	json_add_number(json, "max_ns", call->max_ns);
	json_add_number(json, "untimed", call->untimed);
	buffer_puts(json, ", \"histogram\": [");
	vec_for_each(bucket, &call->histogram)
		buffer_printf(json, "%s{\"from_ns\": %" PRId64 ", \"calls\": %" PRIu64 "}",
			      bucket == call->histogram.at ? "" : ", ", bucket->from_ns,
			      bucket->count);
	buffer_putc(json, ']');
}

/* A call with no key is the sum of those that --top left out. */
static void add_call(struct json_writer *writer, const struct calls *calls, const struct call *call)
{
	AUTO_BUFFER struct buffer error = {};
	struct buffer *json = &writer->json;

	buffer_printf(json, "{\"count\": %" PRIu64 "%s, ", call->calls,
		      call->key ? "" : ", \"other\": true");
	add_key(writer, calls, call->key);
	json_add_number(json, "calls", call->calls);
	json_add_number(json, "errors", call->errors);
	format_errno(&error, call->commonest_errno);
	json_add_text(json, "errno", error.text);
	json_add_number(json, "oncpu_ns", call->on_cpu_ns);
	json_add_number(json, "blocked_ns", call->blocked_ns);
	if (call->key)
		add_latencies(json, call);
	for (int i = CALLS_FUNCTIONS;
	     call->key && i < (calls->is_narrowed ? CALLS_TABLES : CALLS_STACKS); i++)
		add_details(writer, calls, call, i);
	buffer_putc(json, '}');
}

static void add_calls(struct json_writer *writer, const struct calls *calls, size_t top)
{
	struct call other = {};

	buffer_puts(&writer->json, ", \"rows\": [");
	for (size_t i = 0; i < calls->calls.len; i++) {
		if (i >= top)
			call_add(&other, calls->calls.at[i]);
		if (i >= top && i + 1 < calls->calls.len)
			continue;
		buffer_puts(&writer->json, i ? ", " : "");
		add_call(writer, calls, i < top ? calls->calls.at[i] : &other);
	}
	buffer_putc(&writer->json, ']');
}

static void add_outside(struct json_writer *writer, const struct calls *calls)
{
	buffer_puts(&writer->json, ", \"outside\": [");
	vec_for_each(call, &calls->outside) {
		buffer_puts(&writer->json, call == calls->outside.at ? "{" : ", {");
		add_key(writer, calls, (*call)->key);
		json_add_number(&writer->json, "oncpu_ns", (*call)->on_cpu_ns);
		add_details(writer, calls, *call, CALLS_FUNCTIONS);
		buffer_putc(&writer->json, '}');
	}
	buffer_putc(&writer->json, ']');
}

void calls_json_write(FILE *out, const struct profile *profile,
		      const struct report_options *options)
{
	AUTO(profile_guard) struct profile *shown = profile_reduce(profile, DETAIL_ADDRESS);
	AUTO(calls_release) struct calls calls = {};
	struct json_writer writer;

	calls_summarize(shown, &calls);
	json_begin(&writer, shown->tables.at[CALLS_TIMES], options);
	json_add_number(&writer.json, "user_ns", calls.user_ns);
	json_add_number(&writer.json, "system_ns", calls.system_ns);
	json_add_number(&writer.json, "tracing_ns", calls.tracing_ns);
	json_add_text(&writer.json, "sampled_event", calls.sampled_event);
	add_calls(&writer, &calls, top_or_all(options) ?: SIZE_MAX);
	add_outside(&writer, &calls);
	json_end(&writer, out);
}
