"""What each kind of guest boots. A new architecture is one more function that makes an Image."""
import functools
import lzma
import re
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path

from . import module, paths

X86_SERIES = ("5.10", "6.1", "6.12", "7")
# The same kernels with the counters of tests/module/pmu.c.
NMI_SERIES = {"nmi-5.10": "5.10", "nmi-6.12": "6.12"}
# Their emulated PMUs raise overflow interrupts: arm64's for cycles, riscv64's for TLB misses.
CROSS_QEMU = {
    # Time goes by instructions, or cycles would be counted while the host runs something else.
    "arm64": ("qemu-system-aarch64", "-cpu", "cortex-a72", "-icount", "shift=2"),
    "riscv64": ("qemu-system-riscv64", "-cpu", "rv64,sscofpmf=true"),
}
DRIVERS = ("virtio_pci", "virtio_console", "9pnet_virtio", "9p")

# Programs of the build machine that guests get as well as busybox, whose versions fall short.
HOST_PROGRAMS = {
    "/bin/busybox": "/bin/busybox",
    "/bin/sh": "/bin/dash",
    "/bin/setpriv": "/usr/bin/setpriv",
    "/bin/unshare": "/usr/bin/unshare",
    "/lib/libpfm.so.4": "/usr/lib/x86_64-linux-gnu/libpfm.so.4",  # ldd does not list it
}


@dataclass(frozen=True)
class Image:
    qemu: tuple[str, ...]
    kernel: Path
    kernel_arguments: str
    files: dict[str, bytes]
    smp: str = "2"


@functools.cache
def x86_image(series: str) -> Image:
    programs = {name: Path(source) for name, source in HOST_PROGRAMS.items()}
    for program in (paths.KTALLY, *paths.WORKLOADS.iterdir()):
        programs[f"/ktally/{program.name}"] = program
    return Image(
        # With a thread for each CPU, QEMU 7.2 can keep a stale translation of code that the kernel
        # is patching. Opening a software event patches code, and the guest dies of "Oops: int3".
        # Its cmpxchg16b can leave an operand in the flags, and the next interrupt then panics.
        qemu=("qemu-system-x86_64", "-accel", "tcg,thread=single", "-cpu", "qemu64,+rdrand,-cx16"),
        kernel=_home(series) / "vmlinuz",
        kernel_arguments="console=ttyS0 reboot=t no_timer_check tsc=reliable",
        files=_with_libraries(programs) | _drivers(series))


@functools.cache
def nmi_image(name: str) -> Image:
    plain = x86_image(NMI_SERIES[name])
    pmu = module.build(NMI_SERIES[name]) / "pmu.ko"
    return replace(plain, files=plain.files | {"/drivers/pmu.ko": pmu.read_bytes()})


@functools.cache
def cross_image(architecture: str) -> Image:
    """Holds what `make cross` built, and busybox, which is also the shell."""
    home = _home(architecture)
    build = paths.BUILD / architecture
    busybox = home / "root/usr/bin/busybox"
    files = {"/bin/busybox": busybox, "/bin/sh": busybox, "/ktally/ktally": build / "ktally"}
    files |= {f"/ktally/{file.name}": file for file in (build / "workloads").iterdir()}
    files |= {f"/lib/{file.name}": file for file in (build / "lib").iterdir()}
    return Image(
        qemu=(*CROSS_QEMU[architecture], "-M", "virt", "-accel", "tcg,thread=single"),
        kernel=home / "vmlinuz",
        kernel_arguments="console=ttyAMA0" if architecture == "arm64" else "console=ttyS0",
        files={name: file.read_bytes() for name, file in files.items()} | _drivers(architecture),
        # The cycle counter follows the host's clock, and would run while another CPU is emulated.
        smp="1")


def _with_libraries(programs: dict[str, Path]) -> dict[str, bytes]:
    # ldd fails on static programs, and still lists the others.
    listing = subprocess.run(["ldd", *programs.values()], capture_output=True, text=True).stdout
    libraries = {name: Path(name) for name in re.findall(r"(/\S+) \(0x", listing)}
    return {name: source.read_bytes() for name, source in (programs | libraries).items()}


def stock_modules(series: str, *names: str) -> dict[str, bytes]:
    """The kernel's own modules and all that they need, named so that they sort in loading order."""
    home = _home(series)
    release = (home / "release").read_text().strip()
    commands = _output("/sbin/modprobe", "--config=/dev/null", f"--dirname={home / 'root'}",
                       f"--set-version={release}", "--show-depends", "--all", *names)
    files = dict.fromkeys(re.findall(r"^insmod (.*\.ko\S*)", commands, re.MULTILINE))
    return {f"{index:02}.ko": _uncompressed(Path(file)) for index, file in enumerate(files)}


def _drivers(series: str) -> dict[str, bytes]:
    return {f"/drivers/{name}": code for name, code in stock_modules(series, *DRIVERS).items()}


@functools.cache
def _home(series: str) -> Path:
    return Path(_output(str(paths.TESTS / "guest/fetch"), "kernel", series).strip())


def _uncompressed(file: Path) -> bytes:
    content = file.read_bytes()
    return lzma.decompress(content) if file.suffix == ".xz" else content


def _output(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
