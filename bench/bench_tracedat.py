"""Reading trace.dat."""

import json
import random
import re
import statistics
from collections.abc import Callable
from pathlib import Path

from harness import BASE, BASE_EVENTS, BUILD, KESTRACE, ROOT, RUNS, Bench, Command, newest, output, seconds

FILTER = "sched_switch: prev_state == 2 && next_pid != 0"
GRAPH_FILTER = "funcgraph_exit: depth < 2"


def filter_for(path: Path) -> str:
    return GRAPH_FILTER if path.name.startswith("graph") else FILTER


def report(bench: Bench) -> None:
    """the full report, against trace-cmd"""
    for form, path in bench.workloads():
        ours = ["report", path]
        variants = [(", no index", ours, False), (", indexed", ours, True)]
        bench.compare(f"report, {form}", [*newest("trace-cmd"), "report", path], *variants)


def small(bench: Bench) -> None:
    """the report of a small file, against trace-cmd"""
    for name, path in [("1 event", None), ("the sample", ROOT / "samples/hog.dat")]:
        if not path:
            output(["trace-cmd", "split", "-e", "1", "-i", BASE, "-o", bench.folder / "first"])
        trace = path or next(bench.folder.glob("first*"))
        bench.compare(f"small, {name}", [*newest("trace-cmd"), "report", trace], ("", ["report", trace], False))


def memory(bench: Bench) -> None:
    """peak resident memory of the full report, at two sizes"""
    for repeats in (100, 1000):
        for plain in (True, False):
            used = bench.footprint("report", bench.trace(repeats, plain))
            print(f"memory, {repeats * BASE_EVENTS} events, {'plain' if plain else 'zstd'}: {used}", flush=True)
    bench.trace(1000, plain=True).unlink()


def filtering(bench: Bench) -> None:
    """a filter, against trace-cmd"""
    for form, path in bench.workloads():
        ours = ["report", "-F", filter_for(path), path]
        # trace-cmd also prints the stack trace that follows a match, and from 3.2 on the latency flags.
        lines = re.compile(rf"^(.*\[\d+\])(?: \S{{5}})? +([\d.]+: {filter_for(path).split()[0]} .*)$", re.MULTILINE)
        if lines.findall(output([KESTRACE, *ours])) != lines.findall(output([*newest("trace-cmd"), *ours])):
            raise SystemExit("the two tools select different events")
        variants = [(", no index", ours, False), (", indexed", ours, True)]
        bench.compare(f"filter, {form}", [*newest("trace-cmd"), *ours], *variants)


def index(bench: Bench) -> None:
    """building the index, against KernelShark's load"""
    for form, path in bench.workloads():
        bench.compare(f"index, {form}", [BUILD / "kshark-load", path], ("", ["index", path], False))
        if form == "plain":
            print(f"index, {form}: {bench.index_share(100 * BASE_EVENTS)}", flush=True)


def main_jobs(path: Path) -> dict[str, Command]:
    return {
        "report": [KESTRACE, "report", path],
        "filter": [KESTRACE, "report", "-F", filter_for(path), path],
        "index": [KESTRACE, "index", path],
    }


def floor(bench: Bench) -> None:
    """what one core needs just to read and walk the pages, in several ways, and how far we are from that"""
    for form, path in bench.workloads():
        if form == "zstd":
            continue
        layout = output(["trace-cmd", "dump", "--flyrecord", path])
        first = min(map(int, re.findall(r"(\d+)\s+\d+\s+\[offset, size", layout)))
        runs = [[line.split("\t") for line in output([BUILD / "floor", path, first]).splitlines()] for _ in range(RUNS)]
        floors = {ways[0][0]: statistics.median(float(way[1]) for way in ways) for ways in zip(*runs, strict=True)}
        for way, time in floors.items():
            print(f"floor, {form}, {way}: {time:.3f} s", flush=True)
        for name, command in main_jobs(path).items():
            ratios = [time / floors["pread, walk"] for time in bench.unindexed(command, [*command, "-j1"])]
            print(f"floor, {form}, {name}: {ratios[0]:.2f} times the walk; on one thread {ratios[1]:.2f}", flush=True)


def billion(bench: Bench) -> None:
    """a billion events, against a thousandth of them; needs 8 GB of disk"""
    sizes = (11, -(-(10**9) // BASE_EVENTS))
    paths = [bench.trace(repeats) for repeats in sizes]
    events = sizes[1] * BASE_EVENTS
    print(f"billion: {events} events in {paths[1].stat().st_size / 1e9:.1f} GB")
    print(f"billion, filter with no index: {bench.footprint('report', '-F', FILTER, paths[1])}", flush=True)
    print(f"billion, index: {bench.footprint('index', paths[1])}; {bench.index_share(events)}", flush=True)
    spans = [json.loads(output([KESTRACE, "info", "--json", path])) for path in paths]
    if spans[1]["events"] != events:
        raise SystemExit(f"counted {spans[1]['events']} events")
    rng = random.Random(1)

    def somewhere(which: int) -> Command:
        start = rng.randrange(spans[which]["first_ns"], spans[which]["last_ns"])
        return ["report", "--from", f"{start}ns", "--limit", 100]

    questions: dict[str, Callable[[int], Command]] = {"info": lambda _: ["info"], "100 events from any time": somewhere}
    for name, question in questions.items():
        times = [[seconds([KESTRACE, *question(which), paths[which]]) for which in (0, 1)] for _ in range(10 * RUNS)]
        few, many = (statistics.median(column) for column in zip(*times, strict=True))
        print(f"billion, {name}: {1000 * many:.1f} ms against {1000 * few:.1f} ms, {many / few:.2f} times as long")
    paths[1].unlink()


BENCHMARKS = [report, small, memory, filtering, index, floor, billion]
