"""The text of `perf script`."""

import pytest
from textfile import SWITCH, read, save

WAKING = "sched:sched_waking: comm=a pid=5 prio=120 target_cpu=001"
STACK = """
\tffffffff810ec81a try_to_wake_up+0x1ba ([kernel.kallsyms])
\tffffffffc0a01010 poke+0x10 (/lib/modules/6.1/poke.ko)
\t           d4ad7 std::map<int, int>::at(int const&)+0x7 (/usr/lib/lib a.so (deleted))
\t          149d33 [unknown] (/usr/bin/app)

"""


@pytest.mark.parametrize(
    ("start", "task", "pid", "cpu", "ns"),
    [
        ("     Web Content  4700 [003]   921.700100", "Web Content", 4700, 3, 921700100000),
        ("kworker/0:1-ev 12 [000] 921.700100123", "kworker/0:1-ev", 12, 0, 921700100123),
        ("          app-7 2  4700/4701  [003]   921.700100", "app-7 2", 4701, 3, 921700100000),
        ("             app  4700   921.700100", "app", 4700, None, 921700100000),
        ("           :4700  4700 [003]   921.700100", None, 4700, 3, 921700100000),
        ("             :-1    -1 [001]    20.572912", None, None, 1, 20572912000),
    ],
)
def test_layouts(kt, start, task, pid, cpu, ns):
    events = read(kt, f"{start}:       {WAKING}\n" * 3)
    found = [(one["comm"], one["pid"], one["cpu"], one["ts"], one["system"], one["event"]) for one in events]
    assert found == [(task, pid, cpu, ns, "sched", "sched_waking")] * 3
    assert events[2]["fields"] == {"comm": "a", "pid": 5, "prio": 120, "target_cpu": 1}


def test_stacks(kt):
    bodies = [WAKING, "sched:" + SWITCH.format("app", 7, "S", "a", 5), "   250000 cpu-clock:ppp: "]
    path = save(kt, "".join(f"app     7 [001]  5.{n:06}: {one}{STACK}" for n, one in enumerate(bodies * 1000)))
    events = kt.events(path)
    assert [one["event"] for one in events] == ["sched_waking", "sched_switch", "cpu-clock"] * 1000
    assert (events[1]["fields"]["next_prio"], events[2]["fields"]["period"]) == (98, 250000)
    stacks = {
        "callstack_kernel": ["try_to_wake_up", "poke"],
        "callstack_user": ["std::map<int, int>::at(int const&)", "[unknown]"],
    }
    assert all(one["context"] == stacks for one in events)
    assert kt.info(path)["skipped"] == 0


def test_a_sample_with_no_call_chain(kt):
    text = "app 7 [001] 5.000001:     100003 cpu_core/cycles/P:  ffffffff810ec81a schedule+0x1a ([kernel.kallsyms])\n"
    for one in read(kt, text * 2):
        assert (one["event"], one["fields"]["ip"]) == ("cycles", 0xFFFFFFFF810EC81A)
        assert one["context"]["callstack_kernel"] == ["schedule"]


def test_the_header_and_losses(kt):
    header = "# ========\n# captured on    : Thu\n# hostname : box\n# os release : 6.1.0\n# nrcpus online : 8\n#\n"
    lines = [WAKING, "PERF_RECORD_LOST lost 12", WAKING]
    path = save(kt, header + "".join(f"app 7 [001] 5.00000{n}: {one}\n" for n, one in enumerate(lines)))
    assert [one.get("lost") for one in kt.events(path)] == [None, 12, None]
    assert kt.lines(path)[0] == "cpus=8"
    assert "6.1.0" in kt.run("info", path).out


@pytest.mark.parametrize("name", ["sched", "stacks"])
def test_real_text_gives_the_answers_of_its_recording(kt, corpus, name):
    text, binary = (corpus / "stalls/perf-inversion" / f"{name}.{ending}" for ending in ("script.txt", "data"))
    assert kt.info(text)["by_event"] == kt.info(binary)["by_event"]
    assert kt.info(text)["skipped"] == 0
    ours, theirs = (kt.ask("explain", path) for path in (text, binary))
    assert (ours["pid"], ours["delay_ns"]) == (theirs["pid"], theirs["delay_ns"])
