"""captures.py KTALLY: checks that reporting and merging take linear time.

Each job runs on some input and on ten times as much. The time is the least CPU time of a few runs.
"""
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

ROUNDS = 3
DEPTH = 16
FUNCTIONS = 20_000
STACKS_IN_A_FILE = 1000
# Ten is linear and a hundred is quadratic. Sorting and cache misses add a little.
TARGET_RATIO = 20


def make_capture(ktally: str, path: Path, stacks: int, seed: int) -> str:
    """No two stacks are the same, in one file or in two."""
    names = [f"function_{number}" for number in range(FUNCTIONS)]
    chance = random.Random(seed)
    lines = (f"{';'.join(chance.choices(names, k=DEPTH))} {chance.randint(1, 99)}\n"
             for _ in range(stacks))
    subprocess.run([ktally, "report", "-q", "-o", path], input="".join(lines), text=True,
                   check=True)
    return str(path)


def cpu_seconds(command: list[str]) -> float:
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(command[:5])} failed")
    return float(usage.ru_utime + usage.ru_stime)


def compare(name: str, command: list[str], small: list[str], large: list[str]) -> None:
    rounds = [(cpu_seconds(command + small), cpu_seconds(command + large)) for _ in range(ROUNDS)]
    short, long = (min(runs) for runs in zip(*rounds))
    print(f"{name:40} {short:6.2f} s {long:6.2f} s   ratio {long / short:4.1f}"
          f"  (target: at most {TARGET_RATIO})", flush=True)


def main(ktally: str, folder: Path) -> None:
    report = [ktally, "report", "-q"]
    small, large = ([make_capture(ktally, folder / f"{stacks}-{seed}.ktally", stacks, seed)
                     for seed in (1, 2)] for stacks in (100_000, 1_000_000))
    compare("report, 100,000 and 1,000,000 stacks", report, small[:1], large[:1])
    compare("the same, by function", [*report, "--by", "func"], small[:1], large[:1])
    compare("merge of two such files", [*report, "-f", "ktally"], small, large)
    files = [make_capture(ktally, folder / f"{seed}.ktally", STACKS_IN_A_FILE, seed)
             for seed in range(1000)]
    compare("merge of 100 and 1,000 files", [*report, "-f", "ktally"], files[:100], files)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory(prefix="ktally-bench-") as scratch:
        main(sys.argv[1], Path(scratch))
