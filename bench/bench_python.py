"""The Python package beside Babeltrace's two modules, all reading the same CTF trace with no index."""

import json
import statistics
from pathlib import Path

from harness import KESTRACE, ROOT, RUNS, Bench, output

# Each gives just over a million events.
REPEATS, SWITCH_REPEATS = 12, 156
LOOPS = ROOT / "bench/python_loops.py"
THEIRS = ["/usr/bin/python3"]
OURS = [ROOT / "scripts/python"]


def ctf_trace(bench: Bench, repeats: int = REPEATS, event: str = "*") -> Path:
    path = bench.folder / f"python-{repeats}"
    if not path.exists():
        output([KESTRACE, "convert", bench.trace(repeats), "-e", event, "-o", path, "--format", "ctf"])
    return path


def compare(bench: Bench, name: str, trace: Path, theirs: list[object], ours: list[object]) -> None:
    """The peer runs once, since it takes up to a minute. Both must have read the same."""
    events = json.loads(output([KESTRACE, "info", "--json", trace]))["events"]
    results = []
    for command in [theirs, *[ours] * RUNS]:
        bench.forget_indexes()
        results.append(output([*command, trace]).split())
    if any(result[:-1] != results[0][:-1] for result in results):
        raise SystemExit(f"{name}: the results differ: {results}")
    peer, median = float(results[0][-1]), statistics.median(float(result[-1]) for result in results[1:])
    print(f"{name}, {events} events: {median:.3f} s against {peer:.1f} s, {peer / median:.1f} times", flush=True)


def python_table(bench: Bench) -> None:
    """A sched_switch table, against collecting its fields with bt2: from switches alone, then from all events"""
    for name, trace in ("switches", ctf_trace(bench, SWITCH_REPEATS, "sched_switch")), ("all", ctf_trace(bench)):
        compare(bench, f"table from {name}", trace, [*THEIRS, LOOPS, "bt2-table"], [*OURS, LOOPS, "kestrace-table"])


def python_events(bench: Bench) -> None:
    """The event loop reading every field, against bt2"""
    compare(bench, "event loop", ctf_trace(bench), [*THEIRS, LOOPS, "bt2-fields"], [*OURS, LOOPS, "kestrace-fields"])


def python_reader(bench: Bench) -> None:
    """kestrace.babeltrace, against Babeltrace 1.5: names and times, then every field"""
    for loop in "babeltrace-names", "babeltrace-fields":
        compare(
            bench, loop, ctf_trace(bench), [*THEIRS, LOOPS, loop], [*OURS, "-m", "kestrace.babeltrace", LOOPS, loop]
        )


BENCHMARKS = [python_table, python_events, python_reader]
