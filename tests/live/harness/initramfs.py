"""Writes the cpio archive that a guest runs from."""
import stat
from pathlib import Path, PurePosixPath

FOLDERS = ("/proc", "/sys", "/dev", "/run", "/tmp", "/drivers")


def write(archive: Path, files: dict[str, bytes]) -> None:
    """Stores the files, by absolute path. All are executable and belong to root."""
    folders = {str(parent) for name in files for parent in PurePosixPath(name).parents}
    entries = [(name, stat.S_IFDIR | (0o1777 if name == "/tmp" else 0o755), b"")
               for name in sorted(folders.union(FOLDERS) - {"/"})]
    entries += [(name, stat.S_IFREG | 0o755, content) for name, content in files.items()]
    entries.append(("TRAILER!!!", 0, b""))
    archive.write_bytes(b"".join(_entry(inode, *entry) for inode, entry in enumerate(entries)))


def _entry(inode: int, path: str, mode: int, content: bytes) -> bytes:
    """One member in the "newc" format."""
    name = path.lstrip("/").encode() + b"\0"
    fields = (inode, mode, 0, 0, 1, 0, len(content), 0, 0, 0, 0, len(name), 0)
    header = b"070701" + b"".join(b"%08x" % field for field in fields)
    return _padded(header + name) + _padded(content)


def _padded(data: bytes) -> bytes:
    return data + b"\0" * (-len(data) % 4)
