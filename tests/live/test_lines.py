"""Source lines for the test module: exact, or absent with the reason."""
import json
import re
import shutil
import subprocess

import pytest

from harness import source
from harness.report import parse_folded, parse_json

SPIN = "dd if=/dev/spin of=/dev/null bs=200 count=1 status=none"
CHAIN = [("spin_mix", "HOT"), ("spin_leaf", "CALL spin_mix"), ("spin_outer", "CALL spin_leaf"),
         ("spin_read", "CALL spin_outer")]

# Each leaves the file to be found, starting in the build folder.
INSTALLATIONS = {
    "build folder": "",
    "symlink": "ln -s $PWD/spin.ko $modules/extra; cd /",
    "compressed": "cp packed $modules/updates/dkms/spin.ko.xz; cd /; "
                  "echo updates/dkms/spin.ko.xz: >$modules/modules.dep",
    "stripped": "cp stripped $modules/extra/spin.ko; mkdir -p /usr/lib/debug$modules/extra; "
                "cp spin.dbg /usr/lib/debug$modules/extra; cd /",
}


def line_of(modules, mark):
    lines = (modules / "spin.c").read_text().splitlines()
    (number,) = (index for index, line in enumerate(lines, 1) if f"/* {mark} */" in line)
    return number


def messages_about_spin(result):
    return [line for line in result.stderr.splitlines() if "spin" in line]


def check_against_addr2line(report, module):
    """Every frame of the module, hot or not. Returns how many addresses that was."""
    chains = {}
    for stack in (row["key"]["stack"] for row in report.rows):
        chain = []
        for depth, frame in enumerate(stack):
            chain.append(frame)
            if frame.get("inlined"):
                continue
            below = stack[depth - len(chain)]["function"] if depth >= len(chain) else None
            is_return = below is not None and not below.startswith("asm_")
            if frame["module"] == "spin":
                chains[frame["function"], frame["offset"] - is_return] = chain
            chain = []
    for (function, offset), chain in chains.items():
        assert source.agree(chain, source.addr2line(module, function, offset)), chain
    return len(chains)


def hottest_places(report):
    return [(frame["function"], frame["file"], frame["line"], frame.get("inlined", False))
            for frame in report.rows[0]["key"]["stack"]]


def assert_exact(report, modules):
    assert hottest_places(report)[:4] == [
        (function, "spin.c", line_of(modules, mark), function == "spin_mix")
        for function, mark in CHAIN]
    assert check_against_addr2line(report, modules / "spin.ko") >= 3


@pytest.mark.parametrize("installation", INSTALLATIONS)
def test_the_hot_line_and_its_callers_are_exact(guest, modules, installation):
    subprocess.run("xz -0 <spin.ko >packed; objcopy --only-keep-debug spin.ko spin.dbg; "
                   "objcopy -g --add-gnu-debuglink=spin.dbg spin.ko stripped",
                   shell=True, check=True, cwd=guest.scratch)
    result = guest.run(f"""
        insmod {"stripped" if installation == "stripped" else "spin.ko"}
        at_exit "rmmod spin; rm -rf /lib/modules /usr/lib/debug"
        modules=/lib/modules/$(uname -r)
        mkdir -p $modules/extra $modules/updates/dkms
        {INSTALLATIONS[installation]}
        ktally -e cpu-clock -L -f json -- {SPIN}
    """)

    assert_exact(result.report(), modules)
    assert not messages_about_spin(result)


def test_init_code_has_its_lines_after_the_module_has_gone(guest, modules):
    report = guest.profile("-e cpu-clock -L -- sh -c 'insmod spin.ko init_ms=500; rmmod spin'")

    report.members["rows"] = [row for row in report.rows
                              if row["key"]["stack"][0]["module"] == "spin"]
    inlined, init = hottest_places(report)[:2]
    assert inlined == ("spin_mix", "spin.c", line_of(modules, "HOT"), True)
    assert init[1:] == ("spin.c", line_of(modules, "INIT"), False)
    assert check_against_addr2line(report, modules / "spin.ko")


def test_a_line_is_one_row_and_each_reason_is_given_once(guest, modules):
    result = guest.run(f"""
        load_module spin.ko
        ktally -e cpu-clock --by line -i 100ms -o out.json -o out.folded -- sh -c '{SPIN}; {SPIN}'
    """).ok()

    hot = line_of(modules, "HOT")
    report = max(parse_json(guest.read("out.json")), key=lambda report: max(
        [row["count"] for row in report.rows], default=0))
    assert report.rows[0]["key"]["line"] == {
        "address": None, "module": "spin", "function": "spin_mix", "offset": None,
        "file": "spin.c", "line": hot}
    assert re.search(rf"^spin\.c:{hot} \d+$", guest.read("out.folded"), re.MULTILINE)
    assert result.stderr.count("no lines for vmlinux") == 1


@pytest.mark.only("6.1", "6.12")
def test_lines_need_no_addresses(guest, modules):
    report = guest.run(f"""
        load_module spin.ko
        set_sysctl kernel.kptr_restrict 2
        ktally -e cpu-clock -L -f json -- {SPIN}
    """).report()

    assert_exact(report, modules)
    assert {frame["address"] for row in report.rows for frame in row["key"]["stack"]} == {None}


def test_a_module_rebuilt_after_loading_gets_no_lines_and_both_build_ids(guest, modules):
    shutil.copy(modules / "rebuilt/spin.ko", guest.scratch / "rebuilt")
    result = guest.run(f"""
        load_module spin.ko
        cp rebuilt spin.ko
        ktally -e cpu-clock --by line -f folded -- {SPIN}
        ktally doctor spin -f json >doctor || echo $? >status
    """)

    folded = parse_folded(result.ok().stdout)
    assert max(folded, key=folded.get) == "spin`spin_leaf" and "spin.c" not in result.stdout
    (message,) = messages_about_spin(result)
    assert "build id differs" in message and "reload" in message
    for file in (modules / "spin.ko", modules / "rebuilt/spin.ko"):
        notes = subprocess.run(["readelf", "-n", file], capture_output=True, text=True).stdout
        assert re.search(r"Build ID: (\w+)", notes)[1] in message

    tried = json.loads(guest.read("doctor"))["tried"]
    assert {"./spin.ko": "build id differs"} == {
        attempt["path"]: attempt["outcome"] for attempt in tried if attempt["outcome"] != "absent"}
    assert guest.read("status") == "1\n"


@pytest.mark.only("6.12")
def test_a_truncated_file_does_not_cost_the_profile(guest, modules):
    result = guest.run(f"""
        load_module spin.ko
        truncate -s 20000 spin.ko
        ktally -e cpu-clock -L -f json -- {SPIN}
    """)

    assert hottest_places(result.report())[0] == ("spin_leaf", None, None, False)
    (message,) = messages_about_spin(result)
    assert "truncated" in message


def test_resolve_adds_the_line_of_each_call_to_a_pasted_trace(guest, modules):
    report = guest.run(f"""
        load_module spin.ko
        dd if=/proc/kallsyms of=$TMPDIR/all bs=64k; cp $TMPDIR/all kallsyms
        ktally -e cpu-clock -f json -- {SPIN}
    """).report()
    leaf, outer = report.rows[0]["key"]["stack"][:2]
    start = int(leaf["address"], 16) - leaf["offset"]
    starts = (int(line.split()[0], 16) for line in guest.read("kallsyms").splitlines())
    size = min(address for address in starts if address > start) - start
    named = f"[ 1.5] RIP: 0010:spin_leaf+{leaf['offset']:#x}/{size:#x} [spin]"
    bare = f"[ 1.6]  [<{outer['address'][2:].upper()}>]"
    (guest.scratch / "trace").write_bytes(f"{named}\r\n{bare}\r\n".encode())

    elsewhere = guest.run("ktally resolve --kallsyms kallsyms --debuginfo spin.ko <trace").ok()
    here = guest.run("load_module spin.ko; head -n 1 trace | ktally resolve").ok()

    hot, mix, call = (line_of(modules, mark) for _, mark in CHAIN[:3])
    assert here.stdout == f"{named}  spin.c:{hot} (spin_mix) < spin.c:{mix}\r\n"
    assert elsewhere.stdout == (
        f"{here.stdout}{bare}  spin`spin_outer+{outer['offset']:#x} spin.c:{call}\r\n")
