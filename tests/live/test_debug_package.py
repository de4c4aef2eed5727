"""Debian's own -dbg package. It is 1 GB, so only `make debug-package` runs this."""
import json
import random
import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from harness import paths, source

pytestmark = pytest.mark.only("6.12")


@pytest.fixture
def package(machine_name):
    fetched = subprocess.run([paths.TESTS / "guest/fetch", "debug", machine_name], check=True,
                             stdout=subprocess.PIPE, text=True)
    return Path(fetched.stdout.strip())


def boot_with(boot, package):
    """Installs the package's files and depmod's index. Returns the guest and its KASLR base."""
    guest = boot(memory_mb=2048)
    (index,) = package.parent.glob("root/lib/modules/*/modules.dep")
    subprocess.run(["cp", "-a", package / "usr", index, guest.scratch], check=True)
    guest.run("""
        cp -a usr /
        mkdir -p /lib/modules/$(uname -r)
        cp modules.dep /lib/modules/$(uname -r)
        rm -r usr
        dd if=/proc/kallsyms of=$TMPDIR/kallsyms bs=64k; cp $TMPDIR/kallsyms .
    """, timeout=300).ok()
    return guest, int(re.search(r"^(\w+) T _stext$", guest.read("kallsyms"), re.MULTILINE)[1], 16)


def resolve(guest, words):
    result = guest.run(f"ktally resolve -f json {' '.join(words)}", timeout=300).ok()
    return [json.loads(line) for line in result.stdout.splitlines()]


def scatter(functions, count):
    """Padding and the trampolines of static calls have no source."""
    functions = [entry for entry in functions
                 if entry[3] and not entry[0].startswith(("__pfx_", "__SCT__"))]
    chooser = random.Random(1)
    return [(name, address, chooser.randrange(size)) for name, _, address, size in
            chooser.choices(functions, k=count)]


def test_the_kernel_agrees_with_llvm_symbolizer_in_two_boots(boot, package):
    (vmlinux,) = package.glob("usr/lib/debug/boot/vmlinux-*")
    functions = [entry for entry in source.functions(vmlinux)
                 if entry[1] in (".text", ".init.text")]
    addresses = [address + offset for _, address, offset in scatter(functions, 500)]
    expected = source.llvm_symbolizer(vmlinux, addresses)
    linked_at = min(address for _, section, address, _ in source.functions(vmlinux)
                    if section == ".text") & ~0x1fffff
    assert sum(map(bool, expected)) > 490

    for _ in range(2):
        guest, base = boot_with(boot, package)
        answers = resolve(guest, [hex(address - linked_at + base) for address in addresses])
        assert len(answers) == len(expected)
        assert [(ours, theirs) for ours, theirs in zip(answers, expected)
                if not source.agree(ours["lines"], theirs)] == []
        print(f"{len(answers)} addresses agree with _stext at {base:#x}")

    result = guest.run("ktally -e cpu-clock -L -f json -- kernel_spin 300", timeout=300)
    frames = [frame for row in result.report().rows for frame in row["key"]["stack"]]
    assert {frame["file"] for frame in frames if frame["function"] == "vfs_read"} == {
        "fs/read_write.c"}
    assert "warning: no lines" not in result.stderr


def test_a_module_of_the_kernel_agrees_with_addr2line(boot, package):
    (module,) = package.rglob("9pnet.ko")
    functions = source.functions(module)
    names = Counter(name for name, *_ in functions)
    places = scatter([entry for entry in functions if names[entry[0]] == 1
                      and entry[1] != ".init.text"], 500)
    guest, _ = boot_with(boot, package)

    answers = resolve(guest, [f"'9pnet`{name}+{offset:x}'" for name, _, offset in places])

    expected = [source.addr2line(module, name, offset) for name, _, offset in places]
    assert len(answers) == len(expected) and sum(map(bool, expected)) > 490
    table = source.line_table(module)
    disputes = [(place, ours["lines"], theirs) for place, ours, theirs in
                zip(places, answers, expected) if not source.agree(ours["lines"], theirs)]
    # Where a DWARF 5 sequence never sets its file, addr2line 2.40 gives file 0 instead of file 1.
    for (_, start, offset), ours, theirs in disputes:
        (function, _, line), *callers = theirs
        assert source.agree(ours, [(function, ours[0]["file"], line), *callers])
        assert {file for file, number, at in table if number == line
                and start <= at <= start + offset} == {Path(ours[0]["file"]).name}
    print(f"{len(answers)} addresses of 9pnet agree; readelf settled the file of {len(disputes)}")
