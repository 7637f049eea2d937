"""The scheduler's analyses."""

import json
from statistics import median

from harness import BASE_EVENTS, KESTRACE, ROOT, RUNS, Bench, newest, output, seconds


def scheduler(bench: Bench) -> None:
    """latency and top, against trace-cmd report --profile"""
    for form, path in [("plain", bench.trace(50, plain=True)), ("zstd", bench.trace(50))]:
        variants = [
            (f", {command}, {'indexed' if indexed else 'no index'}", [command, path], indexed)
            for command in ("latency", "top")
            for indexed in (False, True)
        ]
        bench.compare(f"scheduler, {form}", [*newest("trace-cmd"), "report", "--profile", path], *variants)


def scheduler_scale(bench: Bench) -> None:
    """their memory at two sizes, and a window's replay from a checkpoint"""
    for repeats in (100, 1000):
        path = bench.trace(repeats)
        for command in ("top", "latency"):
            used = bench.footprint(command, path)
            tasks = len(json.loads(output([KESTRACE, command, path, "--json"]))["tasks"])
            print(f"{command}, {repeats * BASE_EVENTS} events, {tasks} tasks: {used}", flush=True)
    info = json.loads(output([KESTRACE, "info", path, "--json"]))
    middle = (info["first_ns"] + info["last_ns"]) // 2
    for command in ("latency", "top", "explain"):
        elapsed = seconds([KESTRACE, command, path, "--from", f"{middle}ns", "--to", f"{middle + 10**9}ns"])
        print(f"{command}, one second in the middle: {elapsed:.3f} s", flush=True)


def stalls(bench: Bench) -> None:
    """spans, waits and triage against latency, and their memory; explain of a span at two sizes"""
    recording = ROOT / "samples/stalls/pipeline.dat"
    for name, path in [("the mixed trace", bench.trace(50)), ("a stall recording", bench.trace(400, base=recording))]:
        commands = ["latency", "waits", "triage", *(["spans"] if "stall" in name else [])]
        base, *times = bench.unindexed(*([KESTRACE, command, path] for command in commands))
        for command, elapsed in zip(commands[1:], times, strict=True):
            used = bench.footprint(command, path)
            print(f"{command}, {name}: {elapsed:.3f} s, {elapsed / base:.1f} times latency's; {used}", flush=True)
    events = json.loads(output([KESTRACE, "info", recording, "--json"]))["events"]
    for size in (10**6, 10**8):
        question = [KESTRACE, "explain", bench.trace(size // events, base=recording), "--span", "request*"]
        output(question)
        print(f"explain, {size} events, indexed: {median(seconds(question) for _ in range(RUNS)):.4f} s", flush=True)


BENCHMARKS = [scheduler, scheduler_scale, stalls]
