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


@pytest.mark.parametrize("mode", ["exe", "pie"])
def test_a_stripped_go_program_is_named_from_its_own_table(host, mode):
    (host.scratch / "app.go").write_text(GO)
    host.run(f"GOCACHE={host.shared}/go CGO_ENABLED=0 go build -buildmode {mode} "
             "-ldflags '-s -w' app.go", timeout=120).ok()
    calls = host.profile("-n 'syscall::getppid:entry /pid == $target/ { @[ustack()] = count(); }' "
                         "-c ./app")
    sampled = host.profile("--by ustack -- ./app")

    assert hottest(sampled) == "runtime.main;main.main;main.mill;main.grind"
    [(path, count)] = stacks(calls).items()
    assert count == 60 and path.startswith("runtime.main;main.main;main.mill;syscall.")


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
