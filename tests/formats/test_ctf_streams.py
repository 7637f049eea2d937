"""CTF's packets, clocks, losses, damage, folders and tasks."""

import random
import resource
import struct
import subprocess

import pytest
from ctffile import I32, I64, MAGIC, PACKET_CONTEXT, U8, U32, Int, Struct, Text, Trace, write

TICK = {"tick": Struct(n=U32)}


def ticks(*times):
    return [(time, "tick", {"n": time % 2**32}) for time in times]


def outline(events):
    """Times for events, and words for gaps."""
    return [one["ts"] if "event" in one else "damage" if "damage" in one else f"lost {one['lost']}" for one in events]


@pytest.fixture(params=[1, 2])
def trace(request):
    return Trace(TICK, request.param)


def test_short_timestamps_wrap(kt, trace):
    times = [2**27 - 5, 2**27 + 3, 2**28 + 2, 2**40, 2**40 + 2**27 - 1]
    assert outline(kt.events(trace.write(kt.folder / "t", trace.packet(ticks(*times))))) == times


def test_a_clock_with_no_packet_times_runs_on_across_chunks(kt):
    metadata = """trace { major = 1; minor = 8; byte_order = le; };
        typealias integer { size = 16; } := u16;
        stream { packet.context := struct { u16 packet_size; }; event.header := struct { u16 timestamp; }; };
        event { name = e; fields := struct { integer { size = 8; encoding = UTF8; } filler[500]; }; };"""
    times = range(0, 30000 * 2000, 30000)
    data = b"".join(struct.pack("<HH500x", 8 * 504, time % 2**16) for time in times)
    assert outline(kt.events(write(kt.folder / "t", metadata, s=data))) == list(times)


def test_a_clock_that_overflows_is_rebased(kt, trace):
    trace.offset = 2**60
    folder = trace.write(kt.folder / "t", trace.packet(ticks(5, 9)))
    assert outline(kt.events(folder)) == [5, 9]
    assert "its times count from 0" in kt.run("report", folder).err


def test_discarded_events_and_packets_are_gaps(kt, trace):
    packets = [
        trace.packet(ticks(10), number=7, events_discarded=2**32 - 2),
        trace.packet(ticks(20), number=8, events_discarded=3),
        trace.packet(ticks(30), number=11, events_discarded=3),
    ]
    folder = trace.write(kt.folder / "t", b"".join(packets))
    assert outline(kt.events(folder)) == ["lost None", 10, "lost 5", 20, "lost None", 30]
    assert kt.info(folder)["lost"] == 5
    result = kt.run("report", "--clock-seconds", folder)
    assert len(result.out.splitlines()) == 3
    assert [line.split(" in trace ")[0] for line in result.err.splitlines()] == [
        "WARNING: Tracer may have discarded events between [0.000000010] and [0.000000010]",
        "WARNING: Tracer discarded 5 events between [0.000000010] and [0.000000020]",
        "WARNING: Tracer discarded 2 packets between [0.000000020] and [0.000000030]",
    ]


@pytest.mark.parametrize("bits", [32, 64])
def test_a_count_of_discards_that_lttng_left_at_zero_adds_no_loss(kt, bits):
    context = Struct(**PACKET_CONTEXT.members | {"events_discarded": Int(bits)})
    trace = Trace(TICK, packet_context=context, env={"tracer_name": "lttng-ust"})
    counts = enumerate([0, 7, 0, 7, 0, 0, 9])
    stream = b"".join(trace.packet(ticks(10 * n), number=n, events_discarded=count) for n, count in counts)
    assert outline(kt.events(trace.write(kt.folder / "t", stream))) == [0, "lost 7", 10, 20, 30, 40, 50, "lost 2", 60]


def test_counts_start_again_together(kt):
    trace = Trace(TICK, packet_context=Struct(**PACKET_CONTEXT.members | {"events_discarded": Int(64)}))
    counts = enumerate([(0, 0), (1, 7), (0, 0), (1, 3)])
    stream = b"".join(
        trace.packet(ticks(10 * n), number=number, events_discarded=count) for n, (number, count) in counts
    )
    assert outline(kt.events(trace.write(kt.folder / "t", stream))) == [0, "lost 7", 10, 20, "lost 3", 30]


def test_an_undeclared_id_loses_the_rest_of_its_packet_only(kt, trace):
    first = trace.packet([*ticks(1), (2, 17, None), *ticks(3)])
    folder = trace.write(kt.folder / "t", first + trace.packet(ticks(4, 5), number=1))
    assert outline(kt.events(folder, status=3)) == [1, "damage", 4, 5]
    message = f"{folder}: chan_0: at byte 72: an event has the id 17, which the metadata does not declare; 12 bytes"
    assert message in kt.run("report", folder, status=3).err


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"magic": 5}, "not with the magic number"),
        ({"stream_id": 9}, "stream class 9"),
        ({"packet_size": 4001}, "no whole number of bytes"),
        ({"content_size": 2**50}, "bits of content"),
        ({"content_size": 8}, "header and context take"),
    ],
)
def test_reading_goes_on_after_a_damaged_packet(kt, trace, changes, cause):
    packets = [trace.packet(ticks(1)), trace.packet(ticks(2), **changes), trace.packet(ticks(3), number=1)]
    folder = trace.write(kt.folder / "t", b"".join(packets))
    assert outline(kt.events(folder, status=3)) == [1, "damage", 3]
    error = kt.run("report", folder, status=3).err
    assert "chan_0: at byte 72: " in error
    assert cause in error


def test_an_index_file_tells_where_the_next_packet_is(kt, trace):
    packets = [trace.packet(ticks(MAGIC, MAGIC + 1), magic=0), trace.packet(ticks(MAGIC + 2), number=1)]
    folder = trace.write(kt.folder / "t", b"".join(packets))
    (folder / "index").mkdir()
    entries = [struct.pack(">Q48x", offset) for offset in (0, len(packets[0]))]
    (folder / "index/chan_0.idx").write_bytes(struct.pack(">4I", 0xC1F1DCC1, 1, 0, 56) + b"".join(entries))
    assert outline(kt.events(folder, status=3)) == ["damage", MAGIC + 2]


def test_false_starts_cost_no_more_than_their_size(kt):
    """Each magic number begins a header whose string never ends."""
    metadata = """trace { major = 1; minor = 8; byte_order = le;
        packet.header := struct { integer { size = 32; } magic; string text; }; };"""
    folder = write(kt.folder / "t", metadata, s=struct.pack("<I", MAGIC) * 500000)
    assert outline(kt.events(folder, status=3)) == ["damage"]


def test_a_packet_of_another_stream_class_gets_a_warning(kt):
    metadata = """typealias integer { size = 8; } := u8;
        trace { major = 1; minor = 8; byte_order = le; packet.header := struct { u8 stream_id; }; };"""
    for number in 0, 1:
        metadata += f"""stream {{ id = {number}; packet.context := struct {{ u8 packet_size; }}; }};
            event {{ name = e{number}; stream_id = {number}; fields := struct {{ u8 n; }}; }};"""
    result = kt.run("report", write(kt.folder / "t", metadata, s=bytes([0, 24, 5, 1, 24, 6])))
    assert result.out == "e0: { n = 5 }\ne1: { n = 6 }\n"
    assert "s: at byte 3: a packet is of another stream class" in result.err


def test_a_file_that_is_cut_short_gives_what_it_holds(kt, trace):
    data = trace.packet(ticks(1, 2, 3), padding=8)
    for size, times in ((40, []), (72, [1]), (83, [1, 2]), (90, [1, 2, 3])):
        assert outline(kt.events(trace.write(kt.folder / str(size), data[:size]), status=3)) == [*times, "damage"]


def test_random_damage_never_crashes(kt):
    chance, trace = random.Random(1), Trace({"tick": Struct(n=U32), "say": Struct(text=Text(), n=U8)})
    events = [(time, "say", {"text": "x" * (time % 9), "n": 1}) for time in range(60)]
    streams = []
    for cpu in range(300):
        data = bytearray(trace.packets(events, 10, cpu))
        for _ in range(4):
            data[chance.randrange(len(data))] = chance.randrange(256)
        streams.append(data)
    assert len(kt.events(trace.write(kt.folder / "t", *streams), status=3)) > 300 * 30


@pytest.mark.parametrize(
    ("env", "changes"),
    [
        ({"tracer_name": "lttng-ust", "tracer_major": 2, "tracer_minor": 10}, {"timestamp_end": 1001}),
        ({"tracer_name": "lttng-ust", "tracer_major": 2, "tracer_minor": 13}, {"timestamp_end": 0}),
        (
            {"tracer_name": "barectf", "tracer_major": 2, "tracer_minor": 3, "tracer_patch": 0},
            {"timestamp_begin": 1003},
        ),
    ],
    ids=["event after its packet", "lttng-crash", "event before its packet"],
)
def test_known_tracer_bugs(kt, env, changes):
    trace = Trace(TICK, env=env)
    data = trace.packet(ticks(5)) + trace.packet(ticks(1000, 1010), number=1, events_discarded=1, **changes)
    folder = trace.write(kt.folder / "t", data + trace.packet(ticks(1020), number=2, events_discarded=2))
    assert outline(kt.events(folder)) == [5, "lost 1", 1000, 1010, "lost 1", 1020]
    assert not kt.run("report", "--style", "json", folder).err


def test_rotated_chunks_form_one_trace(kt, trace):
    trace.uuid = 1
    trace.write(kt.folder / "s/archives/b/ust", trace.packet(ticks(1, 2), events_discarded=0))
    trace.events = {**TICK, "late": Struct(n=U8)}
    later = trace.packet([(7, "late", {"n": 1})], number=1, events_discarded=4)
    trace.write(kt.folder / "s/archives/a/ust", later, trace.packet(ticks(5), cpu=1), empty=b"")
    (kt.folder / "s/archives/a/loop").symlink_to(kt.folder / "s")
    events = kt.events(kt.folder / "s")
    assert outline(events) == [1, 2, 5, "lost 4", 7]
    assert not any("source" in one for one in events)


def test_other_traces_in_a_folder_are_merged(kt, trace):
    trace.uuid = 1
    trace.write(kt.folder / "s/a", trace.packet(ticks(1, 4)))
    trace.events = {"tick": Struct(text=Text())}
    trace.write(kt.folder / "s/same-uuid-but-not-the-same", trace.packet([(2, "tick", {"text": "two"})]))
    trace.uuid = 2
    trace.write(kt.folder / "s/c/d", trace.packet([(3, "tick", {"text": "three"})]))
    fields = [{"n": 1}, {"text": "two"}, {"text": "three"}, {"n": 4}]
    assert [one["fields"] for one in kt.events(kt.folder / "s")] == fields


def test_one_bad_trace_among_several_is_skipped(kt, trace):
    trace.write(kt.folder / "s/good", trace.packet(ticks(1)))
    write(kt.folder / "s/bad", "", chan_0=b"data")
    assert outline(kt.events(kt.folder / "s", status=3)) == [1]
    assert "s/bad/metadata: line 1: " in kt.run("info", kt.folder / "s", status=3).err


def test_unix_times_compare_between_machines(kt):
    for time, env in enumerate([{"hostname": "a"}, {"hostname": "b", "architecture_bit_width": 32}]):
        trace = Trace(TICK, env=env)
        trace.write(kt.folder / "s" / env["hostname"], trace.packet(ticks(time)))
    result = kt.run("report", kt.folder / "s")
    assert ([line.split()[2] for line in result.out.splitlines()], result.err) == (["a", "b"], "")


def test_snapshots_share_packets(kt):
    trace = Trace(TICK, env={"tracer_name": "lttng-ust"}, uuid=1)
    packets = [trace.packet(ticks(10 * number), number=number) for number in range(4)]
    trace.write(kt.folder / "s/snapshot-1", b"".join(packets[:3]))
    trace.write(kt.folder / "s/snapshot-2", b"".join(packets[1:]))
    assert outline(kt.events(kt.folder / "s")) == [0, 10, 20, 30]


def test_a_lone_file_says_what_to_do(kt, trace):
    folder = trace.write(kt.folder / "t", trace.packet(ticks(1)))
    for name in ("metadata", "chan_0"):
        assert "name the trace's folder" in kt.run("report", folder / name, status=1).err


def test_ten_thousand_streams_with_few_descriptors(kt):
    trace = Trace(TICK)
    folder = trace.write(kt.folder / "t", *(trace.packet(ticks(9999 - cpu), cpu) for cpu in range(10000)))
    result = subprocess.run(
        kt.command("report", "--style", "csv", folder),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024)),
        capture_output=True,
        text=True,
        env=kt.environment,
        check=True,
    )
    assert [line.split(",")[:2] for line in result.stdout.splitlines()[1:]] == [
        [str(time), str(9999 - time)] for time in range(10000)
    ]


TASK = {"comm": Text(16), "tid": I32, "prio": I32}
SWITCH = Struct(
    **{f"prev_{name}": kind for name, kind in TASK.items()},
    prev_state=I64,
    **{f"next_{name}": kind for name, kind in TASK.items()},
)
KERNEL = {"sched_switch": SWITCH, "work": Struct(owner=I32, filler=Text())}


def switch(time, old, new):
    fields = {"prev_state": 0}
    for side, tid in (("prev", old), ("next", new)):
        fields |= {f"{side}_comm": f"task{tid}", f"{side}_tid": tid, f"{side}_prio": 20}
    return (time, "sched_switch", fields)


def work(time, owner, size=0):
    return (time, "work", {"owner": owner, "filler": "w" * size})


@pytest.mark.threaded
@pytest.mark.parametrize("each", [40, 100000], ids=["small packets", "one huge packet"])
def test_tasks_come_from_switches_across_chunks(kt, each):
    chance, trace, events, owner = random.Random(2), Trace(KERNEL), [], 1
    for run in [30, 5, 1500, 1, 0, 60, 3, 900, 20, 1100]:
        events += [work(len(events) + at, owner, chance.randrange(1500)) for at in range(run)]
        events.append(switch(len(events), owner, owner := owner + 1))
    events[-1] = work(len(events) - 1, owner - 1, 200_000)
    folder = trace.write(kt.folder / "t", trace.packets(events, each))
    owners = [fields.get("owner") or fields["prev_tid"] for _, _, fields in events]
    for threads in (4, 1):
        read = kt.events(folder, "-j", threads)
        assert [(one["ts"], one["event"], one["fields"]) for one in read] == events
        assert [(one["pid"], one["comm"]) for one in read] == [(tid, f"task{tid}") for tid in owners]
    assert kt.events(folder, "--from", "2000ns", "--limit", "5") == read[2000:2005]
    assert kt.info(folder, "--pid", "8")["events"] == 901


def test_a_loss_hides_who_runs_until_the_next_switch(kt):
    trace = Trace(KERNEL)
    packets = [
        trace.packet([switch(1, 1, 2), work(2, 2)]),
        trace.packet([work(3, 0)], number=1, events_discarded=1),
        trace.packet([work(4, 5), switch(5, 5, 6), work(6, 6)], number=2, events_discarded=2),
    ]
    events = kt.events(trace.write(kt.folder / "t", b"".join(packets)))
    assert [one["pid"] for one in events if "event" in one] == [1, 2, None, 5, 5, 6]


def test_contexts_name_the_task(kt):
    trace = Trace(KERNEL, context=Struct(pid=I32, tid=I32, procname=Text(16)))
    contexts = [{"pid": 1, "tid": 8, "procname": name} for name in ("before", "after")]
    folder = trace.write(kt.folder / "t", trace.packet([(*work(at, 0), one) for at, one in enumerate(contexts)]))
    for _index_is_built in (False, True):
        assert [(one["pid"], one["comm"]) for one in kt.events(folder)] == [(8, "before"), (8, "after")]
    assert outline(kt.events(folder, "--comm", "after")) == [1]


def test_packet_contexts_show_with_each_event(kt):
    trace = Trace(TICK, packet_context=Struct(**PACKET_CONTEXT.members, board=Text(), level=Int(8, base=16)))
    data = trace.packet(ticks(1), board="left", level=10) + trace.packet(ticks(2), number=1, board="right", level=11)
    folder = trace.write(kt.folder / "t", data)
    assert kt.lines(folder, "-F", 'tick: board == "right"')[0].endswith(
        'tick: { cpu_id = 0, board = "right", level = 0xB }, { n = 2 }'
    )
    assert kt.events(folder)[0]["context"] == {"board": "left", "level": 10}


def test_events_may_name_their_own_cpu(kt):
    members = {name: kind for name, kind in PACKET_CONTEXT.members.items() if name != "cpu_id"}
    trace = Trace({**TICK, "sample": Struct(perf_cpu=U32, perf_tid=I32)}, packet_context=Struct(**members))
    samples = [(cpu, "sample", {"perf_cpu": cpu % 7, "perf_tid": 40 + cpu}) for cpu in (5, 7, 9)]
    folder = trace.write(kt.folder / "t", trace.packet([*samples, *ticks(10)]))
    assert [(one["cpu"], one["pid"]) for one in kt.events(folder)] == [(5, 45), (0, 47), (2, 49), (None, None)]
    assert outline(kt.events(folder, "--cpu", "2")) == [9]


def test_threads_of_two_containers_stay_apart(kt):
    """Both are thread 1 in their own namespace. A CPU that never switches has only that number."""
    names = {f"{side}_comm": Text() for side in ("prev", "next")}
    numbers = {f"{side}_{what}": I32 for side in ("prev", "next") for what in ("tid", "prio")}
    trace = Trace({"sched_switch": Struct(**names, **numbers, prev_state=I64), **TICK}, context=Struct(vtid=I32))

    def switch(time, before, after):
        values = dict.fromkeys(names, "app") | dict.fromkeys(numbers, 20)
        return time, "sched_switch", values | {"prev_tid": before, "next_tid": after, "prev_state": 1}, {"vtid": 1}

    def tick(time, vtid=1):
        return time, "tick", {"n": 0}, {"vtid": vtid}

    busy = trace.packet([tick(1), switch(2, 5001, 6001), tick(3), switch(4, 6001, 5001), tick(5)])
    folder = trace.write(kt.folder / "t", busy, trace.packet([tick(6, 77)], cpu=1))
    assert [one["pid"] for one in kt.events(folder, "-e", "tick")] == [5001, 6001, 5001, 77]
