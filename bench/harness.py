"""What the benchmarks share: warm page cache, output to /dev/null, taking turns, the median of five."""

import os
import shutil
import statistics
import subprocess
import time
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from stretch import stretch

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / os.environ.get("KESTRACE_BUILD", "build")
KESTRACE = BUILD / "kestrace"
BASE = ROOT / "bench/data/mixed.dat"
BASE_EVENTS = 87618
RUNS = 5

Command = Sequence[object]


def output(command: Command) -> str:
    return subprocess.run([str(word) for word in command], capture_output=True, text=True, check=True).stdout


@cache
def newest(program: str) -> Command:
    """A peer as Debian's unstable suite has it, which is faster than the installed one."""
    return [Path(output([ROOT / "scripts/newer", "root"]).strip()) / "run", program]


def seconds(command: Command) -> float:
    start = time.perf_counter()
    subprocess.run([str(word) for word in command], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


class Bench:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.cache = folder / "cache"
        # It goes with the cache before each run, so that none pays for replacing a file.
        self.result = self.cache / "result"
        os.environ["KESTRACE_CACHE"] = str(self.cache)

    def trace(self, repeats: int, plain: bool = False, base: Path = BASE) -> Path:
        """A recording stretched: version 7 with zstd, or if `plain`, version 6."""
        path = self.folder / f"{base.stem}-{repeats}{'' if plain else '-zstd'}.dat"
        if not path.exists():
            if plain:
                convert = ["trace-cmd", "convert", "--file-version", "6", "--compression", "none"]
                output([*convert, "-i", self.trace(repeats, base=base), "-o", path])
            else:
                stretch(base, repeats, path)
            os.sync()
        return path

    def both_forms(self) -> Iterable[tuple[str, Path]]:
        return [("plain", self.trace(100, plain=True)), ("zstd", self.trace(100))]

    def workloads(self) -> Iterable[tuple[str, Path]]:
        """Both forms of the base trace, then other kinds of recording, uncompressed."""
        yield from self.both_forms()
        yield "all events", self.trace(20, True, BASE.with_name("events.dat"))
        yield "function_graph", self.trace(400, True, BASE.with_name("graph.dat"))

    def forget_indexes(self) -> None:
        shutil.rmtree(self.cache, ignore_errors=True)
        self.cache.mkdir(mode=0o700)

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

    def unindexed(self, *commands: Command) -> list[float]:
        """The median time of each command, with no index."""
        times: list[list[float]] = [[] for _ in commands]
        for _ in range(RUNS):
            for command, runs in zip(commands, times, strict=True):
                self.forget_indexes()
                runs.append(seconds(command))
        return [statistics.median(runs) for runs in times]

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
