"""irq, syscalls, hist and sql."""

from harness import BASE_EVENTS, KESTRACE, Bench, newest

PAIRS = ["--start", "sched_waking", "--end", "sched_switch", "--key", "pid=next_pid", "--by", "comm"]
JOIN = """SELECT max((SELECT min(ts) FROM sched_switch s WHERE s.next_pid = w.field_pid AND s.ts >= w.ts) - w.ts)
          FROM sched_waking w"""


def analyses(bench: Bench) -> None:
    """irq, syscalls and hist, against trace-cmd's profile, which times the same pairs all at once"""
    path = bench.trace(10)
    ours = [(f", {words[0]}", [*words, path], False) for words in (["irq"], ["syscalls"], ["hist", *PAIRS])]
    bench.compare("analyses", [*newest("trace-cmd"), "report", "--profile", path], *ours)


def sql_groups(bench: Bench) -> None:
    """sql grouping all events, against SQLite's own sort of them, which a + before the column brings back"""
    path = bench.trace(20)
    for key, sums in ("event", "count(*)"), ("comm", "count(*)"), ("cpu, event", "count(*), min(ts), max(ts)"):
        query = f"SELECT {key}, {sums} FROM events GROUP BY "
        ours, sorting = bench.unindexed(*([KESTRACE, "sql", query + plus + key, path] for plus in ("", "+")))
        rate = 20 * BASE_EVENTS / ours / 1e6
        print(f"sql, by {key}: {rate:.1f} M events/s, {ours:.3f} s against {sorting:.3f} s, {sorting / ours:.1f} times")


def analyses_memory(bench: Bench) -> None:
    """peak resident memory of irq, syscalls, hist and a join in SQL, at two sizes"""
    for words in (["irq"], ["syscalls", "--by-task"], ["hist", *PAIRS], ["sql", JOIN]):
        for repeats in (30, 300):
            print(
                f"{words[0]}, {repeats * BASE_EVENTS} events: {bench.footprint(*words, bench.trace(repeats))}",
                flush=True,
            )


BENCHMARKS = [analyses, sql_groups, analyses_memory]
