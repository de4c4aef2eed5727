"""Captures from a guest without debug files, annotated here by an ordinary user."""
import os
import re
import shutil
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import pytest

from harness import paths, source

NOBODY = 65534


@pytest.fixture
def laptop():
    """A folder of an ordinary user's, and a way to run ktally there as that user."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        user = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}

        def ktally(*arguments):
            if user:
                subprocess.run(["chown", "-R", str(NOBODY), folder], check=True)
            return subprocess.run(["./ktally", *arguments], cwd=folder, check=True, text=True,
                                  stdout=subprocess.PIPE, **user).stdout

        shutil.copy(paths.KTALLY, folder)
        yield folder, ktally


def objdump(module, function):
    """The mnemonic at each offset, and the symbols that the relocations name."""
    ((start, size),) = (entry[2:] for entry in source.functions(module) if entry[0] == function)
    text = subprocess.run(["objdump", "-r", "--no-show-raw-insn", f"--disassemble={function}",
                           module], check=True, stdout=subprocess.PIPE, text=True).stdout
    return ({int(address, 16) - start: mnemonic
             for address, mnemonic in re.findall(r"^ +(\w+):\t(\w+)", text, re.MULTILINE)},
            {name for address, name in re.findall(r"(\w+): R_X86_64_PLT32\t(\w+)", text)
             if 0 <= int(address, 16) - start < size})


def test_the_hot_line_and_instruction_come_first(guest, modules, laptop):
    folder, ktally = laptop
    report = guest.run("""
        mv spin.ko $TMPDIR
        load_module $TMPDIR/spin.ko
        rm $TMPDIR/spin.ko ./*.ko
        ktally -o spin.ktally -o live.json -- dd if=/dev/spin of=/dev/null bs=400 count=1
        chmod a+r spin.ktally
        cat live.json
    """).report()
    offsets = Counter()
    for row in report.rows:
        if row["key"]["stack"][0]["function"] == "spin_leaf":
            offsets[row["key"]["stack"][0]["offset"]] += row["weight"]
    hot = min(offsets, key=lambda offset: (-offsets[offset], offset))
    share = f"{100 * offsets[hot] / sum(offsets.values()):.1f}%"
    shutil.copy(guest.scratch / "spin.ktally", folder)

    text = ktally("annotate", "spin.ktally", "--top", "1")
    assert re.search(r"^spin`spin_leaf .*\n  ! no code: no debug file was found", text, re.M)
    assert re.search(rf"Hottest instructions\n +{share}  \+{hot:#x}\n", text)

    for name, place in (("spin.ko", "debug"), ("spin.c", "tree")):
        (folder / place).mkdir()
        shutil.copy2(modules / name, folder / place)
    found = ("annotate", "spin.ktally", "--debuginfo", "debug", "--source-dir", "tree")
    text = ktally(*found)
    print(text)
    _, _, line = source.addr2line(modules / "spin.ko", "spin_leaf", hot)[0]
    mnemonics, _ = objdump(modules / "spin.ko", "spin_leaf")
    assert re.match(rf".*\n\nspin`spin_leaf .*\n\n  Hottest lines\n"
                    rf" +(9\d|100)\.\d%  spin.c:{line} \[spin_mix\]  do .* /\* HOT \*/\n", text)
    first = re.search(r"Hottest instructions\n +(\S+)  \+(\S+) +(\w+)", text)
    assert first.groups()[:2] == (share, hex(hot)) and first[3].startswith(mnemonics[hot])

    listing = ktally(*found, "spin_leaf", "--unfold").split("line   instr")[1]
    mnemonics, callees = objdump(modules / "spin.ko", "spin_leaf")
    assert [int(offset, 16) for offset in re.findall(r"^.{18}\+(\w+)", listing, re.M)] == list(
        mnemonics)
    assert "__fentry__" in callees
    assert all(re.search(rf"(callq|jmp) +{name}$", listing, re.M) for name in callees)


@pytest.mark.only("6.1")
def test_without_capstone_there_are_still_lines(guest, modules):
    text = guest.run("""
        load_module spin.ko
        ktally -o spin.ktally -- dd if=/dev/spin of=/dev/null bs=100 count=1
        ktally annotate spin.ktally spin_mix
    """).ok().stdout
    assert re.search(r"! no code: libcapstone.*; install Capstone", text)
    assert re.search(r"%  spin.c:\d+ \[spin_mix\]", text)


def test_user_code_is_annotated_too(host):
    text = host.run(f"""
        ktally -e cpu-clock --by stack,ustack -o user.ktally -- user_spin 100
        ktally annotate - --top 1 --source-dir {paths.TESTS.parent} <user.ktally
    """).ok().stdout
    assert re.search(r"^user_spin`\w+ .*\n\n  Hottest lines\n.*%  \S+:\d+ .*\w", text, re.M)
    assert re.search(r"Hottest instructions\n.*%  \+0x\w+ +[a-z]", text)


@pytest.mark.parametrize("arguments, status, message", [
    ("", 2, "needs a capture"),
    ("stack.ktally one two", 2, "at most one function"),
    ("absent.ktally", 1, "No such file"),
    ("func.ktally", 1, "--by addr"),
    ("stack.folded", 1, "--by addr"),
    ("stack.ktally no_such_function", 1, "no sample was in 'no_such_function'"),
    ("stack.ktally --source-dir absent", 1, "cannot look for source in absent"),
])
def test_what_cannot_be_annotated_is_explained(host, arguments, status, message):
    result = host.run(f"""
        ktally -q -e page-faults:k -o stack.ktally -o stack.folded -- sh -c :
        ktally report -q stack.ktally --by func -o func.ktally
        ktally annotate {arguments}
    """)
    assert (result.status, result.stdout) == (status, "") and message in result.stderr
