"""ktally top under tmux, and the call tree."""
import os
import re
import signal
import time

import pytest

from harness.terminal import Terminal

SPIN = "-e cpu-clock -i 100ms -- kernel_spin 600000"
# The first row is under the headings. Which function clears memory depends on the CPU.
FIRST = r"^ +(?:self|share) .*\n +([\d.]+)% .*?[▸▾] "
READING_ZEROS = FIRST + r"(read_zero|\w*clear_user\w*|rep_stos\w*)$"


@pytest.fixture
def terminal(host):
    opened = Terminal(host.scratch)
    opened.expect(r"^\$")
    yield opened
    opened.close()


def start(terminal, host, arguments):
    """Runs top from a script that, unlike bash, repairs no modes. Returns its pid."""
    (host.scratch / "top.sh").write_text(f"""
        trap : INT QUIT
        ulimit -c 0
        stty -g >before
        sh -c 'echo $$ >pid; exec "$@"' sh ktally top {arguments}
        status=$?
        stty -g >after
        echo "status $status"
    """)
    terminal.press("sh top.sh", "Enter")
    terminal.expect("q quit")
    return int(host.read("pid"))


def assert_restored(terminal, host, status):
    assert int(terminal.expect(r"status (\d+)$")[1]) == status
    assert host.read("after") == host.read("before")
    assert terminal.switches() == "0 1 0\n"


def test_a_known_workload_comes_first_in_every_view(terminal, host):
    start(terminal, host, SPIN)

    terminal.expect(READING_ZEROS)
    terminal.press("Enter")
    terminal.expect(r"▾ [^▸]* vfs_read\n.* \w*sys_read\S*$")
    terminal.press("Down", "Left")
    terminal.until(lambda screen: "▾" not in screen)
    terminal.press("2")
    assert float(terminal.expect(FIRST + "vmlinux$")[1]) > 50
    terminal.press("Tab")
    assert float(terminal.expect(FIRST + "read$")[1]) > 50
    terminal.press("4")
    process = terminal.expect(FIRST + r"kernel_spin +pid (\d+)$")
    assert host.run(f"cat /proc/{process[2]}/comm").stdout == "kernel_spin\n"
    terminal.press("?")
    terminal.expect("pause the picture")
    terminal.press("x", "q")
    assert_restored(terminal, host, 0)
    terminal.expect(r"^ktally: \d+ samples of cpu-clock")
    assert not os.path.exists(f"/proc/{process[2]}")


def test_a_filter_keeps_the_rows_that_match(terminal, host):
    start(terminal, host, "-e cpu-clock -i 100ms -- sh -c 'user_spin 600000 & kernel_spin 600000'")
    terminal.press("4")
    terminal.until(lambda screen: "▸ kernel_spin" in screen and "▸ user_spin" in screen)

    terminal.press("/", "USEX", "BSpace", "Enter")
    screen = terminal.until(lambda screen: "/USE:" in screen and screen.count("▸") == 1
                            and "q quit" in screen)
    assert re.search(r"/USE: ([\d.]+)%\n +\1% .*user_spin", screen)
    terminal.press("Escape")
    terminal.expect("▸ kernel_spin")


def test_a_paused_picture_stays_and_is_what_is_saved(terminal, host):
    start(terminal, host, SPIN)
    terminal.expect(READING_ZEROS)
    terminal.press("3", "p")
    paused = terminal.until(lambda screen: "PAUSED" in screen and "p resume" in screen)
    time.sleep(0.4)
    assert terminal.screen() == paused

    terminal.press("s", "C-u", "no/folder", "Enter")
    terminal.expect("not saved: cannot write no/folder.ktally")
    terminal.press("C-u", "top.sh", "Enter")
    terminal.expect("not saved: top.sh exists")
    terminal.press("C-u", "kept", "Enter")
    terminal.expect("saved kept.ktally")
    saved = host.run("ktally report kept.ktally --by syscall -f json").report()
    assert f"{saved['samples']} samples of cpu-clock" in paused
    assert re.search(rf" {saved.counts('syscall')['read']} +▸ read$", paused, re.MULTILINE)

    terminal.press("p")
    terminal.until(lambda screen: screen.splitlines()[1] != paused.splitlines()[1])


def test_a_key_switches_events_and_waiting_is_shown_outside_the_scheduler(terminal, host):
    start(terminal, host, "-e cpu-clock,off-cpu -i 100ms -- sleep 600")
    terminal.expect(r"e cpu-clock \(1/2\)")
    terminal.expect("0 samples matched|is empty because")
    terminal.press("e")
    terminal.expect(FIRST + r"\w*nanosleep$")


def test_names_and_the_commands_output_stay_text(terminal, host):
    (host.scratch / "command").write_text(r"""
        printf '\033[2J\303\251' >/proc/self/comm
        cat
        (: >/dev/tty) 2>/dev/null || printf 'no \033[?1049lterminal\n'
        while [ ! -e done ]; do :; done
        exit 7
    """)
    start(terminal, host, "-e cpu-clock -i 100ms -- sh command")
    terminal.press("4")
    terminal.expect(FIRST + r"\\x1b\[2Jé ")
    terminal.expect(r"^sh: no \\x1b\[\?1049lterminal$")

    (host.scratch / "done").touch()
    assert_restored(terminal, host, 7)
    terminal.expect(r"^no \\x1b\[\?1049lterminal$")


def test_a_command_that_is_ended_can_write_more_than_a_pipe_holds(terminal, host):
    (host.scratch / "command").write_text("""
        trap 'seq 100000; echo cleaned up; exit' TERM
        echo ready
        sleep 600 & wait
    """)
    start(terminal, host, "-e cpu-clock -i 100ms -- sh command")
    terminal.expect("^sh: ready$")
    terminal.press("q")

    assert_restored(terminal, host, 0)
    terminal.expect("^100000\ncleaned up$")


def test_losses_are_shown_with_their_remedy(terminal, host):
    start(terminal, host, "-e page-faults --max-stacks 1 -i 100ms -- "
                          "sh -c 'while :; do faults --names 500 5000; done'")
    terminal.expect(r"lost\s+\(table_full\)[\s\S]*\[lost\][\s\S]*raise --max")


def test_it_fits_any_size(terminal, host):
    start(terminal, host, SPIN)
    terminal.expect(READING_ZEROS)
    terminal.press("3")
    terminal.resize(1, 1)
    terminal.press("NPage", "End", "Home", "?", "x", "m", "x")
    terminal.resize(20, 2)
    terminal.expect(r"\A +[\d.]+% ▸ read$")
    terminal.resize(160, 50)
    terminal.expect(r"\A ktally top .{130,}\n(.*\n){48} q quit")


def test_ctrl_z_gives_the_terminal_back_until_fg(terminal):
    terminal.press(f"ktally top {SPIN}", "Enter")
    terminal.expect(READING_ZEROS)
    terminal.press("C-z")
    terminal.expect("Stopped")
    assert terminal.switches() == "0 1 0\n"

    terminal.resize(90, 20)
    terminal.press("bg; sleep 0.3; echo free$?", "Enter")
    terminal.expect("^free0")
    terminal.press("fg", "Enter")
    terminal.expect(r"\A ktally top .*\n(.*\n){18} q quit")
    terminal.press("3")
    terminal.expect(FIRST + "read$")
    assert terminal.switches() == "1 0 1\n"


@pytest.mark.parametrize("name, status", [("INT", 0), ("TERM", 0), ("HUP", 0), ("QUIT", 131),
                                          ("SEGV", 139)])
def test_a_signal_leaves_the_terminal_as_it_was(terminal, host, name, status):
    os.kill(start(terminal, host, "-e cpu-clock -p $$"), signal.Signals[f"SIG{name}"])
    assert_restored(terminal, host, status)


def test_a_second_sigint_restores_the_modes_of_a_terminal_that_is_stuck(terminal, host):
    pid = start(terminal, host, "-e cpu-clock -i 10ms -p $$")
    terminal.press("C-s")
    host.run(f"""
        until grep -q 'wait_woken\\|tty_write' /proc/{pid}/stack; do sleep 0.02; done
        kill -INT {pid}
        sleep 0.2
        kill -INT {pid}
        await has_exited {pid}
    """).ok()
    terminal.press("C-q")

    terminal.expect("status 130")
    assert host.read("after") == host.read("before")


def test_it_ends_when_the_terminal_goes_even_without_sighup(terminal, host):
    terminal.tmux("new-window", "-c", str(host.scratch),
                  "trap '' HUP; echo $$ >pid; exec ktally top -e cpu-clock -p $$")
    terminal.expect("q quit")
    terminal.tmux("kill-window")
    host.run('await has_exited "$(cat pid)"', timeout=30).ok()


@pytest.mark.parametrize("command, message", [
    ("TERM=dumb ktally top", "cannot move its cursor\n.*ktally -i 1"),
    ("TERM=nonesuch ktally top", "no terminfo entry for TERM=nonesuch\n.*TERM=xterm"),
    ("env -u TERM ktally top", "TERM is not set"),
    ("ktally top </dev/null", "standard input is not one"),
    ("ktally top -e cpu-clock -- ./nonesuch", "cannot run ./nonesuch"),
])
def test_what_cannot_be_shown_is_refused_with_a_remedy(terminal, command, message):
    terminal.press(f"{command}; echo status $?", "Enter")
    terminal.expect(rf"{message}[\s\S]*^status (1|127)$")
    assert terminal.switches() == "0 1 0\n"


def test_without_a_terminal_it_points_to_intervals(host):
    result = host.run("ktally top")

    assert (result.status, result.stdout) == (1, "")
    assert "ktally -i 1" in result.stderr


def test_the_tree_agrees_with_folded_stacks(host):
    host.run("ktally -e cpu-clock -o run.ktally -- kernel_spin 200").ok()
    folded = host.run("ktally report run.ktally -f folded").folded()
    down, up = (host.run(f"ktally report run.ktally -f tree --top 0 {way}").ok().stdout
                for way in ("", "--reverse"))

    def samples(tree, function):
        return sum(map(int, re.findall(rf"(\d+)  [-|` ]*{function}$", tree, re.MULTILINE)))

    reading = sum(count for stack, count in folded.items() if "vfs_read" in stack.split(";"))
    assert samples(down, "vfs_read") == samples(up, "vfs_read") == reading > 0
    assert samples(down, r"\[all\]") == sum(folded.values())
    assert down.index(" do_syscall_64") < down.index(" vfs_read")
    assert up.index(" vfs_read") < up.index(" do_syscall_64")
    assert host.run("ktally report run.ktally --reverse").status == 2
