"""Runs `ktally why`, and checks what must hold for every answer."""
import json
import re
from typing import Any

import pytest

from .machine import Machine
from .report import VALIDATOR

Answer = dict[str, Any]

# start COMMAND...: runs it until the script ends. Its pid is then $job.
START = """start() { "$@" >/dev/null & job=$!; at_exit "kill $job 2>/dev/null && wait $job"; }\n"""


def parse_answers(text: str) -> list[Answer]:
    answers = [json.loads(line) for line in text.splitlines()]
    for answer in answers:
        VALIDATOR.validate(answer)
        shares = [finding["share"] for finding in answer["findings"]]
        assert shares == sorted(shares, reverse=True)
        assert sum(shares) + sum(plain["share"] for plain in answer["rest"]) < 1.0001
    return answers


def share_in_tree(tree: str, title: str) -> float:
    """What a finding's `next` command shows for it."""
    found = re.search(rf"^ *([\d.]+)%[\d.% ]* \w?s  [|`\- ]*{re.escape(title)}( \.\.\.)?$",
                      tree, re.M)
    assert found, tree
    return float(found[1]) / 100


def ask(machine: Machine, script: str, takes_precedence: bool = True) -> Answer:
    """Runs a script that calls `why ARG...` once. Its capture is why.ktally, its text why.txt."""
    # Without it, the true answer on a busy machine is that the workload waits for a CPU.
    before = f"{START}take_precedence\n" if takes_precedence and not machine.is_guest else START
    machine.run(before + 'why() { ktally why -o why.ktally -o why.json -o why.txt "$@"; }\n' +
                script, timeout=120).ok()
    (answer,) = parse_answers(machine.read("why.json"))
    if not machine.is_guest:
        assert machine.run("ktally why -f json why.ktally").ok().stdout == machine.read("why.json")
    lines = machine.read("why.txt").splitlines()
    print(*lines, sep="\n")
    assert len(lines) <= 28 and max(map(len, lines)) <= 100
    for finding in answer["findings"][:1 if machine.is_guest else None]:
        shown = share_in_tree(machine.run(finding["next"]).ok().stdout, finding["title"])
        assert shown == pytest.approx(finding["share"], abs=0.001)
    return answer


def patterns(answer: Answer) -> list[str]:
    return [finding["kind"] for finding in answer["findings"] if finding["is_pattern"]]


def stack_of(finding: Answer, owner: str) -> list[str]:
    return next(stack["functions"] for stack in finding["evidence"]["stacks"]
                if stack["of"] == owner)
