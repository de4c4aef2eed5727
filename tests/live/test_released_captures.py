"""The captures in tests/captures, against what the release that wrote them printed."""
import json
import re

import pytest

from harness import paths

FOLDER = paths.TESTS / "captures/version1"
NAMES = sorted(file.stem for file in FOLDER.glob("*.ktally"))
# These two were recorded so as to deserve a warning.
WARNINGS = {"losses": ["187 samples lost"], "line": ["no lines for spin", "no lines for vmlinux"]}


def objects(text):
    return [json.loads(line) for line in text.splitlines()]


def released(name):
    reports = objects((FOLDER / f"{name}.json").read_text())
    # 0.1.0 showed the calls that have no latency, such as the first execve, as a bucket at 0.
    for row in (row for report in reports for row in report["rows"]):
        if row.get("histogram") and row["histogram"][0]["from_ns"] == 0:
            row["untimed"] = row["histogram"].pop(0)["calls"]
    return reports


def without_additions(new, old):
    """A later release may add members to an object, but no rows and no keys."""
    if isinstance(new, dict) and isinstance(old, dict):
        assert list(new.get("key") or ()) == list(old.get("key") or ())
        return {name: without_additions(new[name], old[name]) for name in new if name in old}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return list(map(without_additions, new, old))
    return new


def test_every_capture_opens_whole_in_every_format(host):
    formats = re.search(r"The formats are (.*)\.", host.run("ktally -f x").stderr)[1].split(", ")
    assert len(formats) >= 11 and len(NAMES) >= 36

    for name in NAMES:
        for format in formats:
            result = host.run(f"ktally report -q {FOLDER}/{name}.ktally -f {format} >{format}").ok()
            assert (host.scratch / format).stat().st_size > 0
            for line, warning in zip(sorted(result.stderr.splitlines()), WARNINGS.get(name, []),
                                     strict=True):
                assert warning in line

        old = released(name)
        assert without_additions(objects(host.read("json")), old) == old, name
        rewritten = host.run("ktally report ktally -f json").ok().stdout
        assert without_additions(objects(rewritten), old) == old, name


SYSCALLS_SCREEN = r"real .* user .* system .*\n\n +(execname +)?syscall +calls +errors +on CPU"
SCREENS = {
    "mod": [r"mod +samples +share", r"spin +29 +93.5%"],
    "losses": [r"\[lost\]\n +187 "],
    "lines-module-2": [r"spin`spin_mix spin.c:30 \[inlined\]\n +spin`spin_leaf\+0x17 spin.c:37"],
    "lines-user-1": [r"call_chain`spin\+0x\w+ call_chain.c:27"],
    "off-cpu-1": [r"\n +sleeping\n", r"\n +10\d ms "],
    "off-cpu-state": [r"state +func +time +share", r"sleeping +vmlinux`do_nanosleep +100 ms"],
    "syscalls-1": [SYSCALLS_SCREEN, r"chdir +400 +300 +ENOENT"],
    "syscalls-execname": [SYSCALLS_SCREEN, r"dd +write +200 "],
    "syscalls-intervals": [rf"(?s)(Z  {SYSCALLS_SCREEN}.*){{3}}"],
    "syscalls-read": [SYSCALLS_SCREEN, "read: latency", "read: hottest kernel stacks",
                      r"read: called from\n.* 348 calls"],
    "d-functions": [r"@total: .*\n\n +execname +sum +share\n +dd +13000 ",
                    r"@least: .*\n\n +min +\n +712\n", r"@most: .*\n\n +max +\n +4096\n",
                    r"@mean: .*\n\n +pid +avg +\n +\d+ +3250\n", r"-1 +text +-13000 "],
    "d-histograms-1": [r"(?s)@powers: .* 512 \|@+ +1 .*@steps: .* >= 4000 \|@+ +3 "],
    "d-named-syscalls": [r"\A\n +syscall +count +share\n", r"chdir +400 +61.0%"],
}


@pytest.mark.parametrize("name", SCREENS)
def test_a_capture_is_still_shown_as_its_kind(host, name):
    text = host.run(f"ktally report {FOLDER}/{name}.ktally").ok().stdout

    for pattern in SCREENS[name]:
        assert re.search(pattern, text), pattern


@pytest.mark.parametrize("name", [name.removesuffix("-1") for name in NAMES
                                  if name.endswith("-1") and "histograms" not in name])
def test_a_pair_can_be_compared(host, name):
    result = host.run(f"ktally diff -f json {FOLDER}/{name}-1.ktally {FOLDER}/{name}-2.ktally").ok()

    for side, number in (("old", 1), ("new", 2)):
        assert ([diff[side]["samples"] for diff in objects(result.stdout)]
                == [report["samples"] for report in released(f"{name}-{number}")])
