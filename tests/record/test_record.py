"""The commands that use the kernel, against a folder that stands in for tracefs. test_guest.py has a real one."""

import json
import os
import pty
import re
import resource
import shutil
import signal
import subprocess
import time

import pytest
from conftest import BUILD
from datfile import Event, Loss, Trace
from events import RARE, TICK
from journalfile import fake_tracefs, filling, statistics

COUNT = 30000
TOP = ["-B", "top", "-e", "test"]


def ticking():
    cpus = {cpu: [Event(1000 * n, TICK, (n * 2654435761 % 2**31,)) for n in range(cpu, COUNT, 2)] for cpu in range(2)}
    cpus[1][5000:5000] = [Loss(12), Event(cpus[1][5000].time - 1, RARE, (1,))]
    return Trace(cpus)


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    folder = tmp_path_factory.mktemp("template")
    return fake_tracefs(folder / "tracefs", ticking()), ticking().write(folder / "same.dat")


@pytest.fixture(autouse=True)
def tracefs(kt, template):
    root = shutil.copytree(template[0], kt.folder / "tracefs")
    kt.environment |= {"KESTRACE_TRACEFS": str(root), "KESTRACE_RUN": str(kt.folder / "run")}
    return root


def empty(tracefs):
    """Gives the arguments for a command that fills it again."""
    for path in tracefs.glob("per_cpu/*/stats"):
        path.write_text(statistics(0))
    return filling(tracefs)


@pytest.fixture
def expected(kt, template):
    return kt.lines(template[1], "--style", "json")


def await_(condition):
    deadline = time.monotonic() + 100
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.threaded
def test_extract_saves_the_buffer_and_finds_the_formats_it_needs(kt, expected):
    path = kt.folder / "out.dat"
    assert f"CPU 1: {COUNT // 2 + 1} events" in kt.run("extract", "-o", path).err
    assert kt.lines(path, "--style", "json") == expected
    assert kt.info(path)["format"] == "trace.dat"
    assert not list(kt.folder.glob("*out.dat.*"))
    assert (
        kt.lines(
            "-",
            "--style",
            "json",
            input=subprocess.run(
                kt.command("extract", "-o", "-"), env=kt.environment, capture_output=True, check=True
            ).stdout,
        )
        == expected
    )


def test_formats_only(kt):
    path = kt.folder / "formats.dat"
    kt.run("extract", "--formats-only", "-o", path)
    assert kt.info(path)["events"] == 0
    assert [one["name"] for one in json.loads(kt.run("formats", "--json", path).out)] == ["rare", "tick"]


def test_list(kt):
    assert kt.run("list").out.split() == ["tracers:", "function", "nop", "events:", "other:rare", "test:tick"]
    assert kt.run("list", "-t").out == "function\nnop\n"
    assert kt.run("list", "ti*").out.split() == ["test:tick", "(id", "1)", "n", "signed", "int"]
    listed = json.loads(kt.run("list", "--json").out)
    assert (listed["tracers"], listed["events"][1]["fields"][0]["name"]) == (["function", "nop"], "n")


def test_list_through_the_api(kt, tracefs):
    subprocess.run([BUILD / "tests/c/test-kernel", "lists", tracefs], env=kt.environment, check=True)


@pytest.mark.threaded
def test_stream_merges_and_selects(kt, expected):
    arguments = ["stream", *TOP, "-e", "rare", "--style", "json", "--duration", "1ms"]
    assert kt.run(*arguments).out.splitlines() == expected
    assert len(kt.run(*arguments, "-F", "tick: n > 5", "--cpu", 0, "--limit", 7).out.splitlines()) == 7


@pytest.mark.threaded
def test_the_logger_rotates_keeps_its_budget_and_carries_on(kt, tracefs, expected):
    folder = kt.folder / "log"
    arguments = ["log", "-o", folder, *TOP]
    kt.run(*arguments, *empty(tracefs))
    assert kt.lines(folder, "--style", "json") == expected
    size = next(folder.iterdir()).stat().st_size
    for _ in range(4):
        result = kt.run(*arguments, "--budget", 3 * size + 9999, "--segment-size", size, *empty(tracefs))
    assert re.search(r"removed .*/0000000\d-.*, to keep within the budget", result.err)
    assert sum(path.stat().st_size for path in folder.iterdir()) <= 3 * size + 9999
    assert {path.suffix for path in folder.iterdir()} == {".dat"}
    assert int(max(folder.iterdir()).name[:8]) >= 5 > len(list(folder.iterdir()))


@pytest.mark.parametrize(("trigger", "saves"), [("rare: n == 1", True), ("rare: n == 2", False)])
def test_a_flight_recorder_saves_only_on_its_trigger(kt, tracefs, trigger, saves):
    kt.run("log", "-o", kt.folder / "log", *TOP, "--trigger", trigger, *empty(tracefs))
    assert len(list((kt.folder / "log").iterdir())) == saves


def test_a_trigger_runs_its_command_on_the_finished_file_and_tells_of_its_failure(kt, tracefs):
    command = f'echo "[${{KESTRACE_PAGER-unset}}] $KESTRACE_TRACE $KESTRACE_CAUSE" >{kt.folder}/told; test -f "$KESTRACE_TRACE" && exit 7'
    arguments = ["--trigger", "rare", "--trigger-command", command, *empty(tracefs)]
    assert "exited with status 7" in kt.run("log", "-o", kt.folder / "log", *TOP, *arguments).err
    (saved,) = (kt.folder / "log").glob("*.dat")
    assert (kt.folder / "told").read_text().startswith(f"[] {saved} rare on CPU 1 matched at ")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["log", "--trigger-span", "frame"], "a name and a limit"),
        (["log", "--trigger-span", ">5ms"], "a name and a limit"),
        (["log", "--trigger-span", "frame>soon"], "a length of time"),
        (["record", "--sample-every", "1ms"], "needs --user-stacks"),
        (["record", "--user-stacks", "--sample-every", "1us"], "100us or more"),
        (["record", "--user-stacks", "-C", "local"], "mono or mono_raw"),
    ],
)
def test_a_wrong_trigger_or_sampling_is_refused(kt, arguments, message):
    assert message in kt.run(*arguments, "-o", kt.folder / "out", status=2).err


def test_a_later_run_clears_up_after_a_killed_one(kt, tracefs):
    command = kt.command("record", "-o", kt.folder / "a.dat", *TOP, "-b", 99)
    with subprocess.Popen(command, env=kt.environment, stderr=subprocess.PIPE) as first:
        await_(lambda: b"Ctrl-C" in first.stderr.readline())
        assert "another recording" in kt.run("record", "-o", kt.folder / "a.dat", status=1).err
        first.kill()
    assert (tracefs / "buffer_size_kb").read_text() == "99"
    assert "clearing up" in kt.run("record", "-o", kt.folder / "b.dat", *TOP, "--duration", "1ms").err
    assert (tracefs / "buffer_size_kb").read_text() == "64"
    assert not list((kt.folder / "run").iterdir())


def size_limit(size):
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))}


def test_what_fitted_on_the_disk_is_kept_and_ends_in_a_gap(kt, tracefs):
    path = kt.folder / "a.dat"
    result = kt.run("record", "-o", path, *TOP, "-e", "rare", *empty(tracefs), status=1, **size_limit(60000))
    assert "File too large" in result.err
    counts = [int(line.split()[3]) for line in result.err.splitlines() if " events, " in line]
    assert 0 < kt.info(path)["events"] == sum(counts) < COUNT
    assert all("lost" in kt.events(path, "--cpu", cpu)[-1] for cpu in (0, 1))


def test_extract_takes_no_page_that_it_cannot_keep(kt, tracefs):
    """The buffers are pipes here, so that what is read is gone."""
    trace, pipes = ticking(), []
    trace.metadata()
    for cpu in (0, 1):
        trace.cpus[cpu] = [one for one in trace.cpus[cpu][:4000] if isinstance(one, Event)]
        path = tracefs / f"per_cpu/cpu{cpu}/trace_pipe_raw"
        path.unlink()
        os.mkfifo(path)
        pipes.append(os.open(path, os.O_RDWR | os.O_NONBLOCK))
        os.write(pipes[-1], trace.pages(trace.cpus[cpu]))
    assert "still in the kernel" in kt.run("extract", "-o", kt.folder / "a", status=1, **size_limit(40000)).err
    kt.run("extract", "-o", kt.folder / "b")
    first, rest = (kt.info(kt.folder / name)["events"] for name in "ab")
    assert first and rest and first + rest == 8000
    for pipe in pipes:
        os.close(pipe)


def test_a_serial_line_gets_the_bytes_unchanged(kt, expected):
    ours, theirs = pty.openpty()
    command = kt.command("extract", "-o", os.ttyname(theirs))
    with subprocess.Popen(command, env=kt.environment, stderr=subprocess.DEVNULL) as recorder:
        os.set_blocking(ours, False)
        data, has_ended = b"", False
        while True:
            try:
                data += os.read(ours, 65536)
            except BlockingIOError:
                if has_ended:
                    break
                has_ended = recorder.poll() is not None
    os.close(ours)
    os.close(theirs)
    assert kt.lines("-", "--style", "json", input=data) == expected


def test_a_signal_ends_a_recording_that_nobody_reads(kt, tracefs):
    command = kt.command("record", "-o", "-", *TOP, "-b", 99)
    with subprocess.Popen(command, env=kt.environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as recorder:
        await_(lambda: b"Ctrl-C" in recorder.stderr.readline())
        recorder.send_signal(signal.SIGTERM)
        assert recorder.wait(100) == 1
    assert (tracefs / "buffer_size_kb").read_text() == "64"


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["record", *TOP, "-e", "tock"], 2, "no event 'tock'; did you mean 'tick'?"),
        (["record", *TOP, "-e", "tset:tick"], 2, "no event system 'tset'"),
        (["record", "-p", "graph"], 2, "no tracer 'graph'; it has: function nop"),
        (["record", *TOP, "-C", "wall"], 2, "no clock 'wall'"),
        (["record", *TOP, "--preset", "all"], 2, "there are sched, latency, io, stacks and stall"),
        (["record", *TOP, "--set", "nothing=1"], 2, "no file 'nothing'"),
        (["record", *TOP, "--set", "set_event=sched:*"], 2, "cannot fill set_event; use -e"),
        (["record", *TOP, "--", "/no/such/program"], 1, "cannot run '/no/such/program'"),
        (["record", "--probe", "/bin/sh:no_such_function"], 2, "has no function 'no_such_function'"),
        (["record", "--probe", "/etc/passwd:main"], 2, "is not a program"),
        (["record", "-f", "n == 1"], 2, "-f must come straight after"),
        (["record", "-R", "traceoff"], 2, "-R must come straight after"),
        (["record", "--func-stack"], 2, "--func-stack needs -l"),
        (["record", *TOP, "-O", "nonsense"], 2, "no file 'options/nsense'"),
        (["record", *TOP, "-M", "4"], 2, "chooses none of this machine's 2 CPUs"),
        (["record", *TOP, "--subbuf-size", "1024"], 1, "no buffer_subbuf_size_kb"),
        (["record", *TOP, "-P", "1"], 1, "this kernel has no set_event_pid"),
        (["record", "-B", "top", "-p", "function", "-P", "1"], 1, "this kernel has no set_ftrace_pid"),
        (["record", "-F"], 2, "-F needs a command"),
        (["record", "-B", "../x"], 2, "cannot be the name of an instance"),
        (["record", "-P", "init"], 2, "-P takes pids"),
        (["record", "--duration", "soon"], 2, "takes a length of time"),
        (["record", "-o", "/no/such/folder/a.dat"], 1, "cannot create"),
        (["extract", "-B", "absent"], 2, "no instance 'absent'"),
        (["log"], 2, "log needs a folder"),
        (["log", "-o", "log", "--budget", "1M", "--segment-size", "1M"], 2, "three segments"),
        (["log", "-o", "log", "--comm", "x"], 2, "tasks of a trigger"),
        (["log", "-o", "log", *TOP, "--trigger", "tick: m == 1"], 2, "'m'"),
    ],
)
def test_refusals_leave_nothing_behind(kt, tracefs, arguments, status, message):
    empty(tracefs)
    assert message in kt.run(*arguments, status=status, cwd=kt.folder).err
    assert not [*kt.folder.glob("trace.dat*"), *kt.folder.glob("run/*")]
    assert (tracefs / "tracing_on").read_text().strip() == "1"


def test_another_user_is_not_disturbed(kt, tracefs):
    (tracefs / "current_tracer").write_text("function\n")
    assert "is in use (tracer function" in kt.run("record", *TOP, status=1, cwd=kt.folder).err
    assert (tracefs / "current_tracer").read_text() == "function\n"


def test_no_tracefs(kt):
    kt.environment["KESTRACE_TRACEFS"] = str(kt.folder / "absent")
    assert "no tracefs at" in kt.run("list", status=1).err
