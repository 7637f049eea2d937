"""The recorder beside `trace-cmd record` and a copy of trace_pipe, in a QEMU guest. Only the ratios mean much."""

import os
import shutil
import statistics
import subprocess

from harness import KESTRACE, ROOT, Bench

# A round takes over half a minute.
RUNS = 3


def rows_from_guest(bench: Bench, script: str) -> list[list[str]]:
    folder = bench.folder / "guest"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    shutil.copy(KESTRACE, folder)
    guest = [
        ROOT / "scripts/guest",
        "-k",
        "6.12",
        ROOT / "bench/record.sh",
        script,
        os.environ.get("KESTRACE_RUNS", RUNS),
    ]
    subprocess.run([str(word) for word in guest], cwd=folder, stdout=subprocess.DEVNULL, check=True)
    return [line.split() for line in (folder / "results").read_text().splitlines()]


def record(bench: Bench) -> None:
    """the recorder's CPU time and losses, against trace-cmd and trace_pipe, in a guest"""
    rows = rows_from_guest(bench, "peers")

    def seconds(name: str) -> float:
        return statistics.median(float(row[1]) + float(row[2]) for row in rows if row[0] == name)

    def count(name: str) -> float:
        return statistics.median(int(row[3]) for row in rows if row[0] == name)

    ours = seconds("kestrace")
    print(f"record, {count('recorded'):.0f} events: {ours:.2f} s of CPU, {count('kestrace'):.0f} lost")
    for peer in ("trace-cmd", "trace_pipe"):
        print(
            f"  {peer}: {seconds(peer):.2f} s, {seconds(peer) / ours:.1f} times ours, {count(peer):.0f} lost",
            flush=True,
        )
    print(
        f"  with a 64 KiB buffer: {count('kestrace-tight'):.0f} lost, against trace-cmd's {count('trace-cmd-tight'):.0f}"
    )


def presets(bench: Bench) -> None:
    """how much each preset slows down tasks that do nothing but switch or make system calls, in a guest"""
    rows = rows_from_guest(bench, "presets")

    def median(preset: str, column: int) -> float:
        return statistics.median(float(row[column]) for row in rows if row[0] == preset)

    for preset in ("--preset=sched", "--preset=latency", "--preset=stall", "--user-stacks"):
        switching, calling, computing = (median(preset, at) / median("none", at) for at in (1, 2, 3))
        print(
            f"{preset}: switching takes {switching:.2f} times as long, system calls {calling:.2f}, "
            f"computing {computing:.2f}; {median(preset, 4):.0f} events, {median(preset, 5):.0f} lost, "
            f"{median(preset, 6) / median(preset, 4):.1f} bytes each; {median(preset, 7):.0f} user stacks lost",
            flush=True,
        )


BENCHMARKS = [record, presets]
