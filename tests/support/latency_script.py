"""Wake-up latencies from the kernel's text, the short way: a second opinion that shares nothing with the model."""

import re
from collections import defaultdict

LINE = re.compile(r"\[(\d+)\] \S+ +(\d+)\.(\d{6}): (sched_waking|sched_wakeup|sched_wakeup_new|sched_switch): (.*)")


def wakeup_latencies(text):
    """For each pid, a list of (start, latency), in nanoseconds."""
    running, woken, latencies = {}, {}, defaultdict(list)
    for cpu, seconds, micros, event, body in LINE.findall(text):
        now = int(seconds + micros) * 1000
        if event == "sched_switch":
            pid = running[cpu] = int(re.search(r"next_pid=(\d+)", body)[1])
            if pid in woken:
                latencies[pid].append((woken[pid], now - woken.pop(pid)))
            continue
        pid = int(re.search(r" pid=(\d+)", body)[1])
        if event != "sched_wakeup":
            woken[pid] = now
        elif pid in running.values():
            woken.pop(pid, None)
    return latencies
