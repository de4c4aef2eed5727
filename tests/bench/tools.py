"""The tools under comparison, how to run them, and how to print what was measured."""
import contextlib
import functools
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import IO, Any

HERE = Path(__file__).parent
BUILD = Path(os.environ.get("KTALLY_BUILD", HERE.parent.parent / "build"))
KTALLY = str(BUILD / "ktally")
SCRATCH = tempfile.TemporaryDirectory(prefix="ktally-bench-")
PERF_DATA = f"{SCRATCH.name}/perf.data"
PEERS = ("profile", "bpftrace", "perf")
SETTLE_SECONDS = 2  # enough for the slowest tool to attach

Command = list[str]


@functools.cache
def peer(name: str) -> str:
    folder = subprocess.run([HERE / "fetch-peers"], check=True, stdout=subprocess.PIPE, text=True)
    return f"{folder.stdout.strip()}/{name}"


def perf_record(rate: int) -> Command:
    """No build ids, no BPF events and no walk of /proc: its fastest."""
    return ["perf", "record", "-q", "-B", "-N", "--no-bpf-event", "-e", "cpu-clock", "-F",
            str(rate), "-g", "-o", PERF_DATA]


PERF_REPORT = ["perf", "report", "-i", PERF_DATA, "--stdio", "--no-children", "--no-inline",
               "--sort", "sym", "-g", "folded,0,caller"]


def samplers(rate: int, seconds: int) -> dict[str, Command]:
    """Each counts the whole system's kernel stacks. perf's report is a second command."""
    return {
        "ktally": [KTALLY, "-q", "-e", "cpu-clock", "-F", str(rate), "-d", str(seconds),
                   "--top", "0"],
        "floor": [str(BUILD / "bench/floor"), str(rate), str(seconds)],
        "profile": [peer("profile-libbpf"), "-K", "-F", str(rate), str(seconds)],
        "bpftrace": [peer("bpftrace"), "-q", "-e", f"profile:hz:{rate} {{ @[kstack] = count(); }}"
                     f" interval:s:{seconds} {{ exit(); }}"],
        "perf": [*perf_record(rate), "-a", "--synth=no", "--kernel-callchains", "--", "sleep",
                 str(seconds)],
    }


def output_of(command: Command, **options: Any) -> str:
    run = subprocess.run(command, capture_output=True, text=True, errors="replace", **options)
    if run.returncode:
        sys.exit(f"{' '.join(command)} failed: {run.stderr}")
    return str(run.stdout)


def cost_of(*commands: Command) -> tuple[float, float]:
    """The seconds that they take one after another, and their greatest peak memory in MiB."""
    report = Path(SCRATCH.name) / "time"
    start, peak = time.perf_counter(), 0
    for command in commands:
        output_of(["/usr/bin/time", "-f", "%M", "-o", str(report), *command])
        peak = max(peak, int(report.read_text()))
    return time.perf_counter() - start, peak / 1024


@contextlib.contextmanager
def running(command: Command, stdout: IO[str] | int = subprocess.DEVNULL,
            **options: Any) -> Iterator["subprocess.Popen[bytes]"]:
    process = subprocess.Popen(command, stdout=stdout, stderr=subprocess.DEVNULL,
                               start_new_session=True, **options)
    try:
        yield process
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@contextlib.contextmanager
def busy_cpus() -> Iterator[None]:
    """dd on every CPU, so that every sample has a stack to take."""
    with contextlib.ExitStack() as stack:
        for cpu in os.sched_getaffinity(0):
            stack.enter_context(running(["taskset", "-c", str(cpu), "dd", "if=/dev/zero",
                                         "of=/dev/null", "bs=256k"]))
        yield


def take_turns(rounds: int, names: Mapping[str, Any],
               measure: Callable[[str], float]) -> dict[str, list[float]]:
    """Round by round, so that a change in the machine's load falls on all alike."""
    results: dict[str, list[float]] = {name: [] for name in names}
    for _ in range(rounds):
        for name in names:
            results[name].append(measure(name))
    return results


def show(title: str, unit: str, results: Mapping[str, list[float]]) -> dict[str, float]:
    """Prints medians with their quartiles, and returns the medians."""
    print(f"\n{title}")
    for name, values in results.items():
        spread = ""
        if len(values) > 1:
            low, _, high = statistics.quantiles(values, method="inclusive")
            spread = f"  ({low:.4g} to {high:.4g}, {len(values)} runs)"
        print(f"  {name:22} {statistics.median(values):10.4g} {unit}{spread}", flush=True)
    return {name: statistics.median(values) for name, values in results.items()}


def judge(what: str, value: float, limit: float) -> None:
    print(f"  {what}: {value:.3g}, target at most {limit:.3g}: "
          f"{'met' if value <= limit else 'MISSED'}", flush=True)


def best_peer(medians: Mapping[str, float]) -> float:
    return min(medians[name] for name in PEERS if name in medians)
