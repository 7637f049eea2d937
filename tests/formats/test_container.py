"""The ways in which a trace.dat can hold the same events."""

import gzip
import resource
import struct

import pytest
import zstandard
from datfile import COMMON, LONG, Discarded, Event, Format, Loss, Stamp, Trace
from events import MARKER, TICK, numbers, ticks

CONTAINERS = [(6, "none"), (7, "none"), (7, "zlib"), (7, "zstd")]
EVERY_KIND = Format(
    "kinds",
    [
        ("s8 tiny", 1, 1),
        ("u16 short_one", 2, 0),
        ("long word", LONG, 1),
        ("u64 wide", 8, 0),
        ("char full[4]", 4, 0),
        ("s16 row[3]", 6, 1),
        ("struct thing opaque", 3, 0),
        ("__data_loc char[] far", 4, 0),
        ("__rel_loc char near[]", 4, 0),
        ("__data_loc u32[] numbers", 4, 0),
        ("__data_loc unsigned long[] mask", 4, 0),
    ],
    '"%ld %s %s %s", REC->word, __get_str(far), __get_rel_str(near), __get_bitmask(mask)',
)


@pytest.mark.parametrize(("version", "compression"), CONTAINERS)
@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("word", [4, 8])
def test_every_field_kind_in_every_container(kt, version, compression, order, word):
    mask = [0xF, 1] if word == 4 else [0x1_0000_000F]
    values = (-3, 65535, -5, 2**64 - 2, b"abcd", [1, -2, 3], b"\1\2\xff", "far", "near", [7, 8], mask)
    cpus = {1: [Event(5, EVERY_KIND, values, pid=42)]}
    trace = Trace(cpus, version=version, compression=compression, order=order, word=word)
    fields = {"tiny": -3, "short_one": 65535, "word": -5, "wide": 2**64 - 2, "full": "abcd", "row": [1, -2, 3]}
    fields |= {"opaque": "0102ff", "far": "far", "near": "near", "numbers": [7, 8], "mask": mask}
    head = {"ts": 5, "cpu": 1, "pid": 42, "comm": None, "buffer": "", "system": "test", "event": "kinds"}
    assert kt.events(trace) == [{**head, "fields": fields}]
    assert kt.text(trace) == "kinds: -5 far near 00000001,0000000f"


@pytest.mark.parametrize(("version", "compression"), CONTAINERS)
@pytest.mark.parametrize("page_size", [256, 4096, 65536, 1 << 19])
def test_page_sizes(kt, version, compression, page_size):
    trace = Trace(ticks(50000, cpus=3), version=version, compression=compression, page_size=page_size)
    assert kt.lines(trace, "-N")[1:] == [
        f"            init-1     [{n % 3:03}]     1.{n:06}: tick:                 n={n}" for n in range(50000)
    ]


@pytest.mark.parametrize("order", "<>")
def test_record_kinds(kt, order):
    high = 1 << 60
    records = [Event(high + 10, TICK, (0,)), Discarded(high + 30), Event(high + 35, TICK, (1,))]
    records += [Event(high + 2**40, TICK, (2,)), Stamp(high + 2**41), Event(high + 2**41 + 1, MARKER, (0, "y" * 900))]
    events = kt.events(Trace({0: records}, order=order))
    assert [event["ts"] - high for event in events] == [10, 35, 2**40, 2**41 + 1]
    assert events[3]["fields"]["buf"] == "y" * 900


@pytest.mark.parametrize("word", [4, 8])
def test_losses_appear_where_they_happened(kt, word):
    tick = [Event(1000 * n, TICK, (n,)) for n in range(5)]
    path = kt.save(Trace({0: [Loss(3), tick[1], Loss(), tick[3], Loss(12), tick[4]], 1: [tick[2]]}, word=word))
    gaps = [(n, event) for n, event in enumerate(kt.events(path)) if "lost" in event]
    assert gaps == [
        (at, {"ts": ts, "cpu": 0, "lost": n}) for at, ts, n in [(0, 1000, 3), (3, 3000, None), (5, 4000, 12)]
    ]
    assert [line for line in kt.lines(path) if "CPU" in line] == [
        "CPU:0 [3 EVENTS DROPPED]",
        "CPU:0 [EVENTS DROPPED]",
        "CPU:0 [12 EVENTS DROPPED]",
    ]
    assert [line for line in kt.lines(path, "--style", "kernel") if "CPU" in line] == [
        "# CPU:0 [LOST 3 EVENTS]",
        "CPU:0 [LOST EVENTS]",
        "CPU:0 [LOST 12 EVENTS]",
    ]
    assert [line.split(",")[7] for line in kt.lines(path, "--style", "csv")[1:]] == [
        "3",
        "",
        "",
        "unknown",
        "",
        "12",
        "",
    ]
    info = kt.info(path)
    assert (info["events"], info["lost"], info["gaps"], info["uncounted_gaps"]) == (4, 15, 3, 1)


def test_events_that_the_kernel_refused_are_reported(kt):
    trace = Trace(ticks(2), options=[(2, b"CPU: 1\nentries: 0\ncommit overrun: 2\ndropped events: 40\n\0")])
    assert "CPU 1: the kernel dropped 42 events" in kt.run("report", trace).err
    assert kt.info(trace)["dropped"] == 42


@pytest.mark.parametrize("version", [6, 7])
def test_instances(kt, version):
    instances = {"irq": {0: [Event(1, TICK, (1,))]}, "timer": {1: [Event(3, TICK, (3,))]}}
    path = kt.save(Trace({0: [Event(2, TICK, (2,))]}, instances, version=version))
    assert [event["buffer"] for event in kt.events(path)] == ["irq", "", "timer"]
    assert [line[:7] for line in kt.lines(path)[1:]] == ["  irq: ", "       ", "timer: "]
    assert numbers(kt.events(path, "--buffer", "top")) == numbers(kt.events(path, "--buffer", "")) == [2]
    assert kt.lines(path, "--buffer", "irq", "--style", "kernel")[0].split()[0] == "init-1"


@pytest.mark.parametrize(("version", "compression"), CONTAINERS)
def test_latency_file(kt, version, compression):
    text = "# tracer: irqsoff\n" + "  <idle>-0  0d..1  3us : näive <-x\n" * 9000
    trace = Trace(version=version, compression=compression, latency_text=text.encode() + b"\x1b\n", pages_per_block=1)
    assert kt.run("report", trace).out == "cpus=1\n" + text + "\\x1b\n"
    assert "latency report is text" in kt.run("report", "--style", "json", trace).err


def shift(flags, *cpus, fractions=()):
    data = struct.pack("<QII", 77, flags, len(cpus))
    for samples in cpus:
        data += struct.pack(f"<I{3 * len(samples)}q", len(samples), *(one[i] for i in range(3) for one in samples))
    return (12, data + struct.pack(f"<{len(fractions)}Q", *fractions))


@pytest.mark.parametrize(
    ("options", "times"),
    [
        ([(1, b"0x10\0")], [17000, 19000]),
        ([(7, b"-2000\0"), (7, b"010\0")], [-992, 1008]),
        ([(14, struct.pack("<IIQ", 3, 1, 999))], [1500, 4500]),
        ([shift(0, [(0, -100, 5)])], [900, 2900]),
        ([shift(0, [(2000, 20, 1), (0, 10, 1), (2000, 99, 1), (4000, 30, 1)])], [1010, 3020]),
        ([shift(1, [(2000, 100, 1), (4000, -100, 1)])], [1200, 3001]),
        ([shift(0, [(0, 0, 3), (9000, 0, 3)], fractions=[1, 1])], [1500, 4500]),
        ([(1, b"1\0"), (14, struct.pack("<IIQ", 2, 0, 0)), shift(0, [(0, 5, 1)])], [3010, 7010]),
        ([(999, b"unknown"), (8, b"a vendor's table")], [1000, 3000]),
    ],
)
@pytest.mark.parametrize("version", [6, 7])
def test_time_options(kt, version, options, times):
    trace = Trace({0: [Event(1000, TICK, (0,)), Event(3000, TICK, (1,))]}, options=options, version=version)
    assert [event["ts"] for event in kt.events(trace)] == times


def test_cycles_convert_with_a_product_wider_than_64_bits(kt):
    option = (14, struct.pack("<IIQ", 2**31 + 1, 32, 0))
    trace = Trace({0: [Event(2**58 + 12345, TICK, (0,))]}, options=[option], clock="x86-tsc")
    assert kt.events(trace)[0]["ts"] == (2**58 + 12345) * (2**31 + 1) >> 32
    assert kt.info(trace)["time_unit"] == "ns"


@pytest.mark.parametrize(
    ("clock", "shown"), [("boot", "    1.000000"), ("uptime", "  1000000000"), ("counter", "  1000000000")]
)
def test_clocks_print_as_the_kernel_has_them(kt, clock, shown):
    assert f"..... {shown}: tick" in kt.lines(Trace(ticks(1), clock=clock), "--style", "kernel")[0]


@pytest.mark.parametrize(("version", "compression"), CONTAINERS)
def test_offsets_past_4_gib(kt, version, compression):
    trace = Trace(ticks(3000), version=version, compression=compression, data_offset=5 << 30)
    assert numbers(kt.events(trace)) == list(range(3000))


@pytest.mark.parametrize(
    "pack", [bytes, gzip.compress, zstandard.compress, lambda d: gzip.compress(d[:99]) + gzip.compress(d[99:])]
)
def test_pipes_and_compressed_files(kt, pack):
    data = pack(kt.save(Trace(ticks(60000))).read_bytes())
    (kt.folder / "packed").write_bytes(data)
    assert numbers(kt.events(kt.folder / "packed")) == list(range(60000))
    assert numbers(kt.events("-", "--tail", "2", input=data)) == [59998, 59999]
    assert kt.lines("--count", input=data, cwd=kt.folder) == ["60000"]


def test_common_header_with_an_extra_field(kt):
    common = [*COMMON[:3], ("int common_extra", 4, 1), COMMON[3], ("unsigned char common_preempt_lazy_count", 1, 0)]
    trace = Trace({0: [Event(0, TICK, (9,), pid=77, flags=0x2D, preempt=0x13)]}, common=common)
    assert kt.lines(trace, "--style", "kernel") == ["           <...>-77      [000] dnLh321     0.000000: tick: n=9"]
    assert kt.events(trace)[0]["fields"] == {"n": 9}


def test_a_stream_keeps_its_order_when_its_clock_steps_back(kt):
    cpus = {0: [Event(t, TICK, (n,)) for n, t in [(0, 10), (2, 50), (3, 20), (5, 60)]]}
    cpus[1] = [Event(t, TICK, (n,)) for n, t in [(1, 30), (4, 50)]]
    path = kt.save(Trace(cpus))
    assert numbers(kt.events(path)) == list(range(6))
    assert "CPU 0: the clock steps back, by up to 30 ns" in kt.run("report", path).err


@pytest.mark.parametrize("version", [6, 7])
def test_a_trace_with_no_events(kt, version):
    path = kt.save(Trace({3: []}, formats=[TICK], version=version))
    assert kt.lines(path) == kt.lines(path, "--tail", "3", "-e", "tick") == ["cpus=4"]
    assert [kt.info(path)[key] for key in ("events", "first_ns", "by_event")] == [0, None, {}]
    assert "Events        0" in kt.run("info", path).out


def test_4096_cpus_with_few_descriptors(kt):
    trace = Trace(ticks(8192, cpus=4096), version=7, compression="zstd", page_size=256)
    events = kt.events(trace, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32)))
    assert numbers(events) == list(range(8192))
