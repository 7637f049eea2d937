"""The reader of kestrace.babeltrace, against Debian's; and CTF's nested values in events and tables."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import nested_ctf
import polars
import pyarrow
import pytest
from support import EXAMPLES, SHIM, SYSTEM_PYTHON, as_json, own_cache, run_babeltrace, run_python  # noqa: F401

import kestrace
from kestrace import babeltrace

DUMP = Path(__file__).with_name("dump_babeltrace.py")


def collection(*paths):
    traces = babeltrace.TraceCollection()
    assert all(traces.add_trace(path, "ctf") for path in paths)
    return traces


@pytest.mark.parametrize("seeds", [[0], [1, 2]])
def test_it_tells_what_debians_does(tmp_path, seeds):
    for seed in seeds:
        nested_ctf.write(tmp_path / f"session/{seed}", seed)
    ours = run_python("-m", "kestrace.babeltrace", DUMP, tmp_path / "session").stdout
    assert ours.count("app:nested") > 40
    assert ours.splitlines() == run_babeltrace(DUMP, tmp_path / "session").stdout.splitlines()


def test_every_format_gives_the_same_events(kt, sample):
    def read(path):
        return [
            (event.name, event.timestamp, event["cpu_id"], event["next_pid"], event["prev_comm"])
            for event in collection(path).events
            if event.name.endswith("sched_switch")
        ]

    expected = [
        ("sched_switch", event["ts"], event["cpu"], event["fields"]["next_pid"], event["fields"]["prev_comm"])
        for event in kt.events(sample, "-e", "sched_switch")
    ]
    assert read(sample) == expected
    kt.run("convert", sample, "-e", "sched_switch", "-o", kt.folder / "two", "--format", "ctf2")
    assert [row[1:] for row in read(kt.folder / "two")] == [row[1:] for row in expected]


def test_a_trace_dat_has_scopes_and_declarations(sample):
    traces = babeltrace.TraceCollection()
    (handle,) = traces.add_traces_recursive(sample, "ctf").values()
    event = next(event for event in traces.events if event.name == "sched_wakeup")
    assert isinstance(event, Mapping) and event.handle is handle and event.trace_collection is traces
    assert event.field_list_with_scope(babeltrace.CTFScope.EVENT_FIELDS) == ["comm", "pid", "prio", "target_cpu"]
    assert (event["tid"], event["procname"], event.cycles) == (event["common_pid"], event.comm, event["timestamp"])
    fields = next(one for one in handle.events if one.name == "sched_wakeup").fields
    assert [repr(next(fields)), next(fields).length] == ["(EVENT_FIELDS) STRING comm", 32]
    assert (handle.timestamp_begin, handle.timestamp_end) == (traces.timestamp_begin, traces.timestamp_end)


def test_kept_events_stay_valid_and_traces_can_be_removed(tmp_path):
    traces = babeltrace.TraceCollection()
    handles = [traces.add_trace(nested_ctf.write(tmp_path / str(seed), seed), "ctf") for seed in (1, 2)]
    seen, kept = [dict(event) for event in traces.events], list(traces.events)
    assert (handles[0].timestamp_begin, handles[0].timestamp_end) == (1000_000_010_000, 1000_000_892_000)
    traces.remove_trace(handles[0])
    assert [event.timestamp for event in traces.events] == [
        event.timestamp for event in kept if event.handle is handles[1]
    ]
    traces.remove_trace(handles[1])
    assert [dict(event) for event in kept] == seen and not list(traces.events) and traces.timestamp_end is None


def test_a_failure_is_none_and_warns_of_its_cause(tmp_path, sample):
    traces = babeltrace.TraceCollection()
    assert traces.add_traces_recursive(tmp_path, "ctf") == {}
    (tmp_path / "metadata").write_text("/* CTF 1.8 */ trace {")
    with pytest.warns(kestrace.TraceWarning, match="metadata"):
        assert traces.add_traces_recursive(tmp_path, "ctf") is None
    with pytest.warns(kestrace.TraceWarning, match="lttng-live"):
        assert traces.add_trace(sample, "lttng-live") is None


def test_the_runner_and_the_folder(kt, sample):
    counts = Counter(event["cpu"] for event in kt.events(sample, "-e", "sched_switch"))
    example, expected = EXAMPLES / "babeltrace_reader.py", f"{sorted(counts.items())}\n"
    assert run_python("-m", "kestrace.babeltrace", example, sample).stdout == expected
    assert run_python("-m", "kestrace.babeltrace", "--path").stdout == f"{SHIM}\n"
    assert run_python(example, sample, program=SYSTEM_PYTHON, PYTHONPATH=str(SHIM)).stdout == expected
    (script := kt.folder / "old.py").write_text(
        "import sys\nfrom babeltrace import *\nprint(__name__, sys.argv[1:], CTFWriter.Clock.__name__)\nsys.exit(5)"
    )
    assert (
        run_python("-m", "kestrace.babeltrace", script, "-m", "--help", status=5).stdout
        == "__main__ ['-m', '--help'] Clock\n"
    )


def without_nulls(value):
    if isinstance(value, dict):
        return {key: without_nulls(item) for key, item in value.items() if item is not None}
    return value


def test_nested_values_in_events_and_tables(kt):
    trace = kestrace.open(path := nested_ctf.write(kt.folder / "nested", 3))
    expected = kt.events(path, "-e", "nested")
    assert [as_json(event)["fields"] for event in trace.events("nested")] == [event["fields"] for event in expected]
    names = list(expected[0]["fields"])
    table = pyarrow.table(trace.table("nested", columns=names))
    table.validate(full=True)
    assert [without_nulls(row) for row in table.to_pylist()] == [event["fields"] for event in expected]
    assert [str(table[name].type) for name in ("choice", "points", "grid", "half", "low")] == [
        "struct<number: uint64, text: string, both: struct<a: uint8, b: uint8>>",
        "list<item: struct<x: int16, label: string>>",
        "list<item: list<item: uint8>>",
        "double",
        "int8",
    ]
    everything = polars.DataFrame(trace.table())
    assert everything["points"].null_count() == everything["n"].count() > 0 and everything["depth"].null_count() == 0
    assert kestrace.to_parquet(trace, kt.folder / "out") == trace.summary().by_event
