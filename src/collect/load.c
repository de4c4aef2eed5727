// SPDX-License-Identifier: MIT
/* The embedded BPF object: sizing its maps, loading it, and calling its programs. */
#include "internal.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "ktally.skel.h"

#define MESSAGE_RING_SIZE (64 << 10) /* a whole number of pages, whatever their size */
#define LARGE_RING_SIZE (512 << 10) /* room for the symbols of all but the largest modules */
#define NAME_RING_SIZE (2 << 20)
#define NEW_THREADS 4096
#define SHARE_OF_MEMORY 16 /* on a small machine, new threads get only one part in so many */

/* libbpf's callbacks belong to the process, and not to one object. */
static const struct log *libbpf_log;
/* libbpf takes a probe that got no descriptor for a missing feature, and fails later for that. */
static bool libbpf_lacked_descriptors;

static __attribute__((format(printf, 2, 0))) int forward_log(enum libbpf_print_level level,
							     const char *format, va_list args)
{
	AUTO_BUFFER struct buffer text = {};

	libbpf_lacked_descriptors |= level == LIBBPF_WARN && errno == EMFILE;
	if (level == LIBBPF_DEBUG || !libbpf_log || libbpf_log->level < LOG_DETAIL)
		return 0;
	buffer_vprintf(&text, format, args);
	for (char *rest = text.text; rest && *rest;)
		log_say(libbpf_log, LOG_DETAIL, "%s", strsep(&rest, "\n"));
	return 0;
}

static bool kernel_has_helper(enum bpf_func_id helper)
{
	return libbpf_probe_bpf_helper(BPF_PROG_TYPE_RAW_TRACEPOINT, helper, NULL) > 0;
}

/* libbpf 1.1's own probe does not know how newer kernels word this refusal. */
static bool kernel_can_be_read(void)
{
	static const struct bpf_insn read_nothing[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_X,
		  .dst_reg = BPF_REG_1,
		  .src_reg = BPF_REG_10 },
		{ .code = BPF_ALU64 | BPF_ADD, .dst_reg = BPF_REG_1, .imm = -8 },
		{ .code = BPF_ALU64 | BPF_MOV, .dst_reg = BPF_REG_2, .imm = 8 },
		{ .code = BPF_ALU64 | BPF_MOV, .dst_reg = BPF_REG_3 },
		{ .code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_probe_read_kernel },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	AUTO_CLOSE int fd = bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, NULL, PROGRAM_LICENSE,
					  read_nothing, ARRAY_SIZE(read_nothing), NULL);

	return fd != -EINVAL; /* what else goes wrong here will go wrong again, and be explained */
}

static void probe_kernel(struct collector *collector)
{
	struct kt_plan *plan = &collector->plan.wire;

	collector->can_name = kernel_has_helper(BPF_FUNC_snprintf);
	plan->follows_modules = plan->follows_code && !access("/proc/modules", F_OK);
	quirks_plan(collector);
	plan->needs_registers |= collector->uses_classic;
	plan->has_typed_task =
		collector->can_name; /* that helper came later, and probes are slow */
	plan->can_read_kernel = kernel_can_be_read();
	guests_plan(collector);
	plan->message_ring_size =
		plan->follows_modules || plan->has_records ? LARGE_RING_SIZE : MESSAGE_RING_SIZE;
	if (plan->needs_names || plan->used_ops[KT_OP_OUTCOME])
		plan->message_ring_size = NAME_RING_SIZE;
}

/* Room for twice the threads that exist now: /proc/loadavg has "RUNNING/ALL". */
static unsigned int thread_capacity(const struct kt_plan *plan, size_t new_threads, size_t size)
{
	uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * getpagesize();
	AUTO_BUFFER struct buffer load = {};
	const char *all;

	if (!plan->follows_threads)
		return 1;
	error_discard(file_read("/proc/loadavg", 256, &load));
	all = strchr(buffer_text(&load), '/');
	return MIN(new_threads ?: NEW_THREADS, memory / SHARE_OF_MEMORY / size) +
	       (all ? 2 * strtoul(all + 1, NULL, 10) : 0);
}

static void size_maps(struct collector *collector)
{
	const struct kt_plan *plan = &collector->plan.wire;
	struct ktally_bpf *bpf = collector->bpf;
	size_t parked = plan->geometry.parked_words, locals = plan->geometry.local_words;
	size_t words = parked + locals;

	/* The verifier wants room after the last word for all that is moved at once. */
	if (plan_uses_any(plan, KT_OP_THREAD_STRING, KT_OP_SET_THREAD_STRING))
		words += plan->geometry.string_words;
	if (parked)
		words += KT_BLOCK_WORDS;
	bpf_map__set_max_entries(bpf->maps.percpu_states, plan->geometry.percpu_count);
	bpf_map__set_max_entries(bpf->maps.tables, collector->table_count);
	bpf_map__set_value_size(bpf->maps.tables, collector->table_size);
	bpf_map__set_max_entries(bpf->maps.messages, plan->message_ring_size);
	bpf_map__set_value_size(bpf->maps.threads,
				sizeof(struct kt_thread) + words * sizeof(uint64_t));
	bpf_map__set_max_entries(bpf->maps.threads,
				 thread_capacity(plan, collector->query->new_threads,
						 bpf_map__value_size(bpf->maps.threads)));
	bpf_map__set_max_entries(bpf->maps.walks, plan->geometry.percpu_count);
	bpf_map__set_max_entries(bpf->maps.snapshots, plan->snapshot_ring_size);
	bpf_map__set_max_entries(bpf->maps.drafts, plan->geometry.percpu_count);
	bpf_map__set_autocreate(bpf->maps.drafts, plan->needs_drafts);
	bpf_map__set_autocreate(bpf->maps.names, plan->needs_names);
	bpf_map__set_autocreate(bpf->maps.walks, plan->needs_user_stack);
	bpf_map__set_autocreate(bpf->maps.rules, plan->needs_user_stack);
	bpf_map__set_autocreate(bpf->maps.snapshots, plan->needs_user_stack);
	if (plan->filter.by_process || plan->filter.progenitor)
		bpf_map__set_max_entries(bpf->maps.process_bits, KT_PID_LIMIT / 64);
	if (plan->filter.by_thread)
		bpf_map__set_max_entries(bpf->maps.thread_bits, KT_PID_LIMIT / 64);
}

/* libbpf wants the path of the BTF at open, and the open object says what to put in it. */
static struct ktally_bpf *open_with_excerpt(int excerpt)
{
	AUTO_FREE char *path = text_format("/proc/self/fd/%d", excerpt);
	LIBBPF_OPTS(bpf_object_open_opts, options, .btf_custom_path = path);
	struct ktally_bpf *bpf = access(path, R_OK) ? NULL : ktally_bpf__open_opts(&options);

	if (bpf && btf_write_excerpt(bpf_object__btf(bpf->obj), excerpt))
		return bpf;
	ktally_bpf__destroy(bpf);
	return NULL;
}

struct error *object_open(struct collector *collector)
{
	static bool is_registered;

	collector->excerpt = memfd_create("btf", MFD_CLOEXEC);
	libbpf_log = collector->log;
	libbpf_set_print(forward_log);
	is_registered = is_registered || programs_register();
	if (is_registered)
		collector->bpf = open_with_excerpt(collector->excerpt) ?: ktally_bpf__open();
	if (!collector->bpf)
		return error_system(errno, "cannot open the embedded BPF object");
	probe_kernel(collector);
	return NULL;
}

struct error *object_load(struct collector *collector)
{
	struct bpf_program *program;
	int failure;

	storage_size_maps(collector);
	collector->bpf->rodata->plan = collector->plan.wire;
	size_maps(collector);
	bpf_object__for_each_program(program, collector->bpf->obj)
		bpf_program__set_autoload(program, false);
	vec_for_each(hook, &collector->hooks)
		bpf_program__set_autoload(hook->program, true);
	failure = programs_load(collector);
	guard_close(&collector->excerpt);
	/* If its test for mappable arrays failed, libbpf has carried on without them. */
	if (!failure && !collector->bpf->bss)
		failure = -EOPNOTSUPP;
	if (failure && libbpf_lacked_descriptors)
		failure = -EMFILE;
	if (failure)
		return explain_load_failure(collector, -failure);
	collector->shared = &collector->bpf->bss->shared;
	return storage_fill(collector);
}

void object_free(struct collector *collector)
{
	vec_for_each(link, &collector->links)
		guard_close(link);
	vec_for_each(hook, &collector->hooks) {
		guard_close(&hook->copy);
		vec_release(&hook->tracepoints);
	}
	vec_for_each(mapping, &collector->mappings)
		munmap(mapping->start, mapping->size);
	guard_close(&collector->excerpt);
	vec_release(&collector->hooks);
	vec_release(&collector->links);
	vec_release(&collector->return_probes);
	vec_release(&collector->mappings);
	ktally_bpf__destroy(collector->bpf);
	libbpf_log = NULL;
}

struct error *object_map(struct collector *collector, const struct bpf_map *map, void **start)
{
	size_t size = (size_t)bpf_map__value_size(map) * bpf_map__max_entries(map);

	*start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(map), 0);
	if (*start == MAP_FAILED)
		return error_system(errno, "cannot map %zu bytes of the kernel's %s", size,
				    bpf_map__name(map));
	vec_push(&collector->mappings, (struct mapping){ *start, size });
	return NULL;
}

struct error *object_attach(struct collector *collector, int program, const char *tracepoint)
{
	int link = bpf_raw_tracepoint_open(tracepoint, program);

	if (link < 0)
		return error_system(-link, "cannot attach to the tracepoint %s", tracepoint);
	vec_push(&collector->links, link);
	return NULL;
}

int64_t object_call(int program, uint64_t argument, int cpu)
{
	uint64_t arguments[3] = { argument }; /* as many as any program reads */
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = arguments, .ctx_size_in = sizeof(arguments),
		    .flags = cpu < 0 ? 0 : BPF_F_TEST_RUN_ON_CPU, .cpu = MAX(cpu, 0));

	return bpf_prog_test_run_opts(program, &run) ?: (int64_t)run.retval;
}

bool collector_can_name(const struct collector *collector)
{
	return collector->can_name;
}

const char *collector_name(struct collector *collector, uint64_t address)
{
	int64_t length =
		object_call(program_fd(collector, collector->bpf->progs.name_address), address, -1);

	return length >= 0 && length <= KT_NAME_SIZE ? collector->shared->name : NULL;
}
