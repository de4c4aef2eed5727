// SPDX-License-Identifier: MIT
/* Finding debug files. */
#include "objects.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

TEST(a_module_is_found_wherever_it_is_usually_kept)
{
	static const char *const layouts[] = {
		"installed kernel/a/my-demo.ko; put ko " MODULES "/kernel/a/my-demo.ko",
		"installed a/my-demo.ko.gz; gzip <ko >z; put z " MODULES "/a/my-demo.ko.gz",
		"installed a/my-demo.ko.xz; xz <ko >z; put z " MODULES "/a/my-demo.ko.xz",
		"installed a/my-demo.ko.zst; zstd <ko >z; put z " MODULES "/a/my-demo.ko.zst",
		"installed kernel/my-demo.ko.xz; put ko " DEBUG MODULES "/kernel/my-demo.ko",
		"installed kernel/my-demo.ko.xz; put debug " DEBUG MODULES
		"/kernel/my-demo.ko.debug",
		"installed kernel/my-demo.ko.zst; put debug " DEBUG "usr/" MODULES
		"/kernel/my-demo.ko.debug",
		"installed kernel/a/my-demo.ko; put ko " MODULES "/build/a/my-demo.ko",
		"mkdir -p " MODULES "/extra; ln -s \"$PWD/ko\" " MODULES "/extra/my_demo.ko",
		"put debug " DEBUG "$by_id",
		"cp debug linked; objcopy --add-gnu-debuglink=linked stripped\n"
		"put stripped " MODULES "/updates/my-demo.ko; put linked " MODULES
		"/updates/.debug/linked",
		"cp ko given",
		"put debug given/$by_id",
		"put debug given/a/my-demo.ko-1.2.3-1.x86_64.debug",
		"pack debug given/a/my-demo.ko.debug.xz",
		"put stripped given/a/my-demo.ko; put ko given/b/c/my-demo.ko; ln -s .. given/a/loop",
	};
	struct bench *bench = *state;

	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++) {
		bench_arrange(bench, &bench->module, layouts[i]);
		if (strcmp(bench_lines(bench, HOT_FRAME), HOT_LINES) != 0 ||
		    bench->sandbox->messages.len)
			fail_msg("after %s: %s", layouts[i],
				 buffer_text(&bench->sandbox->messages));
	}
}

TEST(the_kernel_is_found_where_each_distribution_keeps_it)
{
	static const char *const layouts[] = {
		"put build/vmlinux " DEBUG "boot/vmlinux-" TEST_RELEASE,
		"put build/vmlinux " DEBUG MODULES "/vmlinux",
		"put build/vmlinux " DEBUG MODULES "/vmlinux.debug",
		"put build/vmlinux " MODULES "/build/vmlinux",
		"put build/vmlinux " DEBUG "$by_id",
		"pack build/vmlinux boot/vmlinux-" TEST_RELEASE ".gz",
		"pack build/vmlinux " MODULES "/vmlinux.xz",
		"pack build/vmlinux given/a/vmlinux.zst",
	};
	struct bench *bench = *state;

	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++) {
		bench_arrange(bench, &bench->kernel, layouts[i]);
		assert_non_null(bench_search(bench, &bench->kernel)->file);
	}
}

/* What each package holds, without the links in .build-id that only some have. */
static const struct layout {
	const char *release, *installed;
	const char *module, *kernel; /* under /usr/lib/debug; $R is the release */
} packaged_layouts[] = {
	/* Debian */
	{ "6.12.43+deb13-amd64", ".ko.xz", "lib/modules/$R/$M.ko", "boot/vmlinux-$R" },
	/* Ubuntu 22.04 and 24.04 */
	{ "5.15.0-91-generic", ".ko", "lib/modules/$R/$M.ko", "boot/vmlinux-$R" },
	{ "6.8.0-40-generic", ".ko.zst", "lib/modules/$R/$M.ko.zst", "boot/vmlinux-$R" },
	/* Fedora, RHEL and UEK */
	{ "6.13.8-200.fc41.x86_64", ".ko.xz", "lib/modules/$R/$M.ko.debug",
	  "lib/modules/$R/vmlinux" },
	{ "5.14.0-503.el9.aarch64+64k-debug", ".ko.xz", "lib/modules/$R/$M.ko.debug",
	  "lib/modules/$R/vmlinux" },
	{ "6.12.0-1.23.3.el9uek.aarch64.64k", ".ko.xz", "lib/modules/$R/$M.ko.debug",
	  "lib/modules/$R/vmlinux" },
	/* SUSE 15 and Tumbleweed */
	{ "6.4.0-150600.23.7-default", ".ko.zst", "lib/modules/$R/$M.ko.debug",
	  "boot/vmlinux-$R.debug" },
	{ "6.17.1-1-default", ".ko.zst", "usr/lib/modules/$R/$M.ko.debug",
	  "usr/lib/modules/$R/vmlinux.debug" },
	/* rpm's own way to name debug files */
	{ "6.4.0-2-default", ".ko.zst", "lib/modules/$R/$M.ko-6.4.0-2.1.x86_64.debug",
	  "boot/vmlinux-$R-6.4.0-2.1.x86_64.debug" },
	{ "6.4.0-3-default", ".ko.zst", "usr/lib/modules/$R/$M.ko-6.4.0-3.1.x86_64.debug",
	  "usr/lib/modules/$R/vmlinux-6.4.0-3.1.x86_64.debug" },
	/* Packed by their owner */
	{ "6.1.0", ".ko", "lib/modules/$R/$M.ko.debug.xz", "lib/modules/$R/vmlinux.xz" },
	{ "6.2.0", ".ko.xz", "usr/lib/modules/$R/$M.ko.gz", "boot/vmlinux-$R.debug.zst" },
};

static void install_layout(struct bench *bench, const struct layout *layout)
{
	AUTO_FREE char *script =
		text_format("R=%s M=kernel/a/my-demo E=%s\n"
			    "pack stripped lib/modules/$R/$M$E\n"
			    "echo $M$E: >lib/modules/$R/modules.dep\n"
			    "pack ko " DEBUG "%s; pack build/vmlinux " DEBUG "%s",
			    layout->release, layout->installed, layout->module, layout->kernel);

	bench_arrange(bench, &bench->module, script);
}

TEST(each_distributions_debug_package_is_found)
{
	struct bench *bench = *state;

	for (size_t i = 0; i < ARRAY_SIZE(packaged_layouts); i++) {
		const struct layout *layout = &packaged_layouts[i];

		install_layout(bench, layout);
		if (!bench_search_release(bench, layout->release, &bench->module)->file)
			fail_msg("%s: missed %s", layout->release, layout->module);
		if (!bench_search_release(bench, layout->release, &bench->kernel)->file)
			fail_msg("%s: missed %s", layout->release, layout->kernel);
	}
}

TEST(a_place_without_a_file_is_one_attempt_whatever_lies_beside_it)
{
	static const char *const places[] = {
		"/" MODULES "/kernel/my-demo.ko.zst",
		"/" DEBUG MODULES "/kernel/my-demo.ko",
		"/" DEBUG "usr/" MODULES "/kernel/my-demo.ko",
		"/" MODULES "/build/my-demo.ko",
	};
	struct bench *bench = *state;
	const struct debug_search *search;

	bench_arrange(bench, &bench->module,
		      "installed kernel/my-demo.ko.zst\n"
		      "for end in .sig .debug.old -old.debug -1 2 .zst.zst; do\n"
		      "put ko " DEBUG MODULES "/kernel/my-demo.ko$end; done\n"
		      "for end in 2 -rt -rt.debug .1; do\n"
		      "put build/vmlinux boot/vmlinux-" TEST_RELEASE "$end; done");
	search = bench_search(bench, &bench->module);
	/* The last two are the build id and the current folder. */
	assert_int_equal(search->attempts.len, ARRAY_SIZE(places) + 2);
	for (size_t i = 0; i < ARRAY_SIZE(places); i++)
		assert_string_equal(search->attempts.at[i].path, bench_path(bench, places[i]));
	assert_string_equal(search->reason, "no debug file was found");
	assert_string_equal(bench_search(bench, &bench->kernel)->reason, "no debug file was found");
}

TEST(what_dwz_moved_out_is_found_by_name_or_by_build_id)
{
	static const char *const layouts[] = {
		"put part " DEBUG ".dwz/part",
		"put part " DEBUG ".build-id/${own%\"${own#??}\"}/${own#??}.debug",
		"put part given/.dwz/part",
		"put part given/" DEBUG ".dwz/part",
		"put part served/buildid/$own/debuginfo",
	};
	struct bench *bench = *state;
	AUTO_FREE char *url = text_format("file://%s/served", bench->sandbox->root);
	struct frame hot = { .image = &bench->kernel, .function = "hot", .offset = 32 };

	setenv("DEBUGINFOD_URLS", url, 1);
	setenv("DEBUGINFOD_CACHE_PATH", bench_path(bench, "/cache"), 1);
	sandbox_run(bench->sandbox, "cp build/vmlinux one; cp one two\n"
				    "dwz -m part -M /" DEBUG ".dwz/part one two");
	bench_arrange(bench, &bench->kernel, "put one given/vmlinux");
	assert_string_equal(bench_lines(bench, hot), "");

	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++) {
		AUTO_FREE char *script =
			text_format("own=$(readelf -n part | sed -n 's/.*Build ID: //p')\n"
				    "put one given/vmlinux; %s",
				    layouts[i]);

		bench->options.uses_debuginfod = strstr(script, "served");
		bench_arrange(bench, &bench->kernel, script);
		if (strcmp(bench_lines(bench, hot), HOT_LINES) != 0)
			fail_msg("after %s: %s", layouts[i],
				 buffer_text(&bench->sandbox->messages));
	}
}

/* The sandbox stands for a container's root, in which the library is /app/lib.so. */
TEST(a_mapped_program_finds_its_debug_file_under_its_own_root)
{
	static const struct {
		const char *script;
		bool is_named;
	} cases[] = {
		{ "cp whole app/lib.debug", true },
		{ "cp whole app/.debug/lib.debug", true },
		{ "cp whole " DEBUG "app/lib.debug", true },
		{ "cp whole " DEBUG ".build-id/ab/cdef01.debug", true },
		{ "mkfifo app/lib.debug; cp whole app/.debug/lib.debug", true },
		{ "cp app/lib.so app/lib.debug; cp whole app/.debug/lib.debug", true },
		{ "cp other app/lib.debug", false },
		{ "gzip <whole >app/lib.debug", false },
	};
	struct bench *bench = *state;

	sandbox_run(bench->sandbox,
		    "echo 'static int hidden(void) { return 1; }' >lib.c\n"
		    "link() { cc -shared -nostdlib -Wl,-Ttext=0x5000,--build-id=$1 -o $2 lib.c; }\n"
		    "link 0xabcdef01 whole; link 0xabcdef02 other; cp whole lib.debug\n"
		    "objcopy --strip-all --add-gnu-debuglink=lib.debug whole lib.so");
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO_CLOSE int fd = open(bench_path(bench, "/lib.so"), O_RDONLY | O_CLOEXEC);
		const struct symbol *symbol;
		struct program *program;

		sandbox_run(bench->sandbox,
			    "rm -rf app usr; mkdir -p app/.debug " DEBUG "app " DEBUG
			    ".build-id/ab\n"
			    "cp lib.so app; %s",
			    cases[i].script);
		program = program_open(fd, "/app/lib.so", bench->sandbox->root);
		symbol = program_symbol(program, 0x5000);
		assert_string_equal(symbol ? symbol->name : "", cases[i].is_named ? "hidden" : "");
		program_free(program);
	}
}

TEST(debuginfod_is_asked_only_on_request)
{
	struct bench *bench = *state;
	AUTO_FREE char *url = text_format("file://%s/served", bench->sandbox->root);

	setenv("DEBUGINFOD_URLS", url, 1);
	setenv("DEBUGINFOD_CACHE_PATH", bench_path(bench, "/cache"), 1);
	bench_arrange(bench, &bench->module, "put ko served/buildid/$id/debuginfo");
	assert_string_equal(bench_lines(bench, HOT_FRAME), "");
	assert_int_not_equal(access(bench_path(bench, "/cache"), F_OK), 0);

	bench->options.uses_debuginfod = true;
	bench_restart(bench, NULL);
	if (!*bench_lines(bench, HOT_FRAME) &&
	    strstr(bench->sandbox->messages.text, "cannot load")) {
		print_message("libdebuginfod is not installed\n");
		skip();
	}
	assert_string_equal(bench_lines(bench, HOT_FRAME), HOT_LINES);
	assert_contains(bench_search(bench, &bench->kernel)->reason, "no server has build id");

	unsetenv("DEBUGINFOD_URLS");
	bench_restart(bench, NULL);
	assert_contains(bench_search(bench, &bench->kernel)->reason, "DEBUGINFOD_URLS");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		BENCH_TEST(a_module_is_found_wherever_it_is_usually_kept),
		BENCH_TEST(the_kernel_is_found_where_each_distribution_keeps_it),
		BENCH_TEST(each_distributions_debug_package_is_found),
		BENCH_TEST(a_place_without_a_file_is_one_attempt_whatever_lies_beside_it),
		BENCH_TEST(what_dwz_moved_out_is_found_by_name_or_by_build_id),
		BENCH_TEST(a_mapped_program_finds_its_debug_file_under_its_own_root),
		BENCH_TEST(debuginfod_is_asked_only_on_request),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
