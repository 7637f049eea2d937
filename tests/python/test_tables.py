"""Arrow tables, data frames, Parquet and the analyses' tables."""

import json
import random
from decimal import Decimal

import duckdb
import polars
import pyarrow
import pyarrow.parquet
import pytest
from datfile import Event, Format, Loss, Trace
from events import RENAME, TICK, ticks, workload
from support import EXAMPLES, own_cache, run_python  # noqa: F401

import kestrace
from kestrace._fleet import Fleet


def read(table):
    result = pyarrow.table(table)
    result.validate(full=True)
    return result


def row_of(event):
    """Of a line of the command's JSON."""
    own = {key: event[key] for key in ("ts", "cpu", "pid", "comm")}
    return own | {f"field_{name}" if name in own else name: value for name, value in event["fields"].items()}


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    return workload(4, 6000, order=">", word=4).write(tmp_path_factory.mktemp("mixed") / "mixed.dat")


@pytest.mark.threaded
@pytest.mark.parametrize("threads", [1, 4])
@pytest.mark.parametrize("name", ["sched_switch", "sample", "task_rename"])
def test_rows_are_the_commands(kt, mixed, name, threads):
    table = kestrace.open(mixed, threads=threads).table(name, gaps="ignore")
    expected = [row_of(event) for event in kt.events(mixed, "-e", name) if "event" in event]
    assert read(table).to_pylist() == expected == read(table).to_pylist()


def test_text_of_any_length_and_bytes_is_as_in_events(kt):
    rng, probe = random.Random(5), Format("probe", [("char fixed[11]", 11, 0), ("__data_loc char[] loose", 4, 0)], '""')

    def text():
        return b"".join(rng.choices([b"a", b"\0", b"\xff", "é".encode()], [30, 1, 1, 1], k=rng.randrange(26)))

    trace = kestrace.open(kt.save(Trace({0: [Event(n, probe, (text(), text())) for n in range(500)]})))
    assert read(trace.table("probe", columns=["fixed", "loose"])).to_pylist() == [event.fields for event in trace]


def test_columns_have_the_fields_types(mixed):
    schema = pyarrow.schema(kestrace.open(mixed).table("sample"))
    assert ", ".join(f"{field.name} {field.type}" for field in schema) == (
        "ts int64, cpu int32, pid int32, comm string, level int16, size uint32, big uint64, pair list<item: uint32>, tag string"
    )


def test_chosen_columns(kt):
    trace = kestrace.open(path := kt.save(Trace({1: [Event(7, RENAME, (3, "né"), flags=9)]})))
    columns = ["field_pid", "text", "common_flags", "event", "source", "buffer", "newcomm"]
    assert list(read(trace.table("task_rename", columns=columns)).to_pylist()[0].values()) == (
        [3, "pid=3 newcomm=né", 9, "task_rename", str(path), "", "né"]
    )
    with pytest.raises(kestrace.UsageError, match="'newcomm'"):
        trace.table("task_rename", columns=["newcom"])


def test_several_types_share_a_table_with_nulls(kt, mixed):
    table = kestrace.open(mixed).table(gaps="ignore")
    rows = [{key: value for key, value in row.items() if value is not None} for row in read(table).to_pylist()]
    expected = [row_of(event) | {"event": event["event"]} for event in kt.events(mixed) if "event" in event]
    assert rows == [{key: value for key, value in row.items() if value is not None} for row in expected]
    frame = table.to_pandas()
    assert (str(frame["big"].dtype), frame["big"].max(), str(frame["ts"].dtype)) == ("UInt64", 2**64 - 1, "int64")


def test_of_many_types_only_those_that_occur_get_columns(kt):
    unused = [Format(f"unused{n}", [(f"int field{n}", 4, 1)], '""') for n in range(40)]
    trace = kestrace.open(kt.save(Trace(ticks(3), formats=unused)))
    assert (trace.table().columns[4:], trace.table("tick", "unused7").columns[4:]) == (["n"], ["event", "field7", "n"])


def test_a_type_that_never_occurs_gives_no_rows(kt):
    table = kestrace.open(kt.save(Trace(ticks(3), formats=[RENAME]))).table("task_rename")
    assert (read(table).shape, table.to_pandas().shape, polars.DataFrame(table).shape) == ((0, 6),) * 3


@pytest.mark.parametrize(
    ("old", "new", "type", "values"),
    [
        (("u8 x", 1, 0, 255), ("u32 x", 4, 0, 2**32 - 1), "uint32", [255, 2**32 - 1]),
        (("int x", 4, 1, -1), ("u32 x", 4, 0, 2**32 - 1), "int64", [-1, 2**32 - 1]),
        (("s64 x", 8, 1, -5), ("u64 x", 8, 0, 2**64 - 1), "decimal128(20, 0)", [Decimal(-5), Decimal(2**64 - 1)]),
        (("int x", 4, 1, -5), ("char x[8]", 8, 0, "five"), "string", ["-5", "five"]),
        (("u8 x", 1, 0, 7), ("u32 x[2]", 8, 0, [1, 2]), "string", ["7", "[1,2]"]),
        (("u16 x[2]", 4, 0, [1, 2]), ("s32 x[1]", 4, 1, [-1]), "list<item: int32>", [[1, 2], [-1]]),
        (("int x", 4, 1, 3), ("int y", 4, 1, 4), "int32", [3, None]),
    ],
)
def test_kernels_that_disagree_get_a_type_that_holds_both(kt, old, new, type, values):
    paths = [kt.save(Trace({0: [Event(1, Format("probe", [one[:3]], '""'), one[3:])]})) for one in (old, new)]
    column = read(kestrace.open(paths).table("probe"))["x"]
    assert (str(column.type), column.to_pylist()) == (type, values)


def test_column_names_never_collide_even_in_case(kt):
    fields = [(f"int {name}", 4, 1) for name in ("TS", "field_ts", "a", "A")]
    table = kestrace.open(kt.save(Trace({0: [Event(1, Format("probe", fields, '""'), (1, 2, 3, 4))]}))).table("probe")
    assert table.columns[4:] == ["field_TS", "field_field_ts", "a", "field_A"]
    assert duckdb.sql('SELECT * FROM "table"').fetchall()[0][4:] == (1, 2, 3, 4)


@pytest.mark.parametrize("consume", [pyarrow.table, polars.DataFrame, lambda rows: duckdb.sql("FROM rows").fetchall()])
def test_losses_warn_or_fail_through_every_library(kt, consume):
    trace = kestrace.open(kt.save(Trace({0: [Event(5, TICK, (1,)), Loss(12), Event(9, TICK, (2,))]})))
    with pytest.warns(kestrace.LossWarning, match="12 events"):
        assert len(consume(trace.table("tick"))) == 2
    with pytest.raises(Exception, match="12 events were lost"):
        consume(trace.table("tick", gaps="raise"))
    assert read(trace.table("gaps", columns=["cpu", "lost"])).to_pylist() == [{"cpu": 0, "lost": 12}]


def test_duckdb_and_the_command_agree(kt, sample):
    switches = kestrace.open(sample).table("sched_switch", cpu=1, start="15")  # noqa: F841
    events = kt.events(sample, "-e", "sched_switch", "--cpu", "1", "--from", "15")
    assert duckdb.sql("SELECT count(*), sum(ts), sum(next_pid) FROM switches").fetchall() == [
        (len(events), sum(event["ts"] for event in events), sum(event["fields"]["next_pid"] for event in events))
    ]


def test_a_stream_is_read_in_bounded_batches_and_outlives_its_trace(mixed):
    with kestrace.open(mixed) as trace:
        reader = pyarrow.RecordBatchReader.from_stream(trace.table("tick", "sample", gaps="ignore"))
        total = trace.summary("tick", "sample").events
    sizes = [batch.num_rows for batch in reader]
    assert sum(sizes) == total and max(sizes) <= 4096 < total


@pytest.mark.parametrize("selection", [{}, {"cpu": 1, "tail": 900, "limit": 500}])
def test_parquet_has_a_data_set_for_each_type(kt, mixed, selection):
    trace, folder = kestrace.open(mixed), kt.folder / "new/out"
    rows = kestrace.to_parquet(mixed, folder, gaps="ignore", **selection)
    assert rows == trace.summary(**selection).by_event
    for name in rows:
        times = [event.ts for event in trace.events(gaps="ignore", **selection) if event.name == name]
        assert pyarrow.parquet.read_table(folder / name)["ts"].to_pylist() == times
    whole = kestrace.to_parquet(trace, kt.folder / "one", "sample", gaps="ignore")
    assert list(whole) == ["sample"]
    assert (
        pyarrow.parquet.read_table(kt.folder / "one/sample").to_pylist()
        == read(trace.table("sample", gaps="ignore")).to_pylist()
    )


def test_parquet_keeps_gaps_and_odd_names_and_replaces_nothing(kt):
    types = [Format(name, [], '""', system) for name, system in (("../up", "a"), ("_same", "a"), ("_same", "b"))]
    path = kt.save(Trace({0: [Loss(3), *(Event(1, one) for one in types)]}))
    with pytest.raises(kestrace.GapError):
        kestrace.to_parquet(path, kt.folder / "out", gaps="raise")
    with pytest.raises(Exception, match="nonsense"):
        kestrace.to_parquet(path, kt.folder / "out", gaps="ignore", compression="nonsense")
    assert not list(kt.folder.glob("out*"))
    with pytest.warns(kestrace.LossWarning):
        kestrace.to_parquet(path, kt.folder / "out")
    assert {one.name for one in (kt.folder / "out").iterdir()} == {
        "%2E%2E%2Fup",
        "a.%5Fsame",
        "b.%5Fsame",
        "_gaps.parquet",
    }
    assert pyarrow.parquet.ParquetFile(kt.folder / "out/_gaps.parquet").read()["lost"].to_pylist() == [3]
    with pytest.raises(FileExistsError):
        kestrace.to_parquet(path, kt.folder / "out")


@pytest.mark.parametrize("seed", range(4))
def test_pieces_of_a_file_add_up_to_the_whole(kt, root, seed):
    rng, path = random.Random(seed), str(root / "bench/data/mixed.dat")
    first, last = kt.info(path)["first_ns"], kt.info(path)["last_ns"]
    selection = [{}, {"cpu": 1}, {"start": rng.randrange(first, last)}, {"comm": "<idle>", "end": last - 1000}][seed]
    names = ["ts", "cpu", "next_pid"] + ["comm"] * (seed != 1)
    fleet = Fleet([path], ["sched_switch"], selection)
    columns, pieces = fleet.columns(names), fleet.pieces(rng.randrange(1, 100000), needs_names=seed == 2)
    rows = [
        tuple(row.values()) for piece in pieces for batch in fleet.read(piece, columns) for row in batch.to_pylist()
    ]
    whole = read(kestrace.open(path, cache=False).table("sched_switch", columns=names, **selection))
    assert (
        len(pieces) > 1
        and rows
        and sorted(rows, key=repr) == sorted((tuple(row.values()) for row in whole.to_pylist()), key=repr)
    )


def test_analyses_give_the_commands_answers(kt, sample):
    trace = kestrace.open(sample)
    answer = trace.analyse("latency", comm="cyclictest", max="1ms")
    expected = json.loads(kt.run("latency", "--json", "--comm", "cyclictest", "--max", "1ms", sample, status=4).out)
    assert answer.to_dict() == expected and answer.exceeded and "cyclictest" in str(answer)
    assert read(answer["tasks"]).to_pylist() == expected["tasks"]
    assert trace.analyse("explain", comm="cyclictest")["pid"] == 247
    assert trace.analyse("diff", kestrace.open(sample)).to_dict() == json.loads(
        kt.run("diff", "--json", sample, sample).out
    )
    with pytest.raises(kestrace.UsageError, match="latency"):
        trace.analyse("latancy")
    with pytest.raises(kestrace.UsageError, match="colour"):
        trace.analyse("latency", colour=True)


@pytest.mark.parametrize("name", ["slices", "task_states", "interrupts"])
def test_the_models_tables_are_those_of_sql(kt, sample, name):
    table = kestrace.open(sample).table(name, cpu=1)
    query = f"SELECT count(*) AS n, sum(duration_ns) AS total FROM {name} WHERE cpu = 1"
    expected = kt.run("sql", "--csv", query, sample).out.split()[1]
    assert "{},{}".format(*duckdb.sql('SELECT count(*), sum(duration_ns) FROM "table"').fetchall()[0]) == expected
    assert read(table).num_rows
    with pytest.raises(kestrace.UsageError, match="only by"):
        kestrace.open(sample).table(name, grep="x")


def test_the_examples(kt, sample):
    count = kt.info(sample, "-e", "sched_switch", "--cpu", "1")["events"]
    assert run_python(EXAMPLES / "data_frames.py", sample).stdout.split()[1::2] == [str(count)] * 4
    count = kt.info(sample)["by_event"]["sched_switch"]
    assert run_python(EXAMPLES / "to_parquet.py", sample, kt.folder / "out").stdout.startswith(f"{count} switches\n[(")
    assert run_python(EXAMPLES / "analysis.py", sample).stdout.startswith("pid 247 waited 114")


@pytest.mark.filterwarnings("ignore::kestrace.DamageWarning")
def test_a_damaged_file_fails_a_fleet_by_name_or_gives_what_it_can(kt):
    trace = Trace(ticks(3000, cpus=1))
    content = bytearray((path := kt.save(trace)).read_bytes())
    content[trace.places[0][0] + 4096 + 8 : trace.places[0][0] + 4096 + 12] = b"\xff\xff\x00\x00"
    path.write_bytes(content)

    def count(fleet):
        columns = fleet.columns(None)
        return sum(batch.num_rows for piece in fleet.pieces(1 << 20, True) for batch in fleet.read(piece, columns))

    with pytest.raises(kestrace.InputError, match=path.name):
        count(Fleet([str(path)], ["tick"]))
    assert count(Fleet([str(path)], ["tick"], skips_bad=True)) == kt.info(path, status=3)["events"]
    with pytest.raises(kestrace.UsageError, match="tick"):
        count(Fleet([str(path)], ["tock"]))
