"""Reads the log of `strace -fy` or `-fyy`, as an oracle for the keys file and errno."""
import re
from collections import Counter

CALL = re.compile(r"^\d+ +(\w+)\((.*)\) += (?:-1 (E\w+)|\? (E\w+)|[-\d]\w*)", re.M)
# A descriptor with what it names, and perhaps a path after it; or a path.
OPERAND = re.compile(r'(?:\w+<(?P<open>.*?)>(?=[,})]|$)(?:, "(?P<relative>[^"]*)")?'
                     r'|"(?P<path>[^"]*)")')
ADDRESS = re.compile(r'sin_port=htons\((\d+)\), sin_addr=inet_addr\("(.*?)"\)|sun_path="(.*?)"')
WITH_PATHS = {"execve", "access", "readlink", "mkdir", "unlink", "statfs", "creat", "chdir",
              "chown", "open", "stat", "lstat"}
NOT_DESCRIPTORS = {"pipe2", "socketpair", "getcwd", "getrandom"}


def _whole(folder: str, path: str) -> str:
    parts = [] if path.startswith("/") else folder.split("/")
    return "/" + "/".join(part for part in parts + path.split("/") if part not in ("", "."))


def _name(target: str) -> str:
    """From strace's words for an open file to ktally's."""
    inet = re.fullmatch(r"(TCP|UDP):\[(.*?:\d+)?.*\]", target)
    if inet:
        return f"{inet[1].lower()} {inet[2] or ''}".strip()
    if target.startswith(("UNIX", "socket:")):
        return "unix"
    return re.sub(r"^anon_inode:\[?(\w+)\]?|^(pipe):.*|<char .*", r"\1\2", target)


def _file(call: str, arguments: str, folder: str) -> str:
    address = ADDRESS.search(arguments) if call in ("connect", "bind") else None
    if address:
        return f"unix {address[3]}" if address[3] else f"tcp {address[2]}:{address[1]}"
    operand = OPERAND.match(arguments.split(", ", 4)[-1] if call == "mmap" else arguments)
    if not operand or call in NOT_DESCRIPTORS:
        return "[none]"
    if operand["open"] and operand["relative"] and re.search("at2?$|statx", call):
        return _whole(operand["open"], operand["relative"])
    if operand["open"]:
        return _name(operand["open"])
    if operand["path"] and call in WITH_PATHS:
        return _whole(folder, operand["path"])
    return "[none]"


def calls_by_file(log: str, folder: str) -> Counter[tuple[str, str, str]]:
    """Counts by call, file and errno. The program must stay in `folder`, and have one thread."""
    return Counter((call, _file(call, arguments, folder), error or restart or "0")
                   for call, arguments, error, restart in CALL.findall(log))
