"""Threads that were asleep before the run get the filter and the keys of those seen to leave."""
import pytest

from harness.report import parse_json

GUESTS = "5.10", "6.1", "6.12", "7", "arm64", "riscv64"


@pytest.mark.only("host", "5.10", "6.1", "6.12")
@pytest.mark.parametrize("prefix", ["", "unshare --pid --fork --mount-proc"])
def test_a_sleeper_has_the_key_that_it_gets_when_it_next_leaves(machine, prefix):
    report = machine.run(f"""
        mkfifo $TMPDIR/wake; at_exit "rm $TMPDIR/wake"
        {prefix} sh -ec '
            . "$PRELUDE"
            exec 3<>$TMPDIR/wake
            taskset -c 1 /bin/setpriv --reuid 4321 dd bs=1 <&3 >woken & target=$!
            echo $target >pid; echo $$ >ppid
            echo >&3; await has_lines 1 woken; await has_state S $target
            start_ktally -e off-cpu -f json -p $target \\
                --by state,execname,pid,ppid,tid,uid,cpu,cgroup,syscall
            echo >&3; await has_lines 2 woken; await has_state S $target
            stop_ktally
            kill $target'
    """).report()

    pid = int(machine.read("pid"))
    (row,) = (row for row in report.rows if row["key"]["state"] == "sleeping"
              and row["key"]["syscall"] != "write")  # which blocks in a guest
    assert row["count"] == 2 and row["key"]["ppid"] == int(machine.read("ppid"))
    assert [row["key"][key] for key in ("execname", "pid", "tid", "uid", "cpu", "syscall")] == [
        "dd", pid, pid, 4321, 1, "read"]


@pytest.mark.only(*GUESTS)
def test_each_filter_chooses_among_sleepers(guest):
    guest.run("""
        root=/sys/fs/cgroup
        mkdir -p $root/asleep/below
        at_exit "await rmdir $root/asleep/below $root/asleep"
        taskset -c 0 sleep 60 & other=$!
        cpu=$(($(nproc) - 1))
        taskset -c $cpu calls sleep 60000 & target=$!
        at_exit "kill $other $target"
        echo $target >$root/asleep/below/cgroup.procs
        echo $target >pid
        await grep -qs nanosleep /proc/$other/stack
        await grep -qs nanosleep /proc/$target/stack
        on_cpu="-C $cpu -p $target$([ $cpu = 0 ] || echo ,$other)"
        for filter in "--cgroup /asleep" "--comm calls" "-t $target" "$on_cpu"; do
            ktally -e off-cpu --by pid,cgroup,syscall -f json -d 50ms $filter >>reports
        done
    """).ok()

    wanted = int(guest.read("pid")), "/asleep/below", "clock_nanosleep"
    assert [set(report.counts("pid", "cgroup", "syscall"))
            for report in parse_json(guest.read("reports"))] == [{wanted}] * 4
