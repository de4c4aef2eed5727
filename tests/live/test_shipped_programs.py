"""Whole user stacks on Debian's own programs, which are stripped and keep no frame pointers."""
import json
import os
import re

import pytest

from harness.ustacks import fetched, oracle_stacks, whole_share

# Each program's script sets $targets to ktally's options for it, and defines `work`.
COMMAND = "targets='--comm {}'; work() {{ taskset -c 0 sh -c \"{}\"; }}"
SLOW_READER = "dd bs=512 of=/dev/null status=none"

PYTHON = """
cat >work.py <<'END'
import json, os
for i in range(12000):
    os.stat("/usr/share/doc")
    os.write(1, json.dumps({"number": i, "text": "x" * 300}).encode())
END
""" + COMMAND.format("python3", f"/usr/bin/python3 work.py | {SLOW_READER}")

SQLITE = """
echo "create table t(a, b); with recursive n(i) as (select 1 union all select i + 1 from n
      limit 100000) insert into t select i, hex(randomblob(30)) from n; select * from t order by b;
     " >work.sql
""" + COMMAND.format("sqlite3", f"sqlite3 data.db <work.sql | {SLOW_READER}; rm data.db")

REDIS = """
$root/usr/bin/redis-server --port 0 --unixsocket socket --save '' >log & server=$!
await test -S socket
targets="-p $server"
work() { $root/usr/bin/redis-benchmark -s socket -c 2 -n 6000 -t set,get,lpush -q >/dev/null; }
"""

NGINX = """
cat >nginx.conf <<END
daemon off; user root; pid nginx.pid; events {}
http { access_log access.log; client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t;
       uwsgi_temp_path t; scgi_temp_path t; keepalive_requests 100000; gzip on; gzip_types *;
       server { listen unix:$PWD/socket; root /usr/include; } }
END
$root/usr/sbin/nginx -p "$PWD" -e log -c nginx.conf & server=$!
await pgrep -P $server >/dev/null
targets="-p $server --descendants"
work() {
    /usr/bin/python3 -c 'if 1:
        import socket
        for _ in range(1000):
            with socket.socket(socket.AF_UNIX) as peer:
                peer.connect("socket")
                peer.send(b"GET /errno.h HTTP/1.1\\r\\nHost: h\\r\\nConnection: close\\r\\n"
                          b"Accept-Encoding: gzip\\r\\n\\r\\n")
                while peer.recv(65536):
                    pass'
}
"""

# It will not run as root, so it gets a user namespace in which root is someone else.
POSTGRES = """
bin=$root/usr/lib/postgresql/15/bin
as_user="unshare --map-user=65534 --map-group=65534"
$as_user $bin/initdb -N -U me --locale C -D data >log
$as_user $bin/postgres -D data -k "$PWD" -h '' -F -c shared_memory_type=mmap \\
    -c dynamic_shared_memory_type=mmap 2>>log & server=$!
at_exit "kill -INT $server; wait $server"
export PGHOST=$PWD PGUSER=me PGDATABASE=postgres
await $bin/pg_isready -q
$bin/pgbench -q -i 2>>log
targets="-p $server --descendants"
work() { $bin/pgbench -c 2 -t 400 >>log 2>&1; }
"""

PROGRAMS = {
    "du": (COMMAND.format("du", f"du -a /usr/lib/python3 /usr/include /usr/share/doc /usr/share/man"
                                f" /usr/lib/x86_64-linux-gnu | {SLOW_READER}"), "newfstatat"),
    "tar": (COMMAND.format("tar", "tar -cC /usr/include $(yes linux | head -8 | xargs) "
                                  f"--hard-dereference | {SLOW_READER}"), "read"),
    "python3": (PYTHON, "newfstatat"),
    "sqlite3": (SQLITE, "pwrite64"),
    "redis-server": (REDIS, "write"),
    "nginx": (NGINX, "openat"),
    "postgres": (POSTGRES, "sendto"),
}


def prepare(program):
    return f"root={fetched('fetch-servers')}\n{PROGRAMS[program][0]}\n"


def rows_of(report):
    return [(row["key"]["ustack"], row["count"]) for row in report.rows]


@pytest.mark.parametrize("program", PROGRAMS)
def test_stacks_reach_the_entry_sampled_off_the_cpu_and_in_calls(host, program):
    result = host.run(prepare(program) + f"""
        finish() {{
            grep -A8 bpf-map /proc/$ktally/smaps |
                awk '/^Rss:/ {{ kib += $2 }} END {{ print kib }}' >>mapped
            stop_ktally
        }}
        start_ktally $targets -e cpu-clock -F 4999 --by ustack -f json -o sampled
        work; work; finish
        start_ktally $targets -e off-cpu --by ustack -f json -o off-cpu
        work; finish
        start_ktally syscalls $targets --syscall {PROGRAMS[program][1]} -f json --top 0 -o calls
        work; finish
        cat sampled off-cpu""", timeout=120)

    sampled, off_cpu = result.reports()
    sites = [(site["ustack"], site["calls"]) for row in json.loads(host.read("calls"))["rows"]
             for site in row.get("call_sites", [])]
    shares = {"sampled": whole_share(rows_of(sampled)),
              "off-cpu": whole_share(rows_of(off_cpu)), "calls": whole_share(sites)}
    print(shares, sampled["samples"], off_cpu["samples"], sum(calls for _, calls in sites))
    assert min(shares.values()) >= 0.99
    peaks = map(float, re.findall(r"([\d.]+) MiB of memory", result.stderr))
    mapped = [int(kib) / 1024 for kib in host.read("mapped").split()]
    # The BPF maps are bounded apart, since some kernels call them all resident, even if untouched.
    assert max(peak - maps for peak, maps in zip(peaks, mapped, strict=True)) < 21
    in_kernel = map(float, re.findall(r"([\d.]+) MiB in the kernel", result.stderr))
    assert max(in_kernel) < 16 * max(2, os.sysconf("SC_NPROCESSORS_CONF"))


BLOCKED = {
    "du": "mkfifo list; du --files0-from list & server=$!",
    "tar": "mkfifo archive; tar -tf archive & server=$!",
    "sqlite3": "mkfifo script; sqlite3 -init script & server=$!",
    "redis-server": REDIS,
    "nginx": NGINX,
    "postgres": POSTGRES,
}


@pytest.mark.parametrize("program", BLOCKED)
def test_threads_that_were_already_asleep_have_the_frames_that_eu_stack_finds(host, program):
    report = host.run(f"""root={fetched('fetch-servers')}\n{BLOCKED[program]}
        await grep -q {program} /proc/$server/comm
        sleep 0.2
        ktally -p $server --descendants -e off-cpu -d 50ms --by tid,ustack -f json
        for pid in $server $(pgrep -P $server); do eu-stack -n 0 -b -m -p $pid; done >oracle
    """).report()

    longest = {}
    for row in sorted(report.rows, key=lambda row: row["weight"]):
        longest[row["key"]["tid"]] = [(frame["module"], int(frame["address"], 16))
                                      for frame in row["key"]["ustack"]]
    assert longest and longest == oracle_stacks(host.read("oracle"))


def test_two_hundred_children_of_ten_milliseconds_are_whole_from_the_first(host):
    report = host.profile("--by pid,ustack -- sh -c 'for i in $(seq 200); do user_spin 10; done'")

    rows = rows_of(report)
    print(whole_share(rows), sum(count for stack, count in rows if not stack), report["samples"])
    assert len(report.counts("pid")) >= 200
    assert whole_share(rows) >= 0.95
