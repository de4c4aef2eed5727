// SPDX-License-Identifier: MIT
/*
 * What the names on a kernel stack say about how it got there. The kernel's preempt_count would
 * say the same, but x86 keeps it in a per-CPU variable that many kernels do not let BPF find.
 */
#include "internal.h"

static const char *const softirq_entries[] = { "__do_softirq", "handle_softirqs", NULL };

static const char *const hardirq_entries[] = {
	/* x86 */
	"asm_sysvec_*", "sysvec_*", "asm_common_interrupt", "common_interrupt",
	"asm_spurious_interrupt", "asm_exc_nmi", "fred_extint", "fred_sysvec_*",
	"xen_pv_evtchn_do_upcall",
	/* arm64 */
	"el1_irq", "el1_interrupt", "el0_interrupt", "el1h_64_irq*", "el0t_64_irq*",
	"gic_handle_irq",
	/* riscv */
	"do_irq", "handle_riscv_irq", "generic_handle_arch_irq", NULL
};

/* Called on the way out of an interrupt, but on the task's own behalf. */
static const char *const task_resumptions[] = { "irqentry_exit*", "preempt_schedule_irq",
						"exit_to_user_mode*", "do_notify_resume", NULL };

/* The entry stubs: unwinders step from these to the saved registers. */
static const char *const interruptions[] = { "asm_sysvec_*",
					     "asm_exc_*",
					     "asm_common_interrupt",
					     "asm_spurious_interrupt",
					     "asm_fred_entrypoint_kernel",
					     "el1h_64_irq",
					     "el1h_64_sync",
					     "el1h_64_fiq",
					     "el1_irq",
					     "el1_sync",
					     "handle_exception",
					     "ret_from_exception",
					     NULL };

static const char *const fault_entries[] = { "asm_exc_page_fault", "exc_page_fault",
					     "do_mem_abort",	   "do_page_fault",
					     "handle_page_fault",  NULL };

static const char *const tracer_frames[] = { "bpf_trace_run*", "__bpf_trace_*", "__traceiter_*",
					     "perf_trace_sys_e*", NULL };

/* From Linux 7. They run only while the tracepoints on system calls are in use. */
static const char *const call_tracers[] = { "trace_syscall_enter", "trace_syscall_exit", NULL };

static const char *const interrupt_enablers[] = { "_raw_spin_unlock_irq*",
						  "_raw_read_unlock_irq*",
						  "_raw_write_unlock_irq*",
						  "finish_task_switch",
						  "__do_softirq",
						  "handle_softirqs",
						  NULL };

static const char *const timer_runners[] = { "hrtimer_*",
					     "__hrtimer_run_queues",
					     "call_timer_fn",
					     "__run_timer*",
					     "run_timer_softirq",
					     "process_timeout",
					     NULL };

bool name_matches(const char *name, const char *const *patterns)
{
	for (; name && *patterns; patterns++) {
		const char *pattern = *patterns;
		size_t same = 0;

		while (name[same] && name[same] == pattern[same])
			same++;
		/* A dot begins a compiler's suffix, as in "handle_softirqs.isra.0". */
		if (pattern[same] == '*' || (!pattern[same] && (!name[same] || name[same] == '.')))
			return true;
	}
	return false;
}

bool frame_is_named(const struct frame *frame, const char *const *patterns)
{
	return frame->image && frame->image->kind == IMAGE_KERNEL &&
	       name_matches(frame->function, patterns);
}

/* The position of the first frame with such a name, or `depth`. */
static size_t find_named(const struct frame *const *frames, size_t depth,
			 const char *const *patterns)
{
	size_t position = 0;

	while (position < depth && !frame_is_named(frames[position], patterns))
		position++;
	return position;
}

bool frame_is_marker(const struct frame *frame, const char *label)
{
	return frame->flags & FRAME_MARKER && !text_compare(frame->function, label);
}

bool frame_is_outside_kernel(const struct frame *frame)
{
	return frame_is_marker(frame, MARKER_USER) || frame_is_marker(frame, MARKER_GUEST);
}

enum context context_of(const struct frame *const *frames, size_t depth, bool is_idle_task)
{
	for (size_t i = 0; i < depth && !frame_is_named(frames[i], task_resumptions); i++) {
		if (frame_is_named(frames[i], softirq_entries))
			return CONTEXT_SOFTIRQ;
		if (frame_is_named(frames[i], hardirq_entries))
			return CONTEXT_HARDIRQ;
	}
	return is_idle_task ? CONTEXT_IDLE : CONTEXT_TASK;
}

bool frame_enables_interrupts(const struct frame *frame)
{
	return frame_is_named(frame, interrupt_enablers);
}

bool frame_traces_calls(const struct frame *frame)
{
	return frame_is_named(frame, call_tracers);
}

bool frame_is_interruption(const struct frame *frame)
{
	return frame_is_named(frame, interruptions);
}

const char *context_name(enum context context)
{
	static const char *const names[] = { "task", "softirq", "hardirq", "idle" };

	return names[context];
}

/*
 * An interrupt borrows the task that it lands on, registers and all. A fault or a softirq that
 * a call brings on itself is that call's work.
 */
const char *context_outside_call(const struct frame *const *frames, size_t depth, bool is_in_call)
{
	bool has_resumed = false, has_faulted = false;

	for (size_t i = 0; i < depth; i++) {
		if (frame_is_named(frames[i], hardirq_entries) && !(has_resumed && is_in_call))
			return MARKER_INTERRUPT;
		has_resumed |= frame_is_named(frames[i], task_resumptions);
		has_faulted |= frame_is_named(frames[i], fault_entries);
	}
	/* Early in a fault, x86 keeps its error code where the call's number would be. */
	if (has_faulted && (!is_in_call || frame_is_named(frames[depth - 1], fault_entries)))
		return MARKER_PAGE_FAULT;
	return NULL;
}

size_t context_interrupt_depth(const struct frame *const *frames, size_t depth)
{
	return find_named(frames, depth, hardirq_entries);
}

/* They run from a helper, through our programs, to the tracepoint's glue, which may be inlined. */
size_t context_tracer_depth(const struct frame *const *frames, size_t depth)
{
	size_t first = find_named(frames, depth, tracer_frames);

	if (first == depth)
		return 0;
	while (first < depth && frame_is_named(frames[first], tracer_frames))
		first++;
	return first;
}

/* A packet to this machine is received in a softirq that its sender runs on the way out. */
static bool is_own_packet(const struct frame *const *frames, size_t depth)
{
	static const char *const backlog[] = { "process_backlog", NULL };
	static const char *const senders[] = { "__dev_queue_xmit", "ip_finish_output*",
					       "ip6_finish_output*", NULL };
	size_t entry = find_named(frames, depth, softirq_entries);

	return find_named(frames, depth, backlog) < entry &&
	       find_named(frames + entry, depth - entry, senders) < depth - entry;
}

struct wakeup context_of_wakeup(const struct frame *const *frames, size_t depth, bool is_idle_task)
{
	size_t task = find_named(frames, depth, task_resumptions);
	size_t hardirq = find_named(frames, task, hardirq_entries);
	size_t entry = find_named(frames, hardirq, softirq_entries);

	if (!is_idle_task && hardirq == task && (entry == task || is_own_packet(frames, task)))
		return (struct wakeup){ .depth = depth };
	return (struct wakeup){
		find_named(frames, entry, timer_runners) < entry ? MARKER_TIMER : MARKER_INTERRUPT,
		MIN(entry + 1, depth),
	};
}
