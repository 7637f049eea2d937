"""Whatever a recording lacks, every consumer of the timeline says the same, and says only what is true."""

from bisect import bisect_right
from collections import Counter, defaultdict
from functools import cache

import pytest
from exports import UNKNOWN_PID, chrome_entries, decode, imported, needs_protoc, slices
from partial import WAYS, BusyMachine, record
from viewer import viewing

every_way = pytest.mark.parametrize("way", WAYS)
seeds = pytest.mark.parametrize("seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 12))])
SLICES = "ts, end_ns, cpu, pid from slices where pid is not null"
STATES = "ts, end_ns, pid, state from task_states where state != 'unknown'"
INTERRUPTS = "ts, end_ns, cpu, kind from interrupts"


@cache
def simulate(seed, steps=2500):
    return BusyMachine(seed).run(steps)


def sql(kt, recording, query):
    return kt.csv_rows("sql", f"select {query}", *recording.paths)


def lasting(spans):
    return sorted(span for span in spans if span[0] < span[1])


def outside(spans, truth):
    """Those that no true span of the same owner and kind contains. True ones of one owner and kind are apart."""
    by_key = defaultdict(list)
    for start, end, *key in sorted(truth):
        by_key[tuple(key)].append((start, end))

    def is_inside(start, end, *key):
        at = bisect_right(by_key[key], (start, 2**63))
        return at and end <= by_key[key][at - 1][1]

    return [span for span in lasting(spans) if not is_inside(*span)]


def sums(spans, key):
    totals = Counter()
    for span in spans:
        totals[span[key]] += span[1] - span[0]
    return +totals


def totals(rows, key, value):
    return sums([(0, row[value] or 0, row[key]) for row in rows], 2)


def export(kt, recording, name, *options):
    kt.run("convert", *recording.paths, *options, "-o", kt.folder / name, "--force")
    return (kt.folder / name).read_bytes()


@seeds
@every_way
def test_the_spans_are_true(kt, way, seed):
    machine = simulate(seed)
    recording = record(kt, machine, way)
    delays = sql(kt, recording, "ts, end_ns, pid, kind from delays")
    found_slices, states, interrupts = (sql(kt, recording, query) for query in (SLICES, STATES, INTERRUPTS))
    true_interrupts = {(*one[:3], "hard") for one in machine.interrupts} | {
        (*one[:3], "soft") for one in machine.softirqs
    }
    assert not set(delays) - set(machine.delays)
    assert not outside(found_slices, machine.slices)
    assert not outside(states, machine.states)
    assert not set(interrupts) - true_interrupts
    assert len(set(interrupts)) == len(interrupts) > 20
    if recording.is_complete:
        assert (delays, set(interrupts)) == (machine.delays, true_interrupts)
        assert set(found_slices) >= {one for one in machine.slices[:-3]}
    elif recording.has_gaps or way in ("overrun", "cut"):
        assert len(delays) > len(machine.delays) / 4


@seeds
@every_way
def test_the_reports_agree_and_the_truth_lies_within_their_bounds(kt, way, seed):
    machine = simulate(seed)
    recording = record(kt, machine, way)
    latency = kt.ask("latency", *recording.paths)
    delays = sql(kt, recording, "ts, end_ns, pid from delays")
    assert totals(latency["tasks"] + latency["preemptions"], "pid", "total_ns") == sums(delays, 2)
    for row in latency["inexact"]:
        own = [(start, end) for start, end, pid, _ in machine.waits if pid == row["pid"]]
        start, least = row["start_ns"], row["at_least_ns"]
        assert not least or any(min(end, machine.now) - max(begin, start) >= least for begin, end in own), row

    busy = [one for one in sql(kt, recording, SLICES) if one[3]]
    assert totals(kt.ask("top", *recording.paths)["tasks"], "pid", "runtime_ns") == sums(busy, 3)
    irq = kt.ask("irq", *recording.paths)["interrupts"]
    assert totals(irq, "kind", "total_ns") == sums(sql(kt, recording, INTERRUPTS), 3)

    for row in kt.ask("syscalls", *recording.paths, "--by-task", "--arch", "x86_64")["syscalls"]:
        lengths = [
            end - start
            for start, end, *key in machine.syscalls
            if key == [row["pid"], ["read", "write"].index(row["name"])]
        ]
        assert row["max_ns"] is None or (row["max_ns"] in lengths and row["total_ns"] <= sum(lengths)), row
    for command, table, truth in (("syscalls", "syscalls", machine.syscalls), ("funcs", "functions", machine.calls)):
        total = sum(row["total_ns"] or 0 for row in kt.ask(command, *recording.paths)[table])
        assert total == sum(sums(truth, 3).values()) or (
            not recording.is_complete and total < sum(sums(truth, 3).values())
        )


@seeds
@pytest.mark.parametrize("way", ["whole", "split", "instances", "losses", "split losses", "missing piece"])
def test_a_gate_passes_only_if_no_wait_was_longer(kt, way, seed):
    machine = simulate(seed)
    recording = record(kt, machine, way)
    for task in machine.tasks[:4]:
        longest = max(end - start for start, end, pid, _ in machine.waits if pid == task.pid)
        gate = "latency", *recording.paths, "--pid", task.pid, "--max"
        kt.run(*gate, f"{longest - 1}ns", status=4)
        kt.run(*gate, f"{longest}ns", status=0 if recording.is_complete else (0, 4))


@seeds
@every_way
def test_chrome_draws_the_same(kt, way, seed):
    machine = simulate(seed)
    recording = record(kt, machine, way)
    entries = chrome_entries(export(kt, recording, "out.json"))
    drawn = defaultdict(list)
    for (process, thread), track in slices(entries).items():
        number = int(thread.replace("-", " ").split()[-1]) if process[0].isupper() else None
        drawn[process] += [(start, end, number, name) for name, start, end in track]
    assert lasting(one[:3] for one in drawn["Scheduling"]) == lasting(
        one[:3] for one in sql(kt, recording, SLICES) if one[3]
    )
    assert lasting(drawn["Thread states"]) == lasting(sql(kt, recording, STATES))
    interrupts = {one[:3] for one in drawn["Interrupts"] + drawn["Softirqs"]}
    assert interrupts >= {one[:3] for one in sql(kt, recording, INTERRUPTS)}
    assert not outside(interrupts & {one[:3] for one in drawn["Interrupts"]}, [one[:3] for one in machine.interrupts])

    whole = [one for one in entries if one["ph"] == "X" and "(end)" not in one.get("args", {})]
    spans = {(int(one["ts"] * 1000), int((one["ts"] + one["dur"]) * 1000), one["name"]) for one in whole}
    for truth in (machine.calls, machine.markers):
        true, names = {(start, end, name) for start, end, _, name in truth}, {one[3] for one in truth}
        found = {one for one in spans if one[2] in names}
        assert found == true if recording.is_complete else found <= true


@needs_protoc
@every_way
def test_perfetto_draws_the_same(kt, way):
    machine = simulate(0)
    recording = record(kt, machine, way)
    drawn = imported(decode(export(kt, recording, "out.pftrace")))
    # The event that makes an empty slice known to the importer comes a nanosecond early.
    ran = [one for one in drawn if isinstance(one[3], int) and one[3] < UNKNOWN_PID and one[1] - one[0] > 1]
    assert not outside(ran, machine.slices)
    assert not set(ran) - set(sql(kt, recording, SLICES))
    assert len(ran) > 100 or way.startswith(("cut by pid", "cut by filter"))
    interrupts = [(*one[:3], one[3][0]) for one in drawn if isinstance(one[3], tuple)]
    assert set(interrupts) >= set(sql(kt, recording, INTERRUPTS))
    assert not outside([one[:3] for one in interrupts if one[3] == "hard"], [one[:3] for one in machine.interrupts])


@pytest.mark.threaded
@pytest.mark.parametrize("way", ["whole", "split", "instances", "losses", "noted mask", "filter"])
def test_any_number_of_threads_gives_the_same(kt, way):
    """From four threads on, windows take shortcuts. The first run has no index, and the later ones have."""
    recording = record(kt, simulate(2, 25000), way)

    def ask_all(threads):
        commands = [["latency"], ["top"], ["irq"], ["syscalls", "--by-task"], ["funcs"]]
        answers = [kt.run(*command, *recording.paths, "--json", "-j", threads).out for command in commands]
        return answers + [export(kt, recording, name, "-j", threads) for name in ("out.json", "out.pftrace")]

    assert [one == other for one, other in zip(ask_all(6), ask_all(1), strict=True)] == [True] * 7


@every_way
def test_the_viewer_draws_the_same(kt, way):
    machine = simulate(1)
    recording = record(kt, machine, way)
    busy = lasting(one for one in sql(kt, recording, SLICES) if one[3])
    with viewing(kt, *recording.paths, tile_events=300) as viewer:
        for start in range(viewer.status["start"], viewer.status["end"], (machine.now - viewer.status["start"]) // 9):
            for cpu in (0, 2):
                (rows,) = viewer.tracks([f"cpu:0:{cpu}"], start, start + 8000).values()
                drawn = lasting((*item[:2], cpu, item[5]) for row in rows[:1] for item in row if item[5] > 0)
                assert [one for one in drawn if one[1] > start] == [
                    one for one in busy if one[2] == cpu and one[0] <= start + 8000 and one[1] > start
                ]
