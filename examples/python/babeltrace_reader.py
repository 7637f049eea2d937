"""A script for Babeltrace 1.5. It runs unchanged with `python -m kestrace.babeltrace`."""

import sys
from collections import Counter

import babeltrace

traces = babeltrace.TraceCollection()
if not traces.add_traces_recursive(sys.argv[1], "ctf"):
    sys.exit("no trace there")
switches = Counter(event["cpu_id"] for event in traces.events if event.name == "sched_switch")
print(sorted(switches.items()))
