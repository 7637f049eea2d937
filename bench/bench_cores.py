"""What more cores gain, and the busiest thread's share of the CPU time, which bounds that on any machine."""

import os
import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from bench_ctf import as_ctf
from bench_text import stretched_text
from bench_tracedat import FILTER
from bench_viewer import Viewer
from harness import BASE, KESTRACE, Bench, Command

THREADS = 16
# Each makes some 35 million events.
MIXED_REPEATS, GRAPH_REPEATS = 400, 3650


def note_times(pid: int, times: dict[str, int]) -> None:
    for task in Path(f"/proc/{pid}/task").iterdir():
        with suppress(OSError, IndexError):
            times[task.name] = int((task / "schedstat").read_text().split()[0])


def watch(pid: int, is_done: Callable[[], object]) -> str:
    """A thread's time goes when it ends, so all are read every few milliseconds."""
    times: dict[str, int] = {}
    while not is_done():
        note_times(pid, times)
        time.sleep(0.004)
    note_times(pid, times)
    total = sum(times.values())
    return f"the busiest thread has {max(times.values()) / total:.1%} of {total / 1e9:.2f} s"


def spread(arguments: Command) -> str:
    command = [str(word) for word in (KESTRACE, *arguments, "-j", THREADS)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        result = watch(process.pid, lambda: os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT))
    if process.returncode:
        raise SystemExit(f"{command} failed")
    return result


def spread_in_viewer(trace: Path) -> str:
    command = [str(word) for word in (KESTRACE, "view", "--no-browser", "--port", 0, "-j", THREADS, trace)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        assert process.stdout
        with ThreadPoolExecutor(1) as waiter:
            ready = waiter.submit(Viewer, process.stdout.readline().strip(), process.pid)
            result = watch(process.pid, ready.done)
        process.terminate()
    ready.result()
    return result


def cores(bench: Bench) -> None:
    """the busiest thread's share of the CPU time with -j 16, on 35 million events with no index"""
    mixed, graph = bench.trace(MIXED_REPEATS), bench.trace(GRAPH_REPEATS, base=BASE.with_name("graph.dat"))
    result = bench.folder / "converted"
    jobs: dict[str, Command] = {name: [name, mixed] for name in ("report", "latency", "top", "irq", "syscalls")}
    jobs["funcs"] = ["funcs", graph]
    for target in ("dat", "perfetto"):
        jobs[f"convert to {target}"] = ["convert", mixed, "-o", result, "--format", target, "--force"]
    for name, arguments in jobs.items():
        bench.forget_indexes()
        print(f"{name}: {spread(arguments)}", flush=True)
    result.unlink()
    bench.forget_indexes()
    print(f"the viewer's first pass: {spread_in_viewer(mixed)}", flush=True)


def scaling(bench: Bench) -> None:
    """how many times as fast 2, 4, 8 and more threads are as one, up to this machine's cores, with no index"""
    counts = [2**power for power in range(len(os.sched_getaffinity(0)).bit_length())]
    mixed, smaller = bench.trace(MIXED_REPEATS), MIXED_REPEATS // 4
    jobs: dict[str, Command] = {name: [name, mixed] for name in ("report", "index", "latency", "top", "syscalls")}
    jobs["a filter"] = ["report", mixed, "-F", FILTER]
    jobs["funcs"] = ["funcs", bench.trace(GRAPH_REPEATS, base=BASE.with_name("graph.dat"))]
    jobs["triage"] = ["triage", bench.trace(smaller)]
    for target in ("dat", "perfetto", "ctf"):
        jobs[f"convert to {target}"] = ["convert", bench.trace(smaller), "-o", bench.result, "--format", target]
    for name, path in (("text", stretched_text(bench, smaller)), ("CTF", as_ctf(bench, smaller))):
        jobs |= {f"{command} on {name}": [command, path] for command in ("report", "latency")}
    for name, arguments in jobs.items():
        one, *more = bench.unindexed(*([KESTRACE, *arguments, "-j", count] for count in counts))
        gains = "".join(f", {one / many:.1f} times on {count}" for count, many in zip(counts[1:], more, strict=True))
        print(f"{name}: {one:.3f} s on one thread{gains}", flush=True)


BENCHMARKS = [cores, scaling]
