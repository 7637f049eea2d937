"""Seeds for CTF's two metadata languages and its streams."""

import struct
from random import Random

import test_ctf_fields as fields
import test_ctf_metadata as metadata
import test_ctf_shortcuts as shortcuts
from ctffile import I32, I64, U8, U32, Struct, Text, Trace, packetize, sequence
from inputs import below, cases_of, pack

SWITCH = Struct(
    prev_comm=Text(16), prev_tid=I32, prev_prio=I32, prev_state=I64, next_comm=Text(16), next_tid=I32, next_prio=I32
)
SMALL_TSDL = (
    "typealias integer { size = 16; } := u16; clock { name = c; freq = 1000; offset = 3; };"
    "typealias integer { size = 8; map = clock.c.value; } := time;"
    "stream { packet.context := struct { u16 packet_size; u16 content_size; u8 events_discarded; u8 cpu_id; };"
    "event.header := struct { u8 id; time timestamp; }; };"
    'event { name = a; id = 0; loglevel = 1; model.emf.uri = "u"; context := struct { u8 vtid; }; };'
    "event { name = b; id = 1; fields := struct { floating_point { exp_dig = 8; mant_dig = 24; } f; }; };"
)
SMALL_STREAM = b"\x80\0\x78\0\1\2" + b"\0\1\7" + b"\1\2\0\0\x80\x3f" + b"\0"


def nested(version):
    trace = Trace({"app:draw": fields.NESTED}, version, context=Struct(vtid=I32, procname=Text(17)), uuid=7)
    events = [(1000 * n, "app:draw", one, {"vtid": 70, "procname": "t"}) for n, one in enumerate(fields.PAYLOADS)]
    return {"metadata": trace.metadata(), "chan_0": trace.packet(events)}


def kernel(version):
    environment = {"domain": "kernel", "tracer_name": "lttng-modules", "hostname": "box", "kernel_release": "6.1"}
    trace = Trace({"sched_switch": SWITCH, "tick": Struct(n=U32)}, version, env=environment)
    switch = dict(zip(SWITCH.members, ("a", 1, 20, 1, "b", 2, 20), strict=True))
    events = [(5, "tick", {"n": 1}), (9, "sched_switch", switch), (1 << 30, "tick", {"n": 2})]
    late = trace.packet([(1 << 31, "tick", {"n": 3})], cpu=1, number=5, padding=3, events_discarded=2)
    return {"metadata": trace.metadata(), "chan_0": trace.packets(events, 2), "chan_1": trace.packet(events, 1) + late}


def random(version, seed):
    chance = fields.Chance(seed)
    trace = Trace({"a": chance.struct(2), "b": chance.struct(2), "c": Struct(n=U8)}, version)
    events = [(n, name, chance.value(trace.events[name])) for n, name in enumerate("abcab")]
    return {"metadata": trace.metadata(), "chan_0": trace.packets(events, 3)}


def plain(header):
    """Events that the reader has shortcuts for."""
    chance = Random(header)
    trace = Trace({name: shortcuts.plain_payload(chance) for name in "ab"}, header=shortcuts.HEADERS[header])
    events = [(n << 26, name, shortcuts.value_of(chance, trace.events[name])) for n, name in enumerate("abab")]
    return {"metadata": trace.metadata(), "chan_0": trace.packet(events)}


def whole_traces(version):
    return [nested(version), kernel(version), *(random(version, seed) for seed in range(4))]


def tsdl_traces():
    bare = [(SMALL_TSDL, SMALL_STREAM), *(case[:2] for case in cases_of(metadata.test_tsdl))]
    traces = [{"metadata": metadata.START + text, "s": data} for text, data in bare]
    return traces + whole_traces(1) + [plain(header) for header in shortcuts.HEADERS]


def bare_ctf2(kind, data):
    members = {"on": fields.bits("boolean"), "n": "byte", "x": kind}
    classes = [{"name": name, "field-class": one} for name, one in members.items()]
    fragments = [
        {"type": "preamble", "version": 2},
        {"type": "field-class-alias", "name": "byte", "field-class": fields.BYTE},
        {"type": "data-stream-class"},
        {"type": "event-record-class", "payload-field-class": {"type": "structure", "member-classes": classes}},
    ]
    return {"metadata": sequence(fragments), "s": b"\1\3" + data + b"\0\3" + data}


def ctf2_traces():
    cases = [case[:2] for case in cases_of(fields.test_classes_that_only_ctf2_has)]
    location = {"origin": "event-record-payload", "path": ["n"]}
    array = {"type": "dynamic-length-array", "length-field-location": location, "element-field-class": "byte"}
    options = [{"field-class": "byte", "selector-field-ranges": [[0, 3]]}]
    variant = {"type": "variant", "selector-field-location": location, "options": options}
    return [bare_ctf2(*case) for case in [*cases, (array, b"abc"), (variant, b"a")]] + whole_traces(2)


def of_metadata(traces, version):
    packets = {**traces[0], "metadata": packetize(traces[0]["metadata"], 200, version=version)}
    return [pack(below("trace", files), ["trace/metadata"]) for files in [*traces, packets]]


def tsdl():
    return of_metadata(tsdl_traces(), (1, 8))


def ctf2():
    return of_metadata(ctf2_traces(), (2, 0))


def streams():
    indexed = kernel(1) | {"index/chan_0.idx": struct.pack(">4I2Q", 0xC1F1DCC1, 1, 0, 8, 0, 132)}
    traces = [below("trace", files) for files in [*tsdl_traces(), *ctf2_traces()[:-5], indexed]]
    return [pack(files, [name for name in files if name != "trace/metadata"]) for files in traces]
