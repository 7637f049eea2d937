"""Makes a long trace.dat by repeating a real one's pages, each repeat shifted later in time.

    stretch.py IN.dat REPEATS OUT.dat

Both are version 7 with zstd; IN is little-endian and 64-bit, with one buffer. The result is good for speed and
memory only: tasks that exit come back in the next repeat.
"""

import struct
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import BinaryIO

import zstandard

PADDING, TIME_EXTEND, TIME_STAMP = 29, 30, 31
DELTA_BITS = 27
PAGE, PAGE_HEADER, PAGES_PER_BLOCK = 4096, 16, 10
OPTIONS, BUFFER = 0, 3
SECTION = struct.Struct("<HHIQ")
REPEATS_AT_ONCE = 16


@dataclass
class Cpu:
    number: int
    pages: bytes
    stamps: list[tuple[int, int]]
    times: list[int]


def records(pages: bytes) -> Iterator[tuple[int, int, int]]:
    """Yields the position, kind and time of each record."""
    for page in range(0, len(pages), PAGE):
        time, commit = struct.unpack_from("<QI", pages, page)
        at = page + PAGE_HEADER
        end = at + (commit & 0x3FFFFFFF)
        while at + 8 <= end:
            word, extra = struct.unpack_from("<II", pages, at)
            kind, delta = word & 31, word >> 5
            if kind == PADDING and delta == 0:
                break
            if kind >= TIME_EXTEND:
                delta += extra << DELTA_BITS
            time = delta if kind == TIME_STAMP else time + delta
            yield at, kind, time
            at += 8 if kind > PADDING else 4 + (extra if kind in (0, PADDING) else 4 * kind)


def read_cpu(whole: bytes, number: int, offset: int) -> Cpu:
    pages, at = b"", offset + 4
    for _ in range(struct.unpack_from("<I", whole, offset)[0]):
        packed, size = struct.unpack_from("<II", whole, at)
        pages += zstandard.decompress(whole[at + 8 : at + 8 + packed], size)
        at += 8 + packed
    walk = list(records(pages))
    stamps = [(at, time) for at, kind, time in walk if kind == TIME_STAMP]
    return Cpu(number, pages, stamps, [time for _, kind, time in walk if kind < PADDING])


def packed_repeat(cpu: Cpu, shift: int) -> bytes:
    pages = bytearray(cpu.pages)
    for page in range(0, len(pages), PAGE):
        struct.pack_into("<Q", pages, page, struct.unpack_from("<Q", pages, page)[0] + shift)
    for at, time in cpu.stamps:
        struct.pack_into("<Q", pages, at, (time + shift) << 5 | TIME_STAMP)
    packer, blocks = zstandard.ZstdCompressor(level=3), []
    for at in range(0, len(pages), PAGES_PER_BLOCK * PAGE):
        block = pages[at : at + PAGES_PER_BLOCK * PAGE]
        packed = packer.compress(block)
        blocks.append(struct.pack("<II", len(packed), len(block)) + packed)
    return b"".join(blocks)


def write_cpu(out: BinaryIO, cpu: Cpu, shifts: range) -> bytes:
    """Returns its entry in the buffer's description."""
    out.write(bytes(-out.tell() % PAGE))
    start = out.tell()
    out.write(struct.pack("<I", len(shifts) * -(-len(cpu.pages) // (PAGES_PER_BLOCK * PAGE))))
    with ThreadPoolExecutor() as pool:
        for at in range(0, len(shifts), REPEATS_AT_ONCE):
            out.writelines(pool.map(partial(packed_repeat, cpu), shifts[at : at + REPEATS_AT_ONCE]))
    # The size leaves out the count of blocks, as that of trace-cmd 3.1 does.
    return struct.pack("<IQQ", cpu.number, start, out.tell() - start - 4)


def stretch(source: Path, repeats: int, target: Path) -> int:
    """Returns the number of events written."""
    whole = source.read_bytes()
    start = whole.index(b"\0", whole.index(b"zstd\0") + 5) + 9
    while (header := SECTION.unpack_from(whole, start))[0] != BUFFER:
        start += SECTION.size + header[3]
    # The buffer is described by the first option of the next section, and the list before it ends with a link there.
    options = start + SECTION.size + header[3]
    names = options + SECTION.size + 6 + 8
    table = whole.index(b"\0", names + 1) + 9
    entries = struct.iter_unpack("<IQQ", whole[table : table + 20 * struct.unpack_from("<I", whole, table - 4)[0]])
    cpus = [read_cpu(whole, number, offset) for number, offset, size in entries if size]
    period = max(max(cpu.times) for cpu in cpus) - min(min(cpu.times) for cpu in cpus) + 1_000_000

    with target.open("wb") as out:
        out.write(whole[: start + SECTION.size])
        described = b"".join(write_cpu(out, cpu, range(0, repeats * period, period)) for cpu in cpus)
        end = out.tell()
        buffer = struct.pack("<Q", start) + whole[names : table - 4] + struct.pack("<I", len(cpus)) + described
        body = struct.pack("<HI", BUFFER, len(buffer)) + buffer + struct.pack("<HIQ", OPTIONS, 8, 0)
        out.write(SECTION.pack(OPTIONS, 0, 0, len(body)) + body)
        out.write(whole[options + SECTION.size + SECTION.unpack_from(whole, options)[3] :])
        out.seek(whole.rindex(struct.pack("<HIQ", OPTIONS, 8, options), 0, start) + 6)
        out.write(struct.pack("<Q", end))
        out.seek(start + 8)
        out.write(struct.pack("<Q", end - start - SECTION.size))
    return repeats * sum(len(cpu.times) for cpu in cpus)


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    print(stretch(Path(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3])))
