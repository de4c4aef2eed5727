// SPDX-License-Identifier: MIT
/* D, as far as the query: what it refuses and how it says so, and the events that probes become. */
#include "../../src/lang/internal.h"
#include "support.h"

struct compiled {
	struct query query;
	struct script *script;
};

#define AUTO_COMPILED AUTO(compiled_release) struct compiled

static void compiled_release(struct compiled *compiled)
{
	query_release(&compiled->query);
	script_free(compiled->script);
}

static struct error *compile_in(const char *root, const char *text, struct compiled *compiled)
{
	struct script_source source = { .text = text, .size = strlen(text) };
	struct script_request request = { .sources = { &source, 1, 1 }, .root = root };

	return script_compile(&request, &compiled->query, &compiled->script);
}

static struct error *compile(const char *text)
{
	AUTO_COMPILED compiled = {};

	return compile_in("/no/such/root", text, &compiled);
}

/* Each %d in `middle` is the number of the repetition. */
static struct error *compile_repeated(const char *before, const char *middle, int count,
				      const char *after)
{
	const char *mark = strstr(middle, "%d");
	AUTO_BUFFER struct buffer text = {};

	buffer_puts(&text, before);
	for (int i = 1; i <= count; i++) {
		if (mark)
			buffer_printf(&text, "%.*s%d%s", (int)(mark - middle), middle, i, mark + 2);
		else
			buffer_puts(&text, middle);
	}
	buffer_puts(&text, after);
	return compile(text.text);
}

TEST(an_error_has_a_line_a_column_a_caret_and_a_fix)
{
	AUTO(error_guard) struct error *error = compile("BEGIN\r\n{\r\n\t/* é */ x = pidd;\r\n}");

	assert_string_equal(error->cause, "line 3, column 14: unknown variable 'pidd'");
	assert_string_equal(error->remedy, " /* é */ x = pidd;\n"
					   "             ^\n"
					   "Did you mean 'pid'?");
}

TEST(errno_stays_ds_own_however_an_include_is_spaced)
{
	AUTO_BUFFER struct buffer input = {};

	cpp_prepare_input("#include <a.h>\n # include <b.h>\n#\tinclude<c.h>\n#\ninclude\n",
			  &input);
	assert_int_equal(count_occurrences(input.text, "#undef errno"), 3);
}

TEST(mistakes_are_named)
{
	/* clang-format off */
	static const char *const cases[][2] = {
		{ "", "no probes" },
		{ "BEGIN { printf(“a”); }", "“ is a curly quote" },
		{ "BEGIN { printf(\"a”); }", "” is a curly quote" },
		{ "‘BEGIN", "curly quote" },
		{ "profile–997", "typographic dash" },
		{ "BEGIN { x = 1 y = 2 }", "semicolon" },
		{ "BEGIN { x = 1;", "expected '}', but the program ends" },
		{ "BEGIN /pid == 1 { }", "two slashes" },
		{ "BEGIN /pid = 1/ { }", "To compare, write ==" },
		{ "BEGIN /execname == 'sh'/", "double quotes" },
		{ "BEGIN /execname == sh/", "needs \"quotes\"" },
		{ "BEGIN /execname == 1/", "one side is a string and the other an integer" },
		{ "BEGIN /pid == $target/", "-p PID" },
		{ "BEGIN /pid == $1/", "needs argument 1" },
		{ "BEGIN /* open", "never closed" },
		{ "BEGIN { x = 1.5; }", "floating-point" },
		{ "BEGIN { x = 18446744073709551616; }", "64 bits" },
		{ "BEGIN { self->t = 1; x = t; }", "Did you mean 'self->t'?" },
		{ "BEGIN { @[stack] = count(); }", "write stack([FRAMES])" },
		{ "BEGIN { @ = cuont(); }", "Did you mean count()?" },
		{ "BEGIN { @ = 1; }", "aggregating function" },
		{ "BEGIN { @++; }", "aggregating function" },
		{ "BEGIN { count(); }", "must be assigned" },
		{ "BEGIN { @ = sum(); }", "too few" },
		{ "BEGIN { @ = count(); @ = sum(1); }", "already a count()" },
		{ "BEGIN { @[1] = count(); @ = count(); }", "1 key elsewhere" },
		{ "BEGIN { @[1] = count(); @[\"a\"] = count(); }", "another type" },
		{ "BEGIN { @ = lquantize(1, 0, pid); }", "constant" },
		{ "BEGIN { @ = lquantize(1, 5, 5); }", "between 6 and" },
		{ "BEGIN { @ = lquantize(1, 0, 5); @ = lquantize(1, 0, 6); }", "other bounds" },
		{ "BEGIN { @calls = count(); printa(@cals); }", "Did you mean @calls?" },
		{ "BEGIN { @a[1] = count(); @ = count(); printa(\"%a\", @a, @); }", "same types" },
		{ "BEGIN { @ = count(); printa(\"%d\", @); }", "%@d" },
		{ "BEGIN { printf(\"%s\", pid); }", "%s cannot print an integer" },
		{ "BEGIN { printf(\"%d %d\", pid); }", "has no argument" },
		{ "BEGIN { printf(\"%d\", 1, 2); }", "no conversion" },
		{ "BEGIN { printf(\"%n\", 1); }", "unknown conversion" },
		{ "begin", "Did you mean 'BEGIN'?" },
		{ "profile-0", "not a rate" },
		{ "tick-199us", "200 us" },
		{ "syscall::raed:entry", "Did you mean 'read'?" },
		{ "syscall::read:exit", "syscall::NAME:return" },
		{ "cpc:::cycles", "EVENT-MODE-COUNT" },
		{ "cpc:::PAPI_tlb_dn-all-5", "Did you mean PAPI_tlb_dm?" },
		{ "cpc:::page_faults-all-0x1-5", "takes no mask" },
		{ "BEGIN { x = 7 / (3 - 3); }", "divides by zero" },
		{ "BEGIN { x = 7 % 0; }", "divides by zero" },
		{ "BEGIN { printf(\"\"); }", "format is empty" },
		{ "BEGIN { @a = count(); @b[1] = count(); printa(@a, @b); }", "same types" },
		{ "BEGIN { ustack(1, -1); }", "between 0 and" },
		{ "END { took = timestamp - start; } BEGIN { start = timestamp; }", "BEGIN first" },
		{ "#pragma D error wrong kernel\nBEGIN", "says: wrong kernel" },
		{ "#pragma D depends_on library io.d\nBEGIN", "only a library" },
		{ "#pragma D attributes Stable\nBEGIN", "attributes and a name" },
		{ "#pragma D option bufsize=0\nBEGIN", "at least 64" },
		{ "#pragma D option strsize=1\nBEGIN", "at least 2" },
		{ "#pragma D option strsize=-4\nBEGIN", "not a size" },
		{ "#pragma D option dynvarsize=8\nBEGIN { a[1] = 1; }", "more than dynvarsize" },
		{ "#pragma D option define=X\nBEGIN", "on the command line" },
		{ "#define N 1\nBEGIN", "-x cpp" },
		{ "#pragma D option quite\nBEGIN", "Did you mean 'quiet'?" },
	};
	/* clang-format on */

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_failure(compile(cases[i][0]), cases[i][1]);
}

TEST(mistakes_with_types_and_providers_are_named)
{
	/* clang-format off */
	static const char *const cases[][2] = {
		{ "BEGIN { x = (long short)1; }", "make no type" },
		{ "BEGIN { x = (char int)1; }", "make no type" },
		{ "BEGIN { a[1] = 1; a[\"x\"] = 2; }", "one side is an integer and the other a string" },
		{ "BEGIN { a[1] = 1; a[1, 2] = 2; }", "1 key elsewhere" },
		{ "BEGIN { a[1] = 1; trace(a); }", "a is an array" },
		{ "BEGIN { a = 1; a[1] = 1; }", "cannot have a key" },
		{ "BEGIN { this->a[1] = 1; }", "cannot be an array" },
		{ "BEGIN { x = (int *)8; x = 1; }", "Cast one" },
		{ "BEGIN { trace(*pid); }", "points at nothing" },
		{ "BEGIN { trace(*copyin(arg0, 4)); }", "Cast it first" },
		{ "BEGIN { copyin(arg0, 5000); }", "at most 4096 bytes" },
		{ "BEGIN { x = 1; trace(&x); }", "no address" },
		{ "BEGIN { *(int *)arg0 = 1; }", "only reads" },
		{ "BEGIN { trace(strlen(arg0)); }", "copyinstr()" },
		{ "BEGIN { trace(execname[300]); }", "only 256 elements" },
		{ "BEGIN { trace(sizeof(void)); }", "no size" },
		{ "BEGIN { trace(str(arg0)); }", "Did you mean copyinstr()?" },
		{ "BEGIN { trace(__task()); }", "unknown function" },
		{ "BEGIN { trace(curpsinfo->pr_pdi); }", "Did you mean 'pr_pid'?" },
		{ "BEGIN { trace(curpsinfo.pr_pid); }", "Write ->" },
		{ "BEGIN { @[curpsinfo] = count(); }", "no value of its own" },
		{ "BEGIN { trace(curthread); }", "CONFIG_DEBUG_INFO_BTF" },
		{ "BEGIN { trace(args[0]); }", "has no args[0]" },
		{ "BEGIN { else { } }", "right after" },
		{ "BEGIN { @ = llquantize(1, 10, 0, 3, 15); }", "divide the powers of 10" },
		{ "BEGIN { @ = llquantize(1, 10, 0, 19, 10); }", "beyond 63 bits" },
		{ "enum { A, B, A }; BEGIN", "defined twice" },
		{ "fbt::vfs_read:entry", "no kprobes" },
		{ "proc:::born", "ktally -ln proc:::" },
	};
	/* clang-format on */

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_failure(compile(cases[i][0]), cases[i][1]);
}

TEST(valid_d_that_is_out_of_scope_is_refused_by_name_with_what_works)
{
	/* clang-format off */
	static const char *const cases[][3] = {
		{ "pid$target:::entry", "pid provider", "ustack()" },
		{ "python42:::function-entry", "USDT probes", "ustack()" },
		{ "tcp:::send", "tcp provider", "sdt" },
		{ "BEGIN { system(\"ls\"); }", "system() is not supported", "printf()" },
		{ "BEGIN { self->s = speculation(); }", "speculative", "self->" },
		{ "translator psinfo_t < int T > { }; BEGIN", "no translators", "curpsinfo" },
		{ "double d; BEGIN", "floating point", "Scale it" },
		{ "BEGIN { trace(`jiffies); }", "kernel variables", "curthread" },
		{ "BEGIN { trace((vnode_t *)arg0); }", "Solaris's own", "struct file" },
		{ "BEGIN { trace(zonename); }", "Solaris's own", "--cgroup" },
		{ "struct point { int x; }; BEGIN", "own struct", "variable for each" },
		{ "int row[5]; BEGIN", "fixed size", "counts[int]" },
		{ "BEGIN { p = alloca(8); }", "alloca()", "copyin()" },
		{ "#pragma D option destructive\nBEGIN", "destructive", "Leave it out" },
	};
	/* clang-format on */

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_failure(compile(cases[i][0]), cases[i][1]);
		assert_failure(compile(cases[i][0]), cases[i][2]);
	}
}

TEST(a_program_at_a_limit_compiles_and_one_past_it_is_refused)
{
	/* clang-format off */
	static const struct {
		const char *before, *middle, *after;
		int limit;
		const char *refusal;
	} cases[] = {
		{ "", "BEGIN {}", "", 128, "128 clauses" },
		{ "BEGIN {", "x = 1;", "}", 128, "128 statements" },
		{ "", "tick-%ds {}", "", 32, "32 different probes" },
		{ "", "syscall::%d:entry {}", "", 30, "30 different lists" },
		{ "BEGIN {", "@a%d = count();", "}", 32, "32 aggregations" },
		{ "BEGIN { @[0", ", %d", "] = quantize(1); }", 14, "15 keys" },
		{ "", "int g%d;", "BEGIN", 128, "128 global" },
		{ "BEGIN {", "self->v%d = execname;", "}", 32, "32 self->" },
		{ "BEGIN {", "this->v%d = 1;", "}", 32, "32 this->" },
		{ "BEGIN { a[0", ", %d", "] = 1; }", 7, "8 keys" },
		{ "BEGIN {", "if (pid) ", "; }", 64, "nested more than 64" },
		{ "BEGIN /", "!", "pid/", 64, "nested more than 64" },
		{ "BEGIN {", "x = pid+pid+pid+pid+pid+pid+pid+pid+pid+pid+pid+pid+pid+pid+pid+pid;", "}",
		  64, "2048 operations" },
		{ "BEGIN", " ", "", LONGEST_SCRIPT - 5, "longer than the limit" },
	};
	/* clang-format on */

	for (typeof(&cases[0]) each = cases; each < cases + ARRAY_SIZE(cases); each++) {
		assert_ok(compile_repeated(each->before, each->middle, each->limit, each->after));
		assert_failure(
			compile_repeated(each->before, each->middle, each->limit + 1, each->after),
			each->refusal);
	}
}

TEST(deep_or_explosive_programs_are_refused_at_once)
{
	AUTO_BUFFER struct buffer doubling = {};

	assert_failure(compile_repeated("BEGIN /", "(", 100000, ""), "nested");
	assert_failure(compile_repeated("BEGIN /", "x=", 50000, ""), "nested");
	assert_failure(compile_repeated("BEGIN /", "1+", 50000, "1/"), "nested");
	buffer_puts(&doubling, "inline int a0 = pid;");
	for (int i = 1; i < 30; i++) {
		buffer_printf(&doubling, "inline int a%d = a%d + a%d;", i, i - 1, i - 1);
		if (i == 8)
			assert_failure(compile_repeated(doubling.text, "", 0, "BEGIN /a8/"),
				       "256 operations");
	}
	assert_failure(compile(doubling.text), "20000 operators");
}

TEST(files_as_editors_save_them_compile)
{
	assert_ok(
		compile("\xef\xbb\xbf#!/usr/bin/ktally -s\r\n#pragma D option quiet\r\nBEGIN\r\n"));
	assert_ok(compile("// old Mac\rBEGIN\r{\r\xc2\xa0\xc2\xa0trace(1)\r}"));
}

TEST(probes_become_events)
{
	static const struct {
		const char *probe;
		uint32_t type;
		uint64_t config, frequency, period;
	} cases[] = {
		{ "profile-997HZ", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, 997, 0 },
		{ "profile:::profile-200us", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, 0,
		  200000 },
		{ "tick-2min", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, 0, 120 * NS_PER_S },
		{ "cpc:::page_faults-all-3", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, 0, 3 },
		{ "cpc:::PAPI_tot_ins-all-5000", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, 0,
		  5000 },
		{ "cpc:::IC_miss-user-10000", PERF_TYPE_HW_CACHE, 0x10001, 0, 10000 },
		{ "cpc:::dtlb_load_misses-kernel-9", PERF_TYPE_HW_CACHE, 0x10003, 0, 9 },
		{ "cpc:::r08-user-0x0e-9", PERF_TYPE_RAW, 0x0e08, 0, 9 },
		{ "cpc:::walks-all-umask_0x1-cmask_0x2-9", PERF_TYPE_RAW, 0x02000149, 0, 9 },
	};
	struct sandbox *sandbox = *state;

	sandbox_write(sandbox, "/sys/bus/event_source/devices/cpu/type", "4\n");
	sandbox_write(sandbox, "/sys/bus/event_source/devices/cpu/format/event", "config:0-7\n");
	sandbox_write(sandbox, "/sys/bus/event_source/devices/cpu/format/umask", "config:8-15\n");
	sandbox_write(sandbox, "/sys/bus/event_source/devices/cpu/format/cmask", "config:24-31\n");
	sandbox_write(sandbox, "/sys/bus/event_source/devices/cpu/events/walks", "event=0x49\n");
	for (typeof(&cases[0]) each = cases; each < cases + ARRAY_SIZE(cases); each++) {
		AUTO_COMPILED compiled = {};
		const struct perf_event_attr *attr;
		const struct event *event;

		assert_ok(compile_in(sandbox->root, each->probe, &compiled));
		event = compiled.query.probes.at[0];
		attr = &event->sources.at[0].attr;
		assert_int_equal(attr->type, each->type);
		assert_int_equal(attr->config, each->config);
		assert_int_equal(attr->exclude_kernel, !!strstr(each->probe, "-user-"));
		assert_int_equal(attr->exclude_user, !!strstr(each->probe, "-kernel-"));
		assert_int_equal(event->frequency, each->frequency);
		assert_int_equal(event->period, each->period);
		assert_int_equal(event->is_on_one_cpu, text_starts(each->probe, "tick"));
	}
}

static void mutate(uint64_t *seed, const char *from, struct buffer *to)
{
	size_t length = strlen(from), cut = random_next(seed) % length;
	size_t source = random_next(seed) % length, size = random_next(seed) % 12;
	size_t resume = cut + random_next(seed) % 12;

	buffer_add(to, from, cut);
	buffer_add(to, from + source, MIN(size, length - source));
	buffer_puts(to, from + MIN(resume, length));
}

TEST(a_damaged_program_compiles_or_is_refused_with_its_place)
{
	static const char whole[] =
		"#pragma D option defaultargs\ninline int N = $1 + 4; self int d; string s;\n"
		"syscall::read*:entry, BEGIN /execname != \"a\\n\" && !self->d/ { s = pid ? execname : "
		"\"x\"; self->f = probefunc; this->x = (char)arg0 << 2; n++; @a[s, stack(N)] = "
		"lquantize(n, 0, N, 2); @b[func(arg0), -n] = max(~n); trace(self->f == NULL); }\n"
		"typedef long t; enum { A, B }; t m[string]; ERROR { if (arg4 == B) m[s]++; else "
		"self->w[*(t *)copyin(arg1, 8)] = strstr(basename(copyinstr(arg0)), \"a\"); }\n"
		"tick-1s /n / 2 >= 'a'/ { printf(\"%-*s %a %k\", 3, $$2, caller, ustack()); "
		"printa(\"%a %d %@d\", @b, @b); trunc(@a, 1); normalize(@b, n); exit(ENOENT) }";
	size_t compiled = 0;
	uint64_t seed = 6;

	assert_ok(compile(whole));
	for (int i = 0; i < 5000; i++) {
		AUTO(error_guard) struct error *error = NULL;
		AUTO_BUFFER struct buffer text = {};

		mutate(&seed, whole, &text);
		error = compile(buffer_text(&text));
		compiled += !error;
		if (error)
			assert_contains(error->cause, ", column ");
	}
	assert_in_range(compiled, 50, 2500);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_error_has_a_line_a_column_a_caret_and_a_fix),
		cmocka_unit_test(errno_stays_ds_own_however_an_include_is_spaced),
		cmocka_unit_test(mistakes_are_named),
		cmocka_unit_test(mistakes_with_types_and_providers_are_named),
		cmocka_unit_test(valid_d_that_is_out_of_scope_is_refused_by_name_with_what_works),
		cmocka_unit_test(a_program_at_a_limit_compiles_and_one_past_it_is_refused),
		cmocka_unit_test(deep_or_explosive_programs_are_refused_at_once),
		cmocka_unit_test(files_as_editors_save_them_compile),
		SANDBOX_TEST(probes_become_events),
		cmocka_unit_test(a_damaged_program_compiles_or_is_refused_with_its_place),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
