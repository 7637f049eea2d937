"""`convert` to trace.dat, and what every target shares: no overwriting, and nothing half-written."""

import json
import os
import resource
import shutil
import signal
import struct
import subprocess
import time

import pytest
from datfile import LONG, Event, Format, Loss, Trace
from events import FUNCTION, MARK_WRITE, MARKER, MODULE_WORK, RARE, SCHEDULE, STEXT, SYMBOLS, TICK, ticks, workload
from journalfile import STATS, contents, encode
from specimens import files_of, save

FORMS = [[], ["--compression", "none"], ["--file-version", "6"]]
MACHINES = [{}, {"order": ">", "version": 7, "compression": "zlib"}, {"word": 4}, {"order": ">", "word": 4}]
STALL = ["--from", "15.688", "--to", "15.805"]
needs_trace_cmd = pytest.mark.skipif(not shutil.which("trace-cmd"), reason="trace-cmd is not installed")


def convert(kt, *arguments, name="out.dat", **options):
    kt.last = kt.run("convert", *arguments, "-o", kt.folder / name, "--force", **options)
    return kt.folder / name


def split(kt, *arguments):
    convert(kt, *arguments, name="piece.dat")
    pieces = sorted(kt.folder.glob("piece*"))
    assert kt.last.out.split() == [str(piece) for piece in pieces]
    return pieces


def without(unwanted, events):
    return [{key: value for key, value in event.items() if key != unwanted} for event in events]


def trace_cmd(path, *arguments):
    return subprocess.run(["trace-cmd", "report", "-t", *arguments, path], capture_output=True, check=True).stdout


def leftovers(kt):
    return [path.name for path in kt.folder.iterdir() if "out" in path.name]


@pytest.mark.parametrize("machine", MACHINES)
def test_a_round_trip_keeps_every_event_and_field(kt, machine):
    trace = workload(11, 3000, **machine)
    trace.instances = {"extra": {1: [Loss(3), Event(10**9 + 5, TICK, (1,))]}}
    path = kt.save(trace)
    wanted = kt.lines(path, "--style", "json")
    for form in FORMS:
        assert kt.lines(convert(kt, path, *form), "--style", "json") == wanted


@pytest.mark.parametrize("seed", range(3))
def test_a_copy_of_many_chunks_keeps_every_event_on_any_number_of_threads(kt, seed):
    trace = workload(seed, 40000, **MACHINES[seed])
    trace.instances = {"extra": {1: [Loss(3), Event(10**9 + 5, TICK, (1,)), Loss(2)]}}
    path = kt.save(trace)
    wanted = kt.lines(path, "--style", "json")
    copies = [convert(kt, path, "-j", threads).read_bytes() for threads in (1, 5)]
    assert copies[0] == copies[1]
    assert kt.lines(kt.folder / "out.dat", "--style", "json") == wanted


@pytest.mark.parametrize("container", ["journal", "tracefs"])
@pytest.mark.parametrize("selection", [[], ["--from", "1.0002"]])
def test_any_container_of_the_kernels_records_will_do(kt, container, selection):
    trace = workload(2, 1500, order=">", word=4, symbols=SYMBOLS)
    trace.instances = {"side": {1: [Event(2 * 10**9, MARKER, (MARK_WRITE, "hello"))]}}
    path, statistics = kt.folder / container, b"dropped events: 7\n"
    if container == "journal":
        frames = contents(trace)
        path.write_bytes(b"".join(encode([*frames[:-2], (STATS, statistics, 0, 1), *frames[-2:]])))
    else:
        save(path, files_of(trace) | {"per_cpu/cpu1/stats": statistics})
    result = convert(kt, path, *selection)
    assert without("comm", kt.events(result)) == without("comm", kt.events(path, *selection))
    assert kt.lines(result)[-1].endswith("tracing_mark_write: hello")
    assert kt.info(result)["dropped"] == 7


def test_text_cannot_become_a_trace_dat(kt):
    (kt.folder / "text").write_text("\n".join(kt.lines(Trace(ticks(9)), "--style", "kernel")))
    convert(kt, kt.folder / "text", status=1)
    assert "binary records" in kt.last.err
    assert leftovers(kt) == []


@pytest.mark.threaded
def test_the_result_is_the_same_on_any_number_of_threads(kt, sample):
    alone = convert(kt, sample, "-j1", "--from", "0").read_bytes()
    assert convert(kt, sample, "-j4", "--from", "0").read_bytes() == alone


@needs_trace_cmd
@pytest.mark.parametrize("form", FORMS)
def test_trace_cmd_reads_the_result_as_it_reads_the_original(kt, sample, form):
    whole = trace_cmd(sample)
    assert trace_cmd(convert(kt, sample, *form)) == whole
    piece = trace_cmd(convert(kt, sample, *form, *STALL)).split(b"\n", 1)[1]
    assert piece.count(b"\n") == 460
    assert piece in whole


@needs_trace_cmd
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("machine", [{}, {"order": ">", "word": 4}])
def test_trace_cmd_sees_instances_losses_and_steps_back(kt, form, machine):
    records = [Event(5000, TICK, (1,)), Loss(7), Event(6000, RARE, (0,)), Event(2**40, TICK, (2,))]
    trace = Trace({0: records}, instances={"b": {1: [Event(2**41, TICK, (3,)), Event(4000, TICK, (4,))]}}, **machine)
    path = kt.save(trace)
    piece = convert(kt, path, "-e", "tick", *form)
    assert kt.events(piece) == kt.events(path, "-e", "tick")
    lines = [trace_cmd(piece).decode().splitlines(), kt.lines(piece, "-t")]
    theirs, ours = ([line.split("tick:")[0].split() for line in one] for one in lines)
    assert theirs == ours


def test_a_stall_cuts_to_under_32_kib_and_reads_the_same(kt, sample):
    piece = convert(kt, sample, *STALL)
    assert piece.stat().st_size < 32 * 1024
    assert kt.info(piece)["events"] == 460
    for style in ["json", "kernel", "trace-cmd"]:
        assert kt.lines(piece, "--style", style) == kt.lines(sample, *STALL, "--style", style)
    worst = [json.loads(kt.run("latency", "--json", *one).out)["tasks"][0] for one in ([piece], [sample, *STALL])]
    assert worst[0] == worst[1]


@pytest.mark.parametrize(
    "selection", [["--from", "1.0007", "--to", "1.0012"], ["-e", "sample"], ["--cpu", "2", "--tail", "50"]]
)
def test_a_piece_knows_its_tasks_names_without_the_events_that_told_them(kt, selection):
    trace = workload(5, 2000)
    for records in trace.cpus.values():
        for number, event in enumerate(one for one in records if isinstance(one, Event)):
            event.time = 10**9 + 1000 * number + len(records) % 997
    path = kt.save(trace)
    piece, wanted = convert(kt, path, *selection), kt.events(path, *selection)
    assert kt.events(piece) == wanted
    kt.run("index", piece)
    assert kt.events(piece, "--tail", "9") == wanted[-9:]
    assert kt.events(convert(kt, piece, name="again.dat")) == wanted


@pytest.mark.parametrize("word", [4, 8])
def test_a_piece_keeps_only_the_metadata_that_it_needs(kt, word):
    stack = Format("calls", [("unsigned long at[2]", 2 * word, 0)], '"%pS %pB", REC->at[0], REC->at[1]')
    offset = Format("offset", [("u32 offs", 4, 0)], '"%pS", (void *)((unsigned long)(_stext) + REC->offs)')
    puts = Format("bputs", [("unsigned long ip", LONG, 0), ("const char * str", LONG, 0)], '""', "ftrace")
    symbols = SYMBOLS + "".join(f"{0xC2000000 + 16 * n:016x} t filler{n}\n" for n in range(9))
    records = [
        Event(10, stack, ([MODULE_WORK + 4, 0xC2000020],)),
        Event(20, offset, (SCHEDULE + 1 - STEXT,)),
        Event(30, puts, (MARK_WRITE, 0xC3000000)),
        Event(90, RARE, (1,), 2),
    ]
    strings = {0xC3000000: "wanted\n", 0xC3000100: "secret"}
    path = kt.save(Trace({0: records}, symbols=symbols, strings=strings, names={1: "init", 2: "stranger"}, word=word))
    piece = convert(kt, path, "--limit", "3", "--compression", "none")
    assert kt.lines(piece) == kt.lines(path, "--limit", "3")
    unneeded = [b"filler7", b"secret", b"name: rare", b"stranger"]
    assert [text for text in unneeded if text in piece.read_bytes()] == []
    for arguments in [["--limit", "3", "--keep-all-metadata"], []]:
        assert all(text in convert(kt, path, "--compression", "none", *arguments).read_bytes() for text in unneeded)


@pytest.mark.parametrize("form", FORMS)
def test_pages_grow_for_an_event_that_needs_it(kt, form):
    cpus = ticks(12000)
    cpus[1] += [Loss(2), Event(2 * 10**9, MARKER, (MARK_WRITE, "x" * 9000)), Event(3 * 10**9, TICK, (1,))]
    path = kt.save(Trace(cpus, page_size=16384))
    assert kt.lines(convert(kt, path, *form), "-t") == kt.lines(path, "-t")


def test_clocks_and_extreme_times_are_kept(kt):
    times = [0, 1, 2**27, 2**59 + 5, 2**59 + 2, 2**62, 7]
    path = kt.save(Trace({0: [one for time in times for one in (Loss(), Event(time, TICK, (1,)))]}, clock="counter"))
    for offset in ["0", "-3"]:
        piece = convert(kt, path, f"--ts-offset={offset}")
        assert kt.events(piece) == kt.events(path, f"--ts-offset={offset}")
    assert "counter" in kt.run("info", piece).out
    cycles = kt.save(Trace(ticks(3), clock="x86-tsc", options=[(14, struct.pack("<IIQ", 3, 1, 0)), (7, b"5\0")]))
    assert kt.lines(convert(kt, cycles), "-t") == kt.lines(cycles, "-t")
    assert "x86-tsc" in kt.run("info", kt.folder / "out.dat").out


@pytest.mark.parametrize("form", FORMS)
def test_a_latency_report_is_kept_or_reported(kt, form):
    path = kt.save(Trace(latency_text=b"# tracer: wakeup_rt\n" * 20000))
    assert kt.lines(convert(kt, path, *form)) == kt.lines(path)
    if shutil.which("trace-cmd"):
        assert trace_cmd(kt.folder / "out.dat").count(b"# tracer: wakeup_rt\n") == 20000
    convert(kt, path, *form, "--cpu", "0")
    assert "latency report" in kt.last.err


def test_what_cannot_be_held_is_reported(kt):
    statistics = b"CPU: 1\nentries: 0\ndropped events: 12\n\0"
    trace = Trace(ticks(2000), options=[(2, statistics), (23, bytes(8)), (6, b"a hook\0")])
    path = kt.save(trace)
    with open(path, "r+b") as file:
        file.seek(trace.places[0][0] + 4096 + 8)
        file.write(b"\xff\xff\xff\x0f")
    piece = convert(kt, path, "--from", "0", status=3)
    assert "1 damaged places show as lost events" in kt.last.err
    assert "option 23 (BTF) was left out" in kt.last.err
    assert b"a hook" in piece.read_bytes()
    assert [event["lost"] for event in kt.events(piece) if "lost" in event] == [None]
    assert "CPU 1: the kernel dropped 12 events" in kt.run("info", piece).err


def test_an_empty_selection_gives_a_trace_with_no_events(kt, sample):
    assert kt.info(convert(kt, sample, "--to", "1"))["events"] == 0


def test_inputs_that_overlap_become_instances_with_ids_of_their_own(kt):
    first = kt.save(Trace({0: [Event(10, TICK, (1,)), Event(30, TICK, (3,))]}))
    second = kt.save(Trace({0: [Event(20, RARE, (2,), 5), Event(40, TICK, (4,))]}, names={1: "other", 5: "five"}))
    found = kt.events(convert(kt, first, second))
    assert [(event["buffer"], event["event"], event["fields"]["n"]) for event in found] == [
        *[("", "tick", 1), (second.name, "rare", 2)],
        *[("", "tick", 3), (second.name, "tick", 4)],
    ]
    assert f"became the instance '{second.name}'; a trace.dat holds one machine" in kt.last.err
    convert(kt, first, Trace(ticks(1), order=">"), status=1)
    assert "byte order" in kt.last.err


@pytest.mark.parametrize("selection", [[], ["--from", "0"]])
def test_inputs_that_share_a_pid_keep_their_own_names_for_it(kt, selection):
    def machine(name, start):
        events = [Event(start + 2000 * i, TICK, (i,), 7) for i in range(3)]
        return kt.save(Trace({0: events}, names={7: name}))

    merged = convert(kt, machine("host", 1000), machine("guest", 2000), *selection)
    assert [event["comm"] for event in kt.events(merged)] == ["host", "guest"] * 3
    lines = [line for line in kt.run("report", merged).out.splitlines() if "tick" in line]
    assert ["guest-7" in line for line in lines] == [False, True] * 3
    assert ["host-7" in line for line in lines] == [True, False] * 3


def test_inputs_whose_printk_formats_clash_are_refused(kt):
    first, second = (kt.save(Trace(ticks(2), strings={0xC0DE: text})) for text in ("one %d", "two %s"))
    assert not convert(kt, first, second, status=1).exists()
    assert "different printk formats at 0xc0de" in kt.last.err


def test_two_boots_in_one_file_do_not_name_each_others_functions(kt):
    def boot(start, name):
        symbols = f"{start:x} T _stext\n{start + 0x100:x} T {name}\n{start + 0x900:x} T _etext\n"
        return Trace({0: [Event(10, FUNCTION, (start + 0x300, start + 0x300))]}, symbols=symbols)

    text = "".join(kt.lines(convert(kt, boot(STEXT, "first"), boot(STEXT + 0x80, "second"))))
    assert "left as addresses" in kt.last.err
    assert f"{STEXT + 0x300:x}" in text
    assert "second" not in text


@pytest.mark.parametrize(("form", "limit"), [([], 48), (["--file-version", "6"], 200)])
def test_pieces_of_a_size_stay_within_it_and_join_again(kt, sample, form, limit):
    pieces, whole = split(kt, sample, "--split", f"{limit}K", *form), kt.events(sample)
    sizes = [piece.stat().st_size / 1024 for piece in pieces]
    assert max(sizes) <= limit
    assert min(sizes[:-1]) > limit / 2
    assert without("source", kt.events(*pieces)) == whole
    assert kt.events(convert(kt, *pieces)) == whole


def test_pieces_of_a_duration_are_counted_from_the_first_event(kt):
    times = [1500, 2499, 2500, 9000, 9499, 9500]
    pieces = split(kt, Trace({0: [Event(time, TICK, (1,)) for time in times]}), "--split", "1us")
    assert pieces[0].name == "piece-0001.dat"
    assert [[event["ts"] for event in kt.events(piece)] for piece in pieces] == [
        *[[1500, 2499], [2500]],
        *[[9000, 9499], [9500]],
    ]
    convert(kt, Trace(ticks(3), clock="counter"), "--split", "2000ticks", name="piece.dat")
    assert "piece-0003.dat was there before" in kt.last.err


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "needs -o"),
        (["-o", "out"], "add --format"),
        (["-o", "out", "--format", "xml"], "no format 'xml'"),
        (["-o", "out.dat", "--split", "100"], "a size"),
        (["-o", "out.dat", "--split", "0s"], "a size"),
        (["-o", "out.dat", "--split", "1K"], "too small"),
        (["-o", "out.json", "--split", "1M"], "not by size"),
        (["-o", "out.json", "--keep-all-metadata"], "for the format dat"),
        (["-o", "out.dat", "--lttng-names"], "ctf"),
        (["-o", "out.dat", "--file-version", "6", "--compression", "zstd"], "no compression"),
        (["-o", "0.dat", "--force"], "would change an input"),
    ],
)
def test_bad_usage(kt, arguments, words):
    assert words in kt.run("convert", Trace(ticks(9)), *arguments, status=2, cwd=kt.folder).err
    assert leftovers(kt) == []


@pytest.mark.parametrize("target", ["dat", "ctf", "perfetto", "chrome"])
def test_nothing_is_replaced_without_force_and_a_folder_of_other_things_never(kt, target):
    out = kt.folder / "out"
    command = ["convert", kt.save(Trace(ticks(9))), "-o", out, "--format", target]
    out.write_text("precious")
    assert "--force" in kt.run(*command, status=1).err
    assert out.read_text() == "precious"
    for _ in range(2):
        kt.run(*command, "--force")
    assert leftovers(kt) == ["out"]
    assert out.stat().st_mode & 0o666 == (kt.folder / "0.dat").stat().st_mode & 0o666
    (shutil.rmtree if out.is_dir() else os.remove)(out)
    out.mkdir()
    (out / "notes").write_text("precious")
    assert "not a trace" in kt.run(*command, "--force", status=1).err
    assert (out / "notes").exists()


@pytest.mark.parametrize("target", [["dat"], ["dat", "--split", "1s"], ["ctf"], ["perfetto"], ["chrome"]])
def test_a_full_disk_leaves_the_old_result_and_nothing_else(kt, sample, target):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (30000, 30000))

    (kt.folder / "out").write_text("old")
    convert(kt, sample, "--no-cache", "--format", *target, name="out", status=1, preexec_fn=limit_files)
    assert "File too large" in kt.last.err
    assert leftovers(kt) == ["out"]
    assert (kt.folder / "out").read_text() == "old"


@pytest.mark.parametrize("target", ["dat", "ctf"])
def test_an_interrupt_leaves_nothing(kt, root, target):
    inputs = [root / "bench/data/mixed.dat"] * 40
    command = kt.command("convert", *inputs, "-o", kt.folder / "out", "--format", target)
    with subprocess.Popen(command, env=kt.environment, stderr=subprocess.PIPE) as process:
        while not leftovers(kt) and process.poll() is None:
            time.sleep(0.001)
        process.send_signal(signal.SIGTERM if signal.getsignal(signal.SIGINT) == signal.SIG_IGN else signal.SIGINT)
        assert b"interrupted" in process.stderr.read()
    assert process.returncode < 0
    assert leftovers(kt) == []


def test_the_corpus_stall_cuts_to_under_32_kib(kt, corpus):
    whole = corpus / "lab/x86-6.12-hog/trace.dat"
    piece = convert(kt, whole, *STALL)
    assert piece.stat().st_size < 32 * 1024
    assert kt.lines(piece, "--style", "kernel") == kt.lines(whole, *STALL, "--style", "kernel")


@pytest.mark.parametrize("name", ["s390x-events", "armhf-graph", "x86-6.12-printk", "x86-6.12-probes"])
def test_pieces_of_real_traces_print_the_same(kt, corpus, name):
    whole = corpus / "lab" / name / "trace.dat"
    piece = convert(kt, whole, "--from", "0")
    assert kt.lines(piece, "--style", "kernel") == kt.lines(whole, "--style", "kernel")
