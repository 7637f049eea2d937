"""The events that the reader takes its quick ways through, and the edges of those ways."""

import csv
import random
import shutil
import subprocess

import pytest
from ctffile import I32, U8, U16, U32, U64, Array, Int, Struct, Text, Trace, lttng_header

HEADERS = {
    "compact": lttng_header(),
    "compact, big-endian": lttng_header(big=True),
    "compact, aligned": lttng_header(widest_alignment=64),
    "large": lttng_header(16, 32),
    "large, big-endian and aligned": lttng_header(16, 32, big=True, widest_alignment=64),
    "flat": Struct(id=U32, timestamp=U64),
    "flat, time first": Struct(timestamp=Int(64, alignment=64, big=True), id=U8),
    "flat, not of whole bytes": Struct(id=Int(6, alignment=1), timestamp=Int(63, alignment=1)),
}
EDGES = [0, 1, 9, 10, 127, 128, 999, 1000, 9999, 10**4, 10**8, 10**16, 2**31 - 1, 2**63 - 1, -1, -1000, -(2**63)]
LENGTHS = [1, 2, 15, 16, 17, 31, 32, 33, 70]


def plain_payload(chance):
    def integer():
        bits, base = chance.choice([8, 16, 32, 64]), chance.choice([10, 10, 16])
        return Int(bits, chance.random() < 0.5, chance.choice([8, 8, bits]), chance.random() < 0.2, base)

    members = {}
    for number in range(chance.randrange(9)):
        name = f"m{number}" + "_long" * chance.choice([0, 0, 5, 14])
        if chance.random() < 0.2:
            members[f"n{number}"] = Int(chance.choice([8, 32, 64]), big=chance.random() < 0.2)
            members[name] = Array(integer(), f"n{number}")
        else:
            texts = [Text(), Text(chance.choice(LENGTHS))]
            members[name] = chance.choice(
                [integer(), integer(), Array(integer(), chance.choice([0, 3, 16, 17])), *texts]
            )
    # The machine has to take these, in between.
    return Struct(**members, **({"odd": Int(3, alignment=1)} if chance.random() < 0.1 else {}))


def value_of(chance, of, siblings=None):
    if isinstance(of, Int):
        value = chance.choice(EDGES) % (1 << of.bits)
        return value - (1 << of.bits) if of.signed and value >> (of.bits - 1) else value
    if isinstance(of, Text):
        letters = chance.choice(["abc /", "abc /", "a\"\\'?\n"])
        return "".join(chance.choices(letters, k=min(chance.choice(LENGTHS), of.size or 100)))
    if isinstance(of, Array):
        return [value_of(chance, of.element) for _ in range(siblings.get(of.length, of.length))]
    values = {}
    for key, member in of.members.items():
        values[key] = chance.choice([0, 1, 12]) if key[0] == "n" else value_of(chance, member, values)
    return values


@pytest.mark.parametrize("header", HEADERS)
def test_plain_events_behind_any_header(kt, header):
    chance, time, events = random.Random(header), 0, []
    classes = {f"e{number}": plain_payload(chance) for number in range(40)}
    trace = Trace(classes, header=HEADERS[header], context=Struct(vtid=I32, procname=Text()), offset=1_700_000_000)
    for name in chance.choices(list(classes), k=1200):
        time += chance.choice([0, 1, 999, 10**7, 10**7, 10**8 - 1, 10**8, 2**32])
        events.append((time, name, value_of(chance, classes[name]), {"vtid": time % 7 + 1, "procname": "task"}))
    # The first packet is longer than the reader's window.
    stream = trace.packets(events, 1000)
    for trace.version in (2, 1):
        folder = trace.write(kt.folder / str(trace.version), stream)
        found = [
            (one["ts"] - trace.offset * 10**9, one["event"], one["fields"], one["pid"]) for one in kt.events(folder)
        ]
        assert found == [(*event[:3], event[3]["vtid"]) for event in events]
    cells = [row["text"] for row in csv.DictReader(kt.lines(folder, "--style", "csv"))]
    assert cells == [line[line.index("{") :] for line in kt.lines(folder)]
    if shutil.which("babeltrace2"):
        theirs = subprocess.run(["babeltrace2", folder], capture_output=True, text=True, check=True)
        assert kt.lines(folder) == theirs.stdout.split("\n")[:-1]


def test_an_event_that_is_cut_anywhere_is_damage(kt):
    payload = Struct(a=U16, text=Text(), n=U8, items=Array(Int(32, alignment=32), "n"), last=U8)
    trace, values = Trace({"e": payload}), {"a": 1, "text": "seventeen letters", "n": 2, "items": [3, 4], "last": 5}
    events = [(1, "e", values), (2**30, "e", values)]
    first, whole = len(trace.packet(events[:1])), len(trace.packet(events))
    packets = [trace.packet(events, number=n, content_size=8 * size) for n, size in enumerate(range(first + 1, whole))]
    found = kt.events(trace.write(kt.folder / "t", b"".join(packets)), status=3)
    assert [one.get("fields", "damage") for one in found] == [values, "damage"] * len(packets)


@pytest.mark.parametrize("count", [2**32, 2**61, 2**64 - 1])
def test_a_length_that_overflows_is_damage(kt, count):
    trace = Trace({"e": Struct(n=U64, items=Array(U64, "n"))})
    folder = trace.write(kt.folder / "t", trace.packet([(1, "e", {"n": count, "items": [1, 2]})]))
    assert "an event runs past the end" in kt.run("report", folder, status=3).err


def test_records_larger_than_a_run_of_shortcuts(kt):
    trace = Trace({"long": Struct(text=Text()), "wide": Struct(text=Text(20000))})
    texts = [("long", "a" * 16300), ("long", "b" * 16400), ("wide", "c"), ("long", "d" * 200000), ("long", "e")]
    events = [(time, name, {"text": text}) for time, (name, text) in enumerate(texts)]
    found = kt.events(trace.write(kt.folder / "t", trace.packet(events)))
    assert [(one["event"], one["fields"]["text"]) for one in found] == texts


def test_one_odd_string_among_plain_lines_is_escaped(kt):
    trace = Trace({"e": Struct(text=Text())})
    texts = ["plain"] * 300 + ["é\x9b2J"] + ["plain"] * 300 + ["\x9b"]
    folder = trace.write(kt.folder / "t", trace.packet([(n, "e", {"text": text}) for n, text in enumerate(texts)]))
    assert [line.split('"')[1] for line in kt.lines(folder)] == [text.replace("\x9b", r"\xc2\x9b") for text in texts]
    assert [line.split('""')[1] for line in kt.lines(folder, "--style", "csv")[1:]] == [
        text.replace("\x9b", r"\xc2\x9b") for text in texts
    ]
