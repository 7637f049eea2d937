"""One table, counted by pyarrow, pandas, Polars and DuckDB."""

import sys

import duckdb
import polars
import pyarrow

import kestrace

switches = kestrace.open(sys.argv[1]).table("sched_switch", cpu=1)
print("pyarrow", pyarrow.table(switches).num_rows)
print("pandas", len(switches.to_pandas()))
print("Polars", polars.DataFrame(switches).height)
print("DuckDB", duckdb.sql("SELECT count(*) FROM switches").fetchall()[0][0])
