"""Installing from a clone and from the .deb, each into a scratch folder."""
import shutil

import pytest

from harness import paths
from harness.manual import dead_links

SOURCE = paths.TESTS.parent
MAIN_JOB = "-f folded -- dd if=/dev/zero of=/dev/null bs=256k count=20k status=none"


def assert_profiles_dd(host, program):
    stacks = host.run(f"cd / && {host.scratch}/{program} {MAIN_JOB}").folded()
    assert "vfs_read" in max(stacks, key=stacks.get)


def files_under(folder):
    return {str(file.relative_to(folder)) for file in folder.rglob("*") if file.is_file()}


def make_with_libbpf(host, version, header, arguments):
    """Runs make against a prefix that has only this libbpf.h, and what else the test put there."""
    prefix = host.scratch / "prefix"
    (prefix / "include/bpf").mkdir(parents=True, exist_ok=True)
    (prefix / "include/bpf/libbpf.h").write_text(header)
    (prefix / "libbpf.pc").write_text(
        f"Name: libbpf\nDescription: a stand-in\nVersion: {version}\n"
        f"Cflags: -I{prefix}/include\nLibs: -L{prefix} -lbpf\n")
    return host.run(f"env -u MAKEFLAGS make --no-print-directory -C {SOURCE} "
                    f"BUILD={host.scratch}/build PKG_CONFIG_PATH={prefix} {arguments}")


def header_of(major, minor):
    return f"#define LIBBPF_MAJOR_VERSION {major}\n#define LIBBPF_MINOR_VERSION {minor}\n"


@pytest.mark.parametrize("version, header, goal, finding", [
    ("0.5.0", "", "", "this one is 0.5.0."),
    ("0.5.0", "", "-k -j4 all static", "this one is 0.5.0."),
    ("0.8.1", header_of(0, 8), "", "this one is 0.8."),
    ("1.0.1", header_of(1, 0), "unit", "this one is 1.0."),
    ("1.5.0", "", "", "this one is 0.5 or earlier."),
    ("1.5.0", "#include <absent.h>\n", "", "cannot include <bpf/libbpf.h>"),
], ids=["0.5", "parallel", "0.8", "1.0", "mislabelled", "broken"])
def test_an_old_libbpf_stops_the_build_at_once(host, version, header, goal, finding):
    result = make_with_libbpf(host, version, header, goal)

    assert result.status and result.stderr.count("needs libbpf 1.1 or later") == 1
    assert finding in result.stderr and "PKG_CONFIG_PATH=" in result.stderr
    assert result.stderr.count("ktally needs") == 1
    assert not result.stdout and not (host.scratch / "build").exists()
    make_with_libbpf(host, version, header, "clean").ok()


@pytest.mark.parametrize("version, header", [("0.5.0", ""), ("1.1.0", header_of(1, 1))],
                         ids=["with libbpf", "alone"])
def test_an_old_bpftool_is_named_in_the_same_message(host, version, header):
    bpftool = host.scratch / "bpftool"
    bpftool.write_text('#!/bin/sh\n[ "$1" = version ] && echo "$0 v5.15.99"\n')
    bpftool.chmod(0o755)

    result = make_with_libbpf(host, version, header, f"BPFTOOL={bpftool}")

    assert result.status and not result.stdout and "BPFTOOL=" in result.stderr
    assert f"needs bpftool 5.16 or later, but {bpftool} is 5.15.99." in result.stderr
    assert ("needs libbpf" in result.stderr) == (version == "0.5.0")


def test_another_libbpf_reaches_both_compilers_and_the_linker(host):
    prefix = host.scratch / "prefix"

    def command(output):
        lines = make_with_libbpf(host, "1.1.0", header_of(1, 1), "-n").ok().stdout.splitlines()
        (line,) = [line for line in lines if f"-o {host.scratch}/build/{output} " in line]
        return line

    assert f"-isystem {prefix}/include" in command("bpf/ktally.bpf.o.full")
    assert f"-isystem {prefix}/include" in command("src/collect/load.o")
    assert f"-L{prefix} -Wl,-rpath,{prefix} -lbpf" in command("ktally")
    (prefix / "libbpf.a").touch()
    assert f"{prefix}/libbpf.a" in command("ktally") and "-lbpf" not in command("ktally")


def test_only_a_change_of_libbpf_compiles_the_bpf_object_again(host):
    def compiles(major, minor):
        goal = f"V=1 CLANG=true BPFTOOL=true {host.scratch}/build/bpf/ktally.bpf.o"
        result = make_with_libbpf(host, f"{major}.{minor}.0", header_of(major, minor), goal).ok()
        host.run("touch -r build/libbpf-used build/bpf/ktally.bpf.o").ok()
        return "bpf/ktally.bpf.c" in result.stdout

    assert [compiles(1, 1), compiles(1, 1), compiles(2, 0)] == [True, False, True]


def test_the_build_shows_its_commands_only_on_request(host):
    def output(arguments):
        goal = f"-B CLANG=true BPFTOOL=true {host.scratch}/build/bpf/ktally.bpf.o"
        return make_with_libbpf(host, "1.1.0", header_of(1, 1), f"{arguments} {goal}").ok().stdout

    assert output("") == "" and "bpf/ktally.bpf.c" in output("V=1")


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
    assert not dead_links(host.scratch / "a stage/opt/k/share/doc/ktally")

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
        dpkg --root=root --log=log --force-depends --path-include='*' --install ktally.deb
    """, timeout=600).ok()

    assert_profiles_dd(host, "root/usr/bin/ktally")
    assert not dead_links(host.scratch / "root/usr/share/doc/ktally")
    recommends = host.run("dpkg --field ktally.deb Recommends").ok().stdout
    loaded = host.run(r"""
        { ldd root/usr/bin/ktally; strings root/usr/bin/ktally; } >names
        grep -xE 'lib[a-z]+\.so\.[0-9]+' names | while read -r name; do
            grep -q "$name =>" names || echo "$name"
        done
    """).ok().stdout.split()
    assert {name.replace(".so.", "") for name in loaded} == set(recommends.replace(",", "").split())
