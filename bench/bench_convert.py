"""Conversion: its memory must not grow with the trace."""

import shutil

from harness import BASE_EVENTS, Bench

# Chrome's JSON takes some 200 bytes an event, which bounds the larger size.
REPEATS = (5, 50)


def convert_memory(bench: Bench) -> None:
    """peak resident memory of convert to each format, at two sizes"""
    folder = bench.folder / "converted"
    for target in ("dat", "ctf", "ctf2", "perfetto", "chrome"):
        for repeats in REPEATS:
            folder.mkdir(exist_ok=True)
            footprint = bench.footprint("convert", bench.trace(repeats), "-o", folder / "out", "--format", target)
            shutil.rmtree(folder)
            print(f"convert to {target}, {repeats * BASE_EVENTS} events: {footprint}", flush=True)


BENCHMARKS = [convert_memory]
