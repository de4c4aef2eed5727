// SPDX-License-Identifier: MIT
/* Patterns that show on the kernel's stacks: memory, interrupts and modules. */
#include "internal.h"

#define MANY_TLB_MISSES 5 /* in a microsecond on the CPU; each costs 10 ns at the least */
#define OFTEN_UNMAPPED 20 /* a second */
#define MUCH_FAULTING 0.03 /* of the time at work */

/* ---- Reclaim and writeback ---- */

static bool is_reclaiming(struct why *why, const struct slice *slice)
{
	return slice->state != STATE_RUNNABLE && slice_reclaims(slice);
}

static void tell_reclaim(struct story *story)
{
	say(story, "%s has to reclaim memory, or wait for it,", story->who);
	say_place(story);
	say(story, ".");
}

const struct pattern memory_reclaim = {
	"memory-reclaim",
	.matches = is_reclaiming,
	.tell = tell_reclaim,
	.advice = "Use less memory, or allow more: see the cgroup's memory.max and memory.high.",
	.keys = "execname,stack",
};

static bool is_writing_back(struct why *why, const struct slice *slice)
{
	return slice->state != STATE_RUNNABLE &&
	       stack_has(slice->stack, slice->state == STATE_SLEEPING ?
					       NAMES("balance_dirty_pages*", "wb_workfn") :
					       NAMES("wb_workfn"));
}

static void tell_writeback(struct story *story)
{
	if (story->main->thread->is_kernels) {
		say(story, "%s writes dirty pages back to the disk.", story->who);
		return;
	}
	say(story, "%s dirties pages faster than the disk takes them, and is paused", story->who);
	say_place(story);
	say(story, ".");
}

const struct pattern writeback = {
	"writeback",
	.matches = is_writing_back,
	.tell = tell_writeback,
	.advice = "Write less, or to a faster disk. If it comes in bursts, raise vm.dirty_bytes.",
	.keys = "execname,file",
};

/* ---- Modules and interrupts ---- */

/* The module's frame that was running, or that had the kernel copy, clear or delay for it. */
static const struct frame *module_frame(const struct slice *slice)
{
	for (size_t i = 0; slice->state == STATE_RUNNING && i < slice->stack->depth; i++) {
		const struct frame *frame = slice->stack->frames[i];

		if (frame->image && frame->image->kind == IMAGE_MODULE)
			return frame;
		if (!name_matches(frame->function,
				  NAMES("delay_*", "__delay", "__udelay", "__ndelay",
					"__const_udelay", "memcpy*", "memset*", "memmove*")))
			break;
	}
	return NULL;
}

static const char *module_function(struct why *why, const struct slice *slice)
{
	return module_frame(slice) ? function_of(why, module_frame(slice)) : NULL;
}

static const char *line_of(struct why *why, const struct frame *frame)
{
	AUTO_BUFFER struct buffer line = {};

	if (why->asking->locate)
		why->asking->locate(why->asking->context, why->profile, frame, &line);
	return line.len ? why_format(why, "%s", line.text) :
			  why_format(why, "+0x%x", (unsigned int)frame->offset);
}

/* Names the hottest function of a module, if that has most of the time, and its hottest line. */
static void say_module(struct story *story)
{
	AUTO_TALLY struct tally functions = {};
	AUTO_TALLY struct tally lines = {};
	struct portion function, line;

	vec_for_each(slice, story->slices) {
		if (module_frame(*slice))
			tally_add(&functions, module_function(story->why, *slice),
				  slice_weight(*slice));
	}
	function = tally_rank(&functions);
	if (!story->subject && function.share < story->finding->share * story->why->at_work_ns / 2)
		return;
	vec_for_each(slice, story->slices) {
		if (module_function(story->why, *slice) == function.name)
			tally_add(&lines, line_of(story->why, module_frame(*slice)),
				  slice_weight(*slice));
	}
	line = tally_rank(&lines);
	say(story, " The hot function is %s, with %.0f%% of it at %s.", function.name,
	    100 * line.share / lines.total, line.name);
}

/* A softirq that a call runs for its own packet is that call's work. */
static bool is_softirq(struct why *why, const struct slice *slice)
{
	return slice->activity == ACTIVITY_KERNEL && name_is_marker(slice->call) &&
	       context_of(slice->stack->frames, slice->stack->depth, false) == CONTEXT_SOFTIRQ;
}

static const char *softirq_of(const struct slice *slice)
{
	if (stack_has(slice->stack, NAMES("net_rx_action", "net_tx_action")))
		return "packets";
	if (stack_has(slice->stack,
		      NAMES("run_timer_softirq", "__run_timer*", "hrtimer_run_softirq")))
		return "timers";
	if (stack_has(slice->stack, NAMES("blk_done_softirq", "blk_complete_reqs")))
		return "disk requests";
	return stack_has(slice->stack, NAMES("rcu_core*")) ? "RCU callbacks" : "deferred work";
}

static void tell_softirq(struct story *story)
{
	AUTO_TALLY struct tally kinds = tally_of(story->slices, softirq_of);

	say(story, "Softirqs for %s run in the time of %s.", tally_rank(&kinds).name,
	    story->task ?: "whichever task they land on");
	say_module(story);
}

const struct pattern softirq_load = {
	"softirq-load",
	.matches = is_softirq,
	.tell = tell_softirq,
	.advice = "Spread the device's interrupts or queues over more CPUs, or have it batch them.",
	.keys = "stack",
};

static bool is_in_module(struct why *why, const struct slice *slice)
{
	return module_frame(slice);
}

static void tell_module(struct story *story)
{
	say(story, "%s runs in a module", story->who);
	say_place(story);
	say(story, ".");
	say_module(story);
}

const struct pattern hot_module = {
	"hot-module",
	.least = 0.1,
	.matches = is_in_module,
	.subject = module_function,
	.least_together = 2, /* never */
	.tell = tell_module,
	.advice =
		"Make that code cheaper, or call it less. ktally annotate shows its instructions.",
	.keys = "line",
};

/* ---- Page tables ---- */

/* The frames of the sender, which may be a hypervisor's; or of a CPU that is interrupted. */
static bool is_shootdown(struct why *why, const struct slice *slice)
{
	const struct stack *stack = slice->stack;

	if (slice->activity != ACTIVITY_KERNEL)
		return false;
	if (is(slice->call, MARKER_INTERRUPT))
		return stack_has(stack, NAMES("flush_tlb_func*"));
	if (stack_has(stack, NAMES("smp_call_function_many*")))
		return stack_has(stack, NAMES("flush_tlb_*", "arch_tlbbatch_flush"));
	return stack_has(stack, NAMES("native_flush_tlb_multi", "native_flush_tlb_others",
				      "kvm_flush_tlb_*", "hyperv_flush_tlb_*", "xen_flush_tlb_*",
				      "sbi_remote_sfence_vma*"));
}

static void tell_shootdowns(struct story *story)
{
	say(story, "%s changes its memory map", story->who);
	say_place(story);
	say(story, ", and each time interrupts the CPUs of its other threads to flush their TLBs.");
}

const struct pattern tlb_shootdowns = {
	"tlb-shootdowns",
	.least = 0.1,
	.matches = is_shootdown,
	.tell = tell_shootdowns,
	.advice = "Unmap or protect memory less often and in larger pieces, or keep it for reuse.",
	.keys = "syscall,ustack",
};

static double misses_per_us(const struct thread *thread)
{
	return thread->cpu_ns ? thread->tlb_misses * NS_PER_US / thread->cpu_ns : 0;
}

static bool misses_tlb(struct why *why, const struct slice *slice)
{
	return slice->activity == ACTIVITY_USER && misses_per_us(slice->thread) >= MANY_TLB_MISSES;
}

static void tell_tlb_misses(struct story *story)
{
	say(story, "%s runs user code that misses the TLB %.0f times in each microsecond.",
	    story->who, misses_per_us(story->main->thread));
}

const struct pattern tlb_misses = {
	"tlb-misses",
	.least = 0.1,
	.matches = misses_tlb,
	.tell = tell_tlb_misses,
	.advice = "Use huge pages for that data, or touch it in order.",
	.keys = "execname,ustack",
};

static bool is_fault(struct why *why, const struct slice *slice)
{
	return is(slice->call, MARKER_PAGE_FAULT) && slice->state != STATE_RUNNABLE;
}

static bool is_on_file(const struct slice *slice)
{
	return stack_has(slice->stack, NAMES("filemap_*", "next_uptodate_*", "do_read_fault",
					     "__do_fault", "shmem_fault"));
}

/* By how much a task's faults on its own memory outweigh those on files. */
static void mark_fault(struct why *why, const struct slice *slice)
{
	if (is_fault(why, slice))
		*mark_of(why, &heap_trimming, slice->task) +=
			is_on_file(slice) ? -slice->ns : slice->ns;
}

/* Whether it is a step of mapping, faulting and unmapping, in a task that does so over and over. */
static bool is_refaulting(struct why *why, const struct slice *slice)
{
	return slice->activity == ACTIVITY_KERNEL &&
	       (is_fault(why, slice) || slice->family == FAMILY_UNMAP ||
		slice->family == FAMILY_MAP) &&
	       family_rates(why, slice->task, FAMILY_UNMAP, NULL).calls >= OFTEN_UNMAPPED;
}

static bool is_trimming(struct why *why, const struct slice *slice)
{
	return is_refaulting(why, slice) &&
	       *mark_of(why, &heap_trimming, slice->task) >= MUCH_FAULTING * why->busy_ns;
}

static const char *unmapping_of(const struct slice *slice)
{
	return slice->family == FAMILY_UNMAP ? slice->call : NULL;
}

/* Ends the sentence. The unmapping may all be that of a task which it does not name. */
static void say_unmappings(struct story *story, const char *joint)
{
	AUTO_TALLY struct tally calls = tally_of(story->slices, unmapping_of);
	const char *call = tally_rank(&calls).name;
	double rate = call_rates_among(story->why, &story->tasks, call, NULL).calls;

	if (calls.list.len && rate >= 1)
		say(story, "%s %s calls of %s a second", joint, rate_text(story, rate), call);
	say(story, ".");
}

static void tell_trimming(struct story *story)
{
	say(story, "%s gives memory back to the kernel and faults it in again", story->who);
	say_unmappings(story, ":");
}

const struct pattern heap_trimming = {
	"heap-trimming",
	.least = 0.1,
	.mark = mark_fault,
	.matches = is_trimming,
	.tell = tell_trimming,
	.advice = "Reuse the memory, or have the allocator keep it: glibc's has "
		  "MALLOC_TRIM_THRESHOLD_ and MALLOC_MMAP_THRESHOLD_.",
	.keys = "syscall,ustack",
};

/* The time in faults: each task's, and under NULL that of all. */
static void mark_storm(struct why *why, const struct slice *slice)
{
	if (!is_fault(why, slice) || slice->finding || slice->activity == ACTIVITY_IDLE)
		return;
	*mark_of(why, &fault_storm, slice->task) += slice_weight(slice);
	*mark_of(why, &fault_storm, NULL) += slice_weight(slice);
}

/* Unmapping can cost more than the faults. It joins them if they have a storm's share alone. */
static bool is_in_storm(struct why *why, const struct slice *slice)
{
	return is_fault(why, slice) ||
	       (*mark_of(why, &fault_storm, NULL) >= fault_storm.least * why->at_work_ns &&
		*mark_of(why, &fault_storm, slice->task) >= MUCH_FAULTING * why->busy_ns &&
		is_refaulting(why, slice));
}

static const char *memory_of(const struct slice *slice)
{
	if (!is(slice->call, MARKER_PAGE_FAULT))
		return NULL;
	if (slice->state == STATE_SLEEPING)
		return "mapped files, and waits for their pages";
	return is_on_file(slice) ? "mapped files" : "memory that it has not touched before";
}

static void tell_faults(struct story *story)
{
	AUTO_TALLY struct tally kinds = tally_of(story->slices, memory_of);

	say(story, "%s takes page faults on %s", story->who, tally_rank(&kinds).name);
	say_unmappings(story, ", with");
}

const struct pattern fault_storm = {
	"fault-storm",
	.least = 0.2,
	.mark = mark_storm,
	.matches = is_in_storm,
	.tell = tell_faults,
	.advice =
		"Keep mappings for reuse, fill them at once with MAP_POPULATE, or use huge pages.",
	.keys = "execname,ustack",
};
