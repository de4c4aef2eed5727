"""Formats, output files, and what goes to which stream."""
import os
import pty
import re
import subprocess

import pytest

from harness import paths
from harness.report import parse_folded, parse_json, summary_samples

THREE_NAMES = """-e page-faults --by execname -- sh -c '
    faults --name most 9000; faults --name some 6000; faults --name few 3000'"""


def test_text_is_stacks_leaf_first_with_the_hottest_last(host):
    result = host.run("ktally -e cpu-clock --top 0 -- kernel_spin 300").ok()

    stacks = [block.split() for block in result.stdout.split("\n\n") if block.strip()]
    counts = [int(stack[-2]) for stack in stacks]
    assert counts == sorted(counts)
    assert sum(counts) == summary_samples(result.stderr)

    *frames, count, share = stacks[-1]
    assert all(re.fullmatch(r"vmlinux`[\w.]+(\+0x[0-9a-f]+)?", frame) for frame in frames)
    names = [re.split("[`+]", frame)[1] for frame in frames]
    assert names.index("vfs_read") < names.index("do_syscall_64")
    assert float(share.rstrip("%")) == pytest.approx(100 * int(count) / sum(counts), abs=0.06)


def test_text_of_a_plain_key_is_a_line_a_row(host):
    lines = host.run(f"ktally {THREE_NAMES}").ok().stdout.strip().splitlines()

    for line, name, count in zip(lines[-3:], ("few", "some", "most"), ("3000", "6000", "9000"),
                                 strict=True):
        assert {name, count} <= set(line.split())


def test_text_keeps_to_a_screenful_unless_top_is_0(host):
    many = "-e page-faults --by execname -- faults --names 500 500"
    default, everything = (host.run(f"ktally {top} {many}").ok().stdout for top in ("", "--top 0"))

    assert "[other]" in default and len(default.splitlines()) < 100
    assert "[other]" not in everything and everything.count("faulting") == 500


def test_one_run_writes_each_file_in_the_format_of_its_ending(host):
    result = host.run("ktally -e cpu-clock -o a.json -o a.folded -o a.txt -- kernel_spin 200").ok()

    assert result.stdout == ""
    (report,) = parse_json(host.read("a.json"))
    expected = {}
    for row in report.rows:
        line = ";".join(frame["function"] for frame in reversed(row["key"]["stack"]))
        expected[line] = expected.get(line, 0) + row["count"]
    assert parse_folded(host.read("a.folded")) == expected
    assert "vmlinux`vfs_read+0x" in host.read("a.txt")


def test_format_overrides_the_ending_with_a_warning(host):
    result = host.run(f"ktally -f folded -o out.json -o out.txt {THREE_NAMES}").ok()

    assert parse_folded(host.read("out.json"))["most"] == 9000
    assert "out.json will hold folded" in result.stderr
    assert "out.txt" not in result.stderr


def test_no_other_format_replaces_a_capture(host):
    host.run("echo 'main;read 3' | ktally report -o run.ktally").ok()

    refused = host.run("ktally report run.ktally -f tree -o run.ktally")
    assert refused.status == 2 and "Leave out -f" in refused.stderr
    assert host.run("ktally report run.ktally -f folded").folded() == {"main;read": 3}


def test_folded_addresses_have_their_offsets(host):
    counts = host.run("ktally -e cpu-clock:k --by addr -f folded -- kernel_spin 200").folded()

    assert re.fullmatch(r"(vmlinux`)?[\w.]+\+0x[0-9a-f]+", max(counts, key=counts.get))


def test_top_sums_the_rest_into_one_row(host):
    host.run(f"ktally --top 2 -o out.json -o out.folded -o out.txt {THREE_NAMES}").ok()

    (report,) = parse_json(host.read("out.json"))
    rest = report["samples"] - 15000
    assert report.counts("execname") == {"most": 9000, "some": 6000}
    assert [row["count"] for row in report["rows"] if row.get("other")] == [rest]
    assert parse_folded(host.read("out.folded")) == {"most": 9000, "some": 6000, "[other]": rest}
    assert "[other]" in host.read("out.txt") and "few" not in host.read("out.txt")


def test_an_awkward_process_name_breaks_no_format(host):
    host.run(r"""
        ktally -e page-faults --by execname,uid -o out.json -o out.folded -o out.txt -- \
            faults --name "$(printf 'a"\\;\n\033[2J\377b')" 9000
    """).ok()

    (report,) = parse_json(host.read("out.json"))
    name, count = report.counts("execname").most_common(1)[0]
    assert name.startswith('a"\\') and count == 9000
    assert all(line.count(";") == 1 for line in parse_folded(host.read("out.folded")))
    assert "\033" not in host.read("out.txt")


@pytest.mark.parametrize("duration, seconds", [("250ms", 0.25), ("0.3", 0.3), ("0.005m", 0.3)])
def test_a_duration_ends_the_run_no_sooner_than_asked(host, duration, seconds):
    assert host.profile(f"-d {duration} -p $$", timeout=10)["duration_ns"] >= seconds * 0.99e9


def test_intervals_cover_the_duration_and_none_is_reported_twice(host):
    reports = host.run("ktally -i 200ms -d 1s -f json -p $$").reports()

    assert 2 <= len(reports) <= 6
    assert sum(report["duration_ns"] for report in reports) >= 0.99e9


def test_quiet_leaves_only_the_report(host):
    result = host.run("ktally -q -f json -- kernel_spin 100")

    assert result.report()["samples"] > 0
    assert result.stderr == ""


def test_a_report_that_cannot_be_written_is_an_error(host):
    result = host.run("ktally -e page-faults -- true >/dev/full")

    assert result.status == 1
    assert "No space left" in result.stderr


def test_a_closed_pipe_ends_a_run_of_intervals(host):
    result = host.run("ktally -i 10ms -f json -p $$ | head -n 1", timeout=20)

    assert len(result.reports()) == 1


def stderr_on_a_terminal(*arguments):
    reader, terminal = pty.openpty()
    with os.fdopen(reader, "rb", buffering=0) as screen:
        # setsid makes it the terminal's foreground job.
        subprocess.run(["/usr/bin/setsid", "--ctty", "--wait", paths.KTALLY, *arguments],
                       stdin=terminal, stdout=subprocess.DEVNULL, stderr=terminal,
                       env={"TERM": "xterm"}, check=True, timeout=60)
        os.write(terminal, b"\0")
        shown = b""
        while not shown.endswith(b"\0"):
            shown += screen.read(4096)
        os.close(terminal)
    return shown.decode().replace("\r\n", "\n")


def test_a_status_line_is_shown_on_a_terminal_only(host):
    options = ["-d", "1.5", "-p", str(os.getpid())]

    assert re.search(r"\r[^\n]*sample[^\n]*\r", stderr_on_a_terminal(*options))
    assert not re.search("[\r\033]", host.run(f"ktally {' '.join(options)}").ok().stderr)


def test_help_and_version_go_to_stdout(host):
    usage = host.run("ktally --help").ok().stdout

    for option in ("--event --frequency --period --by --pid --tid --comm --cgroup --cpus "
                   "--no-children --duration --interval --format --output --top --depth --idle "
                   "--max-stacks").split():
        assert option in usage
    assert host.run("ktally -h").ok().stdout
    assert re.match(r"ktally \d+\.\d+", host.run("ktally --version").ok().stdout)
