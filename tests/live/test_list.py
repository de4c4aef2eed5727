"""ktally list, and the names that it gives."""
import json

import pytest


def listed(machine, pattern=""):
    return json.loads(machine.run(f"ktally list -f json {pattern}").ok().stdout)


def test_every_listed_event_can_be_sampled(host):
    events = listed(host)["events"]

    assert {"cpu-clock", "page-faults", "sched:sched_switch"} <= {e["name"] for e in events}
    assert all(event["description"] for event in events)
    for event in events:
        assert host.profile(f"-e '{event['name']}' -- true")["event"] == event["name"]


@pytest.mark.only("6.1")
def test_without_a_pmu_list_says_why_there_are_no_hardware_events(guest):
    text = guest.run("ktally list").ok().stdout

    assert "no PMU" in text and "cpu-clock" in text and "tlb:tlb_flush" in text
    assert "cycles" not in text


@pytest.mark.parametrize("pattern, names", [
    ("OR-FAULTS", ["minor-faults", "major-faults"]),
    ("'*-clock'", ["cpu-clock", "task-clock"]),
    ("sched_process_fork", ["tracepoint:sched_process_fork"]),
    ("no-such-event", []),
])
def test_a_pattern_is_part_of_a_name_or_a_glob(host, pattern, names):
    assert [event["name"] for event in listed(host, pattern)["events"]] == names


@pytest.mark.parametrize("arguments", ["a b", "-f folded", "-e cycles", "-- true"])
def test_list_refuses_what_it_cannot_use(host, arguments):
    result = host.run(f"ktally list {arguments}")

    assert (result.status, result.stdout) == (2, "")


@pytest.mark.only("6.1")
@pytest.mark.parametrize("event", ["tlb-misses", "r003c", "cpu/event=0x08,umask=0x0e/",
                                   "dtlb_load_misses.walk_completed"])
def test_without_a_pmu_every_kind_of_hardware_name_gets_the_cause(guest, event):
    result = guest.run(f"ktally -e {event} -- true")

    assert (result.status, result.stdout) == (1, "")
    assert "no PMU" in result.stderr and "cpu-clock" in result.stderr
