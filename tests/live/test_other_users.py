"""Root among another user's files and names, all of which each test sets up itself."""
import re
import subprocess

import pytest

from harness import paths

STACKS = "echo 'main;read 3' >in.folded"
ESCAPE = r"$(printf 'a\033[2J\233\302\233\rb')"


@pytest.mark.parametrize("links, output", [
    ("ln -s private/kept theirs", "theirs"),
    ("ln -s private/new theirs", "theirs"),
    ("ln -s private theirs", "theirs/kept"),
    ("ln -s private/kept theirs; ln -s theirs ours", "ours"),
])
def test_no_report_is_written_through_another_users_link(host, links, output):
    result = host.run(f"""
        {STACKS}; mkdir private; echo old >private/kept
        {links}; chown -h 1234 theirs
        ktally report in.folded -o {output}
    """)

    assert result.status == 1 and "theirs is another user's symbolic link" in result.stderr
    assert [file.read_text() for file in (host.scratch / "private").iterdir()] == ["old\n"]


def test_the_links_of_whoever_ran_ktally_are_followed(host):
    result = host.run(f"""
        {STACKS}; mkdir real
        ln -s "$PWD/real/" folder; ln -s folder/../folder/new file; chown -h 1234 folder
        SUDO_UID=1234 ktally report in.folded -f folded -o file -o /dev/stdout | cat
        test -L file
    """).ok()

    assert host.read("real/new") == result.stdout == "main;read 3\n"


def test_a_loop_of_links_is_an_error(host):
    result = host.run(f"{STACKS}; ln -s loop loop; ktally report in.folded -o loop")

    assert result.status == 1 and "Too many levels" in result.stderr


def test_a_folder_that_is_swapped_during_the_run_does_not_move_the_report(host):
    host.run("""
        mkdir reports private
        start_ktally -p $$ -o reports/out.json
        mv reports moved; ln -s private reports; chown -h 1234 reports
        stop_ktally
    """).ok()

    assert not list((host.scratch / "private").iterdir()) and host.read("moved/out.json")


def test_no_capture_is_sent_to_another_users_fifo(host):
    result = host.run(f"""
        {STACKS}; mkfifo out.ktally; chown 1234 out.ktally; exec 3<>out.ktally
        ktally report in.folded -o out.ktally
    """)

    assert result.status == 1 and "another user's FIFO" in result.stderr


@pytest.mark.parametrize("arguments", [
    "resolve --kallsyms fifo f", "report fifo", "-s fifo", "report in.folded -o fifo",
])
def test_nothing_waits_for_the_other_end_of_a_fifo(host, arguments):
    result = host.run(f"{STACKS}; mkfifo fifo; ktally {arguments}", timeout=20)

    assert result.status == 1 and "fifo" in result.stderr


def test_messages_stay_out_of_a_report_when_standard_streams_are_closed(host):
    host.run("ktally -v -e page-faults -o out.ktally -- true <&- >&- 2>&-").ok()

    assert "cut short" not in host.run("ktally report out.ktally").ok().stderr
    assert host.run("ktally -e page-faults -- true >&-").status == 1


def test_d_never_prints_a_tasks_name_as_it_is(host):
    result = host.run(f"""
        cp "$(command -v kernel_spin)" "{ESCAPE}"
        ktally -c "'./{ESCAPE}' 1" -n 'syscall::exit_group:entry /pid == $target/ {{
            self->name = execname; name = pid ? execname : "none";
            printf("%s %S %.3s %s %s %c\\n", execname, execname, execname, self->name, name, 27);
            trace(execname); trace(name); ustack();
            @names[execname] = count(); @mixed["text"] = count(); @mixed[name] = count();
            @texts["text"] = count();
        }}
        END {{ printa("%s %@d %@d\\n", @texts, @names); }}'
    """).ok()

    name = r"a\x1b[2J\x9b\xc2\x9b\x0db"
    assert f"{name}`_start" in result.stdout
    assert result.stdout.count(name) - result.stdout.count(name + "`") == 7
    assert re.fullmatch(r"[ -~\n]*", result.stdout + result.stderr)


def test_the_program_is_hardened(host):
    elf = subprocess.run(["readelf", "-W", "--segments", "--dynamic", "--dyn-syms", paths.KTALLY],
                         check=True, stdout=subprocess.PIPE, text=True).stdout

    for mark in (r"Flags: NOW PIE", "GNU_RELRO", r"GNU_STACK.* RW ", "__stack_chk_fail",
                 r"__\w+printf_chk"):
        assert re.search(mark, elf), mark
    assert not re.search(r"RWE|TEXTREL|RPATH|RUNPATH", elf)
