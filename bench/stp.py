"""Encodes the records of a trace.dat as the kernel and an STM would send them, for tests and benchmarks."""

import struct
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from stretch import PADDING, records

UUID = bytes(range(16))
SYNC_NIBBLES = 8192


class Record(NamedTuple):
    time: int
    cpu: int
    payload: bytes


class Packet(NamedTuple):
    """With no data, it is the FLAG that ends a message."""

    master: int
    channel: int
    data: bytes = b""
    time: int | None = None


def read_records(path: Path, cpus: int) -> list[Record]:
    """In order of time. The file is of version 6, little-endian and 64-bit, with one buffer."""
    whole = path.read_bytes()
    table = whole.index(b"flyrecord\0") + 10
    found = []
    for cpu, (offset, size) in enumerate(struct.iter_unpack("<QQ", whole[table : table + 16 * cpus])):
        pages = whole[offset : offset + size]
        for at, kind, time in records(pages):
            if kind < PADDING:
                start, end = (4, 4 + 4 * kind) if kind else (8, 4 + struct.unpack_from("<I", pages, at + 4)[0])
                found.append(Record(time, cpu, pages[at + start : at + end]))
    return sorted(found, key=lambda record: record.time)


def message(master: int, channel: int, time: int | None, *parts: bytes, widest: int = 8) -> list[Packet]:
    """Each part goes in the largest pieces that fit, and the first piece has the time."""
    packets: list[Packet] = []
    for part in parts:
        while part:
            size = min(widest, 1 << len(part).bit_length() - 1)
            packets.append(Packet(master, channel, part[:size], None if packets else time))
            part = part[size:]
    return [*packets, Packet(master, channel)]


def sys_t_parts(payload: bytes, erased: bool, length: bool = True, wall_time: int | None = None) -> list[bytes]:
    header = (0x01800049 if erased else 0x01800042) | length << 9 | (wall_time is not None) << 11
    return [
        struct.pack("<I", header),
        UUID,
        struct.pack("<H", len(payload)) if length else b"",
        b"" if wall_time is None else struct.pack("<Q", wall_time),
        payload[:2] + bytes(6) + payload[8:] if erased else payload,
    ]


def basic_packets(found: Iterable[Record], master: int = 65) -> Iterator[Packet]:
    for record in found:
        yield from message(master, record.cpu, record.time, record.payload)


def stp(
    packets: Iterable[Packet | str],
    hz: int | None = 10**9,
    gray: bool = False,
    order: Literal["little", "big"] = "little",
) -> bytes:
    """A string stands for its own nibbles, in hex."""
    out: list[str] = []
    size, master, channel, stamp = SYNC_NIBBLES, -1, 0, -1
    for packet in packets:
        text = ""
        if size >= SYNC_NIBBLES:
            text = "f" * 21 + "0" + ("f004" if gray else "f003") + (f"f08{hz:08x}" if hz else "")
            size, master, stamp = 0, -1, -1
        if isinstance(packet, str):
            out.append(text + packet)
            master = -1
            continue
        if packet.master != master:
            text += f"1{packet.master:02x}" if master < 256 and packet.master < 256 else f"f1{packet.master:04x}"
            master, channel = packet.master, 0
        if packet.channel != channel:
            text += f"3{packet.channel:02x}" if packet.channel >> 8 == channel >> 8 == 0 else f"f3{packet.channel:04x}"
            channel = packet.channel
        if packet.data:
            text += "f" * (packet.time is not None) + str(3 + len(packet.data).bit_length())
            text += (packet.data[::-1] if order == "little" else packet.data).hex()
        else:
            text += "fe"
        if packet.time is not None:
            last, stamp = stamp, packet.time ^ (packet.time >> 1 if gray else 0)
            count = 16 if last < 0 else ((stamp ^ last).bit_length() + 3) // 4
            text += f"e{stamp:016x}" if count > 12 else f"{count:x}" + f"{stamp:016x}"[16 - count :]
        out.append(text)
        size += len(text)
    nibbles = "".join(out)
    return bytes.fromhex((nibbles + "0" * (len(nibbles) % 2))[::-1])[::-1]


def frames(pieces: Iterable[tuple[int, bytes]]) -> bytes:
    """CoreSight frames for pieces of data, each with its trace id. Every frame names its id, and pads under id 0."""
    out = bytearray()
    for trace_id, data in pieces:
        for at in range(0, len(data), 14):
            part = data[at : at + 14]
            frame = bytearray(bytes([trace_id << 1 | 1]) + part).ljust(16, b"\0")
            end = 1 + len(part)
            if end < 15 and end % 2:
                # The flag says that the byte after this change of id still belongs to the old one.
                frame[end - 1], frame[end] = 1, frame[end - 1]
                frame[15] |= 1 << (end - 1) // 2
                end -= 1
            elif end < 15:
                frame[end] = 1
            for even in range(2, end, 2):
                frame[15] |= (frame[even] & 1) << even // 2
                frame[even] &= 0xFE
            out += frame
    return bytes(out)
