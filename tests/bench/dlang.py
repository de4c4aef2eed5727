"""How soon a D one-liner starts, beside the same program in bpftrace."""
import time

import tools
from tools import KTALLY, judge, peer, show, take_turns

# Each ends as soon as it has begun, so a run is start-up and exit.
PROGRAMS = {
    "BEGIN { exit(0); }": "BEGIN { exit(); }",
    "profile-997 /arg0/ { @[stack()] = count(); } tick-1ms { exit(0); }":
        "profile:hz:997 { @[kstack] = count(); } interval:ms:1 { exit(); }",
}


def one_liners() -> None:
    for ours, theirs in PROGRAMS.items():
        commands = {"ktally": [KTALLY, "-n", ours], "bpftrace": [peer("bpftrace"), "-e", theirs]}

        def milliseconds(name: str) -> float:
            start = time.perf_counter()
            tools.output_of(commands[name])
            return 1000 * (time.perf_counter() - start)

        medians = show(ours, "ms", take_turns(15, commands, milliseconds))
        judge("against bpftrace", medians["ktally"] / medians["bpftrace"], 1 / 5)
