"""`convert` to Perfetto's protobuf, which protoc decodes, and to Chrome's JSON."""

import random
from decimal import Decimal

import pytest
from datfile import Event, Format, Loss, Trace
from events import ENTRY, EXIT, HELPER, MARK_WRITE, MARKER, SAMPLE, SCHEDULE, SWITCH, SYMBOLS, TICK, workload
from exports import DRAWN_SEQUENCE, UNKNOWN_PID, chrome_entries, decode, ftrace_events, imported, needs_protoc, slices
from perfettofile import parse

WAKE_FIELDS = [("char comm[16]", 16, 0), ("pid_t pid", 4, 1), ("int prio", 4, 1), ("int target_cpu", 4, 1)]
WAKING = Format("sched_waking", WAKE_FIELDS, '""', "sched")
WAKEUP = Format("sched_wakeup", WAKE_FIELDS, '""', "sched")
IRQ_ENTRY = Format("irq_handler_entry", [("int irq", 4, 1), ("__data_loc char[] name", 4, 0)], '""', "irq")
IRQ_EXIT = Format("irq_handler_exit", [("int irq", 4, 1), ("int ret", 4, 1)], '""', "irq")
TIMER_ENTRY = Format("local_timer_entry", [("int vector", 4, 1)], '""', "irq_vectors")
TIMER_EXIT = Format("local_timer_exit", [("int vector", 4, 1)], '""', "irq_vectors")
IDLE = Format("cpu_idle", [("u32 state", 4, 0), ("u32 cpu_id", 4, 0)], '""', "power")
FREQUENCY = Format("cpu_frequency", IDLE.fields, '""', "power")
SOFT_ENTRY = Format("softirq_entry", [("unsigned int vec", 4, 0)], '""', "irq")
SOFT_EXIT = Format("softirq_exit", SOFT_ENTRY.fields, '""', "irq")


def switch(time, before, after, state=1):
    return Event(time, SWITCH, (f"t{before}", before, 120, state, f"t{after}", after, 120), before)


def marker(time, text, pid=7):
    return Event(time, MARKER, (MARK_WRITE, text), pid)


def convert(kt, name, *arguments):
    result = kt.run("convert", *arguments, "-o", kt.folder / name, "--force")
    return (kt.folder / name).read_bytes(), result.err


def perfetto(kt, *arguments):
    return decode(convert(kt, "out.pftrace", *arguments)[0])


def bundled(packets):
    """The recorded events, each as (time, CPU, pid, message name, its fields)."""
    found = []
    for *where, name, fields in ftrace_events(one for one in packets if one["sequence"] < DRAWN_SEQUENCE):
        own = dict(tuple(one.values()) for one in fields.get("field", []))
        found.append((*where, fields["name"], own) if name == "generic" else (*where, name, fields))
    return sorted(found, key=lambda event: event[:2])


def track_events(packets):
    names = {one["track"]["uuid"]: one["track"].get("name") for one in packets if "track" in one}
    events = [(one["ts"], one["track_event"]) for one in packets if "track_event" in one]
    events.sort(key=lambda event: event[0])
    return [(time, names[event["track"]], event["type"], event.get("name")) for time, event in events]


def chrome(kt, *arguments):
    return chrome_entries(convert(kt, "out.json", *arguments)[0])


@needs_protoc
def test_perfetto_has_every_event_of_a_real_trace_with_its_fields(kt, sample):
    packets = perfetto(kt, sample, "--limit", "5000")
    wanted = [(e["ts"], e["cpu"], e["pid"], e["event"], e["fields"]) for e in kt.events(sample, "--limit", "5000")]
    found = bundled(packets)
    for event in found:
        event[4].pop("(text)", None)
    assert found == wanted
    assert packets[0]["flags"] == 1
    assert packets[0]["system"]["names"]["release"].startswith("6.12")


@needs_protoc
def test_perfetto_draws_wake_ups_counters_and_vectors(kt):
    records = [
        Event(5, TIMER_EXIT, (236,)),
        Event(10, WAKEUP, ("a", 5, 120, 0)),
        Event(20, WAKING, ("a", 5, 120, 0)),
        Event(30, WAKEUP, ("a", 5, 120, 0)),
        Event(40, IDLE, (2**32 - 1, 3)),
        Event(50, FREQUENCY, (800000, 3)),
        Event(60, TIMER_ENTRY, (236,)),
        Event(65, TICK, (1,)),
        Loss(9),
        Event(70, TIMER_EXIT, (236,)),
    ]
    packets = perfetto(kt, Trace({0: records}))
    assert [event[3] for event in bundled(packets)][1:4] == ["sched_wakeup", "sched_waking", "sched_wakeup"]
    assert [event[3] for event in bundled(perfetto(kt, Trace({0: records[1:2]})))] == ["sched_waking"]
    assert [event[4] for event in bundled(packets)][4:6] == [
        {"state": 2**32 - 1, "cpu_id": 3},
        {"state": 800000, "cpu_id": 3},
    ]
    assert [one["bundle"].get("lost", False) for one in packets if "bundle" in one] == [False, True]
    assert track_events(packets) == [
        (60, "Vectors and IPIs, CPU 0", 1, "local_timer"),
        (65, "Vectors and IPIs, CPU 0", 2, None),
        (70, "Lost events, CPU 0", 3, "9 events lost"),
    ]


@needs_protoc
def test_perfetto_gets_markers_functions_and_thread_names(kt):
    texts = ["B|7|draw\n", "C|7|frames|3", "E", "plain | text\n", "B|x", b"\xff\x1b\0"]
    records = [marker(10 + n, text) for n, text in enumerate(texts)]
    records += [Event(20, ENTRY, (SCHEDULE, 0), 7), Event(30, EXIT, (SCHEDULE, 0, 20, 30), 7)]
    packets = perfetto(kt, Trace({0: records}, symbols=SYMBOLS, names={7: "app"}))
    events = bundled(packets)
    assert [event[4]["buf"][:-1] for event in events[:6]] == [
        *["B|7|draw", "C|7|frames|3", "E"],
        *["I|7|plain | text", "I|7|B|x", "I|7|\\xff\\x1b"],
    ]
    assert [one["interned"]["symbol"] for one in packets if "interned" in one] == [
        {"key": events[6][4]["func"], "name": "schedule"}
    ]
    assert packets[-1]["process_tree"]["thread"] == {"tid": 7, "name": "app", "tgid": 7}


@needs_protoc
def test_perfetto_gets_the_states_of_an_old_kernel_as_they_are_today(kt):
    states = {0: 0, 1: 1, 2: 2, 130: 2, 1026: 128, 2048: 256, 4: 4, 32: 32}
    trace = Trace({0: [switch(10 + n, 1, 2, state) for n, state in enumerate(states)]})
    trace.options = [(5, b"Linux box 4.4.0 armv7l\0")]
    packets = perfetto(kt, trace)
    assert [event[4]["prev_state"] for event in bundled(packets)] == list(states.values())
    assert packets[0]["system"]["names"]["release"] == "6.12.0"


@needs_protoc
def test_perfetto_keeps_machines_apart_and_draws_a_repeated_switch_once(kt):
    records = {0: [switch(10, 1, 2)]}
    first = Trace(records, instances={"again": records}, options=[(5, b"Linux one 6.1.0 x86_64\0")])
    packets = perfetto(kt, first, Trace(records, options=[(5, b"Linux two 6.1.0 x86_64\0")]))
    bundles = {one.get("machine", 0): one["bundle"]["event"] for one in packets if "bundle" in one}
    assert {machine: [list(event)[2] for event in events] for machine, events in bundles.items()} == {
        0: ["sched_switch", "generic"],
        1: ["sched_switch"],
    }


@needs_protoc
def test_what_perfetto_cannot_hold_is_reported(kt):
    wider = Format("irq_handler_exit", [*IRQ_EXIT.fields, ("int vendor", 4, 1)], '""', "irq")
    trace = Trace({0: [Event(10, wider, (1, 1, 5))], 1024: [Event(500, TICK, (4,))]}, clock="counter", version=7)
    data, messages = convert(kt, "out.pftrace", trace, "--ts-offset=-100")
    for words in ["these fields: vendor", "counts ticks", "below zero", "CPUs 0 to 1023"]:
        assert words in messages
    (event,) = (one["track_event"] for one in decode(data) if "track_event" in one)
    assert event["note"] == [{"signed": 1024, "name": "(cpu)"}, {"signed": 4, "name": "n"}]


def test_text_and_ctf_are_drawn_as_the_trace_that_they_came_from(kt, sample):
    piece = ["--from", "15.688", "--to", "15.805"]
    kt.run("convert", sample, *piece, "-o", kt.folder / "kernel.ctf", "--lttng-names")
    (kt.folder / "text").write_text("\n".join(kt.lines(sample, *piece, "-t", "--style", "kernel")))
    kt.run("convert", sample, *piece, "-o", kt.folder / "cut.dat")
    wanted = slices(chrome(kt, kt.folder / "cut.dat"))
    for name in ["kernel.ctf", "text"]:
        found = slices(chrome(kt, kt.folder / name))
        for track in [("Scheduling", "CPU 1"), ("Softirqs", "CPU 1"), ("Vectors and IPIs", "CPU 1")]:
            assert found[track] == wanted[track]


def test_chrome_draws_cpus_states_interrupts_and_functions(kt):
    records = [
        switch(100, 0, 5),
        Event(110, IRQ_ENTRY, (9, "eth0"), 5),
        Event(115, WAKING, ("t6", 6, 120, 0), 5),
        Event(120, IRQ_EXIT, (9, 1), 5),
        Event(125, EXIT, (HELPER, 1, 0, 125), 5),
        Event(130, ENTRY, (SCHEDULE, 0), 5),
        Event(140, ENTRY, (HELPER, 1), 5),
        Event(150, EXIT, (SCHEDULE, 0, 130, 150), 5),
        switch(200, 5, 6, state=2),
        switch(300, 6, 0, state=32),
    ]
    assert slices(chrome(kt, Trace({0: records}, symbols=SYMBOLS))) == {
        ("Scheduling", "CPU 0"): [("t5", 100, 200), ("t6", 200, 300)],
        ("Interrupts", "CPU 0"): [("eth0", 110, 120)],
        ("Kernel functions", "t5-5"): [("helper", 140, 140), ("schedule", 130, 150)],
        ("Thread states", "t5-5"): [("running", 100, 200), ("blocked", 200, 300)],
        ("Thread states", "t6-6"): [("runnable", 115, 200), ("running", 200, 300)],
    }


def test_no_slice_lies_across_lost_events(kt):
    records = [switch(100, 0, 5), Event(150, TICK, (1,), 5), Loss(None), switch(900, 6, 0)]
    entries = chrome(kt, Trace({0: records}))
    assert slices(entries)["Scheduling", "CPU 0"] == [("t5", 100, 150)]
    assert [entry["ts"] for entry in entries if entry.get("name") == "events lost"] == [Decimal("0.9")]


@needs_protoc
def test_perfettos_importer_ends_its_slices_at_a_loss(kt):
    before = [switch(100, 0, 5), marker(105, "B|5|draw", 5), Event(110, ENTRY, (SCHEDULE, 0), 5)]
    before += [Event(120, IRQ_ENTRY, (9, "eth0"), 5), Event(150, WAKING, ("t6", 6, 120, 0), 5)]
    after = [Event(800, IRQ_EXIT, (9, 1), 5), switch(900, 5, 0)]
    trace = kt.save(Trace({0: [*before, Loss(None), *after]}, symbols=SYMBOLS))
    packets = perfetto(kt, trace)
    assert set(imported(packets)) == {
        *[(100, 150, 0, 5), (150, 800, 0, UNKNOWN_PID), (800, 900, 0, 5)],
        (120, 150, 0, ("hard", 9)),
    }
    drawn = ftrace_events(one for one in packets if one["sequence"] == DRAWN_SEQUENCE)
    assert {(time, name) for time, *_, name, _ in drawn} >= {(150, "print"), (120, "funcgraph_exit")}
    # Only what was recorded is read back.
    assert [one["ts"] for one in kt.events(kt.folder / "out.pftrace") if "event" in one] == [
        one["ts"] for one in kt.events(trace) if "event" in one
    ]


EARLY_WAKEUP = {
    0: [switch(100, 0, 5), switch(210, 5, 6), switch(900, 6, 5), switch(950, 5, 0)],
    1: [switch(101, 0, 7), Event(200, WAKING, ("t5", 5, 120, 0), 7), switch(960, 7, 0)],
}
PREEMPTED_SOFTIRQ = [
    *[switch(100, 0, 5), Event(200, SOFT_ENTRY, (3,), 5), switch(210, 5, 6, state=256)],
    *[Event(300, SOFT_ENTRY, (1,), 6), Event(310, SOFT_EXIT, (1,), 6)],
    *[switch(900, 6, 5), Event(910, SOFT_EXIT, (3,), 5)],
]


def test_chrome_draws_an_early_wakeup_as_runnable_and_a_preempted_softirq_as_two_runs(kt):
    assert ("runnable", 210, 900) in slices(chrome(kt, Trace(EARLY_WAKEUP)))["Thread states", "t5-5"]
    runs = slices(chrome(kt, Trace({0: PREEMPTED_SOFTIRQ})))["Softirqs", "CPU 0"]
    assert runs == [("NET_RX", 200, 210), ("TIMER", 300, 310), ("NET_RX", 900, 910)]


@needs_protoc
def test_perfetto_does_the_same(kt):
    events = ftrace_events(perfetto(kt, Trace(EARLY_WAKEUP)))
    assert [(name, fields.get("pid")) for time, *_, name, fields in events if time == 210] == [
        ("sched_switch", None),
        ("sched_waking", 5),
    ]
    runs = [one for one in imported(perfetto(kt, Trace({0: PREEMPTED_SOFTIRQ}))) if isinstance(one[3], tuple)]
    assert runs == [(200, 210, 0, ("soft", 3)), (300, 310, 0, ("soft", 1)), (900, 910, 0, ("soft", 3))]


def test_a_processs_threads_stay_together(kt):
    records = [Event(5, TICK, (1,), 8), marker(10, "B|7|draw", 8), marker(11, "S|7|load|1", 9), marker(12, "E", 8)]
    records += [marker(13, "C|7|frames|3", 8), marker(14, "F|7|load|1", 8), Event(15, TICK, (1,), 7)]
    entries = [one for one in chrome(kt, Trace({0: records})) if one["ph"] != "M"]
    assert sorted(one["ph"] for one in entries) == sorted("iXbeCi")
    assert {one["pid"] for one in entries} == {7}


def test_a_named_track_is_the_scope_of_its_entries(kt):
    texts = ["G|7|Loader|decode|1", "N|7|Loader|cache miss", "H|7|Loader|1"]
    entries = chrome(kt, Trace({0: [marker(10 + n, text, 8) for n, text in enumerate(texts)]}))
    assert {(one["ph"], one["name"], one["pid"], one["scope"]) for one in entries if one["ph"] != "M"} == {
        *[("b", "decode", 7, "Loader"), ("e", "decode", 7, "Loader")],
        ("n", "cache miss", 7, "Loader"),
    }


def test_a_selection_chooses_slices_and_hides_no_evidence(kt):
    trace = kt.save(Trace(EARLY_WAKEUP))
    assert slices(chrome(kt, trace, "--pid", 5, "--from", "0.0000003")) == {
        ("Scheduling", "CPU 0"): [("t5", 900, 950)],
        ("Thread states", "t5-5"): [("runnable", 300, 900), ("running", 900, 950), ("sleeping", 950, 960)],
    }
    assert not slices(chrome(kt, trace, "-e", "sched_waking"))


def test_wakeups_alone_draw_no_states(kt):
    records = [Event(time, WAKING, ("t6", 6, 120, 0), 5) for time in (10, 20, 30)]
    assert not slices(chrome(kt, Trace({0: records})))


def test_the_pieces_of_a_series_share_out_each_slice(kt):
    kt.run("convert", Trace(EARLY_WAKEUP), "--split", "300ns", "-o", kt.folder / "piece.json")
    pieces = [slices(chrome_entries(path.read_bytes())) for path in sorted(kt.folder.glob("piece-*.json"))]
    assert [piece["Scheduling", "CPU 1"] for piece in pieces] == [[("t7", 101, 400)], [("t7", 400, 960)]]


def test_chrome_has_markers_counters_and_exact_values(kt):
    texts = ["B|7|draw", "C|7|frames|-3.5", "E|7", "S|7|load|12", "F|7|load|12", 'C|7|x|1,"y":2', "</script>\n"]
    records = [marker(10 + n, text) for n, text in enumerate(texts)]
    records += [Event(2**58 + 1, SAMPLE, (-2, 7, 2**64 - 1, [1, 2], 'a"b'), 7), Event(2**58 + 2, IDLE, (2**32 - 1, 3))]
    entries = chrome(kt, Trace({0: records}, names={7: "app"}))
    assert slices(entries) == {("app", "app"): [("draw", 10, 12)]}
    shown = sorted((entry for entry in entries if entry["ph"] not in "MX"), key=lambda entry: entry["ts"])
    assert [(entry["ph"], entry["name"]) for entry in shown] == [
        *[("C", "frames"), ("b", "load"), ("e", "load"), ("i", texts[5]), ("i", "</script>")],
        *[("i", "sample"), ("C", "CPU 3 idle")],
    ]
    assert (shown[0]["args"], shown[-1]["args"]) == ({"value": Decimal("-3.5")}, {"state": -1})
    assert shown[-2]["ts"] * 1000 == 2**58 + 1
    assert shown[-2]["args"] == {
        "(cpu)": 0,
        "level": -2,
        "size": 7,
        "big": str(2**64 - 1),
        "pair": [1, 2],
        "tag": 'a"b',
    }


@pytest.mark.threaded
@pytest.mark.parametrize("name", ["out.json", "out.pftrace"])
def test_the_result_is_the_same_on_any_number_of_threads(kt, name):
    trace = kt.save(workload(3, 8000))
    alone = convert(kt, name, trace, "-j1")[0]
    assert convert(kt, name, trace, "-j4")[0] == alone
    if name == "out.json":
        entries = chrome_entries(alone)
        assert sum(entry["ph"] == "i" and "cat" in entry for entry in entries) == kt.info(trace)["events"]
        assert slices(entries)


def contents(data):
    """Each CPU's recorded events and losses in order, and the other packets in none."""
    cpus, others = {}, []
    for _, packet in parse(data):
        fields = dict(parse(packet))
        if 1 in fields and fields[10] < DRAWN_SEQUENCE:
            (_, cpu), *rest = parse(fields[1])
            cpus.setdefault(cpu, []).extend(sorted(rest, key=lambda field: -field[0]))
        else:
            others.append(packet)
    return cpus, sorted(others)


@pytest.mark.parametrize("seed", range(4))
def test_a_whole_trace_in_one_pass_gives_what_its_merged_events_do(kt, seed):
    trace = workload(seed, 9000, order="<>"[seed % 2])
    trace.formats += [WAKING]
    trace.cpus[0] += [Event(2 * 10**9, WAKEUP, ("a", 5, 120, 0), 3), Event(2 * 10**9 + 1, TICK, (1,), 77)]
    trace.cpus[2] += [Event(2 * 10**9 - 1, WAKING, ("a", 5, 120, 0))] * (seed < 2)
    path = kt.save(trace)
    whole = convert(kt, "out.pftrace", path, "-j", 1 + 2 * seed)[0]
    assert convert(kt, "out.pftrace", path, "-j2")[0] == whole
    assert contents(whole) == contents(convert(kt, "out.pftrace", path, "--limit", 10**6)[0])


@needs_protoc
@pytest.mark.parametrize("order", "<>")
def test_integers_of_every_length_and_long_names_are_kept(kt, order):
    generator, long = random.Random(order), "n" * 120
    sizes = {"a": 1, "b": 2, "c": 4, "d": 8, long: 8}
    fields = [(f"int {name}{signed}", size, signed) for name, size in sizes.items() for signed in (0, 1)]
    form = Format("numbers", fields, '""')

    def draw(size, signed):
        return generator.getrandbits(generator.randint(0, 8 * size - signed)) ^ -(signed and generator.random() < 0.5)

    rows = [[draw(size, signed) for _, size, signed in fields] for _ in range(400)]
    path = kt.save(Trace({0: [Event(10 + n, form, row, 7) for n, row in enumerate(rows)]}, order=order))
    assert [list(event[4].values()) for event in bundled(perfetto(kt, path))] == rows
    assert [[int(value) for value in one["args"].values()][1:] for one in chrome(kt, path) if one["ph"] == "i"] == rows
