"""convert --format ctf and ctf2: what we read back, and what Babeltrace does."""

import json
import re
import struct
import subprocess

import pytest
from conftest import BUILD
from datfile import LONG, Event, Format, Loss, Stamp, Trace
from events import ENTRY, EXIT, HELPER, MODULE_WORK, SWITCH, SYMBOLS, TICK, ticks, workload

formats = pytest.mark.parametrize("form", ["ctf", "ctf2"])
PEERS = ("babeltrace", "babeltrace2")


def convert(kt, *arguments, form="ctf", **options):
    folder = kt.folder / f"{next(kt.numbers)}-kernel"
    kt.notes = kt.run("convert", *arguments, "-o", folder, "--format", form, **options).err
    return folder


def read(peer, folder):
    return subprocess.run([peer, folder], capture_output=True, text=True, errors="replace", check=True, timeout=60)


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@formats
def test_a_real_trace_keeps_every_event_and_answer(kt, sample, form):
    folder = convert(kt, sample, form=form)
    assert "no print formats" in kt.notes
    assert kt.lines("--style", "json", folder) == kt.lines("--style", "json", sample)
    for command in ("latency", "irq"):
        assert kt.run(command, "--json", folder).out == kt.run(command, "--json", sample).out
    for peer in PEERS if form == "ctf" else ():
        assert read(peer, folder).stdout.count("\n") == kt.info(sample)["events"]


@pytest.mark.threaded
@formats
@pytest.mark.parametrize("machine", [{}, {"order": ">", "word": 4}])
def test_a_workload_comes_back_but_for_times_that_go_back(kt, form, machine):
    path = kt.save(workload(3, 6000, instances={"other": ticks(50)}, **machine))
    expected, latest, moved = kt.events(path), {}, 0
    for event in expected:
        stream = event.get("buffer", ""), event["cpu"]
        latest[stream] = max(event["ts"], latest.get(stream, 0))
        moved += event["ts"] < latest[stream] and "event" in event
        event["ts"] = latest[stream]
    alone, folder = (convert(kt, path, "-j", threads, form=form) for threads in (1, 4))
    assert moved and f"{moved} events take the latest time" in kt.notes
    assert kt.events(folder) == expected
    assert files(folder) == files(alone)


@pytest.mark.threaded
def test_a_late_type_and_a_long_step_back_do_not_depend_on_the_threads(kt):
    streams = ticks(60000)
    peak = streams[1][5000].time + 25 * 10**6
    streams[1][5000] = Event(peak, TICK, (-1,))
    streams[0][25000] = Event(streams[0][25000].time, ENTRY, (HELPER, 0))
    path = kt.save(Trace(streams, symbols=SYMBOLS))
    alone, folder = (convert(kt, path, "-j", threads) for threads in (1, 8))
    assert "12499 events take the latest time" in kt.notes
    assert files(folder) == files(alone)
    assert b"helper" in files(folder)["metadata"]
    events = kt.events(folder)
    assert len(events) == 60000
    assert sum(event["ts"] == peak and event["cpu"] == 1 for event in events) == 12501


ODD = Format(
    "odd",
    [
        ("int event", 4, 1),
        ("int _x", 4, 1),
        ("char full[16]", 16, 0),
        ("u8 mac[3]", 3, 0),
        ("struct thing blob", 3, 0),
        ("__data_loc u16[] list", 4, 0),
        ("const char * what", LONG, 0),
        ("int a.b", 4, 1),
    ],
    '"what=%s", REC->what',
    'sys"tem',
)


@formats
def test_odd_fields(kt, form):
    values = (-1, 2, "sixteen letters!", [1, 2, 3], b"\0\1\2", struct.pack("<2H", 7, 8), 0x5000, 9)
    trace = Trace({0: [Event(5, ODD, values, 77)]}, strings={0x5000: "hello"})
    folder = convert(kt, trace, form=form)
    [expected] = kt.events(trace)
    if form == "ctf":
        assert "'a.b' is written as 'a_b'" in kt.notes
        expected["fields"]["a_b"] = expected["fields"].pop("a.b")
        assert all('text = "what=hello"' in read(peer, folder).stdout for peer in PEERS)
    assert kt.events(folder) == [expected] and expected["comm"] is None


@formats
def test_losses(kt, form):
    trace = Trace({0: [Loss(4), Event(10, TICK, (0,)), Loss(), Event(20, TICK, (1,)), Loss(9), Event(30, TICK, (2,))]})
    folder = convert(kt, trace, form=form)
    assert kt.events(folder) == kt.events(trace)
    for names in ([], ["--lttng-names"]) if form == "ctf" else ():
        warnings = read("babeltrace2", convert(kt, trace, *names)).stderr
        assert re.findall(r"discarded (\d+ \w+)", warnings) == ["4 events", "1 packet", "9 events"]


def test_functions_keep_their_names(kt):
    calls = [
        (ENTRY, (HELPER, 0)),
        (ENTRY, (MODULE_WORK + 4, 1)),
        (EXIT, (MODULE_WORK + 4, 1, 1, 2)),
        (EXIT, (HELPER, 0, 0, 3)),
    ]
    trace = Trace({0: [Event(time, *call) for time, call in enumerate(calls)]}, symbols=SYMBOLS)
    folder = convert(kt, trace)
    answer = kt.run("funcs", "--json", folder).out
    assert "module_work" in answer and answer == kt.run("funcs", "--json", trace).out
    assert all(read(peer, folder).stdout.count("func = 0x") == 4 for peer in PEERS)


@formats
def test_several_inputs_with_times_before_zero(kt, form):
    inputs = ["-i", kt.save(Trace(ticks(4))), "--ts-offset=-2.5", "-i", kt.save(Trace(ticks(3), names={1: "other"}))]
    folder = convert(kt, *inputs, form=form)
    assert sorted(path.name for path in folder.iterdir()) == ["0-0.dat", "1-1.dat"]
    found, expected = ([{**event, "source": None} for event in kt.events(*what)] for what in ([folder], inputs))
    assert found == expected and min(event["ts"] for event in found) < 0
    assert "times before 0" in kt.notes
    if form == "ctf":
        assert read("babeltrace2", folder).stdout.count("\n") == 7
        assert all(read(peer, convert(kt, *inputs[:2], *inputs[3:])).stdout.count("\n") == 7 for peer in PEERS)


def test_selection_and_nothing(kt, sample):
    selection = ["-e", "softirq*", "--cpu", "0"]
    assert kt.events(convert(kt, sample, *selection)) == kt.events(sample, *selection) != []
    folder = convert(kt, sample, "--to", "0")
    assert not kt.events(folder) and not any(read(peer, folder).stdout for peer in PEERS)


def test_ticks(kt):
    folder = convert(kt, Trace({0: [Stamp(7), Event(7, TICK, (0,))]}, clock="counter"))
    assert "'counter' has no known rate" in kt.notes
    assert [event["ts"] for event in kt.events(folder, "--from", "7")] == [7]


@formats
def test_text_whose_lines_differ_in_fields(kt, tmp_path, form):
    bodies = ["a=1 b=2", "a=3", "b=4", "a=5 b=6"]
    path = tmp_path / "trace.txt"
    path.write_text(
        "".join(f"  task-7 [00{3 - i}] d..2. 1.00000{i // 2}: thing: {body}\n" for i, body in enumerate(bodies))
    )
    found = kt.events(convert(kt, path, form=form))
    assert "in order of CPU" in kt.notes
    assert [event["fields"] for event in found] == [{"a": 3}, {"a": 1, "b": 2}, {"a": 5, "b": 6}, {"b": 4}]
    assert {(event["event"], event["pid"], event["comm"]) for event in found} == {("thing", 7, "task")}


def test_lttng_names(kt):
    def shape(name, system, *fields):
        return Format(
            name,
            [(f"char {f}[16]", 16, 0) if f[-4:] in ("comm", "rwbs") else (f"int {f}", 4, 1) for f in fields],
            '""',
            system,
        )

    records = [
        *((SWITCH, ("a", 5, 120, state, "b", 6, 9)) for state in (256, 2, 32)),
        (shape("sched_waking", "sched", "comm", "pid", "prio"), ("a", 5, 120)),
        (
            shape("sched_process_fork", "sched", "parent_comm", "parent_pid", "child_comm", "child_pid"),
            ("a", 5, "a", 8),
        ),
        (shape("sys_enter_open", "syscalls", "filename"), (0x7F00,)),
        (shape("sys_exit_read", "syscalls", "ret"), (-2,)),
        (shape("cpu_frequency", "power", "state", "cpu_id"), (800, 1)),
        (shape("block_rq_issue", "block", "rwbs"), ("FWFS",)),
    ]
    trace = Trace({0: [Event(time, *record) for time, record in enumerate(records)]})
    switch = {"prev_comm": "a", "prev_tid": 5, "prev_prio": 20, "next_comm": "b", "next_tid": 6, "next_prio": -91}
    parent = {"parent_comm": "a", "parent_tid": 5, "parent_pid": 5}
    for source in (trace, convert(kt, trace, form="ctf2")):
        folder = convert(kt, source, "--lttng-names")
        assert [(event["event"], event["fields"]) for event in kt.events(folder)] == [
            *(("sched_switch", {**switch, "prev_state": state}) for state in (0, 2, 96)),
            ("sched_waking", {"comm": "a", "tid": 5, "prio": 120}),
            ("sched_process_fork", {**parent, "child_comm": "a", "child_tid": 8, "child_pid": 8}),
            ("syscall_entry_open", {"filename": "0x7f00"}),
            ("syscall_exit_read", {"ret": -2}),
            ("power_cpu_frequency", {"state": 800, "cpu_id": 1}),
            ("block_rq_issue", {"rwbs": 256 | 1 | 512 | 32}),
        ]
        metadata = (folder / "metadata").read_text()
        assert 'domain = "kernel"' in metadata and "tracer_minor = 6;" in metadata


def test_lttng_names_keep_the_answers(kt, sample):
    folder = convert(kt, sample, "--lttng-names")
    assert kt.run("latency", "--json", folder).out == kt.run("latency", "--json", sample).out
    assert all(read(peer, folder).stdout.count("\n") == kt.info(sample)["events"] for peer in PEERS)


@formats
def test_nested_ctf_is_copied(kt, tmp_path, form):
    subprocess.run([BUILD / "tests/c/test-ctf_writer", "every_kind", tmp_path / "in", "1"], check=True)
    folder = convert(kt, tmp_path / "in", form=form)
    assert not kt.notes and kt.lines(folder) == kt.lines(tmp_path / "in")
    for peer in PEERS if form == "ctf" else ():
        assert read(peer, folder).stdout == read(peer, tmp_path / "in").stdout


def test_what_only_ctf2_has(kt, tmp_path):
    def number(kind="unsigned-integer"):
        return {"type": f"fixed-length-{kind}", "length": 8, "byte-order": "little-endian"}

    options = [
        {"name": name, "selector-field-ranges": [[n, n]], "field-class": number()}
        for n, name in enumerate(["int", "b c"])
    ]
    choice = {"type": "variant", "selector-field-location": {"path": ["n"]}, "options": options}
    members = {
        "on": number("boolean"),
        "maybe": {"type": "optional", "selector-field-location": {"path": ["on"]}, "field-class": number()},
        "n": {"type": "variable-length-unsigned-integer"},
        "one": choice,
        "two": {"type": "static-length-array", "length": 1, "element-field-class": choice},
    }
    payload = {
        "type": "structure",
        "member-classes": [{"name": name, "field-class": one} for name, one in members.items()],
    }
    fragments = [
        {"type": "preamble", "version": 2},
        {"type": "data-stream-class"},
        {"type": "event-record-class", "name": "e", "payload-field-class": payload},
    ]
    source = tmp_path / "in"
    source.mkdir()
    (source / "metadata").write_text("".join(f"\x1e{json.dumps(fragment)}\n" for fragment in fragments))
    (source / "stream").write_bytes(bytes([1, 5, 0, 6, 7, 0, 1, 8, 9]))
    assert kt.events(convert(kt, source, form="ctf2")) == kt.events(source)
    folder = convert(kt, source)
    assert all(part in kt.notes for part in ("no booleans", "no optional", "added before 'one'", "no clock"))
    assert [event["fields"] for event in kt.events(folder)] == [
        {
            **{"on": on, "_maybe_length": on, "maybe": [5] * on, "n": 1 - on, "_one_tag": 1 - on, "one": {name: value}},
            "two": [{"_value_tag": 1 - on, "value": {name: value + 1}}],
        }
        for on, name, value in [(1, "int", 6), (0, "b_c", 8)]
    ]
    assert all(read(peer, folder).stdout.count("\n") == 2 for peer in PEERS)


def test_a_selection_of_kernel_ctf_keeps_its_tasks(kt, sample):
    """Its contexts get other names, so pids and tasks can only come from the switches that are then left out."""
    source = convert(kt, sample, "--lttng-names", "--limit", 3000)
    metadata = (source / "metadata").read_text().replace("kestrace", "other")
    (source / "metadata").write_text(
        metadata.replace("} tid;\n\t\tstring { encoding = UTF8; } procname;", "} a; string b;")
    )
    for selection in ([], ["-e", "softirq*"]):
        found, expected = kt.events(convert(kt, source, *selection)), kt.events(source, *selection)
        assert "a" in expected[0]["context"] and any(event["comm"] for event in expected)
        assert [{**event, "context": None} for event in found] == [{**event, "context": None} for event in expected]


def test_a_stream_whose_packets_change_class(kt, tmp_path):
    source = tmp_path / "in"
    source.mkdir()
    (source / "metadata").write_text("""/* CTF 1.8 */
        typealias integer { size = 8; } := u8;
        trace { major = 1; minor = 8; byte_order = le; packet.header := struct { u8 stream_id; }; };
        stream { id = 0; packet.context := struct { u8 packet_size; }; event.context := struct { u8 n; }; };
        stream { id = 1; packet.context := struct { u8 packet_size; }; event.context := struct { string s; }; };
        event { name = a; stream_id = 0; }; event { name = b; stream_id = 1; };""")
    (source / "stream").write_bytes(b"\0\x18\7" + b"\1\x20x\0")
    assert [event["context"] for event in kt.events(convert(kt, source))] == [{"n": 7}, {"s": "x"}]
