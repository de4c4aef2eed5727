"""Threads that exec, die, crowd, or are in a call as the run begins or ends."""
import json
from collections import Counter

import pytest

from harness.report import total

COUNT_EXECS = """
    syscall::execve:entry /progenyof($target)/ { self->began = 1; }
    syscall::execve:return /self->began/ { @ = count(); self->began = 0; }"""


def run_model(machine, seed, arguments):
    """Returns ktally's reports, and the workload's own books."""
    steps = 600 if machine.is_guest else 4000
    reports = machine.run(f"""
        ktally {arguments} -f json -- "$(command -v model)" {seed} {steps} books.json
    """).reports()
    books = json.loads(machine.read("books.json"))
    assert books["execs_by_threads"] > 0
    assert not sum(report["lost"] for report in reports)
    return [row for report in reports for row in report.rows], books


def outliving(times, books):
    """The threads with more time than they lived."""
    del times[books["first"]]
    assert len(times) > 20
    return {tid: (ns, books["lives"][str(tid)])
            for tid, ns in times.items() if ns > books["lives"][str(tid)]}


def seeds(machine):
    return range(1, 2 if machine.is_guest else 6)


@pytest.mark.only("host", "5.10", "6.1", "6.12", "7")
def test_the_calls_of_a_random_family_equal_its_own_count_and_fit_in_its_lives(machine):
    # Linux 7 skips its hooks while ktally is preempted in reading the threads for an interval.
    intervals = "" if machine.name == "7" else "-i 50ms"
    for seed in seeds(machine):
        rows, books = run_model(machine, seed, f"syscalls --by tid {intervals}")

        counts, untimed, times = Counter(), Counter(), Counter()
        for row in rows:
            call = row["key"]["syscall"]
            counts[call] += row["calls"]
            untimed[call] += row["calls"] - sum(
                bucket["calls"] for bucket in row["histogram"] if bucket["from_ns"])
            # An exec begins under one tid, and returns under another.
            times[call if call == "execve" else row["key"]["tid"]] += \
                row["oncpu_ns"] + row["blocked_ns"]
        counts["execve"] -= 1  # the one that started the command
        assert {call: counts[call] for call in books["calls"]} == books["calls"]
        assert 20e3 * counts["execve"] < times.pop("execve") <= books["exec_ns"]
        assert not outliving(times, books)
        assert +untimed == {"execve": 1}


def test_no_thread_of_a_random_family_is_off_the_cpu_for_longer_than_it_lived(machine):
    for seed in seeds(machine):
        rows, books = run_model(machine, seed, "-e off-cpu --by tid -i 50ms")

        times = Counter()
        for row in rows:
            times[row["key"]["tid"]] += row["weight"]
        assert not outliving(times, books)


def test_a_thread_local_survives_an_exec_from_any_thread(host):
    (row,), books = run_model(host, 1, f"-n '{COUNT_EXECS}'")

    assert row["count"] == books["calls"]["execve"]


def test_calls_in_flight_at_the_edges_have_their_part_of_the_run(host):
    reports = host.run("""
        calls restless 50 & at_exit "kill $!"
        await grep -qs "^Threads:.51" /proc/$!/status
        for run in 1 2 3 4 5; do ktally syscalls -f json -p $! -d 50ms --by tid; done
    """).reports()

    rows = [(report, row) for report in reports for row in report.rows]
    assert not [row for _, row in rows for bucket in row["histogram"] if not bucket["from_ns"]]
    for report, row in rows:
        assert row["oncpu_ns"] + row["blocked_ns"] <= report["duration_ns"]
        assert row["calls"] == row["untimed"] + sum(bucket["calls"] for bucket in row["histogram"])
    assert sum(row["calls"] for _, row in rows) > 1000


def test_a_call_that_is_on_the_cpu_as_the_run_ends_is_counted(host):
    # Its memory grows only in the call. With a CPU to itself, it is seldom preempted before then.
    reports = host.run("""
        has_grown() { [ "$(cut -d " " -f 2 /proc/$(cat pid)/statm)" -gt 2000 ]; }
        taskset -pc 0 $$ >/dev/null
        for run in 1 2 3 4 5; do
            rm -f pid
            ktally syscalls -f json -- taskset -c 1 sh -c 'echo $$ >pid; exec calls busy 100' &
            await has_lines 1 pid; await has_grown
            kill $!; wait $!
        done
    """).reports()

    for report in reports:
        (row,) = (row for row in report.rows if row["key"]["syscall"] == "getrandom")
        assert row["max_ns"] > 1e6


def test_a_call_whose_entry_was_not_seen_is_counted_but_in_no_latency(host):
    result = host.run("""
        cp "$(command -v calls)" kt$$
        ktally syscalls --syscall execve --comm kt$$ -o calls.json -o - -a -- sh -c "./kt$$ sleep 0"
    """).ok()

    (row,) = json.loads(host.read("calls.json"))["rows"]
    assert (row["calls"], row["histogram"], row["untimed"]) == (1, [], 1)
    assert "1 not timed" in result.stdout and " 0 ns" not in result.stdout.split("latency")[1]


def test_a_stopped_process_is_in_no_call(host):
    report = host.run("""
        start_stopped faults --stop-first 1; at_exit "kill -KILL $!"
        ktally syscalls -f json -p $! -d 50ms
    """).report()

    assert not report.rows


@pytest.mark.only("6.12")
def test_a_sleeping_kworker_has_the_name_that_its_samples_would(guest):
    report = guest.profile("-e off-cpu --by tid,execname -d 300ms")

    workers = [key for key in report.counts("tid", "execname") if key[1].startswith("kworker/")]
    assert len(workers) > 4
    assert not [name for _, name in workers if ":" in name and {"-", "+"} & set(name)]
    assert len(workers) == len(dict(workers))


def test_a_crowd_of_threads_fits_the_default_tables(host):
    reports = host.run("ktally syscalls -f json --by tid -- calls crowd 1500").reports()

    assert not reports[0]["lost"]
    counts = total(reports, "syscall", "tid")
    assert Counter(n for (call, _), n in counts.items() if call == "getppid") == {50: 1500}
