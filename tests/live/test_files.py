"""The keys `file` and `errno`."""
import csv
import io
import re

import pytest

from harness import strace
from harness.report import total
from harness.ustacks import fetched

EVERYWHERE = pytest.mark.only("host", "5.10", "6.12", "arm64", "riscv64")
BY_FILE = "ktally syscalls -f json --by file,errno"


def calls_of(machine, mode, call):
    """By file and errno, where the folder that it ran in is HERE."""
    result = machine.run(f'ip link set lo up 2>/dev/null || :; cd "$TMPDIR"; pwd -P >&2;'
                         f"{BY_FILE} -- files {mode}" if machine.is_guest else
                         f'cd "$TMPDIR"; pwd -P >&2; {BY_FILE} -- files {mode}')
    folder = result.stderr.splitlines()[0]
    port = re.search(r"port (\d+)|$", result.stderr)[1]
    counts = result.report().counts("syscall", "file", "errno")
    return {name: {(file.replace(folder, "HERE").replace(f":{port}", ":PORT"), errno): count
                   for (each, file, errno), count in counts.items() if each == name}
            for name in call.split()}


@pytest.mark.parametrize("command", [
    "tar cf copy.tar /usr/share/doc/bash /usr/include/net* missing",
    "/usr/bin/python3 -B -c 'import json, ssl'",
])
def test_calls_by_file_and_errno_equal_straces(host, command):
    host.run(f"""
        strace -fy -o strace.txt {command} >/dev/null 2>&1 || :
        rm -f copy.tar
        {BY_FILE} -o ours.json -- {command} >/dev/null 2>&1 || :
    """).ok()

    ours = host.run("cat ours.json").report().counts("syscall", "file", "errno")
    expected = strace.calls_by_file(host.read("strace.txt"), str(host.scratch))
    assert len({file for _, file, _ in expected}) > 40
    assert ours == expected


def test_nginx_under_wrk_equals_strace_in_the_same_run(host):
    (host.scratch / "index.html").write_text("x" * 2000)
    result = host.run(f"""
        root={fetched("fetch-servers")}
        port=$(/usr/bin/python3 -c 'import socket as s
print(s.create_server(("127.0.0.1", 0)).getsockname()[1])')
        cat >nginx.conf <<END
daemon off; master_process off; pid nginx.pid; events {{}}
http {{ access_log access.log; client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t;
       uwsgi_temp_path t; scgi_temp_path t; keepalive_requests 3;
       server {{ listen 127.0.0.1:$port; root $PWD; try_files /missing.html \\$uri =404; }} }}
END
        start_stopped sh -c 'kill -STOP $$; exec "$@"' - \\
            $root/usr/sbin/nginx -p "$PWD" -e log -c nginx.conf
        server=$!
        strace -fyy -o strace.txt -p $server 2>attached & tracer=$!
        await grep -q attached attached
        start_ktally syscalls -f json --by file,errno -p $server
        kill -CONT $server
        await test -s nginx.pid
        wrk -t1 -c4 -d1s http://127.0.0.1:$port/index.html >/dev/null
        kill $server; wait $tracer; wait_ktally
        echo "port $port" >&2
    """)

    ours = result.report().counts("syscall", "file", "errno")
    expected = strace.calls_by_file(host.read("strace.txt"), str(host.scratch))
    socket = "tcp 127.0.0.1:" + re.search(r"port (\d+)", result.stderr)[1]
    assert ours["writev", socket, "0"] > 100
    assert ours["newfstatat", f"{host.scratch}/missing.html", "ENOENT"] > 100
    assert ours == expected


@EVERYWHERE
def test_each_kind_of_descriptor_has_its_name(machine):
    calls = calls_of(machine, "kinds", "lseek connect")

    assert {file: count for (file, _), count in calls["lseek"].items()} == {
        "pipe": 1, "eventfd": 1, "eventpoll": 1, "/memfd:cache": 1, "udp": 1, "HERE/plain": 1,
        "[closed]": 1, "tcp 127.0.0.1:PORT": 3, "unix server.sock": 3}
    assert calls["connect"] == {(file, errno): 1 for errno in ("0", "ECONNREFUSED")
                                for file in ("tcp 127.0.0.1:PORT", "unix server.sock")}


@EVERYWHERE
def test_paths_are_made_whole_and_bad_ones_are_marked(machine):
    calls = calls_of(machine, "paths", "faccessat")["faccessat"]

    calls.pop(("/etc/ld.so.preload", "ENOENT"), None)
    assert calls == {
        ("HERE/sub", "0"): 1, ("HERE/missing", "ENOENT"): 1, ("HERE/sub/../text", "0"): 1,
        ("[unreadable]", "EFAULT"): 1, (f"HERE/{'x' * 256}[cut]", "ENAMETOOLONG"): 1,
        ("HERE/untouched", "ENOENT"): 1, ("/jailed", "ENOENT"): 1}


def test_a_descriptor_that_is_closed_and_reused_is_never_confused(host):
    calls = calls_of(host, "reuse 20000", "pread64 close")

    for call in calls.values():
        assert (call["HERE/a", "0"], call["HERE/b", "0"]) == (20000, 20000)
    assert calls_of(host, "closed", "readv")["readv"] == {("pipe", "0"): 1}


def test_an_event_in_a_close_does_not_claim_that_the_descriptor_was_not_open(host):
    counts = host.profile("-e raw_syscalls:sys_exit --syscall close --by file,errno "
                          "-- files reuse 10").counts("file", "errno")

    assert set(counts) == {("[unknown]", "0")}


def test_a_file_that_is_moved_has_its_new_path(host):
    assert calls_of(host, "moved", "write")["write"] == {
        (f"HERE/{path}", "0"): 1 for path in ("old/a", "old/b", "new/b")}


def test_a_path_too_deep_to_climb_keeps_its_end(host):
    report = host.run(f"""
        cd "$TMPDIR"; deep=$(printf 'd/%.0s' $(seq 300)); mkdir -p $deep; cd $deep
        {BY_FILE} --syscall write -- sh -c 'echo >leaf'
    """).report()

    assert list(report.counts("file")) == ["[cut]" + "/d" * 255 + "/leaf"]


@pytest.mark.only("host", "5.10")
def test_samples_know_their_calls_file_and_how_it_ended(machine):
    report = machine.run("""
        cd /; ktally -f json -e cpu-clock --by syscall,file,errno -- files failing 400
    """).report()

    reads = {key[1:]: count for key, count in report.counts("syscall", "file", "errno").items()
             if key[0] == "read" and ".so" not in key[1]}  # the loader reads libraries
    assert set(reads) == {("/dev/zero", "0"), ("/", "EISDIR")}
    assert {key[1:] for key in report.counts("syscall", "file", "errno")
            if key[0] == "[user]"} == {("[none]", "[none]")}


@pytest.mark.only("host", "5.10")
def test_a_thread_asleep_before_the_run_has_its_file_in_every_interval(machine):
    result = machine.run("""
        cd "$TMPDIR"; mkfifo fifo; exec 3<>fifo
        sh -c 'read x' <&3 & at_exit "kill $!"
        await grep -q pipe_read /proc/$!/stack; await is_blocked $!
        ktally -f json --by file,reason,waker,errno -p $! -d 250ms -i 50ms
    """)

    reports = result.reports()
    ((file, *rest),) = total(reports, "file", "reason", "waker", "errno")
    assert file.endswith("/fifo") and rest == ["pipe", "[none]", "[unknown]"]
    assert [len(report.rows) for report in reports] == [1] * len(reports)


@pytest.mark.only("host", "5.10")
def test_a_thread_that_already_hangs_has_the_file_that_its_memory_names(machine):
    result = machine.run("""
        cd "$TMPDIR"; mkfifo unopened empty; exec 3<>empty
        cat unopened & opener=$!; at_exit "kill $!"
        files polling <&3 & at_exit "kill $!"
        await grep -q 'fifo_open\\|wait_for_partner' /proc/$opener/stack
        await grep -q poll /proc/$!/stack; await is_blocked $!
        ktally -f json --by file,reason -p $opener,$! -d 50ms
        ktally syscalls -f json --by file -p $opener,$! -d 50ms
    """)

    assert [{file.split("/")[-1] for file in report.counts("file")}
            for report in result.reports()] == [{"unopened", "empty"}] * 2


def test_clients_that_have_addresses_of_their_own_share_their_servers_row(host):
    result = host.run(BY_FILE + """ --syscall sendto -- /usr/bin/python3 -c 'if 1:
        import os, sys
        from socket import *
        os.chdir(os.environ["TMPDIR"])
        unix = socket(AF_UNIX); unix.bind("server.sock"); unix.listen()
        dual = create_server(("::ffff:127.0.0.1", 0), family=AF_INET6, dualstack_ipv6=True)
        port = dual.getsockname()[1]
        udp = socket(type=SOCK_DGRAM); udp.bind(("127.0.0.1", port))
        for own in "", "client.sock":
            client = socket(AF_UNIX); client.bind(own); client.connect("server.sock")
            client.send(b"x"); unix.accept()[0].send(b"x")
            client = create_connection(("127.0.0.1", port))
            client.send(b"x"); dual.accept()[0].send(b"x")
            socket(type=SOCK_DGRAM).sendto(b"x", ("127.0.0.1", port))
            udp.sendto(*udp.recvfrom(1))
        print(port, file=sys.stderr)'""")

    address = "127.0.0.1:" + re.search(r"^\d+$", result.stderr, re.M)[0]
    assert result.report().counts("file") == {
        "unix server.sock": 4, f"tcp {address}": 4, f"udp {address}": 4}


def test_a_socket_that_connects_is_a_client(host):
    counts = host.profile("-e raw_syscalls:sys_enter --syscall connect,bind --by syscall,side "
                          "-- sh -c 'cd $TMPDIR; exec files kinds'").counts("syscall", "side")

    assert counts == {("connect", "client"): 4, ("bind", "[none]"): 2}


def test_a_sample_in_a_fault_does_not_claim_to_have_no_file(host):
    counts = host.profile("-e cpu-clock --by syscall,file -- faults 50000").counts(
        "syscall", "file")

    assert {file for call, file in counts if call == "[page fault]"} == {"[unknown]"}


def test_a_million_paths_cost_bounded_memory_and_a_named_loss(host):
    result = host.run("ktally syscalls -f json --top 3 --by file -- files distinct 1000000")

    report = result.report()
    assert report["samples"] > 1000000
    assert report["losses"]["too_many_files"] > 500000
    assert "more files than ktally keeps the names of; narrow" in result.stderr
    assert float(re.search(r"([\d.]+) MiB of memory", result.stderr)[1]) < 250


def test_like_paths_fold_in_text_and_the_heavy_one_stays_apart(host):
    text = host.run("""
        ktally syscalls -q --by file -o run.ktally -o - -- /usr/bin/python3 -c 'if 1:
            import os
            for i in [*range(150)] * 20 + [150] * 3000:
                os.access(f"/none/plugins/p{i}/override.yaml", 0)'
    """).ok().stdout
    unfolded = host.run("ktally report -q run.ktally --top 0").ok().stdout

    rows = re.findall(r"^  /none/plugins/(\S+)/override.yaml(?: \((\d+)\))? +\w+ +(\d+) ",
                      text, re.M)
    assert ("p150", "", "3000") in rows
    (folded,) = [row for row in rows if row[0] == "*"]
    # One that was preempted may stand apart too.
    assert (int(folded[1]), int(folded[2])) == (152 - len(rows), 20 * (152 - len(rows)))
    assert unfolded.count("override.yaml") == 151 and "*/" not in unfolded


def test_file_names_stay_text_in_every_format(host):
    host.run(r"""
        name=$(printf '/a;b <i>"\033[31m\n\377')
        ktally -q -e raw_syscalls:sys_enter --syscall chdir --by file -o run.ktally -- \
            sh -c 'cd "$0"' "$name" 2>/dev/null || :
    """).ok()

    def report(name):
        return host.run(f"ktally report -q run.ktally -f {name}").ok()

    for name in ("text", "tree", "folded", "dtrace", "prometheus", "svg", "html", "csv"):
        assert not re.search("\x1b|\udcff", report(name).stdout), name
    assert '<i>"' not in report("svg").stdout + report("html").stdout
    assert report("folded").folded() == {r'/a:b <i>"\x1b[31m\x0a\xff': 1}
    assert list(csv.reader(io.StringIO(report("csv").stdout)))[1][-1].startswith('/a;b <i>"')
    (file,) = report("json").report().counts("file")
    assert file.startswith('/a;b <i>"\x1b[31m\n')
