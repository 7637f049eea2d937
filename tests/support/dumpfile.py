"""
Builds the memory of a small x86-64 kernel that was tracing, and writes it as a crash dump in each form. It has
what a reader needs and no more: page tables, VMCOREINFO, kallsyms, BTF, event formats and ring buffers.
"""

import ctypes
import re
import struct
import subprocess
import zlib
from dataclasses import dataclass, field

import zstandard
from btffile import UNION, Btf
from datfile import Event
from events import TICK

PAGE, LARGE_PAGE = 4096, 1 << 21
KERNEL_MAP, LINEAR_MAP, MODULES = 0xFFFFFFFF80000000, 0xFFFF888000000000, 0xFFFFFFFFC0000000
LINKED_AT, KASLR = 0xFFFFFFFF81000000, 0x200000
TEXT = LINKED_AT + KASLR
IMAGE, HEAP, MEMORY_SIZE = 0x200000, 0x400000, 0x800000
PHYS_BASE = IMAGE - (TEXT - KERNEL_MAP)
IS_TRACEPOINT, PID_SLOTS, NO_NAME = 16, 1024, 2**32 - 1
FUNCTIONS = {"tracing_mark_write": TEXT + 0x100, "schedule": TEXT + 0x200}
PER_PAGE = 254  # of ticks

# A member is NAME (a word), NAME:SIZE, NAME:[BYTES], NAME:BITS! or NAME=STRUCTURE.
STRUCTURES = {
    "list_head": "next prev",
    "array_buffer": "tr buffer",
    "trace_array": "padding:[24] list=list_head name clock_id:4 array_buffer=array_buffer max_buffer=array_buffer "
    "text_delta",
    "trace_buffer": "flags:4 buffers subbuf_order:4",
    "ring_buffer_per_cpu": "cpu:4 nr_pages head_page tail_page commit_page reader_page lost_events last_overrun "
    "overrun commit_overrun dropped_events committing",
    "buffer_page": "list=list_head write read:4 page",
    "trace_event": "funcs type:4",
    "trace_event_class": "system get_fields fields=list_head",
    "trace_event_call": "list=list_head class name event=trace_event print_fmt data flags:4",
    "tracepoint": "key name",
    "syscall_metadata": "name enter_fields=list_head",
    "ftrace_event_field": "link=list_head name type offset:4 size:4 is_signed:1! len:4",
    "saved_cmdlines_buffer": f"map_pid_to_cmdline:[{4 * (PID_SLOTS + 1)}] map_cmdline_to_pid cmdline_num:4 "
    "saved_cmdlines:[0]",
    "module": "state:4 list=list_head name:[56] kallsyms",
    "mod_kallsyms": "symtab num_symtab:4 strtab typetab",
}


def ticks(first, last):
    return [Event(10**9 + 1000 * n, TICK, (n,)) for n in range(first, last)]


def save(kt, contents):
    path = kt.folder / f"{next(kt.numbers)}.vmcore"
    path.write_bytes(contents)
    return path


def lay_out():
    """By structure: its size, and each member's (offset, size, kind)."""
    layouts = {}
    for name, members in STRUCTURES.items():
        end, places = 0, {}
        for member in members.split():
            key, kind = re.fullmatch(r"(\w+)(.*)", member).groups()
            size = layouts[kind[1:]][0] if "=" in kind else 4 if "!" in kind else int(kind.strip(":[]") or 8)
            end += -end % (4 if size == 4 or "[" in kind else 8)
            places[key], end = (end, size, kind), end + size
        layouts[name] = (end + -end % 8, places)
    return layouts


LAYOUTS = lay_out()


def offset_of(structure, member):
    return LAYOUTS[structure][1][member][0]


def kernel_btf():
    btf, ids = Btf(), {}
    numbers = {size: btf.integer(size) for size in (1, 4, 8)}
    btf.enum("", {"TRACE_EVENT_FL_TRACEPOINT": IS_TRACEPOINT})
    for name, (size, places) in LAYOUTS.items():
        members = []
        for key, (offset, width, kind) in places.items():
            of = ids[kind[1:]] if "=" in kind else btf.array(numbers[1], width) if "[" in kind else numbers[width]
            if (name, key) == ("trace_event_call", "name"):
                members.append(("", btf.structure("", 8, [("name", of, 0), ("tp", of, 0)], UNION), 8 * offset))
            else:
                members.append((key, of, 8 * offset, *([1] if "!" in kind else [])))
        ids[name] = btf.structure(name, size, members)
    return bytes(btf)


def kernel_source():
    lines = [f"enum {{ TRACE_EVENT_FL_TRACEPOINT = {IS_TRACEPOINT} }} flag;"]
    for name, (_, places) in LAYOUTS.items():
        members = ""
        for key, (_, size, kind) in places.items():
            of = f"struct {kind[1:]}" if "=" in kind else "char" if "[" in kind else "int" if size == 4 else "long"
            declared = f"{of} {key}{kind[1:] if '[' in kind else ':1; int :0' if '!' in kind else ''};"
            members += f"union {{ {declared} void *tp; }};" if (name, key) == ("trace_event_call", "name") else declared
        lines.append(f"struct {name} {{ {members} }} a_{name};")
    return "\n".join(lines) + "\n"


@dataclass
class Ring:
    """One CPU's buffer. Its records are as for a trace.dat, whose first page the reader may hold."""

    records: list
    consumed: int | None = None  # the events of the reader's page that were read; None if it has no page
    uncommitted: int = 0  # of the last events
    counters: dict = field(default_factory=dict)


class Kernel:
    """`trace` gives the formats, task names and buffers. An instance "snapshot" is the main buffer's snapshot."""

    def __init__(self, trace, kallsyms="relative", has_btf=True, has_variables=True, text_deltas=None):
        self.trace, self.memory = trace, bytearray(MEMORY_SIZE)
        self.image_end, self.heap_end = TEXT + PAGE, LINEAR_MAP + HEAP
        self.symbols = [(TEXT, "T", "_stext"), (TEXT, "T", "_text"), *((at, "t", n) for n, at in FUNCTIONS.items())]
        self.symbols += [(TEXT + 0x800, "T", "_etext"), (self.image_end, "D", "__start_rodata")]
        self.constant = self.in_image(b"a constant\0")
        self.variable("linux_banner", b"Linux version 6.12.0\0")
        self.symbols.append((self.image_end, "D", "__end_rodata"))
        self.secret = self.on_heap(b"a user's secret\0")
        self.pages, self.descriptors, self.cpus, self.missing = {}, {}, {}, set()
        self.release = "7.3.0" if kallsyms == "relative" else "6.12.0"
        self.info = {"OSRELEASE": self.release, "PAGESIZE": PAGE, "SYMBOL(_stext)": f"{TEXT:x}"}
        self.add_page_tables()
        self.add_formats()
        self.add_instances(text_deltas or {})
        self.add_task_names()
        self.add_module()
        names = b"".join(one.ljust(65, b"\0") for one in (b"Linux", b"crashed", self.release.encode(), b"", b"x86_64"))
        self.info |= {"SYMBOL(init_uts_ns)": f"{self.in_image(names):x}", "OFFSET(uts_namespace.name)": 0}
        self.variable("init_task", bytes(8))
        if has_btf:
            self.symbols.append((self.variable("__start_BTF", kernel_btf()) + len(kernel_btf()), "R", "__stop_BTF"))
        if kallsyms:
            self.add_kallsyms(kallsyms, [one for one in self.symbols if has_variables or one[1] in "tT"])

    def physical(self, address):
        return address - TEXT + IMAGE if address >= KERNEL_MAP else address - LINEAR_MAP

    def write(self, address, data):
        self.memory[self.physical(address) : self.physical(address) + len(data)] = data
        return address

    def in_image(self, data, alignment=8):
        address = self.image_end + -self.image_end % alignment
        self.image_end = address + len(data)
        return self.write(address, data)

    def on_heap(self, data, alignment=8):
        address = self.heap_end + -self.heap_end % alignment
        self.heap_end = address + len(data)
        return self.write(address, data)

    def variable(self, name, data):
        self.symbols.append((self.in_image(data), "d", name))
        return self.symbols[-1][0]

    def string(self, text):
        return self.in_image(text.encode() + b"\0", 1)

    def set(self, structure, address, **values):
        for key, value in values.items():
            offset, size, _ = LAYOUTS[structure][1][key.rstrip("_")]
            self.write(address + offset, value if isinstance(value, bytes) else value.to_bytes(size, "little"))
        return address

    def new(self, structure, **values):
        return self.set(structure, self.on_heap(bytes(LAYOUTS[structure][0])), **values)

    def link(self, nodes):
        for at, node in enumerate(nodes):
            self.write(node, struct.pack("<QQ", nodes[(at + 1) % len(nodes)], nodes[at - 1]))

    def add_page_tables(self):
        root, tables = self.in_image(bytes(PAGE), PAGE), {}
        ranges = [(TEXT, IMAGE), *((LINEAR_MAP + at, at) for at in range(0, MEMORY_SIZE, LARGE_PAGE))]
        for address, physical in ranges:
            table = root
            for shift in (39, 30):
                entry = table + 8 * (address >> shift & 511)
                table = tables[entry] = tables.get(entry) or self.on_heap(bytes(PAGE), PAGE)
                self.write(entry, struct.pack("<Q", self.physical(table) | 0x63))
            self.write(table + 8 * (address >> 21 & 511), struct.pack("<Q", physical | 0xE3))
        self.info |= {"SYMBOL(init_top_pgt)": f"{root:x}", "SYMBOL(swapper_pg_dir)": f"{root:x}"}
        self.info |= {"NUMBER(phys_base)": PHYS_BASE, "NUMBER(pgtable_l5_enabled)": 0, "NUMBER(sme_mask)": 0}

    def add_fields(self, head, fields, offset):
        nodes = []
        for declaration, given, signed in fields:
            of, name, bounds = re.fullmatch(r"(.*) (\w+)(\[\d*\])?", declaration).groups("")
            size, length = 8 if given < 0 else given, int(bounds.strip("[]") or 0)
            of = self.string(of + ("[A_MACRO]" if length else bounds))
            values = {"offset": offset, "size": size, "is_signed": 0xFE | signed, "len": length}
            nodes.insert(0, self.new("ftrace_event_field", name=self.string(name), type=of, **values))
            offset += size
        self.link([head, *nodes])

    def add_formats(self):
        rings = [ring for cpus in [self.trace.cpus, *self.trace.instances.values()] for ring in cpus.values()]
        records = [record for ring in rings if isinstance(ring, Ring) for record in ring.records]
        self.trace.formats += [record.format for record in records if isinstance(record, Event)]
        known = {id(one): one for one in self.trace.formats}
        self.trace.ids, calls = {key: number for number, key in enumerate(known, 1)}, []
        self.add_fields(self.variable("ftrace_common_fields", bytes(16)), self.trace.common, 0)
        for key, one in known.items():
            is_call, name = one.system == "syscalls", self.string(one.name)
            group = self.new("trace_event_class", system=self.string(one.system), get_fields=is_call)
            data = self.new("syscall_metadata")
            fields = data + offset_of("syscall_metadata", "enter_fields")
            self.add_fields(fields if is_call else group + offset_of("trace_event_class", "fields"), one.fields, 8)
            flags = 0 if one.system in ("ftrace", "syscalls") else IS_TRACEPOINT
            name = self.new("tracepoint", name=name) if flags else name
            values = {"class_": group, "name": name, "print_fmt": self.string(one.print_format), "flags": flags}
            calls.insert(0, self.new("trace_event_call", data=data, **values))
            self.set("trace_event", calls[0] + offset_of("trace_event_call", "event"), type=self.trace.ids[key])
        self.link([self.variable("ftrace_events", bytes(16)), *calls])

    def split(self, records):
        data, size = self.trace.pages(records), self.trace.page_size
        return [data[at : at + size] for at in range(0, len(data), size)]

    def add_ring(self, key, ring):
        pages, blank = self.split(ring.records), bytes(self.trace.page_size)
        committed = self.split(ring.records[: len(ring.records) - ring.uncommitted]) or [blank]
        commit_at, read = len(committed) - 1, 0
        if ring.consumed:
            read = int.from_bytes(self.split(ring.records[: ring.consumed])[0][8:16], "little")
        if ring.consumed is None:
            pages, commit_at = [blank, *(pages or [blank])], commit_at + 1
        # Those between the tail and the head were read long ago.
        descriptors, tail_at = [], len(pages) - 1
        self.pages[key] = []
        for at, page in enumerate([*pages, pages[-1], pages[-1]]):
            commit = committed[-1][8:16] if at == commit_at else bytes(8) if commit_at < at <= tail_at else page[8:16]
            self.pages[key].append(self.on_heap(page[:8] + commit + page[16:], PAGE))
            descriptors.append((self.pages[key][-1], int.from_bytes(page[8:16], "little") + (3 << 20)))
        reader, *rest = self.descriptors[key] = [self.new("buffer_page", page=p, write=w) for p, w in descriptors]
        self.link(rest)
        self.set("buffer_page", reader, read=read, list=struct.pack("<QQ", rest[0], rest[-1]))
        self.write(rest[-1], struct.pack("<Q", rest[0] | 1))
        places = {"head_page": rest[len(rest) // 2], "reader_page": reader, "committing": bool(ring.uncommitted)}
        places |= {"commit_page": self.descriptors[key][commit_at], "tail_page": self.descriptors[key][tail_at]}
        self.cpus[key] = self.new("ring_buffer_per_cpu", cpu=key[1], nr_pages=len(rest), **places, **ring.counters)
        return self.cpus[key]

    def add_buffer(self, name, cpus):
        rings = [self.add_ring((name, cpu), cpus.get(cpu, Ring([]))) for cpu in range(self.trace.cpu_count())]
        order = (self.trace.page_size // PAGE).bit_length() - 1
        buffers = self.on_heap(struct.pack(f"<{len(rings)}Q", *rings))
        return struct.pack("<QQ", 0, self.new("trace_buffer", buffers=buffers, subbuf_order=order))

    def add_instances(self, text_deltas):
        instances = dict(self.trace.instances)
        main = self.variable("global_trace", bytes(LAYOUTS["trace_array"][0]))
        snapshot = self.add_buffer("snapshot", instances.pop("snapshot", {}))
        clock = ["local", "global", "counter"].index(self.trace.clock)
        self.set("trace_array", main, array_buffer=self.add_buffer("", self.trace.cpus), max_buffer=snapshot)
        arrays = [self.set("trace_array", main, clock_id=clock)]
        for name, cpus in instances.items():
            values = {"array_buffer": self.add_buffer(name, cpus), "text_delta": text_deltas.get(name, 0)}
            arrays.insert(0, self.new("trace_array", name=self.string(name), clock_id=clock, **values))
        link = offset_of("trace_array", "list")
        self.link([self.variable("ftrace_trace_arrays", bytes(16)), *(one + link for one in arrays)])
        self.variable("nr_cpu_ids", struct.pack("<I", self.trace.cpu_count()))

    def add_task_names(self):
        # The first is a task whose slot another has taken.
        names = [(pid, "stale") for pid in list(self.trace.names)[:1]] + list(self.trace.names.items())
        slots = [NO_NAME] * (PID_SLOTS + 1)
        for at, (pid, _) in enumerate(names):
            slots[pid % PID_SLOTS] = at
        saved = self.on_heap(bytes(LAYOUTS["saved_cmdlines_buffer"][0] + 16 * (len(names) + 1)))
        self.set(
            "saved_cmdlines_buffer",
            saved,
            map_pid_to_cmdline=struct.pack(f"<{len(slots)}I", *slots),
            map_cmdline_to_pid=self.on_heap(struct.pack(f"<{len(names) + 1}I", *(pid for pid, _ in names), NO_NAME)),
            cmdline_num=len(names) + 1,
            saved_cmdlines=b"".join(name.encode().ljust(16, b"\0") for _, name in names),
        )
        self.variable("savedcmd", struct.pack("<Q", saved))

    def add_module(self):
        table = bytes(24) + struct.pack("<I4xQQ", 1, MODULES, 64)
        texts = {"strtab": self.on_heap(b"\0module_work\0"), "typetab": self.on_heap(b"Ut")}
        symbols = self.new("mod_kallsyms", symtab=self.on_heap(table), num_symtab=2, **texts)
        module = self.new("module", name=b"demo", kallsyms=symbols)
        self.link([self.variable("modules", bytes(16)), module + offset_of("module", "list")])

    def add_kallsyms(self, form, symbols):
        """Token 1 is "trace", and any other stands for itself."""
        names = [(kind + name).replace("trace", "\1").encode() for _, kind, name in symbols]
        tokens = [b"trace\0" if byte == 1 else bytes([byte or 32, 0]) for byte in range(256)]
        places = {
            "num_syms": self.in_image(struct.pack("<I", len(symbols))),
            "names": self.in_image(b"".join(bytes([len(name)]) + name for name in names)),
            "token_table": self.in_image(b"".join(tokens)),
            "token_index": self.in_image(struct.pack("<256H", *(2 * at + 4 * (at > 1) for at in range(256)))),
        }
        start = self.in_image(bytes(8 * len(symbols)))
        entries = [
            {"relative": at - start - 4 * n, "base": at - TEXT, "below": TEXT - 1 - at, "absolute": at}[form]
            for n, (at, _, _) in enumerate(symbols)
        ]
        self.write(start, struct.pack(f"<{len(entries)}{'Q' if form == 'absolute' else 'i'}", *entries))
        places["addresses" if form == "absolute" else "offsets"] = start
        if form in ("base", "below"):
            places["relative_base"] = self.in_image(struct.pack("<Q", TEXT))
        self.info |= {f"SYMBOL(kallsyms_{name})": f"{at:x}" for name, at in places.items()}

    def vmcoreinfo(self):
        return "".join(f"{key}={value}\n" for key, value in self.info.items()).encode()

    def system_map(self):
        return "".join(f"{at - KASLR:016x} {kind} {name}\n" for at, kind, name in self.symbols)

    def write_vmlinux(self, folder):
        """With debug information and no BTF. It needs a C compiler."""
        (folder / "kernel/trace").mkdir(parents=True, exist_ok=True)
        symbols = "".join(f'__asm__(".set {name}, {at - KASLR}");\n' for at, _, name in self.symbols)
        (folder / "kernel/trace/trace.c").write_text(kernel_source() + symbols)
        link = ["-nostdlib", "-static", "-Wl,-e0,--build-id=0x0123abcd"]
        subprocess.run(["cc", "-g", *link, "-o", "vmlinux", "kernel/trace/trace.c"], cwd=folder, check=True)
        return folder / "vmlinux"

    def leave_out(self, address):
        self.missing.add(self.physical(address) // PAGE)

    def frames(self):
        ends = [(IMAGE, self.physical(self.image_end)), (HEAP, self.physical(self.heap_end))]
        return [n for start, end in ends for n in range(start // PAGE, -(-end // PAGE)) if n not in self.missing]

    def page(self, frame):
        return bytes(self.memory[frame * PAGE : (frame + 1) * PAGE])

    def elf(self, note=b"VMCOREINFO", more_segments=()):
        """Each of `more_segments` is an address and a size, whose bytes are to follow the file's."""
        runs = []
        for frame in self.frames():
            runs += [] if runs and runs[-1][-1] == frame - 1 else [[]]
            runs[-1].append(frame)
        text = self.vmcoreinfo() if note == b"VMCOREINFO" else b""
        notes = struct.pack("<III", len(note) + 1, len(text), 0) + note + bytes(4 - len(note) % 4) + text
        loads = [*((run[0] * PAGE, len(run) * PAGE) for run in runs), *more_segments]
        offset = 64 + 56 * (1 + len(loads))
        headers = struct.pack("<IIQQQQQQ", 4, 0, offset, 0, 0, len(notes), len(notes), 0)
        offset += len(notes)
        for address, size in loads:
            headers += struct.pack("<IIQQQQQQ", 1, 7, offset, LINEAR_MAP + address, address, size, size + PAGE, 0)
            offset += size
        start = b"\x7fELF\2\1\1".ljust(16, b"\0") + struct.pack(
            "<HHIQQQIHHH6x", 4, 62, 1, 0, 64, 0, 0, 64, 56, 1 + len(loads)
        )
        return start + headers + notes + b"".join(map(self.page, self.frames()))

    def kdump(self, packing="zlib", memory_size=MEMORY_SIZE, block=PAGE):
        flag, pack = PACKERS[packing]
        size = -(-memory_size // (8 * block * block)) * block
        frames = sorted({frame * PAGE // block for frame in self.frames()})
        bitmap = sum(1 << frame for frame in frames).to_bytes(size, "little")
        header = (b"KDUMP   \6\0\0\0" + bytes(4 * 65) + b"x86_64").ljust(424, b"\0")
        header += struct.pack("<IIII", flag, block, 1, 2 * size // block)
        text = self.vmcoreinfo()
        start = header.ljust(block, b"\0")
        start += (struct.pack("<32xQQ56x", block + 104, len(text)) + text).ljust(block, b"\0")
        offset, descriptors, pages = len(start) + 2 * size + 24 * len(frames), b"", []
        for frame in frames:
            pages.append(pack(bytes(self.memory[frame * block : (frame + 1) * block])))
            descriptors += struct.pack("<QIIQ", offset, len(pages[-1]), flag, 0)
            offset += len(pages[-1])
        return start + bitmap + bitmap + descriptors + b"".join(pages)


def lzo(page):
    packed, size = ctypes.create_string_buffer(2 * PAGE), ctypes.c_ulong()
    compress = ctypes.CDLL("liblzo2.so.2").lzo1x_1_compress
    compress(page, ctypes.c_ulong(len(page)), packed, ctypes.byref(size), ctypes.create_string_buffer(1 << 18))
    return packed.raw[: size.value]


def snappy(page):
    """Its size, and then all of it as one literal."""
    return b"\x80\x20\xf4" + struct.pack("<H", len(page) - 1) + page


PACKERS = {"none": (0, bytes), "zlib": (1, zlib.compress), "lzo": (2, lzo), "snappy": (4, snappy)}
PACKERS["zstd"] = (32, zstandard.compress)


def flatten(dump, step=5000):
    """As makedumpfile does, it writes a wrong header first and mends it in the end."""
    pieces = [(0, b"?" * 600), *((at, dump[at : at + step]) for at in reversed(range(300, len(dump), step)))]
    body = b"".join(struct.pack(">qq", at, len(data)) + data for at, data in [*pieces, (0, dump[:300])])
    return (b"makedumpfile".ljust(16, b"\0") + struct.pack(">qq", 1, 1)).ljust(4096, b"\0") + body + b"\xff" * 16


def persistent_image(trace, old_text, modules=None, first_layout=False, spare=2, turn=0):
    """The raw memory of a persistent buffer. The ring is turned by `turn` pages, as if it had wrapped."""
    trace.metadata()
    cpus = [trace.pages(trace.cpus.get(cpu, [])) for cpu in range(trace.cpu_count())]
    count = 1 + max(map(len, cpus)) // PAGE + spare
    word = "Q" if trace.word == 8 else "I"
    common, image = 8 + 2 * trace.word, b""
    if not first_layout:
        scratch = trace.pack("I", 1).ljust(trace.word, b"\0") + trace.pack(2 * word, old_text, len(modules or {}))
        scratch += b"".join(
            (trace.number(at, trace.word) + n.encode()).ljust(64, b"\0") for n, at in (modules or {}).items()
        )
        sizes = common << 16 | 8 + 3 * trace.word
        image = (
            trace.pack(f"II2{word}", 0x0BADFEED, sizes, len(cpus) * (count + 1) * PAGE, common + len(scratch)) + scratch
        )
    for data in cpus:
        used, first = max(len(data) // PAGE, 1), 0xC0000000
        order = [count - 1, *reversed(range(count - 1))]
        numbers = [order[1 + (turn + at) % (count - 1)] for at in range(used)]
        if first_layout:
            image += trace.pack(f"II2{word}", 0x0BADFEED, common + 8 + 3 * trace.word, old_text, 0)
        places = (first, first + numbers[0] * PAGE, first + numbers[-1] * PAGE)
        image += trace.pack(f"3{word}II{count}I", *places, PAGE, count, *order)
        pages = {number: data[at * PAGE : (at + 1) * PAGE] for at, number in enumerate(numbers)}
        image += bytes(-len(image) % PAGE) + b"".join(pages.get(n, b"").ljust(PAGE, b"\0") for n in range(count))
    return image
