"""Google's pprof, as it comes with Go, must find in our files what our JSON says."""
import re
import subprocess
from collections import Counter

import pytest

from harness.report import parse_json

WORK = "dd if=/dev/zero of=/dev/null bs=16k count=100k status=none"


def pprof(machine, *arguments):
    result = subprocess.run(["go", "tool", "pprof", *arguments, machine.scratch / "out.pb.gz"],
                            check=True, capture_output=True, text=True)
    assert not re.search("error|fail|warning", result.stderr, re.IGNORECASE)
    return result.stdout


def top(machine, sample_type, *arguments):
    """pprof's total, and each function's own value."""
    text = pprof(machine, "-top", "-nodecount=0", "-nodefraction=0", "-unit=ns",
                 f"-sample_index={sample_type}", *arguments)
    flat = Counter()
    for value, name in re.findall(r"^ *(\d+)(?:ns)?(?: +\S+){4}  (.+?)(?: \(\S*inline\))?$",
                                  text, re.MULTILINE):
        flat[name] += int(value)
    return int(re.search(r" of (\d+)(ns)? total", text)[1]), +flat


def name_of(frame):
    name = frame["function"] or frame["address"]
    return name if frame["module"] in (None, "vmlinux") else f"{frame['module']}`{name}"


def leaves(reports, member):
    flat = Counter()
    for report in reports:
        for row in report["rows"]:
            flat["[other]" if row.get("other") else name_of(row["key"]["stack"][0])] += row[member]
        flat["[lost]"] += (report["samples" if member == "count" else "weight"]
                           - sum(row[member] for row in report["rows"]))
    return sum(flat.values()), +flat


def record(machine, arguments, before=""):
    machine.run(f"{before}\nktally -o out.pb.gz -o out.json {arguments}").ok()
    return parse_json(machine.read("out.json"))


@pytest.mark.parametrize("options", ["", "-i 0.05", "--top 3"])
def test_totals_and_functions_equal_ours(host, options):
    reports = record(host, f"-e cpu-clock {options} -- {WORK}")
    assert top(host, "samples") == leaves(reports, "count")
    assert top(host, "cpu-clock") == leaves(reports, "weight")


def test_events_stay_apart_and_waits_are_nanoseconds(host):
    reports = record(host, f"-e cpu-clock,page-faults,off-cpu -- sh -c '{WORK}; sleep 0.1'")
    assert len(reports) == 3
    for report in reports:
        assert top(host, f"{report['event']}_samples") == leaves([report], "count")
        assert top(host, report["event"]) == leaves([report], "weight")
    assert re.search(r"cpu-clock/nanoseconds\[dflt\] .* page-faults/count .* off-cpu/nanoseconds",
                     pprof(host, "-raw"))


def test_losses_are_part_of_the_total(host):
    reports = record(host, "-e page-faults --by stack,pid --max-stacks 1 -- "
                           "sh -c 'for i in $(seq 30); do env true; done'")
    assert reports[0]["lost"] > 0
    assert top(host, "samples") == leaves(reports, "count")
    assert top(host, "page-faults") == leaves(reports, "weight")


def test_keys_are_labels(host):
    (report,) = record(host, "-e page-faults --by execname,uid,stack -- sh -c './a* 0; env true'",
                       before=r"cp /bin/sleep $(printf 'a\033c')")
    assert top(host, "samples", "-tagfocus=uid=0") == leaves([report], "count")
    assert sum(top(host, "samples", "-tagfocus=execname=^env$")[1].values()) == report.counts(
        "execname")["env"]
    tags = pprof(host, "-tags")
    assert r"a\x1bc" in tags and "\033" not in tags


def test_without_code_the_keys_stand_in_for_it(host):
    (report,) = record(host, "-e page-faults --by execname -- env true")
    assert top(host, "samples") == (report["samples"], report.counts("execname"))


@pytest.mark.only("6.1")
def test_modules_have_build_ids_lines_and_inlined_frames(guest, modules):
    reports = record(guest, "-L -- dd if=/dev/spin of=/dev/null bs=200 count=1",
                     before="load_module spin.ko")
    assert top(guest, "samples") == leaves(reports, "count")
    inlined, real = reports[0].rows[0]["key"]["stack"][:2]
    notes = subprocess.run(["readelf", "-n", modules / "spin.ko"], check=True, text=True,
                           stdout=subprocess.PIPE).stdout
    raw = pprof(guest, "-raw")
    location = re.search(rf"{real['address']} M=(\d+) spin`spin_mix spin.c:{inlined['line']}\b.*\n"
                         rf" +spin`spin_leaf spin.c:{real['line']}\b", raw)
    build_id = re.search(r"Build ID: (\w+)", notes)[1]
    assert re.search(rf"^{location[1]}: \S+ spin {build_id} \[FN\]\[FL\]\[LN\]\[IN\]", raw, re.M)
