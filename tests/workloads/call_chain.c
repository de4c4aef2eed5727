// SPDX-License-Identifier: MIT
/*
 * call_chain [stop] ACTION MS [PROGRAM ARG...]: main calls outer, outer inner, and inner spends MS
 * milliseconds on the action. Then it becomes the program. With `stop` it first stops itself.
 */
#include "workload.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Each keeps its name, its frame and its calls. */
#define STEP __attribute__((noinline, used))

static const char *action;
static long duration_ms;
static void (*loaded_code)(void);
static char block[1 << 20];

STEP static void spin(void)
{
	for (volatile int i = 0; i < 1000000; i++)
		continue;
}

#ifdef __x86_64__
void keeps_rbp(void), spoils_rbp(void);

/* The second points %rbp at what looks like a frame whose caller is `decoy`. */
__asm__(".text\n"
	".type keeps_rbp, @function\n"
	"keeps_rbp: .cfi_startproc\n"
	"sub $40, %rsp; .cfi_def_cfa_offset 48\n"
	"mov $3000000, %eax; 1: dec %eax; jnz 1b\n"
	"add $40, %rsp; .cfi_def_cfa_offset 8\n"
	"ret; .cfi_endproc; .size keeps_rbp, . - keeps_rbp\n"
	".type spoils_rbp, @function\n"
	"spoils_rbp: .cfi_startproc\n"
	"push %rbp; .cfi_def_cfa_offset 16; .cfi_offset %rbp, -16\n"
	"lea decoy+1(%rip), %rax; push %rax; .cfi_def_cfa_offset 24\n"
	"push %rbp; .cfi_def_cfa_offset 32\n"
	"mov %rsp, %rbp\n"
	"mov $3000000, %eax; 1: dec %eax; jnz 1b\n"
	"add $16, %rsp; .cfi_def_cfa_offset 16\n"
	"pop %rbp; .cfi_def_cfa_offset 8\n"
	"ret; .cfi_endproc; .size spoils_rbp, . - spoils_rbp\n"
	".type decoy, @function\n"
	"decoy: nop; ret; .size decoy, . - decoy\n");

/* A counting loop in a frame of its own, listed in the perf map unless there already is one. */
static void compile(void)
{
	static const char code[] = "\x55\x48\x89\xe5\xb8\0\0\x40\0\xff\xc8\x75\xfc\x5d\xc3";
	void *page = mmap(NULL, sizeof(code), PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char *path;
	FILE *map;

	must(page != MAP_FAILED && asprintf(&path, "/tmp/perf-%d.map", getpid()) > 0, "mmap");
	loaded_code = memcpy(page, code, sizeof(code));
	map = fopen(path, "wx");
	if (map) {
		fprintf(map, "%lx %zx compiled loop\n", (unsigned long)page, sizeof(code));
		must(!fclose(map), path);
	}
	free(path);
}
#endif

STEP static void inner(void)
{
	int zero = open("/dev/zero", O_RDONLY | O_CLOEXEC);
	struct timespec time = { duration_ms / 1000, duration_ms % 1000 * 1000000 };
	long end = cpu_time_ms() + duration_ms;

	if (!strcmp(action, "sleep")) {
		clock_nanosleep(CLOCK_MONOTONIC, 0, &time, NULL);
		end = 0;
	}
	while (cpu_time_ms() < end) {
		if (loaded_code)
			loaded_code();
		else if (!strcmp(action, "read"))
			must(read(zero, block, sizeof(block)) > 0, "read");
		else if (!strcmp(action, "clock"))
			for (int i = 0; i < 10000; i++)
				clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
		else
			spin();
	}
	close(zero);
}

STEP static void *outer(void *result)
{
	inner();
	return result;
}

static void prepare(void)
{
	void *library = strchr(action, '/') ? dlopen(action, RTLD_NOW) : NULL;

	if (library)
		loaded_code = dlsym(library, "plugin_entry");
#ifdef __x86_64__
	if (!strcmp(action, "keep"))
		loaded_code = keeps_rbp;
	if (!strcmp(action, "spoil"))
		loaded_code = spoils_rbp;
	if (!strcmp(action, "jit"))
		compile();
#endif
}

int main(int argc, char **argv)
{
	bool stops = argc > 1 && !strcmp(argv[1], "stop");
	pthread_t thread;

	if (argc < 3 + stops)
		errx(2, "usage: call_chain [stop] spin|read|sleep|clock|thread|fork|keep|spoil|jit|"
			"LIBRARY MS [PROGRAM ARG...]");
	argv += stops;
	action = argv[1];
	duration_ms = number(argv[2]);
	if (stops)
		raise(SIGSTOP);
	prepare();
	if (!strcmp(action, "fork") && fork())
		return 0;
	if (!strcmp(action, "thread"))
		must(!pthread_create(&thread, NULL, outer, NULL) && !pthread_join(thread, NULL),
		     "thread");
	else
		outer(NULL);
	if (argv[3])
		must(!execvp(argv[3], argv + 3), argv[3]);
	return 0;
}
