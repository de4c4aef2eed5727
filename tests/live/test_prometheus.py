"""The prometheus format, as promtool and node_exporter read it."""
import re
import socket
import subprocess
import time
import urllib.request

import pytest

from harness import paths

FAULTS = "ktally -q -e page-faults --by execname"


@pytest.fixture(scope="module")
def tools():
    return subprocess.run([paths.TESTS / "live/fetch-prometheus"], check=True, text=True,
                          stdout=subprocess.PIPE).stdout.strip()


def series(text):
    pairs = [line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#")]
    assert len(dict(pairs)) == len(pairs), "two series have the same labels"
    return {name: float(value) for name, value in pairs}


def samples(text):
    return {name: value for name, value in series(text).items()
            if name.startswith("ktally_samples{")}


@pytest.mark.parametrize("arguments", [
    "-e cpu-clock,page-faults --by execname,pid,stack,ustack -i 20ms -- kernel_spin 100",
    "-e off-cpu -- sleep 0.05",
    "--comm nobody$$ -d 10ms",
    "syscalls --by execname --top 3 -- calls mixed 10",
    r"""-e page-faults --by execname -- faults --name "$(printf 'a"b\\c\n\377{,')" 10""",
    """-n 'BEGIN { @a[1 + 1, "x"] = sum(-5); @b[cpu] = quantize(9); exit(0); }'""",
])
def test_promtool_accepts_it(host, tools, arguments):
    host.run(f"ktally {arguments.replace('-', '-o out.prom -', 1)}").ok()

    host.run(f"{tools}/promtool check metrics <out.prom").ok()
    assert series(host.read("out.prom"))["ktally_duration_seconds"] > 0


@pytest.mark.parametrize("top, rows", [("", 21), ("--top 5", 6), ("--top 0", 1001)])
def test_the_number_of_series_is_bounded_and_they_add_up(host, top, rows):
    host.run(f"{FAULTS} --max-stacks 8192 {top} -o out.prom "
             "-- faults --names 2000 2000").ok()

    text = host.read("out.prom")
    modes = sum(value for name, value in series(text).items() if "_mode_samples{" in name)
    assert len(samples(text)) == rows and sum(samples(text).values()) == modes > 2000


def test_system_calls_have_counts_and_errors(host):
    found = series(host.run("ktally syscalls -f prometheus -- calls mixed 100").ok().stdout)

    labels = '{event="syscalls",syscall="chdir"}'
    assert found[f"ktally_syscall_calls{labels}"] == 400
    assert found[f"ktally_syscall_errors{labels}"] == 300


def test_a_reader_always_finds_one_whole_interval(host):
    host.run("""
        mkdir seen
        start_ktally -e page-faults --by execname -i 5ms -o out.prom
        await test -e out.prom
        for i in $(seq 200); do cat out.prom >seen/$i; done
        stop_ktally
    """).ok()

    ends = {series(file.read_text())["ktally_end_timestamp_seconds"]
            for file in (host.scratch / "seen").iterdir()}
    assert len(ends) > 1
    assert {file.name for file in host.scratch.iterdir()} == {"seen", "out.prom"}


def scrape(port):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for _ in range(600):
        try:
            return opener.open(f"http://127.0.0.1:{port}/metrics", timeout=30).read().decode()
        except OSError:
            time.sleep(0.05)
    raise TimeoutError("node_exporter does not answer")


def test_node_exporter_serves_the_series(host, tools):
    host.run(f"{FAULTS} -o faults.prom -- faults 1234").ok()
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with subprocess.Popen([f"{tools}/prometheus-node-exporter", "--collector.disable-defaults",
                           "--collector.textfile", f"--web.listen-address=127.0.0.1:{port}",
                           f"--collector.textfile.directory={host.scratch}"]) as exporter:
        try:
            served = scrape(port)
        finally:
            exporter.kill()

    assert re.search(r"^node_textfile_scrape_error 0$", served, re.M)
    assert series(served)['ktally_samples{event="page-faults",execname="faulting"}'] == 1234
    assert served.count("\nktally_") == len(series(host.read("faults.prom")))
