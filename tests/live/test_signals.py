"""Signals end a run with a whole report, or ask for one along the way."""
import pytest

from harness.report import parse_json, summary_samples

# The name is unique to the script, so that nothing else on the machine matches it.
COUNT_NAMED_FAULTS = "start_ktally -e page-faults --comm kt$$ --by uid -f json"


@pytest.mark.parametrize("signal", ["INT", "TERM", "HUP"])
def test_a_signal_ends_the_run_with_a_whole_report(host, signal):
    result = host.run(f"""
        {COUNT_NAMED_FAULTS}
        faults --name kt$$ 1000
        stop_ktally {signal}
    """)

    assert result.report().counts("uid") == {0: 1000}
    assert summary_samples(result.stderr) == 1000


def test_under_timeout_the_whole_report_is_written(host):
    # timeout signals its child and then its whole process group, so SIGTERM comes twice.
    result = host.run("""
        timeout --preserve-status 2 \\
            ktally -e page-faults --by execname -f json -- sh -c 'faults 1000; sleep 600'
    """)

    assert parse_json(result.stdout)[0].counts("execname")["faulting"] == 1000
    assert result.status == 0


def test_a_signal_ends_the_command_too(host):
    result = host.run("""
        start_ktally -e page-faults -f json -- sh -c 'echo $$ >pid; exec sleep 600'
        await has_lines 1 pid
        stop_ktally TERM
        await has_exited "$(cat pid)"
    """, timeout=20)

    assert result.report()["samples"] > 0


def test_sigusr1_reports_everything_so_far_and_goes_on(machine):
    machine.run(f"""
        {COUNT_NAMED_FAULTS} >reports
        faults --name kt$$ 300
        kill -USR1 $ktally
        await has_lines 1 reports
        faults --name kt$$ 400
        stop_ktally
    """).ok()

    assert [report["samples"] for report in parse_json(machine.read("reports"))] == [300, 700]


def test_fifty_thousand_rows_are_all_printed(host):
    host.run("""
        start_stopped faults --stop-ready --kernel --names 50000 50000; target=$!
        start_ktally -e page-faults -p $target --by execname,stack --max-stacks 65536 -o out.json
        resume $target
        wait_ktally
    """).ok()

    (report,) = parse_json(host.read("out.json"))
    assert report.counts("execname") == {f"faulting{number}": 1 for number in range(50000)}


def test_a_second_sigint_ends_a_report_that_cannot_be_written(host):
    # The pipe is read only far enough to know that the report has begun.
    result = host.run("""
        mkfifo pipe
        exec 3<>pipe
        start_stopped faults --stop-ready --stop-last --names 5000 5000; target=$!
        start_ktally -e page-faults -p $target --by execname,stack -f json >pipe
        kill -CONT $target
        await has_state T $target
        kill -INT $ktally
        dd bs=1 count=1 <&3 2>/dev/null
        sleep 0.2 # two in quick succession are taken for one Ctrl-C, delivered twice
        stop_ktally INT
    """, timeout=20)

    assert (result.stdout, result.status) == ("{", 130)
