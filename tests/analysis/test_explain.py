"""explain: the account of a delay, the chain of wakers, and the cut."""

import json
import random
import shlex
from collections import Counter

import pytest
from datfile import Event, Loss, Trace
from events import HELPER, RENAME, SCHEDULE, SWITCH, SYMBOLS
from schedule import (
    FORK,
    IRQ_ENTRY,
    IRQ_EXIT,
    MIGRATE,
    SECOND,
    STACK,
    WAKEUP,
    WAKEUP_NEW,
    WAKING,
    Machine,
    Script,
    plain,
)

VICTIM, HOG, HOLDER = ("victim", 10, 49), ("hog", 11, 29), ("holder", 12, 120)
TIMER_START = plain("hrtimer_start", "hrtimer", "expires", system="timer")
TIMER_ENTRY = plain("hrtimer_expire_entry", "hrtimer", "now", "function", system="timer")
TIMER_EXIT = plain("hrtimer_expire_exit", "hrtimer", system="timer")
VECTOR_ENTRY, VECTOR_EXIT = (plain(f"local_timer_{end}", "vector", system="irq_vectors") for end in ("entry", "exit"))
SOFT_ENTRY, SOFT_EXIT = (plain(f"softirq_{end}", "vec", system="irq") for end in ("entry", "exit"))


def explain(kt, *arguments):
    found = json.loads(kt.run("explain", "--json", *arguments).out)
    times = [cause["ns"] for cause in found["causes"]]
    assert sum(times) == found["delay_ns"] and times == sorted(times, reverse=True)
    return found


def causes(found):
    """In microseconds."""
    return {
        cause["comm"] if cause["kind"] == "task" else cause["name"] or cause["kind"]: cause["ns"] / 1000
        for cause in found["causes"]
    }


def assert_the_cut_agrees(kt, found):
    show, cut, again = (shlex.split(command)[1:] for command in found["commands"])
    assert kt.run(*show).out.count("\n") > 2
    kt.run(*cut, "--force", cwd=kt.folder)
    from_cut = json.loads(kt.run(*again, "--json", cwd=kt.folder).out)
    assert {**from_cut, "commands": 0, "window": 0} == {**found, "commands": 0, "window": 0}


def checked(kt, script, *arguments):
    found = explain(kt, script.trace(symbols=SYMBOLS), "--comm", "victim", *arguments)
    assert_the_cut_agrees(kt, found)
    return found


@pytest.mark.parametrize("form", ["dat", "text", "ctf", "ctf2", "lttng"])
def test_the_hog_is_blamed_in_every_format(kt, root, sample, form):
    path = {"dat": sample, "text": root / "tests/data/hog-kernel.txt.zst"}.get(form, kt.folder / "converted")
    if not path.exists():
        kt.run("convert", sample, "-o", path, "--format", *(["ctf", "--lttng-names"] if form == "lttng" else [form]))
    found = explain(kt, path, "--comm", "cyclictest")
    assert (found["pid"], found["comm"], found["prio"], found["root"]) == (247, "cyclictest", 49, "timer")
    assert (round(found["delay_ns"], -3), round(found["start_ns"], -3)) == (114932000, 15689103000)
    assert [(cause["kind"], cause["pid"], cause["comm"], cause["prio"]) for cause in found["causes"][:3]] == [
        ("task", 248, "hog", 29),
        ("irq", None, None, None),
        ("task", 189, "irq/27-virtio1-", 29),
    ]
    assert [(one["lender_comm"], one["pid"], one["to_prio"]) for one in found["priority_inheritance"]] == [
        ("hog", 189, 29)
    ]
    assert_the_cut_agrees(kt, found)
    (cut,) = kt.folder.glob("stall.*")
    assert explain(kt, cut, "--comm", "cyclictest")["causes"] == found["causes"]


@pytest.mark.parametrize("seed", range(2))
def test_a_simulated_delay_is_charged_to_what_truly_ran(kt, seed):
    machine = Machine(seed).run(1500)
    path = kt.save(machine.trace())
    for start, end, pid, cpu in sorted(machine.plain_delays, key=lambda one: one[0] - one[1])[:40:8]:
        truth = Counter()
        for since, until, _, who in (one for one in machine.slices if one[2] == cpu):
            first, last = max(since, start), min(until, end)
            stolen = sum(max(0, min(b, last) - max(a, first)) for a, b, on, _ in machine.interrupts if on == cpu)
            truth[who] += max(0, last - first) - stolen
            truth["irq"] += stolen
        charged = Counter()
        for cause in explain(kt, path, "--pid", pid, "--at", f"{start}ns")["causes"]:
            charged["irq" if cause["kind"] == "irq" else cause["pid"] or 0] += cause["ns"]
        assert charged == +truth
    for start, _, pid, _ in machine.delays[20::40]:
        assert_the_cut_agrees(kt, explain(kt, path, "--pid", pid, "--at", f"{start}ns"))


def test_nested_interrupts_and_an_nmi_are_each_charged_once(kt):
    script = (
        Script(VICTIM)
        .switch(5, 0, HOG)
        .wake(10, 0, VICTIM, 0)
        .add(20, 0, SOFT_ENTRY, 3)
        .add(25, 0, IRQ_ENTRY, 7, "eth0")
    )
    script.add(30, 0, plain("nmi_handler", "delta_ns", system="nmi"), 2000).add(32, 0, IRQ_EXIT, 7, 1).add(
        40, 0, SOFT_EXIT, 3
    )
    found = checked(kt, script.switch(100, 0, VICTIM))
    assert causes(found) == {"hog": 70, "NET_RX": 13, "eth0": 5, "NMI": 2}
    assert (found["root"], found["chain"][0]["waker_comm"]) == ("task", "hog")


def test_migration_and_idle_exit(kt):
    idle = plain("cpu_idle", "state", "cpu_id", system="power")
    script = Script(VICTIM, HOG, None).add(1, 2, idle, 3, 2).switch(5, 0, None).add(10, 1, WAKING, *VICTIM, 0)
    script.add(12, 1, MIGRATE, *VICTIM, 0, 1).add(13, 1, WAKEUP, *VICTIM, 1).add(50, 1, MIGRATE, *VICTIM, 1, 2)
    found = checked(kt, script.switch(57, 2, VICTIM))
    assert causes(found) == {"migration": 2, "hog": 38, "idle_exit": 7}
    assert (found["causes"][1]["number"], [move["to_cpu"] for move in found["migrations"]]) == (3, [1, 2])


def test_a_task_that_is_woken_early_has_first_to_leave(kt):
    script = Script(VICTIM, HOG).add(10, 1, WAKING, *VICTIM, 0).switch(14, 0, None).add(17, 1, WAKEUP, *VICTIM, 0)
    assert causes(checked(kt, script.switch(25, 0, VICTIM))) == {"self": 4, "wakeup": 3, "idle_exit": 8}


def test_a_preemption_with_its_stack(kt):
    script = Script(VICTIM).switch(10, 0, HOG, 256).stack(11, 0, VICTIM, SCHEDULE, HELPER).switch(90, 0, VICTIM)
    found = checked(kt, script)
    assert (found["kind"], causes(found), found["stacks"][0]["frames"]) == (
        "preemption",
        {"hog": 80},
        "schedule;helper",
    )
    assert "is preempted by hog (pid 11)" in kt.run("explain", script.trace()).out


def blocked_on_a_lock():
    """The victim waits for a lock whose holder waits for the disk, which has a threaded handler."""
    thread = ("irq/9-disk", 13, 49)
    script = (
        Script(VICTIM, HOLDER)
        .switch(5, 1, None, 2)
        .add(8, 0, plain("contention_begin", "lock_addr", "flags"), 0xABC, 8)
    )
    script.add(9, 0, plain("sched_pi_setprio", ("char comm[16]", 16, 0), "pid", "oldprio", "newprio"), *HOLDER, 49)
    script.switch(10, 0, None, 2).stack(11, 0, VICTIM, SCHEDULE, HELPER)
    script.add(5000, 1, IRQ_ENTRY, 9, "disk").add(5002, 1, IRQ_EXIT, 9, 2).wake(5003, 1, thread, 1).switch(
        5010, 1, thread
    )
    script.wake(5020, 1, HOLDER, 1).switch(5030, 1, HOLDER).add(5100, 1, WAKING, *VICTIM, 0)
    return script.add(5101, 1, STACK, 1, [HELPER, 0]).add(5102, 1, WAKEUP, *VICTIM, 0).switch(5110, 0, VICTIM)


def test_the_chain_of_wakers_leads_to_a_device(kt):
    found = checked(kt, blocked_on_a_lock())
    assert [(link["comm"], link["waker_comm"] or link["irq"]) for link in found["chain"]] == [
        ("victim", "holder"),
        ("holder", "irq/9-disk"),
        ("irq/9-disk", "disk"),
    ]
    assert (found["root"], found["slept_as"], found["slept_at_ns"]) == ("interrupt", "blocked", SECOND + 10000)
    assert [(one["comm"], one["kind"], one["lock"], one["ns"]) for one in found["locks"]] == [
        ("victim", "rt_mutex", "0xabc", 5092000)
    ]
    assert [(one["lender_pid"], one["pid"], one["to_prio"]) for one in found["priority_inheritance"]] == [(10, 12, 49)]
    assert [(one["at"], one["comm"], one["frames"]) for one in found["stacks"]] == [
        ("sleep", "victim", "schedule;helper"),
        ("wakeup", "holder", "helper"),
    ]


def test_at_takes_the_delay_then_or_the_whole_wait(kt):
    path = kt.save(blocked_on_a_lock().trace())
    assert explain(kt, path, "--at", "1.005025")["comm"] == "holder"
    assert explain(kt, path, "--at", "1.0050995")["comm"] == "victim"
    assert explain(kt, path, "--at", "1.002", "--pid", 10)["delay_ns"] == 5100000
    assert (
        "no task of this selection was waiting at 1.002000000" in kt.run("explain", path, "--at", "1.002", status=1).err
    )
    assert "--at" in kt.run("explain", path, "--at", "noon", status=2).err
    assert "no task" in kt.run("explain", path, "--comm", "typo", status=1).err


def test_of_a_delay_across_a_gap_only_the_certain_part_is_explained(kt):
    script = Script(HOG).wake(10, 0, VICTIM, 0).lose(0).add(50, 0, SOFT_EXIT, 1).switch(90, 0, VICTIM)
    assert "not recorded whole" in kt.run("explain", script.trace(), "--at", "1.00002", status=1).err
    found = explain(kt, script.trace())
    assert (found["exact"], found["start_ns"], found["delay_ns"]) == (False, SECOND + 50000, 40000)
    assert "waited at least 40 us" in found["verdict"]["text"]


def test_a_timer_is_the_root_and_its_lateness_is_shown(kt):
    script = Script(VICTIM).add(1, 0, TIMER_START, 0x77, 100).add(2, 0, TIMER_START, 0x77, 7_000_000)
    script.add(3, 0, TIMER_START, 0x88, 5).switch(50000, 0, HOG).add(90000, 0, VECTOR_ENTRY, 236)
    script.add(90001, 0, TIMER_ENTRY, 0x77, 7_250_000, HELPER).wake(90002, 0, VICTIM, 0).add(90004, 0, TIMER_EXIT, 0x77)
    found = checked(kt, script.add(90005, 0, VECTOR_EXIT, 236).switch(90010, 0, VICTIM))
    assert (found["root"], found["timer_late_ns"], found["chain"][0]["timer"]) == ("timer", 250000, "helper")
    assert "came 250.000 us late, to a CPU that was running hog (pid 11)" in kt.run("explain", script.trace()).out


@pytest.mark.parametrize("evidence", ["noise", "switches"])
def test_a_timerlat_sample(kt, evidence):
    timerlat = plain("timerlat", "seqnum", "context", "timer_latency", system="ftrace")
    script = Script(HOG)
    if evidence == "noise":
        script.cpus[0].clear()
        script.add(130, 0, timerlat, 8, 0, 30000)
        script.add(134, 0, plain("irq_noise", "duration", ("__data_loc char[] desc", 4, 0)), 6000, "local_timer")
        script.add(190, 0, plain("thread_noise", ("char comm[16]", 16, 0), "pid", "duration"), "hog", 11, 56000)
        script.running[0] = VICTIM
    else:
        script.add(128, 0, VECTOR_ENTRY, 236).add(130, 0, timerlat, 8, 0, 30000).wake(131, 0, VICTIM, 0)
        script.add(134, 0, VECTOR_EXIT, 236).switch(190, 0, VICTIM)
    script.add(192, 0, timerlat, 8, 1, 92000)
    found = explain(kt, script.trace(names={10: "victim", 11: "hog"}))
    assert (found["kind"], found["comm"], found["timer_late_ns"]) == ("timerlat", "victim", 30000)
    assert causes(found) == {"timer": 30, "local_timer": 4, "hog": 56, "self": 2}
    assert_the_cut_agrees(kt, found)


def test_names_stay_text_in_the_terminal_and_the_commands(kt):
    script = Script(("\x1b[2J", 11, 29)).wake(10, 0, VICTIM, 0).switch(90, 0, VICTIM)
    path = script.trace().write(kt.folder / "it's $(x).dat")
    assert "\x1b" not in kt.run("explain", path).out
    assert shlex.split(explain(kt, path)["commands"][0])[2] == str(path)


@pytest.mark.parametrize("form", ["dat", "ctf"])
def test_flags_tell_of_an_interrupt_that_was_not_recorded(kt, form):
    script = Script(HOG).add(10, 0, WAKING, *VICTIM, 0, flags=0x10).switch(90, 0, VICTIM)
    kt.run("convert", script.trace(), "--format", form, "-o", kt.folder / "converted")
    assert explain(kt, kt.folder / "converted")["root"] == "softirq"


@pytest.mark.parametrize("seed", range(6))
def test_events_that_make_no_sense_still_add_up(kt, seed):
    """Every field of every event that the analyses read gets values at random."""
    rng, cpus = random.Random(seed), {}
    others = {
        "sched_pi_setprio": ("pid", "oldprio", "newprio"),
        "cpu_idle": ("state", "cpu_id"),
        "cpu_frequency": ("state", "cpu_id"),
        "contention_begin": ("lock_addr", "flags"),
        "contention_end": ("lock_addr",),
        "nmi_handler": ("delta_ns",),
        "irq_noise": ("duration",),
        "timerlat": ("seqnum", "context", "timer_latency"),
    }
    forms = [SWITCH] * 9 + [WAKING, WAKEUP] * 3 + [WAKEUP_NEW, FORK, RENAME, MIGRATE, IRQ_ENTRY, IRQ_EXIT, STACK]
    forms += [TIMER_START, TIMER_ENTRY, TIMER_EXIT, SOFT_ENTRY, SOFT_EXIT]
    forms += [plain(name, *fields) for name, fields in list(others.items())[: len(others) - seed % 2]]
    forms += [plain("sched_process_exec", ("char filename[16]", 16, 0), "pid", "old_pid")]
    numbers = [0, 1, 2, 3] * 9 + [-1, 16, 256, 70000, 2**31 - 1, 2**63 - 1, -(2**63)]
    for cpu in range(3):
        time, cpus[cpu] = SECOND, []
        for form in rng.choices(forms, k=700):
            time += rng.choice([0, 1, 5000, 10**6 if seed < 4 else 10**9])
            values = [rng.choice(["", "a", "b"]) if "char" in one[0] else rng.choice(numbers) for one in form.fields]
            cpus[cpu] += [Loss(1)] * (rng.random() < 0.002) + [Event(time, form, values, rng.choice(numbers))]
    path = kt.save(Trace(cpus))
    for command in ["latency", "--histogram"], ["diff", path], ["sql", "select count(*) from task_states"]:
        kt.run(*command, path)
    for cpu in json.loads(kt.run("top", path, "--json").out)["cpus"]:
        assert min(cpu["runtime_ns"], cpu["idle_ns"], cpu["unknown_ns"]) >= 0
    explain(kt, path)
    for row in rng.sample(kt.run("sql", "--csv", "select ts, pid, kind from delays", path).out.split()[1:], 6):
        start, pid, kind = row.split(",")
        explain(kt, path, "--at", f"{start}ns", "--pid", pid, "--kind", kind)
        if kt.run(
            "explain", path, "--pid", pid, "--between", span := f"{start}ns..{int(start) + 10**8}ns", status=(0, 1)
        ).out:
            explain(kt, path, "--pid", pid, "--between", span)
    for command in "triage", "waits", "locks":
        kt.run(command, path)
