"""`make stress`: hard use, for minutes. The accounts must balance throughout."""
import contextlib
import errno
import json
import os
import re
import shlex
import shutil
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest

from harness import pages, paths, runtimes
from harness.answer import parse_answers
from harness.host import environment
from harness.report import functions, parse_json, total
from harness.ustacks import stacks

LONG_RUN_SECONDS = int(os.environ.get("LONG_RUN_SECONDS", 600))


def figures(name, reports):
    samples = sum(report["samples"] for report in reports)
    lost = sum(report["lost"] for report in reports)
    assert not [report for report in reports if report["losses"]["unaccounted"]]
    print(f"figures: {name}: {len(reports)} reports, {samples} samples, {lost} lost")


@pytest.mark.only("6.12")
def test_a_storm_of_forks_that_reuses_pids(guest):
    # Two storms share the pids. Only one is the target, followed in each of the two ways.
    guest.run("""
        set_sysctl kernel.pid_max 1000
        cp $(command -v forks) $TMPDIR/stranger
        start_stopped $TMPDIR/stranger 20000; stranger=$!
        start_stopped forks 100000; target=$!
        start_ktally -e sched:sched_process_exit --by execname -p $target -i 1 -o by-pid.json
        resume $stranger $target
        wait_ktally

        start_stopped $TMPDIR/stranger 5000; kill -CONT $!
        ktally -e sched:sched_process_exit --by execname -i 1 -o by-command.json -- forks 20000 go
    """, timeout=900).ok()

    for name, exits in (("by-pid", 100001), ("by-command", 20001)):
        reports = parse_json(guest.read(f"{name}.json"))
        figures(f"forks {name}", reports)
        assert total(reports, "execname") == {"forks": exits}


@pytest.mark.only("5.10", "6.12")
def test_modules_loaded_and_unloaded_in_a_loop(guest, modules):
    reports = guest.run("""
        cp spin.ko other.ko $TMPDIR; cd $TMPDIR
        start_ktally -e cpu-clock -F 499 --by execname,mod,func -i 500ms -f json
        for i in $(seq 100); do
            for name in spin other; do
                insmod $name.ko
                ( printf $name >/proc/self/comm; read -r _ </dev/$name ) & reader=$!
                sleep 0.03; kill $reader; wait $reader || :
                rmmod $name
            done
        done 2>/dev/null
        stop_ktally
    """, timeout=600).reports()

    figures("200 module loads", reports)
    counts = total(reports, "execname", "mod", "func")
    for name, twin in (("spin", "other"), ("other", "spin")):
        assert counts[name, name, f"{name}`{name}_leaf"] > 100
        assert not [key for key in counts if key[:2] == (name, twin)]


@pytest.mark.only("6.1")
def test_cpus_going_off_and_on(boot):
    guest = boot(smp="3")
    reports = guest.run("""
        returns() { [ "$(grep -c "came online" $ktally_log)" = "$1" ]; }
        start_ktally -e page-faults --by execname,cpu -i 200ms -f json
        for i in $(seq 30); do
            cpu=$((i % 2 + 1))
            for state in 0 1; do echo $state >/sys/devices/system/cpu/cpu$cpu/online; done
            await returns $i
            taskset -c $cpu faults 100
        done
        stop_ktally
    """, timeout=600).reports()

    figures("30 CPU hotplugs", reports)
    counts = total(reports, "execname", "cpu")
    assert (counts["faulting", 1], counts["faulting", 2]) == (1500, 1500)


# What each round does before its known work. $i is its number.
STORMS = {
    "forks": "$TMPDIR/stranger 200 go & forks 200 go; wait",
    "execs": "cp $(command -v calls) $TMPDIR/$i; env env env env env env $TMPDIR/$i sleep 0",
    "modules": "for name in spin other; do insmod $name.ko; "
               "dd if=/dev/$name of=/dev/null bs=8 count=1 2>/dev/null; rmmod $name; done",
    "hotplug": "for state in 0 1; do echo $state >/sys/devices/system/cpu/cpu1/online; done; "
               "await all_have $i",
}
ROUNDS = 12
# It makes 20 page faults in touch(), takes 4 naps, and fails to reach 10 paths.
KNOWN_WORK = "taskset -c 1 unwinding callback 20; taskset -c 1 files distinct 10"
D_PROGRAM = """
    proc:::exec-success /progenyof($target)/ { name[pid] = toupper(execname); }
    proc:::exit { name[pid] = ""; }
    fbt::do_faccessat:entry /name[pid] == "FILES"/ { self->path = copyinstr(arg1); }
    fbt::do_faccessat:return /dirname(self->path) == "/dev/null"/ {
        @[self->path, (int)arg1] = count(); self->path = 0; }"""
WATCHERS = {
    "memory": "-e page-faults --by execname,ustack,region,data -i 500ms -o memory.html",
    "waits": "-e wall -F 19 --by execname,reason,lock,waker,wstack,errno -i 500ms",
    "files": "syscalls --by file,errno -i 500ms",
    "d": "-s program.d -i 500ms",
    "why": "why -F 19 -d 1h",
}


def check_transforms(machine, reports):
    """What is made of the capture has every one of its samples."""
    samples = sum(report["samples"] for report in reports)
    hidden = machine.run("ktally report memory.ktally --sum --hide '^(work|compare)$' "
                         "--fold-recursion -f json").report()
    machine.run("ktally diff memory.ktally memory.ktally --normalize none -o diff.svg; "
                "ktally report memory.ktally -o again.html").ok()
    difference = machine.run("ktally diff memory.ktally memory.ktally -f json").ok().stdout

    assert hidden["samples"] == samples
    assert not [path for path in stacks(hidden) if ";work" in path]
    assert json.loads(difference)["total"]["new"]["count"] == samples
    assert [title for title in pages.frames_of(machine.scratch / "diff.svg")
            if re.match(r"all \((\S+) → \1,", title)]
    assert machine.read("again.html") == machine.read("memory.html")


@pytest.mark.only("5.10", "6.12")
@pytest.mark.parametrize("storm", STORMS)
def test_every_feature_counts_known_work_in_a_storm(boot, modules, storm):
    stormy = boot(memory_mb=1024)
    for file in modules.glob("*.ko"):
        shutil.copy(file, stormy.scratch)
    (stormy.scratch / "program.d").write_text(D_PROGRAM)
    (stormy.scratch / "rounds").write_text(f"""
        . "$PRELUDE"
        all_have() {{
            [ "$(cat $TMPDIR/*.log | grep -c "came online")" = $(($1 * {len(WATCHERS)})) ]
        }}
        kill -STOP $$
        for i in $(seq {ROUNDS}); do {STORMS[storm]}; {KNOWN_WORK}; done""")
    watchers = "".join(f"""
        ktally {options} -v -p $target -o {name}.json -o {name}.ktally 2>$TMPDIR/{name}.log &
        watchers="$watchers $!"
        until grep -qs "sampling has begun" $TMPDIR/{name}.log; do kill -0 $!; sleep 0.2; done
    """ for name, options in WATCHERS.items())
    stormy.run(f"""
        at_exit "grep -v libbpf: $TMPDIR/*.log >&2"
        set_sysctl kernel.pid_max 1000
        cp $(command -v forks) $TMPDIR/stranger
        start_stopped sh rounds; target=$! watchers=
        {watchers}
        resume $target
        for watcher in $watchers; do wait $watcher; done
        ktally report why.ktally -e wall --by execname,reason -o why-rows.json
    """, timeout=900).ok()

    found = {name: parse_json(stormy.read(f"{name}.json"))
             for name in ("memory", "waits", "files", "d", "why-rows")}
    for name, reports in found.items():
        figures(f"{storm}, {name}", reports)
    touches = sum((stacks(report, region="[anon]") for report in found["memory"]), Counter())
    assert [count for path, count in touches.items()
            if re.search("main;callback;.*;compare;work;touch$", path)] == [20 * ROUNDS]
    waits = total(found["waits"], "execname", "reason", "waker", "errno")
    # A report can come between a nap's end and the return of its call.
    assert sum(waits["unwinding", "timer", "[timer]", outcome]
               for outcome in ("0", "[unknown]")) == 4 * ROUNDS, waits
    by_d = Counter()
    for row in (row for report in found["d"] for row in report.rows):
        by_d[tuple(row["key"].values())] += row["value"]
    assert by_d == {(f"/dev/null/{number}", -errno.ENOTDIR): ROUNDS for number in range(10)}
    files = total(found["files"], "file", "errno")
    assert [files[f"/dev/null/{number}", "ENOTDIR"] for number in range(10)] == [ROUNDS] * 10
    assert parse_answers(stormy.read("why.json"))
    assert total(found["why-rows"], "execname", "reason")["unwinding", "timer"] == 4 * ROUNDS
    check_transforms(stormy, found["memory"])


@pytest.mark.only("6.12")
def test_the_locks_of_a_module_that_comes_and_goes(guest, modules):
    guest.run("""
        cp locks.ko $TMPDIR
        insmod locks.ko
        ktally -v -n '
            lockstat:::adaptive-spin /execname == "dd"/ { @waits[ustack(1)] = count(); }' \
            -o d.json 2>$TMPDIR/d.log & d=$!
        await grep -qs "sampling has begun" $TMPDIR/d.log
        start_ktally -e lock-wait --comm dd --by lock,func -i 200ms -o locks.json
        for i in $(seq 20); do
            for cpu in 0 1; do
                taskset -c $cpu dd if=/dev/locks of=/dev/null bs=50 count=4 2>/dev/null &
                eval reader$cpu=$!
            done
            wait $reader0 $reader1
            rmmod locks; insmod $TMPDIR/locks.ko
        done
        rmmod locks; stop_ktally; kill $d; wait $d
    """, timeout=600).ok()

    reports = parse_json(guest.read("locks.json"))
    (waits,) = parse_json(guest.read("d.json"))
    figures("locks of 20 module loads", reports)
    locks = {lock: count for (lock, func), count in total(reports, "lock", "func").items()
             if func == "locks`locks_take_mutex"}
    print(f"figures: {locks}")
    assert set(locks) <= {"locks`table_mutex", "[mutex]"}
    assert 20 <= sum(locks.values()) <= waits["samples"]


def test_a_storm_of_short_programs_gives_no_frame_anothers_name(host):
    rounds = 100
    with runtimes.built(host) as folder:
        # Each round has files of its own, which are gone as soon as it ends.
        result = host.run(f"""
            ktally {runtimes.OPTIONS} -i 100ms -f json -- sh -c '
                for i in $(seq {rounds}); do cp -r {folder} $i; $i/all; rm -r $i; done'
        """, timeout=300)

    reports = result.reports()
    found = runtimes.faults(reports)
    figures("short programs", reports)
    print(f"figures: {dict(found)}")
    assert found["all"] == rounds * runtimes.PROGRAMS * runtimes.PAGES
    assert all(0 < found[name] <= rounds * runtimes.PAGES for name in runtimes.NAMES)
    for row in (row for report in reports for row in report.rows):
        names = set(functions(row["key"]["ustack"]))
        if row["key"]["region"] == "/dev/zero" and not names & set(runtimes.NAMES):
            assert names & {"[cut]", "[unknown]", None}, row


@pytest.mark.only("6.1")
def test_a_machine_of_128_mb(boot):
    guest = boot(memory_mb=128)
    reports = guest.run("""
        ktally -f json -e cpu-clock -e off-cpu -F 199 --by ustack,stack -i 1 -- \\
            sh -c 'for i in $(seq 100); do faults 100; done'
        ktally syscalls -f json -- calls mixed 1000
    """, timeout=600).reports()

    figures("128 MB", reports)
    assert reports[-1].counts("syscall")["getppid"] == 2000


@pytest.mark.only("6.12")
def test_the_highest_sample_rate(boot):
    # Time goes by instructions, or the emulated CPU would do nothing but take interrupts.
    guest = boot(smp="1", qemu_arguments=("-icount", "shift=0"))
    reports = guest.run("ktally -f json -e cpu-clock -F 100000 -i 100ms -- kernel_spin 200",
                        timeout=600).reports()

    figures("100 kHz", reports)
    assert sum(report["samples"] for report in reports) > 10000


@pytest.mark.only("5.10", "6.12")
def test_eight_ktallys_at_once(guest):
    guest.run("""
        start_stopped faults --stop-first 5000; target=$!
        for i in $(seq 8); do
            ktally -v -e page-faults --by execname -i 50ms -p $target -o $i.json 2>$TMPDIR/$i &
        done
        for i in $(seq 8); do await grep -qs "sampling has begun" $TMPDIR/$i; done
        kill -CONT $target
        wait
    """, timeout=600).ok()

    for number in range(1, 9):
        reports = parse_json(guest.read(f"{number}.json"))
        figures(f"ktally {number} of 8", reports)
        assert total(reports, "execname")["faulting"] == 5000


CHURN = "faults --children 3 200; ls -R /usr/include/linux"
D_CHURN = """
    proc:::exec-success /progenyof($target)/ { line[pid] = curpsinfo->pr_psargs; }
    proc:::exit /line[pid] != ""/ { @[line[pid], pid, ustack()] = count(); line[pid] = ""; }"""
# Options, what the command does again and again, and the part of LONG_RUN_SECONDS that it gets.
LONG_RUNS = {
    "stacks": ("-e cpu-clock -e page-faults --by pid,ustack,stack -i 100ms", CHURN, 1),
    "runtimes": (f"{runtimes.OPTIONS} -i 100ms", "cp -r RUNTIMES new; new/all; rm -r new", 0.2),
    "waits": ("-e wall --by tid,ustack,reason,lock,waker,wstack,file,errno -i 100ms",
              "waits reasons 20", 0.2),
    "files": ("syscalls --by file,errno -i 100ms",
              "ls $(seq -f /dev/null/$((i += 1))-%g 300)", 0.2),
    "d": (f"-n '{D_CHURN}' -i 100ms", "env true $(seq $((i += 1)) $((i + 50)))", 0.2),
    "page": ("-e page-faults --by execname,stack -i 100ms -o long.html", CHURN, 0.2),
    "why": ("why", "exec convoy held", 0.2),
}


@pytest.mark.parametrize("feature", LONG_RUNS)
def test_a_long_run_has_flat_memory_and_descriptors(host, feature):
    options, work, part = LONG_RUNS[feature]
    with runtimes.built(host) if "RUNTIMES" in work else contextlib.nullcontext() as folder:
        work = work.replace("RUNTIMES", str(folder))
        kib, descriptors = watch_long_run(host, options, work, part * LONG_RUN_SECONDS)

    if feature == "why":
        assert parse_answers(host.read("long.json"))[0]["findings"][0]["kind"] == "contended-lock"
    else:
        reports = parse_json(host.read("long.json"))
        figures(f"long run, {feature}", reports)
        assert any(report["samples"] for report in reports[-len(reports) // 3:])
    print(f"figures: most KiB in each third: {max(kib[:32])}, {max(kib[32:64])}, {max(kib[64:])}; "
          f"fewest descriptors: {min(descriptors[:32])}, {min(descriptors[64:])}")
    assert max(kib[64:]) < 1.1 * max(kib[:32])
    # Some are held only while a process lives. A leak would raise the fewest.
    assert min(descriptors[64:]) <= min(descriptors[:32]) + 2


def watch_long_run(host, options, work, seconds):
    """Returns ktally's resident KiB and its descriptors, at 95 moments."""
    churn = f"while :; do {work}; sleep 0.1; done >/dev/null 2>&1"
    ktally = subprocess.Popen([paths.KTALLY, *shlex.split(options), "-q", "--top", "5", "-d",
                               str(seconds), "-o", "long.json", "-c", f"sh -c '{churn}'"],
                              cwd=host.scratch, env=environment())
    kib, descriptors = [], []
    for _ in range(95):
        time.sleep(seconds / 100)
        kib.append(int(Path(f"/proc/{ktally.pid}/statm").read_text().split()[1]) * 4)
        descriptors.append(len(os.listdir(f"/proc/{ktally.pid}/fd")))
    assert ktally.wait() == 0
    return kib, descriptors


def bring_perf(guest):
    """Copies the build machine's perf and its libraries to the scratch folder."""
    perf = shutil.which("perf")
    listing = subprocess.run(["ldd", perf], capture_output=True, text=True, check=True).stdout
    (guest.scratch / "perf").mkdir()
    for file in (perf, *re.findall(r"=> (/\S+)", listing)):
        shutil.copy(file, guest.scratch / "perf")


@pytest.mark.only("6.1")
def test_a_long_run_beside_other_profilers_has_flat_memory_and_right_names(boot):
    guest = boot(memory_mb=1024)
    bring_perf(guest)
    guest.run(f"""
        here=$PWD; cp -r perf $TMPDIR; cd $TMPDIR
        again() {{ until [ -e end ]; do "$@" && echo $1 >>done; done; }}
        perf() {{ LD_LIBRARY_PATH=perf perf/perf record -qaN -F 9 -o perf.data -- sleep 2; }}
        spin() {{
            start_stopped bpf_spin p$((number += 1)); echo $! p$number >>names
            kill -CONT $!; sleep 0.5; kill $!; wait $! || :
        }}
        start_ktally -e cpu-clock:k -F 199 --comm bpf_spin --by pid,func -i 1 -o long.json
        number=0
        again ktally -q -F 9 -e cpu-clock -d 1 -o /dev/null &
        again perf &
        again spin 2>/dev/null &
        for i in $(seq 60); do
            sleep {LONG_RUN_SECONDS / 60}
            grep ^Rss /proc/$ktally/smaps_rollup >>memory # VmRSS lags by up to 64 faults
        done
        : >end; stop_ktally; wait
        cp long.json memory names done $here
    """, timeout=LONG_RUN_SECONDS).ok()

    reports = parse_json(guest.read("long.json"))
    names = dict(line.split() for line in guest.read("names").splitlines())
    kib = [int(line.split()[1]) for line in guest.read("memory").splitlines()]
    others = Counter(guest.read("done").split())
    found = Counter()
    for (pid, func), count in total(reports, "pid", "func").items():
        if not func or func.startswith(("bpf`", "0x")):
            found["right" if str(func).endswith(f"_{names[str(pid)]}") else func] += count
    figures("beside other profilers", reports)
    print(f"figures: {dict(others)}; most KiB in each third: {max(kib[:20])}, {max(kib[20:40])}, "
          f"{max(kib[40:])}; samples in BPF: {found['right']} right of {found.total()}")
    assert min(others[name] for name in ("ktally", "perf", "spin")) > LONG_RUN_SECONDS / 30
    assert max(kib[40:]) < 1.1 * max(kib[:20])
    assert set(found) == {"right"}
