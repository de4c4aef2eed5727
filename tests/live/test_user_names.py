"""Names for user frames: from which files, and for how long after a process has gone."""
import re
import shutil
import subprocess

import pytest

from harness import paths
from harness.ustacks import hottest, path_of, stacks

CHAIN = "main;outer;inner"
SPIN = f"{CHAIN};spin"
FRAMES = "-O1 -g -fno-omit-frame-pointer -fno-inline -fno-optimize-sibling-calls"
LOOP = "{ for (volatile int i = 0; i < 1000000; i++); }"


def copy_workload(machine, name):
    return shutil.copy(paths.WORKLOADS / "call_chain", machine.scratch / name)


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

    assert hottest(report) in (SPIN, "?;?;?;?")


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
              if frame["module"] == "call_chain" and frame["function"] != "_start"]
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

    assert hottest(result.report()) == f"{CHAIN};?"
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


def build(host, source, flags=""):
    (host.scratch / "app.c").write_text(source)
    host.run(f"gcc -w -O1 -fno-inline -fno-optimize-sibling-calls app.c -o app {flags}").ok()


GRIND = f"""
    static void grind(void) {LOOP}
    static void mill(void) {{ for (int i = 0; i < 40; i++) grind(); }}
    int main(void) {{ mill(); }}"""


def test_minidebuginfo_names_local_functions(host):
    build(host, GRIND)
    host.run("""objcopy --only-keep-debug app names; objcopy -S -K grind -K mill -K main names
        xz names; objcopy -S --add-section .gnu_debugdata=names.xz app
        head -c 200 names.xz >cut.xz
        objcopy --update-section .gnu_debugdata=cut.xz app cut""").ok()

    assert hottest(host.profile("--by ustack -- ./app")) == "main;mill;grind"
    assert hottest(host.profile("--by ustack -- ./cut")) == "?;?;?"


def test_a_function_without_a_name_is_one_frame_by_its_start(host):
    build(host, GRIND)
    start, size = re.search(r"0*(\w+) (\w+) t grind",
                            host.run("nm -S app; strip app").ok().stdout).groups()
    report = host.run("ktally --by ustack -o out.folded -o out.txt -o out.json -- ./app\n"
                      "cat out.json").report()

    assert sum(f"`0x{start} " in line for line in host.read("out.folded").splitlines()) == 1
    assert f"app`0x{start}+0x" in host.read("out.txt")
    inside = range(int(start, 16), int(start, 16) + int(size, 16))
    leaves = [leaf for row in report.rows for leaf in row["key"]["ustack"][:1]
              if leaf["module"] == "app" and int(leaf["address"], 16) in inside]
    assert {int(leaf["address"], 16) - leaf["offset"] for leaf in leaves} == {inside.start}


@pytest.mark.parametrize("flags", ["", "-fcf-protection -Wl,-z,ibtplt", "-fuse-ld=lld", "-no-pie"])
def test_a_stub_is_named_as_objdump_names_it_and_leads_to_its_caller(host, flags):
    """It drops the stub's page before each call, so that the stub's first instruction faults."""
    build(host, """#define _GNU_SOURCE
        #include <dlfcn.h>
        #include <sys/mman.h>
        #define ALONE __attribute__((aligned(4096)))
        extern char __executable_start[], etext[];
        int labs(long);
        ALONE void loop(int (*advise)(void *, long, int)) {
            char *own = (char *)loop;
            for (long i = 0; i < 100; i++) {
                advise(__executable_start, own - __executable_start, MADV_DONTNEED);
                advise(own + 4096, etext - own - 4096, MADV_DONTNEED);
                labs(i);
            }
        }
        ALONE int main(void) { loop(dlsym(RTLD_DEFAULT, "madvise")); }""", f"-fno-builtin {flags}")
    report = host.profile("-e page-faults --period 1 --by ustack -- ./app")

    stubs = [row["key"]["ustack"] for row in report.rows
             if row["key"]["ustack"] and row["key"]["ustack"][0]["function"] == "labs@plt"]
    assert {path_of(stack) for stack in stubs} == {"main;loop;labs@plt"}
    start = int(stubs[0][0]["address"], 16) - stubs[0][0]["offset"]
    assert f"{start:016x} <labs@plt>:" in host.run("objdump -d app").ok().stdout


def test_assembly_without_a_type_or_a_size_is_named(host):
    build(host, """void bare(void);
        asm(".text; bare: mov $200000000, %eax; 1: dec %eax; jnz 1b; ret");
        int main(void) { bare(); }""")

    assert hottest(host.profile("--by ustack -- ./app")) == "main;bare"


MOVES_ITS_CODE = f"""
    #define _GNU_SOURCE
    #include <signal.h>
    #include <string.h>
    #include <sys/mman.h>
    __attribute__((section("hot"), aligned(4096))) void grind(void) {LOOP}
    int main(int argc, char **argv) {{
        int flags = MAP_PRIVATE | MAP_ANONYMOUS;
        char *copy = memcpy(mmap(0, 4096, 7, flags, -1, 0), grind, 4096);
        if (argv[1][0] == 'o') copy[1000] ^= 1;
        if (argv[1][0] == 'r') mremap(copy, 4096, 4096, MREMAP_MAYMOVE | MREMAP_FIXED, grind);
        else memcpy(mmap(grind, 4096, 7, flags | MAP_FIXED, -1, 0), copy, 4096);
        if (argc > 2) raise(SIGSTOP);
        for (int i = 0; i < 300; i++) grind();
    }}"""


@pytest.mark.parametrize("way, is_named", [("copy", True), ("remap", True), ("other", False)])
def test_code_moved_to_anonymous_pages_keeps_its_names_if_it_is_the_same(host, way, is_named):
    build(host, MOVES_ITS_CODE)
    reports = host.run(f"""
        ktally -f json --by ustack -- ./app {way}
        start_stopped ./app {way} stop; target=$!
        start_ktally -p $target --by ustack -f json; resume $target; wait_ktally""").reports()

    assert [hottest(report) == "main;grind" for report in reports] == [is_named] * 2


IN_OWN_TMP = "unshare -mpf sh -ec 'mount -t tmpfs none /tmp; exec /proc/self/fd/3/app' 3<."


def test_a_perf_map_names_code_in_a_file_that_is_not_elf_even_if_written_at_exit(host):
    build(host, r"""
        #define _GNU_SOURCE
        #include <stdio.h>
        #include <sys/mman.h>
        #include <time.h>
        int main(void) {
            int fd = memfd_create("code", 0);
            write(fd, "\x55\x48\x89\xe5\xb8\0\0\x40\0\xff\xc8\x75\xfc\x5d\xc3", 15);
            void (*code)(void) = mmap(0, 15, PROT_READ | PROT_EXEC, MAP_SHARED, fd, 0);
            while (clock() < CLOCKS_PER_SEC / 5) code();
            usleep(1000000);
            fprintf(fopen("/tmp/perf-1.map", "w"), "%lx f late\n", code);
        }""")
    report = host.profile(f"--by ustack -- {IN_OWN_TMP}")

    assert hottest(report) == "main;late"


def jit_app(body):
    """Makes 100 page faults from `code`, in `heap`. The body may `list` lines of its perf map."""
    return r"""
        #include <stdio.h>
        #include <stdlib.h>
        #include <string.h>
        #include <sys/mman.h>
        #include <sys/prctl.h>
        #include <unistd.h>
        #define PAGES(n, prot) mmap(0, 4096 * (n), prot, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
        void list(char *start, int size, char *name) {
            FILE *map = fopen("/tmp/perf-1.map", "a");
            fprintf(map, "%lx %x %s\n", start, size, name);
            fclose(map);
        }
        int main(void) {
            char *heap = PAGES(1, PROT_WRITE | PROT_EXEC), *code = heap + 2048;
            memcpy(code, "\x55\x48\x89\xe5\x88\x07\x5d\xc3", 8);
            usleep(200000); /* only a living process leads to its map */
            for (int i = 0; i < 100; i++) ((void (*)(char *))code)(PAGES(1, PROT_WRITE));
            """ + body + "}"


def test_a_perf_map_is_read_at_the_end_though_a_filling_table_was_drained_before_it(host):
    build(host, jit_app("""
        for (int name = 1; name < 256; name++) {
            prctl(PR_SET_NAME, &name);
            *(char *)PAGES(1, PROT_WRITE) = 1;
            usleep(100);
        }
        list(code, 8, "late");"""))
    report = host.profile(f"-e page-faults --by ustack,execname --max-stacks 256 -- {IN_OWN_TMP}")

    assert stacks(report)["main;late"] == 100


def test_a_perf_map_that_is_written_anew_at_the_same_size_is_read_again(host):
    build(host, jit_app("""
        list(code, 8, "old");
        while (system("grep -q '`old' /proc/self/fd/3/reports")) {
            ((void (*)(char *))code)(PAGES(1, PROT_WRITE));
            usleep(20000);
        }
        FILE *map = fopen("/tmp/perf-1.map", "r+");
        fprintf(map, "%lx 8 new\\n", code);
        fclose(map);
        ((void (*)(char *))code)(PAGES(1, PROT_WRITE));"""))
    host.run(f"ktally -e page-faults --by ustack -i 100ms -f folded -- {IN_OWN_TMP} >reports").ok()

    assert "`new " in (host.scratch / "reports").read_text()


def test_the_last_line_of_a_perf_map_counts_however_many_it_covers(host):
    build(host, jit_app("""
        list(code, 8, "old");
        for (int i = 1; i <= 100; i++) list(heap + 16 * i, 16, "dead");
        list(heap, 4096, "new");"""))
    report = host.profile(f"-e page-faults --by ustack -- {IN_OWN_TMP}")

    assert stacks(report)["main;new"] == 100
