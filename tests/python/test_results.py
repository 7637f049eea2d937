"""SQL, conversion and the analyses' methods; and showing, pickling and stopping them."""

import json
import multiprocessing
import operator
import os
import pickle
import shutil
import stat
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from html.parser import HTMLParser

import duckdb
import nested_ctf
import polars
import pyarrow
import pytest
from support import interrupted_after, own_cache, run_python  # noqa: F401

import kestrace

ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n"
COUNTED = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {}) SELECT {} FROM n"
PAIR = {"start": "sched_waking", "end": "sched_switch", "key": "pid=next_pid", "by": "comm"}


@pytest.fixture
def trace(sample):
    with kestrace.open(sample) as opened:
        yield opened


def words(options):
    return [word for key, value in options.items() for word in (f"--{key.rstrip('_')}", value)]


def test_sql_is_the_commands(kt, sample, trace):
    query = "SELECT comm, count(*) AS n, avg(duration_ns) AS mean FROM slices GROUP BY comm"
    expected = kt.ask("sql", query, sample, "--cpu", 1)["rows"]
    table = trace.sql(query, cpu=1)
    trace.close()
    assert pyarrow.table(table).to_pylist() == polars.DataFrame(table).to_dicts() == expected != []
    assert list(table.rows()) == duckdb.sql('SELECT * FROM "table"').fetchall()


@pytest.mark.parametrize(
    ("values", "kind", "expected"),
    [
        ("1), (NULL), (-9223372036854775807", "int64", [1, None, -(2**63) + 1]),
        ("1), (2.5", "double", [1.0, 2.5]),
        ("9007199254740993), (2.5", "string", ["9007199254740993", "2.5"]),
        ("1), ('a'), (CAST(x'ff' AS TEXT)", "string", ["1", "a", "\\xff"]),
        ("x'00ff'), (x''", "binary", [b"\0\xff", b""]),
    ],
)
def test_a_column_holds_all_its_values(trace, values, kind, expected):
    table = trace.sql(f"VALUES ({values})")
    for one in table, pickle.loads(pickle.dumps(table)):
        column = pyarrow.table(one)[0]
        assert (str(column.type), column.to_pylist()) == (kind, expected)
        assert [value for (value,) in one.rows()] == expected


def test_a_type_may_show_only_after_more_rows_than_memory_keeps(trace):
    table = trace.sql(COUNTED.format(120000, "printf('%090d', i), CASE WHEN i = 120000 THEN 'last' END"))
    numbers, late = (column.to_pylist() for column in pyarrow.table(table))
    assert list(map(int, numbers)) == list(range(1, 120001)) and late[-2:] == [None, "last"]


def test_no_rows_keep_their_declared_types(trace):
    table = pyarrow.table(trace.sql("SELECT ts, comm FROM sched_switch WHERE 0"))
    assert (table.num_rows, list(map(str, table.schema.types))) == (0, ["int64", "string"])


@pytest.mark.parametrize(("query", "part"), [("SELECT * FROM slice", "slices"), ("DELETE FROM tables", "read-only")])
def test_a_wrong_query(trace, query, part):
    with pytest.raises(kestrace.UsageError, match=part):
        trace.sql(query)


def test_ctrl_c_and_progress_stop_a_query(trace):
    with interrupted_after(0.1):
        trace.sql(ENDLESS)
    with pytest.raises(ZeroDivisionError):
        trace.sql(ENDLESS, progress=lambda done, total: 1 / 0)
    assert list(trace.sql("SELECT 1").rows()) == [(1,)]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("latency", {"comm": "cyclictest"}),
        ("top", {"sort": "switches", "rows": 3}),
        ("irq", {"from_": "15.6", "to": "15.7"}),
        ("triage", {}),
        ("waits", {"comm": "cyclictest"}),
        ("spans", {"start": "softirq_entry", "end": "softirq_exit", "key": "cpu", "rows": 5}),
        ("explain", {"start": "softirq_entry", "end": "softirq_exit", "key": "cpu", "to": "15.6"}),
        ("explain", {"pid": 247, "between": "15.69..15.80"}),
        ("hist", PAIR | {"from_": "15.6"}),
    ],
)
def test_each_method_is_its_command(kt, sample, trace, name, options):
    answer = getattr(trace, name)(**options)
    assert answer.to_dict() == kt.ask(name, sample, *words(options))
    assert str(answer) == kt.run(name, sample, *words(options)).out


def test_an_interval_may_be_two_times(trace):
    found = trace.triage().to_dict()["findings"][0]
    answer = trace.explain(pid=found["pid"], between=(found["start_ns"], found["start_ns"] + found["duration_ns"]))
    assert (answer["delay_ns"], answer.to_dict()["verdict"]["comm"]) == (found["duration_ns"], "hog")


def test_a_time_from_one_answer_goes_into_the_next_question(trace):
    found = trace.triage().to_dict()["findings"][0]
    assert trace.explain(pid=found["pid"], at=found["start_ns"])["delay_ns"] == found["duration_ns"]
    assert trace.latency(pid=found["pid"], max=found["duration_ns"] - 1).exceeded
    with pytest.raises(TypeError, match="kestrace.open"):
        trace.diff("after.dat")


def test_spans_as_an_analysis_a_table_and_in_sql(kt):
    marks = [("1.000", "B|7|frame 1"), ("1.002", "E|7"), ("1.010", "B|7|frame 2"), ("1.040", "E|7")]
    lines = (f"  app-7  [000] ....  {time}000: tracing_mark_write: {text}\n" for time, text in marks)
    (path := kt.folder / "marks.txt").write_text("".join(lines))
    trace, expected = kestrace.open(path), [("frame 1", 2_000_000), ("frame 2", 30_000_000)]
    assert list(trace.table("spans", columns=["name", "duration_ns"]).rows()) == expected
    assert list(trace.sql("SELECT name, duration_ns FROM spans").rows()) == expected
    answer = trace.spans(span="frame*", max="10ms")
    assert answer.exceeded and pyarrow.table(answer["spans"])["name"].to_pylist() == ["frame 2", "frame 1"]


def test_convert(kt, sample, trace):
    assert trace.convert(kt.folder / "a.dat", event="sched:*", cpu=1, limit=50) == [str(kt.folder / "a.dat")]
    assert kt.events(kt.folder / "a.dat") == kt.events(sample, "-e", "sched:*", "--cpu", 1, "--limit", 50)
    with pytest.raises(FileExistsError):
        trace.convert(kt.folder / "a.dat")
    trace.convert(kt.folder / "a.dat", format="chrome", force=True)
    assert json.loads((kt.folder / "a.dat").read_text())["traceEvents"]
    pieces = trace.convert(kt.folder / "b.dat", split="1s", file_version=6)
    assert len(pieces) > 1 and kestrace.open(pieces).summary().events == trace.summary().events
    with pytest.raises(kestrace.UsageError, match="convert has no option 'spilt'"):
        trace.convert(kt.folder / "c.dat", spilt="1s")


def test_a_conversion_that_is_stopped_leaves_nothing(kt, sample):
    (folder := kt.folder / "out").mkdir()
    script = "import kestrace, sys; kestrace.open(sys.argv[1]).convert(sys.argv[2], progress=lambda *_: sys.exit(7))"
    run_python("-c", script, sample, folder / "a.pftrace", status=7)
    assert not list(folder.iterdir())


@pytest.mark.parametrize(("mode", "others"), [(0o600, 0), (0o644, stat.S_IROTH)])
def test_parquet_is_no_more_readable_than_its_trace(kt, sample, mode, others):
    os.chmod(path := shutil.copy(sample, kt.folder), mode)
    before = os.umask(0o022)
    try:
        kestrace.to_parquet(path, kt.folder / "out", "irq_handler_exit")
    finally:
        os.umask(before)
    assert (kt.folder / "out").stat().st_mode & stat.S_IROTH == others


def test_an_answer_pickles_whole(kt, sample):
    path = shutil.copy(sample, kt.folder)
    answer = kestrace.open(path).latency(max="1us")
    pickled = pickle.dumps(answer)
    os.remove(path)
    again = pickle.loads(pickle.dumps(pickle.loads(pickled)))
    assert (str(again), again.to_dict(), again.exceeded) == (str(answer), answer.to_dict(), True)
    assert pyarrow.table(again["tasks"]) == pyarrow.table(answer["tasks"])


def test_a_trace_pickles_by_its_path_and_options(sample, monkeypatch):
    monkeypatch.chdir(sample.parent)
    trace = kestrace.open(sample.name, offsets=[5], cache=False)
    tables = [trace.table("sched_switch", cpu=1, tail=9), trace.table("delays", columns=["ts", "comm"])]
    pickled = pickle.dumps((trace, tables))
    assert len(pickled) < 2000 and pickle.loads(pickled)[0].buffers == trace.buffers
    monkeypatch.chdir("/")
    again, copies = pickle.loads(pickled)
    assert again.summary() == trace.summary()
    assert list(map(pyarrow.table, copies)) == list(map(pyarrow.table, tables))


def test_traces_go_to_other_processes_and_answers_come_back(trace):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert pool.submit(operator.methodcaller("top"), trace).result().to_dict() == trace.top().to_dict()


def test_a_pickled_table_notices_another_trace_in_its_place(kt, sample, root):
    path = shutil.copy(sample, kt.folder)
    pickled = pickle.dumps(kestrace.open(path).table("sched_switch"))
    kt.run("convert", sample, "-e", "irq:*", "-o", path, "--force")
    with pytest.raises(kestrace.InputError, match="other events"):
        list(pickle.loads(pickled).rows())


def test_a_pipe_cannot_be_pickled(sample):
    command = [sys.executable, "-c", "import kestrace, pickle; pickle.dumps(kestrace.open('-'))"]
    result = subprocess.run(command, input=sample.read_bytes(), capture_output=True, check=False)
    assert b"PicklingError: - cannot be opened again" in result.stderr


def test_rows_are_arrows_rows(kt, trace):
    nested_ctf.write(kt.folder / "nested", 0)
    for table in trace.table(limit=5000), kestrace.open(kt.folder / "nested").table(), trace.table("interrupts"):
        assert list(table.rows()) == [tuple(row.values()) for row in pyarrow.table(table).to_pylist()] != []


class Page(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(markup)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        self.texts.append(data)


def test_a_notebook_gets_the_first_rows_and_text_stays_text(trace):
    page = Page(trace.table("sched_switch")._repr_html_())
    assert page.tags.count("tr") == 21 and {"next_comm", "ksoftirqd/0", "(the first 20 rows)"} <= set(page.texts)
    hostile = trace.sql("SELECT '<script>' || char(27) AS \"<b>\", 12 AS number")
    page = Page(hostile._repr_html_())
    assert {"<b>", "<script>\\x1b"} <= set(page.texts) and not {"b", "script"} & set(page.tags)
    assert str(hostile) == "<b>           number\n<script>\\x1b      12"
    page = Page(trace.latency(comm="cyclictest")._repr_html_())
    assert {"tasks", "max_ns", "cyclictest"} <= set(page.texts) and "table" in page.tags
