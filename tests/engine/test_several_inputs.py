import struct
from pathlib import Path

import pytest
from datfile import Event, Trace
from events import TICK
from schedule import Script

A, B = ("a", 10, 120), ("b", 11, 120)


def trace_at(*times, **options):
    return Trace({0: [Event(time, TICK, (time,)) for time in times]}, **options)


def test_inputs_merge_by_time_and_each_line_names_its_own(kt):
    first = trace_at(1000, 3000).write(kt.folder / "a.dat")
    second = trace_at(2000, 3000, version=7, compression="zlib", order=">", names={1: "other"}).write(
        kt.folder / "longer.dat"
    )
    assert [line.split()[:2] for line in kt.lines(first, second)] == [
        ["a.dat:", "cpus=1"],
        ["longer.dat:", "cpus=1"],
        *[["a.dat:", "init-1"], ["longer.dat:", "other-1"]] * 2,
    ]
    assert [event["source"] for event in kt.events(first, "-i", second)] == [str(first), str(second)] * 2
    assert kt.lines(first, second, "--style", "csv")[1].split(",")[4] == str(first)
    assert kt.info(first, second)["by_event"] == {"tick": 4}


@pytest.mark.parametrize(
    ("arguments", "times"),
    [
        (["a", "--ts-offset", "5", "b"], [15, 20]),
        (["--ts-offset", "5", "a", "b"], [15, 20]),
        (["a", "b", "--ts-offset=-1.5us"], [-1480, 10]),
        (["--ts-offset", "b=2s", "a", "b", "--ts-offset", "a=0.000000001"], [11, 2 * 10**9 + 20]),
    ],
)
def test_time_offsets(kt, arguments, times):
    trace_at(10).write(kt.folder / "a")
    trace_at(20).write(kt.folder / "b")
    assert [event["ts"] for event in kt.events(*arguments, cwd=kt.folder)] == times


def test_times_below_zero_print_with_a_sign(kt):
    assert "]    -1.500000: tick" in kt.lines(trace_at(0), "--ts-offset=-1.5s")[1]


def test_a_guest_is_paired_with_its_host_by_trace_id(kt):
    guest = trace_at(5000, clock="tai", options=[(12, struct.pack("<QIIIQqQ", 77, 0, 1, 1, 0, -4900, 1))])
    host = trace_at(50, 150, clock="mono", options=[(11, struct.pack("<Q", 77))])
    assert [event["ts"] for event in kt.events(guest, host)] == [50, 100, 150]
    assert kt.run("report", guest, host).err == ""
    assert "host recording that is not among the inputs" in kt.run("report", guest, trace_at(50, clock="mono")).err


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"clock": "mono"}, "different clocks"),
        ({"clock": "counter"}, "counts ticks"),
        ({"options": [(5, b"Linux b 6.1 x")]}, "different machines"),
    ],
)
def test_it_says_when_clocks_cannot_be_compared(kt, options, reason):
    first = trace_at(1, options=[(5, b"Linux a 6.1 x")])
    assert kt.run("report", first, first).err == ""
    error = kt.run("report", first, trace_at(2, **options)).err
    assert "cannot be compared" in error
    assert reason in error


def wakeups(kt, *paths):
    (task,) = kt.ask("latency", *paths, "--pid", 247)["tasks"]
    return task["count"], task["max_ns"]


def test_the_pieces_of_a_series_are_one_machine_under_any_names(kt, sample):
    whole = wakeups(kt, sample)
    for number, split in enumerate(["250ms", "50K"]):
        made = kt.run("convert", sample, "--split", split, "-o", kt.folder / f"{split}.dat").out.split()
        pieces = [Path(path).rename(kt.folder / f"{number}{'x' * at}") for at, path in enumerate(made)]
        assert len(pieces) > 3
        assert wakeups(kt, *reversed(pieces)) == whole
        assert "pieces of the recording are missing" in kt.run("latency", pieces[0], pieces[2]).out


def as_before_notes(path):
    """As release 0.1.0 wrote it."""
    Path(path).write_bytes(Path(path).read_bytes().replace(b"kestrace piece 1", b"something else 1"))
    return path


def test_pieces_with_no_note_are_known_by_their_names(kt, sample):
    plain = "--compression", "none"
    made = kt.run("convert", sample, "--split", "250ms", *plain, "-o", kt.folder / "piece.dat").out.split()
    assert wakeups(kt, *map(as_before_notes, made)) == wakeups(kt, sample)


def halves():
    first = Script(None).switch(10, 0, B).wake(20, 0, A, 0)
    second = Script(B)
    second.cpus[0].clear()
    return first, second.switch(500, 0, A).switch(600, 0, None)


def test_numbered_runs_are_machines_of_their_own(kt):
    paths = [half.trace().write(kt.folder / f"run-000{number}.dat") for number, half in enumerate(halves(), 1)]
    copies = [kt.folder / f"copy-000{number}.dat" for number in (1, 2)]
    for path, copy in zip(paths, copies, strict=True):
        kt.run("convert", path, "-o", copy)
    for inputs in (paths, copies):
        assert len(kt.ask("top", *inputs)["cpus"]) == 2


@pytest.mark.parametrize(("number", "follows", "delays"), [(2, 1, [(480000,)]), (2, 0, []), (3, 1, [])])
def test_a_loggers_segments_are_one_machine(kt, number, follows, delays):
    recorder = f"kestrace 0.1.0, log boot=77 wall=0 offset=0 end=0 follows={follows}\0".encode()
    names = [f"{one:08}-20260101T000000Z-0123abcd.dat" for one in (1, number)]
    paths = [
        half.trace(options=[(9, recorder)]).write(kt.folder / name) for half, name in zip(halves(), names, strict=True)
    ]
    assert len(kt.ask("top", *paths)["cpus"]) == 1
    assert kt.csv_rows("sql", "select duration_ns from delays", *paths) == delays
