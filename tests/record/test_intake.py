"""Pages that are encoded afresh: without the recorder's own work, and with the main buffer's markers."""

import os
import random
import signal
import subprocess

import pytest
from datfile import LONG, Event, Format, Loss, Trace
from events import ENTRY, EXIT, MARKER, SAMPLE, TICK
from journalfile import fake_tracefs, statistics

WAKING = Format("sched_waking", [("int n", 4, 1)], '"n=%d", REC->n', "sched")
STACK = Format("kernel_stack", [("int size", 4, 1), ("unsigned long caller[1]", LONG, 0)], '"stack"', "ftrace")
FORMATS = [TICK, SAMPLE, WAKING, STACK, MARKER, ENTRY, EXIT]
HARD_INTERRUPT = 8


def pages(records):
    trace = Trace({0: records}, formats=FORMATS)
    trace.metadata()
    return trace.pages(records)


def record(kt, make, *arguments):
    """`make` is given the recorder's pid, and returns the records of its instance and those of the main buffer."""
    root, empty = kt.folder / "tracefs", Trace({0: []}, formats=FORMATS)
    folders = [fake_tracefs(folder, empty) / "per_cpu/cpu0" for folder in (root / "instances/own", root)]
    for folder in folders:
        (folder / "stats").write_text(statistics(0, now=0))
    # What is read from a pipe is gone, as it is from the kernel.
    (folders[1] / "trace_pipe_raw").unlink()
    os.mkfifo(folders[1] / "trace_pipe_raw")
    pipe = os.open(folders[1] / "trace_pipe_raw", os.O_RDWR | os.O_NONBLOCK)
    kt.environment |= {"KESTRACE_TRACEFS": str(root), "KESTRACE_RUN": str(kt.folder / "run")}
    command = kt.command("record", "-o", kt.folder / "a.dat", "-B", "own", "-e", "test,sched", *arguments)
    with subprocess.Popen(command, env=kt.environment, stderr=subprocess.PIPE, text=True) as recorder:
        assert "Ctrl-C" in recorder.stderr.readline()
        recorder.send_signal(signal.SIGSTOP)
        os.waitpid(recorder.pid, os.WUNTRACED)
        own, main = make(recorder.pid)
        (folders[0] / "trace_pipe_raw").write_bytes(pages(own))
        os.write(pipe, pages(main))
        for folder in folders:
            (folder / "stats").write_text(statistics())
        recorder.send_signal(signal.SIGINT)
        recorder.send_signal(signal.SIGCONT)
        messages = recorder.stderr.read()
    os.close(pipe)
    assert recorder.returncode == 0, messages
    return [one.get("lost") or (one["ts"], one["event"]) for one in kt.events(kt.folder / "a.dat")], messages


def listed(records):
    return [one.count if isinstance(one, Loss) else (one.time, one.format.name) for one in records]


@pytest.mark.threaded
@pytest.mark.parametrize("seed", range(4))
def test_only_own_work_goes_and_markers_come_in_order(kt, seed):
    chance, kept, markers = random.Random(seed), [], []

    def make(recorder):
        records, time = [], 1000
        for n in range(6000):
            time += chance.choice([2, 500, 500, 500, 1 << 28])
            if chance.random() < 0.03 and n // 1000 % 2:
                markers.append(Event(time - 1, MARKER, (1, "m" * chance.randrange(200))))
                kept.append(markers[-1])
            elif chance.random() < 0.002:
                records.append(Loss(n))
                kept.append(records[-1])
            pid = recorder if chance.random() < (0.0, 0.3, 1.0)[n // 700 % 3] else 7
            form, flags = chance.choice([TICK, WAKING, SAMPLE]), chance.choice([0, 0, 0, HARD_INTERRUPT])
            values = (1, 2, 3, [4, 5], "t" * chance.randrange(150)) if form is SAMPLE else (n,)
            events = [Event(time, form, values, pid, flags), Event(time, STACK, (1, [0]), pid, flags)][: 1 + n % 2]
            records += events
            kept.extend(events if pid != recorder or flags or form is WAKING else [])
        kept.append(Event(time + 1, TICK, (0,)))
        return [*records, kept[-1]], markers

    found, messages = record(kt, make)
    assert found == listed(kept)
    assert f"{sum(isinstance(one, Event) for one in kept)} events" in messages


def calls(recorder):
    """Inside a call of the recorder's: irq_enter, a handler and irq_exit, with the flag that the kernel gives."""
    steps = [(ENTRY, 0), (ENTRY, 0), (EXIT, 8), (ENTRY, 8), (EXIT, 8), (ENTRY, 8), (EXIT, 0), (EXIT, 0)]
    values = {id(ENTRY): (1, 0), id(EXIT): (1, 0, 0, 0)}
    return [Event(n, form, values[id(form)], recorder, flags) for n, (form, flags) in enumerate(steps, 1)], []


def test_the_calls_of_an_interrupt_stay_in_pairs(kt):
    assert [time for time, _ in record(kt, calls)[0]] == [4, 5, 6, 7]


def test_no_filter_keeps_all(kt):
    assert len(record(kt, calls, "--no-filter")[0]) == 8


def test_another_user_s_events_stay_in_the_main_buffer(kt):
    theirs = [Event(n, TICK, (n,)) for n in range(2, 2000)]
    found, messages = record(kt, lambda _: ([Event(5000, TICK, (0,))], [Event(1, MARKER, (1, "m")), *theirs]))
    assert found == [(1, "print"), (5000, "tick")]
    assert "somebody has begun to use the main buffer" in messages
    assert int(messages.split(" of its events")[0].split()[-1]) < 300
