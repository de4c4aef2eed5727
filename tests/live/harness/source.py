"""Source lines as other tools see them. A chain is (function, file, line), innermost first."""
import json
import os
import re
import subprocess
from pathlib import Path
from typing import Any

Chain = list[tuple[str, str, int]]


def _output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def functions(file: Path) -> list[tuple[str, str, int, int]]:
    """The name, section, address and size of each."""
    found = re.findall(r"^(\w+) .{6}F (\S+)\t(\w+) (?:\.hidden )?(\S+)$",
                       _output("objdump", "-t", file), re.MULTILINE)
    return [(name, section, int(address, 16), int(size, 16))
            for address, section, size, name in found]


def addr2line(module: Path, function: str, offset: int) -> Chain:
    ((section, start),) = (entry[1:3] for entry in functions(module) if entry[0] == function)
    text = _output("addr2line", "-f", "-i", "-j", section, "-e", module, hex(start + offset))
    return [(name, os.path.normpath(file), int(line))
            for name, file, line in re.findall(r"^(.+)\n(.+):(\d+)", text, re.MULTILINE)]


def line_table(module: Path) -> list[tuple[str, int, int]]:
    """Each row's file name, line and offset in its section, as readelf decodes them."""
    rows = re.findall(r"^(\S+) +(\d+) +(0x\w+|0)\b",
                      _output("readelf", "-W", "--debug-dump=decodedline", module), re.MULTILINE)
    return [(os.path.basename(file), int(line), int(offset, 16)) for file, line, offset in rows]


def llvm_symbolizer(file: Path, addresses: list[int]) -> list[Chain]:
    answers = _output("llvm-symbolizer", "--output-style=JSON", "-e", file, *map(hex, addresses))
    return [[(place["FunctionName"], os.path.normpath(place["FileName"]), place["Line"])
             for place in answer["Symbol"] if place["Line"]] for answer in json.loads(answers)]


def agree(ours: list[dict[str, Any]], theirs: Chain) -> bool:
    """ktally's paths are the ends of theirs. Tools name the outermost function differently."""
    return (len(ours) == len(theirs)
            and [place["function"] for place in ours[:-1]] == [name for name, _, _ in theirs[:-1]]
            and all(place["line"] == line and f"/{file}".endswith(f"/{place['file']}")
                    for place, (_, file, line) in zip(ours, theirs)))
