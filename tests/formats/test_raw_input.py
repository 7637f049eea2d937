"""Copies of tracefs, SchedViz's layout and bare pages read as the trace.dat with the same pages does."""

import gzip
import random
import re
import struct
import tarfile

import pytest
import zstandard
from datfile import Event, Loss, Trace
from events import TICK, workload
from specimens import as_tar, files_of, save

LAYOUTS = [{"order": order, "word": word} for order in "<>" for word in (8, 4)]


@pytest.mark.threaded
@pytest.mark.parametrize("layout", [*LAYOUTS, {"page_size": 16384}], ids=str)
def test_a_copy_reads_as_its_trace(kt, layout):
    trace = workload(1, 3000, **layout)
    expected = kt.lines("--style", "kernel", trace)
    assert kt.lines("--style", "kernel", save(kt.folder / "copy", files_of(trace))) == expected
    assert kt.lines("--style", "kernel", as_tar(kt.folder / "copy.tar", files_of(trace))) == expected


@pytest.mark.parametrize("form", [tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_archives_with_long_paths(kt, form):
    trace = workload(2, 500)
    archive = as_tar(kt.folder / "copy.tar", files_of(trace), "x" * 90 + "/sys/kernel/tracing/", form)
    assert kt.events("-", input=gzip.compress(archive.read_bytes())) == kt.events(trace)


def test_schedviz_layout_in_a_wrapping_folder(kt):
    trace = Trace({0: [Event(5, TICK, (1,))], 3: [Event(7, TICK, (2,))]})
    save(kt.folder / "outer/inner", files_of(trace, schedviz=True))
    assert kt.events(kt.folder / "outer") == kt.events(trace)


def test_instances_clocks_statistics_and_the_release(kt):
    trace = Trace({0: [Event(5, TICK, (1,))]}, {"side": {1: [Loss(4), Event(7, TICK, (2,))]}}, clock="counter")
    files = files_of(trace) | {
        "instances/side/per_cpu/cpu1/stats": b"entries: 1\r\ndropped events: 9\r\n",
        "version": b"Linux version 6.1.0-x (gcc) #1\n",
    }
    copy = save(kt.folder / "copy", files)
    assert kt.events(copy) == kt.events(trace)
    result = kt.run("info", copy)
    assert "6.1.0-x" in result.out and "counter" in result.out
    assert "CPU 1 of buffer side: the kernel dropped 9 events" in result.err


def test_texts_with_crlf_and_compressed_pages(kt):
    trace = workload(3, 500)
    files = {
        name: zstandard.compress(data) if "raw" in name else b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n")
        for name, data in files_of(trace).items()
    }
    assert kt.lines(save(kt.folder / "copy", files)) == kt.lines(trace)


def test_a_changed_copy_is_not_answered_from_the_index(kt):
    trace = Trace({0: [Event(5, TICK, (1,))]})
    copy = save(kt.folder / "copy", files_of(trace))
    assert kt.info(copy)["last_ns"] == 5
    (copy / "per_cpu/cpu0/trace_pipe_raw").write_bytes(trace.pages([Event(6, TICK, (1,))]))
    assert kt.info(copy)["last_ns"] == 6


def test_more_cpus_than_descriptors(kt):
    trace = Trace({cpu: [Event(1 + cpu, TICK, (cpu,))] for cpu in range(1100)})
    copy = save(kt.folder / "copy", files_of(trace))
    kt.program, kestrace = "sh", kt.program
    out = kt.run("-c", 'ulimit -n 512; exec "$0" report --count "$1"', kestrace, copy).out
    assert out == "1100\n"


def test_buffers_have_a_limit(kt):
    files = files_of(Trace({0: [Event(5, TICK, (1,))]})) | {f"instances/{n}/trace_clock": b"" for n in range(4096)}
    assert "more than 4096 buffers" in kt.run("info", as_tar(kt.folder / "copy.tar", files), status=1).err


def test_an_archive_that_is_cut_short(kt):
    trace = Trace({0: [Event(time, TICK, (time,)) for time in range(1, 2000)]})
    data = as_tar(kt.folder / "copy.tar", files_of(trace)).read_bytes()
    (kt.folder / "cut").write_bytes(data[: data.index(trace.pages(trace.cpus[0])) + 10000])
    result = kt.run("report", "--count", kt.folder / "cut", status=3)
    assert 500 < int(result.out) < 700
    assert re.search(r"cut: CPU 0, at byte \d+: the pages are cut short", result.err)


def test_what_is_no_copy(kt):
    assert "not a trace" in kt.run("report", as_tar(kt.folder / "other.tar", {"a": b"b"}), status=1).err
    files = files_of(Trace({0: [Event(5, TICK, (1,))]}))
    twice = {f"{top}/{name}": data for top in "ab" for name, data in files.items()}
    assert "more than one copy" in kt.run("report", as_tar(kt.folder / "two.tar", twice), status=1).err


@pytest.mark.parametrize("layout", [*LAYOUTS, {"page_size": 16384}], ids=str)
def test_bare_pages_with_each_kind_of_formats(kt, layout):
    trace = Trace({2: [Loss(3), *(Event(9 + 50 * n, TICK, (n,)) for n in range(3000))]}, **layout)
    files, expected = files_of(trace), kt.events(trace)
    pages = save(kt.folder / "pages", {"cpu2.raw": files["per_cpu/cpu2/trace_pipe_raw"], "cpu5.raw": b""})
    copy = save(kt.folder / "copy", files)
    for formats in (kt.save(trace), copy, copy / "events", as_tar(kt.folder / "copy.tar", files)):
        events = kt.events(pages / "cpu2.raw", "--formats", formats)
        assert events == expected or formats.name == "events" and len(events) == len(expected)
    assert kt.events(pages, "--formats", copy) == expected
    lone = kt.events(pages / "cpu2.raw", "--formats", copy / "events/test/tick/format")
    assert lone == [{**one, "comm": None} if "comm" in one else one for one in expected]


@pytest.mark.parametrize("time", [0x0178, 0x9C78, 0x8B1F])
def test_pages_whose_time_looks_like_compression(kt, time):
    trace = Trace({0: [Event(time + n, TICK, (n,)) for n in range(9)]})
    pages = files_of(trace)["per_cpu/cpu0/trace_pipe_raw"]
    assert kt.events("-", "--formats", trace, input=pages) == kt.events(trace)


def test_formats_that_are_missing_or_wrong(kt):
    trace = Trace({0: [Event(time, TICK, (time,)) for time in range(1, 9)]})
    files = files_of(trace)
    folder = save(kt.folder / "in", {"raw": files["per_cpu/cpu0/trace_pipe_raw"], "other": b"name: x\nID: 77\n"})
    assert "--formats" in kt.run("report", folder / "raw", status=2).err
    assert "--formats: " in kt.run("report", folder / "raw", "--formats", folder / "raw", status=1).err
    assert "id 1 has no format" in kt.run("info", folder / "raw", "--formats", folder / "other", status=3).err
    assert kt.info(folder / "raw", "--formats", trace)["by_event"] == {"tick": 8}


def test_damaged_archives_never_crash(kt):
    data = as_tar(kt.folder / "copy.tar", files_of(workload(4, 200)), "y" * 120 + "/", tarfile.PAX_FORMAT).read_bytes()
    rng = random.Random(4)
    for _ in range(40):
        changed = bytearray(data[: rng.randrange(600, len(data))] if rng.random() < 0.3 else data)
        for _ in range(8):
            at = rng.randrange(512, len(changed) - 8)
            changed[at : at + 4] = struct.pack("I", rng.getrandbits(32))
        result = kt.run("report", "-", input=bytes(changed), status=(0, 1, 3))
        assert result.returncode == 0 or "standard input: " in result.err


def test_real_copies(kt, corpus):
    folder = corpus / "lab/x86-6.12-raw"
    text = zstandard.ZstdDecompressor().stream_reader((folder / "kernel.txt.zst").open("rb")).read().decode()
    ours = kt.lines("--style", "kernel", folder / "tracefs.tar.zst")

    def events(lines):
        return [re.sub(r"page=\S+", "", line) for line in lines if not re.match(r"#|CPU:", line)]

    assert events(ours) == events(text.splitlines())
    schedviz = kt.info(corpus / "public/raw/schedviz-sched-capture.tar.zst")
    assert (schedviz["events"], schedviz["by_event"]["sched_switch"]) == (28922, 15056)
    formats = corpus / "public/formats/perfetto-synthetic.tar.zst"
    page = corpus / "public/raw/perfetto-page-six_sched_switch.bin.zst"
    assert kt.info(page, "--formats", formats)["by_event"] == {"sched_switch": 6}
