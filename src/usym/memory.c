// SPDX-License-Identifier: MIT
/* A process's memory: as the kernel copied it, or as it is now. Reading it disturbs no thread. */
#include "internal.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

struct user_memory memory_of_thread(const struct processes *processes, int tid)
{
	AUTO_FREE char *path = text_format("/proc/%d/mem", tid);

	return (struct user_memory){ .fd = processes->proc_is_ours ?
						   open(path, O_RDONLY | O_CLOEXEC) :
						   -1 };
}

/* Returns how much of it one piece has. */
static size_t read_piece(const struct snapshot *snapshot, uint64_t address, char *to, size_t size)
{
	for (size_t i = 0; i < snapshot->piece_count; i++) {
		const struct memory_piece *piece = &snapshot->pieces[i];
		uint64_t offset = address - piece->address;

		if (offset >= piece->size)
			continue;
		size = MIN(size, piece->size - offset);
		memcpy(to, piece->bytes + offset, size);
		return size;
	}
	return 0;
}

bool memory_read(const struct user_memory *memory, uint64_t address, void *to, size_t size)
{
	size_t done = 0, got = 1;

	if (!memory->snapshot)
		return pread(memory->fd, to, size, (off_t)address) == (ssize_t)size;
	for (; done < size && got; done += got)
		got = read_piece(memory->snapshot, address + done, (char *)to + done, size - done);
	return done == size;
}

uint64_t memory_word(const struct user_memory *memory, uint64_t address)
{
	uint64_t word;

	return memory_read(memory, address, &word, sizeof(word)) ? word : 0;
}

void memory_release(struct user_memory *memory)
{
	guard_close(&memory->fd);
}
