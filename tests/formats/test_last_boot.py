"""A persistent buffer's events are named as in the boot that wrote them."""

import pytest
from datfile import LONG, Event, Format, Trace
from events import FUNCTION
from journalfile import LAST_BOOT, contents, encode

TEXT, MODULES = 0xFFFFFFFF81000000, 0xFFFFFFFFC0000000
SYMBOLS = (
    f"{TEXT:x} T _text\n{TEXT:x} T _stext\n{TEXT + 0x1000:x} T called\n{TEXT + 0x2000:x} T caller\n"
    f"{TEXT + 0x201000:x} T innocent\n{TEXT + 0x202000:x} T bystander\n{TEXT + 0x400000:x} T _etext\n"
    f"{MODULES + 0x10:x} t disk_read\t[disk]\n{MODULES + 0x90:x} t disk_write\t[disk]\n"
    f"{MODULES + 0x8010:x} t net_send\t[net]\n{MODULES + 0x9000:x} d net_table\t[net]\n"
)
OLD_TEXT = TEXT + 0x200000
INFO = f"{OLD_TEXT:x}\t[kernel]\n{MODULES:x}\tnet\n{MODULES + 0x8000:x}\tdisk\n"
DELTAS = f"text delta:\t{TEXT - OLD_TEXT}\ndata delta:\t{TEXT - OLD_TEXT}\n"
PUTS = Format("bputs", [("unsigned long ip", LONG, 0), ("const char * str", LONG, 0)], '""', "ftrace")


def call(function, time=1000):
    return Event(time, FUNCTION, (function, OLD_TEXT + 0x2004), pid=200)


def saved(info, *events, **settings):
    options = [(24, f"boot_map:{info}\0".encode())]
    instances = {"boot_map": {0: list(events)}}
    return Trace(instances=instances, options=options, symbols=SYMBOLS, names={200: "newcomer"}, version=7, **settings)


def texts(kt, *arguments):
    return [line.rsplit(": ", 1)[1] for line in kt.lines("--style", "kernel", *arguments)]


@pytest.mark.parametrize(
    ("info", "address", "text"),
    [
        (INFO, OLD_TEXT + 0x1004, "called <-caller"),
        (INFO, MODULES + 0x14, "net_send <-caller"),
        (INFO, MODULES + 0x8094, "disk_write <-caller"),
        (INFO + f"{MODULES + 0xA000:x}\tgone\n", MODULES + 0xA010, f"{MODULES + 0xA010:#x} <-caller"),
        (DELTAS, OLD_TEXT + 0x1004, "called <-caller"),
        (DELTAS, MODULES + 0x14, f"{MODULES + 0x14:#x} <-caller"),
        ("# Current\n", OLD_TEXT + 0x1004, "innocent <-bystander"),
        ("text delta:\t0\ndata delta:\t0\n", MODULES + 0x14, "disk_read <-bystander"),
    ],
)
@pytest.mark.parametrize("selection", [None, [], ["--cpu", "0"]])
def test_functions_have_that_boots_names(kt, tmp_path, info, address, text, selection):
    path = kt.save(saved(info, call(address)))
    if selection is not None:
        kt.run("convert", path, *selection, "-o", path := tmp_path / "cut.dat")
    assert texts(kt, path) == [text]
    assert kt.events(path)[0]["fields"]["ip"] == address


def test_the_list_of_modules_says_where_they_start(kt):
    modules = f"net 4096 0 - Live {MODULES + 0x7000:#x}\n"
    assert texts(kt, saved(INFO, call(MODULES + 0x1014), modules=modules)) == ["net_send <-caller"]


def test_a_module_that_is_gone_is_named(kt):
    result = kt.run("report", saved(INFO + f"{MODULES + 0xA000:x}\tgone\n", call(MODULES)))
    assert f"the module gone at {MODULES + 0xA000:#x}" in result.err


def test_strings_move_too(kt):
    strings = {TEXT + 0x500000: "right", TEXT + 0x700000: "wrong"}
    trace = saved(INFO, Event(0, PUTS, (OLD_TEXT + 0x1000, OLD_TEXT + 0x500000)), strings=strings)
    assert kt.text(trace) == "called: right"


def test_this_boots_page_array_is_not_used(kt):
    page = Format("page", [("unsigned long pfn", LONG, 0)], '"%lx", vmemmap_base + REC->pfn')
    for info, text in [(INFO, "?"), ("# Current\n", "1001")]:
        trace = saved(info, Event(0, page, (1,)))
        trace.options.append((9, b"test\0kestrace constants 1\0vmemmap_base=0x1000"))
        assert texts(kt, trace) == [text]


def test_this_boots_task_names_are_not_used(kt):
    assert kt.events(saved(INFO, call(TEXT)))[0]["comm"] is None
    assert kt.events(saved("# Current\n", call(TEXT)))[0]["comm"] == "newcomer"


@pytest.mark.parametrize("way", ["file", "pipe", "copy", "cut", "journal"])
def test_two_boots_in_one_file(kt, tmp_path, way):
    trace = saved(INFO, call(OLD_TEXT + 0x1004, 2000), cpus={0: [call(OLD_TEXT + 0x1004)]})
    path = kt.save(trace)
    if way == "journal":
        frames = contents(trace)
        path.write_bytes(b"".join(encode([*frames[:3], (LAST_BOOT, INFO.encode(), 1), *frames[3:]])))
    if way in ("copy", "cut"):
        kt.run("convert", path, *(["--cpu", "0"] if way == "cut" else []), "-o", path := tmp_path / "both.dat")
    result = kt.run("report", "--style", "kernel", *(["-"] if way == "pipe" else [path]), input=path.read_bytes())
    new, old = result.out.splitlines()
    assert new.endswith("innocent <-bystander") and "newcomer-200" in new
    assert old.endswith("called <-caller") and "<...>-200" in old
    assert "events of 2 boots" in result.err
    assert texts(kt, path, "--buffer", "boot_map") == ["called <-caller"]


def test_a_copy_of_tracefs(kt, tmp_path):
    trace = saved(INFO, call(OLD_TEXT + 0x1004))
    trace.metadata()
    files = {
        "events/ftrace/function/format": trace.format_text(FUNCTION, 1),
        "kallsyms": SYMBOLS.encode(),
        "instances/boot_map/last_boot_info": INFO.encode(),
        "instances/boot_map/per_cpu/cpu0/trace_pipe_raw": trace.pages(trace.instances["boot_map"][0]),
    }
    for name, data in files.items():
        (tmp_path / "copy" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "copy" / name).write_bytes(data)
    assert texts(kt, tmp_path / "copy") == ["called <-caller"]
