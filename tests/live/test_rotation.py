"""Long runs: the time in file names, and --keep."""
import os
import re
from datetime import datetime

import pytest

from harness.report import parse_folded, parse_json, summary_samples


def names(machine, pattern="*"):
    return sorted(file.name for file in machine.scratch.glob(pattern))


def test_each_interval_is_in_the_file_of_its_start_and_in_no_other(host):
    # Coverage is the whole machine's. Beside this many faults, a few skipped ones cause no warning.
    result = host.run("""
        TZ=EST5 ktally -e page-faults --by execname -i 300ms -o 'a-%F_%T-%s-%%.json' \\
            -o b-%Y%m%d%H%M%S.ktally -o c-%s.pb.gz -- sh -c 'faults 20000; sleep 1.5; faults 30000'
    """).ok()

    counts = []
    for name in names(host, "a-*"):
        reports = parse_json(host.read(name))
        (start,) = {report["start"][:19] for report in reports}
        seconds = int(datetime.fromisoformat(f"{start}+00:00").timestamp())
        assert name == f"a-{start.replace('T', '_')}-{seconds}-%.json"
        counts.append(sum(report["samples"] for report in reports))
        # A document has the sum of its own intervals only, and a capture is whole.
        later = host.run(f"ktally report -q b-{re.sub('[-T:]', '', start)}.ktally -o later.pb.gz"
                         f"&& cmp later.pb.gz c-{seconds}.pb.gz").ok()
        assert later.stderr == ""
    assert len(counts) > 1 and sum(counts) == summary_samples(result.stderr)
    merged = parse_folded(host.run("ktally report b-* -f folded").ok().stdout)
    assert merged["faulting"] == 50000


def test_keep_deletes_the_oldest_of_its_own_files_and_no_others(host):
    host.run("""
        echo mine >1000000000.json
        start_ktally -e page-faults --by uid -i 200ms -o %s.json -o all.json --keep 2
        count() { [ "$(ls 1?????????.json | wc -l)" -ge "$1" ]; }
        await count 3
        edited=$(ls 1?????????.json | sed -n 2p)
        rm -f "$edited"; echo mine >"$edited"
        sleep 2.5
        stop_ktally
    """).ok()

    starts = sorted({report["start"][:19] for report in parse_json(host.read("all.json"))})
    texts = [host.read(name) for name in names(host, "1*")]
    assert texts[:2] == ["mine\n"] * 2
    assert [parse_json(text)[0]["start"][:19] for text in texts[2:]] == starts[-2:]


def test_keep_counts_the_files_of_earlier_runs_but_not_their_copies(host):
    try:
        os.setxattr(host.scratch, "user.test", b"")
    except OSError:
        pytest.skip("this file system has no extended attributes")
    host.run("""
        run() { ktally -q -e page-faults -o "$1" --keep 1 -- true; }
        run x%s.json; run 'x%Y%m%d%H.json'
        cp -a x1*.json x1000000000.json
        ls x1*.json | tail -1 >first
        sleep 1
        run x%s.json
    """).ok()

    left = names(host, "x*")
    assert len(left) == 3 and "x1000000000.json" in left
    assert host.read("first").strip() not in left


def test_memory_does_not_grow_with_the_intervals(host):
    result = host.run("""
        start_ktally -e page-faults --comm kt$$ --by uid,stack -i 1ms -o %s.json \\
            -f json --keep 1 --fail-if 'func:vfs_write>0' -o - >reports
        for count in 300 3000; do
            faults --name kt$$ 10
            await has_lines $count reports
            grep RssAnon /proc/$ktally/status
        done
        stop_ktally
    """).ok()

    early, late = map(int, re.findall(r"(\d+) kB", result.stdout))
    assert late - early < 256


@pytest.mark.parametrize("arguments, word", [
    ("-o a-%Q.json", "%Q"), ("--keep 3 -o a.json", "--keep"), ("--keep 3", "--keep"),
    ("--keep 0 -o %s.json", "--keep"), ("-o %s.json -o %s.json", "twice"),
])
def test_a_mistake_is_refused(host, arguments, word):
    result = host.run(f"ktally -i 1 {arguments} -- touch ran")

    assert result.status == 2 and word in result.stderr and not names(host)
