"""A sample belongs to the code that held its address when it was taken."""
import re

import pytest

from harness.report import functions

SPIN = "dd if=/dev/{} of=/dev/null bs={} count=1 status=none"


def leaves(report):
    return [(row["key"]["stack"][0], row["count"]) for row in report.rows]


def by_module(report, function_suffix="_leaf"):
    found = {}
    for frame, count in leaves(report):
        if (frame["function"] or "").endswith(function_suffix) and frame["module"] != "vmlinux":
            entry = found.setdefault((frame["module"], frame["function"]), [0, set()])
            entry[0] += count
            entry[1].add(int(frame["address"], 16) - frame["offset"])
    return found


def test_two_modules_that_use_one_address_in_turn_each_keep_their_samples(guest, modules):
    # Stopped, ktally cannot look at either module before both are gone.
    report = guest.run(f"""
        start_ktally -e cpu-clock -F 199 --comm dd -f json
        kill -STOP $ktally
        insmod spin.ko; {SPIN.format("spin", 300)}; rmmod spin
        insmod other.ko; {SPIN.format("other", 900)}; rmmod other
        kill -CONT $ktally
        stop_ktally
    """).report()

    found = by_module(report)
    assert set(found) == {("spin", "spin_leaf"), ("other", "other_leaf")}
    (spin, spin_at), (other, other_at) = found["spin", "spin_leaf"], found["other", "other_leaf"]
    assert spin_at == other_at, "the test needs the kernel to use the address again"
    assert 1.5 * spin < other < 6 * spin
    for row in report.rows:
        assert len({frame["module"] for frame in row["key"]["stack"]} - {"vmlinux", None}) <= 1
        assert not [frame for frame in row["key"]["stack"] if frame.get("uncertain")]


def test_a_module_from_before_the_run_is_named_after_it_is_unloaded(guest, modules):
    report = guest.run(f"""
        insmod spin.ko
        start_ktally -e cpu-clock -F 199 --comm dd -f json
        kill -STOP $ktally
        {SPIN.format("spin", 300)}; rmmod spin
        load_module other.ko
        kill -CONT $ktally
        stop_ktally
    """).report()

    assert set(by_module(report)) == {("spin", "spin_leaf")}
    hottest = max(report.rows, key=lambda row: row["count"])
    assert functions(hottest["key"]["stack"])[:3] == ["spin_leaf", "spin_outer", "spin_read"]


def test_init_code_is_named_after_it_has_been_freed(guest, modules):
    report = guest.run("""
        start_ktally -e cpu-clock -F 199 --comm insmod -f json
        kill -STOP $ktally
        load_module spin.ko init_ms=400
        load_module other.ko init_ms=400
        kill -CONT $ktally
        stop_ktally
    """).report()

    found = by_module(report, ("spin_init", "other_init"))
    assert set(found) == {("spin", "spin_init"), ("other", "other_init")}
    assert min(count for count, _ in found.values()) > 20


def test_bpf_programs_that_come_and_go_keep_their_own_samples(machine):
    report = machine.run("""
        start_ktally -e cpu-clock:k --comm bpf_spin --by execname,pid,func -f json
        kill -STOP $ktally
        for name in first second; do
            start_stopped bpf_spin $name; echo $! >$name
            kill -CONT $!; sleep 0.4; kill $!; wait $! || :
            sleep 0.1
        done
        kill -CONT $ktally
        stop_ktally
    """).report()

    for name in ("first", "second"):
        pid = int(machine.read(name))
        own = {func: count for (row_pid, func), count in report.counts("pid", "func").items()
               if row_pid == pid}
        hottest = max(own, key=own.get)
        assert re.fullmatch(f"bpf`bpf_prog_[0-9a-f]{{16}}_{name}", hottest)
        assert [func for func in own if func and func.startswith("bpf`bpf_prog")] == [hottest]


@pytest.mark.only("5.10", "6.1")
def test_bpf_programs_keep_their_names_beside_a_newer_listener(guest):
    # These kernels lengthen the older listener's records, over whatever its ring held before.
    # The two programs may get one address, so only the pid keeps a row from spanning both.
    report = guest.run("""
        start_ktally -e cpu-clock:k -F 199 --comm bpf_spin --by pid,func -f json
        ktally -v -e cpu-clock -F 1 -o /dev/null 2>$TMPDIR/newer & newer=$!
        await grep -qs "sampling has begun" $TMPDIR/newer
        kill -STOP $ktally
        for name in first second; do
            start_stopped bpf_spin $name
            kill -CONT $!; sleep 0.4; kill $!; wait $! || :
            sleep 0.1
        done
        kill -CONT $ktally; kill $newer; wait $newer
        stop_ktally
    """).report()

    hottest = [str(func) for func, _ in report.counts("func").most_common(2)]
    assert {func.rpartition("_")[2] for func in hottest} == {"first", "second"}
