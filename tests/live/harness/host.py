"""The build machine, with its own kernel."""
import contextlib
import os
import signal
import subprocess
import tempfile
from pathlib import Path

from . import paths
from .machine import PRELUDE, Machine, Result

INSTRUMENTATION = ("ASAN_OPTIONS", "UBSAN_OPTIONS", "GCOV_ERROR_FILE")


def environment() -> dict[str, str]:
    return {
        "PATH": f"{paths.BUILD}:{paths.WORKLOADS}:/usr/sbin:/usr/bin:/sbin:/bin",
        "LC_ALL": "C",
        "PRELUDE": str(PRELUDE),
    } | {name: os.environ[name] for name in INSTRUMENTATION if name in os.environ}


class Host(Machine):
    is_guest = False

    def __init__(self, shared: Path) -> None:
        super().__init__("host", shared)

    def _execute(self, script: str, timeout: float) -> Result:
        with tempfile.TemporaryDirectory(dir=self.shared) as name:
            job = Path(name)
            (job / "tmp").mkdir()
            (job / "script").write_text(f'. "$PRELUDE"\n{script}')
            status = _run_job(job, timeout)
            stdout, stderr = ((job / stream).read_bytes().decode(errors="surrogateescape")
                              for stream in ("stdout", "stderr"))
        if status is None:
            raise TimeoutError(f"not finished after {timeout} s; stderr: {stderr[-4000:]}")
        return Result(status, stdout, stderr)


def _run_job(job: Path, timeout: float) -> int | None:
    # Files, not pipes: a process that the script leaves behind would hold a pipe open.
    with open(job / "stdout", "ab") as stdout, open(job / "stderr", "ab") as stderr:
        shell = subprocess.Popen(["/bin/sh", job / "script"], stdin=subprocess.DEVNULL,
                                 stdout=stdout, stderr=stderr, start_new_session=True,
                                 env=environment() | {"TMPDIR": str(job / "tmp")})
    try:
        return shell.wait(timeout)
    except subprocess.TimeoutExpired:
        return None
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
        shell.wait()
