// SPDX-License-Identifier: MIT
/* From the files that a command names to profiles. */
#include "cli.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

const char *input_name(const char *path)
{
	return strcmp(path, "-") ? path : "standard input";
}

static struct error *open_input(const char *path, FILE **file)
{
	int fd = strcmp(path, "-") ? file_open(path) : fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);

	if (fd < 0) {
		struct error *error = error_system(errno, "cannot open %s", input_name(path));

		if (error->number != EACCES)
			return error;
		return error_remedy(error, "A capture is private to the user who recorded it: "
					   "take it over with sudo chown.");
	}
	*file = fdopen(fd, "r");
	if (!*file)
		mem_exhausted();
	if (isatty(fd))
		return error_remedy(
			error_usage("%s is a terminal", input_name(path)),
			"Name a file that ktally -o FILE.ktally wrote, or pipe one in.");
	return NULL;
}

static uint64_t moment_ns(const struct moment *moment, uint64_t run_start_ns, uint64_t fallback)
{
	if (!moment->is_set)
		return fallback;
	return moment->is_absolute ? moment->ns : run_start_ns + moment->ns;
}

/* An interval cannot be divided, so it goes with its middle. */
uint64_t interval_middle_ns(const struct origin *origin)
{
	return origin->start_ns + origin->duration_ns / 2;
}

static bool is_in_range(const struct options *options, const struct origin *origin,
			uint64_t run_start_ns)
{
	uint64_t middle = interval_middle_ns(origin);

	return middle >= moment_ns(&options->from, run_start_ns, 0) &&
	       middle < moment_ns(&options->to, run_start_ns, UINT64_MAX);
}

static struct error *check_divisible(const struct options *options,
				     const struct capture_reader *reader)
{
	if (reader->notes.is_interval ||
	    !(options->from.is_set || options->to.is_set || options->interval_ns))
		return NULL;
	return error_remedy(
		error_new("%s has no intervals, so it cannot be divided by time", reader->name),
		"Record with -i to use --from, --to or -i later.");
}

struct error *input_read_for_sum(const char *path, const struct options *options,
				 const struct log *log, input_fn *take, void *context,
				 const struct capture_sum *sum)
{
	struct capture_reader reader = { .name = input_name(path), .log = log };
	AUTO_FCLOSE FILE *file = NULL;
	uint64_t run_start_ns = 0;
	bool begins_run = false;

	TRY(open_input(path, &file));
	reader.in = file;
	for (;;) {
		AUTO(profile_guard) struct profile *profile = NULL;
		struct error *error;

		reader.sum = *sum;
		TRY(capture_next(&reader, &profile));
		if (!profile)
			return NULL;
		TRY(check_divisible(options, &reader));
		if (reader.begins_run)
			run_start_ns = profile->origin.start_ns;
		begins_run |= reader.begins_run;
		if (!is_in_range(options, &profile->origin, run_start_ns))
			continue;
		error = take(context, TAKE(profile), &reader.notes, begins_run);
		if (error)
			return error_prefix(error, "%s", reader.name);
		begins_run = false;
	}
}

struct error *input_read(const char *path, const struct options *options, const struct log *log,
			 input_fn *take, void *context)
{
	return input_read_for_sum(path, options, log, take, context, &(struct capture_sum){});
}

/* Whatever is wrong with the file is left for its reading to say. */
static bool survey_file(const char *path, struct survey *survey, uint64_t *latest_ns)
{
	struct capture_reader reader = { .name = path, .skips_tables = true };
	AUTO_FCLOSE FILE *file = NULL;
	struct stat status;

	if (!strcmp(path, "-") || stat(path, &status) || !S_ISREG(status.st_mode) ||
	    error_discard(open_input(path, &file)))
		return false;
	for (reader.in = file;;) {
		AUTO(profile_guard) struct profile *profile = NULL;

		if (error_discard(capture_next(&reader, &profile)))
			return false;
		if (!profile)
			return true;
		if (!reader.notes.is_interval || interval_middle_ns(&profile->origin) < *latest_ns)
			return false;
		*latest_ns = interval_middle_ns(&profile->origin);
		survey->has_lines |= reader.notes.has_lines;
		survey->runs += reader.begins_run;
	}
}

struct survey input_survey(const text_list *paths)
{
	struct survey survey = { .is_in_order = true };
	uint64_t latest_ns = 0;

	vec_for_each(path, paths) {
		if (!survey_file(*path, &survey, &latest_ns))
			return (struct survey){};
	}
	return survey;
}

struct error *input_range_is_empty(void)
{
	return error_remedy(error_new("no interval lies between --from and --to"),
			    "`ktally report FILE --top 1` shows when each interval began.");
}

struct loader {
	profile_list *runs;
	struct merge run;
};

static void end_run(struct loader *loader)
{
	if (loader->run.sum)
		vec_push(loader->runs, TAKE(loader->run.sum));
	merge_release(&loader->run);
}

static struct error *add_to_run(void *context, struct profile *profile,
				const struct capture_notes *notes, bool begins_run)
{
	struct loader *loader = context;

	if (begins_run)
		end_run(loader);
	return merge_take(&loader->run, profile);
}

struct error *input_load(const char *path, const struct options *options, const struct log *log,
			 profile_list *runs)
{
	struct loader loader = { .runs = runs };
	size_t known = runs->len;
	struct error *error = input_read(path, options, log, add_to_run, &loader);

	end_run(&loader);
	return error ?: runs->len > known ? NULL : input_range_is_empty();
}
