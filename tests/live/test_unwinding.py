"""Stacks that are hard to unwind. Page faults count them exactly, the first one included."""
import json
import re

import pytest

from harness import paths
from harness.report import functions
from harness.ustacks import hottest, is_whole, path_of, stacks

PAGES = 300
SOURCE = paths.TESTS / "workloads/unwinding.c"
# Guests have no debug file for libc, whose inner functions then have no names.
WAYS = {
    "callback": r"main;callback;(qsort;)?qsort_r;[^;]+;compare;work;touch",
    "thread": r"in_thread;work;touch",
    "signalled": r"main;signalled;crash;[^;]+;handler;work;touch",
    "aligned": r"main;aligned;work;touch",
    "large": r"main;large;work;touch",
    "deep": r"main;deep;(recurse;){201}work;touch",
}


def touches(report):
    return {path: count for path, count in stacks(report).items() if path.endswith(";touch")}


def count_faults(machine, command):
    return machine.run(f"ktally -v -f json -e page-faults --by ustack -- {command}", timeout=120)


def snapshots(result):
    return int(re.search(r"(\d+) user stacks needed a snapshot", result.stderr)[1])


@pytest.mark.only("host", "5.10", "6.12", "arm64", "riscv64")
def test_every_fault_has_its_whole_path(machine):
    result = count_faults(machine, f"sh -c 'for way in {' '.join(WAYS)}; do "
                                   f"unwinding $way {PAGES}; done'")

    found = touches(result.report())
    assert list(found.values()) == [PAGES] * len(WAYS)
    for pattern in WAYS.values():
        assert [path for path in found if re.fullmatch(rf"(\?;)*{pattern}", path)], pattern


@pytest.mark.only("host", "5.10", "6.1", "6.12", "7", "arm64", "riscv64")
def test_the_kernel_unwinds_alone_once_it_has_the_rules(machine):
    result = count_faults(machine, "unwinding signalled 2000")

    assert list(touches(result.report()).values()) == [2000]
    assert snapshots(result) < 1000


@pytest.mark.parametrize("way", ["aligned", "huge"])
def test_the_kernel_has_rules_for_realigned_and_huge_frames(host, way):
    result = count_faults(host, f"unwinding {way} 2000")

    assert touches(result.report())[f"main;{way};work;touch"] >= 1999  # the first copy is too short
    assert snapshots(result) < 1000


def test_a_new_process_needs_no_snapshot_where_another_has_been(host):
    one, many = (count_faults(host, f"sh -c 'for i in $(seq {runs}); do call_paths 9; done'")
                 for runs in (1, 100))

    assert many.report()["samples"] > 30 * one.report()["samples"]
    assert snapshots(many) < many.report()["samples"] / 10


def test_a_handler_on_its_own_stack_is_whole_from_the_second_time(host):
    found = touches(count_faults(host, f"unwinding other_stack {PAGES}").report())

    assert found == {"main;other_stack;crash;__restore_rt;handler;work;touch": PAGES - 1,
                     "[cut];crash;__restore_rt;handler;work;touch": 1}


@pytest.mark.parametrize("way, path, reason", [
    ("smashed", "[cut];smashed;work;touch", "leads to no caller from unwinding"),
    ("endless", "[cut];" + "recurse;" * 253 + "work;touch", "limit of 255 frames"),
], ids=["smashed", "endless"])
def test_a_bad_stack_costs_only_the_frames_beyond_and_says_why_once(host, way, path, reason):
    result = host.run(f"ktally -i 20ms -f json -e page-faults --by ustack -- unwinding {way} 300")

    assert {path for report in result.reports() for path in touches(report)} == {path}
    assert result.stderr.count(reason) == 1


def compile_workload(host, flags, compiler="gcc"):
    host.run(f"{compiler} -D_GNU_SOURCE -O2 -fno-optimize-sibling-calls {flags} "
             f"{SOURCE} -o app").ok()


NO_TABLES = "-fno-asynchronous-unwind-tables -fno-unwind-tables"


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", "-static"),
    ("gcc", f"{NO_TABLES} -fno-omit-frame-pointer"),
    ("clang", f"{NO_TABLES} -fno-omit-frame-pointer -momit-leaf-frame-pointer"),
    ("gcc", f"{NO_TABLES} -g -gz"),
], ids=["static", "gcc-frame-pointers", "clang-frame-pointers", "debug-frame"])
def test_a_program_built_another_way_is_whole_and_gets_no_advice(host, compiler, flags):
    compile_workload(host, flags, compiler)
    result = host.run("ktally -f json -e page-faults --by ustack -- "
                      "sh -c './app callback 3000; ./app signalled 3000'")

    found = touches(result.report())
    assert list(found.values()) == [3000, 3000]
    assert all(re.fullmatch(f"{WAYS['callback']}|{WAYS['signalled']}", path) for path in found)
    assert "[cut]" not in result.stderr


@pytest.mark.only("arm64", "riscv64")
def test_frame_pointers_mix_with_tables_where_there_is_a_link_register(guest):
    found = touches(count_faults(guest, "sh -c 'unwinding_by_frames callback 2000; "
                                        "unwinding_by_frames signalled 2000'").report())

    assert list(found.values()) == [2000, 2000]
    assert all(re.fullmatch(rf"(\?;)*({WAYS['callback']}|{WAYS['signalled']})", path)
               for path in found)


def test_code_with_neither_tables_nor_frames_is_cut_and_told_what_it_lacks(host):
    compile_workload(host, NO_TABLES)
    result = count_faults(host, f"./app callback {PAGES}")

    assert touches(result.report()) == {"[cut];touch": PAGES}
    assert "app has no call frame information and keeps no frame" in result.stderr


@pytest.mark.parametrize("action, leaf", [("keep", "keeps_rbp"), ("spoil", "spoils_rbp"),
                                          ("clock", "?")])
def test_the_frame_pointer_is_not_believed_over_the_tables(host, action, leaf):
    result = host.run(f"ktally -f json --by ustack -- call_chain {action} 100")

    assert re.fullmatch(rf"main;outer;inner;(clock_gettime;)*({re.escape(leaf)}|clock_gettime)",
                        hottest(result.report()))
    assert "decoy" not in result.stdout


@pytest.mark.parametrize("instructions", [
    b"\x05\xff\xff\xff\x3f\x01",  # a register that would need a table of a gigabyte
    b"\x0a" * 9,  # remembers more and more
    b"\x0f\x03\x2f\xfd\xff",  # the CFA is an expression that jumps to itself
    b"\x0e\x00",  # a frame of no size, which would be its own caller
], ids=["register", "memory", "loop", "recursion"])
def test_hostile_call_frame_information_costs_only_the_frames_beyond(host, instructions):
    instructions += b"\x0e\x80\x80\x80\x80\x7f" * (instructions[0] == 5)
    escape = ", ".join(map(str, instructions))
    (host.scratch / "app.c").write_text(f"""
        static char pages[{PAGES}][4096] __attribute__((aligned(4096)));
        void touch(char *page) {{ *page = 1; }}
        void hostile(void) {{
            asm(".cfi_escape {escape}");
            for (int i = 0; i < {PAGES}; i++) touch(pages[i]);
        }}
        int main(void) {{ hostile(); }}""")
    host.run("gcc -O1 -fno-inline -fno-optimize-sibling-calls app.c -o app").ok()
    result = count_faults(host, "./app")

    assert touches(result.report()) == {"[cut];hostile;touch": PAGES}
    assert re.search(r"marked \[cut\]: .*call frame information", result.stderr)
    assert float(re.search(r"([\d.]+) MiB of memory", result.stderr)[1]) < 64


# That vDSO can be copied only from a living process, so the program pauses after its calls.
WATCH_32_BIT_PROGRAM = """
    start_ktally -f json --comm app \\
        -n "syscall::getppid:entry /ppid == $$/ { @[ustack()] = count(); }"
    run_to_pause() { ./app & app=$!; await grep -q "^29 " /proc/$app/syscall; }
"""


def build_32_bit_program(host, calls):
    (host.scratch / "app.c").write_text("""
        void *entry;
        void ask(void) { int call = 64; asm volatile("call *entry" : "+a"(call)); }
        void start(long *words) {
            for (words += *words + 2; *words; words++);
            for (words++; *words != 32; words += 2);
            entry = (void *)words[1];
            for (int i = 0; i < CALLS; i++) ask();
            asm volatile("int $0x80" : : "a"(29));  // pause
        }
        asm(".globl _start; _start: push %esp; call start; hlt");""")
    host.run("gcc -m32 -O1 -fno-inline -fno-pic -static -nostdlib "
             f"-DCALLS={calls} app.c -o app").ok()


def test_a_32_bit_program_is_whole_through_its_vdso(host):
    build_32_bit_program(host, 500)
    report = host.run(WATCH_32_BIT_PROGRAM + """
        run_to_pause; at_exit "kill $app"
        stop_ktally
    """).report()

    assert [(functions(row["key"]["ustack"]), row["count"]) for row in report.rows] == [
        (["__kernel_vsyscall", "ask", "start", "_start"], 500)]


def test_a_32_bit_vdso_that_was_missed_is_explained_and_copied_from_the_next_process(host):
    build_32_bit_program(host, 20)
    result = host.run(WATCH_32_BIT_PROGRAM + """
        kill -STOP $ktally; await has_state T $ktally
        run_to_pause; kill $app; wait $app || :
        kill -CONT $ktally
        run_to_pause; at_exit "kill $app"
        stop_ktally
    """)

    assert stacks(result.report()) == {"[cut];?": 20, "start;ask;__kernel_vsyscall": 20}
    assert "[vdso32] can be copied only from a living process" in result.stderr


def test_a_library_in_the_place_of_another_gets_its_own_rules(host):
    (host.scratch / "plugin.c").write_text("""
        void NAME(void (*call)(void)) { volatile char room[SIZE]; room[0] = 0; call(); }""")
    (host.scratch / "app.c").write_text("""
        #include <dlfcn.h>
        #include <unistd.h>
        void ask(void) { for (int i = 0; i < 50; i++) getppid(), usleep(1000); }
        int main(int argc, char **argv) {
            while (*++argv) {
                void *library = dlopen(*argv, RTLD_NOW);
                ((void (*)(void *))dlsym(library, *argv + 2))(ask);
                dlclose(library);
            }
        }""")
    host.run("""gcc -O1 -fno-inline app.c -o app
        gcc -O1 -shared -fPIC -DNAME=one -DSIZE=200 plugin.c -o one
        gcc -O1 -shared -fPIC -DNAME=two -DSIZE=900 plugin.c -o two""").ok()
    report = host.profile("-n 'syscall::getppid:entry /pid == $target/ { @[ustack()] = count(); }' "
                          "-c './app ./one ./two ./one ./two'")

    assert stacks(report) == {"main;one;ask;getppid": 100, "main;two;ask;getppid": 100}


def test_snapshots_that_find_no_room_are_counted_and_explained(host):
    result = host.run("""
        start_stopped sh -c 'kill -STOP $$; exec unwinding deep 2000'; target=$!
        start_ktally -p $target -e page-faults --by ustack -f json
        kill -STOP $ktally; resume $target; kill -CONT $ktally
        wait_ktally""")

    found = touches(result.report())
    assert sum(found.values()) == 2000 and found["[cut];touch"] > 0 and len(found) == 2
    assert "ktally fell behind in unwinding" in result.stderr


@pytest.mark.only("host", "5.10", "arm64")
def test_a_thread_that_was_already_asleep_is_whole_and_undisturbed(machine):
    result = machine.run("""
        unwinding other_stack 0 & target=$!
        await grep -qs 'pause\\|sigsuspend\\|poll' /proc/$target/stack; await is_blocked $target
        grep ctxt /proc/$target/status >before
        ktally -p $target -e off-cpu -d 50ms --by ustack -f json
        grep ctxt /proc/$target/status >after""", timeout=120)

    [row] = result.report().rows
    assert re.fullmatch(r"(\?;)*main;other_stack;crash;[^;]+;handler;work;pause(;\?)*",
                        path_of(row["key"]["ustack"]))
    assert is_whole(row["key"]["ustack"]) and machine.read("before") == machine.read("after")


def test_a_sleeper_whose_memory_is_forbidden_says_what_is_needed(host):
    result = host.run("""
        setpriv --reuid 1234 sleep 60 & target=$!
        await is_in_nanosleep $target
        setpriv --bounding-set -sys_ptrace ktally -p $target -e off-cpu -d 50ms --by ustack -f json
    """)

    assert hottest(result.report()).startswith("[cut];")
    assert "CAP_SYS_PTRACE" in result.stderr


def test_a_return_from_a_signal_and_a_threads_first_moment_are_whole(host):
    (host.scratch / "app.c").write_text("""#include <pthread.h>
        #include <signal.h>
        void ignore(int number) {}
        void *nothing(void *unused) { return 0; }
        int main(void) {
            pthread_t id;
            signal(SIGUSR1, ignore);
            for (int i = 0; i < 50; i++)
                raise(SIGUSR1), pthread_create(&id, 0, nothing, 0), pthread_join(id, 0);
        }""")
    host.run("gcc app.c -o app").ok()
    report = host.profile("-c ./app -n 'syscall::rt_sigreturn:entry, syscall::clone*:return "
                          "/pid == $target/ { @[ustack()] = count(); }'")

    assert all(is_whole(row["key"]["ustack"]) for row in report.rows)
    assert sum(count for path, count in stacks(report).items()
               if re.fullmatch("main;raise;.*;__restore_rt", path)) == 50
    assert sum(row["count"] for row in report.rows if len(row["key"]["ustack"]) == 1) == 50


def test_an_exec_is_not_called_from_the_program_that_it_starts(host):
    result = host.run("ktally syscalls --syscall execve -f json -- env true").ok()

    [row] = json.loads(result.stdout)["rows"]
    assert ["[cut]"] in [functions(site["ustack"]) for site in row["call_sites"]]
    assert not [site for site in row["call_sites"] if functions(site["ustack"]) == ["_start"]]
