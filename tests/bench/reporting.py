"""From the end of sampling to the end of the report, and from addresses to lines."""
import os
import random
import signal
import subprocess
import time
from pathlib import Path

import tools
from tools import KTALLY, Command, judge, show, take_turns

RATE = 9999
SPIN_US = 110  # a little over the period, so that every path is sampled


def _stack_counters(pid: int, paths: int) -> dict[str, Command]:
    """The peers get room for every stack, which they lack by default."""
    script = (f"config = {{ max_map_keys = {2 * paths} }} "
              f"profile:hz:{RATE} /pid == {pid}/ {{ @[ustack] = count(); }}")
    return {
        "ktally": [KTALLY, "-q", "-e", "cpu-clock", "-F", str(RATE), "-p", str(pid), "--by",
                   "ustack", "--top", "0"],
        "profile": [tools.peer("profile-libbpf"), "-U", "-F", str(RATE), "-p", str(pid),
                    "--stack-storage-size", str(4 * paths)],
        "bpftrace": [tools.peer("bpftrace"), "-q", "-e", script],
        "perf": [*tools.perf_record(RATE), "-p", str(pid)],
    }


def interrupt_to_end(name: str, paths: int) -> tuple[float, int]:
    """The milliseconds from SIGINT to the end of the report, and the frames in it."""
    report = Path(tools.SCRATCH.name) / "report"
    with tools.running([str(tools.BUILD / "bench/maze"), str(paths), str(SPIN_US)]) as maze, \
            report.open("w") as output:
        os.waitpid(maze.pid, os.WUNTRACED)
        with tools.running(_stack_counters(maze.pid, paths)[name], stdout=output) as tool:
            time.sleep(0.3 if name == "ktally" else tools.SETTLE_SECONDS)
            maze.send_signal(signal.SIGCONT)
            os.waitpid(maze.pid, os.WUNTRACED)
            start = time.perf_counter()
            tool.send_signal(signal.SIGINT)
            tool.wait()
        if name == "perf":
            subprocess.run(tools.PERF_REPORT, stdout=output, stderr=subprocess.DEVNULL, check=True)
        elapsed = time.perf_counter() - start
    return 1000 * elapsed, report.read_text(errors="replace").count("turn")


def interrupt() -> None:
    shown: dict[str, list[float]] = {}

    def milliseconds(name: str) -> float:
        elapsed, frames = interrupt_to_end(name, 50000)
        shown.setdefault(name, []).append(frames / 21 / 1000)
        return elapsed

    medians = show("Ctrl-C to the end of a report of 50,000 distinct stacks", "ms",
                   take_turns(5, _stack_counters(0, 0), milliseconds))
    stacks = show("Stacks in that report", "thousand", shown)
    whole = {name: ms for name, ms in medians.items() if stacks[name] > 49}
    judge("against the best peer", medians["ktally"] / tools.best_peer(medians), 1 / 10)
    judge("against the best peer that shows them all",
          medians["ktally"] / tools.best_peer(whole), 1 / 10)


def lines() -> None:
    """Fetches Debian's 1 GB debug package, so it runs only by name."""
    package = tools.output_of([str(tools.HERE.parent / "guest/fetch"), "debug", "6.12"]).strip()
    (vmlinux,) = map(str, Path(package).glob("usr/lib/debug/boot/vmlinux-*"))
    table = Path(tools.SCRATCH.name) / "System.map"
    table.write_text(tools.output_of(["nm", "-n", vmlinux]))
    functions = [(int(fields[0], 16), int(fields[1], 16))
                 for fields in map(str.split, tools.output_of(["nm", "-S", vmlinux]).splitlines())
                 if len(fields) == 4 and fields[2] in "tT" and int(fields[1], 16)
                 and not fields[3].startswith(("__pfx_", "__SCT__"))]
    chooser = random.Random(1)
    addresses = [hex(start + chooser.randrange(size))
                 for start, size in chooser.choices(functions, k=500)]
    commands = {
        "ktally": ["sh", "-c", '"$@" || :', "-", KTALLY, "resolve", "--kallsyms", str(table),
                   "--debuginfo", vmlinux, *addresses],
        "llvm-symbolizer": ["llvm-symbolizer", "--inlines", f"--obj={vmlinux}", *addresses],
        "addr2line": ["addr2line", "-f", "-i", "-e", vmlinux, *addresses],
    }
    assert tools.output_of(commands["ktally"]).count(":") >= 490
    peaks: dict[str, list[float]] = {name: [] for name in commands}

    def seconds(name: str) -> float:
        elapsed, peak = tools.cost_of(commands[name])
        peaks[name].append(peak)
        return elapsed

    medians = show("Lines and inlines for 500 vmlinux addresses", "s",
                   take_turns(9, commands, seconds))
    judge("against llvm-symbolizer", medians["ktally"] / medians["llvm-symbolizer"], 0.33)
    medians = show("Its peak memory", "MiB", peaks)
    judge("in MiB", medians["ktally"], 100)
