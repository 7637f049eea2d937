"""Seeds for perf.data, Perfetto traces, and the names and unwinding of user-space code."""

import random
import shutil
import subprocess
import tempfile
from pathlib import Path

import perfettofile as pf
import perffile as perf
import test_perf
import test_perfetto
import test_symbols
from events import SWITCH, TICK
from inputs import below, pack

KERNEL = test_perf.KERNEL
# The realigned frame is described by an expression.
TINY = """
int leaf(int n) { volatile char room[n]; return room[0]; }
int aligned(int n, ...) { volatile _Alignas(64) char fixed[64], room[n]; __builtin_va_list rest;
                          __builtin_va_start(rest, n); return leaf(fixed[0]) + room[0]; }
"""


def profile(order="<"):
    """Something of every record that is read."""
    switch, clock = perf.Attr(SWITCH, extra=perf.CALLCHAIN), perf.Attr(extra=perf.CALLCHAIN | perf.READ)
    r = perf.Recording([switch, clock, perf.dummy(flags=(perf.CONTEXT_SWITCH,))], order=order, task=5, attr_size=96)
    r.build_ids["/bin/app"] = b"0123456789"
    chain = [perf.KERNEL_MARK, KERNEL + 9, perf.USER_MARK, 0x1010]
    records = [
        r.mmap(-1, KERNEL, 0x1000, KERNEL, "[kernel.kallsyms]_text"),
        r.mmap(-1, KERNEL + 0x2000, 64, 0, "[mod]"),
    ]
    records += [r.comm(5, "app"), r.mmap(5, 0x1000, 0x1000, 0, "/bin/app"), r.mmap(5, 0x3000, 64, 0, "//anon")]
    records += [r.other(17, r.words(KERNEL + 0x3000) + r.pack("IHH", 16, 1, 0) + b"bpf_prog\0"), r.fork(5, 6, 5)]
    records += [r.sample(switch, 10, 0, 5, ("app", 5, 120, 1, "hog", 6, 9), chain=chain), r.switch(11, 0, 5, True)]
    records += [r.sample(clock, 20, 1, 6, ip=0x1020, chain=[perf.DEFERRED_MARK, 3]), r.deferred(21, 1, 3, [0x1030])]
    records += [r.comm(6, "new", 22, by_exec=True), r.lost(30, 0, 2), r.switch(30, 0, 5, False, 6), r.lost_total(3)]
    return r, records


def simpleperf():
    r, records = profile()
    symbol = pf.numbered(0x10, 32, "_Z4workv")
    files = [pf.message((1, "/bin/app"), (2, 2), (4, symbol), (6, b"")), pf.message((1, "k"), (4, symbol))]
    old = b"/bin/app\0" + r.pack("IQIQI", 2, 0, 1, 0x10, 32) + b"work\0"
    r.more_features = {129: b"system_wide_collection\0false\0event_type_info\0a:b,2,1\nc,1,0\0"}
    for number, entries in ((132, files), (128, [old])):
        r.more_features[number] = b"".join(r.pack("I", len(one)) + one for one in entries)
        yield r.file(records)
        del r.more_features[number]


def perf_data():
    seeds = [pack({"trace": one}, ["trace"], b"app") for one in simpleperf()]
    for order in "<>":
        r, records = profile(order)
        seeds += [pack({"trace": one}, ["trace"]) for one in (r.file(records), r.pipe(records))]
        seeds += [pack({"trace": r.file(records, finished=False), "formats": r.file([])}, ["trace"], r.first_records())]
        seeds += [pack({"trace": r.pipe(r.compressed(records, 83, 400))}, ["trace"], r.first_records())]
    for number, form in enumerate(test_perf.FORMS.values()):
        r, buffers, _ = test_perf.workload(number, 12)
        data = form(r, buffers, random.Random(0))
        files = below("trace", data) if isinstance(data, dict) else {"trace": data}
        seeds.append(pack(files, [list(files)[-1]]))
    clock = perf.Attr(TICK, without=perf.CPU | perf.IDENTIFIER)
    r = perf.Recording([clock])
    # With no CPU, each step back in time starts a buffer. Too many of those are sorted instead.
    for times in ((5, 6, 2, 7, 1), range(600, 0, -1)):
        samples = [r.sample(clock, one, 0, 1, (one,)) for one in times]
        seeds.append(pack({"trace": r.pipe(samples)}, ["trace"], r.first_records()))
    return seeds


def perfetto():
    traces = [test_perfetto.tracks(), test_perfetto.samples(pf.message((2, 100), (4, 1)), 10, 20)]
    for number, form in enumerate(test_perfetto.FORMS.values()):
        traces.append([pf.system_info(), *form(test_perfetto.workload(number, 30)[0], random.Random(0))])
    switch = pf.Switch(1010, test_perfetto.APP, 1, test_perfetto.HOG)
    others = [pf.Plain(1020, 6, number, pf.numbered(1, 2, 3)) for number in (553, 329, 45, 437, 438, 235)]
    kernel = pf.packet(
        pf.bundle(0, [switch, pf.marker(1015, 6, "B|6|x"), *others], (5, 3), (6, 1), (7, 2)),
        pf.interned(symbols={2: "f"}),
        flags=1,
    )
    config = pf.message((2, pf.numbered(pf.message((100, pf.message((35, 1), (37, "f,3")))))))
    state = [pf.packet(pf.snapshot({6: 5, 3: 2, 64: (1, 1, 2)}, 6), (59, pf.message((58, 64))), flags=1, sequence=3)]
    state += [pf.packet(pf.track_event("I", 1, "a"), time=500, sequence=3)] * 2
    state += [
        pf.packet((33, config)),
        pf.packet((34, pf.numbered(1, pf.numbered(0, 0, 3)))),
        pf.packet((39, pf.numbered(pf.message((5, 9))))),
    ]
    state += [pf.packet((2, pf.numbered(pf.numbered(5, 1, "/bin/app"), pf.numbered(6, "t", 5))), time=1)]
    traces += [
        [kernel, *test_perfetto.samples(pf.message((3, pf.numbered("sched/sched_switch"))), 1011)],
        [*state, kernel],
    ]
    state += [pf.packet(pf.snapshot({6: 900, 3: 1, 1: 7})), pf.packet((2, pf.numbered(pf.numbered(7, 1))), time=5000)]
    losses = [pf.packet(pf.bundle(0, [pf.marker(1000 + n, 6, "x")], (3, 1)), (42, 1)) for n in (30, 10, 20)]
    traces.append([*state, *test_perfetto.tracks(), *losses])
    seeds = [pack({"trace": b"".join(one)}, ["trace"]) for one in traces]
    seeds += [pack({"filters": "<1005ns\n>1200ns", "trace": b"".join(one)}, ["trace"]) for one in traces]
    trace = pf.packet(pf.bundle(0, [pf.Plain(10, 1, 326, pf.numbered("app", 7))]))
    return [*seeds, pack({"trace": trace, "schema": test_perfetto.SCHEMA}, ["schema"])]


def unwinding():
    """The binary stays whole, as libdw reads it. Its mapping, the registers and the stack are mutated."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "tiny.so"
        flags = ["-shared", "-nostdlib", "-Wl,--build-id,-z,noseparate-code,-z,norelro"]
        subprocess.run(["gcc", "-xc", "-", "-o", path, *flags], input=TINY, text=True, check=True)
        binary, build_id = path.read_bytes(), test_symbols.build_id(path)
        listing = test_symbols.output("nm", path)
        leaf, aligned = (int(listing.split(f" T {one}")[0].split()[-1], 16) + 0x10020 for one in ("leaf", "aligned"))
    attr = perf.Attr(extra=perf.CALLCHAIN | perf.REGS | perf.STACK, registers=0x1C2)
    r = perf.Recording([attr])
    stack = r.words(*(word for n in range(1, 6) for word in (0x7000 + 16 * n, aligned if n == 3 else leaf)))
    records = [
        r.mmap(5, 0x10000, 0x1000, 0, "/tiny.so", 0, build_id),
        r.sample(attr, 10, 0, 5, user=([0, 0x7000, 0x7000, leaf], stack)),
    ]
    return pack({"root/tiny.so": binary, "trace": r.pipe(records)}, ["trace"], r.first_records())


def symbols():
    r = perf.Recording([perf.Attr()])
    trace = r.pipe([r.mmap(5, 0x1000, 0x1000, 0, "//anon"), r.sample(r.attrs[0], 10, 0, 5, ip=0x1000)])
    files = ({"trace": trace, "root/tmp/perf-5.map": f"1000 10 {name[:200]}"} for name in test_symbols.MANGLED)
    return [pack(one, ["root/tmp/perf-5.map"], b"1000 10 ") for one in files] + (
        [unwinding()] if shutil.which("gcc") else []
    )
