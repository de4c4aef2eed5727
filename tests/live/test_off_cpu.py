"""-e off-cpu: nanoseconds away from the CPU, asleep or waiting for one."""
from collections import Counter

import pytest

from harness.report import functions
from harness.scripts import ASLEEP_FOR_200_MS


def times(reports, key):
    total = Counter()
    for report in reports:
        for row in report.rows:
            total[row["key"][key]] += row["weight"]
    return total


def test_a_sleep_is_weighed_in_nanoseconds_under_its_stack(machine):
    report = machine.profile("-e off-cpu -- calls sleep 400")

    longest = report.rows[0]
    assert longest["key"]["state"] == "sleeping"
    assert longest["weight"] / 1e9 == machine.about(0.4, rel=0.25 if machine.is_guest else 0.05)
    stack = functions(longest["key"]["stack"])
    assert "nanosleep" in stack[stack.index("schedule") + 1]
    assert not [name for name in stack if "bpf" in name or "traceiter" in name]


def test_waiting_for_a_cpu_is_told_apart_from_sleeping(host):
    report = host.profile("-e off-cpu --by execname,state -- "
                          "taskset -c 0 sh -c 'user_spin 300 & user_spin 300; wait'")

    spent = {tuple(row["key"].values()): row["weight"] for row in report.rows}
    assert spent["user_spin", "runnable"] > 450e6  # each waits while the other runs
    assert spent.get(("user_spin", "sleeping"), 0) < 100e6
    assert spent["sh", "sleeping"] > 450e6


def test_a_task_asleep_all_along_is_in_every_interval(machine):
    reports = machine.run("""
        calls sleep 60000 & at_exit "kill $!"
        await is_in_nanosleep $!
        ktally -f json -e off-cpu -p $! -d 600ms -i 200ms --by execname,syscall,stack
    """).reports()

    for report in reports:
        (row,) = report.rows
        assert (row["key"]["execname"], row["key"]["syscall"]) == ("calls", "clock_nanosleep")
        assert "nanosleep" in " ".join(functions(row["key"]["stack"]))
    whole = sum(report["duration_ns"] for report in reports)
    assert times(reports, "execname")["calls"] == whole >= 600e6


def test_a_sleep_that_ends_in_mid_run_is_counted_once(host):
    arguments = "-f json -e off-cpu -i 100ms --by syscall"
    reports = host.run(f"ktally {arguments} -- calls sleep 450").reports()

    assert times(reports, "syscall")["clock_nanosleep"] / 1e9 == host.about(0.45, rel=0.08)


def test_folded_and_text_give_time_and_not_a_count(host):
    folded = host.run(f"ktally -f folded -e off-cpu --by syscall {ASLEEP_FOR_200_MS}").folded()
    text = host.run("ktally -e off-cpu --by syscall -- calls sleep 200").ok().stdout

    assert folded["clock_nanosleep"] >= 200e6
    assert " ms " in text.splitlines()[-2]


@pytest.mark.parametrize("offset, run", [
    (1000, "-- calls sleep 200"), (-1, "-d 200ms -- calls sleep 60000"),
])
def test_a_time_namespace_changes_no_time(host, offset, run):
    reports = host.run(f"""
        unshare --time --fork --monotonic={offset} ktally -f json -e off-cpu --by syscall {run}
    """).reports()

    assert times(reports, "syscall")["clock_nanosleep"] / 1e9 == host.about(0.2, rel=0.15)


@pytest.mark.parametrize("depth", [1, 2])
def test_a_shallow_capture_gives_the_func_and_caller_of_a_live_run(host, depth):
    run = f"-e off-cpu --depth {depth} -f json"
    live = host.profile(f"{run} --by func,caller -- calls sleep 50")
    host.run(f"ktally -e off-cpu --depth {depth} -o a.ktally -o a.json -- calls sleep 50").ok()
    regrouped = host.run("ktally report a.ktally -f json --by func,caller").report()
    as_recorded = host.run("ktally report a.ktally -f json").ok()

    assert "nanosleep" in live.rows[0]["key"]["func"]
    assert regrouped.rows[0]["key"] == live.rows[0]["key"]
    assert as_recorded.stdout == host.read("a.json")
    assert {len(row["key"]["stack"]) for row in as_recorded.report().rows} == {depth}


def test_a_caller_beyond_a_captures_depth_is_cut_and_not_none(host):
    report = host.run("""
        ktally -e sched:sched_switch --depth 1 -o a.ktally -- calls sleep 1
        ktally report a.ktally -f json --by caller
    """).report()

    assert set(report.counts("caller")) == {"[cut]"}
