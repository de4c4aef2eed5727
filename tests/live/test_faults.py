"""When things go wrong, ktally says why, keeps what it wrote, and leaves nothing behind."""
import itertools
import os
import random
import re
import shlex
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest

from harness import pages, paths, runtimes
from harness.answer import parse_answers
from harness.host import environment
from harness.report import parse_json, total
from harness.ustacks import stacks

# `make stress` fails every call in turn.
EVERY_CALL = bool(os.environ.get("KTALLY_STRESS"))
STRIDES = {"memory": 1 if EVERY_CALL else 29, "kernel": 1 if EVERY_CALL else 3}
SAMPLED_CALLS = 3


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


def run_failing(host, kind, nth, arguments, output):
    """Returns the status, the messages, and the output if it was written."""
    (host.scratch / output).write_text("before")
    failing = {"LD_PRELOAD": str(paths.BUILD / "preload/fail_nth.so"), "FAIL_KIND": kind,
               "FAIL_NTH": str(nth)}
    ktally = start(host, *arguments, env=environment() | failing)
    stderr = ktally.communicate(timeout=60)[1]
    await_empty_session(ktally.pid)

    written = host.read(output)
    assert ktally.returncode in (0, 1), (nth, stderr)
    assert os.listdir(host.scratch) == [output], nth
    if ktally.returncode:
        assert "\nktally: " in stderr and "libbpf:" not in stderr, (nth, stderr)
    return ktally.returncode, stderr, None if written == "before" and ktally.returncode else written


@pytest.mark.parametrize("kind", STRIDES)
@pytest.mark.parametrize("arguments", [
    "-e page-faults --by execname,stack,ustack", "syscalls",
])
def test_each_call_that_can_fail_is_survived_or_explained(host, kind, arguments):
    outcomes = Counter()
    for nth in itertools.count(1, STRIDES[kind]):
        status, stderr, written = run_failing(
            host, kind, nth, [*arguments.split(), "-o", "out.json", "--", "faults", "50"],
            "out.json")

        if written is not None:
            (report,) = parse_json(written)
            assert report["samples"] > 20, (nth, stderr)
        outcomes[status] += 1
        if "fail_nth: now" not in stderr and nth > 100:
            break
    print(f"{kind}: {outcomes[1]} failures explained, {outcomes[0]} survived")
    assert outcomes[1] > 5


def has_runtimes(text):
    found = runtimes.faults(parse_json(text))
    assert found["all"] == runtimes.PROGRAMS * runtimes.PAGES
    return all(found[name] == runtimes.PAGES for name in runtimes.NAMES)


def has_nap(text):
    (report,) = parse_json(text)
    return report.counts("reason", "waker", "errno")["timer", "[timer]", "0"] == 1


def has_files(text):
    found = total(parse_json(text), "file", "errno")
    return all(found[f"/dev/null/{number}", "ENOTDIR"] == 1 for number in range(20))


def has_locks(text):
    (report,) = parse_json(text)
    return report["event"] == "lock-wait" and not report["lost"]


def has_strings(text):
    return text.split() == ["FILES", "null", "20"]


def has_answer(text):
    (answer,) = parse_answers(text)
    return answer["time"]["idle_ns"] + answer["time"]["blocked_ns"] > 4e6


def has_page(text):
    assert text.rstrip().endswith("</html>")
    return "page-faults" in text and '"faulting"' in text


def has_no_main(text):
    return stacks(parse_json(text)[0]) == {"read": 100, "write": 60, "sort": 40}


def has_differences(text):
    assert text.rstrip().endswith("</svg>")
    return "read_page (" in text


D_PROGRAM = """
#include <errno.h>
proc:::exec-success /progenyof($target)/ { name[pid] = toupper(execname); }
io:::start, lockstat:::adaptive-block /0/ { }
syscall::faccessat*:entry /name[pid] != ""/ { self->path = copyinstr(arg1); }
syscall::faccessat*:return /errno == ENOTDIR && self->path != ""/ {
    @[name[pid], basename(dirname(self->path))] = count(); self->path = 0; }"""

# Each has its arguments, and a function that says whether its output lacks nothing.
FEATURES = {
    "runtimes": (f"{runtimes.OPTIONS} -o out.json -- INPUTS/all", has_runtimes),
    "waits": ("-e wall --by reason,lock,waker,wstack,file,errno -o out.json -- calls sleep 50",
              has_nap),
    "locks": ("-e lock-wait -o out.json -- faults 50", has_locks),
    "files": ("syscalls --by file,errno -o out.json -- files distinct 20", has_files),
    "d": (f"-x cpp -qn '{D_PROGRAM}' -o out.txt -c 'files distinct 20'", has_strings),
    "why": ("why -o out.json -- calls sleep 50", has_answer),
    "page": ("-e page-faults --by execname -i 5ms -o out.html -- faults 2000", has_page),
    # No anchors: without memory for one, glibc's regcomp() frees a block twice.
    "hide": ("report INPUTS/run -e cpu-clock --sum --hide main --fold-recursion -o out.json",
             has_no_main),
    "diff": ("diff INPUTS/run INPUTS/run -e cpu-clock -o out.svg", has_differences),
}
OFFLINE = ("hide", "diff")


@pytest.fixture
def inputs(host, feature):
    if feature == "runtimes":
        with runtimes.built(host) as folder:
            yield folder
    else:
        folder = host.scratch
        (folder / "run").write_bytes(pages.RUN)
        host.new_scratch()
        yield folder


def run_until_whole(host, kind, arguments, output, is_whole):
    """Returns the messages of a run without a fault. A short program can end before it is known."""
    for _ in range(20):
        status, stderr, written = run_failing(host, kind, 0, arguments, output)
        assert not status, stderr
        if is_whole(written):
            return stderr
    pytest.fail(f"no run was whole: {stderr}")


def complaints(stderr):
    """Its messages, without the numbers that differ from run to run."""
    return set(re.findall(r"^ktally: .*", re.sub(r"[\d.]+", "", stderr), re.MULTILINE))


@pytest.mark.parametrize("feature, kind", [
    (feature, kind) for feature in FEATURES for kind in ("paths", "room", "files")
    if feature not in OFFLINE or kind != "room"])
def test_a_feature_is_whole_or_says_why_not_whichever_call_fails(host, inputs, feature, kind):
    command, is_whole = FEATURES[feature]
    arguments = shlex.split(command.replace("INPUTS", str(inputs)))
    output = arguments[arguments.index("-o") + 1]
    usual = run_until_whole(host, kind, arguments, output, is_whole)
    calls = int(re.search(r"fail_nth: (\d+) calls", usual)[1])
    stride = 1 if EVERY_CALL else -(-calls // SAMPLED_CALLS)

    outcomes, wrong = Counter(), []
    for nth in range(1 + stride // 2, calls + 1, stride):
        status, stderr, written = run_failing(host, kind, nth, arguments, output)

        lacks_something = written is not None and not is_whole(written)
        if status and not re.search(r"^ktally: .*\n  \S", stderr, re.MULTILINE):
            wrong.append(f"{nth}: no remedy: {stderr}")
        elif lacks_something and not [line for line in complaints(stderr) - complaints(usual)
                                      if status or "; " in line]:
            wrong.append(f"{nth}: no word of what is missing: {stderr}")
        if "fail_nth: now" in stderr:
            outcomes["explained" if status else "warned" if lacks_something else "survived"] += 1
    print(f"figures: {feature}, {calls} calls of {kind}: {dict(outcomes)}")
    assert not wrong, "\n".join(wrong)
    assert outcomes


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
