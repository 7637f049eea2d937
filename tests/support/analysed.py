"""What the tests of irq, syscalls, funcs, hist and sql share: event formats, and the figures worked out plainly."""

from fractions import Fraction
from math import ceil, floor

from datfile import LONG, Event, Format, Loss

INT, NAME = ("int {}", 4, 1), ("char {}[16]", 16, 0)


def form(name, system="test", /, **fields):
    return Format(name, [(text.format(key), *rest) for key, (text, *rest) in fields.items()], '"x"', system)


WORD, ADDRESS, TIME = ("long {}", LONG, 1), ("unsigned long {}", LONG, 0), ("unsigned long long {}", 8, 0)
TEXT = ("__data_loc char[] {}", 4, 0)
SWITCH = form(
    "sched_switch",
    prev_comm=NAME,
    prev_pid=INT,
    prev_prio=INT,
    prev_state=WORD,
    next_comm=NAME,
    next_pid=INT,
    next_prio=INT,
)
IRQ_ENTRY, IRQ_EXIT = form("irq_handler_entry", irq=INT, name=TEXT), form("irq_handler_exit", irq=INT, ret=INT)
SOFT_ENTRY, SOFT_EXIT = form("softirq_entry", vec=INT), form("softirq_exit", vec=INT)
TICK = form("tick", n=INT)


def switch(time, old, new, state=0):
    return Event(time, SWITCH, (f"task{old}", old, 120, state, f"task{new}", new, 120), old)


def percentile(values, share):
    return sorted(values)[max(ceil(Fraction(share, 100) * len(values)), 1) - 1]


def figures(timed):
    """Of (start, duration) pairs."""
    values = [duration for _, duration in timed]
    if not values:
        return dict.fromkeys(("total_ns", "min_ns", "mean_ns", "p50_ns", "p90_ns", "p99_ns", "max_ns"))
    return {
        "total_ns": sum(values),
        "min_ns": min(values),
        "mean_ns": floor(Fraction(sum(values), len(values)) + Fraction(1, 2)),
        **{f"p{share}_ns": percentile(values, share) for share in (50, 90, 99)},
        "max_ns": max(values),
    }


def check_figures(row, timed):
    expected = figures(timed)
    assert {key: row[key] for key in expected} == expected, row
    assert not timed or (row["max_at_ns"], row["max_ns"]) in timed


def lose_events(random, cpus, count):
    """Cuts runs of events out. Returns, for each cut, its CPU and the times of the events on its two sides."""
    cuts = []
    for cpu in random.sample(sorted(cpus), count):
        records = cpus[cpu]
        first = random.randrange(1, len(records) - 8)
        end = first + random.randrange(1, 7)
        cuts.append((cpu, records[first - 1].time, records[end].time))
        records[first:end] = [Loss(random.choice([end - first, None]))]
    return cuts


def crosses(cuts, start, end):
    return any(start < before and end > after for _, after, before in cuts)
