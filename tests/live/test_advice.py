"""What ktally suggests, it accepts."""
import re

import pytest

CAPTURE = "echo 'main;read 3' | ktally report -q -o a.ktally"


@pytest.mark.parametrize("key", ["fd", "stak", "sym"])
def test_syscalls_takes_every_key_that_it_suggests(host, key):
    advice = host.run(f"ktally syscalls --by {key} -- true").stderr

    nearest, keys = re.search(r"mean '(\w+)'\? The keys are (.*)\.", advice).groups()
    assert nearest in keys.split(", ")
    host.run(f"ktally syscalls --by '{keys}' -- true").ok()


@pytest.mark.parametrize("command, mistake", [
    ("diff a.ktally a.ktally", "-f foldde"), ("diff a.ktally a.ktally", "-o out.x"),
    ("list faults", "-f cvs"),
])
def test_a_command_writes_every_format_that_it_suggests(host, command, mistake):
    advice = host.run(f"{CAPTURE}; ktally {command} {mistake}").stderr

    formats = re.search(r"(?: are|one of) (.*)\.", advice)[1].split(", ")
    assert len(formats) >= 2
    for name in formats:
        host.run(f"ktally {command} -f {name}").ok()
