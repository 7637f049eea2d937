"""perf.data: its forms, what its records mean, and damage."""

import random
import re
import subprocess
import tarfile
import time

import pytest
import zstandard
from datfile import Trace
from events import SAMPLE, SWITCH, TICK
from perffile import (
    ADDR,
    BRANCHES,
    CALLCHAIN,
    CONTEXT_SWITCH,
    CPU,
    DEFERRED_MARK,
    FREQ,
    ID,
    IDENTIFIER,
    KERNEL_MARK,
    RAW,
    READ,
    REGS,
    STACK,
    STREAM_ID,
    USE_CLOCKID,
    USER_MARK,
    Attr,
    Recording,
    dummy,
    in_rounds,
)

KERNEL = 0xFFFFFFFF81000000


def save(kt, data, name="perf.data"):
    path = kt.folder / name
    if isinstance(data, dict):
        path.mkdir()
        for one, contents in data.items():
            (path / one).write_bytes(contents)
    else:
        path.write_bytes(data)
    return path


def brief(event):
    return (event["ts"], event["cpu"], event["pid"], event["event"], event["fields"]) if "event" in event else None


def workload(seed, count=2500, **options):
    """A recording, each CPU's records, and the events that they hold."""
    generator = random.Random(seed)
    extra = generator.choice([0, ADDR | STREAM_ID, READ | BRANCHES, CALLCHAIN, REGS | STACK])
    layout = generator.choice([{"extra": extra}, {"extra": extra | ID, "without": IDENTIFIER}])
    tick, sample = Attr(TICK, **layout), Attr(SAMPLE, **layout)
    options = {"order": generator.choice("<>"), "attr_size": generator.choice([96, 112, 136, 176]), **options}
    recording = Recording([tick, sample, dummy(**layout)], generator.randint(1, 5), **options)
    buffers, expected = [[] for _ in range(recording.cpus)], []
    for n in range(count):
        now, cpu, pid = 1000 + 10 * n, generator.randrange(recording.cpus), generator.randint(1, 9)
        tag = "t" * generator.randrange(200)
        if generator.random() < 0.6:
            buffers[cpu].append(recording.sample(tick, now, cpu, pid, (n,)))
            expected.append((now, cpu, pid, "tick", {"n": n}))
        else:
            buffers[cpu].append(recording.sample(sample, now, cpu, pid, (-n, n, 2**63, [1, n], tag)))
            expected.append(
                (now, cpu, pid, "sample", {"level": -n, "size": n, "big": 2**63, "pair": [1, n], "tag": tag})
            )
        if generator.random() < 0.02:
            buffers[cpu].append(recording.mmap(pid, 0x1000 * n, 0x1000, 0, "/lib/one.so", now))
    return recording, buffers, expected


def by_time(buffers, recording, generator):
    """As simpleperf and perf inject leave them: no runs to speak of."""
    return in_rounds(recording, buffers, generator, longest=2)


FORMS = {
    "file": lambda r, b, g: r.file(in_rounds(r, b, g)),
    "pipe": lambda r, b, g: r.pipe(in_rounds(r, b, g)),
    "zstd": lambda r, b, g: r.file(r.compressed(in_rounds(r, b, g), 81)),
    "zstd2 pipe": lambda r, b, g: r.pipe(r.compressed(in_rounds(r, b, g), 83, 50000)),
    "folder": lambda r, b, g: r.folder([], b),
    "zstd folder": lambda r, b, g: r.folder([], [r.compressed(one) for one in b]),
    "interleaved": lambda r, b, g: r.file(by_time(b, r, g)),
    "backwards": lambda r, b, g: r.file([one for buffer in b for one in reversed(buffer)]),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("seed", [1, 2])
def test_every_form_gives_the_events_that_were_written(kt, form, seed):
    seed = 10 * list(FORMS).index(form) + seed
    recording, buffers, expected = workload(seed, 12000 if form == "backwards" and seed % 2 else 3000)
    path = save(kt, FORMS[form](recording, buffers, random.Random(seed)))
    assert [brief(one) for one in kt.events(path, "-j", 1 + seed % 4)] == expected


@pytest.mark.parametrize("seed", range(6))
def test_layouts_ids_and_late_samples_may_mix(kt, seed):
    generator = random.Random(seed)
    attrs = [Attr(TICK, extra=generator.choice([0, ADDR])), Attr(SAMPLE, extra=generator.choice([0, ADDR, CALLCHAIN]))]
    recording = Recording([*attrs, dummy()], 3, "<>"[seed % 2], id_step=(3, 7, 1000)[seed % 3])
    buffers, expected = [[], [], []], []
    for n in range(1500):
        now, cpu, is_tick = 1000 + 10 * n, generator.randrange(3), generator.random() < 0.6
        record = recording.sample(attrs[not is_tick], now, cpu, 5, (n,) if is_tick else (1, n, 2, [3, 4], "t"))
        late = generator.randrange((3, 200)[seed // 3]) if generator.random() < 0.1 else 0
        buffers[cpu].insert(max(len(buffers[cpu]) - late, 0), record)
        expected.append((now, cpu, "tick" if is_tick else "sample", n))
    found = kt.events(save(kt, recording.file(in_rounds(recording, buffers, generator))))
    assert [(e["ts"], e["cpu"], e["event"], e["fields"].get("n", e["fields"].get("size"))) for e in found] == expected


def test_a_pipe_and_an_archive_of_a_folder_are_read(kt):
    recording, buffers, expected = workload(3, 50)
    data = FORMS["pipe"](recording, buffers, random.Random(0))
    assert [brief(one) for one in kt.events("-", input=data)] == expected
    folder = save(kt, recording.folder([], buffers))
    with tarfile.open(kt.folder / "perf.tar.gz", "w:gz") as archive:
        archive.add(folder, "perf.data")
    assert [brief(one) for one in kt.events(kt.folder / "perf.tar.gz")] == expected
    assert "name its folder" in kt.run("report", folder / "data", status=3).err


def test_the_survey_is_cached_and_not_used_for_another_file(kt):
    recording, buffers, expected = workload(4, 9000)
    path = save(kt, recording.file([one for buffer in buffers for one in buffer]))
    time.sleep(0.02)
    assert path.stat().st_size > 2**20
    first = kt.bytes_read("report", path, "--limit", 1)
    assert [brief(one) for one in kt.events(path)] == expected
    assert kt.bytes_read("report", path, "--limit", 1) < first - 2**19
    for cached in kt.cache.iterdir():
        data = cached.read_bytes()
        cached.write_bytes(data[:20] + bytes([data[20] ^ 1]) + data[21:])
    assert [brief(one) for one in kt.events(path)] == expected
    recording, buffers, expected = workload(5, 9000)
    save(kt, recording.file([one for buffer in buffers for one in buffer]))
    assert [brief(one) for one in kt.events(path)] == expected


def test_samples_with_no_cpu_are_merged_from_their_buffers(kt):
    clock = Attr(without=CPU | IDENTIFIER, flags=(FREQ,), period=1000)
    recording, generator = Recording([clock], 4), random.Random(1)
    buffers = [[] for _ in range(4)]
    for n in range(20000):
        buffers[generator.randrange(4)].append(recording.sample(clock, n + 1, 0, 7, period=n))
    events = kt.events(save(kt, recording.file(in_rounds(recording, buffers, generator))))
    assert [(one["ts"], one["cpu"], one["event"], one["fields"]["period"]) for one in events] == [
        (n + 1, None, "cpu-clock", n) for n in range(20000)
    ]


def test_two_samples_that_an_interrupt_swapped_come_in_order(kt):
    tick = Attr(TICK)
    recording = Recording([tick])
    times = [n ^ 1 if n % 6 < 2 else n for n in range(6, 20000)]
    path = save(kt, recording.file([recording.sample(tick, one, 0, 1, (0,)) for one in times]))
    assert [one["ts"] for one in kt.events(path)] == sorted(times)


def test_names_follow_forks_and_execs_and_threads_have_their_process(kt):
    tick = Attr(TICK)
    r = Recording([tick, dummy()])
    records = [r.comm(5, "shell"), r.sample(tick, 10, 0, 5, (0,)), r.sample(tick, 30, 0, 6, (0,))]
    records += [r.sample(tick, 50, 0, 6, (0,)), r.sample(tick, 70, 0, 7, (0,), tgid=6)]
    records += [r.fork(6, 7, 60, tgid=6), r.comm(6, "make", 40, by_exec=True), r.fork(5, 6, 20)]
    events = kt.events(save(kt, r.file(records)))
    assert [(one["pid"], one["comm"], one["context"]["tgid"]) for one in events] == [
        (5, "shell", 5),
        (6, "shell", 6),
        (6, "make", 6),
        (7, "make", 6),
    ]


@pytest.mark.parametrize("reused", [False, True])
def test_the_analyses_know_a_threads_process(kt, reused):
    switch = Attr(SWITCH)
    r = Recording([switch, dummy()])
    records = [r.comm(5, "a"), r.comm(6, "b"), r.fork(5, 7, 5, tgid=5)]
    records += [r.sample(switch, 10, 0, 0, ("swapper/0", 0, 120, 0, "a", 7, 120))]
    records += [r.sample(switch, 20, 0, 7, ("a", 7, 120, 16, "swapper/0", 0, 120), tgid=5)]
    records += [r.fork(6, 7, 30, tgid=6)] * reused
    (task,) = kt.ask("top", save(kt, r.file(records)), "--by", "process")["tasks"]
    assert task["pid"] == 5


def test_names_from_another_pid_namespace_are_not_given_to_the_kernels_pids(kt):
    tick = Attr(TICK)
    r = Recording([tick])
    path = save(
        kt,
        r.file(
            [
                r.comm(5, "inside"),
                r.sample(tick, 10, 0, 900, (0,), seen_as=5),
                r.sample(tick, 20, 0, 5, (0,), seen_as=6),
            ]
        ),
    )
    assert [(one["pid"], one["comm"], one["context"]["tgid"]) for one in kt.events(path)] == [
        (900, None, None),
        (5, None, None),
    ]
    assert "pid namespace" in kt.run("report", path).err


def test_losses_count_once_and_those_at_the_end_are_told(kt):
    tick = Attr(TICK)
    r = Recording([tick])
    records = [r.sample(tick, 10, 1, 1, (0,)), r.lost(50, 1, 7), r.sample(tick, 50, 1, 1, (1,))]
    whole = kt.run("report", "--style", "json", save(kt, r.file([*records, r.lost_total(7)])))
    assert (whole.out.splitlines()[1], whole.err) == ('{"ts":50,"cpu":1,"lost":7}', "")
    assert "5 events were lost at the end" in kt.run("report", save(kt, r.file([*records, r.lost_total(12)]))).err


def switching(with_tracepoint, task=-1):
    """Tasks 5 and 6 take turns on CPU 1, each for 1 ms; 5 is preempted, and 6 sleeps."""
    switch = Attr(SWITCH if with_tracepoint else None)
    r = Recording([switch, dummy(flags=(CONTEXT_SWITCH,))], task=task)
    records = [r.comm(5, "five"), r.comm(6, "six")]
    for n in range(1, 4001):
        now, (prev, next_) = n * 10**6, (5, 6) if n % 2 else (6, 5)
        names = {5: "five", 6: "six"}
        if with_tracepoint and task in (-1, prev):
            state = 0x100 if prev == 5 else 1
            records.append(r.sample(switch, now, 1, prev, (names[prev], prev, 120, state, names[next_], next_, 120)))
        if task in (-1, prev):
            records.append(r.switch(now, 1, prev, True, next_ if task < 0 else None, preempted=prev == 5))
        if task in (-1, next_):
            records.append(r.switch(now, 1, next_, False, prev if task < 0 else None))
    return r.file(records)


@pytest.mark.parametrize("with_tracepoint", [False, True])
def test_a_switch_counts_once(kt, with_tracepoint):
    path = save(kt, switching(with_tracepoint))
    events = kt.events(path)
    assert {one["event"] for one in events} == {"sched_switch" if with_tracepoint else "context_switch"}
    assert [(one["fields"]["prev_comm"], one["fields"]["next_pid"]) for one in events] == [
        ("five", 6),
        ("six", 5),
    ] * 2000
    kt.run("latency", path, "--max", "1ms")
    kt.run("latency", path, "--max", "999us", status=4)


@pytest.mark.parametrize("target", ["a.dat", "a.ctf", "a.pftrace"])
def test_switch_records_keep_their_meaning_when_converted(kt, target):
    path, query = save(kt, switching(False)), "SELECT ts, duration_ns, pid, comm, prio, end_state FROM slices"
    kt.run("convert", path, "-o", kt.folder / target)
    slices = kt.ask("sql", query, path)["rows"]
    assert kt.ask("sql", query, kt.folder / target)["rows"] == slices and len(slices) >= 4000


def test_a_chosen_tasks_return_comes_from_its_switch_record(kt):
    events = kt.events(save(kt, switching(True, task=5)))
    assert [(one["event"], one["fields"]["prev_pid"], one["fields"]["next_pid"]) for one in events] == [
        ("sched_switch", 5, 6),
        ("context_switch", -1, 5),
    ] * 2000


def test_a_chosen_task_is_timed_and_no_other(kt):
    path = save(kt, switching(True, task=5))
    (task,) = kt.ask("top", path)["tasks"]
    assert (task["pid"], task["runtime_ns"]) == (5, 1999 * 10**6)
    query = (
        "SELECT pid, kind, count(*) AS n, min(duration_ns) AS least, max(duration_ns) AS most FROM delays GROUP BY 1, 2"
    )
    assert kt.ask("sql", query, path)["rows"] == [
        {"pid": 5, "kind": "preemption", "n": 2000, "least": 10**6, "most": 10**6}
    ]


def test_without_switch_records_a_chosen_task_is_not_timed(kt):
    switch = Attr(SWITCH)
    r = Recording([switch], task=5)
    path = save(kt, r.file([r.sample(switch, n * 10**6, 0, 5, ("a", 5, 120, 0x100, "b", 6, 120)) for n in (1, 2, 3)]))
    assert kt.ask("sql", "SELECT * FROM delays", path)["rows"] == []
    assert kt.ask("sql", "SELECT * FROM task_states WHERE state != 'unknown'", path)["rows"] == []
    assert "--switch-events" in kt.run("info", path).out


@pytest.mark.parametrize(
    ("options", "scope"),
    [
        ({}, None),
        ({"cpus": 4, "recorded_cpus": [1, 3]}, b"cpus=1,3"),
        ({"task": 5}, b"tasks=inside"),
        ({"command": ("perf", "record", "--filter=n>1")}, b"filtered=1"),
        ({"command": ("perf", "record", "--", "grep", "--filter")}, None),
    ],
)
def test_what_was_left_out_is_known_and_survives_conversion(kt, options, scope):
    tick = Attr(TICK)
    r = Recording([tick], **options)
    kt.run(
        "convert",
        save(kt, r.file([r.sample(tick, 10, 1, 5, (3,))])),
        "-o",
        kt.folder / "a.dat",
        "--compression",
        "none",
    )
    assert [brief(one) for one in kt.events(kt.folder / "a.dat")] == [(10, 1, 5, "tick", {"n": 3})]
    found = re.search(rb"cpus=1,3|tasks=inside|filtered=1", (kt.folder / "a.dat").read_bytes())
    assert (found and found[0]) == scope


def test_a_sampled_tracepoint_is_no_evidence_of_scheduling(kt):
    switch = Attr(SWITCH, period=100)
    r = Recording([switch])
    path = save(kt, r.file([r.sample(switch, n, 0, 5, ("a", 5, 120, 0, "b", 6, 120)) for n in (10, 20)]))
    assert "sched_switch was sampled" in kt.run("report", path).err
    assert "a" not in kt.run("latency", path, status=(0, 1)).out.split()


def test_a_tracepoint_that_was_asked_for_twice_counts_once(kt):
    first, second = Attr(TICK), Attr(TICK)
    r = Recording([first, second])
    records = [r.sample(attr, 10 * n + (attr is second), 0, 1, (n // 2,)) for n in range(4) for attr in (first, second)]
    assert [one["fields"]["n"] for one in kt.events(save(kt, r.file(records)))] == [0, 0, 1, 1]


def test_events_are_named_without_modifiers_and_the_clock_is_known(kt):
    attrs = [
        Attr(name=name, config=5, flags=(USE_CLOCKID,)) for name in ("cycles:u", "cycles:k", "cpu_core/branches/P")
    ]
    r = Recording(attrs)
    path = save(kt, r.file([r.sample(attr, 1 + n, 0, 1) for n, attr in enumerate(attrs)]))
    assert [(one["system"], one["event"]) for one in kt.events(path)] == [
        ("perf", "cycles"),
        ("perf", "cycles_2"),
        ("cpu_core", "branches"),
    ]
    assert re.search(r"Clock +mono\n", kt.run("info", path).out)


@pytest.mark.parametrize(
    ("recorded", "system", "event"),
    [
        ("cpu-clock/freq=99/", "perf", "cpu-clock"),
        ("cycles/no-inherit/u", "perf", "cycles"),
        ("cpu_core/cycles,period=5/", "cpu_core", "cycles"),
    ],
)
def test_an_events_terms_are_not_its_name(kt, recorded, system, event):
    r = Recording([Attr(name=recorded)])
    (found,) = kt.events(save(kt, r.file([r.sample(r.attrs[0], 1, 0, 1)])))
    assert (found["system"], found["event"]) == (system, event)


@pytest.mark.parametrize("order", "<>")
def test_call_chains_are_split_and_deferred_ones_are_joined(kt, order):
    tick = Attr(TICK, extra=CALLCHAIN)
    r = Recording([tick], order=order)
    records = [
        r.sample(tick, 10, 0, 1, (0,), chain=[KERNEL_MARK, KERNEL + 1, KERNEL + 2, USER_MARK, 30, 40]),
        r.sample(tick, 20, 0, 1, (0,), chain=[KERNEL_MARK, KERNEL + 3, DEFERRED_MARK, 99]),
        r.sample(tick, 30, 0, 1, (0,), chain=[-2176, KERNEL + 4, DEFERRED_MARK, 98]),
        r.deferred(90, 1, 99, [50, 60]),
    ]
    contexts = [one["context"] for one in kt.events(save(kt, r.file(records)))]
    assert [(one["callstack_kernel"], one["callstack_user"]) for one in contexts] == [
        ([KERNEL + 1, KERNEL + 2], [30, 40]),
        ([KERNEL + 3], [50, 60]),
        ([], []),
    ]


@pytest.mark.parametrize(
    ("moved", "names"),
    [(0, ["schedule+0x10", "work+0x8 [demo_mod]"]), (0x200000, ["schedule+0x10", None]), (0x123, [None, None])],
)
def test_the_kernels_symbols_are_moved_to_the_recorded_boot(kt, moved, names):
    tick, module = Attr(TICK, extra=CALLCHAIN), 0xFFFFFFFFC0000000
    r = Recording([tick])
    records = [
        r.mmap(-1, KERNEL, 0x1000, KERNEL, "[kernel.kallsyms]_text"),
        r.mmap(-1, module, 0x1000, 0, "/lib/demo-mod.ko.xz"),
    ]
    records.append(r.sample(tick, 10, 0, 1, (0,), chain=[KERNEL_MARK, KERNEL + 0x110, module + 8]))
    table = {
        "T _text": KERNEL + moved,
        "T schedule": KERNEL + moved + 0x100,
        "T _etext": KERNEL + moved + 0x200,
        "t work\t[demo_mod]": module,
    }
    symbols = save(kt, "".join(f"{at:x} {name}\n" for name, at in table.items()).encode(), "kallsyms")
    path = save(kt, r.file(records))
    frames = [line.removeprefix(" => ") for line in kt.lines(path, "--kallsyms", symbols)[2:]]
    assert frames == [name or hex(at) for name, at in zip(names, (KERNEL + 0x110, module + 8), strict=True)]
    assert "--kallsyms takes a copy" in kt.run("report", path).err


@pytest.mark.parametrize("lender", ["perf.data", "trace.dat"])
def test_a_killed_recorders_file_is_read_with_formats(kt, lender):
    tick = Attr(TICK)
    r = Recording([tick])
    path = save(kt, r.file([r.sample(tick, 10 + n, 0, 1, (n,)) for n in range(3)], finished=False), "killed.data")
    alone = kt.run("report", path, status=3)
    assert ("--formats" in alone.err, "never finished" in alone.err, alone.out.count("tracepoint_100:")) == (
        True,
        True,
        3,
    )
    if lender == "trace.dat":
        trace = Trace({0: []}, formats=[TICK])
        formats = kt.save(trace)
        r.kernel.ids = trace.ids
        save(kt, r.file([r.sample(tick, 10 + n, 0, 1, (n,)) for n in range(3)], finished=False), "killed.data")
    else:
        formats = save(kt, r.file([]))
    assert [one["fields"] for one in kt.events(path, "--formats", formats, status=3)[:3]] == [
        {"n": n} for n in range(3)
    ]


@pytest.mark.parametrize("form", ["pipe", "zstd2 pipe"])
def test_a_file_cut_short_gives_what_is_left(kt, form):
    recording, buffers, expected = workload(6)
    data = FORMS[form](recording, buffers, random.Random(6))
    for share in (0.5, 0.9):
        result = kt.events(save(kt, data[: int(share * len(data)) | 1]), status=3)
        found = [brief(one) for one in result if "event" in one]
        assert len(found) > (share - 0.2) * len(expected)
        assert all(one == expected[(one[0] - 1000) // 10] for one in found)


@pytest.mark.parametrize("seed", range(4))
def test_damage_loses_only_what_it_hit_and_is_a_gap_on_every_cpu(kt, seed):
    recording, buffers, expected = workload(20 + seed, 5000)
    records, generator = in_rounds(recording, buffers, random.Random(seed)), random.Random(seed)
    hit = generator.choice([n for n, one in enumerate(records[:-20]) if len(one) > 8 and n > len(records) // 2])
    junk = [bytes(8), generator.randbytes(8), recording.pack("IHH", 9, 0, 4), recording.pack("IHH", 300, 0, 16)][seed]
    records[hit] = junk + records[hit][8:]
    data = recording.file(records)
    events = kt.events(save(kt, data), status=3)
    found = [brief(one) for one in events if "event" in one]
    assert len(expected) - 1 <= len(found) and all(one == expected[(one[0] - 1000) // 10] for one in found)
    gaps = [one for one in events if "damage" in one]
    assert sorted(one["cpu"] for one in gaps) == list(range(recording.cpus))
    assert f"at byte {data.index(b''.join(records[hit : hit + 2]))}:" in gaps[0]["damage"]


def test_a_size_that_swallows_the_next_record_is_damage(kt):
    tick = Attr(TICK)
    r = Recording([tick])
    records = [r.sample(tick, 10 + n, 0, 1, (n,)) for n in range(4)]
    records[1] = r.pack("IHH", 9, 0, 2 * len(records[1])) + records[1][8:]
    events = kt.events(save(kt, r.file(records)), status=3)
    assert [one.get("fields") for one in events] == [{"n": 0}, None, {"n": 3}]


def test_hardware_trace_is_stepped_over(kt):
    tick = Attr(TICK)
    r = Recording([tick])
    decoys = r.sample(tick, 15, 0, 1, (-1,)) * 20000
    records = [
        r.sample(tick, 10, 0, 1, (0,)),
        r.record(71, r.words(len(decoys), 0, 0, 0, 0)) + decoys,
        r.sample(tick, 20, 0, 1, (1,)),
    ]
    path = save(kt, r.file(records))
    assert [one["fields"]["n"] for one in kt.events(path)] == [0, 1]
    assert "hardware trace" in kt.run("report", path).err


def with_header_word(data, at, value):
    return data[:at] + value.to_bytes(8, "little") + data[at + 8 :]


SMALL = Recording([Attr(TICK)]).file([])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"PERFFILE" + bytes(200), "version 1"),
        (SMALL[:60], "inside its header"),
        (SMALL[:150], "before the events' attributes"),
        (with_header_word(SMALL, 8, 50), "neither a file's nor a pipe's"),
        (with_header_word(SMALL, 16, 100), "cannot fill"),
        (with_header_word(SMALL, 40, 2**40), "before any event"),
        (b"PERFILE2" + (16).to_bytes(8, "little") + bytes(64), "what events were recorded"),
        (Recording([Attr(without=IDENTIFIER), Attr(without=IDENTIFIER)]).file([]), "do not say which"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_says_why(kt, data, message):
    assert message in kt.run("report", save(kt, data), status=1).err


def test_too_many_attributes_are_refused(kt):
    r = Recording([Attr()], 1)
    attr = r.record(64, r.attr_bytes(r.attrs[0]) + r.words(1))
    assert "more than 8192" in kt.run("report", save(kt, r.magic() + r.words(16) + attr * 8193), status=1).err


def test_an_off_cpu_sample_lends_its_stack_to_the_switch(kt):
    switch = Attr(SWITCH, extra=CALLCHAIN, without=RAW, flags=(CONTEXT_SWITCH,))
    r = Recording([switch], task=5)
    records = [
        r.sample(switch, 10, 0, 5, ("a", 5, 0, 0, "b", 6, 0), chain=[USER_MARK, 7, 8]),
        r.switch(11, 0, 5, True),
        r.switch(50, 0, 5, False),
    ]
    events = kt.events(save(kt, r.file(records)), "-e", "context_switch")
    assert [one["context"]["callstack_user"] for one in events] == [[7, 8], []]


SCRIPT_LINE = re.compile(r"^.* +(-?\d+) +\[(\d+)\] +(\d+\.\d{9}): +\w+:(\w+): (.*)$", re.MULTILINE)
OUR_LINE = re.compile(r"^.*-(\d+) +\[(\d+)\] \S+ +(\d+\.\d{9}): (\w+): (.*)$", re.MULTILINE)
RECORDINGS = [f"newest/perf-7.3/{name}" for name in ("pipe", "stacks-lossy", "threads", "zstd")]
RECORDINGS += [f"stalls/perf-inversion/{name}" for name in ("sched", "sched-z", "stacks", "stacks-z")]


@pytest.mark.parametrize("name", RECORDINGS)
def test_real_files_give_perf_scripts_events(kt, corpus, name):
    script = next(corpus.glob(f"{name}.script.txt*"))
    text = zstandard.open(script, "rt").read() if script.suffix == ".zst" else script.read_text()
    theirs = SCRIPT_LINE.findall(text)
    ours = OUR_LINE.findall(kt.run("report", "--style", "kernel", "-t", corpus / f"{name}.data").out)
    assert len(ours) == len(theirs) > 300
    for one, other in zip(ours, theirs, strict=True):
        # perf has no pid for a task that has been reaped, and its newest prints two events in a form of its own.
        assert one[1:4] == other[1:4] and other[0] in (one[0], "-1")
        assert one[4] == other[4] or (
            "=" not in other[4].replace("==>", "")
            and set(re.findall(r":(\d+) \[", other[4])) <= set(re.findall(r"pid=(\d+)", one[4]))
        )


def test_real_kernel_stacks_have_perf_scripts_names(kt, corpus):
    folder = corpus / "newest/perf-7.3"
    text = zstandard.open(folder / "stacks-lossy.script.txt.zst", "rt").read()
    ours = kt.run("report", folder / "stacks-lossy.data", "--kallsyms", folder / "kallsyms.zst").out
    theirs = re.findall(r"^\tffff\w+ (\S+\+0x\w+) ", text, re.MULTILINE)
    assert re.findall(r"^ => (\S+\+0x\w+)(?: \[\w+\])?$", ours, re.MULTILINE) == theirs and len(theirs) > 1000


@pytest.mark.parametrize(
    ("name", "samples"),
    [
        ("wsl-sched-user-events", 539),
        ("wsl-sched-user-events.pipe", 551),
        ("simpleperf-sched-switch", 45),
        ("simpleperf-sched-stat-runtime", 2430),
        ("simpleperf-dynamic-field", 10),
        ("simpleperf-split-tracing-data", 0),
        ("simpleperf-offcpu", 2369),
        ("simpleperf-offcpu-v2", 304),
        ("zstd-81", 8),
        ("zstd-81.pipe", 8),
        ("zstd-83", 7),
        ("zstd-83-straddling.pipe", 547),
    ],
)
def test_public_files_give_all_their_samples(kt, corpus, name, samples):
    events = kt.events(corpus / f"public-2/perf/{name}.data.zst")
    assert sum(one.get("event", "context_switch") != "context_switch" for one in events) == samples


def test_simpleperfs_saved_symbols_name_its_stacks(kt, corpus):
    assert (
        "SleepFunction(unsigned long long)+"
        in kt.run("report", corpus / "public-2/perf/simpleperf-offcpu.data.zst").out
    )
    assert " => android.view.ViewGroup." in kt.run("report", corpus / "public-2/perf/simpleperf-offcpu-v2.data.zst").out


def test_latency_agrees_with_perf_sched_timehist(kt, corpus):
    path = corpus / "stalls/perf-inversion/sched.data"
    try:
        history = subprocess.run(
            ["perf", "sched", "timehist", "-f", "-i", path], capture_output=True, text=True, check=True
        ).stdout
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("perf is not installed, or cannot read this file")
    rows = re.findall(r"\[(\d+)/124\] +[\d.]+ +([\d.]+) +[\d.]+", history)
    ours = {one["pid"]: one["max_ns"] for one in kt.ask("latency", path, "--kind", "wakeup")["tasks"]}
    for pid in (126, 127, 128):
        assert max(float(delay) for tid, delay in rows if int(tid) == pid) == pytest.approx(ours[pid] / 1e6, abs=0.002)


def test_a_kernel_stack_keeps_its_names_in_ctf(kt):
    tick = Attr(TICK, extra=CALLCHAIN)
    r = Recording([tick])
    path = save(kt, r.file([r.comm(5, "app"), r.sample(tick, 10, 0, 5, (0,), chain=[KERNEL_MARK, KERNEL + 1])]))
    symbols = save(kt, f"{KERNEL:x} T schedule\n{KERNEL + 0x100:x} T _etext\n".encode(), "kallsyms")
    assert "user stacks keep" in kt.run("convert", path, "--kallsyms", symbols, "-o", kt.folder / "a.ctf").err
    assert kt.run("funcs", kt.folder / "a.ctf", "--folded").out.endswith(";schedule 1\n")
