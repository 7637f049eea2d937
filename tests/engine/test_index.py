"""The index makes reading cheaper, and nothing that happens to it changes a result."""

import os
import random
import re
import subprocess
import time

import pytest
import textfile
from datfile import Event, Trace
from events import RARE, SWITCH, ticks, workload

QUESTIONS = [
    ["report", "--style", "json", "--from", "1.015", "--limit", "300"],
    ["report", "--style", "json", "--tail", "40", "--comm", "task3*"],
    ["info", "--json"],
]


def answers(kt, path, *options):
    return [kt.run(*question, path, *options).out for question in QUESTIONS]


@pytest.mark.parametrize(
    "selection",
    [
        ["-e", "rare"],
        ["--pid", "77"],
        ["--cpu", "2"],
        ["--from", "1.2", "--to", "1.2001"],
        ["--tail", "5"],
        ["--count"],
    ],
)
def test_a_first_full_pass_lets_later_ones_skip_chunks(kt, selection):
    cpus = ticks(400000)
    cpus[0][123456] = Event(cpus[0][123456].time, RARE, (1,), pid=77)
    path = kt.save(Trace({**cpus, 2: cpus[1][:5]}))
    whole = kt.bytes_read("report", path)
    assert whole > path.stat().st_size
    assert kt.bytes_read("report", path, *selection) < whole / 5
    assert next(kt.cache.iterdir()).stat().st_size < path.stat().st_size * 0.0025


@pytest.mark.threaded
def test_a_damaged_index_changes_nothing(kt):
    rng, path = random.Random(5), kt.save(workload(5, 15000))
    expected = answers(kt, path, "--no-cache")
    assert not kt.cache.exists()
    assert re.fullmatch(r".*: 33750 events, indexed in \d+ bytes\n", kt.run("index", path).out)
    index = next(kt.cache.iterdir())
    sound = index.read_bytes()
    for start in [0, 150, 400, 1500, *(rng.randrange(len(sound)) for _ in range(4)), len(sound) - 9]:
        size = rng.choice([1, len(sound) // 3])
        index.write_bytes(sound[:start] + bytes(b ^ 1 for b in sound[start : start + size]) + sound[start + size :])
        assert answers(kt, path) == expected
    for content in (b"", sound[:-1], sound + b"x"):
        index.write_bytes(content)
        assert answers(kt, path) == expected
        assert index.read_bytes() == sound


def test_a_stale_index_changes_nothing(kt):
    path = kt.save(Trace(ticks(500)))
    before = path.stat()
    assert kt.info(path)["last_ns"] == 10**9 + 499_000
    Trace(ticks(500, step=7)).write(path)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size
    assert kt.info(path)["last_ns"] == 10**9 + 499 * 7
    assert len(list(kt.cache.iterdir())) == 1


def test_an_unwritable_cache_changes_nothing(kt):
    path = kt.save(workload(6, 15000))
    expected = answers(kt, path)
    kt.environment |= {"KESTRACE_CACHE": f"{path}/not-a-folder", "TMPDIR": f"{path}/neither"}
    assert answers(kt, path) == expected
    assert "cannot create" in kt.run("index", path, status=1).err


def test_several_processes_may_build_at_once(kt):
    path = kt.save(workload(7, 15000))
    builders = [
        subprocess.Popen(kt.command("index", path), stdout=subprocess.DEVNULL, env=kt.environment) for _ in range(6)
    ]
    assert [builder.wait() for builder in builders] == [0] * 6
    assert len(list(kt.cache.iterdir())) == 1
    assert answers(kt, path) == answers(kt, path, "--no-cache")


def test_the_cache_drops_what_was_used_longest_ago_and_nothing_else(kt):
    paths = [kt.save(Trace(ticks(9))) for _ in range(3)]
    files = []
    for age, path in enumerate(paths[:2]):
        kt.run("index", path)
        files += set(kt.cache.iterdir()) - set(files)
        os.utime(files[-1], (age, age))
    kt.info(paths[0])
    (kt.cache / "notes.txt").write_bytes(bytes(100000))
    kt.environment["KESTRACE_CACHE_SIZE"] = str(2 * files[0].stat().st_size)
    kt.run("index", paths[2])
    assert [files[0].exists(), files[1].exists(), len(list(kt.cache.iterdir()))] == [True, False, 3]


@pytest.mark.parametrize(("size", "kept"), [("0.5M", 1), ("1m", 1), ("1GiB", 1), ("0.1k", 0), ("plenty", 1)])
def test_the_cap_on_the_cache_is_a_size(kt, size, kept):
    kt.environment["KESTRACE_CACHE_SIZE"] = size
    kt.run("index", workload(1, 100))
    assert len(list(kt.cache.iterdir())) == kept


def test_an_index_serves_whatever_the_offset_and_the_company(kt):
    first, second = kt.save(workload(8, 8000)), kt.save(workload(9, 8000))
    kt.run("report", first, second, "--ts-offset", "-3ms")
    for inputs in ([second], [second, "--ts-offset", "1ms", first]):
        assert answers(kt, *inputs) == answers(kt, *inputs, "--no-cache")


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_of_another_users_cache_only_the_index_is_trusted(kt):
    switches = [Event(n, SWITCH, ("a", 1 + n % 2, 120, 0, "a", 2 - n % 2, 120), 1 + n % 2) for n in range(75000)]
    text, binary = textfile.save(kt, textfile.line("e: n=1") * 20000), kt.save(Trace({0: switches}))
    time.sleep(0.02)
    expected = [kt.ask("info", text), kt.ask("latency", binary)]
    for path in kt.cache.iterdir():
        os.chown(path, 1, 1)
    assert [kt.ask("info", text), kt.ask("latency", binary)] == expected
    owners = {re.search(rb"kestrace (\w+) \d", path.read_bytes())[1]: path.stat().st_uid for path in kt.cache.iterdir()}
    assert owners == {b"index": 1, b"timeline": 0, b"text": 0}
