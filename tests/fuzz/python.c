// SPDX-License-Identifier: MIT
/* What another user's interpreter has in its memory. */
#include "../../src/usym/internal.h"
#include "fuzz.h"

#include <sys/mman.h>
#include <unistd.h>

#define HEAP 0x10000000 /* free under the sanitizers too */
#define HEAP_SIZE (64 << 10)

/* The bytes are a process's memory, from address 0. They begin with pointers to a code's parts. */
TARGET(python)
{
	struct memory_piece piece = { 0, size, (const uint8_t *)text };
	struct user_memory memory = { &(struct snapshot){ NULL, &piece, 1 }, -1 };
	struct process process = { .python = { 1, .parts = { 0, 8, 16 }, .first_line = 24 } };
	struct frame frame;
	struct image image;

	for (union kt_python_frame word = { .code_id = 9 }; word.code_id <= 13; word.code_id++) {
		process.python.minor = word.code_id;
		python_code_add(&process, &memory, 0, word.code_id);
		for (word.instruction = 0; word.instruction < 64; word.instruction++) {
			assert_true(!python_code_frame(&process, word, &frame, &image) ||
				    (strlen(frame.function) < 4 * size &&
				     text_ends(frame.file, image.name)));
		}
	}
	hashset_release(&process.python_codes);
	arena_release(&process.arena);
}

/* How an input of python_stack begins. */
struct scene {
	struct kt_python layout;
	uint64_t thread_pointer;
	uint8_t is_first_thread, is_whole;
	char native
		[14]; /* a letter for each frame: the l(oop), the rest of the i(nterpreter), or other */
};

/* A sleeper's memory is read from /proc, so the bytes must be in this very process. */
static const struct unwound *walk_sleeper(struct processes *processes, const struct scene *scene,
					  const char *bytes, size_t size)
{
	struct kt_snapshot head = { KT_SNAPSHOT_SLEEPER, .thread_pointer = scene->thread_pointer,
				    .pid = getpid(), .tid = getpid() };
	struct process *process;
	void *heap = mmap((void *)HEAP, HEAP_SIZE, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);

	assert_ptr_equal(heap, HEAP);
	memcpy(heap, bytes, MIN(size, HEAP_SIZE));
	head.pid += !(scene->is_first_thread & 1);
	process = process_of(processes, head.pid);
	process->stale_ns = 0; /* so that it has no code, and its maps are not read */
	process->python = scene->layout;
	processes_add_snapshot(processes, &(struct snapshot){ .head = &head });
	munmap(heap, HEAP_SIZE);
	return processes->unwound.at[0];
}

static bool is_in_list(const frame_list *frames, const struct frame *wanted)
{
	vec_for_each(frame, frames) {
		if (*frame == wanted)
			return true;
	}
	return false;
}

static void check_splice(struct processes *processes, const struct scene *scene,
			 const struct unwound *unwound)
{
	struct python_build build = { scene->layout, .version = "3" };
	struct user_file interpreter = { .image = { IMAGE_USER, .name = "python" },
					 .python = &build };
	struct user_file other = { .image = { IMAGE_USER, .name = "other" } };
	struct user_chain chain = { processes->all.at[0]->pid,
				    .python = { unwound->python.at, unwound->python.len },
				    .python_is_cut = unwound->python_is_cut };
	location_list native = {};
	frame_list frames = {};
	struct cut cut;

	for (size_t i = 0; !i || (i < sizeof(scene->native) && scene->native[i]); i++) {
		char kind = scene->native[i];
		struct user_file *file = kind == 'l' || kind == 'i' ? &interpreter : &other;
		struct frame frame = { .image = &file->image, .address = i };

		vec_push(&native, (struct location){ profile_frame(processes->profile, &frame),
						     .file = file, .runs_python = kind == 'l' });
	}
	cut = python_splice(processes, &chain, &native, scene->is_whole & 1, &frames);
	assert_true(frames.len <= native.len + chain.python.len + 2);
	/* Only the interpreter's own frames may go without a mark. */
	vec_for_each(location, &native)
		assert_true(location->file->python || cut.reason ||
			    is_in_list(&frames, location->frame));
	vec_for_each(frame, &frames)
		log_say(processes->log, LOG_NOTICE, "%s:%u", (*frame)->function ?: "",
			(*frame)->line);
	vec_release(&native);
	vec_release(&frames);
}

/* The bytes are memory at HEAP: a scene, and then interpreters, threads, frames and code. */
TARGET(python_stack)
{
	AUTO(profile_guard) struct profile *profile = profile_new(&(struct origin){});
	struct processes *processes = processes_new(&machine->log, true);
	const struct unwound *unwound;
	struct scene scene = {};

	memcpy(&scene, text, MIN(size, sizeof(scene)));
	processes_use_profile(processes, profile, false);
	unwound = walk_sleeper(processes, &scene, text, size);
	assert_true(unwound->python.len <= KT_PYTHON_FRAMES);
	check_splice(processes, &scene, unwound);
	processes_free(processes);
}
