"""explain of spans, intervals and waits: the path, throttling, and the verdict."""

import shlex
from collections import Counter

import pytest
from chains import TIMER_EXIT, Service, mark
from datfile import Loss
from events import SYMBOLS
from schedule import MIGRATE, SECOND, WAKEUP, WAKING, Script, plain

HIGH, MIDDLE, LOW = ("high", 10, 19), ("middle", 11, 49), ("low", 12, 89)
WORKER, OTHER = ("worker", 20, 120), ("other", 21, 120)
NAMED_TIMER = plain("hrtimer_expire_entry", "hrtimer", "now", ("char function[32]", 32, 0), system="timer")


def explain(kt, *arguments):
    found = kt.ask("explain", *arguments)
    assert sum(cause["ns"] for cause in found["causes"]) == found["delay_ns"]
    return found


def verdict(kt, script, *arguments):
    found = explain(kt, script.trace(symbols=SYMBOLS), *arguments)["verdict"]
    return found["kind"], found["comm"]


def charged(found):
    times = Counter()
    for cause in found["causes"]:
        times[cause["kind"], cause["pid"]] += cause["ns"]
    return times


@pytest.mark.parametrize("seed", range(12))
def test_a_simulated_request_has_its_true_path_and_causes(kt, seed):
    service = Service(seed, 2 + seed).request()
    found = explain(kt, service.script.trace(), "--span", "request*", "-j", 1 + seed % 4)
    assert charged(found) == service.truth
    assert sum(row["duration_ns"] for row in found["path"]) == found["delay_ns"]
    for row in found["path"]:
        start, end = row["start_ns"], row["start_ns"] + row["duration_ns"]
        assert {pid for since, until, pid in service.path if since < end and until > start} == {row["pid"]}


@pytest.mark.parametrize("seed", [*range(12), 45, 79])
def test_with_losses_no_cause_gets_more_than_its_true_time(kt, seed):
    service = Service(seed, 4).request()
    events = service.script.cpus[service.rng.randrange(4)]
    at = service.rng.randrange(1, len(events) - 1)
    events[at : at + service.rng.choice([1, 4])] = [Loss(3)]
    start, end = service.path[0][0], service.path[-1][1]
    times = charged(explain(kt, service.script.trace(), "--pid", 100, "--between", f"{start}ns..{end}ns"))
    # The event that parts these two may be lost on the waker's CPU.
    service.truth["idle_exit", None] += service.truth["wakeup", None]
    assert all(time <= service.truth[cause] for cause, time in times.items() if cause[0] != "unknown")


def inversion(rival):
    script = Script(LOW).wake(10, 0, HIGH, 0).switch(20, 0, HIGH, 256).wake(25, 0, rival, 0).switch(30, 0, rival)
    return script.switch(9000, 0, LOW).wake(9500, 0, HIGH, 0).switch(9510, 0, HIGH, 256).switch(9600, 0, LOW)


def test_an_inversion_needs_a_rival_below_the_waiter(kt):
    whole_wait = "--pid", 10, "--at", "1.001"
    assert verdict(kt, inversion(MIDDLE), *whole_wait) == ("inversion", "middle")
    assert verdict(kt, inversion(("top", 13, 9)), *whole_wait) == ("task", "top")


def test_a_server_that_is_preempted_between_other_jobs_is_no_inversion(kt):
    script = Script(HIGH, OTHER).switch(10, 0, MIDDLE)
    for time in range(100, 9000, 1000):
        script.wake(time, 1, LOW, 0).switch(time + 900, 0, LOW, 256).switch(time + 950, 0, MIDDLE)
    script.wake(9100, 1, LOW, 0).switch(9200, 0, LOW, 256).wake(9210, 0, HIGH, 0).switch(9220, 0, HIGH, 256)
    assert verdict(kt, script, "--pid", 10, "--at", "1.001") == ("task", "middle")


def refill(script, time, function):
    return script.add(time, 0, NAMED_TIMER, 5, 0, function).add(time + 5, 0, TIMER_EXIT, 5)


@pytest.mark.parametrize(
    ("task", "instead", "timer", "words"),
    [
        (WORKER, None, "sched_cfs_period_timer", "by its cgroup's CPU quota"),
        (WORKER, OTHER, "sched_cfs_period_timer", "by its cgroup's CPU quota"),
        (WORKER, None, None, "most likely for its cgroup's CPU quota"),
        (HIGH, OTHER, "sched_rt_period_timer", "by the limit on real-time tasks"),
        (HIGH, None, None, "by the limit on real-time tasks"),
        (("deadline", 30, -1), OTHER, "dl_task_timer", "deadline runtime"),
    ],
)
def test_throttling_is_named(kt, task, instead, timer, words):
    script = Script(task).switch(10, 0, instead, 256)
    if timer:
        refill(script, 80000, timer)
    found = explain(kt, script.switch(80020, 0, task, 256).trace(), "--pid", task[1])["verdict"]
    assert (found["kind"], found["comm"]) == ("throttled", task[0]) and words in found["text"]


def test_what_only_looks_like_throttling_is_not_called_that(kt):
    other_groups_timer = refill(Script(WORKER).switch(10, 0, OTHER, 256), 8000, "sched_cfs_period_timer")
    assert verdict(kt, other_groups_timer.switch(8020, 0, WORKER, 256), "--pid", 20) == ("task", "other")
    crossed = Script(WORKER, OTHER).switch(10, 0, HIGH, 256).add(20, 0, MIGRATE, *WORKER, 0, 1).switch(21, 1, None)
    assert verdict(kt, crossed.switch(15000, 1, WORKER), "--pid", 20) == ("unknown", None)
    assert verdict(kt, Script(OTHER).wake(10, 0, HIGH, 0).switch(9000, 0, HIGH, 256), "--pid", 10) == ("task", "other")


def test_a_kernel_thread_is_not_said_to_have_a_quota(kt):
    kworker = ("kworker/0:2", 40, 120)
    script = Script(kworker).switch(10, 0, None, 256).switch(3000, 0, kworker)
    assert verdict(kt, script, "--pid", 40) == ("unknown", None)


def test_the_verdict_names_the_cpu_that_the_rival_had(kt):
    script = Script(WORKER, None).switch(10, 0, HIGH, 256).add(9000, 0, MIGRATE, *WORKER, 0, 1).switch(9010, 1, WORKER)
    found = explain(kt, script.switch(9020, 0, None).trace(), "--pid", 20)
    assert f"kept off CPU 0 for 9.0 ms by {HIGH[0]}" in found["verdict"]["text"]


@pytest.mark.parametrize(("wait", "kind"), [(200, "migration"), (8000, "unknown")])
def test_without_migration_events_a_long_wait_is_not_called_a_move(kt, wait, kind):
    script = Script(None, OTHER).wake(10, 1, WORKER, 0).switch(10 + wait, 1, WORKER)
    script.switch(20 + wait, 0, MIDDLE)
    assert verdict(kt, script, "--pid", 20) == (kind, None)


def test_a_lower_priority_rival_may_be_unrecorded_interrupts(kt):
    script = Script(OTHER).wake(10, 0, HIGH, 0).switch(9000, 0, HIGH, 256)
    assert "softirqs were not recorded" in explain(kt, script.trace(), "--pid", 10)["advice"]


def test_without_sched_waking_an_interrupt_is_not_taken_for_the_waker(kt):
    script = Script(WORKER).switch(10, 0, None).add(5000, 0, WAKEUP, *WORKER, 0, flags=0x08).switch(5010, 0, WORKER)
    text = explain(kt, script.trace(), "--pid", 20, "--at", "1.001")["verdict"]["text"]
    assert "something that the trace does not show" in text


def test_a_wait_that_an_unrecorded_interrupt_ends_is_unknown_and_says_what_to_record(kt):
    script = Script(WORKER).switch(10, 0, OTHER).add(5000, 0, WAKING, *WORKER, 0, flags=0x08).switch(5010, 0, WORKER)
    found = explain(kt, script.trace(), "--pid", 20, "--at", "1.001")
    assert (found["verdict"]["kind"], found["verdict"]["pid"]) == ("unknown", None)
    assert "--preset stall" in found["advice"]


def test_a_wait_that_never_ends_lasts_at_least_to_the_end(kt):
    script = Script(WORKER).switch(10, 0, OTHER, 2).wake(50, 0, LOW, 0).switch(7010, 0, LOW)
    found = explain(kt, script.trace(), "--pid", 20, "--at", "1.001")
    assert (found["kind"], found["exact"], found["delay_ns"]) == ("wait", False, 7000000)


def test_an_asynchronous_span_is_followed_from_the_task_that_ends_it(kt):
    script = Script(OTHER, WORKER).switch(5, 1, None)
    mark(script, 10, 0, "S|21|load|7").wake(20, 0, WORKER, 1).switch(25, 1, WORKER).switch(30, 0, None)
    assert verdict(kt, mark(script, 5000, 1, "F|21|load|7"), "--span", "load") == ("running", "worker")


def test_the_verdict_is_on_the_excess_and_the_cut_keeps_that(kt):
    """Each frame computes for 10 ms. One is also preempted for 6."""
    script = Script(WORKER)
    for number in range(40):
        start = 100 + number * 20000
        mark(script, start, 0, f"B|20|frame {number}")
        if number == 20:
            script.wake(start + 5, 0, HIGH, 0).switch(start + 10, 0, HIGH, 256).switch(start + 6010, 0, WORKER)
        mark(script, start + 10000 + 6000 * (number == 20), 0, "E|20")
        script.switch(start + 17000, 0, OTHER, 256).switch(start + 18000, 0, WORKER, 256)
    found = explain(kt, script.trace(), "--span", "frame*")
    assert (found["span"], found["typical_ns"], found["verdict"]["comm"]) == ("frame 20", 10**7, "high")
    assert [cause["typical_ns"] for cause in found["causes"]] == [10**7, 0]
    _, cut, again = (shlex.split(command)[1:] for command in found["commands"])
    kt.run(*cut, cwd=kt.folder)
    assert kt.ask(*again, cwd=kt.folder)["verdict"] == found["verdict"]


def test_the_cache_changes_no_answer(kt):
    script = Script(WORKER)
    for number in range(300):
        mark(
            mark(script, 100 + number * 100, 0, f"B|20|{'ab'[number % 2]} {number}"),
            110 + number * 100 + number % 77,
            0,
            "E|20",
        )
    path = kt.save(script.trace())
    kt.run("index", path)
    for question in ["a*"], ["*"], ["b 3"], ["a*", "--at", "1.000505"], ["* 1?"], ["b*", "--at", "1.0002"]:
        assert kt.ask("explain", path, "--span", *question) == kt.ask(
            "explain", path, "--no-cache", "--span", *question
        )
    assert any(b"kestrace spans" in one.read_bytes() for one in kt.cache.iterdir())


def test_bad_questions_are_refused(kt):
    path = kt.save(inversion(MIDDLE).trace())
    assert "needs the task" in kt.run("explain", path, "--between", "1..2", status=2).err
    assert "does not end after" in kt.run("explain", path, "--pid", 10, "--between", "2..1", status=2).err
    assert "choose one" in kt.run("explain", path, "--comm", "*i*", "--between", "1..1.005", status=2).err
    assert "no task" in kt.run("explain", path, "--pid", 99, "--between", "1..2", status=1).err
    assert "has no markers" in kt.run("explain", path, "--span", "frame*", status=1).err
    assert explain(kt, path, "--pid", 10, "--between", "1.001..1.002")["start_ns"] == SECOND + 10**6
