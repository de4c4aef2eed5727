/* SPDX-License-Identifier: MIT */
/* What the unit tests share: cmocka, assertions on errors and text, a log and a scratch root. */
#ifndef KTALLY_TESTS_SUPPORT_H
#define KTALLY_TESTS_SUPPORT_H

#include "base.h"

#include <setjmp.h>
#include <string.h>

#include <cmocka.h>

#define TEST(name) static void name(void **state)

#define assert_ok(call) check_ok(call, __FILE__, __LINE__)
/* The error's cause or its remedy must hold `part`. Each frees the error. */
#define assert_usage_error(call, part) check_error(call, true, part, __FILE__, __LINE__)
#define assert_failure(call, part) check_error(call, false, part, __FILE__, __LINE__)
#define assert_contains(text, part) check_contains(text, part, __FILE__, __LINE__)

void check_ok(struct error *error, const char *file, int line);
void check_error(struct error *error, bool is_usage, const char *part, const char *file, int line);
void check_contains(const char *text, const char *part, const char *file, int line);

size_t count_occurrences(const char *text, const char *part);

/* The same seed gives the same numbers everywhere. */
uint64_t random_next(uint64_t *seed);
/* Fills `text` with fewer than `size` bytes, taken from `alphabet`, or from all if that is NULL. */
void random_text(uint64_t *seed, const char *alphabet, char *text, size_t size);

/* A folder to stand for "/", and a log that keeps what it is told, a line for each message. */
struct sandbox {
	char *root;
	struct log log;
	struct buffer messages;
};

#define SANDBOX_TEST(name) cmocka_unit_test_setup_teardown(name, sandbox_setup, sandbox_teardown)
int sandbox_setup(void **state);
int sandbox_teardown(void **state);
/* `path` begins with a slash. Its folders are made as needed. */
void sandbox_write(const struct sandbox *sandbox, const char *path, const char *contents);

#endif
