"""A simulated machine with all kinds of span, the ways in which a recording of it may be partial, and its truth."""

import random
from collections import defaultdict
from dataclasses import dataclass, replace

from datfile import Event, Loss, Trace
from events import ENTRY, EXIT, HELPER, MARK_WRITE, MARKER, SCHEDULE, SWITCH, SYMBOLS
from schedule import IRQ_ENTRY, IRQ_EXIT, WAKEUP, WAKEUP_NEW, WAKING, Machine, plain

SYS_ENTER, SYS_EXIT = plain("sys_enter", "id", system="raw"), plain("sys_exit", "id", "ret", system="raw")
SOFT_ENTRY, SOFT_EXIT = plain("softirq_entry", "vec", system="irq"), plain("softirq_exit", "vec", system="irq")
FUNCTIONS = {SCHEDULE: "schedule", HELPER: "helper"}
CHOSEN = (10, 12, 13)


class BusyMachine(Machine):
    """Its tasks also make system calls, call functions and write markers, and its CPUs run softirqs."""

    def run(self, steps):
        # (start, end, pid, what) each. States that have not ended are in `entered`, and the rest in `open`.
        self.states, self.syscalls, self.calls, self.markers, self.softirqs = [], [], [], [], []
        self.entered, self.open = {}, defaultdict(list)
        super().run(steps)
        self.states += [(start, self.now, pid, state) for pid, (start, state) in self.entered.items()]
        self.slices += [(self.since[cpu], self.now, cpu, task.pid if task else 0) for cpu, task in self.running.items()]
        self.waits = self.delays + [
            (task.woken_at or task.delay[1], self.now, task.pid, None)
            for task in self.tasks
            if task.state in ("waking", "runnable")
        ]
        return self

    def note_states(self):
        for task in self.tasks:
            state = "runnable" if task.state == "waking" else task.state
            start, before = self.entered.setdefault(task.pid, (0, "sleeping"))
            if state != before:
                self.states.append((start, self.now, task.pid, before))
                self.entered[task.pid] = self.now, state
            if state == "dead":
                for kind in "scm":
                    self.open[kind, task.pid].clear()

    def emit(self, cpu, form, *values):
        self.note_states()
        super().emit(cpu, form, *values)

    def switch(self, cpu):
        super().switch(cpu)
        self.note_states()

    def migrate(self, cpu):
        super().migrate(cpu)
        for _ in range(8):
            self.work(self.rng.randrange(self.cpu_count))
        self.emit(cpu, SOFT_ENTRY, 3)
        start = self.now
        self.interrupt(cpu)
        self.emit(cpu, SOFT_EXIT, 3)
        self.softirqs.append((start, self.now, cpu, None))

    def work(self, cpu):
        if not (task := self.running[cpu]):
            return
        kind = self.rng.choice("ssccm")
        stack = self.open[kind, task.pid]
        if not stack or (kind != "s" and len(stack) < 3 and self.rng.random() < 0.4):
            what = self.rng.choice({"s": [0, 1], "c": list(FUNCTIONS), "m": ["draw", "load"]}[kind])
            values = {"s": (SYS_ENTER, what), "c": (ENTRY, what, len(stack))}
            self.emit(cpu, *values.get(kind, (MARKER, MARK_WRITE, f"B|{task.pid}|{what}")))
            stack.append((self.now, what))
            return
        start, what = stack.pop()
        self.emit(cpu, *{"s": (SYS_EXIT, what, 0), "c": (EXIT,), "m": (MARKER, MARK_WRITE, "E")}[kind])
        if kind == "c":
            self.cpus[cpu][-1] = replace(self.cpus[cpu][-1], values=(what, len(stack), start, self.now))
        spans = {"s": self.syscalls, "c": self.calls, "m": self.markers}[kind]
        spans.append((start, self.now, task.pid, FUNCTIONS[what] if kind == "c" else what))


@dataclass
class Recording:
    paths: list
    is_complete: bool = False  # it has every event
    has_gaps: bool = False  # all that it lacks inside its time is marked as lost


def save(kt, cpus, scope=None, **options):
    note = [(9, b"recorder\0kestrace scope 1\0\0" + scope.encode())] if scope else []
    return kt.save(Trace(cpus, symbols=SYMBOLS, options=note, **options))


def convert(kt, path, *arguments, suffix="dat"):
    result = kt.folder / f"{next(kt.numbers)}.{suffix}"
    return kt.run("convert", path, *arguments, "-o", result).out.split() or [result]


def with_losses(rng, cpus):
    cpus = {cpu: list(records) for cpu, records in cpus.items()}
    for records in cpus.values():
        for start in sorted(rng.sample(range(1, len(records) - 50, 45), 3), reverse=True):
            records[start : start + rng.choice([1, 2, 10, 40])] = [Loss(rng.choice([None, 7]))]
    return cpus


def names_chosen(event):
    """As ftrace's filter of pids has it."""
    named = [event.values[1], event.values[5]] if event.format is SWITCH else []
    named += [event.values[1]] if event.format in (WAKING, WAKEUP, WAKEUP_NEW) else []
    return any(pid in CHOSEN for pid in (event.pid, *named))


def record(kt, machine, way):
    rng, cpus = random.Random(machine.seed), machine.cpus
    first, length = cpus[0][0].time, machine.now - cpus[0][0].time
    split = "--split", f"{length // 5}ns"
    if way in ("whole", "split"):
        path = save(kt, cpus)
        return Recording(convert(kt, path, *split) if way == "split" else [path], is_complete=True)
    if way.startswith("CTF"):
        selection = split if "split" in way else ("--cpu", "0,2")
        return Recording(convert(kt, save(kt, cpus), *selection, suffix="ctf"), is_complete="split" in way)
    if way == "instances":
        some = {cpu: [one for one in cpus[cpu] if one.format not in (IRQ_ENTRY, IRQ_EXIT)] for cpu in (0, 1)}
        return Recording([save(kt, cpus, instances={"all": cpus, "some": some})], is_complete=True)
    if way == "short instance":
        during = {cpu: [one for one in cpus[cpu] if length / 5 < one.time - first < length / 2] for cpu in cpus}
        others = {cpu: [one for one in cpus[cpu] if one.format.system != "sched"] for cpu in cpus}
        return Recording([save(kt, others, instances={"short": during})])
    if way == "losses":
        return Recording([save(kt, with_losses(rng, cpus))], has_gaps=True)
    if way == "overrun":
        kept = {cpu: [Loss(None), *records[rng.randrange(len(records) // 3) :]] for cpu, records in cpus.items()}
        return Recording([save(kt, kept)])
    if way == "split losses":
        return Recording(convert(kt, save(kt, with_losses(rng, cpus)), *split), has_gaps=True)
    if way == "missing piece":
        pieces = convert(kt, save(kt, cpus), *split)
        return Recording(pieces[:2] + pieces[3:], has_gaps=True)
    if way == "cut":
        times = (f"{(first + length * share // 5) / 1e9:.9f}" for share in (1, 4))
        return Recording(convert(kt, save(kt, cpus), "--from", next(times), "--to", next(times)))
    if way in ("cut by CPU", "cut by pid"):
        selection = ("--cpu", "0,2") if "CPU" in way else ("--pid", ",".join(map(str, CHOSEN)))
        return Recording(convert(kt, save(kt, cpus), *selection))
    if way == "cut by pid, with idle":
        return Recording(convert(kt, save(kt, cpus), "--pid", ",".join(map(str, (0, *CHOSEN)))))
    if way == "cut by filter":
        return Recording(convert(kt, save(kt, cpus), "-v", "-F", "sched_switch: prev_pid != 0 && next_pid != 0"))
    if way.endswith("mask"):
        return Recording([save(kt, {0: cpus[0], 2: cpus[2]}, "cpus=0,2" if way == "noted mask" else None)])
    kept = {
        cpu: [one for one in records if isinstance(one, Event) and names_chosen(one)] for cpu, records in cpus.items()
    }
    return Recording([save(kt, kept, "tasks=chosen pids=10,12,13" if way == "noted filter" else None)])


WAYS = ["whole", "split", "instances", "losses", "overrun", "split losses", "missing piece", "cut"]
WAYS += [
    "CTF split",
    "CTF by CPU",
    "short instance",
    "cut by CPU",
    "cut by pid",
    "cut by pid, with idle",
    "cut by filter",
    "noted mask",
    "mask",
    "noted filter",
    "filter",
]
