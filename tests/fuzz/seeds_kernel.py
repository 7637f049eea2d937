"""Seeds for a kernel's memory and its BTF."""

import re
import struct
from dataclasses import replace

import test_arguments as arguments
from datfile import Event, Trace
from dumpfile import FUNCTIONS, MODULES, PAGE, Ring, flatten, persistent_image, ticks
from events import FUNCTION, MARKER
from inputs import below, pack
from seeds_ftrace import as_dat
from specimens import files_of
from test_vmcore import CLOSE, kernel_of


def dense_elf(kernel):
    """All runs of zeros are the same bytes of the file, so that a mutation hits something. Also its header."""
    segments, data = [], kernel.vmcoreinfo()
    data = struct.pack("<III12s", 11, len(data), 0, b"VMCOREINFO") + data
    notes_size, data = len(data), data + bytes(PAGE)
    for frame in kernel.frames():
        for run in re.finditer(rb"(\0{200,})|(?:(?!\0{200}).)+", kernel.page(frame), re.DOTALL):
            segments.append((1, notes_size if run[1] else len(data), frame * PAGE + run.start(), len(run[0])))
            data += b"" if run[1] else run[0]
    start = 64 + 56 * (1 + len(segments))
    header = kernel.elf()[:56] + struct.pack("<H6x", 1 + len(segments))
    for kind, offset, address, size in [(4, 0, 0, notes_size), *segments]:
        header += struct.pack("<IIQQQQQQ", kind, 7, start + offset, 0, address, size, size, 0)
    return header + data, header


def dumps():
    events = [
        Event(5, FUNCTION, (MODULES + 4, FUNCTIONS["schedule"] + 8)),
        Event(6, CLOSE, (3, 4)),
        Event(7, MARKER, (FUNCTIONS["tracing_mark_write"], "last\n")),
    ]
    rings = [Ring(events), Ring(ticks(0, 9), consumed=2, uncommitted=2, counters={"overrun": 5})]
    seeds = []
    for number, kallsyms in enumerate(["relative", "base", "below", "absolute"]):
        others = {"side": {0: ticks(0, 2)}} if number % 2 else {}
        whole, header = dense_elf(kernel_of({0: rings[number // 2]}, others, kallsyms=kallsyms))
        seeds.append(pack({"trace": whole}, ["trace"], header))
    kernel = kernel_of({0: events})
    forms = [whole, flatten(whole), kernel.kdump("zlib"), kernel.kdump("lzo"), flatten(kernel.kdump("zstd"))]
    seeds += [pack({"trace": one}, ["trace"]) for one in forms]
    trace = Trace({0: [*events, *ticks(0, 300)]}, symbols=kernel.system_map())
    images = [persistent_image(trace, 1 << 30, {"demo": 1 << 31}, is_first, spare=0) for is_first in (False, True)]
    return seeds + [pack({"formats": as_dat(trace), "trace": one}, ["trace"]) for one in images]


def btf():
    calls = [arguments.call(name, 1, 2) for name in arguments.NAMES]
    seeds = []
    for layout in arguments.LAYOUTS:
        trace = arguments.trace_of(*calls, **layout)
        files = below("trace", files_of(replace(trace, btf=b"")) | {"btf/vmlinux": trace.btf})
        seeds.append(pack(files, ["trace/btf/vmlinux"]))
    return seeds
