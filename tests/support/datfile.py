"""Writes trace.dat files of any version, byte order and word size, for the tests."""

import struct
import zlib
from dataclasses import dataclass, field

import zstandard

COMMON = [
    ("unsigned short common_type", 2, 0),
    ("unsigned char common_flags", 1, 0),
    ("unsigned char common_preempt_count", 1, 0),
    ("int common_pid", 4, 1),
]
LONG = -1
PADDING, TIME_EXTEND, TIME_STAMP = 29, 30, 31
DELTA_BITS = 27


@dataclass
class Format:
    """Fields are (declaration, size, signed), packed with no padding. A size of LONG is the kernel's word."""

    name: str
    fields: list
    print_format: str
    system: str = "test"


@dataclass
class Event:
    """A value is an integer, a list of them, bytes or text."""

    time: int
    format: Format
    values: tuple = ()
    pid: int = 1
    flags: int = 0
    preempt: int = 0


@dataclass
class Loss:
    """Starts a page that is marked as following lost events."""

    count: int | None = None


@dataclass
class Discarded:
    time: int


@dataclass
class Stamp:
    """An absolute time, which may go back."""

    time: int


def field_name(declaration):
    return declaration.split()[-1].split("[")[0].lstrip("*")


@dataclass
class Trace:
    cpus: dict = field(default_factory=dict)
    instances: dict = field(default_factory=dict)
    formats: list = field(default_factory=list)
    names: dict = field(default_factory=lambda: {1: "init"})
    symbols: str = ""
    strings: dict = field(default_factory=dict)
    options: list = field(default_factory=list)
    clock: str = "local"
    version: int = 6
    compression: str = "none"
    order: str = "<"
    word: int = 8
    page_size: int = 4096
    common: list = field(default_factory=lambda: COMMON)
    pages_per_block: int = 10
    latency_text: bytes | None = None
    btf: bytes = b""
    modules: str = ""
    data_offset: int = 0

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def number(self, value, size):
        return (value % (1 << 8 * size)).to_bytes(size, "little" if self.order == "<" else "big")

    def known_formats(self):
        found = {id(one): one for one in self.formats}
        for cpus in [self.cpus, *self.instances.values()]:
            for records in cpus.values():
                found.update({id(r.format): r.format for r in records if isinstance(r, Event)})
        return list(found.values())

    def format_text(self, one, number):
        lines, offset = [f"name: {one.name}", f"ID: {number}", "format:"], 0
        for declaration, size, signed in self.common + one.fields:
            width = self.word if size == LONG else size
            lines.append(f"\tfield:{declaration};\toffset:{offset};\tsize:{width};\tsigned:{signed};")
            offset += width
        return "\n".join([*lines, "", f"print fmt: {one.print_format}", ""]).encode()

    def payload(self, event):
        known = {
            "common_type": self.ids[id(event.format)],
            "common_flags": event.flags,
            "common_preempt_count": event.preempt,
            "common_pid": event.pid,
        }
        values = [known.get(field_name(one[0]), 2) for one in self.common] + list(event.values)
        fields = [(d, self.word if size == LONG else size) for d, size, _ in self.common + event.format.fields]
        fixed, extra, end = b"", b"", sum(size for _, size in fields)
        for (declaration, size), given in zip(fields, values, strict=True):
            value = given.encode() + b"\0" if isinstance(given, str) else given
            if isinstance(value, list):
                item = size // len(value) if size and "_loc" not in declaration else 4
                value = b"".join(self.number(one, self.word if "long" in declaration else item) for one in value)
            if "_loc" in declaration:
                start = end + len(extra) - (len(fixed) + 4 if "__rel_loc" in declaration else 0)
                fixed += self.pack("I", len(value) << 16 | start)
                extra += value
            elif isinstance(value, int):
                fixed += self.number(value, size)
            else:
                fixed += value[:size].ljust(size, b"\0") if size else value
        whole = fixed + extra
        return whole + b"\0" * (-len(whole) % 4)

    def record_header(self, kind, delta):
        return self.pack("I", delta << 5 | kind if self.order == "<" else kind << DELTA_BITS | delta)

    def wide_time(self, kind, time):
        return self.record_header(kind, time % (1 << DELTA_BITS)) + self.pack("I", (time >> DELTA_BITS) % (1 << 32))

    def record(self, item, now):
        if isinstance(item, Stamp):
            return self.wide_time(TIME_STAMP, item.time)
        delta, prefix = item.time - now, b""
        if not 0 <= delta < 1 << DELTA_BITS:
            prefix = self.wide_time(TIME_EXTEND, delta) if delta > 0 else self.wide_time(TIME_STAMP, item.time)
            delta = 0
        if isinstance(item, Discarded):
            return prefix + self.record_header(PADDING, delta) + self.pack("I", 12) + b"junkjunk"
        payload = self.payload(item)
        if len(payload) <= 112:
            return prefix + self.record_header(len(payload) // 4, delta) + payload
        return prefix + self.record_header(0, delta) + self.pack("I", len(payload) + 4) + payload

    def page(self, start, body, loss):
        commit, count = len(body), b""
        if loss:
            # As the kernel writes them: sign-extended.
            commit |= -1 << (31 if loss.count is None else 30)
            count = b"" if loss.count is None else self.number(loss.count, self.word)
        return (self.pack("Q", start) + self.number(commit, self.word) + body + count).ljust(self.page_size, b"\xee")

    def pages(self, records):
        if isinstance(records, bytes):
            return records
        pages, body, loss, start, now = [], b"", None, 0, 0
        for item in records:
            encoded = b"" if isinstance(item, Loss) else self.record(item, now)
            if body and (isinstance(item, Loss) or len(body) + len(encoded) > self.page_size - 8 - 2 * self.word):
                pages.append(self.page(start, body, loss))
                body, loss = b"", None
            if isinstance(item, Loss):
                loss = item
                continue
            if not body:
                start = item.time
                encoded = self.record(item, start)
            body, now = body + encoded, item.time
        return b"".join(pages) + (self.page(start, body, loss) if body else b"")

    def sized(self, layout, text):
        return self.pack(layout, len(text)) + text

    def metadata(self):
        """The blocks numbered 16 to 21."""
        formats = self.known_formats()
        self.ids = {id(one): number for number, one in enumerate(formats, 1)}
        systems = {}
        for one in formats:
            systems.setdefault(one.system, []).append(self.sized("Q", self.format_text(one, self.ids[id(one)])))
        own = systems.pop("ftrace", [])
        header = 8 + self.word
        page = (
            "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
            f"\tfield: local_t commit;\toffset:8;\tsize:{self.word};\tsigned:1;\n"
            f"\tfield: char data;\toffset:{header};\tsize:{self.page_size - header};\tsigned:0;\n"
        )
        escapes = str.maketrans({"\n": "\\n", "\t": "\\t", '"': '\\"'})
        strings = "".join(f'{at:#x} : "{text.translate(escapes)}"\n' for at, text in self.strings.items())
        others = [n.encode() + b"\0" + self.pack("I", len(texts)) + b"".join(texts) for n, texts in systems.items()]
        return [
            b"header_page\0" + self.sized("Q", page.encode()) + b"header_event\0" + self.sized("Q", b""),
            self.pack("I", len(own)) + b"".join(own),
            self.pack("I", len(others)) + b"".join(others),
            self.sized("I", self.symbols.encode()),
            self.sized("I", strings.encode()),
            self.sized("Q", "".join(f"{pid} {name}\n" for pid, name in self.names.items()).encode()),
        ]

    def option(self, number, data):
        return self.pack("HI", number, len(data)) + data

    def cpu_count(self):
        return 1 + max((cpu for cpus in [self.cpus, *self.instances.values()] for cpu in cpus), default=0)

    def align(self, out):
        out.seek(max(self.data_offset, out.tell() + -out.tell() % self.page_size))

    def write_table6(self, out, cpus):
        out.write(b"flyrecord\0")
        table = out.tell()
        out.write(bytes(16 * self.cpu_count()) + self.sized("Q", f"global [{self.clock}]\n".encode()))
        entries = b""
        for cpu in range(self.cpu_count()):
            data = self.pages(cpus.get(cpu, []))
            self.align(out)
            self.places[cpu] = (out.tell(), len(data))
            entries += self.pack("QQ", *self.places[cpu])
            out.write(data)
        patch(out, table, entries)

    def write6(self, out):
        out.write(b"".join(self.metadata()) + self.pack("I", self.cpu_count()) + b"options  \0")
        out.write(b"".join(self.option(*one) for one in [(4, b""), *self.options]))
        pointers = {}
        for name in self.instances:
            pointers[name] = out.tell() + 6
            out.write(self.option(3, bytes(8) + name.encode() + b"\0"))
        out.write(bytes(2))
        if self.latency_text is not None:
            out.write(b"latency  \0" + self.latency_text)
            return
        self.write_table6(out, self.cpus)
        for name, cpus in self.instances.items():
            patch(out, pointers[name], self.pack("Q", out.tell()))
            self.write_table6(out, cpus)

    def block(self, data):
        packed = zlib.compress(data) if self.compression == "zlib" else zstandard.compress(data)
        return self.pack("II", len(packed), len(data)) + packed

    def blocks(self, data):
        if self.compression == "none" or not data:
            return data
        step = self.pages_per_block * self.page_size
        blocks = [self.block(data[at : at + step]) for at in range(0, len(data), step)]
        return self.pack("I", len(blocks)) + b"".join(blocks)

    def section(self, out, number, body, compress=True):
        start, flag = out.tell(), self.compression != "none" and number != 0
        body = self.block(body) if flag and compress else body
        out.write(self.pack("HHIQ", number, flag, 0, len(body)) + body)
        return start

    def write_options7(self, out, options):
        patch(out, self.link, self.pack("Q", out.tell()))
        self.section(out, 0, b"".join(self.option(*one) for one in [*options, (0, bytes(8))]))
        self.link = out.tell() - 8

    def write_buffer7(self, out, name, cpus):
        start, entries = self.section(out, 3, b"", compress=False), []
        for cpu, records in cpus.items():
            data = self.blocks(self.pages(records))
            self.align(out)
            self.places[cpu] = (out.tell(), len(data))
            entries.append(self.pack("IQQ", cpu, *self.places[cpu]))
            out.write(data)
        patch(out, start + 8, self.pack("Q", out.tell() - start - 16))
        head = self.pack("Q", start) + f"{name}\0{self.clock}\0".encode() + self.pack("II", self.page_size, len(cpus))
        self.write_options7(out, [(3, head + b"".join(entries))])

    def write7(self, out):
        out.write(self.compression.encode() + b"\0" + b"1\0" + bytes(8))
        self.link = out.tell() - 8
        options = [(n, self.pack("Q", self.section(out, n, body))) for n, body in enumerate(self.metadata(), 16)]
        for number, body in [(23, self.btf), (25, self.modules.encode())]:
            if body:
                options.append((number, self.pack("Q", self.section(out, number, body))))
        if self.latency_text is not None:
            start = self.section(out, 22, self.blocks(self.latency_text), compress=False)
            options.append((22, self.pack("Q", start) + b"\0local\0"))
        self.write_options7(out, [*options, (8, self.pack("I", self.cpu_count())), *self.options])
        for name, cpus in {"": self.cpus, **self.instances}.items():
            if cpus:
                self.write_buffer7(out, name, cpus)
        self.section(out, 15, b"strings\0")

    def write(self, path):
        """Afterwards, `places` has the offset and size of each CPU's data in the last buffer."""
        self.places = {}
        with open(path, "wb") as out:
            out.write(b"\x17\x08\x44tracing%d\0" % self.version)
            out.write(bytes([self.order == ">", self.word]) + self.pack("I", self.page_size))
            (self.write6 if self.version == 6 else self.write7)(out)
        return path


def patch(out, offset, data):
    end = out.tell()
    out.seek(offset)
    out.write(data)
    out.seek(end)
