"""STM captures, made by bench/stp.py from traces whose events are known."""

import json
import random
import struct
import sys
import tarfile
from collections import Counter
from io import BytesIO
from shutil import which
from subprocess import run

import pytest
import zstandard
from conftest import ROOT
from datfile import Event, Format, Trace
from events import ENTRY, EXIT, HELPER, SAMPLE, SCHEDULE, SWITCH, SYMBOLS, TICK

sys.path.append(str(ROOT / "bench"))
from stp import Packet, basic_packets, frames, message, read_records, stp, sys_t_parts

MASTER = 65
START = 5 * 10**9
# Nothing can interrupt a switch.
SWITCH_TIMES = range(START, 2 * START, 10000)


def make_trace(count=900, **options):
    """Three CPUs, on which each event has the pid that the switches say."""
    rng, cpus, pids = random.Random(1), {0: [], 1: [], 2: []}, [10, 11, 12]
    for n in range(count):
        cpu, time, roll = rng.randrange(3), START + 1000 * n, rng.random()
        if time in SWITCH_TIMES:
            values = ("old", pids[cpu], 120, 1, "new", rng.randrange(20, 99), 120)
            cpus[cpu].append(Event(time, SWITCH, values, pids[cpu]))
            pids[cpu] = values[5]
        elif roll < 0.5:
            cpus[cpu].append(Event(time, SAMPLE, (-n % 9, n, 2**64 - 1, [1, 2], "t" * rng.randrange(9)), pids[cpu]))
        else:
            cpus[cpu].append(Event(time, TICK, (n,), pids[cpu]))
    return Trace(cpus, **options)


class Rig:
    def __init__(self, kt, trace):
        self.kt, self.formats = kt, kt.save(trace)
        listed = [(event, cpu) for cpu, events in trace.cpus.items() for event in events]
        self.records = sorted((event.time, cpu, trace.payload(event)) for event, cpu in listed)
        self.expected = kt.events(self.formats)

    def messages(self, master=MASTER, first_channel=0, parts=lambda payload: [payload], **options):
        return [message(master, first_channel + cpu, time, *parts(data), **options) for time, cpu, data in self.records]

    def arguments(self, data):
        path = self.kt.folder / f"{next(self.kt.numbers)}.stm"
        path.write_bytes(data)
        return ["--formats", self.formats, path]

    def events(self, data, *arguments, **options):
        return self.kt.events(*self.arguments(data), *arguments, **options)


@pytest.fixture
def rig(kt):
    return Rig(kt, make_trace())


def flat(messages):
    return [packet for one in messages for packet in one]


def tangled(messages):
    """Each message holds the next: on one channel as an interrupt, and on two as CPUs that interleave."""
    packets = []
    for outer, inner in zip(messages[::2], messages[1::2], strict=True):
        same = outer[0].channel == inner[0].channel
        if same and outer[0].time in SWITCH_TIMES:
            packets += outer + inner
            continue
        packets += outer[:1] + inner + outer[1:] if same else outer[:1] + inner[:1] + outer[1:] + inner[1:]
    return packets


def bare(events):
    return [(one["ts"], one["cpu"], one["pid"], one["fields"]) for one in events if "event" in one]


def gaps(events):
    return [(one["cpu"], one["lost"]) for one in events if "event" not in one]


@pytest.mark.parametrize("framed", [False, True])
@pytest.mark.parametrize(
    "parts",
    [
        lambda payload: [payload],
        lambda payload: sys_t_parts(payload, False, length=False),
        lambda payload: sys_t_parts(payload, True),
        lambda payload: sys_t_parts(payload, True, wall_time=10**18),
    ],
)
def test_both_framings_give_the_trace_back(rig, parts, framed):
    data = stp(tangled(rig.messages(parts=parts)))
    assert rig.events(frames([(0x20, data)]) if framed else data) == rig.expected


@pytest.mark.parametrize(("order", "word"), [("<", 4), (">", 4), (">", 8)])
def test_other_targets(kt, order, word):
    rig = Rig(kt, make_trace(order=order, word=word))
    assert (
        rig.events(stp(tangled(rig.messages(widest=word)), order="big" if order == ">" else "little")) == rig.expected
    )


def test_a_trace_hub_has_wide_masters_and_channels(rig):
    assert rig.events(stp(flat(rig.messages(master=300, first_channel=0x1240)))) == rig.expected


def test_each_cpu_may_have_its_own_master(rig):
    packets = [packet._replace(master=0x41 + 2 * packet.channel) for packet in flat(rig.messages())]
    assert rig.events(stp(packets)) == rig.expected


def test_gray_timestamps_past_31_bits(rig):
    assert START > 2**32
    assert rig.events(frames([(0x10, stp(flat(rig.messages()), gray=True))])) == rig.expected


def test_erased_pids_are_said_to_be_recovered(rig, kt):
    data = stp(flat(rig.messages(parts=lambda payload: sys_t_parts(payload, True))))
    assert "pids are recovered from sched_switch" in kt.run("report", *rig.arguments(data)).err
    rig = Rig(kt, Trace({0: [Event(START + n, TICK, (n,), 7) for n in range(5)]}))
    data = stp(flat(rig.messages(parts=lambda payload: sys_t_parts(payload, True))))
    assert [one["pid"] for one in rig.events(data)] == [None] * 5
    assert "pids are unknown" in kt.run("report", *rig.arguments(data)).err


def test_the_rate(rig, kt):
    times = [one["ts"] for one in rig.expected]
    packets = flat(rig.messages())
    assert [one["ts"] for one in rig.events(stp(packets, hz=250 * 10**6))] == [4 * time for time in times]
    assert [one["ts"] for one in rig.events(stp(packets), "--stm-hz", "19200000")] == [t * 625 // 12 for t in times]
    assert kt.info(*rig.arguments(stp(packets, hz=None)))["time_unit"] == "ticks"
    assert "--stm-hz" in kt.run("info", *rig.arguments(stp(packets, hz=None))).err


def test_clock_syncs_give_the_rate_and_the_wall_clock(rig, kt):
    def sync(ticks):
        return message(MASTER, 1, ticks, struct.pack("<I", 0x01000008), struct.pack("<QQ", 10**18 + 3 * ticks, 10**9))

    packets = flat(rig.messages(parts=lambda payload: sys_t_parts(payload, False)))
    data = stp([*sync(1), *packets, *sync(10**11)], hz=None)
    assert [one["ts"] for one in rig.events(data)] == [3 * one["ts"] for one in rig.expected]
    info = kt.info(*rig.arguments(data))
    assert info["sources"][0]["details"]["Wall clock"].startswith("1000000000.000000000 s")
    assert info["skipped"] == 0


def test_with_no_timestamps_records_keep_their_order(rig):
    events = rig.events(stp(packet._replace(time=None) for packet in flat(rig.messages())))
    assert [one["fields"] for one in events] == [one["fields"] for one in rig.expected]


@pytest.mark.parametrize(("framed", "cut"), [(False, 1001), (True, 1008), (True, 1003)])
def test_a_capture_that_starts_mid_stream(rig, framed, cut):
    data = stp(tangled(rig.messages()))
    events = rig.events((frames([(0x20, data)]) if framed else data)[cut:])
    assert sorted(set(gaps(events))) == [(0, None), (1, None), (2, None)]
    assert len(bare(events)) > 700
    assert bare(events)[2:] == bare(rig.expected)[2 - len(bare(events)) :]


def test_a_buffer_that_wrapped(rig):
    data = frames([(0x20, stp(flat(rig.messages())))])
    events = rig.events(data[16000:] + b"\xff\xff\xff\x7f" * 4 + data[3200:9600])
    assert Counter(gaps(events))[0, None] == 2
    kept = bare(events)
    assert len(kept) > 300
    assert kept == [one for one in bare(rig.expected) if one in kept]


def test_a_trace_port_adds_syncs(rig):
    data = frames([(0x20, stp(flat(rig.messages())))])
    port = b"".join(
        b"\xff\xff\xff\x7f" * (at % 5) + data[at : at + 6] + b"\xff\x7f" + data[at + 6 : at + 16]
        for at in range(0, len(data), 16)
    )
    assert rig.events(b"\1\2\3\4\xff\xff\xff\x7f" + port) == rig.expected


@pytest.mark.parametrize("error", ["200", "f200"])
def test_an_overflow_drops_what_was_unfinished(rig, error):
    messages = rig.messages()
    events = rig.events(
        stp([*flat(messages[:500]), messages[500][0], error, *messages[500][1:], *flat(messages[501:])])
    )
    assert bare(events) == bare(rig.expected[:500] + rig.expected[501:])
    assert sorted(gaps(events)) == [(0, None), (1, None), (2, None)]


@pytest.mark.parametrize("lost", [1, -1])
def test_a_record_that_lost_a_packet_is_a_gap(rig, lost):
    messages = rig.messages()
    del messages[400][lost]
    events = rig.events(stp(flat(messages)))
    assert bare(events) == bare(rig.expected[:400] + rig.expected[401:])
    assert events[400] == {"ts": rig.expected[400]["ts"], "cpu": rig.expected[400]["cpu"], "lost": 1}


def test_damage_is_skipped_up_to_the_next_sync(rig, kt):
    messages = rig.messages()
    data = stp([*flat(messages[:300]), "f0c", *flat(messages[300:])])
    events = rig.events(data, status=3)
    assert bare(events)[:300] == bare(rig.expected)[:300]
    assert bare(events)[-400:] == bare(rig.expected)[-400:]
    assert "a packet is of no known kind" in kt.run("info", *rig.arguments(data), status=3).err


def test_damage_after_every_sync_costs_no_more_than_its_size(rig):
    data = stp([("f" * 21 + "0f003f0c") * 200000, "f" * 21 + "0f003", *flat(rig.messages())])
    assert bare(rig.events(data, status=3)) == bare(rig.expected)


def test_a_long_filtered_record_is_clipped(kt):
    rig = Rig(kt, Trace({0: [Event(START + n, SAMPLE, (0, 0, 0, [1, 2], "x" * 101)) for n in range(4)]}))
    events = rig.events(stp(flat(rig.messages(parts=lambda payload: [payload[:-4]]))))
    assert [one["fields"]["tag"] for one in events] == ["x" * 98] * 4


def test_other_masters_are_counted_and_listed(rig, kt):
    others = message(2, 7, 2 * 10**9, b"boot \033done\n") + message(
        MASTER, 9, 3 * 10**9, *sys_t_parts(b"hello\0", False)
    )
    data = stp([*others, *flat(rig.messages()), Packet(3, 0, b"\1\2\3\4")])
    assert rig.events(data) == rig.expected
    assert kt.info(*rig.arguments(data))["skipped"] == 3
    assert kt.run("info", "--skipped", *rig.arguments(data)).out.splitlines() == [
        "2.000000000 master 2 channel 7: 62 6f 6f 74 20 1b 64 6f 6e 65 0a",
        '3.000000000 master 65 channel 9: "hello"',
        "5.000899000 master 3 channel 0: 01 02 03 04",
    ]


def test_the_trace_id_is_found_or_chosen(rig, kt):
    ours, other = stp(flat(rig.messages())), stp(flat(rig.messages()[:10]))
    noise = random.Random(2).randbytes(1000)
    data = frames([(0x10, other), (0x21, ours[:999]), (0x11, noise), (0x21, ours[999:])])
    assert rig.events(data) == rig.expected
    assert "also STPv2 under 0x10" in kt.run("info", *rig.arguments(data)).err
    assert bare(rig.events(data, "--stm-id", "0x10")) == bare(rig.expected)[:10]
    assert "they do under 0x10, 0x21" in kt.run("info", *rig.arguments(data), "--stm-id", "0x11", status=2).err


def test_a_capture_does_not_inherit_the_trace_id_of_the_last(rig, kt):
    data = stp(flat(rig.messages()[:10]))
    first = frames([(0x20, data + bytes(-len(data) % 14))])
    without_ids = bytes(0 if at % 16 == 0 else byte for at, byte in enumerate(first))
    assert len(bare(rig.events(first))) == 10
    both = [*rig.arguments(first), rig.arguments(without_ids)[-1]]
    assert "no STPv2 sync" in kt.run("info", *both, status=1).err


def test_the_wrong_formats_are_named_as_the_cause(rig, kt):
    data = stp(flat(rig.messages()))
    assert "--formats" in kt.run("report", rig.arguments(data)[-1], status=2).err
    wide = Format("wide", [("u64 a[9]", 72, 0), ("int b", 4, 1)], '""')
    rig.formats = kt.save(Trace({0: [Event(1, TICK, (1,))]}, formats=[wide, ENTRY]))
    assert "likely cause is formats from another kernel" in kt.run("report", *rig.arguments(data), status=3).err


def test_what_is_no_capture_is_refused(rig, kt):
    error = kt.run("report", *rig.arguments(random.Random(3).randbytes(20000)), status=1).err
    assert "no STPv2 sync" in error


def test_leaves_are_paired_across_other_cpus(kt):
    def leaf(time, function):
        return [Event(time, ENTRY, (function, 0)), Event(time + 1500, EXIT, (function, 0, time, time + 1500))]

    cpus = {
        cpu: flat(leaf(START + 2000 * n + 700 * cpu, [SCHEDULE, HELPER][cpu]) for n in range(2000)) for cpu in (0, 1)
    }
    rig = Rig(kt, Trace(cpus, symbols=SYMBOLS))
    arguments = rig.arguments(stp(flat(rig.messages())))
    for _ in "no index", "index":
        assert kt.lines("--style", "kernel", *arguments) == kt.lines("--style", "kernel", rig.formats)


def test_mangled_captures_end_cleanly(rig):
    rng, data = random.Random(4), stp(tangled(rig.messages(parts=lambda payload: sys_t_parts(payload, True))))
    for attempt in range(16):
        mangled = bytearray(frames([(0x20, data)]) if attempt % 2 else data)
        for _ in range(8):
            at = rng.randrange(len(mangled))
            mangled[at : at + rng.randrange(9)] = rng.randbytes(rng.choice([0, 2, 16]))
        times = [one["ts"] for one in rig.events(bytes(mangled), status=(0, 3))]
        assert times == sorted(times)


def tally(events):
    return Counter(json.dumps([one["cpu"], one["pid"], one["event"], one["fields"]]) for one in events)


@pytest.mark.parametrize(
    "name", ["stm-basic/stream.stp", "stm-basic/stream.etr", "stm-sys-t/stream.stp", "stm-sys-t/stream.etr"]
)
def test_real_exports_match_their_ring_buffers(kt, corpus, name):
    capture = corpus / "lab" / name
    arguments = ["--formats", capture.parent / "trace.dat", capture]
    expected = kt.events(arguments[1])
    assert tally(kt.events(*arguments)) == tally(expected)
    kt.run("convert", *arguments, "-o", kt.folder / "out.dat", "--format", "dat")
    if which("trace-cmd"):
        report = run(["trace-cmd", "report", kt.folder / "out.dat"], capture_output=True, check=True).stdout
        assert report.count(b" sched_switch: ") == sum(one["event"] == "sched_switch" for one in expected)


@pytest.mark.parametrize("name", ["function_graph", "hwlat"])
def test_records_that_the_kernel_does_not_export_decode_too(kt, corpus, name):
    original, plain = corpus / f"lab/x86-6.12-tracer-{name}/trace.dat", kt.folder / "plain.dat"
    kt.run("convert", original, "-o", plain, "--format", "dat", "--file-version", "6")
    (kt.folder / "capture").write_bytes(stp(basic_packets(read_records(plain, 4))))
    for style in "json", "kernel":
        assert kt.lines("--style", style, "--formats", original, kt.folder / "capture") == kt.lines(
            "--style", style, original
        )


@pytest.mark.parametrize(
    ("name", "count"), [("stm-issue-27", 48), ("stm_only", 2509), ("stm_only-2", 77), ("stm_only-juno", 41)]
)
def test_captures_from_hardware_hold_other_messages(kt, corpus, sample, name, count):
    with (
        zstandard.open(corpus / f"public/stm/opencsd-{name}.tar.zst") as file,
        tarfile.open(fileobj=BytesIO(file.read())) as archive,
    ):
        member = next(one for one in archive if one.name.endswith(".bin"))
        (kt.folder / "capture").write_bytes(archive.extractfile(member).read())
    info = kt.info("--formats", sample, kt.folder / "capture")
    assert (info["events"], info["skipped"]) == (0, count)
