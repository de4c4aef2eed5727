// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The counters that QEMU's x86 CPUs lack. Their overflows are real NMIs, raised by the HPET.
 *
 * "cpu" has four counters. Whatever their events, they count the nanoseconds in which the CPU is
 * not halted. Like Intel's driver before 2025, it reports the period that begins with a sample.
 *
 * "ibs_op" follows AMD's rules: it takes over precise cycles, excludes nothing, and rounds a fixed
 * period down to a multiple of 16; as in Linux 7, it refuses a short one. Its kernel samples are all
 * at pmu_retired_op(), where no NMI lands, so only the callchain that it saves has true callers.
 * Its data address is the one in rbx, and it missed the TLB if that is odd.
 */
#include <linux/io.h>
#include <linux/kallsyms.h>
#include <linux/kprobes.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/perf_event.h>
#include <linux/sched/clock.h>
#include <linux/version.h>
#include <asm/nmi.h>

#define COUNTERS 4
#define IBS_COUNTER COUNTERS
#define STEP_NS 233000 /* between NMIs: a prime number of microseconds */
#define LONGEST_STEP_NS (4 * STEP_NS) /* beyond it, QEMU itself was not running */
#define IBS_SHORTEST_PERIOD 0x90
#define GUEST_IP 0xfff0
#define HLT 0xf4

struct core {
	struct perf_event *counters[COUNTERS + 1];
	u64 last_ns;
	bool is_disabled;
};

static DEFINE_PER_CPU(struct core, cores);
static struct pmu ibs;

/* An oracle for coverage, over all sampling events. A test may set each to 0. */
static unsigned long counted_cycles, sampled_cycles, samples;
module_param(counted_cycles, ulong, 0644);
module_param(sampled_cycles, ulong, 0644);
module_param(samples, ulong, 0644);

/* The kernel exports none of these. */
static typeof(perf_event_overflow) *overflow;
static typeof(perf_sample_event_took) *sample_took;
static typeof(perf_callchain) *callchain;
static int __percpu *bpf_is_active;

/* ---- Counting ---- */

static void reload(struct hw_perf_event *hw)
{
	if (local64_read(&hw->period_left) > 0)
		return;
	if (local64_add_return(hw->sample_period, &hw->period_left) <= 0)
		local64_set(&hw->period_left, hw->sample_period);
	hw->last_period = hw->sample_period;
}

static void stop(struct perf_event *event, int flags)
{
	WRITE_ONCE(event->hw.state, PERF_HES_STOPPED | PERF_HES_UPTODATE);
}

static void start(struct perf_event *event, int flags)
{
	reload(&event->hw);
	barrier();
	WRITE_ONCE(event->hw.state, 0);
}

/* KVM leaves the flag on while the host handles the interrupt that stopped the guest. */
static bool is_in_guest(void)
{
	return current->flags & PF_VCPU && irq_count() == NMI_OFFSET + HARDIRQ_OFFSET;
}

static noinline void pmu_retired_op(void)
{
	barrier();
}

static int report_ibs(struct perf_event *event, struct perf_sample_data *data, struct pt_regs *regs)
{
	struct pt_regs of_op = *regs;

	if (is_in_guest())
		of_op.ip = GUEST_IP;
	else if (!user_mode(regs))
		of_op.ip = (unsigned long)pmu_retired_op;
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 1, 0)
	data->addr = regs->bx;
	data->data_src.val =
		user_mode(regs) && regs->bx & 1 ? PERF_MEM_S(TLB, MISS) : PERF_MEM_S(TLB, HIT);
	data->sample_flags |= PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC;
#endif
	if (event->attr.sample_type & PERF_SAMPLE_CALLCHAIN) {
		data->callchain = callchain(event, regs);
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 1, 0)
		data->sample_flags |= PERF_SAMPLE_CALLCHAIN;
#endif
	}
	return overflow(event, data, &of_op);
}

/* A real interrupt would have come when the period ended, not a whole step later. */
static s64 until_interrupt(struct perf_event *event, s64 step)
{
	return min_t(s64, step, local64_read(&event->hw.period_left) + event->hw.last_period / 4);
}

/* The kernel runs no BPF program for an overflow that interrupts one, or a call on a map. */
static void tally_overflow(struct perf_event *event)
{
	u64 count = local64_read(&event->count);
	u64 cycles = count - local64_xchg(&event->hw.prev_count, count);

	if (this_cpu_read(*bpf_is_active))
		return;
	xadd(&sampled_cycles, cycles);
	xadd(&samples, 1);
}

static void advance(struct perf_event *event, s64 amount, struct pt_regs *regs)
{
	struct hw_perf_event *hw = &event->hw;
	struct perf_sample_data data;

	local64_add(amount, &event->count);
	if (!is_sampling_event(event))
		return;
	xadd(&counted_cycles, amount);
	if (local64_sub_return(amount, &hw->period_left) > 0)
		return;
	tally_overflow(event);
	reload(hw);
	perf_sample_data_init(&data, 0, hw->last_period);
	if ((hw->idx == IBS_COUNTER ? report_ibs : overflow)(event, &data, regs))
		stop(event, 0);
	sample_took(sched_clock() - this_cpu_read(cores.last_ns));
}

static bool is_excluded(const struct perf_event_attr *attr, struct pt_regs *regs)
{
	if (is_in_guest() ? attr->exclude_guest : attr->exclude_host)
		return true;
	return user_mode(regs) ? attr->exclude_user : attr->exclude_kernel;
}

/* The idle task also runs modules, and nothing is mapped before a module's first byte. */
static bool is_halted(struct pt_regs *regs)
{
	return is_idle_task(current) && offset_in_page(regs->ip) &&
	       ((const u8 *)regs->ip)[-1] == HLT;
}

static struct perf_event *if_counting(struct perf_event *event, struct pt_regs *regs)
{
	return event && !event->hw.state && !is_excluded(&event->attr, regs) ? event : NULL;
}

static int on_nmi(unsigned int type, struct pt_regs *regs)
{
	struct core *core = this_cpu_ptr(&cores);
	u64 now = sched_clock();
	s64 step = min_t(u64, now - core->last_ns, LONGEST_STEP_NS), shortest = step;
	int i;

	core->last_ns = now;
	if (READ_ONCE(core->is_disabled) || is_halted(regs))
		return NMI_HANDLED;
	for (i = 0; i < ARRAY_SIZE(core->counters); i++) {
		struct perf_event *event = if_counting(READ_ONCE(core->counters[i]), regs);

		if (event && is_sampling_event(event)) {
			shortest = min(shortest, until_interrupt(event, step));
			advance(event, until_interrupt(event, step), regs);
		}
	}
	/* Counters that only count are oracles, so they must see the cycles that the others saw. */
	for (i = 0; i < ARRAY_SIZE(core->counters); i++) {
		struct perf_event *event = if_counting(READ_ONCE(core->counters[i]), regs);

		if (event && !is_sampling_event(event))
			advance(event, shortest, regs);
	}
	return NMI_HANDLED;
}

/* ---- The two PMUs ---- */

static int cpu_event_init(struct perf_event *event)
{
	struct perf_event_attr *attr = &event->attr;

	if (attr->type != PERF_TYPE_HARDWARE && attr->type != PERF_TYPE_HW_CACHE &&
	    attr->type != PERF_TYPE_RAW)
		return -ENOENT;
	if (!attr->precise_ip)
		return 0;
	if (attr->precise_ip > 2 || attr->type != PERF_TYPE_HARDWARE ||
	    attr->config != PERF_COUNT_HW_CPU_CYCLES)
		return -EOPNOTSUPP;
	attr->type = ibs.type; /* the core then tries again with that PMU */
	return -ENOENT;
}

static int ibs_event_init(struct perf_event *event)
{
	if (event->attr.type != ibs.type)
		return -ENOENT;
	if (!event->attr.freq) {
		event->hw.last_period = event->hw.sample_period &= ~15ULL;
		if (event->hw.sample_period < IBS_SHORTEST_PERIOD)
			return -EINVAL;
	}
#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 1, 0)
	if (event->attr.sample_type & PERF_SAMPLE_CALLCHAIN)
		event->attr.sample_type |= __PERF_SAMPLE_CALLCHAIN_EARLY;
#endif
	return 0;
}

static int add(struct perf_event *event, int flags)
{
	struct core *core = this_cpu_ptr(&cores);
	bool is_ibs = event->pmu == &ibs;
	int i;

	for (i = is_ibs ? IBS_COUNTER : 0; i < COUNTERS + is_ibs; i++) {
		if (core->counters[i])
			continue;
		event->hw.idx = i;
		stop(event, 0);
		WRITE_ONCE(core->counters[i], event);
		if (flags & PERF_EF_START)
			start(event, PERF_EF_RELOAD);
		return 0;
	}
	return -EAGAIN;
}

static void del(struct perf_event *event, int flags)
{
	stop(event, 0);
	WRITE_ONCE(this_cpu_ptr(&cores)->counters[event->hw.idx], NULL);
}

static void read_count(struct perf_event *event)
{
}

static void disable(struct pmu *pmu)
{
	WRITE_ONCE(this_cpu_ptr(&cores)->is_disabled, true);
}

static void enable(struct pmu *pmu)
{
	WRITE_ONCE(this_cpu_ptr(&cores)->is_disabled, false);
}

static struct pmu cpu = {
	.task_ctx_nr = perf_hw_context,
	.event_init = cpu_event_init,
	.add = add,
	.del = del,
	.start = start,
	.stop = stop,
	.read = read_count,
	.pmu_disable = disable,
	.pmu_enable = enable,
};

static struct pmu ibs = {
	.task_ctx_nr = perf_invalid_context,
	.capabilities = PERF_PMU_CAP_NO_EXCLUDE,
	.event_init = ibs_event_init,
	.add = add,
	.del = del,
	.start = start,
	.stop = stop,
	.read = read_count,
};

/* ---- The source of NMIs ---- */

#define IOAPIC_BASE 0xfec00000
#define IOAPIC_WINDOW 0x10
#define IOAPIC_ROUTE_OF_RTC (0x10 + 2 * 8)
#define ROUTE_AS_NMI 0x400
#define ROUTE_TO_ALL 0xff000000

#define HPET_BASE 0xfed00000
#define HPET_NOW 0xf0
#define HPET_TIMER1_MODE 0x120
#define HPET_TIMER1_DUE 0x128
#define HPET_PERIODIC_32_BIT 0x14c
#define HPET_TICK_NS 10

/* The HPET's second timer stands in for the RTC's interrupt, which no test uses. */
static int start_nmis(void)
{
	void __iomem *ioapic = ioremap(IOAPIC_BASE, PAGE_SIZE);
	void __iomem *hpet = ioremap(HPET_BASE, PAGE_SIZE);

	if (!ioapic || !hpet)
		return -ENOMEM;
	writel(IOAPIC_ROUTE_OF_RTC + 1, ioapic);
	writel(ROUTE_TO_ALL, ioapic + IOAPIC_WINDOW);
	writel(IOAPIC_ROUTE_OF_RTC, ioapic);
	writel(ROUTE_AS_NMI, ioapic + IOAPIC_WINDOW);

	writel(HPET_PERIODIC_32_BIT, hpet + HPET_TIMER1_MODE);
	/* First the deadline, which must not have passed by the time it is set; then the period. */
	writel(readl(hpet + HPET_NOW) + NSEC_PER_SEC / 10 / HPET_TICK_NS, hpet + HPET_TIMER1_DUE);
	writel(STEP_NS / HPET_TICK_NS, hpet + HPET_TIMER1_DUE);
	return 0;
}

/* It is not exported, but a kprobe finds it by name. */
static void *find_kallsyms_lookup_name(void)
{
	struct kprobe probe = { .symbol_name = "kallsyms_lookup_name",
				.flags = KPROBE_FLAG_DISABLED };

	if (register_kprobe(&probe))
		return NULL;
	unregister_kprobe(&probe);
	return probe.addr;
}

/* There is no exit: the guest is thrown away. */
static int __init pmu_init(void)
{
	typeof(kallsyms_lookup_name) *find_symbol = find_kallsyms_lookup_name();

	if (!find_symbol)
		return -ENOENT;
	bpf_is_active = (int __percpu *)find_symbol("bpf_prog_active");
	overflow = (void *)find_symbol("perf_event_overflow");
	sample_took = (void *)find_symbol("perf_sample_event_took");
	callchain = (void *)find_symbol("perf_callchain");
	if (!bpf_is_active || !overflow || !sample_took || !callchain)
		return -ENOENT;
	if (perf_pmu_register(&cpu, "cpu", PERF_TYPE_RAW) || perf_pmu_register(&ibs, "ibs_op", -1))
		return -EBUSY;
	return register_nmi_handler(NMI_LOCAL, on_nmi, 0, "pmu") ?: start_nmis();
}

module_init(pmu_init);
MODULE_DESCRIPTION("Counters that overflow by NMI, for testing profilers under emulation");
MODULE_LICENSE("Dual MIT/GPL");
