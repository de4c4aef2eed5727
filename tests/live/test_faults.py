"""When things go wrong, ktally says why, keeps what it wrote, and leaves nothing behind."""
import itertools
import os
import random
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest

from harness import paths
from harness.report import parse_json

# `make stress` fails every call in turn.
EVERY_CALL = bool(os.environ.get("KTALLY_STRESS"))
STRIDES = {"memory": 1 if EVERY_CALL else 29, "kernel": 1 if EVERY_CALL else 3}


def session_members(leader):
    members = []
    # Not glob(), which raises if a process ends while it looks.
    for pid in filter(str.isdigit, os.listdir("/proc")):
        try:
            stat = Path(f"/proc/{pid}/stat").read_text()
        except OSError:
            continue
        state, _, _, session = stat.rpartition(")")[2].split()[:4]
        if int(session) == leader and state != "Z":
            members.append(int(pid))
    return members


def await_empty_session(leader):
    deadline = time.monotonic() + 20
    while left := session_members(leader):
        if time.monotonic() > deadline:
            for pid in left:
                os.kill(pid, signal.SIGKILL)
            pytest.fail(f"processes were left behind: {left}")
        time.sleep(0.01)


def start(host, *arguments, **options):
    return subprocess.Popen([paths.KTALLY, *arguments], cwd=host.scratch, start_new_session=True,
                            stderr=subprocess.PIPE, text=True, **options)


@pytest.mark.parametrize("kind", STRIDES)
@pytest.mark.parametrize("arguments", [
    "-e page-faults --by execname,stack,ustack", "syscalls",
])
def test_each_call_that_can_fail_is_survived_or_explained(host, kind, arguments):
    outcomes = Counter()
    for nth in itertools.count(1, STRIDES[kind]):
        (host.scratch / "out.json").write_text("before")
        failing = {"LD_PRELOAD": str(paths.BUILD / "preload/fail_nth.so"), "FAIL_KIND": kind,
                   "FAIL_NTH": str(nth)}
        ktally = start(host, *arguments.split(), "-o", "out.json", "--",
                       paths.WORKLOADS / "faults", "50", env=os.environ | failing)
        stderr = ktally.communicate(timeout=60)[1]
        await_empty_session(ktally.pid)

        written = host.read("out.json")
        assert ktally.returncode in (0, 1), (nth, stderr)
        assert os.listdir(host.scratch) == ["out.json"], nth
        if ktally.returncode:
            assert "\nktally: " in stderr and "libbpf:" not in stderr, (nth, stderr)
        if written != "before" or not ktally.returncode:
            (report,) = parse_json(written)
            assert report["samples"] > 20, (nth, stderr)
        outcomes[ktally.returncode] += 1
        if "fail_nth: now" not in stderr and nth > 100:
            break
    print(f"{kind}: {outcomes[1]} failures explained, {outcomes[0]} survived")
    assert outcomes[1] > 5


def test_sigkill_at_any_moment_leaves_no_process_and_only_whole_reports(host):
    chooser = random.Random(1)
    for attempt in range(200 if EVERY_CALL else 15):
        replaces, waits = attempt % 2 == 1, attempt % 5 == 0
        if replaces:
            (host.scratch / "out.json").write_text("old\n")
        ktally = start(host, "-e", "cpu-clock", "-i", "10ms", "-o", "out.json", "--",
                       "sh", "-c", "sleep 600 & sleep 600")
        if waits:  # however slow the machine, some runs have a report to keep
            host.run("await grep -qs '}$' out.json").ok()
        time.sleep(chooser.uniform(0, 0.12))
        ktally.kill()
        await_empty_session(ktally.pid)
        ktally.communicate()

        files = {file.name: file.read_text() for file in host.scratch.iterdir()}
        for name in files:
            (host.scratch / name).unlink()
        if replaces and files["out.json"] == "old\n":
            del files["out.json"]
            # linkat() cannot replace a file, so the new one has another name for a moment.
            assert all(name.startswith(".ktally-") for name in files) and len(files) <= 1
        else:
            assert set(files) <= {"out.json"}
        assert files or not waits
        for text in files.values():
            assert parse_json(text.rpartition("\n")[0])


def test_a_target_that_dies_during_set_up_ends_the_run_cleanly(host):
    before = host.run("calls sleep 0 & wait; ktally -e cpu-clock -f json -p $!")
    assert before.status == 1 and "no such process" in before.stderr
    host.run("""calls sleep 60000 & target=$!
                start_ktally -e cpu-clock -f json -p $target; kill $target; wait_ktally""").report()

    # Between those two, either end is right, but no third.
    for milliseconds in range(0, 60, 4):
        result = host.run(f"calls sleep {milliseconds} & ktally -e cpu-clock -f json -p $!")

        if result.status:
            assert result.status == 1 and "no such process" in result.stderr
        else:
            assert result.report()["event"] == "cpu-clock"


def test_a_closed_pipe_ends_the_run_and_its_command(host):
    ktally = start(host, "-e", "cpu-clock", "-i", "10ms", "-f", "json", "--", "sleep", "600",
                   stdout=subprocess.PIPE)
    assert parse_json(ktally.stdout.readline())
    ktally.stdout.close()

    assert ktally.wait(timeout=30) == 0
    await_empty_session(ktally.pid)


def test_samples_taken_while_a_pipe_is_stalled_are_all_accounted_for(host):
    reports = host.run("""
        mkfifo $TMPDIR/pipe
        { await test -e done; tr -d '\\0'; } <$TMPDIR/pipe & reader=$!
        exec 3>$TMPDIR/pipe
        head -c 65536 /dev/zero >&3
        ktally -e page-faults --by execname -i 10ms -f json -- sh -c 'faults 50000; : >done' >&3
        exec 3>&-
        wait $reader
    """).reports()

    assert sum(report.counts("execname")["faulting"] for report in reports) == 50000


def test_a_second_interrupt_ends_a_run_that_is_stuck_on_a_pipe(host):
    reader, writer = os.pipe()
    os.write(writer, bytes(65536))
    ktally = start(host, "-v", "-e", "cpu-clock", "-f", "json", "--", "sleep", "600", stdout=writer)
    while "sampling has begun" not in ktally.stderr.readline():
        assert ktally.poll() is None

    while ktally.poll() is None:
        ktally.send_signal(signal.SIGINT)
        time.sleep(0.2)
    assert ktally.returncode == -signal.SIGINT
    await_empty_session(ktally.pid)
    os.close(reader)
    os.close(writer)


@pytest.mark.only("6.1")
def test_a_full_disk_keeps_the_reports_that_were_whole(guest):
    """By CPU, so that an interval that runs late is no larger than the others."""
    result = guest.run("""
        mount -t tmpfs -o size=16k none $TMPDIR; at_exit "umount $TMPDIR"
        ktally -e cpu-clock --idle --by cpu -i 20ms -d 60 -o $TMPDIR/out.json || echo $? >status
        ls -A $TMPDIR >files
        cat $TMPDIR/out.json
    """)

    assert len(result.reports()) >= 2
    assert (guest.read("status"), guest.read("files")) == ("1\n", "out.json\n")
    assert "No space left" in result.stderr and "Free some space" in result.stderr
