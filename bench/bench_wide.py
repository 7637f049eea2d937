"""The commands that read traces, on eight kinds of input, through each way in. It finds what nobody has timed.

KESTRACE_WIDE_EVENTS is about how many events a large input has. Each job runs once, with no index.
"""

import importlib
import json
import os
import resource
import shutil
import subprocess
import sys
import time
import urllib.error
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from bench_perf import PERFETTO_EVENTS, SAMPLES, stretched_perf, stretched_perfetto
from bench_viewer import Viewer, viewing
from harness import BASE, BUILD, KESTRACE, Bench, Command, output, seconds

ANALYSES: dict[str, dict[str, str]] = {
    **{
        name: {}
        for name in [
            "triage",
            "explain",
            "spans",
            "latency",
            "waits",
            "locks",
            "io",
            "top",
            "irq",
            "syscalls",
            "funcs",
            "diff",
        ]
    },
    "hist": {"by": "comm"},
}
QUERIES = {
    "group": "SELECT event, count(*) FROM events GROUP BY 1",
    "slices": "SELECT comm, sum(duration_ns) FROM slices GROUP BY 1",
}
TABLES = ["slices", "delays", "spans"]
TARGETS = ["dat", "ctf", "ctf2", "pftrace", "json"]
STYLES = ["trace-cmd", "kernel", "babeltrace", "json", "csv"]

Job = tuple[str, Callable[[], object]]


class Timing(NamedTuple):
    seconds: float
    cpu_seconds: float
    events: int
    label: str


def event_count(path: Path) -> int:
    return int(json.loads(output([KESTRACE, "info", "--json", path]))["events"])


def inputs(bench: Bench, events: int) -> Iterator[tuple[str, Path]]:
    """Each has about so many events. Most are of every kernel event at once, which nothing was tuned to."""

    def stretched(name: str) -> Path:
        base = BASE.with_name(name)
        if repeats := round(events / event_count(base)):
            return bench.trace(repeats, base=base)
        output([KESTRACE, "convert", base, "--limit", events, "--force", "-o", bench.folder / name])
        return bench.folder / name

    def printed(trace: Path) -> Path:
        with (path := trace.with_suffix(".txt")).open("w") as file:
            subprocess.run([KESTRACE, "report", "--style", "kernel", trace], stdout=file, check=True)
        return path

    def converted(suffix: str, *options: str) -> Path:
        output([KESTRACE, "convert", trace, "--force", "-o", path := trace.with_suffix(suffix), *options])
        return path

    yield "trace.dat", (trace := stretched("events.dat"))
    yield "trace.dat 6", converted(".6.dat", "--file-version", "6")
    yield "text", printed(trace)
    yield "CTF", converted(".ctf")
    yield "perf.data", stretched_perf(bench, max(1, events // SAMPLES))
    yield "Perfetto", stretched_perfetto(bench, max(1, events // PERFETTO_EVENTS))
    yield "graph trace.dat", (graph := stretched("graph.dat"))
    yield "graph text", printed(graph)


def command_jobs(path: Path, out: Path) -> Iterator[Job]:
    commands: dict[str, Command] = {name: [name] for name in ("info", "formats", "index")}
    commands["gen-parser"] = ["gen-parser", "-o", out / "parser.py"]
    commands |= {f"report as {style}": ["report", "--style", style] for style in STYLES}
    commands["report --grep"] = ["report", "--grep", "pid=1[0-9] "]
    commands |= {f"convert to {target}": ["convert", "-o", out / f"out.{target}"] for target in TARGETS}
    commands |= {f"sql {name}": ["sql", query] for name, query in QUERIES.items()}
    for name, options in ANALYSES.items():
        commands[name] = [name, *(f"--{key}={value}" for key, value in options.items()), *[path] * (name == "diff")]
    for name, words in commands.items():
        yield name, partial(seconds, [KESTRACE, *words, path])


def c_jobs(path: Path, out: Path) -> Iterator[Job]:
    jobs: dict[str, Command] = {"cursor": ["cursor"]}
    jobs |= {f"table {name}": ["table", name] for name in TABLES}
    jobs |= {f"convert to {target}": ["convert", out / f"out.{target}"] for target in TARGETS}
    jobs |= {f"sql {name}": ["sql", query] for name, query in QUERIES.items()}
    jobs |= {
        name: ["analyse", name, *(word for pair in own.items() for word in pair)] for name, own in ANALYSES.items()
    }
    for name, words in jobs.items():
        yield name, partial(seconds, [BUILD / "ask", path, *words])


def python_jobs(path: Path, out: Path) -> Iterator[Job]:
    kestrace = importlib.import_module("kestrace")

    def run(method: str, *arguments: object, **options: object) -> None:
        try:
            with kestrace.open(path) as trace:
                result = getattr(trace, method)(*([trace] if method == "diff" else arguments), **options)
                deque(result.rows() if isinstance(result, kestrace.Table) else result, 0)
        except kestrace.Error as error:
            raise subprocess.CalledProcessError(1, method) from error

    yield "events", partial(run, "events")
    yield from ((f"rows of {name}", partial(run, "table", name)) for name in ["sched_switch", *TABLES])
    yield from ((f"convert to {target}", partial(run, "convert", out / f"out.{target}")) for target in TARGETS)
    yield from ((f"sql {name}", partial(run, "sql", query)) for name, query in QUERIES.items())
    yield from ((name, partial(run, name, **options)) for name, options in ANALYSES.items())


def viewer_jobs(viewer: Viewer) -> Iterator[Job]:
    whole = f"from={viewer.status['start']}&to={viewer.status['end']}"
    yield "first picture", viewer.draw_first_picture
    for request in ("gaps", "samples", f"range?{whole}", f"wakeups?{whole}", f"cut?{whole}&format=dat"):
        yield request.partition("?")[0], partial(viewer.get, request)
    for name in "triage", "spans", "waits", "funcs":
        yield name, partial(viewer.get, f"analysis?name={name}")


def cpu_seconds(server: Viewer | None) -> float:
    if server:
        ticks = Path(f"/proc/{server.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
    return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


def time_jobs(bench: Bench, form: str, path: Path, refused: list[str]) -> Iterator[Timing]:
    events, out = event_count(path), bench.folder / "out"

    def timed(way: str, jobs: Iterator[Job], server: Viewer | None = None) -> Iterator[Timing]:
        for name, job in jobs:
            out.mkdir()
            if not server:
                bench.forget_indexes()
            start, used, label = time.perf_counter(), cpu_seconds(server), f"{name}, {form}, {way}"
            try:
                job()
                yield Timing(time.perf_counter() - start, cpu_seconds(server) - used, events, label)
            except (subprocess.CalledProcessError, urllib.error.HTTPError):
                refused.append(label)
            shutil.rmtree(out)

    yield from timed("command", command_jobs(path, out))
    yield from timed("C", c_jobs(path, out))
    yield from timed("Python", python_jobs(path, out))
    bench.forget_indexes()
    start = time.perf_counter()
    with viewing(path) as viewer:
        yield Timing(time.perf_counter() - start, cpu_seconds(viewer), events, f"start, {form}, viewer")
        yield from timed("viewer", viewer_jobs(viewer), viewer)


def wide(bench: Bench) -> None:
    """each reading command on eight kinds of input, by the command, C, Python and the viewer, small and large, slowest first"""
    sys.path.insert(0, str(BUILD / "python"))
    warnings.simplefilter("ignore")
    # A small input's time is how long a user waits, whatever the number of events.
    sizes: list[tuple[str, int, Callable[[Timing], Any]]] = [
        ("large", int(os.environ.get("KESTRACE_WIDE_EVENTS", 3_000_000)), lambda one: one.events / one.seconds),
        ("small", 10_000, lambda one: -one.seconds),
    ]
    for size, events, speed in sizes:
        refused: list[str] = []
        timings = [one for form, path in inputs(bench, events) for one in time_jobs(bench, form, path, refused)]
        print(f"wide, {size}: M events/s, seconds, CPU seconds, events, and the job")
        for one in sorted(timings, key=speed):
            rate = one.events / one.seconds / 1e6
            print(f"{rate:8.2f} {one.seconds:7.3f} {one.cpu_seconds:7.3f} {one.events:9}  {one.label}")
        print(f"wide, {size}: failed or refused, as when an input lacks the events: {'; '.join(refused)}", flush=True)


BENCHMARKS = [wide]
