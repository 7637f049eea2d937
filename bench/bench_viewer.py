"""The viewer's server."""

import json
import os
import random
import re
import statistics
import subprocess
import time
import urllib.request
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from harness import BASE_EVENTS, BUILD, KESTRACE, RUNS, Bench, seconds

PIXELS = 1500
MOVES = 300
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Viewer:
    """Asks what the page asks."""

    def __init__(self, address: str, pid: int) -> None:
        self.address, self.pid = address, pid
        while not (status := json.loads(self.get("status?wait=1")))["ready"]:
            if status["error"]:
                raise SystemExit(status["error"])
        self.status: dict[str, Any] = status

    def get(self, request: str) -> bytes:
        with OPENER.open(f"{self.address}api/{request}") as response:
            return bytes(response.read())

    def draw(self, start: int, length: int) -> None:
        cell = 1 << max(0, (2 * length // PIXELS).bit_length() - 1)
        ids = ",".join(track["id"] for track in self.status["tracks"] if track["kind"] != "events")
        self.get(f"tracks?from={start - length // 8}&to={start + length + length // 8}&cell={cell}&ids={ids}")

    def draw_first_picture(self) -> None:
        for request in ("catalogue", "overview", "delays", f"events?at={self.status['start']}&count=120"):
            self.get(request)
        self.draw(self.status["start"], self.status["end"] - self.status["start"])

    def move(self, rng: random.Random) -> float:
        """To any place, at any zoom from a microsecond to the whole trace."""
        whole = self.status["end"] - self.status["start"]
        length = int(1000 * (whole / 1000) ** rng.random())
        start = time.perf_counter()
        self.draw(self.status["start"] + rng.randrange(whole - length + 1), length)
        return time.perf_counter() - start

    def peak_mib(self) -> int:
        return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{self.pid}/status").read_text())[0]) // 1024


@contextmanager
def viewing(trace: Path, program: Path = KESTRACE) -> Iterator[Viewer]:
    command = [str(program), "view", "--no-browser", "--port", "0", str(trace)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            yield Viewer(server.stdout.readline().strip(), server.pid)
        finally:
            server.terminate()


def viewer_start(bench: Bench) -> None:
    """from the command to all the data of the first picture, against KernelShark's load"""
    for form, path in bench.both_forms():
        theirs, ours = [], []
        for _ in range(RUNS):
            theirs.append(seconds([BUILD / "kshark-load", path]))
            bench.forget_indexes()
            start = time.perf_counter()
            with viewing(path) as viewer:
                viewer.draw_first_picture()
                ours.append(time.perf_counter() - start)
        peer, own = statistics.median(theirs), statistics.median(ours)
        print(f"viewer start, {form}: {own:.3f} s against {peer:.3f} s, {peer / own:.1f} times", flush=True)


def viewer_moves(bench: Bench) -> None:
    """random pans and zooms at nine million events; also with the program in $KESTRACE_BASELINE, if that is set"""
    programs = [KESTRACE, *map(Path, filter(None, [os.environ.get("KESTRACE_BASELINE")]))]
    with ExitStack() as stack:
        viewers = [stack.enter_context(viewing(bench.trace(100), program)) for program in programs]
        times = [[viewer.move(random.Random(seed)) for viewer in viewers] for seed in range(MOVES)]
    for program, column in zip(programs, zip(*times, strict=True), strict=True):
        median, high = statistics.median(column), statistics.quantiles(column, n=20)[-1]
        print(
            f"viewer moves, {program}: median {1000 * median:.1f} ms, 95th percentile {1000 * high:.1f} ms", flush=True
        )


def viewer_billion(bench: Bench) -> None:
    """random pans and zooms at a billion events, against ten million; needs 9 GB of disk"""
    paths = [bench.trace(-(-events // BASE_EVENTS)) for events in (10**7, 10**9)]
    bench.forget_indexes()
    start = time.perf_counter()
    with viewing(paths[0]) as few, viewing(paths[1]) as many:
        size = sum(path.stat().st_size for path in bench.cache.iterdir()) >> 20
        print(f"viewer, billion: both ready in {time.perf_counter() - start:.0f} s, with {size} MiB in the cache")
        rng = random.Random(1)
        times = [[viewer.move(rng) for viewer in (few, many)] for _ in range(MOVES)]
        small, large = (statistics.quantiles(column, n=20)[-1] for column in zip(*times, strict=True))
        print(
            f"viewer, billion: 95th percentile {1000 * large:.1f} ms against {1000 * small:.1f} ms, {large / small:.2f} times as long"
        )
        print(f"viewer, billion: {many.peak_mib()} MiB against {few.peak_mib()} MiB", flush=True)
    paths[1].unlink()


BENCHMARKS = [viewer_start, viewer_moves, viewer_billion]
