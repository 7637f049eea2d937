"""Print formats mean what they mean to a C compiler and to the kernel's vsnprintf."""

import json
import random
import subprocess

import pytest
from datfile import LONG, Event, Format, Trace
from events import MODULE_WORK, SCHEDULE, STEXT, SYMBOLS

IPV6 = bytes.fromhex("20010db8000000000000000100000000")
FIELDS = [
    (("int v", 4, 1), -4),
    (("int five", 4, 1), 5),
    (("unsigned int u", 4, 0), 0xFFFFFFF0),
    (("u8 small", 1, 0), 200),
    (("unsigned long ip", LONG, 0), STEXT + 0x10),
    (("u64 wide", 8, 0), 0x1234_5678_9ABC),
    (("const char * known", LONG, 0), 0x9000),
    (("const char * unknown", LONG, 0), 0x9100),
    (("char name[8]", 8, 0), "abc"),
    (("u8 bytes[16]", 16, 0), bytes(range(0, 256, 17))),
    (("u8 ip6[16]", 16, 0), IPV6),
    (("u8 mapped[16]", 16, 0), bytes(10) + b"\xff\xff\xc0\0\2\7"),
    (("u8 peer[8]", 8, 0), b"\2\0\x1f\x90\xc0\0\2\7"),
    (("u8 peer6[28]", 28, 0), b"\x0a\0\0\x50\0\0\0\3" + IPV6 + b"\4\0\0\0"),
    (("s16 row[2]", 4, 1), [-1, 2]),
    (("__data_loc u32[] list", 4, 0), [1, 0xAB]),
    (("__data_loc unsigned long[] mask", 4, 0), [0xF0D]),
]


def trace_of(print_formats, word=8):
    fields, values = [one[0] for one in FIELDS], tuple(one[1] for one in FIELDS)
    events = [Event(n, Format(f"e{n}", fields, text), values) for n, text in enumerate(print_formats)]
    return Trace({0: events}, symbols=SYMBOLS, strings={0x9000: "listed"}, word=word)


CASES = {
    '"%+d % d %+u", REC->five, REC->five, REC->five': "+5  5 5",
    '"%d %d %d", REC->v < 0, REC->v / 2, 10 - REC->v - 1': "1 -2 13",
    '"%d %d %d", 100 - 10 - 2, 100 / 10 / 2, 100 / 10 * 2': "88 5 20",
    '"%d %d %d", (REC)->v, REC->v % 3, REC->v >> 1': "-4 -1 -2",
    '"%d %d %lu %ld", REC->v < 1U, REC->v < 1L, REC->u + 32UL, (long)(REC->u + 32)': "0 1 4294967312 16",
    '"%d %d %d %d", (s8)REC->small, -REC->small, (bool)REC->small, ~REC->small': "-56 -200 1 -201",
    '"%hd %hhu %hx %zu", REC->u, REC->v, REC->v, sizeof(REC->name) + sizeof(u16)': "-16 252 fffc 10",
    '"[%5d|%-5d|%05d|%.3d|%03d]", REC->v, REC->v, REC->v, REC->v, REC->small': "[   -4|-4   |-0004|-004|200]",
    '"%#x %#x %#o %#010x %X %012llx", 0, 255, 8, 1, REC->small, REC->wide': "0x0 0xff 010 0x00000001 C8 123456789abc",
    '"[%*d|%*d|%.*s|%6s|%-6.2s]", 3, 1, -3, 1, 2, REC->name, REC->name, REC->name': "[  1|1  |ab|   abc|ab    ]",
    '"100%% " "joined\\t\\"%c\\101", REC->five > 4 ? \'y\' : \'n\'': '100% joined\t"yA',
    '"%ps %pS %pB", REC->ip, REC->ip, REC->ip + 0xf0': "startup startup+0x10/0x100 startup+0x100/0x100",
    f'"%pf %pF %ps", {SCHEDULE}, {MODULE_WORK} + 1, 0xc1000500': "schedule module_work+0x1/0x40 [demo] 0xc1000500",
    '"%ps %pS %ps", (void *)((unsigned long)(_stext) + REC->five + 0x200), _stext + 0x304 + REC->v, _text + 1': (
        "schedule helper+0x0/0x100 ?"
    ),
    '"%p %px %pK %ps", REC->ip, 1, 0, 0x1008': "00000000c1000010 0000000000000001 0000000000000000 0x1008",
    '"%pM %pMF %pMR %pm", REC->bytes, REC->bytes, REC->bytes, REC->bytes': (
        "00:11:22:33:44:55 00-11-22-33-44-55 55:44:33:22:11:00 001122334455"
    ),
    '"%pI4 %pi4 %pI4h %pI4", REC->bytes, REC->bytes, REC->bytes, &REC->five': "0.17.34.51 000.017.034.051 51.34.17.0 5.0.0.0",
    '"%pI6c %pI6c %pI6", REC->ip6, REC->mapped, REC->ip6': (
        "2001:db8::1:0:0 ::ffff:192.0.2.7 2001:0db8:0000:0000:0000:0001:0000:0000"
    ),
    '"%pISpc %pISpcfs %pISc", REC->peer, REC->peer6, REC->peer6': "192.0.2.7:8080 [2001:db8::1:0:0]:80/3%4 2001:db8::1:0:0",
    '"%pU %pUL", REC->bytes, REC->bytes': "00112233-4455-6677-8899-aabbccddeeff 33221100-5544-7766-8899-AABBCCDDEEFF",
    '"%*ph|%2phC|%*phD|%3phN", 2, REC->bytes, REC->bytes, 2, &REC->bytes[1], REC->bytes + 2': "00 11|00:11|11-22|223344",
    '"%*pb %*pbl %s", 12, __get_dynamic_array(mask), 12, __get_dynamic_array(mask), __get_cpumask(mask)': (
        "f0d 0,2-3,8-11 00000000,00000f0d"
    ),
    '"%pe %pe %pa %pd", -2, -517, &REC->wide, REC->ip': "-ENOENT -EPROBE_DEFER 0x0000123456789abc ?",
    '"%s %s %s", __print_symbolic(REC->five, { 5, "a" }, { 5, "b" }), __print_symbolic(REC->small, { 1, "a" }), '
    '__print_symbolic(REC->v, { -4, "minus" }, { -1, ((void *)0) })': "a 0xc8 minus",
    '"%s|%s|%s", __print_flags(REC->small, ",", { 0xc0, "both" }, { 0x80, "top" }), __print_flags(0, ",", { 1, "a" }), '
    '__print_flags_u64(REC->five, "", { 1, "a" }, { 0, NULL }, { 4, "hidden" })': "both,0x8||a0x4",
    '"%s %s", __print_hex(REC->bytes, 2), __print_hex_str(REC->bytes, REC->five - 2)': "00 11 001122",
    '"%s %s", __print_array(__get_dynamic_array(list), __get_dynamic_array_len(list) / sizeof(u32), 4), '
    "__print_dynamic_array(list, 4)": "{0x1,0xab} {0x1,0xab}",
    '"%s", __print_hex_dump("> ", DUMP_PREFIX_OFFSET, 16, 4, REC->bytes, 8, true)': (
        "\n> 00000000: 33221100 77665544" + " " * 20 + '.."3DUfw\n'
    ),
    '"%d %d %x %u", REC->row[0], REC->row[REC->five - 4], *(u16 *)REC->bytes, ((u32 *)__get_dynamic_array(list))[1]': (
        "-1 2 1100 171"
    ),
    '"%llu.%09u %x", __print_ns_to_secs(REC->wide), __print_ns_without_secs(REC->wide), __fswab16(REC->five)': (
        "20015.998343868 500"
    ),
    '"%d", ({ typeof(REC->v) a = REC->v; int b = 3, c; c = a < b ? a : b; c *= 2; c; })': "-8",
    '"%s", ({ char *s; switch (REC->five) { case 1: s = "one"; break; case 5: case 6: s = "five"; break; '
    'default: s = "other"; } s; })': "five",
    '"%s", ({ const char *at = trace_seq_buffer_ptr(p); static const char *words[] = { "no", "yes" }; union role r; '
    'r.word = REC->u; if (REC->v) trace_seq_printf(p, "%s %u%c", words[REC->five & 1], r.level, 0); at; })': "yes ?",
    '"%llu %d", (unsigned long long)(((ktime_t) { .tv64 = REC->wide }).tv64), REC->five ?: 9': "20015998343868 5",
    '"%s %s", __print_symbolic(REC->five, { HRTIMER_MODE_REL_SOFT, "soft" }), '
    '__print_symbolic(2, { NEVER_HEARD_OF, "no" }, { IOPRIO_CLASS_BE, "BE" })': "soft BE",
    '"age=%lu page=%p ms=%u v=%d", jiffies - REC->u, ((struct page *)vmemmap_base) + REC->u, jiffies_to_msecs(REC->u), '
    "REC->v": "age=? page=? ms=? v=-4",
    '"%s %s %s", REC->known, REC->unknown, (char *)0': "listed ?@9100 (null)",
    '"%d %d %d %s", 1 / (REC->five - 5), REC->row[2], 0 && jiffies, __print_hex(REC->bytes, 17)': "? ? 0 ?",
}


@pytest.mark.parametrize("print_format", CASES)
def test_print_format(kt, print_format):
    assert kt.text(trace_of([print_format])) == "e0: " + CASES[print_format]


def test_a_long_is_the_traced_kernels(kt):
    text = '"%p %lx %lu %d %zu", REC->ip, -1L, REC->u + 32UL, -1L < 1U, sizeof(void *)'
    assert kt.text(trace_of([text], word=4)) == "e0: c1000010 ffffffff 16 0 4"


@pytest.mark.parametrize(
    "text",
    [
        '"%d", REC->missing',
        '"%d %d", REC->v',
        '"%f", 1',
        '"%d", (1',
        '"%d", ' + "(" * 5000,
        '"%d", 1' + "+REC->v" * 900,
        "",
        '"%d", ({ int a0[] = { REC->v }; '
        + "".join(f"int a{n + 1}[] = {{ a{n}[0] + a{n}[0] }}; " for n in range(60))
        + "a60[0]; })",
    ],
    ids=range(8),
)
def test_a_format_that_cannot_be_parsed_falls_back_with_one_warning(kt, text):
    broken = Format("broken", [("int v", 4, 1), ("char name[4]", 4, 0)], text)
    path = kt.save(Trace({0: [Event(n, broken, (-n, "ab")) for n in range(3)]}))
    result = kt.run("report", "--style", "kernel", path)
    assert [line.split("broken: ")[1] for line in result.out.splitlines()] == [f"v={-n} name=ab" for n in range(3)]
    assert result.err.count("cannot use the print format of test:broken") == 1
    assert json.loads(kt.run("formats", "--json", path).out)[0]["print_problem"]


@pytest.mark.parametrize(("doublings", "text"), [(3, "abc" * 8), (60, "?")])
def test_text_that_doubles_is_unknown_past_a_limit(kt, doublings, text):
    double = 's = ({ char *at = trace_seq_buffer_ptr(p); trace_seq_printf(p, "%s%s", s, s); at; }); '
    assert kt.text(trace_of(['"%s", ({ char *s = REC->name; ' + double * doublings + "s; })"])) == f"e0: {text}"


def test_fields_past_the_limit_are_ignored(kt):
    wide = Format("wide", [(f"u8 f{n}", 1, 0) for n in range(1100)], '"%u", REC->f1019')
    result = kt.run("report", Trace({0: [Event(1, wide, [n % 100 for n in range(1100)])]}))
    assert result.out.endswith(" 19\n")
    assert "test:wide: ignoring the fields past the limit of 1024" in result.err


def random_expression(rng, depth):
    if depth == 0:
        return rng.choice(["REC->v", "REC->u", "REC->small", "REC->wide", "REC->row[0]", "7", "3U", "0x80000000", "9L"])
    a, b, c = (random_expression(rng, rng.randrange(depth)) for _ in range(3))
    operator = rng.choice(["+", "-", "*", "&", "|", "^", "<", ">=", "==", "&&", "||"])
    cast = rng.choice(["char", "signed char", "unsigned short", "int", "unsigned", "long long", "unsigned long"])
    return rng.choice(
        [f"{a} {operator} {b}"] * 3
        + [f"({a} {operator} {b})", f"({cast})({a})", f"- {a}", f"~{a}", f"!{a}", f"({a} ? {b} : {c})"]
        + [f"(({a}) >> {rng.randrange(31)})", f"({a}) {rng.choice('/%')} {rng.choice(['3', '-5', '6U', '11L'])}"]
    )


def test_random_expressions_agree_with_the_c_compiler(kt):
    rng = random.Random(1)
    expressions = [f"(long long)({random_expression(rng, 5)})" for _ in range(600)]
    source = (
        "#include <stdio.h>\nstruct { int v; unsigned u; unsigned char small; unsigned long long wide; short row[2]; }"
    )
    source += " *REC, record = {-4, 0xFFFFFFF0, 200, 0x123456789ABC, {-1, 2}};\nint main(void) { REC = &record;\n"
    source += "".join(f'printf("%lld\\n", {one});\n' for one in expressions) + "}\n"
    oracle = kt.folder / "oracle"
    subprocess.run(
        ["cc", "-w", "-fwrapv", "-funsigned-char", "-xc", "-", "-o", oracle], input=source.encode(), check=True
    )
    expected = subprocess.run([oracle], capture_output=True, text=True, check=True).stdout.split()
    lines = kt.lines(trace_of([f'"%lld", {one}' for one in expressions]))[1:]
    assert dict(zip(expressions, (line.split()[-1] for line in lines), strict=True)) == dict(
        zip(expressions, expected, strict=True)
    )


def test_mangled_formats_never_crash(kt):
    rng, texts = random.Random(2), []
    for text in list(CASES) * 60:
        at, other = rng.randrange(len(text)), rng.choice(list(CASES))
        start = rng.randrange(len(other))
        texts.append(text[:at] + other[start : start + rng.randrange(12)] + text[at + rng.randrange(6) :])
    assert len(kt.lines(trace_of(texts), "--style", "json", "--grep", "")) == len(texts)
