/* SPDX-License-Identifier: MIT */
#ifndef KTALLY_COLLECT_INTERNAL_H
#define KTALLY_COLLECT_INTERNAL_H

#include "collect.h"
#include "wire.h"

struct bpf_map;
struct bpf_program;
struct btf;
struct ktally_bpf;
struct utsname;

/* ---- plan.c: the query, as the BPF programs read it ---- */

struct plan {
	struct kt_plan wire;
	size_t action_count, insn_count;
	struct plan_action {
		const struct statement *statement;
		const struct event *event;
		int key_word[MAX_KEYS]; /* where each key starts in a row, or -1 */
	} actions[KT_MAX_ACTIONS];
	uint32_t aggregations_of[KT_MAX_PROBES]; /* a bit for each that the probe feeds */
	bool follows_switches;
};

MUST_CHECK struct error *plan_compile(const struct query *query, unsigned int full_depth,
				      struct plan *plan);

/* The action whose key a thread keeps while it is off the CPU, or NULL. */
const struct kt_action *plan_parked_action(const struct plan *plan);

/* ---- code.c ---- */

MUST_CHECK struct error *code_emit(struct plan *plan, enum kt_op op, unsigned int to,
				   int64_t value);
MUST_CHECK struct error *code_emit_expr(struct plan *plan, const struct expr *expr,
					unsigned int to);

/* Gives the cell where the value will be: a fact's own, or else the register `to`. */
MUST_CHECK struct error *code_place(struct plan *plan, const struct expr *expr, unsigned int to,
				    __u8 *cell);

/* ---- The collector ---- */

struct mapping {
	void *start;
	size_t size;
};

struct counter_reading {
	uint64_t value, enabled_ns, running_ns;
};

struct counter {
	int fd;
	uint64_t id; /* what throttling records call it */
	struct counter_reading last;
	uint64_t throttled_since_ns, throttled_ns;
};

/* The collector's side of a kt_percpu. */
struct percpu {
	unsigned int probe, cpu;
	struct kt_percpu *wire;
	uint32_t table;
	VEC(struct counter) counters;
	uint64_t firings, periods, lost[KT_PERCPU_LOSSES]; /* as of the last drain */
	int64_t unsampled; /* events counted that no sample or report has covered yet */
	bool has_guest_clock;
	uint64_t guest_clock_ns; /* its CPU's time in virtual machines since boot, when last read */
	uint64_t omitted_guest_ns; /* not yet delivered */
};

/* How far a counter that the kernel keeps has moved since `seen`, which then catches up. */
static inline uint64_t counter_advance(uint64_t *seen, const volatile __u64 *counter)
{
	uint64_t before = *seen;

	*seen = *counter;
	return *seen - before;
}

struct sideband {
	unsigned int cpu;
	bool is_for_processes;
	int fd;
	struct perf_event_mmap_page *page; /* the ring follows it */
	size_t size;
};

struct pending_symbol {
	uint64_t module;
	struct symbol symbol;
};

/* Processes have rings of their own, so that a flood of them costs no word of kernel code. */
struct process_news {
	VEC(struct sideband) rings;
	VEC(struct process_event) events;
	struct arena arena;
};

struct news {
	int epoll;
	struct ring_buffer *messages;
	VEC(struct sideband) sidebands;
	struct process_news processes;
	uint64_t unreported_ns;

	/* Read, but not yet delivered. */
	VEC(struct code_event) events;
	VEC(struct pending_symbol) symbols;
	struct arena arena;
};

struct sleeper {
	uint64_t words[KT_MAX_KEY_WORDS];
	const char *stack;
	int pid;
	uint64_t user_pc;
};

struct collector {
	const struct query *query;
	const struct log *log;
	struct collect_sink sink;
	struct plan plan;
	bool can_name;
	bool uses_classic; /* tracepoints, for system calls */
	bool is_counting, has_raised_priority;
	uint64_t stop_ns;

	struct ktally_bpf *bpf;
	struct news news;
	VEC(struct mapping) mappings;
	VEC(int) links;
	uint64_t *process_bits, *thread_bits; /* or NULL */

	VEC(struct percpu) percpus;
	char *tables;
	size_t table_size, table_count;
	uint32_t spare_table;
	cpu_list online; /* at the start */
	int hotplug;
	int64_t suspended_ns;
	uint64_t missed[KT_MAX_PROBES];
	bool announced_skips;
	bool omits_guests[KT_MAX_PROBES]; /* without having been asked to */
	long long rate_limit, first_rate_limit; /* kernel.perf_event_max_sample_rate */

	VEC(struct sleeper) sleepers;
	struct arena sleeper_texts;
	struct accounts unaggregated; /* of the probes that feed no aggregation */
	struct buffer records, record;
	size_t records_taken;
};

static inline size_t percpu_index(const struct collector *collector, const struct percpu *percpu)
{
	return (size_t)percpu->probe * collector->plan.wire.geometry.cpus + percpu->cpu;
}

/* ---- load.c: the BPF object ---- */

MUST_CHECK struct error *object_load(struct collector *collector);
void object_free(struct collector *collector);
MUST_CHECK struct error *object_map(struct collector *collector, const struct bpf_map *map,
				    void **start);
MUST_CHECK struct error *object_attach(struct collector *collector,
				       const struct bpf_program *program, const char *tracepoint);

/* Runs a service program on `cpu`, or anywhere for -1. Returns 0 or a negative errno. */
int object_call(const struct bpf_program *program, uint64_t argument, int cpu, uint32_t *result);

/* ---- hooks.c ---- */

struct bpf_program *hooks_program_of(const struct collector *collector, size_t probe);
void hooks_choose(struct collector *collector);
MUST_CHECK struct error *hooks_attach(struct collector *collector);
MUST_CHECK struct error *hooks_fire(struct collector *collector, const struct percpu *percpu);
uint64_t hooks_missed(const struct collector *collector, size_t probe);
void hooks_warn_of_skips(struct collector *collector);

/* ---- classic.c: system calls where raw tracepoints miss some ---- */

bool classic_is_better(const struct kt_plan *plan);
MUST_CHECK struct error *classic_attach(struct collector *collector,
					const struct bpf_program *program, const char *tracepoint);

/* ---- lanes.c and hotplug.c ---- */

#define CPU_FOLDER "/sys/devices/system/cpu/"

bool cpu_is_wanted(const struct collector *collector, unsigned int cpu);

MUST_CHECK struct error *percpu_choose(struct collector *collector, const char *root);
MUST_CHECK struct error *percpu_open(struct collector *collector);
void percpu_deliver_accounts(struct collector *collector, struct percpu *percpu);

MUST_CHECK struct error *hotplug_listen(struct collector *collector);
void hotplug_read(struct collector *collector);
void hotplug_check_suspend(struct collector *collector);

/* ---- rows.c, threads.c and sleepers.c ---- */

/* Fills in all of the row but its totals and times. */
void row_decode(const struct collector *collector, const struct kt_label *label, const __u64 *words,
		struct raw_row *row);
void row_deliver(const struct collector *collector, const struct kt_row *wire);
void records_keep(struct collector *collector, const void *record, size_t size);

void threads_collect_calls(struct collector *collector);
MUST_CHECK struct error *threads_settle(struct collector *collector);
size_t thread_size(const struct plan *plan);
unsigned int thread_capacity(const struct plan *plan);

bool sleepers_are_wanted(const struct collector *collector);
void sleepers_enter(struct collector *collector);
/* Fills in the row's stacks, and returns its key's words. */
const uint64_t *sleeper_describe(const struct collector *collector, uint64_t number,
				 struct raw_row *row);

/* ---- btf.c ---- */

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"

/* Writes the kernel's versions of the types in `ours`. If it cannot, libbpf must use the whole. */
bool btf_write_excerpt(const struct btf *ours, int fd);

/* ---- diagnose.c: why the kernel said no ---- */

MUST_CHECK struct error *check_requirements(void);
MUST_CHECK struct error *explain_load_failure(const struct collector *collector, int number);

/* ---- tables.c ---- */

void tables_size(struct collector *collector);
void tables_raise_priority(struct collector *collector);
void tables_restore_priority(struct collector *collector);
MUST_CHECK struct error *table_drain(struct collector *collector, struct percpu *percpu);
bool table_is_filling(const struct collector *collector, const struct percpu *percpu);

/* ---- counters.c: perf descriptors ---- */

MUST_CHECK struct error *counters_open(struct collector *collector, struct percpu *percpu);
MUST_CHECK struct error *counters_enable(const struct percpu *percpu, bool enable);
void counters_note_throttling(struct collector *collector, unsigned int cpu, uint64_t id,
			      uint64_t time_ns, bool begins);
void counters_measure(struct collector *collector, struct percpu *percpu,
		      struct accounts *accounts);
void counters_close(struct percpu *percpu);
/* The first call notes kernel.perf_event_max_sample_rate. Later ones warn if it has fallen. */
void counters_watch_rate_limit(struct collector *collector);

/* ---- guests.c and usercopy.c ---- */

void guests_plan(struct collector *collector);
/* Brings each lane's omitted_guest_ns up to date. The first call starts it from 0. */
void guests_measure(struct collector *collector);

bool usercopy_can_deadlock(const struct utsname *system);
/* Sets the plan's can_read_user, and warns if it cannot. */
void usercopy_avoid_deadlock(struct collector *collector);

/* ---- news.c, sideband.c and modules.c ---- */

MUST_CHECK struct error *news_open(struct collector *collector);
MUST_CHECK struct error *news_resume_cpu(struct collector *collector, unsigned int cpu);
struct sideband *news_sideband(const struct news *news, unsigned int cpu);
MUST_CHECK struct error *news_watch(struct collector *collector, int fd);
void news_acknowledge(struct news *news); /* so that its descriptor stops being readable */
void news_note_gap(struct news *news, uint64_t time_ns);
void news_close(struct news *news);

MUST_CHECK struct error *sideband_open(struct collector *collector, struct sideband *sideband);
/* Leaves the records from after the horizon in the ring. */
void sideband_read(struct collector *collector, struct sideband *sideband, uint64_t horizon_ns);
void sideband_close(struct sideband *sideband);

void modules_note_symbol(struct collector *collector, const struct kt_symbol_message *message,
			 size_t size);
void modules_note_change(struct collector *collector, const struct kt_module_message *message);

/* ---- process_news.c ---- */

MUST_CHECK struct error *process_news_resume_cpu(struct collector *collector, unsigned int cpu);
void process_news_note(struct process_news *news, const struct perf_event_header *record,
		       uint64_t time_ns);
void process_news_note_gap(struct process_news *news, uint64_t since_ns);
void process_news_deliver(struct collector *collector, uint64_t horizon_ns);
void process_news_close(struct process_news *news);

/* ---- filter.c ---- */

void filter_compile(const struct target *target, struct kt_filter *filter);
MUST_CHECK struct error *filter_install(struct collector *collector);
/* Whether the ids select all of a process; or else, one thread. */
bool filter_has_process(const struct collector *collector, int pid);
bool filter_has_thread(const struct collector *collector, int tid);

#endif
