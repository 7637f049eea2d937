"""The arguments, results and callers of traced functions, and what else BTF tells."""

import random

import pytest
from btffile import TYPEDEF, Btf
from datfile import LONG, Event, Format, Trace
from events import ENTRY, EXIT, FUNCTION

ARGS = ("unsigned long args[]", 0, 0)
CALL = Format("function", [*FUNCTION.fields, ARGS], FUNCTION.print_format, "ftrace")
CALL_ENTRY = Format("funcgraph_entry", [ENTRY.fields[0], ("long depth", LONG, 0), ARGS], ENTRY.print_format, "ftrace")
CALLER_ENTRY = Format(
    "fgraph_retaddr_entry", [*CALL_ENTRY.fields[:2], ("unsigned long retaddr", LONG, 0), ARGS], '""', "ftrace"
)
RESULT_EXIT = Format("funcgraph_exit", [*EXIT.fields, ("unsigned long retval", LONG, 0)], '""', "ftrace")
NAMES = ["_stext", "read", "open", "many", "by_value", "choose", "nothing", "helper.isra.0", "_etext", "in_module"]
AT = {name: 0xC1000000 + 0x100 * number for number, name in enumerate(NAMES)}
SYMBOLS = "".join(f"{AT[name]:016x} T {name}\n" for name in NAMES).replace("in_module", "in_module\t[demo]")
LAYOUTS = [{}, {"order": ">"}, {"word": 4}]


def kernel_btf(order="<", word=8):
    btf = Btf(order)
    pointer, integer, size = btf.pointer(), btf.integer(4, True), btf.typedef("size_t", btf.integer(word))
    btf.function("read", {"file": pointer, "count": size, "cpu": integer})
    btf.function("open", {"dfd": integer, "file": integer})
    btf.function("many", dict.fromkeys("abcdefgh", integer))
    pair = btf.structure("pair", 2 * word)
    btf.function("by_value", {"first": integer, "one": pair, "two": pair, "three": pair})
    btf.function("choose", {"mode": btf.enum("mode", {"OFF": 0, "ON": 1}), "": 0})
    btf.function("nothing", {})
    module = Btf(order, base=btf)
    module.function("in_module", {"device": pointer, "level": module.integer(2, True)})
    return bytes(btf) + bytes(module)


def call(name, *words, time=1000):
    return Event(time, CALL, (AT[name] + 4, AT["_stext"] + 8, [*words, *[7] * (6 - len(words))]))


def trace_of(*events, btf=None, **layout):
    return Trace(
        {0: list(events)}, symbols=SYMBOLS, version=7, btf=kernel_btf(**layout) if btf is None else btf, **layout
    )


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("event", "text"),
    [
        (call("read", 0xF00, 6, -1), "read(file=0xf00, count=0x6, cpu=-1)"),
        (call("many", 1, 2, 3, 4, 5, 6), "many(a=1, b=2, c=3, d=4, e=5, f=6, ...)"),
        (
            call("by_value", 1, 2, 3, 4, 5, 6),
            "by_value(first=1, one=(STRUCT)[0x2:0x3], two=(STRUCT)[0x4:0x5], three=(STRUCT)[0x6:...])",
        ),
        (call("choose", 1), "choose(mode=1 [ON], =?0x7)"),
        (call("choose", 9), "choose(mode=9, =?0x7)"),
        (call("nothing"), "nothing()"),
        (call("helper.isra.0"), "helper.isra.0()"),
        (call("in_module", 16, 3), "in_module(device=0x10, level=3)"),
        (Event(0, CALL, (AT["read"], AT["_stext"], b"")), "read"),
    ],
)
def test_arguments_print_as_the_kernel_prints_them(kt, layout, event, text):
    path = kt.save(trace_of(event, **layout))
    assert kt.text(path) == f"{text} <-_stext"
    assert kt.lines(path)[1].endswith(f" {text}")


def test_without_btf_the_registers_show(kt):
    assert kt.text(trace_of(call("read", 1, 2), btf=b"")) == "read(0x1, 0x2, 0x7, 0x7, 0x7, 0x7) <-_stext"


@pytest.fixture
def calls(kt):
    kernel_pointer = 0xFFFF888000001000
    events = [call("read", kernel_pointer, 6, 3), call("read", 0x20, 4096, 3), call("open", 2**32 - 100, -2)]
    return kt.save(trace_of(*events, call("nothing")))


@pytest.mark.parametrize(
    ("condition", "count"),
    [
        ("count > 100", 1),
        ("dfd == -100", 1),
        ("file == 0xffff888000001000", 1),
        ("file < 0", 1),
        ("file > 0", 2),
        ("arg_cpu == 3", 2),
        ("args[1] == 6", 1),
        ("count != 6", 1),
    ],
)
def test_filters_take_arguments(kt, calls, condition, count):
    assert len(kt.events(calls, "-F", f"function: {condition}")) == count


def test_hist_and_json_take_arguments(kt, calls):
    assert {row[0]: row[-1] for row in kt.csv_rows("hist", calls, "--by", "count")} == {6: 1, 4096: 1, "": 2}
    assert [row[0] for row in kt.csv_rows("hist", calls, "--by", "cpu")] == [0]
    assert [event["arguments"] for event in kt.events(calls)[2:]] == [{"dfd": -100, "file": -2}, {}]
    assert "no field 'cuont'" in kt.run("report", calls, "-F", "function: cuont > 1", status=2).err
    assert len(kt.events(calls, "--grep", "count=0x1000")) == 1


def test_values_stop_at_what_is_passed_in_several_words(kt):
    assert kt.events(trace_of(call("by_value", 1, 2, 3)))[0]["arguments"] == {"first": 1}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("options", [[], ["--cpu", "0"], ["--cpu", "0", "--file-version", "6"]])
def test_a_conversion_keeps_the_names(kt, tmp_path, layout, options):
    path = kt.save(trace_of(*(call(name, 1, 2, 3) for name in NAMES[1:]), **layout))
    assert kt.run("convert", path, *options, "-o", tmp_path / "cut.dat").err == ""
    assert kt.lines(tmp_path / "cut.dat") == kt.lines(path)
    assert kt.events(tmp_path / "cut.dat") == kt.events(path)


def test_a_cut_has_only_its_functions_and_pieces_join(kt, tmp_path):
    path = kt.save(trace_of(call("read", 1, time=10**9), call("open", 2, time=3 * 10**9)))
    for name, selection in [("a", "--to"), ("b", "--from")]:
        kt.run("convert", path, selection, "2", "--compression", "none", "-o", tmp_path / f"{name}.dat")
    assert (b"\0dfd\0" in (tmp_path / "a.dat").read_bytes(), b"\0dfd\0" in (tmp_path / "b.dat").read_bytes()) == (0, 1)
    kt.run("convert", tmp_path / "a.dat", tmp_path / "b.dat", "-o", tmp_path / "both.dat")
    assert kt.lines(tmp_path / "both.dat") == kt.lines(path)


def graph(entry, exit_format, result):
    def enter(time, name, depth):
        caller = [AT["open"] + 5] if entry is CALLER_ENTRY else []
        return Event(time, entry, (AT[name], depth, *caller, [1, 2, 3, 4, 5, 6]))

    def leave(time, name, depth):
        return Event(time, exit_format, (AT[name], depth, 0, 1000, *([result] if exit_format is RESULT_EXIT else [])))

    return trace_of(enter(1, "open", 0), enter(2, "nothing", 1), leave(3, "nothing", 1), leave(4, "open", 0))


def calls_of(kt, trace, *options):
    return [line.rpartition("|")[2].strip() for line in kt.lines(trace, *options) if "|" in line]


@pytest.mark.parametrize(
    ("entry", "exit_format", "result", "as_kernel", "as_trace_cmd"),
    [
        (CALL_ENTRY, EXIT, 0, ["{", ";", "}"], ["{", ";", "}"]),
        (
            CALL_ENTRY,
            RESULT_EXIT,
            -11,
            ["{", "; /* ret=-11 */", "} /* open ret=-11 */"],
            ["{", "; (ret=-11)", "} (ret=-11)"],
        ),
        (
            CALLER_ENTRY,
            RESULT_EXIT,
            2**32 - 2,
            ["{ /* <-open+0x5/0x100 */", "; /* <-open+0x5/0x100 ret=-2 */", "} /* open ret=-2 */"],
            ["/* <-open */ {", "; /* <-open */ (ret=0xfffffffe)", "} (ret=0xfffffffe)"],
        ),
    ],
)
def test_a_graph_has_arguments_results_and_callers(kt, entry, exit_format, result, as_kernel, as_trace_cmd):
    for style, (opening, leaf, closing) in [("kernel", as_kernel), ("trace-cmd", as_trace_cmd)]:
        expected = [f"open(dfd=1, file=2) {opening}", f"nothing(){leaf}", closing]
        assert calls_of(kt, graph(entry, exit_format, result), "--style", style) == expected


def test_results_before_linux_6_13(kt):
    trace = graph(CALL_ENTRY, RESULT_EXIT, 5)
    trace.options = [(5, b"Linux host 6.12.0 x86_64\0")]
    assert calls_of(kt, trace, "--style", "kernel")[1:] == ["nothing(); /* = 0x5 */", "} /* open = 0x5 */"]


def test_btf_is_read_only_for_events_that_need_it(kt):
    plain = trace_of(Event(0, CALL, (AT["read"], AT["open"], b"")), btf=b"not BTF")
    assert kt.run("report", plain).err == ""
    result = kt.run("report", trace_of(call("read", 1), btf=b"not BTF"), status=3)
    assert "its BTF is damaged" in result.err and "read(0x1, " in result.out


def test_types_in_a_circle(kt):
    btf = Btf()
    btf.add(TYPEDEF, "itself", 1)
    btf.function("read", {"odd": 1, "absent": 999})
    text = kt.run("report", trace_of(call("read", 1, 2), btf=bytes(btf)), status=(0, 3)).out
    assert "read(odd=?0x1, absent=?0x2)" in text or "read(0x1, 0x2, " in text


def test_damaged_btf_never_crashes(kt, tmp_path):
    rng = random.Random(20)
    for _ in range(25):
        btf = bytearray(kernel_btf())
        for _ in range(3):
            btf[rng.randrange(len(btf))] = rng.choice([0, 1, 255, rng.randrange(256)])
        path = kt.save(trace_of(*(call(name, 1) for name in NAMES[1:]), btf=bytes(btf)))
        assert len(kt.lines(path, "--style", "kernel", status=(0, 3))) >= len(NAMES) - 1
        kt.run("convert", path, "--cpu", "0", "-o", path.with_suffix(".cut.dat"), status=(0, 1, 3))
