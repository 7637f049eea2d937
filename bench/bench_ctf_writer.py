"""Writing CTF. Both sides write real files, into a folder that is removed between runs."""

import json
import shutil
import statistics

from harness import BASE_EVENTS, BUILD, KESTRACE, ROOT, RUNS, Bench, Command, output, seconds

REPEATS = 12
PYTHON_EVENTS = 1_000_000


def compare_writers(bench: Bench, name: str, events: int, peer: Command, ours: Command, peer_runs: int = RUNS) -> None:
    """Each command takes the folder as its last word."""
    folder = bench.folder / "written"
    times: tuple[list[float], list[float]] = ([], [])
    for run in range(RUNS):
        for command, runs in list(zip((peer, ours), times, strict=True))[run >= peer_runs :]:
            bench.forget_indexes()
            runs.append(seconds([*command, folder]))
            if not run and json.loads(output([KESTRACE, "info", "--json", folder]))["events"] != events:
                raise SystemExit(f"{command[0]} did not write {events} events")
            shutil.rmtree(folder)
    theirs, mine = (statistics.median(runs) for runs in times)
    rate = f"{events / mine / 1e6:.2f} million events a second"
    print(f"{name}: {mine:.3f} s against {theirs:.3f} s, {theirs / mine:.1f} times; {rate}", flush=True)


def to_ctf(bench: Bench) -> None:
    """trace.dat to CTF, against Babeltrace 1.5's C writer"""

    for form, plain in (("plain", True), ("zstd", False)):
        path = bench.trace(REPEATS, plain)
        ours = [KESTRACE, "convert", path, "--format", "ctf", "-o"]
        compare_writers(bench, f"to CTF, {form}", REPEATS * BASE_EVENTS, [BUILD / "babeltrace-writer", path], ours)


def python_writer(bench: Bench) -> None:
    """a script on kestrace.babeltrace's CTFWriter, against the same on Babeltrace 1.5's, which runs once"""
    python = ["env", f"PYTHONPATH={BUILD / 'python'}", "/usr/bin/python3", ROOT / "bench/write_events.py"]
    peer, ours = ([*python, module, PYTHON_EVENTS] for module in ("babeltrace", "kestrace.babeltrace"))
    compare_writers(bench, "Python writer", PYTHON_EVENTS, peer, ours, peer_runs=1)


BENCHMARKS = [to_ctf, python_writer]
