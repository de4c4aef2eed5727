"""Whose descendant a task is: far down, as an orphan, or from before the run."""
import re

import pytest

COUNT_FAULTS = "-e page-faults --by execname -f json"
COUNT_PROGENY = \
    "-f json -n 'syscall::getppid:entry /progenyof($target)/ { @[execname] = count(); }'"

# A server whose worker, and the worker's own child, are there before the run.
START_SERVER = """
    sh -c 'sh -c "faults --stop-first --name grandchild 200 & echo \\$! >grandchild; wait" &
           faults --stop-first --name worker 100 & echo $! >worker
           exec sleep 600' & server=$!
    for name in worker grandchild; do
        await has_lines 1 $name
        await has_state T $(cat $name)
    done
"""
RUN_SERVER = """
    kill -CONT $(cat worker grandchild)
    for name in worker grandchild; do await has_exited $(cat $name); done
"""


def beside_a_stranger(generations, arguments):
    return f"""
        mkfifo $TMPDIR/go $TMPDIR/done
        lineage {generations} sh -c 'read -r _ <$TMPDIR/go; faults 300; echo >$TMPDIR/done' &
        ktally {arguments} -- sh -c 'echo >$TMPDIR/go; read -r _ <$TMPDIR/done'
        wait
    """


def test_a_stranger_with_many_ancestors_is_no_loss(machine):
    report = machine.run(beside_a_stranger(135, COUNT_FAULTS)).report()

    assert (report["lost"], report.counts("execname")["faulting"]) == (0, 0)


def test_a_descendant_far_down_is_counted_by_flags_and_by_progenyof(machine):
    by_flags = machine.profile("-e page-faults --by execname -- lineage 300 faults 100")
    by_d = machine.run(f"ktally {COUNT_PROGENY} -- lineage 300 calls getppid 100").report()

    assert (by_flags["lost"], by_flags.counts("execname")["faulting"]) == (0, 100)
    assert (by_d["lost"], by_d.counts("execname")) == (0, {"calls": 100})


@pytest.mark.only("6.12")
def test_past_the_most_ancestors_is_a_named_loss(guest):
    by_d = guest.run(f"""
        set_sysctl kernel.threads-max 10000
        ktally {COUNT_PROGENY} -- lineage 4100 calls getppid 100
    """, timeout=120)

    assert by_d.report()["losses"]["too_deep"] == 100
    assert "over 4096 ancestors" in by_d.stderr


def test_progenyof_knows_the_orphans_of_a_command(host):
    report = host.run(f"""
        mkfifo go done
        ktally {COUNT_PROGENY} -- sh -c '
            ( (read -r _ <go; calls getppid 100; echo >done) & ); echo >go; read -r _ <done'
    """).report()

    assert report.counts("execname")["calls"] == 100


def test_progenyof_knows_the_orphans_of_a_pid_old_and_new(host):
    report = host.run(f"""
        mkfifo begin part old new old.done new.done
        sh -c '
            orphan() {{ read -r _ <$1; calls getppid $2; echo >$1.done; }}
            (orphan old 100 & : >ready; read -r _ <part) & parent=$!
            read -r _ <begin; echo >part; wait $parent
            (orphan new 20 &)
            for each in old new; do echo >$each; read -r _ <$each.done; done' & target=$!
        await test -e ready
        start_ktally {COUNT_PROGENY} -p $target
        calls getppid 3
        echo >begin
        wait_ktally
    """).report()

    assert report.counts("execname")["calls"] == 120


def test_descendants_adds_the_children_that_a_pid_already_has(machine):
    result = machine.run(f"""
        {START_SERVER}
        start_ktally {COUNT_FAULTS} -p $server --descendants
        faults --name stranger 50
        {RUN_SERVER}
        stop_ktally
    """)

    counts = result.report().counts("execname")
    assert [counts[name] for name in ("worker", "grandchild", "stranger")] == [100, 200, 0]
    assert "leaves out" not in result.stderr


def test_descendants_that_sleep_throughout_are_included_but_ktally_is_not(host):
    report = host.run("""
        calls sleep 60000 &
        await grep -qs nanosleep /proc/$!/stack
        ktally syscalls -f json -p $$ --descendants -d 50ms --by execname
    """).report()

    assert set(report.counts("execname")) == {"sh", "calls"}


def test_descendants_have_their_user_frames_named(host):
    report = host.run("""
        sh -c 'user_spin 60000 & echo $! >child; wait' &
        await has_lines 1 child
        await grep -qs user_spin /proc/$(cat child)/comm
        ktally -f json -e cpu-clock --by ustack -p $! --descendants -d 200ms
    """).report()

    assert report.share(lambda key: key["ustack"][0]["module"]) > 0.9


def test_children_that_are_left_out_are_mentioned(host):
    result = host.run(f"""
        {START_SERVER}
        start_ktally {COUNT_FAULTS} -p $server
        {RUN_SERVER}
        stop_ktally
    """)

    assert not result.report().rows
    assert re.search("leaves out 3 descendants .* --descendants adds them", result.stderr)
    assert re.search("0 samples matched .* add --descendants", result.stderr)
    assert "higher rate" not in result.stderr


@pytest.mark.parametrize("target", ["$server --no-children", "$(cat worker)"])
def test_nothing_is_mentioned_where_none_is_left_out_by_surprise(host, target):
    result = host.run(f"{START_SERVER}\nktally {COUNT_FAULTS} -d 10ms -p {target}").ok()

    assert "--descendants" not in result.stderr


@pytest.mark.parametrize("arguments, cause", [
    ("-d 1", "needs -p"), ("-p $$ --no-children", "contradict"), ("-p $$ -n BEGIN", "progenyof"),
])
def test_descendants_is_refused_where_it_means_nothing(host, arguments, cause):
    result = host.run(f"ktally --descendants {arguments}")

    assert result.status == 2 and cause in result.stderr
