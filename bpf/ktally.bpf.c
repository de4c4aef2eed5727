// SPDX-License-Identifier: (MIT OR GPL-2.0)
/*
 * ktally's one BPF object. The collector loads only the programs that a query needs.
 *
 *   sample.h    entry points on perf events
 *   action.h    from a firing to a key
 *   machine.h   the instructions that compute keys
 *   table.h     the hash table that counts them
 *   task.h      which tasks are wanted
 *   module.h    modules that come and go
 *   service.h   what the collector asks of the kernel
 */
#include "module.h"
#include "sample.h"
#include "service.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";
