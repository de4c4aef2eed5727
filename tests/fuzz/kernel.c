// SPDX-License-Identifier: MIT
/* A made-up kernel, with just the types, functions and tracepoints that D's providers need. */
#include "fuzz.h"

#include <bpf/btf.h>
#include <stdio.h>
#include <stdlib.h>

#define MEMBER_BYTES 16
#define RECORD_BYTES 512

struct declaration {
	const char *name;
	const char *parts; /* "name:type", or only types. A function's result comes first */
};

/* clang-format off */
static const struct declaration records[] = {
	{ "task_struct", "pid:int tgid:int __state:u32 flags:u32 prio:int exit_code:int comm:text "
			 "thread_info:thread_info group_leader:*task_struct real_parent:*task_struct "
			 "cred:*cred signal:*signal_struct mm:*mm_struct fs:*fs_struct in_execve:bit "
			 "delta:bits :either" },
	{ "either", "word:u64 half:short opaque:*void" },
	{ "thread_info", "cpu:u32" },
	{ "cred", "uid:kuid euid:kuid gid:kuid egid:kuid" },
	{ "kuid", "val:u32" },
	{ "signal_struct", "nr_threads:int" },
	{ "mm_struct", "arg_start:u64 arg_end:u64 total_vm:u64" },
	{ "fs_struct", "pwd:path" },
	{ "path", "dentry:*void" },
	{ "file", "f_path:path f_inode:*inode f_pos:u64 f_flags:u32" },
	{ "inode", "i_ino:u64 i_sb:*super_block" },
	{ "super_block", "s_type:*file_system_type" },
	{ "file_system_type", "name:*char" },
	{ "kernel_siginfo", "si_signo:int si_errno:int si_code:int _sifields:fields" },
	{ "fields", "_kill:kill" },
	{ "kill", "_pid:int _uid:u32" },
	{ "k_sigaction", "sa:sigaction" },
	{ "sigaction", "sa_handler:*void" },
	{ "request", "bio:*bio" },
	{ "bio", "bi_opf:u32 bi_iter:bvec_iter bi_bdev:*block_device bi_next:*bio" },
	{ "bvec_iter", "bi_sector:u64 bi_size:u32" },
	{ "block_device", "bd_disk:*gendisk" },
	{ "gendisk", "major:int first_minor:int disk_name:text fops:*operations" },
	{ "operations", "submit_bio:*void" },
	{ "mutex", "owner:u64" },
	{ "rw_semaphore", "count:u64" },
	{ "rwlock_t", "" },
	{ "spinlock_t", "" },
};

static const struct declaration functions[] = {
	{ "vfs_read", "u64 *file *char u64 *u64" },
	{ "vfs_write", "int *file *void u32 int int int short char" },
	{ "by_value", "void path int" },
	{ "rcu_barrier", "void" },
	{ "finish_task_switch", "*void *task_struct" },
	{ "taskstats_exit", "void *task_struct int" },
	{ "schedule_tail", "void *task_struct" },
};

static const struct declaration tracepoints[] = {
	{ "sched_switch", "char *task_struct *task_struct" },
	{ "sched_waking", "*task_struct" },
	{ "sched_wakeup", "*task_struct" },
	{ "sched_wakeup_new", "*task_struct" },
	{ "sched_process_fork", "*task_struct *task_struct" },
	{ "sched_process_exec", "*task_struct int *void" },
	{ "sched_process_exit", "*task_struct" },
	{ "signal_generate", "int *kernel_siginfo *task_struct int int" },
	{ "signal_deliver", "int *kernel_siginfo *k_sigaction" },
	{ "block_getrq", "*bio" },
	{ "block_bio_backmerge", "*bio" },
	{ "block_bio_frontmerge", "*bio" },
	{ "block_bio_queue", "*bio" },
	{ "block_bio_complete", "*void *bio" },
	{ "block_rq_complete", "*request int u32" },
	{ "mm_vmscan_lru_shrink_inactive", "int u64 u64" },
	{ "contention_end", "*void int" },
};

static const struct {
	const char *name;
	size_t size;
	int encoding;
} integers[] = {
	{ "int", 4, BTF_INT_SIGNED }, { "char", 1, BTF_INT_SIGNED }, { "short", 2, BTF_INT_SIGNED },
	{ "bits", 4, BTF_INT_SIGNED }, { "bit", 4, 0 }, { "u32", 4, 0 }, { "u64", 8, 0 },
};
/* clang-format on */

/* The types are numbered from 1: the integers, "text", the records, then a pointer to each. */
#define TEXT_ID (ARRAY_SIZE(integers) + 1)
#define FIRST_POINTER (TEXT_ID + ARRAY_SIZE(records) + 1)

static int id_of(const char *name)
{
	if (*name == '*')
		return (int)FIRST_POINTER + id_of(name + 1);
	for (size_t i = 0; i < ARRAY_SIZE(integers); i++) {
		if (!strcmp(name, integers[i].name))
			return (int)i + 1;
	}
	for (size_t i = 0; i < ARRAY_SIZE(records); i++) {
		if (!strcmp(name, records[i].name))
			return (int)(TEXT_ID + 1 + i);
	}
	assert_true(!strcmp(name, "text") || !strcmp(name, "void"));
	return !strcmp(name, "text") ? TEXT_ID : 0;
}

static void add_record(struct btf *btf, const struct declaration *record)
{
	AUTO_FREE char *parts = text_copy(record->parts);
	char *rest = parts;

	assert_int_equal(btf__add_struct(btf, record->name, RECORD_BYTES), id_of(record->name));
	for (uint32_t offset = 0; rest && *rest; offset += 8 * MEMBER_BYTES) {
		const char *name = strsep(&rest, ":"), *type = strsep(&rest, " ");
		uint32_t bits = text_starts(type, "bit") ? strlen(type) : 0;

		assert_false(btf__add_field(btf, name, id_of(type), offset + bits, bits));
	}
}

static int add_prototype(struct btf *btf, const char *before, const char *types)
{
	AUTO_FREE char *parts = text_format("%s%s", before, types);
	char *rest = parts;
	int id = btf__add_func_proto(btf, id_of(strsep(&rest, " ")));

	while (rest)
		assert_false(btf__add_func_param(btf, "parameter", id_of(strsep(&rest, " "))));
	return id;
}

static struct btf *make_types(void)
{
	struct btf *btf = btf__new_empty();

	for (size_t i = 0; i < ARRAY_SIZE(integers); i++)
		btf__add_int(btf, integers[i].name, integers[i].size, integers[i].encoding);
	btf__add_array(btf, id_of("int"), id_of("char"), MEMBER_BYTES);
	for (size_t i = 0; i < ARRAY_SIZE(records); i++)
		add_record(btf, &records[i]);
	for (int id = 0; id < (int)FIRST_POINTER; id++)
		btf__add_ptr(btf, id);
	for (size_t i = 0; i < ARRAY_SIZE(records); i++) {
		if (text_ends(records[i].name, "_t"))
			btf__add_typedef(btf, records[i].name, id_of(records[i].name));
	}
	for (size_t i = 0; i < ARRAY_SIZE(functions); i++)
		btf__add_func(btf, functions[i].name, BTF_FUNC_STATIC,
			      add_prototype(btf, "", functions[i].parts));
	for (size_t i = 0; i < ARRAY_SIZE(tracepoints); i++) {
		AUTO_FREE char *name = text_format("btf_trace_%s", tracepoints[i].name);
		int prototype = add_prototype(btf, "void *void ", tracepoints[i].parts);

		btf__add_typedef(btf, name, btf__add_ptr(btf, prototype));
	}
	return btf;
}

static void write_types(const struct sandbox *machine)
{
	static const char file[] = "/sys/kernel/btf/vmlinux";
	AUTO_FREE char *path = text_format("%s%s", machine->root, file);
	AUTO_FCLOSE FILE *stream = NULL;
	struct btf *btf = make_types();
	uint32_t size;
	const void *bytes = btf__raw_data(btf, &size);

	sandbox_write(machine, file, "");
	stream = fopen(path, "we");
	assert_true(stream && fwrite(bytes, size, 1, stream));
	btf__free(btf);
}

static void write_symbols(const struct sandbox *machine)
{
	AUTO_BUFFER struct buffer text = {};

	buffer_puts(&text, "ffffffff81000000 T _stext\n");
	for (size_t i = 0; i < ARRAY_SIZE(functions); i++)
		buffer_printf(&text, "ffffffff810001%zx0 T %s\n", i, functions[i].name);
	buffer_puts(&text, "ffffffff81000200 t twin\n"
			   "ffffffff81000280 t twin\n");
	for (size_t i = 0; i < ARRAY_SIZE(tracepoints); i++)
		buffer_printf(&text, "ffffffff810003%02zx T __traceiter_%s\n", 8 * i,
			      tracepoints[i].name);
	buffer_puts(&text, "ffffffff81000400 T _etext\n"
			   "ffffffffc0000000 t spin\t[spin]\n"
			   "ffffffffc0000100 t __traceiter_spun\t[spin]\n");
	sandbox_write(machine, "/proc/kallsyms", text.text);
}

void fuzz_furnish_kernel(const struct sandbox *machine)
{
	write_types(machine);
	write_symbols(machine);
}
