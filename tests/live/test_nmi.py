"""What a physical x86 machine does: cycles by NMI, on the counters of tests/module/pmu.c."""
import re
import subprocess
from collections import Counter

import pytest

from harness import image, paths, source
from harness.report import functions, parse_json

pytestmark = pytest.mark.only(*image.NMI_SERIES)
ON_ONE_KERNEL = pytest.mark.only("nmi-6.12")  # for what does not depend on the kernel

IRQS_OFF = "dd if=/dev/spin of=/dev/null bs=500 count=1 status=none"
SIX_EVENTS = "cycles,instructions,branches,branch-misses,cache-misses,dTLB-load-misses"


def test_the_default_is_cycles_and_sees_the_lines_that_run_with_interrupts_off(guest, modules):
    result = guest.run(f"load_module spin.ko irqs_off=1; ktally -L -f json -- {IRQS_OFF}")

    report = result.report()
    assert report["event"] == "cycles" and "cpu-clock" not in result.stderr
    hot = [row["key"]["stack"] for row in report.rows
           if functions(row["key"]["stack"])[0] == "spin_mix"]
    assert report.share(lambda key: key["stack"] in hot) > 0.6
    lines = (modules / "spin.c").read_text().splitlines()
    for stack in hot:
        assert [re.search(r"/\* (.*) \*/", lines[frame["line"] - 1])[1] for frame in stack[:4]] == [
            "HOT", "CALL spin_mix", "CALL with interrupts off", "CALL spin_locked"]
        assert source.agree(
            stack[:2], source.addr2line(modules / "spin.ko", "spin_leaf", stack[1]["offset"]))


def test_six_events_take_turns_on_four_counters(guest):
    result = guest.run(f"ktally -f json -e {SIX_EVENTS} --by execname -- kernel_spin 1500")

    reports = result.reports()
    assert [report["event"] for report in reports] == SIX_EVENTS.split(",")
    for report in reports:
        assert report["lost"] == 0 and report.counts("execname")["kernel_spin"] > 100
        assert 0.5 < report["coverage"] < 0.8
        assert report["weight"] <= report["counter"]
    assert sum(report["coverage"] for report in reports) == pytest.approx(4, abs=0.2)
    assert result.stderr.count("had to share a counter") == 6


def test_weights_are_events_that_happened_and_not_the_periods_to_come(guest):
    # tlb-misses has three counters on each CPU, and each must keep its own account.
    reports = guest.run("ktally -f json -a -F 99 -e tlb-misses,page-faults --by uid "
                        "-- bursts faults 2500 100000 2500 | tail -n 2").reports()

    assert len(reports) == 2
    for report in reports:
        assert 0.9 * report["counter"] < sum(report["weights"].values()) <= report["counter"]


def read_capture(path):
    """A report for each event, over all the intervals."""
    return parse_json(subprocess.run([paths.KTALLY, "report", "-q", "--sum", path, "-f", "json"],
                                     check=True, capture_output=True, text=True).stdout)


def test_a_minute_of_nmis_inside_our_own_hooks_and_drains(guest):
    # Each new thread's first call adds it to a hash map, which is where 5.10 could deadlock.
    result = guest.run("""
        cd $TMPDIR; dmesg -c >/dev/null; cat /proc/sys/kernel/tainted >tainted
        cat >load <<'SCRIPT'
        end=$(($(date +%s) + 60))
        while [ $(date +%s) -lt $end ]; do calls getppid 5000; calls threads 100; echo; done >rounds
SCRIPT
        start_ktally -e cycles,sched:sched_switch --by execname,mod -F 499 -i 200ms -o watch.ktally
        ktally syscalls -F 99 -i 200ms -o calls.ktally -- ktally -o script.txt -c 'sh load' -n '
            cpc:::cycles-all-900000 { self->seen = 1; }
            syscall::getppid:entry /execname == "calls"/ { self->seen = 2; @ = count(); }'
        stop_ktally
        dmesg >log; cmp tainted /proc/sys/kernel/tainted
        cp *.ktally script.txt rounds log $OLDPWD
    """, timeout=180).ok()

    made = 5100 * len(guest.read("rounds"))
    assert int(guest.read("script.txt")) == made > 0
    (calls,) = read_capture(guest.scratch / "calls.ktally")
    assert calls.counts("syscall")["getppid"] == made + 1  # the shell asks once
    assert "more threads" not in result.stderr

    cycles, switches = read_capture(guest.scratch / "watch.ktally")
    assert calls["lost"] == cycles["lost"] == switches["lost"] == 0
    assert cycles["samples"] == cycles["kernel"] + cycles["user"]
    assert 0.95 * cycles["counter"] < sum(cycles["weights"].values()) <= cycles["counter"]
    assert cycles.counts("mod")["bpf"] > 500
    assert cycles.counts("execname", "mod")["ktally", "[user]"] > 500
    assert not re.search("BUG|WARNING|Oops|Call Trace|stall|lockup|NMI received", guest.read("log"))


def test_an_nmi_early_in_a_call_gets_that_call_and_its_place(guest):
    # The call before is a 32-bit one. With its number and its registers, this would be semget.
    early = Counter()
    # On a busy build machine, few of QEMU's NMIs land there, so go on until enough have.
    for _ in range(20):
        report = guest.profile("--period 200000 --by syscall,func,ustack -- calls in-turn 200000")
        for row in report.rows:
            key = row["key"]
            if key["func"] == "entry_SYSCALL_64":
                early[key["syscall"], functions(key["ustack"])[0]] += row["count"]
        if early.total() > 30:
            break

    assert early["getuid", "syscall"] > 20
    assert not {"semget", "[no call]"} & {call for call, _ in early}


@ON_ONE_KERNEL
def test_idle_takes_a_clock_and_warns_of_a_counter(guest):
    default = guest.run("ktally -f json --idle -F 99 -d 300ms --by context")
    counter = guest.run("ktally -f json --idle -F 99 -d 100ms --by context -e cycles")

    assert default.report()["event"] == "cpu-clock" and "stands still" not in default.stderr
    assert "warning: cycles stands still while a CPU is idle" in counter.ok().stderr


@ON_ONE_KERNEL
def test_syscalls_takes_functions_from_cycles_and_times_from_the_clock(guest, modules):
    result = guest.run(f"""
        load_module spin.ko irqs_off=1
        ktally syscalls --syscall read -o run.json -o run.ktally \\
            --fail-if 'func:spin_leaf>50%' -- {IRQS_OFF} || echo $?
    """)

    (report,) = parse_json(guest.read("run.json"))
    (read,) = report.rows
    assert report["sampled_event"] == "cycles:H" and result.ok().stdout == "3\n"
    assert read["functions"][0]["func"] == "spin`spin_leaf"
    assert functions(read["stacks"][0]["stack"])[:2] == ["spin_leaf", "spin_locked"]
    assert "blind_spot" not in guest.read("run.json")
    assert read_capture(guest.scratch / "run.ktally")[0].members == report.members

    # As a machine without a PMU would have recorded it. The two add up, by the clock.
    text = guest.run("""
        ktally report run.ktally -e syscalls,cpu-clock -o clock.ktally
        ktally report clock.ktally run.ktally --sum -o - -o sum.json
    """).ok().stdout
    assert re.search(r"^  read +2 .* _raw_spin_unlock_irqrestore\* \d+%", text, re.MULTILINE)
    assert "\n* The blind spot of cpu-clock: " in text
    (both,) = parse_json(guest.read("sum.json"))
    assert both["system_ns"] == 2 * report["system_ns"] > 0
    assert both.rows[0]["functions"][0]["blind_spot"] and both.rows[0]["stacks"][0]["blind_spot"]
    for files in ("run.ktally clock.ktally", "clock.ktally run.ktally"):
        judged = guest.run(f"ktally report {files} --fail-if 'func:spin_locked>50%' >/dev/null")
        assert judged.status == 3 and re.findall("holds.* for (.*)", judged.stderr) == ["cpu-clock"]
    assert "real " not in guest.run("ktally report run.ktally -e syscalls,cycles:H").ok().stdout


@ON_ONE_KERNEL
def test_a_limit_that_the_kernel_lowers_is_reported_with_the_way_back(guest):
    result = guest.run("""
        set_sysctl kernel.perf_cpu_time_max_percent 25
        set_sysctl kernel.perf_event_max_sample_rate 100000
        ktally -q -e cycles --by mod -- kernel_spin 300 >/dev/null
        sysctl -n kernel.perf_event_max_sample_rate
    """).ok()

    (said, restore), = re.findall(r"warning: .* lowered its limit .* to (\d+) Hz.* sysctl "
                                  r"kernel.perf_event_max_sample_rate=(\d+)", result.stderr)
    assert int(result.stdout) <= int(said) < int(restore) == 100000
    assert "lowered" not in guest.run("ktally --by mod -- kernel_spin 100").ok().stderr


def test_time_in_a_virtual_machine_is_counted_or_said_to_be_left_out(guest):
    for name, code in image.stock_modules(image.NMI_SERIES[guest.name], "kvm_amd").items():
        (guest.scratch / name).write_bytes(code)
    result = guest.run("""
        for module in *.ko; do insmod $module; done
        ktally -f json -e cycles,cycles:H,cycles:G,cycles:GH,cpu-clock,ibs_op// -F 499 --by func \\
            -- vm_spin 2000
    """)

    reports = {report["event"]: report for report in result.reports()}
    default, both = reports["cycles"], reports["cycles:GH"]
    in_guest = {event: sum(row["weight"] for row in report.rows if row["key"]["func"] == "[guest]")
                for event, report in reports.items()}
    assert in_guest["cycles"] == in_guest["cycles:H"] == 0 < in_guest["cpu-clock"]
    assert in_guest["cycles:G"] > 0.7 * reports["cycles:G"]["weight"]
    # Linux 5.10 takes the host's handling of an interrupt that stopped the guest for the guest's.
    assert in_guest["cycles:GH"] > 0.7 * in_guest["cycles:G"]
    assert in_guest["ibs_op//"] == pytest.approx(in_guest["cycles:GH"], rel=0.3)
    assert both["user"] >= both.counts("func")["[guest]"]
    assert [event for event in reports if "guest_ns" in reports[event].members] == ["cycles"]
    assert 0.3e9 < default["guest_ns"] < default["duration_ns"]
    assert re.findall(r"warning: (\S+) leaves out .* virtual machines", result.stderr) == ["cycles"]


def test_ibs_has_the_address_of_its_op_and_the_callers_of_its_interrupt(guest):
    report = guest.profile("-e ibs_op// --by syscall,stack -- calls getppid 700000")

    stacks = Counter()
    for row in report.rows:
        if row["key"]["syscall"] == "getppid":
            stacks[tuple(functions(row["key"]["stack"]))] += row["count"]
    assert {stack[0] for stack in stacks} == {"pmu_retired_op"}
    # Where the NMI landed in the entry stub itself, there is no caller.
    whole = sum(count for stack, count in stacks.items() if stack[-1].startswith("entry_SYSCALL"))
    assert whole > 0.7 * stacks.total() > 50


@ON_ONE_KERNEL
def test_each_refusal_of_ibs_names_the_setting_that_it_is_about(guest):
    refusals = {
        "cycles:kp": "precise sampling cannot tell user mode from kernel mode",
        "ibs_op//k": "its PMU cannot tell user mode",
        "cycles:ppp": "Drop a 'p'",
        "cycles:pG": "Drop the 'G' or 'H'",
        "cycles:p --period 130": "does not take this period\n  It takes a period of 144.",
    }
    for refused, advice in refusals.items():
        result = guest.run(f"ktally -e {refused} -- true")
        assert result.status == 1 and advice in result.stderr

    precise, *_ = guest.run("ktally -f json -e cycles:p,cycles:pp,ibs_op// --period 1000003 "
                            "--by uid -- kernel_spin 200").reports()
    assert precise["weight"] == 1000000 * precise["samples"] > 0
