"""The data source, on a local cluster whose two executors are processes of their own."""

import os
import runpy
import shutil
import sys

import duckdb
import nested_ctf
import pytest
from datfile import Event, Format, Trace
from support import EXAMPLES

import kestrace

pytestmark = pytest.mark.spark

PROBES = [
    Format("probe", [("u32 size", 4, 0), ("int old", 4, 1)], '""'),
    Format("probe", [("u64 size", 8, 0), ("u8 new[2]", 2, 0)], '""'),
]


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    sql = pytest.importorskip("pyspark.sql", reason="scripts/python --spark installs pyspark")
    folder = tmp_path_factory.mktemp("spark")
    # A local cluster's workers keep their files under Spark's home.
    (folder / "home").mkdir()
    for name in "bin", "jars", "python":
        (folder / "home" / name).symlink_to(os.path.join(sql.__path__[0], "..", name))
    settings = {
        "spark.master": "local-cluster[2,1,1024]",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.local.dir": folder,
        "spark.sql.warehouse.dir": folder / "warehouse",
        "spark.sql.shuffle.partitions": 2,
        "spark.task.maxFailures": 1,
        # The jobs are too short to repay an optimising compiler.
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
        "spark.executor.extraJavaOptions": "-XX:TieredStopAtLevel=1",
    }
    with pytest.MonkeyPatch.context() as patch:
        for name, value in (
            ("SPARK_LOCAL_IP", "127.0.0.1"),
            ("SPARK_HOME", folder / "home"),
            ("KESTRACE_CACHE", folder / "cache"),
        ):
            patch.setenv(name, str(value))
        patch.setenv("SPARK_SCALA_VERSION", "2.13")
        session = sql.SparkSession.builder.config(
            map={name: str(value) for name, value in settings.items()}
        ).getOrCreate()
        pytest.importorskip("kestrace.spark").register(session)
        yield session
        session.stop()


def load(spark, path, event="sched_switch", **options):
    return spark.read.format("kestrace").option("event", event).options(**options).load(str(path))


def totals(events):
    return len(events), sum(event["ts"] for event in events), sum(event["fields"]["next_pid"] for event in events)


def test_spark_duckdb_and_the_command_agree(kt, spark, sample, root):
    paths = [shutil.copy(path, kt.folder) for path in (sample, root / "bench/data/mixed.dat")]
    frame = load(spark, kt.folder / "*.dat", partitionBytes=100000)
    query = "SELECT source, count(*), sum(ts), sum(next_pid), sum(length(comm)) FROM switches GROUP BY source"
    frame.createOrReplaceTempView("switches")
    rows = {row[0]: tuple(row[1:]) for row in spark.sql(query).collect()}
    for path in paths:
        switches = kestrace.open(path, cache=False).table("sched_switch", columns=frame.columns)  # noqa: F841
        assert rows[path] == duckdb.sql(query).fetchall()[0][1:]
        assert rows[path][:3] == totals(kt.events(path, "-e", "sched_switch"))
    assert frame.rdd.getNumPartitions() > 4
    assert spark.sparkContext._jsc.sc().getExecutorMemoryStatus().size() == 3


def test_selection_options_are_pushed_down(kt, spark, sample):
    expected = totals(kt.events(sample, "-e", "sched_switch", "--cpu", 1, "--pid", "0,247", "--from", 15, "--to", 16))
    condition = "cpu = 1 AND pid IN (0, 247, -3) AND ts >= 15000000000 AND ts < 16000000000"
    filtered = load(spark, sample, partitionBytes=1).where(condition)
    optioned = load(spark, sample, partitionBytes=1, cpu=1, pid="0,247", start=15, end=16)
    for frame in filtered, optioned:
        assert tuple(frame.selectExpr("count(*)", "sum(ts)", "sum(next_pid)").first()) == expected
    assert optioned.rdd.getNumPartitions() < filtered.rdd.getNumPartitions()


def test_a_filter_does_not_stick_to_its_data_frame(kt, spark, sample):
    frame, events = load(spark, sample, pushdown=True), kt.events(sample, "-e", "sched_switch")
    assert frame.union(frame.where("cpu = 1")).count() == len(events) + sum(event["cpu"] == 1 for event in events)
    assert frame.where("cpu = 1").count() < frame.count() == len(events)


def test_schemas_are_unified_and_a_bad_file_is_named_or_skipped(kt, spark, sample):
    (fleet := kt.folder / "fleet").mkdir()
    Trace({0: [Event(1, PROBES[0], (2**32 - 1, -1))]}).write(fleet / "a")
    Trace({0: [Event(2, PROBES[1], (2**64 - 1, [1, 255]))]}).write(fleet / "b")
    nested_ctf.write(fleet / "c", 0)
    (fleet / "junk").write_bytes(bytes(range(256)))
    with pytest.raises(Exception, match="fleet/junk"):
        load(spark, fleet / "*", "probe")
    rows = load(spark, fleet / "*", "probe,nested", ignoreCorruptFiles=True).orderBy("ts").collect()
    assert [(row.source, row.size, row.old, row.new) for row in rows[:2]] == [
        (str(fleet / "a"), 2**32 - 1, -1, None),
        (str(fleet / "b"), 2**64 - 1, None, [1, 255]),
    ]
    expected = [event["points"] for event in kestrace.open(fleet / "c", cache=False).events("nested")]
    assert [row.asDict(recursive=True)["points"] for row in rows[2:]] == expected


def test_a_fleets_delays_and_findings_a_trace_to_a_task(kt, spark, sample, root):
    paths = [shutil.copy(path, kt.folder) for path in (sample, root / "bench/data/mixed.dat")]

    def reader(**options):
        return spark.read.format("kestrace").options(**options).load(str(kt.folder / "*.dat"))

    delays = reader(table="delays", cpu=1, partitionBytes=1)
    assert delays.rdd.getNumPartitions() == 2
    assert dict(delays.groupBy("source").sum("duration_ns").collect()) == {
        path: kt.ask("sql", "SELECT sum(duration_ns) AS ns FROM delays", path, "--cpu", 1)["rows"][0]["ns"]
        for path in paths
    }
    found = reader(analysis="triage").collect()
    assert sorted((row.source, row.start_ns, row.verdict_kind) for row in found) == sorted(
        (path, one["start_ns"], one["verdict"]["kind"]) for path in paths for one in kt.ask("triage", path)["findings"]
    )
    assert found


def test_the_example(kt, spark, sample, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["spark_job.py", str(sample)])
    runpy.run_path(EXAMPLES / "spark_job.py")
    assert f"{sample} 1 {kt.info(sample, '-e', 'sched_switch', '--cpu', 1)['events']}\n" in capsys.readouterr().out
