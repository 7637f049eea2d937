"""Lines of a text trace, as the kernel prints them."""

SWITCH = "sched_switch: prev_comm={} prev_pid={} prev_prio=120 prev_state={} ==> next_comm={} next_pid={} next_prio=98"
HEADER = "# tracer: nop\n#\n# entries-in-buffer/entries-written: 3/3   #P:4\n#\n"


def line(body, time=10.5, task="bash", pid=207, cpu=1):
    return f"{task:>16}-{pid:<7} [{cpu:03}] d..2. {time:12.6f}: {body}\n"


CLEAN = (
    HEADER
    + line("tracing_mark_write: naïve 日本語", 10.000001)
    + line(SWITCH.format("bash", 207, "D", "Web Content", 9), 10.000002)
    + line("irq_handler_entry: irq=25 name=eth0 rx", 10.000003, "Web Content", 9)
    + line("cpu_idle: state=4294967295 cpu_id=2", 10.000004, "<idle>", 0, 2)
    + line("cpu_idle: state=1 cpu_id=2", 10.000005, "<idle>", 0, 2)
)


def save(kt, text):
    path = kt.folder / f"{next(kt.numbers)}.txt"
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return path


def read(kt, text, *arguments, **options):
    return kt.events(save(kt, text), *arguments, **options)


def long_graph(repeats):
    """Two CPUs in calls that last the whole file, whose tasks only the changes name."""
    leaves = " 0)   2.000 us    |    left();\n 1)   3.000 us    |    right();\n" * repeats
    change = " ------------------------------------------\n {})  {}  =>  {} \n ------------------------------------------\n\n"
    return (
        " 0)               |  zero() {\n 1)               |  one() {\n"
        + leaves
        + change.format(1, "old-11", "new-12")
        + leaves
        + " 0) $ 9000000 us  |  }\n 1) ! 100.000 us  |  } /* other */\n"
        + change.format(0, "sh-10", "<idle>-0")
    )
