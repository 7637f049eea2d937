"""Writes perf.data as a file, a pipe or a folder, in either byte order, for the tests."""

import struct
from dataclasses import dataclass, field

import zstandard
from datfile import Event, Format, Trace

IP, TID, TIME, ADDR, READ, CALLCHAIN, ID, CPU, PERIOD, STREAM_ID, RAW, BRANCHES, REGS, STACK = (
    1 << n for n in range(14)
)
IDENTIFIER = 1 << 16
USUAL = IDENTIFIER | IP | TID | TIME | CPU | PERIOD
FREQ, CONTEXT_SWITCH, SAMPLE_ID_ALL, USE_CLOCKID = 10, 26, 18, 25
KERNEL_MARK, USER_MARK, DEFERRED_MARK = -128, -512, -640
IN_KERNEL, IN_USER = 1, 2


@dataclass(eq=False)
class Attr:
    """A tracepoint if it has a format; else a software event, by default cpu-clock."""

    format: Format | None = None
    name: str = "cpu-clock:u"
    config: int = 0
    extra: int = 0
    without: int = 0
    period: int = 1
    flags: tuple = ()
    registers: int = 0

    @property
    def sample_type(self):
        return (USUAL | (RAW if self.format else 0) | self.extra) & ~self.without


def dummy(**options):
    return Attr(name="dummy:u", config=9, **options)


@dataclass
class Recording:
    """Its methods give records as bytes. `buffers` holds them in the order of the file, a list for each file."""

    attrs: list
    cpus: int = 2
    order: str = "<"
    recorded_cpus: list | None = None
    task: int = -1
    attr_size: int = 136
    id_step: int = 1000
    architecture: str = "x86_64"
    command: tuple = ("perf", "record")
    build_ids: dict = field(default_factory=dict)
    more_features: dict = field(default_factory=dict)

    def __post_init__(self):
        formats = list({id(one.format): one.format for one in self.attrs if one.format}.values())
        self.kernel = Trace(formats=formats, order=self.order)
        self.kernel.ids = {id(one): 100 + number for number, one in enumerate(formats)}
        self.opened_on = self.recorded_cpus or list(range(self.cpus))

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def words(self, *values):
        return b"".join(self.pack("Q", one % 2**64) for one in values)

    def record(self, kind, body, misc=0):
        return self.pack("IHH", kind, misc, 8 + len(body)) + body

    def id_of(self, attr, cpu):
        return 1000 + self.id_step * self.attrs.index(attr) + cpu

    def sample(self, attr, time, cpu, pid, values=(), *, tgid=None, ip=0, chain=(), user=None, period=1, seen_as=None):
        """`user` is the registers and the stack; `seen_as` is the pid in perf's own namespace."""
        mask, identifier = attr.sample_type, self.words(self.id_of(attr, cpu))
        parts = [
            (IDENTIFIER, identifier),
            (IP, self.words(ip)),
            (TID, self.pack("ii", seen_as or tgid or pid, seen_as or pid)),
            (TIME, self.words(time)),
            (ADDR, self.words(0xADD0)),
            (ID, identifier),
            (STREAM_ID, identifier),
            (CPU, self.pack("II", cpu, 0)),
            (PERIOD, self.words(period)),
            (READ, self.words(77)),
            (CALLCHAIN, self.words(len(chain), *chain)),
        ]
        if attr.format:
            raw = self.kernel.payload(Event(time, attr.format, values, pid))
            raw += bytes(-(len(raw) + 4) % 8)
            parts.append((RAW, self.pack("I", len(raw)) + raw))
        parts.append((BRANCHES, self.words(1, 2, 3, 4)))
        parts.append((REGS, self.words(2, *user[0]) if user else self.words(0)))
        parts.append((STACK, self.words(len(user[1])) + user[1] + self.words(len(user[1])) if user else self.words(0)))
        return self.record(9, b"".join(one for bit, one in parts if mask & bit), IN_KERNEL if ip >> 63 else IN_USER)

    def other(self, kind, body, time=0, cpu=0, pid=0, misc=0):
        attr = self.attrs[-1]
        identifier = self.words(self.id_of(attr, cpu))
        parts = [(TID, self.pack("ii", pid, pid)), (TIME, self.words(time)), (ID, identifier), (STREAM_ID, identifier)]
        parts += [(CPU, self.pack("II", cpu, 0)), (IDENTIFIER, identifier)]
        body += bytes(-len(body) % 8)
        return self.record(kind, body + b"".join(one for bit, one in parts if attr.sample_type & bit), misc)

    def comm(self, pid, name, time=0, tgid=None, by_exec=False):
        return self.other(3, self.pack("ii", tgid or pid, pid) + name.encode() + b"\0", time, misc=0x2000 * by_exec)

    def fork(self, parent, child, time, tgid=None):
        return self.other(7, self.pack("iiiiQ", tgid or child, parent, child, parent, time), time)

    def mmap(self, pid, start, size, offset, path, time=0, build_id=b""):
        file = bytes([len(build_id), 0, 0, 0]) + build_id.ljust(20, b"\0")
        body = self.pack("ii", pid, pid) + self.words(start, size, offset) + file + self.pack("II", 5, 2)
        misc = (IN_KERNEL if pid < 0 else IN_USER) | (0x4000 if build_id else 0)
        return self.other(10, body + str(path).encode() + b"\0", time, misc=misc)

    def lost(self, time, cpu, count):
        return self.other(2, self.words(self.id_of(self.attrs[0], cpu), count), time, cpu)

    def lost_total(self, count):
        return self.other(13, self.words(count))

    def switch(self, time, cpu, pid, out, other=None, preempted=False):
        body = b"" if other is None else self.pack("ii", other, other)
        return self.other(14 if other is None else 15, body, time, cpu, pid, 0x2000 * out | 0x4000 * preempted)

    def deferred(self, time, cpu, cookie, chain):
        return self.other(22, self.words(cookie, len(chain), *chain), time, cpu)

    def round(self):
        return self.record(68, b"")

    def attr_bytes(self, attr):
        config = self.kernel.ids[id(attr.format)] if attr.format else attr.config
        flags = bytearray(8)
        for bit in (SAMPLE_ID_ALL, *attr.flags):
            flags[bit // 8] |= 1 << bit % 8 if self.order == "<" else 0x80 >> bit % 8
        head = self.pack("II", 2 if attr.format else 1, self.attr_size) + self.words(
            config, attr.period, attr.sample_type, 0
        )
        tail = bytes(32) + self.words(attr.registers) + self.pack("Ii", 0, 1)
        return (head + flags + tail).ljust(self.attr_size, b"\0")[: self.attr_size]

    def ids(self, attr):
        return self.words(*(self.id_of(attr, cpu) for cpu in self.opened_on))

    def string(self, text):
        data = text.encode().ljust(len(text) // 64 * 64 + 64, b"\0")
        return self.pack("I", len(data)) + data

    def tracing_data(self):
        def sized(text):
            return self.words(len(text)) + text

        page = b"\tfield: u64 timestamp;\toffset:0;\tsize:8;\n\tfield: local_t commit;\toffset:8;\tsize:8;\n"
        data = b"\x17\x08Dtracing0.6\0" + bytes([self.order == ">", 8]) + self.pack("I", 4096)
        data += (
            b"header_page\0"
            + sized(page)
            + b"header_event\0"
            + sized(b"")
            + self.pack("II", 0, len(self.kernel.formats))
        )
        for one in self.kernel.formats:
            data += one.system.encode() + b"\0" + self.pack("I", 1)
            data += sized(self.kernel.format_text(one, self.kernel.ids[id(one)]))
        return data + self.pack("II", 0, 0) + sized(b"")

    def features(self):
        names = self.pack("II", len(self.attrs), self.attr_size)
        for attr in self.attrs:
            name = f"{attr.format.system}:{attr.format.name}" if attr.format else attr.name
            names += self.attr_bytes(attr) + self.pack("I", len(self.opened_on)) + self.string(name) + self.ids(attr)
        build_ids = b"".join(
            self.record(0, self.pack("i", -1) + one.ljust(24, b"\0") + self.string(str(path))[4:], IN_USER)
            for path, one in self.build_ids.items()
        )
        found = {
            1: self.tracing_data() if self.kernel.formats else b"",
            2: build_ids,
            4: self.string("6.12.0"),
            5: self.string("6.12"),
            6: self.string(self.architecture),
            7: self.pack("II", self.cpus, self.cpus),
            11: self.pack("I", len(self.command)) + b"".join(map(self.string, self.command)),
            12: names,
            **self.more_features,
        }
        return {number: data for number, data in sorted(found.items()) if data}

    def first_records(self):
        entries = [(self.id_of(attr, cpu), cpu, cpu, self.task) for attr in self.attrs for cpu in self.opened_on]
        index = self.record(69, self.words(len(entries), *(word for entry in entries for word in entry)))
        return index + self.record(73, self.words(1, self.task, 0, 0))

    def compressed(self, records, kind=81, piece=3000):
        """One zstd frame that never ends, cut anywhere."""
        packer, data, out = zstandard.ZstdCompressor().compressobj(), b"".join(records), []
        for at in range(0, len(data), piece):
            packed = packer.compress(data[at : at + piece]) + packer.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK)
            body = packed if kind == 81 else self.words(len(packed)) + packed + bytes(-len(packed) % 8)
            out += [self.record(kind, body), self.round()]
        return out

    def magic(self):
        return b"PERFILE2" if self.order == "<" else b"2ELIFREP"

    def file(self, records, finished=True):
        ids, entries = b"", b""
        for attr in self.attrs:
            entries += self.attr_bytes(attr) + self.words(104 + len(ids), len(self.ids(attr)))
            ids += self.ids(attr)
        data, features = self.first_records() + b"".join(records), self.features()
        start = 104 + len(ids) + len(entries)
        table, at = b"", start + len(data) + 16 * len(features)
        for one in features.values():
            table += self.words(at, len(one))
            at += len(one)
        bitmap = sum(1 << number for number in features)
        head = self.words(104, self.attr_size + 16, 104 + len(ids), len(entries), start, len(data) * finished, 0, 0)
        head = self.magic() + head + self.words(*(bitmap >> 64 * n for n in range(4)))
        return head + ids + entries + data + (table + b"".join(features.values()) if finished else b"")

    def pipe(self, records):
        parts = [self.record(64, self.attr_bytes(attr) + self.ids(attr)) for attr in self.attrs]
        for number, data in self.features().items():
            padded = data + bytes(-len(data) % 8)
            if number == 1:
                parts.append(self.record(66, self.pack("II", len(padded), 0)) + padded)
            else:
                parts.append(self.record(80, self.words(number) + padded))
        return self.magic() + self.words(16) + b"".join([*parts, self.first_records(), *records])

    def folder(self, first, buffers):
        """Each file's name and bytes."""
        self.more_features[24] = self.words(1)
        files = {"data": self.file(first)} | {f"data.{n}": b"".join(one) for n, one in enumerate(buffers)}
        del self.more_features[24]
        return files


def in_rounds(recording, buffers, generator, longest=300):
    """As the recorder empties the buffers: a run of each in turn."""
    buffers, out = [list(one) for one in buffers], []
    while any(buffers):
        for one in buffers:
            count = generator.randrange(longest)
            out += one[:count]
            del one[:count]
        out.append(recording.round())
    return out
