"""Writes a CTF trace, first an event at a time and then a whole table:  write_ctf.py FOLDER"""

import sys

from kestrace import ctf

with ctf.Writer(sys.argv[1]) as writer:
    reading = writer.event_type("reading", {"sensor": str, "celsius": ctf.i16})
    for cpu in range(2):
        stream = writer.stream(cpu)
        stream.append(reading, 1000 + cpu, sensor="core", celsius=40 + cpu)

    writer.write_table("fan", {"ts": [500, 1500, 2500], "cpu": [0, 1, 0], "rpm": [900, 1200, 1100]})
