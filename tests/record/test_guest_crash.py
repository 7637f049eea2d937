"""
Real kernels that panic, against their own text: the recorder, memory dumps and the persistent buffer. The guest runs
guest/crash.sh. KESTRACE_GUEST_KERNEL chooses other kernels to dump.
"""

import os
import re
import shutil
import struct

import pytest
from conftest import BUILD
from guests import run_guest, trace_cmd

pytestmark = pytest.mark.guest

KERNELS = os.environ.get("KESTRACE_GUEST_KERNEL", "6.1 6.12-rt newest-rt").split()
PERSISTENT = " ".join(
    f"reserve_mem={size}:2M:{name} trace_instance={name}^traceoff@{name}"
    for name, size in [("saved", "4M"), ("left", "4M"), ("full", "2M")]
)
AGE = re.compile(r"(?<= age=)\d+(?= index)")
PANICKED = 124


def crashed(folder, kernel, scenario, *options, status):
    shutil.copy(BUILD / "kestrace", folder)
    run_guest(
        folder,
        ["-k", kernel, "-m", "512", "-a", "no_hash_pointers", "-d", "elf", *options],
        "crash.sh",
        [scenario],
        status,
    )
    yield folder
    for dump in ("elf", "kdump", "image"):
        (folder / dump).unlink(missing_ok=True)


@pytest.fixture(scope="module", params=KERNELS)
def panicked(request, tmp_path_factory):
    yield from crashed(tmp_path_factory.mktemp("panic"), request.param, "panic", "-z", "kdump", status=PANICKED)


@pytest.fixture(scope="module", params=[pytest.param("6.12-rt", marks=pytest.mark.slow), "newest-rt"])
def restarted(request, tmp_path_factory):
    """At times KASLR puts the kernel over a buffer, and the kernel's own text is then empty too. So it tries again."""
    for _ in range(4):
        for folder in crashed(
            tmp_path_factory.mktemp("restart"), request.param, "restart", "-r", "-a", PERSISTENT, status=0
        ):
            if survived := all(theirs(folder, f"{name}-after") for name in ("saved", "left", "full")):
                yield folder
        if survived:
            return
    pytest.fail("the kernel kept its persistent buffers in none of four boots")


def events_of(lines):
    return [line for line in lines if not line.startswith(("#", "CPU:"))]


def theirs(folder, name):
    return [AGE.sub("?", line) for line in events_of((folder / f"{name}.txt").read_text().splitlines())]


def ours(kt, *arguments):
    return events_of(kt.lines("--style", "kernel", *arguments))


def check_the_boot_before(folder, name, lines):
    """
    The kernel's table of task names does not outlive a restart. Linux 6.12 does not tell where the modules were, and
    at times empties one CPU's buffer as damaged.
    """
    kept = theirs(folder, f"{name}-after")
    cpus, knows_modules = {line[25:30] for line in kept}, "[kernel]" in (folder / "last_boot_info").read_text()
    expected = [line for line in theirs(folder, name) if knows_modules or line[25:30] in cpus]
    assert len(lines) == len(kept) > 0
    for line, wanted in zip(lines, expected, strict=True):
        assert line[17:] == wanted[17:] or (not knows_modules and "0xffffffffc" in line)
    assert any("v9fs_" in line for line in lines) == knows_modules


def test_an_extraction_is_the_kernels_text(kt, panicked):
    lines = ours(kt, panicked / "extracted.dat")
    assert lines == theirs(panicked, "extracted")
    for wanted in (" page=ffff", "I_DIRTY", "(sched.sched_process_exec)", "v9fs_"):
        assert any(wanted in line for line in lines), wanted
    assert "sched_switch" in trace_cmd(panicked / "extracted.dat")


def test_a_recording_names_arguments_where_the_kernel_saves_them(kt, panicked):
    has_arguments = "vfs_write(file=" in (panicked / "functions.txt").read_text()
    text = kt.run("report", panicked / "graph.dat").out
    assert re.search(r"vfs_write\(file=0x\w+, buf=0x\w+, count=0x3, " if has_arguments else r"vfs_write\(\)", text)


@pytest.mark.parametrize("dump", ["elf", "kdump"])
@pytest.mark.parametrize("buffer", ["main", "snapshot", "events", "functions"])
def test_a_dump_is_the_kernels_text(kt, panicked, dump, buffer):
    lines = ours(kt, panicked / dump, "--buffer", "" if buffer == "main" else buffer)
    assert lines and lines == theirs(panicked, buffer)


def test_a_dump_marks_what_was_overwritten_and_ends_with_the_last_marker(kt, panicked):
    assert kt.events(panicked / "elf", "--buffer", "", "--cpu", "0")[0]["lost"] > 0
    assert kt.lines(panicked / "elf")[-1].endswith("tracing_mark_write: last words")


def test_a_dump_converts_to_a_small_file(kt, panicked, tmp_path):
    kt.run("convert", panicked / "kdump", "-o", tmp_path / "small.dat")
    assert ours(kt, tmp_path / "small.dat") == ours(kt, panicked / "elf")
    assert (tmp_path / "small.dat").stat().st_size < 1 << 20


def test_every_event_before_a_restart_is_extracted(kt, restarted):
    check_the_boot_before(restarted, "saved", ours(kt, restarted / "saved.dat"))
    assert "was full" not in (restarted / "saved.err").read_text()


def test_a_full_persistent_buffer_begins_with_a_gap(kt, restarted):
    gap, first, *_ = kt.events(restarted / "full.dat", "--cpu", "0")
    assert gap["lost"] is None and "number 1 " not in first["fields"]["buf"]
    assert kt.lines(restarted / "full.dat", "-e", "print")[-1].endswith("tracing_mark_write: last words")
    assert len(ours(kt, restarted / "full.dat")) == len(theirs(restarted, "full-after"))
    assert re.search("CPU 0 of full: .* was full", (restarted / "full.err").read_text())


def test_a_dump_and_the_raw_memory_hold_the_boot_before(kt, restarted):
    check_the_boot_before(restarted, "left", lines := ours(kt, restarted / "elf", "--buffer", "left"))
    start, size = (int(one, 16) for one in re.findall(r"0x\w+", (restarted / "place").read_text()))
    (restarted / "image").write_bytes(physical_memory(restarted / "elf", start, size))
    assert ours(kt, restarted / "image", "--formats", restarted / "formats.dat") == lines


def physical_memory(path, start, size):
    with open(path, "rb") as dump:
        header = dump.read(4096)
        table, count = struct.unpack_from("<Q16xH", header, 32)
        for kind, offset, address, length in struct.iter_unpack("<I4xQ8xQQ16x", header[table:][: 56 * count]):
            if kind == 1 and address <= start < address + length:
                return os.pread(dump.fileno(), size, offset + start - address)
    pytest.fail(f"the dump has no memory at {start:#x}")
