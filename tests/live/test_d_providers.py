"""The kernel's structures and the stable providers, against loads whose counts are known."""
import os
import re
from collections import Counter

import pytest

from harness import image
from harness.dtrace import at_begin, quietly, rows
from harness.scripts import WITH_TRACEFS, on_oldest_too

EVERY_KERNEL = pytest.mark.only("host", "5.10", "6.1", "6.12", "7", "arm64")
OURS = "progenyof($target)"


def test_opens_by_process_and_path_are_those_that_strace_sees(host):
    job = "sh -c 'for i in 1 2 3; do cat /etc/passwd /no/such; ls /usr; done >/dev/null 2>&1'"
    host.run(f"strace -f -Y -s 256 -o all.txt -e trace=openat {job} || :").ok()
    expected = Counter(re.findall(r'^\d+<(\w+)> +openat\(\w+, "(.*?)"', host.read("all.txt"), re.M))

    counts = rows(quietly(host, f"""
        syscall::openat:entry /{OURS}/ {{ self->path = arg1; }}
        syscall::openat:return /self->path/ {{
            @[execname, copyinstr(self->path)] = count(); self->path = 0; }}""", f"-- {job}"))

    assert counts == expected and counts["cat", "/no/such"] == 3


@EVERY_KERNEL
def test_new_processes_have_their_arguments_and_their_ends(machine):
    text = quietly(machine, rf"""
        proc:::create /{OURS}/ {{ parent[args[0]->pr_pid] = pid; }}
        proc:::start /{OURS}/ {{ printf("start %d\n", parent[pid] == ppid); }}
        proc:::exec-success /{OURS} && pid != $target/ {{ printf("%s\n", curpsinfo->pr_psargs); }}
        proc:::exec-failure /{OURS}/ {{ printf("failed %d\n", args[0]); }}
        proc:::lwp-exit /{OURS} && execname == "calls"/ {{ @threads = count(); }}
        proc:::exit /execname == "calls" && {OURS}/ {{
            printf("exit %d\n", args[0] == CLD_EXITED); }}
    """, """-- sh -c 'calls threads 3; /dev/null 2>/dev/null; env true "a  b" c; :'""")

    lines = text.splitlines()
    assert lines[:5] == ["start 1", "calls threads 3", "exit 1", "start 1", "failed 13"]
    assert "true a  b c" in lines and lines[-1].split() == ["4"]


@EVERY_KERNEL
def test_signals_by_sender(machine):
    counts = rows(quietly(machine, f"""
        proc:::signal-send, proc:::signal-discard /{OURS} && args[2] != SIGCHLD/ {{
            @[probename, execname, args[1]->pr_pid == $target, args[2]] = count(); }}
        proc:::signal-handle /pid == $target && args[1]->si_pid == pid/ {{
            @["handle", execname, 1, arg0] = count(); }}
        syscall::rt_sigreturn:return /pid == $target/ {{ @["return", execname, 1, 0] = count(); }}
    """, """-- sh -c 'trap : USR1; trap "" USR2; for i in 1 2 3 4 5; do kill -USR1 $$; done
                      kill -USR2 $$'"""))

    assert counts == {("signal-send", "sh", "1", "10"): 5, ("signal-discard", "sh", "1", "12"): 1,
                      ("handle", "sh", "1", "10"): 5, ("return", "sh", "1", "0"): 5}


def with_null_disk(guest, options=""):
    """The start of a script. What the module needs may be loaded already, and stays so."""
    modules = image.stock_modules(guest.name, "null_blk")
    for file, code in modules.items():
        (guest.scratch / file).write_bytes(code)
    *needed, own = sorted(modules)
    return "".join(f"insmod {file} 2>/dev/null || :; " for file in needed) + (
        f'insmod {own} {options}; at_exit "rmmod null_blk"')


@pytest.mark.only("5.10", "6.1", "6.12")
def test_disk_io_by_process_adds_up_to_the_disks_own_counts(guest):
    (guest.scratch / "io.d").write_text("""
        io::: /args[1]->dev_pathname == "/dev/nullb0"/ {
            this->way = args[0]->b_flags & B_READ ? "read" : "write"; }
        io:::start /args[1]->dev_name == "nullb0"/ {
            @[execname, this->way] = sum(args[0]->b_bcount); open[arg0] = 1; }
        io:::done /open[arg0]/ { @["done", this->way] = sum(args[0]->b_bcount); open[arg0] = 0; }
        vminfo:::pgpgin /execname == "dd"/ { @["pages", "read"] = sum(arg0); }
    """)

    result = guest.run(f"""{with_null_disk(guest)}
        ktally -qs io.d -- sh -c '
            dd if=/dev/nullb0 of=/dev/null bs=64k count=7 iflag=direct
            dd if=/dev/zero of=/dev/nullb0 bs=4k count=50 conv=fsync' 2>/dev/null
        cat /sys/block/nullb0/stat >stat
    """).ok()

    assert rows(result.stdout) == {("dd", "read"): 7 << 16, ("done", "read"): 7 << 16,
                                   ("dd", "write"): 50 << 12, ("done", "write"): 50 << 12,
                                   ("pages", "read"): 7 * 16}
    _, _, _, _, requests, _, sectors, *_ = map(int, guest.read("stat").split())
    assert sectors == 50 * 8 and requests < 50, "no request had several buffers"


@pytest.mark.only("5.10", "6.12")
@pytest.mark.parametrize("queue_mode", [0, 2], ids=["bios", "requests"])
def test_every_buffer_that_starts_is_done_though_the_kernel_splits_it(guest, queue_mode):
    (guest.scratch / "io.d").write_text("""
        io:::start /args[1]->dev_name == "nullb0"/ {
            @["start"] = sum(open[arg0] = args[0]->b_bcount); }
        io:::done /open[arg0]/ { @["done"] = sum(open[arg0]); open[arg0] = 0; }""")

    result = guest.run(f"""{with_null_disk(guest, f"queue_mode={queue_mode}")}
        echo 16 >/sys/block/nullb0/queue/max_sectors_kb
        ktally -qs io.d -- dd if=/dev/nullb0 of=/dev/null bs=256k count=4 iflag=direct 2>/dev/null
    """).ok()

    assert rows(result.stdout) == {("start",): 1 << 20, ("done",): 1 << 20}


def test_a_signal_that_kills_is_not_handled(host):
    text = quietly(host, "proc:::signal-handle /pid == $target/ { trace(arg0); }",
                   "-- sh -c 'trap : USR1; kill -USR1 $$; kill -TERM $$' || :")

    assert text.split() == ["10"]


@pytest.mark.only("host", "5.10", "6.12", "7")
def test_the_schedulers_probes_agree_with_the_threads_own_counts(machine):
    """It counts from one of the thread's switches to another, so that none is half seen."""
    counts = rows(quietly(machine, """
        sched:::off-cpu /self->switches/ {
            @["counted"] = max(curthread->nvcsw + curthread->nivcsw - self->switches); }
        sched:::sleep, sched:::preempt, sched:::off-cpu, sched:::on-cpu /self->switches/ {
            @seen[probename] = count(); }
        sched:::dequeue /args[1]->pr_pid == $target/ { last = args[2]->cpu_id; }
        sched:::on-cpu /self->switches && last != cpu/ { @seen["elsewhere"] = count(); }
        sched:::on-cpu /pid == $target && !self->switches && !has_ended/ {
            self->switches = curthread->nvcsw + curthread->nivcsw; }
        syscall::exit_group:entry /pid == $target/ { has_ended = 1; self->switches = 0; }
    """, "-- sh -c 'for i in 1 2 3 4 5; do env sleep 0.05; done; :'"))

    sleeps, preemptions = counts.pop(("sleep",)), counts.pop(("preempt",), 0)
    assert counts == dict.fromkeys([("counted",), ("off-cpu",), ("on-cpu",)], sleeps + preemptions)


@on_oldest_too
def test_sysinfo_counts_calls_and_bytes(machine):
    counts = rows(quietly(machine, "sysinfo:::*write* /pid == $target/ {@[probename] = sum(arg0)}",
                          "-- sh -c 'for i in 1 2 3; do printf 12345; done >/dev/null'"))

    assert counts == {("syswrite",): 3, ("writech",): 15}


def test_vminfo_counts_the_faults_that_the_kernel_does(host):
    text = quietly(host, """
        syscall::brk:entry /pid == $target && !before/ {
            before = curthread->min_flt + curthread->maj_flt; }
        vminfo:::as_fault /pid == $target && before/ { seen += arg0; }
        syscall::exit_group:entry /pid == $target/ {
            printf("%d %d", seen, curthread->min_flt + curthread->maj_flt - before); }
    """, "-c 'calls getppid 1'")

    seen, counted = map(int, text.split())
    assert seen == counted > 10


@pytest.mark.only("6.1", "6.12")
def test_lockstats_waits_add_up_to_the_modules_own_clock(guest, modules):
    result = guest.run("""
        load_module locks.ko
        ktally -qn 'lockstat:::adaptive-block, lockstat:::adaptive-spin /execname == "dd"/ {
                        @[sym(arg0), args[0]->owner.counter != 0] = sum(arg1); }
                    END { trunc(@, 1); }' -- sh -c '
            for i in 1 2 3; do dd if=/dev/locks of=/dev/null bs=30 count=10 2>/dev/null & done
            wait'
        cat /sys/module/locks/parameters/mutex_wait_ns >waited
    """).ok()

    assert list(rows(result.stdout).values()) == [pytest.approx(int(guest.read("waited")), rel=0.1)]


@EVERY_KERNEL
def test_any_tracepoint_has_its_name_and_its_typed_arguments(machine):
    counts = rows(quietly(machine, f"""
        sdt:::sched_process_[ef][xo]* /{OURS}/ {{ @[probename, arg9] = count(); }}
        sdt:::sched_process_exec /{OURS}/ {{
            @[basename(args[2]->filename), args[0] == curthread] = count(); }}
    """, "-- /bin/sh -c 'calls getppid 1; calls getppid 1; :'"))

    assert counts.pop(("sh", "1"), 1) == 1 and counts.pop(("sched_process_exec", "0")) in (2, 3)
    assert counts == {("sched_process_fork", "0"): 2, ("sched_process_exit", "0"): 3,
                      ("calls", "1"): 2}


@pytest.mark.only("6.12")
def test_tracefs_tells_a_tracepoints_subsystem(guest):
    listing = guest.run(f"{WITH_TRACEFS} ktally -ln sdt:signal::").ok().stdout

    assert sorted(line.split()[-1] for line in listing.splitlines()[1:]) == [
        "signal_deliver", "signal_generate"]


@EVERY_KERNEL
def test_descriptors_have_their_paths(machine):
    text = quietly(machine, rf"""
        syscall::write:entry /{OURS} && execname == "sh"/ {{
            printf("%s %s %s %d %s\n", fds[arg0].fi_pathname, fds[arg0].fi_name, fds[99].fi_name,
                   (fds[arg0].fi_oflags & O_APPEND) != 0, cwd); }}
    """, "-- sh -c 'cd /proc/sys; echo >>/dev/null; echo | read line'")

    assert text.splitlines()[:2] == ["/dev/null null <none> 1 /proc/sys",
                                     "<pipefs> <pipefs> <none> 0 /proc/sys"]


def test_structures_agree_with_proc(host):
    result = host.run(r"""
        setpriv --reuid=1234 --regid=567 --clear-groups calls sleep 60000 & job=$!
        await is_in_nanosleep $job
        cat /proc/$job/status >status
        ktally -qn 'proc:::signal-send /args[1]->pr_pid == $1/ {
            this->task = (struct task_struct *)args[1]->pr_addr;
            printf("Name %s VmSize %d PPid %d Uid %d Gid %d Threads %d State %c\n",
                args[1]->pr_fname, this->task->mm->total_vm * $2, args[1]->pr_ppid, args[1]->pr_uid,
                args[1]->pr_gid, args[1]->pr_nlwp, args[0]->pr_sname); exit(0); }' \
            $job $(($(getconf PAGESIZE) / 1024)) -c "sh -c 'kill $job'"
    """).ok()

    words = result.stdout.split()
    status = dict(re.findall(r"^(\w+):\s+(\S+)", host.read("status"), re.M))
    read = dict(zip(words[::2], words[1::2]))
    assert read.pop("State") in "SRZ" and len(read) == 6
    assert read == {name: status[name] for name in read}


def test_bit_fields_ids_and_unnamed_unions(host):
    text = at_begin(host, r"""printf("%d %d %d %d", gid, curthread->in_execve,
        &curthread->mm->pgd > (void *)curthread->mm, curthread->group_leader->tgid > 0)""")

    assert text.split() == [str(os.getgid()), "0", "1", "1"]
    assert quietly(host, """sdt:::sched_process_exec /pid == $target/ {
        trace(curthread->in_execve); trace(curthread->in_iowait); }""",
                   "-c 'calls getppid 1'") == "10\n"


def test_the_users_caller_needs_no_frame_pointer(host):
    counts = rows(quietly(host, """syscall::getppid:entry /pid == $target/ {
        @[umod(ucaller), stackdepth > 0, ustackdepth > 0] = count(); }""", "-c 'calls getppid 9'"))

    assert counts == {("calls", "1", "1"): 9}


def test_solariss_name_for_a_call_is_linuxs_with_a_notice(host):
    result = host.run("""ktally -c 'calls getppid 1' -qn '
        syscall::rexit:entry, syscall::open64:entry /pid == $target/ { trace(probefunc); }'""").ok()

    assert result.stdout == "exit_group\n" and "rexit is taken as exit_group" in result.stderr
    assert "open64 is taken as open. The C library calls openat" in result.stderr


@pytest.mark.parametrize("program, message", [
    ("profile-97 { @[curthread->t_procp] = count(); }", "Solaris's own"),
    ("BEGIN { trace(curthread->mm->totl_vm); }", "Did you mean 'total_vm'?"),
    ("BEGIN { trace((struct nonesuch *)0); }", "no struct nonesuch"),
    ("BEGIN { trace(*curthread); }", "Choose one of its members"),
    ("sdt:::sched_swich", "Did you mean 'sched_switch'?"),
    ("sdt:::sched_switch { trace(args[7]); }", "has no args[7]"),
    ("sdt:::sched_switch, sdt:::sched_wakeup { trace(args[0]); }", "a clause of its own"),
    ("lockstat:::adaptive-acquire", "ktally -ln lockstat:::"),
])
def test_what_this_kernel_lacks_is_named(host, program, message):
    result = host.run(f"ktally -n '{program}'")

    assert (result.status, result.stdout) == (1, "") and message in result.stderr
