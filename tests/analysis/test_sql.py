"""The oracle is SQLite itself, on ordinary tables that hold the same rows."""

import json
import re
import sqlite3
import struct
from random import Random

import pytest
from analysed import ADDRESS, INT, TEXT, TICK, form
from conftest import Tool
from datfile import Event, Format, Loss, Stamp, Trace

PROVIDED = ["slices", "task_states", "delays", "interrupts"]
EVENTS = ["sched_switch", "sched_waking", "irq_handler_entry", "softirq_entry"]
WINDOW = "BETWEEN 15689000000 AND 15790000000"
ENDS_OF_AN_IRQ = ["entry: irq=9 name=disk", "exit: irq=9 ret=handled"]
QUERIES = [
    f"SELECT ts, comm, next_comm FROM sched_switch WHERE ts {WINDOW} AND cpu = 1",
    "SELECT count(*) FROM sched_switch WHERE ts > 15.6e9 + 0.5 AND pid IN (0, 247, 248) AND cpu IN (1, 3, 77)",
    "SELECT count(*) FROM sched_switch WHERE cpu = '1' AND ts < 'x' AND next_comm = 'HOG' COLLATE NOCASE",
    "SELECT count(*) FROM sched_switch WHERE pid = -1 OR cpu = 1.5 OR ts = NULL OR ts > 1e30",
    "SELECT min(ts), (SELECT max(ts) FROM sched_waking WHERE cpu = 2) FROM sched_waking",
    "SELECT ts FROM sched_switch WHERE ts < 15e9 ORDER BY ts DESC LIMIT 7",
    """SELECT w.ts, (SELECT min(ts) FROM sched_switch s WHERE s.next_pid = w.field_pid AND s.ts >= w.ts)
       FROM sched_waking w WHERE w.field_comm = 'cyclictest'""",
    """SELECT i.ts, (SELECT comm FROM slices s WHERE s.cpu = i.cpu AND s.ts <= i.ts ORDER BY ts DESC LIMIT 1)
       FROM irq_handler_entry i""",
    "SELECT i.ts, s.pid FROM irq_handler_entry i JOIN slices s ON s.cpu = i.cpu AND s.ts <= i.ts AND i.ts < s.end_ns",
    "SELECT i.ts, s.pid FROM irq_handler_entry i LEFT JOIN slices s ON s.ts <= i.ts AND i.ts < s.end_ns",
    """SELECT d.ts, i.name FROM delays d CROSS JOIN interrupts i ON i.cpu = d.cpu AND i.ts < d.end_ns AND i.end_ns > d.ts
       WHERE d.duration_ns > 20e6""",
    "SELECT count(*), sum(b.vec) FROM irq_handler_entry a JOIN softirq_entry b ON (a.ts + b.ts) % 97 = 0",
    "SELECT a.ts, b.ts FROM irq_handler_entry a JOIN interrupts b ON b.ts = a.ts OR (b.name = a.name AND b.cpu = 2)",
    "SELECT count(*) FROM slices WHERE pid = 247 OR comm = 'cyclictest' OR ts = 15689202812",
    "SELECT count(*) FROM irq_handler_entry a JOIN irq_handler_entry b USING (name) WHERE a.ts < b.ts",
    *(f"SELECT * FROM {table} WHERE end_ns >= 15700000000 AND ts <= 15700000000" for table in PROVIDED),
    *(f"SELECT * FROM {table} WHERE cpu = 1 AND pid = 248 AND end_ns {WINDOW}" for table in PROVIDED),
]


def rows(kt, query, *arguments, **options):
    return [tuple(row.values()) for row in kt.ask("sql", query, *arguments, **options)["rows"]]


def load(database, name, records):
    kinds = {key: "INTEGER" for key in records[0]}
    kinds |= {key: "TEXT" for record in records for key, value in record.items() if isinstance(value, str)}
    database.execute(f"CREATE TABLE {name}({', '.join(f'[{key}] {kind}' for key, kind in kinds.items())})")
    database.executemany(
        f"INSERT INTO {name} VALUES({', '.join('?' * len(kinds))})", [tuple(r.values()) for r in records]
    )


def event_row(event):
    fields = {f"field_{key}" if key in event else key: value for key, value in event["fields"].items()}
    return {**{key: event[key] for key in ("ts", "cpu", "pid", "comm")}, **fields}


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    return Tool(tmp_path_factory.mktemp("sql"))


@pytest.fixture(scope="module")
def oracle(shared, sample):
    database = sqlite3.connect(":memory:")
    for name in EVENTS:
        load(database, name, [event_row(event) for event in shared.events(sample, "-e", name)])
    for name in PROVIDED:
        load(database, name, shared.ask("sql", f"SELECT * FROM {name}", sample)["rows"])
    yield database
    database.close()


@pytest.mark.parametrize("query", QUERIES)
def test_agrees_with_ordinary_tables(shared, sample, oracle, query):
    assert sorted(rows(shared, query, sample), key=repr) == sorted(oracle.execute(query), key=repr)


GROUPINGS = [
    "SELECT cpu, next_comm, count(*), min(ts), sum(prev_prio) FROM sched_switch GROUP BY 1, 2",
    "SELECT next_comm, pid, count(*) FROM sched_switch WHERE ts > 15e9 GROUP BY 1, 2 ORDER BY 1 DESC, 2",
    "SELECT comm, max(ts), next_comm FROM sched_switch WHERE next_prio < 120 GROUP BY comm HAVING count(*) > 3",
    "SELECT cpu, group_concat(next_pid), count(DISTINCT comm) FROM sched_switch GROUP BY cpu ORDER BY cpu DESC",
    "SELECT comm COLLATE NOCASE, count(*) FROM sched_switch GROUP BY 1",
    "SELECT pid, count(DISTINCT rowid) FROM sched_switch GROUP BY pid",
    "SELECT pid, count(*) FROM sched_switch WHERE cpu = 1 OR next_pid = 247 GROUP BY pid",
    "SELECT pid, count(*) FROM sched_switch WHERE cpu IN (1, 2) GROUP BY pid",
    "SELECT pid, count(*) FROM sched_switch WHERE cpu = 77 GROUP BY pid",
    "SELECT a.cpu, count(*) FROM irq_handler_entry a JOIN softirq_entry b USING (cpu) GROUP BY a.cpu",
    "SELECT b.vec, count(*) FROM irq_handler_entry a RIGHT JOIN softirq_entry b ON a.irq % 9 = b.vec GROUP BY b.vec",
    """SELECT ts, (SELECT vec FROM softirq_entry e WHERE +e.cpu = i.cpu GROUP BY vec ORDER BY count(*) DESC, vec)
       FROM irq_handler_entry i""",
]


@pytest.mark.parametrize("query", GROUPINGS)
def test_groups_are_sqlites_and_in_its_order(shared, sample, oracle, query):
    assert rows(shared, query, sample) == list(oracle.execute(query))


@pytest.mark.parametrize("keys", ["event", "comm, event", "pid, cpu"])
def test_groups_of_all_events_need_no_sort(shared, sample, keys):
    query = f"SELECT {keys}, count(*), sum(ts) FROM events GROUP BY "
    assert rows(shared, query + keys, sample) == rows(shared, query + "+" + keys, sample)
    assert "B-TREE" not in str(rows(shared, f"EXPLAIN QUERY PLAN {query}{keys}", sample))


def test_groups_that_outgrow_memory_are_merged(kt):
    """Each number comes twice, far apart, so that its rows lie in different runs."""
    count = 50000
    trace = kt.save(Trace({0: [Event(n + 1, TICK, (n * 7919 % count,)) for n in range(2 * count)]}))
    found = kt.csv_rows("sql", "SELECT n, group_concat(ts, ' ') FROM tick GROUP BY 1 ORDER BY 1 DESC", trace)
    assert found == sorted(((n * 7919 % count, f"{n + 1} {n + 1 + count}") for n in range(count)), reverse=True)


@pytest.mark.threaded
@pytest.mark.parametrize("seed", range(12))
def test_random_bounds_change_no_row(shared, sample, oracle, seed):
    random = Random(seed)
    table = (PROVIDED + EVENTS[:2])[seed % 6]
    columns = ["ts", "cpu", "pid", *(["end_ns"] if table in PROVIDED else [])]
    model = random.choice(oracle.execute(f"SELECT {', '.join(columns)} FROM {table} WHERE cpu NOT NULL").fetchall())
    tests = [
        f"{name} {random.choice(['=', '<=', '>=', '>', '<'])} {value}"
        for name, value in zip(columns, model, strict=True)
    ]
    query = f"SELECT * FROM {table} WHERE {' AND '.join(random.sample(tests, 2))}"
    assert sorted(rows(shared, query, sample, "-j", 3), key=repr) == sorted(oracle.execute(query), key=repr)


def test_an_or_keeps_rows_that_are_alike_and_repeats_none(kt):
    lines = [f"  a-1  [00{cpu}] d.h1. 1.000000: irq_handler_{end}" for cpu in (0, 0, 1) for end in ENDS_OF_AN_IRQ]
    path = kt.folder / "trace.txt"
    path.write_text("\n".join(lines) + "\n")
    query = "SELECT cpu FROM interrupts WHERE cpu = 0 OR ts = 1000000000"
    assert "MULTI-INDEX OR" in kt.run("sql", f"EXPLAIN QUERY PLAN {query}", path).out
    assert sorted(rows(kt, query, path)) == [(0,), (0,), (1,)]


def test_the_selection_narrows_every_table(shared, sample, oracle):
    query = "SELECT count(*) FROM sched_switch WHERE cpu = 1 AND ts < 15.8e9"
    assert (
        rows(shared, query, sample, "--cpu", "0,1", "--from", "15")
        == oracle.execute(f"{query} AND ts >= 15e9").fetchall()
    )
    assert rows(shared, query, sample, "--cpu", "0") == rows(shared, query, sample, "-e", "sched_waking") == [(0,)]
    assert rows(shared, "SELECT DISTINCT cpu FROM interrupts", sample, "--cpu", "2", "-e", "sched_waking") == [(2,)]


def test_bounds_and_joins_spare_the_trace(kt):
    wide = form("wide", n=INT, pad=("char {}[1000]", 1000, 0))
    path = kt.save(
        Trace({cpu: [Event(1000 * i, wide, (i, ""), 1 + i // 2000) for i in range(4000)] for cpu in range(2)})
    )
    kt.run("index", path)
    size, base = path.stat().st_size, kt.bytes_read("sql", "SELECT 1", path)
    for query, share in [
        ("SELECT * FROM wide WHERE ts BETWEEN 5000 AND 9000", 0.2),
        ("SELECT n FROM wide WHERE cpu = 1", 0.6),
        ("SELECT n FROM wide WHERE pid = 2", 0.65),
        ("SELECT max(ts) FROM events", 0.6),
        ("SELECT count(*) FROM wide a JOIN wide b USING (n)", 3.2),
        ("SELECT (SELECT min(ts) FROM wide b WHERE b.n = a.n) FROM wide a", 3.2),
    ]:
        assert kt.bytes_read("sql", query, path, "-j", 1) - base < share * size, query


def test_any_name_is_a_table_or_a_column(kt):
    odd = form("select", "a", TS=INT, order=TEXT, text=INT, field_text=INT, site=ADDRESS)
    kinds = [form(name, "b", n=INT) for name in ("events", "SELECT", "sqlite_master", "select")]
    events = [Event(1, odd, (2, "it's\"", 3, 4, 2**64 - 16)), *(Event(2, kind, (9,)) for kind in kinds)]
    path = kt.save(Trace({0: events}))
    first, second = kt.ask("sql", 'SELECT * FROM "select"', path)["rows"]
    assert list(first.items())[4:] == [
        ("field_TS", 2), ("order", "it's\""), ("field_text", 3), ("field_field_text", 4), ("site", -16), ("n", None),
    ]  # fmt: skip
    assert (second["n"], second["order"]) == (9, None)
    assert rows(kt, 'SELECT ts FROM "b:select"', path) == [(2,)]
    assert rows(kt, 'SELECT common_pid FROM "select" WHERE site = 0xfffffffffffffff0', path) == [(1,)]
    for name in ("event_events", "event_SELECT", "event_sqlite_master"):
        assert rows(kt, f"SELECT n FROM {name} WHERE '{name}' IN (SELECT name FROM tables)", path) == [(9,)]


def test_arrays_are_json_and_functions_help(kt):
    listing = Format("list", [("int items[2]", 8, 1), ("unsigned long site", 8, 0)], '"n=%d", REC->items[0]')
    trace = Trace({0: [Event(i, listing, ([i, -5], 0x1004)) for i in range(1, 11)]})
    trace.symbols = "0000000000001000 T alpha\n0000000000002000 T _etext\n"
    query = "SELECT json_extract(items, '$[1]'), symbol(site), symbol(5), percentile(ts, 90), min(text) FROM list"
    assert rows(kt, query, trace) == [(-5, "alpha", None, 9, "n=1")]
    assert json.loads(rows(kt, "SELECT fields FROM events WHERE event = 'list'", trace)[0][0]) == {
        "items": [1, -5],
        "site": 0x1004,
    }


def test_gaps_show_and_a_clock_that_steps_back_is_sorted(kt):
    events = [Event(500, TICK, (0,)), Stamp(100), Event(100, TICK, (1,)), Loss(3), Event(900, TICK, (2,))]
    path = kt.save(Trace({0: events}))
    assert rows(kt, "SELECT ts, cpu, lost FROM gaps", path) == [(900, 0, 3)]
    assert rows(kt, "SELECT ts FROM tick ORDER BY ts", path) == [(100,), (500,), (900,)]
    assert "the table gaps tells where" in kt.run("sql", "SELECT count(*) FROM tick", path).err


def test_several_traces_share_tables(kt):
    paths = [kt.save(Trace({0: [Event(time, TICK, (time,))]})) for time in (7, 3)]
    assert rows(kt, "SELECT n, source FROM tick", *paths) == [(3, str(paths[1])), (7, str(paths[0]))]


def test_output_forms(kt, sample):
    query = "SELECT 1 a, 0.1 a, x'00ff' b, NULL c, '=x' d, 1e999 e"
    assert kt.ask("sql", query, sample) == {
        "rows": [{"a": 1, "a:1": 0.1, "b": "00ff", "c": None, "d": "=x", "e": None}]
    }
    assert kt.run("sql", query, sample, "--csv").out == "a,a:1,b,c,d,e\n1,0.1,00ff,,'=x,inf\n"
    assert kt.run("sql", "SELECT 'abc' name, 12345 n", sample).out == "name      n\nabc   12345\n"
    assert kt.ask("sql", "SELECT 1 WHERE 0", sample) == {"rows": []}
    assert len(rows(kt, "SELECT * FROM events", sample)) == kt.info(sample)["events"]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("DELETE FROM sched_switch", "read-only"),
        ("DROP TABLE tables", "read-only"),
        ("ATTACH 'made.db' AS made", "read-only"),
        ("VACUUM INTO 'made.db'", "read-only"),
        ("PRAGMA temp_store_directory = '.'", "read-only"),
        ("SELECT 1; SELECT 2", "one statement"),
        ("SELECT * FROM sched_swich", "did you mean 'sched_switch'?"),
        ('SELECT "prev_cmm" FROM sched_switch', "did you mean 'prev_comm'?"),
        ("SELEC", "syntax error"),
        ("-- nothing", "empty"),
        ("SELECT percentile(comm, 50) FROM events", "takes an integer"),
    ],
)
def test_refusals(kt, sample, tmp_path, query, message):
    assert message in kt.run("sql", "--", query, sample, status=2, cwd=tmp_path).err
    assert not (tmp_path / "made.db").exists()


NESTED = """/* CTF 1.8 */
typealias integer { size = 8; align = 8; signed = false; } := u8;
trace { major = 1; minor = 8; byte_order = le; };
event { name = "app:move"; fields := struct {
    struct { u8 x; floating_point { exp_dig = 11; mant_dig = 53; align = 8; } speed; } at;
    enum : u8 { slow, fast } gear;
    u8 path[2];
}; };
"""


def test_nested_ctf_values(kt, tmp_path):
    folder = tmp_path / "ctf"
    folder.mkdir()
    (folder / "metadata").write_text(NESTED)
    (folder / "stream").write_bytes(b"".join(struct.pack("<Bd3B", x, x / 4, x % 2, 7, x) for x in (1, 2, 3)))
    query = """SELECT json_extract(at, '$.speed'), value FROM "app:move", json_each("app:move".path) WHERE gear = 0"""
    assert rows(kt, query, folder) == [(0.5, 7), (0.5, 2)]
    groups = kt.ask("hist", folder, "--by", "gear.label", "--value", "at.speed")["groups"]
    assert [(one["gear.label"], one["total"], one["max"]) for one in groups] == [
        ("fast", 1.0, 0.75),
        ("slow", 0.5, 0.5),
    ]


def test_the_manuals_examples_run(kt, root, sample):
    wakers, worst, softirqs, spans = re.findall(r"```sql\n(.*?)```", (root / "docs/sql.md").read_text(), re.DOTALL)
    assert sum(count for _, count in rows(kt, wakers, sample)) == len(
        kt.events(sample, "-F", 'sched_waking: comm == "cyclictest"')
    )
    assert rows(kt, worst, sample)[0][0] == "hog"
    assert {vector for vector, wait in rows(kt, softirqs, sample) if wait > 0} == {1, 7, 8}
    marks = [("1.000", "B|7|frame 1"), ("1.002", "E|7"), ("1.010", "B|7|frame 2")]
    lines = (f"  app-7  [000] ....  {time}000: tracing_mark_write: {text}\n" for time, text in marks)
    (path := kt.folder / "marks.txt").write_text("".join(lines))
    assert rows(kt, spans, path) == [("frame *", 1, 2_000_000, None)]
