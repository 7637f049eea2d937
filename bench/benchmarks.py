"""Measures Kestrace beside its peers: warm page cache, output to /dev/null, taking turns, the median of five."""

import argparse
import json
import os
import random
import re
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from stretch import stretch

ROOT = Path(__file__).resolve().parent.parent
KESTRACE = ROOT / "build/kestrace"
BASE = ROOT / "bench/data/mixed.dat"
BASE_EVENTS = 87618
FILTER = "sched_switch: prev_state == 2 && next_pid != 0"
RUNS = 5

Command = Sequence[object]


def output(command: Command) -> str:
    return subprocess.run([str(word) for word in command], capture_output=True, text=True, check=True).stdout


def seconds(command: Command) -> float:
    start = time.perf_counter()
    subprocess.run([str(word) for word in command], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


class Bench:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.cache = folder / "cache"
        os.environ["KESTRACE_CACHE"] = str(self.cache)

    def trace(self, repeats: int, plain: bool = False) -> Path:
        """The base trace stretched: version 7 with zstd, or if `plain`, version 6."""
        path = self.folder / f"{repeats}{'' if plain else '-zstd'}.dat"
        if not path.exists():
            if plain:
                convert = ["trace-cmd", "convert", "--file-version", "6", "--compression", "none"]
                output([*convert, "-i", self.trace(repeats), "-o", path])
            else:
                stretch(BASE, repeats, path)
            os.sync()
        return path

    def both_forms(self) -> Iterable[tuple[str, Path]]:
        return [("plain", self.trace(100, plain=True)), ("zstd", self.trace(100))]

    def forget_indexes(self) -> None:
        shutil.rmtree(self.cache, ignore_errors=True)

    def compare(self, name: str, peer: Command, *ours: tuple[str, Command, bool]) -> None:
        """Each of ours is a label, arguments, and whether it may use the index that the one before it left."""
        self.forget_indexes()
        seconds([KESTRACE, *ours[0][1]])
        times: list[list[float]] = [[] for _ in range(1 + len(ours))]
        for _ in range(RUNS):
            times[0].append(seconds(peer))
            for (_label, arguments, indexed), runs in zip(ours, times[1:], strict=True):
                if not indexed:
                    self.forget_indexes()
                runs.append(seconds([KESTRACE, *arguments]))
        theirs, *medians = (statistics.median(runs) for runs in times)
        for (label, _, _), median in zip(ours, medians, strict=True):
            print(f"{name}{label}: {median:.3f} s against {theirs:.3f} s, {theirs / median:.1f} times", flush=True)

    def footprint(self, *arguments: object) -> str:
        """Of one run with no index."""
        self.forget_indexes()
        result = self.folder / "time"
        elapsed = seconds(["/usr/bin/time", "-o", result, "-f", "%M", KESTRACE, *arguments])
        return f"{int(result.read_text()) / 1024:.0f} MiB, {elapsed:.1f} s"

    def index_share(self, events: int) -> str:
        plain = self.trace(100, plain=True).stat().st_size * events / (100 * BASE_EVENTS)
        size = sum(path.stat().st_size for path in self.cache.iterdir())
        return f"{size} bytes, {100 * size / plain:.3f}% of the uncompressed data"


def report(bench: Bench) -> None:
    """the full report, against trace-cmd"""
    for form, path in bench.both_forms():
        ours = ["report", path]
        variants = [(", no index", ours, False), (", indexed", ours, True), (", indexed, -j 1", [*ours, "-j1"], True)]
        bench.compare(f"report, {form}", ["trace-cmd", "report", path], *variants)


def small(bench: Bench) -> None:
    """the report of a small file, against trace-cmd"""
    for name, path in [("1 event", None), ("the sample", ROOT / "samples/hog.dat")]:
        if not path:
            output(["trace-cmd", "split", "-e", "1", "-i", BASE, "-o", bench.folder / "first"])
        trace = path or next(bench.folder.glob("first*"))
        bench.compare(f"small, {name}", ["trace-cmd", "report", trace], ("", ["report", trace], False))


def memory(bench: Bench) -> None:
    """peak resident memory of the full report, at two sizes"""
    for repeats in (100, 1000):
        for plain in (True, False):
            used = bench.footprint("report", bench.trace(repeats, plain))
            print(f"memory, {repeats * BASE_EVENTS} events, {'plain' if plain else 'zstd'}: {used}", flush=True)
    bench.trace(1000, plain=True).unlink()


def filtering(bench: Bench) -> None:
    """a filter, against trace-cmd"""
    for form, path in bench.both_forms():
        ours = ["report", "-F", FILTER, path]
        if output([KESTRACE, *ours]) != output(["trace-cmd", *ours]):
            raise SystemExit("the two tools select different events")
        variants = [
            (", --no-cache", [*ours, "--no-cache"], False),
            (", no index", ours, False),
            (", indexed", ours, True),
        ]
        bench.compare(f"filter, {form}", ["trace-cmd", *ours], *variants)


def index(bench: Bench) -> None:
    """building the index, against KernelShark's load"""
    for form, path in bench.both_forms():
        bench.compare(f"index, {form}", [ROOT / "build/kshark-load", path], ("", ["index", path], False))
        print(f"index, {form}: {bench.index_share(100 * BASE_EVENTS)}", flush=True)


def floor(bench: Bench) -> None:
    """what one core needs just to read and walk the pages, in several ways"""
    path = bench.trace(100, plain=True)
    first = min(
        map(int, re.findall(r"(\d+)\s+\d+\s+\[offset, size", output(["trace-cmd", "dump", "--flyrecord", path])))
    )
    runs = [
        [line.split("\t") for line in output([ROOT / "build/floor", path, first]).splitlines()] for _ in range(RUNS)
    ]
    for ways in zip(*runs, strict=True):
        print(f"floor, {ways[0][0]}: {statistics.median(float(way[1]) for way in ways):.3f} s", flush=True)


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


def main() -> None:
    benchmarks = {one.__name__: one for one in (report, small, memory, filtering, index, floor, billion)}
    listing = "\n".join(f"  {name:10} {one.__doc__}" for name, one in benchmarks.items())
    parser = argparse.ArgumentParser("bench/run", None, __doc__, listing, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help="the default is all but billion")
    names = parser.parse_args().names or [name for name in benchmarks if name != "billion"]
    if unknown := set(names) - set(benchmarks):
        parser.error(f"no benchmark {unknown.pop()!r}")
    with tempfile.TemporaryDirectory(dir=ROOT / "build") as folder:
        for name in names:
            benchmarks[name](Bench(Path(folder)))


if __name__ == "__main__":
    main()
