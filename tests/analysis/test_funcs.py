import re
from collections import Counter, defaultdict
from random import Random
from xml.etree import ElementTree

import pytest
import zstandard
from analysed import ADDRESS, INT, IRQ_ENTRY, IRQ_EXIT, TICK, TIME, check_figures, form, switch
from datfile import Event, Format, Loss, Trace

ENTRY = form("funcgraph_entry", "ftrace", func=ADDRESS, depth=INT)
EXIT = form("funcgraph_exit", "ftrace", func=ADDRESS, depth=INT, calltime=TIME, rettime=TIME)
STACK = Format("kernel_stack", [("int size", 4, 1), ("unsigned long caller[]", 0, 0)], '"x"', "ftrace")
USER_STACK = Format("user_stack", [("unsigned int tgid", 4, 0), ("unsigned long caller[8]", 64, 0)], '"x"', "ftrace")
NAMES = ["alpha", "beta", "gamma", "do_IRQ", "finish_task_switch", '<b>&"x";y', "_etext"]
AT = {name: 0x1000 * (i + 1) for i, name in enumerate(NAMES)}
SYMBOLS = "".join(f"{address:016x} T {name}\n" for name, address in AT.items())
SVG = "{http://www.w3.org/2000/svg}"


def trace_of(cpus):
    return Trace(cpus, symbols=SYMBOLS, names={pid: f"task{pid}" for pid in range(1, 9)})


def entry(time, name, depth, pid=1):
    return Event(time, ENTRY, (AT[name], depth), pid)


def leave(time, name, depth, start, pid=1):
    return Event(time, EXIT, (AT[name], depth, start, time), pid)


def parts(answer):
    return {
        row["name"]: [row[f"{key}_ns"] for key in ("total", "self", "asleep", "irq")] for row in answer["functions"]
    }


class Machine:
    """One task calls, sleeps, moves and is interrupted. Each nanosecond is booked as it passes."""

    def __init__(self, seed):
        self.random, self.now, self.cpu, self.cpus = Random(seed), 1000, 0, {0: [], 1: []}
        self.stack, self.calls, self.folded = [], defaultdict(list), Counter()
        for _ in range(12):
            self.call(self.random.choice(NAMES[:3]))

    def spend(self, part):
        time = self.random.randrange(1, 100000)
        self.now += time
        names = [frame["name"] for frame in self.stack]
        for at, frame in enumerate(self.stack):
            if part != "self" or frame is self.stack[-1]:
                frame[part] += time
            elif "do_IRQ" in names[at + 1 :]:
                frame["irq"] += time
        if part == "self" and names:
            self.folded[";".join(["task1", *names])] += time

    def emit(self, event):
        self.cpus[self.cpu].append(event)

    def sleep(self):
        self.emit(switch(self.now, 1, 0, state=1))
        self.spend("asleep")
        self.cpu = self.random.randrange(2)
        self.emit(switch(self.now, 0, 1))

    def untraced_interrupt(self):
        self.emit(Event(self.now, IRQ_ENTRY, (4, "dev")))
        self.spend("irq")
        self.emit(Event(self.now, IRQ_EXIT, (4, 1)))

    def call(self, name):
        self.spend("self")
        frame, depth = {"name": name, "start": self.now, "self": 0, "asleep": 0, "irq": 0}, len(self.stack)
        self.emit(entry(self.now, name, depth))
        self.stack.append(frame)
        in_interrupt = any(one["name"] == "do_IRQ" for one in self.stack)
        for _ in range(self.random.randrange(4) if depth < 5 else 0):
            self.spend("self")
            choice = self.random.randrange(3 if in_interrupt else 6)
            self.call(NAMES[choice]) if choice < 4 else self.sleep() if choice == 4 else self.untraced_interrupt()
        self.spend("self")
        self.stack.pop()
        self.emit(leave(self.now, name, depth, frame["start"]))
        self.calls[name].append({**frame, "total": self.now - frame["start"]})


@pytest.mark.parametrize("seed", range(8))
def test_simulated_calls_have_their_true_parts(kt, seed):
    machine = Machine(seed)
    path = kt.save(trace_of(machine.cpus))
    answer = kt.ask("funcs", path)
    assert parts(answer) == {
        name: [sum(one[key] for one in calls) for key in ("total", "self", "asleep", "irq")]
        for name, calls in machine.calls.items()
    }
    for row in answer["functions"]:
        check_figures(row, [(one["start"], one["total"]) for one in machine.calls[row["name"]]])
    folded = dict(line.rsplit(" ", 1) for line in kt.run("funcs", path, "--folded").out.splitlines())
    assert {stack: int(weight) for stack, weight in folded.items()} == machine.folded


def test_sleep_is_seen_without_switch_events(kt):
    """From another task on its CPU, and from the function that ends a switch."""
    events = [entry(100, "alpha", 0), entry(200, "beta", 0, 2), leave(300, "beta", 0, 200, 2), entry(1100, "gamma", 1)]
    events += [leave(1110, "gamma", 1, 1100), entry(3110, "finish_task_switch", 1)]
    events += [leave(3120, "finish_task_switch", 1, 3110), leave(3125, "alpha", 0, 100)]
    path = kt.save(trace_of({0: events}))
    assert parts(kt.ask("funcs", path))["alpha"] == [3025, 5, 3000, 0]
    assert kt.run("funcs", path, "--folded", "--asleep").out == "task1;alpha 3000\n"
    assert set(parts(kt.ask("funcs", path, "--pid", "2"))) == {"beta"}


def test_a_gap_spoils_only_the_calls_that_it_may_touch(kt):
    def call(start, name, pid):
        return [entry(start, name, 0, pid), leave(start + 900, name, 0, start, pid)]

    running, asleep, cut = call(100, "alpha", 1), call(100, "beta", 2), call(100, "gamma", 3)
    cpus = {0: running, 1: [asleep[0], switch(200, 2, 0), switch(900, 0, 2), asleep[1]], 2: [cut[0], Loss(4), cut[1]]}
    answer = kt.ask("funcs", trace_of(cpus))
    assert {name: times[0] for name, times in parts(answer).items()} == {"alpha": 900, "beta": None, "gamma": None}
    assert answer["left_out"]["across_gaps"] == 2


def test_exits_alone_give_totals(kt):
    events = [leave(900, "beta", 3, 100), leave(2000, "alpha", 2, 50)]
    assert parts(kt.ask("funcs", trace_of({0: events}))) == {
        "alpha": [1950, None, None, None],
        "beta": [800, None, None, None],
    }
    answer = kt.ask("funcs", trace_of({0: [*events, entry(3000, "gamma", 2), leave(3010, "gamma", 2, 3000)]}))
    assert (set(parts(answer)), answer["left_out"]["without_start"]) == ({"gamma"}, 2)


@pytest.fixture
def stacks(kt):
    def stack(time, *names):
        return Event(time, STACK, (len(names), [AT[name] + 4 for name in names]))

    events = [Event(1, TICK, (1,)), stack(2, "beta", "alpha", "alpha"), Event(3, USER_STACK, (1, [0xABC00, *[0] * 7]))]
    events += [Event(4, TICK, (2,)), stack(5, NAMES[5], "alpha"), Event(6, TICK, (2,)), stack(7, NAMES[5], "alpha")]
    return kt.save(trace_of({0: events}))


def test_stack_events(kt, stacks):
    rows = kt.ask("funcs", stacks)["functions"]
    assert [(row["name"], row["count"], row["innermost"]) for row in rows[:2]] == [("alpha", 3, 0), (NAMES[5], 2, 2)]
    lines = ["task1;0xabc00;alpha;alpha;beta 1", 'task1;alpha;<b>&"x":y 2']
    assert kt.run("funcs", stacks, "--folded").out.splitlines() == lines
    assert kt.run("funcs", stacks, "--folded", "-F", "tick: n == 2").out.splitlines() == lines[1:]


def test_the_flame_graph_is_sound_xml_with_true_widths(kt, stacks, tmp_path):
    kt.run("funcs", stacks, "--svg", tmp_path / "flame.svg")
    groups = ElementTree.parse(tmp_path / "flame.svg").findall(f"{SVG}g")
    widths = {group.find(f"{SVG}title").text: float(group.find(f"{SVG}rect").get("width")) for group in groups}
    assert widths['<b>&"x":y (2 stacks, 66.67%)'] == pytest.approx(widths["all (3 stacks, 100.00%)"] * 2 / 3, abs=1)
    assert len(groups) == 8
    assert kt.run("funcs", stacks, "--svg", "-").out == (tmp_path / "flame.svg").read_text()


def test_refusals(kt, stacks, sample):
    before = stacks.read_bytes()
    assert "replaces only an .svg file" in kt.run("funcs", "--svg", stacks, sample, status=2).err
    assert stacks.read_bytes() == before
    assert "needs function_graph" in kt.run("funcs", stacks, "--folded", "--asleep", status=2).err
    assert "-p function_graph" in kt.run("funcs", sample, status=1).err


@pytest.mark.parametrize("recording", ["x86-6.12-tracer-function_graph", "armhf-graph", "s390x-graph"])
def test_agrees_with_the_kernels_text(kt, corpus, recording):
    folder, leaves, nested = corpus / "lab" / recording, defaultdict(list), set()
    with zstandard.open(folder / "kernel.txt.zst", "rt") as text:
        for line in text:
            if match := re.search(r"([\d.]+) us +\| +([\w.]+)(?: \[\w+\])?\(\);", line):
                leaves[match[2]].append(round(float(match[1]) * 1000))
            nested.update(re.findall(r"([\w.]+)(?: \[\w+\])?\(\) \{", line))
    for name in ("trace.dat", "kernel.txt.zst"):
        rows = {row["name"]: row for row in kt.ask("funcs", folder / name)["functions"]}
        for function in leaves.keys() - nested:
            assert rows[function]["count"] == len(leaves[function])
            assert rows[function]["total_ns"] == pytest.approx(sum(leaves[function]), rel=1e-5)
