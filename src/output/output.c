// SPDX-License-Identifier: MIT
/* Which formats go where, and when. */
#include "output.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REPORT_MODE 0666
#define PRIVATE_MODE 0600
#define CHECKPOINT_NS (5 * NS_PER_S)
#define REST_FACTOR 20 /* rewriting a file that grows may take one part in this many of a run */

struct error *outputs_add(output_list *outputs, const char *path, const struct format *format,
			  const struct report_options *options, uint64_t keep)
{
	struct output output = {
		.format = format,
		.options = *options,
		.takes_text = outputs->is_for_script && !strcmp(format->name, DTRACE_FORMAT),
	};

	if (strcmp(path, "-") != 0) {
		if (!outputs->has_literal_names)
			TRY(rotation_open(&output.rotation, path, keep));
		output.path = outputs->has_literal_names ?
				      text_copy(path) :
				      rotation_name(&output.rotation, clock_wall_ns());
	}
	vec_push(&outputs->list, output);
	return NULL;
}

static FILE *file_of(const struct output *output)
{
	return output->path ? output->file.stream : stdout;
}

/* A stream cannot take back what it was sent. */
static bool can_be_replaced(const struct output *output)
{
	return output->path && !output->file.is_stream;
}

static struct error *open_file(struct output *output)
{
	atomic_file_close(&output->file);
	output->options.is_continued = false;
	return atomic_file_open(&output->file, output->path,
				output->format->is_capture ? PRIVATE_MODE : REPORT_MODE);
}

static struct error *open_output(struct output *output)
{
	const struct format *format = output->format;

	if (output->path)
		TRY(open_file(output));
	else if ((fcntl(STDOUT_FILENO, F_GETFL) & O_ACCMODE) == O_RDONLY)
		return destination_failure(EBADF, "to standard output");
	if (format->is_binary && isatty(fileno(file_of(output))))
		return error_remedy(
			error_usage("the format %s is not for a terminal", format->name),
			"Write it to a file with -o FILE%s, or to a pipe.", format->ending ?: "");
	return NULL;
}

struct error *outputs_open(output_list *outputs)
{
	vec_for_each(output, &outputs->list)
		TRY(open_output(output));
	outputs->next_checkpoint_ns = clock_monotonic_ns() + CHECKPOINT_NS;
	return NULL;
}

static void read_source(void *quoter, const struct profile *profile, const struct frame *real,
			const struct frame *frame, struct buffer *text, struct buffer *gap)
{
	quoter_add_line(quoter, profile, real, frame, text, gap);
}

struct error *outputs_quote_source(output_list *outputs, struct debuginfo *debuginfo,
				   const text_list *source_dirs)
{
	TRY(quoter_new(debuginfo, source_dirs, &outputs->quoter));
	vec_for_each(output, &outputs->list) {
		output->options.read_source = read_source;
		output->options.source_context = outputs->quoter;
	}
	return NULL;
}

struct error *flush_stdout(void)
{
	if (!fflush(stdout) && !ferror(stdout))
		return NULL;
	return destination_failure(errno ?: EIO, "to standard output");
}

static struct error *publish_file(struct output *output)
{
	TRY(atomic_file_publish(&output->file));
	return can_be_replaced(output) ?
		       rotation_note(&output->rotation, output->path, fileno(output->file.stream)) :
		       NULL;
}

static struct error *publish(const output_list *outputs, struct output *output)
{
	output->has_report = true;
	if (!output->path)
		return flush_stdout();
	return outputs->holds_back ? atomic_file_flush(&output->file) : publish_file(output);
}

/* Closes the output if it failed. One full disk must not cost the reports that go elsewhere. */
static void note_outcome(struct output *output, struct error *error, struct error **first)
{
	if (!error)
		return;
	output->is_closed = true;
	if (*first || error->number == EPIPE) /* `ktally | head` is no failure */
		error_free(error);
	else
		*first = error;
}

/* For a report that includes the earlier ones, and so replaces them. */
static struct error *start_over(struct output *output)
{
	output->options.is_continued = false;
	return output->has_report && can_be_replaced(output) ? open_file(output) : NULL;
}

static struct error *write_whole(output_list *outputs, struct output *output,
				 const struct profile *profile, bool is_final)
{
	TRY(start_over(output));
	report_write(output->format, file_of(output), profile, &output->options);
	if (is_final && output->format->write_end)
		output->format->write_end(file_of(output));
	return publish(outputs, output);
}

static struct error *append(output_list *outputs, struct output *output,
			    const struct profile *profile)
{
	report_write(output->format, file_of(output), profile, &output->options);
	output->options.is_continued = true;
	return publish(outputs, output);
}

static struct error *write_document(output_list *outputs, struct output *output)
{
	uint64_t start = clock_monotonic_ns();

	TRY(start_over(output));
	if (output->page)
		html_page_write(file_of(output), output->page, &output->options);
	else
		report_write(output->format, file_of(output), output->merge.sum, &output->options);
	output->next_rewrite_ns = start + REST_FACTOR * (clock_monotonic_ns() - start);
	output->is_behind = false;
	return publish(outputs, output);
}

static struct error *finish_one(output_list *outputs, struct output *output)
{
	if (output->is_behind)
		TRY(write_document(outputs, output));
	if (!output->has_report)
		return NULL;
	if (output->options.is_continued && output->format->write_end)
		output->format->write_end(file_of(output));
	return output->path ? publish_file(output) : flush_stdout();
}

/* Goes on to the file for this time, if that is another. 0 is now. */
static struct error *rotate(output_list *outputs, struct output *output, uint64_t wall_ns)
{
	AUTO_FREE char *path = NULL;

	if (!output->rotation.pattern)
		return NULL;
	path = rotation_name(&output->rotation, wall_ns ?: clock_wall_ns());
	if (!strcmp(path, output->path))
		return NULL;
	TRY(finish_one(outputs, output));
	merge_release(&output->merge);
	html_page_free(TAKE(output->page));
	free(output->path);
	output->path = TAKE(path);
	output->has_report = false;
	return open_file(output);
}

static struct error *write_one(output_list *outputs, struct output *output,
			       const struct profile *profile)
{
	TRY(rotate(outputs, output, profile->origin.start_ns));
	if (!output->options.is_interval || output->format->is_snapshot)
		return write_whole(outputs, output, profile, true);
	if (!output->format->is_document)
		return append(outputs, output, profile);
	if (output->format->has_timeline && !output->page)
		output->page = html_page_new();
	TRY(output->page ? html_page_add(output->page, profile, &output->options) :
			   merge_add(&output->merge, profile));
	output->is_behind = true;
	if (!can_be_replaced(output) || outputs->holds_back ||
	    clock_monotonic_ns() < output->next_rewrite_ns)
		return NULL;
	return write_document(outputs, output);
}

static struct error *write_text(output_list *outputs, struct output *output,
				const struct buffer *text)
{
	TRY(rotate(outputs, output, 0));
	fwrite(text->text, 1, text->len, file_of(output));
	return publish(outputs, output);
}

struct error *outputs_write(output_list *outputs, const struct profile *profile,
			    const struct profile *lined)
{
	AUTO(profile_guard) struct profile *trimmed = profile_trim(lined = lined ?: profile);
	struct error *first = NULL;

	vec_for_each(output, &outputs->list) {
		const struct profile *shown = trimmed ?: lined;

		/* A `line` key stays an address in a capture, to be looked up where it is read. */
		if (output->format->is_capture)
			shown = output->options.shows_lines ? lined : profile;
		if (!output->is_closed && !output->takes_text)
			note_outcome(output, write_one(outputs, output, shown), &first);
	}
	return first;
}

struct error *outputs_write_text(output_list *outputs, const struct buffer *text)
{
	struct error *first = NULL;
	bool has_place = false;

	vec_for_each(output, &outputs->list) {
		has_place |= output->takes_text;
		if (output->takes_text && !output->is_closed)
			note_outcome(output, write_text(outputs, output, text), &first);
	}
	if (!has_place)
		fwrite(text->text, 1, text->len, stderr);
	return first;
}

struct error *outputs_write_diff(output_list *outputs, const struct diff *diff)
{
	struct error *first = NULL;

	vec_for_each(output, &outputs->list) {
		output->format->write_diff(file_of(output), diff, &output->options);
		note_outcome(output, publish(outputs, output), &first);
	}
	return first;
}

struct error *outputs_write_answers(output_list *outputs, const answer_list *answers)
{
	struct error *first = NULL;

	vec_for_each(output, &outputs->list) {
		if (!output->format->write_answers)
			return error_remedy(
				error_usage("several answers cannot be written as %s",
					    output->format->name),
				"Use text, json or markdown. For their rows added up, use ktally report.");
	}
	vec_for_each(output, &outputs->list) {
		output->format->write_answers(file_of(output), answers, &output->options);
		note_outcome(output, publish(outputs, output), &first);
	}
	return first;
}

void outputs_checkpoint(output_list *outputs, const struct profile *profile, const struct log *log)
{
	uint64_t start = clock_monotonic_ns();

	if (start < outputs->next_checkpoint_ns)
		return;
	vec_for_each(output, &outputs->list) {
		AUTO(error_guard) struct error *error = NULL;
		struct output plain = { .format = output->format };

		if (!output->format->is_capture || output->options.is_interval ||
		    !can_be_replaced(output) || output->is_closed)
			continue;
		/* In a file of its own, so that a failure does not cost the final report. */
		error = rotate(outputs, output, profile->origin.start_ns);
		plain.path = output->path;
		error = error ?: open_file(&plain) ?: write_whole(outputs, &plain, profile, false);
		atomic_file_close(&plain.file);
		if (error && !outputs->checkpoint_has_failed)
			log_say(log, LOG_WARNING, "%s; trying again later", error->cause);
		outputs->checkpoint_has_failed |= error != NULL;
	}
	outputs->next_checkpoint_ns =
		start + MAX(CHECKPOINT_NS, REST_FACTOR * (clock_monotonic_ns() - start));
}

struct error *outputs_finish(output_list *outputs)
{
	struct error *first = NULL;

	vec_for_each(output, &outputs->list) {
		if (!output->is_closed)
			note_outcome(output, finish_one(outputs, output), &first);
		output->is_closed = true;
	}
	return first;
}

/* Asked for no events, poll() tells only of trouble. A file never has any. */
static bool is_hung_up(const struct output *output)
{
	struct pollfd stream = { .fd = fileno(file_of(output)) };

	return poll(&stream, 1, 0) > 0;
}

static const struct output *first_with_reader(const output_list *outputs)
{
	vec_for_each(output, &outputs->list) {
		if (!output->is_closed && (outputs->outlasts_readers || !is_hung_up(output)))
			return output;
	}
	return NULL;
}

bool outputs_have_reader(const output_list *outputs)
{
	return first_with_reader(outputs);
}

/* One reader keeps the run going, so only one needs watching. */
int outputs_reader_fd(const output_list *outputs)
{
	const struct output *output = first_with_reader(outputs);

	return output && !outputs->outlasts_readers ? fileno(file_of(output)) : -1;
}

void outputs_release(output_list *outputs)
{
	vec_for_each(output, &outputs->list) {
		atomic_file_close(&output->file);
		rotation_release(&output->rotation);
		merge_release(&output->merge);
		html_page_free(TAKE(output->page));
		free(output->path);
	}
	vec_release(&outputs->list);
	quoter_free(TAKE(outputs->quoter));
	arena_release(&outputs->arena);
}
