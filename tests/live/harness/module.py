"""The test modules, built once for each guest kernel and each version of their source."""
import fcntl
import hashlib
import os
import subprocess
from pathlib import Path

from . import paths

SOURCE = paths.TESTS / "module"


def build(series: str) -> Path:
    """Returns the folder that holds the modules, their sources and their objects."""
    home = subprocess.run([paths.TESTS / "guest/fetch", "kernel", series],
                          check=True, stdout=subprocess.PIPE).stdout.strip()
    sources = b"".join(file.read_bytes() for file in sorted(SOURCE.iterdir()))
    folder = Path(os.fsdecode(home)) / "modules" / hashlib.sha256(sources).hexdigest()[:12]
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "complete").exists():
            subprocess.run([SOURCE / "build", series, folder], check=True)
            (folder / "complete").touch()
    return folder
