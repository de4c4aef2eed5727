"""What whole user stacks cost, beside perf, which copies the top of the stack for every sample."""
import contextlib
import os
import subprocess
import time
from collections.abc import Iterator

import tools
from tools import KTALLY, Command, judge, show, take_turns

REPORTS = {"perf": [tools.PERF_REPORT],
           "perf, with its defaults": [["perf", "report", "-i", tools.PERF_DATA, "--stdio"]]}


def _unwinders(rate: int, seconds: int, pids: str | None) -> dict[str, Command]:
    target = ["-p", pids] if pids else []
    return {
        "ktally": [KTALLY, "-q", "-e", "cpu-clock", "-F", str(rate), "-d", str(seconds), *target,
                   "--by", "ustack,stack", "--top", "0"],
        "perf": [*tools.perf_record(rate), "--call-graph", "dwarf", *(target or ["-a"]), "--",
                 "sleep", str(seconds)],
    }


@contextlib.contextmanager
def _busy_postgres() -> Iterator[str]:
    """Yields the ids of its processes. It refuses root, so root gets another name."""
    root = tools.output_of([str(tools.HERE.parent / "live/fetch-servers")]).strip()
    programs, folder = f"{root}/usr/lib/postgresql/15/bin", tools.SCRATCH.name
    as_user = ["unshare", "--map-user=65534", "--map-group=65534"]
    client = ["-h", folder, "-U", "me"]
    pgbench = [f"{programs}/pgbench", *client, "postgres"]
    tools.output_of([*as_user, f"{programs}/initdb", "-N", "-U", "me", "--locale", "C", "-D",
                     f"{folder}/data"])
    with tools.running([*as_user, f"{programs}/postgres", "-D", f"{folder}/data", "-k", folder,
                        "-h", "", "-F"]) as server:
        while server.poll() is None and subprocess.call([f"{programs}/pg_isready", "-q", *client]):
            time.sleep(0.1)
        tools.output_of([*pgbench, "-i"])
        with tools.running([*pgbench, "-c", "2", "-T", "3600"]):
            time.sleep(tools.SETTLE_SECONDS)
            yield tools.output_of(["pgrep", "-d", ",", "-P", str(server.pid)]).strip()
        server.terminate()  # each of its processes has a group of its own
        server.wait()


def _answer_after(seconds: int, pids: str) -> None:
    commands = _unwinders(997, seconds, pids)
    commands["perf, with its defaults"] = [
        word for word in commands["perf"] if word not in ("-B", "--no-bpf-event")]
    peaks: dict[str, list[float]] = {name: [] for name in commands}

    def milliseconds(name: str) -> float:
        elapsed, peak = tools.cost_of(commands[name], *REPORTS.get(name, []))
        peaks[name].append(peak)
        return 1000 * (elapsed - seconds)

    medians = show(f"User stacks of postgres: time to an answer, less the {seconds} s sampled",
                   "ms", take_turns(7, commands, milliseconds))
    judge("against perf", medians["ktally"] / medians["perf"], 1 / 10)
    judge("with its defaults", medians["ktally"] / medians["perf, with its defaults"], 1 / 10)
    show("Peak memory of the process", "MiB", peaks)
    judge("MiB in the worst run", max(peaks["ktally"]), 32)


def _slowdown_at(rate: int) -> None:
    commands = {**_unwinders(rate, 60, None), "nothing": ["sleep", "60"]}
    loop = ["taskset", "-c", str(min(os.sched_getaffinity(0))),
            str(tools.BUILD / "bench/getppid_loop")]

    def percent(name: str) -> float:
        with tools.running(commands[name]):
            time.sleep(1)
            return float(tools.output_of(loop).split()[0])

    medians = show(f"Time that user stacks at {rate} Hz add to a loop of getppid", "%",
                   take_turns(25, commands, percent))
    judge("points above perf", medians["ktally"] - medians["perf"], 0)


def user_stacks() -> None:
    with _busy_postgres() as pids:
        for seconds in (1, 10):
            _answer_after(seconds, pids)
    for rate in (997, 10000):
        _slowdown_at(rate)
