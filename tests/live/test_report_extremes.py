"""Reports of very deep stacks, and of names that look like syntax."""
import csv
import io
import json
import re

import pytest

DEPTH = 40000
FAULTS = "ktally -q -e page-faults --by execname"


@pytest.mark.parametrize("command", [
    "report -f tree", "report -f tree --reverse", "report -f svg", "report -f svg --reverse",
    "report -f html", "report -f text", "report -f dtrace", "report -f folded", "report -f csv",
    "report -f json", "report -f pprof | zcat", "report -f ktally | ktally report -f tree",
    "diff deep -", "diff deep - -f html", "diff deep - -f svg",
    "report --fold-recursion --hide x",
])
def test_no_frame_of_a_very_deep_stack_is_missing(host, command):
    (host.scratch / "deep").write_text(";".join(f"fn{i:05}" for i in range(DEPTH)) + " 5\n")

    host.run(f"ulimit -s 1024; cat deep | ktally {command} >out").ok()
    assert len(set(re.findall(rb"fn\d{5}", (host.scratch / "out").read_bytes()))) == DEPTH


@pytest.mark.parametrize("name", ["# c", "#", "##", " a ", "a_[i]", '{"a', "PERFILE2", "\ufeffa"])
def test_a_name_that_looks_like_syntax_is_read_back_from_folded_stacks(host, name):
    host.run(f"{FAULTS} -o out.folded -- faults --name '{name}' 3000").ok()
    rows = host.run("ktally report out.folded -f json").ok().report()["rows"]

    (frame,) = rows[0]["key"]["stack"]
    assert (rows[0]["count"], frame["function"], frame.get("inlined")) == (3000, name, None)


def test_a_name_that_ends_in_a_number_is_not_read_back_as_two_counts(host):
    host.run(f"{FAULTS} -o out.folded -- faults --name '#\xa07' 3000").ok()

    assert host.run("ktally report out.folded -f folded").ok().folded()["#_7"] == 3000


def test_a_semicolon_in_a_files_name_does_not_end_a_frame(host):
    host.run("""
        cp "$(command -v faults)" 'a;b'
        ktally -q -e page-faults --by ustack -o out.csv -o out.prom -o out.json -- './a;b' 3000
    """).ok()
    stack = json.loads(host.read("out.json"))["rows"][0]["key"]["ustack"]
    in_csv = next(csv.DictReader(io.StringIO(host.read("out.csv"))))["ustack"]
    in_prometheus = re.search('ustack="([^"]*)"', host.read("out.prom"))[1]

    assert stack[0]["module"] == "a;b"
    for joined in in_csv, in_prometheus:
        frames = joined.split(";")
        assert len(frames) == len(stack) and frames[-1].startswith("a:b`")
