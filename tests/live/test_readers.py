"""A run lasts as long as somebody has a use for it."""
import pytest

from harness.report import parse_json


@pytest.mark.parametrize("arguments", [
    "-e page-faults", "syscalls", "-qn 'profile-97 { @ = count(); }'",
    "-e page-faults -f json -o /dev/stdout -o -", "-e page-faults -f pprof -i 10ms",
])
def test_a_run_and_its_command_end_when_the_last_reader_goes(host, arguments):
    (host.scratch / "waiter").write_text("echo $$ >pid; exec sleep 600 >/dev/null")

    result = host.run(f"""
        {{ ktally {arguments} -c 'sh waiter'; echo $? >status; }} | await test -s pid
        has_exited $(cat pid)
    """, timeout=10).ok()

    assert host.read("status") == "0\n"
    assert "warning: the report has no reader: ending sh" in result.stderr


def test_a_run_whose_output_is_closed_does_not_begin(host):
    result = host.run("ktally -e page-faults -- touch ran >&-")

    assert result.status == 1 and "standard output" in result.stderr
    assert not (host.scratch / "ran").exists()


@pytest.mark.parametrize("use, status", [("-o - -o out.json", 0), ("--fail-if 'samples>8999'", 3)])
def test_a_file_or_a_condition_keeps_the_run_going(host, use, status):
    host.run(f"""
        {{ ktally -e page-faults {use} -- sh -c '
            . "$PRELUDE"; await test -e gone; faults 9000' || echo $? >status
        }} | {{ exec <&-; : >gone; }}
        [ -e status ] || echo 0 >status
    """).ok()

    assert int(host.read("status")) == status
    assert status or parse_json(host.read("out.json"))[0]["samples"] >= 9000


def test_a_closed_pipe_does_not_cost_report_its_file(host):
    host.run("""
        echo 'main;read 3' >in
        { await test -e gone; default_signals ktally report in -f folded -o - -o out; } |
            { exec <&-; : >gone; }
    """).ok()

    assert host.read("out") == "main;read 3\n"
