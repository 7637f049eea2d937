"""What a Gap tells."""

import os

from ctffile import U32, Struct, Trace
from support import own_cache  # noqa: F401

import kestrace


def test_a_gap_of_ctf_has_its_stream_and_both_times(tmp_path):
    trace = Trace({"tick": Struct(n=U32)})
    packets = trace.packet([(10, "tick", {"n": 1})]) + trace.packet([(50, "tick", {"n": 2})], events_discarded=3)
    with kestrace.open(trace.write(tmp_path / "trace", packets)) as opened:
        (gap,) = opened.gaps()
    assert (gap.lost, gap.start, gap.end, len(gap)) == (3, 10, 50, 6)
    assert os.path.dirname(gap.stream) == str(tmp_path / "trace")
