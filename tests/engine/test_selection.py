"""Filters: their grammar, their errors, and that every way of evaluating them agrees."""

import fnmatch
import random
import re

import pytest
from datfile import Event, Loss, Trace
from events import RENAME, SAMPLE, SWITCH, TICK, field_values, ticks, workload

SMALL = Trace(
    {
        0: [
            Event(0, SAMPLE, (-8, 4, 2**63, [1, 2], "Read-ahead"), pid=1),
            Event(1, SAMPLE, (3, 2**32 - 1, 5, [1, 0], "write"), pid=2),
            Event(2, SWITCH, ("a", 2, 120, 2, "b", 3, 100), pid=2),
        ],
        1: [Event(3, SWITCH, ("b", 3, 100, 256, "swapper/1", 0, 120), pid=3), Event(4, TICK, (6,), pid=0)],
    }
)


def times(kt, *arguments):
    return [event["ts"] for event in kt.events(*arguments)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("sample", [0, 1]),
        ("SCHED", [2, 3]),
        ("sched/sched_.*,tick", [2, 3, 4]),
        ("sched:sched_switch", [2, 3]),
        ("sched:sched_switch: prev_pid == 3", [3]),
        ("sample:level<0", [0]),
        ("sample: level > -8", [1]),
        ("sample: level == -8 && size == 04 && big == 0x8000000000000000", [0]),
        ("sample: size == -1", [1]),
        ("sample: big > 5", [0]),
        ("sample: big > -1 && level < big && level < 0xffffffffffffffff", [0, 1]),
        ("sample: size & 3", [1]),
        ("sample: size & 6 == 4", [0]),
        ("sample: !(size & 3)", [0]),
        ("sample: level / 2 == -4 && level * 2 + 1 == -15 && 10 - level - 1 == 17 && -level >> 1 == 4", [0]),
        ("sample: level / pair[1] < 100", [0]),
        ("sample: pair[2] == 0 || pair[pair[0]] == 0", [1]),
        ("sample: tag == 'write'", [1]),
        ('sample: tag != "write"', [0]),
        ('sample: tag ~ "[!w]*-a?ead"', [0]),
        ('sample: tag ~ "read*"', []),
        ('sample: tag =~ "^read"', [0]),
        ('sample: tag =~ "\\(x\\|rit\\)e$"', [1]),
        ('sample: tag =~ "a+"', []),
        ('sample: tag !~ "AHEAD"', [1]),
        ('sched_switch: prev_state == "D"', [2]),
        ('sched_switch: prev_state == "R+"', [3]),
        ('sched_switch: prev_state ~ "R*"', [3]),
        ("sched_switch: prev_prio > next_prio", [2]),
        ("sched_switch: prev_comm == COMM", [2, 3]),
        ('*: COMM == "init" || COMM == "<idle>"', [0, 4]),
        (".*: CPU == 1 && PID != 0", [3]),
        ("*: common_pid == 2", [1, 2]),
        ("*: level != 3", [0]),
        ("sample: level == 3 || level == -8 && size == 0", [1]),
        ("sample: (level == 3 || level == -8) && size == 4", [0]),
    ],
)
def test_filter(kt, text, expected):
    path = kt.save(SMALL)
    assert times(kt, path, "-F", text) == expected
    assert (
        times(kt, path, "-v", "-F", text)
        == times(kt, "-F", text, path, "-v")
        == sorted({0, 1, 2, 3, 4} - set(expected))
    )


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["-e", "sched:*", "-e", "tick"], [2, 3, 4]),
        (["-e", "test"], [0, 1, 4]),
        (["-v", "-e", "s*"], [4]),
        (["-F", "sample: level == 3", "-F", "tick"], [1, 4]),
        (["-F", "sample", "-v", "-F", "sample: level == 3"], [0]),
        (["-e", "sample", "-F", "*: PID == 2"], [1]),
        (["--cpu", "1-3", "--pid", "0,2"], [4]),
        (["--from", "1ns", "--to", "0.000000003"], [1, 2]),
        (["--grep", "(?i)TAG=read|n=6"], [0, 4]),
        (["--limit", "0"], []),
        (["--tail", "0"], []),
        (["--tail", "3", "--limit", "2"], [2, 3]),
        (["--tail", "9"], [0, 1, 2, 3, 4]),
        (["--pid", "3", "--context", "1"], [2, 3, 4]),
        (["--pid", "3", "--context", "1", "--cpu", "1"], [3, 4]),
    ],
)
def test_options(kt, arguments, expected):
    assert times(kt, SMALL, *arguments) == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-e", "sched_swtich"], "no event 'sched_swtich'; did you mean 'sched_switch'?"),
        (["-e", "shed:sched_switch"], "no event system 'shed'; did you mean 'sched'?"),
        (["-F", "smaple: level == 1"], "did you mean 'sample'?"),
        (["-F", "sample: levle == 1"], "no field 'levle'; did you mean 'level'?"),
        (["-F", "sample: comm == 'x'"], "did you mean 'COMM'?"),
        (["-F", "sched_switch: prev_state == 'd'"], "no value 'd'; did you mean 'D'?"),
        (["-F", "sample: level =="], "at the end: expected a field"),
        (["-F", "sample: level = 1"], "at column 15 ('='): write == to compare"),
        (["-F", "sample: level"], "expected a comparison"),
        (["-F", "sample: 1 < level < 3"], "expected && or ||"),
        (["-F", "sample: (level == 1"], "expected ')'"),
        (["-F", "sample: tag == 'x"], "a quote is not closed"),
        (["-F", "sample: tag == 1"], "a string cannot be compared with a number"),
        (["-F", "sample: level == 'x'"], "has no names for its values"),
        (["-F", "sample: pair == 1"], "give an array an index"),
        (["-F", "sample: level == 99999999999999999999"], "up to 64 bits"),
        (["-F", "sample: " + "(" * 9000], "nested too deeply"),
        (["-F", "level == 1"], "a filter names its events first"),
        (["--grep", "("], "bad pattern '('"),
        (["--cpu", "3-1"], "not a list of CPUs"),
        (["--pid", "1,"], "not a list of pids"),
        (["--from", "1.0000000001"], "at most nine decimals"),
        (["--to", "1e3"], "not a time"),
        (["--buffer", "tpo"], "did you mean 'top'?"),
    ],
)
def test_a_bad_selection_is_bad_usage(kt, arguments, message):
    result = kt.run("report", SMALL, *arguments, status=2)
    assert message in result.err
    assert not result.out


@pytest.mark.parametrize(
    ("text", "warns"),
    [
        ("n == 1 || n == 2 && n == 3", True),
        ("n == 1 && n == 2 || n == 3", False),
        ("n == 1 || (n == 2 && n == 3)", False),
    ],
)
def test_a_mix_that_trace_cmd_reads_otherwise_gets_a_warning(kt, text, warns):
    assert ("to trace-cmd" in kt.run("report", SMALL, "-F", f"tick: {text}").err) == warns


def test_times_are_exact_and_ticks_are_whole(kt):
    late = 1798197957_698001_001
    assert times(kt, Trace({0: [Event(late + n, TICK, (n,)) for n in range(3)]}), "--from", "1798197957.698001002") == [
        late + 1,
        late + 2,
    ]
    counted = Trace({0: [Event(n, TICK, (n,)) for n in range(9)]}, clock="counter")
    assert times(kt, counted, "--from", "3", "--to", "5") == [3, 4]
    assert "counts ticks" in kt.run("report", counted, "--from", "3.5", status=2).err


def test_context_separates_its_groups(kt):
    lines = kt.lines(Trace(ticks(20)), "-F", "tick: n == 3 || n == 6 || n == 15", "--context", "1")
    assert [line.split("=")[-1] for line in lines[1:]] == ["2", "3", "4", "5", "6", "7", "--", "14", "15", "16"]


def naive_rows(trace):
    """Every event and gap in order, with its task's name at the time: the model, written plainly."""
    keyed = []
    for cpu, records in trace.cpus.items():
        latest = 0
        for at, record in enumerate(records):
            time = (records[at + 1] if isinstance(record, Loss) else record).time
            latest = max(latest, time)
            keyed.append((latest, cpu, at, time, record))
    names, rows = dict(trace.names), []
    for _, cpu, _, time, record in sorted(keyed, key=lambda one: one[:3]):
        if isinstance(record, Loss):
            rows.append({"ts": time, "cpu": cpu, "lost": record.count})
            continue
        fields = field_values(record)
        if record.format is SWITCH:
            names[fields["prev_pid"]] = fields["prev_comm"]
            names[fields["next_pid"]] = fields["next_comm"]
        elif record.format is RENAME:
            names[fields["pid"]] = fields["newcomm"]
        comm = names.get(record.pid) if record.pid else f"swapper/{cpu}"
        head = {"ts": time, "cpu": cpu, "pid": record.pid, "comm": comm, "buffer": "", "system": record.format.system}
        rows.append({**head, "event": record.format.name, "fields": fields})
    return rows


def random_selection(rng, rows):
    """Options, each with its test and whether that applies to gaps too."""
    start, end = sorted(rng.choice(rows)["ts"] for _ in range(2))
    cpus, level = rng.sample(range(3), rng.choice([1, 2])), rng.randrange(-9, 9)
    pids = [rng.choice(rows).get("pid", 0) for _ in range(3)]
    name, glob = rng.choice(["rare", "tick", "task_rename"]), rng.choice(["task3*", "*x", "swapper/1"])

    def sample(test):
        return lambda row: row["event"] == "sample" and test(row["fields"])

    filters = [
        (["-F", f"sample: level < {level} && size & 2"], sample(lambda f: f["level"] < level and f["size"] & 2)),
        (
            ["-v", "-F", "sample: big >= 5 || tag ~ 'r*'"],
            lambda r: not sample(lambda f: f["big"] >= 5 or f["tag"][0] == "r")(r),
        ),
        (["-F", "*: COMM ~ '*x' || n == 3"], lambda r: r["comm"].endswith("x") or r["fields"].get("n") == 3),
        (["-F", 'sched_switch: prev_state == "D"'], lambda r: r["fields"].get("prev_state") == 2),
        (["-e", name], lambda r: r["event"] == name),
        (["--grep", "tag=[rR]ead"], sample(lambda f: re.match("[rR]ead", f["tag"]))),
    ]
    options = [
        (*rng.choice(filters), False),
        (["--from", f"{start}ns"], lambda r: r["ts"] >= start, True),
        (["--to", f"{end}ns"], lambda r: r["ts"] < end, True),
        (["--cpu", ",".join(map(str, cpus))], lambda r: r["cpu"] in cpus, True),
        (["--pid", ",".join(map(str, pids))], lambda r: r["pid"] in pids, False),
        (["--comm", glob], lambda r: fnmatch.fnmatchcase(r["comm"], glob), False),
    ]
    return rng.sample(options, rng.choice([1, 2, 2, 3]))


@pytest.mark.threaded
@pytest.mark.parametrize(
    ("seed", "options"), [(1, {}), (2, {"version": 7, "compression": "zstd", "pages_per_block": 3})]
)
def test_indexed_unindexed_and_naive_agree(kt, seed, options):
    rng, trace = random.Random(seed), workload(seed, 20000, **options)
    path, rows = kt.save(trace), naive_rows(trace)
    assert kt.events(path) == rows
    assert list(kt.cache.iterdir())
    for _ in range(30):
        chosen = random_selection(rng, rows)
        arguments = [word for words, _, _ in chosen for word in words]
        expected = [r for r in rows if all(test(r) for _, test, on_gaps in chosen if on_gaps or "event" in r)]
        places = [at for at, row in enumerate(expected) if "event" in row]
        assert kt.lines(path, *arguments, "--count") == [str(len(places))]
        assert kt.info(path, *arguments)["events"] == len(places)
        count, cut = rng.choice([1, 50, 5000]), rng.choice(["", "--limit", "--tail"])
        if cut and count <= len(places):
            expected = expected[: places[count - 1] + 1] if cut == "--limit" else expected[places[-count] :]
        arguments += [cut, count] if cut else []
        for cache in ([], ["--no-cache"]):
            assert kt.events(path, *arguments, *cache, "-j", rng.choice([1, 2, 3, 8])) == expected, arguments + cache


@pytest.mark.threaded
def test_context_agrees_with_a_naive_one(kt):
    trace = workload(4, 20000)
    trace.cpus = {cpu: [one for one in records if not isinstance(one, Loss)] for cpu, records in trace.cpus.items()}
    path, rows = kt.save(trace), naive_rows(trace)
    matches = [at for at, row in enumerate(rows) if row["event"] == "rare"]
    for context, cut, kept in [(3, [], matches), (5000, ["--limit", 2], matches[:2]), (9, ["--tail", 3], matches[-3:])]:
        near = sorted(
            {at for match in kept for at in range(max(0, match - context), min(len(rows), match + context + 1))}
        )
        assert kt.events(path, "-e", "rare", "--context", context, *cut) == [rows[at] for at in near]


@pytest.mark.threaded
@pytest.mark.parametrize("style", ["trace-cmd", "kernel", "csv"])
def test_output_is_the_same_for_any_number_of_threads(kt, sample, style):
    outputs = {
        kt.run("report", sample, sample, "--style", style, "--ts-diff", "-j", threads).out for threads in (1, 2, 7, 64)
    }
    assert len(outputs) == 1


def test_a_pattern_that_is_too_costly_is_an_error_and_not_a_smaller_count(kt):
    trace = Trace({0: [Event(0, SAMPLE, (0, 0, 0, [0, 0], "a" * 60 + "!b"))]})
    assert "too costly" in kt.run("report", "--count", "--grep", "(a+)+b|!", trace, status=2).err
