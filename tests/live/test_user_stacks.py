"""The key ustack: one path with the kernel's stack, counted exactly, with every kind of event."""
import re

import pytest

from harness import paths
from harness.report import functions
from harness.ustacks import hottest, stacks

CHAIN = "main;outer;inner"
SPIN = f"{CHAIN};spin"


def test_a_short_program_is_named_from_main_down_after_it_has_gone(host):
    result = host.run("ktally -f json --by ustack -- call_chain spin 50")

    assert hottest(result.report()) == SPIN


def test_one_path_leads_from_main_through_libc_to_the_kernel(machine):
    folded = machine.run("ktally -e cpu-clock -F 499 -f folded --by ustack,stack -- "
                         "call_chain read 500").folded()

    assert re.search(r"(^|;)call_chain`main;call_chain`outer;call_chain`inner;libc.so.6`read;"
                     r"entry_SYSCALL_64\w*;.*vfs_read", max(folded, key=folded.get))
    assert "[cut]" not in max(folded, key=folded.get)


@pytest.mark.only("arm64", "riscv64")
def test_a_sampled_leaf_has_its_callers_on_every_architecture(guest):
    report = guest.profile("-e cpu-clock -F 199 --by ustack -- call_chain spin 500")

    assert hottest(report).endswith(SPIN) and "[cut]" not in hottest(report)


@pytest.mark.parametrize("keys", ["ustack,stack", "stack,ustack"])
def test_kernel_frames_are_nearer_the_leaf_whatever_the_order_of_keys(host, keys):
    host.run(f"ktally --by {keys} --top 1 -o out.txt -o out.folded -- call_chain read 100").ok()

    assert re.search(r"vfs_read.*`read\+.*`main\+", host.read("out.txt"), re.DOTALL)
    assert re.search(r"`main;.*`read;.*vfs_read", host.read("out.folded"))


@pytest.mark.parametrize("package, is_safe", [("6.1.27-1", False), ("6.1.37-1", True)])
def test_no_interrupt_reads_user_memory_where_that_could_deadlock(host, package, is_safe):
    result = host.run(f"""
        start_stopped sh -c 'kill -STOP $$; exec call_chain read 300'; target=$!
        export KERNEL_RELEASE=6.1.0-9-amd64 KERNEL_VERSION='#1 SMP Debian {package}'
        LD_PRELOAD={paths.BUILD}/preload/old_kernel.so \\
            start_ktally -e cpu-clock:k -p $target --by ustack -f json
        for id in $(sed -n 's/^prog_id:.//p' /proc/$ktally/fdinfo/*); do
            PATH=$PATH:/usr/sbin bpftool prog dump xlated id $id
        done >programs
        resume $target
        wait_ktally
    """)

    assert "call bpf_ktime_get_ns" in host.read("programs")
    assert ("call bpf_probe_read_user" in host.read("programs")) == is_safe
    assert ("can hang Linux 6.1.0-9-amd64" in result.stderr) != is_safe
    assert hottest(result.report()) == (f"{CHAIN};read" if is_safe else "main;outer;[cut];read")


def test_time_asleep_has_the_whole_chain(machine):
    report = machine.profile("-e off-cpu --by ustack,state -- call_chain sleep 300")

    asleep = [row for row in report.rows if row["key"]["state"] == "sleeping"]
    stack = max(asleep, key=lambda row: row["weight"])["key"]["ustack"]
    assert functions(stack)[:4] == ["clock_nanosleep", "inner", "outer", "main"]


def test_twenty_thousand_call_paths_are_each_counted_exactly(host):
    # The first run lets ktally learn the code's rules: so many snapshots would fill its ring.
    folded = host.run("ktally -e page-faults --max-stacks 32768 -f folded --by ustack -- "
                      "sh -c 'call_paths 0; sleep 0.2; call_paths 20000'").folded()

    counts = {}
    for line, count in folded.items():
        if line.endswith("`touch"):
            bits = re.findall(r"`(zero|one)\b", line)
            assert len(bits) == 15, line
            counts[sum(1 << i for i, bit in enumerate(bits) if bit == "one")] = count
    assert counts == {path: 1 + path % 3 for path in range(20000)}


@pytest.mark.parametrize("action", ["spin", "thread"])
def test_a_stack_that_reaches_the_start_gets_no_notice(host, action):
    result = host.run(f"ktally -f json --by ustack -- call_chain {action} 300")

    assert hottest(result.report()).endswith("outer;inner;spin")
    assert "[cut]" not in result.stderr


def test_the_work_of_an_exec_belongs_to_the_call_that_began_it(host):
    report = host.profile("-e page-faults --by ustack,stack -- sh -c 'exec call_paths 0'")

    assert {functions(row["key"]["ustack"])[0] for row in report.rows
            if "load_elf_binary" in functions(row["key"]["stack"])} == {"execve"}


def test_processes_at_different_addresses_share_their_rows(host):
    report = host.profile("-e page-faults --by ustack -- sh -c 'call_paths 1; call_paths 1'")

    assert [row["count"] for row in report.rows
            if functions(row["key"]["ustack"])[:1] == ["touch"]] == [2]


@pytest.mark.only("6.12")
def test_a_kernel_thread_has_no_user_stack(guest):
    report = guest.profile("-e off-cpu -p 2 -d 100ms --by ustack")
    switches = guest.profile("-e context-switches -a --by execname,ustack -- "
                             "cat /proc/sys/vm/stat_refresh")

    assert set(stacks(report)) == {""}
    assert {len(row["key"]["ustack"]) for row in switches.rows
            if re.match("kworker|ksoftirqd|rcu_", row["key"]["execname"])} == {0}


@pytest.mark.only("host", "5.10")
@pytest.mark.parametrize("depth", [1, 2, 100])
def test_a_precise_event_gives_the_same_stacks_but_5_10_refuses_it(machine, depth):
    plain, precise = (machine.run(f"ktally -f folded -e {event} --comm faulting --depth {depth} "
                                  "--by ustack,stack -- sh -c 'faults 50; faults --kernel 50'")
                      for event in ("page-faults", "page-faults:p"))

    assert sum(plain.folded().values()) == 100
    if machine.name == "5.10":
        assert precise.status == 1 and "Leave out the modifier p" in precise.stderr
    else:
        assert precise.folded() == plain.folded()
