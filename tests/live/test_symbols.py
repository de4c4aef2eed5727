"""Kernel addresses get the names that /proc/kallsyms gives them."""
import re
import sys
from collections import defaultdict

from harness.report import functions, parse_folded, parse_json


def kallsyms(machine, names):
    """Maps each of these names to the addresses that have it."""
    pattern = "|".join(map(re.escape, sorted(names)))
    # A guest takes seconds to search the file, and much less to copy it.
    machine.run("dd if=/proc/kallsyms of=$TMPDIR/kallsyms bs=64k; cp $TMPDIR/kallsyms .").ok()
    addresses = defaultdict(set)
    for address, name in re.findall(rf"^(\w+) \w ({pattern})$", machine.read("kallsyms"), re.M):
        addresses[name].add(int(address, 16))
    return addresses


def test_every_frame_is_its_function_in_kallsyms_plus_its_offset(machine):
    report = machine.profile("-e cpu-clock:k -- sh -c 'kernel_spin 200; faults --children 5 500'")

    frames = [frame for row in report.rows for frame in row["key"]["stack"]]
    in_vmlinux = [frame for frame in frames if frame["module"] == "vmlinux"]
    assert len(in_vmlinux) > 0.9 * len(frames)
    assert {"vfs_read", "do_syscall_64"} <= set(functions(in_vmlinux))

    addresses = kallsyms(machine, {frame["function"] for frame in in_vmlinux})
    for frame in in_vmlinux:
        assert int(frame["address"], 16) - frame["offset"] in addresses[frame["function"]], frame
    assert not [name for name in addresses if name.startswith(("__pfx_", "__cfi_"))]


def test_stacks_are_leaf_first_with_no_doubled_leaf_and_none_of_ktally(machine):
    report = machine.profile("-e page-faults:k --by execname,stack -- faults --kernel 50")

    (stack,) = (functions(row["key"]["stack"])
                for row in report.rows if row["key"]["execname"] == "faulting")
    assert stack.index("read_zero") < stack.index("vfs_read") < stack.index("do_syscall_64")
    assert stack[0] != stack[1]
    assert not [name for name in stack if "bpf" in name or "perf" in name]


def test_recursion_in_the_kernel_keeps_a_frame_for_each_level(host):
    # Polling an epoll descriptor polls those that it watches, by recursion.
    (host.scratch / "nest.py").write_text("""if True:
        import os, select, sys, time
        nest = [os.eventfd(1)]
        for level in range(int(sys.argv[1])):
            nest.append(select.epoll())
            nest[-1].register(nest[-2], select.EPOLLIN)
        while time.process_time() < 0.3:
            select.select(nest[-1:], [], [])
    """)

    # Which functions recur, and whether the outermost is inlined, is up to the compiler.
    def most_repeats(levels):
        report = host.profile(f"-e cpu-clock:k -- {sys.executable} nest.py {levels}")
        stacks = [functions(row["key"]["stack"]) for row in report.rows]
        return max(stack.count(name) for stack in stacks for name in stack
                   if re.match("_*ep_", name or ""))

    assert most_repeats(4) - most_repeats(2) == 2


def test_a_bpf_program_of_several_pages_is_named_throughout(machine):
    report = machine.run("""
        start_stopped bpf_spin busy_program; target=$!
        start_ktally -e cpu-clock -p $target -d 400ms --by mod,func -f json
        kill -CONT $target
        wait_ktally
    """).report()

    (module, function), _ = report.counts("mod", "func").most_common(1)[0]
    assert module == "bpf"
    assert re.fullmatch("bpf`bpf_prog_[0-9a-f]{16}_busy_program", function)
    assert report.share(lambda key: key["mod"] is None) == 0


def test_an_address_that_belongs_to_no_symbol_stays_a_number(guest):
    # The kernel makes no symbol for an ordinary user's BPF program.
    guest.run("""
        set_sysctl kernel.unprivileged_bpf_disabled 0
        start_stopped setpriv --reuid 1000 bpf_spin unlisted; target=$!
        start_ktally -e cpu-clock -p $target -d 400ms --by addr -o out.json -o out.folded
        kill -CONT $target
        wait_ktally
    """).ok()

    (report,) = parse_json(guest.read("out.json"))
    assert report.share(lambda key: key["addr"]["function"] is None) > 0.2
    folded = parse_folded(guest.read("out.folded"))
    for frame in (row["key"]["addr"] for row in report.rows):
        if frame["function"] is None:
            assert (frame["module"], frame["offset"]) == (None, None)
            assert frame["address"] in folded


def test_frames_of_unsigned_modules_carry_their_own_module_even_where_names_repeat(guest, modules):
    guest.run("""
        load_module spin.ko
        load_module twin.ko
        grep '^spin .*(.*E.*)' /proc/modules
        ktally -e cpu-clock --by mod,stack -o out.json -o out.folded -- sh -c '
            dd if=/dev/spin of=/dev/null bs=300 count=1
            dd if=/dev/twin of=/dev/null bs=300 count=1'
    """).ok()

    (report,) = parse_json(guest.read("out.json"))
    folded = parse_folded(guest.read("out.folded"))
    for module in ("spin", "twin"):
        chain = [(module, "spin_leaf"), (module, "spin_outer"), (module, "spin_read"),
                 ("vmlinux", "vfs_read")]
        assert report.share(lambda key: key["mod"] == module and chain == [
            (frame.get("module"), frame["function"]) for frame in key["stack"][:4]]) > 0.1
        ending = f";vfs_read;{module}`spin_read;{module}`spin_outer;{module}`spin_leaf"
        assert any(line.startswith(f"{module};") and line.endswith(ending) for line in folded)


def assert_named_or_explained(result, cause):
    """Where the kernel hides its symbols, frames have right names or an early message says why."""
    report = result.report()
    names = {name for row in report.rows for name in functions(row["key"]["stack"])}
    if "vfs_read" not in names:
        before_sampling = result.stderr.partition("sampling has begun")[0]
        assert names <= {None, "[user]"} and report["kernel"] > 0
        assert cause in before_sampling
        assert cause not in result.stderr.partition("sampling has begun")[2]


def test_under_kptr_restrict_frames_are_named_or_the_cause_is_given_first(guest):
    result = guest.run("""
        set_sysctl kernel.kptr_restrict 2
        start_ktally -e cpu-clock -f json -- kernel_spin 200
        wait_ktally
    """)

    assert_named_or_explained(result, "kptr_restrict")


def test_without_cap_syslog_frames_are_named_or_the_cause_is_given_first(machine):
    result = machine.run("""
        setpriv --bounding-set=-syslog --inh-caps=-syslog \\
            ktally -v -e cpu-clock -f json -- kernel_spin 200
    """)

    assert_named_or_explained(result, "CAP_SYSLOG")
