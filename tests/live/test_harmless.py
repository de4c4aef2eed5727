"""What ktally costs, what it leaves behind, and the least that it must be allowed."""
import re

import pytest

from harness.report import functions

COST = r"own cost: (\d+) ms of CPU, ([\d.]+) MiB of memory at most, ([\d.]+) MiB in the kernel"
KINDS_OF_RUN = [
    "-e cpu-clock,page-faults,off-cpu,kprobe:vfs_read,sched:sched_wakeup --by stack,ustack -p $$",
    "-n 'syscall::read:entry, tick-1s { @[execname] = count(); }'",
]


def allowed(capabilities):
    names = "-all" + "".join(f",+{name}" for name in capabilities.split())
    return (f"setpriv --reuid 1000 --regid 1000 --clear-groups --no-new-privs "
            f"--bounding-set={names} --inh-caps={names} --ambient-caps={names}")


def cost(result):
    return [float(figure) for figure in re.search(COST, result.ok().stderr).groups()]


def test_the_cost_is_ktallys_own_and_agrees_with_the_kernels_accounts(host):
    result = host.run("""
        start_ktally -e cpu-clock --max-stacks 100000 -C 0 -- sh -c 'user_spin 1000; sleep 600'
        cat /proc/$ktally/fdinfo/* | grep memlock >charged
        sleep 1.2
        cat /proc/$ktally/status /proc/$ktally/schedstat >status
        stop_ktally
    """)

    cpu_ms, peak, kernel = cost(result)
    status = host.read("status")
    charged = sum(map(int, re.findall(r"\d+", host.read("charged")))) / 2**20
    assert 0 <= cpu_ms + 1 - int(status.splitlines()[-1].split()[0]) / 1e6 < 500
    assert peak == pytest.approx(int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024, abs=4)
    assert kernel > 30 and kernel == pytest.approx(charged, abs=2)


@pytest.mark.parametrize("arguments", KINDS_OF_RUN)
def test_sigkill_leaves_nothing_in_the_kernel_and_no_setting_changes(guest, arguments):
    guest.run(f"""
        mount -t debugfs none /sys/kernel/debug
        at_exit "umount /sys/kernel/debug"
        state() {{
            bpf_objects
            cat /sys/kernel/debug/kprobes/list
            grep . /proc/sys/kernel/perf_* /proc/sys/kernel/*bpf* /proc/sys/kernel/k*_restrict \\
                /proc/sys/net/core/bpf_* /proc/mounts /proc/modules
        }}
        is_clean() {{ [ "$(bpf_objects)" = "0 programs, 0 maps, 0 links" ]; }}
        await is_clean
        state >before
        start_ktally {arguments} >/dev/null
        state >during
        stop_ktally KILL || [ $? = 137 ]
        is_restored() {{ state | cmp -s - before; }}
        await is_restored
    """).ok()

    before, during = (guest.read(name).splitlines() for name in ("before", "during"))
    assert during[0] != before[0]
    assert [line for line in during if line.startswith("/proc")] == before[1:]


def test_three_capabilities_do_the_main_job(guest):
    result = guest.run(f"""
        set_sysctl kernel.kptr_restrict 1
        set_sysctl kernel.perf_event_paranoid 2
        ulimit -l 65536
        {allowed("bpf perfmon syslog")} sh -ec '
            ktally -f json -e page-faults --comm faulting -- faults --kernel 100
            ktally -f json -e cpu-clock -F 199 --by func -- kernel_spin 200
            ktally syscalls -f json -- calls getppid 100'
    """)

    faults, clock, calls = result.reports()
    assert faults.share(lambda key: "vfs_read" in functions(key["stack"])) == 1
    assert faults.rows[0]["key"]["stack"][0]["address"]
    assert clock["kernel"] > 0 and calls.counts("syscall")["getppid"] == 100


@pytest.mark.parametrize("capabilities, missing", [
    ("bpf syslog", "CAP_PERFMON"), ("perfmon syslog", "CAP_BPF"), ("bpf perfmon", "CAP_SYSLOG"),
])
def test_each_of_the_three_is_needed(guest, capabilities, missing):
    result = guest.run(f"""
        set_sysctl kernel.kptr_restrict 1
        set_sysctl kernel.perf_event_paranoid 2
        ulimit -l 65536
        {allowed(capabilities)} ktally -e page-faults -- true
    """)

    assert f"lacks {missing}" in result.stderr
    assert result.status == (0 if missing == "CAP_SYSLOG" else 1)


def test_debians_paranoid_level_takes_cap_sys_admin(guest):
    result = guest.run(f"""
        set_sysctl kernel.perf_event_paranoid 3
        ulimit -l 65536
        {allowed("bpf perfmon syslog")} ktally -e page-faults -- true || echo refused
        {allowed("sys_admin syslog")} ktally -q -e page-faults --by execname -f folded -- faults 9
    """).ok()

    assert "perf_event_paranoid" in result.stderr
    assert {"refused", "faulting 9"} <= set(result.stdout.splitlines())
