"""What the tests of the package share."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest
from conftest import BUILD, ROOT

EXAMPLES = ROOT / "examples/python"
SYSTEM_PYTHON = "/usr/bin/python3"
SHIM = BUILD / "python/kestrace/babeltrace/path"
is_sanitized = "san" in os.environ.get("LD_PRELOAD", "")


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("KESTRACE_CACHE", str(tmp_path / "python-cache"))


def run_python(*arguments, program=sys.executable, status=0, cwd=None, **environment):
    result = subprocess.run(
        [program, *map(str, arguments)],
        capture_output=True,
        text=True,
        errors="backslashreplace",
        env={**os.environ, **environment},
        cwd=cwd,
        timeout=120,
        check=False,
    )
    assert result.returncode == status, result.stderr
    return result


def run_babeltrace(*arguments):
    """On Debian's own module."""
    if not os.path.exists("/usr/lib/python3/dist-packages/babeltrace"):
        pytest.skip("python3-babeltrace is not installed")
    return run_python(*arguments, program=SYSTEM_PYTHON, PYTHONPATH="", LD_PRELOAD="")


def as_json(event):
    """As the command's JSON style has it."""
    return {
        "ts": event.ts,
        "cpu": event.cpu,
        "pid": event.pid,
        "comm": event.comm,
        "buffer": event.buffer,
        "system": event.system,
        "event": event.name,
        "fields": {name: value.hex() if isinstance(value, bytes) else value for name, value in event.items()},
    }


@contextmanager
def interrupted_after(seconds):
    """As Ctrl-C would, whatever the test run inherited for that signal."""
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        with pytest.raises(KeyboardInterrupt):
            yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
