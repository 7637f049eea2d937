"""What our Perfetto export adds to the events, so that it reads back with the same answers."""

import pytest
from datfile import LONG, Event, Format, Trace
from events import SCHEDULE, SYMBOLS, TICK
from schedule import STACK
from test_perf import save, switching

RECORDER_OPTION = 9
TIMER = Format(
    "hrtimer_expire_entry",
    [("void * hrtimer", LONG, 0), ("void * function", LONG, 0)],
    '"hrtimer=%p function=%ps", REC->hrtimer, REC->function',
    "timer",
)


def exported(kt, original):
    kt.run("convert", original, "-o", kt.folder / "own.pftrace")
    return kt.folder / "own.pftrace"


def test_a_recording_of_one_task_stays_partial(kt):
    original = save(kt, switching(True, task=5))
    tasks = kt.ask("top", exported(kt, original))["tasks"]
    assert tasks == kt.ask("top", original)["tasks"] and [one["pid"] for one in tasks] == [5]


def test_stacks_and_timers_keep_their_functions(kt):
    events = [Event(1, TIMER, (7, SCHEDULE)), Event(2, STACK, (2, [SCHEDULE + 4] * 2))]
    result = exported(kt, kt.save(Trace({0: events}, symbols=SYMBOLS)))
    assert kt.events(result)[0]["fields"]["function"] == "schedule"
    assert kt.run("funcs", result, "--folded").out.endswith(";schedule;schedule 1\n")


def test_only_its_own_tasks_cgroups_are_kept(kt):
    note = b"kestrace\0kestrace tasks 1\0" + b"5 5 6 0 /app.slice\n6 6 0 0 /other.slice\n"
    result = exported(kt, kt.save(Trace({0: [Event(1, TICK, (1,), 5)]}, options=[(RECORDER_OPTION, note)])))
    assert b"/other.slice" not in result.read_bytes()
    kt.run("convert", result, "-o", kt.folder / "back.dat", "--compression", "none")
    assert b"5 5 6 0 /app.slice\n" in (kt.folder / "back.dat").read_bytes()


@pytest.mark.parametrize("name", ["cpu-quota", "deadline", "inversion-fixed", "fsync"])
def test_a_stall_has_the_same_verdict(kt, corpus, name):
    original = corpus / "stalls" / name / "trace.dat"
    first, second = (kt.ask("triage", one)["findings"][0] for one in (original, exported(kt, original)))
    assert first["verdict"] == second["verdict"]


def test_waits_are_for_the_same_futexes(kt, corpus):
    original = corpus / "stalls/inversion/trace.dat"
    assert kt.run("locks", exported(kt, original)).out == kt.run("locks", original).out
