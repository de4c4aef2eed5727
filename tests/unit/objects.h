/* SPDX-License-Identifier: MIT */
/* Real ELF files for the tests of debug files, built in a sandbox by the system's compiler. */
#ifndef KTALLY_TESTS_OBJECTS_H
#define KTALLY_TESTS_OBJECTS_H

#include "debuginfo.h"
#include "support.h"

#define TEST_RELEASE "1.2.3-default"
#define MODULES "lib/modules/" TEST_RELEASE
#define DEBUG "usr/lib/debug/"
#define HOT_LINES "mix include/linux/mix.h:3, hot main.c:5"
#define HOT_FRAME ((struct frame){ .function = "hot", .offset = 32 })

/* Runs a shell script in the sandbox's root. It must succeed. */
void sandbox_run(const struct sandbox *sandbox, const char *format, ...) PRINTF_LIKE(2);

/* The sandbox has /build/my-demo.ko and /build/vmlinux, made from the same sources. */
struct bench {
	struct sandbox *sandbox;
	struct debuginfo_options options;
	struct debuginfo *debuginfo;
	struct profile *profile;
	struct image module, kernel;
	source_chain chain;
	struct buffer text;
	struct arena arena;
};

#define BENCH_TEST(name) cmocka_unit_test_setup_teardown(name, bench_setup, bench_teardown)
int bench_setup(void **state);
int bench_teardown(void **state);
const char *bench_path(struct bench *bench, const char *path);
/* Forgets all searches and messages. `given` is a path in the sandbox for --debuginfo, or NULL. */
void bench_restart(struct bench *bench, const char *given);
/*
 * Clears the sandbox of debug files, runs a script that lays out others, and restarts. The script
 * has the module as `ko`, `stripped` and `debug`, and the image's build id as $id and $by_id.
 * `put FILE PATH` copies a file, and `pack` also packs it as PATH's ending says. `installed PATH` is
 * depmod's word for where the module is.
 */
void bench_arrange(struct bench *bench, const struct image *image, const char *script);
const struct debug_search *bench_search(struct bench *bench, const struct image *image);
const struct debug_search *bench_search_release(struct bench *bench, const char *release,
						const struct image *image);
/* "mix include/linux/mix.h:3, hot main.c:5", or "". */
const char *bench_format_chain(struct bench *bench);
const char *bench_lines(struct bench *bench, struct frame frame);

#endif
