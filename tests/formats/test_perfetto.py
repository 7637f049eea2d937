"""Perfetto traces: kernel events in every form, clocks, losses, track events, samples, damage and cuts."""

import random
import re
import time

import pytest
from perfettofile import (
    Plain,
    Switch,
    Waking,
    bundle,
    compressed,
    descriptor,
    generic,
    interned,
    marker,
    message,
    numbered,
    packet,
    parse,
    snapshot,
    system_info,
    track,
    track_event,
    varint,
)
from schedule import Machine

IDLE, APP, HOG = ("swapper", 0, 120), ("app", 5, 120), ("hog", 6, 49)
UNKNOWN = ("", -1, -(2**31))


def save(kt, *packets, name="trace.pftrace"):
    path = kt.folder / name
    path.write_bytes(b"".join(packets))
    return path


def brief(event):
    return (event["ts"], event["cpu"], event["pid"], event["event"], event["fields"]) if "event" in event else None


def texts(kt, path, *options):
    return [
        line.split(": ", 1)[-1] for line in kt.lines("--style", "kernel", path, *options) if not line.startswith("#")
    ]


def switch_fields(prev, state, next_):
    names = ("prev_comm", "prev_pid", "prev_prio", "prev_state", "next_comm", "next_pid", "next_prio")
    return dict(zip(names, (*prev, state, *next_), strict=True))


def workload(seed, count=6000):
    """Each CPU's events, and what they should be read as. Each CPU starts with a plain switch."""
    generator = random.Random(seed)
    cpus = [[] for _ in range(generator.randint(1, 4))]
    running, expected = [IDLE] * len(cpus), []
    for n in range(count):
        now, cpu, choice = 1000 + 10 * n, generator.randrange(len(cpus)), generator.random()
        task, pid = (f"task{n % 7}", 10 + n % 7, 100 + n % 5), running[cpu][1]
        if choice < 0.3 or not cpus[cpu]:
            event = Switch(now, running[cpu], generator.choice([0, 1, 2, 256]), task)
            found = "sched_switch", switch_fields(running[cpu], event.state, task)
            event, running[cpu] = event if cpus[cpu] else Plain(now, pid, *parse(event.plain())[2]), task
        elif choice < 0.5:
            event = Waking(now, pid, task, n % 4)
            found = "sched_waking", {"comm": task[0], "pid": task[1], "prio": task[2], "target_cpu": n % 4}
        elif choice < 0.53 and pid:
            event = Plain(now, pid, 236, numbered(pid, running[cpu][0], f"new{n}", 0))
            found = "task_rename", {"pid": pid, "oldcomm": running[cpu][0], "newcomm": f"new{n}", "oom_score_adj": 0}
            running[cpu] = (f"new{n}", *running[cpu][1:])
        elif choice < 0.55 and pid:
            event = Plain(now, pid, 353, numbered("x", 7, 8, pid))
            found = "sched_pi_setprio", {"comm": "x", "pid": pid, "oldprio": 8, "newprio": 7}
            running[cpu] = (*running[cpu][:2], 7)
        elif choice < 0.7:
            fields = {"low": -1 - n, "high": 2**64 - 1 - n, "text": "t" * generator.randrange(300)}
            event, found = generic(now, pid, "custom", **fields), ("custom", fields)
        elif choice < 0.8:
            event, found = Plain(now, pid, 900, numbered(-n, "text")), ("ftrace_900", {"f1": -n, "f2": "text"})
        elif choice < 0.9:
            event, found = Plain(now, pid, 70000, numbered(n, -n)), ("described", {"a": n, "b": -n})
        else:
            event, found = Plain(now, pid, 36, numbered(n, "eth0")), ("irq_handler_entry", {"irq": n, "name": "eth0"})
        cpus[cpu].append(event)
        expected.append((now, cpu, pid, *found))
    return cpus, expected


def bundles(cpus, generator, compact=None, longest=400):
    cpus, out, ends = [list(one) for one in cpus], [], [0] * len(cpus)
    while any(cpus):
        for cpu, events in enumerate(cpus):
            count = generator.randrange(longest)
            more = descriptor(70000, "demo", "described", a=4, b=3), (10, ends[cpu])
            out.append(packet(bundle(cpu, events[:count], *more, compact=compact)))
            ends[cpu] = events[:count][-1].time if events[:count] else ends[cpu]
            del events[:count]
    return out


def in_groups(packets, kind):
    return [compressed(packets[at : at + 5], kind) for at in range(0, len(packets), 5)]


def padded(packets):
    """With lengths of four bytes, as the recorder writes them."""
    bodies = [parse(one)[0][1] for one in packets]
    return [b"\n" + bytes(len(one) >> 7 * n & 0x7F | 0x80 * (n < 3) for n in range(4)) + one for one in bodies]


FORMS = {
    "plain": lambda c, g: bundles(c, g),
    "compact": lambda c, g: bundles(c, g, "packed"),
    "unpacked": lambda c, g: bundles(c, g, "unpacked"),
    "tiny": lambda c, g: padded(bundles(c, g, "packed", 4)),
    "huge": lambda c, g: bundles(c, g, "packed", 100000),
    "zlib": lambda c, g: in_groups(bundles(c, g, "packed"), "zlib"),
    "zstd": lambda c, g: in_groups(bundles(c, g), "zstd"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_events_that_were_written(kt, form):
    seed = list(FORMS).index(form)
    cpus, expected = workload(seed, 3000 if form == "tiny" else 9000)
    path = save(kt, system_info(), *FORMS[form](cpus, random.Random(seed)))
    assert [brief(one) for one in kt.events(path, "-j", 1 + seed % 4)] == expected


@pytest.mark.parametrize("seed", range(3))
def test_varints_may_have_any_length(kt, seed):
    generator = random.Random(seed)

    def stretched(value):
        size = max(len(varint(value)), generator.choice([1, 1, 1, 1, 2, 3, 4, 5, 9]))
        return bytes(value >> 7 * n & 0x7F | 0x80 * (n < size - 1) for n in range(size))

    def any_size(bits):
        return generator.getrandbits(generator.randint(1, bits))

    plain, wakings, expected = [], [], []
    for now in sorted({any_size(62) + 1 for _ in range(1200)}):
        pid, name = any_size(31), "n" * generator.randint(1, 30)
        if generator.random() < 0.5:
            wakings.append(Waking(now, -1, ("a", pid, generator.randrange(100)), any_size(12)))
            expected.append((now, "sched_waking", pid))
            continue
        payload = generic(now, pid, name, text="t" * any_size(9)).payload
        event = b"\x08" + stretched(now) + b"\x10" + stretched(pid)
        event += stretched(327 << 3 | 2) + stretched(len(payload)) + payload
        plain.append(b"\x12" + stretched(len(event)) + event)
        expected.append((now, name, pid))
    path = save(kt, packet((1, bundle(0, wakings, compact="packed")[1] + b"".join(plain))))
    assert [(one["ts"], one["event"], one["fields"].get("pid", one["pid"])) for one in kt.events(path)] == expected


def test_the_cached_survey_gives_the_same(kt):
    cpus, expected = workload(1, 26000)
    path = save(
        kt,
        system_info(),
        packet((2, message((2, numbered(77, "listed", 70))))),
        *bundles(cpus, random.Random(1), "packed"),
    )
    time.sleep(0.02)
    assert path.stat().st_size > 2**20
    first = kt.run("info", path).out
    assert [brief(one) for one in kt.events(path)] == expected
    assert kt.run("info", path).out == first
    assert kt.bytes_read("info", path) < path.stat().st_size / 2


def test_bundles_out_of_order_are_sorted(kt):
    events = [generic(n, 1, "tick", n=n) for n in range(1, 3000)]
    path = save(
        kt, *(packet(bundle(0, events[start::3])) for start in (2, 0, 1)), packet(bundle(1, [marker(5000, 1, "end")]))
    )
    assert [one["ts"] for one in kt.events(path)] == [*range(1, 3000), 5000]


@pytest.mark.parametrize(
    ("sign", "is_loss"),
    [
        ({"more": [(3, 1)]}, True),
        ({"more": [(10, 25)]}, True),
        ({"dropped": 1}, True),
        ({"dropped": 1, "more": [(10, 20)]}, False),
        ({}, False),
    ],
)
def test_after_a_loss_the_running_task_is_unknown(kt, sign, is_loss):
    first = packet(bundle(0, [Switch(10, IDLE, 0, APP), Switch(20, APP, 1, HOG)], compact="packed"), (42, 1))
    events = [Waking(30, 6, APP, 0), Switch(40, HOG, 0, APP)]
    second = packet(bundle(0, events, *sign.get("more", []), compact="packed"), (42, sign.get("dropped")))
    found = [brief(one) for one in kt.events(save(kt, first, second))]
    assert found[0] == (10, 0, -1 if found[0][2] else None, "sched_switch", switch_fields(UNKNOWN, 0, APP))
    assert (None in found, found[-1][4]) == (is_loss, switch_fields(UNKNOWN if is_loss else HOG, 0, APP))


def test_a_plain_event_tells_who_runs_only_where_switches_are_recorded(kt):
    with_switch = bundle(0, [marker(10, 6, "x"), Waking(20, 6, APP, 0), Switch(30, HOG, 0, APP)], compact="packed")
    without = bundle(1, [marker(40, 6, "x"), Waking(50, 9, APP, 0)], compact="packed")
    assert [one["pid"] for one in kt.events(save(kt, packet(with_switch), packet(without)))] == [6, 6, 6, 6, None]


def test_a_symbols_index_means_what_it_did_when_it_was_written(kt):
    def reading(now, **more):
        return packet(
            bundle(0, [Plain(now, 1, 553, numbered(1, now, 2))]), *more.get("names", ()), flags=more.get("flags")
        )

    packets = [reading(10, names=[interned(symbols={2: "first"})], flags=1), reading(20)]
    packets += [reading(30, names=[interned(symbols={2: "second"})], flags=1), reading(40, flags=1)]
    assert [one["fields"]["function"] for one in kt.events(save(kt, *packets))] == ["first", "first", "second", "?"]


@pytest.mark.parametrize(
    ("release", "state", "text"),
    [("6.1.0", 256, "R+"), ("6.1.0", 128, "I"), ("4.4.0", 2048, "R+"), ("4.9.1", 130, "D|K")],
)
def test_a_state_is_read_by_the_kernels_release(kt, release, state, text):
    path = save(kt, system_info(release), packet(bundle(0, [Switch(10, APP, state, HOG)])))
    assert f"prev_state={text} ==> next_comm=hog" in texts(kt, path)[0]


@pytest.mark.parametrize(
    ("number", "payload", "text"),
    [
        (3, message((2, "B|5|draw\n")), "tracing_mark_write: B|5|draw"),
        (24, numbered(3), "softirq_entry: vec=3 [action=NET_RX]"),
        (329, message((1, 2), *((2, n) for n in range(10, 16))), "sys_enter: NR 2 (a, b, c, d, e, f)"),
        (330, numbered(2, -11), "sys_exit: NR 2 = -11"),
        (45, numbered(0x10305, 64, 8, 4096, "WS", "dd", ""), "block_rq_issue: 259,5 WS 4096 () 64 + 8 [dd]"),
        (57, numbered(3), "workqueue_execute_end: work struct 0000000000000003"),
        (20, numbered("a", 5, 120, 1, 2, 9), "sched_waking: comm=a pid=5 prio=120 success=1 target_cpu=002 f6=9"),
        (350, numbered("gpu", 5, ord("C"), 42), "tracing_mark_write: C|5|gpu|42"),
        (333, numbered(5, "frame", None, None, 1), "tracing_mark_write: B|5|frame"),
        (327, generic(0, 0, "odd name", **{'a"%s': 1}).payload, "odd_name: a__s=1"),
    ],
)
def test_events_print_as_the_kernel_would(kt, number, payload, text):
    assert texts(kt, save(kt, packet(bundle(0, [Plain(10, 5, number, payload)])))) == [text]


def test_every_event_in_the_table_has_a_print_format_that_works(kt, root):
    numbers = [
        int(one)
        for one in re.findall(r"^    \{(\d+),", (root / "src/formats/perfetto/built_in.c").read_text(), re.MULTILINE)
    ]
    result = kt.run(
        "report",
        "--style",
        "csv",
        save(kt, packet(bundle(0, [Plain(n, 1, one, b"") for n, one in enumerate(numbers)]))),
    )
    assert (result.err, len(result.out.splitlines()) - 1, "ftrace_" in result.out) == ("", len(numbers), False)
    assert len(numbers) > 60


def declared(name, number, kind, type_name=None):
    return 2, message((1, name), (3, number), (5, kind), (6, type_name))


OOM = message((1, "OomEvent"), declared("comm", 1, 9), declared("size", 2, 4), declared("unused", 3, 5))
INDEX = message((1, "FtraceEvent"), declared("oom_kill", 326, 11, ".perfetto.protos.OomEvent"))
SCHEMA = message((1, message((1, "protos/ftrace/oom.proto"), (4, OOM))), (1, message((1, "index.proto"), (4, INDEX))))


def test_a_schema_names_other_events(kt):
    schema = save(kt, SCHEMA, name="schema")
    path = save(kt, packet(bundle(0, [Plain(10, 1, 326, numbered("app", 2**64 - 1))])))
    assert "--schema names them" in kt.run("info", path).out
    (found,) = kt.events(path, "--schema", schema)
    assert (found["system"], found["event"], found["fields"]) == ("oom", "oom_kill", {"comm": "app", "size": 2**64 - 1})
    assert (
        "protoc" in kt.run("report", path, "--schema", save(kt, b"message FtraceEvent {}", name="text"), status=1).err
    )


def test_a_field_that_only_later_events_have_is_kept(kt):
    events = [
        Plain(1, 1, 900, numbered(1)),
        Plain(2, 1, 900, numbered(1, "x")),
        generic(3, 1, "g", a=1),
        generic(4, 1, "g", b="y", a=2),
    ]
    assert [one["fields"] for one in kt.events(save(kt, packet(bundle(0, events))))][1::2] == [
        {"f1": 1, "f2": "x"},
        {"a": 2, "b": "y"},
    ]


def test_all_clocks_are_brought_to_the_traces(kt):
    thread = track(1, thread=(5, 5, "app"))
    packets = [packet(snapshot({6: 1000, 3: 900})), packet(snapshot({6: 5000, 3: 2000})), packet(thread)]
    packets += [
        packet(track_event("I", 1, "early"), (58, 3), time=1000),
        packet(track_event("I", 1, "late"), (58, 3), time=2001),
    ]
    packets += [packet(snapshot({3: 3000, 64: (7, 1, 10)}), (59, message((58, 64))), sequence=2, flags=1)]
    packets += [packet(track_event("I", 1, "step"), sequence=2, time=step) for step in (1, 2)]
    packets += [packet(bundle(0, [marker(100, 5, "local")], (5, 3), (6, 200), (7, 7000)), sequence=3)]
    assert [one["ts"] for one in kt.events(save(kt, *packets))] == [1100, 5001, 6010, 6030, 6900]


def tracks():
    """Described after their events, and with names that only their sequence knows."""
    defaults = 59, message((11, message((11, 1))))
    annotation = 4, message((1, 1), (11, message((10, "size"), (4, -3))), (11, message((10, "ok"), (2, 1))))
    return [
        packet(defaults, interned(names={1: "frame"}, categories={1: "gfx"}, arguments={1: "job"}), flags=1),
        packet(track_event("B", None, 1, (3, 1), annotation), time=10, flags=2),
        packet(track_event("E", 3), time=50, sequence=2),
        packet(track_event("B", 3, "load|all"), time=20),
        packet(track_event("B", 3, "part"), time=30),
        packet(track_event("E", 3), time=40),
        packet(track_event("I", 2, "tick"), time=60),
        packet(track_event("C", 4, None, (44, 0.25)), time=70),
        packet(track_event("C", 5, None, (30, 2)), time=75),
        packet(track_event("E"), time=80, flags=2),
        packet(track(1, thread=(5, 6, "render"))),
        packet(track(2, "main", process=5)),
        packet(track(3, "disk", parent=2)),
        packet(track(4, "load", parent=2, counter=b"")),
        packet(track(5, "bytes", counter=message((4, 1024)))),
    ]


def test_track_events_become_markers(kt):
    events = kt.events(save(kt, *tracks()))
    cookies = re.findall(r"\d{5,}", " ".join(one["fields"]["buf"] for one in events))
    assert cookies == [cookies[0], cookies[1], cookies[1], cookies[0]] and cookies[0] != cookies[1]
    assert [(one["ts"], one["pid"], re.sub(r"\|\d{5,}", "", one["fields"]["buf"])) for one in events] == [
        (10, 6, "B|5|frame"),
        (20, 5, "G|5|disk|load/all"),
        (30, 5, "G|5|disk|part"),
        (40, 5, "H|5|disk"),
        (50, 5, "H|5|disk"),
        (60, 5, "N|5|main|tick"),
        (70, 5, "C|5|load|0.25"),
        (75, None, "C|0|bytes|2048"),
        (80, 6, "E|5"),
    ]
    assert (events[0]["comm"], events[0]["fields"]["category"], events[0]["fields"]["args"]) == (
        "render",
        "gfx",
        "job={size=-3 ok=true}",
    )


def test_chromes_older_events_are_read(kt):
    thread = packet((44, message((1, 5), (2, 6), (6, 100))), interned(names={1: "task"}), flags=1)
    whole = packet((11, message((1, 10), (6, numbered(1, ord("X"), 5)))), flags=2)
    assert [(one["ts"], one["pid"], one["fields"]["buf"]) for one in kt.events(save(kt, thread, whole))] == [
        (110000, 6, "B|5|task"),
        (115000, 6, "E|5"),
    ]


def test_events_whose_state_was_lost_are_a_gap_and_not_misnamed(kt):
    packets = [packet(track(1, thread=(5, 5, "app")), interned(names={1: "old"}), flags=1)]
    packets += [
        packet(track_event("I", 1, 1), time=10, flags=2),
        packet(track_event("I", 1, 1), (42, 1), time=20, flags=2),
    ]
    packets += [packet(track_event("I", 1, 1), interned(names={1: "new"}), time=30, flags=3)]
    path = save(kt, *packets)
    assert [one.get("fields", {}).get("buf") for one in kt.events(path)] == ["I|5|old", None, "I|5|new"]
    assert "1 track events or samples cannot be read" in kt.run("report", path).err


def samples(timebase, *times):
    tables = interned(
        paths={1: "kernel", 2: "libapp.so"},
        mappings={1: message((7, 1)), 2: message((7, 2))},
        functions={1: "schedule", 2: "_Z4workv"},
        frames={1: message((2, 1), (3, 1)), 2: message((2, 2), (3, 2)), 3: message((3, 2), (4, 0x40))},
        stacks={1: message((2, 3), (2, 2), (2, 1))},
    )
    first = packet((59, message((12, numbered(timebase)))), tables, flags=1, sequence=2)
    return [first, *(packet((66, numbered(0, 4, 5, 1)), time=one, flags=2, sequence=2) for one in times)]


STACKS = {"callstack_kernel": ["schedule"], "callstack_user": ["work()", "libapp.so+0x40"]}


def test_samples_have_their_stacks_and_period(kt):
    path = save(
        kt, *samples(message((2, 100), (4, 1)), 10), packet((66, message((1, 0), (17, 9))), time=20, sequence=2)
    )
    sample, gap = kt.events(path)
    assert (brief(sample), sample["context"], gap["lost"]) == ((10, 0, 5, "cpu-clock", {"period": 10**7}), STACKS, 9)


def test_a_sample_at_a_switch_lends_it_its_stack(kt):
    switches = bundle(
        0, [Switch(10**6, APP, 1, HOG), Switch(10**6 + 3000, HOG, 1, APP), Switch(2 * 10**6, APP, 1, HOG)]
    )
    path = save(kt, packet(switches), *samples(message((1, 1), (3, numbered("sched/sched_switch"))), 10**6 + 2000))
    assert [one["context"] == STACKS for one in kt.events(path, "-e", "sched_switch")] == [True, False, False]


def test_each_recorder_is_a_buffer_and_each_machine_a_source(kt):
    def tick(now, name, **options):
        return packet(bundle(0, [marker(now, 5, "x")]), (98, options.pop("machine", None)), **options) + packet(
            (2, message((2, numbered(5, name, 5)))), (98, 9 if name == "guest" else None)
        )

    path = save(kt, tick(10, "host"), tick(20, "host", sequence=2), tick(30, "guest", machine=9))
    assert [(one["comm"], one["buffer"]) for one in kt.events(path)] == [
        ("host", ""),
        ("host", "ftrace-2"),
        ("guest", ""),
    ]


@pytest.mark.parametrize("text", ["\n# tracer: nop\n#\n", "\n\n\n", "\n" + " " * 32 + "\n", "\r\n"])
def test_a_text_that_starts_with_a_newline_is_not_taken_for_one(kt, text):
    path = save(kt, (text + "  bash-7  [000] 1.000000: tick: n=1\n" * 200).encode())
    assert len(kt.events(path)) == 200


def survivors(events, expected):
    found = [brief(one) for one in events if "event" in one]
    for one in found:
        right = expected[(one[0] - 1000) // 10]
        # After damage, nothing says who was running until the next switch.
        assert one[3] == right[3] and (one == right or one[3] in ("sched_switch", "sched_waking"))
        assert one[2] in (right[2], None) and one[4].get("prev_pid") in (right[4].get("prev_pid"), -1)
    return len(found)


@pytest.mark.parametrize("form", ["compact", "zlib"])
def test_a_file_cut_short_gives_what_is_left(kt, form):
    cpus, expected = workload(7)
    packets = bundles(cpus, random.Random(7), "packed", 60)
    data = compressed(packets) if form == "zlib" else b"".join(packets)
    result = kt.run("report", path := save(kt, data[: len(data) * 7 // 10]), status=3)
    assert "the file ends inside a packet" in result.err
    assert survivors(kt.events(path, status=3), expected) > 0.6 * len(expected)


@pytest.mark.parametrize("harm", ["key", "length", "zeros", "deflate"])
def test_damage_loses_only_what_it_hit(kt, harm):
    cpus, expected = workload(8, 9000)
    packets = bundles(cpus, random.Random(8), "packed", 60)
    packets = in_groups(packets, "zlib") if harm == "deflate" else padded(packets)
    at = max(range(len(packets) // 2, len(packets) - 5), key=lambda n: len(packets[n]))
    one, swallowed = packets[at], len(packets[at]) + len(packets[at + 1]) - 5
    packets[at] = {
        "key": b"\xff" + one[1:],
        "length": b"\n" + bytes(swallowed >> 7 * n & 0x7F | 0x80 * (n < 3) for n in range(4)) + one[5:],
        "zeros": bytes(len(one)),
        "deflate": one[:-9] + bytes([one[-9] ^ 1]) + one[-8:],
    }[harm]
    events = kt.events(save(kt, *packets), status=3)
    assert len(expected) - 300 < survivors(events, expected) < len(expected)
    gaps = [one for one in events if "damage" in one]
    assert sorted(one["cpu"] for one in gaps) == list(range(len(cpus)))
    assert f"at byte {len(b''.join(packets[:at]))}:" in gaps[0]["damage"]


def test_an_event_that_does_not_parse_is_damage(kt):
    events = [marker(10, 1, "a"), Plain(20, 1, 36, b"\x12\x7fshort"), marker(30, 1, "b")]
    found = kt.events(save(kt, packet(bundle(0, events))), status=3)
    assert [one.get("event") for one in found] == ["print", "print", None]


def test_limits_are_kept(kt):
    many = packet(bundle(0, [generic(n, 1, f"type{n}") for n in range(8193)]))
    assert "more than 8192 event types" in kt.run("report", save(kt, many), status=1).err
    good = packet(bundle(0, [marker(10, 1, "a")]))
    assert "past the limit of 8,192" in kt.run("report", save(kt, good, packet(bundle(8192, []))), status=3).err
    assert "limit of 64 MiB" in kt.run("report", save(kt, good, compressed([bytes(2**26 + 1)], "zstd")), status=3).err


def cut(kt, path, first, last, status=0):
    target = kt.folder / "cut.pftrace"
    result = kt.run(
        "convert", path, "--from", f"{first}ns", "--to", f"{last}ns", "-o", target, "--force", status=status
    )
    return target, result.err


@pytest.mark.parametrize("form", ["plain", "compact", "tiny", "zlib"])
def test_a_cut_holds_just_the_events_in_its_range(kt, form):
    cpus, expected = workload(11, 3000)
    generator = random.Random(form)
    path = save(kt, system_info(), *FORMS[form](cpus, generator))
    for _ in range(3):
        first, last = sorted(generator.sample(range(900, 32000), 2))
        target, said = cut(kt, path, first, last)
        inside = [one for one in expected if first <= one[0] < last]
        assert [brief(one) for one in kt.events(target)] == inside
        assert f"{len(expected) - len(inside)} kernel events" in said


def test_a_cut_keeps_the_state_and_the_other_sources_that_its_range_needs(kt):
    packets = [packet(snapshot({6: 0, 1: 10**9})), packet((2, message((2, numbered(7, "early", 7)))), time=1)]
    for period in range(10):
        start = 1000 * period
        state = snapshot({6: start, 64: (0, 1, 1)}), (59, message((58, 64))), interned(names={1: f"period{period}"})
        packets += [packet(*state, flags=1, sequence=2), packet(track(1, thread=(5, 5, "app")), sequence=2)]
        packets += [packet(track_event("I", 1, 1), time=100, flags=2, sequence=2) for _ in range(9)]
        packets += [
            packet((7, b"\x08\x01"), time=start + 500),
            packet((39, numbered(message((5, 10**9 + start + 500))))),
        ]
    packets += [
        packet(bundle(0, [marker(6400, 7, "x")]), sequence=3),
        packet(bundle(0, [marker(6500, 7, "y")], (3, 1)), sequence=3),
    ]
    path = save(kt, *packets)
    target, said = cut(kt, path, 6350, 7250)
    assert kt.events(target) == kt.events(path, "--from", "6350ns", "--to", "7250ns") and len(kt.events(target)) == 11
    kinds = [number for _, one in parse(target.read_bytes()) for number, _ in parse(one)]
    assert (kinds.count(7), kinds.count(39), kinds.count(60), b"period5" in target.read_bytes()) == (1, 1, 1, False)
    assert "82 track events, 18 packets of other data sources" in said


def test_a_cut_of_a_damaged_trace_marks_the_place(kt):
    first, second = (packet(bundle(0, [marker(now, 1, "x")] * 3)) for now in (10, 20))
    target, said = cut(kt, save(kt, first, first, b"junk", second, second), 0, 100, status=3)
    assert "at byte" in said and [one.get("ts") for one in kt.events(target) if "lost" in one] == [20]


@pytest.mark.parametrize("seed", [1, 2])
def test_our_own_export_gives_the_same_answers(kt, seed):
    original, exported = kt.save(Machine(seed).run(400).trace()), kt.folder / "own.pftrace"
    kt.run("convert", original, "-o", exported)
    for command in ("latency", "top", "irq"):
        assert kt.run(command, exported, "--csv").out == kt.run(command, original, "--csv").out


@pytest.mark.parametrize(
    ("name", "events", "switches"),
    [
        ("newest/perfetto-7.3/compact.pftrace", 11686, 3369),
        ("newest/perfetto-7.3/generic-deflate.pftrace", 11005, 3123),
        ("public-2/perfetto/android-4.19-two-sources.pftrace.zst", 35878, 15267),
        ("public-2/perfetto/android-5.10-sched-stacks.pftrace.zst", 64657, 24698),
    ],
)
def test_real_traces_are_whole_and_each_switch_follows_from_the_last(kt, corpus, name, events, switches):
    assert re.search(rf"Events +{events}\nLost +none", kt.run("info", corpus / name).out)
    found, running = kt.events(corpus / name, "-e", "sched_switch"), {}
    for one in found:
        assert running.get(one["cpu"], one["fields"]["prev_pid"]) == one["fields"]["prev_pid"]
        running[one["cpu"]] = one["fields"]["next_pid"]
    assert len(found) == switches


def test_what_our_export_adds_for_perfettos_importer_is_not_read(kt):
    recorded, added = bundle(0, [marker(10, 1, "B|1|work")]), bundle(0, [marker(20, 1, "E|1")])
    path = save(kt, packet(recorded), packet(added, sequence=0x6B740000))
    assert [one["ts"] for one in kt.events(path)] == [10]


def test_a_programs_few_events_do_not_narrow_the_time_that_all_cpus_cover(kt):
    kernel = [packet(bundle(cpu, [marker(10 + cpu, 1, "a"), marker(900 + cpu, 1, "b")]), sequence=2) for cpu in (0, 1)]
    own = (
        packet(track(1, thread=(1, 1, "a")), interned(names={1: "x"}), flags=1),
        packet(track_event("I", 1, 1), time=50),
    )
    assert re.search(r"All CPUs +0.000000011 to 0.000000900", kt.run("info", save(kt, *kernel, *own)).out)


def test_a_trace_dat_made_of_it_has_the_stacks(kt):
    path = save(kt, *samples(message((2, 100), (4, 1)), 10))
    kt.run("convert", path, "-o", kt.folder / "a.dat")
    folded = kt.run("funcs", path, "--folded").out
    assert kt.run("funcs", kt.folder / "a.dat", "--folded").out == folded and STACKS["callstack_user"][0] in folded


def test_a_block_request_is_paired_across_the_recorders_readings(kt):
    issue, complete = (
        Plain(10, 5, 45, numbered(0x800, 64, 8, 4096, "R", "app")),
        Plain(90, 0, 125, numbered(0x800, 64, 8, 0, "R")),
    )
    names = interned(symbols={1: "f"})
    path = save(kt, packet(bundle(0, [issue]), names, flags=1), packet(bundle(0, [complete]), names, flags=1))
    assert [(one["count"], one["service_max_ns"]) for one in kt.ask("io", path)["devices"]] == [(1, 80)]
