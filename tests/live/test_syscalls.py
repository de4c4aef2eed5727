"""The key `syscall`, and `ktally syscalls`."""
import json
import re

import pytest

from harness.report import functions
from harness.scripts import ASLEEP_FOR_200_MS

EVERYWHERE = pytest.mark.only("host", "5.10", "6.1", "6.12", "arm64", "riscv64")
DD = "dd if=/dev/zero of=/dev/null bs=256k"


def calls(machine, arguments):
    report = machine.run(f"ktally syscalls -f json {arguments}").report()
    assert report["lost"] == 0
    return {row["key"]["syscall"]: row for row in report.rows}


def strace_counts(text):
    rows = re.findall(r"^ *[\d.]+ +[\d.]+ +\d+ +(\d+) +(\d+)? *([a-z]\w*)$", text, re.M)
    return {name: (int(count), int(errors or 0)) for count, errors, name in rows if name != "total"}


def children_system_seconds(times_output):
    """The second line of the shell's `times`, which it has from getrusage."""
    minutes, seconds = re.findall(r"(\d+)m *([\d.]+)s", times_output)[3]
    return 60 * int(minutes) + float(seconds)


@pytest.mark.parametrize("command", [
    "calls mixed 1000", "tar cf /dev/zero tree missing", "find tree -name 7 -size -9",
])
def test_calls_and_errors_equal_straces(host, command):
    for folder in range(20):
        (host.scratch / "tree" / str(folder)).mkdir(parents=True)
        for file in range(20):
            (host.scratch / "tree" / str(folder) / str(file)).write_text("x" * 300 * file)
    host.run(f"""
        strace -fc -o strace.txt {command} >/dev/null 2>&1 || :
        ktally syscalls -o ours.json -- {command} >/dev/null 2>&1 || :
    """).ok()

    ours = host.run("cat ours.json").report()
    found = {row["key"]["syscall"]: (row["calls"], row["errors"]) for row in ours.rows}
    expected = strace_counts(host.read("strace.txt"))
    for counts in (found, expected):
        counts.pop("futex", None)  # whether a join has to wait is a race
    assert len(expected) > 10
    assert found == expected


@EVERYWHERE
def test_known_counts_are_exact_with_the_commonest_errno(machine):
    rows = calls(machine, "-- calls mixed 500")

    assert (rows["getppid"]["calls"], rows["getppid"]["errors"]) == (1000, 0)
    chdir = rows["chdir"]
    assert (chdir["calls"], chdir["errors"], chdir["errno"]) == (2000, 1500, "ENOENT")
    assert 0 < chdir["median_ns"] <= chdir["p99_ns"] <= chdir["max_ns"]
    assert sum(bucket["calls"] for bucket in chdir["histogram"]) == 2000


def test_a_million_calls_add_up_over_short_intervals(host):
    reports = host.run("ktally syscalls -f json -i 10ms -- calls getppid 1000000").reports()

    counts = [report.counts("syscall")["getppid"] for report in reports]
    assert sum(counts) == 1000000
    assert max(counts) < 1000000


def test_a_sleep_is_time_blocked_and_not_time_on_the_cpu(machine):
    sleep = calls(machine, "-- calls sleep 400")["clock_nanosleep"]

    assert sleep["calls"] == 1
    assert sleep["blocked_ns"] / 1e9 == machine.about(0.4, rel=0.25 if machine.is_guest else 0.05)
    assert sleep["oncpu_ns"] < 40e6
    assert sleep["max_ns"] == sleep["blocked_ns"] + sleep["oncpu_ns"]


def test_a_call_still_blocked_at_the_end_is_counted_once_and_spread_over_the_intervals(host):
    reports = host.run("ktally syscalls -f json -d 1 -i 200ms -- calls sleep 60000").reports()

    rows = [row for report in reports for row in report.rows
            if row["key"]["syscall"] == "clock_nanosleep"]
    assert sum(row["calls"] for row in rows) == 1
    assert len(rows) >= 3
    assert 0.7e9 < sum(row["blocked_ns"] for row in rows) <= sum(r["duration_ns"] for r in reports)


def test_a_call_that_was_blocked_before_the_run_began_is_included(machine):
    report = machine.run("""
        calls sleep 60000 & at_exit "kill $!"
        await is_in_nanosleep $!
        ktally syscalls -f json -p $! -d 300ms --by execname
    """).report()

    (row,) = report.rows
    assert row["key"] == {"execname": "calls", "syscall": "clock_nanosleep"}
    assert row["calls"] == 1
    assert row["blocked_ns"] == report["duration_ns"] >= 0.3e9


def test_32_bit_calls_have_their_own_names_and_unknown_calls_their_numbers(machine):
    rows = calls(machine, "-- sh -c 'calls 32-bit 70; calls unknown 30'")

    assert rows["getppid"]["calls"] >= 70
    assert "semget" not in rows  # what 64 means to a 64-bit call
    assert (rows["999"]["calls"], rows["999"]["errno"]) == (30, "ENOSYS")


def test_by_splits_calls_between_threads(host):
    report = host.run("ktally syscalls -f json --by tid -- calls mixed 100").report()

    counts = report.counts("syscall", "tid")
    assert [count for (name, _), count in counts.items() if name == "getppid"] == [100, 100]


def test_narrowing_adds_a_histogram_stacks_and_call_sites(host):
    rows = calls(host, f"--syscall read,close -- {DD} count=20000")

    assert set(rows) == {"read", "close"}
    assert rows["read"]["functions"][0]["samples"] > 20
    assert "vfs_read" in [frame["function"] for frame in rows["read"]["stacks"][0]["stack"]]
    assert sum(site["calls"] for site in rows["read"]["call_sites"]) == rows["read"]["calls"]

    text = host.run(f"ktally syscalls --syscall read -- {DD} count=5000").ok().stdout
    assert re.match(r"real .* user .* system ", text)
    assert all(f"read: {title}" in text
               for title in ("latency", "hottest kernel stacks", "called from"))


def test_a_call_that_mostly_waits_shows_where_and_ranks_its_callers_by_time(host):
    host.run("ktally syscalls --syscall clock_nanosleep -o run.ktally -- calls naps 50").ok()

    (row,) = host.run("ktally report run.ktally -f json").report().rows
    assert [site["calls"] for site in row["call_sites"]] == [1, 50]
    assert row["call_sites"][0]["time_ns"] >= 100e6
    assert sum(wait["weight"] for wait in row["waits"]) == row["blocked_ns"] - row["runnable_ns"]
    text = host.run("ktally report run.ktally").ok().stdout
    assert re.search(r"where it sleeps\n.*% +\d+ sleeps?, .*\n +vmlinux`\w*nanosleep", text)
    # The two callers use different clocks, which some kernels serve in different functions.
    assert sum(map(int, re.findall(r"% +(\d+) sleeps?, ", text))) == sum(
        wait["sleeps"] for wait in row["waits"])
    assert re.search(r"called from\n.*%  1 call, 1\d\d ms", text)


def test_bytes_are_those_moved_and_a_shared_cpu_is_not_a_sleep(host):
    rows = calls(host, "--comm dd -- taskset -c 0 sh -c 'user_spin 300 & "
                       "dd if=/dev/zero of=/dev/null bs=1M count=10000 status=none; wait'")

    assert rows["write"]["bytes"] == 10000 << 20 < rows["read"]["bytes"] < 10001 << 20
    assert rows["mmap"]["bytes"] == rows["openat"]["bytes"] == 0
    assert rows["read"]["blocked_ns"] >= rows["read"]["runnable_ns"] > 20e6
    assert rows["read"]["runnable_ns"] > 0.95 * rows["read"]["blocked_ns"]


def test_threads_that_slept_throughout_go_below_the_gap(host):
    result = host.run("""
        calls sleep 60000 & sleeper=$!; at_exit "kill $!"
        calls restless 1 & at_exit "kill $!"
        await is_in_nanosleep $sleeper
        ktally syscalls -p $sleeper,$! -d 200ms -o run.json -o run.txt; cat run.json
    """)

    _, above, below, *_ = host.read("run.txt").split("\n\n")
    assert "nanosleep" in above and "throughout" not in above
    assert re.search(r"clock_nanosleep +1 +\d+ ms +\(asleep throughout\)", below)
    report = result.report()
    (row,) = (row for row in report.rows if row["key"]["syscall"] == "clock_nanosleep")
    assert row["blocked_ns"] > row["asleep_throughout_ns"] >= 200e6


def test_a_thread_that_sleeps_through_an_interval_is_apart_in_that_one(host):
    reports = host.run("""
        ktally syscalls -i 100ms --syscall clock_nanosleep --depth 1 -o run.ktally -o run.json \\
            -- calls sleep 450
        cat run.json
    """).reports()

    rows = [row for report in reports for row in report.rows]
    idle = [row for row in rows if row["asleep_throughout_ns"]]
    assert idle and all(row["asleep_throughout_ns"] == row["blocked_ns"] for row in idle)
    assert [row["waits"] for row in idle] == [[]] * len(idle)
    assert (rows[-1]["calls"], rows[-1]["asleep_throughout_ns"]) == (1, 0)
    ((leaf,),) = (wait["stack"] for wait in rows[-1]["waits"])
    assert "schedule" not in leaf["function"]
    regrouped = host.run("ktally report run.ktally --sum --by errno -f json").report()
    assert regrouped.counts("errno") == {"0": 1, "[unknown]": 0}


def test_report_narrows_and_regroups_a_capture(host):
    whole = host.run("""
        ktally syscalls --by tid,file -o run.ktally -- calls mixed 500
        ktally report run.ktally -f json
    """).report()

    def report(options):
        return host.run(f"ktally report run.ktally -f json {options}").ok()

    narrowed = json.loads(report("--syscall 'chd*' --by errno").stdout)
    assert {row["key"]["errno"]: row["calls"] for row in narrowed["rows"]} == {
        "ENOENT": 1000, "ENOTDIR": 500, "0": 500}
    assert (narrowed["user_ns"], narrowed["system_ns"]) == (whole["user_ns"], whole["system_ns"])
    assert not narrowed["outside"]
    focused = json.loads(report("--focus '^/$' --by file").stdout)
    assert [(row["key"], row["calls"]) for row in focused["rows"]] == [
        ({"file": "/", "syscall": "chdir"}, 500)]
    assert "chdir: latency" in report("--syscall chdir -f text").stdout


def test_other_formats_get_each_calls_time(host):
    folded = host.run(f"ktally syscalls -f folded {ASLEEP_FOR_200_MS}").folded()

    assert max(folded, key=folded.get) == "clock_nanosleep;blocked"
    assert folded["clock_nanosleep;blocked"] >= 200e6


@EVERYWHERE
def test_sampled_calls_add_up_to_the_system_time(machine):
    # A guest that waits for the build machine's CPUs misses timers, unless their period is longer
    # than its waits. The arm64 guest's clock stops meanwhile.
    rate, ms = {"host": (997, 800), "arm64": (199, 200)}.get(machine.name, (19, 2000))
    result = machine.run(f"""
        ktally -f json -e cpu-clock -F {rate} --by syscall -- \\
            sh -c 'kernel_spin {ms}; times >times.txt'
        cat times.txt >&2
    """)

    report = result.report()
    in_kernel = sum(row["weight"] for row in report.rows if row["key"]["syscall"] != "[user]")
    counts = report.counts("syscall")
    assert counts["read"] > 0.7 * (report["samples"] - counts["[user]"])
    system = children_system_seconds(result.stderr)
    assert in_kernel / 1e9 == machine.about(system, rel=0.4 if machine.is_guest else 0.1)


def test_the_call_is_the_one_on_the_stack(host):
    report = host.profile("-e cpu-clock -F 4999 --comm copying --by syscall,stack -- "
                          "calls copy 300")

    for function, call in (("vfs_read", "read"), ("vfs_write", "write")):
        rows = [row for row in report.rows if function in functions(row["key"]["stack"])]
        assert {row["key"]["syscall"] for row in rows} - {"[interrupt]"} == {call}
        assert sum(row["count"] for row in rows) > 50


@pytest.mark.only("host", "6.1")
def test_no_frame_of_ktallys_own_hooks_passes_for_a_calls_work(machine):
    # An emulator takes interrupts between blocks of code, and so often in a prologue.
    rate, count = (997, 400000) if machine.is_guest else (4999, 2000000)
    report = machine.run(f"ktally syscalls -f json -F {rate} -- calls getppid {count}").report()

    names = [each["func"] for row in report.rows for each in row["functions"]]
    assert report["tracing_ns"] > 0 and names
    assert not [name for name in names if str(name).startswith(("bpf`", "trace_syscall"))]


def test_kernel_time_outside_any_call_has_rows_of_its_own(host):
    report = host.profile("-e cpu-clock -F 4999 --by syscall -- faults --children 50 2000")
    counts = report.counts("syscall")

    assert counts.most_common(1)[0][0] in ("[page fault]", "[user]")
    assert counts["[page fault]"] > 20
    assert counts["[exit]"] > 0


def test_kernel_threads_are_in_no_call(guest):
    report = guest.profile("-a -e sched:sched_switch --by execname,syscall -- sleep 0.3")

    found = {call for name, call in report.counts("execname", "syscall") if name.startswith("rcu_")}
    assert found == {"[kernel thread]"}


def test_narrowing_plain_sampling_keeps_only_those_calls(host):
    report = host.profile(f"-e cpu-clock -F 4999 --syscall write --by syscall -- {DD} count=50000")

    assert set(report.counts("syscall")) - {"[interrupt]"} == {"write"}


def test_an_unknown_call_gets_the_nearest(host):
    result = host.run("ktally syscalls --syscall opnat -- touch ran")

    assert result.status == 2 and "'openat'" in result.stderr
    assert not (host.scratch / "ran").exists()
