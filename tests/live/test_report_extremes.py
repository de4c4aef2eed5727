"""Reports of very deep stacks, of very many intervals, and of names that look like syntax."""
import re

import pytest

DEPTH = 40000


@pytest.mark.parametrize("command", [
    "report -f tree", "report -f tree --reverse", "report -f svg", "report -f svg --reverse",
    "report -f html", "report -f text", "report -f dtrace", "report -f folded", "report -f csv",
    "report -f json", "report -f pprof | zcat", "report -f ktally | ktally report -f tree",
    "diff deep -", "diff deep - -f html",
])
def test_no_frame_of_a_very_deep_stack_is_missing(host, command):
    (host.scratch / "deep").write_text(";".join(f"fn{i:05}" for i in range(DEPTH)) + " 5\n")

    host.run(f"ulimit -s 1024; cat deep | ktally {command} >out").ok()
    assert len(set(re.findall(rb"fn\d{5}", (host.scratch / "out").read_bytes()))) == DEPTH


def test_a_page_keeps_little_memory_for_each_interval(host):
    host.run("ktally -q -e cpu-clock --by execname -i 10ms -o one.ktally -- sleep 0.05").ok()
    copies = 1000
    intervals = copies * len(host.run("ktally report one.ktally -f json").ok().reports())
    (host.scratch / "many.ktally").write_bytes(copies * (host.scratch / "one.ktally").read_bytes())

    allowed_kib = 16384 + 8 * intervals
    host.run(f"ulimit -d {allowed_kib}; ktally report many.ktally -o p.html").ok()
    assert re.search(r'"durations": \[(.*?)\]', host.read("p.html"))[1].count(",") == intervals - 1
