"""Profiles agree with perf and with the kernel's own accounting of CPU time."""
import re
from collections import Counter

import pytest

DD = "dd if=/dev/zero of=/dev/null bs=256k"


def perf_kernel_shares(machine):
    """Each kernel function's share of the samples that perf.data has for dd."""
    text = machine.run("perf report --stdio -q -n --comms dd --sort symbol").ok().stdout
    rows = re.findall(r"^\s*\S+%\s+(\d+)\s+\[(.)\] (\S+)", text, re.MULTILINE)
    samples = sum(int(count) for count, _, _ in rows)
    return Counter({name: int(count) / samples for count, mode, name in rows if mode == "k"})


def test_the_hottest_function_and_its_share_agree_with_perf(host):
    # Both watch the same run. Their rates differ so that the two timers do not move in step.
    report = host.run(f"""
        perf record -q -N -B --no-bpf-event -e cpu-clock -F 1499 -- \\
            ktally -e cpu-clock -F 1999 --by func -f json -- sh -c 'timeout 2 {DD} || :'
    """).report()

    hottest, count = report.counts("func").most_common(1)[0]
    perfs_hottest, perfs_share = perf_kernel_shares(host).most_common(1)[0]
    assert hottest == perfs_hottest
    assert count / report["samples"] == pytest.approx(perfs_share, abs=0.05)


@pytest.mark.parametrize("rate, options", [(997, ""), (299, "-F 299"), (2000, "--period 500000")])
def test_samples_are_cpu_time_times_rate(host, rate, options):
    report = host.profile(f"-e cpu-clock {options} --by mod -- cpu_time seconds timeout 1.5 {DD}")

    seconds = float(host.read("seconds"))
    assert report["samples"] / rate == host.about(seconds, rel=0.05)
    assert report["weight"] / 1e9 == host.about(seconds, rel=0.05)


def test_the_summary_gives_the_shares_of_kernel_and_user_time(host):
    result = host.run("ktally -e cpu-clock -f json -- sh -c 'kernel_spin 900; user_spin 300'")

    report = result.report()
    assert report["kernel"] / report["samples"] == pytest.approx(0.75, abs=0.08)
    assert report["kernel"] + report["user"] == report["samples"]
    assert 0.5 < report["coverage"] <= 1

    summary = re.search(r"ktally: (\d+) samples of cpu-clock in ([\d.]+) s: "
                        r"(\d+)% kernel, (\d+)% user.*none lost", result.stderr)
    assert summary, result
    samples, seconds, kernel, user = map(float, summary.groups())
    assert samples == report["samples"]
    assert seconds == pytest.approx(report["duration_ns"] / 1e9, abs=0.01)
    assert kernel == pytest.approx(100 * report["kernel"] / samples, abs=1)
    assert user == pytest.approx(100 * report["user"] / samples, abs=1)
