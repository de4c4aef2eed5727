"""From start to exit, for every key and every kind of question, against the floor."""
import re
import subprocess
import time

import tools
from tools import KTALLY, Command, judge, show, take_turns

TARGET, TARGET_OF_WHY = 1.5, 2.5
# The kernel makes a new hook on a tracepoint wait, until one that has just gone is out of use.
PAUSE_SECONDS = 0.1


def _keys() -> list[str]:
    refusal = subprocess.run([KTALLY, "--by", "?"], capture_output=True, text=True).stderr
    return re.findall(r"\w+", refusal.partition("The keys are")[2])


def _questions() -> dict[str, Command]:
    questions = {f"--by {key}": ["--by", key] for key in _keys()}
    questions |= {"-e wall": ["-e", "wall"], "syscalls": ["syscalls"], "why": ["why"]}
    commands = {name: [KTALLY, *words, "--", "true"] for name, words in questions.items()}
    for name, script in (("D, calls", "syscall:::entry { @[execname] = count(); }"),
                         ("D, stacks", "profile-997 /arg0/ { @[stack()] = count(); }")):
        commands[name] = [KTALLY, "-n", script, "-c", "true"]
    return commands


def startup() -> None:
    questions = _questions()
    commands = {"floor": tools.samplers(997, 0)["floor"], **questions}

    def milliseconds(name: str) -> float:
        time.sleep(PAUSE_SECONDS)
        start = time.perf_counter()
        tools.output_of(commands[name])
        return 1000 * (time.perf_counter() - start)

    medians = show("A run of nothing", "ms", take_turns(15, commands, milliseconds))
    for name in questions:
        judge(f"{name}, against the floor", medians[name] / medians["floor"],
              TARGET_OF_WHY if name == "why" else TARGET)
