"""What exact counts of system calls cost the program that makes them."""
import json
import os
import tempfile
import time
from pathlib import Path

import kernel
import tools


def call_ns(count: int, *prefix: str) -> float:
    """A loop of getppid on one CPU: the best of a few, since noise only adds."""
    return min(float(tools.output_of(["taskset", "-c", "0", *prefix,
                                      str(tools.BUILD / "workloads/calls"), "timed", str(count)]))
               for _ in range(5))


def _syscount_environment() -> dict[str, str]:
    if Path("/sys/kernel/tracing/events").exists():
        return dict(os.environ)
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    known = tools.BUILD / f"bench/tracepoints-{boot}.json"
    if not known.exists():
        known.write_text(json.dumps(kernel.syscall_tracepoint_ids()))
    return {**os.environ, **json.loads(known.read_text()),
            "LD_PRELOAD": str(tools.BUILD / "bench/tracefs_shim.so")}


def per_call() -> None:
    commands: dict[str, tools.Command] = {
        "ktally syscalls": [tools.KTALLY, "syscalls"],
        "syscount -L": [tools.peer("syscount-libbpf"), "-L"], "strace -c": []}
    environment = _syscount_environment()

    def added_ns(name: str) -> float:
        alone = call_ns(300000)
        if name == "strace -c":
            return call_ns(5000, "strace", "-c") - alone
        with tools.running(commands[name], env=environment) as tool:
            time.sleep(1)
            added = call_ns(300000) - alone
            assert tool.poll() is None, f"{name} did not stay running"
            return added

    medians = tools.show("Time added to each call of getppid", "ns",
                         tools.take_turns(7, commands, added_ns))
    tools.judge("against syscount", medians["ktally syscalls"] / medians["syscount -L"], 0.5)


def per_file() -> None:
    commands: dict[str, tools.Command] = {
        "alone": [], "ktally syscalls": [tools.KTALLY, "syscalls", "-qo", os.devnull, "--"]}
    commands["--by file"] = [*commands["ktally syscalls"][:-1], "--by", "file", "--"]

    def read_ns(name: str) -> float:
        """A loop of read on one CPU, on a file that is eight folders deep."""
        with tempfile.TemporaryDirectory() as top:
            folder = Path(top, *"bcdefg")
            folder.mkdir(parents=True)
            return min(float(tools.output_of([*commands[name], "env", "-C", str(folder), "taskset",
                                              "-c", "0", str(tools.BUILD / "workloads/files"),
                                              "timed", "200000"])) for _ in range(5))

    medians = tools.show("Time of a read", "ns", tools.take_turns(9, commands, read_ns))
    tools.judge("added by the key file, in ns", medians["--by file"] - medians["ktally syscalls"],
                300)
