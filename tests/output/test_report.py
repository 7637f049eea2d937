"""The styles, the flags, task names, and the command as a program."""

import csv
import io
import json
import os
import pty
import subprocess

import pytest
import zstandard
from datfile import Event, Format, Trace
from events import MARKER, RENAME, SAMPLE, SWITCH, TICK, ticks

WAKEUP = Format(
    "sched_wakeup",
    [("char comm[16]", 16, 0), ("pid_t pid", 4, 1), ("int prio", 4, 1), ("int target_cpu", 4, 1)],
    '"comm=%s pid=%d prio=%d target_cpu=%03d", REC->comm, REC->pid, REC->prio, REC->target_cpu',
    "sched",
)
EXEC = Format("sched_process_exec", [("__data_loc char[] filename", 4, 0), ("pid_t pid", 4, 1)], '""', "sched")
SCHEDULING = Trace(
    {
        2: [
            Event(
                1_999_999_500,
                SWITCH,
                ("Web Content", 7, 120, 0x80, "unsaved", 123456, 9),
                pid=7,
                flags=0x2D,
                preempt=0x21,
            ),
            Event(2_000_001_499, WAKEUP, ("Web Content", 7, 120, 2), pid=123456),
        ]
    },
    names={7: "Web Content"},
)


def test_the_sample_reads_as_the_kernel_printed_it(kt, sample, root):
    with zstandard.open(root / "tests/data/hog-kernel.txt.zst", "rt") as text:
        assert kt.lines(sample, "--style", "kernel") == [line[:-1] for line in text if not line.startswith("#")]


@pytest.mark.parametrize(
    ("flags", "first", "second"),
    [
        (
            [],
            "     Web Content-7     [002]     2.000000: sched_switch:         Web Content:7 [120] I ==> unsaved:123456 [9]",
            "         unsaved-123456 [002]     2.000001: sched_wakeup:         Web Content:7 [120] CPU:002",
        ),
        (
            ["-l", "-t", "--ts-diff"],
            "Web Cont-7       2dNh12     1.999999500:          sched_switch:         Web Content:7 [120] I ==> unsaved:123456 [9]",
            " unsaved-123456   2.....     2.000001499: (+1999)  sched_wakeup:         Web Content:7 [120] CPU:002",
        ),
        (
            ["-N", "--ts-diff"],
            None,
            "2.000001: (+1)     sched_wakeup:         comm=Web Content pid=7 prio=120 target_cpu=002",
        ),
        (
            ["-R"],
            "prev_state=128 next_comm=unsaved next_pid=123456 next_prio=9",
            ":          comm=Web Content pid=7 prio=120 target_cpu=002",
        ),
    ],
)
def test_trace_cmd_style(kt, flags, first, second):
    lines = kt.lines("-i", SCHEDULING, *flags)
    assert lines[0] == "cpus=3"
    assert lines[1].endswith(first or "next_prio=9")
    assert lines[2].endswith(second)


@pytest.mark.parametrize(
    ("flags", "shown"),
    [
        (0x81, "D...."),
        (0x80, "b...."),
        (0x02, ".l..."),
        (0x26, ".B..."),
        (0x20, ".p..."),
        (0x48, "..Z.."),
        (0x18, "..H.."),
    ],
)
def test_kernel_flags(kt, flags, shown):
    assert kt.lines(Trace({0: [Event(0, TICK, (0,), flags=flags)]}), "--style", "kernel")[0].split()[2] == shown


def test_a_task_has_its_name_at_the_time(kt):
    def tick(time, pid):
        return Event(time, TICK, (0,), pid)

    other = [Event(2, RENAME, (5, "renamed"), 5), Event(4, EXEC, ("/usr/bin/a-very-long-program", 5), 5), tick(6, 0)]
    path = kt.save(Trace({0: [tick(1, 5), tick(3, 5), tick(5, 5), tick(7, 9)], 1: other}, names={5: "saved"}))
    for _ in ("without the index", "with it"):
        assert [event["comm"] for event in kt.events(path, "-e", "tick")] == [
            "saved",
            "renamed",
            "a-very-long-pro",
            "swapper/1",
            None,
        ]
        assert [line.split()[0] for line in kt.lines(path, "-e", "tick")[1:]] == ["saved-5"] * 3 + [
            "<idle>-0",
            "<...>-9",
        ]
        assert [event["ts"] for event in kt.events(path, "--comm", "ren*", "--comm", "<idle>", "-e", "tick")] == [3, 6]


def test_a_name_comes_back_after_another_cpu_has_changed_it(kt):
    def named(time, name):
        return Event(time, RENAME, (5, name), 1)

    cpus = {0: [named(time, "old") for time in (1, 4, 8)], 1: [named(2, "new"), named(6, "new")]}
    cpus[2] = [Event(time, TICK, (0,), 5) for time in (3, 5, 7, 9)]
    path = kt.save(Trace(cpus))
    for _ in ("without the index", "with it"):
        assert [event["comm"] for event in kt.events(path, "-e", "tick")] == ["new", "old", "new", "old"]


def test_text_from_a_trace_stays_text(kt):
    hostile = b'=1+1,"q"\x1b[2J\r\xc2\x9b\xff caf\xc3\xa9\n'
    events = [
        Event(1, RENAME, (1, b"@a\nb\x1b"), 1),
        Event(2, MARKER, (0, hostile)),
        Event(3, SAMPLE, (-1, 0, 0, [1, 2], hostile)),
    ]
    path = kt.save(Trace({0: events * 200}, names={}))
    for arguments in (
        ["report"],
        ["report", "-R"],
        ["report", "--style", "kernel"],
        ["report", "--style", "csv"],
        ["info"],
    ):
        assert not set(kt.run(*arguments, path).out) & set("\x1b\r\x9b")
    line = next(line for line in kt.lines(path) if "print:" in line)
    assert line.split()[0] == "@a\\x0ab\\x1b-1"
    assert line.endswith('=1+1,"q"\\x1b[2J\\x0d\\xc2\\x9b\\xff café')
    assert kt.events(path)[1]["fields"]["buf"] == '=1+1,"q"\x1b[2J\r\\xc2\\x9b\\xff café\n'
    row = next(csv.DictReader(io.StringIO(kt.run("report", "--style", "csv", "-e", "sample", path).out)))
    assert (row["comm"][:3], row["fields.tag"][:9], row["fields.level"], row["fields.pair"]) == (
        "'@a",
        '\'=1+1,"q"',
        "-1",
        "[1,2]",
    )


def test_info(kt, sample):
    info = kt.info(sample)
    assert (info["format"], info["events"], info["lost"], info["architecture"], info["clock"]) == (
        "trace.dat",
        16928,
        0,
        "x86_64",
        "local",
    )
    for table in (
        info["by_event"].values(),
        (one["events"] for one in info["by_cpu"]),
        (one["events"] for one in info["by_task"]),
    ):
        assert sum(table) == 16928
    events = kt.events(sample)
    assert (info["first_ns"], info["last_ns"]) == (events[0]["ts"], events[-1]["ts"])
    assert info["all_cpus_first_ns"] == max(next(e["ts"] for e in events if e["cpu"] == cpu) for cpu in range(4))
    assert kt.info(sample, "--from", "15.688", "--to", "15.805")["events"] == 460
    assert "Events        16928\nLost          none\n" in kt.run("info", sample).out


def test_formats(kt):
    trace = Trace(formats=[TICK, SAMPLE])
    assert kt.run("formats", trace, "-e", "tick").out == "test:tick (id 1)\n    n  signed    int\n"
    listed = json.loads(kt.run("formats", "--json", trace).out)
    assert [one["name"] for one in listed] == ["sample", "tick"]
    assert [one["kind"] for one in listed[0]["fields"]] == ["signed", "unsigned", "unsigned", "array", "string"]


@pytest.mark.parametrize("command", ["report", "info", "formats", "index"])
def test_help_has_examples(kt, command):
    assert f"Examples:\n  kestrace {command} " in kt.run(command, "--help").out
    assert command in kt.run("--help").out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["reprot"], "did you mean 'report'?"),
        (["report", "--stlye", "json"], "did you mean '--style'?"),
        (["report", "--style", "xml"], "no style 'xml'"),
        (["report", "-j", "0"], "-j takes a number from 1 to 256"),
        (["report", "--limit", "-1"], "--limit takes a whole number"),
        (["report", "--cpu"], "--cpu needs a value"),
        (["report", "-v"], "-v needs an -F or -e"),
        (["info", "-t"], "no option '-t'"),
    ],
)
def test_bad_usage(kt, arguments, message):
    assert message in kt.run(*arguments, status=2).err


def test_a_closed_pipe_ends_it_quietly(kt):
    command = kt.command("report", Trace(ticks(100000)))
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=kt.environment) as process:
        assert process.stdout.readline() == b"cpus=2\n"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_a_full_disk_is_an_error(kt, sample):
    with open("/dev/full", "wb") as full:
        result = subprocess.run(
            kt.command("report", sample), stdout=full, stderr=subprocess.PIPE, env=kt.environment, check=False
        )
    assert (result.returncode, result.stderr) == (1, b"kestrace: cannot write the output: No space left on device\n")


@pytest.mark.parametrize(("flags", "start"), [([], b"paged cpus=2"), (["--no-pager"], b"cpus=2")])
def test_it_pages_on_a_terminal(kt, flags, start):
    ours, theirs = pty.openpty()
    environment = {**kt.environment, "KESTRACE_PAGER": "sed 's/^/paged /'"}
    subprocess.run(kt.command("report", Trace(ticks(2)), *flags), stdout=theirs, env=environment, check=True)
    assert os.read(ours, 4096).startswith(start)
    os.close(ours)
    os.close(theirs)
