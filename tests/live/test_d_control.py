"""Which of D's statements run: exit(), if, ?: and ERROR. And the preprocessor."""
import os
import random
import re

import pytest

from harness.dtrace import at_begin, quietly, rows
from harness.scripts import on_oldest_too


@on_oldest_too
def test_exit_lets_its_clause_finish_and_then_only_end_runs(machine):
    text = quietly(machine, """
        syscall::getppid:entry /pid == $target/ { @before = count(); }
        syscall::getppid:entry /pid == $target && ++n == 5/ { exit(0); @same = count(); }
        syscall::getppid:entry /pid == $target/ { @after = count(); }
        END { exit(0); } END { printa("%@d %@d %@d", @before, @same, @after); }
    """, "-c 'calls getppid 100'")

    assert text.split() == ["5", "1", "4"]


@on_oldest_too
def test_if_and_a_choice_run_one_branch(machine):
    counts = rows(quietly(machine, """
        syscall::getppid:entry /pid == $target/ {
            n++;
            if (n % 15 == 0) {
                @["both"] = count();
            } else if (n % 3 == 0)
                @["three"] = count();
            else {
                if (n % 5) { } else { @["five"] = count(); }
                n % 2 ? @["odd"] = count() : @["even"] = count();
            }
            @["all"] = count();
        }""", "-c 'calls getppid 30'"))

    assert counts == {("both",): 2, ("three",): 8, ("five",): 4, ("odd",): 10, ("even",): 10,
                      ("all",): 30}


def test_each_block_that_records_gets_a_line(host):
    result = host.run("""ktally -n 'BEGIN { if (pid) { trace(1); trace(2); } else { trace(3); }
                                            !pid ? trace(4) : trace(5); exit(0); }'""").ok()

    assert [line.split()[3:] for line in result.stdout.splitlines()[1:4]] == [["1", "2"], ["5"], []]


@on_oldest_too
@pytest.mark.parametrize("statement, fault, value, message", [
    ("x = *(int *)64", "BADADDR", 64, "invalid address, last 0x40"),
    ("x = ((struct task_struct *)NULL)->pid", "BADADDR", 0, "invalid address, last 0x0"),
    ("copyinstr(4096)", "BADADDR", 4096, "invalid user address, last 0x1000"),
    ("x = curthread->comm[n + 16]", "BADINDEX", 16, "index out of bounds"),
    ("copyin(arg0, n + 257)", "NOSCRATCH", 257, "-x scratchsize"),
    ("x = 1 % n", "DIVZERO", 0, "division by zero"),
])
def test_a_fault_ends_its_clause_fires_error_and_is_counted(machine, statement, fault, value,
                                                            message):
    result = machine.run(f"""ktally -c 'calls getppid 3' -qn '
        syscall::getppid:entry /pid == $target/ {{ n = 0; own = id; }}
        syscall::getppid:entry /pid == $target/ {{ {statement}; @["rest"] = count(); }}
        syscall::getppid:entry /pid == $target/ {{ @["next"] = count(); }}
        ERROR /arg1 == own && arg2 == 1 && arg4 == DTRACEFLT_{fault} && arg5 == {value}/
            {{ @[execname] = count(); }}'""").ok()

    assert rows(result.stdout) == {("next",): 3, ("calls",): 3}
    assert "3 errors: " in result.stderr and message in result.stderr
    assert "at line 3, column 9" in result.stderr


def test_a_fault_in_error_does_not_fire_it_again(host):
    result = host.run("""ktally -qn 'BEGIN { x = 1 / arg0; } BEGIN { trace("c"); exit(0); }
        ERROR { trace("a"); x = *(int *)8; trace("no"); } ERROR { trace("b"); }'""").ok()

    assert result.stdout == "abc\n" and result.stderr.count("1 error: ") == 2


def test_begin_and_end_have_no_stacks(host):
    assert at_begin(host, 'printf("%k%k%d %d", stack(), ustack(), stackdepth, caller)').split() == [
        "0", "0"]


def preprocessed(host, program, flags=""):
    (host.scratch / "main.d").write_text(program)
    return host.run(f"chmod -R a+rX .; ktally -qs main.d -x cpp {flags}")


def test_the_preprocessor_has_macros_conditions_and_includes(host):
    (host.scratch / "own.h").write_text("inline int OWN = 7;\n")

    result = preprocessed(host, """#!/usr/bin/ktally -s
        #include <fcntl.h>
        #include\t"own.h"
        #define TWICE(x) (2 * (x))
        #if GIVEN > 1
        BEGIN { linux = TWICE(GIVEN); printf("%d %d %d", linux, OWN, O_NOCTTY); exit(0); }
        #endif
    """, "-x define=GIVEN=21")

    assert result.ok().stdout == f"42 7 {os.O_NOCTTY}\n"


@pytest.mark.parametrize("program, message", [
    ("#include <errno.h>\n#define N 1\n\nBEGIN { trace(nn); }", "main.d, line 4, column 15"),
    ("\n#if 1\nBEGIN", r"cpp failed on main\.d: 2:.*unterminated #if"),
    ('#include "secret.h"\nBEGIN', "Permission denied"),
    ('#include "/dev/zero"\nBEGIN', "cpp (failed|has not finished)"),
])
def test_the_preprocessor_names_the_place_and_has_none_of_roots_powers(host, program, message):
    (host.scratch / "main.d").write_text(program)

    result = host.run("""chmod a+rX . main.d
        echo 'BEGIN { exit(0); }' >secret.h; chmod 600 secret.h
        env -u SUDO_UID ktally -qs main.d -x cpp""")

    assert result.status == 1 and re.search(message, result.stderr)


def test_a_missing_preprocessor_is_named(host):
    result = host.run("PATH=/nowhere $(command -v ktally) -x cpp -n BEGIN")

    assert result.status == 1 and "Install the package cpp" in result.stderr


def test_what_a_clause_printed_before_its_fault_comes_before_what_follows(host):
    text = quietly(host, """
        syscall::getppid:entry /pid == $target/ { printf("before "); trace(*(int *)NULL); }
        ERROR { printf("error "); }
        syscall::getppid:return /pid == $target/ { printf("after "); }""", "-c 'calls getppid 1'",
                   "1 error")

    assert text.split() == ["before", "error", "after"]


def test_error_has_the_stacks_of_the_firing_that_had_the_fault(host):
    program = """{} {{ trace(*(int *)NULL); }}
                 ERROR {{ printf("%d\\n", stackdepth > 0); stack(); ustack(); }}"""

    of_call, of_begin = (quietly(host, program.format(probe), "-c 'calls getppid 1'", "1 error")
                         for probe in ("syscall::getppid:entry /pid == $target/", "BEGIN"))

    assert of_call.startswith("1\n") and "do_syscall_64" in of_call and "main" in of_call
    assert "bpf_" not in of_call and of_begin.split() == ["0"]


def test_a_division_by_an_argument_of_zero_may_be_guarded(host):
    text = quietly(host, """BEGIN /$1/ { trace(8 / $1); }
                            BEGIN { if ($1) { trace(8 / $1); } trace(7); exit(0); }""", "0")

    assert text.split() == ["7"]


def test_errno_is_still_ds_own_after_its_header(host):
    (host.scratch / "errno.d").write_text("""#include <errno.h>
        syscall::chdir:return /pid == $target/ { trace(errno == ENOENT); }""")

    result = host.run("ktally -q -x cpp -s errno.d -- sh -c 'cd /no/such 2>/dev/null; :'").ok()

    assert result.stdout.split() == ["1"]


def test_a_value_is_used_again_only_if_it_was_worked_out_and_cannot_have_changed(host):
    text = quietly(host, """BEGIN { s = "a"; a[s] = 1; s = "b"; a[s] = 2;
        x = !pid ? curthread->tgid + 1 : 0;
        if (!pid) { x = curthread->tgid + 2; }
        x = !pid && curthread->tgid + 3;
        printf("%d %d ", a["a"], a["b"]);
        printf("%d %d %d", curthread->tgid + 1 - curthread->tgid,
               curthread->tgid + 2 - curthread->tgid, curthread->tgid + 3 - curthread->tgid); }
        BEGIN /curthread->tgid/ {
            printf(" %d", curthread->tgid + 4 - curthread->tgid); exit(0); }""")

    assert text.split() == ["1", "2", "1", "2", "3", "4"]


def random_condition(chooser, depth):
    """Its text in D, and its value. The thread's tgid is never 0, and its mm is never NULL."""
    if not depth:
        return chooser.choice([("0", 0), ("1", 1), ("zero", 0), ("five", 5), ("!curthread->mm", 0),
                               ("(curthread->tgid > 0)", 1), ("(curthread->tgid & 0)", 0)])
    (a, x), (b, y), (c, z) = (random_condition(chooser, chooser.randrange(depth)) for _ in "abc")
    return chooser.choice([(f"({a} && {b})", int(bool(x and y))), (f"!{a}", int(not x)),
                           (f"({a} || {b})", int(bool(x or y))), (f"({a} == {b})", int(x == y)),
                           (f"({a} ? {b} : {c})", y if x else z), (f"({a} > {b})", int(x > y))])


@pytest.mark.parametrize("seed", range(10))
def test_a_condition_means_the_same_as_a_predicate_an_if_and_a_value(host, seed):
    chooser = random.Random(seed)
    cases = [(random_condition(chooser, 4), random_condition(chooser, 4)) for _ in range(15)]
    program = "".join(f"""BEGIN /{a}/ {{ printf("%d:", {i}); if ({b}) {{ printf("if%d,", {a}); }}
                                         printf("%d ", {b}); }}"""
                      for i, ((a, _), (b, _)) in enumerate(cases))

    text = quietly(host, f"BEGIN {{ zero = 0; five = 5; }} {program} BEGIN {{ exit(0); }}")

    assert text.split() == [f"{i}:{f'if{x},' * bool(y)}{y}"
                            for i, ((_, x), (_, y)) in enumerate(cases) if x]
