"""D's one-liners beside the same questions in bpftrace: how soon each starts, and what it costs."""
import contextlib
import functools
import io
import re
import shlex
import sys
import time
from dataclasses import dataclass, replace
from pathlib import Path

import tools
from tools import KTALLY, judge, peer, show, take_turns

sys.path.append(str(tools.HERE.parent / "live"))
from harness import guest, image, module  # noqa: E402

FIRINGS = str(tools.BUILD / "bench/firings")


@dataclass(frozen=True)
class Question:
    ours: str
    theirs: str
    load: tuple[str, ...] = ()  # the arguments of `firings`


# bpftrace gets raw tracepoints, which need no tracefs and are its quickest.
QUESTIONS = {
    "nothing": Question("", ""),
    "kernel stacks": Question("profile-997 /arg0/ { @[stack()] = count(); }",
                              "profile:hz:997 { @[kstack] = count(); }"),
    "opens": Question(
        "syscall::openat:entry { @[execname, copyinstr(arg1)] = count(); }",
        "rawtracepoint:sys_enter /arg1 == 257/ "
        "{ @[comm, str(uptr(((struct pt_regs *)arg0)->si))] = count(); }", ("open", "100000")),
    "new processes": Question(
        'proc:::exec-success { printf("%d %s\\n", pid, curpsinfo->pr_psargs); }',
        "rawtracepoint:sched_process_exec { $mm = curtask->mm; "
        'printf("%d %r\\n", pid, buf(uptr($mm->arg_start), $mm->arg_end - $mm->arg_start)); }',
        ("exec", "1000")),
    "disk I/O": Question(
        "io:::start { @[execname] = sum(args[0]->b_bcount); }",
        "rawtracepoint:block_bio_queue { @[comm] = sum(((struct bio *)arg0)->bi_iter.bi_size); }",
        ("disk", "5000")),
    "signals": Question(
        "proc:::signal-send { @[execname, args[2]] = count(); }",
        "rawtracepoint:signal_generate { @[comm, arg0] = count(); }", ("signal", "100000")),
}
OF_MODULE = Question(
    "fbt:spin::entry { self->t[probefunc] = timestamp; } fbt:spin::return /self->t[probefunc]/ "
    "{ @[probefunc] = quantize(timestamp - self->t[probefunc]); self->t[probefunc] = 0; }",
    # In a kretprobe, bpftrace's `func` is not the function that returns.
    " ".join(f"kprobe:spin:spin_{name} {{ @t[tid, {i}] = nsecs; }} "
             f"kretprobe:spin:spin_{name} /@t[tid, {i}]/ "
             f'{{ @["{name}"] = hist(nsecs - @t[tid, {i}]); delete(@t[tid, {i}]); }}'
             for i, name in enumerate(("read", "outer", "leaf", "locked"))))
MEASURES_OF_CALLS = {
    "in BPF, for each read": "firings $tool spin 5000",
    "added to each read, with the kernel's probes":
        """firings 0 spin 5000 | awk "{ print \\$1 - $bare }" """}


def _commands(question: Question, bpftrace: str, ktally: str = KTALLY,
              ends_at_once: bool = False) -> dict[str, tools.Command]:
    return {"ktally": [ktally, "-qn", question.ours + " BEGIN { exit(0); }" * ends_at_once],
            "bpftrace": [bpftrace, "-q", "-e",
                         question.theirs + " BEGIN { exit(); }" * ends_at_once]}


def _milliseconds(commands: dict[str, tools.Command], name: str) -> float:
    time.sleep(0.1)  # attaching just after a detach waits for a grace period
    start = time.perf_counter()
    tools.output_of(commands[name])
    return 1000 * (time.perf_counter() - start)


def _nanoseconds_in_bpf(commands: dict[str, tools.Command], load: tuple[str, ...],
                        name: str) -> float:
    with tools.running(commands[name]) as tool:
        time.sleep(tools.SETTLE_SECONDS)
        spent = tools.output_of(["taskset", "-c", "0", FIRINGS, str(tool.pid), *load],
                                cwd=tools.BUILD)
        return float(spent)


def one_liners() -> None:
    for title, question in QUESTIONS.items():
        commands = _commands(question, peer("bpftrace"), ends_at_once=True)
        medians = show(f"{title}: start to exit", "ms",
                       take_turns(15, commands, functools.partial(_milliseconds, commands)))
        judge("against bpftrace", medians["ktally"] / medians["bpftrace"], 1 / 5)
        if not question.load:
            continue
        commands = _commands(question, peer("bpftrace"))
        measure = functools.partial(_nanoseconds_in_bpf, commands, question.load)
        medians = show(f"{title}: in BPF, for each firing", "ns", take_turns(5, commands, measure))
        judge("against bpftrace", medians["ktally"] / medians["bpftrace"], 1.5)


def _guest_with_bpftrace() -> guest.Guest:
    """All is in its initramfs, so that neither tool waits for 9p."""
    launcher = Path(peer("bpftrace"))
    _, loader, _, libraries, program, _ = shlex.split(launcher.read_text().splitlines()[1])
    needed = tools.output_of([loader, "--library-path", libraries, "--list", program])
    names = {*re.findall(r"(/\S+) \(0x", needed), loader, program, str(launcher)}
    plain = image.x86_image("6.12")
    files = {name: Path(name).read_bytes() for name in names} | {
        "/ktally/firings": Path(FIRINGS).read_bytes(),
        "/spin.ko": (module.build("6.12") / "spin.ko").read_bytes()}
    return guest.Guest("6.12", Path(tools.SCRATCH.name), replace(plain, files=plain.files | files),
                       guest.Settings(memory_mb=2048))


def functions() -> None:
    """In an emulated guest, since a module must be loaded. Only the ratios mean anything."""
    machine = _guest_with_bpftrace()

    def run(script: str) -> float:
        with contextlib.redirect_stdout(io.StringIO()):
            return float(machine.run(script, timeout=300).ok().stdout.split()[-1])

    def seconds(name: str) -> float:
        """Until its probes are on. Removing them is the kernel's work, and the same for both."""
        now = "cut -d' ' -f1 /proc/uptime"
        return run(f"""before=$({now})
            after=$({shlex.join(starters[name])} | {{ read line; {now}; cat >/dev/null; }})
            awk "BEGIN {{ print $after - $before }}" """)

    def nanoseconds(measure: str, name: str) -> float:
        command = _commands(OF_MODULE, peer("bpftrace"), "ktally")[name]
        return run(f"""bare=$(firings 0 spin 5000); {shlex.join(command)} >/dev/null & tool=$!
            sleep 5; {measure}; kill -9 $tool; wait $tool || :""")

    # BEGIN may run before the other probes are on.
    starters = _commands(Question(OF_MODULE.ours + ' tick-1ms { printf("on\\n"); exit(0); }',
                                  OF_MODULE.theirs + ' interval:ms:1 { printf("on\\n"); exit(); }'),
                         peer("bpftrace"), "ktally")

    with contextlib.closing(machine):
        run("insmod /spin.ko; mount -t tracefs none /sys/kernel/tracing; echo 0")
        tools_by_name = dict.fromkeys(("ktally", "bpftrace"))
        medians = show("a module's functions: start to first firing", "s",
                       take_turns(5, tools_by_name, seconds))
        judge("against bpftrace", medians["ktally"] / medians["bpftrace"], 1 / 5)
        for title, measure in MEASURES_OF_CALLS.items():
            medians = show(f"a module's functions: {title}", "ns",
                           take_turns(3, tools_by_name, functools.partial(nanoseconds, measure)))
            judge("against bpftrace", medians["ktally"] / medians["bpftrace"], 1.5)
