import struct

import pytest
from datfile import Event, Trace
from events import TICK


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
