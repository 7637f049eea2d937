"""The raw memory of a persistent buffer, read with --formats."""

import random
import struct

import pytest
from datfile import Event, Trace
from dumpfile import PER_PAGE, persistent_image, save, ticks
from events import FUNCTION, numbers


def old_boot(**layout):
    """Its kernel lay 2 MiB higher than that of the trace whose formats it takes."""
    symbols = "c1000000 T _text\nc1000100 T schedule\nc1000200 t rb_meta_init_text_addr\nc1000300 T _etext\n"
    calls = [Event(5, FUNCTION, (0xC1200104, 0xD0008004))]
    return Trace({0: ticks(0, 600), 2: calls}, symbols=symbols + "d0000000 t module_work\t[demo]\n", **layout)


@pytest.mark.parametrize("layout", [{}, {"order": ">"}, {"word": 4}])
@pytest.mark.parametrize("first_layout", [False, True])
def test_the_image_of_a_persistent_buffer(kt, layout, first_layout):
    trace = old_boot(**layout)
    image = persistent_image(
        trace, 0xC1200200 if first_layout else 0xC1200000, {"demo": 0xD0008000}, first_layout, turn=3
    )
    path, formats = save(kt, image), kt.save(trace)
    assert "--formats" in kt.run("report", path, status=2).err
    assert numbers(kt.events(path, "--formats", formats, "-e", "tick")) == list(range(600))
    result = kt.run("report", path, "--formats", formats, "--style", "kernel", "--cpu", "2")
    assert result.out.endswith(f": schedule <-{'0xd0008004' if first_layout else 'module_work'}\n") and not result.err
    assert kt.info(path, "--formats", formats)["clock"] == ("local" if first_layout else "global")


def test_a_full_persistent_buffer_has_lost_events(kt):
    trace = old_boot()
    first, second, *_ = kt.events(
        save(kt, persistent_image(trace, 0, spare=0)), "--formats", kt.save(trace), "--cpu", 0
    )
    assert (first["lost"], second["fields"]["n"]) == (None, 0)


def test_pages_that_never_reached_memory_are_gaps(kt):
    trace = old_boot()
    image = bytearray(persistent_image(trace, 0xC1200000))
    second = image.index(struct.pack("<Q", 10**9 + 1000 * PER_PAGE))
    struct.pack_into("<Q", image, second, 77)
    events = kt.events(save(kt, image), "--formats", kt.save(trace), "--cpu", "0", status=3)
    assert numbers(events) == [*range(PER_PAGE), *range(2 * PER_PAGE, 600)]
    assert "never written to memory" in events[PER_PAGE]["damage"]


def test_damaged_images_give_an_error_or_gaps(kt):
    rng, trace = random.Random(3), old_boot()
    whole, formats = persistent_image(trace, 0xC1200000, {"demo": 0xD0008000}), kt.save(trace)
    for _ in range(30):
        damaged = bytearray(whole)
        damaged[rng.randrange(4, 180)] ^= 1 << rng.randrange(8)
        kt.run("report", save(kt, damaged), "--formats", formats, status=(0, 1, 3))
    kt.run("report", save(kt, whole[: len(whole) // 2]), "--formats", formats, status=3)
