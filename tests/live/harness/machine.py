"""What a test may ask of any machine."""
import abc
import os
import shlex
import tempfile
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pytest

from . import report

PRELUDE = Path(__file__).with_name("prelude.sh")


def stolen_seconds() -> float:
    """How long the build machine's own hypervisor has kept its CPUs waiting, since boot."""
    steal_column = 8
    return int(Path("/proc/stat").read_text().split()[steal_column]) / os.sysconf("SC_CLK_TCK")


@dataclass(repr=False)
class Result:
    status: int
    stdout: str
    stderr: str

    def __repr__(self) -> str:
        return f"status {self.status}\nstdout: {self.stdout[-2000:]}\nstderr: {self.stderr[-4000:]}"

    def ok(self) -> "Result":
        assert self.status == 0, self
        return self

    def reports(self) -> list[report.Report]:
        """The JSON reports of a run that must have succeeded."""
        return report.parse_json(self.ok().stdout)

    def report(self) -> report.Report:
        reports = self.reports()
        assert len(reports) == 1, self
        return reports[0]

    def folded(self) -> dict[str, int]:
        return report.parse_folded(self.ok().stdout)


class Machine(abc.ABC):
    """Runs POSIX sh scripts as root, with ktally, the workloads and prelude.sh at hand."""

    is_guest: bool

    def __init__(self, name: str, shared: Path) -> None:
        self.name = name
        self.shared = shared
        self.stolen = 0.0
        self.new_scratch()

    def new_scratch(self) -> None:
        """Gives scripts an empty working folder, which has the same path on the host."""
        self.scratch = Path(tempfile.mkdtemp(prefix="test-", dir=self.shared))

    def run(self, script: str, timeout: float = 60) -> Result:
        """Runs a script, then kills what is left of its process group.

        $TMPDIR is an empty folder on the machine's own file system, for FIFOs and for speed.
        A nested shell gets the helpers with `. "$PRELUDE"`.
        """
        # pytest shows these only if the test fails.
        print(f"[{self.name}] $ {textwrap.dedent(script).strip()}")
        stolen_before = stolen_seconds()
        result = self._execute(f"cd {shlex.quote(str(self.scratch))} || exit 125\n"
                               f"{textwrap.dedent(script)}\n", timeout)
        self.stolen = stolen_seconds() - stolen_before
        print(f"{result}\nstolen: {self.stolen:.2f} s")
        return result

    def profile(self, arguments: str, timeout: float = 60) -> report.Report:
        """Runs ktally with these shell words, and returns its one JSON report."""
        return self.run(f"ktally -f json {arguments}", timeout).report()

    def about(self, seconds: float, rel: float) -> object:
        """Equals a time within `rel` of this one, or longer by what the last script was robbed of.

        Timers and sleeps run on while a hypervisor holds the CPU, but getrusage leaves that out.
        """
        return pytest.approx(seconds + self.stolen / 2, abs=seconds * rel + self.stolen / 2)

    def read(self, name: str) -> str:
        """The text of a file that a script wrote in the scratch folder."""
        return (self.scratch / name).read_text()

    @abc.abstractmethod
    def _execute(self, script: str, timeout: float) -> Result:
        """Runs the script after the prelude. Raises TimeoutError if it takes too long."""

    def close(self) -> None:
        """Ends whatever the machine itself keeps running."""
