"""Layouts from people's reports, each with its right values. The inputs are made up."""

import csv
import json

import pytest


@pytest.fixture
def reported(root):
    return lambda name: next((root / "tests/data/reported").glob(f"{name}.*"))


def table(kt, *arguments):
    return list(csv.DictReader(kt.run(*arguments, "--csv").out.splitlines()))


@pytest.mark.parametrize(
    ("name", "events", "times"),
    [
        ("report-retval", 6, {"vfs_read": (4000, 2250), "pipe_read": (1250, 1250), "rw_verify_area": (500, 500)}),
        ("report-retaddr", 4, {"vfs_write": (6000, 5250), "rw_verify_area": (750, 750)}),
        ("report-depth", 4, {"ksys_dup3": (3000, 2600), "expand_files": (400, 400)}),
        (
            "graph-single-spaces",
            8,
            {"vfs_statx": (2000, 800), "filename_lookup": (1000, 700), "path_init": (300, 300), "path_put": (200, 200)},
        ),
        ("mail-wrapped", 4, {"ip_output": (3000, 2750), "skb_push": (250, 250)}),
        ("graph-comment-marker", 4, {"vfs_write": (20000, 20000)}),
    ],
)
def test_graphs(kt, reported, name, events, times):
    info = kt.info(reported(name))
    assert (info["events"], info["skipped"]) == (events, 0)
    rows = table(kt, "funcs", reported(name))
    assert {row["name"]: (int(row["total_ns"]), int(row["self_ns"])) for row in rows} == times


def test_return_values_and_callers(kt, reported):
    exits = kt.events(reported("report-retval"), "-e", "funcgraph_exit")
    assert [one["fields"]["retval"] for one in exits] == [0, -11, -11]
    entries = kt.events(reported("report-retaddr"), "-e", "funcgraph_entry")
    assert all(one["fields"]["retaddr"] for one in entries)


def test_raw_times_in_bare_hex(kt, reported):
    rows = table(kt, "funcs", reported("report-raw-graph"))
    assert {row["name"]: int(row["total_ns"]) for row in rows} == {"vfs_read": 900000, "vfs_write": 50000}


def test_function_arguments(kt, reported):
    fields = [one["fields"] for one in kt.events(reported("function-arguments"))]
    assert sorted(one["ip"] for one in fields) == ["mutex_lock", "mutex_lock", "schedule", "vfs_read"]
    assert fields[0]["args"] == "lock=0xffff888001110000"


def test_buffers_with_like_names_stay_apart(kt, reported):
    path = reported("buffer-mixed-up")
    assert [(one["buffer"], one["cpu"], one["pid"]) for one in kt.events(path)] == [("a.dat", 1, 40), ("b.dat", 2, 41)]
    assert kt.info(path)["skipped"] == 0


def test_perf_script(kt, reported):
    (row,) = table(kt, "latency", reported("perf-script"))
    found = [row[key] for key in ("pid", "comm", "count", "max_ns", "max_at_ns", "max_cpu")]
    assert found == ["4700", "server", "1", "250000", "921700100000", "1"]


def test_babeltrace_text_is_refused_by_name(kt, reported):
    assert "Babeltrace's text" in kt.run("info", reported("babeltrace-text"), status=1).err


@pytest.mark.parametrize(
    ("name", "entries"),
    [
        ("graph-comment-marker", [{"ph": "X", "name": "save", "tid": 42, "ts": 100000020, "dur": 30}]),
        ("driver-markers", [{"ph": "X", "name": "commit", "tid": 42, "ts": 1, "dur": 4}]),
        (
            "track-markers",
            [
                {"ph": "b", "name": "decode", "pid": 500, "ts": 10000100},
                {"ph": "e", "name": "decode", "pid": 500, "ts": 10000400},
                {"name": "cache miss", "pid": 500, "ts": 10000200},
            ],
        ),
        (
            "hitrace-space-markers",
            [
                {"ph": "b", "name": "H:fetch", "id": "41", "ts": 30000100},
                {"ph": "e", "name": "H:fetch", "id": "41", "ts": 30000600},
                {"ph": "C", "name": "H:pending", "args": {"value": 3}, "ts": 30000200},
            ],
        ),
    ],
)
def test_markers(kt, reported, name, entries):
    kt.run("convert", reported(name), "-o", kt.folder / "out.json")
    exported = json.loads((kt.folder / "out.json").read_text())["traceEvents"]
    assert [one for one in entries if not any(one.items() <= other.items() for other in exported)] == []


def test_a_named_track_reaches_perfetto(kt, reported):
    kt.run("convert", reported("track-markers"), "-o", kt.folder / "out.pftrace")
    texts = [one["fields"]["buf"].strip() for one in kt.events(kt.folder / "out.pftrace", "-e", "print")]
    assert texts == ["G|500|Loader|decode|7", "N|500|Loader|cache miss", "H|500|Loader|7"]


@pytest.mark.parametrize(
    ("body", "longest"),
    [
        ("timerlat:  seq:102\tcontext:0\ttimer_latency:7717220", 7717220),
        ("osnoise:   noise:11996\tmax_sample:8765\thw:836\tnmi:0\tirq:1\tsoftirq:0\tthread:0", 8765000),
    ],
)
def test_samples_as_trace_cmd_prints_them(kt, body, longest):
    path = kt.folder / "report.txt"
    path.write_text(f"cpus=1\n  <idle>-0  [000]  205.650024: {body}\n")
    assert [row["max_ns"] for row in table(kt, "latency", path, "--kind", "sample")] == [str(longest)]


@pytest.mark.parametrize("name", ["json-with-ftrace", "systrace-page-script"])
def test_text_inside_something_else(kt, reported, name):
    assert [(one["event"], one["ts"]) for one in kt.events(reported(name))] == [
        ("sched_switch", 5000000000),
        ("sched_switch", 5002000000),
    ]
    assert kt.run("report", reported(name)).err == ""


def test_the_scheduler_text_of_2009(kt, reported):
    rows = table(kt, "top", reported("old-scheduler-text"))
    assert [(row["pid"], row["comm"], row["runtime_ns"], row["preemptions"]) for row in rows] == [
        ("45", "panel", "600000", "0"),
        ("30", "batch", "400000", "1"),
    ]


def test_a_message_with_no_symbol(kt, reported):
    assert [one["fields"]["buf"] for one in kt.events(reported("printk-no-symbol"))] == ["opened /etc/hosts"]
