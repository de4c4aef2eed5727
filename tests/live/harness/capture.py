"""Writes captures of known counts and times, going by docs/capture-format.md and capture.proto."""
import struct
import zlib
from collections.abc import Iterable, Mapping

SECOND = 10**9
START_NS = 1_750_000_000 * SECOND  # 2025-06-15T15:06:40Z
PERIOD_NS = 10**6  # of cpu-clock. Other events have a period of 1
FRAME_MARKER, FRAME_INLINED = 2, 8

# Each row's keys, joined by "|", and its count. A stack is "outer;app`inner;inlined_[i];[marker]".
Rows = Mapping[str, int]


def varint(number: int) -> bytes:
    coded = bytearray()
    while number > 0x7f:
        coded.append(number & 0x7f | 0x80)
        number >>= 7
    return bytes(coded + bytes([number]))


def message(*fields: tuple[int, int | str | bytes]) -> bytes:
    parts = []
    for tag, value in fields:
        data = value.encode() if isinstance(value, str) else value
        parts.append(varint(tag << 3) + varint(data) if isinstance(data, int) else
                     varint(tag << 3 | 2) + varint(len(data)) + data)
    return b"".join(parts)


def packed(numbers: Iterable[int]) -> bytes:
    return b"".join(map(varint, numbers))


class Record:
    def __init__(self, keys: list[str]) -> None:
        self.keys = keys
        self.images: dict[tuple[str, str], int] = {}
        self.frames: dict[tuple[str, str], int] = {}

    def frame(self, key: str, name: str) -> bytes:
        module, _, function = name.removesuffix("_[i]").rpartition("`")
        kind = "user" if key == "ustack" else "module" if module else "kernel"
        flags = FRAME_MARKER if name[0] == "[" else FRAME_INLINED * name.endswith("_[i]")
        image = 0 if flags == FRAME_MARKER else self.images.setdefault(
            (kind, module or "vmlinux"), len(self.images) + 1)
        return message((1, 0), (2, image), (3, function), (5, 0), (6, 0), (7, 0), (8, flags))

    def cells(self, row: str, texts: dict[str, int]) -> Iterable[int]:
        for key, cell in zip(self.keys, row.split("|"), strict=True):
            if not key.endswith("stack"):
                yield texts.setdefault(cell, len(texts) + 1)
                continue
            names = cell.split(";")[::-1] if cell else []
            yield len(names)
            yield from (self.frames.setdefault((key, name), len(self.frames)) for name in names)

    def table(self, event: str, rows: Rows) -> bytes:
        is_clock, samples = event == "cpu-clock", sum(rows.values())
        period = PERIOD_NS if is_clock else 1
        texts: dict[str, int] = {}
        cells = packed(cell for row in rows for cell in self.cells(row, texts))
        spec = message((1, event), (2, "samples"),
                       *((3, message((1, key), (3, 0))) for key in self.keys), (4, is_clock),
                       (5, 0), (6, 0), (7, period), (9, 0), (10, 0), (11, 0), (12, "event"))
        accounts = message((1, samples), (2, samples), *((tag, 0) for tag in (3, 4, *range(6, 12))))
        return message((1, spec), (2, accounts), *((3, text) for text in texts), (4, cells),
                       (6, packed(rows.values())),
                       (7, packed(2 * period * count for count in rows.values())),
                       *((tag, bytes(len(rows))) for tag in (8, 9, 10)))

    def encode(self, second: int, events: Mapping[str, Rows]) -> bytes:
        tables = [self.table(event, rows) for event, rows in events.items()]
        frames = [self.frame(key, name) for key, name in self.frames]
        origin = message((1, "web1"), (2, "6.1.0"), (3, "x86_64"), (5, START_NS + second * SECOND),
                         (6, SECOND))
        return message((1, origin),
                       *((2, message((1, kind), (2, name))) for kind, name in self.images),
                       *((3, frame) for frame in frames), *((4, table) for table in tables),
                       (5, True), (6, False))


def framed(payload: bytes) -> bytes:
    size = struct.pack("<I", len(payload))
    return size + struct.pack("<II", zlib.crc32(size), zlib.crc32(payload)) + payload


def capture(keys: str, seconds: Iterable[Mapping[str, Rows]], first: int = 0) -> bytes:
    """An interval for each second, with its rows by event."""
    records = (Record(keys.split(",")).encode(*second) for second in enumerate(seconds, first))
    return b"\x89KTALLY\n\1\0\0\0" + b"".join(map(framed, [*records, b""]))
