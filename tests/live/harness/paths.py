"""Where the programs under test are."""
import os
from pathlib import Path

TESTS = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("KTALLY_BUILD", TESTS.parent / "build")).resolve()
KTALLY = BUILD / "ktally"
WORKLOADS = BUILD / "workloads"
STATIC = BUILD / "static/ktally"
MANUAL = BUILD / "manual"
