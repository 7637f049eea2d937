"""CTF's field classes, in both metadata languages, through every style and filter."""

import csv
import json
import random
import shutil
import struct
import subprocess

import pytest
from conftest import BUILD
from ctffile import I32, U8, U32, Array, Int, Real, Struct, Text, Trace, Variant, sequence, write

needs_babeltrace2 = pytest.mark.skipif(not shutil.which("babeltrace2"), reason="babeltrace2 is not installed")


class Chance:
    """Makes random classes, and values for them."""

    def __init__(self, seed):
        self.random = random.Random(seed)

    def alignment(self, big):
        """A big-endian field takes whole bytes, since the order may not change within one."""
        return self.random.choice([8, 16, 64] if big else [1, 1, 2, 8, 8, 8, 32, 64])

    def scalar(self):
        choose, big = self.random.choice, self.random.random() < 0.25
        kind = self.random.random()
        if kind < 0.7:
            bits = choose([8, 16, 24, 32, 64] if big or kind < 0.4 else range(1, 65))
            labels = {"zero": (0, 0), "small": (0, 0 if bits < 4 else 3)} if self.random.random() < 0.15 else {}
            # babeltrace2 2.0 prints 0x0 for any value of these sizes.
            base = choose([10, 10, 8, 2] if 60 < bits < 64 else [10, 10, 16, 8, 2])
            return Int(bits, choose([True, False]), self.alignment(big), big, base, labels)
        return Real(choose([32, 64]), self.alignment(big), big) if kind < 0.8 else Text(choose([None, None, 5, 20]))

    def member(self, depth):
        kind = self.random.random()
        if depth == 0 or kind < 0.7:
            return self.scalar()
        return self.struct(depth - 1) if kind < 0.85 else Array(self.member(depth - 1), self.random.randrange(4))

    def struct(self, depth):
        members = {}
        for number in range(self.random.randrange(6)):
            kind = self.random.random()
            if depth and kind < 0.15:
                members[f"n{number}"] = Int(self.random.choice([2, 8]), alignment=1)
                members[f"m{number}"] = Array(self.member(depth - 1), f"n{number}")
            elif depth and kind < 0.3:
                labels = {"a": (0, 0), "b": (1, 2), "c": (3, 3)}
                members[f"n{number}"] = Int(3, alignment=1, labels=labels)
                members[f"m{number}"] = Variant(f"n{number}", labels, {key: self.member(depth - 1) for key in labels})
            else:
                members[f"m{number}"] = self.member(depth)
        return Struct(self.random.choice([1, 1, 1, 8, 32]), **members)

    def value(self, of, siblings=()):
        if isinstance(of, Int):
            value = self.random.choice([0, 1, -1, self.random.getrandbits(64)]) % (1 << of.bits)
            return value - (1 << of.bits) if of.signed and value >> (of.bits - 1) else value
        if isinstance(of, Real):
            return self.random.randrange(-(10**5), 10**5) / 64
        if isinstance(of, Text):
            # Never empty: babeltrace2 2.0 then prints an earlier event's text.
            return "".join(self.random.choices("ab \"\\'?\t\n\x01", k=self.random.randint(1, of.size or 40)))
        if isinstance(of, Array):
            return [
                self.value(of.element) for _ in range(of.length if isinstance(of.length, int) else siblings[of.length])
            ]
        if isinstance(of, Variant):
            key = next(key for key, (low, high) in of.labels.items() if low <= siblings[of.tag] <= high)
            return {key: self.value(of.options[key])}
        values = {}
        for key, member in of.members.items():
            values[key] = self.random.randrange(4) if key[0] == "n" else self.value(member, values)
        return values


def random_trace(seed):
    chance = Chance(seed)
    trace = Trace({f"test:e{number}": chance.struct(3) for number in range(40)}, env={"hostname": "box"})
    time, events = 0, []
    for name in chance.random.choices(list(trace.events), k=300):
        time += chance.random.choice([0, 1, 10**5, 10**8, 10**10])
        events.append((time, name, chance.value(trace.events[name])))
    return trace, events


@pytest.mark.parametrize("seed", range(8))
def test_random_classes_read_back_alike_in_both_languages(kt, seed):
    trace, events = random_trace(seed)
    stream, texts = trace.packets(events, 70), []
    for trace.version in (1, 2):
        folder = trace.write(kt.folder / str(trace.version), stream)
        assert [(one["ts"], f"{one['system']}:{one['event']}", one["fields"]) for one in kt.events(folder)] == events
        texts.append(kt.run("report", folder).out.replace('"small", "zero"', '"zero", "small"'))
    assert texts[0] == texts[1]


@needs_babeltrace2
@pytest.mark.parametrize(
    ("seed", "flags"),
    enumerate(
        [
            [],
            ["--clock-gmt"],
            ["--clock-date"],
            ["--clock-seconds", "--no-delta"],
            ["--clock-cycles"],
            ["--clock-date", "--clock-gmt", "--clock-offset=-70", "--clock-offset-ns=1234"],
        ]
    ),
)
def test_random_classes_print_as_babeltrace2_prints_them(kt, seed, flags):
    trace, events = random_trace(100 + seed)
    trace.offset, trace.frequency = 1_700_000_000, 10**9 if seed % 2 else 123_456_789
    folder = trace.write(kt.folder / "trace", trace.packets(events, 70))
    kt.environment["TZ"] = "NPT-5:45"
    theirs = subprocess.run(["babeltrace2", *flags, folder], capture_output=True, env=kt.environment, check=True)
    assert kt.lines(folder, *flags) == theirs.stdout.decode().split("\n")[:-1]


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("length", [0, "n"])
def test_an_empty_array_still_aligns_what_follows(kt, version, length):
    trace = Trace({"e": Struct(n=U8, none=Array(Int(32, alignment=32), length), after=U8)}, version)
    folder = trace.write(kt.folder / "t", trace.packet([(1, "e", {"n": 0, "none": [], "after": 7})]))
    assert (folder / "chan_0").read_bytes()[-5:] == b"\0\0\0\0\7"
    assert kt.events(folder)[0]["fields"] == {"n": 0, "none": [], "after": 7}


def bits(kind, length=8, **more):
    return {"type": f"fixed-length-{kind}", "length": length, "byte-order": "little-endian", **more}


def bare_ctf2(folder, data, **members):
    classes = [{"name": name, "field-class": one} for name, one in members.items()]
    event = {"type": "event-record-class", "name": "e"}
    event["payload-field-class"] = {"type": "structure", "member-classes": classes}
    return write(folder, sequence([{"type": "preamble", "version": 2}, {"type": "data-stream-class"}, event]), s=data)


BYTE = bits("unsigned-integer")
IF_ON = {"type": "optional", "selector-field-location": {"path": ["on"]}, "field-class": BYTE}


@pytest.mark.parametrize(
    ("kind", "data", "value", "text"),
    [
        (bits("boolean"), b"\x10", 1, "true"),
        (bits("bit-array", 16), b"\x1f\0", 31, "0x1F"),
        (bits("bit-map", flags={"B": [[4, 5]], "A": [[1, 1]], "C": [[7, 99]]}), b"\x12", 18, '0x12 { "A", "B" }'),
        (bits("unsigned-integer", **{"bit-order": "last-to-first"}), b"\x03", 0xC0, "192"),
        ({"type": "variable-length-unsigned-integer"}, b"\xff" * 9 + b"\x01", 2**64 - 1, str(2**64 - 1)),
        ({"type": "variable-length-signed-integer"}, b"\xc0\xbb\x78", -123456, "-123456"),
        ({"type": "null-terminated-string", "encoding": "utf-16be"}, "é𝄞\0".encode("utf-16be"), "é𝄞", '"é𝄞"'),
        ({"type": "static-length-string", "length": 8, "encoding": "utf-32le"}, "€\0".encode("utf-32le"), "€", '"€"'),
        ({"type": "static-length-blob", "length": 2}, b"\x01\xab", "01ab", "{ 01 ab }"),
        (
            {"type": "dynamic-length-blob", "length-field-location": {"path": ["n"]}},
            b"\0\1\2",
            "000102",
            "{ 00 01 02 }",
        ),
        (IF_ON, b"", None, "<none>"),
        ({**IF_ON, "selector-field-location": {"path": ["n"]}, "selector-field-ranges": [[2, 3]]}, b"\x09", 9, "{ 9 }"),
    ],
)
def test_classes_that_only_ctf2_has(kt, kind, data, value, text):
    folder = bare_ctf2(kt.folder / "t", b"\0\3" + data, on=bits("boolean"), n=BYTE, x=kind)
    assert kt.events(folder)[0]["fields"] == {"on": 0, "n": 3, "x": value}
    assert kt.lines(folder) == [f"e: {{ on = false, n = 3, x = {text} }}"]


EMPTIES = {"type": "dynamic-length-array", "length-field-location": {"path": ["n"]}}


@pytest.mark.parametrize(
    ("kind", "data", "cause"),
    [
        ({"type": "variable-length-unsigned-integer"}, b"\xff" * 9 + b"\x02", "more than 64 bits"),
        ({"type": "null-terminated-string"}, b"no end", "runs past the end of the file"),
        ({**EMPTIES, "element-field-class": BYTE}, b"few", "runs past the end of the file"),
        ({**EMPTIES, "element-field-class": {"type": "structure"}}, bytes(20000), "65536 empty elements"),
        (bits("unsigned-integer", 4, **{"byte-order": "big-endian"}), b"\0", "changes its byte order within a byte"),
    ],
    ids=range(5),
)
def test_impossible_values_are_damage(kt, kind, data, cause):
    first = bits("unsigned-integer", 28 if "length" in kind else 32)
    result = kt.run("report", bare_ctf2(kt.folder / "t", struct.pack("<I", 100000) + data, n=first, x=kind), status=3)
    assert "s: at byte 0: an event" in result.err
    assert cause in result.err


def test_a_length_in_an_absent_optional_is_damage(kt):
    text = {"type": "dynamic-length-string", "length-field-location": {"path": ["n"]}}
    folder = bare_ctf2(kt.folder / "t", b"\1\1a\0b", on=bits("boolean"), n=IF_ON, x=text)
    assert [one.get("fields") for one in kt.events(folder, status=3)] == [{"on": 1, "n": 1, "x": "a"}, None]


SHAPES = {"point": (0, 0), "name": (1, 1), "any": (0, 9)}
NESTED = Struct(
    vtid=I32,
    kind=Int(8, labels=SHAPES),
    shape=Variant("kind", SHAPES, {"point": Struct(x=I32, y=I32), "name": Text()}),
    count=U8,
    rows=Array(Struct(label=Text(), cells=Array(U32, 2)), "count"),
    share=Real(32),
)
PAYLOADS = [
    {"vtid": 1, "kind": 0, "shape": {"point": {"x": -3, "y": 4}}, "count": 0, "rows": [], "share": 0.5},
    {
        "vtid": 2,
        "kind": 1,
        "shape": {"name": "=disc"},
        "count": 2,
        "rows": [{"label": "a", "cells": [1, 2]}, {"label": "b", "cells": [3, 4]}],
        "share": 0.1,
    },
]


@pytest.fixture(params=[1, 2])
def nested(kt, request):
    trace = Trace({"app:draw": NESTED}, request.param, context=Struct(vtid=I32, procname=Text(17)))
    events = [(1000 * at, "app:draw", one, {"vtid": 70 + at, "procname": f"t{at}"}) for at, one in enumerate(PAYLOADS)]
    return trace.write(kt.folder / "nested", trace.packet(events, cpu=3))


@pytest.mark.parametrize(
    ("expression", "kept"),
    [
        ("shape.point.x == -3", [1]),
        ("shape.point.y != 3", [1]),
        ('shape.name != "x"', [2]),
        ('shape.name ~ "*disc"', [2]),
        ("rows[count - 1].cells[1] == 4", [2]),
        ('rows[0].label == "a" || rows[7].label != "a"', [2]),
        ('kind == "name"', [2]),
        ('kind == "any" && kind != "name"', [1]),
        ('kind ~ "p*"', [1]),
        ("kind == 1", [2]),
        ("share == 0.1", [2]),
        ("share > 0.25 && share < 1 && share > -0.75", [1]),
        ("vtid == 2 && $ctx.vtid == 71", [2]),
        ('procname == "t0" && COMM == "t0" && PID == 70', [1]),
        ("cpu_id == 3 && $ctx.cpu_id == CPU", [1, 2]),
    ],
)
def test_filters_reach_nested_fields_and_contexts(kt, nested, expression, kept):
    assert [one["fields"]["vtid"] for one in kt.events(nested, "-F", f"app:draw: {expression}")] == kept


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("shape.poimt.x == 1", "did you mean 'point'"),
        ('kind == "nane"', "did you mean 'name'"),
        ("$ctx.share == 1", "no context 'share'"),
        ("shape == 1", "name a member"),
        ("count.x == 1", "only a structure"),
        ("share + 1 > 2", "whole numbers"),
    ],
)
def test_a_filter_that_fits_nothing_is_bad_usage(kt, nested, expression, message):
    assert message in kt.run("report", nested, "-F", f"draw: {expression}", status=2).err


def test_every_style_shows_nested_values(kt, nested):
    scopes = (
        '{ cpu_id = 3 }, { vtid = 70, procname = "t0" }, { vtid = 1, kind = ( "LABELS" : container = 0 ), '
        "shape = { { x = -3, y = 4 } }, count = 0, rows = [ ], share = 0.5 }"
    )
    line = kt.lines(nested, "--clock-seconds")[0].replace('point", "any', "LABELS").replace('any", "point', "LABELS")
    assert line == f"[0.000000000] (+?.?????????) app:draw: {scopes}"
    assert kt.events(nested)[0] == {
        **{"ts": 0, "cpu": 3, "pid": 70, "comm": "t0", "buffer": "", "system": "app", "event": "draw"},
        **{"fields": PAYLOADS[0], "context": {"vtid": 70, "procname": "t0"}},
    }
    row = list(csv.DictReader(kt.lines(nested, "--style", "csv", "-e", "draw")))[1]
    assert [json.loads(row[f"fields.{name}"]) for name in ("shape", "rows")] == [{"name": "=disc"}, PAYLOADS[1]["rows"]]
    line = kt.lines(nested, "--style", "trace-cmd")[1]
    assert line.startswith("              t0-70    [003]     0.000000: draw:                 vtid=1 kind=(")
    assert line.endswith("shape={ { x = -3, y = 4 } } count=0 rows=[ ] share=0.5")


def test_the_c_api_walks_nested_values(kt, nested):
    program = [BUILD / "tests/c/test-ctf_values", "nested", nested]
    assert subprocess.run(program, env=kt.environment, check=False).returncode == 0


def test_names_and_strings_stay_text(kt):
    folder = bare_ctf2(kt.folder / "t", b"\x1b[2J\xff\n\0", **{"a\x1b\nb": {"type": "null-terminated-string"}})
    assert kt.lines(folder) == [r'e: { a\x1b\x0ab = "\e[2J\xff\n" }']


def test_babeltrace_style_on_another_format(kt, sample):
    event = kt.events(sample, "-e", "sched_waking", "--limit", "1")[0]
    line = kt.lines(sample, "--style", "babeltrace", "--clock-seconds", "-e", "sched_waking", "--limit", "1")[0]
    fields = ", ".join(f"{name} = {json.dumps(value)}" for name, value in event["fields"].items())
    assert line.startswith(f"[{event['ts'] // 10**9}.{event['ts'] % 10**9:09}] (+?.?????????) ")
    assert line.endswith(
        f"sched:sched_waking: {{ cpu_id = {event['cpu']} }}, "
        f'{{ tid = {event["pid"]}, procname = "{event["comm"]}" }}, {{ {fields} }}'
    )
