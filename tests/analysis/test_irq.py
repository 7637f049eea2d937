import re
from collections import defaultdict
from random import Random

import pytest
import zstandard
from analysed import (
    INT,
    IRQ_ENTRY,
    IRQ_EXIT,
    SOFT_ENTRY,
    SOFT_EXIT,
    TICK,
    WORD,
    check_figures,
    crosses,
    form,
    lose_events,
    switch,
)
from datfile import Event, Stamp, Trace

SOFTIRQS = {1: "TIMER", 3: "NET_RX", 9: "RCU"}


class Cpu:
    """Makes up interrupts, and knows the truth about each."""

    def __init__(self, random, number):
        self.random, self.number, self.now, self.events, self.truth = random, number, 1000, [], []
        for _ in range(60):
            random.choice([self.hard, self.soft])()

    def emit(self, kind, *values):
        self.now += self.random.randrange(1, 1 << self.random.randrange(1, 18))
        self.events.append(Event(self.now, kind, values, 7))
        return self.now

    def note(self, name, start, inside):
        self.truth.append({"cpu": self.number, "name": name, "ts": start, "end_ns": self.now})
        self.truth[-1]["self_ns"] = self.now - start - inside
        return self.now - start

    def hard(self):
        irq = self.random.randrange(3)
        start = self.emit(IRQ_ENTRY, irq, f"dev{irq}")
        self.emit(IRQ_EXIT, irq, 1)
        return self.note(f"dev{irq}", start, 0)

    def preemption(self):
        self.events.append(switch(start := self.now + 5, 7, 8))
        self.now = start
        self.hard()
        self.now += 9
        self.events.append(switch(self.now, 8, 7))
        return self.now - start

    def soft(self):
        vector = self.random.choice(sorted(SOFTIRQS))
        start = self.emit(SOFT_ENTRY, vector)
        inside = sum(self.random.choice([self.hard, self.preemption])() for _ in range(self.random.randrange(3)))
        self.emit(SOFT_EXIT, vector)
        self.note(SOFTIRQS[vector], start, inside)


def simulate(seed, losses):
    random = Random(seed)
    machine = [Cpu(random, number) for number in range(3)]
    cpus = {cpu.number: cpu.events for cpu in machine}
    cuts = lose_events(random, cpus, losses)
    truth = [one for cpu in machine for one in cpu.truth]
    whole = [one for one in truth if not crosses([c for c in cuts if c[0] == one["cpu"]], one["ts"], one["end_ns"])]
    return Trace(cpus), whole


def check(rows, truth):
    by_name = defaultdict(list)
    for one in truth:
        by_name[one["name"]].append(one)
    assert {row["name"] for row in rows if row["total_ns"]} == set(by_name)
    for row in rows:
        own = by_name[row["name"]]
        assert row["count"] - row["untimed"] == len(own)
        assert (row["self_ns"] or 0) == sum(one["self_ns"] for one in own)
        check_figures(row, [(one["ts"], one["end_ns"] - one["ts"]) for one in own])


@pytest.mark.parametrize("seed", range(8))
def test_simulated_interrupts_have_their_true_times(kt, seed):
    trace, truth = simulate(seed, losses=seed % 3)
    path = kt.save(trace)
    answer = kt.ask("irq", path)
    assert answer["left_out"]["gaps"] == seed % 3
    check(answer["interrupts"], truth)
    assert sum(cpu["hard_ns"] + cpu["soft_ns"] for cpu in answer["cpus"]) == sum(one["self_ns"] for one in truth)
    assert sum(row["untimed"] for row in answer["interrupts"]) == answer["left_out"]["across_gaps"]

    first, last = sorted(one["ts"] + 1 for one in Random(seed).sample(truth, 2))
    chosen = kt.ask("irq", path, "--cpu", "0,2", "--from", f"{first}ns", "--to", f"{last}ns")
    check(chosen["interrupts"], [one for one in truth if one["cpu"] != 1 and first <= one["ts"] < last])

    query = (
        f"SELECT cpu, name, ts, end_ns, self_ns FROM interrupts WHERE end_ns >= {first} AND ts < {last} ORDER BY 1, 3"
    )
    touching = [one for one in truth if one["end_ns"] >= first and one["ts"] < last]
    assert kt.ask("sql", query, path)["rows"] == sorted(touching, key=lambda one: (one["cpu"], one["ts"]))


@pytest.fixture
def two_devices(kt):
    events = [
        Event(100, SOFT_ENTRY, (3,)),
        Event(110, IRQ_ENTRY, (5, "eth0")),
        Event(130, IRQ_EXIT, (5, 0)),
        Event(130, IRQ_ENTRY, (5, "disk")),
        Event(170, IRQ_EXIT, (5, 1)),
        Event(200, SOFT_EXIT, (3,)),
    ]
    return kt.save(Trace({0: events}))


@pytest.mark.parametrize(
    ("selection", "expected"),
    [
        ([], {"NET_RX": 40, "disk": 40, "eth0": 20}),
        (["-e", "softirq_entry"], {"NET_RX": 40}),
        (["-v", "-e", "softirq_entry"], {"disk": 40, "eth0": 20}),
        (["-F", 'irq_handler_entry: name == "eth0"'], {"eth0": 20}),
        (["-F", "irq_handler_exit: ret == 1"], {"disk": 40}),
        (["-v", "-F", "irq_handler_exit: ret == 1"], {"NET_RX": 40, "eth0": 20}),
        (["--limit", "2"], {"NET_RX": 40, "eth0": 20}),
        (["--tail", "3"], {"disk": 40}),
        (["--pid", "99"], {}),
        (["--from", "1"], {}),
    ],
)
def test_selection_chooses_the_subject_and_hides_no_evidence(kt, two_devices, selection, expected):
    assert {row["name"]: row["self_ns"] for row in kt.ask("irq", two_devices, *selection)["interrupts"]} == expected


def test_unhandled_interrupts_nmis_and_missing_exits(kt, two_devices):
    assert [row["name"] for row in kt.ask("irq", two_devices)["interrupts"] if row["unhandled"]] == ["eth0"]
    nmi = form("nmi_handler", delta_ns=WORD, handled=INT)
    events = [Event(100, SOFT_ENTRY, (1,)), Event(150, nmi, (30, 1)), Event(200, SOFT_EXIT, (1,))]
    events += [Event(300 + i, IRQ_ENTRY, (i % 20, "x")) for i in range(100)]
    answer = kt.ask("irq", Trace({0: events}))
    assert [(row["name"], row["self_ns"]) for row in answer["interrupts"][:2]] == [("TIMER", 70), ("NMI", 30)]
    assert sum(row["count"] for row in answer["interrupts"]) == 102
    assert answer["left_out"] == {"across_gaps": 0, "without_end": 100, "without_start": 0, "gaps": 0}


def test_nothing_is_timed_across_a_step_back(kt):
    events = [Event(5000, SOFT_ENTRY, (1,)), Stamp(100), Event(100, SOFT_EXIT, (1,))]
    assert kt.ask("irq", Trace({0: events}))["left_out"]["across_gaps"] == 1


def test_says_what_to_record(kt):
    trace = Trace({0: [Event(1, TICK, (1,))]}, formats=[IRQ_ENTRY])
    for selection in ([], ["--cpu", "0"]):
        assert "record them with -e irq" in kt.run("irq", trace, *selection, status=1).err


@pytest.mark.threaded
def test_the_same_on_any_number_of_threads(kt, sample):
    assert len({kt.run("irq", sample, "--histogram", "--by-cpu", "-j", n).out for n in (1, 4, 1)}) == 1


def test_agrees_with_the_kernels_text(kt, corpus):
    folder = corpus / "lab/x86-6.12-hog"
    line = re.compile(r"\[(\d+)\].* (\d+)\.(\d+): (\w+)_(entry|exit): (?:irq|vec|vector)=(\d+)")
    with zstandard.open(folder / "kernel.txt.zst", "rt") as text:
        found = [match.groups() for match in map(line.search, text) if match]
    started, totals = {}, defaultdict(list)
    for cpu, seconds, micros, event, edge, number in found:
        time = int(seconds + micros) * 1000
        if edge == "entry":
            started[cpu, event, number] = time
        else:
            totals[event == "softirq", int(number)].append(time - started.pop((cpu, event, number)))
    for name, slack in (("kernel.txt.zst", 0), ("trace.dat", 1000)):
        rows = kt.ask("irq", folder / name)["interrupts"]
        assert len(rows) == len(totals)
        for row in rows:
            values = totals[row["kind"] == "soft", row["number"]]
            assert row["count"] == len(values)
            assert abs(row["max_ns"] - max(values)) <= slack
            assert abs(row["total_ns"] - sum(values)) <= slack * len(values)
