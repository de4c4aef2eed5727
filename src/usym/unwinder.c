// SPDX-License-Identifier: MIT
/*
 * Finishes the stacks that the kernel could not, from their snapshots. On the way it gives the
 * kernel the rules of each page that it passes, so that the next such stack needs no snapshot.
 */
#include "internal.h"

#include "cpython_walk.h"

#include <stdlib.h>

#define MOST_PYTHON_THREADS (1 << 15)

struct job {
	struct processes *processes;
	const struct kt_snapshot *head;
	struct user_memory memory;
	struct kt_python_walk python;
};

static const struct region *region_at(const struct job *job, uint64_t address)
{
	return processes_find(job->processes, job->head->pid, address,
			      (struct time_span){ job->head->time_ns, job->head->time_ns });
}

static bool read_memory(void *job, uint64_t address, void *to, size_t size)
{
	return memory_read(&((struct job *)job)->memory, address, to, size);
}

static bool is_code(void *job, uint64_t address)
{
	return region_at(job, address);
}

static inline __u64 kt_python_read(struct kt_python_walk *walk, __u64 address)
{
	const struct job *job = (void *)((char *)walk - offsetof(struct job, python));

	return memory_word(&job->memory, address);
}

/* The kernel's word for it comes first: shared memory is a file to it, and moved code is none. */
static uint64_t key_of_page(const struct job *job, const struct region *region, uint64_t address)
{
	const struct stat *status = &region->file->status;

	if (address / KT_CODE_PAGE == job->head->missed_address / KT_CODE_PAGE)
		return job->head->missed_key;
	if (region->is_anonymous)
		return kt_page_key(job->head->process_key, address);
	return kt_page_key(kt_file_key(status->st_ino, status->st_size, status->st_mtim.tv_sec,
				       status->st_mtim.tv_nsec),
			   address - region->bias);
}

/* What the unwinder needs to know of one frame's code. */
struct code {
	uint64_t key; /* of its page */
	struct user_file *file;
	struct program *program; /* NULL if it was generated */
	uint64_t address; /* in the program */
	bool is_usable;
};

static void publish(struct job *job, const struct code *code, bool needs_guesses)
{
	const struct kt_rule_record *known = rule_table_find(job->processes, code->key);
	rule_list rules = {};

	/* A sleeper may never run. A file that was out of reach may not be, for the next process. */
	if ((known && (known->is_whole || !needs_guesses)) ||
	    job->head->kind == KT_SNAPSHOT_SLEEPER ||
	    (!code->file->is_anonymous &&
	     (code->file->fd < 0 || user_file_has_changed(code->file))))
		return;
	if (code->is_usable)
		program_rules(code->program, code->address - code->address % KT_CODE_PAGE,
			      job->head->is_32_bit, needs_guesses, &rules);
	else
		vec_push(&rules, (struct kt_rule){ .kind = KT_RULE_DAMAGED });
	rule_table_put(job->processes, code->key, rules.at, rules.len * sizeof(*rules.at),
		       needs_guesses);
	vec_release(&rules);
}

/* A program that has the interpreter built in can have any name. */
static void search_for_python(struct processes *processes, const struct code *code)
{
	if (code->file->was_searched_for_python)
		return;
	python_search(code->file, code->program);
	for (size_t i = 0; code->file->python && i < processes->all.len; i++) {
		vec_for_each(region, &processes->all.at[i]->regions) {
			if (region->file == code->file && region->until_ns == STILL_THERE)
				python_note_region(processes, processes->all.at[i], region);
		}
	}
}

static bool find_code(struct job *job, const struct kt_cursor *cursor, struct code *code)
{
	uint64_t address = cursor->pc - !cursor->is_exact;
	const struct region *region = region_at(job, address);

	if (!region)
		return false;
	*code = (struct code){ key_of_page(job, region, address), region->file, .is_usable = true };
	if (code->file->is_anonymous || code->file->is_foreign)
		return true;
	code->program = code->file->program ?:
				user_file_program(job->processes, code->file, job->head->pid);
	code->is_usable = code->program &&
			  program_address(code->program, address - region->bias, &code->address);
	search_for_python(job->processes, code);
	return true;
}

static enum kt_walk_end add_callers(struct job *job, number_list *frames)
{
	struct unwinding unwinding =
		unwinding_begin(job->head, (struct memory){ read_memory, is_code, job });
	bool has_caller = false, is_short;
	struct code code;

	while (find_code(job, &unwinding.cursor, &code)) {
		if (has_caller && frames->len == KT_MAX_FRAMES)
			return KT_END_DEPTH;
		if (has_caller)
			vec_push(frames, unwinding.cursor.pc);
		has_caller =
			code.is_usable && unwinding_step(&unwinding, code.program, code.address);
		publish(job, &code, unwinding.has_guessed);
		if (!has_caller)
			break;
	}
	if (job->head->kind == KT_SNAPSHOT_SLEEPER && job->memory.fd < 0)
		return KT_END_FORBIDDEN;
	/* A signal's handler can have a stack of its own. */
	is_short = job->head->is_short ||
		   (unwinding.cursor.is_exact && unwinding.cursor.sp != job->head->cursor.sp);
	return unwinding.lacked_memory && is_short ? KT_END_SHORT : KT_END_STOPPED;
}

/* Each sleeper would search the whole list again. The key 0 is for the oldest. */
static uint64_t likely_thread(struct job *job, struct hashset *threads)
{
	struct kt_python_walk *walk = &job->python;
	uint64_t thread = threads->count ? 0 : walk->thread, next;
	uint64_t page = walk->thread_pointer / KT_CODE_PAGE;
	void *found;

	for (int i = 0; thread && i < MOST_PYTHON_THREADS; i++, thread = next) {
		hashset_put(threads,
			    kt_python_read(walk, thread + walk->python.thread_id) / KT_CODE_PAGE,
			    (void *)thread);
		next = kt_python_read(walk, thread + KT_PYTHON_NEXT_THREAD);
		if (!next)
			hashset_put(threads, 0, (void *)thread);
	}
	found = hashset_get(threads, page) ?: hashset_get(threads, page - 1);
	return (uint64_t)(found || !walk->is_first_thread ? found : hashset_get(threads, 0));
}

/* As bpf/python.h would, had the thread been running. */
static void add_python(struct job *job, struct unwound *unwound)
{
	struct process *process = process_of(job->processes, job->head->pid);
	enum kt_python_progress progress = KT_PYTHON_SEARCHING;
	struct kt_python_walk *walk = &job->python;

	if (!process->python.interpreters)
		return;
	*walk = (struct kt_python_walk){ process->python, job->head->process_key,
					 job->head->thread_pointer,
					 .is_first_thread = job->head->tid == job->head->pid };
	kt_python_begin(walk);
	if (kt_python_step(walk) && !walk->interpreter)
		walk->thread = likely_thread(job, &process->python_threads);
	for (int i = 0; i < KT_PYTHON_STEPS && (progress = kt_python_step(walk)); i++) {
		if (progress != KT_PYTHON_FOUND)
			continue;
		if (unwound->python.len == KT_PYTHON_FRAMES)
			break;
		vec_push(&unwound->python, walk->found.word);
		if (walk->found.code_id)
			python_code_add(process, &job->memory, walk->code, walk->found.code_id);
	}
	unwound->python_is_cut = progress != KT_PYTHON_DONE;
}

void processes_add_snapshot(struct processes *processes, const struct snapshot *snapshot)
{
	const struct kt_snapshot *head = snapshot->head;
	struct job job = { processes, head, .memory = { snapshot, -1 } };
	struct unwound *unwound;

	if (head->kind == KT_SNAPSHOT_CODE) {
		python_code_add(process_of(processes, head->pid), &job.memory, head->code,
				head->code_id);
		return;
	}
	processes->snapshots++;
	unwound = *vec_push(&processes->unwound, NEW(struct unwound));
	*unwound =
		(struct unwound){ head->number, head->time_ns, .parked_task = head->parked_task };
	hashset_put(&processes->unwound_by_number, head->number, unwound);
	if (head->kind == KT_SNAPSHOT_SLEEPER)
		job.memory = memory_of_thread(processes, head->tid);
	unwound->end = add_callers(&job, &unwound->frames);
	if (head->kind == KT_SNAPSHOT_SLEEPER)
		add_python(&job, unwound);
	memory_release(&job.memory);
}

/* A parked key can be reported at any time until its task is parked again. */
static void date_parked_keys(struct processes *processes)
{
	struct hashset latest = {};

	for (size_t i = processes->unwound.len; i--;) {
		struct unwound *unwound = processes->unwound.at[i];
		const struct unwound *later;

		if (!unwound->parked_task)
			continue;
		later = hashset_get(&latest, unwound->parked_task);
		if (!later) {
			hashset_put(&latest, unwound->parked_task, unwound);
			continue;
		}
		unwound->parked_task = 0;
		unwound->time_ns = later->time_ns;
	}
	hashset_release(&latest);
}

void unwound_forget(struct processes *processes, uint64_t before_ns)
{
	size_t kept = 0;

	date_parked_keys(processes);
	hashset_release(&processes->unwound_by_number);
	vec_for_each(each, &processes->unwound) {
		struct unwound *unwound = *each;

		if (unwound->parked_task || unwound->time_ns >= before_ns) {
			hashset_put(&processes->unwound_by_number, unwound->number, unwound);
			processes->unwound.at[kept++] = unwound;
			continue;
		}
		vec_release(&unwound->frames);
		vec_release(&unwound->python);
		free(unwound);
	}
	processes->unwound.len = kept;
}
