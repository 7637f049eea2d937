"""Python's tables and analyses say of a partial recording what the command says."""

import pytest
from partial import WAYS, BusyMachine, record
from support import own_cache  # noqa: F401

import kestrace

TABLES = {
    "slices": ["ts", "end_ns", "cpu", "pid"],
    "task_states": ["ts", "end_ns", "pid", "state"],
    "delays": ["ts", "end_ns", "pid", "kind"],
    "interrupts": ["ts", "end_ns", "cpu", "kind"],
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("way", WAYS)
def test_it_agrees_with_the_command(kt, way):
    read = pytest.importorskip("pyarrow").table
    paths = record(kt, BusyMachine(0).run(1500), way).paths
    with kestrace.open(paths) as trace:
        for name, columns in TABLES.items():
            rows = read(trace.table(name, columns=columns, gaps="ignore")).to_pylist()
            found = [tuple("" if value is None else value for value in row.values()) for row in rows]
            assert found == kt.csv_rows("sql", f"select {', '.join(columns)} from {name}", *paths)
        assert read(trace.analyse("latency")["tasks"]).to_pylist() == kt.ask("latency", *paths)["tasks"]
