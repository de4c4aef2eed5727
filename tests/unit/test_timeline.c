// SPDX-License-Identifier: MIT
/* Code that comes and goes: a frame has the name of its time, or says that it is uncertain. */
#include "support.h"
#include "ksym.h"

#define PLACE 0xffffffffc0001000
#define MS(count) ((count)*NS_PER_MS)

struct history {
	struct profile *profile;
	struct symbolizer *symbolizer;
	struct buffer text;
};

static const char *name_present_owner(void *unused, uint64_t address)
{
	return "present+0x10/0x100 [latest]";
}

static int setup(void **state)
{
	struct history *history = *state = NEW(struct history);

	history->profile = profile_new(&(struct origin){});
	history->symbolizer = symbolizer_new(&(struct symbolizer_options){
		.root = "/nonexistent", .namer = name_present_owner });
	symbolizer_use_profile(history->symbolizer, history->profile);
	return 0;
}

static int teardown(void **state)
{
	struct history *history = *state;

	symbolizer_free(history->symbolizer);
	profile_free(history->profile);
	buffer_release(&history->text);
	guard_free(state);
	return 0;
}

static void note(struct history *history, enum code_change change, const char *module,
		 uint64_t time_ns)
{
	const struct symbol symbol = { .address = PLACE, .name = "work", .type = 't' };

	symbolizer_note(history->symbolizer,
			&(struct code_event){
				.change = change,
				.time_ns = time_ns,
				.image = { .kind = IMAGE_MODULE, .name = module },
				.start = PLACE,
				.size = 4096,
				.symbols = &symbol,
				.symbol_count = 1,
				.has_all_symbols = true,
			});
}

static const char *owner(struct history *history, uint64_t first_ns, uint64_t last_ns)
{
	const struct frame *frame = symbolizer_kernel_frame(
		history->symbolizer, PLACE + 0x10, false, (struct time_span){ first_ns, last_ns });

	if (!(frame->flags & FRAME_UNCERTAIN))
		return frame->image->name;
	assert_null(frame->function);
	return MARKER_UNCERTAIN;
}

TEST(code_that_never_moved_is_named_by_the_kernel)
{
	assert_string_equal(owner(*state, MS(1), MS(900)), "latest");
}

TEST(each_holder_of_an_address_keeps_its_own_time)
{
	note(*state, CODE_UNLOADED, "first", MS(100));
	note(*state, CODE_LOADED, "second", MS(200));
	note(*state, CODE_UNLOADED, "second", MS(300));
	note(*state, CODE_LOADED, "third", MS(400));

	assert_string_equal(owner(*state, MS(210), MS(290)), "second");
	assert_string_equal(owner(*state, MS(10), MS(90)), "first");
	assert_string_equal(owner(*state, MS(410), MS(900)), "third");
	assert_string_equal(owner(*state, MS(250), MS(250)), "second");
}

TEST(a_row_that_spans_two_holders_is_uncertain)
{
	note(*state, CODE_UNLOADED, "first", MS(100));
	note(*state, CODE_LOADED, "second", MS(110));

	assert_string_equal(owner(*state, MS(10), MS(90)), "first");
	assert_string_equal(owner(*state, MS(90), MS(120)), MARKER_UNCERTAIN);
}

TEST(a_sample_long_after_the_holder_left_is_not_the_holders)
{
	note(*state, CODE_UNLOADED, "first", MS(100));

	assert_string_equal(owner(*state, MS(101), MS(101)), "first");
	assert_string_equal(owner(*state, MS(500), MS(500)), MARKER_UNCERTAIN);
}

TEST(a_change_that_went_unreported_casts_doubt_on_all_before_it)
{
	note(*state, CODE_LOADED, "first", MS(100));
	assert_string_equal(owner(*state, MS(150), MS(160)), "first");
	note(*state, CODE_UNREPORTED, NULL, MS(200));

	assert_string_equal(owner(*state, MS(150), MS(160)), MARKER_UNCERTAIN);
	assert_string_equal(owner(*state, MS(250), MS(260)), "latest");
}

#define HISTORY_TEST(name) cmocka_unit_test_setup_teardown(name, setup, teardown)

int main(void)
{
	const struct CMUnitTest tests[] = {
		HISTORY_TEST(code_that_never_moved_is_named_by_the_kernel),
		HISTORY_TEST(each_holder_of_an_address_keeps_its_own_time),
		HISTORY_TEST(a_row_that_spans_two_holders_is_uncertain),
		HISTORY_TEST(a_sample_long_after_the_holder_left_is_not_the_holders),
		HISTORY_TEST(a_change_that_went_unreported_casts_doubt_on_all_before_it),
	};

	return cmocka_run_group_tests_name("timeline", tests, NULL, NULL);
}
