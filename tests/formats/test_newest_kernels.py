"""System calls' strings, constants that print formats name, event probes, and the flags of real-time kernels."""

import pytest
from btffile import Btf
from datfile import COMMON, LONG, Event, Format, Trace
from events import TICK

NUMBER = ("int __syscall_nr", 4, 1)
OPEN_FLAGS = {1: "WRONLY", 2: "RDWR", 0x40: "CREAT", 0x200: "TRUNC", 0x10000: "DIRECTORY", 0x80000: "CLOEXEC"}


def system_call(name, arguments, pointed, declared):
    fields = [(f"long {one}", LONG, 0) for one in arguments.split()]
    data = [(f"__data_loc char[] __{one}_val", 4, 0) for one in pointed.split()]
    return Format(f"sys_enter_{name}", [NUMBER, *fields, *data], declared, "syscalls")


CLOSE = system_call("close", "fd", "", '"fd: 0x%08lx", REC->fd')
RENAME = system_call("rename", "old new", "old new", '"%s %s", __get_str(__old_val), __get_str(__new_val)')
WRITE = system_call("write", "fd buf count", "buf", '"(%s)", __print_dynamic_array(__buf_val, 1)')
OPENAT = system_call(
    "openat",
    "dfd filename flags mode",
    "filename",
    '"%s %s", __get_str(__filename_val), REC->flags ? __print_flags(REC->flags, "|", '
    + ", ".join(f'{{ {value:#x}, "O_{name}" }}' for value, name in OPEN_FLAGS.items())
    + ') : "O_RDONLY"',
)


def release(number):
    return (5, f"Linux host {number} x86_64\0".encode())


def constants(text):
    return (9, b"test\0kestrace constants 1\0" + text.encode())


def one(event_format, *values, **settings):
    return Trace({0: [Event(0, event_format, values)]}, **settings)


@pytest.mark.parametrize(
    ("event_format", "values", "text"),
    [
        (RENAME, (9, 10, "a", ""), 'rename(old: 9 "a", new: 0xa "")'),
        (RENAME, (1, 2, b"", "b"), 'rename(old: 1 "", new: 2 "b")'),
        (WRITE, (1, 16, 6, b"ab\0cd\n"), 'write(fd: 1, buf: 0x10 (61:62:00:63:64:0a) "ab.cd.", count: 6)'),
        (WRITE, (1, 16, 99, b"a\xff"), 'write(fd: 1, buf: 0x10 (61:ff, ...) "a."..., count: 0x63)'),
        (WRITE, (1, 16, 2, b"\0\1"), "write(fd: 1, buf: 0x10 (00:01), count: 2)"),
        (OPENAT, (2**32 - 100, 16, 0, 0, "f"), 'openat(dfd: 4294967196, filename: 16 "f", flags: O_RDONLY)'),
        (OPENAT, (3, 16, 0x80000, 0, "f"), 'openat(dfd: 3, filename: 16 "f", flags: O_RDONLY|O_CLOEXEC)'),
        (OPENAT, (3, 1, 0x41, 0o666, "f"), 'openat(dfd: 3, filename: 1 "f", flags: O_WRONLY|O_CREAT, mode: 0666)'),
        (OPENAT, (3, 1, 0x410002, 6, "d"), 'openat(dfd: 3, filename: 1 "d", flags: O_TMPFILE|O_RDWR, mode: 0006)'),
        (OPENAT, (3, 1, 0x200001, 6, "d"), 'openat(dfd: 3, filename: 1 "d", flags: O_WRONLY|0x200000)'),
    ],
)
def test_system_calls_have_their_strings(kt, event_format, values, text):
    assert kt.text(one(event_format, 0, *values)) == f"sys_{text}"


def test_strings_can_be_searched_and_buffers_are_whole(kt):
    trace = Trace({0: [Event(0, OPENAT, (0, 3, 1, 0, 0, "/etc/hosts")), Event(1, WRITE, (0, 1, 1, 3, b"a\0b"))]})
    assert [event["event"] for event in kt.events(trace, "--grep", "etc/hosts")] == ["sys_enter_openat"]
    assert kt.events(trace)[1]["fields"]["__buf_val"] == "610062"


@pytest.mark.parametrize(
    ("settings", "text"),
    [
        ({}, "ff"),
        ({"options": [release("6.17.2")]}, "ff"),
        ({"options": [release("6.18.0-rc1")]}, "0xff"),
        ({"formats": [OPENAT]}, "0xff"),
    ],
)
def test_which_kernels_print_0x(kt, settings, text):
    assert kt.text(one(CLOSE, 0, 255, **settings)) == f"sys_close(fd: {text})"


def printing(declared):
    return Format("event", [("unsigned long value", LONG, 0)], declared)


FLAGS = printing('"%s", __print_flags(REC->value, "|", {I_SYNC, "I_SYNC"}, {I_HIGH, "HIGH"}, {CLASH, "CLASH"})')
IN_JIFFIES = printing('"%u %u", jiffies_to_msecs(REC->value), jiffies_to_usecs(REC->value)')
PAGE = printing('"%p %lu", (struct page *)vmemmap_base + REC->value, sizeof(struct page)')


def writeback(hz):
    return Format(
        "single", [("long dirtied_when", LONG, 0)], f'"%lu", (jiffies - REC->dirtied_when) / {hz}', "writeback"
    )


def kernel_btf():
    btf = Btf()
    btf.enum("state", {"I_SYNC": 16, "CLASH": 1})
    btf.enum("wide", {"I_HIGH": 2**40, "CLASH": 2}, size=8)
    btf.structure("page", 64)
    return {"btf": bytes(btf), "version": 7}


@pytest.mark.parametrize(
    ("event_format", "value", "settings", "text"),
    [
        (FLAGS, 2**40 + 19, kernel_btf(), "I_SYNC|HIGH|0x3"),
        (FLAGS, 16, {"options": [constants("I_SYNC=0x10\n")]}, "I_SYNC"),
        (FLAGS, 16, {}, "0x10"),
        (IN_JIFFIES, 3, {"formats": [writeback(250)]}, "12 12000"),
        (IN_JIFFIES, 1, {"options": [constants("HZ=300\n")]}, "4 3334"),
        (IN_JIFFIES, 1, {"options": [constants("HZ=0\n")]}, "? ?"),
        (IN_JIFFIES, 1, {}, "? ?"),
        (PAGE, 2, {"options": [constants("vmemmap_base=0x1000\nsizeof(struct page)=80")]}, f"{0x10A0:016x} 80"),
        (PAGE, 2, {"options": [constants("vmemmap_base=0x1000")], **kernel_btf()}, f"{0x1080:016x} 64"),
        (PAGE, 2, kernel_btf(), "? 64"),
        (printing('"%d", REC->ent.pid'), 0, {}, "1"),
    ],
)
@pytest.mark.parametrize("selection", [None, [], ["-e", "event"]])
def test_constants_are_found_and_kept(kt, tmp_path, event_format, value, settings, text, selection):
    path = kt.save(one(event_format, value, **settings))
    if selection is not None:
        kt.run("convert", path, *selection, "-o", path := tmp_path / "cut.dat")
    assert kt.text(path) == f"event: {text}"


def test_joined_boots_do_not_share_a_constant(kt, tmp_path):
    paths = [
        kt.save(one(PAGE, 0, options=[constants(f"vmemmap_base={base}\nsizeof(struct page)=64")])) for base in (1, 2)
    ]
    kt.run("convert", *paths, "-o", tmp_path / "both.dat")
    assert [line.split(": ")[-1] for line in kt.lines(tmp_path / "both.dat", "--style", "kernel")] == ["? 64"] * 2


@pytest.mark.parametrize(
    ("name", "system", "settings", "attached"),
    [
        ("exec", "mine", {"options": [constants("mine/exec=sched.sched_process_exec")]}, "sched.sched_process_exec"),
        ("tick", "eprobes", {"formats": [TICK]}, "test.tick"),
        ("exec", "eprobes", {"formats": [TICK]}, "?"),
    ],
)
def test_an_event_probe_names_its_event(kt, tmp_path, name, system, settings, attached):
    probe = Format(name, [("__data_loc char[] file", 4, 0)], '" file=\\"%s\\"", __get_str(file)', system)
    path = kt.save(one(probe, "/bin/ls", **settings))
    kt.run("convert", path, "--cpu", "0", "-o", tmp_path / "cut.dat")
    assert kt.text(path) == kt.text(tmp_path / "cut.dat") == f'{name}: ({attached}) file="/bin/ls"'


LAZY_COUNT = ("unsigned char common_preempt_lazy_count", 1, 0)
MIGRATE_COUNT = ("unsigned char common_migrate_disable", 1, 0)


@pytest.mark.parametrize(
    ("extra", "options", "texts"),
    [
        ([MIGRATE_COUNT, LAZY_COUNT], [], {0x24: ".N...22", 0x80: "..L..22", 0xAD: "dNLh.22"}),
        ([LAZY_COUNT], [release("5.15.0-rt")], {0x24: ".N...2.", 0x80: "..L..2."}),
        ([LAZY_COUNT], [release("6.1.0-rt")], {0x24: ".nL..2.", 0x80: "b....2."}),
        ([MIGRATE_COUNT, LAZY_COUNT], [release("4.4.1-rt")], {0x24: ".N...22", 0x40: "..L..22"}),
        ([], [release("7.3.0-rt")], {0x24: ".N...", 0x80: "b....", 0x02: ".l..."}),
    ],
)
def test_the_lazy_bit_of_each_kernel(kt, extra, options, texts):
    trace = Trace({0: [Event(0, TICK, (0,), flags=flags) for flags in texts]}, common=COMMON + extra, options=options)
    assert [line.split()[2] for line in kt.lines(trace, "--style", "kernel")] == list(texts.values())


@pytest.mark.parametrize(
    ("flags", "kept"), [(["-I"], [0, 2]), (["-S"], [0, 1]), (["-I", "-S", "-F", "tick: n < 9"], [0])]
)
def test_interrupts_can_be_left_out(kt, flags, kept):
    trace = Trace({0: [Event(n, TICK, (n,), flags=8 * n) for n in range(4)]})
    assert [event["fields"]["n"] for event in kt.events(trace, *flags)] == kept


def test_raw_and_aligned_times(kt):
    path = kt.save(
        Trace({cpu: [Event(5000 + 2000 * cpu, TICK, (cpu,))] for cpu in (0, 1)}, options=[(7, b"1000000\0")])
    )
    kt.run("index", path)
    for options, times in [
        ([], [1005000, 1007000]),
        (["--raw-ts"], [5000, 7000]),
        (["--raw-ts", "--align-ts"], [5000, 7000]),
        (["--align-ts"], [0, 2000]),
        (["--align-ts", "--cpu", "1"], [2000]),
        (["--align-ts", "--from", "0.000001"], [2000]),
    ]:
        assert [event["ts"] for event in kt.events(path, *options)] == times
    assert kt.lines(path, "--raw-ts")[1].split()[2] == "5000:"
