"""Real text traces, against the binary recordings of the same events."""

import json
from shutil import which
from subprocess import run

import pytest
import zstandard
from textfile import save


def unpacked(path):
    with zstandard.open(path) as file:
        return file.read().decode()


@pytest.fixture(scope="module")
def hog(root):
    return root / "tests/data/hog-kernel.txt.zst"


def essentials(events):
    """For each CPU: what must be the same in the text and in the binary trace."""
    events = sorted((one for one in events if "event" in one and not one["buffer"]), key=lambda one: one["cpu"])
    same_fields = (
        "sched_switch",
        "sched_waking",
        "sched_wakeup",
        "sched_migrate_task",
        "irq_handler_entry",
        "timerlat",
    )
    return [
        (one["cpu"], one["pid"], one["event"], one["fields"] if one["event"] in same_fields else 0) for one in events
    ], [one["ts"] for one in events]


def assert_same_events(kt, text, binary):
    (ours, our_times), (theirs, their_times) = essentials(kt.events(text)), essentials(kt.events(binary))
    # Text names trace_printk()'s events after their function, and does not tell when a leaf's exit was recorded.
    assert [one for one, other in zip(ours, theirs, strict=True) if one != other and one[2] != "emit"] == []
    assert all(
        abs(a - b) < 1000 for a, b, one in zip(our_times, their_times, ours, strict=True) if one[2] != "funcgraph_exit"
    )


def test_the_kernel_text_is_the_binary_trace(kt, hog, sample):
    assert_same_events(kt, hog, sample)
    assert kt.lines("--style", "kernel", hog) == [one for one in unpacked(hog).splitlines() if not one.startswith("#")]
    text, binary = (json.loads(kt.run("explain", "--json", path).out) for path in (hog, sample))
    assert (text["pid"], text["causes"][0]["pid"]) == (binary["pid"], binary["causes"][0]["pid"])
    assert abs(text["delay_ns"] - binary["delay_ns"]) <= 1000


@pytest.mark.skipif(not which("trace-cmd"), reason="needs trace-cmd")
@pytest.mark.parametrize("flags", [[], ["-R"], ["-N", "-t"], ["-l"], ["--ts-diff"]])
def test_reports_of_trace_cmd(kt, sample, flags):
    path = save(kt, run(["trace-cmd", "report", *flags, sample], capture_output=True, check=True).stdout)
    ours, theirs = kt.info(path), kt.info(sample)
    assert (ours["by_event"], ours["skipped"]) == (theirs["by_event"], 0)
    switches = [
        [one["fields"]["next_comm"] for one in kt.events(trace, "-e", "sched_switch")] for trace in (path, sample)
    ]
    assert switches[0] == switches[1]


@pytest.mark.parametrize(
    "name",
    [
        "armhf-events",
        "s390x-graph",
        *(
            f"x86-6.12-{one}"
            for one in [
                "clock-x86-tsc",
                "instances",
                "overrun",
                "printk",
                "probes",
                "tracer-function",
                "tracer-hwlat",
                "tracer-timerlat",
            ]
        ),
    ],
)
def test_lab_text(kt, corpus, name):
    assert_same_events(kt, corpus / "lab" / name / "kernel.txt.zst", corpus / "lab" / name / "trace.dat")


def test_the_newest_system_calls(kt, corpus):
    folder = corpus / "newest/x86-7.3-events"
    text, binary = (kt.events(folder / name, "-e", "sys_e*_*") for name in ("kernel.txt.zst", "trace.dat"))
    assert len(text) > 100
    for ours, theirs in zip(text, binary, strict=True):
        numbers = {key: value % 2**32 for key, value in ours["fields"].items() if isinstance(value, int)}
        assert numbers == {key: theirs["fields"][key] % 2**32 for key in numbers}
        assert all(key.endswith("_val") for key, value in ours["fields"].items() if isinstance(value, str))


@pytest.mark.slow
@pytest.mark.skipif(not which("trace-cmd"), reason="needs trace-cmd")
@pytest.mark.parametrize(
    "name", ["hog", "instances", *(f"tracer-{one}" for one in ("function_graph", "timerlat", "hwlat", "function"))]
)
@pytest.mark.parametrize("flags", ["", "-R", "-N", "-l", "-O fgraph:depth", "-O fgraph:tailprint"])
def test_each_report_of_a_recording_holds_its_events(kt, corpus, name, flags):
    """Whichever trace-cmd is first in PATH."""
    binary = corpus / f"lab/x86-6.12-{name}/trace.dat"
    text = run(["trace-cmd", "report", "-t", *flags.split(), binary], capture_output=True, check=True).stdout
    ours, theirs = (kt.events(path) for path in (save(kt, text), binary))
    # trace-cmd has letters of its own for the rarer states, and prints no mark for preemption.
    for one in ours + theirs:
        if one.get("event") == "sched_switch":
            one["fields"]["prev_state"] &= 3
    assert essentials(ours)[0] == essentials(theirs)[0]
    if "graph" in name:
        calls = [kt.ask("funcs", path, "--rows", 10000)["functions"] for path in (save(kt, text), binary)]
        for one, other in zip(*(sorted(rows, key=lambda row: row["name"]) for rows in calls), strict=True):
            # Sleep starts at a task's last event, and text does not tell when a leaf's exit was recorded.
            assert all(abs((one.pop(key) or 0) - (other.pop(key) or 0)) < 2000 for key in ("self_ns", "asleep_ns"))
            assert one == other


def test_every_real_text_reads(kt, corpus):
    paths = [*corpus.glob("public/text/*.zst"), *corpus.glob("*/*/kernel.txt.zst")]
    assert len(paths) > 50
    for path in paths:
        # This one was saved with its last line cut.
        is_cut = path.name.startswith("trappy-report-unsorted")
        info = kt.info(path, status=3 * is_cut)
        assert info["events"], path
        assert info["skipped"] <= 3 * ("excerpt" in path.name) + is_cut, path
