"""A program for each way of naming user frames. Each makes a known number of page faults."""
import contextlib
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from .machine import Machine
from .report import Report, functions

PAGES = 50
OPTIONS = "-e page-faults --by ustack,region,data"
# The functions on the stack of each program's faults. MiniDebugInfo alone has call_generated.
NAMES = ("main.touch", "python_touch", "generated_touch", "call_generated")
PROGRAMS = 3

GO = f"""package main

import "syscall"

//go:noinline
func touch(memory []byte, size int) {{
    for i := 0; i < len(memory); i += size {{
        memory[i] = 1
    }}
}}

func main() {{
    size := syscall.Getpagesize()
    memory, _ := syscall.Mmap(-1, 0, {PAGES}*size, syscall.PROT_WRITE,
        syscall.MAP_SHARED|syscall.MAP_ANON)
    touch(memory, size)
}}
"""

PYTHON = f"""import mmap

def python_touch(memory):
    for offset in range(0, len(memory), mmap.PAGESIZE):
        memory[offset] = 1

python_touch(mmap.mmap(-1, {PAGES} * mmap.PAGESIZE))
"""


@contextlib.contextmanager
def built(host: Machine) -> Iterator[Path]:
    """Gives a folder, whose script `all` runs each program once. Its perf maps go at the end."""
    folder = host.scratch
    (folder / "app.go").write_text(GO)
    (folder / "app.py").write_text(PYTHON)
    (folder / "maps").touch()
    (folder / "all").write_text(f"""#!/bin/sh
        cd "${{0%/*}}"
        {{ /usr/bin/python3 -IS app.py; ./app; }} | ./mini {PAGES} >>{folder}/maps
    """)
    host.run(f"""
        chmod +x all
        GOCACHE={host.shared}/go CGO_ENABLED=0 go build -ldflags '-s -w' app.go
        cp $(command -v generated) mini
        objcopy --only-keep-debug mini names; objcopy -S -K call_generated -K main names
        xz -0 names; objcopy -S --add-section .gnu_debugdata=names.xz mini
    """, timeout=120).ok()
    host.new_scratch()
    try:
        yield folder
    finally:
        for path in (folder / "maps").read_text().split():
            Path(path).unlink(missing_ok=True)


def faults(reports: Iterable[Report]) -> Counter[str]:
    """The programs' known faults: "all" of them, and those with each of NAMES on the stack."""
    counts: Counter[str] = Counter()
    for row in (row for report in reports for row in report.rows):
        if row["key"]["region"] == "/dev/zero":
            for name in {"all", *NAMES} & {"all", *functions(row["key"]["ustack"])}:
                counts[name] += row["count"]
    return counts
