"""On a load whose rate changes, every share is near the exact one, which the load counts itself."""
import csv
import re
import subprocess

import pytest

from harness import image, paths
from harness.report import parse_folded, parse_json

POINTS = 5


def percent(part, rest):
    return 100 * part / (part + rest)


def number(pattern, text):
    return float(re.search(pattern, text, re.MULTILINE)[1])


def shares_of_user_mode(folder):
    """As each format and condition gives it, from the capture."""
    def report(*arguments):
        return subprocess.run([paths.KTALLY, "report", "run.ktally", *arguments], cwd=folder,
                              capture_output=True, text=True)

    def written(format):
        return report("-f", format).stdout

    def of_rows(rows):
        rows = {name: float(value) for name, value in rows}
        return percent(rows.pop("[user]"), sum(rows.values()))

    def gate(subject):
        return number(r"holds: it is ([\d.]+)%", report("--fail-if", f"{subject}>=0%").stderr)

    (as_json,) = parse_json(written("json"))
    folded = parse_folded(written("folded"))
    dtrace = re.findall(r"^  (\S+) +(\d+)$", written("dtrace"), re.MULTILINE)
    assert sum(folded.values()) == sum(int(value) for _, value in dtrace) == as_json["samples"]
    assert list(folded.values()) == sorted(folded.values(), reverse=True)

    report("-o", "run.pb.gz")
    pprof = subprocess.run(["go", "tool", "pprof", "-top", folder / "run.pb.gz"],
                           check=True, capture_output=True, text=True).stdout
    metrics = written("prometheus")
    modes = dict(re.findall(r'^ktally_mode_events.*mode="(\w+)"} (\S+)', metrics, re.MULTILINE))
    return {
        "summary": number(r"(\d+)% user", report().stderr),
        "text": number(r"\[user\] +\d+ +([\d.]+)%", written("text")),
        "tree": number(r"^ +([\d.]+)% .*\[user\]", written("tree")),
        "folded": of_rows(folded.items()),
        "dtrace": of_rows(dtrace),
        "csv": of_rows((row["mod"], row["weight"])
                       for row in csv.DictReader(written("csv").splitlines())),
        "json rows": of_rows((row["key"]["mod"], row["weight"]) for row in as_json.rows),
        "json modes": percent(as_json["weights"]["user"], as_json["weights"]["kernel"]),
        "svg": number(r"\[user\] \(.*, ([\d.]+)%\)", written("svg")),
        "svg header": number(r"(\d+)% user", written("svg")),
        "html header": number(r"(\d+)% user", written("html")),
        "pprof": number(r"^ *\S+ +([\d.]+)%.*\[user\]", pprof),
        "prometheus rows": of_rows(re.findall(r'^ktally_sampled_events.*mod="(.*)"} (\S+)',
                                              metrics, re.MULTILINE)),
        "prometheus modes": percent(float(modes["user"]), float(modes["kernel"])),
        "user>": gate("user"),
        "kernel>": 100 - gate("kernel"),
    }


def check_bursts(machine, event, rate, load):
    result = machine.run(f"ktally -e {event} -F {rate} --comm bursting --by mod -o run.ktally "
                         f"-o run.json --fail-if 'kernel>=0%' -- bursts {load} "
                         "|| [ $? = 3 ]").ok()

    exact = 100 - 100 * float(result.stdout)
    assert 2 * POINTS < exact < 100 - 2 * POINTS, "one mode alone would pass"
    shares = shares_of_user_mode(machine.scratch)
    shares["live summary"] = number(r"(\d+)% user", result.stderr)
    shares["live kernel>"] = 100 - number(r"holds: it is ([\d.]+)%", result.stderr)
    print(f"exact {exact:.1f}, shares {min(shares.values()):.1f} to {max(shares.values()):.1f}")
    assert shares == pytest.approx(dict.fromkeys(shares, exact), abs=POINTS)

    (report,) = parse_json(machine.read("run.json"))
    assert "counts are low" not in result.stderr
    return report, exact


@pytest.mark.parametrize("rate", [99, 997])
def test_slow_faults_in_the_kernel_do_not_outweigh_quick_ones_in_user_mode(host, rate):
    report, exact = check_bursts(host, "page-faults", rate, "faults 40000 500000 40000")

    assert percent(report["user"], report["kernel"]) < exact - 2 * POINTS, "it was not bursty"


@pytest.mark.only(*image.NMI_SERIES)
@pytest.mark.parametrize("rate", [99, 997])
def test_brief_cycles_in_the_kernel_do_not_outweigh_steady_ones_in_user_mode(guest, rate):
    check_bursts(guest, "cycles", rate, "cycles 500000000 4000000000 500000000")
