"""Against another build of Kestrace, which $KESTRACE_BASELINE names."""

import os
from collections.abc import Callable
from statistics import geometric_mean

from bench_ctf import as_ctf
from bench_text import GRAPH_LINES, graph_text, stretched_text
from harness import BASE, KESTRACE, Bench, Command

# 1.75 million events. Chrome's JSON takes some 200 bytes for each.
REPEATS = 20


def against_baseline(bench: Bench, make_jobs: Callable[[Bench], dict[str, Command]]) -> None:
    baseline, gains = os.environ.get("KESTRACE_BASELINE"), []
    if not baseline:
        print("set KESTRACE_BASELINE to another build's program to compare with it")
        return
    for name, arguments in make_jobs(bench).items():
        ours, theirs = bench.unindexed([KESTRACE, *arguments], [baseline, *arguments])
        gains.append(theirs / ours)
        print(f"{name}: {ours:.3f} s against {theirs:.3f} s, {gains[-1]:.2f} times", flush=True)
    print(f"the geometric mean of these: {geometric_mean(gains):.2f} times", flush=True)


def make_slow_jobs(bench: Bench) -> dict[str, Command]:
    text, graph, dat = stretched_text(bench, REPEATS), graph_text(bench, GRAPH_LINES), bench.trace(REPEATS)
    jobs: dict[str, Command] = {
        f"{name} to {target}": ["convert", path, "-o", bench.result, "--format", target]
        for name, path, targets in (("text", text, "chrome perfetto ctf"), ("trace.dat", dat, "perfetto dat"))
        for target in targets.split()
    }
    jobs |= {
        "text to JSON lines": ["report", "--style", "json", text],
        "CTF to CSV": ["report", "--style", "csv", as_ctf(bench, REPEATS)],
        "sql, grouping all events": ["sql", "SELECT event, count(*) FROM events GROUP BY event", dat],
        "report on a graph": ["report", graph],
        "funcs on a graph": ["funcs", graph],
        "latency on text": ["latency", text],
        "top on text": ["top", text],
        "a filter on text": ["report", text, "-F", "sched_switch: next_pid == 247"],
    }
    return jobs


def make_fast_jobs(bench: Bench) -> dict[str, Command]:
    jobs: dict[str, Command] = {
        f"{command}, {form}": [command, path]
        for command in ("report", "latency", "top", "irq", "syscalls")
        for form, path in bench.both_forms()
    }
    jobs["funcs"] = ["funcs", bench.trace(400, True, BASE.with_name("graph.dat"))]
    return jobs


def slow_jobs(bench: Bench) -> None:
    """conversions, questions on text and SQL, against the program in $KESTRACE_BASELINE"""
    against_baseline(bench, make_slow_jobs)


def fast_jobs(bench: Bench) -> None:
    """the report and the analyses of a trace.dat, against the program in $KESTRACE_BASELINE"""
    against_baseline(bench, make_fast_jobs)


BENCHMARKS = [slow_jobs, fast_jobs]
