"""kestrace.ctf"""

import datetime
import decimal
import enum
import gc
import os
import random
import runpy
import subprocess
import sys
import threading
import tracemalloc
import uuid

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import kestrace
from kestrace import ctf
from kestrace.errors import InputError, TraceWarning, UsageError

versions = pytest.mark.parametrize("version", [1, 2])


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "trace"


def babeltrace2(*arguments):
    environment = {"PATH": os.environ["PATH"]}
    return subprocess.run(
        ["babeltrace2", *arguments], capture_output=True, text=True, check=True, env=environment
    ).stdout


def fields(kt, folder):
    """Without the lengths that the writer adds."""
    return [
        {key: value for key, value in event["fields"].items() if not key.endswith("_length")}
        for event in kt.events(folder)
    ]


class Colour(enum.IntEnum):
    RED = -1
    BLUE = 2


@versions
def test_every_kind_of_value(kt, folder, version):
    clock = ctf.Clock("wall", frequency=1000, offset_seconds=-2, offset_cycles=5500)
    settings = {"hostname": "box", "answer": 42}
    with ctf.Writer(folder, version=version, clock=clock, context={"vtid": ctf.i32}, environment=settings) as writer:
        declared = {
            **{"n": ctf.u8, "big": ctf.u64, "on": bool, "x": ctf.f32, "colour": Colour, "at": {"x": int, "y": str}},
            "kind": ctf.integer(3, labels={"A": 0, "B": range(1, 8)}),
            "either": ctf.variant("kind", {"A": float, "B": ctf.array(str, "n")}),
            "pair": ctf.array(ctf.integer(9, signed=True, byte_order="big", alignment=16), 2),
        }
        sample, stream = writer.event_type("app:sample", declared, log_level=6), writer.stream(3)
        stream.append(
            sample, 1, 7, 2, 2**64 - 1, True, 0.5, Colour.RED, (-1, "é"), "B", ["a", ""], np.array([-256, 255])
        )
        named = {"n": np.uint8(0), "big": 0, "on": np.False_, "x": 1, "colour": "BLUE", "at": {"y": b"z", "x": 0}}
        stream.append(sample, 2, vtid=8, **named, kind=0, either=2.5, pair=(0, 1))
    first, second = kt.events(folder)
    assert (first["ts"], first["cpu"], first["pid"], first["event"]) == (3_501_000_000, 3, 7, "sample")
    assert list(first["fields"].values()) == [
        2,
        2**64 - 1,
        1,
        0.5,
        -1,
        {"x": -1, "y": "é"},
        1,
        {"B": ["a", ""]},
        [-256, 255],
    ]
    assert list(second["fields"].values()) == [0, 0, 0, 1, 2, {"x": 0, "y": "z"}, 0, {"A": 2.5}, [0, 1]]
    if version == 1:
        assert babeltrace2("--clock-seconds", folder).splitlines() == kt.lines("--clock-seconds", folder)


@versions
@pytest.mark.parametrize("seed", range(4))
def test_any_bits_come_back(kt, folder, version, seed):
    rng, order = random.Random(seed), ["little", "big"][seed % 2]
    shapes = [(rng.randint(1, 64), rng.random() < 0.5, rng.choice([1, 1, 2, 4, 8, 32, 512])) for _ in range(30)]
    rows = [[rng.getrandbits(bits) - signed * 2 ** (bits - 1) for bits, signed, _ in shapes] for _ in range(50)]
    with ctf.Writer(folder, version=version, byte_order=order) as writer:
        declared = {
            f"f{i}": ctf.integer(bits, signed=signed, alignment=to) for i, (bits, signed, to) in enumerate(shapes)
        }
        event_type, stream = writer.event_type("e", declared), writer.stream(reorder_window=50 * (seed > 1))
        for time in rng.sample(range(50), 50) if seed > 1 else range(50):
            stream.append(event_type, time, *rows[time])
    assert [list(row.values()) for row in fields(kt, folder)] == rows
    if version == 1:
        assert babeltrace2(folder).splitlines() == kt.lines(folder)


@pytest.mark.parametrize(
    ("declaration", "value", "error", "message"),
    [
        (ctf.u8, 256, UsageError, "256 does not fit in 8 unsigned bits"),
        (ctf.u64, -1, UsageError, "out of its range"),
        (int, 2**63, UsageError, "out of its range"),
        (int, 1.0, TypeError, "takes an integer, not 1.0"),
        (float, "1", TypeError, "takes a number"),
        (str, None, TypeError, "takes a str"),
        (str, "a\0b", UsageError, "NUL"),
        (bytes, 5, TypeError, "takes bytes"),
        (Colour, "GREEN", UsageError, "no such label"),
        (ctf.array(int, 2), [1], UsageError, "takes 2 items, not 1"),
        (ctf.array(int), 5, TypeError, "takes a sequence"),
        ({"x": int}, {"y": 1}, UsageError, "field 'x': it has no value"),
        ({"x": int}, {"x": 1, "y": 1}, UsageError, "2 values are given for 1 fields"),
        ({"t": Colour, "v": ctf.variant("t", {"RED": str})}, (2, "a"), UsageError, "selects none"),
    ],
)
def test_a_bad_value_is_refused_and_leaves_no_trace(folder, declaration, value, error, message):
    with ctf.Writer(folder) as writer, pytest.raises(error, match=f"event 'e'.*{message}"):
        writer.stream().append(writer.event_type("e", {"f": declaration}), 0, value)
    assert (folder / "stream_0_0").stat().st_size == 0


def test_time_and_losses(kt, folder):
    with ctf.Writer(folder) as writer:
        tick, stream = writer.event_type("tick"), writer.stream(name="cpu0")
        stream.append(tick, 10)
        with pytest.raises(UsageError, match="'cpu0'.*from 10 to 9"):
            stream.append(tick, 9)
        stream.discard(20, 3)
        stream.discard(30)
    assert [event.get("lost", "event") for event in kt.events(folder)] == ["event", 3, None]


def test_whole_or_nothing(folder):
    with pytest.raises(KeyError), ctf.Writer(folder) as writer:
        writer.stream().append(writer.event_type("e"), 0)
        raise KeyError
    with pytest.warns(TraceWarning, match="never closed"):
        ctf.Writer(folder)
    assert not list(folder.parent.iterdir())
    ctf.Writer(folder).close()
    with pytest.raises(FileExistsError):
        ctf.Writer(folder)
    ctf.Writer(folder, replace=True).close()


def test_runs_share_a_trace_in_place(kt, folder):
    for run in range(2):
        with ctf.Writer(folder, uuid=uuid.UUID(int=1), in_place=True, replace=True) as writer:
            writer.stream(run, instance_id=run).append(writer.event_type("e"), 5 - run)
            writer.flush()
            assert [event["cpu"] for event in kt.events(folder)] == [1, 0][1 - run :]


def test_what_outlives_its_writer_raises(tmp_path):
    writer, other = ctf.Writer(tmp_path / "a"), ctf.Writer(tmp_path / "b")
    event_type, stream = writer.event_type("e", {"n": int}), writer.stream()

    class Closing:
        def __index__(self):
            return writer.close()

    with pytest.raises(UsageError, match="still in use"):
        stream.append(event_type, 0, Closing())
    with pytest.raises(UsageError, match="not one of this writer's"):
        other.stream().append(event_type, 0, 1)
    writer.close()
    other.abandon()
    for use in (
        lambda: stream.append(event_type, 0, 1),
        lambda: stream.extend(event_type, {}),
        stream.flush,
        writer.stream,
    ):
        with pytest.raises(UsageError, match="closed"):
            use()


COLUMNS = {
    "small": (pa.array([1, -2, 3], pa.int8()), [1, -2, 3]),
    "huge": (pa.array([0, 1, 2**64 - 1], pa.uint64()), [0, 1, 2**64 - 1]),
    "flag": (pa.array([True, False, True]), [1, 0, 1]),
    "real": (pa.array([0.5, 1, 2], pa.float32()), [0.5, 1, 2]),
    "exact": (pa.array(map(decimal.Decimal, (1, -2, 3)), pa.decimal128(20)), [1, -2, 3]),
    "span": (pa.array([1, 2, 3], pa.duration("us")), [1000, 2000, 3000]),
    "text": (pa.array(["a", "", "é"], pa.large_string()), ["a", "", "é"]),
    "view": (pa.array(["a", "", "longer than twelve"], pa.string_view()), ["a", "", "longer than twelve"]),
    "coded": (pa.array(["x", "y", "x"]).dictionary_encode(), ["x", "y", "x"]),
    "raw": (pa.array([b"\1", b"", b"\0\xff"]), ["01", "", "00ff"]),
    "mac": (pa.array([b"ab", b"cd", b"ef"], pa.binary(2)), ["6162", "6364", "6566"]),
    "list": (pa.array([[1], [], [2, 3]]), [[1], [], [2, 3]]),
    "pair": (pa.array([[1, 2], [3, 4], [5, 6]], pa.list_(pa.int16(), 2)), [[1, 2], [3, 4], [5, 6]]),
    "nest": (pa.array([{"a": n, "b": str(n)} for n in range(3)]), [{"a": n, "b": str(n)} for n in range(3)]),
}


def test_every_kind_of_column(kt, folder):
    times = pa.array([datetime.datetime(2020, 1, 1, 0, 0, n) for n in range(3)], pa.timestamp("ms"))
    table = pa.table({"ts": times, **{name: column for name, (column, _) in COLUMNS.items()}})
    with ctf.Writer(folder, version=2, per_cpu=False) as writer:
        assert writer.write_table("e", pa.concat_tables([table.slice(0, 1), table.slice(1)])) == 3
    assert fields(kt, folder) == [{name: values[row] for name, (_, values) in COLUMNS.items()} for row in range(3)]
    assert [(event["ts"], event["cpu"]) for event in kt.events(folder)] == [
        ((1577836800 + n) * 10**9, None) for n in range(3)
    ]


@pytest.mark.parametrize("frame", [dict, pa.table, pa.record_batch, pd.DataFrame, pl.DataFrame])
def test_tables_go_to_a_stream_for_each_cpu(kt, folder, frame):
    with ctf.Writer(folder, context={"vtid": ctf.i32}) as writer:
        for name in "ab":
            table = frame({"t": np.array([5, 1, 6]), "cpu": [7, 2, 7], "pid": [10, 11, 12], "name": [name] * 3})
            writer.write_table("e", table, time="t", columns={"vtid": "pid"})
    found = [(event["ts"], event["cpu"], event["pid"], event["fields"]) for event in kt.events(folder)]
    assert found == [(*row, {"name": name}) for row in [(1, 2, 11), (5, 7, 10), (6, 7, 12)] for name in "ab"]


def test_bad_tables(kt, folder):
    def broken():
        yield pa.record_batch({"ts": [3], "n": [3]})
        raise OSError("the source broke")

    with ctf.Writer(folder) as writer:
        event_type, stream = writer.event_type("e", {"n": ctf.u8}), writer.stream()
        for table, message in [
            ({"ts": [0]}, "no column 'n'"),
            ({"ts": [0], "n": ["x"]}, "field 'n': it cannot take a column of the Arrow type 'u'"),
            ({"ts": [0], "n": [-1]}, "row 0: field 'n': the value is out of its range"),
            ({"ts": [1, 2], "n": [1, None]}, "row 1: field 'n': CTF cannot hold a null"),
            ({"ts": [0], "n": [1]}, "row 0: .*from 1 to 0"),
            (pa.chunked_array([[1]]), "not a table"),
        ]:
            with pytest.raises(UsageError, match=message):
                stream.extend(event_type, table)
        stream.extend(event_type, {"ts": [2], "n": [None]}, fill_nulls=True)
        with pytest.raises(InputError, match="the source broke"):
            stream.extend(event_type, pa.RecordBatchReader.from_batches(next(broken()).schema, broken()))
    assert fields(kt, folder) == [{"n": 1}, {"n": 0}, {"n": 3}]


def test_a_thread_for_each_stream(kt, folder):
    with ctf.Writer(folder) as writer:
        event_type, times = writer.event_type("e", {"ts": int}), {"ts": np.arange(100_000)}
        threads = [threading.Thread(target=writer.stream(cpu).extend, args=(event_type, times)) for cpu in range(3)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    assert kt.info(folder)["events"] == 300_000


def test_a_long_loop_keeps_nothing(folder):
    with ctf.Writer(folder) as writer:
        event_type, stream = writer.event_type("e", {"s": {"a": ctf.array(str), "b": bytes}, "n": int}), writer.stream()
        tracemalloc.start()
        for n in range(5000):
            stream.append(event_type, n, ([f"{n}\udc80"], bytearray(9)), n << 40)
        gc.collect()
        kept = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
    assert kept < 20_000


def test_the_example(kt, folder, root, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["", str(folder)])
    runpy.run_path(str(root / "examples/python/write_ctf.py"))
    assert [event["event"] for event in kt.events(folder)] == ["fan", "reading", "reading", "fan", "fan"]


def test_a_trace_table_comes_back(kt, folder, sample):
    columns = {"tid": "pid", "procname": "comm"}
    with kestrace.open(sample) as trace, ctf.Writer(folder, context={"tid": ctf.i32, "procname": str}) as writer:
        writer.write_table("sched_switch", trace.table("sched_switch"), columns=columns)
    found, expected = kt.events(folder), kt.events(sample, "-e", "sched_switch")
    keys = ("ts", "cpu", "pid", "comm", "fields")
    assert sorted([str(event[key]) for key in keys] for event in found) == sorted(
        [str(event[key]) for key in keys] for event in expected
    )
