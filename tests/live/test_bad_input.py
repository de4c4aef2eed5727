"""A mistake gets the right status and a message that says what to do. Nothing is run."""
import pytest

UNPRIVILEGED = "setpriv --bounding-set=-all --inh-caps=-all"


def assert_refused(machine, result, status, *words):
    assert (result.status, result.stdout) == (status, "")
    for word in words:
        assert word in result.stderr
    assert "libbpf:" not in result.stderr
    assert len(result.stderr.splitlines()) <= 6
    assert not (machine.scratch / "ran").exists()


@pytest.mark.parametrize("mistake, nearest", [
    ("--durration 1", "--duration"),
    ("--max-stack-s 16", "--max-stacks"),
    ("--by stak", "stack"),
    ("--by pid,execnam", "execname"),
    ("-e cylces", "cycles"),
    ("-e page-fault", "page-faults"),
    ("-e dTLB-load-mises", "dTLB-load-misses"),
    ("-e cpu-clock:z", ":k"),
    ("-f foldde", "folded"),
    ("-c 1000", "--period"),
    ("-f flamegraph", "'html'"),
    ("-f md", "mean 'markdown'"),
    ("-f .txt", "mean 'text'"),
    ("-e off-cpu:k", "takes no modifier"),
    ("-p dd", "--comm"),
    ("help", "ktally --help"),
    ("run.ktally", "ktally report run.ktally"),
    ("-l -o probes", "-l takes neither"),
    ("-v syscalls", "ktally syscalls [OPTIONS]"),
])
def test_a_misspelling_gets_the_nearest_valid_spelling(host, mistake, nearest):
    command = "" if mistake.startswith("-c") else "-- touch ran"

    assert_refused(host, host.run(f"ktally {mistake} {command}"), 2, nearest)


@pytest.mark.parametrize("option, value", [
    ("-F", "0"), ("-F", "fast"), ("-F", "-5"), ("--period", "0"), ("--period", "1x"),
    ("--period", "99999999999999999999"), ("-d", "soon"), ("-d", "-1"), ("-d", "1y"),
    ("-d", "nan"), ("-i", "0"), ("--top", "-1"), ("--depth", "0"), ("--max-stacks", "0"),
    ("-p", "abc"), ("-p", "-1"), ("-t", "1.5"), ("-C", "3-1"), ("-C", "x"),
    ("--color", "maybe"),
])
def test_a_bad_value_is_quoted_back(host, option, value):
    command = "" if option in ("-p", "-t") else "-- touch ran"

    assert_refused(host, host.run(f"ktally {option} {value} {command}", timeout=10), 2, value)


@pytest.mark.parametrize("arguments", [
    "-Z", "-d", "--by ''", "-e ''", "-F 99 --period 100 -- touch ran", "-c \"touch 'ran\"",
    "-c 'touch ran' -- touch ran",
])
def test_malformed_usage_is_refused(host, arguments):
    assert_refused(host, host.run(f"ktally {arguments}", timeout=10), 2, "ktally: ")


@pytest.mark.parametrize("option", ["-p", "-t"])
def test_a_task_that_does_not_exist_is_named(host, option):
    result = host.run(f"true & wait; echo $! >pid; ktally {option} $!", timeout=10)

    assert_refused(host, result, 1, host.read("pid").strip())


@pytest.mark.parametrize("arguments, named", [
    ("--cgroup /no/such/cgroup", "/no/such/cgroup"),
    ("-C 4000", "4000"),
    ("-o no/such/folder.json", "no/such/folder.json"),
])
def test_a_thing_that_does_not_exist_is_named(host, arguments, named):
    assert_refused(host, host.run(f"ktally {arguments} -- touch ran"), 1, named)


def test_without_privilege_the_remedy_is_given(machine):
    assert_refused(machine, machine.run(f"{UNPRIVILEGED} ktally -- touch ran"), 1, "CAP_")


def test_an_ordinary_user_is_told_to_use_sudo(guest):
    result = guest.run("setpriv --reuid 1000 --regid 1000 --clear-groups ktally -- echo ran")

    assert_refused(guest, result, 1, "sudo")


@pytest.mark.only("6.1")
def test_without_btf_the_remedy_is_given(guest):
    hide_btf = "mount -t tmpfs none /sys/kernel/btf; at_exit 'umount /sys/kernel/btf'"

    result = guest.run(f"{hide_btf}; ktally -- touch ran")
    assert_refused(guest, result, 1, "CONFIG_DEBUG_INFO_BTF")


@pytest.mark.only("6.1")
def test_a_version_1_cgroup_is_refused(guest):
    result = guest.run("""
        mount -t cgroup -o none,name=old none $TMPDIR
        at_exit "umount $TMPDIR"
        ktally --cgroup $TMPDIR -- touch ran
    """)

    assert_refused(guest, result, 1, "version 2")


def test_the_log_of_a_failed_load_is_shown_only_with_verbose(host):
    # Enough descriptors to begin, and too few for the maps and programs.
    brief, verbose = (host.run(f"prlimit --nofile=12 ktally -e cpu-clock {option} -d 10ms")
                      for option in ("", "-v"))

    assert_refused(host, brief, 1, "Too many open files")
    assert verbose.status == 1 and "libbpf:" in verbose.stderr
