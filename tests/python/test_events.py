"""The event loop, against the command line."""

import gc
import os
import sys
import threading
import warnings
from collections import deque
from concurrent.futures import ThreadPoolExecutor

import pyarrow
import pytest
from datfile import Event, Format, Loss, Trace
from events import MARK_WRITE, MARKER, SYMBOLS, TICK, ticks, workload
from support import (  # noqa: F401
    EXAMPLES,
    SYSTEM_PYTHON,
    as_json,
    interrupted_after,
    is_sanitized,
    own_cache,
    run_python,
)

import kestrace

LOSSY = Trace({0: [Event(5, TICK, (1,)), Loss(12), Event(9, TICK, (2,)), Loss(), Event(20, TICK, (3,))]})


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    return workload(3, 4000).write(tmp_path_factory.mktemp("mixed") / "mixed.dat")


@pytest.mark.parametrize(
    ("selection", "options"),
    [
        ({}, ""),
        ({"event": ["tick", "sched:*"], "cpu": [0, 2]}, "-e tick -e sched:* --cpu 0,2"),
        ({"exclude": "tick", "pid": "0-5", "limit": 50}, "-v -e tick --pid 0-5 --limit 50"),
        ({"filter": "sample:level<0", "exclude_filter": "sample:size==4"}, "-F sample:level<0 -v -F sample:size==4"),
        ({"comm": "task3*", "tail": 30, "buffer": "top"}, "--comm task3* --tail 30 --buffer top"),
        ({"start": 1_000_500_000, "end": "1.001", "grep": "tag=r"}, "--from 1.0005 --to 1.001 --grep tag=r"),
    ],
)
def test_selection_is_the_commands(kt, mixed, selection, options):
    expected = [event for event in kt.events(mixed, *options.split()) if "event" in event]
    trace = kestrace.open(mixed)
    assert expected and [as_json(event) for event in trace.events(gaps="ignore", **selection)] == expected
    info, summary = kt.info(mixed, *options.split()), trace.summary(**selection)._asdict()
    assert all(summary[key] == info[key] for key in ("events", "lost", "first_ns", "last_ns", "by_event"))


def test_an_empty_list_selects_nothing_but_excludes_nothing(kt):
    trace = kestrace.open(kt.save(Trace(ticks(5))))
    assert [len(list(trace.events(**{key: []}))) for key in ("pid", "event", "exclude")] == [0, 0, 5]


def test_an_event_is_like_a_dict(sample):
    event = next(kestrace.open(sample).events("sched_wakeup"))
    assert list(event) == ["comm", "pid", "prio", "target_cpu"] and len(event) == 4
    assert dict(event) == event.fields == dict(zip(event.keys(), event.values(), strict=True))
    assert event["common_pid"] == event.pid and "common_pid" in event and "nothing" not in event
    assert (event.get("prio"), event.get("nothing"), event.get("nothing", 7)) == (event["prio"], None, 7)
    assert event.text.startswith(f"comm={event['comm']} pid={event['pid']}") and event.source == str(sample)
    assert "sched_wakeup" in repr(event)
    with pytest.raises(KeyError):
        event["nothing"]
    with pytest.raises(TypeError):
        kestrace.Event()


def test_text_that_is_not_utf8_is_spelt_out(kt):
    path = kt.save(Trace({0: [Event(1, MARKER, (MARK_WRITE, b"caf\xc3\xa9 \xff\x1b\0"))]}, symbols=SYMBOLS))
    (event,) = kestrace.open(path)
    assert event["buf"] == "café \\xff\x1b" == kt.events(path)[0]["fields"]["buf"]
    assert pyarrow.table(kestrace.open(path).table("print"))["buf"].to_pylist() == [event["buf"]]


def test_an_event_without_fields_is_true(kt):
    (event,) = kestrace.open(kt.save(Trace({0: [Event(1, Format("bare", [], '""'))]})))
    assert event and event.fields == {}


def test_types_and_buffers(kt):
    trace = kestrace.open(kt.save(Trace(ticks(2), instances={"side": ticks(2)}, clock="counter")))
    assert [(one.name, one.clock, one.counts_ticks) for one in trace.buffers] == [
        ("", "counter", True),
        ("side", "counter", True),
    ]
    assert next(one for one in trace.types if one.name == "tick").fields == (("n", "signed", 4, "int", ()),)
    assert [event.buffer for event in trace.events(start=10**9 + 1)] == ["", "side"]


def test_several_inputs_merge_with_offsets(kt):
    paths = [kt.save(Trace(ticks(2))), kt.save(Trace(ticks(2)))]
    events = [(event.ts - 10**9, event.source) for event in kestrace.open(paths, offsets=[0, -500])]
    assert events == [(-500, str(paths[1])), (0, str(paths[0])), (500, str(paths[1])), (1000, str(paths[0]))]


def test_losses_warn_once_and_can_be_seen(kt):
    trace = kestrace.open(kt.save(LOSSY))
    with pytest.warns(kestrace.LossWarning, match="12 events were lost on CPU 0") as caught:
        assert len(list(trace)) == 3
    assert [warning.filename for warning in caught] == [__file__]
    assert [(gap.cpu, gap.lost, gap.damage) for gap in trace.gaps()] == [(0, 12, None), (0, None, None)]
    assert [isinstance(one, kestrace.Gap) for one in trace.events(gaps="yield")] == [False, True, False, True, False]
    with pytest.raises(kestrace.GapError, match="12 events"):
        list(trace.events(gaps="raise"))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert len(list(trace.events(gaps="ignore"))) == 3


def test_damage_warns_and_the_rest_is_delivered(kt):
    path = kt.save(Trace(ticks(3000, cpus=1)))
    os.truncate(path, path.stat().st_size - 6000)
    with pytest.warns(kestrace.DamageWarning, match=path.name):
        count = len(list(kestrace.open(path)))
    assert 0 < count == kt.info(path, status=3)["events"]


def test_exceptions_carry_the_cause(kt, sample):
    with pytest.raises(FileNotFoundError, match="absent.dat"):
        kestrace.open(kt.folder / "absent.dat")
    (kt.folder / "junk").write_bytes(bytes(range(256)) * 9)
    with pytest.raises(kestrace.InputError, match="junk"):
        kestrace.open(kt.folder / "junk")
    for arguments in {"threads": -1}, {"threads": 1000}, {"offsets": [1, 2]}:
        with pytest.raises(kestrace.UsageError):
            kestrace.open(sample, **arguments)
    trace = kestrace.open(sample)
    for selection, error, text in [
        ({"event": "sched_swich"}, kestrace.UsageError, "sched_switch"),
        ({"filter": "sched_switch: prev_pid =="}, ValueError, "filter"),
        ({"start": 15.5}, TypeError, "float"),
        ({"limit": -1}, kestrace.UsageError, "limit"),
        ({"gaps": "hide"}, kestrace.UsageError, "gaps"),
        ({"cpus": 1}, TypeError, "cpus"),
        ({"comm": 5}, TypeError, "comm"),
    ]:
        with pytest.raises(error, match=text):
            trace.events(**selection)


def test_events_outlive_their_trace(kt, mixed):
    with kestrace.open(mixed) as trace:
        kept, running = list(trace.events(gaps="ignore")), trace.events(gaps="ignore")
        first, table = next(trace.events(gaps="ignore")), trace.table("tick")
    for use in (trace.events, trace.summary, table.__arrow_c_stream__):
        with pytest.raises(kestrace.UsageError, match="closed"):
            use()
    again = [(as_json(event), event.text, event["common_pid"]) for event in running]
    del trace, running, table, use
    gc.collect()
    assert [(as_json(event), event.text, event["common_pid"]) for event in kept] == again
    assert as_json(first) == again[0][0]


def test_a_long_loop_leaks_nothing(kt):
    mixed = kt.save(workload(3, 700))

    def work():
        with kestrace.open(mixed, threads=2) as trace:
            deque(map(as_json, trace.events(limit=200, gaps="ignore")), 3)
            list(trace.events("sample", limit=100, gaps="yield"))
            pyarrow.table(trace.table("sample", gaps="ignore"))
            pyarrow.RecordBatchReader.from_stream(trace.table("tick", gaps="ignore")).read_next_batch()
            trace.table("gaps").__arrow_c_stream__()
            trace.summary("tick")
            with pytest.raises(ValueError):
                trace.events("nothing")

    def holdings(rounds):
        for _ in range(rounds):
            work()
        gc.collect()
        with open("/proc/self/statm") as status:
            pages = int(status.read().split()[1])
        return len(os.listdir("/proc/self/fd")), sys.getallocatedblocks(), pages * os.sysconf("SC_PAGESIZE")

    before, after = holdings(20), holdings(20 if is_sanitized else 150)
    assert after[0] == before[0] and after[1] - before[1] < 100
    assert is_sanitized or after[2] - before[2] < 4 << 20


@pytest.fixture(scope="module")
def slow(root):
    """A search that would take minutes and finds nothing."""
    return [root / "bench/data/mixed.dat"] * 100, {"grep": r"(.*.*\d){3}\a", "gaps": "ignore"}


@pytest.mark.filterwarnings("ignore::kestrace.TraceWarning")
@pytest.mark.parametrize("read", [lambda t, s: next(t.events(**s)), lambda t, s: pyarrow.table(t.table("k*", **s))])
def test_ctrl_c_stops_a_search_and_other_threads_run_meanwhile(slow, read):
    trace, ran = kestrace.open(slow[0], cache=False), threading.Event()
    threading.Timer(0.05, ran.set).start()
    with interrupted_after(0.3):
        read(trace, slow[1])
    assert ran.is_set() and next(trace.events(gaps="ignore")).ts


def test_ctrl_c_stops_the_wait_for_an_input(tmp_path, sample):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    with interrupted_after(0.1):
        kestrace.open(pipe)
    pipe.write_bytes(sample.read_bytes())
    for thread in threading.enumerate():
        if thread.name == "kestrace.open":
            thread.join()


@pytest.mark.threaded
def test_threads_share_a_trace(mixed):
    trace = kestrace.open(mixed, threads=3)
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda _: [event.values() for event in trace.events(gaps="ignore")], range(3)))
    assert results[0] == results[1] == results[2] and len(results[0]) == 9000


def test_the_system_python_loads_it_without_any_library(sample):
    code = "import kestrace, sys; print(kestrace.open(sys.argv[1]).table('sched_switch').columns[0], {'numpy', 'pyarrow', 'pandas'} & set(sys.modules))"
    assert run_python("-S", "-c", code, sample, program=SYSTEM_PYTHON).stdout == "ts set()\n"


def test_the_example(kt, sample):
    preempted = [event["fields"]["prev_comm"] for event in kt.events(sample, "-F", "sched_switch: prev_state == 256")]
    most = max(set(preempted), key=preempted.count)
    assert run_python(EXAMPLES / "events.py", sample).stdout.startswith(f"{most!r}: {preempted.count(most)}\n")
