"""What a Gap tells, and what the tables of spans do about gaps."""

import os
import warnings

import pytest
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


@pytest.fixture
def lossy(tmp_path):
    """CPU 1 loses events at 10.5 s. CPU 0 loses none."""
    switch = "{0}-{1} [00{2}] d..2. {3:.6f}: sched_switch: prev_comm={0} prev_pid={1} prev_prio=120 prev_state=R ==> "
    switch += "next_comm={4} next_pid={5} next_prio=120\n"
    lines = []
    for step in range(10):
        for cpu in 0, 1:
            old, new = 10 * cpu + 5 + step % 2, 10 * cpu + 6 - step % 2
            lines += ["CPU:1 [LOST 7 EVENTS]\n"] * ((step, cpu) == (5, 1))
            lines.append(switch.format(f"t{old}", old, cpu, 10 + step / 10, f"t{new}", new))
    (tmp_path / "trace.txt").write_text("".join(lines))
    with kestrace.open(tmp_path / "trace.txt") as opened:
        yield opened


@pytest.mark.parametrize("name", ["slices", "task_states", "delays", "interrupts"])
def test_a_table_of_spans_obeys_the_policy_for_gaps(lossy, name):
    read = pytest.importorskip("pyarrow").table
    for selection in {}, {"cpu": 0}, {"start": "10.3"}:
        with pytest.raises(OSError, match="7 events were lost on CPU 1"):
            read(lossy.table(name, gaps="raise", **selection))
    with pytest.warns(kestrace.LossWarning, match="7 events were lost on CPU 1"):
        rows = read(lossy.table(name)).to_pylist()
    with warnings.catch_warnings():
        warnings.simplefilter("error", kestrace.LossWarning)
        assert read(lossy.table(name, gaps="ignore")).to_pylist() == rows
        read(lossy.table(name, gaps="raise", end="10.3")).to_pylist()


def test_the_table_of_gaps_lists_them_whatever_the_policy(lossy):
    assert pytest.importorskip("pyarrow").table(lossy.table("gaps", gaps="raise"))["lost"].to_pylist() == [7]
