"""A recording's scope and its tasks' details, from the journal through sealed segments and cuts."""

import random
import re
import shutil
import subprocess

import pytest
from datfile import Event, Trace
from events import TICK
from journalfile import BUFFER, TASKS, contents, encode, notes_in

SCOPE = "cpus=0,2 tasks=chosen pids=11,12 children=1 filtered=1"
DETAILS = {
    10: "10 10 0 5 /",
    11: "11 10 1 -9223372036854775808 /system.slice/a b.service",
    12: "12 12 -1",
    13: "13 0 6",
}
PLAIN = ["--compression", "none"]


def trace():
    events = [Event(1000 * n, TICK, (n,), pid=pid) for n, pid in enumerate([11, 12, 13], 1)]
    return Trace({0: events}, instances={"other": {0: [Event(9000, TICK, (9,), pid=12)]}})


def save(path, scope=SCOPE, tasks=None, **options):
    frames = contents(trace(), **options)
    at = next(at for at, one in enumerate(frames) if one[0] == BUFFER)
    frames[at] = (BUFFER, frames[at][1] + f"scope={scope}\n".encode(), 0)
    frames[-2:-2] = [(TASKS, f"{text}\n".encode()) for text in tasks or DETAILS.values()]
    path.write_bytes(b"".join(encode(frames)))
    return path


def convert(kt, source, *arguments):
    result = kt.folder / f"{next(kt.numbers)}.dat"
    kt.run("convert", source, "-o", result, *PLAIN, *arguments)
    return result


def test_a_copy_keeps_all_and_trace_cmd_reads_it(kt):
    first = convert(kt, save(kt.folder / "journal"))
    for path in (first, convert(kt, first), convert(kt, first, "--file-version", 6)):
        assert notes_in(path) == ({"": SCOPE}, DETAILS)
        if shutil.which("trace-cmd"):
            theirs = subprocess.run(["trace-cmd", "report", path], capture_output=True, text=True, check=True)
            assert (theirs.stdout.count("tick:"), theirs.stderr) == (4, "")


def test_a_cut_keeps_its_own_tasks_and_their_processes(kt):
    cut = convert(kt, convert(kt, save(kt.folder / "journal")), "--pid", 11)
    scope = "tasks=inside pids=11 filtered=1"
    assert notes_in(cut) == ({"": f"cpus=0,2 {scope}", "other": scope}, {pid: DETAILS[pid] for pid in (10, 11)})


def test_times_move_with_the_events(kt):
    folder = kt.folder / "log"
    folder.mkdir()
    save(folder / "00000001-20260101T000000Z-0123abcd.journal", log="boot=1 offset=1000 follows=0")
    moved = notes_in(convert(kt, folder, "--ts-offset", 20))[1]
    assert (moved[10], moved[11]) == ("10 10 0 1025 /", DETAILS[11])


def test_the_last_line_of_a_task_counts(kt):
    lines = ["11 10 1 5 /a", "11 10 1 9 /a", "12 12 1 5 /a", "12 12 0 9 /b", "13 10 1 5 /a", "13 13 -1"]
    found = notes_in(convert(kt, save(kt.folder / "journal", tasks=lines)))[1]
    assert found == {11: "11 10 1 5 /a", 12: "12 12 0 9 /b", 13: "13 13 -1"}


def test_any_scope_comes_back(kt):
    chance = random.Random(15)
    for _ in range(12):
        numbers = ",".join(map(str, chance.sample(range(70000), chance.randrange(4))))
        tasks = f"tasks={chance.choice(['chosen', 'inside'])} pids={numbers}" + chance.choice(["", " children=1"])
        words = [word for word in (f"cpus={numbers}", tasks, "filtered=1") if chance.random() < 0.6]
        found = notes_in(convert(kt, save(kt.folder / "journal", " ".join([*words, "later=7"]))))[0]
        assert found == ({"": " ".join(words)} if words else {})


@pytest.mark.parametrize(("scope", "line"), [("cpus=1,x", DETAILS[12]), (SCOPE, "12 twelve 0"), (SCOPE, "12 1 999")])
def test_a_malformed_note_is_damage_and_costs_no_event(kt, scope, line):
    path = save(kt.folder / "journal", scope, [line, DETAILS[11]])
    assert re.search(r"at byte \d+: the list of .* is malformed", kt.run("report", path, status=3).err)
    assert kt.info(path, status=3)["events"] == 4
    dat = convert(kt, save(path))
    dat.write_bytes(dat.read_bytes().replace(b"12 12 -1", b"12 12 -x"))
    assert "option 9 is malformed" in kt.run("report", dat, status=3).err
    assert kt.info(dat, status=3)["events"] == 4
