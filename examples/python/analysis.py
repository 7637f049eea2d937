"""The worst wake-up delay, and each task's time on a CPU from the scheduler's slices."""

import sys

import kestrace

trace = kestrace.open(sys.argv[1])
worst = trace.analyse("latency", comm="cyclictest")["tasks"].to_pandas().iloc[0]
print(f"pid {worst['pid']} waited {worst['max_ns']} ns")
slices = trace.table("slices").to_pandas()
print(slices.groupby("comm")["duration_ns"].sum().nlargest(3).to_dict())
