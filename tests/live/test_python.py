"""Python's functions in user stacks. The interpreter's own tracebacks are the oracle."""
import json
import re
import shutil
from collections import Counter

import pytest

from harness.report import functions
from harness.ustacks import fetched, is_whole

VERSIONS = ["debian", "3.9", "3.10", "3.11", "3.12", "3.13"]
CALLS = "-n 'syscall::getppid:entry /pid == $target/ { @[ustack()] = count(); }'"
# Frames are cut until ktally has read the interpreter, which can start in less time than that.
PAUSE = "import time; time.sleep(0.2)\n"

# Each call of here() makes one system call, and notes where Python itself thinks that it is.
SCRIPT = '''
import os, sys, threading
seen = []

def here():
    frames, frame = [], sys._getframe()
    os.getppid(); line = frame.f_lineno
    while frame:
        code = frame.f_code
        frames.append([getattr(code, "co_qualname", code.co_name), code.co_filename,
                       frame.f_lineno if frames else line])
        frame = frame.f_back
    seen.append(frames)

class Füße:
    def __init__(self):
        here()

    @property
    def 数(self):
        return [here() for _ in "x"]

def generate():
    yield here()
    yield sorted([1], key=lambda _: Füße(
    ).数)

async def wait():
    here()

def recurse(depth):
    return recurse(depth - 1) if depth else here()

def main():
    for _ in range(20):
        list(generate())
        Füße()
        next(wait().__await__(), None)
    recurse(30)
    for number in range(20):
        exec(compile("\\n" * 300 * number + f"def f{number}(): here()\\nf{number}()",
                     f"made{number}.py", "exec"))
    for thread in [threading.Thread(target=here) for _ in range(3)]:
        thread.start()
        thread.join()

main()
with open("seen", "w", encoding="utf-8") as file:
    file.write(repr(seen).replace("'", '"'))
'''


def interpreter(version):
    if version == "debian":
        return "/usr/bin/python3"
    if not shutil.which("micromamba"):
        pytest.skip("other versions of Python come from conda-forge, which needs micromamba")
    return fetched("fetch-python", version)


def python_frames(stack):
    return [[frame["function"], frame["file"], frame["line"]] for frame in stack if "file" in frame]


@pytest.mark.parametrize("version", VERSIONS)
def test_every_call_has_the_frames_that_python_itself_sees(host, version):
    (host.scratch / "skript-ü.py").write_text(PAUSE + SCRIPT)
    report = host.profile(f"{CALLS} -c '{interpreter(version)} -X utf8 skript-ü.py'")

    found = [python_frames(row["key"]["ustack"])
             for row in report.rows for _ in range(row["count"])]
    assert sorted(found) == sorted(json.loads(host.read("seen")))
    for row in report.rows:
        assert is_whole(row["key"]["ustack"])
        assert not [name for name in functions(row["key"]["ustack"]) if "EvalFrame" in (name or "")]


def python_paths(host, version, script):
    """The calls of getppid by their Python frames and marks, root first."""
    (host.scratch / "app.py").write_text(PAUSE + script)
    paths = Counter()
    for row in host.profile(f"{CALLS} -c '{interpreter(version)} app.py'").rows:
        paths[";".join(f"{frame['module']}:{frame['function']}" if "file" in frame else "[cut]"
                       for frame in reversed(row["key"]["ustack"])
                       if "file" in frame or frame["function"] == "[cut]")] += row["count"]
    return {path.replace("app.py:", ""): count for path, count in paths.items()}


@pytest.mark.parametrize("version", VERSIONS)
def test_a_throw_through_a_generator_has_all_its_callers_or_a_mark(host, version):
    paths = python_paths(host, version, """import os
def inner():
    try: yield
    except ValueError: yield os.getppid()
def outer(): yield from inner()
def drive():
    generator = outer(); next(generator); generator.throw(ValueError)
drive()""")

    # 3.9 itself does not know who threw.
    assert paths == {("[cut]" if version == "3.9" else "<module>;drive") + ";outer;inner": 1}


@pytest.mark.parametrize("version", VERSIONS)
def test_code_compiled_where_other_code_was_freed_has_its_own_file(host, version):
    paths = python_paths(host, version, """import os
for page in range(10):
    exec(compile("os.getppid()", f"/templates/{page}/__page__.html", "exec"))""")

    assert paths == {f"<module>;{page}/__page__.html:<module>": 1 for page in range(10)}


def test_a_subinterpreters_frames_follow_those_of_its_host(host):
    paths = python_paths(host, "debian", """import _xxsubinterpreters as guests
def run(): guests.run_string(guests.create(), "import os; os.getppid()")
run()""")

    assert paths == {"<module>;run;<string>:<module>": 1}


def test_a_forked_child_has_its_frames_or_a_mark(host):
    (host.scratch / "app.py").write_text("""import os
for _ in range(50):
    os.wait() if os.fork() else (os.getppid(), os._exit(0))""")
    report = host.profile(f"{CALLS.replace('pid == $target', 'progenyof($target)')} "
                          "-c '/usr/bin/python3 app.py'")

    assert sum(row["count"] for row in report.rows
               if {"<module>", "[cut]"} & set(functions(row["key"]["ustack"]))) == 50


def test_each_of_many_sleeping_threads_has_its_functions(host):
    (host.scratch / "app.py").write_text("""import threading, time
def rest(): time.sleep(60)
for _ in range(1100): threading.Thread(target=rest).start()
time.sleep(0.1); open("ready", "w").close(); rest()""")
    report = host.run("""/usr/bin/python3 app.py & target=$!
        await test -e ready
        ktally -p $target -e off-cpu -d 50ms --by tid,ustack --top 0 -f json""").report()

    assert len({row["key"]["tid"] for row in report.rows
                if "rest" in functions(row["key"]["ustack"])}) == 1101


STATS = """import os
def probe():
    for _ in range(60000):
        os.stat("/usr/share/doc/libc6/copyright")
probe()
"""


@pytest.mark.parametrize("name", ["python3", "renamed"])
def test_a_scripts_function_and_line_are_on_the_path_to_the_kernels_lookup(host, name):
    (host.scratch / "app.py").write_text(STATS)
    shutil.copy("/usr/bin/python3", host.scratch / name)
    folded = host.run(f"ktally --by ustack,stack -o out.ktally -- ./{name} app.py\n"
                      "ktally report -f folded out.ktally").folded()

    lookups = {line: count for line, count in folded.items() if ";filename_lookup" in line}
    assert re.search(r"app.py`<module> \S*app.py:5;app.py`probe \S*app.py:4;.*libc.so.6`fstatat;",
                     max(lookups, key=lookups.get))


def test_a_depth_counts_pythons_frames(host):
    (host.scratch / "app.py").write_text(PAUSE + "import os\ndef ask(depth):\n"
                                         "    ask(depth - 1) if depth else os.getppid()\nask(20)")
    report = host.profile(f"{CALLS.replace('ustack()', 'ustack(15)')} "
                          f"-c '{interpreter('3.9')} app.py'")

    [row] = report.rows
    assert len(row["key"]["ustack"]) == 15 and functions(row["key"]["ustack"])[-10:] == ["ask"] * 10


@pytest.mark.parametrize("version", ["debian", "3.9", "3.13"])
def test_threads_and_children_that_were_already_asleep_have_their_functions(host, version):
    (host.scratch / "app.py").write_text("""import os, threading, time
def rest():
    open(str(threading.get_native_id()) + ".tid", "w").close()
    time.sleep(60)
def worker():
    rest()
if os.fork():
    threading.Thread(target=worker).start()
rest()
""")
    report = host.run(f"""
        {interpreter(version)} app.py & target=$!
        await sh -c '[ $(ls | grep -c tid) = 3 ]'
        for tid in *.tid; do await grep -q 'nanosleep\\|select' /proc/${{tid%.tid}}/stack; done
        ktally -p $target --descendants -e off-cpu -d 50ms --by tid,ustack -f json""").report()

    assert sorted([(name, line) for name, _, line in python_frames(row["key"]["ustack"])[:2]]
                  for row in report.rows) == [[("rest", 4), ("<module>", 9)]] * 2 + [
                      [("rest", 4), ("worker", 6)]]


def test_an_unknown_python_keeps_its_native_frames_and_says_which_it_is(host):
    (host.scratch / "app.py").write_text("import os\nos.getppid()")
    result = host.run(f"ktally -f json {CALLS} -c '{interpreter('3.14')} app.py'")

    names = functions(result.report().rows[0]["key"]["ustack"])
    assert names[names.index("[cut]") + 1].startswith(("_PyEval_EvalFrame", "_TAIL_CALL"))
    assert names[-1] == "_start" and "Python 3.14 cannot be read" in result.stderr
