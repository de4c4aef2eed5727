// SPDX-License-Identifier: MIT
/* Captures and folded stacks, whole and damaged. */
#include "capture.h"
#include "report.h"
#include "support.h"

#include <stdlib.h>
#include <zlib.h>

#define HEADER_SIZE 12
#define VERSION_1_FILE "tests/unit/version1.ktally"

/*
 * The initializers below name no members, so that one added to the model stops this file from
 * compiling. Put it in capture.proto, record_write.c and record_read.c, and give it a test. Here
 * it gets 0, because this is also what VERSION_1_FILE holds, and that is never made again.
 */
#pragma GCC diagnostic error "-Wmissing-field-initializers"

static const struct stack *stack_of_everything(struct profile *profile)
{
	static const struct section sections[] = { { ".text", 0xffffffffc0001000 },
						   { ".init.text", 0xffffffffc0005000 } };
	static const struct image images[] = {
		{ IMAGE_KERNEL, "vmlinux", NULL, "0123abcd", NULL, 0 },
		{ IMAGE_MODULE, "spin", NULL, "4567ef", sections, 2 },
		{ IMAGE_GENERATED, "bpf", NULL, NULL, NULL, 0 },
		{ IMAGE_USER, "libc.so.6", "/lib/libc.so.6", "89ab", NULL, 0 },
	};
	static const struct frame frames[] = {
		{ 0xffffffffc0001010, &images[1], "mix", "spin.c", 23, 0, 0, FRAME_INLINED, 0 },
		{ 0xffffffffc0001010, &images[1], "leaf", "spin.c", 31, 16, 64, FRAME_HAS_OFFSET,
		  0 },
		{ 0xffffffffc0101234, &images[2], NULL, NULL, 0, 0, 0, FRAME_UNCERTAIN, 0 },
		{ 0xffffffff81000076, &images[0], "entry", NULL, 0, 118, 128, FRAME_RETURN, 0 },
		{ 0x2724a, &images[3], "\xff\n", NULL, 0, 0, 0, 0, 0 },
		{ 0, NULL, MARKER_CUT, NULL, 0, 0, 0, FRAME_MARKER, 0 },
	};
	const struct frame *own[ARRAY_SIZE(frames)];

	for (size_t i = 0; i < ARRAY_SIZE(frames); i++)
		own[i] = profile_frame(profile, &frames[i]);
	return profile_stack(profile, own, ARRAY_SIZE(own));
}

static void add_rows(struct table *table, const struct stack *stack)
{
	for (int row = 0; row < 2; row++) {
		union cell key[MAX_KEYS];

		for (size_t i = 0; i < table->spec.schema.count; i++) {
			union cell choices[] = {
				[CELL_NUMBER].number = row ? INT64_MIN : (int64_t)i,
				[CELL_TEXT].text =
					row ? NULL : profile_text(table->profile, "t\xfe"),
				[CELL_FRAME].frame = stack->frames[(i + row) % stack->depth],
				[CELL_STACK].stack =
					row ? profile_stack(table->profile, NULL, 0) : stack,
			};

			key[i] = choices[key_info(table->spec.schema.kinds[i])->type];
		}
		table_add(table, key,
			  &(struct totals){ 1ULL << 40, -2 - row, 3, .min = -4, .max = INT64_MAX });
	}
}

static struct profile *profile_of_everything(void)
{
	static const struct schema schemas[] = {
		{ 13,
		  { KEY_STACK, KEY_USTACK, KEY_FUNC, KEY_CALLER, KEY_LINE, KEY_ADDR, KEY_MOD,
		    KEY_SYSCALL, KEY_CONTEXT, KEY_STATE, KEY_EXECNAME, KEY_PID, KEY_TID } },
		{ 11,
		  { KEY_UID, KEY_CPU, KEY_CGROUP, KEY_HOST, KEY_UFUNC, KEY_UADDR, KEY_UMOD,
		    KEY_ERRNO, KEY_NUMBER, KEY_TEXT, KEY_BUCKET } },
	};
	static const enum measure measures[] = { MEASURE_SAMPLES, MEASURE_TIME,	    MEASURE_COUNT,
						 MEASURE_SUM,	  MEASURE_MIN,	    MEASURE_MAX,
						 MEASURE_AVERAGE, MEASURE_HISTOGRAM };
	struct profile *profile = profile_new(
		&(struct origin){ "db1", "6.1.0", "x86_64", "ktally -d 2", 1700000000 * NS_PER_S, 7,
				  "sys_exit", NULL, false, false });
	const struct stack *stack = stack_of_everything(profile);

	for (size_t i = 0; i < ARRAY_SIZE(measures); i++) {
		struct table_spec spec = {
			.event = "cycles",
			.measure = measures[i],
			.schema = schemas[i & 1],
			.role = i ? ROLE_AGGREGATION : ROLE_EVENT,
			.unit = measures[i] == MEASURE_TIME ? UNIT_NANOSECONDS : UNIT_COUNT,
			.shows_idle = i & 4,
			.frequency = 997 + i,
			.period = i,
			.name = i ? "@a" : NULL,
			.key_names = { "arg0" },
			.key_sizes = { 4, 8 },
			.buckets = { .low = -10, .high = 50, .step = 5 },
		};
		struct table *table = profile_add_table(profile, &spec);

		table->accounts = (struct accounts){ .firings = 1,
						     .samples = { 2, 3, 4 },
						     .lost_sum = 5,
						     .narrow_rows = 2,
						     .coverage = { 6, 7, 8, 9, 10, 0 } };
		table->accounts.lost[LOSS_TABLE_FULL] = 11;
		table->accounts.lost[LOSS_NESTED] = 12;
		table->accounts.lost[LOSS_TOO_DEEP] = 13;
		table->accounts.lost[LOSS_TOO_MANY_THREADS] = 14;
		table->accounts.lost[LOSS_UNACCOUNTED] = 15;
		add_rows(table, stack);
	}
	return profile;
}

#define assert_same_text(a, b) assert_int_equal(text_compare(a, b), 0)

static void assert_same_table(const struct table *a, const struct table *b)
{
	const struct table_spec *x = &a->spec, *y = &b->spec;

	assert_same_text(x->event, y->event);
	assert_same_text(x->name, y->name);
	assert_true(x->measure == y->measure && x->role == y->role && x->unit == y->unit &&
		    x->shows_idle == y->shows_idle && x->frequency == y->frequency &&
		    x->period == y->period && schema_equal(&x->schema, &y->schema));
	for (size_t i = 0; i < x->schema.count; i++)
		assert_same_text(x->key_names[i], y->key_names[i]);
	assert_memory_equal(x->key_sizes, y->key_sizes, sizeof(x->key_sizes));
	assert_memory_equal(x->key_depths, y->key_depths, sizeof(x->key_depths));
	assert_memory_equal(&x->buckets, &y->buckets, sizeof(x->buckets));
	assert_memory_equal(&a->accounts, &b->accounts, sizeof(a->accounts));
	assert_int_equal(a->rows.len, b->rows.len);
	for (size_t i = 0; i < a->rows.len; i++) {
		assert_int_equal(table_compare_keys(a, a->rows.at[i], b->rows.at[i]), 0);
		assert_memory_equal(&a->rows.at[i]->totals, &b->rows.at[i]->totals,
				    sizeof(struct totals));
	}
}

static void assert_holds_everything(const struct profile *read)
{
	AUTO(profile_guard) struct profile *all = profile_of_everything();

	assert_same_text(read->origin.host, all->origin.host);
	assert_same_text(read->origin.kernel, all->origin.kernel);
	assert_same_text(read->origin.architecture, all->origin.architecture);
	assert_same_text(read->origin.command_line, all->origin.command_line);
	assert_int_equal(read->origin.start_ns, all->origin.start_ns);
	assert_int_equal(read->origin.duration_ns, all->origin.duration_ns);
	/* A profile has one copy of each frame, so it finds its own for any that is equal. */
	assert_int_equal(read->frames.len, all->frames.len);
	vec_for_each(frame, &read->frames)
		assert_int_equal(profile_frame(all, *frame)->id, (*frame)->id);
	assert_string_equal(read->images.at[0]->sections[1].name, ".init.text");
	assert_int_equal(read->tables.len, all->tables.len);
	for (size_t i = 0; i < all->tables.len; i++)
		assert_same_table(read->tables.at[i], all->tables.at[i]);
}

/* `ends` gets the offset that follows each record. */
static void write_capture(struct buffer *bytes, size_t records, size_t *ends)
{
	AUTO(profile_guard) struct profile *all = profile_of_everything();
	FILE *out = open_memstream(&bytes->text, &bytes->len);

	capture_begin(out);
	for (size_t i = 0; i < records; i++) {
		capture_append(out, all, &(struct capture_notes){ true, false });
		ends[i] = ftell(out);
	}
	capture_end(out);
	fclose(out);
	bytes->cap = bytes->len + 1;
}

static struct error *read_all(const void *bytes, size_t size, const struct log *log,
			      profile_list *profiles)
{
	AUTO_FCLOSE FILE *in = size ? fmemopen((void *)bytes, size, "r") : fopen("/dev/null", "r");
	struct capture_reader reader = { .in = in, .name = "it", .log = log };

	for (struct profile *profile;; vec_push(profiles, profile)) {
		TRY(capture_next(&reader, &profile));
		if (!profile)
			return NULL;
	}
}

static struct error *read_and_drop(const void *bytes, size_t size)
{
	AUTO(profiles_release) profile_list profiles = {};

	return read_all(bytes, size, NULL, &profiles);
}

TEST(every_member_of_the_model_comes_back)
{
	AUTO(profiles_release) profile_list read = {};
	AUTO_BUFFER struct buffer bytes = {};
	size_t end;

	write_capture(&bytes, 1, &end);
	assert_ok(read_all(bytes.text, bytes.len, NULL, &read));
	assert_int_equal(read.len, 1);
	assert_holds_everything(read.at[0]);
}

TEST(members_that_version_1_began_without_come_back)
{
	AUTO(profile_guard) struct profile *all = profile_of_everything();
	AUTO(profiles_release) profile_list read = {};
	AUTO_BUFFER struct buffer bytes = {};
	FILE *out = open_memstream(&bytes.text, &bytes.len);

	all->tables.at[0]->spec.key_depths[0] = 6;
	all->tables.at[0]->spec.key_depths[1] = 127;
	all->tables.at[0]->accounts.weights = (struct modes){ 20, 30, 40 };
	all->tables.at[0]->accounts.coverage.guest_ns = 50;
	capture_begin(out);
	capture_append(out, all, &(struct capture_notes){ true, false });
	capture_end(out);
	fclose(out);

	assert_ok(read_all(bytes.text, bytes.len, NULL, &read));
	assert_same_table(read.at[0]->tables.at[0], all->tables.at[0]);
}

/* Reports of system calls find their keys by position. */
TEST(roles_of_system_calls_without_their_keys_are_refused)
{
	static const struct schema times = { 3, { KEY_SYSCALL, KEY_ERRNO, KEY_BUCKET } };

	for (enum key_kind last = 0; last < KEY_KINDS; last++) {
		AUTO(profile_guard) struct profile *profile = profile_new(&(struct origin){});
		AUTO_BUFFER struct buffer bytes = {};
		FILE *out = open_memstream(&bytes.text, &bytes.len);

		profile_add_table(profile, &(struct table_spec){ ROLE_CALL_TIMES, "syscalls",
								 .schema = times });
		profile_add_table(profile,
				  &(struct table_spec){ ROLE_CALL_FUNCTIONS, "cpu-clock",
							.schema = { 2, { KEY_SYSCALL, last } } });
		capture_begin(out);
		capture_append(out, profile, &(struct capture_notes){});
		capture_end(out);
		fclose(out);
		assert_int_equal(error_discard(read_and_drop(bytes.text, bytes.len)),
				 last != KEY_FUNC);
	}
}

TEST(version_1_stays_readable)
{
	AUTO(profiles_release) profile_list read = {};
	AUTO_BUFFER struct buffer bytes = {};

	assert_ok(file_read(VERSION_1_FILE, 1 << 20, &bytes));
	assert_ok(read_all(bytes.text, bytes.len, NULL, &read));
	assert_int_equal(read.len, 1);
	/* The file has none. test_weights.c checks what the reader puts in their place. */
	read.at[0]->tables.at[0]->accounts.weights = (struct modes){};
	assert_holds_everything(read.at[0]);
}

TEST(a_cut_at_any_byte_gives_the_whole_records_and_a_warning)
{
	struct sandbox *sandbox = *state;
	AUTO_BUFFER struct buffer bytes = {};
	size_t ends[2];

	write_capture(&bytes, 2, ends);
	for (size_t size = 0; size <= bytes.len; size++) {
		AUTO(profiles_release) profile_list read = {};
		struct error *error = read_all(bytes.text, size, &sandbox->log, &read);

		if (size < ends[0]) {
			assert_failure(error, size ? "cut short" : "is empty");
			continue;
		}
		assert_ok(error);
		assert_int_equal(read.len, 1 + (size >= ends[1]));
		assert_int_equal(count_occurrences(buffer_text(&sandbox->messages), "cut short"),
				 size < bytes.len);
		buffer_truncate(&sandbox->messages, 0);
	}
}

TEST(a_flipped_bit_in_any_byte_is_refused)
{
	AUTO_BUFFER struct buffer bytes = {};
	size_t end;

	write_capture(&bytes, 1, &end);
	for (size_t i = 0; i < bytes.len; i++) {
		uint8_t *byte = (uint8_t *)&bytes.text[i], bit = 1 << i % 8;

		*byte ^= bit;
		assert_failure(read_and_drop(bytes.text, bytes.len), i < 8 ? "neither a capture" :
								     i < HEADER_SIZE ? "version" :
										       "corrupt");
		*byte ^= bit;
	}
}

static void write_every_format(const struct profile *profile)
{
	AUTO_FCLOSE FILE *out = fopen("/dev/null", "w");
	const struct format *format;

	for (size_t i = 0; (format = format_at(i)); i++)
		report_write(format, out, profile, &(struct report_options){ .top = 1 });
}

TEST(damage_behind_a_good_checksum_is_refused_or_can_be_reported)
{
	size_t end, refused = 0, rounds = 1500;
	AUTO_BUFFER struct buffer good = {};
	uint64_t seed = 1;

	write_capture(&good, 1, &end);
	for (size_t round = 0; round < rounds; round++) {
		AUTO(profiles_release) profile_list read = {};
		AUTO_BUFFER struct buffer bad = {};
		size_t start = 2 * (size_t)HEADER_SIZE;
		uint32_t checksum;

		buffer_add(&bad, good.text, good.len);
		bad.text[start + random_next(&seed) % (end - start)] =
			(char)(random_next(&seed) % (round & 1 ? 256 : 8));
		checksum = htole32(crc32_z(0, (uint8_t *)bad.text + start, end - start));
		memcpy(bad.text + start - sizeof(checksum), &checksum, sizeof(checksum));
		refused += error_discard(read_all(bad.text, bad.len, NULL, &read));
		vec_for_each(profile, &read)
			write_every_format(*profile);
	}
	assert_in_range(refused, 1, rounds - 1);
}

TEST(captures_can_be_concatenated_but_not_followed_by_junk)
{
	AUTO(profiles_release) profile_list read = {};
	AUTO_BUFFER struct buffer one = {}, two = {};
	size_t end;

	write_capture(&one, 1, &end);
	buffer_add(&two, one.text, one.len);
	buffer_add(&two, one.text, one.len);
	assert_ok(read_all(two.text, two.len, NULL, &read));
	assert_int_equal(read.len, 2);
	buffer_puts(&two, "some more text");
	assert_failure(read_and_drop(two.text, two.len), "follows the capture's end");
}

#define REFUSES(bytes, part) assert_failure(read_and_drop(bytes, sizeof(bytes) - 1), part)

TEST(another_kind_of_file_is_named)
{
	REFUSES("\x89KTALLY\n\2\0\0\0", "newer version 2");
	REFUSES("\x89KTALLY\r\n\1\0\0\0", "line endings");
	REFUSES("PERFILE2\x68\0\0\0\0\0\0\0", "perf.data");
	REFUSES("\x1f\x8b\x08\0", "gzip");
	REFUSES("\177ELF\2\1\1\0", "ELF");
	REFUSES("{\"schema\": 1}\n", "JSON");
	REFUSES("\xff\xfe"
		"a\0",
		"UTF-16");
	REFUSES("\0\0\0\0", "not text");
	REFUSES("just some words\n", "neither a capture nor folded stacks: line 1");
	REFUSES("\n\n", "no samples");
}

TEST(a_bad_folded_line_is_refused_by_its_number)
{
	REFUSES("a 1\r\n\r\nb\r\n", "line 3");
	REFUSES("a 1\nb 1.5\n", "'1.5'");
	REFUSES("a 1\nb 1.500\n", "'1.500'");
	REFUSES("a 1\nb -1\n", "'-1'");
	REFUSES("a;b 10 20\n", "two numbers");
	REFUSES("a 9223372036854775807\nb 1\n", "add up");
	REFUSES("a 99999999999999999999\n", "too large");
}

TEST(folded_stacks_read_the_same_however_they_were_saved)
{
	static const char clean[] = "main;ext4`read page;copy_[i] 30\n[user] 2\n";
	static const char *const forms[] = {
		clean,
		"\xef\xbb\xbfmain;ext4`read page;copy_[i] 30\r\n[user] 2\r\n",
		"main;ext4`read page;copy_[i] 30\r[user] 2",
		"\n \n  main; ext4`read page ;copy_[i]\t30 \n\t\n[user]   2\t\n\n",
		"# 2 runs of 2025\nmain;ext4`read page;copy_[i] 30\n[user] 2.0\nnothing 0\n",
		"[user] 1\nmain;ext4`read page;copy_[i]\302\24030\n[user] 1\n",
	};
	const struct format *folded;

	assert_ok(format_by_name("folded", &folded));
	for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
		AUTO(profiles_release) profile_list read = {};
		AUTO_FREE char *text = NULL;
		size_t size;
		FILE *out = open_memstream(&text, &size);

		assert_ok(read_all(forms[i], strlen(forms[i]), NULL, &read));
		vec_for_each(profile, &read)
			report_write(folded, out, *profile, &(struct report_options){});
		fclose(out);
		assert_string_equal(text, clean);
	}
}

static void append_random_profile(FILE *out, uint64_t *seed)
{
	static const struct section sections[] = { { ".text", 0x1000 }, { ".text", 0x2000 } };
	struct image module = { IMAGE_MODULE, "spin", .sections = &sections[random_next(seed) % 2],
				.section_count = 1 };
	AUTO(profile_guard) struct profile *profile = profile_new(&(struct origin){});
	struct table *table = profile_add_table(
		profile,
		&(struct table_spec){ .event = "cycles",
				      .role = ROLE_EVENT,
				      .schema = { 3, { KEY_EXECNAME, KEY_ADDR, KEY_STACK } } });

	for (int row = 0; row < 100; row++) {
		const struct frame *frames[3];
		union cell key[3] = { { .text = profile_text(profile, row & 1 ? "dd" : NULL) } };

		for (size_t i = 0; i < ARRAY_SIZE(frames); i++) {
			size_t pick = random_next(seed) % 3;

			frames[i] = profile_frame(
				profile, &(struct frame){ module.sections->address + pick, &module,
							  .function = NAMES("a", "b")[pick] });
		}
		key[1].frame = frames[0];
		key[2].stack = profile_stack(profile, frames, random_next(seed) % 4);
		table_add(table, key, &(struct totals){ .count = 1, .sum = row });
	}
	capture_append(out, profile, &(struct capture_notes){});
}

static void add_up(FILE *in, bool lends, bool by_name, struct merge *merge)
{
	struct capture_reader reader = { .in = in, .name = "it" };

	for (rewind(in);;) {
		AUTO(profile_guard) struct profile *profile = NULL;

		assert_ok(capture_next(&reader, &profile));
		if (!profile)
			return;
		assert_ptr_equal(profile->lender, reader.sum.profile);
		assert_ok(merge_take(merge, by_name && !profile->lender ? profile_by_name(profile) :
									  TAKE(profile)));
		reader.sum = (struct capture_sum){ lends ? merge->sum : NULL, by_name };
	}
}

TEST(a_sum_that_lends_its_frames_is_the_same_as_one_that_does_not)
{
	AUTO_FCLOSE FILE *file = tmpfile();
	uint64_t seed = 1;

	capture_begin(file);
	for (int i = 0; i < 8; i++)
		append_random_profile(file, &seed);
	capture_end(file);
	for (int by_name = 0; by_name < 2; by_name++) {
		AUTO(merge_release) struct merge plain = {}, lent = {};

		add_up(file, false, by_name, &plain);
		add_up(file, true, by_name, &lent);
		assert_same_table(lent.sum->tables.at[0], plain.sum->tables.at[0]);
		assert_int_equal(lent.sum->frames.len, plain.sum->frames.len);
		assert_int_equal(lent.sum->images.len, plain.sum->images.len);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_member_of_the_model_comes_back),
		cmocka_unit_test(members_that_version_1_began_without_come_back),
		cmocka_unit_test(version_1_stays_readable),
		cmocka_unit_test(roles_of_system_calls_without_their_keys_are_refused),
		SANDBOX_TEST(a_cut_at_any_byte_gives_the_whole_records_and_a_warning),
		cmocka_unit_test(a_flipped_bit_in_any_byte_is_refused),
		cmocka_unit_test(damage_behind_a_good_checksum_is_refused_or_can_be_reported),
		cmocka_unit_test(captures_can_be_concatenated_but_not_followed_by_junk),
		cmocka_unit_test(another_kind_of_file_is_named),
		cmocka_unit_test(a_bad_folded_line_is_refused_by_its_number),
		cmocka_unit_test(folded_stacks_read_the_same_however_they_were_saved),
		cmocka_unit_test(a_sum_that_lends_its_frames_is_the_same_as_one_that_does_not),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
