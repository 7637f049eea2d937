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


def scheduler_text(rng, count, layout=line, short=False):
    """Switches, wake-ups, timers and markers, of tasks with awkward names. `short` is trace-cmd's and perf's form."""
    names = {11: "Web Content", 120: "kworker/0:1", 1300: "a-1 [2]", 14000: "sshd: root", 150000: "7", 6: "sh"}
    running, lines = dict.fromkeys(range(3), 6), []
    for n in range(count):
        cpu, other = rng.randrange(3), rng.choice(list(names))
        pid, state = running[cpu], rng.choice("RSD")
        switch, wake = SWITCH.format(names[pid], pid, state, names[other], other), f"comm={names[other]} pid={other}"
        wake = f"sched_waking: {wake} prio=120 target_cpu=00{cpu}"
        if short:
            switch = f"sched_switch: {names[pid]}:{pid} [120] {state} ==> {names[other]}:{other} [98]"
            wake = f"sched_waking: {names[other]}:{other} [120] CPU:00{cpu}"
        function = rng.choice(["tick_sched_timer", "it_real_fn"])
        timer = f"hrtimer_start: hrtimer={rng.getrandbits(32):016x} function={function} expires={n} softexpires={n}"
        body = rng.choice([switch, switch, wake, timer, f"tracing_mark_write: C|{pid}|queue|{n}"])
        lines.append(layout(body, 10 + n / 7000, names[pid], pid, cpu))
        running[cpu] = other if body is switch else pid
    return "".join(lines)


def graph_text(rng, count, layout):
    """Two tasks' calls. `layout` takes the time, the CPU, the duration and the indented call."""
    stacks, lines = ([], []), []
    for n in range(count):
        cpu, name = rng.randrange(2), rng.choice(["vfs_read", "__handle_mm_fault", "do_raw_spin_unlock", "f"])
        stack, shape = stacks[cpu], rng.choice("{};;")
        if shape == "}" and stack:
            duration, call = f"{(n - stack.pop()) * 10}.000 us", "}"
        elif shape == "{" and len(stack) < 6:
            duration, call = "", name + "() {"
        else:
            duration, call = "0.250 us", name + "();"
        lines.append(layout(20 + n / 10**5, cpu, duration, "  " * len(stack) + call))
        stack += [n] * call.endswith("{")
    return "".join(lines)


def perf_line(body, time, task, pid, cpu):
    system = "sched" if body.startswith("sched") else "timer" if body.startswith("hr") else "ftrace"
    return f"{task:>16} {pid:7} [{cpu:03}] {time:12.6f}: {system}:{body}\n"


def report_line(body, time, task, pid, cpu):
    name, text = body.split(": ", 1)
    return f"{task:>16}-{pid:<5} [{cpu:03}] {time:12.6f}: {name + ':':21} {text}\n"


def kernel_call(time, cpu, duration, call):
    return f"{time:12.6f} |  {cpu:2})    app-{40 + cpu}    |   {duration:12}|  {call}\n"


def report_call(time, cpu, duration, call):
    name = "funcgraph_exit" if call.endswith("}") else "funcgraph_entry"
    return report_line(f"{name}:   {duration:11}|  {call}", time, "app", 40 + cpu, cpu)


KINDS = {
    "kernel": lambda rng, count: HEADER + scheduler_text(rng, count),
    "trace-cmd": lambda rng, count: "cpus=3\n" + scheduler_text(rng, count, report_line, short=True),
    "perf": lambda rng, count: scheduler_text(rng, count, perf_line),
    "graph": lambda rng, count: "# tracer: function_graph\n#\n" + graph_text(rng, count, kernel_call),
    "trace-cmd's graph": lambda rng, count: "cpus=2\n" + graph_text(rng, count, report_call),
}
