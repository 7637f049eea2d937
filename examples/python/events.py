"""Which tasks were preempted most, from the event loop."""

import sys
from collections import Counter

import kestrace

preempted: Counter[str] = Counter()
with kestrace.open(sys.argv[1]) as trace:
    for event in trace.events(filter='sched_switch: prev_state == "R+"'):
        preempted[event["prev_comm"]] += 1
for name, count in preempted.most_common(3):
    print(f"{name!r}: {count}")
