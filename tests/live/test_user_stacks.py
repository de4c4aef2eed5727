"""The key ustack: names for user frames, and chains that are true or marked as cut."""
import re
import shutil
import subprocess
from collections import Counter

import pytest

from harness import paths
from harness.report import functions

CHAIN = "main;outer;inner"
SPIN = f"{CHAIN};spin"
FRAMES = "-O1 -g -fno-omit-frame-pointer -fno-inline -fno-optimize-sibling-calls"
LOOP = "{ for (volatile int i = 0; i < 1000000; i++); }"


def stacks(report, **wanted):
    """Samples by user stack, as "main;outer;inner". The C library's way in is left off."""
    counts = Counter()
    for row in report.rows:
        names = [name or "?" for name in reversed(functions(row["key"]["ustack"]))]
        if all(row["key"][key] == value for key, value in wanted.items()):
            counts[";".join(names[1:] if names[1:2] == ["main"] else names)] += row["count"]
    return counts


def hottest(report, **wanted):
    return stacks(report, **wanted).most_common(1)[0][0]


def copy_workload(machine, name):
    return shutil.copy(paths.WORKLOADS / "call_chain", machine.scratch / name)


def test_a_short_program_is_named_from_main_down_after_it_has_gone(host):
    result = host.run("ktally -f json --by ustack -- call_chain spin 50")

    assert hottest(result.report()) == SPIN


def test_one_path_leads_from_main_through_libc_to_the_kernel(machine):
    folded = machine.run("ktally -e cpu-clock -F 499 -f folded --by ustack,stack -- "
                         "call_chain read 500").folded()

    assert re.search(r"(^|;)call_chain`main;call_chain`outer;call_chain`inner;libc.so.6`read;"
                     r"entry_SYSCALL_64\w*;.*vfs_read", max(folded, key=folded.get))
    assert "[cut]" not in max(folded, key=folded.get)


@pytest.mark.only("arm64")
def test_the_link_register_gives_a_leaf_its_caller(guest):
    report = guest.profile("-e cpu-clock -F 199 --by ustack -- call_chain spin 1000")

    assert hottest(report).endswith(SPIN)


@pytest.mark.only("riscv64")
def test_a_chain_that_the_kernel_walks_wrongly_is_cut(guest):
    report = guest.profile("-e cpu-clock -F 199 --by ustack -- call_chain spin 1000")

    assert hottest(report) in ("[cut];spin", "[cut];inner;spin")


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

    assert "call bpf_get_stack" in host.read("programs")
    assert ("call bpf_probe_read_user" in host.read("programs")) == is_safe
    assert ("can hang Linux 6.1.0-9-amd64" in result.stderr) != is_safe
    assert hottest(result.report()) == (f"{CHAIN};read" if is_safe else "main;outer;[cut];read")


def test_time_asleep_has_the_whole_chain(machine):
    report = machine.profile("-e off-cpu --by ustack,state -- call_chain sleep 300")

    asleep = [row for row in report.rows if row["key"]["state"] == "sleeping"]
    stack = max(asleep, key=lambda row: row["weight"])["key"]["ustack"]
    assert functions(stack)[:4] == ["clock_nanosleep", "inner", "outer", "main"]


def test_twenty_thousand_call_paths_are_each_counted_exactly(host):
    folded = host.run("ktally -e page-faults --max-stacks 32768 -f folded --by ustack -- "
                      "call_paths 20000").folded()

    counts = {}
    for line, count in folded.items():
        if line.endswith("`touch"):
            bits = re.findall(r"`(zero|one)\b", line)
            assert len(bits) == 15, line
            counts[sum(1 << i for i, bit in enumerate(bits) if bit == "one")] = count
    assert counts == {path: 1 + path % 3 for path in range(20000)}


def test_a_missing_caller_is_marked_where_it_is_missing(host):
    result = host.run("ktally -i 50ms -f json --by ustack -- call_chain keep 200")

    assert sum(map(stacks, result.reports()), Counter()).most_common(1)[0][0] == (
        "main;outer;[cut];keeps_rbp")
    assert result.stderr.count("-fno-omit-frame-pointer") == 1


def test_what_a_spoilt_frame_pointer_leads_to_is_not_shown(host):
    result = host.run("ktally -f json --by ustack -- call_chain spoil 100")

    assert hottest(result.report()) == "[cut];spoils_rbp"
    assert "decoy" not in result.stdout
    assert "such as call_chain; build it with -fno-omit-frame-pointer" in result.stderr


@pytest.mark.parametrize("action", ["spin", "thread"])
def test_a_stack_that_reaches_the_start_gets_no_notice(host, action):
    result = host.run(f"ktally -f json --by ustack -- call_chain {action} 300")

    assert hottest(result.report()).endswith("outer;inner;spin")
    assert "frame pointer" not in result.stderr


def test_the_vdso_is_named(host):
    report = host.profile("--by ustack -- call_chain clock 200")

    leaves = [row["key"]["ustack"][0] for row in report.rows if row["key"]["ustack"]]
    assert ("[vdso]", "clock_gettime") in {(leaf["module"], leaf["function"]) for leaf in leaves}


def test_a_child_keeps_its_names_when_its_parent_has_gone(host):
    assert hottest(host.profile("--by ustack -- call_chain fork 100")) == SPIN


def test_each_program_of_a_process_has_its_own_names_at_the_same_addresses(host):
    copy_workload(host, "second")
    report = host.profile("--by execname,ustack -- setarch -R call_chain spin 60 ./second spin 60")

    modules = {(row["key"]["execname"], frame["module"]) for row in report.rows
               for frame in row["key"]["ustack"] if frame["function"] == "spin"}
    assert modules == {("call_chain", "call_chain"), ("second", "second")}


def test_the_work_of_an_exec_belongs_to_the_call_that_began_it(host):
    report = host.profile("-e page-faults --by ustack,stack -- sh -c 'exec call_paths 0'")

    assert {functions(row["key"]["ustack"])[0] for row in report.rows
            if "load_elf_binary" in functions(row["key"]["stack"])} == {"execve"}


def test_processes_at_different_addresses_share_their_rows(host):
    report = host.profile("-e page-faults --by ustack -- sh -c 'call_paths 1; call_paths 1'")

    assert [row["count"] for row in report.rows
            if functions(row["key"]["ustack"])[:1] == ["touch"]] == [2]


@pytest.mark.parametrize("target", ["-p $target", "-t $target", "--comm doomed"])
def test_a_program_deleted_before_the_run_is_named(host, target):
    copy_workload(host, "doomed")
    report = host.run(f"""
        start_stopped ./doomed stop spin 100; target=$!
        rm doomed
        start_ktally {target} --by ustack -f json
        resume $target
        {"stop_ktally" if "comm" in target else "wait_ktally"}
    """).report()

    assert hottest(report) == SPIN


def test_a_program_in_another_mount_namespace_is_not_taken_for_ours(host):
    host.run("mkdir box; cp $(command -v call_paths) box/program").ok()
    report = host.profile("""--by ustack -- unshare -m sh -c '
        mount -t tmpfs none box; cp $(command -v call_chain) box/program; box/program spin 500'""")

    assert hottest(report) == SPIN


def test_a_program_that_is_overwritten_never_takes_the_new_ones_names(host):
    copy_workload(host, "program")
    report = host.profile("""--by ustack -- sh -c '
        ./program spin 50; cat $(command -v call_paths) >program'""")

    assert hottest(report) in (SPIN, "[cut];?")


def test_a_loaded_library_has_its_cpp_names_demangled(host):
    (host.scratch / "plugin.cc").write_text(f"""
        namespace shop {{ template <class T> struct Till {{ static void count() {LOOP} }}; }}
        extern "C" void plugin_entry() {{ shop::Till<int>::count(); }}""")
    host.run(f"clang -x c++ {FRAMES} -shared -fPIC -o plugin.so plugin.cc").ok()

    report = host.profile("--by ustack -- call_chain ./plugin.so 100")

    assert hottest(report) == f"{CHAIN};plugin_entry;shop::Till<int>::count"


def test_a_stripped_program_is_named_by_its_own_debug_file_alone(host):
    copy_workload(host, "program")
    host.run("objcopy --only-keep-debug program program.debug\n"
             "objcopy --strip-all --add-gnu-debuglink program.debug program").ok()
    command = "--by ustack -- ./program spin 60"

    assert hottest(host.profile(command)) == SPIN
    host.run("mv program.debug kept; cp $(command -v call_paths) program.debug").ok()
    assert hottest(host.profile(command)).endswith("?;?;?;?")
    assert hottest(host.profile(f"-L --debuginfo kept {command}")).endswith(SPIN)


def strip_workload(host):
    """Leaves ./program without names, and in far/ a copy that has its symbols but no DWARF."""
    copy_workload(host, "program")
    host.run("mkdir far; objcopy --strip-debug program far/program; strip program").ok()


@pytest.mark.parametrize("place", ["far", "far/program"])
def test_debuginfo_names_a_stripped_program_without_lines(host, place):
    strip_workload(host)
    host.run(f"ktally --debuginfo {place} --by ustack -o named.ktally -- ./program spin 40\n"
             "ktally --by ustack -o bare.ktally -- ./program spin 40").ok()
    symbols = subprocess.check_output(["nm", host.scratch / "far/program"], text=True)

    assert hottest(host.run("ktally report -f json bare.ktally").report()).endswith("?;?;?;?")
    for arguments in ("named.ktally", f"bare.ktally --debuginfo {place} --focus outer"):
        report = host.run(f"ktally report -f json {arguments}").report()
        assert hottest(report).endswith(SPIN)
        leaf = report.rows[0]["key"]["ustack"][0]
        assert f"{int(leaf['address'], 16) - leaf['offset']:016x} t spin" in symbols.lower()


@pytest.mark.parametrize("arguments, name", [
    ("syscalls --syscall read -c './program read 40'", "program`outer+0x"),
    ("-n 'profile-997 /pid == $target/ { @[ustack()] = count(); }' -c './program spin 40'",
     "program`outer+0x"),
    ("-n 'profile-997 /pid == $target && arg1/ { ufunc(arg1); }' -c './program spin 40'",
     "program`spin"),
], ids=["syscalls", "aggregation", "record"])
def test_debuginfo_names_a_stripped_program_for_every_front_end(host, arguments, name):
    strip_workload(host)

    assert name in host.run(f"ktally {arguments} --debuginfo far").ok().stdout


def test_debuginfo_of_another_build_names_nothing_and_says_so(host):
    strip_workload(host)
    result = host.run("cp $(command -v call_paths) far/program\n"
                      "ktally -f json --debuginfo far --by ustack -- ./program spin 40")

    assert hottest(result.report()).endswith("?;?;?;?")
    assert "no names for program: far/program" in result.stderr


def test_d_quotes_source_from_source_dir(host):
    tree = host.scratch / "tree/tests/workloads"
    tree.mkdir(parents=True)
    (tree / "call_chain.c").write_text("from_the_other_tree\n" * 1000)
    run = "ktally -L -n 'profile-997 { @[ustack()] = count(); }' --comm call_chain -o p.html"

    host.run(f"{run} --source-dir tree -c 'call_chain spin 40'").ok()
    assert "from_the_other_tree" in host.read("p.html")
    assert "absent" in host.run(f"{run} --source-dir absent -c true").ok().stderr


def test_lines_agree_with_addr2line(host):
    report = host.profile("-L --by ustack -- call_chain spin 60")

    frames = [frame for frame in report.rows[0]["key"]["ustack"]
              if frame["module"] == "call_chain"]
    assert len(frames) == 4
    for depth, frame in enumerate(frames):
        address = hex(int(frame["address"], 16) - (depth > 0))
        place = subprocess.check_output(
            ["addr2line", "-e", paths.WORKLOADS / "call_chain", address], text=True)
        assert place.split()[0].endswith(f"{frame['file']}:{frame['line']}")


def test_a_corrupt_program_costs_only_its_names(host):
    path = copy_workload(host, "corrupt")
    with open(path, "r+b") as file:
        file.seek(60)  # e_shnum, which running it does not need
        file.write(b"\0\0")

    result = host.run("ktally -f json --by execname,ustack -- ./corrupt spin 60 call_chain spin 60")

    assert hottest(result.report(), execname="corrupt") == "[cut];?"
    assert hottest(result.report(), execname="call_chain") == SPIN
    assert "not a sound ELF file" in result.stderr


def run_jit(host, preparation):
    """In namespaces of its own, where its map is /tmp/perf-1.map."""
    copy_workload(host, "runtime")
    return host.run(f"""ktally -f json --by ustack -- unshare -mpf sh -ec '
        mount -t tmpfs none /tmp; cd /tmp; map=perf-1.map; echo 0 7fffffffffff planted >lure
        {preparation}; exec /proc/self/fd/3/runtime jit 300' 3<.""")


def test_compiled_code_is_named_from_the_perf_map_in_its_own_namespaces(host):
    assert hottest(run_jit(host, ":").report()) == f"{CHAIN};compiled loop"


@pytest.mark.parametrize("preparation, reason", [
    ("mkfifo $map", "not a regular file"),
    ("ln -s lure $map", "is a link"),
    ("mv lure $map; chown 1234 $map", "another user"),
    ("mv lure $map; touch -d 2001-01-01 $map", "older than the process"),
    ("mv lure $map; truncate -s 1T $map", "limit of 64 MiB"),
])
def test_a_bad_perf_map_costs_only_its_names(host, preparation, reason):
    result = run_jit(host, preparation)

    assert hottest(result.report()) == "[cut];?"
    assert reason in result.stderr and "planted" not in result.stdout


def test_lost_word_of_processes_is_admitted_and_those_that_stayed_keep_their_names(host):
    result = host.run("""
        start_stopped call_chain stop spin 1500; target=$!
        start_ktally -p $target --by ustack -f json
        kill -STOP $ktally
        taskset -c 0 sh -c 'for i in $(seq 800); do /bin/true; done'
        kill -CONT $ktally
        resume $target
        wait_ktally
    """)

    assert "faster than ktally could follow" in result.stderr
    assert hottest(result.report()) == SPIN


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
