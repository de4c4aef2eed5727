// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A read of /dev/locks takes a mutex, and a write takes a spinlock. Each holds it for as many
 * milliseconds as it was given bytes, and adds its wait to a parameter.
 */
#include <linux/delay.h>
#include <linux/fs.h>
#include <linux/ktime.h>
#include <linux/miscdevice.h>
#include <linux/module.h>

static DEFINE_MUTEX(table_mutex);
static DEFINE_SPINLOCK(queue_spinlock);

/* Each is guarded by its own lock. */
static unsigned long mutex_wait_ns, spinlock_wait_ns;
module_param(mutex_wait_ns, ulong, 0444);
module_param(spinlock_wait_ns, ulong, 0444);

static ssize_t locks_take_mutex(struct file *file, char __user *buffer, size_t ms, loff_t *place)
{
	u64 start = ktime_get_ns();

	mutex_lock(&table_mutex);
	mutex_wait_ns += ktime_get_ns() - start;
	msleep(ms);
	mutex_unlock(&table_mutex);
	return ms;
}

static ssize_t locks_take_spinlock(struct file *file, const char __user *buffer, size_t ms,
				   loff_t *place)
{
	u64 start;

	preempt_disable();
	start = ktime_get_ns();
	spin_lock(&queue_spinlock);
	spinlock_wait_ns += ktime_get_ns() - start;
	mdelay(ms);
	spin_unlock(&queue_spinlock);
	preempt_enable();
	return ms;
}

static const struct file_operations locks_fops = {
	.owner = THIS_MODULE,
	.read = locks_take_mutex,
	.write = locks_take_spinlock,
};

static struct miscdevice locks_device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = KBUILD_MODNAME,
	.fops = &locks_fops,
};

module_misc_device(locks_device);
MODULE_DESCRIPTION("Contended locks, for testing profilers");
MODULE_LICENSE("Dual MIT/GPL");
