"""Reads the manual's pages: their links and their examples."""
import re
from pathlib import Path


def anchors_of(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def dead_links(folder: Path) -> list[str]:
    links = [(page, *link) for page in [folder / "README.md", *folder.glob("docs/**/*.md")]
             for link in re.findall(r"\]\((?!\w+://)([^)#]*)#?([^)]*)\)", page.read_text())]
    assert len(links) > 50
    dead = []
    for page, name, anchor in links:
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            dead.append(f"{page.name}: {name}#{anchor}")
    return dead


def transcript(text: str) -> list[tuple[str, str]]:
    """Each command after a prompt, and the output that is shown under it."""
    return re.findall(r"^\$ (.*)\n((?:(?!\$ |```).*\n)*)", text, re.M)
