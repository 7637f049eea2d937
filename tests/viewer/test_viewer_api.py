import http.client
import io
import json
import random
import shutil
import socket
import tarfile
import urllib.parse
from collections import Counter
from pathlib import Path

import pytest
from datfile import Event, Format, Loss, Trace
from events import ENTRY, EXIT, HELPER, MARK_WRITE, MARKER, SCHEDULE, SWITCH, SYMBOLS, TICK, workload
from schedule import Machine
from viewer import viewing

CELL_LIMIT = 8192


def sql(kt, trace, query):
    return kt.csv_rows("sql", query, trace)


def summarise(spans, start, end, cell):
    """What the API documents, done the plain way: (start, end, count, busy, longest) of each item."""
    first, last, items = start // cell * cell, end // cell * cell + cell, []
    for begin, finish in sorted(spans):
        if begin >= last or (begin < first - cell and finish <= first):
            continue
        length = finish - begin
        if items and items[-1][0] // cell == begin // cell and max(length, items[-1][4]) < cell:
            old = items[-1]
            items[-1] = (old[0], max(old[1], finish), old[2] + 1, old[3] + length, max(old[4], length))
        else:
            items.append((begin, finish, 1, length, length))
    return items


def windows(status, seed, count):
    """Of every size from a microsecond to the whole trace, each with a cell that suits it."""
    rng, whole = random.Random(seed), status["end"] - status["start"]
    for _ in range(count):
        length = int(min(whole, 1000) * max(1, whole / 1000) ** rng.random())
        start = rng.randrange(status["start"] - length // 2, status["end"])
        yield start, start + length, 1 << (length // rng.choice([20, 500, CELL_LIMIT // 2])).bit_length()
    yield status["start"], status["end"], 1 << (whole // 300).bit_length()


def check_summaries(viewer, expected, seed, count=30):
    """`expected` has the spans of each (track, row)."""
    for start, end, cell in windows(viewer.status, seed, count):
        tracks = viewer.tracks(sorted({track for track, _ in expected}), start, end, cell)
        for (track, row), spans in expected.items():
            items = tracks[track][row] if row < len(tracks[track]) else []
            assert [item[:5] for item in items] == summarise(spans, start, end, cell), (track, row, start, end, cell)


@pytest.mark.threaded
@pytest.mark.parametrize("tile_events", [0, 150])
def test_slices_and_states_agree_with_sql(kt, sample, tile_events):
    slices = sql(kt, sample, "select cpu, ts, end_ns, pid from slices where pid > 0")
    states = sql(kt, sample, "select ts, end_ns, state from task_states where pid = 247 and state != 'dead'")
    expected = {("state:0:247", 0): [one[:2] for one in states]}
    for cpu, start, end, _ in slices:
        expected.setdefault((f"cpu:0:{cpu}", 0), []).append((start, end))
    for event in kt.events(sample):
        expected.setdefault((f"events:0:{event['cpu']}", 0), []).append((event["ts"], event["ts"]))
    with viewing(kt, sample, tile_events=tile_events) as viewer:
        check_summaries(viewer, expected, tile_events)
        rng = random.Random(1)
        for cpu, at, _, _ in rng.sample(slices, 25):
            start, end = at - rng.randrange(4000), at + rng.randrange(4000)
            (row,) = viewer.tracks([f"cpu:0:{cpu}"], start, end)[f"cpu:0:{cpu}"]
            window = f"cpu = {cpu} and pid > 0 and ts <= {end} and end_ns > {start}"
            wanted = sql(kt, sample, f"select ts, end_ns, pid from slices where {window} order by ts")
            assert [(item[0], item[1], item[5]) for item in row if item[1] > start] == wanted
        start, end, state = max(states, key=lambda one: (one[2] == "runnable", one[1] - one[0]))
        assert viewer.tracks(["state:0:247"], start + 9, start + 99)["state:0:247"][0][0][6] == state == "runnable"


@pytest.mark.threaded
@pytest.mark.parametrize("seed", [1, 2])
def test_tiles_and_threads_change_no_answer(kt, seed):
    """Gaps make the timeline give some spans long after their end, and so after their leaf's."""
    machine = Machine(seed)
    machine.run(6000)
    machine.lose_some(4)
    trace = kt.save(machine.trace())
    with viewing(kt, trace, "-j", "1") as plain, viewing(kt, trace, "-j", "8", tile_events=100) as tiled:
        tasks = [f"state:0:{task['pid']}" for task in plain.get("catalogue")["tasks"][:8]]
        ids = [*(track["id"] for track in plain.status["tracks"]), *tasks, "field:0@1:next_pid:sched_switch"]
        assert plain.status["tracks"] == tiled.status["tracks"] and plain.get("delays") == tiled.get("delays")
        assert plain.get("gaps")["lost"] == sum(one.get("lost", 0) for one in kt.events(trace))
        for window in windows(plain.status, seed, 12):
            one, other = (
                {id: [[item[:5] for item in row] for row in rows] for id, rows in viewer.tracks(ids, *window).items()}
                for viewer in (plain, tiled)
            )
            assert one == other, window


def test_interrupts_agree_with_sql(kt, sample):
    rows = {"hard": 0, "vector": 1}
    expected = {}
    for cpu, start, end, kind in sql(
        kt, sample, "select cpu, ts, end_ns, kind from interrupts where end_ns is not null"
    ):
        if kind in rows:
            expected.setdefault((f"irq:0:{cpu}", rows[kind]), []).append((start, end))
    assert sum(map(len, expected.values())) > 500
    with viewing(kt, sample, tile_events=300) as viewer:
        check_summaries(viewer, expected, 2)


def nested_trace(seed):
    """Calls and markers of two tasks that nest at random, and the spans that they make."""
    rng, records, spans, stacks, time, seen = random.Random(seed), [], {}, {}, 1000, {}
    for _ in range(6000):
        time += rng.choice([1, 30, 900, 900, 40000])
        pid, kind = rng.choice([7, 8]), rng.choice(["calls", "markers"])
        stack = stacks.setdefault((pid, kind), [])
        seen[pid, kind] = time
        if not stack or (len(stack) < 6 and rng.random() < 0.52):
            values = (SCHEDULE, len(stack)) if kind == "calls" else (MARK_WRITE, f"B|{pid}|work {len(stack)}\n")
            records.append(Event(time, ENTRY if kind == "calls" else MARKER, values, pid))
            stack.append(time)
        else:
            start = stack.pop()
            values = (SCHEDULE, len(stack), start, time) if kind == "calls" else (MARK_WRITE, f"E|{pid}\n")
            records.append(Event(time, EXIT if kind == "calls" else MARKER, values, pid))
            spans.setdefault((f"{kind}:0:{pid}", len(stack)), []).append((start, time))
    for (pid, kind), stack in stacks.items():
        for depth, start in enumerate(stack):
            end = seen[pid, kind] if kind == "calls" else time
            spans.setdefault((f"{kind}:0:{pid}", depth), []).append((start, end))
    return Trace({0: records}, symbols=SYMBOLS), spans


@pytest.mark.parametrize("seed", [1, 2])
def test_flames_agree_with_their_events(kt, seed):
    trace, spans = nested_trace(seed)
    with viewing(kt, trace, tile_events=40) as viewer:
        check_summaries(viewer, spans, seed)
        start, end = spans["markers:0:7", 2][5]
        tracks = viewer.tracks(["markers:0:7", "calls:0:7"], start, start + 1)
        assert (start, end, 1, end - start, end - start, -1, "work 2") in tracks["markers:0:7"][2]
        assert {item[6] for row in tracks["calls:0:7"] for item in row} <= {"schedule"}


def test_nothing_is_drawn_across_a_gap(kt):
    records = [
        Event(100, ENTRY, (HELPER, 0)),
        Event(150, TICK, (4,)),
        Loss(5),
        Event(900, EXIT, (HELPER, 0, 100, 900)),
        Event(950, TICK, (9,)),
        Event(990, TICK, (-2,)),
    ]
    with viewing(kt, Trace({0: records}, symbols=SYMBOLS)) as viewer:
        tracks = viewer.tracks(["calls:0:1", "gaps:0:0", "field:0:n:tick"], 0, 1000)
        assert [item[:2] for item in tracks["calls:0:1"][0]] == [(100, 100), (900, 900)]
        (calls,) = viewer.get("tracks", **{"from": 0, "to": 1000, "cell": 1, "ids": "calls:0:1"})["tracks"]
        assert calls["cut"] == [[0, 0, "gap"], [0, 1, "start"]]
        assert [item[:2] for item in tracks["gaps:0:0"][1]] == [(150, 900)]
        assert [(*item[:2], item[3]) for item in tracks["field:0:n:tick"][0]] == [
            (150, 150, 4),
            (950, 990, 9),
            (990, 990, -2),
        ]
        assert sum(viewer.get("overview")["events"]) == 5 and any(viewer.get("overview")["gaps"])
        assert [row["text"] for row in viewer.get("events", at=0, count=9)["events"]][2] == "5 events were lost"


@pytest.fixture(scope="module")
def long_trace(tmp_path_factory):
    """Long enough for the timeline's checkpoints."""
    tasks = [("a", 5, 120), ("b", 6, 120)]
    records = [Event(100 * n, SWITCH, (*tasks[n % 2], 0, *tasks[1 - n % 2]), 5 + n % 2) for n in range(1, 80000)]
    return Trace({1: records}).write(tmp_path_factory.mktemp("long") / "trace")


@pytest.mark.parametrize("damage", [None, "tail", "tile"])
def test_the_cached_chart(kt, long_trace, damage):
    trace = long_trace
    with viewing(kt, trace, tile_events=2000) as viewer:
        window = (viewer.status["start"], viewer.status["end"], 1 << 16)
        before = viewer.tracks(["cpu:0:1"], *window), viewer.get("delays")
    (chart,) = [path for path in kt.cache.iterdir() if path.read_bytes().startswith(b"kestrace chart")]
    inode, data = chart.stat().st_ino, bytearray(chart.read_bytes())
    if damage:
        root = int.from_bytes(data[-16:-8], "little")
        data[root + 2 if damage == "tail" else root - 2] ^= 1
        chart.write_bytes(data)
    with viewing(kt, trace, tile_events=2000) as viewer:
        if damage == "tile":
            assert "start the viewer again" in viewer.get("overview", status=500)["refusal"]
            assert not chart.exists()
        else:
            assert (viewer.tracks(["cpu:0:1"], *window), viewer.get("delays")) == before
            assert (chart.stat().st_ino == inode) == (damage is None)


@pytest.mark.parametrize("options", [[], ["--no-cache"]])
def test_a_close_view_starts_at_a_checkpoint_without_the_cache(kt, long_trace, options):
    with viewing(kt, long_trace, *options, tile_events=2000) as viewer:
        counters = Path(f"/proc/{viewer.pid}/io")
        if not counters.exists():
            pytest.skip("this kernel does not count the bytes that a process reads")
        shutil.rmtree(kt.cache, ignore_errors=True)
        before = int(counters.read_text().split()[1])
        (row,) = viewer.tracks(["cpu:0:1"], 7_900_000, 7_900_150)["cpu:0:1"]
        assert [item[:2] for item in row] == [(7_900_000, 7_900_100), (7_900_100, 7_900_200)]
        assert int(counters.read_text().split()[1]) - before < long_trace.stat().st_size / 2


@pytest.mark.threaded
@pytest.mark.parametrize("tile_events", [0, 400])
def test_events_are_counted_where_they_stand(kt, tile_events):
    """Also those of two buffers on one CPU, beside losses, and behind a clock that stepped back."""
    trace = workload(3, 12000)
    trace.instances = {"calm": {0: [Event(10**9 + 700 * n, TICK, (n,)) for n in range(20000)]}}
    path, latest, expected = kt.save(trace), {}, {}
    for event in kt.events(path):
        if "lost" not in event:
            stream = event["buffer"], event["cpu"]
            time = latest[stream] = max(event["ts"], latest.get(stream, 0))
            expected.setdefault((f"events:0:{event['cpu']}", 0), []).append((time, time))
    with viewing(kt, path, tile_events=tile_events) as viewer:
        assert viewer.status["events"] == sum(map(len, expected.values()))
        check_summaries(viewer, expected, 4, count=12)


def test_names_are_each_spans_own_and_only_those_shown(kt):
    fields = [("int irq", 4, 1), ("char name[8]", 8, 0)]
    entry = Format("irq_handler_entry", fields, '"%d", REC->irq', "irq")
    leave = Format("irq_handler_exit", [fields[0], ("int ret", 4, 1)], '"%d", REC->irq', "irq")
    records = [
        Event(100 * n + at, kind, values)
        for n in range(1, 200)
        for at, kind, values in [
            (0, entry, (16, "ab"[n % 2])),
            (10, leave, (16, 1)),
            (20, MARKER, (MARK_WRITE, f"I|1|frame {n}\n")),
        ]
    ]
    with viewing(kt, Trace({0: records}, symbols=SYMBOLS), "--no-cache") as viewer:
        answer = viewer.get("tracks", **{"from": 500, "to": 650, "cell": 1, "ids": "cpu:9:0,irq:0:0"})
        assert "no track 'cpu:9:0'" in answer["tracks"][0]["refusal"] and answer["names"] == ["b", "a"]
        assert [item[6] for item in answer["tracks"][1]["rows"][0]] == [0, 1]
    assert not kt.cache.exists()


def test_paging_through_events_in_both_directions(kt):
    trace = kt.save(workload(7, 2500))
    expected = [(one["ts"], one["cpu"], one.get("event")) for one in kt.events(trace)]
    with viewing(kt, trace) as viewer:
        rows = viewer.get("events", at=0, count=333)["events"]
        while more := viewer.get("events", after=rows[-1]["ref"], count=333)["events"]:
            rows += more
        assert [(row["ts"], row["cpu"], row["event"]) for row in rows] == expected
        numbers = [row["number"] for row in rows if row["event"]]
        assert numbers == list(range(len(numbers)))
        assert viewer.get("events", ref=rows[900]["ref"], back=1, count=50)["events"] == rows[850:900]
        selected = viewer.get("events", at=0, count=1000, F="sample: level < 0", cpu=[0, 1])["events"]
        wanted = kt.events(trace, "-F", "sample: level < 0", "--cpu", "0,1")
        assert [row["ts"] for row in selected] == [one["ts"] for one in wanted[:1000]]
        assert "levl" in viewer.get("check", F="sample: levl < 0")["refusal"]


def test_latencies_wakers_and_ranges(kt, sample):
    worst = json.loads(kt.run("explain", sample, "--comm", "cyclictest", "--json").out)
    with viewing(kt, sample) as viewer:
        delay = viewer.get("delays", pid=247)["delays"][0]
        assert delay["end_ns"] - delay["ts"] == worst["delay_ns"]
        explained = viewer.get("explain", pid=247, at=delay["ts"])["text"]
        assert explained == kt.run("explain", sample, "--pid", "247", "--at", f"{delay['ts']}ns").out
        (waker,) = viewer.get("waker", source=0, pid=247, at=delay["end_ns"])["wakeups"]
        assert (waker["ts"], waker["woken"]) == (delay["ts"], 247)
        window = {"from": delay["ts"], "to": delay["end_ns"]}
        short = min(
            viewer.get("delays")["delays"], key=lambda one: (one["kind"] != "wakeup", one["end_ns"] - one["ts"])
        )
        arrows = viewer.get("wakeups", **{"from": short["ts"], "to": short["end_ns"] + 1})["wakeups"]
        assert (short["pid"], short["end_ns"], short["cpu"]) in [
            (one["woken"], one["ran_ns"], one["ran_cpu"]) for one in arrows
        ]
        preempted = next(one for one in viewer.get("delays")["delays"] if one["kind"] == "preemption")
        for time in ("ts", "end_ns"):
            assert viewer.get("waker", source=0, pid=preempted["pid"], at=preempted[time])["wakeups"] == []
        events = kt.events(sample, "--from", f"{delay['ts']}ns", "--to", f"{delay['end_ns']}ns")
        tables = {table["name"]: table["rows"] for table in viewer.get("range", **window)["tables"]}
        assert dict(tables["events"]) == {**Counter(one["event"] for one in events), "(all)": len(events)}
        assert "hog" in str(tables["tasks"][:2])
        assert kt.events("-", input=viewer.fetch("cut", format="dat", **window)) == events
        with tarfile.open(fileobj=io.BytesIO(viewer.fetch("cut", format="ctf", **window))) as archive:
            archive.extractall(kt.folder / "unpacked")
        assert kt.info(kt.folder / "unpacked")["events"] == len(events)


def ask(viewer, path, method="GET", host=None):
    address = urllib.parse.urlsplit(viewer.address)
    connection = http.client.HTTPConnection(address.hostname, address.port, timeout=60)
    connection.request(method, path.replace("TOKEN", address.path.strip("/")), headers={"Host": host or address.netloc})
    with connection.getresponse() as response:
        response.read()
    connection.close()
    return response


def test_only_the_whole_address_is_served(kt, sample):
    with viewing(kt, sample) as viewer:
        page = ask(viewer, "/TOKEN/")
        assert page.status == 200 and "default-src 'none'" in page.headers["Content-Security-Policy"]
        assert "unsafe" not in page.headers["Content-Security-Policy"]
        for path in ("/", "/api/status", f"/{'0' * 32}/api/status", "/TOKEN", "/TOKENx/"):
            assert ask(viewer, path).status == 403
        for host in ("example.test", "localhost.example.test", "127.0.0.1:1.example.test"):
            assert ask(viewer, "/TOKEN/", host=host).status == 403
        assert ask(viewer, "/TOKEN/main.js", host="localhost:9").status == 200
        assert ask(viewer, "/TOKEN/api/status", "POST").status == 405
        for path in ("/TOKEN/../README.md", "/TOKEN/%2e%2e/meson.build", "/TOKEN/embed.py"):
            assert ask(viewer, path).status == 404
        assert ask(viewer, "/TOKEN/api/status?" + "a=1&" * 600).status == 400
        assert ask(viewer, "/TOKEN/api/status?" + "a" * 100000).status == 414
        port = urllib.parse.urlsplit(viewer.address).port
        assert "Address already in use" in kt.run("view", sample, "--port", port, "--no-browser", status=1).err


def test_the_page_is_embedded_whole(kt, root, sample):
    with viewing(kt, sample) as viewer:
        for path in (root / "web").iterdir():
            if path.suffix in (".js", ".css", ".html", ".svg"):
                assert ask(viewer, f"/TOKEN/{path.name}").status == 200, path
                assert b"//" not in path.read_bytes().replace(b"// ", b"").replace(b"http://www.w3.org/2000/svg", b"")


def test_strange_requests_are_refused_or_answered(kt, sample):
    rng = random.Random(3)
    routes = [
        "tracks",
        "overview",
        "delays",
        "events",
        "event",
        "check",
        "waker",
        "wakeups",
        "explain",
        "range",
        "cut",
        "samples",
        "gaps",
        "count",
        "report",
        "longest",
        "analysis",
        "nothing",
    ]
    numbers = ["0", "1", "-1", "247", "15689103000", "15699103000", str(2**62), str(2**63 - 2), str(1 - 2**63), "x", ""]
    ids = [
        "cpu:0:1,irq:0:0",
        "state:0:-4",
        "field:0:%zz:%",
        "field:0:prev_comm:sched_switch",
        "cpu:9:0",
        ":",
        "cpu:0:1," * 300,
    ]
    with viewing(kt, sample) as viewer:
        for _ in range(250):
            keys = [
                "from",
                "to",
                "cell",
                "at",
                "count",
                "source",
                "pid",
                rng.choice(["ref", "after", "back", "F", "cpu", "search", "rows", "start"]),
            ]
            query = {key: rng.choice(numbers) for key in keys} | {"ids": rng.choice(ids), "name": "waits"}
            assert ask(viewer, f"/TOKEN/api/{rng.choice(routes)}?{urllib.parse.urlencode(query)}").status in (200, 400)
        assert (
            "cells"
            in viewer.get("tracks", 400, **{"from": 0, "to": CELL_LIMIT * 2, "cell": 1, "ids": "cpu:0:0"})["refusal"]
        )


def test_an_abandoned_request_is_cancelled(kt, sample):
    with viewing(kt, sample) as viewer:
        address = urllib.parse.urlsplit(viewer.address)
        with socket.create_connection((address.hostname, address.port), timeout=60) as client:
            # Corked, the request and the end of sending arrive together, and the answer can still be read.
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, 1)
            client.sendall(
                f"GET {address.path}api/events?at=0&count=1&grep=absent HTTP/1.0\r\nHost: localhost\r\n\r\n".encode()
            )
            client.shutdown(socket.SHUT_WR)
            assert b"the request was abandoned" in client.makefile("rb").read()
