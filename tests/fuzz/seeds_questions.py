"""Seeds for what users ask of a sound trace, and for the cache files that answer them."""

from dataclasses import replace

import journalfile
import seeds_ctf
import test_ctf_fields
import test_selection
import textfile
from datfile import Event, Loss
from events import ENTRY, EXIT, HELPER, MARKER, SAMPLE, SYMBOLS
from inputs import below, cases_of, pack
from schedule import SECOND, Machine
from seeds_ftrace import as_dat, log_folder, pieces_of, small, varied

OPTIONS = [
    "esched:*,tick\nEsample",
    "c0,1-3\np1,4-9\nn[a-t]*\nbtop",
    "<0.000000001\n>20ms",
    "gn=(\\d+)|^x",
    "fsched_switch: prev_state == 'D' && next_comm =~ 'a.*b'\nFsample: size & 4",
]
WINDOW = f"from={SECOND}\tto={SECOND + 200000}"
REQUESTS = [
    "status\twait=1",
    "overview",
    "catalogue",
    "delays\tpid=10",
    f"tracks\t{WINDOW}\tcell=1\tids=cpu:0:0,irq:0:1,gaps:0:0,events:0:0,calls:0:1,markers:0:1",
    f"tracks\t{WINDOW}\tcell=4096\tids=cpu:0:1,state:0:10,activity:0:11,field:0:prev%5fpid:sched_switch",
    f"events\tcount=5\tat={SECOND + 90000}\tback=1\te=sched_switch\tcpu=0",
    "events\tcount=3\tafter=1\tF=*: PID > 0\tgrep=a",
    "events\tcount=3\tref=2",
    "event\tref=1",
    "check\tF=sched_switch: prev_pid == 1",
    f"waker\tsource=0\tpid=11\tat={SECOND + 150000}",
    f"wakeups\t{WINDOW}",
    f"explain\tpid=11\tat={SECOND + 100000}",
    f"range\t{WINDOW}\tpid=10",
    *(f"cut\t{WINDOW}\tformat={name}" for name in ("dat", "ctf", "perfetto")),
]


def scheduled(steps):
    cpus = Machine(1, cpu_count=2).run(steps).cpus
    end = cpus[1][-1].time
    cpus[1] += [Event(end + 1, ENTRY, (HELPER, 0)), Event(end + 2, MARKER, (0, "B|1|draw")), Loss(3)]
    cpus[1] += [Event(end + 3, EXIT, (HELPER, 0, 1, 9)), Event(end + 4, SAMPLE, (1, 2, 3, [4, 5], "tag"))]
    return small(cpus, symbols=SYMBOLS, page_size=1024)


def filters():
    kernel, nested = (
        {"trace": as_dat(replace(test_selection.SMALL, page_size=256))},
        below("trace", seeds_ctf.nested(1)),
    )
    asked = [(kernel, f"f{case[0]}") for case in cases_of(test_selection.test_filter)]
    asked += [(trace, one) for one in OPTIONS for trace in (kernel, {"trace": textfile.CLEAN})]
    cases = cases_of(test_ctf_fields.test_filters_reach_nested_fields_and_contexts)
    asked += [(nested, f"fapp:draw: {case[0]}") for case in cases]
    return [pack({**trace, "filters": text}, ["filters"]) for trace, text in asked]


def http():
    trace = as_dat(scheduled(60))
    return [pack({"trace": trace, "requests": one}, ["requests"]) for one in REQUESTS]


def damaged(files, magic):
    return [pack({**files, "edits": magic + edits}, ["edits"], magic) for edits in (b"\x90\0\0\1", b"\xf0\xff\1\1\0")]


def index():
    """Each format has a state of its own in a chunk's record."""
    packed = varied(version=7, compression="zstd")
    traces = [
        {"trace": as_dat(scheduled(20))},
        {"trace": as_dat(packed)},
        {"journal": pieces_of(journalfile.contents(packed))},
        log_folder([packed, packed]),
        {"formats": as_dat(packed), "trace": packed.pages(packed.cpus[0])},
        below("trace", seeds_ctf.kernel(1)),
        {"trace": textfile.CLEAN},
    ]
    selected = [{**files, "filters": one} for files in traces for one in ("", "<7ns\nesched_switch\nn*")]
    return [seed for files in selected for seed in damaged(files, b"kestrace index\n")]


def caches():
    """A trace has checkpoints and a chart only if it has many chunks, and notes only if it is long."""
    cpus = Machine(1, cpu_count=2).run(160).cpus
    cuts = [{cpu: one[len(one) * n // 16 : len(one) * (n + 1) // 16] for cpu, one in cpus.items()} for n in range(16)]
    formats = small(cpus).known_formats()
    log = log_folder(small(cut, formats=formats) for cut in cuts)
    late = cpus[0][-2].time
    asked = [*REQUESTS[:2], "delays", f"tracks\tfrom={SECOND}\tto={late}\tcell=65536\tids=cpu:0:0,irq:0:1"]
    asked += [f"tracks\tfrom={late}\tto={late + 9999}\tcell=1\tids=cpu:0:0", f"range\tfrom={late}\tto={late + 9999}"]
    seeds = [
        one
        for magic in (b"kestrace timeline\n", b"kestrace chart\n")
        for one in damaged({**log, "requests": "\n".join(asked)}, magic)
    ]
    texts = textfile.CLEAN, textfile.long_graph(1)
    return seeds + [one for text in texts for one in damaged({"long": text}, b"kestrace text\n")]
