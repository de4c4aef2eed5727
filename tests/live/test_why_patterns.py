"""An incident for each pattern of `ktally why`, and healthy workloads that must show none."""
import re
import socket

import pytest

from harness import image
from harness.answer import ask, patterns, stack_of
from harness.ustacks import fetched

WATCH = "why -F 997 -d 1"


def python(code, prefix=""):
    """Watches a loop, once the interpreter has started."""
    return f"""
        start {prefix} /usr/bin/python3 -c 'if 1:
            import mmap, os, select, socket, threading, time
            open("ready", "w")
            {code}'
        await test -e ready; {WATCH} -p $job"""


def shell(code, before=""):
    return f"{before}\nstart sh -c '{code}'; {WATCH} -p $job"


def nginx(header):
    return f"""
        echo hello >index.html
        echo "daemon off; user root; pid nginx.pid; events {{}}
            http {{ access_log off; client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t;
                    uwsgi_temp_path t; scgi_temp_path t; keepalive_requests 1000000;
                    server {{ listen 127.0.0.1:$port; root $PWD; }} }}" >nginx.conf
        start taskset -c 0 $root/usr/sbin/nginx -p "$PWD" -e log -c nginx.conf; server=$job
        await pgrep -P $server >/dev/null
        start taskset -c 1 wrk -t1 -c8 -d60 -H '{header}' http://127.0.0.1:$port/index.html
        {WATCH} -p $server"""


def redis(options, is_loaded=True):
    load = "start taskset -c 1 $root/usr/bin/redis-benchmark -s socket -t set -c 8 -l -q"
    return f"""
        start taskset -c 0 $root/usr/bin/redis-server --port 0 --unixsocket socket --save '' \\
            {options}
        server=$job; await test -S socket; {load if is_loaded else ":"}
        {WATCH} -p $server"""


def sqlite(statements):
    return f"""
        sqlite3 data.db 'create table t(a)'
        start sh -c "yes '{statements}' | exec sqlite3 data.db"; {WATCH} -p $job"""


# Each has its script, the kind of its first finding, and what that one's summary must say. A fourth
# is another kind that is as true of it, and may come first.
INCIDENTS = {
    "sqlite commits each row": (sqlite("insert into t values (1);"), "frequent-sync",
                                r"sqlite3 .*fdatasync|data\.db"),
    "redis syncs always": (redis("--appendonly yes --appendfsync always"), "frequent-sync",
                           r"incr\.aof is followed by fdatasync"),
    "dd writes through": (shell("exec dd if=/dev/zero of=out bs=4k count=1M oflag=dsync"),
                          "frequent-sync", r"dd to \S+/out is synchronous: .* 4096 bytes each"),
    "a shell reads lines": (shell("while :; do while read -r x; do :; done <lines; done",
                                  "seq 100000 >lines"),
                            "tiny-io", r"sh reads \S+/lines 1 byte at a time"),
    "python logs unbuffered": (python('log = open("/dev/null", "wb", 0)\n            '
                                      'while True: log.write(b"x" * 40)'),
                               "tiny-io", "writes to /dev/null 40 bytes at a time"),
    "a shell searches its path": (shell("while :; do command -v absent; done",
                                        "PATH=$PATH$(seq -f :$PWD/bin%g -s '' 60)"),
                                  "failed-lookups", r"ENOENT, .*/\*/absent \(60\)"),
    "clients of nginx hang up": (nginx("Connection: close"), "short-connections",
                                 r"nginx has a new connection for each request on tcp 127.0.0.1:"),
    "python frees large buffers": (python('while True: b"x" * len(bytes(2000000))',
                                          "env MALLOC_MMAP_THRESHOLD_=65536"),
                                   "heap-trimming", "calls of munmap a second"),
    "python maps a file again": (python('file = open("/usr/bin/python3", "rb")\n            '
                                        "while True: mmap.mmap(file.fileno(), 0, prot=1)[::65536]"),
                                 "fault-storm", "page faults on mapped files, with .* of munmap"),
    "four names share that work": (python("""file = open("/usr/bin/python3", "rb")
            comm = os.open("/proc/self/comm", os.O_WRONLY)
            for turn in range(10 ** 9):
                os.write(comm, b"worker%d" % (turn % 4))
                mmap.mmap(file.fileno(), 0, prot=1)[::65536]"""),
                                   "fault-storm", "on mapped files, with .* of munmap"),
    "scripts share a lock file": (shell("for i in 1 2 3; do (while flock lock sleep 0.05; do :; "
                                        "done) & done; wait"),
                                  "contended-lock", r"flock .*waits for the lock on \S+/lock\."),
    "python sleeps with a lock": (python("""lock = threading.Lock()
            def refresh():
                while True:
                    with lock: time.sleep(0.01)
                    time.sleep(0.001)
            for _ in range(4): threading.Thread(target=refresh).start()"""),
                                  "contended-lock", "in refresh, which .* in clock_nanosleep"),
    "a holder computes, and sleeps after": (shell("exec convoy busy"), "contended-lock",
                                            "in save_table, which .* in user code"),
    "syncs beside a storm of calls": (
        "start taskset -c 0 dd if=/dev/zero of=/dev/null bs=1\n" +
        python('fd = os.open("out", os.O_CREAT | os.O_WRONLY)\n            '
               "while True: os.pwrite(fd, bytes(8000000), 0); os.fsync(fd)", "taskset -c 1"),
        "frequent-sync", "fsync", "kernel-time"),
    "python polls a socket": (python("a, b = socket.socketpair()\n            "
                                     "while True: select.select([a], [], [], 0)"),
                              "busy-polling", "calls pselect6 .* and gets nothing"),
    "a shell starts programs": (shell("while :; do /bin/true; done"), "process-churn",
                                r"\d+ processes a second .* above all true"),
    "sha256sum has neighbours": ("start taskset -c 0 md5sum /dev/zero\n" * 2 +
                                 shell("exec taskset -c 0 sha256sum /dev/zero"),
                                 "cpu-starvation", "sha256sum is ready to run, .* md5sum"),
    "threads give memory back": (shell("exec churn"), "tlb-shootdowns", "churn .* in madvise",
                                 "heap-trimming"),
}

HEALTHY = {
    "sha256sum": shell("exec sha256sum /dev/zero"),
    "gzip in a pipe": shell("base64 /dev/urandom | gzip | wc -c"),
    "dd with large blocks": shell("exec dd if=/dev/zero of=/dev/null bs=1M"),
    "sleep": shell("exec sleep 60"),
    "python computes": python("while True: sum(range(1000))"),
    "python waits in select": python("while True: select.select([], [], [], 0.01)"),
    "redis at rest": redis("", is_loaded=False),
    "redis under load": redis(""),
    "redis syncs each second": redis("--appendonly yes --appendfsync everysec"),
    "nginx keeps connections": nginx("Connection: keep-alive"),
    "sqlite queries": sqlite("with n(i) as (select 1 union all select i + 1 from n limit 100000) "
                             "select sum(i) from n;"),
    "a pool takes turns to wait": shell("exec convoy leader"),
    "threads with a quiet lock": shell("exec convoy free"),
}

CGROUP = """
    cd /sys/fs/cgroup; echo +{controller} >cgroup.subtree_control
    at_exit "echo -{controller} >$PWD/cgroup.subtree_control"
    mkdir box; at_exit "rmdir $PWD/box"; echo {limit} >box/{file}; cd - >/dev/null
    start sh -c 'echo $$ >/sys/fs/cgroup/box/cgroup.procs; exec {command}'
    why -d 2 --cgroup /box
"""

IN_GUESTS = {
    "a container is throttled": (
        CGROUP.format(controller="cpu", file="cpu.max", limit="20000 100000",
                      command="sha256sum /dev/zero"), "cpu-throttled", "sha256sum is ready"),
    "a container outgrows its memory": (
        CGROUP.format(controller="memory", file="memory.high", limit="8M",
                      command="dd if=/dev/zero of=/dev/null bs=64M"), "memory-reclaim", "^dd "),
    "dd outruns its disk": ("""
        for module in [0-9]*.ko; do
            insmod $module irqmode=2 completion_nsec=20000000 hw_queue_depth=1 2>/dev/null ||
                [ $? = 17 ]  # EEXIST, for what null_blk needs
        done
        at_exit "rmmod null_blk"; set_sysctl vm.dirty_ratio 2
        start dd if=/dev/zero of=/dev/nullb0 bs=1M
        await grep -qs balance_dirty /proc/$job/stack; why -d 2 -p $job
    """, "writeback", "in write on /dev/nullb0"),
    "a driver's timer is slow": ("load_module ticker.ko; why -d 2", "softirq-load",
                                 "for timers .* ticker`ticker_burn"),
    "readers share a driver's mutex": ("""
        load_module locks.ko
        for i in 1 2 3; do start dd if=/dev/locks of=/dev/null bs=20; done
        why -d 2 --comm dd
    """, "kernel-lock", "for locks`table_mutex, in read on /dev/locks. It is held by dd"),
    "writers share a driver's spinlock": ("""
        load_module locks.ko
        for cpu in 0 1; do start taskset -c $cpu dd if=/dev/zero of=/dev/locks bs=20; done
        why -d 3 --comm dd
    """, "kernel-lock", "spins in the kernel for .*locks`", "hot-module"),
}


@pytest.fixture
def servers():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return f"root={fetched('fetch-servers')} port={listener.getsockname()[1]}\n"


def check_first(answer, kind, summary, beside=None):
    first = next(finding for finding in answer["findings"] if finding["kind"] != beside)
    assert (first["kind"], first["is_pattern"]) == (kind, True)
    assert re.search(summary, first["summary"])


@pytest.mark.parametrize("name", INCIDENTS)
def test_the_first_finding_names_the_cause(host, servers, name):
    script, *expected = INCIDENTS[name]
    check_first(ask(host, servers + script, takes_precedence=expected[0] != "cpu-starvation"),
                *expected)


def ask_tasks(host, kind, code):
    """The first finding of that kind, for a loop that takes the name of each task in turn."""
    answer = ask(host, python("""def become(name):
                with open("/proc/thread-self/comm", "w") as comm: comm.write(name)
            zero = os.open("/dev/zero", os.O_RDWR)
            """ + code))
    return next(finding for finding in answer["findings"] if finding["kind"] == kind)


def check_rate(finding, call, summary):
    """The summary has the rate of the evidence, which it may round down to two figures."""
    found = re.search(summary.format(r"([\d,.]+)( million)?"), finding["summary"])
    assert found, finding["summary"]
    rate = float(found[1].replace(",", "")) * (1e6 if found[2] else 1)
    rates = {each["name"]: each.get("per_second") for each in finding["evidence"]["calls"]}
    assert rate == pytest.approx(rates[call], rel=0.1)


def test_a_finding_of_several_tasks_counts_no_other_task_s_calls(host):
    finding = ask_tasks(host, "failed-lookups", """while True:
                for name, paths in (("first", ["/missing"] * 100), ("second", ["/missing"] * 100),
                                    ("bystander", ["/"] * 200 + ["/absent"])):
                    become(name)
                    for path in paths: os.access(path, os.F_OK)""")

    check_rate(finding, "access", r"\(and 1 more\) .* {} a second: /missing\.$")


def test_a_finding_of_several_tasks_counts_the_calls_of_each(host):
    finding = ask_tasks(host, "tiny-io", """while True:
                for size in (10, 20, 30, 100):
                    become("worker%d" % size)
                    for _ in range(200): os.write(zero, b"x" * size)""")

    check_rate(finding, "write", r"\(and 3 more\) .* {} calls of write a second")
    assert finding["evidence"]["calls"][0]["bytes_each"] == pytest.approx(40, rel=0.1)


def test_a_pool_is_not_given_the_calls_of_a_lone_thread(host):
    finding = ask_tasks(host, "tiny-io", """def write(name, size, count):
                become(name)
                for _ in range(count): os.write(zero, b"x" * size)
            while True:
                write("lone", 200, 500)
                thread = threading.Thread(target=write, args=("pool", 10, 6000))
                thread.start()
                while thread.is_alive(): time.sleep(0.002)""")

    assert re.match(r"pool \(\d+ threads\) writes to /dev/zero 10 bytes at", finding["summary"])


def test_large_pieces_are_not_counted_among_tiny_ones(host):
    finding = ask_tasks(host, "tiny-io", """while True:
                for name, written, read in (("writer", 1, 100000), ("reader", 100000, 1)):
                    become(name)
                    for _ in range(1000 if written == 1 else 5): os.write(zero, bytes(written))
                    for _ in range(1000 if read == 1 else 5): os.read(zero, read)""")

    assert re.search(r"\(and 1 more\) .* /dev/zero 1 byte at a time", finding["summary"])
    assert finding["evidence"]["calls"][0]["bytes_each"] == 1


def test_the_connections_of_several_tasks_count_once_each(host):
    finding = ask_tasks(host, "short-connections", """server = socket.socket(socket.AF_UNIX)
            server.bind("socket"); server.listen()
            for turn in range(10 ** 9):
                become("worker%d" % (turn % 4))
                for _ in range(100):
                    with socket.socket(socket.AF_UNIX) as client:
                        client.connect("socket"); server.accept()[0].close()""")

    check_rate(finding, "connect", r"\(and 3 more\) .* {} a second")


@pytest.mark.parametrize("name", HEALTHY)
def test_a_healthy_workload_raises_no_alarm(host, servers, name):
    answer = ask(host, servers + HEALTHY[name])
    assert answer["is_judged"] and not patterns(answer)


@pytest.mark.only("6.12")
@pytest.mark.parametrize("name", IN_GUESTS)
def test_the_first_finding_names_a_cause_in_the_kernel(guest, modules, name):
    script, *expected = IN_GUESTS[name]
    for file, code in image.stock_modules(guest.name, "null_blk").items():
        (guest.scratch / file).write_bytes(code)
    check_first(ask(guest, script), *expected)


@pytest.mark.only("5.10", "6.1", "6.12")
def test_a_hot_module_function_has_its_line(guest, modules):
    answer = ask(guest, """
        load_module spin.ko; start dd if=/dev/spin of=/dev/null bs=100
        why -d 1 -p $job --debuginfo .
    """)

    line = (modules / "spin.c").read_text().split("/* HOT */")[0].count("\n") + 1
    check_first(answer, "hot-module", rf"spin`spin_leaf, with \d+% of it at \S*spin.c:{line}\.")
    assert stack_of(answer["findings"][0], "kernel")[:2] == ["spin`spin_leaf", "spin`spin_outer"]


@pytest.mark.only("nmi-6.12")
def test_many_tlb_misses_are_a_finding_where_they_can_be_counted(guest):
    """This PMU counts nanoseconds whatever the event, but only while the emulator has a CPU."""
    answer = ask(guest, "start tlb_work load 60000; why -d 2 -p $job")

    misses = guest.run("ktally report why.ktally -e tlb-misses -f json").report()["weight"]
    cpu_us = (answer["time"]["user_ns"] + answer["time"]["kernel_ns"]) / 1000
    check_first(answer, "tlb-misses", f"misses the TLB {misses / cpu_us:.0f} times in each micro")
    assert not [note for note in answer["notes"] if "TLB" in note]
