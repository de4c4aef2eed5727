"""What `ktally why` costs its target."""
import contextlib
import re
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import tools

ROUNDS = 15
ALONE_SECONDS = 2
SET_UP_SECONDS = 0.3

# A target's pid, and how to read the work that it has done so far.
Target = tuple[int, Callable[[], int]]


def _servers() -> str:
    return tools.output_of([str(tools.HERE.parent / "live/fetch-servers")]).strip()


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def _ask(port: int, request: bytes, pattern: bytes) -> int:
    with socket.create_connection(("127.0.0.1", port)) as peer:
        peer.sendall(request)
        reply = b""
        while not (found := re.search(pattern, reply)):
            reply += peer.recv(65536)
        return int(found[1])


@contextlib.contextmanager
def _loaded(server: tools.Command, client: tools.Command) -> Iterator[int]:
    """Each has a CPU of its own, so on two CPUs none is left for ktally."""
    with tools.running(["taskset", "-c", "0", *server], cwd=tools.SCRATCH.name) as process:
        time.sleep(1)
        with tools.running(["taskset", "-c", "1", *client]):
            time.sleep(1)
            yield process.pid


@contextlib.contextmanager
def _redis() -> Iterator[Target]:
    port, programs = _free_port(), f"{_servers()}/usr/bin"
    with _loaded([f"{programs}/redis-server", "--bind", "127.0.0.1", "--port", str(port),
                  "--save", ""],
                 [f"{programs}/redis-benchmark", "-p", str(port), "-t", "set", "-q",
                  "-n", "2000000000"]) as pid:
        yield pid, lambda: _ask(port, b"info stats\r\n", rb"total_commands_processed:(\d+)\r")


@contextlib.contextmanager
def _nginx() -> Iterator[Target]:
    port, folder = _free_port(), Path(tools.SCRATCH.name)
    (folder / "index.html").write_bytes(bytes(2000))
    (folder / "nginx.conf").write_text(f"""
        daemon off; user root; pid nginx.pid; events {{}}
        http {{ access_log off; client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t;
                uwsgi_temp_path t; scgi_temp_path t; keepalive_requests 1000000;
                server {{ listen 127.0.0.1:{port}; root {folder};
                          location /status {{ stub_status; }} }} }}""")
    with _loaded([f"{_servers()}/usr/sbin/nginx", "-p", str(folder), "-e", "log",
                  "-c", "nginx.conf"],
                 ["wrk", "-t1", "-c50", "-d1h", f"http://127.0.0.1:{port}/index.html"]) as pid:
        yield pid, lambda: _ask(port, b"GET /status HTTP/1.0\r\n\r\n", rb"\n \d+ \d+ (\d+) ")


@contextlib.contextmanager
def _reader(*command: str) -> Iterator[Target]:
    with tools.running(list(command)) as process:
        counts = Path(f"/proc/{process.pid}/io")
        yield process.pid, lambda: int(counts.read_text().split()[1])


TARGETS: dict[str, Callable[[], contextlib.AbstractContextManager[Target]]] = {
    "redis": _redis, "nginx": _nginx,
    "dd bs=1": lambda: _reader("dd", "if=/dev/zero", "of=/dev/null", "bs=1"),
    "a ping-pong": lambda: _reader("taskset", "-c", "0", "perf", "bench", "sched", "pipe", "-T",
                                   "-l", "2000000000"),
}


def _reading(work_done: Callable[[], int]) -> tuple[int, float]:
    return work_done(), time.perf_counter()


def _rate(first: tuple[int, float], last: tuple[int, float]) -> float:
    return (last[0] - first[0]) / (last[1] - first[1])


def _alone(work_done: Callable[[], int]) -> float:
    start = _reading(work_done)
    time.sleep(ALONE_SECONDS)
    return _rate(start, _reading(work_done))


def _watched(pid: int, work_done: Callable[[], int]) -> dict[str, float]:
    start = _reading(work_done)
    with subprocess.Popen([tools.KTALLY, "why", "-q", "-p", str(pid)],
                          stdout=subprocess.DEVNULL) as ktally:
        time.sleep(SET_UP_SECONDS)
        begun = _reading(work_done)
    assert ktally.returncode == 0
    time.sleep(0.1)  # the kernel frees BPF objects after their process has gone
    end = _reading(work_done)
    return {"while it watches": _rate(begun, end), "with its set-up": _rate(start, end)}


def why() -> None:
    """Each run is set against the mean of the spells before and after it."""
    for name, target in TARGETS.items():
        losses: dict[str, list[float]] = {}
        with target() as (pid, work_done):
            alone = [_alone(work_done)]
            for _ in range(ROUNDS):
                rates = _watched(pid, work_done)
                alone.append(_alone(work_done))
                for spell, rate in rates.items():
                    losses.setdefault(spell, []).append(100 - 200 * rate / sum(alone[-2:]))
        tools.show(f"{name} alone", "a second", {"work": alone})
        for spell, lost in tools.show(f"Throughput that {name} loses", "%", losses).items():
            tools.judge(f"{spell}, in percent", lost, 5)
