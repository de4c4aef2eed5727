// SPDX-License-Identifier: GPL-2.0 OR MIT
/* While loaded, a timer spins in softirq context for a third or more of CPU 1's time. */
#include <linux/ktime.h>
#include <linux/module.h>
#include <linux/timer.h>

/* A burst must outlast the milliseconds by which a starved guest's sampling timer is late. */
#define BURST_MS 20
#define REST_MS 40

static struct timer_list timer;
static bool is_stopping;

static noinline void ticker_burn(struct timer_list *unused)
{
	ktime_t end = ktime_add_ms(ktime_get(), BURST_MS);
	int i;

	while (ktime_before(ktime_get(), end)) {
		for (i = 0; i < 20000; i++)
			barrier();
	}
	if (!READ_ONCE(is_stopping))
		mod_timer(&timer, jiffies + msecs_to_jiffies(REST_MS));
}

static int __init ticker_init(void)
{
	timer_setup(&timer, ticker_burn, TIMER_PINNED);
	timer.expires = jiffies + 2;
	add_timer_on(&timer, 1);
	return 0;
}

static void __exit ticker_exit(void)
{
	WRITE_ONCE(is_stopping, true);
	del_timer_sync(&timer);
}

module_init(ticker_init);
module_exit(ticker_exit);
MODULE_DESCRIPTION("Burns time in a softirq, for testing profilers");
MODULE_LICENSE("Dual MIT/GPL");
