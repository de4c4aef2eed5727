/* SPDX-License-Identifier: MIT */
/* Each target gives any bytes to some parsers, and checks what must hold whatever they were. */
#ifndef KTALLY_TESTS_FUZZ_H
#define KTALLY_TESTS_FUZZ_H

#include "../unit/support.h"

/* `text` is the target's to change, and has a NUL after its `size` bytes. */
#define TARGET(name) void fuzz_##name(const struct sandbox *machine, char *text, size_t size)

TARGET(d);
TARGET(cpp);
TARGET(event);
TARGET(options);
TARGET(condition);
TARGET(kallsyms);
TARGET(resolve);
TARGET(module);
TARGET(maps);
TARGET(perf_map);
TARGET(program);
TARGET(line_table);
TARGET(entries);
TARGET(elf);
TARGET(mini);
TARGET(python);
TARGET(python_stack);
TARGET(folded);
TARGET(capture);
TARGET(profile);
TARGET(why);

/* Writes the few files of /proc and /sys that the targets read. */
void fuzz_furnish(const struct sandbox *machine);
void fuzz_furnish_kernel(const struct sandbox *machine); /* its BTF and symbols, for that */
/* `name` is that of a folder in tests/fuzz/inputs. */
void fuzz_run(struct sandbox *machine, const char *name, const void *bytes, size_t size);

#endif
