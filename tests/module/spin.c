// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Reading N bytes from /dev/<module name> spins for N milliseconds in
 *   spin_read -> spin_outer -> spin_leaf -> spin_mix (always inlined; the line marked HOT).
 */
#include <linux/fs.h>
#include <linux/jiffies.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/sched.h>
#include <linux/spinlock.h>
#include <linux/uaccess.h>

static unsigned int init_ms;
module_param(init_ms, uint, 0444);
MODULE_PARM_DESC(init_ms, "milliseconds to spin in .init.text while loading");

static bool irqs_off;
module_param(irqs_off, bool, 0444);
MODULE_PARM_DESC(irqs_off, "call spin_leaf from spin_locked instead, with interrupts off");

static unsigned long leaf_calls;
module_param(leaf_calls, ulong, 0444);
MODULE_PARM_DESC(leaf_calls,
		 "how often spin_outer has called spin_leaf, with one reader at a time");

static u64 sink;

static __always_inline u64 spin_mix(u64 x)
{
	unsigned int i = 100000;

	/* One line, so that every sample in the loop has the same source line. */
	/* clang-format off */
	do { x = x * 6364136223846793005ULL + 1; } while (--i); /* HOT */
	/* clang-format on */
	return x;
}

static noinline u64 spin_leaf(u64 x)
{
	return spin_mix(x) ^ 0x55; /* CALL spin_mix */
}

static noinline void spin_outer(unsigned int ms)
{
	unsigned long end = jiffies + msecs_to_jiffies(ms);

	while (time_before(jiffies, end)) {
		WRITE_ONCE(sink, spin_leaf(READ_ONCE(sink))); /* CALL spin_leaf */
		leaf_calls++;
		cond_resched();
	}
}

static noinline void spin_locked(unsigned int ms)
{
	static DEFINE_SPINLOCK(lock);
	unsigned long end = jiffies + msecs_to_jiffies(ms), flags;

	while (time_before(jiffies, end)) {
		spin_lock_irqsave(&lock, flags);
		sink = spin_leaf(sink); /* CALL with interrupts off */
		spin_unlock_irqrestore(&lock, flags);
		cond_resched();
	}
}

static ssize_t spin_read(struct file *f, char __user *buf, size_t n, loff_t *pos)
{
	n = min_t(size_t, n, 10000);
	if (irqs_off)
		spin_locked(n); /* CALL spin_locked */
	else
		spin_outer(n); /* CALL spin_outer */
	return clear_user(buf, n) ? -EFAULT : n;
}

static const struct file_operations spin_fops = { .owner = THIS_MODULE, .read = spin_read };

static struct miscdevice spin_dev = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = KBUILD_MODNAME,
	.fops = &spin_fops,
	.mode = 0444,
};

static int __init spin_init(void)
{
	unsigned long end = jiffies + msecs_to_jiffies(init_ms);

	while (time_before(jiffies, end))
		WRITE_ONCE(sink, spin_mix(READ_ONCE(sink))); /* INIT */
	return misc_register(&spin_dev);
}

static void __exit spin_exit(void)
{
	misc_deregister(&spin_dev);
}

module_init(spin_init);
module_exit(spin_exit);
MODULE_DESCRIPTION("Spins in a known call chain, for testing profilers");
MODULE_LICENSE("Dual MIT/GPL");
