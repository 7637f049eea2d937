"""The order of events from many CPUs, and lines that are made in groups."""

import random

import pytest
from datfile import Event, Format, Trace
from events import SWITCH, TICK


@pytest.mark.parametrize("cpus", [1, 2, 3, 5, 8, 37])
@pytest.mark.parametrize("longest_step", [3, 10**6, 2**52], ids=["ties", "plain", "years"])
def test_events_come_in_order_of_time_then_cpu(kt, cpus, longest_step):
    rng, streams, expected = random.Random(cpus), {}, []
    for cpu in range(cpus):
        time, streams[cpu] = 1, []
        for number in range(rng.choice([1, 9, 60])):
            time += rng.randrange(rng.choice([2, longest_step]))
            streams[cpu].append(Event(time, TICK, (number,), pid=rng.choice([0, 5, 5, 5])))
            expected.append((time, cpu, number))
    path = kt.save(Trace(streams))
    for options, count in [((), len(expected)), (("--tail", "25"), 25)]:
        found = [(one["ts"], one["cpu"], one["fields"]["n"]) for one in kt.events(path, *options)]
        assert found == sorted(expected)[-count:]


@pytest.mark.parametrize("style", ["trace-cmd", "kernel"])
@pytest.mark.parametrize("literal", [0, 15, 16, 17, 32, 33, 3000])
def test_a_line_is_the_same_wherever_it_stands(kt, style, literal):
    """The first line of a task or a type takes another path than those after it."""
    words = "x" * literal
    fields = [("int n", 4, 1), ("__data_loc char[] text", 4, 0)]
    form = Format("e" * (1 + literal % 50), fields, f'"{words}%d{words}%s{words}", REC->n, __get_str(text)')
    texts = ["a" * size + "\x1b" * (size % 7 == 0) for size in range(300)]
    events = [Event(10**9 - 10**5 + 700 * n, form, (n - 9, text), pid=n // 100) for n, text in enumerate(texts)]
    lines = kt.lines("--style", style, Trace({0: events}))[-len(events) :]
    for event, line in zip(events, lines, strict=True):
        n, text = event.values
        time = (event.time + 500) // 1000
        head, body = line.split(f" {time // 10**6}.{time % 10**6:06}: {form.name}: ")
        assert f"-{event.pid} " in head
        assert body.lstrip() == f"{words}{n}{words}{text}{words}".replace("\x1b", "\\x1b")


def test_a_filter_on_a_state_does_not_change_how_it_prints(kt):
    events = [Event(10**9 + n, SWITCH, ("a", 1, 120, 256, "b", 2, 120), pid=1) for n in range(5)]
    lines = kt.lines("-j1", "-F", 'sched_switch: prev_state == "R+"', Trace({0: events}))[1:]
    assert [line.split("sched_switch:")[1].strip() for line in lines] == ["a:1 [120] R ==> b:2 [120]"] * 5
