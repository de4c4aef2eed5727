"""ktally doctor, and ktally resolve where it needs no module."""
import json

import pytest


def checks(result):
    return {check["name"]: check for check in json.loads(result.stdout)["checks"]}


def test_doctor_reports_each_setting_as_it_is(machine):
    result = machine.run("""
        cat /proc/sys/kernel/perf_event_paranoid /proc/sys/kernel/kptr_restrict >settings
        ktally doctor -f json
    """).ok()

    found = checks(result)
    assert list(found) == ["privileges", "btf", "pmu", "perf_event_paranoid", "kptr_restrict",
                           "lockdown", "max_sample_rate", "kernel_debuginfo"]
    assert found["privileges"]["status"] == found["btf"]["status"] == "ok"
    assert machine.read("settings").split() == [
        found[name]["detail"].partition(":")[0]
        for name in ("perf_event_paranoid", "kptr_restrict")]
    assert all(check["fix"] for check in found.values() if check["status"] == "limited")


@pytest.mark.only("6.12")
def test_doctor_gives_the_fix_for_each_restriction_and_changes_none(guest):
    result = guest.run("""
        set_sysctl kernel.kptr_restrict 2
        set_sysctl kernel.perf_event_paranoid 3
        mount -t securityfs none /sys/kernel/security; at_exit "umount /sys/kernel/security"
        ktally doctor -f json >root
        setpriv --reuid 1000 ktally doctor -f json || echo $? >status
        sysctl -n kernel.kptr_restrict kernel.perf_event_paranoid >settings
    """).ok()

    root = {check["name"]: check for check in json.loads(guest.read("root"))["checks"]}
    assert "kernel.kptr_restrict=1" in root["kptr_restrict"]["fix"]
    assert (root["lockdown"]["detail"], root["perf_event_paranoid"]["status"]) == ("none", "ok")
    user = checks(result)
    assert user["privileges"]["status"] == user["perf_event_paranoid"]["status"] == "broken"
    assert guest.read("status") == "1\n" and guest.read("settings").split() == ["2", "3"]


@pytest.mark.parametrize("arguments, status, message", [
    ("doctor no-such.ko", 1, "no module named 'no_such' is loaded"),
    ("doctor a b", 2, "one module"),
    ("doctor -f folded", 2, "text, json"),
    ("resolve 'a b'", 2, "neither an address nor"),
    ("resolve 0x10", 1, "is in no function"),
    ("resolve vfs_read+ffffff", 1, "reaches offset"),
    ("resolve --kallsyms /dev/null 0x10", 1, "ADDRESS TYPE NAME"),
    ("-L --debuginfo absent -- touch ran", 1, "cannot find absent"),
])
def test_a_bad_request_is_refused_with_its_cause(host, arguments, status, message):
    result = host.run(f"ktally {arguments}")

    assert (result.status, result.stdout) == (status, "") and message in result.stderr
    assert not (host.scratch / "ran").exists()


def test_resolve_names_addresses_and_leaves_all_other_text_as_it_was(host):
    start = host.run("grep ' T vfs_read$' /proc/kallsyms").ok().stdout.split()[0]
    address = f"{int(start, 16) + 0x1c:x}"
    other = b"\xff\x00 plain\r\n" + b"x" * 200000 + b"\nno newline"
    (host.scratch / "in").write_bytes(f"[ 1.5] {address.upper()}\r\n".encode() + other)

    result = host.run(f"""
        ktally resolve <in >out
        ktally resolve {address} 0X{address.upper()} vfs_read+1C
    """).ok()

    assert [line.split()[0] for line in result.stdout.splitlines()] == 3 * ["vmlinux`vfs_read+0x1c"]
    first, rest = (host.scratch / "out").read_bytes().split(b"\r\n", 1)
    assert first.startswith(f"[ 1.5] {address.upper()}  vmlinux`vfs_read+0x1c".encode())
    assert rest == other
