"""Crash dumps of a kernel that the tests build. tests/record/test_crash.py has those of real ones."""

import os
import random
import resource
import shutil
import struct

import dumpfile
import pytest
from datfile import LONG, Event, Format, Trace
from dumpfile import FUNCTIONS, KASLR, MODULES, PAGE, PER_PAGE, Kernel, Ring, flatten, save, ticks
from events import FUNCTION, MARKER, SAMPLE, SWITCH

NAMED = Format("named", [("const char * name", LONG, 0)], '"%s", REC->name')
CLOSE = Format("sys_enter_close", [("int __syscall_nr", 4, 1), ("long fd", LONG, 0)], '""', "syscalls")


def varied():
    events = [
        Event(10**9, SWITCH, ("init", 1, 120, 1, "worker", 7, 49)),
        Event(10**9 + 5, SAMPLE, (-3, 4, 5, [1, 2], "tag"), pid=7),
        Event(10**9 + 9, FUNCTION, (MODULES + 4, FUNCTIONS["schedule"] + 8), pid=9),
        Event(10**9 + 11, CLOSE, (3, 4)),
        Event(10**9 + 2 * 10**8, MARKER, (FUNCTIONS["tracing_mark_write"], "last words\n")),
    ]
    return {0: events, 2: ticks(0, 900)}


def kernel_of(cpus, instances=None, page_size=PAGE, **options):
    def rings(buffer):
        return {cpu: one if isinstance(one, Ring) else Ring(one) for cpu, one in buffer.items()}

    others = {name: rings(buffer) for name, buffer in (instances or {}).items()}
    return Kernel(Trace(rings(cpus), others, names={1: "init", 7: "worker"}, page_size=page_size), **options)


@pytest.fixture
def expected(kt):
    """The same events, as a recorder would have saved them."""
    symbols = kernel_of({}).system_map().splitlines()
    symbols = "".join(f"{int(line[:16], 16) + KASLR:x}{line[16:]}\n" for line in symbols)
    symbols += f"{MODULES:x} t module_work\t[demo]\n"
    lines = kt.lines(Trace(varied(), names={1: "init", 7: "worker"}, symbols=symbols), "--style", "kernel")
    assert any(line.endswith("module_work <-schedule") for line in lines)
    return lines


def kernel_text(kt, contents, *options):
    result = kt.run("report", "--style", "kernel", save(kt, contents), *options)
    assert result.err == ""
    return result.out.splitlines()


FORMS = {
    "ELF": Kernel.elf,
    "flattened ELF": lambda kernel: flatten(kernel.elf()),
    "flattened kdump": lambda kernel: flatten(kernel.kdump()),
    "kdump in blocks of 64 KiB": lambda kernel: kernel.kdump(block=16 * PAGE),
    **{f"kdump {packing}": lambda kernel, packing=packing: kernel.kdump(packing) for packing in dumpfile.PACKERS},
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_dump(kt, expected, form):
    assert kernel_text(kt, FORMS[form](kernel_of(varied()))) == expected


@pytest.mark.parametrize("kallsyms", ["base", "below", "absolute"])
def test_every_form_of_kallsyms(kt, expected, kallsyms):
    assert kernel_text(kt, kernel_of(varied(), kallsyms=kallsyms).elf()) == expected


def test_large_sub_buffers(kt, expected):
    assert kernel_text(kt, kernel_of(varied(), page_size=4 * PAGE).kdump()) == expected


def test_a_hypervisors_dump_with_no_note(kt, expected):
    kernel = kernel_of(varied())
    assert "no VMCOREINFO" in kt.run("report", save(kt, kernel.elf(b"QEMU")), status=1).err
    kernel.on_heap(b"OSRELEASE=of another boot\nPAGESIZE=4096\n\0", PAGE)
    kernel.on_heap(kernel.vmcoreinfo(), PAGE)
    assert kernel_text(kt, kernel.elf(b"QEMU")) == expected


def test_the_core_of_a_process_is_refused(kt):
    start = bytearray(kernel_of({}).elf(b"CORE"))
    struct.pack_into("<H", start, 56, 1)
    assert "core file of a process" in kt.run("report", save(kt, start), status=1).err


def test_instances_and_the_snapshot_are_buffers(kt):
    kernel = kernel_of({0: ticks(2, 3)}, {"snapshot": {1: ticks(0, 1)}, "wifi": {0: ticks(1, 2)}, "idle": {}})
    path = save(kt, kernel.elf())
    assert [(one["buffer"], one["cpu"]) for one in kt.events(path)] == [("snapshot", 1), ("wifi", 0), ("", 0)]
    (source,) = kt.info(path)["sources"]
    assert (source["format"], source["kernel"], source["host"]) == ("vmcore", "7.3.0", "crashed")


def test_an_empty_dump_says_so(kt):
    assert "buffers are empty" in kt.run("report", save(kt, kernel_of({}).elf())).err


def story(kt, kernel, status=0, form=Kernel.elf):
    """The numbers of the events as ranges, between the gaps."""
    parts = []
    for event in kt.events(save(kt, form(kernel)), status=status):
        if "fields" not in event:
            parts.append("damage" if "damage" in event else f"lost {event['lost']}")
        elif parts and isinstance(parts[-1], range) and parts[-1].stop == event["fields"]["n"]:
            parts[-1] = range(parts[-1].start, parts[-1].stop + 1)
        else:
            parts.append(range(event["fields"]["n"], event["fields"]["n"] + 1))
    return parts


@pytest.mark.parametrize(
    ("ring", "parts"),
    [
        (Ring(ticks(0, 600), counters={"overrun": 70}), ["lost 70", range(600)]),
        (Ring(ticks(0, 600), consumed=10), [range(10, 600)]),
        (Ring(ticks(0, 600), consumed=PER_PAGE), [range(PER_PAGE, 600)]),
        (Ring(ticks(0, 20), consumed=5), [range(5, 20)]),
        (
            Ring(ticks(0, 600), consumed=0, counters={"overrun": 70, "last_overrun": 30, "lost_events": 30}),
            ["lost 30", range(PER_PAGE), "lost 40", range(PER_PAGE, 600)],
        ),
    ],
)
def test_losses_and_events_that_were_read(kt, ring, parts):
    kernel = kernel_of({0: ring})
    assert story(kt, kernel) == parts
    events = kt.events(save(kt, kernel.elf()))
    assert all(one["ts"] == 10**9 + 1000 * one["fields"]["n"] for one in events if "fields" in one)
    assert all(one["ts"] == events[at + 1]["ts"] for at, one in enumerate(events) if "lost" in one)


def test_dropped_events_are_counted(kt):
    ring = Ring(ticks(0, 1), counters={"dropped_events": 5, "commit_overrun": 2})
    assert kt.info(save(kt, kernel_of({0: ring}).elf()))["dropped"] == 7


@pytest.mark.parametrize(("count", "uncommitted"), [(300, 2), (PER_PAGE + 1, 3), (1, 1)])
def test_events_that_were_being_written_are_doubtful(kt, tmp_path, count, uncommitted):
    path = save(kt, kernel_of({0: Ring(ticks(0, count), uncommitted=uncommitted)}).elf())
    assert "CPU 0 stopped while it was writing an event" in kt.run("convert", path, "-o", tmp_path / "a.dat").err
    for events in (kt.events(path), kt.events(tmp_path / "a.dat")):
        assert [one["buffer"] for one in events] == [""] * (count - uncommitted) + ["doubtful"] * uncommitted
        assert [(one["ts"], one["fields"]["n"]) for one in events] == [(e.time, *e.values) for e in ticks(0, count)]


SECOND_PAGE_MISSING = [range(PER_PAGE), "damage", range(2 * PER_PAGE, 900)]


@pytest.mark.parametrize("form", [Kernel.elf, Kernel.kdump])
def test_a_page_that_was_filtered_out_is_a_gap(kt, form):
    kernel = kernel_of({0: ticks(0, 900)})
    kernel.leave_out(kernel.pages["", 0][2])
    assert story(kt, kernel, 3, form) == SECOND_PAGE_MISSING
    assert "left out of the dump" in kt.run("report", save(kt, form(kernel)), status=3).err


@pytest.mark.parametrize(
    ("spoil", "parts"),
    [
        (lambda kernel, pages, nodes: kernel.write(pages[2], bytes(PAGE)), SECOND_PAGE_MISSING),
        (lambda kernel, pages, nodes: kernel.write(pages[4], bytes(PAGE)), [range(3 * PER_PAGE), "damage"]),
        (lambda kernel, pages, nodes: kernel.write(pages[2] + 8, b"\x10\0"), SECOND_PAGE_MISSING),
        (lambda kernel, pages, nodes: kernel.set("buffer_page", nodes[2], page=0xDEAD000), SECOND_PAGE_MISSING),
        (lambda kernel, pages, nodes: kernel.write(nodes[2], bytes(16)), SECOND_PAGE_MISSING),
        (lambda kernel, pages, nodes: kernel.set("list_head", nodes[2], next=nodes[1]), [range(900)]),
        (lambda kernel, pages, nodes: kernel.set("list_head", nodes[2], prev=nodes[2]), [range(900)]),
        (lambda kernel, pages, nodes: kernel.set("ring_buffer_per_cpu", kernel.cpus["", 0], cpu=5), ["damage"]),
        (
            lambda kernel, pages, nodes: kernel.set("ring_buffer_per_cpu", kernel.cpus["", 0], nr_pages=2**60),
            [range(900)],
        ),
    ],
)
def test_a_corrupt_ring_gives_what_is_sound(kt, spoil, parts):
    kernel = kernel_of({0: ticks(0, 900)})
    spoil(kernel, kernel.pages["", 0], kernel.descriptors["", 0])
    assert story(kt, kernel, 3 if "damage" in parts else 0) == parts


def test_a_conversion_holds_nothing_else_of_the_memory(kt, tmp_path):
    places = kernel_of({})
    strings = [Event(time, NAMED, (address,)) for time, address in enumerate([places.constant, places.secret])]
    path = save(kt, kernel_of({**varied(), 1: strings}).elf())
    kt.run("convert", path, "--compression", "none", "-o", tmp_path / "small.dat")
    lines = kt.lines(path, "--style", "kernel")
    assert [line.split(": ")[-1] for line in lines[:2]] == ["a constant", f"?@{places.secret:x}"]
    assert kt.lines(tmp_path / "small.dat", "--style", "kernel") == lines
    contents = (tmp_path / "small.dat").read_bytes()
    assert not [word for word in (b"secret", b"savedcmd", b"trace_array", b"Linux version") if word in contents]


def test_a_persistent_instance_of_the_boot_before(kt):
    old = [Event(5, FUNCTION, (FUNCTIONS["schedule"] - 0x100000, 0))]
    path = save(kt, kernel_of({0: ticks(0, 1)}, {"boot_map": {0: old}}, text_deltas={"boot_map": 0x100000}).elf())
    first, second = kt.lines(path, "--style", "kernel")
    assert first.endswith(": schedule") and "<...>-1" in first and "init-1" in second


@pytest.mark.parametrize(
    ("lacks", "message"),
    [
        ({"has_btf": False}, "no BTF; --vmlinux"),
        ({"kallsyms": None}, "before Linux 6.0; --vmlinux"),
        ({"has_variables": False}, "CONFIG_KALLSYMS_ALL is off; --vmlinux"),
        ({"kallsyms": None, "has_btf": False}, "--vmlinux"),
    ],
)
def test_vmlinux_gives_what_a_dump_lacks(kt, tmp_path, expected, lacks, message):
    kernel = kernel_of(varied(), **lacks)
    assert message in kt.run("report", save(kt, kernel.elf()), status=1).err
    (tmp_path / "btf").write_bytes(dumpfile.kernel_btf())
    (tmp_path / "System.map").write_text(kernel.system_map())
    assert (
        kernel_text(kt, kernel.elf(), "--vmlinux", tmp_path / "btf", "--kallsyms", tmp_path / "System.map") == expected
    )
    if not shutil.which("cc"):
        pytest.skip("there is no C compiler to make a vmlinux")
    assert kernel_text(kt, kernel.elf(), "--vmlinux", kernel.write_vmlinux(tmp_path)) == expected


def test_another_kernels_vmlinux_is_refused(kt, tmp_path):
    kernel = kernel_of(varied(), kallsyms=None)
    (tmp_path / "System.map").write_text(
        f"{dumpfile.LINKED_AT:x} T _stext\n{dumpfile.LINKED_AT + 8:x} D linux_banner\n"
    )
    path = save(kt, kernel.elf())
    assert (
        "not of the kernel in the dump" in kt.run("report", path, "--kallsyms", tmp_path / "System.map", status=1).err
    )
    assert "not vmlinuz" in kt.run("report", path, "--vmlinux", tmp_path / "System.map", status=1).err
    if not shutil.which("cc"):
        pytest.skip("there is no C compiler to make a vmlinux")
    kernel.info["BUILD-ID"] = "99" * 20
    message = kt.run("report", save(kt, kernel.elf()), "--vmlinux", kernel.write_vmlinux(tmp_path), status=1).err
    assert "its build id is 0123abcd" in message


def test_a_large_dump_is_not_read(kt):
    kernel, size = kernel_of(varied()), 8 << 30
    small, large = save(kt, kernel.elf()), save(kt, kernel.elf(more_segments=[(1 << 32, size)]))
    os.truncate(large, large.stat().st_size + size)
    report = "report", "--no-cache", "-j", 1
    assert kt.bytes_read(*report, large) < kt.bytes_read(*report, small) + 2**20
    large.unlink()


@pytest.mark.parametrize("form", ["ELF", "kdump lzo", "flattened kdump"])
def test_damaged_dumps_give_an_error_or_gaps(kt, form):
    rng, kernel = random.Random(form), kernel_of({0: ticks(0, 600)})
    whole = FORMS[form](kernel)
    places = [at for at in range(len(whole) - 1) if whole[at + 1] and whole[at] != 0xEE]

    def limit_time():
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))

    for round_number in range(40):
        damaged = bytearray(whole)
        for _ in range(rng.choice([1, 5, 30])):
            damaged[rng.choice(places[: rng.choice([200, len(places)])]) + rng.randrange(2)] ^= 1 << rng.randrange(8)
        path = save(kt, damaged if round_number % 4 else whole[: rng.randrange(20, len(whole))])
        result = kt.run("report", "--style", "json", path, status=(0, 1, 3), preexec_fn=limit_time)
        assert result.returncode == 0 or path.name in result.err
        if not round_number % 4 and not result.returncode:
            assert result.out.count("\n") == 600
