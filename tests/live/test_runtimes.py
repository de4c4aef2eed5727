"""User stacks of Go, Java and Node."""
import pytest

from harness.ustacks import hottest, stacks, whole_share

GO = """package main

import "syscall"

var n uint64

//go:noinline
func grind() {
    for i := uint64(0); i < 2000000; i++ {
        n = n*31 + i
    }
}

//go:noinline
func mill() { grind(); syscall.Getppid() }

func main() {
    for i := 0; i < 60; i++ {
        mill()
    }
}
"""

GO_RUNTIME = """package main

import "crypto/sha256"

type block [100]uint64

var from, to block
var kept []byte

//go:noinline
func move() { to = from; from = block{} }

//go:noinline
func allocate() { kept = make([]byte, 1<<16) }

//go:noinline
func hash() { sha256.Sum256(kept) }

func main() {
    for i := 0; i < 1000; i++ {
        for j := 0; j < 5000; j++ { move() }
        for j := 0; j < 20; j++ { allocate() }
        hash()
    }
}
"""

GO_CALLS = """package main

import "sync/atomic"

var n int
var turns int64

// Some processors all but never take an interrupt in a function of quick instructions.
//go:noinline
func leaf() { atomic.AddInt64(&turns, 1) }

//go:noinline
func inner() { leaf(); atomic.AddInt64(&turns, 1) }

//go:noinline
func middle() { var locals [4]int; inner(); locals[n&3] = 1; n += locals[0] }

//go:noinline
func outer() { var locals [20]int; middle(); locals[n&15] = 1; n += locals[0] }

//go:noinline
//go:nosplit
func frameless() { leaf() }

func main() {
    for i := 0; i < 30000000; i++ { outer(); frameless() }
}
"""

GO_PANIC = """package main

type cell struct{ n int }

var n int
var counter interface{ count() } = &cell{}

//go:noinline
func (c cell) count() { n += c.n }

//go:noinline
func leaf() { n++ }

//go:noinline
func other() { leaf() }

func rescue() {
    for i := 0; i < 50000000; i++ { other(); counter.count() }
    recover()
}

func main() {
    defer rescue()
    panic(n)
}
"""

UNPREEMPTED = "env GODEBUG=asyncpreemptoff=1"

JAVA = """public class Mill {
    static long sum;
    static long grind(long x) { for (int i = 0; i < 100000; i++) x = x * 31 + i; return x; }
    public static void main(String[] arguments) {
        for (long end = System.nanoTime() + 1200000000L; System.nanoTime() < end;) sum = grind(sum);
    }
}"""

NODE = """function grind(x) { for (let i = 0; i < 1e5; i++) x = (x * 31 + i) | 0; return x; }
function mill() { for (let end = Date.now() + 400, x = 0; Date.now() < end;) x = grind(x); }
mill();"""


def with_own_tmp(command):
    """So that its perf map is left nowhere."""
    return f"unshare -m sh -ec 'mount -t tmpfs none /tmp; cp * /tmp; cd /tmp; exec {command}'"


def share_whole(report):
    return whole_share([(row["key"]["ustack"], row["count"]) for row in report.rows])


def build_go(host, source, flags="-ldflags '-s -w'"):
    (host.scratch / "app.go").write_text(source)
    host.run(f"GOCACHE={host.shared}/go CGO_ENABLED=0 go build {flags} app.go", timeout=120).ok()


@pytest.mark.parametrize("mode", ["exe", "pie"])
def test_a_stripped_go_program_is_named_from_its_own_table(host, mode):
    build_go(host, GO, f"-buildmode {mode} -ldflags '-s -w'")
    calls = host.profile("-n 'syscall::getppid:entry /pid == $target/ { @[ustack()] = count(); }' "
                         "-c ./app")
    sampled = host.profile("--by ustack -- ./app")

    assert hottest(sampled) == "runtime.main;main.main;main.mill;main.grind"
    [(path, count)] = stacks(calls).items()
    assert count == 60 and path.startswith("runtime.main;main.main;main.mill;syscall.")


def stacks_once_known(host, options=""):
    """Of a second run. At this rate, the ring lasts 13 ms while ktally learns the code's rules."""
    (host.scratch / "first").symlink_to("app")
    return stacks(host.profile(f"-e cpu-clock -F 9973 --by execname,ustack {options} -- "
                               f"{UNPREEMPTED} sh -c './first; ./app'"), execname="app")


def test_a_go_function_whose_frame_is_not_in_place_keeps_its_caller_or_is_marked(host):
    build_go(host, GO_CALLS)

    chain = ["runtime.main", "main.main", "main.outer", "main.middle", "main.inner", "main.leaf"]
    paths = {path for path in stacks_once_known(host) if path.split(";")[-1] in chain[2:]}
    assert paths == {*(";".join(chain[:end]) for end in range(3, 7)),
                     "runtime.main;[cut];main.frameless;main.leaf"}


def test_a_go_wrapper_that_runs_during_a_panic_keeps_its_caller(host):
    # other() leaves a return address just where the wrapper's frame will end.
    build_go(host, GO_PANIC)

    wrapper = "main.(*cell).count"
    assert {path.partition("main.rescue;")[2] for path in stacks_once_known(host)
            if path.endswith(wrapper)} == {wrapper}


def callers_of(host, function):
    build_go(host, GO_RUNTIME, "-o named")
    return host.run(f"""objdump -d named | awk -F '[<>]' '
        /^0.*>:$/ {{ caller = $2 }} /call.*<{function}(.abi0)?>/ {{ print caller }}'
    """).ok().stdout.split()


def test_gos_own_assembly_neither_repeats_a_caller_nor_hides_one(host):
    build_go(host, GO_RUNTIME)
    result = host.run(f"ktally -f json -e cpu-clock -F 9973 --by ustack -- {UNPREEMPTED} ./app")

    paths = stacks(result.report())
    assert "runtime.main;main.main;main.move;runtime.duffcopy" in paths
    assert {path.partition("main.move")[0] for path in paths if "main.move" in path} <= {
        "runtime.main;main.main;", "[cut];"}
    assert not [path for path in paths if "main.move;main.move" in path]
    callers = {path.partition(";runtime.systemstack;")[0].split(";")[-1]
               for path in paths if ";runtime.systemstack;" in path}
    assert callers and callers <= {"[cut]", *callers_of(host, "runtime.systemstack")}
    assert "Go's own assembly" in result.stderr and "compare with gdb" not in result.stderr


def test_a_spare_frame_of_gos_does_not_count_towards_the_depth(host):
    build_go(host, GO_RUNTIME)
    paths = stacks_once_known(host, "--depth 3")

    assert {path for path in paths if path.endswith("main.move;runtime.duffcopy")} == {
        "main.main;main.move;runtime.duffcopy"}


def run_java(host, flags):
    (host.scratch / "Mill.java").write_text(JAVA)
    host.run("javac -J-XX:-UsePerfData -J-XX:TieredStopAtLevel=1 Mill.java").ok()
    return host.run("ktally -f json --by ustack -- " + with_own_tmp(
        f"java -XX:CompileCommand=quiet -XX:CompileCommand=dontinline,Mill::grind {flags} Mill"))


def test_java_is_named_by_the_map_that_it_writes_at_exit(host):
    result = run_java(host, "-XX:+PreserveFramePointer -XX:+UnlockDiagnosticVMOptions "
                            "-XX:+DumpPerfMapAtExit")

    path = hottest(result.report())
    assert path.startswith("ThreadJavaMain;JavaMain;") and path.endswith("Mill.grind(long)")
    assert share_whole(result.report()) > 0.95
    assert not [row for row in result.report().rows[:3] for frame in row["key"]["ustack"]
                if frame["module"] == "[jit]" and not frame["function"]]
    assert "-XX:" not in result.stderr


def test_java_without_its_flags_is_told_of_each_once(host):
    result = run_java(host, "")

    assert "[cut]" in hottest(result.report())
    assert result.stderr.count("+PreserveFramePointer") == 1
    assert result.stderr.count("+DumpPerfMapAtExit") == 1


@pytest.mark.parametrize("flag", ["--perf-basic-prof --interpreted-frames-native-stack", ""])
def test_node_is_whole_and_is_named_or_told_of_its_flag(host, flag):
    (host.scratch / "app.js").write_text(NODE)
    result = host.run("ktally -f json --by ustack -- "
                      + with_own_tmp(f"node --no-turbo-inlining {flag} <app.js"))

    callers = hottest(result.report()).split(";")[-2:]
    assert share_whole(result.report()) > 0.95
    assert ("mill" in callers[0] and "grind" in callers[1]) == bool(flag)
    assert result.stderr.count("--perf-basic-prof") == (not flag)
