"""The keys `reason`, `waker`, `wstack` and `lock`, and the events `lock-wait` and `wall`."""
import re
import shutil
from collections import Counter

import pytest

from harness import module
from harness.report import functions

REASONS = "waits reasons 300"
CONTEND = """
    load_module locks.ko
    start_ktally -f json {options}
    clock=/sys/module/locks/parameters/{lock}_wait_ns
    while [ "$(cat $clock)" -lt 1000000000 ]; do
        workers=
        for cpu in $(seq 0 $(($(nproc) - 1))); do
            taskset -c $cpu dd if=/dev/{source} of=/dev/{sink} bs=10 count=30 2>/dev/null &
            workers="$workers $!"
        done
        wait $workers
    done
    stop_ktally
    cat $clock >waited
"""
# A terminal's first reader sleeps with a mutex held, so the second sleeps on that.
TWO_READERS = """
import os, threading, time
ours, theirs = os.openpty()
for _ in range(2):
    reader = threading.Thread(target=os.read, args=(theirs, 2))
    reader.start()
    while "n_tty_read" not in open(f"/proc/{reader.native_id}/stack").read():
        time.sleep(0.001)
os.write(ours, b"a\\nb\\n")
"""


def times(report, *keys):
    total = Counter()
    for row in report.rows:
        total[tuple(row["key"][key] for key in keys)] += row["weight"]
    return total


def longest_by_thread(report, but=None):
    """Rows come heaviest first."""
    return {row["key"]["execname"]: row["key"] for row in reversed(report.rows)
            if row["key"]["reason"] != but}


# In guests: a build machine's kernel may not show every wake-up.
@pytest.mark.only("5.10", "6.1", "6.12", "7", "arm64", "riscv64")
def test_each_wait_has_its_reason_its_lock_and_its_waker(guest):
    report = guest.run("ip link set lo up; ktally -f json --by execname,reason,lock,waker,wstack "
                       f"-- {REASONS}").report()

    keys = longest_by_thread(report, but="runqueue")
    # On riscv64, a softirq's stack does not lead back to the task that raised it.
    sender = "[interrupt]" if guest.name == "riscv64" else "releaser"
    names = ("lock", "event", "pipe", "network", "timer", "child")
    assert {name: (keys[name]["reason"], keys[name]["lock"], keys[name]["waker"])
            for name in names} == {
        "lock": ("lock", "waits`cache_lock", "releaser"),
        "event": ("event", "waits`pool_ready (condition)", "releaser"),
        "pipe": ("pipe", "[none]", "releaser"),
        "network": ("network", "[none]", sender),
        "timer": ("timer", "[none]", "[timer]"),
        "child": ("child", "[none]", "napper")}
    assert re.fullmatch(r"\[heap\] 0x[0-9a-f]+", keys["heap-lock"]["lock"])
    assert "release_all" in functions(keys["lock"]["wstack"])
    assert "try_to_wake_up" in functions(keys["lock"]["wstack"])


def test_an_interrupt_is_never_the_task_that_it_lands_on(host):
    report = host.profile("""--by execname,reason,waker,wstack -- taskset -c 0 sh -c '
        user_spin 400 & calls naps 200
        dd if=/dev/zero of=synced bs=4k count=50 oflag=dsync status=none; wait'""")

    naps = [row["key"] for row in report.rows
            if (row["key"]["execname"], row["key"]["reason"]) == ("calls", "timer")
            and row["key"]["wstack"]]  # the kernel showed the wake-up
    assert {key["waker"] for key in naps} == {"[timer]"}
    for key in naps:
        assert "hrtimer_wakeup" in functions(key["wstack"])
        assert {frame["module"] for frame in key["wstack"]} == {"vmlinux"}
    wakers = {waker for name, reason, waker in times(report, "execname", "reason", "waker")
              if (name, reason) == ("dd", "disk")}
    assert wakers and "user_spin" not in wakers


def test_a_wait_for_a_cpu_names_who_had_it(host):
    text = host.run("take_precedence; "
                    "ktally --by execname,reason,waker,wstack -o run.ktally -o - -- "
                    "taskset -c 0 sh -c 'user_spin 300 & kernel_spin 300; wait'").ok().stdout
    report = host.run("ktally report run.ktally -f json --by execname,reason,waker").report()

    key = longest_by_thread(report)["user_spin"]
    assert (key["reason"], key["waker"]) == ("runqueue", "kernel_spin")
    assert "user_spin  runqueue  kernel_spin\n  given the CPU by:\n" in text


@pytest.mark.only("5.10", "6.12", "7")
def test_throttling_is_told_from_a_busy_cpu(guest):
    report = guest.run("""
        mkdir "$TMPDIR/v2"; mount -t cgroup2 none "$TMPDIR/v2"; at_exit "umount $TMPDIR/v2"
        cd "$TMPDIR/v2"; echo +cpu >cgroup.subtree_control
        at_exit "echo -cpu >$PWD/cgroup.subtree_control"
        mkdir slow; at_exit "rmdir $PWD/slow"; echo 20000 100000 >slow/cpu.max; cd /
        ktally -f json --by execname,reason -- \\
            sh -c 'echo $$ >"$TMPDIR/v2/slow/cgroup.procs"; exec user_spin 200'
        grep throttled_usec "$TMPDIR/v2/slow/cpu.stat" >&2
    """)

    throttled_ns = 1000 * int(re.search(r"throttled_usec (\d+)", report.stderr)[1])
    spent = times(report.report(), "reason")
    assert spent["throttled",] == pytest.approx(throttled_ns, rel=0.2)
    assert spent["throttled",] > 3 * spent["runqueue",]


def contend(guest, lock, options):
    """Has the CPUs wait a second for a lock. Returns the report, and the module's clock."""
    shutil.copy(module.build(guest.name) / "locks.ko", guest.scratch)
    source, sink = ("locks", "null") if lock == "mutex" else ("zero", "locks")
    result = guest.run(CONTEND.format(options=options, source=source, sink=sink, lock=lock))
    return result.report(), pytest.approx(int(guest.read("waited")), rel=0.1)


@pytest.mark.only("6.1", "6.12")
@pytest.mark.parametrize("lock, name", [("mutex", "table_mutex"), ("spinlock", "queue_spinlock")])
def test_kernel_locks_have_their_names_their_callers_and_the_modules_own_times(guest, lock, name):
    report, waited = contend(guest, lock, "-e lock-wait")

    assert times(report, "lock", "func")[f"locks`{name}", f"locks`locks_take_{lock}"] == waited


def test_a_thread_asleep_on_a_kernel_mutex_is_not_called_running(host):
    (host.scratch / "readers.py").write_text(TWO_READERS)

    counts = host.profile("-e lock-wait --syscall read --by func,state "
                          "-- /usr/bin/python3 -B readers.py").counts("func", "state")

    assert counts.get(("n_tty_read", "[unknown]"))


@pytest.mark.only("6.1")
def test_time_off_the_cpu_names_a_kernel_lock_too(guest):
    report, waited = contend(guest, "mutex", "--by lock --comm dd")

    assert times(report, "lock")["locks`table_mutex",] == waited


@pytest.mark.only("5.10")
def test_a_kernel_without_the_hook_gets_the_reason_and_what_works(guest):
    result = guest.run("ktally list software >list; ktally -e lock-wait -- true")

    assert result.status == 1
    assert "came with Linux 5.19" in result.stderr and "-e off-cpu --by reason" in result.stderr
    assert "off-cpu" in guest.read("list") and "lock-wait" not in guest.read("list")


@pytest.mark.only("host", "5.10")
def test_under_wall_each_threads_rows_add_up_to_its_life(machine):
    milliseconds = 1500 if machine.is_guest else 400
    result = machine.run(f"""
        ktally -f json -e wall -i 100ms --by tid,state -- taskset -c 0 waits lives {milliseconds}
    """)

    spent = sum((times(report, "tid") for report in result.reports()), Counter())
    lives = re.findall(r"life (\d+) (\d+)", result.stderr)
    assert len(lives) == 4
    for tid, ns in lives:
        assert spent[int(tid),] == pytest.approx(int(ns), rel=0.03)


def test_wall_is_one_flame_graph_of_running_and_waiting(host):
    stacks = host.run("ktally -e wall -f folded -- sh -c 'user_spin 200; calls sleep 200'").folded()

    def seconds(pattern):
        return sum(ns for stack, ns in stacks.items() if re.search(pattern, stack)) / 1e9

    assert seconds(r"user_spin`main.*;running$") == host.about(0.2, rel=0.1)
    assert seconds(r"calls`main.*nanosleep.*;sleeping$") == host.about(0.2, rel=0.1)


def test_a_wait_is_part_of_wall_time_but_not_of_the_kernels(host):
    host.run("ktally -q -e wall --by state -o wall.ktally -- sleep 0.1").ok()

    ns = host.run("ktally report wall.ktally -f folded").folded()
    messages = host.run("ktally report wall.ktally --fail-if 'kernel>=0%' --fail-if 'user>=0%'")
    shares = [float(share) for share in re.findall(r"it is ([\d.]+)%", messages.stderr)]
    assert sum(shares) == pytest.approx(100 * ns["running"] / sum(ns.values()), abs=0.02)


def test_wall_weighs_user_mode_by_time_and_only_while_the_task_is_wanted(host):
    result = host.run("""ktally -e wall -f json --by mod --comm wanted --fail-if 'user>90%' \\
                             --fail-if 'user>0%' -- /usr/bin/python3 -c 'if 1:
        import sys, time
        def spin(name, seconds):
            open("/proc/self/comm", "w").write(name)
            start = time.monotonic()
            while time.monotonic() < start + seconds:
                sum(range(500))
            return time.monotonic() - start
        spent = 0
        for _ in range(10):
            spin("other", 0.03); spent += spin("wanted", 0.02)
        spin("wanted", 0); start = time.monotonic(); time.sleep(0.2)
        spent += time.monotonic() - start; spin("other", 0)
        print("spent", spent, file=sys.stderr)' || [ $? = 3 ]""")

    spent = times(result.report(), "mod")
    assert spent.total() / 1e9 == pytest.approx(float(re.search(r"spent (.*)", result.stderr)[1]),
                                                rel=0.1)
    (share,) = re.findall(r"holds: it is ([\d.]+)%", result.stderr)
    assert float(share) == pytest.approx(100 * spent["[user]",] / spent.total(), abs=0.01)


def test_a_wakers_stack_follows_the_sleepers_in_every_path(host):
    host.run(f"ktally --by execname,stack,wstack -o run.ktally -- {REASONS}").ok()

    text = host.run("ktally report run.ktally --focus ^pipe$ --top 1").ok().stdout
    assert re.search(r"pipe_read.*\n  woken by:\n.*pipe_write.*waits`release_all", text, re.S)
    folded = host.run("ktally report run.ktally -f folded").ok().stdout
    assert re.search(r"^pipe;.*pipe_read;.*;\[woken by\];.*release_all;.*pipe_write", folded, re.M)
