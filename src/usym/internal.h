/* SPDX-License-Identifier: MIT */
#ifndef KTALLY_USYM_INTERNAL_H
#define KTALLY_USYM_INTERNAL_H

#include "debuginfo.h"
#include "usym.h"

/* ---- user_file.c ---- */

struct user_file {
	bool is_anonymous; /* it is all such code of one process, which its perf map may name */
	struct image image;
	uint64_t device, inode;
	int fd; /* or -1; for anonymous code, of the process's /tmp */
	struct stat status; /* as it was when opened */
	const char *failure; /* why it could not be opened or read */
	bool is_read, is_in_use, was_explained;
	struct arena arena;

	struct debug_file *program; /* NULL until it is read, and if that fails */
	struct hashset locations[2]; /* by offset in the file: exact ones, then return addresses */

	struct symtab symtab; /* of the perf map */
	int inner_pid; /* in its own pid namespace */
	uid_t owner;
	uint64_t start_wall_ns; /* of the process */
};

/* The file behind a mapping, or NULL if it is anonymous. `mapped_ns` is 0 if it is not known. */
struct user_file *user_file_of(struct processes *processes, int pid,
			       const struct user_mapping *mapping, uint64_t mapped_ns);
struct user_file *user_file_anonymous(struct processes *processes, int pid);
/* Reads a program or library, the first time that it is called. */
void user_file_read(const struct processes *processes, struct user_file *file, int pid);
/* Frees those that are not marked as in use, and clears the marks. */
void user_files_sweep(struct processes *processes);

/* ---- perf_map.c ---- */

void perf_map_prepare(struct user_file *file, int pid);
const struct symbol *perf_map_find(struct user_file *file, uint64_t address);

/* ---- processes.c ---- */

struct region {
	uint64_t start, end;
	uint64_t bias; /* an address less this is an offset in the file */
	uint64_t since_ns, until_ns;
	struct user_file *file;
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
};

/* NULL unless one and the same code held the address all that time. */
const struct region *processes_find(struct processes *processes, int pid, uint64_t address,
				    struct time_span when);
/* The last moment, up to `before_ns`, when the address held code that has since gone; or 0. */
uint64_t processes_last_held(const struct processes *processes, int pid, uint64_t address,
			     uint64_t before_ns);

/* ---- proc_maps.c ---- */

typedef VEC(struct user_mapping) mapping_list;

/* The text of /proc/PID/NAME, or "". */
const char *proc_read(int pid, const char *name, struct buffer *text);
/* Appends the executable ones in the text of /proc/PID/maps. Their paths point into it. */
void proc_maps_parse(char *text, mapping_list *mappings);
void proc_maps_read(int pid, struct buffer *text, mapping_list *mappings);

/* ---- user_frame.c ---- */

/* All that is known of one instruction. */
struct location {
	const struct frame *frame; /* NULL if nothing was mapped there */
	uint64_t profile_number; /* of the profile that has the frame */
	const char *function;
	enum link link;
	unsigned int machine;
};

struct location processes_locate(struct processes *processes, int pid, uint64_t address,
				 bool is_return, struct time_span when);

#endif
