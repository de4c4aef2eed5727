"""Reports and merges of large captures: against an earlier ktally, against peers, and by size.

The earlier one is built from the revision in KTALLY_BASELINE, or else from the first release.
"""
import os
import random
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

import tools
from tools import KTALLY, Command, judge, show, take_turns

RELEASE = "9225c61"
ROUNDS = 3
DEPTH = 16
FUNCTIONS = [f"function_{number}" for number in range(20_000)]
REPORT = [KTALLY, "report", "-q"]
# Ten is linear and a hundred is quadratic. Sorting and cache misses add a little.
GROWTH = 20


def _build_baseline() -> str:
    git = ["git", "-C", str(tools.HERE.parent.parent)]
    revision = os.environ.get("KTALLY_BASELINE") or RELEASE
    commit = tools.output_of([*git, "rev-parse", "--verify", f"{revision}^{{commit}}"]).strip()
    folder = tools.BUILD / "bench" / commit
    if not (folder / "build/ktally").exists():
        folder.mkdir(parents=True, exist_ok=True)
        tools.output_of([*git, "archive", "-o", str(folder.resolve() / "source.tar"), commit])
        tools.output_of(["tar", "-xf", "source.tar"], cwd=folder)
        tools.output_of(["make", "BUILD=build"], cwd=folder)
    return str(folder / "build/ktally")


def _make_capture(stacks: int, seed: int) -> str:
    """No two stacks are the same, in one file or in two."""
    path = f"{tools.SCRATCH.name}/{stacks}-{seed}.ktally"
    chance = random.Random(seed)
    lines = (f"{';'.join(chance.choices(FUNCTIONS, k=DEPTH))} {chance.randint(1, 99)}\n"
             for _ in range(stacks))
    tools.output_of([*REPORT, "-o", path], input="".join(lines))
    return path


def _cpu_seconds(command: Command) -> float:
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{' '.join(command[:5])} failed")
    return float(usage.ru_utime + usage.ru_stime)


def _times(title: str, commands: Mapping[str, Command], rounds: int = ROUNDS) -> dict[str, float]:
    return show(f"CPU time for {title}", "s",
                take_turns(rounds, commands, lambda name: _cpu_seconds(commands[name])))


def _compare(title: str, baseline: str, small: Command, large: Command,
             limit: float | None = None) -> None:
    commands = {"ktally": [*REPORT, *large], "a tenth of the input": [*REPORT, *small],
                "baseline": [baseline, *REPORT[1:], *large]}
    medians = _times(title, commands)
    if limit:
        judge("of the baseline", medians["ktally"] / medians["baseline"], limit)
    judge("growth", medians["ktally"] / medians["a tenth of the input"], GROWTH)


def _against_pprof(capture: str) -> None:
    """pprof's -top is by function, so that is what ktally gives too. One round: pprof is slow."""
    exported = str(Path(capture).with_suffix(".pb.gz"))
    tools.output_of([*REPORT, capture, "-o", exported])
    medians = _times("the top functions of a million stacks", {
        "ktally": [*REPORT, "--by", "func", capture],
        "pprof": ["go", "tool", "pprof", "-top", "-symbolize=none", exported]}, rounds=1)
    judge("of pprof", medians["ktally"] / medians["pprof"], 1)


def _against_inferno(capture: str) -> None:
    """Both draw the same folded stacks."""
    if not shutil.which("inferno-flamegraph"):
        print("\ninferno is left out: Debian has no package, and inferno-flamegraph is not on PATH")
        return
    folded = str(Path(capture).with_suffix(".folded"))
    tools.output_of([*REPORT, capture, "-f", "folded", "-o", folded])
    medians = _times("a flame graph of a million folded stacks", {
        "ktally": [*REPORT, "-f", "svg", folded], "inferno": ["inferno-flamegraph", folded]})
    judge("of inferno", medians["ktally"] / medians["inferno"], 1)


def captures() -> None:
    baseline = _build_baseline()
    small, large = ([_make_capture(stacks, seed) for seed in (1, 2)]
                    for stacks in (100_000, 1_000_000))
    files = [_make_capture(1000, seed) for seed in range(1000)]
    by_function, merge = ["--by", "func"], ["-f", "ktally"]

    _compare("a report of a million stacks", baseline, small[:1], large[:1], 1 / 4)
    _compare("the same, by function", baseline, by_function + small[:1], by_function + large[:1])
    _compare("a merge of two such files", baseline, merge + small, merge + large)
    _compare("a merge of 1,000 files", baseline, merge + files[:100], merge + files, 1 / 5)
    _against_pprof(large[0])
    _against_inferno(large[0])
