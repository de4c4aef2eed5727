"""Installing from a clone and from the .deb, each into a scratch folder."""
import shutil

import pytest

from harness import paths

SOURCE = paths.TESTS.parent
MAIN_JOB = "-f folded -- dd if=/dev/zero of=/dev/null bs=256k count=20k status=none"


def assert_profiles_dd(host, program):
    stacks = host.run(f"cd / && {host.scratch}/{program} {MAIN_JOB}").folded()
    assert "vfs_read" in max(stacks, key=stacks.get)


def files_under(folder):
    return {str(file.relative_to(folder)) for file in folder.rglob("*") if file.is_file()}


@pytest.mark.skipif(not (SOURCE / ".git").exists(), reason="the source is not a git checkout")
def test_a_clone_installs_and_uninstalls(host):
    places = f"PREFIX=/opt/k DESTDIR='{host.scratch}/a stage'"
    host.run(f"""
        export GIT_CONFIG_GLOBAL=$TMPDIR/config
        git config --global safe.directory '*'  # under sudo, the checkout is another user's
        git clone --quiet file://{SOURCE} clone
        make -s -C clone -j$(nproc) CFLAGS=-O0 install {places}
        mv clone moved
    """, timeout=600).ok()

    assert files_under(host.scratch / "a stage/opt/k") >= {
        "bin/ktally", "share/man/man1/ktally.1", "share/bash-completion/completions/ktally",
        "share/zsh/site-functions/_ktally", "share/doc/ktally/docs/reference.md",
        "share/doc/ktally/examples/ansible/capture.yml",
        "share/doc/ktally/examples/systemd/ktally.service"}
    assert_profiles_dd(host, "'a stage'/opt/k/bin/ktally")

    host.run(f"make -s -C moved uninstall {places}").ok()
    assert not files_under(host.scratch / "a stage")


@pytest.mark.skipif(not shutil.which("lintian"), reason="needs Debian's tools")
def test_the_deb_is_clean_and_does_the_main_job(host):
    version = host.run("ktally --version").ok().stdout.split()[1]
    host.run(f"""
        make -s -C {SOURCE} BUILD={paths.BUILD} deb
        cp {paths.BUILD}/ktally_{version}_*.deb ktally.deb
        lintian --display-info --fail-on error,warning,info ktally.deb
        apt-get --simulate install ./ktally.deb
        mkdir -p root/var/lib/dpkg
        dpkg --root=root --log=log --force-depends --install ktally.deb
    """, timeout=600).ok()

    assert_profiles_dd(host, "root/usr/bin/ktally")
    recommends = host.run("dpkg --field ktally.deb Recommends").ok().stdout
    loaded = host.run(r"""
        { ldd root/usr/bin/ktally; strings root/usr/bin/ktally; } >names
        grep -xE 'lib[a-z]+\.so\.[0-9]+' names | while read -r name; do
            grep -q "$name =>" names || echo "$name"
        done
    """).ok().stdout.split()
    assert {name.replace(".so.", "") for name in loaded} == set(recommends.replace(",", "").split())
