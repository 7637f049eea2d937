from collections import Counter, defaultdict
from random import Random

import pytest
from analysed import INT, TICK, WORD, check_figures, crosses, form, lose_events
from datfile import Event, Loss, Trace

ENTER, EXIT = form("sys_enter", id=WORD), form("sys_exit", id=WORD, ret=WORD)
ENTER_READ, EXIT_READ = form("sys_enter_read", __syscall_nr=INT), form("sys_exit_read", __syscall_nr=INT, ret=WORD)
X86_64 = {0: "read", 1: "write", 257: "openat"}


def calls(kt, trace, *arguments):
    return kt.ask("syscalls", trace, "--arch", "x86_64", *arguments)


def simulate(seed):
    """Tasks enter on one CPU and leave on any."""
    random, now, cpus, inside, truth = Random(seed), 1000, {cpu: [] for cpu in range(3)}, {}, []
    for _ in range(400):
        now += random.randrange(1, 5000)
        pid = random.randrange(10, 14)
        if pid in inside:
            start, number = inside.pop(pid)
            result = random.choice([0, 7, -2, -11, -5000])
            truth.append({"pid": pid, "name": X86_64[number], "start": start, "end": now, "result": result})
            event = Event(now, EXIT, (number, result), pid)
        else:
            inside[pid] = now, random.choice(sorted(X86_64))
            event = Event(now, ENTER, (inside[pid][1],), pid)
        cpus[random.randrange(3)].append(event)
    cuts = lose_events(random, cpus, seed % 3)
    trace = Trace(cpus, word=random.choice([4, 8]), order=random.choice("<>"))
    return trace, [one for one in truth if not crosses(cuts, one["start"], one["end"])]


def check(answer, truth, key):
    groups = defaultdict(list)
    for one in truth:
        groups[key(one)].append(one)
    assert {key(row) for row in answer["syscalls"] if row["total_ns"]} == set(groups)
    for row in answer["syscalls"]:
        own = groups[key(row)]
        assert row["count"] - row["untimed"] == len(own)
        assert row["errors"] == sum(one["result"] in (-2, -11) for one in own)
        check_figures(row, [(one["start"], one["end"] - one["start"]) for one in own])
    names = {-2: "ENOENT", -11: "EAGAIN"}
    errors = Counter((key(one), names[one["result"]]) for one in truth if one["result"] in names)
    assert {(key(row), row["error"]): row["count"] for row in answer["errors"]} == errors


@pytest.mark.parametrize("seed", range(9))
def test_simulated_calls_have_their_true_times(kt, seed):
    trace, truth = simulate(seed)
    path = kt.save(trace)
    check(calls(kt, path), truth, lambda one: one["name"])
    check(calls(kt, path, "--by-task"), truth, lambda one: (one["pid"], one["name"]))
    first, last = sorted(one["start"] for one in Random(seed).sample(truth, 2))
    chosen = [one for one in truth if one["pid"] == 11 and first <= one["start"] < last]
    window = ["--from", f"{first}ns", "--to", f"{last}ns", "--no-cache"]
    check(calls(kt, path, "--pid", "11", *window), chosen, lambda one: one["name"])


def test_a_gap_that_shows_only_later_still_counts(kt):
    """The task may have left this read on CPU 1, and come back in another."""
    cpus = {
        0: [Event(100, ENTER, (0,), 5), Event(900, EXIT, (0, 1), 5)],
        1: [Event(50, TICK, (0,)), Loss(2), Event(10**9, TICK, (0,))],
    }
    answer = calls(kt, Trace(cpus))
    assert [(row["count"], row["max_ns"]) for row in answer["syscalls"]] == [(1, None)]
    assert "Calls not timed: 1 across a gap" in kt.run("syscalls", Trace(cpus)).out


@pytest.mark.parametrize("selection", [[], ["-e", "sys_enter_read"], ["-F", "sys_exit_read: ret < 0"]])
def test_a_call_recorded_both_ways_counts_once(kt, selection):
    events = []
    for start in (100, 200):
        events += [Event(start, ENTER, (0,)), Event(start + 1, ENTER_READ, (0,))]
        events += [Event(start + 50, EXIT, (0, -512)), Event(start + 51, EXIT_READ, (0, -512))]
    answer = kt.ask("syscalls", Trace({0: events}), *selection)
    assert [(row["name"], row["count"], row["total_ns"]) for row in answer["syscalls"]] == [("read", 2, 100)]
    assert [(row["error"], row["count"]) for row in answer["errors"]] == [("ERESTARTSYS", 2)]
    assert not any(answer["left_out"].values())


def test_calls_that_do_not_return_as_they_came(kt):
    events = [Event(10, ENTER, (15,), 5), Event(30, EXIT, (-1, 0), 5), Event(40, ENTER, (231,), 5)]
    events += [Event(90, EXIT, (56, 0), 5)]
    answer = calls(kt, Trace({0: events}))
    assert [(row["name"], row["total_ns"]) for row in answer["syscalls"]] == [
        ("rt_sigreturn", 20),
        ("exit_group", None),
    ]
    assert answer["left_out"] == {"across_gaps": 0, "without_end": 1, "without_start": 1, "gaps": 0}


@pytest.mark.parametrize(
    ("arch", "name"),
    [("x86_64", "close"), ("i686", "read"), ("armv7l", "read"), ("aarch64", "io_cancel"), ("s390x", "read")],
)
def test_names_follow_the_architecture(kt, arch, name):
    trace = Trace({0: [Event(1, ENTER, (3,)), Event(2, ENTER, (99999,))]})
    assert {row["name"] for row in kt.ask("syscalls", trace, "--arch", arch)["syscalls"]} == {name, "syscall_99999"}


def test_says_what_is_lacking(kt, sample):
    assert "-e raw_syscalls" in kt.run("syscalls", sample, status=1).err
    assert "no architecture 'vax'" in kt.run("syscalls", sample, "--arch", "vax", status=2).err
    result = kt.run("syscalls", Trace({0: [Event(1, ENTER, (3,))]}))
    assert "syscall_3" in result.out
    assert "--arch" in result.err


def test_a_real_recording_agrees_with_a_plain_script(kt, root):
    path, inside, timed = root / "bench/data/mixed.dat", {}, defaultdict(list)
    for event in kt.events(path, "-e", "raw_syscalls", "--to", "16"):
        number = event["fields"]["id"]
        if event["event"] == "sys_enter":
            inside[event["pid"]] = number, event["ts"]
        elif inside.get(event["pid"], (None,))[0] == number:
            start = inside.pop(event["pid"])[1]
            timed[number].append((start, event["ts"] - start))
    rows = {row["name"]: row for row in kt.ask("syscalls", path)["syscalls"]}
    assert rows["read"]["count"] > len(timed[0]) > 1000
    check_figures(rows["socketpair"], timed[53])
