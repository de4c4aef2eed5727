/* SPDX-License-Identifier: MIT */
#ifndef KTALLY_COLLECT_INTERNAL_H
#define KTALLY_COLLECT_INTERNAL_H

#include "collect.h"
#include "wire.h"

struct bpf_map;
struct bpf_insn;
struct bpf_prog_load_opts;
struct bpf_program;
struct btf;
struct ktally_bpf;
struct utsname;

#define CPU_FOLDER "/sys/devices/system/cpu/"
#define KERNEL_BTF "/sys/kernel/btf/vmlinux"

/* The query, as the BPF programs read it, and the way back from their numbers. */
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
	struct reuse { /* of the clause that is being compiled */
		struct known {
			const struct expr *expr;
			size_t insn;
		} values[64];
		size_t count, cells;
		bool is_certain; /* the code that is being made runs whenever any after it does */
	} reuse;
};

KT_HAS_BITS(KT_MAX_AGGREGATIONS, ((struct plan *)0)->aggregations_of[0]);

/* A BPF program as it is loaded for one probe, and the tracepoints to attach it to. */
struct hook {
	struct bpf_program *program;
	unsigned int probe; /* or KT_NO_PROBE or KT_SLEEPERS */
	int copy; /* its descriptor, or a negative errno */
	text_list tracepoints;
	unsigned int site; /* a number, or KT_SITE_IN_COOKIE */
	size_t first_target, end_target; /* of its event's, the functions to attach it to */
};

struct mapping {
	void *start;
	size_t size;
};

struct counter {
	int fd;
	uint64_t id; /* what throttling records call it */
	struct counter_reading {
		uint64_t value, enabled_ns, running_ns;
	} last;
	uint64_t throttled_since_ns, throttled_ns;
};

/* The collector's side of a kt_percpu: one probe on one CPU. */
struct percpu {
	unsigned int probe, cpu, index;
	const struct event *event;
	struct kt_percpu *wire;
	uint32_t table;
	VEC(struct counter) counters;
	uint64_t firings, periods, lost[KT_PERCPU_LOSSES]; /* as of the last drain */
	int64_t unsampled; /* events counted that no sample or report has covered yet */
	bool has_guest_clock;
	uint64_t guest_clock_ns; /* its CPU's time in virtual machines since boot, when last read */
	uint64_t omitted_guest_ns; /* not yet delivered */
	uint64_t spent; /* as of when the ration was last settled */
	struct coverage rationed; /* not yet delivered */
};

/* Of the one probe that may have one. */
struct ration {
	const struct hook *hook; /* or NULL */
	int link; /* -1 while it rests */
	int timer;
	int64_t saved_ns; /* the firings that are left, as the time in which they accrue */
	uint64_t settled_ns;
	uint64_t names; /* new ones since then, while the hook was on */
};

/* Processes have rings of their own, so that a flood of them loses no record of kernel code. */
struct ring {
	unsigned int cpu;
	bool is_for_processes;
	int fd;
	struct perf_event_mmap_page *page; /* the data follows it */
	size_t size; /* of the data */
};

struct pending_symbol {
	uint64_t module;
	struct symbol symbol;
};

/* Changes to kernel code and to processes that have been read, but not yet delivered. */
struct change_queue {
	VEC(struct code_event) code;
	VEC(struct process_event) processes;
	VEC(struct pending_symbol) symbols; /* of modules whose own message has yet to come */
	struct arena code_arena, process_arena;
};

/* The pieces so far of one sender's snapshot. */
struct assembly {
	uint64_t number;
	VEC(struct memory_piece) pieces;
	struct arena arena;
};

struct snapshots {
	struct ring_buffer *ring; /* NULL without user stacks */
	struct kt_rules *rules;
	struct assembly *assemblies; /* one for each kt_percpu */
	uint64_t horizon_ns;
};

/* Texts that the kernel has sent, by their ids. One that is not asked for lasts two ages. */
struct dictionary {
	struct age {
		struct hashset texts;
		struct arena arena;
		size_t size;
	} young, old;
};

/* What a pruned program's options point at, until it is loaded. */
struct pruned {
	struct buffer functions, lines;
};

struct collector {
	const struct query *query;
	const struct log *log;
	struct collect_sink sink;
	struct plan plan;
	bool can_name;
	bool has_multi_links; /* one can hold many functions, each with a cookie */
	bool uses_classic; /* tracepoints, for system calls */
	bool is_counting, has_raised_priority;
	uint64_t stop_ns;

	struct ktally_bpf *bpf;
	int excerpt; /* of the kernel's BTF, until the object is loaded */
	struct kt_shared *shared;
	VEC(struct hook) hooks; /* in the order of attaching */
	VEC(struct mapping) mappings;
	VEC(int) links;
	VEC(int) return_probes; /* those of the links that can miss a function's return */
	uint64_t missed_returns;
	size_t refused_sites;
	const char *refused_function; /* one of those */
	struct ration ration;
	struct buffer missing_hooks;
	uint64_t *process_bits; /* or NULL */

	VEC(struct percpu) percpus;
	struct kt_percpu *wires;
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

	int epoll;
	struct ring_buffer *messages;
	VEC(struct ring) rings;
	struct change_queue changes;
	uint64_t unreported_change_ns;
	uint64_t sideband_ns; /* all changes before this have been delivered */
	struct snapshots snapshots;
	struct kt_names *name_caches; /* NULL if no key has names */
	struct dictionary names, outcomes;

	VEC(char *) sleeper_stacks;
	struct accounts unaggregated; /* of the probes that feed no aggregation */
	struct buffer records, record;
	size_t records_taken;
};

/* Returns how far a counter that the kernel keeps has moved since `*seen`, and updates that. */
static inline uint64_t counter_advance(uint64_t *seen, const volatile __u64 *counter)
{
	uint64_t before = *seen;

	*seen = *counter;
	return *seen - before;
}

static inline bool plan_has_span(const struct kt_plan *plan)
{
	return plan->span.probe != KT_NO_PROBE;
}

static inline bool plan_has_absences(const struct kt_plan *plan)
{
	return plan->absence.probe != KT_NO_PROBE;
}

static inline bool plan_has_wakers(const struct kt_plan *plan)
{
	return plan->absence.waker_probe != KT_NO_PROBE;
}

static inline bool plan_uses_any(const struct kt_plan *plan, enum kt_op first, enum kt_op last)
{
	while (first < last && !plan->used_ops[first])
		first++;
	return plan->used_ops[first];
}

/* Each section below uses only those above it. collector.c comes last. */

/* ---- storage.c: room for variables and strings ---- */

void storage_plan(struct kt_geometry *geometry, const struct storage *storage);
/* Once the CPUs are known, and before the object is loaded. */
void storage_size_maps(struct collector *collector);
MUST_CHECK struct error *storage_fill(const struct collector *collector);

/* ---- code.c, reuse.c, plan.c and its parts: compiling the query ---- */

/* Unless the expression is so, the action ends there and `otherwise` follows. */
MUST_CHECK struct error *code_require(struct plan *plan, const struct expr *expr, bool is_true,
				      __u8 otherwise);
/* Gives the cell where the value will be: a fact's own, or else the register `to`. */
MUST_CHECK struct error *code_place(struct plan *plan, const struct expr *expr, unsigned int to,
				    __u8 *cell);
void reuse_offer(struct plan *plan, const struct expr *expr); /* the last instruction's value */
bool reuse_find(struct plan *plan, const struct expr *expr, __u8 *cell);
/* The depths of an action's stacks, and what the kernel needs to take them. */
MUST_CHECK struct error *plan_stacks(struct plan *plan, struct kt_action *action,
				     const struct event *event, const struct statement *statement);
MUST_CHECK struct error *plan_actions(struct plan *plan, const struct query *query, size_t probe);
void plan_note_action(struct kt_plan *wire, const struct kt_action *action); /* what it needs */
void plan_narrow(const struct plan *plan, size_t probe, struct kt_plan *wire);
void plan_steps(struct plan *plan, size_t probe); /* once all the actions are there */
/* Once all the actions are there: the room for keys in a kt_thread. */
void plan_slots(struct kt_plan *plan);
MUST_CHECK struct error *plan_compile(const struct query *query, unsigned int full_depth,
				      struct plan *plan);

/* ---- btf.c, diagnose.c, guests.c and quirks.c: what this kernel has, and why it refuses ---- */

/* Writes the kernel's versions of the types in `ours`. If it cannot, libbpf must use the whole. */
bool btf_write_excerpt(const struct btf *ours, int fd);
MUST_CHECK struct error *explain_load_failure(const struct collector *collector, int number);

void guests_plan(struct collector *collector);
/* Brings each omitted_guest_ns up to date. The first call starts them from 0. */
void guests_measure(struct collector *collector);

bool usercopy_can_deadlock(const struct utsname *system);
long long classic_tracepoint_id(const char *name); /* in raw_syscalls, or -1 */
/* Sets can_read_user and uses_classic. */
void quirks_plan(struct collector *collector);

/* ---- flow.c, prune.c, programs.c and then load.c: the BPF object ---- */

#define PROGRAM_LICENSE "Dual MIT/GPL"

/* The read-only data that holds the plan. */
struct constants {
	int map;
	const char *bytes;
	size_t size;
};

/* In place. Returns the number of instructions that are left. */
size_t prune_program(const struct constants *constants, struct bpf_insn *insns, size_t count,
		     struct bpf_prog_load_opts *options, struct pruned *pruned);

bool programs_register(void); /* with libbpf, once, before any object is opened */
/* Loads the object, and a copy of its program for each hook. Returns 0, or a negative errno. */
int programs_load(struct collector *collector);
/* Of the last hook that has it, or -1. */
int program_fd(const struct collector *collector, const struct bpf_program *program);

/* Completes the plan for this kernel. The hooks are chosen between this and object_load(). */
MUST_CHECK struct error *object_open(struct collector *collector);
MUST_CHECK struct error *object_load(struct collector *collector);
void object_free(struct collector *collector);
MUST_CHECK struct error *object_map(struct collector *collector, const struct bpf_map *map,
				    void **start);
MUST_CHECK struct error *object_attach(struct collector *collector, int program,
				       const char *tracepoint);
/* Runs a program on `cpu`, or anywhere for -1. Returns its result, or a negative errno. */
int64_t object_call(int program, uint64_t argument, int cpu);

/* ---- kprobes.c, and then hooks.c and filter.c ---- */

/* Attaches through a perf event that is never enabled, and returns its descriptor. Sets errno. */
int attach_by_perf(struct collector *collector, int program, struct perf_event_attr attr);
/* After object_open(): finds out how functions can be attached to. */
MUST_CHECK struct error *kprobes_plan(struct collector *collector);
MUST_CHECK struct error *kprobes_attach_sources(struct collector *collector,
						const struct hook *hook);
MUST_CHECK struct error *kprobes_attach_sites(struct collector *collector, const struct hook *hook);
void kprobes_attach_to_spinlocks(struct collector *collector);
void kprobes_warn_of_refusals(const struct collector *collector);
void kprobes_count_misses(struct collector *collector);

void hooks_choose(struct collector *collector);
MUST_CHECK struct error *hooks_attach(struct collector *collector);
/* Attaches it again, and gives the caller the descriptor that holds it there. */
MUST_CHECK struct error *hooks_attach_apart(struct collector *collector, const struct hook *hook,
					    int *link);
int hooks_program_of(const struct collector *collector, size_t probe); /* a descriptor */
uint64_t hooks_missed(const struct collector *collector, size_t probe);
void hooks_warn_of_skips(struct collector *collector);

MUST_CHECK struct error *filter_install(struct collector *collector);
bool filter_marks_process(const struct collector *collector, uint64_t pid);

/* ---- counters.c: perf descriptors ---- */

/* Their records of throttling go to the ring `output`. */
MUST_CHECK struct error *counters_open(struct collector *collector, struct percpu *percpu,
				       int output);
MUST_CHECK struct error *counters_enable(const struct percpu *percpu, bool enable);
void counters_note_throttling(struct collector *collector, unsigned int cpu, uint64_t id,
			      uint64_t time_ns, bool begins);
void counters_measure(struct collector *collector, struct percpu *percpu,
		      struct accounts *accounts);
void counters_close(struct percpu *percpu);
/* The first call notes kernel.perf_event_max_sample_rate. Later ones warn if it has fallen. */
void counters_watch_rate_limit(struct collector *collector);

/* ---- name_text.c, and then names.c and rows.c ---- */

/* `parent` is the text of the message's, or "". */
void name_format(const struct kt_name_message *message, size_t size, const char *parent,
		 struct buffer *text);

MUST_CHECK struct error *names_open(struct collector *collector);
void names_note(struct collector *collector, const struct kt_name_message *message, size_t size);
void outcomes_note(struct collector *collector, const struct kt_outcome_message *message);
void outcomes_age(struct collector *collector);
void names_close(struct collector *collector);

/* `wire` gives the totals, the times and the label. */
void row_deliver(struct collector *collector, const struct kt_row *wire, const __u64 *key);
bool records_next(struct collector *collector, struct raw_row *row, unsigned int *cpu);
void records_keep(struct collector *collector, const void *record, size_t size);

/* ---- changes.c, and then sideband.c ---- */

uint64_t perf_record_time(const struct perf_event_header *record);
void changes_note_record(struct change_queue *changes, const struct perf_event_header *record);
void changes_note_symbol(struct change_queue *changes, const struct kt_symbol_message *message,
			 size_t size);
void changes_note_module(struct change_queue *changes, const struct kt_module_message *message);
void changes_deliver(struct change_queue *changes, const struct collect_sink *sink);
void change_queue_release(struct change_queue *changes);

MUST_CHECK struct error *sideband_open(struct collector *collector);
/* Opens a CPU's rings, or opens them again after it was offline. */
MUST_CHECK struct error *sideband_open_cpu(struct collector *collector, unsigned int cpu);
int sideband_fd(const struct collector *collector, unsigned int cpu);
/* Makes collector_fd() readable whenever `fd` becomes so. */
MUST_CHECK struct error *sideband_watch(struct collector *collector, int fd);
void sideband_close(struct collector *collector);

/* ---- snapshots.c, and then spans.c and sleepers.c ---- */

void snapshots_plan(struct kt_plan *plan);
MUST_CHECK struct error *snapshots_open(struct collector *collector);
/* Delivers all that were sent before the call. It must not be called from the sink. */
void snapshots_read(struct collector *collector);
void snapshots_close(struct collector *collector);

/* Before the run stops: has each CPU move its running task's times to the map of threads. */
void spans_move_to_threads(struct collector *collector);
MUST_CHECK struct error *spans_report(struct collector *collector);
void sleepers_enter(struct collector *collector);

/* ---- tables.c ---- */

void tables_size(struct collector *collector);
void tables_raise_priority(struct collector *collector);
void tables_restore_priority(struct collector *collector);
bool table_is_filling(const struct collector *collector, const struct percpu *percpu);
MUST_CHECK struct error *table_drain(struct collector *collector, struct percpu *percpu);

/* ---- ration.c, percpu.c, and then hotplug.c ---- */

MUST_CHECK struct error *ration_start(struct collector *collector);
MUST_CHECK struct error *ration_serve(struct collector *collector);
/* Of a rationed probe: sets the time since the last call, and the part of it with the hook on. */
void ration_measure(struct collector *collector, struct percpu *percpu, struct coverage *coverage);
void ration_close(struct collector *collector);

bool cpu_is_wanted(const struct collector *collector, unsigned int cpu);
MUST_CHECK struct error *percpu_choose(struct collector *collector, const char *root);
MUST_CHECK struct error *percpu_open(struct collector *collector);
void percpu_deliver_accounts(struct collector *collector, struct percpu *percpu);

MUST_CHECK struct error *hotplug_listen(struct collector *collector);
void hotplug_read(struct collector *collector);
void hotplug_check_suspend(struct collector *collector);

#endif
