"""Scripts that read kernel structures are refused, with what to write instead."""
import pytest

from harness.scripts import on_host


@on_host
@pytest.mark.parametrize("program, word, instead", [
    ("profile-997 { @[stringof(curthread->td_name)] = count(); }", "stringof", "variable"),
    ("profile-997 { @[curthread->td_name] = count(); }", "curthread", "execname"),
    ("syscall::*read*:entry, syscall::*write*:entry "
     "{ @[execname, probefunc, fds[arg0].fi_fs] = count(); }", "fds", "arg0"),
    ('syscall::read:entry /execname != "sshd"/ { @[execname, fds[arg0].fi_pathname] = count(); }',
     "fds", "arg0"),
    ("profile-1001 /pid == $1/ { @[execname] = lquantize(curlwpsinfo->pr_pri, 0, 100, 10); }",
     "curlwpsinfo", "pid"),
])
def test_kernel_structures_are_refused_by_name(machine, program, word, instead):
    result = machine.run(f"ktally -x argref -n '{program}' 1")

    cause, _, caret, remedy = result.stderr.splitlines()
    assert (result.status, result.stdout) == (1, "")
    assert f"column {program.index(word) + 1}: {word} is not supported" in cause
    assert caret.strip() == "^" and instead in remedy
