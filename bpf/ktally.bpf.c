// SPDX-License-Identifier: (MIT OR GPL-2.0)
/*
 * ktally's one BPF object. The collector loads only the programs that a query needs.
 *
 * Entry points:
 *   sample.h     perf events, with weight.h, entry.h and wall.h
 *   trace.h      tracepoints and kprobes
 *   syscall.h    system calls
 *   lock.h       waits for kernel locks
 *   sched.h      tasks that leave the CPU and come back, with sleeper.h
 *   module.h     modules that come and go
 *   service.h    what the collector asks of the kernel
 *
 * What they have in common, from the top down:
 *   absence.h    time off the CPU, with waker.h and throttle.h
 *   span.h       the time from one hook to another
 *   park.h       keys that wait in a thread
 *   action.h     one firing of a probe
 *   call.h       what its system call acts on, by operand.h and region.h
 *   file.h       the names of files, with path.h, socket.h and name.h
 *   key.h        from an action to a key
 *   user_stack.h its user stack, by walk.h and python.h, with snapshot.h, mapping.h and stack.h
 *   table.h      the hash table that counts keys
 *   machine.h    the instructions that compute them, with variables.h and arrays.h
 *   record.h     a key that is sent, and not counted
 *   string.h     strings, with string_parts.h and string_sources.h
 *   memory.h     where they are kept, and loads from the kernel
 *   task.h       which tasks are wanted, with regs.h, thread.h and vma.h
 *   state.h      the plan and the maps
 */
#include "lock.h"
#include "module.h"
#include "sample.h"
#include "sched.h"
#include "service.h"
#include "syscall.h"
#include "trace.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";
