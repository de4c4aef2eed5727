"""`make stress`: hard use, for minutes. The accounts must balance throughout."""
import os
import re
import shutil
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest

from harness import paths
from harness.report import parse_json, total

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


def test_a_long_run_has_flat_memory_and_descriptors(host):
    churn = f"while :; do {paths.WORKLOADS}/faults --children 3 200; ls -R /usr/include/linux; " \
            "sleep 0.1; done >/dev/null"
    ktally = subprocess.Popen([paths.KTALLY, "-q", "-e", "cpu-clock", "-e", "page-faults", "--by",
                               "pid,ustack,stack", "--top", "5", "-i", "100ms", "-d",
                               str(LONG_RUN_SECONDS), "-o", host.scratch / "long.json", "--",
                               "sh", "-c", churn])
    kib, descriptors = [], []
    for _ in range(95):
        time.sleep(LONG_RUN_SECONDS / 100)
        kib.append(int(Path(f"/proc/{ktally.pid}/statm").read_text().split()[1]) * 4)
        descriptors.append(len(os.listdir(f"/proc/{ktally.pid}/fd")))
    assert ktally.wait() == 0

    figures("long run", parse_json(host.read("long.json")))
    print(f"figures: most KiB in each third: {max(kib[:32])}, {max(kib[32:64])}, {max(kib[64:])}; "
          f"most descriptors: {max(descriptors[:32])}, {max(descriptors[64:])}")
    assert max(kib[64:]) < 1.1 * max(kib[:32])
    assert max(descriptors[64:]) <= max(descriptors[:32]) + 2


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
