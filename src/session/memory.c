// SPDX-License-Identifier: MIT
/* Names for places in memory: the data that a sample was about, and locks. */
#include "internal.h"

#include <inttypes.h>
#include <unistd.h>

#define LARGEST_LOCK 64 /* a larger variable has the lock somewhere inside it */

static bool find_variable(const struct sample *sample, uint64_t address, uint64_t region,
			  struct variable *variable)
{
	struct session *session = sample->session;
	struct symbol symbol;

	if (region == KT_NAME_KERNEL &&
	    symbolizer_variable(session->symbolizer, address, &symbol)) {
		*variable = (struct variable){ symbol.module, symbol.name, address - symbol.address,
					       symbol.size };
		return true;
	}
	if (region != KT_NAME_ANON && !(region & KT_NAME_SENT))
		return false;
	return processes_variable(
		session->processes, sample->raw->user.pid, address,
		region == KT_NAME_ANON ? NULL : collector_text(session->collector, region),
		sample->raw->when, variable);
}

static void format_variable(const struct variable *variable, struct buffer *text)
{
	if (variable->image)
		buffer_printf(text, "%s`", variable->image);
	buffer_puts(text, variable->name);
}

/* The words are the address and its region. */
const char *data_text(const struct sample *sample, const uint64_t *words, struct buffer *scratch)
{
	struct variable variable;

	if (find_variable(sample, words[0], words[1], &variable))
		format_variable(&variable, scratch);
	else if (words[0] && !(words[1] == KT_NAME_KERNEL &&
			       symbolizer_hides_addresses(sample->session->symbolizer)))
		buffer_printf(scratch, "0x%" PRIx64, words[0] - words[0] % getpagesize());
	return scratch->text ?: MARKER_UNKNOWN;
}

static bool format_named_lock(const struct sample *sample, uint64_t address, uint64_t region,
			      struct buffer *text)
{
	struct variable variable;

	if (!find_variable(sample, address, region, &variable))
		return false;
	format_variable(&variable, text);
	if (variable.size > LARGEST_LOCK && variable.offset)
		buffer_printf(text, "+0x%" PRIx64, variable.offset);
	return true;
}

static const char *futex_text(const struct sample *sample, const uint64_t *words,
			      struct buffer *text)
{
	if (!format_named_lock(sample, words[0], words[1], text))
		buffer_printf(text, "%s 0x%" PRIx64,
			      collector_text(sample->session->collector, words[1]) ?: MARKER_OTHER,
			      words[0]);
	if (words[2] != KT_FUTEX_MUTEX)
		buffer_puts(text, words[2] == KT_FUTEX_WAKE ? WAKE_SUFFIX : CONDITION_SUFFIX);
	return text->text;
}

/* Of a lock that is in no variable. */
static const char *lock_class(unsigned int flags)
{
	if (flags & KT_LOCK_MUTEX)
		return "[mutex]";
	if (flags & KT_LOCK_RT)
		return "[rt mutex]";
	if (flags & (KT_LOCK_READ | KT_LOCK_WRITE))
		return flags & KT_LOCK_SPINS ? "[rwlock]" : "[rwsem]";
	return flags & KT_LOCK_SPINS ? "[spinlock]" : "[semaphore]";
}

/* The words are the address, its region if it is a futex, and a kt_lock_kind. */
const char *lock_text(const struct sample *sample, const uint64_t *words, struct buffer *scratch)
{
	switch (words[2]) {
	case KT_NO_LOCK:
		return MARKER_NONE;
	case KT_MMAP_LOCK:
		return "mmap_lock";
	case KT_SIGNAL_LOCK:
		return "siglock";
	case KT_RUN_QUEUE_LOCK:
		return "rq_lock";
	default:
		if (words[2] < KT_KERNEL_LOCK)
			return futex_text(sample, words, scratch);
		if (format_named_lock(sample, words[0], KT_NAME_KERNEL, scratch))
			return scratch->text;
		return lock_class(words[2] - KT_KERNEL_LOCK);
	}
}
