"""Seeds for the kernel's events, and for what contains them."""

import struct
import tempfile
from dataclasses import replace
from pathlib import Path

import journalfile
import test_container as container
import test_own_events as own
import test_print_formats as prints
from conftest import ROOT
from datfile import Discarded, Event, Format, Loss, Stamp, Trace
from events import ENTRY, EXIT, HELPER, MARK_WRITE, MARKER, RENAME, SAMPLE, SCHEDULE, SWITCH, SYMBOLS, TICK, ticks
from inputs import PIECE_MARK, below, cases_of, pack
from schedule import Machine
from specimens import files_of
from stp import Packet, frames, message, stp, sys_t_parts
from test_raw_input import LAYOUTS

STRINGS = {0x9000: "listed %d %s %ps\n"}
KINDS = (-3, 65535, -5, 2**64 - 2, b"abcd", [1, -2, 3], b"\1\2\xff", "far", "near", [7, 8], [0xF])


class OpenTrace(Trace):
    """Its zstd frames hold their data as it is, so that a mutation can reach it."""

    def block(self, data):
        if self.compression != "zstd":
            return super().block(data)
        size = (len(data) << 3 | 1).to_bytes(3, "little")
        frame = b"\x28\xb5\x2f\xfd\xa0" + struct.pack("<I", len(data)) + size + data
        return self.pack("II", len(frame), len(data)) + frame


def small(cpus, **options):
    return OpenTrace(cpus, **{"page_size": 256, "pages_per_block": 1, **options})


def as_dat(trace):
    with tempfile.TemporaryDirectory() as folder:
        return trace.write(Path(folder) / "trace.dat").read_bytes()


def varied(**options):
    records = [
        Loss(12),
        Event(1000, SAMPLE, (-3, 7, 1 << 40, [1, 2], "a\x1bb")),
        Discarded(1100),
        Event(1200, SWITCH, ("init", 1, 120, 1, "next", 2, 120)),
        Event(1 << 30, MARKER, (MARK_WRITE, "B|1|" + "x" * 110), 2),
        Stamp(900),
        Event(950, ENTRY, (HELPER, 0)),
        Event(960, EXIT, (HELPER, 0, 950, 960)),
        Loss(),
        Event(970, RENAME, (2, "other")),
    ]
    return small({0: records}, symbols=SYMBOLS, **options)


def own_events(**options):
    """A trace for each event that has a printer of its own."""
    cases = [case[:2] for case in cases_of(own.test_text)]
    cases += [(own.BPRINT, (HELPER, 0x9000, struct.pack("<i4sQ", 1, b"abc", SCHEDULE))), (container.EVERY_KIND, KINDS)]
    return [small({0: [Event(9, *case)]}, symbols=SYMBOLS, strings=STRINGS, **options) for case in cases]


def with_options(**layout):
    options = [
        *((1, b"0x10\0"), (2, b"CPU: 1\ndropped events: 4\n\0"), (5, b"Linux host 6.1.0 x86_64\0"), (7, b"-20\0")),
        *((9, b"3.1\0"), (11, bytes(8)), (14, struct.pack("<IIQ", 3, 1, 9))),
        container.shift(1, [(2000, 100, 1), (4000, -100, 1)], fractions=[1, 1]),
    ]
    return small(ticks(30), instances={"side": {1: [Event(5, TICK, (1,))]}}, options=options, **layout)


def tracedat():
    traces = []
    for (version, compression), layout in zip(container.CONTAINERS, LAYOUTS, strict=True):
        form = {"version": version, "compression": compression}
        traces += [with_options(**form), varied(**form, **layout), small({}, latency_text=b"# tracer: x\n", **form)]
    return [pack({"trace": as_dat(trace)}, ["trace"]) for trace in traces]


def with_formats(trace):
    """The trace's first CPU as bare pages, with a copy of tracefs that describes them."""
    files = files_of(trace)
    return {**below("formats", files | {"per_cpu/cpu0/trace_pipe_raw": b""}), "trace": trace.pages(trace.cpus[0])}


def pages():
    scheduled = small(Machine(1, cpu_count=2).run(40).cpus, page_size=1024)
    own_ones = [event for trace in own_events() for event in trace.cpus[0]]
    traces = [*(varied(**layout) for layout in LAYOUTS), scheduled]
    traces += [small({0: own_ones[at::4]}, symbols=SYMBOLS, strings=STRINGS) for at in range(4)]
    seeds = [pack({"formats": as_dat(trace), "trace": trace.pages(trace.cpus[0])}, ["trace"]) for trace in traces]
    page = traces[0].pages(traces[0].cpus[0])[:64]
    with_offsets = "".join(f"{at:08x}: {page[at : at + 16].hex(' ', -2)}  ....\n" for at in range(0, 64, 16))
    dumps = [page, page.hex(" "), with_offsets, (ROOT / "samples/page-start.hex").read_text()]
    return seeds + [pack({"dump": one}, ["dump"]) for one in dumps]


def formats():
    traces = [*own_events(), *own_events(order=">", word=4)[-3:]]
    traces += [small({0: [event]}) for event in varied().cpus[0] if isinstance(event, Event)]
    traces += [small({0: [event]}) for event in {one.format.name: one for one in Machine(1).run(400).cpus[0]}.values()]
    seeds = []
    for files in map(with_formats, traces):
        (name,) = (name for name in files if name.endswith("/format"))
        seeds.append(pack(files, [name]))
    lone = {"formats": files[name], "trace": files["trace"]}
    return [*seeds, pack(lone, ["formats"]), pack(files, ["formats/events/header_page"])]


def print_formats():
    traces = [
        replace(prints.trace_of([text], word=8 - n % 5 // 4 * 4), page_size=512) for n, text in enumerate(prints.CASES)
    ]
    seeds = [pack(with_formats(one), ["formats/events/test/e0/format"], b"print fmt: ") for one in traces]
    for text, arguments, *_ in cases_of(own.test_trace_printk):
        trace = small({0: [Event(9, own.BPRINT, (HELPER, 0x9000, arguments))]}, symbols=SYMBOLS, strings={0x9000: text})
        seeds.append(pack(with_formats(trace), ["formats/printk_formats"]))
    return seeds


def stm():
    seeds = []
    for number, layout in enumerate(LAYOUTS):
        trace = varied(**layout)
        described, order = as_dat(trace), "little" if trace.order == "<" else "big"
        payloads = [trace.payload(one) for one in trace.cpus[0] if isinstance(one, Event)]
        sync = message(65, 1, 1, struct.pack("<I", 0x01000008), struct.pack("<QQ", 10**18, 10**9))
        for parts in (lambda one: [one], lambda one: sys_t_parts(one, True, wall_time=5)):
            packets = [each for n, one in enumerate(payloads) for each in message(65, n % 2, 9 * n, *parts(one))]
            others = [*sync, "200", *message(300, 0x1240, 99, *sys_t_parts(b"hello\0", False)), Packet(3, 0, b"\1")]
            data = stp(packets + others, gray=number == 1, order=order)
            framed = frames([(0x20, data), (0x10, data[:40])])
            for capture in (data, framed, b"\xff\xff\xff\x7f" + framed)[: 3 - number // 2 * 2]:
                seeds.append(pack({"formats": described, "trace": capture}, ["trace"]))
    return seeds


def pieces_of(frames_):
    return PIECE_MARK.join(struct.pack("<BBH", kind, *(*place, 0, 0)[:2]) + data for kind, data, *place in frames_)


def log_folder(traces):
    """A sealed segment for each."""
    place = [(9, b"kestrace, log boot=1 wall=0 offset=0 end=0 follows=1\0")]
    return {
        f"trace/{n:08}-20260101T000000Z-00000001.dat": as_dat(
            replace(one, version=7, compression="zstd", options=place)
        )
        for n, one in enumerate(traces)
    }


def journal():
    more = [(journalfile.REPORT, b"# tracer: x\n"), (journalfile.STATS, b"dropped events: 7\n"), (0, b"noise")]
    more += [(journalfile.PRINTK, b'0x9000 : "%d"\n'), (journalfile.FLUSH, b"now=5\n")]
    seeds = []
    for trace, log in (with_options(), None), (varied(order=">", word=4), "boot=1 offset=5 follows=1"):
        frames_ = journalfile.contents(trace, log, pages_per_frame=1)
        seeds.append(pack({"journal": pieces_of(frames_[:-3] + more + frames_[-3:])}, ["journal"]))
    log = log_folder([small(ticks(4))] * 2)
    return [*seeds, pack(log, list(log)[1:])]


def tracefs():
    more = {"version": b"Linux version 6.1.0-x\n", "per_cpu/cpu0/stats": b"dropped events: 9\n"}
    seeds = []
    for files in files_of(with_options()) | more, files_of(small(ticks(4), order=">", word=4), schedviz=True):
        members = [b"0./%s\n%s" % (name.encode(), data) for name, data in files.items()]
        long_names = [b"x\n19 path=./kallsyms\n9 size=0\n", b"0\n", b"L\nprintk_formats\0", b'0\n0x1 : "a"\n']
        seeds.append(pack({"archive": PIECE_MARK.join(members + long_names)}, ["archive"]))
        seeds.append(pack(below("trace", files), list(below("trace", files))))
    symbols = Format("e", [own.IP], '"%pS %ps", REC->ip, REC->ip + 0xf000040')
    files = with_formats(small({0: [Event(9, symbols, (HELPER,))]}, symbols=SYMBOLS))
    return [*seeds, pack(files, ["formats/kallsyms", "formats/saved_cmdlines"])]
