"""Bad input gives all that survives, and says where the rest went."""

import gzip
import random
import re
import struct

import pytest
from datfile import Event, Format, Trace
from events import TICK, ticks, workload

COUNT = 40000
PER_PAGE = 254
CONTAINERS = [(6, "none"), (7, "none"), (7, "zlib"), (7, "zstd")]


def overwrite(path, offset, data):
    with open(path, "r+b") as file:
        file.seek(offset)
        file.write(data)


def survivors(kt, path, *messages):
    """The numbers of the events that are left, having checked that the index changes nothing."""
    first, second = (kt.run("report", path, "--style", "csv", status=3) for _ in range(2))
    assert (first.out, first.err) == (second.out, second.err)
    assert kt.run("info", path, status=3).err == first.err
    for message in messages:
        assert re.search(f"{path}: .*{message}", first.err), first.err
    return {int(n) for n in re.findall(r",n=(\d+)", first.out)}


def on_cpu(cpu, first, last):
    return {2 * n + cpu for n in range(first, min(last, COUNT // 2))}


@pytest.mark.parametrize(
    ("offset", "data", "first_lost", "message"),
    [
        (8, struct.pack("<Q", 5000), 0, "claims 5000 bytes"),
        (0, bytes(4096), 0, "all zeros"),
        (16 + 16 * 10, struct.pack("<II", 0, 1 << 20), 10, "runs past the end"),
        (16 + 16 * 10, bytes(64), 10, "too short"),
        (16 + 16 * 10, struct.pack("<I", 2), 10, "tick record has 8 bytes but its format needs 12"),
    ],
)
def test_a_damaged_page(kt, offset, data, first_lost, message):
    trace = Trace(ticks(COUNT))
    path = kt.save(trace)
    page = trace.places[1][0] + 3 * 4096
    overwrite(path, page + offset, data)
    place = page + (offset if first_lost else 0)
    lost = set(range(COUNT)) - survivors(kt, path, f"CPU 1, at byte {place}: .*{message}")
    assert lost == on_cpu(1, 3 * PER_PAGE + first_lost, 4 * PER_PAGE)
    assert [(one["cpu"], one["lost"]) for one in kt.events(path, status=3) if "damage" in one] == [(1, None)]
    assert kt.run("report", path, "--cpu", "0").err == ""


def test_a_record_with_no_format_is_still_shown(kt):
    trace = Trace(ticks(4))
    path = kt.save(trace)
    overwrite(path, trace.places[0][0] + 20, struct.pack("<H", 999))
    assert survivors(kt, path, "event id 999 has no format") == {1, 2, 3}
    assert kt.events(path, status=3)[0]["fields"] == {"id": 999, "record": "e70300000100000000000000"}


@pytest.mark.parametrize("compression", ["zlib", "zstd"])
@pytest.mark.parametrize(
    ("offset", "data", "costs_block"),
    [
        (12, b"\xff" * 40, True),
        (8, b"junk", True),
        (4, b"\1\2\3\4", True),
        (0, b"\xff\xff\xff\x7f", False),
        (0, b"\x40\0\0\0", False),
    ],
)
def test_a_damaged_compressed_block_costs_no_other(kt, compression, offset, data, costs_block):
    trace = Trace(ticks(COUNT), version=7, compression=compression)
    path = kt.save(trace)
    first = trace.places[0][0] + 4
    second = first + 8 + struct.unpack_from("<I", path.read_bytes(), first)[0]
    overwrite(path, second + offset, data)
    lost = set(range(COUNT)) - survivors(kt, path, "CPU 0, at byte .*compressed block")
    assert lost == (on_cpu(0, 10 * PER_PAGE, 20 * PER_PAGE) if costs_block else set())


@pytest.mark.parametrize(("version", "compression"), CONTAINERS)
def test_a_file_cut_short(kt, version, compression):
    trace = Trace(ticks(COUNT), version=version, compression=compression)
    path = kt.save(trace)
    whole = path.read_bytes()
    start, size = trace.places[1]
    path.write_bytes(whole[: start + size // 2])
    left = survivors(kt, path, "cut short")
    kept = len(left) - COUNT // 2
    assert left == on_cpu(0, 0, COUNT) | on_cpu(1, 0, kept)
    assert kept > COUNT // 4 - (10 * PER_PAGE if compression == "zstd" else 400)
    assert {one["cpu"] for one in kt.events(path, status=3) if "damage" in one} == {1}
    path.write_bytes(whole[:-3])
    assert survivors(kt, path, "cut short") == set(range(COUNT))


def test_cpu_numbers_are_recovered_from_the_statistics(kt):
    statistics = [(2, f"CPU: {cpu}\nread events: {cpu % 2}\n\0".encode()) for cpu in range(4)]
    trace = Trace(
        {1: [Event(1, TICK, (1,))], 3: [Event(2, TICK, (3,))]}, version=7, compression="zstd", options=statistics
    )
    path = kt.save(trace)
    path.write_bytes(path.read_bytes()[: sum(trace.places[3])])
    assert [(one["cpu"], one["fields"]["n"]) for one in kt.events(path, status=3)] == [(1, 1), (3, 3)]


def test_a_compressed_file_cut_short(kt):
    path = kt.save(Trace(ticks(COUNT)))
    packed = gzip.compress(path.read_bytes())
    path.write_bytes(packed[: len(packed) * 3 // 4])
    assert survivors(kt, path, "compressed data is cut short") > on_cpu(0, 0, COUNT)


def test_damaged_symbols_cost_only_the_names(kt):
    call = Format("call", [("u64 ip", 8, 0)], '"%ps", REC->ip')
    path = kt.save(Trace({0: [Event(0, call, (0x1234,))]}, symbols="1230 T f\n" * 50, version=7, compression="zlib"))
    overwrite(path, path.read_bytes().index(struct.pack("<HHI", 19, 1, 0)) + 26, b"junk")
    result = kt.run("report", path, status=3)
    assert result.out.endswith(" 0x1234\n")
    assert "the kernel's symbols" in result.err


def test_options_have_a_limit(kt):
    result = kt.run("info", Trace(ticks(4), version=7, options=[(999, b"")] * 250001), status=3)
    assert "there are more than 250000 options" in result.err


def test_recovery_is_quick_with_many_buffers(kt):
    """Each buffer is named after the first statistics that no earlier one explains."""
    texts = [text for n in range(8000) for text in (f"Buffer: b{n}", "CPU: 0\nread events: 1")]
    trace = Trace(version=7, options=[(2, text.encode()) for text in texts])
    path = kt.save(trace)
    overwrite(path, trace.link, struct.pack("<Q", 1))
    path.write_bytes(path.read_bytes() + struct.pack("<HHIQx", 3, 0, 0, 1) * 8000)
    assert len(kt.info(path, status=3)["sources"][0]["buffers"]) == 1 + 1024


def test_a_loop_of_options_ends(kt):
    trace = Trace(ticks(4), version=7)
    path = kt.save(trace)
    overwrite(path, trace.link, path.read_bytes()[25:33])
    assert survivors(kt, path, "form a loop") == {0, 1, 2, 3}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "it is empty"),
        (b"hello\n" * 2000, "at byte 0: not a trace"),
        (b"\xfd7zXZ\0", "unpack it first"),
        (b"\x17\x08\x44tracing6\0\0", "header is cut short"),
        (b"\x17\x08\x44tracing9\0\0\x08\0\x10\0\0", "at byte 10: trace.dat version '9'"),
        (b"\x17\x08\x44tracing6\0\0\x08\1\x10\0\0", "at byte 14: the page size, 4097"),
        (b"\x17\x08\x44tracing6\0\0\x08\0\x10\0\0header_page\0" + b"\xff" * 8, "at byte 18: the file ends"),
        (b"\x17\x08\x44tracing7\0\0\x08\0\x10\0\0lz4\0\0" + bytes(8), "compression 'lz4'"),
    ],
)
def test_what_cannot_be_opened(kt, content, message):
    path = kt.folder / "bad"
    path.write_bytes(content)
    error = kt.run("report", path, status=1).err
    assert error.startswith(f"kestrace: {path}: ")
    assert message in error


def test_what_is_no_file(kt):
    assert "missing: cannot open: No such file" in kt.run("report", kt.folder / "missing", status=1).err
    assert "the folder holds no CTF trace" in kt.run("report", kt.folder, status=1).err
    assert "not a trace" in kt.run("report", "/dev/zero", status=1).err


@pytest.mark.parametrize(("version", "compression"), CONTAINERS)
def test_random_damage_never_crashes_and_the_index_agrees(kt, version, compression):
    rng = random.Random(f"{version}{compression}")
    options = [(12, struct.pack("<QIII6Q", 1, 1, 1, 2, 0, 10**10, 5, 9, 1, 1))]
    trace = workload(3, 60, version=version, compression=compression, page_size=512, pages_per_block=2, options=options)
    whole = kt.save(trace).read_bytes()
    for number in range(60):
        data = bytearray(whole[: rng.choice([len(whole), len(whole), rng.randrange(1, len(whole))])])
        for _ in range(rng.choice([1, 3, 30])):
            data[rng.randrange(len(data))] = rng.choice([0, 0xFF, 0x7F, rng.randrange(256)])
        path = kt.folder / f"damaged{number}"
        path.write_bytes(data)
        style = [
            "--style",
            rng.choice(["trace-cmd", "kernel", "json", "csv"]),
            *rng.choice([[], ["--from", "1.00002"]]),
        ]
        first, second = (kt.run("report", path, *style, status=(0, 1, 2, 3)) for _ in range(2))
        assert (first.out, first.returncode) == (second.out, second.returncode)
        assert first.returncode == 0 or first.err
