"""Each kind of text as it is saved, searched, pasted and mailed: the clean file's events, or a message."""

import json
import quopri
import random
import re
import textwrap

import pytest
from textfile import CLEAN, HEADER, KINDS, SWITCH, line, read, save


def each_line(change):
    return lambda text: "".join(f"{change(n + 1, one)}\n" for n, one in enumerate(text.splitlines()))


def mail(width, quote=""):
    wrapper = textwrap.TextWrapper(width, break_on_hyphens=False, initial_indent=quote, subsequent_indent=quote)
    return each_line(lambda _, one: wrapper.fill(one))


def terminal(width):
    return each_line(lambda _, one: "\n".join(one[at : at + width] for at in range(0, len(one), width)))


def grep_colours(text):
    return re.sub(r"sched_|\(\)|\d\.\d", lambda found: f"\033[01;31m\033[K{found[0]}\033[m\033[K", text)


SAVINGS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-32": lambda text: text.encode("utf-32"),
    "trailing spaces": each_line(lambda _, one: one + "  "),
    "trailing tab": each_line(lambda _, one: one + "\t"),
    "filled to a width": each_line(lambda _, one: one.ljust(250)),
    "grep --color": grep_colours,
    "rg --color": each_line(lambda _, one: one.replace(".", "\033[0m\033[1m\033[31m.\033[0m")),
    "grep -n": each_line(lambda n, one: f"{3 * n}:{one}"),
    "grep -n -C": each_line(lambda n, one: f"{n}{'-:'[n % 3 == 0]}{one}" + "\n--" * (n % 7 == 0)),
    "grep -H": each_line(lambda _, one: f"logs/trace-1.txt:{one}"),
    "grep -Hn -C": each_line(lambda n, one: "trace.txt{0}{1}{0}{2}".format("-:"[n % 3 == 0], n, one)),
    "cat -n": each_line(lambda n, one: f"{n:6}\t{one}"),
    "less -N": each_line(lambda n, one: f"{n:7} {one}"),
    "dmesg -x": each_line(lambda n, one: f"kern  :emerg : [  912.{n:06}] {one}"),
    "dmesg --color": each_line(lambda n, one: f"\033[32m[  912.{n:06}] \033[0m{one}"),
    "single spaces": each_line(lambda _, one: " ".join(one.split())),
    "tabs": each_line(lambda _, one: re.sub(" {4}", "\t", one)),
    "quoted-printable": lambda text: quopri.encodestring(text.encode()),
    "mail": mail(72),
    "quoted mail": mail(78, "> "),
    "terminal": terminal(80),
    "pasted json": lambda text: f"```json\n{json.dumps({'systemTraceEvents': text})}\n```\n",
    "json": lambda text: json.dumps({"traceEvents": [], "systemTraceEvents": text}),
}


def respaced(events):
    return [{**one, "text": one.get("text", "").split()} for one in events]


@pytest.mark.parametrize("kind", KINDS)
def test_saved_text_reads_as_the_clean_one(kt, kind):
    text = KINDS[kind](random.Random(1), 400)
    clean = respaced(read(kt, text))
    assert len(clean) >= 400
    outcomes = {}
    for name, change in SAVINGS.items():
        result = kt.run("report", "--style", "json", save(kt, change(text)), status=(0, 1, 3))
        events = respaced(map(json.loads, result.out.splitlines()))
        wrong = [pair for pair in zip(events, clean, strict=False) if pair[0] != pair[1]]
        if result.err or wrong or len(events) != len(clean):
            outcomes[name] = result.err, wrong[:1]
    assert outcomes == {}


def essentials(events):
    return {json.dumps([one[key] for key in ("ts", "cpu", "pid", "event", "fields")]) for one in events}


@pytest.mark.parametrize("kind", ["kernel", "trace-cmd", "perf"])
@pytest.mark.parametrize("width", [80, 100, 110, 120, 132])
def test_no_part_of_a_line_that_is_cut_off_is_used(kt, kind, width):
    text = KINDS[kind](random.Random(2), 400)
    path = save(kt, each_line(lambda _, one: one[:width])(text))
    events = [one for one in kt.events(path, status=3) if "event" in one]
    assert essentials(events) < essentials(read(kt, text))
    assert len(events) >= sum(len(one) < width for one in text.splitlines()) - 4
    assert f"cut off at {width} columns" in kt.run("info", path, status=3).err


@pytest.mark.parametrize("count", [3, 6000])
@pytest.mark.parametrize(
    "broken",
    [
        line(SWITCH.format("a", 1, "S", "b", 2), 10.5)[:-22] + "\n",
        line("sched_waking: comm=a pid=1", 10.5),
        line("sched_switch: prev_comm=a prev_pid=1 prev_prio=120 prev_state=S ==> next_comm=b next_pid=x", 10.5),
        line("sched_waking: comm=a pid=1 prio=9 target_cpu=000", 10.5)[:-1] + line("e: a=1", 10.5),
        line("irq_handler_entry: irq=", 10.5),
        line("e: a=1", 10.5)[:44] + "\n",
    ],
)
def test_one_broken_line_is_skipped_and_reported(kt, count, broken):
    bodies = [SWITCH.format("a", 1, "S", "b", 2), "sched_waking: comm=a pid=1 prio=9 target_cpu=000"]
    whole = "".join(line(one, 10.5) for one in [*bodies, "irq_handler_entry: irq=9 name=acpi"]) * count
    path = save(kt, whole + broken + whole)
    result = kt.run("report", "--count", path, status=3)
    assert result.out == f"{6 * count}\n"
    assert f"at line {3 * count + 1}: " in result.err
    assert kt.run("info", "--skipped", path, status=3).out == broken


def test_what_only_looks_wrapped_stays_as_it_is(kt):
    bodies = [
        "tracing_mark_write: \033[31mred\033[0m",
        "tracing_mark_write: a=3D",
        "e: a=1 ",
        "emit: the longest line of the file is the first of a message\nnext=1",
    ]
    text = HEADER + "".join(line(one) for one in bodies)
    assert [one["text"] for one in read(kt, text)] == [
        one.split(": ", 1)[1] if one[0] == "e" else one for one in bodies
    ]
    numbers = "".join(line("e: a=1", task=str(n)).lstrip() for n in (3, 2, 1))
    assert [one["comm"] for one in read(kt, numbers)] == ["3", "2", "1"]
    assert read(kt, '{"level": "info"}\n' + CLEAN) == read(kt, CLEAN)


def test_a_flat_graph_that_starts_deep(kt):
    calls = ["1.000 us | leaf();", "3.000 us | } /* inner */", "| other() {", "1.000 us | leaf();", "2.000 us | }"]
    events = read(kt, "".join(f"0) {one}\n" for one in [*calls, "9.000 us | } /* outer */"]), "-e", "funcgraph_exit")
    assert [(one["fields"]["func"], one["fields"]["depth"]) for one in events] == [
        ("leaf", 2),
        ("inner", 1),
        ("leaf", 2),
        ("other", 1),
        ("outer", 0),
    ]


@pytest.mark.threaded
@pytest.mark.parametrize("kind", KINDS)
def test_blocks_threads_and_the_memo_change_nothing(kt, kind):
    """A log's prefix keeps the memo from knowing any line, and moves every block's edge."""
    text = KINDS[kind](random.Random(3), 9000)
    plain, logged = save(kt, text), save(kt, each_line(lambda _, one: f"[    1.000000] {one}")(text))
    alone = kt.lines("--style", "json", plain, "-j", "1", "--no-cache")
    assert alone == kt.lines("--style", "json", logged, "-j", "3")
    assert len(alone) == kt.info(plain, "-j", "3")["events"] >= 9000
    assert kt.info(plain)["by_task"] == kt.info(logged)["by_task"]
