/* SPDX-License-Identifier: MIT */
/* The tables that `ktally why` records. Captures hold them, so their keys never change. */
#ifndef KTALLY_WHY_TABLES_H
#define KTALLY_WHY_TABLES_H

#include "keys.h"

/* clang-format off */
/* ROLE_OFF_CPU: all the time of each thread. Beyond the ration, a wait's stacks are [unsampled]. */
#define WHY_WALL_KEY_COUNT 13
#define WHY_WALL_KEYS ((struct schema){ WHY_WALL_KEY_COUNT, { \
	KEY_PID, KEY_TID, KEY_EXECNAME, KEY_REASON, KEY_SYSCALL, KEY_FILE, KEY_SIDE, KEY_LOCK, \
	KEY_WAKER, KEY_WTID, KEY_USTACK, KEY_STACK, KEY_WSTACK } })

/*
 * ROLE_CALL_COUNTS: calls that returned. The second sum is those that returned 0, and the fourth
 * their bytes. The coverage says for how much of the run they were counted.
 */
#define WHY_CALL_KEYS ((struct schema){ 5, { \
	KEY_EXECNAME, KEY_SYSCALL, KEY_FILE, KEY_SIDE, KEY_ERRNO } })

/* ROLE_EVENT: TLB misses, where they can be sampled. */
#define WHY_TLB_KEYS ((struct schema){ 1, { KEY_TID } })
/* clang-format on */

#endif
