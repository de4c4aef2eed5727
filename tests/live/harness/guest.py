"""A kernel under QEMU, with no network, driven through tests/guest/agent.

Its programs live in its initramfs, because starting one over 9p takes ten times as long.
Only the scratch folders are shared with the host.
"""
import contextlib
import os
import socket
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from . import initramfs, paths
from .image import Image
from .machine import PRELUDE, Machine, Result

NICENESS = -5
BOOT_TIMEOUT = 180
EMULATION_SLOWDOWN = 2


@dataclass(frozen=True)
class Settings:
    memory_mb: int = 512
    smp: str = ""  # the image has a default
    kernel_arguments: str = ""
    qemu_arguments: tuple[str, ...] = ()


def _take_precedence() -> None:
    """A guest that is starved of CPU time misses its timers. But the tests need some too."""
    with contextlib.suppress(OSError):  # only root may, and not every kernel groups sessions
        os.setpriority(os.PRIO_PROCESS, 0, NICENESS)
        Path("/proc/self/autogroup").write_text(str(NICENESS))


class Guest(Machine):
    """Boots on first use, and again after a script has hung or killed it."""

    is_guest = True

    def __init__(self, name: str, shared: Path, image: Image, settings: Settings) -> None:
        super().__init__(name, shared)
        self._image = image
        self._settings = settings
        self._files = Path(tempfile.mkdtemp(prefix="qemu-", dir=shared))
        self._qemu: subprocess.Popen[bytes] | None = None

    def console(self) -> str:
        log = self._files / "console"
        return log.read_text(errors="replace") if log.exists() else ""

    def close(self) -> None:
        if self._qemu:
            self._qemu.kill()
            self._qemu.wait()
            self._replies.close()
            self._channel.close()
            self._qemu = None

    def _execute(self, script: str, timeout: float) -> Result:
        try:
            if not self._qemu:
                self._boot()
            return self._ask_agent(script, timeout * EMULATION_SLOWDOWN)
        except BaseException:
            print(f"[{self.name}] console:\n{self.console()[-4000:]}")
            self.close()
            raise

    def _ask_agent(self, script: str, timeout: float) -> Result:
        script = f'export TMPDIR="$(mktemp -d)" PRELUDE=/prelude.sh\n. $PRELUDE\n{script}'
        request = script.replace("\\", "\\\\").replace("\n", "\\n") + "\n"
        self._channel.settimeout(timeout)
        self._channel.sendall(request.encode())
        status, *sizes = map(int, self._read_line().split())
        stdout, stderr = (self._replies.read(size).decode(errors="surrogateescape")
                          for size in sizes)
        return Result(status, stdout, stderr)

    def _read_line(self) -> bytes:
        line = self._replies.readline()
        if not line:
            raise ConnectionError(f"guest {self.name} has stopped")
        return line

    def _boot(self) -> None:
        initramfs.write(self._files / "initramfs", self._image.files | {
            "/init": (paths.TESTS / "guest/init").read_bytes(),
            "/agent": (paths.TESTS / "guest/agent").read_bytes(),
            "/prelude.sh": PRELUDE.read_bytes(),
            "/etc/shared-folder": f"{self.shared}\n".encode(),
        })
        self._channel, far_end = socket.socketpair()
        self._replies = self._channel.makefile("rb")
        with far_end:
            self._qemu = subprocess.Popen(self._qemu_command(far_end.fileno()),
                                          stdin=subprocess.DEVNULL, pass_fds=[far_end.fileno()],
                                          preexec_fn=_take_precedence, start_new_session=True)
        self._channel.settimeout(BOOT_TIMEOUT)
        assert self._read_line() == b"ready\n"

    def _qemu_command(self, channel: int) -> list[str]:
        image, settings = self._image, self._settings
        return [
            # QEMU must not outlive a test run that was killed.
            "setpriv", "--pdeathsig=KILL",
            *image.qemu, *settings.qemu_arguments, "-nodefaults", "-no-user-config", "-no-reboot",
            "-display", "none", "-nic", "none",
            "-m", str(settings.memory_mb), "-smp", settings.smp or image.smp,
            "-kernel", str(image.kernel), "-initrd", str(self._files / "initramfs"),
            "-append", "quiet panic=-1 cryptomgr.notests "
                       f"{image.kernel_arguments} {settings.kernel_arguments}",
            "-serial", f"file:{self._files / 'console'}",
            "-chardev", f"socket,id=agent,fd={channel}",
            "-device", "virtio-serial-pci,max_ports=2",
            "-device", "virtserialport,chardev=agent,nr=1",
            "-virtfs", f"local,path={self.shared},mount_tag=shared,security_model=none",
        ]
