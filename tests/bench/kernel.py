"""What the benchmarks ask of the kernel directly. The call numbers are x86_64's."""
import contextlib
import ctypes
import fcntl
import os
import re
import struct
from collections.abc import Iterator
from pathlib import Path

SYS_BPF, BPF_ENABLE_STATS = 321, 32
SYS_PERF_EVENT_OPEN, PERF_TYPE_TRACEPOINT, PERF_EVENT_IOC_SET_FILTER = 298, 2, 0x40082406

_libc = ctypes.CDLL(None, use_errno=True)


@contextlib.contextmanager
def timing_bpf() -> Iterator[None]:
    """The kernel times every BPF program for as long as this descriptor is open."""
    descriptor = _libc.syscall(SYS_BPF, BPF_ENABLE_STATS, bytes(4), 4)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), "BPF_ENABLE_STATS")
    try:
        yield
    finally:
        os.close(descriptor)


def descriptors(pid: int) -> list[dict[str, str]]:
    found = []
    for info in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(OSError):
            found.append(dict(re.findall(r"^(\w+):\s*(.*)$", info.read_text(), re.MULTILINE)))
    return found


def bpf_ns_per_run(pid: int) -> float:
    """Of the process's busiest program."""
    busiest = max((info for info in descriptors(pid) if "run_cnt" in info),
                  key=lambda info: int(info["run_cnt"]))
    return int(busiest["run_time_ns"]) / int(busiest["run_cnt"])


def kernel_bytes(pid: int) -> int:
    """Its BPF maps and programs, and its perf ring buffers."""
    objects = {(info.get("map_id"), info.get("prog_id")): int(info["memlock"])
               for info in descriptors(pid) if "memlock" in info}
    rings = re.findall(r"^(\w+)-(\w+) .*\[perf_event\]$", Path(f"/proc/{pid}/maps").read_text(),
                       re.MULTILINE)
    return sum(objects.values()) + sum(int(end, 16) - int(start, 16) for start, end in rings)


def resident_kib(pid: int) -> int:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * 4


def _accepts_filter(descriptor: int, text: bytes) -> bool:
    try:
        fcntl.ioctl(descriptor, PERF_EVENT_IOC_SET_FILTER, text + b"\0")
    except OSError:
        return False
    return True


def _identify_tracepoint(number: int) -> str | None:
    attributes = struct.pack("IIQ", PERF_TYPE_TRACEPOINT, 64, number).ljust(64, b"\0")
    descriptor = _libc.syscall(SYS_PERF_EVENT_OPEN, attributes, 0, -1, -1, 0)
    if descriptor < 0:
        return None
    try:
        for _ in range(500):
            os.getppid()
            os.getuid()
        if not 1000 <= struct.unpack("Q", os.read(descriptor, 8))[0] < 1010:
            return None
        return "sys_exit" if _accepts_filter(descriptor, b"ret == 0") else "sys_enter"
    finally:
        os.close(descriptor)


def syscall_tracepoint_ids() -> dict[str, str]:
    """Without tracefs: the two tracepoints that count each of this process's own calls."""
    ids: dict[str, str] = {}
    for number in range(1, 5000):
        if name := _identify_tracepoint(number):
            ids[name] = str(number)
        if len(ids) == 2:
            return ids
    raise LookupError("this kernel has no raw_syscalls tracepoints")
