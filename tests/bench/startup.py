"""startup.py KTALLY FLOOR: times `ktally -- true` against a bare libbpf load and attach.

The two take turns, so that a change in the machine's load falls on both.
"""
import statistics
import subprocess
import sys
import time

WARM_UP_ROUNDS = 3
ROUNDS = 41
TARGET_RATIO = 2


def milliseconds(command: list[str]) -> float:
    start = time.perf_counter()
    run = subprocess.run(command, capture_output=True, text=True)
    elapsed = time.perf_counter() - start
    if run.returncode:
        sys.exit(f"{' '.join(command)} failed: {run.stderr}")
    return elapsed * 1000


def describe(name: str, times: tuple[float, ...]) -> float:
    low, median, high = statistics.quantiles(times)
    print(f"{name:24} {median:6.1f} ms  (quartiles {low:.1f} to {high:.1f}, {len(times)} runs)")
    return median


def main(ktally: str, floor: str) -> None:
    rounds = [(milliseconds([floor]), milliseconds([ktally, "--", "true"]))
              for _ in range(WARM_UP_ROUNDS + ROUNDS)]
    floor_times, ktally_times = zip(*rounds[WARM_UP_ROUNDS:])
    ratio = describe("ktally -- true", ktally_times) / describe("load and attach", floor_times)
    print(f"{'ratio of medians':24} {ratio:6.2f}     (target: at most {TARGET_RATIO})")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(sys.argv[1], sys.argv[2])
