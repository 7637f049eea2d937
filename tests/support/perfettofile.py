"""Writes Perfetto traces for the tests, and takes them apart again."""

import struct
import zlib
from dataclasses import dataclass

import zstandard


def varint(value):
    value, out = value % 2**64, bytearray()
    while value >= 0x80:
        out.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*out, value])


def message(*fields):
    """Each is a number and its value: an integer, a float, text, bytes, or None for no such field."""
    out = []
    for number, value in fields:
        if isinstance(value, int):
            out += [varint(number << 3), varint(value)]
        elif isinstance(value, float):
            out += [varint(number << 3 | 1), struct.pack("<d", value)]
        elif value is not None:
            data = value.encode() if isinstance(value, str) else value
            out += [varint(number << 3 | 2), varint(len(data)), data]
    return b"".join(out)


def numbered(*values):
    return message(*enumerate(values, 1))


def parse(data):
    """A message's fields, as pairs."""

    def number():
        nonlocal at
        value = shift = 0
        while True:
            value |= (data[at] & 0x7F) << shift
            at, shift = at + 1, shift + 7
            if data[at - 1] < 0x80:
                return value

    at, fields = 0, []
    while at < len(data):
        key = number()
        if key & 7 == 0:
            fields.append((key >> 3, number()))
        else:
            size = number() if key & 7 == 2 else 8
            fields.append((key >> 3, data[at : at + size]))
            at += size
    return fields


def packet(*fields, sequence=1, time=None, flags=None):
    return message((1, message((8, time), *fields, (13, flags), (10, sequence))))


def compressed(packets, kind="zlib"):
    data = b"".join(packets)
    return message((1, message((50, zlib.compress(data)) if kind == "zlib" else (133, zstandard.compress(data)))))


def system_info(release="6.12.0"):
    return packet((45, numbered(numbered("Linux", "#1", release, "x86_64"))))


def snapshot(clocks, primary=None):
    """A clock's value may be its time, whether it is incremental, and its unit."""
    entries = [(1, numbered(id_, *(one if isinstance(one, tuple) else (one,)))) for id_, one in clocks.items()]
    return 6, message(*entries, (2, primary))


def interned(**tables):
    numbers = {"categories": 1, "names": 2, "arguments": 3, "functions": 5, "frames": 6, "stacks": 7}
    numbers |= {"paths": 17, "mappings": 19, "symbols": 26}
    return 12, message(
        *(
            (numbers[name], message((1, iid)) + (value if isinstance(value, bytes) else message((2, value))))
            for name, table in tables.items()
            for iid, value in table.items()
        )
    )


def track(uuid, name=None, parent=None, thread=None, process=None, counter=None):
    """A thread is its process, its own pid and its name."""
    thread = message((1, thread[0]), (2, thread[1]), (5, thread[2])) if thread else None
    return 60, message(
        (1, uuid), (2, name), (3, numbered(process) if process else None), (4, thread), (5, parent), (8, counter)
    )


def track_event(kind, uuid=None, name=None, *more):
    return 11, message((9, "BEIC".index(kind) + 1), (11, uuid), (10 if isinstance(name, int) else 23, name), *more)


@dataclass
class Plain:
    time: int
    pid: int
    number: int
    payload: bytes

    def plain(self):
        return message((1, self.time), (2, self.pid), (self.number, self.payload))


@dataclass
class Switch:
    """A task is its name, its pid and its priority."""

    time: int
    prev: tuple
    state: int
    next: tuple

    def plain(self):
        return Plain(self.time, self.prev[1], 4, numbered(*self.prev, self.state, *self.next)).plain()


@dataclass
class Waking:
    time: int
    pid: int
    task: tuple
    cpu: int
    flags: int = 0

    def plain(self):
        return message(
            (1, self.time), (2, self.pid), (5, self.flags or None), (20, numbered(*self.task, None, self.cpu))
        )


def marker(time, pid, text):
    return Plain(time, pid, 3, message((2, text + "\n")))


def generic(time, pid, name, **fields):
    values = (
        message((1, key), (3 if isinstance(one, str) else 4 if one < 0 else 5, one)) for key, one in fields.items()
    )
    return Plain(time, pid, 327, message((1, name), *((2, one) for one in values)))


def descriptor(number, system, name, **types):
    fields = ((2, message((1, key), (3, n), (5, kind))) for n, (key, kind) in enumerate(types.items(), 1))
    return 11, message((1, number), (3, system), (2, message((1, name), *fields)))


def compact_sched(switches, wakings, packed):
    names = list(dict.fromkeys([one.next[0] for one in switches] + [one.task[0] for one in wakings]))

    def steps(events):
        return [one.time - before for one, before in zip(events, [0] + [one.time for one in events], strict=False)]

    columns = {
        1: steps(switches),
        2: [one.state for one in switches],
        3: [one.next[1] for one in switches],
        4: [one.next[2] for one in switches],
        6: [names.index(one.next[0]) for one in switches],
        7: steps(wakings),
        8: [one.task[1] for one in wakings],
        9: [one.cpu for one in wakings],
        10: [one.task[2] for one in wakings],
        11: [names.index(one.task[0]) for one in wakings],
        12: [one.flags for one in wakings],
    }
    fields = [(5, name) for name in names]
    for number, values in columns.items():
        fields += [(number, b"".join(map(varint, values)))] if packed else [(number, one) for one in values]
    return message(*fields)


def bundle(cpu, events, *more, compact=None):
    """`compact` is None, "packed" or "unpacked"."""
    switches, wakings = ([one for one in events if compact and isinstance(one, kind)] for kind in (Switch, Waking))
    plain = [(2, one.plain()) for one in events if not compact or isinstance(one, Plain)]
    lists = compact_sched(switches, wakings, compact == "packed") if switches or wakings else None
    return 1, message((1, cpu), *plain, (4, lists), *more)
