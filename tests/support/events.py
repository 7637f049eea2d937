"""Formats that many tests use, and a random but seeded workload made of them."""

import random

from datfile import LONG, Event, Format, Loss, Trace, field_name

TICK = Format("tick", [("int n", 4, 1)], '"n=%d", REC->n')
SWITCH = Format(
    "sched_switch",
    [
        ("char prev_comm[16]", 16, 0),
        ("pid_t prev_pid", 4, 1),
        ("int prev_prio", 4, 1),
        ("long prev_state", LONG, 1),
        ("char next_comm[16]", 16, 0),
        ("pid_t next_pid", 4, 1),
        ("int next_prio", 4, 1),
    ],
    '"prev_comm=%s prev_pid=%d prev_prio=%d prev_state=%s%s ==> next_comm=%s next_pid=%d next_prio=%d", '
    "REC->prev_comm, REC->prev_pid, REC->prev_prio, (REC->prev_state & 0xff) ? "
    '__print_flags(REC->prev_state & 0xff, "|", { 1, "S" }, { 2, "D" }, { 0x80, "I" }) : "R", '
    'REC->prev_state & 0x100 ? "+" : "", REC->next_comm, REC->next_pid, REC->next_prio',
    "sched",
)
RENAME = Format(
    "task_rename",
    [("pid_t pid", 4, 1), ("char newcomm[16]", 16, 0)],
    '"pid=%d newcomm=%s", REC->pid, REC->newcomm',
    "task",
)
SAMPLE = Format(
    "sample",
    [
        ("s16 level", 2, 1),
        ("u32 size", 4, 0),
        ("u64 big", 8, 0),
        ("u32 pair[2]", 8, 0),
        ("__data_loc char[] tag", 4, 0),
    ],
    '"level=%d size=%u big=%llx tag=%s", REC->level, REC->size, REC->big, __get_str(tag)',
)
RARE = Format("rare", [("int n", 4, 1)], '"rare %d", REC->n', "other")
MARKER = Format(
    "print", [("unsigned long ip", LONG, 0), ("char buf[]", 0, 0)], '"%ps: %s", REC->ip, REC->buf', "ftrace"
)
FUNCTION = Format(
    "function",
    [("unsigned long ip", LONG, 0), ("unsigned long parent_ip", LONG, 0)],
    '" %ps <-- %ps", (void *)REC->ip, (void *)REC->parent_ip',
    "ftrace",
)
ENTRY = Format(
    "funcgraph_entry",
    [("unsigned long func", LONG, 0), ("int depth", 4, 1)],
    '"--> %ps (%d)", (void *)REC->func, REC->depth',
    "ftrace",
)
EXIT = Format(
    "funcgraph_exit",
    [("unsigned long func", LONG, 0), ("int depth", 4, 1), ("u64 calltime", 8, 0), ("u64 rettime", 8, 0)],
    '"<-- %ps (%d)", (void *)REC->func, REC->depth',
    "ftrace",
)

SYMBOLS = (
    "0000000000001000 D per_cpu_thing\n"
    "00000000c1000000 T startup\n"
    "00000000c1000000 T _stext\n"
    "00000000c1000100 T tracing_mark_write\n"
    "00000000c1000200 T schedule\n"
    "00000000c1000300 t helper\n"
    "00000000c1000400 T _etext\n"
    "00000000d0000040 t module_exit\t[demo]\n"
    "00000000d0000000 t module_work\t[demo]\n"
)
STEXT, MARK_WRITE, SCHEDULE, HELPER, MODULE_WORK = 0xC1000000, 0xC1000100, 0xC1000200, 0xC1000300, 0xD0000000


def ticks(count, cpus=2, step=1000):
    """Numbered events, dealt to the CPUs in turn."""
    return {cpu: [Event(10**9 + n * step, TICK, (n,)) for n in range(cpu, count, cpus)] for cpu in range(cpus)}


def random_event(rng, time, pid):
    def name(of):
        return f"swapper/{of}" if not of else f"task{of % 7}" + rng.choice(["", "", "", "", "x"])

    roll = rng.random()
    if roll < 0.15:
        other = rng.choice([0, pid + 1, rng.randrange(2, 2000)])
        return Event(time, SWITCH, (name(pid), pid, 120, rng.choice([0, 1, 2, 256]), name(other), other, 100), pid)
    if roll < 0.16:
        return Event(time, RENAME, (pid, name(pid)), pid)
    if roll < 0.1602:
        return Event(time, RARE, (rng.randrange(9),), pid)
    if roll < 0.5:
        return Event(time, TICK, (rng.randrange(-50, 50),), pid)
    big = rng.choice([0, 5, 2**63, 2**64 - 1])
    tag = rng.choice(["read", "write", "Read-ahead", "x" * 200])
    return Event(
        time, SAMPLE, (rng.randrange(-9, 9), rng.choice([0, 4, 6, 2**32 - 1]), big, [1, rng.randrange(3)], tag), pid
    )


def workload(seed, per_cpu, cpus=3, **options):
    """With equal times, losses, renamed tasks, and on CPU 1 a clock that steps back."""
    rng, streams = random.Random(seed), {}
    for cpu in range(cpus):
        time, pid, records = 10**9, 0, []
        for _ in range(per_cpu // (1 + 3 * (cpu == 2))):
            time += rng.choice([0, 100, 100, 300, 5000]) * (1 + 3 * (cpu == 2))
            if cpu == 1 and rng.random() < 0.0005:
                time -= rng.randrange(10**6)
            if rng.random() < 0.0002:
                records.append(Loss(rng.choice([None, 7])))
            records.append(random_event(rng, time, pid))
            if records[-1].format is SWITCH:
                pid = records[-1].values[5]
        streams[cpu] = records
    return Trace(streams, formats=[RARE], names={3: "saved"}, **options)


def field_values(event):
    return {field_name(field[0]): value for field, value in zip(event.format.fields, event.values, strict=True)}


def numbers(events):
    """Of ticks, as the JSON style gives them."""
    return [event["fields"]["n"] for event in events if "fields" in event]
