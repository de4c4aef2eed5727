"""Profiles for the tests of flame graphs, and ways to read what is drawn of them."""
from pathlib import Path
from xml.etree import ElementTree

from .capture import capture

SVG = "{http://www.w3.org/2000/svg}"

# 200 samples. `walk` is recursive, and `copy` has two callers.
STACKS = """\
main;read;copy 80
main;read 20
main;write;copy 30
main;write;lock 20
main;walk;walk;walk 10
irq;tick 40
"""

# Four seconds, by execname,ustack,stack. Nothing reads in the third.
READ = "db|db`main;libc`read|sys_read;ext4`read_page"
WRITE = "db|db`main;libc`write|sys_write"
SORT = "web|web`main;web`sort|[user]"
RUN = capture("execname,ustack,stack", [
    {"cpu-clock": {READ: reads, WRITE: writes, SORT: 10}, "page-faults": {SORT: 7, WRITE: 1}}
    if reads else {"cpu-clock": {WRITE: writes, SORT: 10}, "page-faults": {}}
    for reads, writes in ((50, 10), (40, 20), (0, 20), (10, 10))])


def samples(count: int, whole: int) -> str:
    return f"{count:,} samples ({100 * count / whole:.1f}%)"


def frames_of(picture: Path) -> dict[str, list[dict[str, str]]]:
    """Each frame by its tooltip, with the rectangles of all that have it."""
    frames: dict[str, list[dict[str, str]]] = {}
    for group in ElementTree.parse(picture).getroot().iter(f"{SVG}g"):
        frames.setdefault(group.findtext(f"{SVG}title", ""), []).extend(
            rectangle.attrib for rectangle in group.iter(f"{SVG}rect"))
    return frames
