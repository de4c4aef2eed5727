// SPDX-License-Identifier: (MIT OR GPL-2.0)
/*
 * ktally's one BPF object. The collector loads only the programs that a query needs.
 *
 * Entry points:
 *   sample.h     perf events, with weight.h and entry.h
 *   trace.h      tracepoints and kprobes, and spans between two tracepoints
 *   syscall.h    system calls
 *   sched.h      tasks that leave the CPU and come back, with sleeper.h
 *   module.h     modules that come and go
 *   service.h    what the collector asks of the kernel
 *
 * What they have in common, from the top down:
 *   span.h       the time from one hook to another
 *   action.h     one firing of a probe
 *   key.h        from an action to a key
 *   user_stack.h its user stack, by walk.h and python.h, with snapshot.h, vma.h and stack.h
 *   table.h      the hash table that counts keys
 *   machine.h    the instructions that compute them, with variables.h
 *   task.h       which tasks are wanted, with regs.h and thread.h
 *   state.h      the plan and the maps
 */
#include "module.h"
#include "sample.h"
#include "sched.h"
#include "service.h"
#include "syscall.h"
#include "trace.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";
