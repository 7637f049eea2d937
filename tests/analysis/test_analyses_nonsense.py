"""Events in any order and with any values must give an answer, never a crash."""

from random import Random
from xml.etree import ElementTree

import pytest
from analysed import IRQ_ENTRY, IRQ_EXIT, SOFT_ENTRY, SOFT_EXIT, SWITCH
from datfile import Event, Loss, Stamp
from test_funcs import AT, ENTRY, EXIT, trace_of
from test_syscalls import ENTER, ENTER_READ, EXIT_READ
from test_syscalls import EXIT as CALL_EXIT

KINDS = [IRQ_ENTRY, IRQ_EXIT, SOFT_ENTRY, SOFT_EXIT, SWITCH, ENTRY, EXIT, ENTER, CALL_EXIT, ENTER_READ, EXIT_READ]
EXTREMES = [-1, 2**31 - 1, -(2**31), 2**63 - 1, -(2**63)]


def value(random, declaration):
    if "char" in declaration:
        return random.randbytes(random.randrange(3)) + b"\0"
    if "func" in declaration:
        return random.choice([0, *list(AT.values())[2:5]])
    return random.choice(EXTREMES) if random.random() < 0.2 else random.randrange(3)


def records(random):
    now = 0
    for _ in range(600):
        if random.random() < 0.005:
            yield Loss()
        if random.random() < 0.005:
            yield Stamp(now := random.getrandbits(random.choice([20, 58])))
        now += random.randrange(3)
        kind = random.choice(KINDS)
        yield Event(now, kind, [value(random, one[0]) for one in kind.fields], random.randrange(-1, 3))


@pytest.mark.parametrize("seed", range(5))
def test_nonsense_gives_sound_figures(kt, seed):
    random = Random(seed)
    path = kt.save(trace_of({cpu: list(records(random)) for cpu in range(2)}))
    pairs = ["--start", "sys_enter", "--end", "sys_exit", "--key", "id", "--by", "comm"]
    for command, table, *options in [
        ("irq", "interrupts"),
        ("syscalls", "syscalls", "--by-task", "--arch", "i686"),
        ("funcs", "functions", "--folded"),
        ("hist", "groups", *pairs),
    ]:
        answer = kt.ask(command, path, *options, "--histogram")
        assert sum(row["count"] - row.get("untimed", 0) for row in answer[table]) == sum(
            row["count"] for row in answer["histogram"]
        )
        assert all(
            row["min_ns"] is None or 0 <= row["min_ns"] <= row["p50_ns"] <= row["max_ns"] for row in answer[table]
        )
    assert all(row["duration_ns"] >= 0 for row in kt.ask("spans", path, "--syscalls")["spans"])
    for options in ["waits", "--folded"], ["locks"], ["triage"], ["triage", "--syscalls"], ["explain", *pairs[:6]]:
        kt.run(*options, path, status=(0, 1))
    assert ElementTree.fromstring(kt.run("funcs", path, "--svg", "-").stdout).tag.endswith("svg")
    query = "SELECT count(*) n FROM sys_exit e LEFT JOIN interrupts i ON i.ts <= e.ret AND i.end_ns >= e.ret"
    assert kt.ask("sql", query, path)["rows"][0]["n"] >= kt.info(path)["by_event"]["sys_exit"]
