"""The text of function_graph."""

import json
import random
import time

import pytest
from textfile import long_graph, read, save

CALLS = [
    ("", "outer() {"),
    ("  1.500 us   ", "  leaf [mod](); /* = 0x0 */"),
    ("", "  /* e: a=1 */"),
    ("+ 12.250 us  ", "}"),
]


@pytest.mark.parametrize("columns", range(32))
def test_a_graph_with_any_columns(kt, columns):
    has_time, has_cpu, has_task, has_flags, has_duration = (columns >> bit & 1 for bit in range(5))
    text = "# tracer: function_graph\n" + "".join(
        f"   64.{5 * n:06} |  " * has_time
        + " 3) " * has_cpu
        + "   bash-207    | " * has_task
        + " d..1. | " * has_flags
        + f"{duration:14}|  " * has_duration
        + call
        + "\n"
        for n, (duration, call) in enumerate(CALLS)
    )
    events = read(kt, text)
    assert [(one["event"], one["fields"].get("func"), one["fields"].get("depth")) for one in events] == [
        ("funcgraph_entry", "outer", 0),
        ("funcgraph_entry", "leaf [mod]", 1),
        ("funcgraph_exit", "leaf [mod]", 1),
        ("e", None, None),
        ("funcgraph_exit", "outer", 0),
    ]
    assert {(one["cpu"], one["pid"]) for one in events} == {(3 if has_cpu else None, 207 if has_task else None)}
    assert (events[2]["fields"]["retval"], events[4]["fields"]["retval"]) == (0, None)
    if has_duration:
        assert [one["fields"]["rettime"] - one["fields"]["calltime"] for one in events[2::2]] == [1500, 12250]
        assert [one["ts"] % 10**9 for one in events] == (
            [0, 5000, 6500, 10000, 15000] if has_time else [0, 0, 1500, 1500, 12250]
        )


def test_a_column_that_cannot_be_read_is_no_part_of_a_name(kt):
    lines = [f"   64.00000{n}{gap}|   3)   1.500 us    |  leaf();\n" for n, gap in enumerate([" ", "    ", " ? "])]
    result = kt.run("report", "--style", "json", save(kt, "# tracer: function_graph\n" + "".join(lines)), status=3)
    entries = [one for one in map(json.loads, result.out.splitlines()) if one.get("event") == "funcgraph_entry"]
    assert [(one["cpu"], one["fields"]["func"]) for one in entries] == [(3, "leaf")] * 2
    assert "at line 4: " in result.err


@pytest.mark.threaded
def test_a_graph_is_followed_from_chunk_to_chunk(kt):
    path = save(kt, long_graph(9000))
    time.sleep(0.02)
    for _ in "surveyed", "cached":
        exits = kt.events(path, "-F", "funcgraph_exit: depth == 0", "-j", "3")
        assert [(one["pid"], one["fields"]["func"]) for one in exits] == [(10, "zero"), (12, "other")]
        assert {one["pid"]: one["events"] for one in kt.info(path)["by_task"]} == {10: 36002, 11: 18001, 12: 18001}
        assert kt.run("report", "--count", "--pid", "11", path).out == "18001\n"


def test_a_timed_graph_prints_as_it_was(kt):
    text = "".join(
        f"   64.{n:06} |   {n % 2})    bash-{207 + n % 2}    |   1.900 us    |  leaf{n % 7}();\n" for n in range(9000)
    )
    path = save(kt, text)
    times = [one["ts"] for one in kt.events(path)]
    assert (len(times), times) == (18000, sorted(times))
    assert kt.run("report", "--style", "kernel", path).out == text


@pytest.mark.threaded
def test_a_graph_is_surveyed_alike_by_any_number_of_threads(kt):
    odd = ["", " 1) ? junk", " 0)               |  /* note: 1 */", " 1)   0.500 us    |  broken(;", "\n" * 9000]
    lines = long_graph(9000).split("\n")
    text = "\n".join(one + f"\n{odd[n // 500 % 5]}" * (n % 500 == 9) for n, one in enumerate(lines))
    path = save(kt, text)
    alone, together = (
        [ask(path, "--no-cache", "-j", threads, status=3) for ask in (kt.info, kt.lines)] for threads in "13"
    )
    assert alone == together
    assert alone[0]["by_event"]["funcgraph_entry"] == 36002


def test_a_call_is_timed_though_another_task_ran_inside_it(kt):
    """trace-cmd names no function at a brace, and b's call has taken the place of a's on the CPU."""
    steps = [
        ("a-1", 0, "entry:                   |  schedule() {"),
        ("b-2", 10, "entry:                   |  vfs_read() {"),
        ("b-2", 30, "exit:       + 20.000 us  |  }"),
        ("a-1", 50, "exit:       + 50.000 us  |  }"),
    ]
    path = kt.folder / "report.txt"
    path.write_text("".join(f"{task:>18}     [000]     1.{us:06}: funcgraph_{rest}\n" for task, us, rest in steps))
    totals = {row["name"]: row["total_ns"] for row in kt.ask("funcs", path)["functions"]}
    assert totals == {"schedule": 50000, "vfs_read": 20000}


@pytest.mark.parametrize("count", [40, 12000])
def test_remembered_calls_keep_their_names_and_durations(kt, count):
    """The greater number of functions fills the memo."""
    rng = random.Random(count)
    names = [f"{'f' * rng.randrange(1, 70)}{n}{'_' * rng.randrange(12)}" for n in range(count)]
    text, expected = "# tracer: function_graph\n", []
    for name in rng.choices(names, k=max(3 * count, 3000)):
        digits = rng.choice([0, 1, 2, 3, 3, 3])
        whole, fraction = rng.randrange(10 ** rng.randrange(1, 7)), rng.randrange(10**digits)
        duration = f"{whole}.{fraction:0{digits}}" if digits else str(whole)
        text += f" 0) {rng.choice(' +!#')} {duration + ' us':11} |  {'  ' * rng.randrange(40)}{name}();\n"
        expected.append((name, whole * 1000 + fraction * 10 ** (3 - digits)))
    exits = [one["fields"] for one in kt.events(save(kt, text), "-e", "funcgraph_exit")]
    assert [(one["func"], one["rettime"] - one["calltime"]) for one in exits] == expected


def odd_graph(rng, count):
    """Lines whose columns, durations and calls take all their forms, in no sensible order."""
    has_time, has_task, by_trace_cmd = rng.random() < 0.7, rng.random() < 0.6, rng.random() < 0.25
    names = [f"{'f' * rng.choice([1, 8, 27, 31, 50, 70])}{n}{rng.choice(['', '.isra.0', ' [m]'])}" for n in range(12)]
    now, cpu, pid = 99_999_000, 0, 7
    for _ in range(count):
        now += rng.choice([0, 1, 1, 2, 30]) - 20 * (rng.random() < 0.002)
        if rng.random() < 0.1:
            cpu, pid = rng.randrange(3), rng.randrange(7, 10)
        name, whole = rng.choice(names), int(10 ** rng.uniform(-1, 5))
        duration = (
            f"{rng.choice('  +!')} {whole}.{rng.randrange(1000):03}"[: rng.choice([8, 10, 10])].rstrip(".") + " us"
        )
        calls = [f"{name}() {{", f"{name}();", "}", f"}} /* {name} */", f"{name}(a=1);", "} /* = 0x5 */", "} (2)"]
        call = rng.choices([*calls, "/* e: a=1 */", f"{name}("], [30, 30, 30, 5, 1, 1, 1, 1, 0.2])[0]
        duration = "" if call.endswith("{") or rng.random() < 0.02 else duration
        stamp, indent = f"{now // 10**6:5}.{now % 10**6:06}", "  " * rng.choice([0, 1, 1, 2, 2, 3, 33, 300])
        if by_trace_cmd:
            event = "funcgraph_exit:" if call.startswith("}") else "funcgraph_entry:"
            start = f"            work-{pid:<5} [{cpu:03}] {stamp}: {event:22}"
        else:
            start = f"{stamp} |  " * has_time + f" {cpu}) " + f"    work-{pid}     | " * has_task
        if rng.random() < 0.005:
            yield rng.choice([f"CPU:{cpu} [LOST 3 EVENTS]", f" {cpu})   work-{pid}   =>   work-{pid + 1}"])
        yield f"{start}{duration:14}|  {indent}{call}"


@pytest.mark.parametrize("seed", range(12))
def test_remembered_lines_read_as_those_parsed_in_full(kt, seed):
    """A line with a log's prefix is never remembered."""
    lines, end = list(odd_graph(random.Random(seed), 700)), "\r\n" if seed % 3 else "\n"
    results = []
    for prefix in ("", "[    1.000000] "):
        path = save(kt, "".join(prefix + line + end for line in lines))
        info = kt.run("info", path, status=(0, 3)).out.splitlines()[1:]
        results.append([info, kt.run("report", "--style", "json", path, status=(0, 3)).out.replace(str(path), "")])
    assert results[0] == results[1]
    assert results[0][1].count("\n") > 700
