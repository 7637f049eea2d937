"""Recording, against a folder that stands in for tracefs."""

import os

import pytest
from datfile import Event, Trace
from events import TICK
from journalfile import fake_tracefs, filling, statistics
from support import own_cache  # noqa: F401

import kestrace

TOP = {"instance": "top", "event": "test"}


@pytest.fixture(autouse=True)
def tracefs(tmp_path, monkeypatch):
    root = fake_tracefs(
        tmp_path / "tracefs", Trace({cpu: [Event(n + 1, TICK, (n,)) for n in range(9)] for cpu in (0, 1)})
    )
    for path in root.glob("per_cpu/*/stats"):
        path.write_text(statistics(0))
    monkeypatch.setenv("KESTRACE_TRACEFS", str(root))
    monkeypatch.setenv("KESTRACE_RUN", str(tmp_path / "run"))
    monkeypatch.chdir(tmp_path)
    return root


def ticks(path):
    return [event["n"] for event in kestrace.open(path).events("tick", cpu=1)]


def fill(tracefs):
    for path in tracefs.glob("per_cpu/*/stats"):
        with path.open("r+") as file:
            file.write(statistics())


def test_until_a_command_ends(tracefs):
    messages = kestrace.record("a.dat", filling(tracefs)[1:], **TOP)
    assert ticks("a.dat") == list(range(9)) and any("CPU 1: 9 events" in line for line in messages)


def test_around_a_block(tracefs, tmp_path):
    with kestrace.Recording("a.dat", **TOP):
        assert (tracefs / "tracing_on").read_text().startswith("1")
        fill(tracefs)
        os.chdir("/")
    assert ticks(tmp_path / "a.dat") == list(range(9))


def test_ctrl_c_keeps_the_file(tracefs):
    def press(done, total):
        assert total == 3600 * 10**9
        if done:
            fill(tracefs)
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        kestrace.record("a.dat", duration="1h", progress=press, **TOP)
    assert ticks("a.dat") == list(range(9))


@pytest.mark.parametrize(
    ("options", "error", "part"),
    [
        ({"durration": "1s"}, kestrace.UsageError, "duration"),
        ({"duration": "soon"}, kestrace.UsageError, "length of time"),
        ({"stacks": "yes"}, kestrace.UsageError, "takes no value"),
        ({"only_command": True}, kestrace.UsageError, "needs a command"),
        (TOP | {"command": ["no-such-program"]}, FileNotFoundError, "no-such-program"),
    ],
)
def test_mistakes(options, error, part):
    with pytest.raises(error, match=part):
        kestrace.record("a.dat", **options)
