"""A trace's scheduler events as Parquet, and a query on those files."""

import sys

import duckdb

import kestrace

rows = kestrace.to_parquet(sys.argv[1], sys.argv[2], "sched:*")
print(rows["sched_switch"], "switches")
switches = duckdb.read_parquet(f"{sys.argv[2]}/sched_switch/*.parquet")
print(switches.aggregate("next_comm, count(*) AS times").order("times DESC").limit(3).fetchall())
