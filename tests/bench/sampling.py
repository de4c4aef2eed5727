"""What sampling costs: start-up, memory, time in BPF, missing samples and slowdown."""
import json
import re
import time

import kernel
import tools
from tools import best_peer, judge, samplers, show, take_turns


def answer() -> None:
    commands = samplers(997, 1)
    peaks: dict[str, list[float]] = {name: [] for name in commands}

    def milliseconds(name: str) -> float:
        report = [tools.PERF_REPORT] if name == "perf" else []
        seconds, peak = tools.cost_of(commands[name], *report)
        peaks[name].append(peak)
        return 1000 * (seconds - 1)

    with tools.running(["dd", "if=/dev/zero", "of=/dev/null", "bs=256k"]):
        times = take_turns(7, commands, milliseconds)
    medians = show("Time to an answer, less the second sampled", "ms", times)
    judge("against the best peer", medians["ktally"] / best_peer(medians), 1 / 5)
    judge("against the floor", medians["ktally"] / medians["floor"], 1.5)
    medians = show("Peak memory of the process", "MiB", peaks)
    judge("against the floor", medians["ktally"] / medians["floor"], 1.15)


def per_sample() -> None:
    commands = {name: command for name, command in samplers(997, 60).items() if name != "perf"}
    memory: dict[str, list[float]] = {}

    def microseconds(name: str) -> float:
        with tools.running(commands[name]) as tool:
            time.sleep(tools.SETTLE_SECONDS)
            memory[name] = [kernel.kernel_bytes(tool.pid) / 2**20]
            return kernel.bpf_ns_per_run(tool.pid) / 1000

    with tools.busy_cpus(), kernel.timing_bpf():
        medians = show("Time in BPF per sample", "us", take_turns(11, commands, microseconds))
    judge("against the best peer", medians["ktally"] / best_peer(medians), 1)
    judge("against the floor", medians["ktally"] / medians["floor"], 1.1)
    judge("MiB", show("Kernel memory", "MiB", memory)["ktally"], 4)


def _missing_in_ktally() -> float:
    report = json.loads(tools.output_of([*samplers(4999, 5)["ktally"], "-f", "json"]))
    cut = sum(row["count"] for row in report["rows"]
              if row["key"]["stack"][-1]["function"] == "[cut]")
    return float((report["lost"] + cut) / report["samples"])


def _missing_in_profile() -> float:
    rows = re.findall(r"^(.*) (\d+)$", tools.output_of([*samplers(4999, 5)["profile"], "-f"]), re.M)
    return (sum(int(count) for stack, count in rows if "Missed" in stack)
            / sum(int(count) for _, count in rows))


def _missing_in_bpftrace() -> float:
    script = ('profile:hz:4999 { @all = count(); if ((int64)reg("ip") >= 0) { @user = count(); }'
              " else { @[kstack] = count(); } } interval:s:5 { exit(); }")
    text = tools.output_of([tools.peer("bpftrace"), "-q", "-e", script])
    totals = {name: int(count) for name, count in re.findall(r"^@(\w+): (\d+)$", text, re.M)}
    with_stacks = sum(map(int, re.findall(r"^ +\S+\n\]: (\d+)$", text, re.M)))
    return 1 - (with_stacks + totals["user"]) / totals["all"]


def missing() -> None:
    readers = {"ktally": _missing_in_ktally, "profile": _missing_in_profile,
               "bpftrace": _missing_in_bpftrace}
    with tools.running(["stress-ng", "--open", "1", "--mmap", "1", "--pipe", "1", "--dentry", "1",
                        "--timeout", "120"], cwd=tools.SCRATCH.name):
        shares = take_turns(3, readers, lambda name: 100 * readers[name]())
    show("Samples without their stack in the report, under stress-ng", "%", shares)
    judge("worst run, %", max(shares["ktally"]), 0)


def _slowdown_at(rate: int) -> None:
    commands = samplers(rate, 60)
    commands["ktally --by syscall"] = [*commands["ktally"], "--by", "syscall"]
    commands["nothing"] = ["sleep", "60"]
    loop = ["taskset", "-c", "0", str(tools.BUILD / "bench/getppid_loop")]
    calls: dict[str, list[float]] = {name: [] for name in commands}

    def percent(name: str) -> float:
        with tools.running(commands[name]):
            time.sleep(1 if name in tools.PEERS else 0.2)
            added, call_ns = map(float, tools.output_of(loop).split())
        calls[name].append(call_ns)
        return added

    medians = show(f"Time that interruptions add to a loop of getppid at {rate} Hz", "%",
                   take_turns(9, commands, percent))
    judge("points above the best peer", medians["ktally"] - best_peer(medians), 0)
    judge("points that --by syscall adds", medians["ktally --by syscall"] - medians["ktally"], 0)
    show("A call between interruptions", "ns", calls)


def slowdown() -> None:
    for rate in (997, 10000):
        _slowdown_at(rate)
