// SPDX-License-Identifier: MIT
/* Files that hold profiles, and everything that is done with a profile once it has been read. */
#include "../../src/capture/internal.h"
#include "calls.h"
#include "condition.h"
#include "fuzz.h"
#include "why_tables.h"
#include "report.h"

#include <endian.h>
#include <zlib.h>

#define HEADER_SIZE 12
#define MOST_PROFILES 3
#define INFERRED_TABLES 6 /* the most that infer_roles() takes for system calls */

static void assert_safe_for_terminal(const struct format *format, const char *text, size_t size)
{
	char plain[128] = "\t\n";
	size_t at = 0;

	for (int c = ' '; c <= '~'; c++)
		plain[2 + c - ' '] = (char)c;
	while (!format->is_binary && (at += strspn(text + at, plain)) < size) {
		uint32_t character = 0;
		size_t length = text_decode(text + at, &character);

		if (!length || character < 0xa0)
			fail_msg("%s wrote the byte %#x", format->name, (unsigned char)text[at]);
		at += length;
	}
}

/* One profile, or the intervals of a run. */
struct series {
	const struct profile *sum;
	struct profile *const *intervals;
	size_t count;
};

static void write_timeline(FILE *out, const struct series *series,
			   const struct report_options *options)
{
	AUTO(html_page_guard) struct html_page *page = html_page_new();

	for (size_t i = 0; i < series->count; i++)
		error_free(html_page_add(page, series->intervals[i], options));
	html_page_write(out, page, options);
}

static void write_in(const struct format *format, const struct series *series,
		     const struct diff *diff, const struct report_options *options)
{
	AUTO_FREE char *text = NULL;
	size_t size = 0;
	FILE *out = open_memstream(&text, &size);

	if (diff && format->write_diff)
		format->write_diff(out, diff, options);
	else if (series && series->count && format->has_timeline)
		write_timeline(out, series, options);
	else if (series)
		report_write(format, out, series->sum, options);
	fclose(out);
	assert_safe_for_terminal(format, text, size);
}

/* `whim` stands for the command line. */
static void write_all(const struct series *series, const struct diff *diff, uint64_t whim)
{
	struct report_options options = {
		.top = (size_t[]){ 0, 1, 2, TOP_DEFAULT }[whim & 3],
		.is_utf8 = whim & 4,
		.is_reversed = whim & 8,
		.shows_lines = whim & 16,
		.is_interval = whim & 32,
	};

	for (size_t i = 0; format_at(i); i++)
		write_in(format_at(i), series, diff, &options);
}

static void judge(const struct table *table, const char *text)
{
	AUTO(arena_release) struct arena arena = {};
	struct measurement measurement = {};
	struct condition condition;
	double figure;

	assert_ok(condition_parse(text, &arena, &condition));
	vec_for_each(row, &table->rows)
		measure_row(&measurement, &condition, &table->spec, (*row)->key, &(*row)->totals);
	measure_accounts(&measurement, &condition, table);
	condition_judge(&condition, &table->spec, &measurement, &figure);
}

static void report(const struct sandbox *machine, const struct profile *profile, uint64_t whim)
{
	struct schema keys = { 1 + (whim >> 8 & 1),
			       { (whim >> 16) % KEY_UFUNC, (whim >> 24) % KEY_UFUNC } };
	AUTO(profile_guard) struct profile *regrouped = NULL, *selected = NULL;
	AUTO_BUFFER struct buffer summary = {};
	AUTO(profile_guard) struct profile *simplified = NULL;
	struct simplification simplification = { .folds_recursion = true };
	struct selection selection = {};

	write_all(&(struct series){ .sum = profile }, NULL, whim);
	vec_for_each(table, &profile->tables) {
		report_summary(&summary, &(*table)->spec, &(*table)->accounts,
			       profile->origin.duration_ns);
		report_gaps(&(*table)->spec, &(*table)->accounts, &machine->log);
		report_emptiness(*table, &machine->log);
		judge(*table, "func:read>10%");
		judge(*table, "syscall:read>10%");
		judge(*table, "kernel<50%");
	}
	assert_ok(patterns_add(&selection.ignore, "^b"));
	if (!error_discard(profile_select(profile, &selection, &selected)) &&
	    !error_discard(profile_regroup(selected, &keys, &regrouped)))
		write_all(&(struct series){ .sum = regrouped }, NULL, whim);
	simplification.hide = selection.ignore;
	simplified = profile_simplify(profile, &simplification);
	write_all(&(struct series){ .sum = simplified }, NULL, whim);
	patterns_release(&selection.ignore);
}

static void compare(const struct profile *before, const struct profile *after, uint64_t whim)
{
	AUTO(profile_guard) struct profile *a = NULL, *b = NULL;
	AUTO(diff_release) struct diff diff = {};

	a = profile_has_calls(before) ? calls_flatten(before) : profile_by_name(before);
	b = profile_has_calls(after) ? calls_flatten(after) : profile_copy(after);
	if (!error_discard(diff_profiles(a, b, (whim >> 32) % (BASIS_NONE + 1), &diff)))
		write_all(NULL, &diff, whim);
}

static void read_and_use(const struct sandbox *machine, char *bytes, size_t size)
{
	AUTO_FCLOSE FILE *in = fmemopen(bytes, size, "r");
	struct capture_reader reader = { .in = in, .name = "the input", .log = &machine->log };
	AUTO(profiles_release) profile_list profiles = {};
	AUTO(merge_release) struct merge merge = {};
	uint64_t whim = hash_bytes(bytes, size);
	struct profile *profile;
	bool all_match = true;

	while (profiles.len < MOST_PROFILES && !error_discard(capture_next(&reader, &profile)) &&
	       profile) {
		vec_push(&profiles, profile);
		all_match &= !error_discard(merge_add(&merge, profile));
	}
	if (!profiles.len)
		return;
	report(machine, profiles.at[0], whim);
	compare(profiles.at[0], profiles.at[profiles.len - 1], whim);
	if (all_match && profiles.len > 1)
		write_all(&(struct series){ merge.sum, profiles.at, profiles.len }, NULL, whim);
}

TARGET(folded)
{
	read_and_use(machine, text, size);
}

/* Anyone can compute a checksum, so each record is given the right ones. */
TARGET(capture)
{
	for (size_t at = 0; at + HEADER_SIZE <= size; at += HEADER_SIZE) {
		uint32_t header[3], length;

		memcpy(header, text + at, HEADER_SIZE);
		length = le32toh(header[0]);
		if (length > size - at - HEADER_SIZE)
			continue;
		header[1] = htole32(crc32(0, (Bytef *)header, sizeof(header[0])));
		header[2] = htole32(crc32(0, (Bytef *)text + at + HEADER_SIZE, length));
		memcpy(text + at, header, HEADER_SIZE);
		at += length;
	}
	read_and_use(machine, text, size);
}

/*
 * Most changes to a capture's bytes only break its encoding. So here they are the choices that
 * build a well-formed capture, with any keys, names and numbers in it.
 */
struct choices {
	const char *at, *end;
};

static unsigned int choose(struct choices *choices, unsigned int count)
{
	return choices->at < choices->end ? (unsigned char)*choices->at++ % count : 0;
}

static uint64_t choose_number(struct choices *choices)
{
	uint64_t small = choose(choices, 256), power = 1ULL << small % 64;

	return (uint64_t[]){ small, -small, power, power - 1, -power }[choose(choices, 5)];
}

static const char *choose_text(struct choices *choices)
{
	static const char *const texts[] = {
		"a",
		"b",
		"",
		"vmlinux",
		"read",
		"\033[2J\r\n",
		"\xc2\x9b\xff\x7f",
		"</script>\"',;`\\",
		MARKER_USER,
		MARKER_CUT,
		MARKER_OTHER,
		"do_syscall_64",
		"do_idle",
		"cpu-clock",
	};

	return texts[choose(choices, ARRAY_SIZE(texts))];
}

static const char *choose_text_or_none(struct choices *choices)
{
	return choose(choices, 4) == 3 ? NULL : choose_text(choices);
}

static const struct frame *choose_frame(struct choices *choices, struct profile *profile)
{
	struct image image = { .kind = choose(choices, IMAGE_USER + 1) };
	struct frame frame = {};

	if (profile->frames.len && choose(choices, 2))
		return profile->frames.at[choose(choices, profile->frames.len)];
	image.name = choose_text(choices);
	image.path = choose_text_or_none(choices);
	frame.image = choose(choices, 2) ? NULL : &image;
	frame.function = choose_text_or_none(choices);
	frame.file = choose_text_or_none(choices);
	frame.flags = choose(choices, 2 * FRAME_UNCERTAIN);
	if (!frame.function)
		frame.flags &= ~(FRAME_MARKER | FRAME_INLINED);
	frame.address = choose_number(choices);
	frame.line = frame.offset = choose_number(choices);
	return profile_frame(profile, &frame);
}

static union cell choose_cell(struct choices *choices, struct profile *profile, enum cell_type type)
{
	const struct frame *frames[5];
	size_t depth;

	if (type == CELL_NUMBER)
		return (union cell){ .number = (int64_t)choose_number(choices) };
	if (type == CELL_TEXT)
		return (union cell){ .text = profile_text(profile, choose_text_or_none(choices)) };
	if (type == CELL_FRAME)
		return (union cell){ .frame = choose_frame(choices, profile) };
	depth = choose(choices, ARRAY_SIZE(frames) + 1);
	for (size_t i = 0; i < depth; i++)
		frames[i] = choose_frame(choices, profile);
	return (union cell){ .stack = profile_stack(profile, frames, depth) };
}

/* For a structure whose members all have 64 bits. */
static void choose_numbers(struct choices *choices, void *structure, size_t size)
{
	for (size_t at = 0; at < size; at += sizeof(uint64_t))
		memcpy((char *)structure + at, &(uint64_t){ choose_number(choices) }, sizeof(at));
}

/* The kept inputs use the first numbers, which must mean the same when a key is added. */
static enum key_kind choose_kind(struct choices *choices)
{
	static const enum key_kind kept[] = { KEY_STACK,   KEY_USTACK, KEY_FUNC,     KEY_CALLER,
					      KEY_LINE,	   KEY_ADDR,   KEY_MOD,	     KEY_SYSCALL,
					      KEY_CONTEXT, KEY_STATE,  KEY_EXECNAME, KEY_PID,
					      KEY_TID,	   KEY_UID,    KEY_CPU,	     KEY_CGROUP,
					      KEY_HOST,	   KEY_UFUNC,  KEY_UADDR,    KEY_UMOD,
					      KEY_ERRNO,   KEY_BUCKET, KEY_NUMBER,   KEY_TEXT };
	unsigned int number = choose(choices, 256);

	return number < ARRAY_SIZE(kept) ? kept[number] : number % KEY_KINDS;
}

static void choose_spec(struct choices *choices, struct table_spec *spec)
{
	*spec = (struct table_spec){ .measure = choose(choices, MEASURE_HISTOGRAM + 1) };
	spec->schema.count = choose(choices, 5);
	for (size_t i = 0; i < spec->schema.count; i++) {
		spec->schema.kinds[i] = choose_kind(choices);
		spec->key_sizes[i] = choose(choices, sizeof(int64_t) + 1);
		spec->key_names[i] = choose_text_or_none(choices);
	}
	spec->event = choose_text(choices);
	spec->name = choose_text_or_none(choices);
	spec->unit = choose(choices, 2);
	spec->shows_idle = choose(choices, 2);
	spec->frequency = choose_number(choices);
	spec->period = choose_number(choices);
	choose_numbers(choices, &spec->buckets, sizeof(spec->buckets));
}

/* Members that are newer than the kept inputs take no choices, so that those mean the same. */
static struct totals choose_totals(struct choices *choices)
{
	int64_t at[5];

	choose_numbers(choices, at, sizeof(at));
	return (struct totals){ at[0], at[1], at[2], at[4], at[3], at[3], at[4] };
}

static void choose_accounts(struct choices *choices, struct accounts *accounts)
{
	choose_numbers(choices, accounts, offsetof(struct accounts, lost[LOSS_TOO_MANY_FILES]));
	accounts->lost_sum = choose_number(choices);
	choose_numbers(choices, &accounts->coverage, sizeof(accounts->coverage));
	accounts->lost[LOSS_TOO_MANY_FILES] = accounts->lost[LOSS_NESTED];
	accounts->narrow_rows = accounts->firings & 1;
}

/* No capture is so old that these roles are inferred. */
static void add_waits(struct profile *profile)
{
	const struct table *stacks = profile_table(profile, ROLE_CALL_STACKS);
	struct table_spec spec;
	struct table *waits;

	vec_for_each(table, &profile->tables) {
		if ((*table)->spec.role == ROLE_OFF_CPU && (*table)->spec.shows_idle)
			(*table)->spec.role = ROLE_LOCK_WAIT;
	}
	if (!stacks || !stacks->spec.shows_idle)
		return;
	spec = stacks->spec;
	spec.role = ROLE_CALL_WAITS;
	waits = profile_add_table(profile, &spec);
	vec_for_each(row, &stacks->rows)
		table_add(waits, (*row)->key, &(*row)->totals);
}

static void choose_table(struct choices *choices, struct profile *profile,
			 const struct table_spec *spec)
{
	struct table *table = profile_add_table(profile, spec);

	for (size_t rows = choose(choices, 8); rows; rows--) {
		union cell key[MAX_KEYS];
		struct totals totals;

		for (size_t i = 0; i < spec->schema.count; i++)
			key[i] = choose_cell(choices, profile,
					     key_info(spec->schema.kinds[i])->type);
		totals = choose_totals(choices);
		table_add(table, key, &totals);
	}
	choose_accounts(choices, &table->accounts);
}

TARGET(profile)
{
	struct choices choices = { text, text + size };
	size_t count = choose(&choices, INFERRED_TABLES + 1), length = 0;
	AUTO_FREE char *capture = NULL;
	FILE *out = open_memstream(&capture, &length);
	struct table_spec specs[INFERRED_TABLES];

	for (size_t i = 0; i < count; i++)
		choose_spec(&choices, &specs[i]);
	capture_begin(out);
	for (size_t left = MOST_PROFILES; left && choices.at < choices.end; left--) {
		struct origin origin = { .host = choose_text_or_none(&choices) };
		AUTO(profile_guard) struct profile *profile = NULL;

		origin.kernel = origin.command_line = choose_text_or_none(&choices);
		origin.start_ns = choose_number(&choices);
		origin.duration_ns = choose_number(&choices);
		profile = profile_new(&origin);
		for (size_t i = 0; i < count; i++)
			choose_table(&choices, profile, &specs[i]);
		infer_roles(profile);
		add_waits(profile);
		capture_append(out, profile, &(struct capture_notes){});
	}
	capture_end(out);
	fclose(out);
	read_and_use(machine, capture, length);
}

/* The words that the patterns of `ktally why` go by. */
static const char *choose_word(struct choices *choices, enum key_kind kind)
{
	const char *const *const words[KEY_KINDS] = {
		[KEY_REASON] = NAMES("running", "runqueue", "throttled", "disk", "lock", "pipe",
				     "network", "event", "timer", "other"),
		[KEY_SYSCALL] = NAMES(MARKER_USER, MARKER_PAGE_FAULT, MARKER_UNSAMPLED, "read",
				      "write", "fsync", "openat", "accept", "futex", "flock", "brk",
				      "poll", "execve", "[kernel thread]"),
		[KEY_FILE] = NAMES(MARKER_NONE, "/a/b", "/a/c", "pipe", "tcp a:1"),
		[KEY_SIDE] = NAMES(MARKER_NONE, "client", "server"),
		[KEY_LOCK] = NAMES(MARKER_NONE, "a", "a (wake)", "[mutex]"),
		[KEY_WAKER] = NAMES(MARKER_NONE, MARKER_IDLE, "a", "b"),
	};
	size_t count = 0, choice;

	while (words[kind] && words[kind][count])
		count++;
	choice = choose(choices, count + 1);
	return choice < count ? words[kind][choice] : choose_text_or_none(choices);
}

static const struct stack *choose_why_stack(struct choices *choices, struct profile *profile)
{
	const struct frame *marker = profile_marker(profile, MARKER_UNSAMPLED);

	return choose(choices, 4) ? choose_cell(choices, profile, CELL_STACK).stack :
				    profile_stack(profile, &marker, 1);
}

/* A `tame` table has times that a run could have, so that they can be checked. */
static void choose_why_table(struct choices *choices, struct profile *profile,
			     const struct table_spec *spec, bool is_tame)
{
	struct table *table = profile_add_table(profile, spec);

	table->accounts.coverage = (struct coverage){ 100, .running_ns = choose(choices, 101) };
	for (size_t rows = choose(choices, 24); rows; rows--) {
		struct totals totals = choose_totals(choices);
		union cell key[MAX_KEYS];

		for (size_t i = 0; i < spec->schema.count; i++) {
			enum key_kind kind = spec->schema.kinds[i];

			if (key_info(kind)->type == CELL_NUMBER)
				key[i].number = (int64_t)choose(choices, 5) - 1;
			else if (key_info(kind)->type == CELL_TEXT)
				key[i].text = profile_text(profile, choose_word(choices, kind));
			else
				key[i].stack = choose_why_stack(choices, profile);
		}
		if (is_tame)
			totals =
				(struct totals){ 100ULL * choose(choices, 256),
						 .sum = choose(choices, 256) * (int64_t)NS_PER_MS };
		table_add(table, key, &totals);
	}
}

/* However it is spread and followed, no time is made or lost. */
static void assert_time_is_kept(const struct profile *profile)
{
	AUTO(profile_guard) struct profile *rows = why_table(profile, false);
	AUTO(profile_guard) struct profile *findings = why_table(profile, true);
	AUTO(answer_release) struct answer answer;
	int64_t whole = profile->tables.at[0]->totals.sum, accounted = 0;

	why_answer(profile, &(struct asking){}, &answer);
	for (enum activity activity = 0; activity < ACTIVITIES; activity++)
		accounted += (int64_t)answer.time_ns[activity];
	assert_in_range(accounted + 100 - whole, 0, 200);
	assert_in_range(rows->tables.at[0]->totals.sum + 100 - whole, 0, 200);
	assert_in_range(findings->tables.at[0]->totals.sum + 100 - (int64_t)answer.at_work_ns, 0,
			200);
}

TARGET(why)
{
	struct table_spec wall = { ROLE_OFF_CPU, "wall", MEASURE_TIME, UNIT_NANOSECONDS,
				   .schema = WHY_WALL_KEYS };
	struct table_spec calls = { ROLE_CALL_COUNTS, "syscalls", .schema = WHY_CALL_KEYS };
	struct choices choices = { text, text + size };
	bool is_tame = choose(&choices, 2);
	struct origin origin = { .duration_ns = is_tame ? NS_PER_S : choose_number(&choices) };
	AUTO(profile_guard) struct profile *profile = profile_new(&origin);

	choose_why_table(&choices, profile, &wall, is_tame);
	choose_why_table(&choices, profile, &calls, is_tame);
	if (is_tame)
		assert_time_is_kept(profile);
	report(machine, profile, hash_bytes(text, size));
}
