"""Readers for ktally's output. Each checks what must hold for every report in its format."""
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import jsonschema  # type: ignore[import]

from . import paths

Row = dict[str, Any]

COMPILERS_SUFFIX = re.compile(r"(\.(isra|constprop|part|cold|llvm|lto_priv)(\.\d+)?)+$")
SCHEMA = json.loads((paths.TESTS.parent / "docs/schema.json").read_text())
VALIDATOR = jsonschema.Draft7Validator(SCHEMA)


@dataclass
class Report:
    """One JSON object. Its members are read by subscript: report["samples"]."""

    members: dict[str, Any]

    def __getitem__(self, name: str) -> Any:
        return self.members[name]

    @property
    def rows(self) -> list[Row]:
        """The rows that have a key: all but the remainder that --top leaves."""
        return [row for row in self["rows"] if not row.get("other")]

    def counts(self, *keys: str) -> Counter[Any]:
        """Samples by the value of one key, or by a tuple of the values of several."""
        counts: Counter[Any] = Counter()
        for row in self.rows:
            values = tuple(row["key"][key] for key in keys)
            counts[values if len(keys) > 1 else values[0]] += row["count"]
        return counts

    def share(self, matches: Callable[[dict[str, Any]], bool]) -> float:
        """The fraction of all samples whose key matches."""
        assert self["samples"] > 0, "there are no samples"
        matching = sum(row["count"] for row in self.rows if matches(row["key"]))
        return float(matching / self["samples"])


def parse_json(text: str) -> list[Report]:
    reports = [Report(json.loads(line)) for line in text.splitlines()]
    for report in reports:
        check_schema(report.members)
        _check_accounting(report)
    return reports


def check_schema(members: dict[str, Any]) -> None:
    """Validation is slow, so of a long list of rows it takes the two ends."""
    rows = members["rows"]
    VALIDATOR.validate(members | {"rows": rows[:3] + rows[3:][-2:]})


def _check_accounting(report: Report) -> None:
    assert report["schema"] == 1
    assert report["samples"] == sum(row["count"] for row in report["rows"]) + report["lost"]
    assert report["lost"] == sum(report["losses"].values())
    assert all(row["count"] > 0 or row.get("blocked_ns") for row in report["rows"])
    keys = {json.dumps(row["key"], sort_keys=True) for row in report.rows}
    assert len(keys) == len(report.rows), "two rows have the same key"


def total(reports: Iterable[Report], *keys: str) -> Counter[Any]:
    """Report.counts, added up over intervals."""
    return sum((report.counts(*keys) for report in reports), Counter())


def functions(stack: list[dict[str, Any]]) -> list[str]:
    """Their names in the source: one kernel's compiler may add ".isra.0", and another's not."""
    return [frame["function"] and COMPILERS_SUFFIX.sub("", frame["function"]) for frame in stack]


def parse_folded(text: str) -> dict[str, int]:
    counts: dict[str, int] = {}
    for line in text.splitlines():
        label, count = line.rsplit(" ", 1)
        assert label not in counts, f"{label} is printed twice"
        counts[label] = int(count)
    return counts


def summary_samples(stderr: str) -> int:
    """The number of samples in the closing summary."""
    summary = re.search(r"^ktally: (\d+) samples? of ", stderr, re.MULTILINE)
    assert summary, f"no summary in: {stderr}"
    return int(summary[1])
