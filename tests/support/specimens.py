"""One small trace in each form that is read, with something in it for every analysis."""

import gzip
import io
import sys
import tarfile
import zlib
from dataclasses import replace

import ctffile
import perfettofile as pf
import perffile
import zstandard
from conftest import ROOT
from datfile import LONG, Event, Format, Loss
from events import ENTRY, EXIT, HELPER, MARK_WRITE, MARKER, SAMPLE, SCHEDULE, SWITCH, SYMBOLS
from journalfile import journal
from schedule import STACK, Machine, plain

sys.path.append(str(ROOT / "bench"))
from stp import frames, message, stp, sys_t_parts

SYS_ENTER, SYS_EXIT = (
    plain("sys_enter", "id", system="raw_syscalls"),
    plain("sys_exit", "id", "ret", system="raw_syscalls"),
)
BPRINT = Format(
    "bprint", [("unsigned long ip", LONG, 0), ("const char * fmt", LONG, 0), ("u32 buf[]", 0, 0)], '""', "ftrace"
)
FORMS = ["dat6", "zstd", "zlib", "journal", "log", "tracefs", "tar", "pages", "stm", "coresight"]
FORMS += ["text", "gzip", "unsorted", "systrace", "graph", "ctf", "ctf2", "perf", "perf-zstd", "perfetto"]
PLACE = "boot=1 wall=0 offset={} end=0 follows=1"
CALL = ["             |  outer() {", "  1.250 us   |    leaf();", "  3.000 us   |  }"]


def graph_text(calls):
    lines = (f"   64.{n:06} |  {n // 3 % 2})  bash-{7 + n // 3 % 2}  | {line}\n" for n, line in enumerate(CALL * calls))
    return ("# tracer: function_graph\n" + "".join(lines)).encode()


def kernel_trace(steps=150, **options):
    trace = Machine(1).run(steps).trace()
    now = max(records[-1].time for records in trace.cpus.values())
    trace.cpus[0] += [
        Event(now + 1, SAMPLE, (-1, 4, 2**63, [1, 2], "tag"), 10),
        Event(now + 2, MARKER, (MARK_WRITE, "B|10|work\n"), 10),
        Event(now + 3, SYS_ENTER, (0,), 10),
        Event(now + 4, ENTRY, (SCHEDULE, 0), 10),
        Event(now + 5, ENTRY, (HELPER, 1), 10),
        Event(now + 6, EXIT, (HELPER, 1, now + 5, now + 6), 10),
        Event(now + 7, EXIT, (SCHEDULE, 0, now + 4, now + 7), 10),
        Event(now + 8, STACK, (2, [HELPER, SCHEDULE]), 10),
        Event(now + 9, SYS_EXIT, (0, -2), 10),
        Event(now + 10, MARKER, (MARK_WRITE, "E|10\n"), 10),
        Loss(3),
        Event(now + 11, BPRINT, (HELPER, 0x1234, trace.pack("I", 5)), 10),
    ]
    vars(trace).update(symbols=SYMBOLS, strings={0x1234: "n=%d\n"}, **options)
    return trace


def with_texts(trace):
    """A wake-up that prints nothing is garbled as text, so here the formats that do so print their fields."""
    printing = {}
    for records in trace.cpus.values():
        for one in records:
            if isinstance(one, Event) and one.format.print_format == '""' and one.format.system != "ftrace":
                one.format = printing.setdefault(
                    one.format.name, replace(one.format, print_format=as_pairs(one.format))
                )
    return trace


def as_pairs(form):
    pairs, values = [], []
    for declaration, size, _ in form.fields:
        name = declaration.split()[-1].split("[")[0]
        pairs.append(f"{name}=%{'s' if 'char' in declaration else 'lld' if size == 8 else 'd'}")
        values.append(f"__get_str({name})" if "__data_loc" in declaration else f"REC->{name}")
    return ", ".join([f'"{" ".join(pairs)}"', *values])


def files_of(trace, schedviz=False):
    """Path to contents, as copying tracefs would give them."""
    blocks = trace.metadata()
    events = "formats" if schedviz else "events"
    files = {f"{events}/header_page": blocks[0][20 : blocks[0].index(b"header_event")]}
    for one in trace.known_formats():
        files[f"{events}/{one.system}/{one.name}/format"] = trace.format_text(one, trace.ids[id(one)])
    files |= {"kallsyms": blocks[3][4:], "printk_formats": blocks[4][4:], "saved_cmdlines": blocks[5][8:]}
    for name, cpus in {"": trace.cpus, **trace.instances}.items():
        below = f"instances/{name}/" if name else ""
        files[f"{below}trace_clock"] = f"global [{trace.clock}] x\n".encode()
        for cpu, records in cpus.items():
            path = f"traces/cpu{cpu}" if schedviz else f"{below}per_cpu/cpu{cpu}/trace_pipe_raw"
            files[path] = trace.pages(records)
    return files


def as_tar(path, files, prefix="./", form=tarfile.GNU_FORMAT):
    with tarfile.open(path, "w", format=form) as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(prefix + name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return path


def stm_capture(trace):
    trace.metadata()
    listed = [(one, cpu) for cpu, records in trace.cpus.items() for one in records if isinstance(one, Event)]
    listed.sort(key=lambda pair: pair[0].time)
    messages = [message(65, cpu, one.time, *sys_t_parts(trace.payload(one), False)) for one, cpu in listed]
    return stp([packet for one in messages for packet in one])


def ctf_files(version, count):
    task = {"comm": ctffile.Text(16), "tid": ctffile.I32, "prio": ctffile.I32}
    switch = {f"{side}_{name}": kind for side in ("prev", "next") for name, kind in task.items()}
    labels = {"few": (0, 1), "many": (2, 9)}
    work = ctffile.Struct(
        n=ctffile.Int(8, labels=labels),
        items=ctffile.Array(ctffile.U16, "n"),
        choice=ctffile.Variant("n", labels, {"few": ctffile.Real(64), "many": ctffile.Text()}),
    )
    types = {"sched_switch": ctffile.Struct(**switch, prev_state=ctffile.I64), "work": work}
    trace = ctffile.Trace(types, version, env={"domain": "kernel"}, uuid=7)

    def event(n):
        if n % 3:
            return (
                n,
                "work",
                {"n": n % 3, "items": [n % 999] * (n % 3), "choice": [{"many": "x"}, {"few": 0.5}][n % 3 % 2]},
            )
        sides = {"prev": 10 + n % 5, "next": 10 + (n + 6) % 5}
        values = {f"{s}_{k}": v for s, tid in sides.items() for k, v in zip(task, (f"t{tid}", tid, 20), strict=True)}
        return n, "sched_switch", values | {"prev_state": 0}

    streams = {f"chan_{cpu}": trace.packets([*map(event, range(cpu, count, 2))], 50, cpu) for cpu in range(2)}
    return {"metadata": trace.metadata().encode(), **streams}


def perf_data(count, compressed):
    switch, clock = perffile.Attr(SWITCH), perffile.Attr(extra=perffile.CALLCHAIN)
    r = perffile.Recording([switch, clock])
    records = [r.comm(10, "task0"), r.fork(10, 11, 1), r.mmap(10, 0x1000, 0x1000, 0, "[vdso]"), r.lost(2, 0, 3)]
    for n in range(3, count):
        records.append(r.sample(switch, 2 * n, 0, 10 + n % 2, ("a", 10 + n % 2, 120, 0, "b", 11 - n % 2, 120)))
        records.append(r.sample(clock, 2 * n + 1, 1, 11, ip=0x1010, chain=[perffile.USER_MARK, 0x1010, 0x1020]))
    return r.pipe(r.compressed(records) if compressed else records)


def perfetto_trace(count):
    tasks = [("a", 10, 120), ("b", 11, 120)]
    packets = [pf.system_info(), pf.packet(pf.track(1, thread=(10, 10, "a")), pf.interned(names={1: "work"}), flags=1)]
    for n in range(0, 10 * count, 100):
        events = [pf.Switch(n + at, tasks[at % 2], 0, tasks[1 - at % 2]) for at in range(1, 9)]
        bundle = pf.packet(pf.bundle(0, [*events, pf.generic(n + 9, 10, "own", n=n)], compact="packed"), sequence=2)
        packets += [pf.compressed([bundle]) if n % 300 else bundle, pf.packet(pf.track_event("I", 1, 1), time=n)]
    return b"".join(packets)


def save(path, contents):
    """Bytes as a file, or a dictionary of them as a folder."""
    if isinstance(contents, dict):
        for name, data in contents.items():
            save(path / name, data)
    else:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(contents)
    return path


def write_all(kt, folder, steps=150):
    """Gives each form's arguments, of which the last is the trace."""
    folder.mkdir()
    trace = kernel_trace(steps)
    dat, files, capture = trace.write(folder / "dat6"), files_of(trace), stm_capture(trace)
    for name in "zstd", "zlib":
        kernel_trace(steps, version=7, compression=name, pages_per_block=2).write(folder / name)
    as_tar(folder / "tar", files)
    text = kt.run(
        "report", "--no-cache", "--style", "kernel", with_texts(kernel_trace(steps)).write(folder / "text")
    ).stdout
    pages = {name: gzip.compress(data) for name, data in files.items() if name.startswith("per_cpu")}
    note = f"kestrace, log {PLACE.format(0)}\0".encode()
    sealed = kernel_trace(steps, version=7, compression="zstd", options=[(9, note)])
    alone = {
        "journal": journal(trace),
        "log": {
            "00000001-20260101T000000Z-00000001.dat": sealed.write(folder / "sealed").read_bytes(),
            "00000002-20260101T000000Z-00000001.journal": journal(trace, log=PLACE.format(10**10)),
        },
        "tracefs": files | pages,
        "text": text,
        "gzip": gzip.compress(text),
        "unsorted": b"".join(sorted(text.splitlines(keepends=True), key=zlib.crc32)),
        "systrace": b'<!DOCTYPE html>\n<script class="trace-data" type="application/text">\n' + text + b"</script>",
        "graph": zstandard.compress(graph_text(2 * steps)),
        "ctf": ctf_files(1, steps),
        "ctf2": ctf_files(2, steps),
        "perf": perf_data(steps, False),
        "perf-zstd": perf_data(steps, True),
        "perfetto": perfetto_trace(steps),
    }
    formatless = {"pages": trace.pages(trace.cpus[0]), "stm": capture, "coresight": frames([(0x20, capture)])}
    return (
        {name: [folder / name] for name in ("dat6", "zstd", "zlib", "tar")}
        | {name: [save(folder / name, contents)] for name, contents in alone.items()}
        | {name: ["--formats", dat, save(folder / name, contents)] for name, contents in formatless.items()}
    )
