"""Scheduler events for the tests, and a simulated machine whose true delays and slices are known."""

import random
from dataclasses import dataclass, field

from datfile import Event, Format, Loss, Trace
from events import RENAME, SWITCH

COMM, PID, PRIO = ("char comm[16]", 16, 0), ("pid_t pid", 4, 1), ("int prio", 4, 1)


def plain(name, *fields, system="sched"):
    """A format that prints nothing. A field that is just a name is a signed word of 64 bits."""
    return Format(name, [(f"s64 {one}", 8, 1) if isinstance(one, str) else one for one in fields], '""', system)


WAKING, WAKEUP, WAKEUP_NEW = (
    plain(name, COMM, PID, PRIO, ("int target_cpu", 4, 1))
    for name in ("sched_waking", "sched_wakeup", "sched_wakeup_new")
)
MIGRATE = plain("sched_migrate_task", COMM, PID, PRIO, "orig_cpu", "dest_cpu")
FORK = plain(
    "sched_process_fork", ("char parent_comm[16]", 16, 0), "parent_pid", ("char child_comm[16]", 16, 0), "child_pid"
)
IRQ_ENTRY = plain("irq_handler_entry", "irq", ("__data_loc char[] name", 4, 0), system="irq")
IRQ_EXIT = plain("irq_handler_exit", "irq", "ret", system="irq")
# Linux 4.9 has other bits for the same states.
OLD_SWITCH = Format(
    "sched_switch",
    SWITCH.fields,
    '"prev_state=%s%s", REC->prev_state & 4095 ? __print_flags(REC->prev_state & 4095, "|", { 1, "S" }, { 2, "D" }, '
    '{ 4, "T" }, { 64, "x" }, { 128, "K" }, { 512, "P" }, { 1024, "N" }) : "R", REC->prev_state & 4096 ? "+" : ""',
    "sched",
)
STATE_BITS = {
    id(SWITCH): {"runnable": [0, 256], "sleeping": [1, 4, 64, 128], "blocked": [2], "dead": [16, 32]},
    id(OLD_SWITCH): {"runnable": [0, 4096], "sleeping": [1, 132, 512, 1026], "blocked": [2, 130], "dead": [64]},
}
STACK = Format("kernel_stack", [("int size", 4, 1), ("unsigned long caller[2]", 16, 0)], '""', "ftrace")
SECOND = 10**9


class Script:
    """Events written out by hand. Times are microseconds from one second, and a task is (name, pid, priority)."""

    def __init__(self, *occupants):
        self.cpus = {cpu: [] for cpu in range(len(occupants))}
        self.running = dict.fromkeys(self.cpus)
        for cpu, task in enumerate(occupants):
            self.switch(0, cpu, task)

    def add(self, time, cpu, form, *values, flags=0):
        task = self.running[cpu]
        self.cpus[cpu].append(Event(SECOND + time * 1000, form, values, task[1] if task else 0, flags))
        return self

    def switch(self, time, cpu, task, state=1):
        idle, before = (f"swapper/{cpu}", 0, 120), self.running[cpu]
        self.add(time, cpu, SWITCH, *(before or idle), state if before else 0, *(task or idle))
        self.running[cpu] = task
        return self

    def wake(self, time, cpu, task, target):
        """It takes a microsecond."""
        return self.add(time, cpu, WAKING, *task, target).add(time + 1, cpu, WAKEUP, *task, target)

    def stack(self, time, cpu, task, *frames):
        """That of a switch is written by the task that leaves."""
        self.cpus[cpu].append(Event(SECOND + time * 1000, STACK, (len(frames), [*frames, 0][:2]), task[1]))
        return self

    def lose(self, cpu):
        self.cpus[cpu].append(Loss(5))
        return self

    def trace(self, **options):
        return Trace(self.cpus, **options)


@dataclass
class Task:
    pid: int
    name: str
    prio: int
    cpu: int
    state: str = "sleeping"  # or blocked, waking, runnable, running, dead
    woken_at: int | None = None  # a wake-up that has begun and not completed
    delay: tuple | None = None  # its kind and start
    is_plain: bool = True  # its delay has passed on one CPU, and off it

    @property
    def who(self):
        return self.name, self.pid, self.prio


@dataclass
class Machine:
    """`style` says which of sched_waking and sched_wakeup are recorded. No two events share a time."""

    seed: int
    style: tuple = (WAKING, WAKEUP)
    switch_format: Format = field(default_factory=lambda: SWITCH)
    cpu_count: int = 3

    def run(self, steps):
        self.rng, self.now = random.Random(self.seed), SECOND
        self.cpus = {cpu: [] for cpu in range(self.cpu_count)}
        self.tasks = [Task(10 + n, f"task{n}", self.rng.choice([9, 49, 120]), n % self.cpu_count) for n in range(7)]
        self.running, self.since = dict.fromkeys(self.cpus), {}
        # (start, end, pid, kind), (start, end, cpu, pid) twice, and the delays that are simple to account for.
        self.delays, self.slices, self.interrupts, self.plain_delays = [], [], [], []
        for cpu in self.cpus:
            self.emit(cpu, IRQ_EXIT, 5, 1)
            self.since[cpu] = self.now
        moves = [self.switch] * 6 + [self.wake] * 4 + [self.complete] * 6 + [self.migrate, self.interrupt, self.change]
        for _ in range(steps):
            self.rng.choice(moves)(self.rng.randrange(self.cpu_count))
        return self

    def emit(self, cpu, form, *values):
        self.now += self.rng.choice([1, 50, 900, 20000])
        task = self.running[cpu]
        if form not in (WAKING, WAKEUP) or any(form is one for one in self.style):
            self.cpus[cpu].append(Event(self.now, form, values, task.pid if task else 0))

    def pick(self, wanted):
        return self.rng.choice([task for task in self.tasks if wanted(task)] or [None])

    def switch(self, cpu):
        before, after = self.running[cpu], self.pick(lambda task: task.state == "runnable" and task.cpu == cpu)
        if not before and not after:
            return
        state = self.rng.choice(["sleeping"] * 9 + ["blocked"] * 4 + ["dead"] + ["runnable"] * 9 * bool(after))
        state = "runnable" if not before else "sleeping" if before.woken_at else state
        idle, bits = (f"swapper/{cpu}", 0, 120), self.rng.choice(STATE_BITS[id(self.switch_format)][state])
        self.emit(cpu, self.switch_format, *(before.who if before else idle), bits, *(after.who if after else idle))
        self.slices.append((self.since[cpu], self.now, cpu, before.pid if before else 0))
        self.running[cpu], self.since[cpu] = after, self.now
        if before:
            before.state, before.is_plain = "waking" if before.woken_at else state, not before.woken_at
            before.delay = ("preemption", self.now) if state == "runnable" else None
        if after:
            after.state = "running"
            self.delays.append((after.delay[1], self.now, after.pid, after.delay[0]))
            if after.is_plain:
                self.plain_delays.append((after.delay[1], self.now, after.pid, cpu))

    def wake(self, cpu):
        """Now and then of a task that is on its way to sleep on another CPU."""
        states = ["sleeping", "blocked"] + ["running"] * (self.rng.random() < 0.3)
        task = self.pick(lambda task: task.state in states and not task.woken_at and task is not self.running[cpu])
        if task:
            self.emit(cpu, WAKING, *task.who, task.cpu)
            task.woken_at = self.now
            task.state = task.state if task.state == "running" else "waking"

    def complete(self, cpu):
        task = self.pick(lambda task: task.woken_at)
        if not task:
            return
        if task.state == "waking" and self.rng.random() < 0.3:
            self.move(cpu, task)
        self.emit(cpu, WAKEUP, *task.who, task.cpu)
        if task.state == "waking":
            task.state, task.delay = "runnable", ("wakeup", task.woken_at if self.style[0] is WAKING else self.now)
        task.woken_at = None

    def move(self, cpu, task):
        target = (task.cpu + self.rng.randrange(1, self.cpu_count)) % self.cpu_count
        self.emit(cpu, MIGRATE, *task.who, task.cpu, target)
        task.cpu, task.is_plain = target, False

    def migrate(self, cpu):
        if task := self.pick(lambda task: task.state == "runnable"):
            self.move(cpu, task)

    def interrupt(self, cpu):
        self.emit(cpu, IRQ_ENTRY, 5, "disk")
        start = self.now
        self.wake(cpu)
        self.emit(cpu, IRQ_EXIT, 5, 1)
        self.interrupts.append((start, self.now, cpu, None))

    def change(self, cpu):
        """A rename, or a new task with a dead one's pid."""
        parent, dead = self.running[cpu], self.pick(lambda task: task.state == "dead")
        if parent and not dead:
            parent.name = f"name{self.rng.randrange(9)}"
            self.emit(cpu, RENAME, parent.pid, parent.name)
        elif dead:
            self.emit(cpu, FORK, *(parent.who[:2] if parent else ("swapper", 0)), dead.name, dead.pid)
            self.emit(cpu, WAKEUP_NEW, *dead.who, dead.cpu)
            dead.state, dead.delay, dead.is_plain = "runnable", ("wakeup", self.now), True

    def lose_some(self, count):
        """Drops runs of events, and returns the times between which each CPU is dark."""
        dark = []
        for cpu, records in self.cpus.items():
            for start in sorted(self.rng.sample(range(1, len(records) - 50, 45), count), reverse=True):
                end = start + self.rng.randrange(1, 40)
                dark.append((records[start - 1].time, records[end].time, cpu))
                records[start:end] = [Loss(end - start)]
        return dark

    def trace(self):
        return Trace(self.cpus)
