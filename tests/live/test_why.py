"""`ktally why`: the general method, its captures, formats and conditions, and what it costs."""
import json
import re
import subprocess
from collections import Counter

import pytest

from harness import paths
from harness.answer import START, ask, parse_answers, patterns, share_in_tree, stack_of

EVERYWHERE = ("host", "5.10", "6.1", "6.12", "7", "arm64", "riscv64")
TINY = "dd if=/dev/zero of=/dev/null bs=1"
RECORD = f"take_precedence; ktally why -q -F 997 -d 300ms -o tiny.ktally -- {TINY} >tiny.txt"


def convoy(machine, mode):
    return ask(machine, f"start convoy {mode}; sleep 0.1; why -F 997 -d 1 -p $job")


def rest(answer):
    return {plain["kind"]: plain for plain in answer["rest"]}


@pytest.mark.only(*EVERYWHERE)
def test_the_time_adds_up_and_a_lock_leads_to_its_holder(machine):
    answer = convoy(machine, "held")

    assert sum(answer["time"].values()) == pytest.approx(11 * answer["duration_ns"], rel=0.02)
    assert answer["threads_idle"] in (6, 7)  # the holder hardly works
    lock = next(found for found in answer["findings"] if found["kind"] == "contended-lock")
    assert lock["title"] == "contended-lock convoy`table_lock"
    assert re.search(r"held by convoy, in save_table, which .* in clock_nanosleep", lock["summary"])
    assert "look_up" in stack_of(lock, "user") and "save_table" in stack_of(lock, "holder")
    assert any("kernel locks" in note for note in answer["notes"]) == (machine.name == "5.10")


def test_the_time_agrees_with_the_threads_own_clocks(host):
    lives = host.run("ktally why -o why.json -- waits lives 1000").ok().stderr
    (answer,) = parse_answers(host.read("why.json"))

    lived = sum(map(int, re.findall(r"life \d+ (\d+)", lives)))
    # The first thread only waits for the others.
    assert sum(answer["time"].values()) - answer["duration_ns"] == pytest.approx(lived, rel=0.03)


@pytest.mark.only("host", "5.10", "7")
def test_waits_that_come_too_often_for_stacks_keep_all_their_time(machine):
    # An emulator cannot keep up with the shortest naps.
    command, threads = ("convoy free", 11) if machine.is_guest else ("calls naps 100000000", 1)
    answer = ask(machine, f"start {command}; sleep 0.1; why -d 1 -p $job",
                 takes_precedence=False)  # a real-time thread's shortest naps never block

    assert sum(answer["time"].values()) == pytest.approx(threads * answer["duration_ns"], rel=0.01)
    assert any("stacks are sampled" in note for note in answer["notes"])
    stacks = machine.run("ktally report why.ktally --by reason,stack -f folded").folded()
    assert {stack.count(";") > 1 for stack in stacks if stack.startswith("timer;")} == {True}


def test_the_waits_that_get_stacks_are_a_fair_sample(host):
    """The holder wakes the head of the queue, which is the first to ask for its stacks."""
    answer = ask(host, """
        start convoy busy; echo $job >holder; sleep 0.1
        start_ktally -e off-cpu -p $job --by reason,wtid -o all.folded
        why -d 10 -p $job; stop_ktally
    """)

    def ended_by_holder(command):
        waits = host.run(command).folded()
        return waits[f"lock;{int(host.read('holder'))}"] / sum(
            ns for key, ns in waits.items() if key.startswith("lock;"))

    assert any("stacks are sampled" in note for note in answer["notes"])
    assert ended_by_holder("ktally report why.ktally --by reason,wtid -f folded") == pytest.approx(
        ended_by_holder("cat all.folded"), abs=0.055)


def test_a_holder_that_is_preempted_holds_its_lock_that_much_longer(host):
    """It computes for 10 ms on half a CPU, and naps for 20: either could be under the lock."""
    answer = ask(host, """
        # These two share the CPU fairly, and outweigh any others.
        renice -n -20 -p $$ >/dev/null; [ ! -e /proc/$$/autogroup ] || echo -20 >/proc/$$/autogroup
        start taskset -c 0 md5sum /dev/zero
        start taskset -c 0 convoy busy; sleep 0.1; why -F 997 -d 1 -p $job
    """, takes_precedence=False)

    lock = next(found for found in answer["findings"] if found["kind"] == "contended-lock")
    shares = dict((call, int(share)) for share, call in re.findall(
        r"(\d+)% (?:of its time )?in (user code|clock_nanosleep)", lock["summary"]))
    assert shares == pytest.approx({"user code": 50, "clock_nanosleep": 50}, abs=10)


def test_waits_are_followed_down_a_chain_to_the_culprit(host):
    answer = convoy(host, "relay")

    work = rest(answer)["user-code"]
    assert answer["threads_at_work"] == 3 and not patterns(answer)
    assert "pipe-wait" not in [finding["kind"] for finding in answer["findings"]]
    pipe = next(part["share"] for part in answer["breakdown"] if part["name"] == "pipe")
    assert work["waiting_share"] == pytest.approx(pipe, abs=0.1) and pipe > 0.2
    assert stack_of(work, "user")[0] == "produce"


def test_a_wait_for_a_server_outside_the_target_names_it_and_what_it_does(host):
    answer = ask(host, """
        cat >peer.py <<'END'
import socket, sys
def answer_slowly(peer):
    sum(range(300000))
    peer.send(b"x")
peer = socket.socket(socket.AF_UNIX)
if sys.argv[1] == "serve":
    open("/proc/self/comm", "w").write("server")
    peer.bind("socket"); peer.listen(); open("ready", "w")
    peer = peer.accept()[0]
    while peer.recv(1): answer_slowly(peer)
else:
    peer.connect("socket"); open("connected", "w")
    while peer.send(b"x"): peer.recv(1)
END
        start taskset -c 0 /usr/bin/python3 peer.py serve; server=$job; await test -e ready
        start taskset -c 1 /usr/bin/python3 peer.py ask; await test -e connected
        why -d 1 -p $job
        ktally -q -f json -d 300ms -p $job,$server --by execname,side,wtid,reason >sides.json
        echo $server >server
    """)

    first = answer["findings"][0]
    assert (first["title"], first["share"] > 0.7) == ("network-wait unix socket", True)
    assert "ended by server" in first["summary"] and "answer_slowly" in stack_of(first, "waker")
    sides = Counter()
    for row in json.loads(host.read("sides.json"))["rows"]:
        if row["key"]["reason"] == "network":
            sides[row["key"]["execname"], row["key"]["side"], row["key"]["wtid"]] += row["weight"]
    assert sides.most_common(1)[0][0] == ("python3", "client", int(host.read("server")))
    assert {side for name, side, _ in sides if name == "server"} <= {"server"}


def test_a_process_with_a_worker_of_io_uring_is_not_the_whole_machine(host):
    result = host.run("""ktally why -q -o why.ktally -- /usr/bin/python3 -c 'if 1:
        import ctypes, sys, time
        IO_URING_SETUP, SQPOLL = 425, 2
        parameters = (ctypes.c_uint * 30)(0, 0, SQPOLL, 0, 1)
        if ctypes.CDLL(None).syscall(IO_URING_SETUP, 1, parameters) < 0:
            sys.exit(77)
        time.sleep(0.1)'
    """)
    if result.status == 77:
        pytest.skip("io_uring is turned off")

    assert "[kernel thread]" in host.run("ktally report why.ktally --by syscall -f folded").stdout
    assert result.ok().stdout.startswith("python3, ")


def test_the_records_of_forks_are_no_part_of_a_finding(host):
    answer = ask(host, """
        start /usr/bin/python3 -c 'if 1:
            import threading
            while True: thread = threading.Thread(); thread.start(); thread.join()'
        why -F 4999 -d 1 -p $job
    """)

    assert "process-churn" in patterns(answer)
    stacks = host.run("ktally report why.ktally --by finding,stack -f folded").folded()
    assert {stack.split(";")[0] for stack in stacks if "perf_event_task" in stack} <= {"[tracing]"}


def test_a_deadlock_is_no_idleness(host):
    answer = convoy(host, "deadlock")

    assert {finding["title"] for finding in answer["findings"]} == {
        "contended-lock convoy`table_lock", "contended-lock convoy`pool_lock"}
    assert "No one released it" in answer["findings"][0]["summary"]


def test_plain_user_code_and_idleness_are_said_and_are_no_findings(host):
    busy = ask(host, "why -- user_spin 300")
    assert not patterns(busy) and "plain user code" in busy["verdict"]

    idle = ask(host, "start sleep 60; await is_in_nanosleep $job; why -d 200ms -p $job")
    assert not idle["findings"] and rest(idle)["idle"]["share"] == 1
    assert (idle["threads_at_work"], idle["threads_idle"]) == (0, 1)


def test_too_few_samples_are_said_and_not_judged(host):
    result = host.run("take_precedence; "
                      "ktally why -F 1 --fail-if 'finding:tiny-io>20%' -f json -- user_spin 100")

    (answer,) = parse_answers(result.stdout)
    assert not (answer["is_judged"] or answer["findings"] or answer["rest"])
    assert "Too few samples" in answer["verdict"]
    assert result.status == 1 and "cannot be judged" in result.stderr


@pytest.mark.parametrize("hook, unseen", [("sys_exit", "counts of calls"),
                                          ("sched_waking", "who ends each wait")])
def test_without_a_hook_the_rest_is_found_and_the_gap_is_named(host, hook, unseen):
    """strace has the call that attaches it fail, as on a kernel without that tracepoint."""
    answer = ask(host, f"""
        start convoy held; sleep 0.1
        export KERNEL_RELEASE=6.12.0 KERNEL_VERSION=  # so that all its hooks are raw ones
        why="-E LD_PRELOAD={paths.BUILD}/preload/old_kernel.so ktally why -d 500ms -p $job"
        trace_bpf $why >/dev/null
        number=$(grep -n '"{hook}"' calls | cut -d: -f1 | head -1)
        trace_bpf -e inject=bpf:error=ENOENT:when=$number $why -o why.ktally -o why.json -o why.txt
    """)

    assert patterns(answer)[0] == "contended-lock"
    assert any(note.startswith("Not seen") and unseen in note for note in answer["notes"])


@pytest.mark.only("host", "5.10", "7")
def test_few_calls_are_all_counted_and_many_are_sampled(machine):
    def reads(count):
        answer = ask(machine, f"why -- {TINY} count={count} 2>/dev/null")
        counts = machine.run("ktally report why.ktally -e syscalls --by syscall,file -f json")
        assert ("syscalls counts are low" in counts.stderr) == (count > 1000)
        assert "syscalls counts are low" not in machine.run("ktally report why.ktally").stderr
        return answer, counts.report().counts("syscall", "file")["read", "/dev/zero"]

    answer, counted = reads(1000)
    assert counted == 1000 and not any("too many to count" in note for note in answer["notes"])
    made = 200000 if machine.is_guest else 3000000
    answer, counted = reads(made)
    assert 1000 < counted < made / 2
    assert any("too many to count" in note for note in answer["notes"])
    assert patterns(answer)[:2] == ["tiny-io"] * 2


@pytest.mark.only("5.10", "6.12", "7")
def test_ktally_is_no_part_of_an_answer_about_the_whole_machine(guest):
    answer = ask(guest, f"start {TINY}; why -d 4")

    assert answer["target"] == "the whole machine" and "tiny-io" in patterns(answer)
    assert not re.search("ktally|tracing", json.dumps([[finding["summary"], finding["evidence"]]
                                                       for finding in answer["findings"]]))
    assert "ktally" not in guest.run("ktally report why.ktally --by execname -f folded").folded()
    # The hook on calls came off, however long ktally was busy with names.
    calls = guest.run("ktally report why.ktally -e syscalls --by execname -f json").report()
    assert calls["coverage"] < 0.5


def test_a_live_next_command_shows_the_same_share(host):
    result = host.run(START + """
        take_precedence; start convoy held; sleep 0.1
        ktally why -d 1 -p $job -o why.json
        eval "$(/usr/bin/python3 -c 'import json
print(json.load(open("why.json"))["findings"][0]["next"])')"
    """).ok()

    first = parse_answers(host.read("why.json"))[0]["findings"][0]
    assert first["next"].startswith("ktally why -p ")
    assert share_in_tree(result.stdout, first["title"]) == pytest.approx(first["share"], abs=0.1)


def test_a_capture_answers_later_questions(host):
    host.run(RECORD).ok()

    for command in ("why", "report"):
        assert host.run(f"ktally {command} tiny.ktally").ok().stdout == host.read("tiny.txt")
    rows = host.run("ktally report tiny.ktally --by syscall,file -f folded").folded()
    assert rows["read;/dev/zero"] > 0
    assert all(line.startswith("dd;running;")
               for line in host.run("ktally report tiny.ktally --focus ^vfs_ -f folded --ignore "
                                    "'^(disk|runqueue)$'").folded())
    host.run("""
        ktally report tiny.ktally -o page.html -o graph.svg -o stacks.folded -o copy.ktally
        ktally diff tiny.ktally copy.ktally --by finding; ktally why copy.ktally
    """).ok()
    for name in ("page.html", "graph.svg", "stacks.folded"):
        assert "tiny-io /dev/zero" in host.read(name).replace("\\/", "/")


@pytest.mark.parametrize("condition, status", [
    ("finding:tiny-io>20%", 3), ("finding:frequent-sync>20%", 0), ("finding:tiny-io<20%", 0),
    ("kernel>20%", 3), ("syscall:read>5%", 3), ("finding:tiny>20%", 2)])
def test_conditions_hold_live_and_of_a_capture(host, condition, status):
    live = host.run(RECORD.replace("why", f"why --fail-if '{condition}'"))
    assert live.status == status, live
    if status == 2:
        assert "Did you mean 'tiny-io'" in live.stderr
        return
    for command in ("why", "report", "report --by execname"):
        assert host.run(f"ktally {command} tiny.ktally --fail-if '{condition}'").status == status


def test_conditions_of_a_capture_are_of_the_event_that_is_chosen(host):
    host.run(f"ktally why -q -o tiny.ktally -- {TINY} count=1000").ok()

    report = "ktally report tiny.ktally -e syscalls --focus ^/dev/zero$ --fail-if"
    assert host.run(f"{report} 'syscall:read>999'").status == 3
    assert host.run(f"{report} 'syscall:read>1000'").status == 0


def test_the_rows_of_a_capture_know_their_samples_in_user_mode(host):
    host.run(RECORD).ok()

    rows = host.run("ktally report tiny.ktally --by reason,syscall -f json").report()
    counts = rows.counts("reason", "syscall")
    assert rows["user"] == counts["running", "[user]"] + counts["running", "[unsampled]"] > 0
    assert host.run("ktally why tiny.ktally --fail-if 'user>0'").status == 3


def test_an_idle_target_passes_a_condition(host):
    host.run("ktally why --fail-if 'finding:tiny-io>20%' -- sleep 0.3").ok()


def test_names_stay_text_in_every_format(host):
    name = "a\033[2J<b>*x*`y`[z](u)" + "é" * 80
    host.run(f"""take_precedence
                 ktally why -F 997 -d 300ms -o why.md -o why.txt -o why.json -o why.ktally -- \\
                     dd if=/dev/zero bs=1 of='{name}'""").ok()

    html = subprocess.run(["cmark", "--unsafe", host.scratch / "why.md"], check=True,
                          capture_output=True, text=True).stdout
    assert set(re.findall(r"<(\w+)", html)) == {"h3", "p", "strong", "pre", "code"}
    assert "a\\x1b[2J&lt;b&gt;*x*`y`[z](u)é" in html
    text = host.read("why.txt")
    assert "\033" not in text and max(map(len, text.splitlines())) <= 100
    assert name in parse_answers(host.read("why.json"))[0]["findings"][0]["summary"]


def test_of_several_captures_the_one_that_differs_is_named(host):
    host.run(f"""
        take_precedence
        for name in a b; do ktally why -q -F 997 -o $name.ktally -- user_spin 200; done
        {RECORD}
    """).ok()

    text = host.run("ktally why a.ktally tiny.ktally b.ktally").ok().stdout
    assert text.startswith("1 of 3 differs from the rest: tiny.ktally\n")
    assert "See: ktally report tiny.ktally" in text
    answers = parse_answers(host.run("ktally why -f json a.ktally tiny.ktally").ok().stdout)
    assert [answer["differs"] for answer in answers] == [None, "tiny-io"]
    assert host.run("ktally why a.ktally b.ktally").stdout.startswith("None of the 2 differs")
    assert host.run("ktally why ./*.ktally --fail-if 'finding:tiny-io>20%'").status == 3


def test_each_of_several_captures_is_judged_alone_and_named(host):
    host.run(f"ktally why -q -o long.ktally -- sleep 0.4; {RECORD.replace('300ms', '100ms')}").ok()

    for arguments in ("long.ktally tiny.ktally", "tiny.ktally long.ktally",
                      "long.ktally tiny.ktally --by finding"):
        result = host.run(f"ktally why -q {arguments} --fail-if 'finding:idle<20%'")
        assert result.status == 3, result
        assert re.findall(r"(\w+)\.ktally: --fail-if \S+ holds", result.stderr) == ["tiny"]


def test_only_one_whole_run_has_an_answer(host):
    host.run("ktally why -q -o a.ktally -- sleep 0.01; cat a.ktally a.ktally >both.ktally").ok()

    for arguments, remedy in (("both.ktally", "-e wall"),
                              ("a.ktally a.ktally -e wall,syscalls", "-e wall"),
                              ("a.ktally -e wall,syscalls --focus sleep", "one event")):
        result = host.run(f"ktally report {arguments}")
        assert (result.status, result.stdout) == (1, "") and remedy in result.stderr, result
    one, both = (host.run(f"ktally report {name}.ktally -e wall -f folded").folded()
                 for name in ("a", "both"))
    assert both == {stack: 2 * ns for stack, ns in one.items()}
    assert host.run("ktally why both.ktally").ok().stdout.startswith("None of the 2 differs")


@pytest.mark.parametrize("arguments, status, message", [
    ("why make", 2, "goes after --"),
    ("why plain.ktally", 1, "not one whole run of ktally why"),
    ("why plain.ktally -p 1", 2, "takes no target"),
    ("why --by cpu -- touch ran", 2, "side, finding; or record with: ktally -e wall --by cpu"),
    ("why -q -o a.ktally -- true; ktally report a.ktally --by errno", 2, "-e wall --by errno"),
    ("--by finding -- touch ran", 2, "only ktally why"),
    ("--fail-if 'finding:tiny-io>1%' -- touch ran", 2, "only ktally why")])
def test_a_wrong_question_is_refused_with_its_remedy(host, arguments, status, message):
    result = host.run(f"ktally -q -o plain.ktally -- true; ktally {arguments}")

    assert result.status == status and message in result.stderr, result
    assert not (host.scratch / "ran").exists()


@pytest.mark.parametrize("arguments, hint", [
    ("-- sh -c 'user_spin 5; exec sleep 0.5'", r"the target waited for (9\d|100)% of the run"),
    ("-e page-faults --by ustack -- call_paths 300", r"\[other\] is \d+%"),
    ("--by execname -- user_spin 200", None),
    ("-e off-cpu --by execname -- sleep 0.2", None)])
def test_plain_ktally_names_why_where_it_has_little_to_show(host, arguments, hint):
    messages = host.run(f"take_precedence; ktally {arguments}").ok().stderr

    hints = [line for line in messages.splitlines() if "ktally why" in line]
    assert len(hints) == bool(hint) and all(re.search(hint, line) for line in hints)
    assert " samples of " in messages.splitlines()[-1] or not hint or "warning" in messages
