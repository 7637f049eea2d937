import random
import re
import shutil
import subprocess

import pytest
from datfile import Discarded, Event, Loss, Stamp, Trace
from events import MARKER, SAMPLE, TICK, workload


def rows(text):
    """The first byte, last byte and meaning of each row that has a range."""
    found = re.findall(r"^ *(\d+)(?:-(\d+))? +(?:[0-9a-f]{2} )*(?:\.\.\.)? +(.*)$", text, re.MULTILINE)
    return [(int(first), int(last or first), meaning) for first, last, meaning in found]


def varied(**layout):
    records = [
        Loss(12),
        Event(1000, SAMPLE, (-3, 7, 1 << 40, [1, 2], "a\x1bb")),
        Discarded(1100),
        Event(1 << 30, MARKER, (0, "x" * 200)),
        Stamp(900),
        Event(950, TICK, (5,)),
    ]
    return Trace({0: records}, **layout)


def test_the_worked_example(kt, root):
    text = kt.run("pages", root / "samples/page-start.hex", "--formats", root / "samples/mm_page_free.format").out
    meanings = {first: meaning for first, _, meaning in rows(text)}
    assert meanings[0].startswith("page time 204558033215253")
    assert meanings[8] == "commit: 4068 bytes of data"
    assert all(words in text for words in ("bit 31 is set", "bit 30 is set", "sign-extended", "The dump ends here"))
    assert "a 24-byte mm_page_free" in meanings[16] and "199 ns later" in meanings[44]
    assert [meanings[at] for at in (24, 28, 36, 40)] == [
        "common_pid = 27498",
        "pfn = 2270006",
        "order = 0",
        "4 bytes of padding",
    ]
    assert text in (root / "docs/ring-buffer.md").read_text()


@pytest.mark.parametrize("layout", [{"order": order, "word": word} for order in "<>" for word in (8, 4)], ids=str)
def test_every_byte_is_explained_once(kt, layout):
    text = kt.run("pages", varied(version=7, compression="zstd", **layout)).out
    assert [at for first, last, _ in rows(text) for at in range(first, last + 1)] == list(range(4096))
    for words in (
        "level = -3",
        "big = 1099511627776 (0x10000000000)",
        "pair = {0x1, 0x2}",
        'tag = "a\\x1bb"',
        "a discarded event, or filler (type_len 29), 100 ns later",
        "time extend",
        "time stamp",
        "time 950 (0.000000950 s)",
        "its length, with this word",
        "12 events were lost",
    ):
        assert words in text


@pytest.mark.parametrize(
    "tool",
    [
        "xxd",
        "xxd -g1 -u",
        "xxd -g4 -c32",
        "xxd -e",
        "xxd -p",
        "xxd -i",
        "od",
        "od -b",
        "od -x",
        "od -Ax -tx1z",
        "od -Ad -tx4",
        "od -v -An -tx1",
        "od -tx8",
        "hexdump",
        "hexdump -C",
    ],
)
def test_dumps_explain_as_the_bytes_do(kt, tool):
    if not shutil.which(tool.split()[0]):
        pytest.skip(f"{tool} is not installed")
    trace = varied()
    saved = kt.save(trace)
    page = trace.pages(trace.cpus[0])
    dump = subprocess.run(tool.split(), input=page, capture_output=True, check=True).stdout
    expected = kt.run("pages", "-", "--formats", saved, input=page).out
    assert "12 events were lost" in expected
    mailed = b"Here is the page:\r\n\r\n> " + dump.replace(b"\n", b"\r\n> ") + b"\r\nThanks\r\n"
    pasted = b"\x1b[1;32m" + dump.replace(b" ", b"\x1b[0m\xc2\xa0")
    for text in (dump, mailed, pasted, dump.decode().encode("utf-16")):
        assert kt.run("pages", "-", "--formats", saved, input=text).out == expected


def test_a_dump_may_end_anywhere(kt):
    trace = varied()
    saved, page = kt.save(trace), trace.pages(trace.cpus[0])
    for size in random.Random(1).sample(range(16, 320), 40):
        text = kt.run("pages", "-", "--formats", saved, input=page[:size].hex(" ").encode()).out
        assert f"The dump ends here, after {size} bytes" in text


def test_without_formats(kt, root):
    text = kt.run("pages", root / "samples/page-start.hex").out
    assert "there is no format for id 446" in text and "common_pid = 27498" in text and "16 bytes of fields" in text


def test_choosing_the_page(kt):
    trace = kt.save(workload(5, 3000))
    everything = kt.run("pages", trace, "--cpu", "1", "--all").out
    times = [int(time) for time in re.findall(r"page time (\d+)", everything)]
    assert everything.count(": a ") >= int(kt.lines(trace, "--cpu", "1", "--count")[0]) > 0
    third = kt.run("pages", trace, "--cpu", "1", "--page", "2").out
    assert third in everything and third.startswith("Page 2 of CPU 1,")
    assert kt.run("pages", trace, "--cpu", "1", "--at", f"{times[3] - 1}ns").out == third
    assert f"has {len(times)} readable pages" in kt.run("pages", trace, "--cpu", "1", "--page", "999", status=2).err
    assert "no pages of such a CPU" in kt.run("pages", trace, "--cpu", "99", status=2).err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"hello there\n", "no line of it is bytes in hex"),
        (b"00 11\nnonsense\n22 33\n", "line 2: it lies within the dump"),
        (b"00000000: 0011 2233\n00000010: 4455\n", "line 2: the offset 00000010 does not follow"),
        (b"0000000 001 " + b"1" * 27, "is not a whole number of bytes"),
        (b"00 123\n", "line 1: '123' is not a whole number of bytes"),
        (b"77 " * 40, "does not start as a ring-buffer page"),
    ],
)
def test_bad_dumps(kt, text, message):
    assert message in kt.run("pages", "-", input=text, status=1).err


def test_damaged_pages_are_shown_and_never_crash(kt):
    trace, rng = varied(), random.Random(2)
    trace.metadata()
    page = trace.pages(trace.cpus[0])
    statuses = set()
    for _ in range(50):
        changed = bytearray(page)
        changed[rng.randrange(8, 90)] = rng.randrange(256)
        result = kt.run("pages", Trace({0: bytes(changed)}, formats=trace.known_formats()), status=(0, 3))
        assert ("damaged" in result.out) == (result.returncode == 3)
        statuses.add(result.returncode)
    assert statuses == {0, 3}
