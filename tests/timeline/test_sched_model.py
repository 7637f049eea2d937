"""The scheduler model against simulated machines, and against cases written out by hand."""

import subprocess
import sys
from collections import Counter

import pytest
from datfile import Event, Format, Trace
from events import RENAME, SWITCH
from schedule import (
    FORK,
    OLD_SWITCH,
    SECOND,
    WAKEUP,
    WAKEUP_NEW,
    WAKING,
    Machine,
    Script,
    plain,
)

STYLES = {"both": (WAKING, WAKEUP), "waking": (WAKING,), "wakeup": (WAKEUP,)}
A, B = ("a", 10, 120), ("b", 11, 49)


def rows(kt, trace, query, *arguments):
    return kt.csv_rows("sql", query, trace, *arguments)


def delays(kt, trace):
    return rows(kt, trace, "select ts, end_ns, pid, kind from delays")


def states(kt, script, pid):
    query = f"select (ts - {SECOND}) / 1000, state from task_states where pid = {pid} order by ts"
    return rows(kt, script.trace(), query)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("style", STYLES)
def test_a_simulated_machine_gives_its_true_delays_and_slices(kt, style, seed):
    machine = Machine(seed, STYLES[style], OLD_SWITCH if seed == 1 else SWITCH).run(3000)
    path = kt.save(machine.trace())
    assert len(machine.delays) > 300
    assert delays(kt, path) == machine.delays
    assert rows(kt, path, "select ts, end_ns, cpu, pid from slices where end_state is not null") == machine.slices

    worst = Counter()
    for start, end, pid, kind in machine.delays:
        worst[pid] = max(worst[pid], (end - start) * (kind == "wakeup"))
    tasks = kt.ask("latency", path)["tasks"]
    assert sum(task["count"] for task in tasks) == sum(kind == "wakeup" for *_, kind in machine.delays)
    assert {pid: max(task["max_ns"] for task in tasks if task["pid"] == pid) for pid in worst} == worst

    spans = rows(kt, path, "select task_id, ts, end_ns from task_states order by task_id, ts, end_ns")
    assert all(one[2] == after[1] for one, after in zip(spans, spans[1:], strict=False) if one[0] == after[0])
    on_cpu = "select pid, sum(duration_ns) from {} and pid > 0 group by pid order by pid"
    times = rows(kt, path, on_cpu.format("slices where 1"))
    assert rows(kt, path, on_cpu.format("task_states where state = 'running'")) == times
    top = Counter()
    for task in kt.ask("top", path)["tasks"]:
        top[task["pid"]] += task["runtime_ns"]
    assert sorted(top.items()) == times


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("style", STYLES)
def test_with_losses_it_measures_just_the_delays_that_avoid_them(kt, style, seed):
    machine = Machine(seed, STYLES[style]).run(4000)
    dark = machine.lose_some(4)
    path = kt.save(machine.trace())
    clear = [one for one in machine.delays if not any(one[0] < end and start < one[1] for start, end, _ in dark)]
    assert 100 < len(clear) < len(machine.delays)
    # The first has no index, hopes for no gaps, and has to start again.
    first = kt.ask("latency", path)
    assert first == kt.ask("latency", path)
    measured = delays(kt, path)
    assert measured == clear
    assert first["left_out"]["loss_elsewhere"] > 0
    for start, end, cpu in rows(kt, path, "select ts, end_ns, cpu from slices where pid is not null"):
        assert not any(cpu == lost_on and start < until and since < end for since, until, lost_on in dark)


def test_a_wakeup_that_completes_while_the_task_runs_opens_no_delay(kt):
    script = Script(A, None).wake(10, 1, A, 0).switch(20, 0, None).wake(500, 1, A, 0).switch(510, 0, A)
    assert [(end - start) for start, end, *_ in delays(kt, script.trace())] == [10000]
    assert states(kt, script, 10) == [(0, "running"), (20, "sleeping"), (500, "runnable"), (510, "running")]


def test_a_wakeup_that_arrives_before_the_task_has_left_counts_from_its_waking(kt):
    script = Script(A, None).add(10, 1, WAKING, *A, 0).switch(20, 0, None, 2).add(25, 1, WAKEUP, *A, 0).switch(40, 0, A)
    assert delays(kt, script.trace()) == [(SECOND + 10000, SECOND + 40000, 10, "wakeup")]
    assert states(kt, script, 10) == [(0, "running"), (20, "runnable"), (40, "running")]


def test_a_task_preempted_on_its_way_to_sleep_and_then_woken_has_both_delays(kt):
    script = Script(A).switch(10, 0, B, 256).wake(30, 0, A, 0).switch(35, 0, A)
    assert [(end - start, kind) for start, end, _, kind in delays(kt, script.trace())] == [
        (25000, "preemption"),
        (5000, "wakeup"),
    ]
    assert states(kt, script, 10) == [(0, "running"), (10, "runnable"), (35, "running")]


def test_a_renamed_task_is_one_and_a_reused_pid_is_two(kt):
    renamed, heir = ("x", 10, 120), ("heir", 10, 120)
    script = Script(B).wake(1, 0, A, 0).switch(5, 0, A).add(6, 0, RENAME, 10, "x")
    script.running[0] = renamed
    script.switch(10, 0, B).wake(11, 0, renamed, 0).switch(20, 0, renamed).switch(30, 0, B, 32)
    script.add(40, 0, FORK, "b", 11, "heir", 10).add(41, 0, WAKEUP_NEW, *heir, 0).switch(43, 0, heir)
    path = kt.save(script.trace())
    tasks = [(task["comm"], task["names"], task["count"]) for task in kt.ask("latency", path, "--pid", 10)["tasks"]]
    assert tasks == [("x", "a > x", 2), ("heir", None, 1)]
    assert [(task["comm"], task["max_ns"]) for task in kt.ask("latency", path, "--comm", "a")["tasks"]] == [("a", 4000)]


def test_an_exiting_task_that_sleeps_is_still_the_same_task(kt):
    script = Script(A).switch(5, 0, B, 32).wake(6, 0, A, 0).switch(9, 0, A).switch(12, 0, B, 16)
    assert rows(kt, script.trace(), "select count(distinct task_id), count(*) from slices where pid = 10") == [(1, 2)]


def test_a_thread_that_execs_takes_its_leaders_pid(kt):
    form = plain("sched_process_exec", ("__data_loc char[] filename", 4, 0), "pid", "old_pid")
    script = Script(A).switch(5, 0, B, 32)
    script.running[0] = ("new", 10, 49)
    script.add(7, 0, form, "/bin/new", 10, 11).switch(9, 0, None)
    top = kt.ask("top", script.trace())
    assert [(task["pid"], task["names"], task["runtime_ns"]) for task in top["tasks"]] == [
        (10, None, 5000),
        (10, "b > new", 4000),
    ]


def test_each_cpu_has_its_own_idle_task(kt):
    script = Script(None, None).switch(5, 0, A).switch(7, 1, B)
    tasks = kt.ask("top", script.trace(), "--pid", 0)["tasks"]
    assert [(task["comm"], task["runtime_ns"]) for task in tasks] == [("swapper/1", 7000), ("swapper/0", 5000)]


def test_nothing_is_known_before_a_cpus_first_event(kt):
    script = Script(B, None).wake(10, 0, A, 1)
    script.cpus[1].clear()
    script.switch(50, 1, A).switch(60, 1, None).switch(100, 0, None)
    latency = kt.ask("latency", script.trace())
    assert (latency["tasks"], latency["left_out"]["no_record"]) == ([], 1)
    assert kt.ask("top", script.trace())["cpus"][1]["unknown_ns"] == 90000


def test_pinned_tasks_are_measured_while_another_cpu_loses_events(kt):
    script = Script(None, B).wake(10, 0, A, 0).switch(30, 0, A).lose(1).switch(50, 1, None)
    assert kt.ask("latency", script.trace())["left_out"]["loss_elsewhere"] == 1
    assert kt.ask("latency", script.trace(), "--pinned")["tasks"][0]["max_ns"] == 20000


def test_a_missing_switch_leaves_its_slice_unknown(kt):
    script = Script(A)
    script.running[0] = B
    script.switch(10, 0, None).switch(30, 0, A)
    assert [(cpu["runtime_ns"], cpu["unknown_ns"]) for cpu in kt.ask("top", script.trace())["cpus"]] == [(0, 10000)]


def test_nothing_is_measured_where_the_clock_steps_back(kt):
    script = Script(None).wake(10, 0, A, 0).switch(5, 0, A).switch(20, 0, None).wake(30, 0, A, 0).switch(37, 0, A)
    assert [end - start for start, end, *_ in delays(kt, script.trace())] == [7000]


def test_copies_in_a_second_buffer_count_once(kt):
    machine = Machine(0).run(500)
    path = kt.save(Trace(machine.cpus, instances={"copy": machine.cpus}))
    assert delays(kt, path) == machine.delays
    assert kt.ask("latency", path) == kt.ask("latency", path, "--buffer", "copy")


def test_lttngs_names_and_priorities_are_mapped(kt):
    def lttng(form):
        return Format(
            form.name,
            [(one.replace("_pid", "_tid").replace(" pid", " tid"), *rest) for one, *rest in form.fields],
            '""',
        )

    script = Script(("a", 10, 20)).wake(10, 0, ("b", 11, -51), 0).switch(30, 0, ("b", 11, -51))
    forms = {id(form): lttng(form) for form in (SWITCH, WAKING, WAKEUP)}
    for event in script.cpus[0]:
        event.format = forms[id(event.format)]
    explained = kt.ask("explain", script.trace())
    assert (explained["pid"], explained["prio"], explained["causes"][0]["prio"]) == (11, 49, 120)


@pytest.fixture(scope="module")
def long_trace(root, tmp_path_factory):
    """A simulated machine with losses, repeated until it has several checkpoints."""
    machine, folder = Machine(7).run(6000), tmp_path_factory.mktemp("long")
    machine.lose_some(1)
    Trace(machine.cpus, version=7, compression="zstd").write(folder / "short.dat")
    subprocess.run(
        [sys.executable, root / "bench/stretch.py", folder / "short.dat", "35", folder / "long.dat"], check=True
    )
    return folder / "long.dat"


def questions(kt, path):
    for start, pid in rows(kt, path, "select ts, pid from delays")[10000::9000]:
        window = ["--from", f"{start}ns", "--to", f"{start + 900000}ns"]
        yield "latency", *window
        yield "top", *window
        yield "explain", "--pid", pid, "--at", f"{start}ns"
        yield "sql", f"select * from task_states where end_ns >= {start} and ts < {start + 90000} order by ts, pid"


@pytest.mark.threaded
def test_a_window_replays_from_a_checkpoint_to_the_same_answer(kt, long_trace):
    path = long_trace
    kt.run("index", path)
    (index,) = kt.cache.iterdir()
    kt.run("latency", path, "--to", "1.001")
    (checkpoints,) = set(kt.cache.iterdir()) - {index}
    saved = checkpoints.read_bytes()
    asked = list(questions(kt, path))
    assert len(asked) >= 8
    for question in asked:
        assert kt.run(*question, path, "-j", 3).out == kt.run(*question, path, "-j", 1, "--no-cache").out
    assert checkpoints.read_bytes() == saved


def test_damaged_checkpoints_are_built_again(kt, long_trace):
    path = long_trace
    late = kt.info(path)["last_ns"] - 10**5
    question = ["top", path, "--from", f"{late}ns"]
    kt.run("index", path)
    (index,) = kt.cache.iterdir()
    expected = kt.run(*question).out
    (checkpoints,) = set(kt.cache.iterdir()) - {index}
    sound = checkpoints.read_bytes()
    root_at = int.from_bytes(sound[-16:-8], sys.byteorder)
    flipped = [sound[:at] + bytes([sound[at] ^ 1]) + sound[at + 1 :] for at in (20, 33, root_at - 9, len(sound) - 40)]
    for damaged in [b"", sound[:-1], *flipped]:
        checkpoints.write_bytes(damaged)
        assert kt.run(*question).out == expected
        assert len(checkpoints.read_bytes()) == len(sound) and checkpoints.read_bytes() != damaged
    # Another offset is another trace, whose checkpoints have other times.
    assert kt.run("top", path, "--ts-offset", "5s", "--from", f"{late + 5 * SECOND}ns").out == expected


def test_a_task_woken_for_a_cpu_with_no_events_may_have_run_there(kt):
    script = Script(B).add(10, 0, WAKING, *A, 1).switch(2000000, 0, A)
    answer = kt.ask("latency", script.trace(), "--pid", 10)
    assert not answer["tasks"]
    assert not any(row["at_least_ns"] for row in answer["inexact"])


def test_the_record_lasts_as_long_as_the_buffer_with_the_switches(kt):
    idle = plain("cpu_idle", "state", "cpu_id", system="power")
    other = {0: [Event(SECOND // 2, idle, (1, 0)), Event(2 * SECOND, idle, (2**32 - 1, 0))]}
    path = kt.save(Script(B).wake(10, 0, A, 0).switch(30, 0, ("c", 12, 9)).trace(instances={"other": other}))
    for _ in ("with no index", "with one"):
        answer = kt.ask("latency", path)
        assert [(row["pid"], row["at_least_ns"]) for row in answer["inexact"]] == [(10, 20000)]
        assert kt.ask("top", path)["duration_ns"] == 30000
