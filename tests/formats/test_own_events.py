"""Events that the kernel prints with code rather than by their print formats."""

import struct

import pytest
from datfile import LONG, Event, Format, Trace
from events import ENTRY, EXIT, HELPER, MARK_WRITE, MARKER, MODULE_WORK, SCHEDULE, SYMBOLS, TICK

IP = ("unsigned long ip", LONG, 0)


def own(name, *fields):
    return Format(name, list(fields), '"unused"', "ftrace")


def integers(size, *names):
    return [(f"u{8 * size} {name}", size, 0) for name in names]


FUNCTION = own("function", IP, ("unsigned long parent_ip", LONG, 0))
BPRINT = own("bprint", IP, ("const char * fmt", LONG, 0), ("u32 buf[]", 0, 0))
WAKEUP = own(
    "wakeup",
    *integers(4, "prev_pid", "next_pid", "next_cpu"),
    *integers(1, "prev_prio", "prev_state", "next_prio", "next_state"),
)
HWLAT = own(
    "hwlat",
    *integers(8, "duration", "outer_duration", "nmi_total_ts", "tv_sec", "tv_nsec"),
    *integers(4, "nmi_count", "seqnum", "count"),
)
OSNOISE = own(
    "osnoise",
    *integers(8, "noise", "runtime", "max_sample"),
    *integers(4, "hw_count", "nmi_count", "irq_count", "softirq_count", "thread_count"),
)
REPEATS = own("func_repeats", *FUNCTION.fields, *integers(2, "count", "top_delta_ts"), *integers(4, "bottom_delta_ts"))
NUMBER = ("int __syscall_nr", 4, 1)
PROBE = Format(
    "open",
    [("unsigned long __probe_ip", LONG, 0), ("__data_loc char[] path", 4, 1)],
    '"(%lx) path=\\"%s\\"", REC->__probe_ip, __get_str(path)',
)
RETURN_PROBE = Format(
    "opened",
    [("unsigned long __probe_func", LONG, 0), ("unsigned long __probe_ret_ip", LONG, 0), ("s64 fd", 8, 1)],
    '"(%lx <- %lx) fd=%Ld", REC->__probe_func, REC->__probe_ret_ip, REC->fd',
)
SYNTHETIC = Format(
    "late",
    [("u64 us", 8, 0), ("__data_loc char[] comm", 4, 1)],
    '"us=%llu, comm=%s", REC->us, __get_str(comm)',
    "synthetic",
)


def trace_of(*events, **options):
    return Trace({0: list(events)}, symbols=SYMBOLS, **options)


@pytest.mark.parametrize(
    ("kind", "values", "text"),
    [
        (FUNCTION, (HELPER, SCHEDULE + 5), "helper <-schedule"),
        (FUNCTION, (MODULE_WORK, 0x50), "module_work <-0x00000050"),
        (FUNCTION, (HELPER, 0), "helper"),
        (REPEATS, (HELPER, SCHEDULE, 3, 0, 2000), "helper <-schedule (repeats: 3, last_ts:     0.999998)"),
        (MARKER, (MARK_WRITE, "B|1|draw\n"), "tracing_mark_write: B|1|draw"),
        (MARKER, (MARK_WRITE, "\n"), "tracing_mark_write: "),
        (MARKER, (MARK_WRITE, ""), "tracing_mark_write: "),
        (MARKER, (MARK_WRITE, "one\ntwo\n"), "tracing_mark_write: one\ntwo"),
        (own("bputs", IP, ("const char * str", LONG, 0)), (HELPER, 0x9000), 'helper: a\\b "c"\t100%'),
        (own("raw_data", ("unsigned int id", 4, 0), ("char buf[]", 0, 0)), (42, b"\0a\xff\1"), "# 2a buf: 00 61 ff 01"),
        (
            own("kernel_stack", ("int size", 4, 1), ("unsigned long caller[8]", 0, 0)),
            (3, [HELPER, 0x7FFFFFFF, SCHEDULE, HELPER]),
            "<stack trace>\n => helper\n => [FTRACE TRAMPOLINE]\n => schedule",
        ),
        (
            own("user_stack", ("unsigned int tgid", 4, 0), ("unsigned long caller[3]", 24, 0)),
            (1, [0x401000, 0, 5]),
            "<user stack trace>\n =>  <0000000000401000>",
        ),
        (WAKEUP, (9, 1, 3, 120, 1, 49, 0), "       9:120:S   + [003]       1: 49:R init"),
        (HWLAT, (14, 15, 0, 17, 300, 0, 1, 5), "#1     inner/outer(us):   14/15    ts:17.000000300 count:5"),
        (
            HWLAT,
            (14, 15, 8, 17, 3, 2, 1, 5),
            "#1     inner/outer(us):   14/15    ts:17.000000003 count:5 nmi-total:8 nmi-count:2",
        ),
        (
            OSNOISE,
            (11996, 11998, 8765, 836, 0, 1, 0, 2),
            "11998      11996   0.01666    8765    836      0      1      0      2",
        ),
        (
            own("timerlat", *integers(4, "seqnum", "context"), *integers(8, "timer_latency")),
            (102, 1, 7717),
            "#102   context thread timer_latency      7717 ns",
        ),
        (
            Format("sys_enter_read", [NUMBER, ("int fd", LONG, 0), ("char * buf", LONG, 0)], '""', "syscalls"),
            (0, 3, 255),
            "sys_read(fd: 3, buf: ff)",
        ),
        (
            Format("sys_exit_read", [NUMBER, ("long ret", LONG, 1)], '""', "syscalls"),
            (0, -2),
            "sys_read -> 0xfffffffffffffffe",
        ),
        (PROBE, (SCHEDULE + 4, "/dev/null"), 'open: (schedule+0x4/0x100) path="/dev/null"'),
        (PROBE, (0x401126, b""), "open: (0x401126) path=(fault)"),
        (RETURN_PROBE, (HELPER, SCHEDULE + 9, -2), "opened: (schedule+0x9/0x100 <- helper) fd=-2"),
        (SYNTHETIC, (169, "bash"), "late: us=169 comm=bash"),
    ],
)
def test_text(kt, kind, values, text):
    assert kt.text(trace_of(Event(10**9, kind, values), strings={0x9000: 'a\\b "c"\t100%\n'})) == text


@pytest.mark.parametrize(
    ("text", "arguments", "release", "expected"),
    [
        ("%hd %hhu %c %d\n", struct.pack("<hBci", -2, 200, b"x", 7), "6.12", "-2 200 x 7"),
        ("%hd %hhu %c %d\n", struct.pack("<iic3xi", -2, 200, b"x", 7), "6.15", "-2 200 x 7"),
        ("%hd %hhu %c %d\n", struct.pack("<iic3xi", -2, 200, b"x", 7), "6.12", "-2 200 x 7"),
        ("%c %llx %s %*d", struct.pack("<c3xQ4sii", b"a", 2**40, b"odd", 3, 1), "6.12", "a 10000000000 odd   1"),
        ("%pI4 %ps", struct.pack("<12sQ", b"192.0.2.77", SCHEDULE), "6.12", "192.0.2.77 schedule"),
        ("%pI4 %d", struct.pack("<Qi", 0xC0FFEE00, 1), "4.4", "? 1"),
        ("%d %d", struct.pack("<i", 1), "6.12", "1 ?"),
    ],
)
def test_trace_printk(kt, text, arguments, release, expected):
    uname = (5, f"Linux host {release}.0 x86_64\0".encode())
    trace = trace_of(Event(0, BPRINT, (HELPER, 0x9000, arguments)), strings={0x9000: text}, options=[uname])
    assert kt.text(trace) == kt.events(trace)[0]["text"] == "helper: " + expected


@pytest.mark.parametrize(("release", "size"), [("6.12", "0x40"), ("6.1", "0xffffffffffffffe0")])
def test_the_size_of_a_modules_data_is_what_that_kernel_prints(kt, release, size):
    trace = trace_of(
        Event(0, Format("e", [IP], '"%pS", REC->ip'), (0xD0001020,)), options=[(5, f"Linux h {release} x".encode())]
    )
    trace.symbols += "00000000d0001020 r table\t[demo]\n00000000d0001060 r other\t[demo]\n"
    assert kt.text(trace) == f"e: table+0x0/{size} [demo]"


def test_function_graph(kt):
    trace = trace_of(
        Event(1000, ENTRY, (SCHEDULE, 0)),
        Event(2000, ENTRY, (HELPER, 1)),
        Event(3000, EXIT, (HELPER, 1, 0, 12345)),
        Event(4000, MARKER, (MARK_WRITE, "hello\n")),
        Event(5000, TICK, (1,)),
        Event(6000, EXIT, (SCHEDULE, 0, 0, 12345678)),
        Event(7999, EXIT, (MODULE_WORK, 0, 0, 999), pid=0),
    )
    rule = " " + "-" * 42
    assert kt.lines(trace, "--style", "kernel") == [
        "    0.000001 |   0)     init-1     |               |  schedule() {",
        "    0.000002 |   0)     init-1     | + 12.345 us   |    helper();",
        "    0.000004 |   0)     init-1     |               |  /* hello */",
        "    0.000005 |   0)     init-1     |               |  /* tick: n=1 */",
        "    0.000006 |   0)     init-1     | * 12345.67 us |  }",
        rule,
        " 0)     init-1     =>    <idle>-0   ",
        rule,
        "",
        "    0.000007 |   0)    <idle>-0    |   0.999 us    |  } /* module_work [demo] */",
    ]
    assert [line.split(": ", 1)[1] for line in kt.lines(trace, "-e", "funcgraph_*")[1:4]] == [
        "funcgraph_entry:                   |  schedule() {",
        "funcgraph_entry:      + 12.345 us  |    helper();",
        "funcgraph_exit:       # 12345.678 us |  }",
    ]
    assert len(kt.lines(trace, "-N")) == 1 + 7


@pytest.mark.parametrize("lead", [0, 1])
def test_a_leaf_is_one_line_across_pages_and_chunks(kt, lead):
    """Pages of 128 bytes hold an entry and an exit each; with a lead, every border falls between the two."""
    events = [Event(0, MARKER, (MARK_WRITE, "x" * 40))] * lead
    for n in range(1, 9000):
        events += [Event(2000 * n, ENTRY, (HELPER, 0)), Event(2000 * n + 1000, EXIT, (HELPER, 0, 0, 1000))]
    path = kt.save(trace_of(*events, page_size=128))
    for options in [(), (), ("-e", "funcgraph_entry"), ("--context", "2", "--pid", "1")]:
        lines = kt.lines(path, *options)[1:]
        assert sum(line.endswith("1.000 us   |  helper();") for line in lines) == 8999 >= len(lines) - lead
    # The first chunk ends with this entry, and the selection with it.
    assert kt.lines(path, "--to", f"{2000 * 2048 + 1}ns")[-1].endswith("helper();")


def test_trace_cmd_indents_a_function_under_its_caller(kt):
    calls = [(SCHEDULE, MARK_WRITE + 1), (HELPER, SCHEDULE + 1), (MODULE_WORK, HELPER + 1), (HELPER, MARK_WRITE + 2)]
    lines = kt.lines(trace_of(*(Event(n, FUNCTION, call) for n, call in enumerate(calls))))[1:]
    assert [line.split("function:" + " " * 13)[1] for line in lines] == [
        "schedule",
        "   helper",
        "      module_work",
        "helper",
    ]
