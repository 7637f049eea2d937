"""Reads what `convert` writes for viewers, and draws it as they do."""

import ast
import json
import shutil
import subprocess
from collections import defaultdict
from decimal import Decimal
from pathlib import Path

import pytest

REPEATED = {"packet", "event", "field", "note"}
DRAWN_SEQUENCE, UNKNOWN_PID = 0x6B740000, 1 << 30
needs_protoc = pytest.mark.skipif(not shutil.which("protoc"), reason="protoc is not installed")


def decode(data):
    command = ["protoc", "--decode=Trace", "viewer.proto"]
    folder = Path(__file__).parent.parent / "output"
    result = subprocess.run(command, input=data, capture_output=True, cwd=folder, check=True)
    assert not result.stderr
    stack = [{}]
    for line in result.stdout.decode().splitlines():
        key, _, text = line.strip().replace(":", "", 1).partition(" ")
        assert not key.isdigit(), "a field that the schema lacks"
        if key == "}":
            stack.pop()
            continue
        value = {} if text == "{" else ast.literal_eval("b" + text).decode() if text[0] == '"' else json.loads(text)
        if key in REPEATED:
            stack[-1].setdefault(key, []).append(value)
        else:
            stack[-1][key] = value
        if text == "{":
            stack.append(value)
    return stack[0]["packet"]


def ftrace_events(packets):
    """Each as (time, CPU, pid, message name, its fields), in the order in which Perfetto's importer takes them."""
    found = []
    for bundle in (packet["bundle"] for packet in packets if "bundle" in packet):
        for event in bundle.get("event", []):
            ((name, fields),) = (item for item in event.items() if item[0] not in ("ts", "pid"))
            found.append((event["ts"], bundle["cpu"], event["pid"], name, fields))
        if compact := bundle.get("compact"):
            name = "sched_switch" if "ts" in compact else "sched_waking"
            found.append((compact.get("ts", compact.get("waking_ts")), bundle["cpu"], None, name, compact))
    return sorted(found, key=lambda event: event[0])


def imported(packets):
    """The importer's slices that end, as (start, end, CPU, what): a pid, or an interrupt's kind and number."""
    running, open_irqs, found = {}, defaultdict(list), []
    for time, cpu, _, name, fields in ftrace_events(packets):
        if name == "sched_switch":
            if cpu in running and fields.get("prev_pid", running[cpu][1]) == running[cpu][1]:
                found.append((running[cpu][0], time, cpu, running[cpu][1]))
            running[cpu] = time, fields["next_pid"]
        elif name.startswith(("irq_handler_e", "softirq_e")):
            stack = open_irqs[cpu, name[:3]]
            if name.endswith("entry"):
                stack.append((time, fields.get("irq", fields.get("vec"))))
            elif stack:
                start, number = stack.pop()
                found.append((start, time, cpu, ("hard" if name[:3] == "irq" else "soft", number)))
    return found


def chrome_entries(data):
    return json.loads(data, parse_float=Decimal)["traceEvents"]


def slices(entries):
    """By the names of their process and thread, in the order of their ends. Fails unless they nest."""
    titles = {(e["name"], e["pid"], e["tid"]): e["args"].get("name") for e in entries if e["ph"] == "M"}
    found, by_id = defaultdict(list), defaultdict(list)
    for entry in (entry for entry in entries if entry["ph"] == "X"):
        title = titles.get(("process_name", entry["pid"], 0)), titles.get(("thread_name", entry["pid"], entry["tid"]))
        found[title].append((entry["name"], int(entry["ts"] * 1000), int((entry["ts"] + entry["dur"]) * 1000)))
        by_id[entry["pid"], entry["tid"]].append(found[title][-1])
    for track in by_id.values():
        ends = []
        for _, start, end in sorted(track, key=lambda one: (one[1], -one[2])):
            ends = [*(outer for outer in ends if outer > start), end]
            assert start <= end == min(ends)
    return dict(found)
