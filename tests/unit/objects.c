// SPDX-License-Identifier: MIT
#include "objects.h"

#include <spawn.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

static const char header_source[] = "static inline __attribute__((always_inline)) void mix(void)\n"
				    "{\n"
				    "	__asm__ volatile(\".fill 64, 1, 0\");\n"
				    "}\n";

static const char main_source[] = "#include <linux/mix.h>\n"
				  "#define IN(name) __attribute__((section(name)))\n"
				  "void die(void) __attribute__((noreturn, noinline));\n"
				  "void die(void) { for (;;); }\n"
				  "void hot(void) { mix(); }\n"
				  "IN(\".text.unlikely\") void rare(void) { mix(); }\n"
				  "IN(\".init.text\") void init(void) { mix(); }\n"
				  "void fatal(void) {\n"
				  "	die(); }\n"
				  "void after_fatal(void) { mix(); }\n"
				  "struct for_dwz { long a, b, c, d, e, f, g, h; } *shared;\n";

/* Two functions that have namesakes: "twin" of another size, and "same" of the same. */
static const char namesake_source[] =
	"#define KEPT static __attribute__((used))\n"
	"#line 1\n"
	"KEPT void same(void) { __asm__ volatile(\".fill 32, 1, 0\"); } "
	"KEPT void twin(void) { __asm__ volatile(\".fill \" SIZE \", 1, 0\"); }\n";

static const char build_script[] =
	"cc \"$@\" -O1 -I../kernel/include -c ../driver/main.c ../driver/one.c ../driver/sub/two.c\n"
	"ld -r --build-id -o my-demo.ko main.o one.o two.o\n"
	"ld --build-id -e hot -Ttext=0xffffffff81000000 -o vmlinux main.o one.o two.o\n";

void sandbox_run(const struct sandbox *sandbox, const char *format, ...)
{
	AUTO_BUFFER struct buffer script = {};
	va_list args;
	int status;
	pid_t pid;

	buffer_puts(&script, "cd \"$0\"\n");
	va_start(args, format);
	buffer_vprintf(&script, format, args);
	va_end(args);
	assert_int_equal(posix_spawnp(&pid, "sh", NULL, NULL,
				      (char *[]){ "sh", "-ec", script.text, sandbox->root, NULL },
				      environ),
			 0);
	assert_int_equal(waitpid(pid, &status, 0), pid);
	assert_int_equal(status, 0);
}

const char *bench_path(struct bench *bench, const char *path)
{
	AUTO_FREE char *full = text_format("%s%s", bench->sandbox->root, path);

	return arena_text(&bench->arena, full, strlen(full));
}

static struct image image_of(struct bench *bench, enum image_kind kind, const char *name,
			     const char *path)
{
	AUTO(debug_file_guard) struct debug_file *file = NULL;

	assert_ok(debug_file_open(bench_path(bench, path), &file));
	assert_non_null(debug_file_build_id(file));
	return (struct image){ kind, name,
			       .build_id =
				       profile_text(bench->profile, debug_file_build_id(file)) };
}

int bench_setup(void **state)
{
	AUTO_FREE char *one = text_format("#define SIZE \"32\"\n%s", namesake_source);
	AUTO_FREE char *two = text_format("#define SIZE \"128\"\n%s", namesake_source);
	struct bench *bench = NEW(struct bench);
	struct utsname system;

	sandbox_setup(state);
	bench->sandbox = *state;
	*state = bench;
	sandbox_write(bench->sandbox, "/kernel/include/linux/mix.h", header_source);
	sandbox_write(bench->sandbox, "/driver/main.c", main_source);
	sandbox_write(bench->sandbox, "/driver/one.c", one);
	sandbox_write(bench->sandbox, "/driver/sub/two.c", two);
	sandbox_write(bench->sandbox, "/build/make", build_script);
	sandbox_run(bench->sandbox, "cd build; sh -e make -g");

	uname(&system);
	bench->profile = profile_new(
		&(struct origin){ .kernel = TEST_RELEASE, .architecture = system.machine });
	bench->module = image_of(bench, IMAGE_MODULE, "my_demo", "/build/my-demo.ko");
	bench->kernel = image_of(bench, IMAGE_KERNEL, "vmlinux", "/build/vmlinux");
	bench->options = (struct debuginfo_options){ .root = bench->sandbox->root,
						     .log = &bench->sandbox->log };
	bench->sandbox->log.level = LOG_NOTICE;
	bench_restart(bench, "/build");
	return 0;
}

int bench_teardown(void **state)
{
	struct bench *bench = *state;

	debuginfo_free(bench->debuginfo);
	profile_free(bench->profile);
	vec_release(&bench->options.paths);
	vec_release(&bench->chain);
	buffer_release(&bench->text);
	arena_release(&bench->arena);
	*state = bench->sandbox;
	free(bench);
	return sandbox_teardown(state);
}

void bench_restart(struct bench *bench, const char *given)
{
	debuginfo_free(TAKE(bench->debuginfo));
	buffer_truncate(&bench->sandbox->messages, 0);
	bench->options.paths.len = 0;
	if (given)
		vec_push(&bench->options.paths, bench_path(bench, given));
	assert_ok(debuginfo_new(&bench->options, &bench->debuginfo));
}

#define HELPERS                                                                                 \
	"rm -rf lib usr boot given; cp build/my-demo.ko ko\n"                                   \
	"strip -g -o stripped ko; objcopy --only-keep-debug ko debug\n"                         \
	"put() { mkdir -p \"${2%%/*}\"; cp \"$1\" \"$2\"; }\n"                                  \
	"pack() { put $1 $2; case $2 in *.gz) gzip;; *.xz) xz;; *.zst) zstd;; *) cat;;\n"       \
	"esac <$1 >$2; }\n"                                                                     \
	"installed() { printf 'kernel/my.ko:\\n%%s: kernel/my.ko\\n' $1 >dep; put dep " MODULES \
	"/modules.dep; }\n"                                                                     \
	"id=%s; by_id=.build-id/${id%%\"${id#??}\"}/${id#??}.debug\n"

void bench_arrange(struct bench *bench, const struct image *image, const char *script)
{
	sandbox_run(bench->sandbox, HELPERS "%s", image->build_id, script);
	bench_restart(bench, access(bench_path(bench, "/given"), F_OK) ? NULL : "/given");
}

const struct debug_search *bench_search(struct bench *bench, const struct image *image)
{
	return debuginfo_search(bench->debuginfo, &bench->profile->origin, image);
}

const struct debug_search *bench_search_release(struct bench *bench, const char *release,
						const struct image *image)
{
	return debuginfo_search(bench->debuginfo, &(struct origin){ .kernel = release }, image);
}

const char *bench_format_chain(struct bench *bench)
{
	buffer_truncate(&bench->text, 0);
	vec_for_each(place, &bench->chain)
		buffer_printf(&bench->text, "%s%s %s:%u", bench->text.len ? ", " : "",
			      place->function ?: "?", place->file ?: "?", place->line);
	return buffer_text(&bench->text);
}

const char *bench_lines(struct bench *bench, struct frame frame)
{
	frame.flags |= FRAME_HAS_OFFSET;
	frame.image = frame.image ?: &bench->module;
	debuginfo_lines(bench->debuginfo, bench->profile, profile_frame(bench->profile, &frame),
			&bench->chain);
	return bench_format_chain(bench);
}
