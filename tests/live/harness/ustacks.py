"""User stacks in reports, and what eu-stack makes of the same threads."""
import functools
import re
import subprocess
from collections import Counter
from pathlib import Path
from typing import Any

from . import paths
from .report import Report, functions

Stack = list[dict[str, Any]]

ENTRIES = {"_start", "_dl_start_user", "clone", "clone3", "__clone3", "runtime.goexit"}
START_UP = ENTRIES | {"__libc_start_main", "__libc_start_call_main", "start_thread"}


@functools.cache
def fetched(script: str, *arguments: str) -> Path:
    run = subprocess.run([paths.TESTS / "live" / script, *arguments], check=True,
                         stdout=subprocess.PIPE, text=True)
    return Path(run.stdout.strip())


def is_whole(stack: Stack) -> bool:
    """A stripped program's _start has no name, but nothing else calls __libc_start_main."""
    names = functions(stack)
    return "[cut]" not in names and (names[-1] in ENTRIES or "__libc_start_main" in names[-2:-1])


def whole_share(rows: list[tuple[Stack, int]]) -> float:
    """Of the amounts that have a user stack: a task that is exiting has none."""
    total = sum(amount for stack, amount in rows if stack)
    assert total, "there are no user stacks"
    return sum(amount for stack, amount in rows if stack and is_whole(stack)) / total


def path_of(stack: Stack) -> str:
    """As "main;outer;inner", with ? for a frame without a name. Start-up code is left off."""
    names = [name or "?" for name in reversed(functions(stack))]
    start = max((i + 1 for i, name in enumerate(names) if name in START_UP), default=0)
    return ";".join(names[start:])


def stacks(report: Report, **wanted: Any) -> Counter[str]:
    """Samples by path, of the rows whose other keys are as wanted."""
    counts: Counter[str] = Counter()
    for row in report.rows:
        if all(row["key"][key] == value for key, value in wanted.items()):
            counts[path_of(row["key"]["ustack"])] += row["count"]
    return counts


def hottest(report: Report, **wanted: Any) -> str:
    return stacks(report, **wanted).most_common(1)[0][0]


def oracle_stacks(listing: str) -> dict[int, list[tuple[str, int]]]:
    """From `eu-stack -b -m`: each thread's frames, as modules and offsets from where they begin."""
    threads = {}
    for tid, body in re.findall(r"^TID (\d+):\n((?:[# ].*\n)*)", listing, re.MULTILINE):
        frames = re.findall(r"^#\d+ +0x(\w+) .*- (.*)\n +\[\w+\]@0x(\w+)\+", body, re.MULTILINE)
        threads[int(tid)] = [(Path(module).name, int(pc, 16) - int(base, 16))
                             for pc, module, base in frames]
    return threads
