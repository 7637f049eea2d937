"""latency, top and diff."""

import csv
import json

import pytest
import zstandard
from datfile import Trace
from events import ticks
from latency_script import wakeup_latencies
from schedule import MIGRATE, SECOND, Script, plain

A, B = ("a", 10, 120), ("b", 11, 49)


def waits(*lengths, task=A):
    """The task is woken every 10 ms, waits so many microseconds, and runs for 1 ms."""
    script = Script(None)
    for number, length in enumerate(lengths):
        start = 10 + 10000 * number
        script.wake(start, 0, task, 0).switch(start + length, 0, task).switch(start + length + 1000, 0, None)
    return script.switch(10000 * len(lengths), 0, None).trace()


def test_latencies_agree_with_an_independent_script(kt, root, sample):
    path = root / "tests/data/hog-kernel.txt.zst"
    with zstandard.open(path, "rt") as text:
        expected = wakeup_latencies(text.read())
    for trace, rounding in (path, 0), (sample, 1000):
        latency = kt.ask("latency", trace)
        tasks = {task["pid"]: task for task in latency["tasks"]}
        # The script also counts what began before the CPU's first event.
        missing = {pid: len(found) - tasks[pid]["count"] for pid, found in expected.items()}
        assert sum(missing.values()) == latency["left_out"]["no_record"] <= 2
        assert set(tasks) == set(expected)
        for pid, found in expected.items():
            lengths = [length for _, length in found[missing[pid] :]]
            assert abs(tasks[pid]["max_ns"] - max(lengths)) <= rounding
            assert abs(tasks[pid]["total_ns"] - sum(lengths)) <= rounding * len(lengths)
        assert tasks[187]["max_ns"] < 20 * 10**6
        assert [task["max_ns"] for task in latency["tasks"]] == sorted(
            (task["max_ns"] for task in tasks.values()), reverse=True
        )


def test_nothing_is_measured_across_the_gaps_of_an_overrun(kt, corpus):
    folder = corpus / "lab/x86-6.12-overrun"
    gaps = [event["ts"] for event in kt.events(folder / "trace.dat") if "lost" in event]
    for name in "trace.dat", "kernel.txt.zst":
        assert (
            int(kt.run("sql", "--csv", "select min(ts) from delays", folder / name).out.split()[1]) > max(gaps) - 1000
        )
        assert kt.ask("latency", folder / name)["left_out"]["loss_elsewhere"] > 100


def test_the_figures_of_a_task(kt):
    path = kt.save(waits(*range(2, 102)))
    (task,) = kt.ask("latency", path)["tasks"]
    wanted = {"count": 100, "min_ns": 2000, "mean_ns": 51500, "p50_ns": 51000, "p99_ns": 100000, "max_ns": 101000}
    assert wanted.items() <= task.items()
    assert task["max_at_ns"] == SECOND + 990010000
    (row,) = csv.DictReader(kt.run("latency", path, "--csv").out.splitlines())
    assert (row["pid"], row["max_ns"]) == ("10", "101000")
    assert "101.000 us" in kt.run("latency", path).out
    bins = kt.ask("latency", path, "--histogram", "--pid", 10)["histogram"]
    assert (sum(one["count"] for one in bins), bins[-1]["pid"], bins[-1]["count"]) == (100, 10, 36)


def test_selection_chooses_the_subject_and_hides_no_evidence(kt):
    script = (
        Script(B, None).wake(10, 0, A, 1).switch(30, 1, A).wake(40, 1, ("c", 12, 9), 0).switch(45, 0, ("c", 12, 9), 0)
    )
    path = kt.save(script.switch(60, 0, B).trace())

    def chosen(*arguments):
        latency = kt.ask("latency", path, *arguments)
        return [(task["pid"], task["max_ns"]) for task in latency["tasks"] + latency["preemptions"]]

    assert chosen() == [(10, 20000), (12, 5000), (11, 15000)]
    for arguments in ["--pid", 10], ["--comm", "a*"], ["--cpu", 1], ["--to", "1.00002"], ["--limit", 3]:
        assert chosen(*arguments) == [(10, 20000)]
    assert chosen("--from", "1.00002", "--kind", "wakeup") == chosen("-F", "sched_waking: prio < 10") == [(12, 5000)]
    assert chosen("--kind", "preemption") == chosen("--tail", 2) == [(11, 15000)]


def test_max_sets_the_exit_status(kt):
    path = kt.save(waits(5, 500))
    assert kt.ask("latency", path, "--max", "500us")["over_limit"] == 0
    assert kt.ask("latency", path, "--max", "499us", status=4)["over_limit"] == 1
    assert "cannot be checked" in kt.run("latency", path, "--max", "1s", "--comm", "typo", status=1).err
    for wrong in ["--max", "500"], ["--max", "-1us"], ["--max", "soon"], ["--kind", "other"]:
        assert wrong[0] in kt.run("latency", path, *wrong, status=2).err


@pytest.mark.parametrize("command", ["latency", "explain", "top"])
def test_a_command_that_lacks_its_events_says_which_to_record(kt, command):
    assert "-e sched_switch" in kt.run(command, Trace(ticks(4)), status=1).err


def test_without_wakeups_there_is_still_preemption(kt):
    result = kt.run("latency", "--json", Script(A).switch(5, 0, B, 256).switch(9, 0, A).trace())
    assert json.loads(result.out)["preemptions"][0]["max_ns"] == 4000
    assert "-e sched_waking" in result.err


def test_the_samples_of_the_latency_tracers(kt):
    script = Script(A)
    timerlat = plain("timerlat", "seqnum", "context", "timer_latency", system="ftrace")
    osnoise = plain("osnoise", "noise", "runtime", "max_sample", system="ftrace")
    hwlat = plain("hwlat", "duration", "outer_duration", system="ftrace")
    script.cpus[0].clear()
    script.add(1, 0, timerlat, 1, 0, 700).add(2, 0, timerlat, 1, 1, 900).add(3, 0, osnoise, 10, 1000, 4).add(
        4, 0, hwlat, 3, 8
    )
    samples = kt.ask("latency", script.trace(), "--max", "5us", status=4)["samples"]
    assert [(one["sample"], one["max_ns"], one["available_percent"]) for one in samples] == [
        ("timerlat irq", 700, None),
        ("timerlat thread", 900, None),
        ("osnoise", 4000, 99),
        ("hwlat", 8000, None),
    ]


@pytest.mark.parametrize("recorded", [False, True])
def test_top_counts_time_switches_and_migrations(kt, recorded):
    script = Script(A, None).switch(10, 0, B, 256)
    if recorded:
        script.add(12, 1, MIGRATE, *A, 0, 1)
    path = kt.save(script.switch(15, 1, A).switch(40, 1, None).switch(50, 0, None).switch(50, 1, B).trace())
    top = kt.ask("top", path)
    keys = "runtime_ns", "switches", "preemptions", "migrations"
    assert [[task[key] for key in keys] for task in top["tasks"]] == [
        [40000, 1, 0, not recorded],
        [35000, 2, 1, 1],
    ]
    assert [(cpu["runtime_ns"], cpu["idle_ns"], cpu["switches"]) for cpu in top["cpus"]] == [
        (50000, 0, 3),
        (25000, 25000, 4),
    ]
    part = kt.ask("top", path, "--pid", 10, "--from", "1.000005", "--to", "1.00002")
    assert [(one["cpu"], one["runtime_ns"]) for one in part["task_cpus"]] == [(0, 5000), (1, 5000)]


def test_top_gives_idle_and_frequency_residency(kt):
    idle, frequency = (
        plain(name, ("u32 state", 4, 0), "cpu_id", system="power") for name in ("cpu_idle", "cpu_frequency")
    )
    script = Script(None, None).add(1, 0, frequency, 800, 1).add(2, 0, idle, 1, 0).add(12, 0, idle, -1, 0)
    script.add(20, 0, idle, 3, 0).add(50, 0, idle, -1, 0).add(61, 0, frequency, 2000, 1).switch(100, 1, A)
    top = kt.ask("top", script.trace())
    assert [(one["cpu"], one["state"], one["time_ns"]) for one in top["idle_states"]] == [(0, 1, 10000), (0, 3, 30000)]
    assert [(one["cpu"], one["khz"], one["percent"]) for one in top["frequencies"]] == [(1, 800, 60), (1, 2000, 39)]


def test_diff_matches_tasks_by_name_and_compares_rates(kt):
    before, after = kt.save(waits(10, 20)), kt.save(waits(10, 50, 10, 10, task=("a", 99, 120)))
    diff = kt.ask("diff", before, after)
    (row,) = diff["latency"]
    assert (row["comm"], row["a_max_ns"], row["b_max_ns"], row["change_percent"]) == ("a", 20000, 50000, 150)
    assert [(one["a_percent"], one["b_percent"]) for one in diff["cpu_time"]] == [(10, 10)]
    assert [(one["event"], one["change"]) for one in diff["events"]] == [
        ("sched_switch", -50),
        ("sched_wakeup", 0),
        ("sched_waking", 0),
    ]
    for limit, status in ("29us", 4), ("30us", 0), ("149.5%", 4), ("150%", 0):
        kt.run("diff", before, after, "--max-latency", limit, status=status)
    kt.run("diff", after, before, "--max-latency", "0", "--max-cpu", "0%", "--max-rate", "20%")
    kt.run("diff", after, before, "--max-rate", "19%", status=4)
    kt.run("diff", before, waits(10, task=B), "--max-cpu", "9%", status=4)
    assert "cannot be checked" in kt.run("diff", before, waits(10, task=B), "--max-latency", "1s", status=1).err


def test_diff_refuses_what_it_cannot_compare(kt, sample):
    plain_trace = kt.save(Trace(ticks(4)))
    assert "two traces" in kt.run("diff", sample, status=2).err
    assert "percentage" in kt.run("diff", sample, sample, "--max-cpu", "5", status=2).err
    assert "ticks" in kt.run("diff", sample, Trace(ticks(4), clock="counter"), status=1).err
    assert "sched_switch" in kt.run("diff", sample, plain_trace, "--max-cpu", "5%", status=1).err
    diff = kt.ask("diff", sample, plain_trace)
    assert (diff["cpu_time"], diff["events"][0]["event"]) == ([], "tick")
