// SPDX-License-Identifier: MIT
/* What processes had mapped when. Their code is this test's own file, at made-up addresses. */
#include "../../src/usym/internal.h"
#include "objects.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

/* Above any real pid, so these processes are always gone. */
#define PARENT 5000001
#define CHILD 5000002
#define HERE 0x10000000
#define THERE 0x70000000

struct world {
	struct sandbox *sandbox;
	struct processes *processes;
	struct profile *profile;
	struct buffer maps;
	struct user_mapping code; /* this program's */
	uint64_t start_ns;
};

__attribute__((noinline)) static void landmark(void)
{
	__asm__ volatile("nop");
}

static int world_setup(void **state)
{
	struct world *world = NEW(struct world);
	mapping_list mappings = {};

	sandbox_setup((void **)&world->sandbox);
	world->processes = processes_new(&world->sandbox->log, false);
	world->profile = profile_new(&(struct origin){});
	world->start_ns = clock_monotonic_ns();
	processes_use_profile(world->processes, world->profile, false);
	processes_follow(world->processes, PARENT);
	proc_maps_read(getpid(), &world->maps, &mappings);
	vec_for_each(mapping, &mappings) {
		if ((uintptr_t)landmark - mapping->start < mapping->end - mapping->start)
			world->code = *mapping;
	}
	vec_release(&mappings);
	*state = world;
	return !world->code.inode;
}

static int world_teardown(void **state)
{
	struct world *world = *state;

	processes_free(world->processes);
	profile_free(world->profile);
	buffer_release(&world->maps);
	sandbox_teardown((void **)&world->sandbox);
	free(world);
	return 0;
}

#define WORLD_TEST(name) cmocka_unit_test_setup_teardown(name, world_setup, world_teardown)

static void note(struct world *world, uint64_t time, struct process_event event)
{
	event.time_ns = world->start_ns + time;
	processes_note(world->processes, &event);
}

static void map(struct world *world, uint64_t time, int pid, struct user_mapping mapping)
{
	note(world, time,
	     (struct process_event){ .change = PROCESS_MAPPED, .pid = pid, .mapping = mapping });
}

/* This program's code, moved so that landmark() is at the address. */
static struct user_mapping landmark_at(const struct world *world, uint64_t address)
{
	struct user_mapping mapping = world->code;

	mapping.start += address - (uintptr_t)landmark;
	mapping.end += address - (uintptr_t)landmark;
	return mapping;
}

static const struct frame *frame_at(struct world *world, int pid, uint64_t address, uint64_t first,
				    uint64_t last)
{
	return processes_frame(
		world->processes, pid, address,
		(struct time_span){ world->start_ns + first, world->start_ns + last });
}

#define assert_landmark(...) assert_string_equal(frame_at(__VA_ARGS__)->function ?: "", "landmark")
#define assert_nameless(...) assert_null(frame_at(__VA_ARGS__)->function)

TEST(code_has_its_name_from_its_mapping_to_the_next_exec)
{
	map(*state, 10, PARENT, landmark_at(*state, HERE));
	note(*state, 20, (struct process_event){ .change = PROCESS_EXECUTED, .pid = PARENT });

	assert_nameless(*state, PARENT, HERE, 1, 9);
	assert_landmark(*state, PARENT, HERE, 10, 19);
	assert_nameless(*state, PARENT, HERE, 20, 30);
}

TEST(a_row_that_spans_a_change_of_code_has_no_name)
{
	map(*state, 10, PARENT, landmark_at(*state, HERE));
	map(*state, 15, PARENT, landmark_at(*state, HERE));
	map(*state, 20, PARENT, landmark_at(*state, HERE + 1));

	assert_landmark(*state, PARENT, HERE, 12, 17);
	assert_nameless(*state, PARENT, HERE + 1, 17, 22);
	assert_landmark(*state, PARENT, HERE + 1, 20, 22);
}

TEST(a_mapping_over_part_of_another_leaves_the_rest)
{
	map(*state, 10, PARENT, landmark_at(*state, HERE));
	map(*state, 20, PARENT, (struct user_mapping){ HERE - 16, HERE, .path = "//anon" });

	assert_landmark(*state, PARENT, HERE, 15, 25);
	assert_string_equal(frame_at(*state, PARENT, HERE - 1, 25, 25)->image->name, "[jit]");
}

TEST(a_child_inherits_code_and_shares_frames_from_any_address)
{
	map(*state, 10, PARENT, landmark_at(*state, HERE));
	note(*state, 20,
	     (struct process_event){ .change = PROCESS_FORKED, .pid = CHILD, .parent = PARENT });
	map(*state, 30, CHILD, landmark_at(*state, THERE));

	assert_landmark(*state, CHILD, HERE, 25, 25);
	assert_nameless(*state, PARENT, THERE, 35, 35);
	assert_ptr_equal(frame_at(*state, CHILD, THERE, 35, 35),
			 frame_at(*state, PARENT, HERE, 35, 35));
}

TEST(another_file_at_the_same_path_gives_no_names)
{
	struct world *world = *state;
	struct user_mapping replaced = landmark_at(world, HERE);

	replaced.inode++;
	map(world, 10, PARENT, replaced);

	assert_nameless(world, PARENT, HERE, 15, 15);
	assert_contains(buffer_text(&world->sandbox->messages), "gone, replaced or unreadable");
}

TEST(after_a_loss_only_what_can_be_confirmed_has_a_name)
{
	struct world *world = *state;

	map(world, 10, PARENT, landmark_at(world, HERE));
	note(world, 30,
	     (struct process_event){ .change = PROCESS_UNREPORTED,
				     .since_ns = world->start_ns + 20 });
	map(world, 40, PARENT, landmark_at(world, THERE));

	assert_nameless(world, PARENT, HERE, 25, 25);
	assert_landmark(world, PARENT, HERE, 15, 15);
	assert_landmark(world, PARENT, THERE, 45, 45);
}

TEST(code_at_ever_new_addresses_does_not_pile_up)
{
	struct world *world = *state;
	struct process *process;

	processes_follow(world->processes, getpid());
	world->processes->proc_is_ours = true;
	for (uint64_t i = 0; i < 5000; i++)
		map(world, i, getpid(),
		    (struct user_mapping){ HERE + 16 * i, HERE + 16 * i + 8, .path = "//anon" });
	processes_forget(world->processes, clock_monotonic_ns() + 60 * NS_PER_S);

	process = hashset_get(&world->processes->by_pid, getpid());
	assert_in_range(process->regions.len, 1, 100);
	assert_landmark(world, getpid(), (uintptr_t)landmark, 60 * NS_PER_S, 60 * NS_PER_S);
}

TEST(processes_that_are_gone_are_forgotten_with_their_files)
{
	struct world *world = *state;

	map(world, 10, PARENT, landmark_at(world, HERE));
	note(world, 20, (struct process_event){ .change = PROCESS_EXITING, .pid = PARENT });
	processes_forget(world->processes, clock_monotonic_ns());
	assert_landmark(world, PARENT, HERE, 15, 25);

	processes_forget(world->processes, clock_monotonic_ns() + 2 * NS_PER_S);
	assert_int_equal(world->processes->all.len, 0);
	assert_int_equal(world->processes->files.len, 0);
}

/* The sanitizers are the judges here; the counts show that both outcomes were reached. */
TEST(a_damaged_library_costs_at_most_its_names)
{
	struct world *world = *state;
	AUTO_FREE char *path = text_format("%s/damaged.so", world->sandbox->root);
	AUTO_BUFFER struct buffer sound = {};
	uint64_t seed = 1, named = 0, rounds = 300;

	sandbox_run(world->sandbox, "echo 'int f(int x) { return x + 1; }' | cc -xc - -shared "
				    "-nostdlib -Wl,-z,noseparate-code,-z,norelro -o damaged.so");
	assert_ok(file_read(path, 1 << 20, &sound));
	for (uint64_t round = 0; round < rounds; round++) {
		AUTO_CLOSE int fd =
			(unlink(path), open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
		bool has_name = false;
		struct stat status;

		assert_int_equal(write(fd, sound.text, sound.len), sound.len);
		for (int i = 0; i < 20; i++) {
			uint8_t byte = random_next(&seed);

			assert_int_equal(
				pwrite(fd, &byte, 1, (off_t)(random_next(&seed) % sound.len)), 1);
		}
		assert_int_equal(fstat(fd, &status), 0);
		world->start_ns = clock_monotonic_ns();
		map(world, 0, PARENT,
		    (struct user_mapping){ HERE, HERE + 4096, 0, status.st_dev, status.st_ino,
					   .path = path });
		for (uint64_t offset = 0; offset < 1024; offset += 4)
			has_name |= frame_at(world, PARENT, HERE + offset, 0, 0)->function != NULL;
		named += has_name;
	}
	assert_in_range(named, 1, rounds - 1);
}

TEST(only_executable_lines_of_maps_count_and_paths_keep_their_spaces)
{
	char text[] = "1000-2000 r--p 00000000 fe:01 12   /bin/a\n"
		      "2000-3000 r-xp 00001000 103:02 12   /my files/a (deleted)\n"
		      "4000-5000 rwxp 00000000 00:00 0 \n"
		      "ffffffffff600000-ffffffffff601000 --xp 00000000 00:00 0   [vsyscall]\n6000-";
	mapping_list mappings = {};

	proc_maps_parse(text, &mappings);

	assert_int_equal(mappings.len, 2);
	assert_int_equal(mappings.at[0].offset, 0x1000);
	assert_int_equal(mappings.at[0].device, 0x10302);
	assert_string_equal(mappings.at[0].path, "/my files/a (deleted)");
	assert_string_equal(mappings.at[1].path, "");
	vec_release(&mappings);
}

TEST(generated_code_of_a_process_that_has_gone_says_why_it_has_no_names)
{
	struct world *world = *state;
	struct process_event event = { PROCESS_MAPPED, world->start_ns, .pid = PARENT,
				       .mapping = { HERE, HERE + 4096, .path = "//anon" } };

	world->processes->proc_is_ours = true;
	processes_note(world->processes, &event);
	assert_null(frame_at(world, PARENT, HERE, 25, 25)->function);
	assert_contains(buffer_text(&world->sandbox->messages), "ended before its perf map");
}

TEST(anonymous_code_that_continues_a_files_mappings_may_be_that_file)
{
	char text[] = "1000-3000 r--p 00000000 fe:01 12   /bin/a\n"
		      "3000-5000 r-xp 00000000 00:00 0 \n"
		      "6000-7000 r-xp 00000000 00:00 0 \n";
	mapping_list mappings = {};

	proc_maps_parse(text, &mappings);

	assert_true(mappings.at[0].follows_file);
	assert_int_equal(mappings.at[0].offset, 0x2000);
	assert_string_equal(mappings.at[0].path, "/bin/a");
	assert_false(mappings.at[1].follows_file);
	vec_release(&mappings);
}

TEST(cpp_and_both_kinds_of_rust_names_are_demangled)
{
	static const char *const names[][2] = {
		{ "_ZN4shop4TillIiE5countEv", "shop::Till<int>::count" },
		{ "_ZN4shop4till5count17h0123456789abcdefE", "shop::till::count" },
		{ "_RNvNtCs1234_4shop4till5count", "shop::till::count" },
		{ "memcpy@@GLIBC_2.14", "memcpy" },
		{ "_Z9short", "_Z9short" },
	};
	AUTO(arena_release) struct arena arena = {};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		assert_string_equal(symbol_demangle(names[i][0], &arena), names[i][1]);
}

TEST(a_name_that_doubles_again_and_again_stays_mangled)
{
	AUTO(arena_release) struct arena arena = {};
	AUTO_BUFFER struct buffer symbol = {};

	/* f<p<int, int>, p<that, that>, ...> */
	buffer_puts(&symbol, "_Z1fI1pIiiE");
	for (const char *last = "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *last; last++)
		buffer_printf(&symbol, "S0_IS%c_S%c_E", *last, *last);
	buffer_puts(&symbol, "Evv");

	assert_contains(symbol_demangle("_Z1fI1pIiiES0_IS1_S1_EEvv", &arena),
			"p<p<int, int>, p<int, int> >");
	assert_string_equal(symbol_demangle(symbol.text, &arena), symbol.text);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORLD_TEST(code_has_its_name_from_its_mapping_to_the_next_exec),
		WORLD_TEST(a_row_that_spans_a_change_of_code_has_no_name),
		WORLD_TEST(a_mapping_over_part_of_another_leaves_the_rest),
		WORLD_TEST(a_child_inherits_code_and_shares_frames_from_any_address),
		WORLD_TEST(another_file_at_the_same_path_gives_no_names),
		WORLD_TEST(after_a_loss_only_what_can_be_confirmed_has_a_name),
		WORLD_TEST(code_at_ever_new_addresses_does_not_pile_up),
		WORLD_TEST(processes_that_are_gone_are_forgotten_with_their_files),
		WORLD_TEST(a_damaged_library_costs_at_most_its_names),
		cmocka_unit_test(only_executable_lines_of_maps_count_and_paths_keep_their_spaces),
		WORLD_TEST(generated_code_of_a_process_that_has_gone_says_why_it_has_no_names),
		cmocka_unit_test(anonymous_code_that_continues_a_files_mappings_may_be_that_file),
		cmocka_unit_test(cpp_and_both_kinds_of_rust_names_are_demangled),
		cmocka_unit_test(a_name_that_doubles_again_and_again_stays_mangled),
	};

	return cmocka_run_group_tests_name("processes", tests, NULL, NULL);
}
