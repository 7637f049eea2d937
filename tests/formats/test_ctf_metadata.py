"""CTF's metadata: all of TSDL, packets, and what is refused."""

import random
import re

import pytest
from ctffile import U32, Struct, Trace, packetize, sequence, write

START = "trace { major = 1; minor = 8; byte_order = le; };\ntypealias integer { size = 8; } := u8;\n"


def event(members):
    return f"event {{ name = e; fields := struct {{ {members} }}; }};"


@pytest.mark.parametrize(
    ("tsdl", "data", "fields"),
    [
        (
            "typealias integer { size = 0x10UL; byte_order = network; } := unsigned short; /* a\n comment */"
            "typealias u8 := void *; // another\n" + event("const unsigned short a; void *p, *q;"),
            b"\1\2\3\4",
            {"a": 258, "p": 3, "q": 4},
        ),
        ("typedef u8 pair[2], one;" + event("pair a[2]; one b;"), b"\1\2\3\4\5", {"a": [[1, 2], [3, 4]], "b": 5}),
        (event("typealias string := u8; u8 a;"), b"hidden\0", {"a": "hidden"}),
        (event("u8 a:3, b:5;"), b"\x2b", {"a": 3, "b": 5}),
        (
            event("u8 __n; u8 _v[__n]; u8 _a; u8 a; u8 event;"),
            b"\1\2\3\4\5",
            {"_n": 1, "v": [2], "_a": 3, "a": 4, "event": 5},
        ),
        ("env { n = 2; };" + event("u8 a[env.n];"), b"\1\2", {"a": [1, 2]}),
        (
            event("u8 n; typedef u8 row[n]; struct { u8 n; row a; u8 b[n]; } s; u8 c[s.n];"),
            b"\1\2\3\4\5\6\7",
            {"n": 1, "s": {"n": 2, "a": [3], "b": [4, 5]}, "c": [6, 7]},
        ),
        (
            "stream { event.context := struct { u8 n; }; };" + event("u8 n; u8 a[stream.event.context.n];"),
            b"\1\2\3",
            {"n": 2, "a": [3]},
        ),
        (
            'typealias u8 := int; enum e { A, "b c" = 5, D = 7 ... 9, E, }; variant v { u8 D; string E; u8 F; };'
            + event("enum e t; variant v <t> x;"),
            b"\x0aten\0",
            {"t": 10, "x": {"E": "ten"}},
        ),
        (
            "struct s { u8 b; } align(32); callsite { name = e; line = 3; };" + event("struct s x; struct s y;"),
            b"\1\0\0\0\2",
            {"x": {"b": 1}, "y": {"b": 2}},
        ),
    ],
    ids=range(10),
)
def test_tsdl(kt, tsdl, data, fields):
    assert [one["fields"] for one in kt.events(write(kt.folder / "t", START + tsdl, s=data))] == [fields]


def test_a_negative_offset_and_an_unknown_attribute(kt):
    tsdl = "clock { name = c; freq = 10; offset_s = 5; offset = -13; colour = red; };"
    tsdl += "stream { event.header := struct { u8 timestamp; }; }; event { name = e; };"
    folder = write(kt.folder / "t", START + tsdl, s=b"\1")
    assert kt.events(folder)[0]["ts"] == 3_800_000_000
    assert "metadata: line 3: the unknown attribute 'colour' of 'clock'" in kt.run("report", folder).err


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    "dress",
    [
        lambda text, _: "\ufeff\n" + text.replace("\n", "\r\n"),
        lambda text, version: packetize(text, 100, "<", version),
        lambda text, version: packetize(text, 7, ">", version) + b"\n",
    ],
    ids=["BOM and CRLF", "packets", "big-endian packets and a stray byte"],
)
def test_forms_of_a_metadata_file(kt, version, dress):
    trace = Trace({"e": Struct(n=U32)}, version)
    metadata = dress(trace.metadata(), (1, 8) if version == 1 else (2, 0))
    assert kt.events(write(kt.folder / "t", metadata, s=trace.packet([(4, "e", {"n": 9})])))[0]["fields"] == {"n": 9}


PREAMBLE = {"type": "preamble", "version": 2}


def doubled(times):
    """Aliases t1 and up, each with two of the one before."""
    return "".join(f"typealias struct {{ t{at} a; t{at} b; }} := t{at + 1};" for at in range(times))


@pytest.mark.parametrize(
    ("metadata", "message"),
    [
        ("", "line 1: the metadata has no 'trace' block"),
        (START + "event { name = e }", "line 3: expected ';', not '}'"),
        (START + "/* open", "line 3: expected a block"),
        (START + event("\n\nu9 a;"), "line 5: the type 'u9' is not defined"),
        (START + event("u8 a; u8 a;"), "line 3: the name 'a' is used twice"),
        (START + event("u8 a[n]; u8 n;"), "line 3: the length 'n' is not an earlier field"),
        (START + event("string n; u8 a[n];"), "line 3: the length 'n' is not an unsigned integer"),
        (START + event("u8 t; variant <t> { u8 a; } v;"), "line 3: the selector 't' is not an enumeration"),
        (START + event("integer { size = 65; } a;"), "line 3: 'size' of 'integer' must be from 1 to 64"),
        (START + event("u8 a[99999999999];"), "line 3: a field is larger than the limit"),
        (START + "struct unused { u8 a; u8 a; };", "line 3: the name 'a' is used twice"),
        (START + "typedef u8 unused[nothing];", "line 3: the length 'nothing' is not an earlier field"),
        (START + "typedef u8 unused[typedef];", "line 3: 'typedef' is a keyword"),
        (START + "typedef u8 int;", "line 3: expected a name that is no keyword"),
        (START + event("u8 stream;"), "line 3: expected a name that is no keyword"),
        (START + "struct s { enum : u8 { a } tag; variant <tag> { u8 b; } v; };", "line 3: no label of the selector"),
        (START + 2 * event("u8 a;"), "line 3: event id 0 is declared twice"),
        (START + event("struct {" * 500), "line 3: fields are nested more than 100 deep"),
        (START + "typealias u8 := t0;" + doubled(60), "line 3: the metadata declares more than 1000000 fields"),
        (packetize(START, 50)[:-1], "at byte 90: the file ends inside a packet"),
        (sequence([{"type": "trace-class"}]), "line 1: the preamble must be the first"),
        (sequence([{**PREAMBLE, "extensions": {"x.org": {}}}]), "line 1: the extension 'x.org' is not supported"),
        (sequence([PREAMBLE, {"type": "clock-class", "id": "c"}]), "line 2: the property 'frequency' is missing"),
        (sequence([PREAMBLE]) + '\x1e{\n"type": nope}', "line 3: bad JSON"),
    ],
    ids=range(24),
)
def test_bad_metadata_names_its_place(kt, metadata, message):
    folder = write(kt.folder / "t", metadata)
    assert f"{folder}/metadata: {message}" in kt.run("report", folder, status=1).err


def many(pattern, count):
    return "".join(pattern.format(number) for number in range(count))


# Each copy of this name counts as 10,000 fields, which leaves 40,000 and so keeps the tests short.
NEARLY_FULL = START + f"typealias struct {{ u8 {'n' * 640000}; }} := big;" + many("typedef big b{};", 47)
COSTLY = {
    "names": many("typedef big more{};", 2),
    "contexts": f"stream {{ event.context := struct {{ {many('u8 f{};', 4000)} }}; }};"
    + many("event {{ id = {}; }};", 40),
    "aliases": many("typedef u8 t{};", 40000),
    "labels": event(f"enum : u8 {{ {'a,' * 160000} }} t;"),
    "ranges": event(f"enum : u8 {{ {'a,' * 4000} }} t;" + many("variant <t> {{ u8 a; }} v{};", 10)),
    "lengths": "typealias struct { u8 a[n]; } := t0;" + doubled(10) + event(many("u8 f{};", 8000) + "u8 n; t10 x;"),
    "options": "typealias struct { u8 a[v.n]; } := t0;"
    + doubled(9)
    + event(f"enum : u8 {{ o0 }} t; variant <t> {{ {many('struct {{ u8 n; }} o{};', 2000)} }} v; t9 x;"),
    "bindings": event("u8 n;" + many("u8 f{};", 4000) + many("typedef u8 t{}[n];", 4000)),
    "settings": f"env {{ {many('e{} = 1;', 2000)} }};" + many("typedef u8 t{}[env.e0];", 8000),
    "clocks": many("clock {{ name = c{}; }};", 4000)
    + "typealias integer { size = 8; map = clock.c0.value; } := t0;"
    + doubled(11)
    + event("t11 x;"),
}


@pytest.mark.parametrize("kind", COSTLY)
def test_what_multiplies_the_cost_of_metadata_counts_as_fields(kt, kind):
    folder = write(kt.folder / "t", NEARLY_FULL + COSTLY[kind])
    assert "the metadata declares more than 1000000 fields" in kt.run("info", folder, status=1).err


def test_metadata_that_is_nearly_full_is_read(kt):
    assert kt.info(write(kt.folder / "t", NEARLY_FULL + event(many("u8 f{};", 16000))))["events"] == 0


def test_a_blob_cannot_have_the_role_of_an_integer(kt):
    blob = {"type": "static-length-blob", "length": 4, "roles": ["packet-magic-number"]}
    header = {"type": "structure", "member-classes": [{"name": "m", "field-class": blob}]}
    folder = write(kt.folder / "t", sequence([PREAMBLE, {"type": "trace-class", "packet-header-field-class": header}]))
    assert "cannot have the role 'packet-magic-number'" in kt.run("info", folder, status=1).err


@pytest.mark.parametrize("version", [1, 2])
def test_mangled_metadata_never_crashes(kt, version):
    chance, trace = random.Random(version), Trace({"e": Struct(n=U32)}, version)
    data = trace.packet([(4, "e", {"n": 9})])
    for _ in range(60):
        words = re.split(r"(\W)", trace.metadata())
        same_kind = [at for at, word in enumerate(words) if word.isdigit()] if chance.random() < 0.5 else None
        places = same_kind or [at for at, word in enumerate(words) if word.strip()]
        words[chance.choice(places)] = words[chance.choice(places)]
        result = kt.run("report", write(kt.folder / "t", "".join(words), s=data), status=(0, 1, 3))
        assert result.returncode == 0 or re.search(r"line \d+: |at byte \d+: ", result.err)


def test_an_event_of_no_size_is_refused_only_where_it_would_repeat_for_ever(kt):
    metadata = START + "struct a { u8 x; } struct b { struct a y; };" + event("struct {} nothing;")
    assert kt.events(write(kt.folder / "empty", metadata)) == []
    result = kt.run("report", write(kt.folder / "endless", metadata, stream=b"\0"), status=3)
    assert "at byte 0: an event takes no room" in result.err


@pytest.mark.parametrize("tool", ["babeltrace.org,2020", "lttng.org,2009"])
def test_log_levels_of_ctf_2(kt, tool):
    trace = Trace({"tick": Struct(n=U32)}, 2)
    fragments = trace.fragments()
    fragments[-1]["attributes"] = {tool: {"log-level": "warning"}}
    folder = write(kt.folder / "t", sequence(fragments), stream=trace.packet([(1, "tick", {"n": 1})]))
    kt.run("convert", folder, "--format", "ctf", "-o", kt.folder / "copy")
    assert "loglevel = 4;" in (kt.folder / "copy/metadata").read_text()
