"""kestrace.babeltrace's CTFWriter, against Debian's python3-babeltrace and where it goes further."""

import gc
import json
import os
import re
import runpy
import subprocess
import sys

import pytest
import writer_scenarios as scenarios

from kestrace.babeltrace import ByteOrder, CTFStringEncoding, CTFWriter


def peer(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True, env={"PATH": os.environ["PATH"]})


def text(folder, program="babeltrace"):
    return peer(program, "--clock-seconds", folder).stdout


@pytest.fixture(scope="module")
def theirs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("theirs")
    return {"folder": folder, **json.loads(peer("/usr/bin/python3", scenarios.__file__, folder).stdout)}


@pytest.mark.parametrize("seed", scenarios.SEEDS)
def test_the_same_script_gives_the_same_events(theirs, tmp_path, seed):
    scenarios.write_random(CTFWriter, str(tmp_path), seed)
    expected = text(theirs["folder"] / str(seed))
    assert expected.count("\n") == 40
    assert text(tmp_path) == expected
    assert sorted(os.listdir(tmp_path)) == sorted(os.listdir(theirs["folder"] / str(seed)))


def test_the_same_misuse_raises_the_same(theirs, tmp_path):
    assert scenarios.misuse(CTFWriter, str(tmp_path)) == theirs["misuse"]


def test_it_has_the_same_names(theirs):
    assert scenarios.members(CTFWriter) == theirs["members"]


class Ticks:
    def __init__(self, folder, declaration=None, order=ByteOrder.BYTE_ORDER_NATIVE, frequency=10**9):
        self.writer, self.clock = CTFWriter.Writer(str(folder)), CTFWriter.Clock("c")
        self.writer.byte_order, self.clock.frequency = order, frequency
        self.stream_class, self.event_class = CTFWriter.StreamClass("cpu"), CTFWriter.EventClass("tick")
        self.event_class.add_field(declaration or CTFWriter.IntegerFieldDeclaration(32), "n")
        self.stream_class.clock = self.clock
        self.stream_class.add_event_class(self.event_class)
        self.streams = [self.writer.create_stream(self.stream_class) for _ in range(2)]

    def add(self, cpu, time):
        self.clock.time = time
        event = CTFWriter.Event(self.event_class)
        event.payload("n").value = time
        self.streams[cpu].append_event(event)

    def end(self):
        del self.writer
        gc.collect()


def test_chunks_share_a_clock(tmp_path):
    ticks = Ticks(tmp_path, order=ByteOrder.BYTE_ORDER_NETWORK)
    for cpu, times in [(0, [0, 2, 4]), (1, [1, 3, 5, 7]), (0, [6, 8])]:
        ticks.streams[cpu].append_discarded_events(cpu)
        for time in times:
            ticks.add(cpu, time)
    with pytest.raises(ValueError, match="stream 'cpu_1'.*from 7 to 6"):
        ticks.add(1, 6)
    ticks.end()
    for program in ("babeltrace", "babeltrace2"):
        result = peer(program, tmp_path)
        assert re.findall(r"n = (\d)", result.stdout) == list("012345678")
        assert result.stderr.count("discarded 1 event") == 1


def test_time_is_in_nanoseconds_at_any_frequency(tmp_path):
    ticks = Ticks(tmp_path, frequency=1000)
    ticks.add(0, 2_500_000_000)
    ticks.end()
    assert text(tmp_path, "babeltrace2").startswith("[2.500000000]")


def test_streams_outlive_their_writer(tmp_path):
    character = CTFWriter.IntegerFieldDeclaration(8)
    character.encoding, character.alignment = CTFStringEncoding.UTF8, 8
    ticks = Ticks(tmp_path)
    ticks.end()
    late = CTFWriter.EventClass("late")
    late.add_field(CTFWriter.ArrayFieldDeclaration(character, 3), "word")
    ticks.stream_class.add_event_class(late)
    event = CTFWriter.Event(late)
    for index, code in enumerate(b"hi\0"):
        event.payload("word").field(index).value = code
    ticks.streams[0].append_event(event)
    ticks.streams[0].flush()
    assert text(tmp_path, "babeltrace2").endswith('late: { word = "hi" }\n')


def test_the_example(tmp_path, root, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["", str(tmp_path)])
    runpy.run_path(str(root / "examples/python/babeltrace_writer.py"))
    gc.collect()
    assert re.findall(r"cpu = (\d)", text(tmp_path)) == list("010101")
