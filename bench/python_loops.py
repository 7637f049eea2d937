"""One reading loop, chosen by name: python_loops.py LOOP TRACE. Prints a check on what it read, and its seconds."""

import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

SWITCH_FIELDS = ("prev_comm", "prev_pid", "prev_prio", "prev_state", "next_comm", "next_pid", "next_prio")

Loop = Callable[[str], tuple[int, int]]


def bt2_events() -> Callable[[str], Iterator[Any]]:
    import bt2

    return lambda path: (one for one in bt2.TraceCollectionMessageIterator(path) if type(one) is bt2._EventMessageConst)


def bt2_table() -> Loop:
    messages = bt2_events()

    def loop(path: str) -> tuple[int, int]:
        columns: dict[str, list[object]] = {name: [] for name in ("ts", *SWITCH_FIELDS)}
        for message in messages(path):
            event = message.event
            if event.name.endswith("sched_switch"):
                payload = event.payload_field
                columns["ts"].append(message.default_clock_snapshot.ns_from_origin)
                for name in SWITCH_FIELDS:
                    columns[name].append(payload[name]._value)
        return len(columns["ts"]), sum(columns["next_pid"])  # type: ignore[arg-type]

    return loop


def kestrace_table() -> Loop:
    import pyarrow
    import pyarrow.compute

    import kestrace

    # Its first table makes pyarrow import pandas, and its first sum loads its kernels.
    pyarrow.compute.sum(pyarrow.table({"warm": [0]})["warm"])

    def loop(path: str) -> tuple[int, int]:
        table = pyarrow.table(kestrace.open(path, cache=False).table("sched_switch", columns=["ts", *SWITCH_FIELDS]))
        return table.num_rows, pyarrow.compute.sum(table["next_pid"]).as_py()

    return loop


def bt2_fields() -> Loop:
    messages = bt2_events()

    def loop(path: str) -> tuple[int, int]:
        fields = times = 0
        for message in messages(path):
            times ^= message.default_clock_snapshot.ns_from_origin
            for field in message.event.payload_field.values():
                _ = field._value if hasattr(field, "_value") else [item._value for item in field]
                fields += 1
        return fields, times

    return loop


def kestrace_fields() -> Loop:
    import kestrace

    def loop(path: str) -> tuple[int, int]:
        fields = times = 0
        for event in kestrace.open(path, cache=False).events():
            times ^= event.ts
            for name in event:
                _ = event[name]
                fields += 1
        return fields, times

    return loop


def babeltrace_loop(reads_fields: bool) -> Loop:
    import babeltrace

    def loop(path: str) -> tuple[int, int]:
        traces = babeltrace.TraceCollection()
        traces.add_traces_recursive(path, "ctf")
        count = times = 0
        for event in traces.events:
            times ^= event.timestamp
            count += len(event.name)
            for name in event.field_list_with_scope(babeltrace.CTFScope.EVENT_FIELDS) if reads_fields else ():
                _ = event[name]
        return count, times

    return loop


# Each imports what it needs, which is not timed, and returns the loop.
LOOPS: dict[str, Callable[[], Loop]] = {
    "bt2-table": bt2_table,
    "kestrace-table": kestrace_table,
    "bt2-fields": bt2_fields,
    "kestrace-fields": kestrace_fields,
    "babeltrace-names": lambda: babeltrace_loop(False),
    "babeltrace-fields": lambda: babeltrace_loop(True),
}

if __name__ == "__main__":
    chosen = LOOPS[sys.argv[1]]()
    start = time.perf_counter()
    print(*chosen(sys.argv[2]), time.perf_counter() - start)
