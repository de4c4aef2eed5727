"""--help, the man page, the completions and the manual agree with the program."""
import re
import shlex

import pytest

from harness import paths
from harness.manual import dead_links, transcript

DOCS = paths.TESTS.parent / "docs"


def help_of(host, command=""):
    return host.run(f"ktally {command} --help").ok().stdout


def commands(host):
    section = help_of(host).split("Commands")[1].split("\n\n")[0]
    return ["", *re.findall(r"^  (\w+) ", section, re.MULTILINE)]


def options(host, command):
    return set(re.findall(r"^  (?:-., |    )(--[\w-]+)", help_of(host, command), re.MULTILINE))


def bash_offers(host, line):
    """What the completion offers at the end of the line."""
    words = re.findall(r"[:=]|[^\s:=]+", line) + [""] * line.endswith(" ")
    (host.scratch / "complete").write_text(f"""
        . /usr/share/bash-completion/bash_completion
        . {paths.MANUAL}/ktally.bash
        COMP_LINE={shlex.quote(line)} COMP_POINT={len(line)}
        COMP_WORDS=({shlex.join(words)}) COMP_CWORD={len(words) - 1}
        _ktally ktally
        echo "${{COMPREPLY[@]}}"
    """)
    return set(host.run("bash complete").ok().stdout.split())


def test_help_leads_with_examples_that_parse_and_fits_two_screens(host):
    for command in commands(host):
        text = help_of(host, command)
        assert len(text.splitlines()) <= 80 and max(map(len, text.splitlines())) <= 80
        examples = re.findall(r"^  (?:sudo )?(ktally.*?)  ", text.split("Usage:")[0], re.MULTILINE)
        assert examples
        for example in examples:
            words = shlex.split(example.split(" -- ")[0])
            assert host.run(shlex.join([*words, "--help"])).ok().stdout == text


def test_the_man_page_has_every_option_and_renders_without_warnings(host):
    page = host.run(f"MANWIDTH=80 man --warnings --local-file {paths.MANUAL}/ktally.1").ok()

    assert page.stderr == ""
    words = set(re.findall(r"[\w:-]+", page.stdout))
    for command in commands(host):
        assert options(host, command) <= words
    assert {"execname", "folded", "dTLB-load-misses", "sched:sched_switch"} <= words


def test_bash_offers_each_commands_own_options(host):
    assert bash_offers(host, "ktally ") == set(commands(host)) - {""}
    for command in commands(host):
        assert bash_offers(host, f"ktally {command} --") == options(host, command)


@pytest.mark.parametrize("line, offers", [
    ("ktally -e dTLB-load-m", {"dTLB-load-misses"}),
    ("ktally -e sched:sched_sw", {"sched_switch"}),
    ("ktally --by pid,exe", {"pid,execname"}),
    ("ktally report --format=fol", {"folded"}),
    ("ktally report comp", {"complete"}),
    ("ktally -d ", set()),
])
def test_bash_completes_values(host, line, offers):
    assert bash_offers(host, line) == offers


def test_the_program_takes_every_value_that_is_offered(host):
    for option in ("--by", "--format", "--color"):
        values = " ".join(bash_offers(host, f"ktally {option} "))
        assert values
        host.run(f"for value in {values}; do ktally {option} $value --version; done").ok()

    host.run("ktally -e page-faults -o a.ktally -- true").ok()
    for basis in bash_offers(host, "ktally diff --normalize "):
        host.run(f"ktally diff --normalize {basis} a.ktally a.ktally").ok()


def test_zsh_completes_in_a_terminal(host):
    completions = {
        "ktally ann": "ktally annotate",
        "ktally --max-s": "ktally --max-stacks=",
        "ktally diff --norm": "ktally diff --normalize=",
        "ktally -e sched:sched_sw": "ktally -e sched:sched_switch",
        "ktally --by pid,exe": "ktally --by pid,execname",
        "ktally report --format=fol": "ktally report --format=folded",
        "ktally -d 1 -- user_sp": "ktally -d 1 -- user_spin",
    }
    (host.scratch / "_ktally").write_text((paths.MANUAL / "ktally.zsh").read_text())
    (host.scratch / "setup").write_text("""
        fpath=($PWD $fpath)
        autoload compinit && compinit -uD
        record() { print -r -- $BUFFER >>lines; BUFFER= }
        zle -N record && bindkey '^B' record
    """)
    (host.scratch / "type").write_text("""
        zmodload zsh/zpty
        zpty shell TERM=xterm zsh -f
        zpty -w shell '. ./setup; print READY$?'
        zpty -r shell screen '*READY0*'
        for line; zpty -wn shell $line$'\\t\\C-B'
        zpty -w shell 'print DONE$?'
        zpty -r shell screen '*DONE[0-9]*'
    """)
    host.run(f"zsh -f type {shlex.join(completions)}").ok()

    assert [line.rstrip(" ,") for line in host.read("lines").splitlines()] == [
        *completions.values()]


def test_the_contents_list_every_page(host):
    contents = (DOCS / "README.md").read_text().split("\n## ")[0]

    pages = {str(page.relative_to(DOCS)) for page in DOCS.rglob("*.md")} - {"README.md"}
    assert pages and pages == set(re.findall(r"\]\((.*?)\)", contents))


def test_every_link_and_anchor_resolves(host):
    assert not dead_links(DOCS.parent)


def test_the_tour_can_be_followed(host):
    steps = transcript((DOCS / "README.md").read_text())
    patterns = ["vmlinux`vfs_read", r"\A\Z", r"\[all\]", r"\A\Z", "1 byte at a time"]

    for (command, _), pattern in zip(steps, patterns, strict=True):
        assert re.search(pattern, host.run(command.removeprefix("sudo ")).ok().stdout)
    assert "vfs_read" in host.read("dd.html")
