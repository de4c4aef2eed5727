// SPDX-License-Identifier: MIT
/* Annotation of real objects, which clang builds for both architectures on any machine. */
#include "annotate.h"
#include "objects.h"

#include <stdlib.h>
#include <unistd.h>

static const char header_source[] = "static inline __attribute__((always_inline)) void mix(void)\n"
				    "{\n"
				    "	__asm__ volatile(\".rept 64; nop; .endr\"); /* mixing */\n"
				    "}\n";

static const char main_source[] =
	"#include \"mix.h\"\n"
	"void outside(void *);\n"
	"static volatile int tally;\n"
	"__attribute__((noinline, section(\".text.far\"))) static void far(void) { tally++; }\n"
	"void hot(void) {\n"
	"	mix(); /* mixes */\n"
	"	do { outside((void *)&tally); } while (tally); /* loops */\n"
	"	far();\n"
	"	tally = 7;\n"
	"}\n"
	"void odd(void) {\n"
	"	__asm__ volatile(\".byte 0xff, 0xff, 0xff, 0xff\");\n"
	"	tally = 9;\n"
	"}\n"
	"#ifdef __x86_64__\n"
	"void stores(void) { __asm__(\"movq $far, tally(%rip); movl $0, %gs:tally\"); }\n"
	"#endif\n";

static const char build_script[] =
	"cd tree; clang --target=$1-linux-gnu -O1 -g -fno-pic -fomit-frame-pointer -c sub/main.c -I. "
	"-o ../main.o\n"
	"mkdir -p ../build; cd ../build\n"
	"ld.lld -r --build-id -o demo.ko ../main.o\n"
	"ld.lld --build-id -e hot --defsym outside=hot+0x1000 -o vmlinux ../main.o\n";

struct desk {
	struct sandbox *sandbox;
	struct profile *profile;
	struct table *table;
	struct image image;
	struct annotate_options options;
	struct buffer text;
};

static const char *path_of(struct desk *desk, const char *path)
{
	AUTO_FREE char *full = text_format("%s/%s", desk->sandbox->root, path);

	return profile_text(desk->profile, full);
}

static void use_keys(struct desk *desk, const char *event, const char *keys)
{
	struct table_spec spec = { .event = event };

	assert_ok(schema_parse(keys, ALL_KEYS, &spec.schema));
	desk->table = profile_add_table(desk->profile, &spec);
}

static int desk_setup(void **state)
{
	struct desk *desk = NEW(struct desk);

	sandbox_setup(state);
	desk->sandbox = *state;
	*state = desk;
	desk->profile = profile_new(&(struct origin){ .kernel = TEST_RELEASE });
	use_keys(desk, "cycles", "stack");
	sandbox_write(desk->sandbox, "/tree/mix.h", header_source);
	sandbox_write(desk->sandbox, "/tree/sub/main.c", main_source);
	sandbox_write(desk->sandbox, "/make", build_script);
	return 0;
}

static int desk_teardown(void **state)
{
	struct desk *desk = *state;

	profile_free(desk->profile);
	vec_release(&desk->options.source_dirs);
	buffer_release(&desk->text);
	*state = desk->sandbox;
	free(desk);
	return sandbox_teardown(state);
}

static void build(struct desk *desk, const char *architecture, enum image_kind kind)
{
	AUTO(debug_file_guard) struct debug_file *file = NULL;
	bool is_module = kind == IMAGE_MODULE;

	sandbox_run(desk->sandbox, "sh -e make %s", architecture);
	assert_ok(debug_file_open(path_of(desk, is_module ? "build/demo.ko" : "build/vmlinux"),
				  &file));
	desk->image = (struct image){ kind, .name = is_module ? "demo" : "vmlinux" };
	desk->image.build_id = profile_text(desk->profile, debug_file_build_id(file));
}

static void sample_frame(struct desk *desk, struct frame frame, struct totals totals)
{
	const struct frame *leaf;

	frame.image = &desk->image;
	leaf = profile_frame(desk->profile, &frame);
	table_add(desk->table, &(union cell){ .stack = profile_stack(desk->profile, &leaf, 1) },
		  &totals);
}

static void sample(struct desk *desk, const char *function, uint32_t offset, int count)
{
	sample_frame(
		desk,
		(struct frame){ .function = function, .offset = offset, .flags = FRAME_HAS_OFFSET },
		(struct totals){ .count = count, .sum = count });
}

static struct error *try_annotate(struct desk *desk)
{
	const char *folder = path_of(desk, "build");
	struct debuginfo_options options = { desk->sandbox->root, .paths = { &folder, 1, 1 } };
	AUTO(debuginfo_guard) struct debuginfo *debuginfo = NULL;

	assert_ok(debuginfo_new(&options, &debuginfo));
	buffer_truncate(&desk->text, 0);
	return annotate_profile(desk->profile, debuginfo, &desk->options, &desk->text);
}

static const char *annotated(struct desk *desk)
{
	assert_ok(try_annotate(desk));
	return desk->text.text;
}

static struct desk *hot_module(void **state, const char *architecture)
{
	build(*state, architecture, IMAGE_MODULE);
	sample(*state, "hot", 32, 75);
	sample(*state, "hot", 36, 25);
	return *state;
}

TEST(inlined_code_is_shown_under_its_call_and_cold_code_is_folded)
{
	struct desk *desk = hot_module(state, "aarch64");
	const char *text = annotated(desk);

	assert_contains(text, "100 samples of cycles: 100 below, 0 in other functions\n\n"
			      "demo`hot  100.0%  100 samples\n\n"
			      "  Hottest lines\n"
			      "  100.0%  mix.h:3 [mix]  __asm__ volatile(");
	assert_contains(text, "  Hottest instructions\n"
			      "   75.0%  +0x20   nop\n"
			      "   25.0%  +0x24   nop\n");
	assert_contains(text, "... 5 cold instructions\n"
			      "  100.0%  sub/main.c:6  mix(); /* mixes */\n"
			      "  100.0%    mix.h:3 [mix]  __asm__");
	assert_contains(text, "           75.0%  +0x20   nop\n");
	assert_int_equal(count_occurrences(text, "   nop\n"), 2 + 8);
	assert_null(strpbrk(text, "\033!"));

	desk->options.shows_cold = desk->options.color = true;
	assert_int_equal(count_occurrences(annotated(desk), "  nop"), 2 + 64);
	assert_contains(desk->text.text, "\033[31m   75.0%  +0x20   nop\033[0m\n");
}

TEST(an_x86_module_names_its_targets_from_relocations)
{
	struct desk *desk = hot_module(state, "x86_64");

	desk->options.shows_cold = true;
	assert_contains(annotated(desk), "callq   outside\n");
	assert_contains(desk->text.text, "callq   far\n");
	assert_contains(desk->text.text, "$tally, %edi\n");
	assert_contains(desk->text.text, "movl    $7, tally(%rip)\n");
	assert_contains(desk->text.text, "jne     +0x");
}

TEST(an_address_that_is_stored_is_not_zero_nor_a_zero_an_address)
{
	struct desk *desk = *state;

	build(desk, "x86_64", IMAGE_MODULE);
	sample(desk, "stores", 0, 1);
	assert_contains(annotated(desk), "movq    $far, tally(%rip)\n");
	assert_contains(desk->text.text, "movl    $0, %gs:0  <tally>\n");
}

TEST(an_arm64_module_names_its_targets_from_relocations)
{
	struct desk *desk = hot_module(state, "aarch64");

	desk->options.shows_cold = true;
	assert_contains(annotated(desk), "bl      outside\n");
	assert_contains(desk->text.text, "bl      far\n");
	assert_contains(desk->text.text, ", tally\n");
	assert_contains(desk->text.text, "  <tally>\n");
	assert_contains(desk->text.text, ", +0x1");
}

TEST(a_kernel_names_its_targets_from_symbols)
{
	struct desk *desk = *state;

	desk->options.shows_cold = true;
	build(desk, "x86_64", IMAGE_KERNEL);
	sample(desk, "hot", 32, 1);
	assert_contains(annotated(desk), "callq   far\n");
	assert_contains(desk->text.text, "movl    $7, tally(%rip)\n");
	build(desk, "aarch64", IMAGE_KERNEL);
	sample(desk, "hot", 32, 2);
	assert_contains(annotated(desk), "bl      far\n");
	/* The first build's samples must not be laid over the second's code. */
	assert_contains(desk->text.text, "1 sample\n  ! no code: ");
	assert_contains(desk->text.text, "build id differs");
}

TEST(a_split_module_takes_its_code_from_the_stripped_file)
{
	struct desk *desk = hot_module(state, "x86_64");

	desk->options.shows_cold = true;
	sandbox_run(desk->sandbox, "cd build; llvm-objcopy --only-keep-debug demo.ko ../demo.dbg;"
				   "llvm-objcopy -g --add-gnu-debuglink=../demo.dbg demo.ko");
	assert_contains(annotated(desk), "! no source: ");
	assert_contains(desk->text.text, "stripped");
	assert_contains(desk->text.text, "callq   far\n");

	sandbox_run(desk->sandbox, "mv demo.dbg build");
	assert_contains(annotated(desk), "/* mixing */");
	assert_contains(desk->text.text, "callq   far\n");

	sandbox_run(desk->sandbox, "mv build/demo.dbg build/demo.ko");
	assert_contains(annotated(desk), "holds only debug data");
	assert_contains(desk->text.text, "/* mixing */\n           75.0%  +0x20\n");

	sandbox_run(desk->sandbox, "rm build/demo.ko");
	assert_contains(annotated(desk), "! no code: ");
	assert_contains(desk->text.text, "   75.0%  +0x20\n   25.0%  +0x24\n");
}

TEST(other_architectures_get_lines_without_instructions)
{
	struct desk *desk = hot_module(state, "i686");

	assert_contains(annotated(desk), "no code: only x86_64 and arm64");
	assert_contains(desk->text.text, "100.0%  mix.h:3 [mix]");
}

TEST(source_that_has_moved_or_changed_is_reported)
{
	struct desk *desk = hot_module(state, "x86_64");

	sandbox_run(desk->sandbox, "mv tree moved; mkdir decoy; echo decoy >decoy/main.c");
	vec_push(&desk->options.source_dirs, path_of(desk, "decoy"));
	assert_contains(annotated(desk), "/tree/sub/main.c is missing; give --source-dir");
	assert_contains(desk->text.text, "mix.h:3 [mix]\n");
	assert_contains(desk->text.text, "! no source for 1 more file\n");

	vec_push(&desk->options.source_dirs, path_of(desk, "moved"));
	assert_contains(annotated(desk), "/* mixes */");
	assert_null(strchr(desk->text.text, '!'));

	sandbox_run(desk->sandbox, "touch -d tomorrow moved/mix.h; echo >moved/sub/main.c;"
				   "touch -d yesterday moved/sub/main.c");
	assert_contains(annotated(desk), "/moved/mix.h is newer than the build");
	assert_contains(desk->text.text, "sub/main.c is shorter than it was");

	sandbox_run(desk->sandbox, "cd moved; rm mix.h; mkfifo mix.h; truncate -s 65M sub/main.c");
	assert_contains(annotated(desk), "mix.h: it is not a regular file");
	assert_contains(desk->text.text, "limit of 64 MiB");

	vec_push(&desk->options.source_dirs, path_of(desk, "make"));
	assert_failure(try_annotate(desk), "Not a directory");
}

TEST(another_users_debug_file_shows_no_private_file)
{
	struct desk *desk = hot_module(state, "x86_64");

	if (geteuid()) {
		print_message("only root can give a file away\n");
		skip();
	}
	sandbox_run(desk->sandbox,
		    "chown 1234 build/demo.ko tree/sub/main.c; chmod 644 tree/mix.h");
	assert_contains(annotated(desk), "mix.h: it is private, and the debug file is another");
	assert_null(strstr(desk->text.text, "/* mixing */"));
	assert_contains(desk->text.text, "/* mixes */");

	sandbox_run(desk->sandbox, "chmod 755 . tree");
	assert_contains(annotated(desk), "/* mixing */");

	sandbox_run(desk->sandbox, "chmod 600 tree/mix.h");
	assert_null(strstr(annotated(desk), "/* mixing */"));

	sandbox_run(desk->sandbox, "ln -sf /proc/self/status tree/mix.h");
	assert_contains(annotated(desk), "mix.h: it is not a regular file");
}

TEST(source_and_names_stay_text)
{
	struct desk *desk = hot_module(state, "x86_64");

	sandbox_write(desk->sandbox, "/tree/mix.h",
		      "\xef\xbb\xbfone\r\ntwo\r\t three\t\033[2J\xff\xe2\x80\xae\r\n");
	sample(desk, "a\033]0;b\n", 0, 1);
	assert_contains(annotated(desk), "[mix]  three \\x1b[2J\\xff\\xe2\\x80\\xae\n");
	assert_contains(desk->text.text, "demo`a\\x1b]0;b\\x0a  1.0%");
	assert_null(strpbrk(desk->text.text, "\033\r\t"));
}

TEST(bytes_that_are_not_understood_invent_no_instructions)
{
	struct desk *desk = *state;

	build(desk, "x86_64", IMAGE_MODULE);
	sample(desk, "odd", 6, 1);
	assert_contains(annotated(desk), "+0x0    (not decoded) ff ff ff ff\n");
	assert_contains(desk->text.text, "+0x4    movl    $9, tally(%rip)  (other code ran here");
}

TEST(shares_go_by_weight_and_events_stay_apart)
{
	struct desk *desk = hot_module(state, "aarch64");
	struct frame frame = { .function = "hot", .offset = 48, .flags = FRAME_HAS_OFFSET };

	sample_frame(desk, frame, (struct totals){ .count = 1, .sum = 300 });
	desk->table->accounts.lost[LOSS_TABLE_FULL] = 5;
	desk->table->accounts.lost_sum = 100;
	use_keys(desk, "waits", "stack");
	frame.flags |= FRAME_RETURN;
	sample_frame(desk, frame, (struct totals){ .count = 2, .sum = 2 });
	assert_contains(annotated(desk), "101 below, 0 in other functions, 5 lost\n\n"
					 "demo`hot  80.0%  101 samples\n");
	assert_contains(desk->text.text, "instructions\n   75.0%  +0x30 ");
	assert_contains(strstr(desk->text.text, "of waits"),
			"instructions\n  100.0%  +0x2c   nop\n");
}

TEST(a_function_can_be_named_even_if_it_was_inlined)
{
	static const char *const names[] = { "hot", "demo`hot", "mix" };
	struct desk *desk = hot_module(state, "x86_64");

	sample(desk, "odd", 4, 500);
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		desk->options.function = names[i];
		assert_contains(annotated(desk), "100 below, 500 in other functions\n\ndemo`hot ");
	}
	desk->options.function = "hott";
	assert_failure(try_annotate(desk), "Did you mean 'hot'?");
	desk->options.function = "other`hot";
	assert_failure(try_annotate(desk), "no sample was in");
}

TEST(a_profile_without_offsets_is_refused_with_what_to_record)
{
	struct desk *desk = *state;

	build(desk, "x86_64", IMAGE_MODULE);
	sample_frame(desk, (struct frame){ .function = "hot" }, (struct totals){ .count = 1 });
	use_keys(desk, "cycles", "func,pid");
	assert_failure(try_annotate(desk), "--by addr");
}

#define DESK_TEST(name) cmocka_unit_test_setup_teardown(name, desk_setup, desk_teardown)

int main(void)
{
	const struct CMUnitTest tests[] = {
		DESK_TEST(inlined_code_is_shown_under_its_call_and_cold_code_is_folded),
		DESK_TEST(an_x86_module_names_its_targets_from_relocations),
		DESK_TEST(an_address_that_is_stored_is_not_zero_nor_a_zero_an_address),
		DESK_TEST(an_arm64_module_names_its_targets_from_relocations),
		DESK_TEST(a_kernel_names_its_targets_from_symbols),
		DESK_TEST(a_split_module_takes_its_code_from_the_stripped_file),
		DESK_TEST(other_architectures_get_lines_without_instructions),
		DESK_TEST(source_that_has_moved_or_changed_is_reported),
		DESK_TEST(another_users_debug_file_shows_no_private_file),
		DESK_TEST(source_and_names_stay_text),
		DESK_TEST(bytes_that_are_not_understood_invent_no_instructions),
		DESK_TEST(shares_go_by_weight_and_events_stay_apart),
		DESK_TEST(a_function_can_be_named_even_if_it_was_inlined),
		DESK_TEST(a_profile_without_offsets_is_refused_with_what_to_record),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
