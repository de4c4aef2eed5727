// SPDX-License-Identifier: MIT
/* Finding debug files, and saying why one will not do. */
#include "objects.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#define MODULES "lib/modules/" TEST_RELEASE
#define DEBUG "usr/lib/debug/"
/*
 * `put FILE PATH` copies a file, and `pack` also packs it as PATH's ending says. `installed PATH` is
 * depmod's word for where the module is.
 */
#define HELPERS                                                                                 \
	"rm -rf lib usr boot given; cp build/my-demo.ko ko\n"                                   \
	"strip -g -o stripped ko; objcopy --only-keep-debug ko debug\n"                         \
	"put() { mkdir -p \"${2%%/*}\"; cp \"$1\" \"$2\"; }\n"                                  \
	"pack() { put $1 $2; case $2 in *.gz) gzip;; *.xz) xz;; *.zst) zstd;; *) cat;;\n"       \
	"esac <$1 >$2; }\n"                                                                     \
	"installed() { printf 'kernel/my.ko:\\n%%s: kernel/my.ko\\n' $1 >dep; put dep " MODULES \
	"/modules.dep; }\n"                                                                     \
	"id=%s; by_id=.build-id/${id%%\"${id#??}\"}/${id#??}.debug\n"

static void arrange(struct bench *bench, const struct image *image, const char *script)
{
	sandbox_run(bench->sandbox, HELPERS "%s", image->build_id, script);
	bench_restart(bench, access(bench_path(bench, "/given"), F_OK) ? NULL : "/given");
}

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
		arrange(bench, &bench->module, layouts[i]);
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
		arrange(bench, &bench->kernel, layouts[i]);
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

	arrange(bench, &bench->module, script);
}

static const struct debug_search *search_release(struct bench *bench, const char *release,
						 const struct image *image)
{
	return debuginfo_search(bench->debuginfo, &(struct origin){ .kernel = release }, image);
}

TEST(each_distributions_debug_package_is_found)
{
	struct bench *bench = *state;

	for (size_t i = 0; i < ARRAY_SIZE(packaged_layouts); i++) {
		const struct layout *layout = &packaged_layouts[i];

		install_layout(bench, layout);
		if (!search_release(bench, layout->release, &bench->module)->file)
			fail_msg("%s: missed %s", layout->release, layout->module);
		if (!search_release(bench, layout->release, &bench->kernel)->file)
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

	arrange(bench, &bench->module,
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
	arrange(bench, &bench->kernel, "put one given/vmlinux");
	assert_string_equal(bench_lines(bench, hot), "");

	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++) {
		AUTO_FREE char *script =
			text_format("own=$(readelf -n part | sed -n 's/.*Build ID: //p')\n"
				    "put one given/vmlinux; %s",
				    layouts[i]);

		bench->options.uses_debuginfod = strstr(script, "served");
		arrange(bench, &bench->kernel, script);
		if (strcmp(bench_lines(bench, hot), HOT_LINES) != 0)
			fail_msg("after %s: %s", layouts[i],
				 buffer_text(&bench->sandbox->messages));
	}
}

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
		assert_contains(search_release(bench, cases[i].release, &bench->kernel)->remedy,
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

		arrange(bench, &bench->module, script);
		search = bench_search(bench, &bench->module);
		assert_contains(search->reason, cases[i].reason);
		if (!text_starts(search->remedy, cases[i].remedy))
			fail_msg("after %s: %s", cases[i].script, search->remedy);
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
		AUTO(debug_file_guard) struct debug_file *file = NULL;
		const struct symbol *symbol;

		sandbox_run(bench->sandbox,
			    "rm -rf app usr; mkdir -p app/.debug " DEBUG "app " DEBUG
			    ".build-id/ab\n"
			    "cp lib.so app; %s",
			    cases[i].script);
		file = program_open(fd, "/app/lib.so", bench->sandbox->root);
		symbol = program_symbol(file, 0x5000);
		assert_string_equal(symbol ? symbol->name : "", cases[i].is_named ? "hidden" : "");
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
		arrange(bench, &bench->module, cases[i][0]);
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

	arrange(bench, &bench->module,
		"head -c 99 ko >z; put z " MODULES "/extra/my-demo.ko; cp ko given");
	assert_string_equal(bench_lines(bench, HOT_FRAME), HOT_LINES);
	assert_contains(bench->sandbox->messages.text, "extra/my-demo.ko: it is truncated");

	bench_restart(bench, "/build/my-demo.ko");
	assert_string_equal(bench_search(bench, &bench->kernel)->reason, "no debug file was found");
}

TEST(a_module_keeps_its_lines_when_its_file_is_overwritten)
{
	struct bench *bench = *state;

	assert_non_null(bench_search(bench, &bench->module)->file);
	sandbox_run(bench->sandbox, ": >build/my-demo.ko");
	assert_string_equal(bench_lines(bench, HOT_FRAME), HOT_LINES);
}

TEST(another_users_file_of_any_size_cannot_change_once_it_is_open)
{
	struct bench *bench = *state;

	if (geteuid()) {
		print_message("only root can give a file away\n");
		skip();
	}
	sandbox_run(bench->sandbox, "truncate -s 33M build/vmlinux; chown 1234 build/vmlinux");
	bench_restart(bench, "/build/vmlinux");
	assert_non_null(bench_search(bench, &bench->kernel)->file);
	sandbox_run(bench->sandbox, ": >build/vmlinux");
	assert_string_equal(bench_lines(bench, (struct frame){ .image = &bench->kernel,
							       .function = "hot",
							       .offset = 32 }),
			    HOT_LINES);
}

TEST(no_damage_to_a_file_causes_a_crash)
{
	AUTO_BUFFER struct buffer whole = {};
	struct bench *bench = *state;
	size_t with_lines = 0, rounds = 600;
	uint64_t seed = 3;

	for (size_t round = 0; round < rounds; round++) {
		struct frame frame = HOT_FRAME;
		FILE *file = fopen(bench_path(bench, "/given"), "w");

		frame.image = round % 2 ? &bench->kernel : &bench->module;
		assert_ok(file_read(
			bench_path(bench, round % 2 ? "/build/vmlinux" : "/build/my-demo.ko"),
			1 << 24, &whole));
		for (int i = 0; i < 12; i++)
			whole.text[whole.len - 1 - random_next(&seed) % MIN(whole.len, 8000)] =
				(char)random_next(&seed);
		fwrite(whole.text, 1, whole.len, file);
		fclose(file);
		bench_restart(bench, "/given");
		if (*bench_lines(bench, frame))
			with_lines++;
		else
			assert_contains(bench->sandbox->messages.text, "no lines for");
	}
	assert_in_range(with_lines, 1, rounds - 1);
}

TEST(debuginfod_is_asked_only_on_request)
{
	struct bench *bench = *state;
	AUTO_FREE char *url = text_format("file://%s/served", bench->sandbox->root);

	setenv("DEBUGINFOD_URLS", url, 1);
	setenv("DEBUGINFOD_CACHE_PATH", bench_path(bench, "/cache"), 1);
	arrange(bench, &bench->module, "put ko served/buildid/$id/debuginfo");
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
		BENCH_TEST(each_distribution_is_told_its_own_package),
		BENCH_TEST(a_package_that_is_there_is_not_to_be_installed),
		BENCH_TEST(a_mapped_program_finds_its_debug_file_under_its_own_root),
		BENCH_TEST(a_file_that_will_not_do_is_skipped_with_its_reason),
		BENCH_TEST(a_module_built_without_g_is_told_from_a_stripped_one),
		BENCH_TEST(a_bad_file_does_not_hide_a_good_one_nor_take_the_blame_for_other_code),
		BENCH_TEST(a_module_keeps_its_lines_when_its_file_is_overwritten),
		BENCH_TEST(another_users_file_of_any_size_cannot_change_once_it_is_open),
		BENCH_TEST(no_damage_to_a_file_causes_a_crash),
		BENCH_TEST(debuginfod_is_asked_only_on_request),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
