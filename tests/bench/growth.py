"""Ten times the work may cost ten times the CPU, and ten times the duration no more memory."""
import tools
from reporting import interrupt_to_end
from tools import KTALLY, Command, judge, show, take_turns

FAULTS = str(tools.BUILD / "workloads/faults")
ALL_ROWS = ["-q", "--top", "0"]


def _own_cpu_ms(arguments: Command) -> float:
    """ktally's alone: perf leaves out the children."""
    counts = f"{tools.SCRATCH.name}/counts"
    tools.output_of(["perf", "stat", "-i", "-x,", "-e", "task-clock", "-o", counts, KTALLY,
                     *arguments])
    with open(counts) as lines:
        return float(lines.read().split("\n")[2].split(",")[0])


def _compare(title: str, small: Command, large: Command, limit: float = 10,
             rounds: int = 3) -> None:
    commands = {"x1": small, "x10": large}
    medians = show(f"CPU time for {title}", "ms",
                   take_turns(rounds, commands, lambda name: _own_cpu_ms(commands[name])))
    judge("growth", medians["x10"] / medians["x1"], limit)


def growth() -> None:
    with tools.busy_cpus():
        peaks = {f"{seconds} s": [tools.cost_of([KTALLY, "-q", "-d", seconds, "-i", "100ms"])[1]]
                 for seconds in ("2", "20")}
    medians = show("Peak memory by duration, at -i 100ms", "MiB", peaks)
    judge("growth", medians["20 s"] / medians["2 s"], 1.05)

    sizes = {"5,000": 5000, "50,000": 50000}
    medians = show("Ctrl-C to the end of the report, by distinct stacks", "ms",
                   take_turns(3, sizes, lambda name: interrupt_to_end("ktally", sizes[name])[0]))
    judge("growth", medians["50,000"] / medians["5,000"], 10)

    by_process = [*ALL_ROWS, "-e", "page-faults", "--by", "pid,ustack", "--", FAULTS, "--children"]
    _compare("200 and 2,000 processes", [*by_process, "200", "10"], [*by_process, "2000", "10"])
    events = ["page-faults", "minor-faults", "cpu-clock", "task-clock", "cs", "major-faults",
              "migrations", "page-faults:u", "page-faults:k", "cpu-clock:k"]
    work = ["--", FAULTS, "100000"]
    _compare("1 and 10 events", [*ALL_ROWS, "-e", events[0], *work],
             [*ALL_ROWS, "-e", ",".join(events), *work])


def processes() -> None:
    """`ktally syscalls --by pid`, live and from the captures that the live runs leave."""
    small, large = (f"{tools.SCRATCH.name}/{name}.ktally" for name in ("small", "large"))
    live = ["syscalls", "-q", "--by", "pid", "-o", "-", "-o"]
    _compare("system calls of 2,000 and 20,000 processes",
             [*live, small, "--", FAULTS, "--children", "2000", "1"],
             [*live, large, "--", FAULTS, "--children", "20000", "1"], limit=11)
    for name in ("text", "json", "csv", "folded", "prometheus"):
        report = ["report", "-q", "-f", name]
        _compare(f"their report as {name}", [*report, small], [*report, large], limit=11, rounds=9)
