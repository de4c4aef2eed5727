"""The source keeps to the dependencies that docs/architecture.md gives."""
import graphlib
import re
import subprocess

import pytest
from harness import paths

ROOT = paths.TESTS.parent
LIBRARIES = {"bpf/bpf.h": "collect", "bpf/": "collect ktype", "ktally.skel.h": "collect",
             "perfmon/": "event", "elfutils/": "debuginfo", "gelf.h": "debuginfo",
             "libelf.h": "debuginfo", "capstone": "annotate", "curses.h": "top"}
# The table of commands names their functions, which read that table for suggestions.
CIRCULAR = {"cli"}


def documented_modules():
    """Each module with its headers and the modules that it uses, in the table's order."""
    rows = re.findall(r"^\| `(\w+)` \|([^|\n]*)\|[^|\n]*\|([^|\n]*)\|$",
                      (ROOT / "docs/architecture.md").read_text(), re.MULTILINE)
    return {name: (re.findall(r"`([\w.]+)`", headers), set(re.findall(r"`(\w+)`", uses)))
            for name, headers, uses in rows}


def includes(module, headers):
    files = [*(ROOT / "src" / module).rglob("*.[ch]"), *(ROOT / "include" / h for h in headers)]
    return {name for file in files
            for name in re.findall(r'^#include [<"](.*)[>"]', file.read_text(), re.MULTILINE)}


def test_the_table_lists_every_module_and_header(host):
    modules = documented_modules()

    assert set(modules) == {folder.name for folder in (ROOT / "src").iterdir()}
    assert sorted(header for headers, _ in modules.values() for header in headers) == sorted(
        file.name for file in (ROOT / "include").iterdir())


def test_each_module_includes_just_what_the_table_says_and_only_from_above(host):
    modules = documented_modules()
    owners = {header: name for name, (headers, _) in modules.items() for header in headers}

    for position, (name, (headers, uses)) in enumerate(modules.items()):
        found = includes(name, headers)
        assert {owners[header] for header in found & set(owners)} - {name, "base"} == uses, name
        assert uses <= set(list(modules)[:position]), name
        assert not [header for header in found if "../" in header], name


def test_each_library_has_only_its_own_users(host):
    for name, (headers, _) in documented_modules().items():
        for header in includes(name, headers):
            assert all(name in users.split() for part, users in LIBRARIES.items()
                       if part in header), header


@pytest.mark.parametrize("module", sorted(set(documented_modules()) - CIRCULAR))
def test_the_files_of_a_module_depend_on_each_other_one_way(host, module):
    objects = [paths.BUILD / source.relative_to(ROOT).with_suffix(".o")
               for source in (ROOT / "src" / module).glob("*.c")]
    listing = subprocess.run(["nm", "-gAP", *objects], check=True, capture_output=True, text=True)
    symbols = [line.split()[:3] for line in listing.stdout.splitlines()]
    homes = {name: file for file, name, kind in symbols if kind != "U"}
    order = graphlib.TopologicalSorter({file: () for file in homes.values()})
    for file, name, kind in symbols:
        if kind == "U" and name in homes:
            order.add(file, homes[name])

    assert len(list(order.static_order())) == len(objects)
