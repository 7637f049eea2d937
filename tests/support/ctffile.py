"""Writes CTF 1.8 and CTF 2 for the tests, bit by bit and with no help from the library."""

import json
import struct
from dataclasses import dataclass, field

MAGIC = 0xC1FC1FC1
ROLES = {
    "magic": "packet-magic-number",
    "stream_id": "data-stream-class-id",
    "stream_instance_id": "data-stream-id",
    "packet_size": "packet-total-length",
    "content_size": "packet-content-length",
    "timestamp_begin": "default-clock-timestamp",
    "timestamp_end": "packet-end-default-clock-timestamp",
    "events_discarded": "discarded-event-record-counter-snapshot",
    "packet_seq_num": "packet-sequence-number",
    "id": "event-record-class-id",
    "timestamp": "default-clock-timestamp",
}


class Bits:
    def __init__(self):
        self.data, self.size = bytearray(), 0

    def align(self, alignment):
        self.size += -self.size % alignment
        self.data += bytes((self.size + 7) // 8 - len(self.data))

    def put(self, value, bits, big=False):
        value, used = value & ((1 << bits) - 1), self.size % 8
        count, last = (used + bits + 7) // 8, self.data.pop() if used else 0
        if big:
            self.data += (last << 8 * count - 8 | value << 8 * count - used - bits).to_bytes(count, "big")
        else:
            self.data += (last | value << used).to_bytes(count, "little")
        self.size += bits

    def put_bytes(self, data):
        self.align(8)
        self.data += data
        self.size += 8 * len(data)


@dataclass
class Int:
    bits: int
    signed: bool = False
    alignment: int = 8
    big: bool = False
    base: int = 10
    labels: dict = field(default_factory=dict)  # name: (low, high)

    def tsdl(self, name):
        clock = "map = clock.monotonic.value; " if name.startswith("timestamp") else ""
        text = (
            f"integer {{ size = {self.bits}; signed = {int(self.signed)}; align = {self.alignment}; "
            f"byte_order = {'be' if self.big else 'le'}; base = {self.base}; {clock}}}"
        )
        labels = ", ".join(f'"{label}" = {low} ... {high}' for label, (low, high) in self.labels.items())
        return f"enum : {text} {{ {labels} }} {name}" if labels else f"{text} {name}"

    def json(self, role):
        return {
            "type": f"fixed-length-{'' if self.signed else 'un'}signed-integer",
            "length": self.bits,
            "alignment": self.alignment,
            "byte-order": "big-endian" if self.big else "little-endian",
            "preferred-display-base": self.base,
            "mappings": {label: [ends] for label, ends in self.labels.items()},
            **({"roles": [role]} if isinstance(role, str) else {}),
        }

    def write(self, out, value):
        out.align(self.alignment)
        out.put(value, self.bits, self.big)


@dataclass
class Real:
    bits: int
    alignment: int = 8
    big: bool = False

    def tsdl(self, name):
        digits = "exp_dig = 8; mant_dig = 24" if self.bits == 32 else "exp_dig = 11; mant_dig = 53"
        order = "be" if self.big else "le"
        return f"floating_point {{ {digits}; align = {self.alignment}; byte_order = {order}; }} {name}"

    def json(self, _):
        order = "big-endian" if self.big else "little-endian"
        kind = "fixed-length-floating-point-number"
        return {"type": kind, "length": self.bits, "alignment": self.alignment, "byte-order": order}

    def write(self, out, value):
        out.align(self.alignment)
        out.put(int.from_bytes(struct.pack("<f" if self.bits == 32 else "<d", value), "little"), self.bits, self.big)


@dataclass
class Text:
    size: int | None = None  # None: up to a NUL
    alignment = 8

    def tsdl(self, name):
        character = "integer { size = 8; encoding = UTF8; }"
        return f"string {name}" if self.size is None else f"{character} {name}[{self.size}]"

    def json(self, _):
        if self.size is None:
            return {"type": "null-terminated-string"}
        return {"type": "static-length-string", "length": self.size}

    def write(self, out, value):
        out.put_bytes(value.encode() + b"\0" if self.size is None else value.encode().ljust(self.size, b"\0"))


@dataclass
class Array:
    element: object
    length: int | str  # or the name of an earlier member of the nearest structure

    @property
    def alignment(self):
        return self.element.alignment

    def tsdl(self, name):
        return self.element.tsdl(f"{name}[{self.length}]")

    def json(self, _):
        element = {"element-field-class": self.element.json(None)}
        if isinstance(self.length, int):
            return {"type": "static-length-array", "length": self.length, **element}
        return {"type": "dynamic-length-array", "length-field-location": {"path": [self.length]}, **element}

    def write(self, out, values):
        out.align(self.alignment)
        for value in values:
            self.element.write(out, value)


class Struct:
    def __init__(self, minimum_alignment=1, /, **members):
        self.members = members
        self.alignment = max([minimum_alignment, *(member.alignment for member in members.values())])

    def tsdl(self, name=""):
        members = " ".join(f"{member.tsdl(key)};" for key, member in self.members.items())
        return f"struct {{ {members} }} align({self.alignment}) {name}"

    def json(self, has_roles):
        members = [
            {"name": key, "field-class": member.json(has_roles and ROLES.get(key, True))}
            for key, member in self.members.items()
        ]
        return {"type": "structure", "minimum-alignment": self.alignment, "member-classes": members}

    def write(self, out, values):
        out.align(self.alignment)
        for key, member in self.members.items():
            member.write(out, values[key])


@dataclass
class Variant:
    tag: str
    labels: dict
    options: dict
    alignment = 1

    def tsdl(self, name):
        options = " ".join(f"{option.tsdl(key)};" for key, option in self.options.items())
        return f"variant <{self.tag}> {{ {options} }} {name}"

    def json(self, has_roles):
        options = [
            {"name": key, "field-class": option.json(has_roles), "selector-field-ranges": [self.labels[key]]}
            for key, option in self.options.items()
        ]
        return {"type": "variant", "selector-field-location": {"path": [self.tag]}, "options": options}

    def write(self, out, value):
        ((key, chosen),) = value.items()
        self.options[key].write(out, chosen)


U8, U16, U32, U64, I32, I64 = Int(8), Int(16), Int(32), Int(64), Int(32, signed=True), Int(64, signed=True)
PACKET_HEADER = Struct(magic=U32, stream_id=U32, stream_instance_id=U64)
PACKET_CONTEXT = Struct(
    timestamp_begin=U64,
    timestamp_end=U64,
    content_size=U64,
    packet_size=U64,
    packet_seq_num=U64,
    events_discarded=U32,
    cpu_id=U32,
)


def lttng_header(id_bits=5, time_bits=27, big=False, widest_alignment=8):
    """The compact one, or with 16 and 32 bits the large one."""
    forms = {"compact": (0, 2**id_bits - 2), "extended": (2**id_bits - 1, 2**id_bits - 1)}
    narrow, wide = (min(bits, widest_alignment) for bits in (32, 64))
    options = {
        "compact": Struct(timestamp=Int(time_bits, alignment=1 if time_bits % 8 else narrow, big=big)),
        "extended": Struct(id=Int(32, alignment=narrow, big=big), timestamp=Int(64, alignment=wide, big=big)),
    }
    return Struct(narrow, id=Int(id_bits, alignment=1, big=big, labels=forms), v=Variant("id", forms, options))


def header_values(header, number, time, step):
    if "v" not in header.members:
        return {"id": number, "timestamp": time}
    variant = header.members["v"]
    escape = variant.labels["extended"][0]
    if number < escape and step < 1 << variant.options["compact"].members["timestamp"].bits:
        return {"id": number, "v": {"compact": {"timestamp": time}}}
    return {"id": escape, "v": {"extended": {"id": number, "timestamp": time}}}


@dataclass
class Trace:
    """One stream class, laid out as LTTng's. An event is its time, its name or id, its payload and its context."""

    events: dict
    version: int = 1
    context: Struct | None = None
    packet_context: Struct = PACKET_CONTEXT
    env: dict = field(default_factory=dict)
    frequency: int = 10**9
    offset: int = 0
    uuid: int | None = None
    header: Struct = field(default_factory=lttng_header)

    def tsdl(self):
        uuid = "" if self.uuid is None else f'uuid = "{self.uuid:08x}-0000-0000-0000-000000000000";'
        env = " ".join(f"{key} = {json.dumps(value)};" for key, value in self.env.items())
        context = f"event.context := {self.context.tsdl()};" if self.context else ""
        lines = [
            "/* CTF 1.8 */",
            f"trace {{ major = 1; minor = 8; byte_order = le; {uuid} packet.header := {PACKET_HEADER.tsdl()}; }};",
            f"env {{ {env} }};",
            f"clock {{ name = monotonic; freq = {self.frequency}; offset_s = {self.offset}; absolute = true; }};",
            f"stream {{ id = 0; packet.context := {self.packet_context.tsdl()};",
            f"event.header := {self.header.tsdl()}; {context} }};",
        ]
        for number, (name, payload) in enumerate(self.events.items()):
            lines.append(f'event {{ name = "{name}"; id = {number}; stream_id = 0; fields := {payload.tsdl()}; }};')
        return "\n".join(lines) + "\n"

    def fragments(self):
        uuid = {} if self.uuid is None else {"uuid": [*self.uuid.to_bytes(4, "big"), *[0] * 12]}
        origin = {"origin": "unix-epoch", "offset-from-origin": {"seconds": self.offset}}
        stream = {
            "type": "data-stream-class",
            "default-clock-class-id": "monotonic",
            "packet-context-field-class": self.packet_context.json(True),
            "event-record-header-field-class": self.header.json(True),
            **({"event-record-common-context-field-class": self.context.json(False)} if self.context else {}),
        }
        return [
            {"type": "preamble", "version": 2, **uuid},
            {"type": "trace-class", "environment": self.env, "packet-header-field-class": PACKET_HEADER.json(True)},
            {"type": "clock-class", "id": "monotonic", "frequency": self.frequency, **origin},
            stream,
            *(
                {"type": "event-record-class", "id": number, "name": name, "payload-field-class": payload.json(False)}
                for number, (name, payload) in enumerate(self.events.items())
            ),
        ]

    def metadata(self):
        return self.tsdl() if self.version == 1 else sequence(self.fragments())

    def put_events(self, out, events, clock):
        ids = {name: number for number, name in enumerate(self.events)}
        for time, name, payload, *context in events:
            self.header.write(out, header_values(self.header, ids.get(name, name), time, time - clock))
            clock = time
            if self.context:
                self.context.write(out, context[0])
            if name in ids:
                self.events[name].write(out, payload)

    def packet(self, events, cpu=0, number=0, padding=0, **changes):
        values = {
            "magic": MAGIC,
            "stream_id": 0,
            "stream_instance_id": cpu,
            "timestamp_begin": events[0][0] if events else 0,
            "timestamp_end": events[-1][0] if events else 0,
            "packet_seq_num": number,
            "events_discarded": 0,
            "cpu_id": cpu,
        } | changes

        def start(content, size):
            out = Bits()
            for scope in (PACKET_HEADER, self.packet_context):
                scope.write(out, {"content_size": content, "packet_size": size} | values)
            return out

        out = start(0, 0)
        self.put_events(out, events, values["timestamp_begin"])
        head = start(out.size, 8 * (len(out.data) + padding)).data
        return bytes(head + out.data[len(head) :] + bytes(padding))

    def packets(self, events, each, cpu=0):
        pieces = (events[at : at + each] for at in range(0, len(events), each))
        return b"".join(self.packet(piece, cpu, number) for number, piece in enumerate(pieces))

    def write(self, folder, *streams, **named):
        return write(folder, self.metadata(), **{f"chan_{cpu}": data for cpu, data in enumerate(streams)}, **named)


def sequence(fragments):
    return "".join(f"\x1e{json.dumps(fragment)}\n" for fragment in fragments)


def write(folder, metadata, **streams):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "metadata").write_bytes(metadata.encode() if isinstance(metadata, str) else metadata)
    for name, data in streams.items():
        (folder / name).write_bytes(data)
    return folder


def packetize(text, size, order="<", version=(1, 8)):
    data, packets = text.encode(), []
    for at in range(0, len(data), size):
        piece = data[at : at + size]
        sizes = (8 * (37 + len(piece)), 8 * (40 + size))
        header = struct.pack(f"{order}I16sIII5B", 0x75D11D57, bytes(16), 0, *sizes, 0, 0, 0, *version)
        packets.append((header + piece).ljust(40 + size, b"\0"))
    return b"".join(packets)
