"""The Python package beside Babeltrace's two modules, all reading the same CTF trace with no index."""

import statistics
from pathlib import Path

from harness import BASE_EVENTS, KESTRACE, ROOT, RUNS, Bench, output

REPEATS = 12
LOOPS = ROOT / "bench/python_loops.py"
THEIRS = ["/usr/bin/python3"]
OURS = [ROOT / "scripts/python"]


def ctf_trace(bench: Bench) -> Path:
    path = bench.folder / "python-ctf"
    if not path.exists():
        output([KESTRACE, "convert", bench.trace(REPEATS), "-o", path, "--format", "ctf"])
    return path


def compare(bench: Bench, name: str, theirs: list[object], ours: list[object]) -> None:
    """The peer runs once, since it takes up to a minute. Both must have read the same."""
    trace = ctf_trace(bench)
    results = []
    for command in [theirs, *[ours] * RUNS]:
        bench.forget_indexes()
        results.append(output([*command, trace]).split())
    if any(result[:-1] != results[0][:-1] for result in results):
        raise SystemExit(f"{name}: the results differ: {results}")
    peer, median = float(results[0][-1]), statistics.median(float(result[-1]) for result in results[1:])
    events = REPEATS * BASE_EVENTS
    print(f"{name}, {events} events: {median:.3f} s against {peer:.1f} s, {peer / median:.0f} times", flush=True)


def python_table(bench: Bench) -> None:
    """A sched_switch table, against collecting its fields with bt2"""
    compare(bench, "sched_switch table", [*THEIRS, LOOPS, "bt2-table"], [*OURS, LOOPS, "kestrace-table"])


def python_events(bench: Bench) -> None:
    """The event loop reading every field, against bt2"""
    compare(bench, "event loop", [*THEIRS, LOOPS, "bt2-fields"], [*OURS, LOOPS, "kestrace-fields"])


def python_reader(bench: Bench) -> None:
    """kestrace.babeltrace, against Babeltrace 1.5: names and times, then every field"""
    for loop in "babeltrace-names", "babeltrace-fields":
        compare(bench, loop, [*THEIRS, LOOPS, loop], [*OURS, "-m", "kestrace.babeltrace", LOOPS, loop])


BENCHMARKS = [python_table, python_events, python_reader]
