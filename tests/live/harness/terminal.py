"""A user's terminal: an interactive shell in a tmux server of the test's own."""
import re
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from .host import environment

PATIENCE_S = 30


class Terminal:
    def __init__(self, folder: Path) -> None:
        self.socket = folder / "tmux"
        self.tmux("new-session", "-d", "-x", "100", "-y", "30", "-c", str(folder),
                  "env PS1='$ ' HISTFILE= bash --norc")

    def tmux(self, *arguments: str) -> str:
        return subprocess.run(["tmux", "-u", "-f", "/dev/null", "-S", self.socket, *arguments],
                              env=environment() | {"LC_ALL": "C.UTF-8"}, check=True,
                              stdout=subprocess.PIPE, encoding="utf-8").stdout

    def close(self) -> None:
        self.tmux("kill-server")

    def press(self, *keys: str) -> None:
        """Each is one of tmux's names for a key, or else text to type."""
        self.tmux("send-keys", *keys)

    def resize(self, columns: int, lines: int) -> None:
        self.tmux("resize-window", "-x", str(columns), "-y", str(lines))

    def screen(self) -> str:
        return self.tmux("capture-pane", "-p")

    def until(self, holds: Callable[[str], object]) -> str:
        """Waits until this is true of the screen, and returns that screen."""
        deadline = time.monotonic() + PATIENCE_S
        while not holds(screen := self.screen()):
            assert time.monotonic() < deadline, f"the screen stayed:\n{screen}"
            time.sleep(0.02)
        return screen

    def expect(self, pattern: str) -> re.Match[str]:
        regex = re.compile(pattern, re.MULTILINE)
        match = regex.search(self.until(regex.search))
        assert match
        return match

    def switches(self) -> str:
        """What a full-screen program changes in the terminal itself, rather than in its driver."""
        return self.tmux("display", "-p", "#{alternate_on} #{cursor_flag} #{keypad_cursor_flag}")
