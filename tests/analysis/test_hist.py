import csv
import io
from collections import Counter, defaultdict
from random import Random

import pytest
from analysed import ADDRESS, INT, TEXT, TICK, WORD, check_figures, crosses, form, lose_events, percentile
from datfile import Event, Format, Trace

SAMPLE = form("sample", value=WORD, kind=TEXT, site=ADDRESS)
OPEN, CLOSE = form("open", id=INT, who=TEXT), form("close", handle=INT, status=INT)


def samples(values, kind="a", site=0):
    return Trace({0: [Event(10 + i, SAMPLE, (value, kind, site)) for i, value in enumerate(values)]})


def groups(kt, *arguments):
    return [tuple(row.values()) for row in kt.ask("hist", *arguments)["groups"]]


@pytest.mark.parametrize("seed", range(6))
def test_distributions_are_exact_or_within_their_bound(kt, seed):
    random = Random(seed)
    count, bits = (300, 5000)[seed % 2], (8, 40, 63)[seed % 3]
    values = [random.getrandbits(random.randrange(bits + 1)) * random.choice([1, 1, -1]) for _ in range(count)]
    answer = kt.ask("hist", samples(values), "--value", "value")
    (row,) = answer["groups"]
    assert (row["count"], row["min"], row["max"]) == (count, min(values), max(values))
    assert row["total"] == (sum(values) if -(2**63) <= sum(values) < 2**63 else None)
    assert row["mean"] == pytest.approx(sum(values) / count)
    assert row["max_at_ns"] == 10 + values.index(max(values))
    for share in (50, 90, 99):
        assert abs(row[f"p{share}"] - percentile(values, share)) <= (
            abs(percentile(values, share)) / 256 if count > 2048 else 0
        )
    assert sum(one["count"] for one in answer["histogram"]) == count
    for one in answer["histogram"]:
        assert one["count"] == sum(one["from"] <= value <= one["to"] for value in values)


@pytest.mark.parametrize("value", [2**63 - 1, -(2**63)])
def test_extremes(kt, value):
    answer = kt.ask("hist", samples([value] * 2100), "--value", "value")
    assert [(row["total"], row["mean"], row["p50"]) for row in answer["groups"]] == [(None, float(value), value)]
    assert [row["count"] for row in answer["histogram"]] == [2100]


def test_counts_agree_with_the_events(kt, sample):
    events = kt.events(sample, "-e", "sched_switch", "--cpu", "1")
    expected = Counter((event["comm"], event["fields"]["next_prio"]) for event in events)
    rows = groups(kt, sample, "--cpu", "1", "--by", "comm", "--by", "next_prio")
    assert {row[:2]: row[3] for row in rows} == expected
    assert [row[3] for row in rows] == sorted(expected.values(), reverse=True)
    assert {row[0]: row[2] for row in groups(kt, sample)} == kt.info(sample)["by_event"]
    assert {row[0] for row in groups(kt, sample, "--value", "prev_state.label")} >= {"S", "D", "R+"}


def test_a_field_hides_a_built_in_but_for_capitals(kt, sample):
    (event,) = kt.events(sample, "-e", "sched_waking", "--limit", "1")
    assert groups(kt, sample, "-e", "sched_waking", "--limit", "1", "--by", "pid,PID")[0][:2] == (
        event["fields"]["pid"],
        event["pid"],
    )


def test_conversions_and_elements(kt):
    trace = samples([-5, 0, 7, 100, 127], site=0x1010)
    trace.symbols = "0000000000001000 T alpha\n0000000000002000 T _etext\n"
    assert [row[::2] for row in groups(kt, trace, "--by", "value.log2")] == [(-4, 1), (0, 1), (4, 1), (64, 2)]
    assert [row[::2] for row in groups(kt, trace, "--by", "value.buckets=10")] == [(-10, 1), (0, 2), (100, 1), (120, 1)]
    assert groups(kt, trace, "--by", "site.sym,site.hex,site") == [("alpha", "0x1010", 0x1010, 100, 5)]
    arrays = Trace({0: [Event(1, Format("list", [("int count[2]", 8, 1)], '"x"'), ([4, -5],))]})
    assert kt.ask("hist", arrays, "--by", "count[1],count[2],count")["groups"] == [
        {"count[1]": -5, "count[2]": None, "field_count": "[4,-5]", "percent": 100, "count": 1}
    ]


def test_an_unsigned_value_past_63_bits_is_a_key_but_no_value(kt):
    trace = samples([1], site=2**64 - 1)
    assert groups(kt, trace, "--by", "site")[0][0] == 2**64 - 1
    assert kt.ask("hist", trace, "--value", "site")["left_out"]["without_value"] == 1


@pytest.mark.parametrize("seed", range(6))
def test_pairs_have_their_true_times(kt, seed):
    random, now, cpus, opened, truth = Random(seed), 100, {0: [], 1: []}, {}, []
    for _ in range(500):
        now += random.randrange(1, 900)
        key, who, status = random.randrange(6), random.choice(["ann", "b" * 40]), random.randrange(2)
        if random.random() < 0.5:
            opened[key] = now, who
            event = Event(now, OPEN, (key, who))
        else:
            truth += [(*opened.pop(key), now, status)] if key in opened else []
            event = Event(now, CLOSE, (key, status))
        cpus[random.randrange(2)].append(event)
    cuts, expected = lose_events(random, cpus, seed % 3), defaultdict(list)
    for start, who, end, status in truth:
        if not crosses(cuts, start, end):
            expected[who, status].append((start, end - start))
    rows = kt.ask("hist", Trace(cpus), "--start", "open", "--end", "close", "--key", "id=handle", "--by", "who,status")[
        "groups"
    ]
    assert len(rows) == len(expected)
    for row in rows:
        check_figures(row, expected[row["who"], row["status"]])


def test_periods_and_filters_on_the_ends(kt):
    trace = kt.save(
        Trace({cpu: [Event(10 + cpu + 7 * (cpu + 1) * i, TICK, (i % 2,)) for i in range(9)] for cpu in (0, 1)})
    )
    rows = kt.ask("hist", trace, "--start", "tick", "--end", "tick", "--key", "cpu", "--by", "end.cpu")["groups"]
    assert [(row["end.cpu"], row["count"], row["min_ns"], row["max_ns"]) for row in rows] == [
        (1, 8, 14, 14),
        (0, 8, 7, 7),
    ]
    rows = kt.ask("hist", trace, "--start", "tick: n == 1", "--end", "tick: n == 0", "--key", "cpu", "--cpu", "0")[
        "groups"
    ]
    assert [(row["count"], row["total_ns"]) for row in rows] == [(4, 28)]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["-e", "sched_switch", "--by", "next_pdi"], 2, "no field 'next_pdi'; did you mean 'next_pid'?"),
        (["--by", "next_pid.sim"], 2, "one of .sym"),
        (["--by", "next_comm.hex"], 2, "neither an integer"),
        (["--by", "cpu.buckets=0"], 2, "is not a field"),
        (["--by", "cpu[1"], 2, "is not a field"),
        (["--by", ",".join(["cpu"] * 9)], 2, "at most 8"),
        (["--start", "sched_waking"], 2, "both --start and --end"),
        (["--start", "sched_waking", "--end", "sched_switch", "--key", "target_cpu"], 2, "no field 'target_cpu'"),
        (["--start", "sched_waking", "--end", "sched_switch: next_pid == 99999"], 1, "no event passes --end"),
        (["--json", "--csv"], 2, "not both"),
        (["--table", "nope"], 2, "the tables are groups, left_out"),
        (["--sort", "cuont"], 2, "did you mean 'count'?"),
    ],
)
def test_refusals(kt, sample, arguments, status, message):
    assert message in kt.run("hist", sample, *arguments, status=status).err


def test_text_from_a_trace_stays_text_in_each_form(kt):
    path = kt.save(samples([1], kind=b'=1+1,"\x1b[2J\n\xff\0'))
    text = kt.run("hist", path, "--by", "kind").out
    assert text.splitlines()[1].startswith('=1+1,"\\x1b[2J\\x0a\\xff  100.0%')
    assert groups(kt, path, "--by", "kind")[0][0] == '=1+1,"\x1b[2J\n\\xff'
    rows = list(csv.reader(io.StringIO(kt.run("hist", path, "--by", "kind", "--csv").out)))
    assert rows == [["kind", "percent", "count"], ["'=1+1,\"\\x1b[2J\n\\xff", "100.0000", "1"]]


def test_tables_are_aligned_sorted_and_cut(kt):
    events = [Event(1, OPEN, (1, "é")), Event(1000, OPEN, (2, "longer")), Event(1000, CLOSE, (1, 0))]
    path = kt.save(Trace({0: [*events, Event(1_000_000_600, CLOSE, (2, 0))]}))
    asked = ["hist", path, "--start", "open", "--end", "close", "--key", "id=handle", "--by", "who"]
    assert kt.run(*asked).out.splitlines() == [
        "who     count    total     mean      p50      p99      max       max at",
        "longer      1  1.000 s  1.000 s  1.000 s  1.000 s  1.000 s  0.000001000",
        "é           1   999 ns   999 ns   999 ns   999 ns   999 ns  0.000000001",
    ]
    assert [row[0] for row in groups(kt, *asked[1:], "--sort", "max at", "--rows", "1")] == ["longer"]
    assert kt.run(*asked, "--histogram", "--table", "histogram", "--csv").out.splitlines()[2] == "é,512,1023,1"


def test_ticks_are_not_called_nanoseconds(kt):
    trace = Trace({0: [Event(10, TICK, (0,)), Event(5010, TICK, (0,))]}, clock="x86-tsc")
    assert "5000 ticks" in kt.run("hist", trace, "--start", "tick", "--end", "tick").out
    assert kt.ask("hist", trace)["ticks"] is True
