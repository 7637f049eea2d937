"""A simulated service whose requests pass along a chain of tasks, with the true cause of each nanosecond."""

import random
from collections import Counter

from events import MARK_WRITE, MARKER
from schedule import IRQ_ENTRY, IRQ_EXIT, SECOND, Script, plain

TIMER_ENTRY = plain("hrtimer_expire_entry", "hrtimer", "now", system="timer")
TIMER_EXIT = plain("hrtimer_expire_exit", "hrtimer", system="timer")
ISSUE, COMPLETE = (
    plain(f"block_rq_{name}", "dev", "sector", "nr_sector", ("char rwbs[8]", 8, 0), system="block")
    for name in ("issue", "complete")
)


def mark(script, time, cpu, text):
    return script.add(time, cpu, MARKER, MARK_WRITE, text)


class Service:
    """Stage N runs on CPU N, where a rival may get in its way. Times are microseconds, as in a Script."""

    def __init__(self, seed, stages):
        self.rng, self.now = random.Random(seed), 10
        self.stages = [(f"stage{n}", 100 + n, 120) for n in range(stages)]
        self.rivals = [(f"rival{n}", 1000 + n, 120) for n in range(stages)]
        self.script = Script(*self.stages)
        self.truth, self.path = Counter(), []
        for cpu in range(stages):
            self.script.switch(5, cpu, None)

    def spend(self, stage, kind, pid=None, time=None):
        time = time or self.rng.choice([3, 40, 900])
        self.truth[kind, pid] += time * 1000
        self.path.append((SECOND + self.now * 1000, SECOND + (self.now + time) * 1000, self.stages[stage][1]))
        self.now += time

    def arrive(self, stage):
        """It has just been woken, onto an idle CPU."""
        self.spend(stage, "wakeup", time=1)
        self.spend(stage, "idle_exit", time=2)
        self.script.switch(self.now, stage, self.stages[stage])

    def call(self, stage):
        """The callee gets its CPU while the caller still runs, and the caller is woken before the callee sleeps."""
        script, callee = self.script, self.rng.randrange(stage + 1, min(stage + 3, len(self.stages)))
        script.wake(self.now, stage, self.stages[callee], callee).switch(self.now + 2, callee, self.stages[callee])
        self.spend(stage, "running", self.stages[stage][1], 3)
        script.switch(self.now, stage, None)
        self.work(callee)
        script.wake(self.now, callee, self.stages[stage], stage).switch(self.now + 2, callee, None)
        self.arrive(stage)

    def sleep(self, stage):
        self.script.switch(self.now, stage, None)
        self.spend(stage, "sleep", self.stages[stage][1])
        self.script.add(self.now - 1, stage, TIMER_ENTRY, 7, 0).wake(self.now, stage, self.stages[stage], stage)
        self.script.add(self.now + 1, stage, TIMER_EXIT, 7)
        self.spend(stage, "irq", time=1)
        self.spend(stage, "idle_exit", time=2)
        self.script.switch(self.now, stage, self.stages[stage])

    def read(self, stage):
        script, request = self.script, (8 << 20, self.now, 8, "R")
        script.add(self.now, stage, ISSUE, *request).switch(self.now, stage, None, 2)
        self.spend(stage, "io", self.stages[stage][1])
        script.add(self.now - 1, stage, IRQ_ENTRY, 9, "disk").add(self.now - 1, stage, COMPLETE, *request)
        script.wake(self.now, stage, self.stages[stage], stage).add(self.now + 1, stage, IRQ_EXIT, 9, 1)
        self.spend(stage, "irq", time=1)
        self.spend(stage, "idle_exit", time=2)
        script.switch(self.now, stage, self.stages[stage])

    def be_preempted(self, stage):
        rival = self.rivals[stage]
        self.script.wake(self.now - 2, stage, rival, stage).switch(self.now, stage, rival, 256)
        self.spend(stage, "task", rival[1])
        self.script.switch(self.now, stage, self.stages[stage])

    def be_interrupted(self, stage):
        self.script.add(self.now, stage, IRQ_ENTRY, 5, "eth0")
        self.spend(stage, "irq")
        self.script.add(self.now, stage, IRQ_EXIT, 5, 1)

    def work(self, stage):
        moves = [self.sleep, self.read, self.be_preempted, self.be_interrupted]
        self.spend(stage, "running", self.stages[stage][1])
        for move in self.rng.choices(moves + [self.call] * 3 * (stage + 1 < len(self.stages)), k=3):
            move(stage)
            self.spend(stage, "running", self.stages[stage][1])

    def request(self):
        self.script.switch(self.now, 0, self.stages[0])
        mark(self.script, self.now, 0, "B|100|request 1")
        self.work(0)
        mark(self.script, self.now, 0, "E|100")
        for cpu in self.script.cpus:
            self.script.add(self.now + 10, cpu, IRQ_EXIT, 5, 1)
        return self
