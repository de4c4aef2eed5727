// SPDX-License-Identifier: MIT
/*
 * Makes each hook's own copy of its program, and loads the copies. Most of a run's start-up is the
 * kernel's verifier, so they are loaded side by side.
 */
#include "internal.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "ktally.skel.h"

#define MOST_HELPERS 7
#define WORTH_A_THREAD 200 /* instructions */
#define LOG_SIZE (16 << 20)

struct copy {
	struct hook *hook;
	struct bpf_insn *insns;
	size_t count;
	struct bpf_prog_load_opts options;
	struct pruned records;
};

/* libbpf's callbacks belong to the process, and not to one object. */
static struct {
	struct collector *collector;
	VEC(struct copy) copies;
	size_t next; /* the first that no thread has taken */
} loading;

static void specialize(struct copy *copy)
{
	const struct ktally_bpf *bpf = loading.collector->bpf;
	const struct hook *hook = copy->hook;
	AUTO_FREE typeof(*bpf->rodata) *data = mem_resize(NULL, 1, sizeof(*data));
	struct constants constants = { bpf_map__fd(bpf->maps.rodata), (const char *)data,
				       sizeof(*data) };
	size_t count = bpf_program__insn_cnt(hook->program);
	struct bpf_insn *insns = mem_resize(NULL, count, sizeof(*insns));

	*data = *bpf->rodata;
	plan_narrow(&loading.collector->plan, hook->probe, &data->plan);
	memcpy(insns, bpf_program__insns(hook->program), count * sizeof(*insns));
	for (size_t i = 0; i < count; i++) {
		if (insns[i].code == (BPF_ALU64 | BPF_MOV) && insns[i].imm == KT_THIS_PROBE)
			insns[i].imm = (int)hook->probe;
		if (insns[i].code == (BPF_ALU64 | BPF_MOV) && insns[i].imm == KT_THIS_SITE)
			insns[i].imm = (int)hook->site;
	}
	copy->count = prune_program(&constants, insns, count, &copy->options, &copy->records);
	copy->insns = mem_resize(insns, copy->count, sizeof(*insns));
}

static bool is_verbose(void)
{
	return loading.collector->log && loading.collector->log->level >= LOG_DETAIL;
}

/* libbpf calls this with a program relocated and ready, and then insists on loading something. */
static int make_copies(struct bpf_program *program, struct bpf_prog_load_opts *given, long unused)
{
	struct bpf_insn nothing[] = { { .code = BPF_ALU64 | BPF_MOV },
				      { .code = BPF_JMP | BPF_EXIT } };
	/* Source lines slow the verifier, and serve only its log. */
	LIBBPF_OPTS(bpf_prog_load_opts, options, .prog_btf_fd = given->prog_btf_fd,
		    .expected_attach_type = given->expected_attach_type,
		    .func_info = given->func_info, .func_info_cnt = given->func_info_cnt,
		    .func_info_rec_size = given->func_info_rec_size, .line_info = given->line_info,
		    .line_info_cnt = is_verbose() ? given->line_info_cnt : 0,
		    .line_info_rec_size = given->line_info_rec_size);

	vec_for_each(hook, &loading.collector->hooks) {
		if (hook->program == program)
			specialize(vec_push(&loading.copies,
					    (struct copy){ hook, .options = options }));
	}
	given->func_info_cnt = given->line_info_cnt = 0;
	return bpf_program__set_insns(program, nothing, ARRAY_SIZE(nothing));
}

bool programs_register(void)
{
	LIBBPF_OPTS(libbpf_prog_handler_opts, hook, .prog_prepare_load_fn = make_copies);

	return libbpf_register_prog_handler("perf_event", BPF_PROG_TYPE_PERF_EVENT, 0, &hook) > 0 &&
	       libbpf_register_prog_handler("kprobe", BPF_PROG_TYPE_KPROBE, 0, &hook) > 0 &&
	       libbpf_register_prog_handler("kprobe.multi", BPF_PROG_TYPE_KPROBE,
					    BPF_TRACE_KPROBE_MULTI, &hook) > 0 &&
	       libbpf_register_prog_handler("raw_tp", BPF_PROG_TYPE_RAW_TRACEPOINT, 0, &hook) > 0 &&
	       libbpf_register_prog_handler("tracepoint", BPF_PROG_TYPE_TRACEPOINT, 0, &hook) > 0;
}

static int load(struct copy *copy)
{
	const struct bpf_program *program = copy->hook->program;

	return bpf_prog_load(bpf_program__type(program), bpf_program__name(program),
			     PROGRAM_LICENSE, copy->insns, copy->count, &copy->options);
}

static void *load_the_rest(void *unused)
{
	size_t i;

	while ((i = __atomic_fetch_add(&loading.next, 1, __ATOMIC_RELAXED)) < loading.copies.len)
		loading.copies.at[i].hook->copy = load(&loading.copies.at[i]);
	return NULL;
}

static int longest_first(const void *a, const void *b)
{
	return COMPARE(((const struct copy *)b)->count, ((const struct copy *)a)->count);
}

/* A thread that cannot be made only leaves more for the others. */
static void load_side_by_side(void)
{
	pthread_t helpers[MOST_HELPERS];
	size_t count = 0;
	cpu_set_t cpus = {};

	sched_getaffinity(0, sizeof(cpus), &cpus);
	qsort(loading.copies.at, loading.copies.len, sizeof(struct copy), longest_first);
	while (count < MOST_HELPERS &&
	       count + 1 < MIN(loading.copies.len, (size_t)CPU_COUNT(&cpus)) &&
	       loading.copies.at[count + 1].count >= WORTH_A_THREAD &&
	       !pthread_create(&helpers[count], NULL, load_the_rest, NULL))
		count++;
	load_the_rest(NULL);
	while (count)
		pthread_join(helpers[--count], NULL);
}

static void log_refusal(struct copy *copy)
{
	AUTO_FREE char *text = mem_zeroed(LOG_SIZE, 1);
	AUTO_CLOSE int again = -1;

	copy->options.log_buf = text;
	copy->options.log_size = LOG_SIZE;
	copy->options.log_level = 1;
	again = load(copy);
	log_say(loading.collector->log, LOG_DETAIL, "the kernel refused the program %s",
		bpf_program__name(copy->hook->program));
	for (char *rest = text; again < 0 && rest && *rest;)
		log_say(loading.collector->log, LOG_DETAIL, "%s", strsep(&rest, "\n"));
}

int programs_load(struct collector *collector)
{
	int failure;

	loading = (typeof(loading)){ .collector = collector };
	failure = ktally_bpf__load(collector->bpf);
	if (!failure)
		load_side_by_side();
	vec_for_each(copy, &loading.copies) {
		if (!failure && copy->hook->copy < 0 && is_verbose())
			log_refusal(copy);
		failure = failure ?: MIN(copy->hook->copy, 0);
		free(copy->insns);
		buffer_release(&copy->records.functions);
		buffer_release(&copy->records.lines);
	}
	vec_release(&loading.copies);
	return failure;
}

int program_fd(const struct collector *collector, const struct bpf_program *program)
{
	int fd = -1;

	vec_for_each(hook, &collector->hooks)
		fd = hook->program == program ? hook->copy : fd;
	return fd;
}
