"""Linux 7 preempts a raw tracepoint's program, and skips it for the tasks that run meanwhile."""
import pytest

from harness.dtrace import rows

pytestmark = pytest.mark.only("7")

# Each is preempted many times, and spends about half of its time in the hooks.
RIVALS = "taskset 1 sh -c 'calls mixed 4000 & calls mixed 4000; wait'"
CHDIRS, FAILURES = 32000, 24000


@pytest.mark.parametrize("options", ["", "--syscall chdir"])
def test_with_tracefs_the_calls_of_rivals_for_one_cpu_are_exact(guest, options):
    result = guest.run(f"ktally syscalls -f json {options} -- {RIVALS}")

    (row,) = [row for row in result.report().rows if row["key"]["syscall"] == "chdir"]
    assert (row["calls"], row["errors"], row["errno"]) == (CHDIRS, FAILURES, "ENOENT")
    assert result.stderr.count("cpu-clock counts are low") <= 1


def test_with_tracefs_d_sees_every_entry_and_return(guest):
    counts = rows(guest.run(f"""
        ktally -qn 'syscall::chdir:entry /execname == "calls"/ {{ @[probename] = count(); }}
                    syscall::chdir:return /errno/ {{ @[probename] = count(); }}' -- {RIVALS}
    """).ok().stdout)

    assert counts == {("entry",): CHDIRS, ("return",): FAILURES}


def test_without_tracefs_any_missing_call_gets_a_warning_and_the_remedy(guest):
    result = guest.run(f"""
        umount /sys/kernel/tracing; at_exit "mount -t tracefs none /sys/kernel/tracing"
        ktally syscalls -f json -- {RIVALS}
    """)

    counted = result.report().counts("syscall")["chdir"]
    assert counted <= CHDIRS
    assert counted == CHDIRS or "tracefs at /sys/kernel/tracing" in result.stderr
