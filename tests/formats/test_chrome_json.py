"""Chrome's JSON as an input."""

import json
import random

import pytest
from textfile import HEADER, line, read, save


def event(phase, ts, name="a", **more):
    return {"ph": phase, "ts": ts, "name": name, "pid": 10, "tid": 11, **more}


def markers(kt, events, **options):
    text = events if isinstance(events, str) else json.dumps({"traceEvents": events})
    return [(one["ts"], one["fields"]["buf"]) for one in read(kt, text, **options)]


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ([event("B", 1, "a|b\nc é😀"), event("E", 2.5)], [(1000, "B|10|a|b c é😀"), (2500, "E|10")]),
        ([event("X", "7", dur=0)], [(7000, "B|10|a"), (7000, "E|10")]),
        ([event("X", -1.5, "")], [(-1500, "B|10|(no name)")]),
        ([event("i", 1e-3, s="g"), event("I", 1.7e15)], [(1, "I|10|a"), (17 * 10**17, "I|10|a")]),
        ([event("b", 1, id="0x1f"), event("e", 2, id2={"local": 31})], [(1000, "S|10|a|31"), (2000, "F|10|a|31")]),
        ([event("S", 1, id="x"), event("F", 2, id="x")], [(1000, "G|10|a x|a|0"), (2000, "H|10|a x|a|0")]),
        ([event("C", 1, args={"value": -2.5, "b|1": "3"})], [(1000, "C|10|a|-2.5"), (1000, "C|10|a b/1|3")]),
        (
            [event("X", 1, dur=10), event("X", 5, "b", dur=10)],
            [(1000, "B|10|a"), (5000, "G|10|thread 11|b|2"), (11000, "E|10"), (15000, "H|10|thread 11|2")],
        ),
    ],
)
def test_phases(kt, events, expected):
    assert markers(kt, events) == expected


def test_our_export_reads_back_with_only_the_marked_spans(kt, root):
    trace, exported = root / "samples/inversion.dat", kt.folder / "out.json"
    kt.run("convert", trace, "-o", exported)
    query = "SELECT name, ts, duration_ns FROM spans ORDER BY 2"
    result = kt.run("sql", query, exported)
    assert "frame 12" in result.out and result.out == kt.run("sql", query, trace).out
    assert "slices that Kestrace drew in it are left out" in result.err


def test_a_slice_whose_end_was_not_recorded_gets_no_length(kt):
    args = {"(end)": "not recorded"}
    events = [event("X", 1, dur=5, args=args), event("b", 2, id=1, args=args), event("e", 3, id=1, args=args)]
    assert markers(kt, events) == [(1000, "I|10|a"), (2000, "I|10|a")]


def test_times_are_exact(kt):
    assert markers(kt, '[{"ph": "i", "name": "a", "ts": 1700000000123456.789}]') == [(1700000000123456789, "I|0|a")]


def test_complete_events_in_any_order_nest_as_they_did(kt):
    rng, slices = random.Random(4), []

    def add(thread, start, end, depth):
        slices.append((thread, start, end, depth))
        edges = sorted(rng.randint(start, end) for _ in range(6 * (depth < 6)))
        for inner in zip(edges[::2], edges[1::2], strict=True):
            if 0 < inner[1] - inner[0] < end - start:
                add(thread, *inner, depth + 1)

    for thread in range(1, 9):
        add(thread, 0, 100000, 0)
    rng.shuffle(slices)
    events = [event("X", start, str(depth), dur=end - start, tid=thread) for thread, start, end, depth in slices]
    stacks, found = {}, []
    for one in read(kt, json.dumps(events, indent=1)):
        stack = stacks.setdefault(one["pid"], [])
        if one["fields"]["buf"].startswith("B"):
            assert one["fields"]["buf"] == f"B|10|{len(stack)}"
            stack.append(one["ts"] // 1000)
        else:
            found.append((one["pid"], stack.pop(), one["ts"] // 1000, len(stack)))
    assert len(slices) > 3000
    assert sorted(found) == sorted(slices)


def test_threads_are_named_and_kept_apart(kt):
    ids = [(1, 1), (2, 1), (1, 0), (2, 2**40), ("GPU", "stream 7")]
    events = [event("i", n, pid=pid, tid=tid) for n, (pid, tid) in enumerate(ids)]
    events += [event("M", 0, "thread_name", pid=2, tid=1, args={"name": "A name of over 15 letters"})]
    events += [event("M", 0, "process_name", pid=1, args={"deep": [{"name": "]"}], "name": "browser"})]
    found = read(kt, json.dumps(events))
    assert len({one["pid"] for one in found} - {0}) == len(ids)
    assert [one["comm"] for one in found] == ["browser", "A name of over 15 letters", None, str(2**40), "stream 7"]


def test_the_kernels_text_beside_the_events(kt):
    text = HEADER + line("tracing_mark_write: trace_event_clock_sync: parent_ts=2.5", 10) + line("e: a=1", 12)
    path = save(kt, json.dumps({"traceEvents": [event("i", 3500000, tid=207)], "systemTraceEvents": text}))
    assert [(one["ts"], one["comm"], one["event"]) for one in kt.events(path)] == [
        (10 * 10**9, "bash", "print"),
        (11 * 10**9, "bash", "tracing_mark_write"),
        (12 * 10**9, "bash", "e"),
    ]
    assert kt.run("report", path).err == ""


def test_a_bare_array_needs_no_end(kt):
    assert markers(kt, json.dumps([event("i", 1)])[:-1] + ",\n") == [(1000, "I|10|a")]


def test_what_is_left_out_is_said(kt):
    result = kt.run("report", "--count", save(kt, json.dumps([event("i", 1), event("s", 2), event("f", 3)])))
    assert (result.out, '"ph" is s, f): 2' in result.err) == ("1\n", True)
    result = kt.run("report", "--count", save(kt, json.dumps([event("i", 1), event("B", "soon")])), status=3)
    assert (result.out, "no number" in result.err) == ("1\n", True)
    assert "not Chrome's" in kt.run("info", save(kt, '{"name": "package"}'), status=1).err


def test_a_file_that_is_cut_anywhere_gives_its_whole_events(kt):
    text = json.dumps({"traceEvents": [event("i", 12, "é\\", args={"a": [1]})] * 2, "more": {"a": "b"}})
    for size in range(18, len(text), 5):
        result = kt.run("report", "--count", save(kt, text[:size]), status=3)
        assert (int(result.out), "cut short" in result.err) == (text[:size].count("}}"), True)
    assert "should have a key here" in kt.run("info", save(kt, text.replace('"more"', "more")), status=3).err
