"""Every event is counted exactly once: in a row, or in a named loss."""
import re

import pytest

from harness.report import parse_folded, parse_json, summary_samples, total


def test_intervals_add_up_to_exactly_the_faults_made_and_a_twin_adds_none(machine):
    faults = 30_000 if machine.is_guest else 1_000_000
    reports = machine.run(f"""
        start_stopped faults --stop-ready {faults}; target=$!
        start_stopped faults --stop-ready {faults}; twin=$!
        start_ktally -e page-faults --period 1 -i 10ms -p $target --by pid -f json
        resume $target $twin
        wait_ktally
    """).reports()

    assert sum(report["samples"] for report in reports) == faults
    assert list(total(reports, "pid").values()) == [faults]
    assert sum(report["weight"] for report in reports) == faults
    assert sum(report["samples"] > 0 for report in reports) > 1


def test_pinned_threads_are_counted_exactly_and_later_intervals_are_empty(machine):
    faults = 10_000 if machine.is_guest else 200_000
    machine.run(f"""
        start_stopped faults --stop-first --stop-last --threads 2 --pin {faults}; target=$!
        start_ktally -e page-faults -i 10ms -p $target --by execname,tid -f json >report
        kill -CONT $target
        await has_state T $target
        await has_lines $(($(wc -l <report) + 5)) report
        stop_ktally
    """).ok()

    reports = parse_json(machine.read("report"))
    counts = total(reports, "execname", "tid")
    assert [count for (name, _), count in counts.items() if name == "faulting"] == [faults] * 2
    assert [report["samples"] for report in reports[-3:]] == [0, 0, 0]


def overflow_tables(machine, options):
    """Makes 5000 faults under 1000 names, while ktally cannot drain its tables of 16."""
    return machine.run(f"""
        start_stopped faults --stop-ready --names 1000 5000; target=$!
        start_ktally -e page-faults -p $target --max-stacks 16 {options}
        kill -STOP $ktally
        await has_state T $ktally
        resume $target
        kill -CONT $ktally
        wait_ktally
    """).ok()


def test_samples_that_find_the_table_full_are_counted_as_lost(machine):
    result = overflow_tables(machine, "--by execname,stack -f json")

    report = result.report()
    assert report["samples"] == 5000
    assert report["losses"]["table_full"] == report["lost"] > 0
    assert len(report.rows) >= 8
    assert "--max-stacks" in result.stderr


def test_folded_output_shows_the_losses(host):
    counts = parse_folded(overflow_tables(host, "--by execname -f folded").stdout)

    assert counts["[lost]"] > 0
    assert sum(counts.values()) == 5000


def test_every_format_gives_the_number_lost(host):
    overflow_tables(host, "--by execname -o run.ktally -o run.json")
    lost = parse_json(host.read("run.json"))[0]["lost"]
    patterns = {
        "text": rf"\[lost\] +{lost} ",
        "markdown": rf"\n     +\[lost\] +{lost} ",
        "tree": rf" {lost} .*\[lost\]",
        "dtrace": rf"\[lost\] +{lost}\n",
        "folded": rf"\[lost\] {lost}\n",
        "json": rf'"lost": ?{lost}\b',
        "csv": rf"\n{lost},.*\[lost\]",
        "html": rf"\b{lost} samples .{{0,20}}lost",
        "svg": rf"\[lost\] \({lost} page faults",
        "prometheus": rf'\nktally_lost_samples.*"table_full"}} {lost}\n',
    }

    assert lost > 0
    for name, pattern in patterns.items():
        assert re.search(pattern, host.run(f"ktally report run.ktally -f {name}").ok().stdout), name
    # The capture was read above, and test_pprof.py has pprof's own reader.
    (formats,) = re.findall(r"formats are (.*)\.", host.run("ktally -f none").stderr)
    assert set(formats.split(", ")) == {*patterns, "ktally", "pprof"}


def test_text_output_and_the_summary_show_the_losses(host):
    result = overflow_tables(host, "--by execname --top 0")

    assert "lost" in result.stdout
    assert summary_samples(result.stderr) == 5000
    assert re.search(r"\d+ (\(.*\) )?lost", result.stderr)


def test_quiet_still_warns_of_losses(host):
    assert "--max-stacks" in overflow_tables(host, "--by execname -q").stderr


def test_a_small_table_is_drained_early_so_that_a_slow_stream_loses_nothing(host):
    report = host.profile("""-e page-faults --by execname --max-stacks 64 -- sh -c '
        for batch in $(seq 40); do faults --name "batch$batch-" --names 5 5; sleep 0.02; done'""")

    counts = report.counts("execname")
    assert report["lost"] == 0
    assert [count for name, count in counts.items() if name.startswith("batch")] == [1] * 200


def test_the_whole_system_is_accounted_for_with_a_tiny_table(host):
    report = host.profile("-a --idle --max-stacks 16 -- kernel_spin 300")

    assert report["samples"] > 200
    assert report["kernel"] + report["user"] + report["idle"] == report["samples"]


def test_bytes_after_the_end_of_a_name_do_not_split_its_row(machine):
    # A shorter name may leave the tail of the one before it in the kernel's buffer.
    counts = machine.run("""
        cd $TMPDIR
        cp "$(command -v faults)" a_longer_name
        ktally -e page-faults --by execname -f folded -- \\
            sh -c 'faults --name x 100; ./a_longer_name --name x 200'
    """).folded()

    assert counts["x"] == 300


def test_stacks_that_differ_only_in_offsets_are_one_folded_line(host):
    host.run("ktally -o out.json -o out.folded -- dd if=/dev/zero of=/dev/null bs=1 count=1M").ok()

    (report,) = parse_json(host.read("out.json"))
    folded = parse_folded(host.read("out.folded"))
    assert len(folded) < len(report.rows)
    assert sum(folded.values()) == report["samples"]


def test_a_user_loop_is_counted_as_user_mode_and_not_as_lost(machine):
    report = machine.profile("-e cpu-clock -- user_spin 600")

    assert report["lost"] == 0
    in_user_mode = [row for row in report.rows if row["key"]["stack"][0]["function"] == "[user]"]
    assert [(len(row["key"]["stack"]), row["count"]) for row in in_user_mode] == [
        (1, report["user"])]
    assert report["user"] > 0.7 * report["samples"] > 0


def test_the_idle_loop_is_left_out_unless_asked_for(guest):
    without = guest.profile("-e cpu-clock -F 99 -d 500ms --by pid")
    including = guest.profile("-e cpu-clock -F 99 -d 500ms --by pid --idle")

    assert without["idle"] > 0
    assert without["samples"] == without["kernel"] + without["user"]
    assert including["samples"] == including["kernel"] + including["user"] + including["idle"]
    assert including.counts("pid")[0] >= including["idle"] > 0


def test_an_empty_result_says_why_it_is_empty(host):
    result = host.run("""
        start_stopped faults --stop-first 1
        ktally -e cpu-clock -f json -d 300ms -p $!
    """)

    assert result.report()["samples"] == 0
    assert re.search(r"(none of|0 of|out of)( the)? [1-9]\d*|[1-9]\d* .*taken", result.stderr)
    assert re.search(r"-F|--frequency|off-cpu", result.stderr)


@pytest.mark.only("6.1")
def test_a_default_run_fits_a_small_machine_and_an_oversized_table_is_refused(boot):
    small = boot(memory_mb=128)

    assert small.profile("-- kernel_spin 300")["samples"] > 0

    result = small.run("ktally --max-stacks 500000 -- touch ran")
    assert result.status == 1
    assert "--max-stacks" in result.stderr
    assert re.search(r"\d ?(bytes|[KMG]i?B)", result.stderr)
    assert not (small.scratch / "ran").exists()
