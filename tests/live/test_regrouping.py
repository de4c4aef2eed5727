"""A live `--by K` equals `report --by K`, for every key that the binary offers."""
import json
import re
import subprocess
from collections import Counter

import pytest

from harness import paths
from harness.report import parse_json

FROM_THE_STACK = ["func", "caller", "line", "addr", "mod"]
# These mean something with one kind of event, and one run cannot have all the keys.
OF_EVENTS = {"off-cpu": ["file", "errno", "reason", "waker", "wstack", "lock"],
             "page-faults": ["file", "region", "data"]}
# The least number of values that `assorted` gives these keys, or equal reports would prove little.
VARIETY = {"execname": 4, "pid": 3, "ppid": 3, "tid": 6, "uid": 3}
ROUNDS = 45  # of two faults and a nap, in all its threads


def ktally(*arguments, folder=None):
    """Runs on the build machine, where a start costs a hundredth of what it does in a guest."""
    return subprocess.run([paths.KTALLY, *arguments], cwd=folder, capture_output=True, text=True)


def offered(pattern, *arguments):
    return re.split(", | or ", re.search(pattern, ktally(*arguments).stderr)[1])


@pytest.fixture
def keys():
    names = offered(r"The keys are (.*?)\.", "--by", "x")
    assert len(names) >= 18 and {"stack", "host", *FROM_THE_STACK, *VARIETY} <= set(names)
    return [name for name in names if name not in sum(OF_EVENTS.values(), [])]


def recorded(keys):
    """Those that a report cannot derive."""
    return [key for key in keys if key not in (*FROM_THE_STACK, "host")]


def regroup(machine, capture, key, options=()):
    result = ktally("report", f"{capture}.ktally", "--by", key, "-f", "json", *options,
                    folder=machine.scratch)
    assert result.returncode == 0, result.stderr
    return result.stdout


def totals(report, member="count", key=None):
    """Adds a member of the rows up, by their whole key or by one part of it."""
    sums = Counter()
    for row in report.rows:
        sums[json.dumps(row["key"][key] if key else row["key"])] += row[member]
    return sums


def watch_together(machine, command, keys, wide, workload, prelude="", options=()):
    """One ktally for each key and one for `wide` all watch the same run of `assorted`.

    Yields each key, its live report of an event, and the one derived from the wide capture.
    """
    machine.run(f"""{prelude}
        top=$TMPDIR watchers=
        start_stopped assorted {workload} >$top/tids; target=$!
        await is_blocked $target
        for pair in {" ".join(f"{key}={key}" for key in keys)} wide={",".join(wide)}; do
            name=${{pair%=*}}; TMPDIR=$top/$name; mkdir $TMPDIR
            start_ktally {command} {" ".join(options)} -p $target --by ${{pair#*=}} \\
                -o $name.ktally -o $name.json
            watchers="$watchers $name=$ktally"
        done
        kill -CONT $target
        await has_lines 6 $top/tids
        for tid in $(cat $top/tids); do await is_in_nanosleep $tid; done
        for pair in $watchers; do
            ktally=${{pair#*=}} ktally_log=$top/${{pair%=*}}/ktally.log
            stop_ktally
        done
    """, timeout=120).ok()

    for key in keys:
        live = machine.read(f"{key}.json")
        assert regroup(machine, key, key, options) == live, key
        for pair in zip(parse_json(live), parse_json(regroup(machine, "wide", key, options)),
                        strict=True):
            assert [report["lost"] for report in pair] == [0, 0]
            assert len(totals(pair[0], key=key)) >= VARIETY.get(key, 1), key
            yield key, *pair


@pytest.mark.parametrize("event, least", [("page-faults", 2 * ROUNDS),
                                          ("sched:sched_switch", 6)])
def test_counted_events_agree_exactly(host, keys, event, least):
    for key, live, derived in watch_together(host, f"-e {event}", keys, recorded(keys), "1"):
        assert live["rows"] == derived["rows"], key
        assert live["samples"] >= least and all(list(row["key"]) == [key] for row in live.rows)


@pytest.mark.only("6.12")
def test_kprobes_agree_exactly_and_so_do_their_lines(guest, modules, keys):
    events = "-e kprobe:vfs_read,kprobe:spin_outer"
    rows = {}
    for key, live, derived in watch_together(
            guest, events, keys, recorded(keys), "0 /dev/spin", prelude="load_module spin.ko",
            options=("--debuginfo", "spin.ko")):
        assert live["rows"] == derived["rows"], key
        rows[live["event"], key] = live.rows

    (row,) = rows["kprobe:spin_outer", "line"]
    assert row["count"] == 6 and "spin.c" in json.dumps(row["key"])


def test_waits_agree_in_number(host, keys):
    """Not in length: each ktally reads the clock for itself, and starts at its own time."""
    for key, live, derived in watch_together(host, "-e off-cpu", keys, recorded(keys), "1"):
        assert totals(live) == totals(derived), key


def test_samples_of_the_clock_agree_within_noise(host, keys):
    """Each ktally has its own timer. The bound is five standard deviations."""
    for key, *reports in watch_together(host, "-e cpu-clock", keys, recorded(keys), "120"):
        live, derived = map(totals, reports)
        assert live.total() > 200
        for value in live | derived:
            assert (live[value] - derived[value]) ** 2 <= 25 * (live[value] + derived[value]), key


# In a guest: without tracefs, Linux 7 may skip the hook of one ktally and not another's.
@pytest.mark.only("6.1")
def test_system_calls_agree_in_number_and_errors(guest):
    keys = offered(r"Use (.*?)\. ", "syscalls", "--by", "func")
    assert len(keys) >= 7 and set(VARIETY) <= set(keys)

    for key, live, derived in watch_together(guest, "syscalls", keys, keys, "0"):
        for member in ("calls", "errors"):
            assert +totals(live, member) == +totals(derived, member), key
        assert live.counts("syscall")["clock_nanosleep"] == ROUNDS + 6


def assert_parts_agree(machine, event, wide, keys, command):
    """Within one run, the weights are equal too. The test adds up the live rows itself."""
    live = machine.run(f"""ktally -e {event} --by {",".join(keys)} -o all.ktally -o all.json \\
                               -- {command}
                           cat all.json""").report()
    narrowed = ktally("report", "all.ktally", "--by", ",".join(wide), "-o", "wide.ktally",
                      folder=machine.scratch)
    assert narrowed.returncode == 0 and live.rows

    for key in keys:
        (derived,) = parse_json(regroup(machine, "wide", key))
        for member in ("count", "weight"):
            assert totals(derived, member, key) == totals(live, member, key), key


def assert_every_part_agrees(machine, event, keys):
    """In two runs, because one cannot have all the keys."""
    command = "sh -c 'kernel_spin 100; sleep 0.01'"
    assert_parts_agree(machine, event, ["stack"], ["stack", *FROM_THE_STACK, "host"], command)
    assert_parts_agree(machine, event, recorded(keys), recorded(keys), command)


@pytest.mark.parametrize("event", ["cpu-clock", "off-cpu"])
def test_one_run_has_the_same_weights_by_each_key(host, keys, event):
    assert_every_part_agrees(host, event, keys)


@pytest.mark.parametrize("event", OF_EVENTS)
def test_one_run_has_the_same_weights_by_each_key_of_its_event(host, event):
    assert_parts_agree(host, event, OF_EVENTS[event], OF_EVENTS[event], "waits reasons 20")


@pytest.mark.only("nmi-6.12")
def test_one_run_of_a_hardware_counter_has_the_same_weights_by_each_key(guest, keys):
    assert_every_part_agrees(guest, "cycles", keys)


def test_a_key_that_does_not_follow_is_refused(host, keys):
    host.run("ktally -e page-faults -o stack.ktally -- true").ok()

    for key in set(recorded(keys)) - {"stack"}:
        refusal = host.run(f"ktally report stack.ktally --by {key}")
        assert refusal.status == 1 and f"'{key}' was not recorded" in refusal.stderr
