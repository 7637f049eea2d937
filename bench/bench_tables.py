"""irq, syscalls, hist and sql."""

from harness import BASE_EVENTS, Bench

PAIRS = ["--start", "sched_waking", "--end", "sched_switch", "--key", "pid=next_pid", "--by", "comm"]
JOIN = """SELECT max((SELECT min(ts) FROM sched_switch s WHERE s.next_pid = w.field_pid AND s.ts >= w.ts) - w.ts)
          FROM sched_waking w"""


def analyses(bench: Bench) -> None:
    """irq, syscalls and hist, against trace-cmd's profile, which times the same pairs all at once"""
    path = bench.trace(10)
    ours = [(f", {words[0]}", [*words, path], False) for words in (["irq"], ["syscalls"], ["hist", *PAIRS])]
    bench.compare("analyses", ["trace-cmd", "report", "--profile", path], *ours)


def analyses_memory(bench: Bench) -> None:
    """peak resident memory of irq, syscalls, hist and a join in SQL, at two sizes"""
    for words in (["irq"], ["syscalls", "--by-task"], ["hist", *PAIRS], ["sql", JOIN]):
        for repeats in (30, 300):
            print(
                f"{words[0]}, {repeats * BASE_EVENTS} events: {bench.footprint(*words, bench.trace(repeats))}",
                flush=True,
            )


BENCHMARKS = [analyses, analyses_memory]
