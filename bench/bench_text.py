"""Text traces against mawk, and STM captures against OpenCSD's packet lister."""

import json
import random
import re
from pathlib import Path

from harness import BASE, BASE_EVENTS, KESTRACE, Bench, output
from stp import basic_packets, frames, read_records, stp

REPEATS = 40
# The event's name is the word after the time. No task of the base trace has a space in its name.
COUNT_BY_NAME = "{ count[$5]++ } END { for (name in count) print name, count[name] }"
GRAPH_LINES = 2_000_000
COUNT_BY_CALL = '{ sub(/^ +/, "", $4); count[$4]++ } END { for (name in count) print name, count[name] }'
# The description of a capture that the packet lister needs. The register holds the trace id.
SNAPSHOT = {
    "snapshot.ini": "[snapshot]\nversion=1.0\n[device_list]\ndevice0=stm.ini\n[trace]\nmetadata=trace.ini\n",
    "stm.ini": "[device]\nname=STM\nclass=trace_source\ntype=STM\n[regs]\nSTMTCSR(0x3A0)=0x00200007\n",
    "trace.ini": "[trace_buffers]\nbuffers=buffer\n[buffer]\nname=ETR\nfile=capture.bin\nformat=coresight\n"
    "[source_buffers]\nSTM=ETR\n[core_trace_sources]\n",
}


def stretched_text(bench: Bench, repeats: int) -> Path:
    """The base trace in the kernel's layout, again and again, each time 1000 seconds later."""
    path = bench.folder / f"{repeats}.txt"
    if not path.exists():
        text = output([KESTRACE, "report", "--style", "kernel", BASE])
        pieces = re.split(r" +(\d+)(?=\.\d{6}: )", text)
        with path.open("w") as file:
            for repeat in range(repeats):
                file.write("".join(f" {int(one) + 1000 * repeat:5}" if i % 2 else one for i, one in enumerate(pieces)))
    return path


def text_info(bench: Bench) -> None:
    """info on the kernel's text, against mawk counting its events by name"""
    path = stretched_text(bench, REPEATS)
    assert json.loads(output([KESTRACE, "info", "--json", path]))["events"] == REPEATS * BASE_EVENTS
    bench.compare(
        "info on text, against mawk",
        ["mawk", COUNT_BY_NAME, path],
        (", one thread", ["info", "-j", "1", path], False),
        ("", ["info", path], False),
        (", again", ["info", path], True),
    )
    for repeats in (REPEATS // 10, REPEATS):
        print(f"report on {repeats * BASE_EVENTS} lines: {bench.footprint('report', stretched_text(bench, repeats))}")


def graph_text(bench: Bench, lines: int) -> Path:
    """A function graph of four CPUs in the kernel's layout, with the columns for time and task."""
    path, chance, depths = bench.folder / f"graph-{lines}.txt", random.Random(1), [0] * 4
    if not path.exists():
        with path.open("w") as file:
            file.write("# tracer: function_graph\n")
            for number in range(lines):
                cpu, name = number // 50 % 4, f"kernel_function_{int(chance.expovariate(1 / 200))}()"
                step = chance.choice([0, 1] if not depths[cpu] else [-1, 0] if depths[cpu] == 12 else [-1, 0, 0, 1])
                duration = "" if step > 0 else f"{chance.random() * 2:.3f} us"
                call = "  " * (depths[cpu] - (step < 0)) + (f"{name};", f"{name} {{", "}")[step]
                file.write(
                    f"{10 + number / 500000:12.6f} |   {cpu})    work-{200 + cpu}    |   {duration:12}|  {call}\n"
                )
                depths[cpu] += step
    return path


def graph_info(bench: Bench) -> None:
    """info on the text of function_graph, against mawk counting its calls by name"""
    path = graph_text(bench, GRAPH_LINES)
    bench.compare(
        "info on a graph, against mawk",
        ["mawk", "-F", "|", COUNT_BY_CALL, path],
        (", one thread", ["info", "-j", "1", path], False),
        ("", ["info", path], False),
    )


def stm_report(bench: Bench) -> None:
    """report on an STM capture in CoreSight frames, against OpenCSD's packet lister"""
    formats = bench.trace(1, plain=True)
    cpus = json.loads(output([KESTRACE, "info", "--json", formats]))["cpus"]
    snapshot = bench.folder / "snapshot"
    snapshot.mkdir(exist_ok=True)
    capture = snapshot / "capture.bin"
    capture.write_bytes(frames([(0x20, stp(basic_packets(read_records(formats, cpus))))]))
    for name, text in SNAPSHOT.items():
        (snapshot / name).write_text(text)
    ours = ["report", "--formats", formats, capture]
    assert int(output([KESTRACE, *ours, "--count"])) == BASE_EVENTS
    # With -logstdout, it would also write its listing to a file.
    lister = ["trc_pkt_lister", "-ss_dir", snapshot, "-logfilename", "/dev/stdout"]
    assert output(lister).count("FLAG") == BASE_EVENTS
    bench.compare("report on an STM capture, against trc_pkt_lister", lister, ("", ours, False))


BENCHMARKS = [text_info, graph_info, stm_report]
