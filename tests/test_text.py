"""Text traces: their layouts, the fields inferred from them, and the ways in which files get wrapped."""

import gzip
import json
import random
import re
import time
import zlib
from shutil import which
from subprocess import run

import pytest
import zstandard

SWITCH = "sched_switch: prev_comm={} prev_pid={} prev_prio=120 prev_state={} ==> next_comm={} next_pid={} next_prio=98"
HEADER = "# tracer: nop\n#\n# entries-in-buffer/entries-written: 3/3   #P:4\n#\n"


def line(body, time=10.5, task="bash", pid=207, cpu=1):
    return f"{task:>16}-{pid:<7} [{cpu:03}] d..2. {time:12.6f}: {body}\n"


CLEAN = (
    HEADER
    + line("tracing_mark_write: naïve 日本語", 10.000001)
    + line(SWITCH.format("bash", 207, "D", "Web Content", 9), 10.000002)
    + line("irq_handler_entry: irq=25 name=eth0 rx", 10.000003, "Web Content", 9)
    + line("cpu_idle: state=4294967295 cpu_id=2", 10.000004, "<idle>", 0, 2)
    + line("cpu_idle: state=1 cpu_id=2", 10.000005, "<idle>", 0, 2)
)


def save(kt, text):
    path = kt.folder / f"{next(kt.numbers)}.txt"
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return path


def read(kt, text, *arguments, **options):
    return kt.events(save(kt, text), *arguments, **options)


def unpacked(path):
    with zstandard.open(path) as file:
        return file.read().decode()


@pytest.fixture(scope="module")
def hog(root):
    return root / "tests/data/hog-kernel.txt.zst"


@pytest.mark.parametrize(
    ("start", "task", "pid", "cpu", "ns"),
    [
        ("            bash-207     [003] d.h1.    47.834657", "bash", 207, 3, 47834657000),
        ("            bash-207   [003] d.h1    47.834657", "bash", 207, 3, 47834657000),
        ("            bash-207   [003]    47.834657", "bash", 207, 3, 47834657000),
        ("            bash-207   [003] dNLh311    47.834657", "bash", 207, 3, 47834657000),
        ("bash-207 [003] 47.834657123", "bash", 207, 3, 47834657123),
        ("\t   <...>-15430 [006]  7115.449594", None, 15430, 6, 7115449594000),
        ("<7952>-7952  (-----) [000] ...1   538.064761", None, 7952, 0, 538064761000),
        (
            "com.android.systemui-611   (  611) [001] d..5 514769.086090",
            "com.android.systemui",
            611,
            1,
            514769086090000,
        ),
        ("     a-1 [002] x-4194303 [1023] ..... 1798198031.300902", "a-1 [002] x", 4194303, 1023, 1798198031300902000),
        (" irq/25-virtio0--187     [003] D...2     1.000000", "irq/25-virtio0-", 187, 3, 10**9),
        ("          <idle>-0       [002] d..1. 209466933648", "swapper/2", 0, 2, 209466933648),
        ("            bash-207   [003]209466933648", "bash", 207, 3, 209466933648),
        ("cyclicte-501       1dN.5.   28us!", "cyclicte", 501, 1, 28000),
        ("    bash-2042   13d... 120us ", "bash", 2042, 13, 120000),
        ("    bash-207     3d..2.    47.834657", "bash", 207, 3, 47834657000),
        ("[  912.345678]     bash-207       2d.h1. 47834657us ", "bash", 207, 2, 47834657000),
        ("<0>[  912.345678][    T1]     bash-207       2d.h1. 47834657us+", "bash", 207, 2, 47834657000),
        ("Mar  3 10:00:00 box kernel:     bash-207       2d.h1. 47834657us ", "bash", 207, 2, 47834657000),
        ("    [  912.345678]     bash-207       2d.h1. 47834657us ", "bash", 207, 2, 47834657000),
        ("[Tue Mar  3 10:00:00 2026]     bash-207       2d.h1. 47834657us ", "bash", 207, 2, 47834657000),
        ("0,812,912345678,-;    bash-207       2d.h1. 47834657us ", "bash", 207, 2, 47834657000),
    ],
)
def test_layouts(kt, start, task, pid, cpu, ns):
    # Three times, as the first is parsed in full and the others are recognised.
    events = read(kt, f"{start}: tick: n=1\n" * 3)
    found = [(one["comm"], one["pid"], one["cpu"], one["ts"], one["event"], one["fields"]) for one in events]
    assert found == [(task, pid, cpu, ns, "tick", {"n": 1})] * 3


SWITCHED = {"prev_comm": "a b", "prev_pid": 1, "prev_prio": 120, "next_comm": "k/0:1", "next_pid": 2, "next_prio": 98}
BODIES = [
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


PAGE = "<!DOCTYPE html>\n<html><script>\n" + "var sample = 1;\n" * 400 + line("fake: a=1") + "</script>\n{}</html>\n"
ELEMENT = '<script class="trace-data" type="application/text">\n{}  </script>\n'
WRAPPINGS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "adb": lambda text: "capturing trace... done\r\r\nTRACE:\r\r\n" + text.replace("\n", "\r\r\n"),
    "returns": lambda text: text.replace("\n", "\r"),
    "bom": lambda text: "\ufeff" + text.removeprefix(HEADER),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda text: text.encode("utf-16-be"),
    "chatter": lambda text: "root@box:~# cat trace\n" + "Hello, here is the trace.\n" * 20000 + text + "root@box:~# ",
    "blank lines": lambda text: text.replace("\n", "\n\n"),
    "quoted": lambda text: "You wrote:\n" + "".join(f"> > {one}" for one in text.splitlines(True)),
    "html mail": lambda text: text.replace("  ", "\xa0 "),
    "no last newline": lambda text: text[:-1],
    "cut in the time": lambda text: text + line("cpu_idle: state=1 cpu_id=2", 11)[:42],
    "cut in the name": lambda text: text + line("cpu_idle: state=1 cpu_id=2", 11)[:55],
    "cut in the fields": lambda text: text + line("cpu_idle: state=1 cpu_id=2", 11)[:-8],
    "cut in a switch": lambda text: text + line(SWITCH.format("a", 1, "S", "b", 2), 11)[:-30],
    "unsorted": lambda text: HEADER + "".join(reversed(text.removeprefix(HEADER).splitlines(True))),
    "gzip": lambda text: gzip.compress(text.encode()),
    "zstd": lambda text: zstandard.compress(text.encode("utf-16")),
    "atrace -z": lambda text: b"TRACE:\n" + zlib.compress(text.encode()),
    "atrace -z by adb": lambda text: (b"done\nTRACE:\n" + zlib.compress(text.encode(), 0)).replace(b"\n", b"\r\n"),
    "systrace": lambda text: PAGE.format(ELEMENT.format('{"traceEvents": []}') + ELEMENT.format(text)),
    "old systrace": lambda text: PAGE.format(
        '<script>\n  var linuxPerfData = "\\\n' + text.replace("\n", "\\n\\\n")[:-2] + '";\n</script>'
    ),
}


@pytest.mark.parametrize("name", WRAPPINGS)
def test_wrapped_text_reads_as_the_clean_one(kt, name):
    assert read(kt, WRAPPINGS[name](CLEAN)) == read(kt, CLEAN)


def test_spaces_at_line_ends_are_in_no_field(kt):
    padded, clean = (
        [(one["event"], one["fields"]) for one in read(kt, text)] for text in (CLEAN.replace("\n", "  \n"), CLEAN)
    )
    assert padded == clean


def test_standard_input(kt):
    assert kt.events("-", input=CLEAN.encode()) == read(kt, CLEAN)


def test_other_lines_are_counted_and_shown(kt):
    others = [
        "[    1.000000] Kernel panic \033[31m",
        "[    1.100000] Dumping ftrace buffer:",
        "[    1.400000] usb 1-1: gone",
    ]
    dump = "[    1.300000]     bash-207       2d.h1. 900us : <stack trace>\n[    1.300001]  => schedule\n"
    path = save(kt, f"{others[0]}\n{others[1]}\n[    1.200000] ---------------------------------\n{dump}{others[2]}\n")
    assert [one["fields"] for one in kt.events(path)] == [{"caller": ["schedule"]}]
    assert kt.info(path)["skipped"] == 3
    result = kt.run("info", "--skipped", path)
    assert result.out.splitlines()[1:] == others[1:]
    assert "\033" not in result.out
    assert "3 lines are no events" in result.err


def test_a_message_may_have_several_lines(kt):
    assert [one["text"] for one in read(kt, line("emit: two\nlines") + line("e: a=1\nchatter"))] == [
        "two\nlines",
        "a=1",
    ]


def test_text_with_no_trace_is_refused_but_an_empty_trace_is_not(kt):
    assert "no line is an ftrace event" in kt.run("info", save(kt, "1) Buy milk\n" * 999), status=1).err
    assert kt.info(save(kt, HEADER))["events"] == 0
    assert kt.lines(save(kt, HEADER)) == ["cpus=4"]


def test_losses(kt):
    losses = [
        "CPU:1 [LOST 12 EVENTS]",
        "CPU:2 [LOST EVENTS]",
        "CPU:3 [7 EVENTS DROPPED]",
        "##### CPU 0 buffer started ####",
    ]
    path = save(
        kt, HEADER.replace("3/3", "4/30") + "".join(f"{one}\n{line('e: a=1', n)}" for n, one in enumerate(losses))
    )
    assert [tuple(one.values()) for one in kt.events(path)[::2]] == [
        (0, 1, 12),
        (10**9, 2, None),
        (2 * 10**9, 3, 7),
        (3 * 10**9, 0, None),
    ]
    info = kt.info(path)
    assert (info["lost"], info["uncounted_gaps"], info["dropped"]) == (19, 2, 26)


def test_the_latency_header(kt):
    header = (
        "# tracer: irqsoff\n# irqsoff latency trace v1.1.5 on 6.1.0-rt\n# latency: 259 us, #4/4, CPU#2 | (M:preempt #P:4)\n"
        "#    | task: ps-6143 (uid:0)\n#  => started at: lock\n#  => ended at:   unlock\n"
    )
    info = kt.info(save(kt, header + "      ps-6143    2d...    0us!: a <-b\n"))
    assert (info["kernel"], info["cpus"], info["clock"]) == ("6.1.0-rt", 4, "relative")
    assert info["sources"][0]["details"] == {
        "Tracer": "irqsoff",
        "Latency": "259 us",
        "Task": "ps-6143 (uid:0)",
        "Started at": "lock",
        "Ended at": "unlock",
    }


def test_trace_cmd_buffers(kt):
    text = "cpus=2\n" + "       " + line("e: a=1") + "timer: " + line("e: a=2") + "timer: CPU:0 [3 EVENTS DROPPED]\n"
    assert [(one["buffer"], one.get("comm")) for one in read(kt, text)] == [
        ("", "bash"),
        ("timer", "bash"),
        ("timer", None),
    ]


def test_a_task_has_the_name_that_its_line_gives(kt):
    names = ["bash", "bash", "ls", "ls", "sleep"]
    path = save(kt, "".join(line("e: a=1", n, name) for n, name in enumerate(names)))
    for _ in "no index", "index":
        assert [one["comm"] for one in kt.events(path)] == names


def test_a_switch_names_a_task_whose_lines_do_not(kt):
    path = save(kt, line(SWITCH.format("gone", 5, "S", "b", 2), task="<...>", pid=5) * 3)
    assert [one["comm"] for one in kt.info(path)["by_task"]] == ["gone"]


CALLS = [
    ("", "outer() {"),
    ("  1.500 us   ", "  leaf [mod](); /* = 0x0 */"),
    ("", "  /* e: a=1 */"),
    ("+ 12.250 us  ", "}"),
]


@pytest.mark.parametrize("columns", range(32))
def test_a_graph_with_any_columns(kt, columns):
    has_time, has_cpu, has_task, has_flags, has_duration = (columns >> bit & 1 for bit in range(5))
    text = "# tracer: function_graph\n" + "".join(
        f"   64.{5 * n:06} |  " * has_time
        + " 3) " * has_cpu
        + "   bash-207    | " * has_task
        + " d..1. | " * has_flags
        + f"{duration:14}|  " * has_duration
        + call
        + "\n"
        for n, (duration, call) in enumerate(CALLS)
    )
    events = read(kt, text)
    assert [(one["event"], one["fields"].get("func"), one["fields"].get("depth")) for one in events] == [
        ("funcgraph_entry", "outer", 0),
        ("funcgraph_entry", "leaf [mod]", 1),
        ("funcgraph_exit", "leaf [mod]", 1),
        ("e", None, None),
        ("funcgraph_exit", "outer", 0),
    ]
    assert {(one["cpu"], one["pid"]) for one in events} == {(3 if has_cpu else None, 207 if has_task else None)}
    assert (events[2]["fields"]["retval"], events[4]["fields"]["retval"]) == (0, None)
    if has_duration:
        assert [one["fields"]["rettime"] - one["fields"]["calltime"] for one in events[2::2]] == [1500, 12250]
        assert [one["ts"] % 10**9 for one in events] == (
            [0, 5000, 6500, 10000, 15000] if has_time else [0, 0, 1500, 1500, 12250]
        )


def long_graph(repeats):
    """Two CPUs in calls that last the whole file, whose tasks only the changes name."""
    leaves = " 0)   2.000 us    |    left();\n 1)   3.000 us    |    right();\n" * repeats
    change = " ------------------------------------------\n {})  {}  =>  {} \n ------------------------------------------\n\n"
    return (
        " 0)               |  zero() {\n 1)               |  one() {\n"
        + leaves
        + change.format(1, "old-11", "new-12")
        + leaves
        + " 0) $ 9000000 us  |  }\n 1) ! 100.000 us  |  } /* other */\n"
        + change.format(0, "sh-10", "<idle>-0")
    )


@pytest.mark.threaded
def test_a_graph_is_followed_from_chunk_to_chunk(kt):
    path = save(kt, long_graph(9000))
    time.sleep(0.02)
    for _ in "surveyed", "cached":
        exits = kt.events(path, "-F", "funcgraph_exit: depth == 0", "-j", "3")
        assert [(one["pid"], one["fields"]["func"]) for one in exits] == [(10, "zero"), (12, "other")]
        assert {one["pid"]: one["events"] for one in kt.info(path)["by_task"]} == {10: 36002, 11: 18001, 12: 18001}
        assert kt.run("report", "--count", "--pid", "11", path).out == "18001\n"


def test_a_timed_graph_prints_as_it_was(kt):
    text = "".join(
        f"   64.{n:06} |   {n % 2})    bash-{207 + n % 2}    |   1.900 us    |  leaf{n % 7}();\n" for n in range(9000)
    )
    path = save(kt, text)
    times = [one["ts"] for one in kt.events(path)]
    assert (len(times), times) == (18000, sorted(times))
    assert kt.run("report", "--style", "kernel", path).out == text


def numbered(count):
    rng = random.Random(5)
    tasks = [(f"task {pid}", pid) for pid in range(1, 400)]
    return [
        line(
            f"e{n % 37}: n={n}" + " pad=x" * rng.randrange(3) + "\n => f" * (n % 50 == 0),
            5 + n // 3 / 1000,
            *rng.choice(tasks),
            n % 5,
        )
        for n in range(count)
    ]


@pytest.mark.threaded
@pytest.mark.parametrize("reach", [0, 20, 40000])
def test_many_blocks_in_any_order(kt, reach):
    lines, rng = list(enumerate(numbered(40000))), random.Random(6)
    lines.sort(key=lambda pair: pair[0] // 3 + rng.randrange(reach + 1))
    path = save(kt, "".join(text for _, text in lines))
    time.sleep(0.02)
    expected = [n for n, _ in sorted(lines, key=lambda pair: pair[0] // 3)]
    outputs = [
        kt.run("report", "--style", "kernel", path, *flags) for flags in (["-j", "1", "--no-cache"], ["-j", "4"], [])
    ]
    assert list(map(int, re.findall(r" n=(\d+)", outputs[0].out))) == expected
    assert outputs[0].out.count(" => f") == 800
    assert outputs[0].out == outputs[1].out == outputs[2].out
    assert ("were sorted" in outputs[2].err) == bool(reach)
    by_pass = kt.info(path, "--from", "0")
    assert kt.info(path) == by_pass
    assert kt.events(path, "--tail", "1")[0]["fields"]["n"] == expected[-1]


def test_stale_or_damaged_notes_are_not_used(kt):
    path = save(kt, "".join(numbered(16000)))
    time.sleep(0.02)
    expected = kt.info(path)
    (notes,) = kt.cache.iterdir()
    data = notes.read_bytes()
    for damaged in data[:-9], data[:99] + b"\xff" + data[100:], b"":
        notes.write_bytes(damaged)
        assert kt.info(path) == expected
    path.write_text(path.read_text().replace("e1:", "x1:"))
    assert "x1" in kt.info(path)["by_event"]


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
        assert sum("event" in one for one in kt.events(path)) == kt.info(path)["events"] > 500
        kt.run("report", path, "-R" if attempt % 2 else "--style=kernel")


def essentials(events):
    """For each CPU: what must be the same in the text and in the binary trace."""
    events = sorted((one for one in events if "event" in one and not one["buffer"]), key=lambda one: one["cpu"])
    same_fields = (
        "sched_switch",
        "sched_waking",
        "sched_wakeup",
        "sched_migrate_task",
        "irq_handler_entry",
        "timerlat",
    )
    return [
        (one["cpu"], one["pid"], one["event"], one["fields"] if one["event"] in same_fields else 0) for one in events
    ], [one["ts"] for one in events]


def assert_same_events(kt, text, binary):
    (ours, our_times), (theirs, their_times) = essentials(kt.events(text)), essentials(kt.events(binary))
    # Text names trace_printk()'s events after their function, and does not tell when a leaf's exit was recorded.
    assert [one for one, other in zip(ours, theirs, strict=True) if one != other and one[2] != "emit"] == []
    assert all(
        abs(a - b) < 1000 for a, b, one in zip(our_times, their_times, ours, strict=True) if one[2] != "funcgraph_exit"
    )


def test_the_kernel_text_is_the_binary_trace(kt, hog, sample):
    assert_same_events(kt, hog, sample)
    assert kt.lines("--style", "kernel", hog) == [one for one in unpacked(hog).splitlines() if not one.startswith("#")]
    text, binary = (json.loads(kt.run("explain", "--json", path).out) for path in (hog, sample))
    assert (text["pid"], text["causes"][0]["pid"]) == (binary["pid"], binary["causes"][0]["pid"])
    assert abs(text["delay_ns"] - binary["delay_ns"]) <= 1000


@pytest.mark.skipif(not which("trace-cmd"), reason="needs trace-cmd")
@pytest.mark.parametrize("flags", [[], ["-R"], ["-N", "-t"], ["-l"], ["--ts-diff"]])
def test_reports_of_trace_cmd(kt, sample, flags):
    path = save(kt, run(["trace-cmd", "report", *flags, sample], capture_output=True, check=True).stdout)
    ours, theirs = kt.info(path), kt.info(sample)
    assert (ours["by_event"], ours["skipped"]) == (theirs["by_event"], 0)
    switches = [
        [one["fields"]["next_comm"] for one in kt.events(trace, "-e", "sched_switch")] for trace in (path, sample)
    ]
    assert switches[0] == switches[1]


@pytest.mark.parametrize(
    "name",
    [
        "armhf-events",
        "s390x-graph",
        *(
            f"x86-6.12-{one}"
            for one in [
                "clock-x86-tsc",
                "instances",
                "overrun",
                "printk",
                "probes",
                "tracer-function",
                "tracer-hwlat",
                "tracer-timerlat",
            ]
        ),
    ],
)
def test_lab_text(kt, corpus, name):
    assert_same_events(kt, corpus / "lab" / name / "kernel.txt.zst", corpus / "lab" / name / "trace.dat")


def test_every_real_text_reads(kt, corpus):
    paths = [*corpus.glob("public/text/*.zst"), *corpus.glob("lab/*/kernel.txt.zst")]
    assert len(paths) > 50
    for path in paths:
        info = kt.info(path)
        assert info["events"], path
        assert info["skipped"] <= 3 * ("excerpt" in path.name), path
