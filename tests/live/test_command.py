"""A command runs under ktally as it would without it."""
import pytest

from harness import paths


@pytest.mark.parametrize("command", [
    """-- printf '[%s]' 'two words' '' "it's" -d""",
    """-c "printf '[%s]' \\"two words\\" '' it\\\\'s -d" """,
])
def test_arguments_arrive_as_they_were_quoted(host, command):
    assert host.run(f"ktally -o report.txt {command}").ok().stdout == "[two words][][it's][-d]"


@pytest.mark.parametrize("command, status", [
    ("true", 0), ("sh -c 'exit 7'", 7), ("sh -c 'kill -SEGV $$'", 139), ("sh -c 'kill $$'", 143),
])
def test_the_status_is_the_commands_own_and_the_report_is_still_written(host, command, status):
    result = host.run(f"ulimit -c 0; ktally -e page-faults --by uid -f folded -- {command}")

    assert result.status == status
    assert result.stdout.startswith("0 ")


@pytest.mark.parametrize("command, status", [("no-such-program", 127), ("./not-executable", 126)])
def test_a_command_that_cannot_be_run_gets_the_shells_status(host, command, status):
    result = host.run(f"touch not-executable; ktally -- {command}")

    assert result.status == status
    assert command in result.stderr


def test_the_command_keeps_its_streams(host):
    # Not a timer, which can miss so brief a command and would warn of that.
    result = host.run("echo input | ktally -q -e page-faults -o report.txt -- "
                      "sh -c 'cat; echo errors >&2'").ok()

    assert (result.stdout, result.stderr) == ("input\n", "errors\n")


@pytest.mark.parametrize("probe", [
    "env", "cat /proc/self/limits", "grep '^Sig[BI]' /proc/self/status", "ls /proc/self/fd",
    "grep -E '^(Umask|Cpus_allowed|NSpgid|NSsid)' /proc/self/status",
])
def test_the_command_inherits_exactly_what_ktally_did(host, probe):
    host.run(f"""
        ulimit -S -n 200; ulimit -S -l 64; trap '' USR1 HUP; exec 7</dev/null
        {probe} >alone
        ktally -o report.txt -- {probe} >under_ktally
    """).ok()

    assert host.read("under_ktally") == host.read("alone") != ""


def test_user_runs_the_command_as_that_user(host):
    result = host.run("""
        ktally --user nobody -o report.txt -- sh -c 'id -ru; id -u; id -G'
        id -u nobody; id -u nobody; id -G nobody
    """).ok()

    lines = result.stdout.splitlines()
    assert lines[:3] == lines[3:]


@pytest.mark.parametrize("command", [
    "sleep 600 & echo $! >>pids; wait",
    'trap "" TERM; sleep 600 & echo $! >>pids; wait',
], ids=["ordinary", "ignoring SIGTERM"])
def test_a_duration_ends_the_command_and_its_children(host, command):
    result = host.run(f"""
        ktally -e page-faults -d 300ms -f json -- sh -c 'echo $$ >pids; {command}'
        for pid in $(cat pids); do await has_exited $pid; done
    """, timeout=20)

    assert result.report()["samples"] > 0
    assert len(host.read("pids").split()) == 2


def test_what_a_command_starts_to_clean_up_is_not_ended_with_it(host):
    # Ignoring SIGTERM keeps the many children alive, and they make ktally's search a long one.
    (host.scratch / "command").write_text("""
        trap '' TERM
        for i in $(seq 1000); do sleep 600 & done
        trap 'sleep 0.1; echo $? >status; exit' TERM
        touch ready
        wait
    """)
    host.run("""
        ktally -e page-faults -o out -- sh command &
        await test -e ready
        kill $!; wait $!
    """)

    assert host.read("status") == "0\n"


def test_a_child_that_is_forked_during_the_search_for_descendants_gets_sigterm(host):
    (host.scratch / "command").write_text("""
        echo $PPID >keeper
        read line <go
        sh -c 'trap "echo >ended; exit" TERM; touch forked; sleep 600 & wait'
        echo "The shell must not exec its last command."
    """)
    # strace stops the search at the first process that it reads.
    host.run("""
        mkfifo go
        ktally -e page-faults -o out -- sh command & ktally=$!
        await test -s keeper
        strace -p $(cat keeper) -P /proc/1/stat -e inject=openat:signal=STOP:when=1 2>trace &
        await grep -q attached trace
        kill $ktally
        await grep -q "stopped by SIGSTOP" trace
        echo >go
        await test -e forked
        kill -CONT $(cat keeper)
        wait
    """)

    assert (host.scratch / "ended").exists()


@pytest.mark.parametrize("failing, status", [
    ("ktally -e no-such-event", 2),
    ("ktally -o no/such/folder.txt", 1),
    ("setpriv --bounding-set=-all --inh-caps=-all ktally", 1),
])
def test_when_set_up_fails_the_command_is_not_run_and_no_process_is_left(host, failing, status):
    # cat ends only when every process that inherited the pipe is gone.
    result = host.run(f"({failing} -- touch ran || echo $?) | cat", timeout=20)

    assert result.stdout == f"{status}\n"
    assert not (host.scratch / "ran").exists()


def test_a_keeper_that_is_slow_to_leave_is_no_descendant(host):
    run = f"LD_PRELOAD={paths.BUILD}/preload/slow_exit.so ktally -e page-faults -i 10ms -o out"

    assert "live on" not in host.run(f"{run} -- true").ok().stderr
    assert "live on" in host.run("""
        ktally -e page-faults -i 10ms -o out -- sh -c '
            . "$PRELUDE"; await grep -q "live on" log &' 2>log
        cat log
    """).ok().stdout


def test_a_script_without_its_interpreter_is_not_called_misspelt(host):
    result = host.run("echo '#!/no/such/shell' >script; chmod +x script; ktally -- ./script")

    assert result.status == 127 and "interpreter" in result.stderr
