// SPDX-License-Identifier: MIT
/* Saying why a debug file will not do, and what to do about it. */
#include "objects.h"

#define UBUNTU "ID=ubuntu\nID_LIKE=debian\n"
#define RHEL "ID=\"rhel\"\nID_LIKE=\"fedora\"\n"
#define CENTOS "ID=\"centos\"\nID_LIKE=\"rhel fedora\"\n"
#define ORACLE "ID=\"ol\"\nID_LIKE=\"fedora\"\n"
#define SLES "ID=\"sles\"\nID_LIKE=\"suse\"\n"

TEST(each_distribution_is_told_its_own_package)
{
	static const struct {
		const char *os_release, *release, *package;
	} cases[] = {
		{ "ID=debian\n", "6.12.43+deb13-amd64", "linux-image-6.12.43+deb13-amd64-dbg" },
		{ UBUNTU, "6.8.0-40-generic",
		  "linux-image-6.8.0-40-generic-dbgsym from Ubuntu's ddebs" },
		{ UBUNTU, "6.8.0-40-generic-64k",
		  "linux-image-6.8.0-40-generic-64k-dbgsym from Ubuntu's ddebs" },
		{ "ID=fedora\n", "6.13.8-200.fc41.x86_64",
		  "kernel-debuginfo-6.13.8-200.fc41.x86_64" },
		{ "ID=fedora\n", "6.13.8-200.fc41.x86_64+debug",
		  "kernel-debug-debuginfo-6.13.8-200.fc41.x86_64" },
		{ "ID=\"rocky\"\nID_LIKE=\"rhel centos fedora\"\n", "5.14.0-503.el9.x86_64",
		  "kernel-debuginfo-5.14.0-503.el9.x86_64" },
		{ RHEL, "5.14.0-503.el9.x86_64+rt", "kernel-rt-debuginfo-5.14.0-503.el9.x86_64" },
		{ RHEL, "5.14.0-503.el9.aarch64+64k",
		  "kernel-64k-debuginfo-5.14.0-503.el9.aarch64" },
		{ RHEL, "5.14.0-284.11.1.rt14.296.el9_2.x86_64",
		  "kernel-rt-debuginfo-5.14.0-284.11.1.rt14.296.el9_2.x86_64" },
		{ RHEL, "5.14.0-284.rt14.285.el9_2.x86_64+rt",
		  "kernel-rt-debuginfo-5.14.0-284.rt14.285.el9_2.x86_64" },
		{ CENTOS, "6.12.0-55.el10.aarch64+rt-64k-debug",
		  "kernel-rt-64k-debug-debuginfo-6.12.0-55.el10.aarch64" },
		{ ORACLE, "5.14.0-503.el9.x86_64", "kernel-debuginfo-5.14.0-503.el9.x86_64" },
		{ ORACLE, "5.15.0-300.1.el8uek.x86_64",
		  "kernel-uek-debuginfo-5.15.0-300.1.el8uek.x86_64" },
		{ ORACLE, "6.12.0-1.23.el9uek.x86_64.debug",
		  "kernel-uek-debug-debuginfo-6.12.0-1.23.el9uek.x86_64" },
		{ ORACLE, "6.12.0-1.23.el9uek.aarch64.64k",
		  "kernel-uek64k-debuginfo-6.12.0-1.23.el9uek.aarch64" },
		{ ORACLE, "6.12.0-1.23.el9uek.aarch64.64kdebug",
		  "kernel-uek64kdebug-debuginfo-6.12.0-1.23.el9uek.aarch64" },
		{ ORACLE, "6.9.0-2.el9ueknext.x86_64",
		  "kernel-ueknext-debuginfo-6.9.0-2.el9ueknext.x86_64" },
		{ SLES, "6.4.0-150600.23.7-64kb",
		  "kernel-64kb-debuginfo for 6.4.0-150600.23.7-64kb" },
		{ "ID=\"opensuse-leap\"\n", "6.4.0-150600.23.7-default",
		  "kernel-default-debuginfo for 6.4.0-150600.23.7-default" },
		{ "ID=\"opensuse-tumbleweed\"\n", "6.17.1-1-default",
		  "kernel-default-debuginfo for 6.17.1-1-default" },
		{ "ID=arch\n", "6.17.1-arch1-1", "the debug package of Linux 6.17.1-arch1-1" },
		/* A capture can hold any text. */
		{ ORACLE, ".eluek", "kernel-uek-debuginfo-.eluek" },
		{ RHEL, "6.rt+", "kernel-debuginfo-6.rt" },
	};
	struct bench *bench = *state;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO_FREE char *remedy = text_format("install %s, or ", cases[i].package);

		sandbox_write(bench->sandbox, "/etc/os-release", cases[i].os_release);
		bench_restart(bench, NULL);
		assert_contains(
			bench_search_release(bench, cases[i].release, &bench->kernel)->remedy,
			remedy);
	}
}

#define OWN MODULES "/kernel/my-demo.ko"

TEST(a_package_that_is_there_is_not_to_be_installed)
{
	static const struct {
		const char *script, *reason, *remedy;
	} cases[] = {
		{ ":", "built without -g", "install the debug package" },
		{ "put build/vmlinux boot/vmlinux-" TEST_RELEASE, "built without -g", "install" },
		{ "put build/vmlinux " DEBUG "boot/vmlinux-4.5.6", "built without -g", "install" },
		{ "pack build/vmlinux " DEBUG OWN ".zst", "build id differs", "change the debug" },
		{ "head -c 99 ko >z; put z " DEBUG OWN ".debug", "truncated", "replace it" },
		{ "put stripped " DEBUG OWN, DEBUG OWN ": stripped", "its debug package has no" },
		{ "put stripped " DEBUG "$by_id", ".debug: stripped", "its debug package has no" },
		{ "put build/vmlinux " DEBUG "boot/vmlinux-" TEST_RELEASE, "built without -g",
		  "the kernel's debug package lacks it" },
	};
	struct bench *bench = *state;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		/* Stripped thus, a module looks as if built without -g, the gravest of failures. */
		AUTO_FREE char *script =
			text_format("installed kernel/my-demo.ko\n"
				    "strip -g --keep-file-symbols -o z ko; put z " OWN "\n%s",
				    cases[i].script);
		const struct debug_search *search;

		bench_arrange(bench, &bench->module, script);
		search = bench_search(bench, &bench->module);
		assert_contains(search->reason, cases[i].reason);
		if (!text_starts(search->remedy, cases[i].remedy))
			fail_msg("after %s: %s", cases[i].script, search->remedy);
	}
}

TEST(a_file_that_will_not_do_is_skipped_with_its_reason)
{
	static const char *const cases[][2] = {
		{ "cp stripped given", "stripped" },
		{ "head -c 2000 ko >given", "truncated" },
		{ "gzip <ko | head -c 500 >given", "gzip data is truncated" },
		{ "xz <ko | head -c 500 >given", "xz data is truncated" },
		{ "zstd <ko | head -c 500 >given", "zstd data is truncated" },
		{ "echo hello >given", "not an ELF file" },
		{ ": >given", "empty" },
		{ "mkfifo given", "not a regular file" },
		{ "ln -s /dev/zero given", "not a regular file" },
		{ "ln -s /proc/self/status given", "not a regular file" },
		{ "gzip <ko >given; truncate -s 2G given", "limit of 1 GiB" },
		{ "mkfifo fifo; printf 'fifo\\0id' >link\n"
		  "objcopy --add-section .gnu_debugaltlink=link ko given",
		  "belongs in fifo" },
		{ "gcc -g -shared -nostdlib -Wl,--build-id=0x6964 -o part -x c - <<END\nint i;\nEND\n"
		  "printf 'part\\0id' >link; objcopy --add-section .gnu_debugaltlink=link part\n"
		  "objcopy --add-section .gnu_debugaltlink=link ko given",
		  "supplement of its own" },
		{ "cp ko far; objcopy --add-gnu-debuglink=far stripped near\n"
		  "objcopy --add-gnu-debuglink=near stripped given",
		  "stripped" },
		{ "yes | head -c $(wc -c <ko) >junk; objcopy --update-section .debug_info=junk ko given",
		  "DWARF" },
		{ "clang --target=s390x-linux-gnu -g -c -o given -x c /dev/null",
		  "it is for s390" },
		{ "cp -r build again; cd again; sh -e make -g -DNEW -O0; cp my-demo.ko ../given",
		  "build id differs" },
	};
	struct bench *bench = *state;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		bench_arrange(bench, &bench->module, cases[i][0]);
		assert_string_equal(bench_lines(bench, HOT_FRAME), "");
		assert_contains(bench->sandbox->messages.text, cases[i][1]);
		assert_int_equal(count_occurrences(bench->sandbox->messages.text, "\n"), 1);
	}
	assert_contains(bench->sandbox->messages.text, bench->module.build_id);
}

TEST(a_module_built_without_g_is_told_from_a_stripped_one)
{
	AUTO(debug_file_guard) struct debug_file *file = NULL;
	struct bench *bench = *state;

	sandbox_run(bench->sandbox, "cd build; sh -e make");
	assert_ok(debug_file_open(bench_path(bench, "/build/my-demo.ko"), &file));
	bench->module.build_id = debug_file_build_id(file);
	assert_contains(bench_search(bench, &bench->module)->reason, "built without -g");
	assert_contains(bench_search(bench, &bench->module)->remedy, "ccflags-y += -g");
}

TEST(a_bad_file_does_not_hide_a_good_one_nor_take_the_blame_for_other_code)
{
	struct bench *bench = *state;

	bench_arrange(bench, &bench->module,
		      "head -c 99 ko >z; put z " MODULES "/extra/my-demo.ko; cp ko given");
	assert_string_equal(bench_lines(bench, HOT_FRAME), HOT_LINES);
	assert_contains(bench->sandbox->messages.text, "extra/my-demo.ko: it is truncated");

	bench_restart(bench, "/build/my-demo.ko");
	assert_string_equal(bench_search(bench, &bench->kernel)->reason, "no debug file was found");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		BENCH_TEST(each_distribution_is_told_its_own_package),
		BENCH_TEST(a_package_that_is_there_is_not_to_be_installed),
		BENCH_TEST(a_file_that_will_not_do_is_skipped_with_its_reason),
		BENCH_TEST(a_module_built_without_g_is_told_from_a_stripped_one),
		BENCH_TEST(a_bad_file_does_not_hide_a_good_one_nor_take_the_blame_for_other_code),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
