"""Record once; report, merge and compare later."""
import csv
import io
import json
import os
import pty
import re
import subprocess
from collections import Counter

import pytest

from harness import paths
from harness.report import parse_folded, parse_json, total

FAULTS = "ktally -q -e page-faults --by execname"
SPIN = "dd if=/dev/spin of=/dev/null bs=300 count=1 status=none"


def endings(machine):
    (names,) = re.findall(r"one of (.*)\.$", machine.run("ktally -o x.unknown").stderr, re.M)
    return names.split()


def assert_replays(machine, recording, but=()):
    """Writes every format that has an ending, live and then from the capture."""
    names = [name for name in endings(machine) if name not in but]
    live, later = (" ".join(f"-o {stem}{name}" for name in names) for stem in ("live", "later"))
    machine.run(f"{recording.replace('OUTPUTS', live)}\n"
                f"ktally report live.ktally {later}").ok()
    for name in names:
        live, later = ((machine.scratch / f"{stem}{name}").read_bytes()
                       for stem in ("live", "later"))
        assert live and (live == later or name == ".ktally"), name


@pytest.mark.parametrize("recording", [
    "ktally OUTPUTS -e cpu-clock -- kernel_spin 100",
    "ktally OUTPUTS -e cpu-clock,page-faults -i 50ms --by pid,stack,ustack -- kernel_spin 200",
    "ktally OUTPUTS -e off-cpu -- sleep 0.1",
    "ktally syscalls OUTPUTS --by execname -- kernel_spin 100",
])
def test_a_report_from_a_capture_is_the_live_report(host, recording):
    assert_replays(host, recording)
    assert (host.scratch / "live.ktally").stat().st_mode & 0o777 == 0o600


def test_the_aggregations_of_a_d_program_can_be_captured(host):
    assert_replays(host, """ktally OUTPUTS -o live.txt -c 'kernel_spin 50' -n '
        syscall::read:entry /pid == $target/ { @a[execname] = quantize(arg2); @b = max(arg2); }'
        """, but=[".txt", ".md"])

    assert "Distribution" in host.read("live.txt")
    replayed = host.run("ktally report live.ktally -f dtrace").ok().stdout
    assert replayed == host.read("live.txt")


@pytest.mark.only("6.1")
def test_lines_can_be_added_when_recording_or_later(guest, modules):
    record = f"ktally OUTPUTS -e cpu-clock -L --debuginfo spin.ko -- {SPIN}"
    assert_replays(guest, f"load_module spin.ko; {record} 2>/dev/null")
    assert "spin_mix" in guest.read("later.folded")

    guest.run(f"""load_module spin.ko; mkdir $TMPDIR/bare; cd $TMPDIR/bare
                  ktally -e cpu-clock -o bare.ktally -- {SPIN}; cp bare.ktally $OLDPWD""").ok()

    def hottest(capture, options):
        text = subprocess.run([paths.KTALLY, "report", capture, "-f", "folded", *options.split(),
                               "--debuginfo", modules / "spin.ko"], cwd=guest.scratch,
                              check=True, capture_output=True, text=True).stdout
        return next(iter(parse_folded(text)))

    lines = (modules / "spin.c").read_text().splitlines()
    hot = next(number for number, line in enumerate(lines, 1) if "/* HOT */" in line)
    guest.run("ktally report bare.ktally bare.ktally -o merged.ktally").ok()
    for capture in ("bare.ktally", "live.ktally", "merged.ktally"):
        assert hottest(capture, "--by line").endswith(f"spin.c:{hot}")
        assert hottest(capture, "--by caller,func") == "spin`spin_outer;spin`spin_leaf"
        assert hottest(capture, "-L --focus spin_mix").endswith(f"spin.c:{hot}_[i]")


def test_a_merge_is_the_exact_sum_and_knows_its_hosts(host):
    for name, count in (("web1", 300), ("web2", 500)):
        host.run(f"""unshare --uts sh -c 'echo {name} >/proc/sys/kernel/hostname
                     {FAULTS},stack -i 20ms -o {name}.ktally -- faults --kernel {count}'""").ok()

    parts = [Counter(host.run(f"ktally report --sum -f folded {name}.ktally").folded())
             for name in ("web1", "web2")]
    assert host.run("ktally report -f folded web?.ktally").folded() == parts[0] + parts[1]
    assert host.run("cat web?.ktally | ktally report --sum -f folded").folded() == sum(
        parts, Counter())

    report = host.run("ktally report web?.ktally --by host,execname -f json").report()
    counts = report.counts("host", "execname")
    assert (counts["web1", "faulting"], counts["web2", "faulting"]) == (300, 500)
    assert report["host"] == "web1, web2"


def test_different_events_are_not_added_up(host):
    host.run("ktally -e cpu-clock,page-faults -o both.ktally -- faults 10\n"
             "ktally -e page-faults -o one.ktally -- faults 10; echo old >out.txt").ok()

    for command in ("report", "diff"):
        result = host.run(f"ktally {command} both.ktally one.ktally -o out.txt")
        assert result.status == 1 and "counts cpu-clock, page-faults" in result.stderr
        assert host.read("out.txt") == "old\n"
    merged = host.run("ktally report both.ktally one.ktally -e page-faults -f json").report()
    assert merged["event"] == "page-faults"


def test_focus_and_ignore_choose_rows_by_any_frame(host):
    (host.scratch / "in").write_text("a;b;c 1\na;ext4`d;c 20\ne;c 300\n")

    def kept(options):
        return host.run(f"ktally report -f folded --by func {options} <in").folded()

    assert kept("--focus '^a$'") == {"c": 21}
    assert kept("--focus '^a$' --ignore '^ext4`'") == {"c": 1}
    assert kept("--focus '^b$' --focus '^d$|^e$'") == {"c": 321}
    assert "kept 0 of 321" in host.run("ktally report -q in --focus none").stderr
    assert host.run("ktally report in --focus '('").status == 2


def test_a_time_range_takes_whole_intervals(host):
    live = host.run("ktally -e cpu-clock --by func -i 50ms -o run.ktally -o run.json "
                    "-- kernel_spin 500; cat run.json").reports()

    def report(options):
        return host.run(f"ktally report run.ktally -f json {options}").reports()

    assert report(f"--from {live[1]['start']} --to {live[3]['start']}") == live[1:3]
    assert report("--to 120ms") + report("--from 120ms") == live
    for options in ("--sum", "-i 200ms"):
        assert len(report(options)) < len(live)
        assert total(report(options), "func") == total(live, "func")
    assert "no interval lies" in host.run("ktally report run.ktally --from 1h").stderr
    assert host.run("ktally report run.ktally --from 2025-03-01T10:00").status == 2


@pytest.mark.parametrize("interval", ["-i 50ms", ""])
def test_a_killed_run_keeps_what_it_had_saved(host, interval):
    result = host.run(f"""
        kernel_spin 60000 &
        start_ktally -e cpu-clock -p $! {interval} -o run.ktally
        await test -e run.ktally
        kill -KILL $ktally; wait $ktally || :
        ktally report run.ktally --sum -f json""")

    assert result.report()["duration_ns"] > 0
    assert "warning: run.ktally is cut short" in result.stderr
    assert [file.name for file in host.scratch.iterdir()] == ["run.ktally"]


@pytest.mark.only("6.1")
def test_a_full_disk_keeps_whole_records_and_older_reports(guest):
    result = guest.run("""
        mkdir $TMPDIR/small; mount -t tmpfs -o size=16k none $TMPDIR/small
        at_exit "umount $TMPDIR/small"
        echo old >$TMPDIR/small/old.json
        ktally -e cpu-clock --by cpu -i 10ms -o $TMPDIR/small/run.ktally -- kernel_spin 60000 ||
            echo $?
        ktally report $TMPDIR/small/run.ktally -o $TMPDIR/small/old.json || echo $?
        cat $TMPDIR/small/old.json
        ktally report $TMPDIR/small/run.ktally -o whole.json""").ok()

    assert result.stdout.split() == ["1", "1", "old"]
    assert result.stderr.count("No space left") == 2
    assert parse_json(guest.read("whole.json"))


def test_a_corrupt_capture_replaces_no_report_and_names_its_sound_part(host):
    host.run("ktally -e cpu-clock -i 50ms -o run.ktally -- kernel_spin 200; echo old >a.txt").ok()
    capture = bytearray((host.scratch / "run.ktally").read_bytes())
    capture[-20] ^= 1
    (host.scratch / "run.ktally").write_bytes(capture)

    result = host.run("ktally report run.ktally -o a.txt")
    assert result.status == 1 and "corrupt" in result.stderr
    assert host.read("a.txt") == "old\n"
    remedy = result.stderr[result.stderr.index("head -c"):].replace("FILE", "run.ktally")
    assert "vmlinux`" in host.run(remedy).ok().stdout


def test_what_is_not_a_capture_is_refused_at_once(host):
    host.run("perf record -q -e cpu-clock -o perf.data true; mkfifo fifo").ok()

    for name, reason in (("perf.data", "is a perf.data file"), ("fifo", "is empty"),
                         ("/dev/zero", "not text"), (".", "Is a directory")):
        result = host.run(f"ktally report {name}", timeout=10)
        assert result.status == 1 and reason in result.stderr


def test_a_capture_is_not_written_to_a_terminal(host):
    primary, secondary = pty.openpty()
    result = subprocess.run([paths.KTALLY, "-f", "ktally", "--", "true"], stdout=secondary,
                            stderr=subprocess.PIPE, text=True)
    os.close(primary)
    os.close(secondary)
    assert result.returncode == 2 and "not for a terminal" in result.stderr


@pytest.mark.parametrize("name, cell", [("=1+1", "'=1+1"), (" @a", "' @a"), ("-2", "'-2"),
                                        ('a,"b";+c', 'a,"b";\'+c'), ("\t=1", "\\x09=1")])
def test_csv_has_one_header_and_no_formulas(host, name, cell):
    text = host.run(f"{FAULTS} -i 5ms -f csv -- faults --name '{name}' 3000").ok().stdout

    rows = list(csv.DictReader(io.StringIO(text)))
    assert sum(int(row["count"]) for row in rows if row["execname"] == cell) == 3000


def test_a_diff_of_folded_stacks_goes_by_share(host):
    (host.scratch / "old").write_text("m;same 5000\nm;less 5000\nm;rare 2\n")
    (host.scratch / "new").write_text("m;same 10050\nm;less 8000\nm;more 1950\n")

    lines = host.run("ktally diff old new --by func").ok().stdout.splitlines()
    assert [(line.split()[0], line.split()[-1]) for line in lines[3:7]] == [
        ("more", "grew"), ("less", "shrank"), ("same", "noise"), ("rare", "noise")]
    top = json.loads(host.run("ktally diff old new --by func --top 1 -f json").ok().stdout)
    assert [row["key"]["func"] for row in top["rows"]] == ["less", None]
    first = next(csv.DictReader(io.StringIO(host.run("ktally diff old new -f csv").ok().stdout)))
    assert (first["stack"], float(first["change"])) == ("m;more", 0.0975)
    assert "text, json, csv" in host.run("ktally diff old new -f ktally").stderr


@pytest.mark.only("6.1")
def test_two_boots_do_not_differ_but_a_regression_does(guest, boot, modules):
    """By shares, because a busy build machine costs a guest many of its samples."""
    spin = "dd if=/dev/spin of=/dev/null bs=1500 count=1 status=none"
    record = "ktally -e cpu-clock:k --syscall read -F 199 -o"
    guest.run(f"load_module spin.ko; {record} first.ktally -- {spin}").ok()
    boot().run(f"""cd {guest.scratch}; load_module other.ko; load_module spin.ko
        {record} second.ktally -- {spin}
        {record} slow.ktally -- sh -c '{spin}; dd if=/dev/other of=/dev/null bs=500 count=1'
        """).ok()

    def ktally(arguments):
        return json.loads(guest.run(f"ktally {arguments} -f json").ok().stdout)

    first, second = (ktally(f"report {name}.ktally")["rows"][0]["key"]["stack"]
                     for name in ("first", "second"))
    assert first[0]["address"] != second[0]["address"]
    merged = ktally("report first.ktally second.ktally --by addr")["rows"]
    assert len({(row["key"]["addr"]["function"], row["key"]["addr"]["offset"])
                for row in merged}) == len(merged)

    for keys in ("stack", "func"):
        same = ktally(f"diff first.ktally second.ktally --by {keys} --normalize share")["rows"]
        assert {row["trend"] for row in same} == {"noise"}
        assert max(min(row["old"]["count"], row["new"]["count"]) for row in same) > 20
    worst = ktally("diff first.ktally slow.ktally --by func --normalize share")["rows"][0]
    assert (worst["key"]["func"], worst["trend"]) == ("other`other_leaf", "grew")


def test_one_failing_output_does_not_leave_a_capture_unfinished(host):
    result = host.run("ktally -e cpu-clock -i 20ms -o run.ktally -o /dev/full -- kernel_spin 9000")

    assert result.status == 1 and "No space left" in result.stderr
    assert "cut short" not in host.run("ktally report run.ktally").ok().stderr


@pytest.mark.parametrize("command", ["diff", "report"])
def test_stacks_of_two_depths_are_not_taken_for_different_work(host, command):
    host.run("ktally -q -e page-faults --depth 2 -o short.ktally -- faults --kernel 50\n"
             "ktally -q -e page-faults -o whole.ktally -- faults --kernel 50").ok()

    refused = host.run(f"ktally {command} short.ktally whole.ktally")
    assert refused.status == 1 and "--depth" in refused.stderr
    host.run(f"ktally {command} short.ktally whole.ktally --by func").ok()


def test_one_pid_can_be_picked_out_and_its_capture_says_that_rows_are_missing(host):
    host.run("ktally -q -e page-faults --comm faulting --by pid -o all.ktally -- "
             "sh -c 'faults 70; faults 30'").ok()
    pid, _ = host.run("ktally report all.ktally -f json").report().counts("pid").most_common(1)[0]
    host.run(f"ktally report all.ktally --focus '^{pid}$' -o one.ktally").ok()

    result = host.run("ktally report one.ktally -f folded")
    assert result.folded() == {str(pid): 70}
    assert "30 of the run's samples are in no row" in result.stderr


@pytest.mark.parametrize("narrowing, keys", [("", ["func"]), ("--syscall read", ["func", "stack"])])
def test_the_events_of_a_capture_of_calls_are_its_report_and_its_samples(host, narrowing, keys):
    host.run(f"ktally syscalls {narrowing} -o c.ktally -o c.txt -- kernel_spin 50").ok()

    assert host.run("ktally report c.ktally -e syscalls").ok().stdout == host.read("c.txt")
    if narrowing:
        assert "samples of syscalls" in host.run("ktally annotate c.ktally -e syscalls").ok().stdout
    samples = host.run("ktally report c.ktally -e cpu-clock -f json").reports()
    assert [list(each.rows[0]["key"]) for each in samples] == [["syscall", key] for key in keys]
    offered = re.search(r"among (.*)\.", host.run("ktally report c.ktally -e x").stderr)[1]
    waits = ", off-cpu" if narrowing else ""
    assert offered.removesuffix(", cycles:H") == f"syscalls, cpu-clock{waits}"
