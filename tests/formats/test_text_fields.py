"""The fields that are inferred from a text trace's lines."""

import csv
import json
import random

import pytest
from textfile import CLEAN, SWITCH, line, long_graph, read, save

SWITCHED = {"prev_comm": "a b", "prev_pid": 1, "prev_prio": 120, "next_comm": "k/0:1", "next_pid": 2, "next_prio": 98}
BODIES = [
    ("sys_write(fd: 1, buf: 55e0, count: 10)", "sys_enter_write", {"fd": 1, "buf": 0x55E0, "count": 16}),
    (
        'sys_openat(dfd: 4294967196, filename: 0x55e0 "a, b: c", flags: O_WRONLY|O_CREAT, mode: 0666)',
        "sys_enter_openat",
        {"dfd": 4294967196, "filename": 0x55E0, "__filename_val": "a, b: c", "flags": 0o101, "mode": 0o666},
    ),
    ("sys_read(fd: 3, buf: 0x55e0, count: 0x10)", "sys_enter_read", {"fd": 3, "buf": 0x55E0, "count": 16}),
    (SWITCH.format("a b", 1, "R+", "k/0:1", 2), "sched_switch", {**SWITCHED, "prev_state": 256}),
    ("sched_switch:         a b:1 [120] D ==> k/0:1:2 [98]", "sched_switch", {**SWITCHED, "prev_state": 2}),
    (
        "sched_switch:          prev_comm=a b prev_pid=1 prev_prio=120 prev_state=4096 next_comm=k/0:1 next_pid=2 next_prio=98",
        "sched_switch",
        {**SWITCHED, "prev_state": 4096},
    ),
    (
        "sched_wakeup: comm=x pid=1 pid=2 prio=-1 target_cpu=008",
        "sched_wakeup",
        {"comm": "x pid=1", "pid": 2, "prio": -1, "target_cpu": 8},
    ),
    (
        "sched_waking:         42:7 [120] CPU:003",
        "sched_waking",
        {"comm": "42", "pid": 7, "prio": 120, "target_cpu": 3},
    ),
    (
        "sched_process_fork: comm=sh pid=1 child_comm=sh child_pid=2",
        "sched_process_fork",
        {"parent_comm": "sh", "parent_pid": 1, "child_comm": "sh", "child_pid": 2},
    ),
    (
        "sched_stat_runtime: comm=a b pid=1 runtime=5 [ns]",
        "sched_stat_runtime",
        {"comm": "a b", "pid": 1, "runtime": 5},
    ),
    (
        "workqueue_queue_work: work struct=ffffffffa115c478 function=process_srcu cpu=-1",
        "workqueue_queue_work",
        {"work": 0xFFFFFFFFA115C478, "function": "process_srcu", "cpu": -1},
    ),
    ("mine: job id=7 left over=0x10 why=no room", "mine", {"job_id": 7, "left_over": 16, "why": "no room"}),
    ("f2fs_x: dev = (259,2), ino = 7, why = none", "f2fs_x", {"dev": "(259,2)", "ino": 7, "why": "none"}),
    ("softirq_entry: vec=7 [action=SCHED]", "softirq_entry", {"vec": 7, "action": "SCHED"}),
    ("irq_handler_exit: irq=25 ret=handled", "irq_handler_exit", {"irq": 25, "ret": 1}),
    ("csd: func=f, csd=00000000012345ab", "csd", {"func": "f", "csd": 0x12345AB}),
    ('open: (f+0x0/0xe0) dfd=-100 path="/a b=c" $retval=0x3', "open", {"dfd": -100, "path": "/a b=c", "retval": 3}),
    (
        "ext4_x: dev 7,0 ino 32769 flags  mode 040777",
        "ext4_x",
        {"dev": "7,0", "ino": 32769, "flags": "", "mode": 0o40777},
    ),
    (
        "block_rq_complete: 8,16 WS () 532516 + 400 [-5]",
        "block_rq_complete",
        {"dev": 8 << 20 | 16, "rwbs": "WS", "cmd": "", "sector": 532516, "nr_sector": 400, "error": -5},
    ),
    ("sys_read(fd: 10, buf: 7ffc10, count: 200)", "sys_enter_read", {"fd": 16, "buf": 0x7FFC10, "count": 0x200}),
    ("sys_read -> 0xfffffffffffffffe", "sys_exit_read", {"ret": -2}),
    ("sys_enter_read:       fd: 0x00000003, count: 0x00000010", "sys_enter_read", {"fd": 3, "count": 16}),
    ("sys_enter: NR 33 (b, 1, 0, 0, 7, ff)", "sys_enter", {"id": 33, "args": [11, 1, 0, 0, 7, 255]}),
    ("tracing_mark_write: B|1|a=b", "print", {"ip": "tracing_mark_write", "buf": "B|1|a=b"}),
    ("0: C|124|VSYNC|1", "print", {"ip": "0", "buf": "C|124|VSYNC|1"}),
    ("f.isra.0 <-g", "function", {"ip": "f.isra.0", "parent_ip": "g"}),
    ("function:                schedule", "function", {"ip": "schedule"}),
    ("<stack trace>\n => f\n => g", "kernel_stack", {"caller": ["f", "g"]}),
    ("kernel_stack:         <stack trace >\n=> f (ffffffff81000000)", "kernel_stack", {"caller": ["f"]}),
    (
        "#1     inner/outer(us):   14/15    ts:1798198031.300902186 count:305 nmi-total:7 nmi-count:1",
        "hwlat",
        {
            "seqnum": 1,
            "duration": 14,
            "outer_duration": 15,
            "tv_sec": 1798198031,
            "tv_nsec": 300902186,
            "count": 305,
            "nmi_total": 7,
            "nmi_count": 1,
        },
    ),
    (
        "#102   context thread timer_latency      7717 ns",
        "timerlat",
        {"seqnum": 102, "context": 1, "timer_latency": 7717},
    ),
    (
        "1000000        190  99.98100       9     18      0   1007     17      1",
        "osnoise",
        {
            "runtime": 1000000,
            "noise": 190,
            "max_sample": 9,
            "hw_count": 18,
            "nmi_count": 0,
            "irq_count": 1007,
            "softirq_count": 17,
            "thread_count": 1,
        },
    ),
    (
        "thread_noise:   k/1:34 start 15.037797184 duration 249 ns",
        "thread_noise",
        {"comm": "k/1", "pid": 34, "start": 15037797184, "duration": 249},
    ),
    (
        "     0:120:R ==> [003]   312:100:R kworker/3:1H",
        "context_switch",
        {
            "prev_pid": 0,
            "prev_prio": 120,
            "prev_state": "R",
            "next_cpu": 3,
            "next_pid": 312,
            "next_prio": 100,
            "next_state": "R",
            "next_comm": "kworker/3:1H",
        },
    ),
]


@pytest.mark.parametrize(("body", "name", "fields"), BODIES)
def test_fields(kt, body, name, fields):
    assert [(one["event"], one["fields"]) for one in read(kt, line(body) * 2)] == [(name, fields)] * 2


def test_a_field_has_the_kind_that_fits_all_its_lines(kt):
    bodies = ["e: a=10 b=1 c=1 d=add", "e: a=1b6 b=-2 c=x d=f", "e: a=7 b=3 c=2 d=bad more=(null)"]
    path = save(kt, "".join(map(line, bodies)))
    assert [list(one["fields"].values()) for one in kt.events(path)] == [
        [16, 1, "1", "add", None],
        [0x1B6, -2, "x", "f", None],
        [7, 3, "2", "bad", "(null)"],
    ]
    kinds = [field["kind"] for field in json.loads(kt.run("formats", "--json", path).out)[0]["fields"]]
    assert kinds == ["unsigned", "signed", "string", "string", "string"]


def test_a_rare_key_is_found_and_a_rare_misfit_stays_text(kt):
    lines = [line("e: n=100")] * 5000
    lines[3333], lines[4444] = line("e: n=100 rare=1"), line("e: n=abc")
    result = kt.run("report", "--style", "json", save(kt, "".join(lines)))
    events = [json.loads(one)["fields"] for one in result.out.splitlines()]
    assert (events[0], events[3333], events[4444]["n"]) == ({"n": 100, "rare": None}, {"n": 100, "rare": 1}, "abc")
    assert "given as text" in result.err


def test_selection_works_as_on_any_trace(kt):
    path = save(kt, CLEAN + "      x-5 (  611) [000] ...1 11.000000: e: a=1\n")
    for arguments, count in [
        (["-e", "sched:*"], 1),
        (["-e", "tracing_mark_write"], 1),
        (["-F", 'sched_switch: prev_state == "D" && next_pid == 9'], 1),
        (["-F", "cpu_idle: state > 5"], 1),
        (["-F", "*: common_tgid == 611"], 1),
        (["-F", "*: common_flags & 1"], 5),
        (["--comm", "Web*"], 1),
        (["--cpu", "2", "--from", "10.000005"], 1),
    ]:
        assert len(kt.events(path, *arguments)) == count, arguments
    assert "cpu_idle" in kt.run("report", path, "-e", "cpu_idel", status=2).err


def test_mangled_text_ends_cleanly(kt):
    rng = random.Random(7)
    lines = [line(body) for body, _, _ in BODIES] + long_graph(3).splitlines(True)
    for attempt in range(6):
        pieces = []
        for _ in range(1500):
            piece = bytearray(rng.choice(lines[: len(BODIES)] if attempt % 2 else lines).encode())
            at = rng.randrange(len(piece))
            piece[at : at + rng.randrange(30)] = rng.choice(
                [b"", b"=", b"9" * 21, b" ", b"\0", b"-", b"\xff", b"|", b'"', b"\n"]
            )
            pieces.append(piece)
        path = save(kt, line("e: a=1").encode() + b"".join(pieces))
        assert sum("event" in one for one in kt.events(path, status=3)) == kt.info(path, status=3)["events"] > 300
        kt.run("report", path, "-R" if attempt % 2 else "--style=kernel", status=3)


def test_fields_read_at_once_are_those_read_one_by_one(kt):
    """JSON reads them at once, and the columns of CSV one by one."""
    rng = random.Random(3)

    def digits(of):
        return "".join(rng.choices(of, k=rng.choice([1, 2, 7, 8, 9, 15, 16])))

    def items():
        return ", ".join(digits("0123456789abcdef") for _ in range(rng.choice([1, 6, 6, 6, 32, 33])))

    bodies = {
        "sys_enter": [f"NR {rng.randrange(400)} ({items()})" for _ in range(300)],
        "e": [
            f"n={rng.choice(['', '', '-'])}{digits('123456789')} x=0x{digits('0123456789abcdef')} s=a{digits('bc')}"
            + " last=1" * (rng.random() < 0.9)
            for _ in range(300)
        ],
    }
    path = save(kt, "".join(line(f"{name}: {body}") for name in bodies for body in bodies[name]))
    for name in bodies:
        at_once = [one["fields"] for one in kt.events(path, "-e", name)]
        rows = csv.DictReader(kt.lines(path, "--style", "csv", "-e", name))
        assert at_once == [
            {
                key: cell if key == "s" else json.loads(cell or "null")
                for key in at_once[0]
                for cell in [row[f"fields.{key}"].lstrip("'")]
            }
            for row in rows
        ]
    assert [one["fields"]["args"] for one in kt.events(path, "-e", "sys_enter")] == [
        [int(item, 16) for item in body[body.index("(") + 1 : -1].split(", ")] for body in bodies["sys_enter"]
    ]
