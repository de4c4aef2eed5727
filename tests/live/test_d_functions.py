"""The provider fbt, which needs a kernel with kprobes."""
import re

import pytest

from harness.dtrace import quietly, rows

WITH_AND_WITHOUT_LINKS = pytest.mark.only("5.10", "6.12")
READS, MS = 5, 40


@pytest.mark.only("5.10", "6.1", "6.12")
def test_calls_and_latency_of_each_function_of_a_module(guest, modules):
    result = guest.run(f"""
        load_module spin.ko; load_module twin.ko
        ktally -qn 'fbt:spin::entry {{ self->start[probefunc] = timestamp; }}
            fbt:spin::return /self->start[probefunc]/ {{
                @["calls", probemod, probefunc] = count();
                @ns["ns", probefunc] = sum(timestamp - self->start[probefunc]);
                self->start[probefunc] = 0; }}
            syscall::read:entry /arg2 == {MS}/ {{ self->call = timestamp; }}
            syscall::read:return /self->call/ {{
                @ns["ns", "read"] = sum(timestamp - self->call); self->call = 0; }}' -- sh -c '
            dd if=/dev/twin of=/dev/null bs=10 count=1
            dd if=/dev/spin of=/dev/null bs={MS} count={READS}'
        cat /sys/module/spin/parameters/leaf_calls >leaf_calls
    """).ok()

    found = rows(result.stdout)
    assert {key[1:]: count for key, count in found.items() if key[0] == "calls"} == {
        ("spin", "spin_read"): READS, ("spin", "spin_outer"): READS,
        ("spin", "spin_leaf"): int(guest.read("leaf_calls"))}
    leaf, outer, read, call = (found["ns", name]
                               for name in ("spin_leaf", "spin_outer", "spin_read", "read"))
    # It spins until a tick, and the kernel has one every 4 ms.
    assert 0 < leaf < outer < read < call and outer > READS * (MS - 4) * 10**6
    assert "missed" not in result.stderr


@pytest.mark.only("5.10", "6.12", "7", "arm64")
def test_arguments_results_and_callers(machine):
    """The riscv64 kernel lets no kprobe into the start of a function."""
    counts = rows(quietly(machine, """
        fbt::vfs_read:entry /execname == "dd" && args[2] == 77/ {
            self->in = 1;
            @[stringof(args[0]->f_path.dentry->d_name.name), args[0]->f_inode->i_ino,
              arg2] = count();
            @callers[func(caller)] = count(); }
        fbt::vfs_read:return, fbt::vfs_write:return /self->in/ {
            self->in = 0; @results[probefunc, args[1]] = count(); }
    """, "-- sh -c 'stat -c %i /dev/zero >inode; dd if=/dev/zero of=/dev/null bs=77 count=3 2>&-'"))

    assert counts == {("zero", machine.read("inode").strip(), "77"): 3, ("vfs_read", "77"): 3,
                      ("vmlinux`ksys_read",): 3}


@WITH_AND_WITHOUT_LINKS
def test_every_return_is_seen_or_reported_missed(guest):
    result = guest.run("""
        ktally -qn 'fbt::do_nanosleep:entry { sleepers++; }
                    fbt::do_nanosleep:return { @["seen"] = count(); }
                    fbt::do_nanosleep:entry /sleepers == 40/ { printf("all\\n"); }' -- sh -c '
            for i in $(seq 40); do calls sleep 600000 & all="${all:-} $!"; done
            until grep -q all out; do :; done
            kill $all; wait' >out
    """).ok()

    missed = int(re.search(r"(\d+) returns missed", result.stderr)[1])
    assert 0 < missed < 40 and rows(guest.read("out")) == {("seen",): 40 - missed}


@WITH_AND_WITHOUT_LINKS
def test_a_wildcard_leaves_out_what_is_unsafe_and_says_how_many(guest):
    result = guest.run("""ktally -qn 'fbt::vfs_fsync*:entry, fbt::rcu_barrier*:entry {
        @[probefunc] = count(); }' -x zdefs -c 'sync /init'""").ok()

    assert re.search(r"'fbt::rcu_barrier\*:entry' leaves out \d+ functions? that", result.stderr)
    assert any(name.startswith("vfs_fsync") for name, in rows(result.stdout))


@WITH_AND_WITHOUT_LINKS
@pytest.mark.parametrize("program, message", [
    ("fbt::vfs_raed:entry", "Did you mean 'vfs_read'?"),
    ("fbt:spin:spin_exit:entry", "cannot attach to the function spin_exit"),
    ("fbt:spin:spin_read:entry { trace(args[0]); }", "BTF does not have the types of spin_read"),
    ("fbt::fput:return { trace(args[1]); }", "fput:return has no args[1]"),
    ("fbt:::", "the limit is 16384"),
])
def test_a_probe_that_cannot_be_had_is_explained(guest, modules, program, message):
    result = guest.run(f"load_module spin.ko; ktally -n '{program}' -d 1")

    assert result.status == 1 and message in result.stderr
