"""What docs/limits.md promises. Every command here has 1,024 descriptors and 1 GiB of address space."""

import contextlib
import gzip
import json
import os
import re
import struct
import sys

import ctffile
import journalfile
import pytest
import specimens
import zstandard
from conftest import BUILD, Tool
from datfile import Event, Format, Trace
from events import SWITCH, TICK
from schedule import COMM, PID, PRIO
from viewer import viewing

CPUS, STREAMS = 4096, 10000
MIB = 2**20
WAKING = Format(
    "sched_waking",
    [COMM, PID, PRIO, ("int target_cpu", 4, 1)],
    '"comm=%s pid=%d prio=%d target_cpu=%03d", REC->comm, REC->pid, REC->prio, REC->target_cpu',
    "sched",
)
# A sanitizer reserves terabytes.
CAPS_MEMORY = b"san.so" not in Tool.program.read_bytes()
BIG_MACHINE = ["-j", "24"]


class Confined(Tool):
    def command(self, *arguments):
        limits = "ulimit -n 1024;" + "ulimit -v 1048576;" * CAPS_MEMORY
        return ["sh", "-c", f'{limits} exec "$@"', "sh", *super().command(*arguments)]


@pytest.fixture
def kt(tmp_path):
    return Confined(tmp_path)


def task_of(cpu):
    return f"task{cpu}", 100 + cpu, 120


def many_cpus(**options):
    """Each CPU's task waits as many nanoseconds as the CPU's number, and one more."""

    def events(cpu):
        task, idle, start = task_of(cpu), (f"swapper/{cpu}", 0, 120), 10**9 + cpu
        return [
            Event(start, SWITCH, (*task, 1, *idle), task[1]),
            Event(start + 10**6, WAKING, (*task, cpu), 0),
            Event(start + 10**6 + 1000 * (cpu + 1), SWITCH, (*idle, 0, *task), 0),
        ]

    return Trace({cpu: events(cpu) for cpu in range(CPUS)}, **options)


def many_streams():
    task = {"comm": ctffile.Text(16), "tid": ctffile.I32, "prio": ctffile.I32}
    prev, following = ({f"{side}_{name}": kind for name, kind in task.items()} for side in ("prev", "next"))
    types = {
        "sched_switch": ctffile.Struct(**prev, prev_state=ctffile.I64, **following),
        "sched_waking": ctffile.Struct(**task, target_cpu=ctffile.I32),
    }
    trace = ctffile.Trace(types, env={"domain": "kernel"})

    def stream(cpu):
        task, idle, start = task_of(cpu), (f"swapper/{cpu}", 0, 120), 10**9 + cpu
        rows = [
            (start, "sched_switch", (*task, 1, *idle)),
            (start + 10**6, "sched_waking", (*task, cpu)),
            (start + 10**6 + 1000 * (cpu + 1), "sched_switch", (*idle, 0, *task)),
        ]
        named = [(time, name, dict(zip(types[name].members, row, strict=True))) for time, name, row in rows]
        return trace.packet(named, cpu)

    return {"metadata": trace.metadata().encode(), **{f"chan_{cpu}": stream(cpu) for cpu in range(STREAMS)}}


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wide")
    trace = many_cpus()
    files = specimens.files_of(trace)
    trace.write(folder / "dat6")
    trace.version, trace.compression = 7, "zstd"
    trace.write(folder / "dat7")
    packed = {name: zstandard.compress(data) for name, data in files.items() if name.startswith("per_cpu")}
    specimens.save(folder / "tracefs", files | packed)
    specimens.save(folder / "ctf", many_streams())
    text = Tool(folder).run("report", "--no-cache", "--style", "kernel", folder / "dat7").stdout
    specimens.save(folder / "text", text)
    return folder


def count_of(form):
    return STREAMS if form == "ctf" else CPUS


@pytest.mark.parametrize("form", ["dat6", "dat7", "tracefs", "text", "ctf"])
def test_thousands_of_streams_are_read_and_indexed(kt, wide, form):
    events = kt.events(wide / form, *BIG_MACHINE)
    assert [one["ts"] for one in events] == sorted(one["ts"] for one in events)
    assert sorted(one["cpu"] for one in events) == sorted([*range(count_of(form))] * 3)
    assert list(kt.cache.iterdir())
    assert kt.info(wide / form)["events"] == len(events)


@pytest.mark.parametrize("form", ["text", "ctf"])
def test_thousands_of_streams_are_analysed(kt, wide, form):
    tasks = json.loads(kt.run("latency", "--json", wide / form, *BIG_MACHINE).out)["tasks"]
    expected = [(100 + cpu, 1000 * (cpu + 1)) for cpu in reversed(range(count_of(form)))]
    assert [(task["pid"], task["max_ns"]) for task in tasks] == expected


def test_thousands_of_cpus_have_their_top_tasks(kt, wide):
    kt.run("index", wide / "dat7", *BIG_MACHINE)
    assert len(json.loads(kt.run("top", "--json", wide / "dat7", *BIG_MACHINE).out)["cpus"]) == CPUS


@pytest.mark.parametrize(("form", "target"), [("dat7", "dat"), ("ctf", "ctf")])
def test_thousands_of_streams_are_written(kt, wide, form, target):
    kt.run("convert", wide / form, "--format", target, "-o", kt.folder / "result", *BIG_MACHINE)
    counts = kt.info(kt.folder / "result", "--no-cache")["by_event"]
    assert counts == {"sched_switch": 2 * count_of(form), "sched_waking": count_of(form)}


@pytest.mark.parametrize("target", ["perfetto", "chrome"])
def test_thousands_of_cpus_are_exported(kt, wide, target):
    kt.run("convert", wide / "dat7", "--format", target, "-o", kt.folder / "result", *BIG_MACHINE)
    assert task_of(CPUS - 1)[0].encode() in (kt.folder / "result").read_bytes()


def test_thousands_of_cpus_are_viewed(kt, wide):
    with viewing(kt, wide / "dat7", *BIG_MACHINE) as viewer:
        status, last = viewer.status, CPUS - 1
        assert status["events"] == 3 * CPUS
        track = f"cpu:0:{last}"
        assert any(viewer.tracks([track], status["start"], status["end"], cell=4096)[track])
        assert [one["cpu"] for one in viewer.get("events", count=9, at=status["start"], cpu=last)["events"]] == [
            last
        ] * 3
        assert task_of(last)[0] in viewer.get("explain", pid=100 + last, at=status["end"] - 1)["text"]


@pytest.mark.skipif(not CAPS_MEMORY, reason="this Python does not load the sanitizer")
def test_thousands_of_streams_reach_python(kt, wide):
    kt.program, kt.environment["PYTHONPATH"] = sys.executable, str(BUILD / "python")
    # As the page says for a program of the user's own. Else it depends on how many threads happen to start.
    kt.environment["MALLOC_ARENA_MAX"] = "1"
    script = f"import kestrace; print(len({{one.cpu for one in kestrace.open('{wide}/ctf', threads=24)}}))"
    assert int(kt.run("-c", script).out) == STREAMS


@pytest.mark.skipif(not CAPS_MEMORY, reason="this Python does not load the sanitizer")
def test_looking_for_captures_leaves_no_memory_behind(kt):
    """libopencsd keeps the name of every decoder that it has made."""
    formats = kt.save(Trace({0: [Event(1, TICK, (1,))]}))
    (kt.folder / "noise").write_bytes(bytes(range(1, 200)))
    kt.program, kt.environment["PYTHONPATH"] = sys.executable, str(BUILD / "python")
    script = f"""if True:
        import kestrace, resource
        for _ in range(200):
            try:
                kestrace.open('{kt.folder}/noise', formats='{formats}')
            except kestrace.InputError as error:
                assert 'no STPv2 sync' in str(error)
                print(int(open('/proc/self/statm').read().split()[1]) * resource.getpagesize())
    """
    sizes = [int(line) for line in kt.run("-c", script).out.split()]
    assert len(sizes) == 200 and sizes[-1] - sizes[9] < 4 * MIB


def zstd_of(start, filler, mebibytes):
    """It costs a moment to make, because the same frame is repeated."""
    return zstandard.compress(start) + zstandard.compress(filler * (MIB // len(filler))) * mebibytes


LINE = b"            bash-207     [001] d..2.    10.500000: tick: n=1\n"


def zstd_with_window(bits):
    """One frame of one stored block."""
    return b"\x28\xb5\x2f\xfd\0" + bytes([(bits - 10) << 3]) + (len(LINE) << 3 | 1).to_bytes(3, "little") + LINE


class Inflated(Trace):
    """Blocks of pages are replaced by one that unpacks to `size` zeros."""

    size = 128 * MIB

    def blocks(self, data):
        packed = zstd_of(b"", b"\0", self.size // MIB)
        return self.pack("III", 1, len(packed), self.size) + packed


def one_tick(cpus=1, kind=Trace, **options):
    return kind({cpu: [Event(1, TICK, (1,))] for cpu in range(cpus)}, **options)


def dat_bytes(kt, trace):
    return kt.save(trace).read_bytes()


def with_number(data, before, layout, value):
    """Replaces the number that ends where `before` first starts."""
    at = data.index(before)
    return data[: at - struct.calcsize(layout)] + struct.pack(layout, value) + data[at:]


def with_formats_of(kt, size):
    class Claiming(Trace):
        def block(self, data):
            if b"name: tick" not in data:
                return super().block(data)
            packed = zstd_of(b"\xff" * 4, b"\0", size // MIB)
            return self.pack("II", len(packed), 4 + size) + packed

    return dat_bytes(kt, one_tick(kind=Claiming, version=7, compression="zstd"))


def journal_of_zeros():
    frames = journalfile.contents(Trace({49: []}), ends=False)
    return b"".join(journalfile.encode(frames + [(journalfile.PAGES, bytes(8 * MIB), 0, cpu) for cpu in range(50)]))


TSDL = "/* CTF 1.8 */ typealias integer { size = 8; } := u8; trace { major = 1; minor = 8; byte_order = le; };\n"
PREAMBLE = '\x1e{"type": "preamble", "version": 2}\n\x1e'


def tsdl(fields, before="", data=b"\xff" * 16):
    return {"metadata": f"{TSDL}{before} event {{ name = e; fields := struct {{ {fields} }}; }};".encode(), "s": data}


def doubling(levels):
    return "struct s0 { u8 a; };" + "".join(f"struct s{n + 1} {{ struct s{n} a, b; }};" for n in range(levels))


EXCESSES = {
    "zstd ratio": (lambda _: zstd_of(LINE * 99, b"\0", 10000), 1, "limit of 1000 times its size"),
    "gzip ratio": (lambda _: gzip.compress(LINE * 99) + gzip.compress(bytes(8 * MIB)) * 99, 1, "limit of 1000 times"),
    "zstd window": (lambda _: zstd_with_window(31), 1, "window is past the limit of 128 MiB"),
    "member ratio": (
        lambda _: specimens.files_of(one_tick()) | {"per_cpu/cpu0/trace_pipe_raw": zstd_of(b"", b"\0", 9999)},
        1,
        "limit of 1000 times",
    ),
    "dat CPUs": (
        lambda kt: with_number(dat_bytes(kt, one_tick()), b"options  ", "<I", 2**32 - 1),
        1,
        "limit of 65535",
    ),
    "dat CPU number": (lambda kt: dat_bytes(kt, Trace({2**31: one_tick().cpus[0]}, version=7)), 1, "limit of 65535"),
    "dat formats": (lambda kt: with_number(dat_bytes(kt, one_tick()), b"test\0", "<I", 2**32 - 1), 1, "file ends"),
    "dat section": (lambda kt: with_formats_of(kt, 4000 * MIB), 3, "limit of 256 MiB"),
    "dat empty systems": (lambda kt: with_formats_of(kt, 250 * MIB), 3, "limit of 1000 times"),
    "journal frames": (lambda _: journal_of_zeros(), 1, "unpack to more than the limit"),
    "dat blocks": (
        lambda kt: dat_bytes(kt, one_tick(64, Inflated, version=7, compression="zstd")),
        3,
        "past the limit of 4096 KiB",
    ),
    "tracefs CPU": (lambda _: specimens.files_of(Trace({70000: one_tick().cpus[0]})), 1, "limit of 65535"),
    "text CPU": (lambda _: LINE + LINE.replace(b"001", b"16384"), (0, 3), "line is no event|line is skipped"),
    "text kinds": (lambda _: b"".join(LINE.replace(b"tick", b"t%d" % n) for n in range(17000)), 1, "16384"),
    "CTF stream classes": (lambda _: tsdl("", "".join(f"stream {{ id = {n}; }};" for n in range(65536))), 1, "65535"),
    "TSDL nesting": (lambda _: tsdl("struct {" * 10**5), 1, "100"),
    "TSDL dimensions": (lambda _: tsdl("u8 a" + "[1]" * 10**5 + ";"), 1, "100"),
    "TSDL doubling": (lambda _: tsdl("struct s60 a;", doubling(60)), 1, "1000000 fields"),
    "CTF array": (lambda _: tsdl("u8 a[99999999999];"), 1, "limit"),
    "CTF sequence": (lambda _: tsdl("integer { size = 64; } n; u8 a[n];"), 3, "limit|past the end"),
    "CTF empty elements": (lambda _: tsdl("integer { size = 32; } n; struct {} a[n];"), 3, "limit|past the end"),
    "JSON nesting": (lambda _: {"metadata": (PREAMBLE + "[" * 10**5).encode()}, 1, "too deep"),
    "JSON objects": (lambda _: {"metadata": (PREAMBLE + "[" + "{}," * 3 * 10**6).encode()}, 1, "limit"),
}


@pytest.mark.parametrize("name", EXCESSES)
def test_an_excess_is_refused(kt, name):
    make, status, cause = EXCESSES[name]
    path = specimens.save(kt.folder / "trace", make(kt))
    result = kt.run("report", path, *BIG_MACHINE, status=status)
    assert re.search(f"{path}.*({cause})", result.err)


@pytest.mark.parametrize(
    ("start", "file", "status"),
    [(LINE * 99, "", 0), (TSDL.encode(), "metadata", 1), (b"\x17\x08\x44tracing6\0\0\x08\0\x10\0\0", "", 1)],
    ids=["text", "CTF metadata", "trace.dat"],
)
def test_a_line_that_never_ends_is_not_held(kt, start, file, status):
    path = specimens.save(kt.folder / "trace" / file, start)
    os.truncate(path, 1100 * MIB)
    assert str(path) in kt.run("info", kt.folder / "trace", status=status).err


def nested(depth, inner="REC->n"):
    return "(1 + " * depth + inner + ")" * depth


def test_the_deepest_nesting_fits_a_worker_s_stack(kt):
    deep = Format("deep", TICK.fields, f'"%d", {nested(190)}')
    trace = Trace({cpu: [Event(n, deep, (n,)) for n in range(2000)] for cpu in range(8)})
    condition = "!(n < 0 || " * 300 + "n >= 0" + ")" * 300
    lines = kt.lines("--style", "kernel", trace, "-F", f"deep: {condition}", "-j", "4")
    assert len(lines) == 16000 and lines[-1].endswith(" 2189")


def test_deeper_print_formats_give_way_to_the_fields(kt):
    deep = Format("deep", TICK.fields, f'"%d", {nested(10**5)}')
    assert kt.text(Trace({0: [Event(1, deep, (7,))]})).endswith("n=7")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["report", "-F", "tick: " + "(" * 10**5], "deep"),
        (["report", "-F", "tick: " + "!" * 10**5], "deep"),
        (["report", "--grep", "(" * 10**5], "deep"),
        (["report", "--context", "100001"], "100000"),
        (["report", "-j", "257"], "256"),
        (["sql", "SELECT " + "(" * 10**5], "overflow|depth"),
    ],
    ids=lambda one: str(one)[:24],
)
def test_an_excessive_question_is_refused(kt, arguments, cause):
    assert re.search(cause, kt.run(*arguments, one_tick(), status=2).err)


def test_a_huge_value_in_a_query_is_refused(kt):
    assert "too big" in kt.run("sql", "SELECT randomblob(900000000)", one_tick(), status=(1, 2)).err


def test_an_excessive_request_is_refused(kt):
    with viewing(kt, one_tick()) as viewer:
        assert "too many parameters" in viewer.get("check", 400, e=["tick"] * 513)["refusal"]
        assert "deep" in viewer.get("check", F="tick: " + "(" * 10**4)["refusal"]
        with contextlib.suppress(ConnectionError):
            viewer.fetch("check", 414, F="x" * 10**5)
        assert viewer.get("status")["ready"]


def test_the_most_threads_fit(kt, sample):
    assert kt.lines(sample, "-j", "256") == kt.lines(sample, "-j", "1")
