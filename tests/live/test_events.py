"""Choosing events and their rates."""
import re

import pytest

from harness.report import parse_folded

HARDWARE_EVENTS = [
    "cycles", "cpu-cycles", "instructions", "cache-misses", "branch-misses", "ref-cycles",
    "dTLB-load-misses", "dTLB-store-misses", "iTLB-load-misses", "LLC-load-misses",
    "L1-dcache-load-misses", "cycles:k",
]


def perf_can_sample(host, event):
    """perf may put cpu-clock in the place of cycles, so its status is not enough."""
    result = host.run(f"perf record -q -N -B --no-bpf-event -e {event} true && perf evlist")
    return result.status == 0 and "cpu-clock" not in result.stdout


@pytest.mark.only("host", "6.1")
def test_the_default_is_cycles_or_else_cpu_clock_with_a_notice(machine):
    has_cycles = not machine.is_guest and perf_can_sample(machine, "cycles")
    result = machine.run("ktally -f json -- kernel_spin 200")

    report = result.report()
    notices = [line for line in result.stderr.splitlines()
               if "cycles" in line and "cpu-clock" in line]
    assert (report["event"], len(notices)) == (("cycles", 0) if has_cycles else ("cpu-clock", 1))
    assert report["samples"] > 0


def test_a_hardware_event_without_a_pmu_fails_and_never_becomes_a_timer(guest):
    result = guest.run("ktally -e dTLB-load-misses -- touch ran")

    assert (result.status, result.stdout) == (1, "")
    assert "dTLB-load-misses" in result.stderr and "PMU" in result.stderr
    assert "No such file" not in result.stderr
    assert not (guest.scratch / "ran").exists()


def test_perf_is_a_witness_to_what_can_be_sampled(host):
    assert perf_can_sample(host, "page-faults") and not perf_can_sample(host, "no-such-event")


@pytest.mark.parametrize("event", HARDWARE_EVENTS)
def test_a_hardware_event_is_sampled_if_perf_can_and_else_refused_by_name(host, event):
    result = host.run(f"ktally -e {event} -f json -- true")

    if perf_can_sample(host, event):
        assert result.report()["event"] == event
    else:
        assert (result.status, result.stdout) == (1, "")
        assert event.split(":")[0] in result.stderr


@pytest.mark.only("nmi-6.12")
@pytest.mark.parametrize("first", range(0, len(HARDWARE_EVENTS), 4))
def test_with_a_pmu_each_hardware_event_is_sampled_as_named(guest, first):
    events = ",".join(HARDWARE_EVENTS[first:first + 4])  # it has four counters
    reports = guest.run(f"ktally -e {events} --by mod -f json -- kernel_spin 100").reports()

    assert [report["event"] for report in reports] == events.split(",")
    assert all(report["samples"] > 0 for report in reports)


@pytest.mark.parametrize("event", ["page-faults", "faults", "minor-faults"])
def test_countable_events_default_to_every_occurrence(host, event):
    report = host.profile(f"-e {event} --by execname -- faults 1234")

    assert report.counts("execname")["faulting"] == 1234


@pytest.mark.parametrize("event", ["context-switches", "cs"])
def test_context_switches_have_the_scheduler_on_their_stack(host, event):
    counts = host.run(f"ktally -e {event} -f folded -- sh -c 'sleep .01; sleep .01'").folded()

    assert sum(count for stack, count in counts.items()
               if re.search("nanosleep[^;]*;schedule", stack)) >= 2


def test_task_clock_samples_cpu_time(host):
    report = host.profile("-e task-clock -- user_spin 300")

    assert report["samples"] / 997 == host.about(0.3, rel=0.3)


def test_a_period_takes_every_nth_event_and_weighs_it_by_n(host):
    report = host.profile("-e page-faults --period 100 --by execname -- faults --pin 100000")

    (row,) = (row for row in report.rows if row["key"]["execname"] == "faulting")
    assert row["count"] == pytest.approx(1000, rel=0.05)
    assert row["weight"] == 100 * row["count"]


def test_several_events_and_modes_are_counted_apart(machine):
    reports = machine.run("""
        ktally -e page-faults:u -e page-faults:k -e minor-faults -e cpu-clock -f json \\
            --by execname -- sh -c 'faults 700; faults --kernel 300; user_spin 100'
    """).reports()

    counts = {report["event"]: report.counts("execname") for report in reports}
    assert list(counts) == ["page-faults:u", "page-faults:k", "minor-faults", "cpu-clock"]
    assert counts["page-faults:u"]["faulting"] == 700
    assert counts["page-faults:k"]["faulting"] == 300
    assert counts["minor-faults"]["faulting"] == 1000
    assert counts["cpu-clock"]["user_spin"] > 0


@pytest.mark.parametrize("modifier, kept, dropped", [("u", "user", "kernel"),
                                                     ("k", "kernel", "user")])
def test_a_mode_modifier_applies_to_a_clock(host, modifier, kept, dropped):
    report = host.profile(f"-e cpu-clock:{modifier} -- sh -c 'user_spin 150; kernel_spin 150'")

    assert report[kept] == report["samples"] > 50
    assert report[dropped] == 0


def test_folded_stacks_of_several_events_start_with_the_event(host):
    result = host.run("ktally -e page-faults -e minor-faults --by execname -f folded -- faults 50")

    counts = parse_folded(result.ok().stdout)
    assert counts["page-faults;faulting"] == counts["minor-faults;faulting"] == 50


@pytest.mark.only("6.1")
def test_without_libpfm_a_vendor_name_is_refused_with_the_reason(guest):
    result = guest.run("""
        mv /lib/libpfm.so.4 /lib/hidden
        at_exit "mv /lib/hidden /lib/libpfm.so.4"
        ktally -e dtlb_load_misses.walk_completed -d 1
    """)
    assert result.status == 2
    assert "names need libpfm4: libpfm.so.4" in result.stderr


@pytest.mark.parametrize("mistake, meant", [
    ("bogus:sched_switch", "sched:sched_switch"), ("sched:kmalloc", "kmem:kmalloc"),
    ("sched:kmaloc", "kmem:kmalloc"),
])
def test_a_tracepoint_in_the_wrong_subsystem_is_refused_with_one_that_works(host, mistake, meant):
    result = host.run(f"ktally -e {mistake} -- touch ran")

    assert result.status == 2 and f"'{meant}'" in result.stderr
    assert not (host.scratch / "ran").exists()
    assert host.profile(f"-e {meant} -- true")["event"] == meant
