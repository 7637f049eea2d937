"""A trace that changes while it is open gives its old events or an error, and never a mix."""

import os
import shutil
import subprocess

import pytest
from ctffile import U32, Struct, Trace
from events import workload
from support import own_cache  # noqa: F401
from textfile import line

import kestrace


def write_text(path, seed, count):
    path.write_text("".join(line(f"e: n={n + seed}", 10 + n * (100 + seed) / 1e6) for n in range(count)))
    return path


def write_dat(path, seed, count):
    return workload(seed, count).write(path)


def write_ctf(path, seed, count):
    trace = Trace({"tick": Struct(n=U32)})
    shutil.rmtree(path.with_suffix(".made"), ignore_errors=True)
    made = trace.write(path.with_suffix(".made"), trace.packet([(n + seed, "tick", {"n": n}) for n in range(count)]))
    return shutil.copytree(made, path, dirs_exist_ok=True)


def times_in(trace):
    return [event.ts for event in trace]


@pytest.mark.parametrize("write", [write_text, write_dat, write_ctf])
@pytest.mark.parametrize("count", [3000, 4000, 5000])
def test_an_overwritten_trace_is_an_error(tmp_path, write, count):
    with kestrace.open(write(tmp_path / "trace", 1, 4000)) as trace:
        assert times_in(trace)
        write(tmp_path / "trace", 2, count)
        with pytest.raises(OSError, match="overwritten while it was open"):
            times_in(trace)


def test_a_trace_that_grows_moves_or_changes_its_mode_stays_as_it_was(tmp_path):
    path = write_text(tmp_path / "trace", 1, 4000)
    with kestrace.open(path) as trace:
        expected = times_in(trace)
        with path.open("a") as file:
            file.write(line("e: n=1", 99))
        assert times_in(trace) == expected
        path.chmod(0o600)
        path.rename(tmp_path / "old")
        write_text(path, 2, 4000)
        assert times_in(trace) == expected


def test_a_change_in_the_middle_is_noticed(tmp_path):
    path = write_text(tmp_path / "trace", 1, 4000)
    os.utime(path, (1, 1))
    with kestrace.open(path) as trace:
        with path.open("r+b") as file:
            file.seek(100_000)
            file.write(b"9")
        with pytest.raises(OSError, match="overwritten"):
            times_in(trace)


def test_a_running_report_stops(kt):
    path = write_text(kt.folder / "trace", 1, 150_000)
    command = kt.command("report", "-j", "1", path)
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=kt.environment) as report:
        report.stdout.readline()
        path.write_bytes(path.read_bytes().replace(b"n=", b"m="))
        out, err = report.communicate()
    assert (report.returncode, b"m=" in out) == (1, False)
    assert b"overwritten while it was open" in err
