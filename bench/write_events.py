"""Writes switches with Babeltrace 1.5's API, from the module that is named:  write_events.py MODULE COUNT FOLDER"""

import importlib
import sys

NAMES = ("prev_comm", "next_comm")
NUMBERS = ("prev_pid", "prev_prio", "prev_state", "next_pid", "next_prio")


def main() -> None:
    api = importlib.import_module(sys.argv[1]).CTFWriter
    writer, clock, stream_class = api.Writer(sys.argv[3]), api.Clock("monotonic"), api.StreamClass("cpu")
    switch = api.EventClass("sched_switch")
    for name in NAMES:
        switch.add_field(api.StringFieldDeclaration(), name)
    for name in NUMBERS:
        switch.add_field(api.IntegerFieldDeclaration(32), name)
    stream_class.clock = clock
    stream_class.add_event_class(switch)
    stream = writer.create_stream(stream_class)
    for number in range(1, int(sys.argv[2]) + 1):
        clock.time = 1000 * number
        event = api.Event(switch)
        for name in NAMES:
            event.payload(name).value = "kworker/0:1"
        for name in NUMBERS:
            event.payload(name).value = number
        stream.append_event(event)
        if number % 1000 == 0:
            stream.flush()
    stream.flush()


if __name__ == "__main__":
    main()
