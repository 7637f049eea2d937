"""Writes per-CPU chunks under one clock, which Babeltrace's own writer refuses:  babeltrace_writer.py FOLDER"""

import sys

from kestrace.babeltrace import CTFWriter

writer = CTFWriter.Writer(sys.argv[1])
clock = CTFWriter.Clock("monotonic")
writer.add_clock(clock)

tick = CTFWriter.EventClass("tick")
tick.add_field(CTFWriter.IntegerFieldDeclaration(32), "cpu")
stream_class = CTFWriter.StreamClass("channel")
stream_class.clock = clock
stream_class.add_event_class(tick)

for cpu in range(2):
    stream = writer.create_stream(stream_class)
    for time in range(cpu, 6, 2):
        clock.time = time
        event = CTFWriter.Event(tick)
        event.payload("cpu").value = cpu
        stream.append_event(event)
    stream.flush()
