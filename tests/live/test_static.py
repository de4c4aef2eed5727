"""The static build: one file, and no libraries."""
import dataclasses

import pytest

from harness import image, paths
from harness.guest import Guest, Settings

pytestmark = pytest.mark.skipif(not paths.STATIC.exists(), reason="needs `make static`")

DD = "dd if=/dev/zero of=/dev/null bs=256k count=4000"


@pytest.fixture
def bare(machine_name, shared_folder):
    """A guest with busybox, the static binary, and the drivers that the harness talks through."""
    usual = image.x86_image(machine_name)
    files = {name: content for name, content in usual.files.items() if name.startswith("/drivers/")}
    files |= dict.fromkeys(("/bin/busybox", "/bin/sh"), usual.files["/bin/busybox"])
    files["/ktally/ktally"] = paths.STATIC.read_bytes()
    guest = Guest(machine_name, shared_folder, dataclasses.replace(usual, files=files), Settings())
    yield guest
    guest.close()


@pytest.mark.only("5.10", "6.12")
def test_it_does_the_main_job_with_nothing_but_busybox(bare):
    assert bare.run("find / -xdev -name '*.so*'").ok().stdout == ""

    stacks = bare.run(f"ktally -f folded -- {DD}").folded()
    reading = sum(count for stack, count in stacks.items() if "vfs_read" in stack)
    assert reading > sum(stacks.values()) / 2

    user = bare.run("""
        echo 'ada:x:1500:1600::/home/ada:/bin/sh' >/etc/passwd
        printf 'main:x:1600:ada\\nwheel:x:10:bob,ada\\nother:x:11:adam\\n' >/etc/group
        for who in ada 1500; do
            ktally -o /dev/null --user $who -- sh -c 'echo $(id -u) $(id -G) $HOME'
        done
    """)
    assert user.ok().stdout == "1500 1600 10 /home/ada\n" * 2

    stranger = bare.run("ktally --user bob -- true")
    assert stranger.status == 1 and "only the users in /etc/passwd" in stranger.stderr


def test_it_has_lines_and_disassembly_like_the_ordinary_build(host):
    host.run(f"""
        {paths.STATIC} -o run.ktally --by ustack -- user_spin 300
        {paths.STATIC} annotate run.ktally >static
        ktally annotate run.ktally >ordinary
    """).ok()
    assert host.read("static") == host.read("ordinary")
    assert "%r" in host.read("static") or "x0" in host.read("static")


def test_it_knows_the_vendors_event_names(host):
    arguments = "-q -o /dev/null -e dtlb_load_misses.walk_completed -- true"
    static, ordinary = host.run(f"{paths.STATIC} {arguments}"), host.run(f"ktally {arguments}")
    assert (static.status, static.stderr) == (ordinary.status, ordinary.stderr)
    assert "libpfm4" not in static.stderr
