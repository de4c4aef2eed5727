"""Runs D programs beside a workload, and reads DTrace's layout."""
import re
import secrets
import shlex
from collections import Counter
from dataclasses import dataclass

from .machine import Machine

HEADING = "CPU     ID                    FUNCTION:NAME\n"
RULER = "           value  ------------- Distribution ------------- count    \n"


@dataclass
class Trace:
    """What a program printed, and the workload that it was to find."""

    stdout: str
    stderr: str
    name: str
    pid: str

    def rows(self) -> dict[tuple[str, ...], int]:
        return rows(self.stdout)

    def stacks(self) -> Counter[tuple[str, ...]]:
        return stacks(self.stdout)

    def under(self, *frames: str) -> int:
        """The samples of the stacks that have these frames, one after the other."""
        return sum(count for stack, count in self.stacks().items()
                   if "\n".join(("", *frames, "")) in "\n".join(("", *stack, "")))


def trace(machine: Machine, program: str, workload: str, flags: str = "", *,
          ends_itself: bool = False) -> Trace:
    """The workload gets a name of its own, and starts once the probes are on.

    In the program and the flags, <pid> and <name> stand for the workload's.
    """
    name = f"d{secrets.token_hex(4)}"
    command, _, arguments = workload.partition(" ")
    (machine.scratch / "given.d").write_text(program.replace("<name>", name))
    result = machine.run(f"""
        ln -s "$(command -v {command})" "$TMPDIR/{name}"
        start_stopped sh -c 'kill -STOP $$; exec "$@"' - "$TMPDIR/{name}" {arguments}
        pid=$!
        echo $pid >pid
        sed "s/<pid>/$pid/g" given.d >program.d
        start_ktally -s program.d {"" if ends_itself else "-p $pid"} \\
            {flags.replace("<pid>", "$pid").replace("<name>", name)}
        kill -CONT $pid
        wait_ktally
    """).ok()
    return Trace(result.stdout, result.stderr, name, machine.read("pid").strip())


def named(result: Trace, *keys: str) -> int:
    return result.rows().get(keys, 0)


def quietly(machine: Machine, program: str, flags: str = "", warning: str = "") -> str:
    """The output of a program that must succeed, with no warning but the one that is given."""
    result = machine.run(f"ktally -qn {shlex.quote(program)} {flags}").ok()
    assert warning in result.stderr and result.stderr.count("\n") == bool(warning)
    return result.stdout


def at_begin(machine: Machine, statements: str, flags: str = "") -> str:
    return quietly(machine, f"BEGIN {{ {statements}; exit(0); }}", flags)


def rows(text: str) -> dict[tuple[str, ...], int]:
    """Each line that ends in a number: its other words, and that number. In order."""
    lines = (line.split() for line in text.splitlines() if "|" not in line)
    return {tuple(words[:-1]): int(words[-1]) for words in lines
            if words and re.fullmatch(r"-?\d+", words[-1])}


def stacks(text: str) -> Counter[tuple[str, ...]]:
    """Frames without offsets, leaf first."""
    counts: Counter[tuple[str, ...]] = Counter()
    for frames, count in re.findall(r"\n((?: {14}[^\s\d].*\n| {14}0x.*\n)*) +(\d+)$", text, re.M):
        counts[tuple(re.sub(r"\+0x\w+", "", frames).split())] += int(count)
    return counts


def histograms(text: str) -> dict[tuple[str, ...], dict[str, int]]:
    """By the words of each key, the buckets that are not empty."""
    return {tuple(key.split()): {label.strip(): int(count) for label, count
                                 in re.findall(r"(.*) \|[@ ]{40} ([1-9]\d*)", bars)}
            for key, bars in re.findall(rf"(.*)\n{RULER}((?:.*\|.*\n)+)", text)}
