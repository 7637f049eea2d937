"""Text traces: their layouts, headers and losses, and the ways in which files get wrapped."""

import csv
import gzip
import random
import re
import time
import zlib

import pytest
import zstandard
from textfile import CLEAN, HEADER, SWITCH, line, read, save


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


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("shift", ["", "a"])
def test_utf16_keeps_every_character_across_reads(kt, encoding, shift):
    note = "\u00e9\u20ac" + "\U0001f985" * 400
    text = HEADER + shift + "\n" + line(f"tracing_mark_write: {note}", 10) * 400
    expected = read(kt, text)
    assert len(expected) == 400 and note in str(expected[-1])
    assert read(kt, text.encode(encoding)) == expected


def test_half_a_surrogate_pair_is_the_replacement_character(kt):
    text = HEADER + line("tracing_mark_write: a\ud83eb", 10)
    assert read(kt, text.encode("utf-16", "surrogatepass")) == read(kt, text.replace("\ud83e", "\ufffd"))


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


def test_more_tasks_and_kinds_than_the_memo_holds(kt):
    rng = random.Random(1)
    tasks = [(f"t{rng.getrandbits(rng.randrange(1, 40))}", pid, pid % 3) for pid in range(1, 3000)]
    kinds = [f"{'k' * rng.randrange(1, 45)}{n}" for n in range(2500)]
    lines = [
        (*rng.choice(tasks[: rng.choice([5, 3000])]), rng.choice(kinds[: rng.choice([5, 3000])])) for _ in range(20000)
    ]
    text = "".join(line(f"{kind}: n={n}", 1 + n / 10000, *task) for n, (*task, kind) in enumerate(lines))
    events = read(kt, text)
    assert [(one["comm"], one["pid"], one["cpu"], one["event"]) for one in events] == lines
    assert [(one["ts"], one["fields"]["n"]) for one in events] == [(10**9 + 10**5 * n, n) for n in range(len(lines))]


def test_any_text_survives_json_and_csv(kt):
    """They are escaped many bytes at a time, so the lengths and the places vary."""
    rng = random.Random(2)
    letters = ["a" * 9, "b" * 31, *'",;\\é日 ']
    texts = ["x" + "".join(rng.choices(letters, k=rng.randrange(12))) + "x" for _ in range(2000)]
    texts += ['"' * 70, "x" * 1023 + '"é' * 700]
    path = save(kt, "".join(line(f"tracing_mark_write: {one}") for one in texts))
    assert [one["fields"]["buf"] for one in kt.events(path)] == texts
    rows = csv.DictReader(kt.run("report", "--style", "csv", path).out.splitlines())
    assert [row["text"] for row in rows] == [f"tracing_mark_write: {one}" for one in texts]
