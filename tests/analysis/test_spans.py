"""spans, its gate and diff; and the sums of waits, locks and block requests."""

import pytest
from chains import COMPLETE, ISSUE, Service, mark
from schedule import SECOND, Script, plain

WORKER, OTHER = ("worker", 20, 120), ("other", 21, 120)


def frame():
    """It runs for 30 us, is preempted for 20, blocked for 100 and asleep for 200, and waits 5 after each."""
    script = Script(WORKER)
    mark(mark(script, 10, 0, "B|20|frame 1"), 12, 0, "B|20|draw 0x7f3a")
    script.switch(20, 0, OTHER, 256).switch(40, 0, WORKER, 256).switch(45, 0, OTHER, 2)
    script.wake(145, 0, WORKER, 0).switch(150, 0, WORKER, 256)
    mark(script, 155, 0, "E|20").switch(160, 0, OTHER).wake(360, 0, WORKER, 0).switch(365, 0, WORKER, 256)
    return mark(script, 370, 0, "E|20")


def test_a_span_is_split_by_its_threads_states(kt):
    path = kt.save(frame().trace())
    answer = kt.ask("spans", path)
    columns = "name", "depth", "duration_ns", "running_ns", "runnable_ns", "blocked_ns", "asleep_ns"
    expected = [
        ("frame 1", 0, 360000, 30000, 30000, 100000, 200000),
        ("draw 0x7f3a", 1, 143000, 18000, 25000, 100000, 0),
    ]
    assert [tuple(span[one] for one in columns) for span in answer["spans"]] == expected
    assert [(one["name"], one["count"]) for one in answer["names"]] == [("frame *", 1), ("draw *", 1)]
    assert kt.csv_rows("sql", f"SELECT {', '.join(columns)} FROM spans ORDER BY depth", path) == expected


def test_numbers_and_ids_do_not_part_names(kt):
    script = Script(WORKER)
    names = ["GET /a/12", "GET /a/7", "job 3fa85f64-5717", "job e0b1c2d3-4562", "face", "h264 decode"]
    for number, name in enumerate(names):
        mark(mark(script, 10 * number, 0, f"B|20|{name}"), 10 * number + 5, 0, "E|20")
    counts = {one["name"]: one["count"] for one in kt.ask("spans", script.trace())["names"]}
    assert counts == {"GET /a/*": 2, "job *-*": 2, "face": 1, "h* decode": 1}


def test_only_the_longest_are_kept(kt):
    script = Script(WORKER)
    for number in range(3000):
        mark(mark(script, 100 * number, 0, f"B|20|n {number}"), 100 * number + number * 7 % 97, 0, "E|20")
    answer = kt.ask("spans", script.trace(), "--rows", 3)
    assert [span["name"] for span in answer["spans"]] == [f"n {n}" for n in range(3000) if n * 7 % 97 == 96][:3]
    assert answer["count"] == answer["names"][0]["count"] == 3000


def test_the_gate_fails_on_a_long_span_an_unfinished_one_and_a_loss(kt):
    assert kt.ask("spans", frame().trace(), "--max", "360us")["over_limit"] == 0
    assert kt.ask("spans", frame().trace(), "--max", "359us", status=4)["over_limit"] == 1
    unfinished = mark(frame(), 400, 0, "B|20|frame 2").switch(9000, 0, OTHER)
    assert kt.ask("spans", unfinished.trace(), "--max", "1ms", status=4)["spans"][0]["inexact"] == "no_end"
    lossy = mark(mark(frame(), 400, 0, "B|20|frame 2").lose(0), 500, 0, "E|20")
    assert kt.ask("spans", lossy.trace(), "--max", "1ms", status=4)["left_open"] == 1
    assert "cannot be checked" in kt.run("spans", frame().trace(), "--span", "typo", "--max", "1ms", status=1).err


def test_other_kinds_of_span(kt, root, sample):
    path = root / "samples/stalls/fsync.dat"
    (call,) = kt.ask("spans", path, "--syscalls", "--span", "fsync")["spans"]
    assert call["blocked_ns"] == pytest.approx(17908000, abs=1000)
    pairs = kt.ask("spans", path, "--start", "block_rq_issue", "--end", "block_rq_complete", "--key", "dev,sector")
    assert {span["name"] for span in pairs["spans"] if not span["inexact"]} == {"block_rq_issue to block_rq_complete"}
    worst = kt.ask("spans", sample, "--activations", "--comm", "cyclictest")["spans"][0]
    assert (worst["start_ns"], round(worst["runnable_ns"], -6)) == (15689102845, 115000000)
    assert kt.ask("explain", sample, "--activations", "--comm", "cyclictest")["verdict"]["comm"] == "hog"


def test_diff_passes_the_fix_and_fails_the_bug(kt, root):
    bug, fix = root / "samples/inversion.dat", root / "samples/stalls/inversion-fixed.dat"
    (row,) = kt.ask("diff", bug, fix, "--span", "frame*", "--max-latency", "1ms")["spans"]
    assert (row["name"], round(row["change_ns"], -6)) == ("frame *", -190000000)
    kt.run("diff", fix, bug, "--span", "frame*", "--max-latency", "1ms", status=4)


@pytest.mark.parametrize("seed", range(3))
def test_waits_add_up_to_the_time_off_the_cpu(kt, seed):
    service = Service(seed, 4).request()
    path, start, end = kt.save(service.script.trace()), service.path[0][0], service.path[-1][1]
    chosen = "--pid", 100, "--from", f"{start}ns", "--to", f"{end}ns"
    off_cpu = end - start - kt.ask("top", path, *chosen)["tasks"][0]["runtime_ns"]
    assert sum(row["total_ns"] for row in kt.ask("waits", path, *chosen)["waits"]) == off_cpu
    assert sum(int(line.split()[-1]) for line in kt.run("waits", path, *chosen, "--folded").out.splitlines()) == off_cpu
    waits = kt.ask("waits", path, "--reason", "io")["waits"]
    assert sum(row["total_ns"] for row in waits) == sum(t for (kind, _), t in service.truth.items() if kind == "io")


def test_waits_name_the_place_and_the_waker(kt, root):
    path = root / "samples/stalls/fsync.dat"
    (row,) = kt.ask("waits", path, "--comm", "journal-app", "--reason", "journal")["waits"]
    assert (row["syscall"], row["function"], row["waker"]) == ("fsync", "jbd2_log_wait_commit", "jbd2/loop0-8")
    assert "jbd2_log_wait_commit" in kt.run("waits", path, "--comm", "journal-app", "--svg", "-").out
    assert "journal" in kt.run("waits", path, "--reason", "journl", status=2).err


def test_locks_by_holder(kt, root):
    row = kt.ask("locks", root / "samples/stalls/mmap-lock.dat", "--comm", "allocator")["locks"][0]
    assert (row["lock"], row["holder_comm"], row["max_comm"]) == ("mmap_lock", "preloader", "allocator")
    row = kt.ask("locks", root / "samples/inversion.dat", "--comm", "audio", "--sort", "max")["futexes"][0]
    assert (row["lock"], row["holder_comm"], round(row["max_ns"], -3)) == ("futex 0x4c0400", "logger", 222781000)


def test_io_parts_the_queue_from_the_service(kt):
    insert, request = plain("block_rq_insert", *ISSUE.fields, system="block"), (8 << 20 | 16, 4096, 8, "W")
    script = Script(WORKER).add(10, 0, insert, *request).switch(20, 0, OTHER).add(40, 0, ISSUE, *request)
    answer = kt.ask("io", script.add(140, 0, COMPLETE, *request).trace())
    (row,) = answer["devices"]
    assert (row["device"], row["bytes"], row["queue_max_ns"], row["service_max_ns"]) == ("8,16", 4096, 30000, 100000)
    assert [(one["comm"], one["max_at_ns"]) for one in answer["tasks"]] == [("worker", SECOND + 10000)]


def test_wall_time_is_all_of_a_tasks_time(kt, root):
    path = root / "samples/stalls/pipeline.dat"
    (span,) = kt.ask("spans", path, "--span", "request 11")["spans"]
    chosen = (
        "--comm",
        "storage",
        "--from",
        f"{span['start_ns']}ns",
        "--to",
        f"{span['start_ns'] + span['duration_ns']}ns",
    )
    lines = [line.rsplit(" ", 1) for line in kt.run("funcs", path, "--wall", "--folded", *chosen).out.splitlines()]
    assert sum(int(time) for _, time in lines) == span["duration_ns"]
    assert "do_nanosleep" in max(lines, key=lambda line: int(line[1]))[0]
