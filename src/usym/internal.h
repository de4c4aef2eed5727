/* SPDX-License-Identifier: MIT */
#ifndef KTALLY_USYM_INTERNAL_H
#define KTALLY_USYM_INTERNAL_H

#include "cpython.h"
#include "debuginfo.h"
#include "usym.h"

/* Records wait in a queue, so they may be named a little after the drain that followed them. */
#define GRACE_NS NS_PER_S
#define TOO_MANY_FILES "too many files are open; raise `ulimit -Hn`"

/* A file that holds CPython. Its addresses are the file's. */
struct python_build {
	struct kt_python layout; /* `interpreters` is 0 in a version that is not known */
	struct symbol loop, cold_loop; /* _PyEval_EvalFrameDefault */
	const char *version;
};

/* What a process was started with. */
enum runtime_flag {
	JAVA_KEEPS_FRAMES = 1 << 0,
	JAVA_MAPS_AT_EXIT = 1 << 1,
	JAVA_HAS_OPTION_FILE = 1 << 2, /* which may hold either */
	NODE_WRITES_MAP = 1 << 3,
};

enum runtime {
	RUNTIME_OTHER,
	RUNTIME_JAVA,
	RUNTIME_NODE,
};

/* From its start to the next piece's, one line of a perf map counts, or none. */
struct map_piece {
	uint64_t start;
	uint32_t line; /* from 1, or 0 */
	uint32_t skip; /* so many pieces from here on have lines */
};

struct user_file {
	bool is_anonymous; /* it is all such code of one process, which its perf map may name */
	bool is_foreign; /* not ELF, so only a perf map can name it */
	struct image image;
	uint64_t device, inode;
	int fd; /* or -1; for anonymous code, of the process's /tmp */
	struct stat status; /* as it was when opened */
	const char *failure; /* why it could not be opened or read */
	bool is_read, is_named, is_in_use, was_explained;
	struct arena arena;

	struct program *program; /* NULL until it is read, and if that fails */
	struct hashset locations[2]; /* by offset in the file: exact ones, then return addresses */
	struct hashset variable_names; /* demangled, by address */
	bool was_searched_for_python;
	struct python_build *python; /* or NULL */

	struct symtab symtab; /* of the perf map, in the order of its lines */
	VEC(struct map_piece) pieces; /* ascending */
	int inner_pid; /* in its own pid namespace */
	uid_t owner;
	uint64_t start_wall_ns; /* of the process */
	enum runtime runtime;
	unsigned int runtime_flags;
	bool map_has_changed; /* since its nameless code was last looked up */
};

struct region {
	uint64_t start, end;
	uint64_t since_ns, until_ns;
	struct user_file *file;
	uint64_t bias; /* an address less this is an offset in the file */
	bool is_anonymous; /* to the kernel. If `file` is a real one, this is a copy of its code */
	bool is_unproven; /* such a copy, if it is one at all, was not yet made when last seen */
};

typedef VEC(struct region) region_list;

/* One pid, through every program and process that has had it. */
struct process {
	int pid;
	region_list regions;
	size_t regions_seen; /* in /proc, when it was last asked */
	struct user_file *anonymous;
	uint64_t stale_ns; /* events since then were lost; 0 if none were */
	uint64_t gone_ns; /* when it was seen to be gone, or 0 */
	bool may_be_gone;

	struct kt_python python; /* as the kernel was last told */
	struct hashset python_codes; /* by id */
	struct hashset python_threads; /* as the run began, by the page of their id */
	struct arena arena;
};

/* The callers that a snapshot led to. */
struct unwound {
	uint64_t number, time_ns, parked_task;
	number_list frames, python;
	enum kt_walk_end end;
	bool python_is_cut;
};

/* Why a stack lacks frames. */
enum cut_reason {
	CUT_NONE,
	CUT_DAMAGED,
	CUT_ASTRAY,
	CUT_NO_RULES,
	CUT_GO,
	CUT_GENERATED,
	CUT_JAVA,
	CUT_UNCHECKED,
	CUT_UNREAD_FILE,
	CUT_UNREAD_VDSO,
	CUT_UNKNOWN_PYTHON,
	CUT_PYTHON,
	CUT_PYTHON_THREADS,
	CUT_NO_ROOM,
	CUT_SHORT,
	CUT_FORBIDDEN,
	CUT_DEPTH,
	/* Every run has a few of these, and nothing can be done. */
	CUT_UNMAPPED,
	CUT_UNMAPPED_LEAF,
	CUT_EXEC,
	CUT_ENTERING,
	CUT_REASONS,
};

struct cut {
	enum cut_reason reason;
	const char *subject; /* a file's name, or a version of Python */
};

struct cut_tally {
	enum cut_reason reason;
	char *subject;
	uint64_t stacks;
	bool was_detailed, was_noticed;
};

/* Anonymous code in the current profile that had no name. */
struct nameless {
	uint64_t address;
	bool is_return;
	struct user_file *file; /* NULL once it has gone, or if several processes had the address */
	const char *advice; /* or NULL */
	bool is_named; /* by now */
};

struct processes {
	const struct log *log;
	struct debuginfo *debuginfo; /* may be NULL */
	bool proc_is_ours, follows_all;
	uint64_t gap_end_ns; /* no event since then was lost */
	VEC(struct process *) all;
	struct hashset by_pid;
	VEC(struct user_file *) files;
	struct hashset files_by_path;
	struct profile *profile;
	uint64_t profile_number;
	unsigned int failures_explained;

	struct kt_rules *rules; /* NULL unless there are user stacks */
	size_t rule_words; /* in use */
	VEC(struct unwound *) unwound; /* the oldest first */
	struct hashset unwound_by_number;

	VEC(struct nameless *) nameless;
	struct hashset nameless_by_address;
	text_list advice_given;
	VEC(struct cut_tally) cuts;
	uint64_t stacks, snapshots; /* in all */
};

/* Each section below uses only those above it. */

/* ---- proc_maps.c and memory.c ---- */

typedef VEC(struct user_mapping) mapping_list;

bool mapping_is_anonymous(const struct user_mapping *mapping);
/* The text of /proc/PID/NAME, or "". */
const char *proc_read(int pid, const char *name, struct buffer *text);
/* Appends the executable ones in the text of /proc/PID/maps. Their paths point into it. */
void proc_maps_parse(char *text, mapping_list *mappings);
void proc_maps_read(int pid, struct buffer *text, mapping_list *mappings);

/* A snapshot's pieces, or else a live process. */
struct user_memory {
	const struct snapshot *snapshot;
	int fd;
};

struct user_memory memory_of_thread(const struct processes *processes, int tid);
bool memory_read(const struct user_memory *memory, uint64_t address, void *to, size_t size);
uint64_t memory_word(const struct user_memory *memory, uint64_t address); /* or 0 */
void memory_release(struct user_memory *memory);

/* ---- runtime.c and perf_map.c ---- */

unsigned int runtime_read_flags(int pid);
enum runtime runtime_of(const struct process *process);
bool runtime_lacks_frames(const struct user_file *anonymous);
const char *runtime_naming_advice(const struct user_file *anonymous); /* or NULL */

void perf_map_prepare(struct user_file *file, int pid);
/* Reads the map, at most once until it expires, and only if it has changed. */
void perf_map_refresh(struct user_file *file);
const struct symbol *perf_map_find(struct user_file *file, uint64_t address);
void perf_map_release(struct user_file *file);

/* ---- user_file.c ---- */

/* The file behind a mapping, or NULL if it is anonymous. `mapped_ns` is 0 if it is not known. */
struct user_file *user_file_of(struct processes *processes, int pid,
			       const struct user_mapping *mapping, uint64_t mapped_ns);
struct user_file *user_file_anonymous(struct processes *processes, int pid);
bool user_file_has_changed(const struct user_file *file);
/* Opens it as a program the first time. NULL if it is none, or is no longer what was mapped. */
struct program *user_file_program(const struct processes *processes, struct user_file *file,
				  int pid);
/* Whether the process's memory holds the same as the file, where the region says. */
bool user_file_is_in(const struct processes *processes, int pid, const struct region *region);
/* Frees those that are not marked as in use, and clears the marks. */
void user_files_sweep(struct processes *processes);

/* ---- rule_table.c ---- */

const struct kt_rule_record *rule_table_find(const struct processes *processes, uint64_t key);
void rule_table_put(struct processes *processes, uint64_t key, const void *contents, size_t size,
		    bool is_whole);
void rule_table_set_python(struct processes *processes, struct process *process,
			   const struct kt_python *python);

/* ---- python_build.c and python_code.c ---- */

/* Sets file->python if it holds CPython, the first time that it is called. */
void python_search(struct user_file *file, struct program *program);
/* Tells the kernel if the region is of CPython. Only files with its name are searched here. */
void python_note_region(struct processes *processes, struct process *process,
			const struct region *region);

void python_code_add(struct process *process, const struct user_memory *memory, uint64_t address,
		     uint64_t id);
/* False if its code is not known. The frame's texts last as long as the process. */
bool python_code_frame(const struct process *process, union kt_python_frame word,
		       struct frame *frame, struct image *image);

/* ---- processes.c ---- */

/* A process that was not known starts stale, as if all its events had been lost. */
struct process *process_of(struct processes *processes, int pid);
struct user_file *process_anonymous_code(struct processes *processes, struct process *process);
/* The same, with its maps read again if events from before that time were lost. */
struct process *process_as_of(struct processes *processes, int pid, uint64_t time_ns);
/* NULL unless one and the same code held the address all that time. */
const struct region *processes_find(struct processes *processes, int pid, uint64_t address,
				    struct time_span when);
/* The last moment, up to `before_ns`, when the address held code that has since gone; or 0. */
uint64_t processes_last_held(const struct processes *processes, int pid, uint64_t address,
			     uint64_t before_ns);
/* Forgets old regions and processes, and marks the files that are still in use. */
void processes_prune(struct processes *processes, uint64_t before_ns);
void process_free(struct process *process);

/* ---- unwinder.c, cuts.c and late_names.c ---- */

void unwound_forget(struct processes *processes, uint64_t before_ns);

void cuts_count(struct processes *processes, struct cut cut, uint64_t stacks);
void cuts_explain(struct processes *processes);

void nameless_add(struct processes *processes, struct user_file *file, const struct frame *frame);
/* Lets go of the files that are not marked as in use. */
void nameless_sweep(struct processes *processes);
void nameless_explain(struct processes *processes);
void nameless_clear(struct processes *processes);

/* ---- user_data.c and user_frame.c ---- */

/* All that is known of one instruction. */
struct location {
	const struct frame *frame; /* NULL if nothing was mapped there */
	uint64_t profile_number; /* of the profile that has the frame */
	const struct user_file *file;
	const char *function;
	struct linkage linkage;
	bool is_entry;
	bool is_near_entry; /* so what lies beyond is no loss if it cannot be followed */
	bool is_no_return; /* it was given as a return address, but follows no call */
	bool has_spare_frame; /* so the frame pointer leads here once more, and then to the caller */
	bool runs_python;
};

struct location processes_locate(struct processes *processes, int pid, uint64_t address,
				 bool is_return, struct time_span when);

/* ---- python_stack.c, and then user_chain.c and usym.c ---- */

typedef VEC(struct location) location_list;

/* Appends the frames of the locations, with Python's in place of the interpreter's. */
struct cut python_splice(struct processes *processes, const struct user_chain *chain,
			 const location_list *native, bool is_whole, frame_list *frames);

#endif
