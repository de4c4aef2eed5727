"""Stages each runbook's incident, and runs the commands in its section. Also the systemd unit."""
import re
import shlex

import pytest

from harness import paths
from harness.manual import transcript
from harness.report import parse_json
from harness.scripts import WITH_TRACEFS

ROOT = paths.TESTS.parent
RUNBOOKS = {heading.lower().replace(" ", "-"): text for heading, text in re.findall(
    r"^## (.*)\n((?:(?!## ).*\n)*)", (ROOT / "docs/runbooks.md").read_text(), re.M)}
UNIT = (ROOT / "examples/systemd/ktally.service").read_text().replace("\\\n", "")
RATE, CPUS = 499, 2
# The kernel's own record of the sampling timers that fired.
TRACE_TIMERS = WITH_TRACEFS + """
    tracing=/sys/kernel/tracing; timers=$tracing/events/timer/hrtimer_expire_entry
    echo 'function.function == perf_swevent_hrtimer' >$timers/filter
    echo 1 >$timers/enable; at_exit "echo 0 >$timers/enable; echo 0 >$timers/filter"
"""
PMU_TALLY = "/sys/module/pmu/parameters/*"
LOW_COUNTS = r"(cpu-clock|cycles)\S* counts are low: the kernel sampled only (\d+)%"
HELPERS = """
    start() { "$@" & job=$!; at_exit "kill $job 2>/dev/null && wait $job"; }
    copy() { start dd if=/dev/zero of=/dev/null bs=$1; }
"""
CONTAINER = """
    web=/sys/fs/cgroup/pods/web
    mkdir -p $web; at_exit "rmdir $web ${web%/*}"
    copy 1M; echo $job >$web/cgroup.procs
    start sleep 600; echo $job >$web/cgroup.procs
"""
# For each runbook: the script to run before a command, by its number, and what each must print.
INCIDENTS = {
    "slow-but-not-busy": (
        {0: "start convoy held"},
        [r"waits for convoy`table_lock", r"lock +convoy`table_lock", r"\n3\n\Z"]),
    "high-system-cpu": (
        {0: "copy 1M"},
        [r"dd runs in the kernel in read", r"% kernel", r"dd +read .*\n+\Z", "vfs_read",
         r"\n3\n\Z"]),
    "a-syscall-heavy-process": (
        {0: "copy 1"},
        ["1 byte at a time", r"(?s)(?=.*\bread +\d)(?=.*\bwrite +\d)", r"write +\d"]),
    "softirq-load": (
        {0: "load_module ticker.ko"},
        ["Softirqs for timers", r"", r"softirq +1 +ticker", "ticker`ticker_burn", r"\n3\n\Z"]),
    "page-fault-storms": (
        {0: "start churn"},
        [r"churn .*(gives memory back|changes its memory map)", r"churn +madvise",
         r"\[page fault\]"]),
    "one-container": (
        {0: CONTAINER},
        ["dd runs in the kernel in read", r"/pods/web .*\n+\Z", r"dd +read .*\n+\Z",
         "sleep +timer"]),
    "before-and-after-a-deploy": (
        {0: "copy 1M", 2: "kill $job; copy 64"},
        ["", "", "", r"why-after.ktally .*tiny-io", "", r"write .* grew", "", r"\n3\n\Z"]),
}


def commands(runbook):
    return [command for command, _ in transcript(RUNBOOKS[runbook])]


def warnings(text):
    """The event and percentage in each warning of low counts, and the others without figures."""
    low, others = [], []
    for warning in re.findall("^ktally: warning: (.*)", text, re.M):
        if match := re.match(LOW_COUNTS, warning):
            low.append((match[1], int(match[2])))
        else:
            others.append(re.sub(r"it is [\d.]+%", "it is N%", warning))
    return low, others


def timer_coverage(trace):
    times = [float(time) for time in re.findall(r" ([\d.]+): hrtimer_expire_entry", trace)]
    return 100 * len(times) / ((times[-1] - times[0]) * RATE * CPUS) if times else 0, len(times)


def pmu_coverage(tally):
    counted_cycles, sampled_cycles, samples = map(int, tally.split())
    return 100 * sampled_cycles / max(counted_cycles, 1), samples


def check_low_counts(low, event, percent, samples, points):
    """ktally must warn just when the kernel's own record shows that samples were missed."""
    if figures := [figure for name, figure in low if name == event]:
        assert samples and figures == [pytest.approx(percent, abs=points)] and figures[0] <= 90
    else:
        assert percent > 90 - points or samples < 250  # too few samples get no warning


def follow(guest, steps, incident):
    """Returns what each command printed: its messages, and then its output."""
    script = [TRACE_TIMERS, HELPERS]
    for number, command in enumerate(steps):
        command = command.removeprefix("sudo ").replace("-d 10", "-d 1")
        # This PMU counts time as TLB misses, so that finding may come first.
        command = re.sub(r"(ktally why .*)--top 1", r"\1--top 0", command)
        script += [incident.get(number, ""), ": >$tracing/trace",
                   f"for tally in {PMU_TALLY}; do echo 0 >$tally; done",
                   f"(set +e; {command.replace('-F 99', f'-F {RATE}')}) >out{number} 2>err{number}",
                   f"cat $tracing/trace >$TMPDIR/trace{number}; cat {PMU_TALLY} >pmu{number}"]
    guest.run("\n".join([*script, "cp $TMPDIR/trace* ."]), timeout=120).ok()

    outputs, low_in_capture = [], {}
    for number, command in enumerate(steps):
        outputs.append(guest.read(f"err{number}") + guest.read(f"out{number}"))
        low, _ = warnings(outputs[-1])
        captures = re.findall(r"[\w-]+\.ktally", command)
        if "ktally why" in command:  # a sample that is missed costs it no time
            assert not low
            low_in_capture |= dict.fromkeys(captures, low)
        elif re.search("ktally (report|diff)", command):
            assert low == [figure for name in captures for figure in low_in_capture[name]]
        else:
            # An emulated CPU misses timers, and an NMI that lands in a BPF hook is skipped.
            check_low_counts(low, "cpu-clock", *timer_coverage(guest.read(f"trace{number}")), 15)
            check_low_counts(low, "cycles", *pmu_coverage(guest.read(f"pmu{number}")), 5)
            low_in_capture |= dict.fromkeys(captures, low)
    return outputs


@pytest.mark.only("nmi-6.12")
@pytest.mark.parametrize("runbook", RUNBOOKS | INCIDENTS)
def test_a_runbook_finds_its_culprit(guest, modules, runbook):
    incident, patterns = INCIDENTS[runbook]
    outputs = follow(guest, commands(runbook), incident)

    steps = transcript(RUNBOOKS[runbook])
    for output, pattern, (_, shown) in zip(outputs, patterns, steps, strict=True):
        assert re.search(pattern, output), output
        assert warnings(output)[1] == warnings(shown)[1]


@pytest.mark.only("nmi-6.12")
@pytest.mark.parametrize("runbook", [name for name in RUNBOOKS if "--fail-if" in RUNBOOKS[name]])
def test_a_runbooks_alert_is_quiet_on_an_idle_machine(guest, runbook):
    (alert,) = (command for command in commands(runbook) if "--fail-if" in command)
    recordings = [command for command in commands(runbook)
                  if any(f" {name} " in alert for name in re.findall(r" -o (\S+)", command))]

    output = follow(guest, [*recordings, alert], {})[-1]
    assert output.splitlines()[-1] == "0" and "holds" not in output


def setting(name):
    return re.search(f"^{name}=(.*)", UNIT, re.M)[1]


def unit_command(folder):
    words = shlex.split(setting("ExecStart").replace("%%", "%").replace("-i 1m", "-i 200ms"))
    return shlex.join(re.sub("/(var/lib|run)/ktally", folder, word) for word in words[1:])


def test_systemd_accepts_the_unit(host):
    (host.scratch / "ktally.service").write_text(UNIT.replace("/usr/bin/ktally", str(paths.KTALLY)))

    result = host.run("systemd-analyze verify --man=no ./ktally.service").ok()
    assert "ktally.service" not in result.stdout + result.stderr


def test_the_units_filter_allows_every_call_that_its_command_makes(host):
    def expand(name):
        if not name.startswith("@"):
            return {name}
        listing = host.run(f"systemd-analyze syscall-filter {name}").ok().stdout
        return set().union(*map(expand, re.findall(r"^ +(@?[\w-]+)$", listing, re.M)))

    host.run(f"ktally syscalls -o calls.json -- ktally {unit_command('.')} -- sleep 0.5").ok()

    (report,) = parse_json(host.read("calls.json"))
    allowed = set().union(*map(expand, setting("SystemCallFilter").split()))
    assert {"bpf"} <= set(report.counts("syscall")) <= allowed


def test_the_units_command_works_with_the_units_capabilities(guest):
    names = "-all" + setting("AmbientCapabilities").lower().replace("cap_", ",+").replace(" ", "")
    result = guest.run(f"""
        set_sysctl kernel.perf_event_paranoid 2
        ulimit -l {int(setting("LimitMEMLOCK").removesuffix("M")) * 1024}
        chmod 777 $TMPDIR; cd $TMPDIR
        setpriv --reuid 1000 --regid 1000 --clear-groups --no-new-privs --bounding-set={names} \\
            --inh-caps={names} --ambient-caps={names} \\
            ktally {unit_command(".")} -a -- kernel_spin 600
        grep -q '^ktally_duration_seconds' ktally.prom
        ktally report *.ktally --sum --by execname -f folded
    """)

    assert result.folded()["kernel_spin"] > 0
