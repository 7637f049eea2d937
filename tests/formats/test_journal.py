"""Reading journals, whole, cut and damaged, and a logger's folder."""

import json
import random
import resource
import subprocess

import pytest
from datfile import Event, Trace
from events import RARE, TICK, numbers, workload
from journalfile import END, FLUSH, HEADER_EVENT, OPENING, PAGES, REPORT, STATS, contents, encode, journal


def ticks(first, last, cpus=2, **options):
    """Tick n is at n microseconds, on CPU n % cpus."""
    records = {cpu: [Event(1000 * n, TICK, (n,)) for n in range(first, last) if n % cpus == cpu] for cpu in range(cpus)}
    return Trace(records, **options)


def save(kt, data, name="recording"):
    (kt.folder / name).write_bytes(data)
    return kt.folder / name


def segment(folder, number, trace, sealed=True, follows=True, offset=0, layout=1, ends=False):
    folder.mkdir(exist_ok=True)
    place = f"boot={layout} wall=0 offset={offset} end=0 follows={int(follows)}"
    path = folder / f"{number:08}-20260101T000000Z-{layout:08x}.{'dat' if sealed else 'journal'}"
    if sealed:
        trace.version, trace.compression = 7, "zstd"
        trace.options = [(9, f"kestrace, log {place}\0".encode()), (7, b"%d\0" % offset)]
        return trace.write(path)
    path.write_bytes(journal(trace, log=place, ends=ends))
    return path


@pytest.mark.threaded
@pytest.mark.parametrize("options", [{}, {"order": ">", "word": 4}, {"page_size": 16384}])
def test_a_journal_reads_as_its_trace_dat(kt, options):
    trace = workload(3, 6000, **options)
    assert kt.lines(save(kt, journal(trace)), "-j", 3) == kt.lines(trace)


def test_instances_reports_and_dropped_events(kt):
    trace = ticks(0, 10, instances={"side": {1: [Event(5, RARE, (99,))]}})
    frames = contents(trace)
    frames[-2:-2] = [(REPORT, b"# tracer: wakeup\n"), (STATS, b"dropped events: 7\n", 0, 1), (200, b"a later kind")]
    path = save(kt, b"".join(encode(frames)))
    assert numbers(kt.events(path, "--buffer", "side")) == [99]
    assert "# tracer: wakeup" in kt.lines(path)
    assert kt.info(path)["dropped"] == 7


def test_the_committed_version_1_journal_still_opens(kt, root):
    path = root / "tests/data/version1.journal"
    texts = [event["fields"]["buf"] for event in kt.events(path, "--cpu", 1)]
    assert texts == [f"cpu1 {n:010}\n" for n in range(1, 3001)]
    assert "tracing_mark_write: cpu" in kt.lines(path, "--limit", 1)[1]


def test_a_stream_cut_anywhere_gives_all_its_whole_frames(kt):
    frames = contents(ticks(0, 3000, cpus=1), pages_per_frame=1)
    pieces, generator = encode(frames), random.Random(1)
    first = 1 + [one[0] for one in frames].index(PAGES)
    per_page = len(kt.events("-", input=b"".join(pieces[: first + 1])))
    for whole in generator.sample(range(first, len(pieces) - 2), 6):
        extra = generator.choice([0, 5, 30, len(pieces[whole]) - 1])
        data = b"".join(pieces[:whole]) + pieces[whole][:extra]
        result = kt.run("report", "--style", "json", "-", input=data, status=3 if extra else 0)
        assert numbers(map(json.loads, result.out.splitlines())) == list(range(per_page * (whole - first)))
        assert "cut off" in result.err


def test_a_serial_line_s_chatter_costs_nothing(kt):
    trace = ticks(0, 3000)
    pieces = encode(contents(trace))
    pieces[9:9] = [b"[  12.5] eth0: link up \x89KTF\r\n"]
    assert kt.lines(save(kt, b"login: root\r\n" + b"".join(pieces) + b"# ")) == kt.lines(trace)


@pytest.mark.parametrize(
    ("at", "message"), [(40, "does not match its checksum"), (13, "frames are damaged or missing")]
)
def test_damage_loses_one_frame_and_shows_as_a_gap(kt, at, message):
    pieces = encode(contents(ticks(0, 3000, cpus=1), pages_per_frame=1))
    start = len(b"".join(pieces[:9]))
    data = bytearray(b"".join(pieces))
    data[start + at] ^= 1
    result = kt.run("report", "--style", "json", save(kt, data), status=3)
    events = [json.loads(line) for line in result.out.splitlines()]
    (gap,) = [i for i, event in enumerate(events) if "lost" in event]
    assert numbers(events) == [*range(gap), *range(gap + 3001 - len(events), 3000)]
    assert 3001 - len(events) <= 4096 // 16
    assert f"at byte {start}: " in result.err
    assert message in result.err
    assert result.err.count("\n") == 1


def test_random_damage_never_invents_an_event(kt):
    whole, generator = journal(ticks(0, 4000)), random.Random(2)
    for _ in range(25):
        data = bytearray(whole)
        at = generator.randrange(len(data))
        data[at : at + generator.randrange(1, 50)] = generator.randbytes(generator.randrange(50))
        result = kt.run("report", "--style", "json", save(kt, data), status=(0, 1, 3))
        events = [json.loads(line) for line in result.out.splitlines()]
        assert all(event["ts"] == 1000 * event["fields"]["n"] for event in events if event.get("event") == "tick")
        assert result.returncode or len(events) == 4000


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: data.replace(b"\n", b"\r\n"), "a terminal has rewritten"),
        (lambda data: data[:12] + b"\2" + data[13:], "has version 2"),
        (lambda data: data[:14], "cut short in its opening"),
        (lambda data: data[: len(OPENING) + 40], "first frame is damaged or cut short"),
    ],
)
def test_a_journal_that_cannot_be_read_says_why(kt, change, message):
    assert message in kt.run("report", save(kt, change(journal(ticks(0, 9)))), status=1).err


def test_two_recordings_in_a_row_are_not_mixed(kt):
    result = kt.run("report", "--count", save(kt, journal(ticks(0, 9)) + journal(ticks(0, 5))), status=3)
    assert (result.out, "another recording follows" in result.err) == ("9\n", True)


@pytest.mark.threaded
def test_a_folder_is_one_trace_with_gaps_only_where_logging_paused(kt):
    folder = kt.folder / "log"
    segment(folder, 7, ticks(0, 3000))
    segment(folder, 8, ticks(3000, 6000), sealed=False, ends=True)
    segment(folder, 9, ticks(6000, 6010), follows=False)
    segment(folder, 9, ticks(6000, 6005), sealed=False)
    segment(folder, 11, ticks(7000, 9000), sealed=False)
    (folder / "notes.txt").write_text("not a segment")
    for _ in range(2):
        events = kt.events(folder, "-j", 3)
        assert numbers(events) == [*range(6010), *range(7000, 9000)]
        assert [event["ts"] // 1000 for event in events if "lost" in event] == [5998, 5999, 6008, 6009]
    assert numbers(kt.events(folder, "--from", "0.002999", "--limit", 2)) == [2999, 3000]
    segment(folder, 11, ticks(7000, 9100), sealed=False)
    assert numbers(kt.events(folder, "--tail", 1)) == [9099]


def test_a_later_boot_has_its_own_ids_and_comes_after(kt):
    folder = kt.folder / "log"
    segment(folder, 1, ticks(500, 600))
    segment(folder, 2, ticks(0, 10, formats=[RARE]), follows=False, offset=10**9, layout=2)
    segment(folder, 3, ticks(10, 20, formats=[RARE]), sealed=False, offset=10**9, layout=2)
    result = kt.run("report", "--style", "json", folder)
    events = [json.loads(line) for line in result.out.splitlines()]
    assert [(event["event"], event["ts"]) for event in events] == [
        ("tick", time) for time in [*range(500_000, 600_000, 1000), *range(10**9, 10**9 + 20_000, 1000)]
    ]
    assert not result.err
    assert kt.lines(folder)[-1].startswith("*-00000002: ")


def test_what_a_power_cut_leaves_after_the_last_flush_is_no_damage(kt):
    folder = kt.folder / "log"
    path = segment(folder, 1, ticks(0, 1), sealed=False)
    frames = contents(ticks(0, 3000, cpus=1), log="boot=1", pages_per_frame=1, ends=False)
    frames[-3:-3] = [(FLUSH, b"now=1\n")]
    pieces = encode([*frames, (FLUSH, b"now=2\n"), (END, b"")])[:-1]
    path.write_bytes(b"".join(pieces[:-4]))
    flushed = numbers(kt.events(folder))
    for torn in [pieces[-4][:-9] + bytes(9), bytes(len(pieces[-4]))]:
        path.write_bytes(b"".join([*pieces[:-4], torn, *pieces[-3:], bytes(5000)]))
        assert numbers(kt.events(folder))[: len(flushed)] == flushed
    path.write_bytes(b"".join([*pieces[:8], bytes(len(pieces[8])), *pieces[9:]]))
    kt.run("report", folder, status=3)


def test_a_ruined_segment_is_skipped(kt):
    folder = kt.folder / "log"
    paths = [segment(folder, n, ticks(10 * n, 10 * n + 10)) for n in range(3)]
    paths[1].write_bytes(b"junk")
    result = kt.run("info", "--json", folder, status=3)
    assert (json.loads(result.out)["events"], json.loads(result.out)["gaps"]) == (20, 2)
    assert paths[1].name in result.err


def test_thousands_of_segments_need_few_descriptors_and_may_go_meanwhile(kt):
    folder = kt.folder / "log"
    paths = [segment(folder, n, ticks(20 * n, 20 * n + 20, cpus=5)) for n in range(2000)]

    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (300, 300))

    assert numbers(kt.events(folder, "--no-cache", preexec_fn=limit)) == list(range(40000))
    command = kt.command("report", "--style", "json", "-j", 1, folder)
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=kt.environment, bufsize=0
    ) as reader:
        first = reader.stdout.readline()
        paths[-2].unlink()
        rest, messages = reader.communicate()
    assert numbers(map(json.loads, (first + rest).splitlines())) == [*range(39960), *range(39980, 40000)]
    assert (reader.returncode, b"removed old segments" in messages) == (0, True)


def test_small_frames_cannot_fill_memory(kt):
    frames = contents(ticks(1, 9))
    frames[-2:-2] = [(HEADER_EVENT, bytes(40 << 20))] * 2
    result = kt.run("report", "--count", "-", input=b"".join(encode(frames)), status=3)
    assert result.out == "8\n" and "pass the limit of 64 MiB" in result.err
