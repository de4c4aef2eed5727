"""D's statements, options and output, on a real kernel. The unit tests have its errors."""
import csv
import json
import re
from pathlib import Path

import pytest

from harness.dtrace import HEADING, RULER, at_begin, histograms, quietly, rows, stacks, trace

MANUAL = Path(__file__).parents[2] / "docs/d.md"
COOKBOOK = re.findall(r"```\n\$ sudo (ktally (?:.*\\\n|[^'\n]|'[^']*')*)\n((?s:.*?))```",
                      MANUAL.read_text().split("\n## Cookbook\n")[1].split("\n## ")[0])


@pytest.mark.only("host", "5.10", "6.1", "6.12", "arm64", "riscv64")
def test_calls_are_counted_exactly_with_their_arguments_and_errors(machine):
    counts = rows(quietly(machine, """
        syscall::getppid:entry, syscall::chd*:entry /progenyof($target)/ { @[probefunc] = count(); }
        syscall::chdir:return /progenyof($target)/ { @ends[probename, arg0, errno] = count(); }
        syscall::write:entry /ppid == $target && arg0 == 1/ { @bytes["bytes"] = sum(arg2); }
    """, "-- sh -c 'calls mixed 500; dd if=/dev/zero of=/dev/null bs=77 count=9 2>/dev/null; :'"))

    assert counts.pop(("getppid",)) - 1000 in (0, 1)  # the shell's
    assert counts == {("chdir",): 2000, ("return", "0", "0"): 500, ("return", "-1", "20"): 500,
                      ("return", "-1", "2"): 1000, ("bytes",): 693}


def test_a_command_is_traced_from_its_exec_as_strace_sees_it(host):
    host.run("strace -o calls.txt calls getppid 1000").ok()
    expected = re.findall(r"^(\w+)\(", host.read("calls.txt"), re.M)[1:]

    counts = rows(quietly(host, "syscall:::entry /pid == $target/ { @[probefunc] = count(); }",
                          "-c 'calls getppid 1000'"))

    assert counts == {(name,): expected.count(name) for name in expected}


@pytest.mark.only("host", "5.10")
@pytest.mark.parametrize("keys, by", [("execname, stack()", "execname,stack"),
                                      ("func(arg0), pid", "func,pid")])
def test_a_one_liner_and_its_flags_give_the_same_rows(machine, keys, by):
    machine.run(f"""
        start_stopped sh -c 'kill -STOP $$; exec kernel_spin 20'
        pid=$!
        start_ktally -e page-faults:k --by {by} -p $pid -o flags.json
        first=$ktally
        mv $ktally_log $TMPDIR/first.log
        start_ktally -n 'cpc:::page_faults-kernel-1 /pid == $target/ {{ @[{keys}] = count(); }}' \\
            -p $pid -o d.json
        resume $pid
        wait $first
        wait_ktally
    """).ok()

    flags, d = (json.loads(machine.read(name))["rows"] for name in ("flags.json", "d.json"))
    assert [row.pop("value") for row in d] == [row["count"] for row in flags]
    assert d == flags and sum(row["count"] for row in d) >= 256


def test_nothing_is_lost_between_printa_and_trunc(host):
    text = quietly(host, r"""
        syscall::getppid:entry /pid == $target/ { @ = count(); total++; }
        tick-2ms, END { printa("%@d\n", @); trunc(@); }
        END { printf("total %d", total); }
    """, "-c 'calls getppid 300000'")

    *parts, _, total = text.split()
    assert len(parts) > 3 and sum(map(int, parts)) == int(total) == 300000


def test_the_default_layout_is_dtraces_column_for_column(host):
    result = host.run("""ktally -n 'BEGIN {
        @names["dd"] = sum(912); @names["sshd"] = sum(3); @ids[7, 7L, (short)7] = count();
        @sizes["read"] = quantize(2, 3); @sizes["read"] = quantize(7); exit(0); }'""").ok()

    assert result.stderr == "ktally: description 'BEGIN' matched 1 probe\n"
    assert re.sub(r"\n +\d+ ", "\n  0 ", result.stdout, count=1) == (
        HEADING +
        "  0      1                           :BEGIN \n"
        "\n"
        "  sshd                                                              3\n"
        "  dd                                                              912\n"
        "        7                7     7                1\n"
        "  read                                              \n" +
        RULER +
        "               1 |                                         0        \n"
        "               2 |@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@           3        \n"
        "               4 |@@@@@@@@@@                               1        \n"
        "               8 |                                         0        \n"
        "\n")


def test_each_firing_that_records_gets_a_line_that_names_it(host):
    result = host.run("""ktally -n 'syscall::getppid:entry /pid == $target/' \\
        -n 'END { trace(7); trace("x"); }' -c 'calls getppid 2'""").ok()

    assert [line[10:] for line in result.stdout.splitlines()[1:]] == [
        f"{'getppid:entry':>33} ", f"{'getppid:entry':>33} ",
        f"{':END':>33}         7  {'x':33}", ""]


def test_aggregating_functions(host):
    feed = "; ".join(f"@min = min({n}); @max = max({n}); @avg = avg({n}); @sum = sum({n}); "
                     f"@l = lquantize({n}, -10, 25, 10)" for n in (-11, -10, -1, 19, 20, -40))

    text = at_begin(host, feed)

    assert text.split()[:4] == ["-40", "20", "-3", "-23"]
    assert histograms("\n" + text[text.index("-23") + 4:])[()] == {
        "< -10": 2, "-10": 2, "10": 1, ">= 20": 1}


@pytest.mark.parametrize("action, flags, expected", [
    ("", "", "c1 a2 b30"),
    ("trunc(@, 2)", "", "a2 b30"),
    ("trunc(@, -1)", "", "c1"),
    ("trunc(@)", "", ""),
    ("clear(@)", "", "a0 b0 c0"),
    ("normalize(@, 2)", "", "c0 a1 b15"),
    ("normalize(@, 2); denormalize(@)", "", "c1 a2 b30"),
    ("", "-x aggsortkey", "a2 b30 c1"),
    ("", "-x aggsortrev", "b30 a2 c1"),
    ("", "--top 1", "[other]3 b30"),
])
def test_order_and_the_actions_on_aggregations(host, action, flags, expected):
    text = at_begin(host, f'@["a"] = sum(2); @["b"] = sum(30); @["c"] = sum(1); {action}', flags)

    assert " ".join(f"{key}{value}" for (key,), value in rows(text).items()) == expected


def test_one_format_joins_several_aggregations(host):
    program = r'@a["x"] = sum(5); @a["y"] = sum(1); @b["z"] = max(9); printa("%s %@d %@d,", @a, @b)'

    assert at_begin(host, program) == "z 0 9,y 1 0,x 5 0,\n"
    assert at_begin(host, program, "-x aggsortpos=1") == "x 5 0,y 1 0,z 0 9,\n"


def test_printf_agrees_with_the_shells(host):
    form = r"%5d|%-5d|%05d|%+d|%x|%#X|%#o|%u|%.3d|%8.2s|%-4s|%*d|%c|%%\t\101\n"
    expected = host.run(f"env printf '{form}' -1 2 3 4 255 255 8 9 5 abc x -4 6 z").ok().stdout

    values = '-1, 2, 3, 4, 255, 255, 8, 9, 5, "abc", "x", -4, 6, 122'
    assert at_begin(host, f'printf("{form}", {values})') == expected + "\n"


@pytest.mark.only("host", "5.10")
def test_strings_can_be_compared_chosen_and_stored(machine):
    text = quietly(machine, r"""
        BEGIN { name = execname; other = pid ? "ktallx" : name; }
        BEGIN { printf("%s %s %d%d%d%d%d ", name, other, name == "ktally", name != execname,
                       other < name, execname >= "ktallya", "b" > "a"); }
        syscall:::entry /pid == $target/ { self->call = probefunc; }
        syscall:::return /self->call == "getppid"/ { @[self->call] = count(); self->call = 0; }
        END { printa("%s %@d", @); }
    """, "-c 'calls getppid 7'")

    assert text == "ktally ktallx 10101 getppid 7\n"


def test_assignments_have_cs_values(host):
    assert at_begin(host, r'x = 5; printf("%d %d %d %d %d %d", x++, ++x, x--, x -= 2, x <<= 3, '
                    r'this->y = self->z = x)') == "5 7 7 4 32 32\n"


def test_a_tasks_name_cannot_drive_the_terminal(host):
    result = host.run(r"""
        ln -s "$(command -v calls)" "$(printf 'a\033[2Jb')"
        ktally -qn 'syscall::getppid:entry /pid == $target/
            { printf("%s\n", execname); @[execname] = count(); }' -- ./a*b getppid 1
    """).ok()

    assert "\033" not in result.stdout
    assert result.stdout.startswith("a\\x1b[2Jb\n") and " 0: 61 1b 5b 32 4a 62 00" in result.stdout


@pytest.mark.only("host", "5.10")
def test_a_division_by_zero_ends_its_clause_and_is_counted(machine):
    result = machine.run("""ktally -c 'calls getppid 10' -qn '
        syscall::getppid:entry /pid == $target/ { @a = count(); x = 1 / (n++ % 2); @b = count(); }'
    """).ok()

    assert result.stdout.split() == ["10", "5"]
    assert "5 errors: division by zero, last at line 2, column 65" in result.stderr


def test_records_that_find_no_room_are_counted_as_drops(host):
    result = host.run(r"""
        start_stopped sh -c 'kill -STOP $$; exec calls getppid 50000'
        pid=$!
        start_ktally -qn 'syscall::getppid:entry /pid == $target/ { printf("x\n"); }' -p $pid >out
        kill -STOP $ktally
        await has_state T $ktally
        resume $pid
        kill -CONT $ktally
        wait_ktally
    """).ok()

    assert host.read("out").count("x") + int(re.search(r"(\d+) drops", result.stderr)[1]) == 50000


@pytest.mark.parametrize("arguments, status", [
    ("-n 'BEGIN { exit(7); }'", 7),
    ("-n 'END { exit(4); }' -c true", 4),
    ("-n 'BEGIN { exit(0); } BEGIN { exit(1); }'", 0),
    ("-n BEGIN -c false", 0),
    ("-n BEGIN -c no-such-program", 1),
    ("-n 'BEGIN {'", 1),
    ("-s no-such.d", 1),
    ("-n BEGIN -x quite", 2),
    ("-n BEGIN -F 99", 2),
])
def test_exit_statuses_are_dtraces(host, arguments, status):
    assert host.run(f"ktally {arguments}").status == status


def test_ctrl_c_fires_end_and_prints_the_aggregations(host):
    result = host.run("""
        start_ktally -qn 'BEGIN { @ = sum(5); } END { printf("end"); }'
        stop_ktally
    """).ok()

    assert result.stdout.split() == ["end", "5"]


def test_a_tick_fires_whatever_the_filter(host):
    assert quietly(host, 'tick-10ms { printf("fired"); exit(0); }', "--comm nobody") == "fired\n"


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_script_runs_by_its_first_line_with_arguments(host, ending):
    ktally = host.run("command -v ktally").stdout.strip()
    lines = [f"#!{ktally} -qs", "/* a comment */", "#pragma D option defaultargs", "// another",
             'BEGIN { printf("%d %s %d", $1 + 1, $$2, $3); exit(0); }']
    (host.scratch / "script.d").write_bytes(ending.join(lines).encode())

    assert host.run("chmod +x script.d; ./script.d 41 'a b'").ok().stdout == "42 a b 0\n"


def test_a_fifo_that_nobody_writes_is_not_waited_for(host):
    result = host.run("mkfifo $TMPDIR/fifo; ktally -s $TMPDIR/fifo", timeout=10)

    assert result.status == 1 and "no probes" in result.stderr


def test_probes_are_listed(host):
    listing = host.run("ktally -ln 'syscall::getppid:, profile-123, cpc:::page_f*'").ok().stdout

    assert [line.split()[1:] for line in listing.splitlines()[1:]] == [
        ["syscall", "getppid", "entry"], ["syscall", "getppid", "return"],
        ["profile", "profile-123"], ["cpc", "page_faults-all-1000000"]]
    assert host.run("ktally -l").ok().stdout.count("\n") > 600


def test_a_listing_checks_the_whole_program(host):
    result = host.run("ktally -ln 'syscall::read:entry { @[execnam] = count(); }'")

    assert (result.status, result.stdout) == (1, "") and "Did you mean 'execname'" in result.stderr


@pytest.mark.only("host", "5.10", "6.1", "6.12")
def test_a_program_at_the_limits_loads_and_runs(machine):
    each = "{ x += (pid + tid) * uid; }"
    probes = ", ".join(f"tick-{seconds}s" for seconds in range(100, 107))
    program = f"""
        {probes}, syscall::reboot:, profile-1 {{ @[stack(), ustack()] = count(); }}
        profile-1 /progenyof(ppid) && caller/ {{ self->t = vtimestamp / (cpu % 3 + 1); }}
        {f"profile-1 {each}" * 100}
        BEGIN {{ y = 1; printf("%d", {"+".join(["(y+y+y+y+y+y+y+y)"] * 14)}); exit(0); }}
        END {{ x = 0; }}
    """

    assert quietly(machine, program).startswith("112\n")


FEED = '@calls["a", 1] = count(); @calls["a", 1] = count(); @least["b"] = min(-4); printf("hello")'


def test_other_formats_show_each_aggregations_own_value(host):
    result = host.run(f"ktally -n 'BEGIN {{ {FEED}; exit(0); }}' "
                      "-o a.json -o a.folded -o a.csv -o a.ktally").ok()

    calls, least = map(json.loads, host.read("a.json").splitlines())
    assert result.stdout == "" and "hello" in result.stderr
    assert (calls["aggregation"], calls["measure"], least["measure"]) == ("@calls", "count", "min")
    assert [(row["key"], row["value"]) for row in calls["rows"] + least["rows"]] == [
        ({"text": "a", "1": 1}, 2), ({"text": "b"}, -4)]
    assert host.read("a.folded") == "@calls;a;1 2\n@least;b -4\n"
    assert "\n1,-4," in host.read("a.csv")
    assert re.search(r"text +min *\n +b +-4\n", host.run("ktally report a.ktally").ok().stdout)
    assert rows(host.run("ktally report a.ktally -f dtrace").ok().stdout) == {
        ("a", "1"): 2, ("b",): -4}


def test_every_format_takes_every_aggregating_function(host):
    formats = host.run("ktally --help").stdout.split("Formats:")[1].splitlines()[0].split()
    feed = "; ".join(f'@{name}["needle", stack()] = {name}({"" if name == "count" else 37})'
                     for name in ("count", "sum", "min", "max", "avg", "stddev", "quantize"))

    for name in formats:
        result = host.run(f"ktally -qn 'BEGIN {{ {feed}; exit(0); }}' -f {name} | zcat -f").ok()
        times = 0 if name == "html" else 1 if name in ("pprof", "ktally") else 6
        assert result.stderr == "" and result.stdout.count("needle") >= times, name


def test_each_printa_is_a_report_in_a_series(host):
    result = host.run("""ktally -f json -n '
        syscall::getppid:entry /pid == $target/ { @ = count(); }
        tick-5ms, END { printa(@); trunc(@); }' -c 'calls getppid 200000'""")

    assert len(result.reports()) > 2
    assert sum(report["samples"] for report in result.reports()) == 200000


@pytest.mark.parametrize("actions", ["printa(@calls)", "printa(@calls); trunc(@calls)",
                                     "printa(@ends); clear(@ends)"])
def test_each_count_is_in_one_report_however_the_program_prints(host, actions):
    host.run(f"""ktally -o a.ktally -o a.svg -o a.csv -o a.folded -qn '
        syscall::getppid:entry /pid == $target/ {{ @calls[probefunc] = count(); }}
        syscall::getppid:return /pid == $target/ {{ @ends[execname, errno] = count(); }}
        tick-5ms {{ {actions}; }}' -c 'calls getppid 200000'
        ktally report a.ktally -o b.svg -o b.csv -o b.folded""").ok()

    assert host.run("ktally report a.ktally --sum -f folded").folded() == {
        "@calls;getppid": 200000, "@ends;calls;0": 200000}
    for ending in ("svg", "csv", "folded"):
        assert host.read(f"a.{ending}") == host.read(f"b.{ending}"), ending
    header, *lines = csv.reader(host.read("a.csv").splitlines())
    assert {len(line) for line in lines} == {len(header)}
    assert len({line[header.index("start")] for line in lines}) > 2


def test_other_formats_are_truncated_and_normalized(host):
    folded = host.run("""ktally -f folded -qn '
        BEGIN { @a["x"] = sum(60); @a["y"] = sum(6); @b["z"] = count(); printa(@b); }
        tick-20ms { trunc(@a, 1); normalize(@a, 3); exit(0); }'""").folded()

    assert folded == {"@b;z": 1, "@a;x": 20}


def test_lines_are_added_to_what_printa_prints(host):
    result = trace(host, r'profile-997 /pid == <pid>/ { @[ustack(1)] = count(); }'
                   r'END { printa("%k%@d\n", @); }', "call_chain spin 60", "-L")

    assert re.search(r"call_chain`spin\S* \S*call_chain\.c:\d+", result.stdout)


def test_flags_can_print_in_dtraces_layout_for_stackcollapse(host):
    result = host.run("ktally -f dtrace -o - -- kernel_spin 100").ok()

    heading, _, blank, rest = result.stdout.split("\n", 3)
    assert (heading + "\n", blank) == (HEADING, "")
    assert stacks(rest).total() == int(re.search(r"(\d+) samples", result.stderr)[1])


@pytest.mark.parametrize("command, shown", COOKBOOK, ids=range(len(COOKBOOK)))
def test_the_cookbook(host, command, shown):
    """Output that the page shows is exact. The examples without an end get a short one."""
    end = "" if " -c " in command else "-d 0.25"
    result = host.run(f"kernel_spin 9000 &\n{command} {end}").ok()

    printed = result.stdout + "".join(file.read_text() for file in host.scratch.iterdir())
    if shown:
        assert [line.rstrip() for line in printed.strip("\n").splitlines()] == (
            shown.strip("\n").splitlines())
    assert re.search(r"\d", printed.replace(HEADING, "")) and "ktally: line" not in result.stderr
