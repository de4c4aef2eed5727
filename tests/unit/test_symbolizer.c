// SPDX-License-Identifier: MIT
#include "support.h"
#include "ksym.h"

#include <inttypes.h>
#include <linux/perf_event.h>

static const char kallsyms[] = "ffffffff81000000 T caller\n"
			       "ffffffff81000100 T neighbour\n"
			       "ffffffff81000200 T asm_exc_page_fault\n"
			       "ffffffff81000300 T _etext\n"
			       "ffffffffc0000000 t probe\t[one]\n"
			       "ffffffffc0010000 t probe\t[two]\n";

static const char hidden_kallsyms[] = "0000000000000000 T caller\n0000000000000000 T neighbour\n";

static const char *answer_always(void *answer, uint64_t address)
{
	return answer;
}

/* `answer` is what "%pS" says of every address, or NULL for a kernel that cannot be asked. */
static void assert_named(struct sandbox *sandbox, const char *answer, const uint64_t *addresses,
			 size_t depth, const char *expected)
{
	AUTO(profile_guard) struct profile *profile = profile_new(&(struct origin){});
	struct symbolizer *symbolizer = symbolizer_new(&(struct symbolizer_options){
		.root = sandbox->root,
		.namer = answer ? answer_always : NULL,
		.context = (void *)answer,
		.log = &sandbox->log,
	});
	AUTO_BUFFER struct buffer text = {};
	frame_list frames = {};

	symbolizer_use_profile(symbolizer, profile);
	symbolizer_kernel_stack(symbolizer, addresses, depth, (struct time_span){}, &frames);
	for (size_t i = 0; i < frames.len; i++) {
		const struct frame *frame = frames.at[i];

		buffer_puts(&text, i ? " " : "");
		if (frame->function)
			buffer_printf(&text, "%s`%s+%" PRIx32, frame->image->name, frame->function,
				      frame->offset);
		else
			buffer_printf(&text, "%" PRIx64, frame->address);
	}
	vec_release(&frames);
	symbolizer_free(symbolizer);
	assert_string_equal(buffer_text(&text), expected);
}

#define CHAIN(...) \
	(const uint64_t[]){ __VA_ARGS__ }, ARRAY_SIZE(((const uint64_t[]){ __VA_ARGS__ }))

TEST(a_call_that_ends_a_function_belongs_to_it_but_a_leaf_is_exact)
{
	sandbox_write(*state, "/proc/kallsyms", kallsyms);
	assert_named(*state, NULL, CHAIN(0xffffffff81000100, 0xffffffff81000100),
		     "vmlinux`neighbour+0 vmlinux`caller+100");
}

TEST(an_interrupted_instruction_is_exact_too)
{
	sandbox_write(*state, "/proc/kallsyms", kallsyms);
	assert_named(*state, NULL, CHAIN(0xffffffff81000210, 0xffffffff81000100),
		     "vmlinux`asm_exc_page_fault+10 vmlinux`neighbour+0");
}

TEST(a_function_that_calls_itself_keeps_every_frame)
{
	sandbox_write(*state, "/proc/kallsyms", kallsyms);
	assert_named(*state, NULL,
		     CHAIN(0xffffffff81000010, 0xffffffff81000010, 0xffffffff81000010),
		     "vmlinux`caller+10 vmlinux`caller+10 vmlinux`caller+10");
}

TEST(no_name_comes_from_another_boots_table)
{
	sandbox_write(*state, "/boot/System.map", kallsyms);
	sandbox_write(*state, "/proc/kallsyms", kallsyms);
	assert_named(*state, NULL, CHAIN(0xffffffff81000010), "vmlinux`caller+10");

	sandbox_write(*state, "/proc/kallsyms",
		      "ffffffff9a000000 T caller\nffffffff9a000100 T _etext\n");
	assert_named(*state, NULL, CHAIN(0xffffffff9a000010, 0xffffffff81000010),
		     "vmlinux`caller+10 ffffffff81000010");

	sandbox_write(*state, "/proc/kallsyms", hidden_kallsyms);
	assert_named(*state, NULL, CHAIN(0xffffffff81000010), "0"); /* no name, no address */
}

TEST(modules_are_named_whatever_the_list_of_modules_holds_and_without_it)
{
	sandbox_write(*state, "/proc/kallsyms", kallsyms);
	assert_named(*state, NULL, CHAIN(0xffffffffc0000010), "one`probe+10");

	sandbox_write(*state, "/proc/modules", "one 4096 - - Live 0xffffffffc0000000 (OE)\n");
	assert_named(*state, NULL, CHAIN(0xffffffffc0000010), "one`probe+10");
}

TEST(context_markers_are_dropped_and_strangers_stay_numbers)
{
	sandbox_write(*state, "/proc/kallsyms", kallsyms);
	assert_named(*state, NULL,
		     CHAIN(PERF_CONTEXT_KERNEL, 0xffffffff81000100, 0xffffffffd0000000),
		     "vmlinux`neighbour+0 ffffffffd0000000");
}

TEST(one_name_in_two_modules_is_two_functions)
{
	sandbox_write(*state, "/proc/kallsyms", kallsyms);
	assert_named(*state, NULL, CHAIN(0xffffffffc0000008, 0xffffffffc0010008),
		     "one`probe+8 two`probe+8");
}

TEST(hidden_addresses_get_one_warning_that_names_the_sysctl)
{
	struct sandbox *sandbox = *state;

	sandbox_write(sandbox, "/proc/kallsyms", hidden_kallsyms);
	sandbox_write(sandbox, "/proc/sys/kernel/kptr_restrict", "2\n");
	assert_named(sandbox, NULL, CHAIN(0xffffffff81000008, 0xffffffff81000108), "0 0");
	assert_contains(buffer_text(&sandbox->messages), "warning: ");
	assert_int_equal(count_occurrences(sandbox->messages.text, "kptr_restrict is 2"), 1);
}

TEST(the_kernel_names_frames_even_when_addresses_are_hidden)
{
	struct sandbox *sandbox = *state;

	sandbox_write(sandbox, "/proc/kallsyms", hidden_kallsyms);
	sandbox_write(sandbox, "/proc/sys/kernel/kptr_restrict", "1\n");
	assert_named(sandbox, "caller+0x8/0x100", CHAIN(0xffffffff81000008), "vmlinux`caller+8");
	assert_contains(buffer_text(&sandbox->messages), "CAP_SYSLOG");
}

TEST(the_kernels_answer_gives_the_module)
{
	sandbox_write(*state, "/proc/kallsyms", kallsyms);
	assert_named(*state, "probe+0x8/0x40 [one]", CHAIN(0xffffffffc0000008), "one`probe+8");
	assert_named(*state, "probe+0x8/0x40 [one 1a2b]", CHAIN(0xffffffffc0000008), "one`probe+8");
	assert_named(*state, "bpf_prog_0123456789abcdef_spin+0x8/0x40", CHAIN(0xffffffffc0100008),
		     "bpf`bpf_prog_0123456789abcdef_spin+8");
	assert_named(*state, "bpf_prog_load+0x8/0x40", CHAIN(0xffffffff81000008),
		     "vmlinux`bpf_prog_load+8");
}

TEST(an_answer_without_a_sound_name_leaves_a_number)
{
	static const char *const answers[] = { "0xffffffffd0000000", "", "cut+0x8",
					       "far+0x40/0x40" };

	sandbox_write(*state, "/proc/kallsyms", kallsyms);
	for (size_t i = 0; i < ARRAY_SIZE(answers); i++)
		assert_named(*state, answers[i], CHAIN(0xffffffffd0000000), "ffffffffd0000000");
}

static const char *name_at(struct symbolizer *symbolizer, uint64_t address)
{
	struct time_span when = { 2 * NS_PER_S, 2 * NS_PER_S };

	return symbolizer_kernel_frame(symbolizer, address, false, when)->function ?: "no name";
}

TEST(a_bpf_program_that_has_gone_loses_its_name_without_a_new_read_of_kallsyms)
{
	struct sandbox *sandbox = *state;
	AUTO(profile_guard) struct profile *profile = profile_new(&(struct origin){});
	struct symbolizer *symbolizer;

	sandbox_write(sandbox, "/proc/kallsyms",
		      "ffffffffc0100000 t before\t[bpf]\n"
		      "ffffffffc0100100 t gone\t[bpf]\n"
		      "ffffffffc0100200 t after\t[bpf]\n");
	symbolizer = symbolizer_new(&(struct symbolizer_options){ .root = sandbox->root });
	symbolizer_use_profile(symbolizer, profile);
	sandbox_write(sandbox, "/proc/kallsyms", "ffffffffc0100000 t read_again\t[bpf]\n");
	symbolizer_note(symbolizer, &(struct code_event){ .change = CODE_UNLOADED,
							  .time_ns = NS_PER_MS,
							  .image.kind = IMAGE_GENERATED,
							  .image.name = "bpf",
							  .start = 0xffffffffc0100100,
							  .size = 0x100,
							  .has_all_symbols = true });
	symbolizer_forget(symbolizer, NS_PER_S);

	assert_string_equal(name_at(symbolizer, 0xffffffffc0100008), "before");
	assert_string_equal(name_at(symbolizer, 0xffffffffc0100108), "no name");
	assert_string_equal(name_at(symbolizer, 0xffffffffc0100208), "after");
	symbolizer_free(symbolizer);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SANDBOX_TEST(a_call_that_ends_a_function_belongs_to_it_but_a_leaf_is_exact),
		SANDBOX_TEST(an_interrupted_instruction_is_exact_too),
		SANDBOX_TEST(a_function_that_calls_itself_keeps_every_frame),
		SANDBOX_TEST(no_name_comes_from_another_boots_table),
		SANDBOX_TEST(modules_are_named_whatever_the_list_of_modules_holds_and_without_it),
		SANDBOX_TEST(context_markers_are_dropped_and_strangers_stay_numbers),
		SANDBOX_TEST(one_name_in_two_modules_is_two_functions),
		SANDBOX_TEST(hidden_addresses_get_one_warning_that_names_the_sysctl),
		SANDBOX_TEST(the_kernel_names_frames_even_when_addresses_are_hidden),
		SANDBOX_TEST(the_kernels_answer_gives_the_module),
		SANDBOX_TEST(an_answer_without_a_sound_name_leaves_a_number),
		SANDBOX_TEST(
			a_bpf_program_that_has_gone_loses_its_name_without_a_new_read_of_kallsyms),
	};

	return cmocka_run_group_tests_name("symbolizer", tests, NULL, NULL);
}
