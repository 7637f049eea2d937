"""
Records real kernels in QEMU. A boot runs many of the scenarios in guest/scenarios.sh, and the tests judge what
they left. KESTRACE_GUEST_KERNEL=6.12, 6.1-rt, 6.1 or newest-rt chooses the first boot's, and the slow
tests add the newest; KESTRACE_GUEST_SLOW=1 adds the scenarios that trace every function.
"""

import json
import os
import re
import shutil
import subprocess

import pytest
from conftest import BUILD
from guests import boot, messages, numbered, on_both, trace_cmd

pytestmark = pytest.mark.guest

KERNEL = os.environ.get("KESTRACE_GUEST_KERNEL", "6.12-rt")
NEWEST = pytest.param("newest-rt", marks=pytest.mark.slow)
OTHER_KERNEL = "6.12-rt" if KERNEL.startswith("6.1-") or KERNEL == "6.1" else "6.1"
SCENARIOS = [
    "markers",
    "tiny",
    "overflow",
    "options",
    "graph",
    "refusals",
    "other_user",
    "killed",
    "extract",
    "formats",
    "pipe",
    "log",
    "flight",
]
if KERNEL.endswith("-rt"):
    SCENARIOS += ["tracers", *(["slow_tracers"] if os.environ.get("KESTRACE_GUEST_SLOW") else [])]
AFTER_REBOOT = ["after_power_cut", "tiny"]


@pytest.fixture(scope="module", params=[KERNEL, *([] if "KESTRACE_GUEST_KERNEL" in os.environ else [NEWEST])])
def first_boot(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("guest")
    shutil.copy(BUILD / "kestrace", folder)
    mkfs = shutil.which("mkfs.ext4", path=f"{os.environ['PATH']}:/usr/sbin")
    if not mkfs:
        pytest.skip("mkfs.ext4 is missing; install e2fsprogs")
    subprocess.run([mkfs, "-qF", folder / "disk.img", "16M"], capture_output=True, check=True)
    return boot(folder, request.param, [*SCENARIOS, "power_cut"])


@pytest.fixture(scope="module")
def second_boot(first_boot):
    """It has room for a third CPU, which never comes."""
    return boot(first_boot.parent, OTHER_KERNEL, AFTER_REBOOT, cpus="2,maxcpus=3")


def scenario(results, name):
    if not (results / name).exists() and name not in SCENARIOS:
        pytest.skip(f"the scenario '{name}' is not among those chosen")
    return results / name


@pytest.mark.parametrize("name", SCENARIOS)
def test_tracefs_is_left_as_it_was_found(first_boot, name):
    assert (first_boot / name / "after").read_text() == (first_boot / name / "before").read_text()
    assert not (first_boot / name / "gave-up").exists()


def test_markers_come_back_complete_and_in_order(kt, first_boot):
    folder = first_boot / "markers"
    events = kt.events(folder / "trace.dat")
    assert numbered(events) == on_both((1, 10000))
    for cpu in (0, 1):
        assert f"CPU {cpu}: {sum(event['cpu'] == cpu for event in events)} events, 0 lost" in messages(folder, "record")
    assert (folder / "record.out").read_text() == "from the command\n"
    theirs = trace_cmd(folder / "trace.dat").splitlines()
    assert len(theirs) == 1 + len(events)
    assert [line for line in theirs if "tracing_mark_write: cpu" in line] == kt.lines(
        folder / "trace.dat", "-e", "print"
    )[1:]


@pytest.mark.parametrize(
    ("results", "name", "written"),
    [("first_boot", "tiny", [9000, 9000]), ("second_boot", "tiny", [9000, 9000]), ("first_boot", "overflow", [41000])],
)
def test_events_read_and_lost_add_up_to_those_written(kt, request, first_boot, results, name, written):
    folder = (first_boot if results == "first_boot" else request.getfixturevalue(results)) / name
    for cpu, count in enumerate(written):
        expected = lost = 0
        for event in kt.events(folder / "trace.dat", "--cpu", cpu):
            lost += event.get("lost", 0)
            expected += event.get("lost", 1)
            assert "lost" in event or numbered([event]) == {cpu: [expected]}
        assert expected == count > lost > 0
        assert f"CPU {cpu}: {count - lost} events, {lost} lost" in messages(folder, "record")
    assert "larger buffer (-b " in messages(folder, "record")
    assert "CPU 2" not in messages(folder, "record")


def test_filters_instances_and_probes(kt, first_boot):
    folder = first_boot / "options"
    assert "exited with status 3" in messages(folder, "filters")
    by_name = {}
    for event in kt.events(folder / "filters.dat"):
        by_name.setdefault((event["buffer"], event["event"]), []).append(event["fields"])
    assert all(fields["next_pid"] for fields in by_name["", "sched_switch"])
    assert {("", "sched_waking"), ("extra", "sched_process_exec"), ("extra", "getppid")} <= set(by_name)
    assert ("", "sched_stat_runtime") not in by_name
    assert "/tmp/wanted" in [fields["path"] for fields in by_name["extra", "open"]]
    assert all(fields["fd"] < 0 for fields in by_name["extra", "done"])
    assert kt.info(folder / "filters.dat")["clock"] == "mono"
    assert "extra:" in trace_cmd(folder / "filters.dat")


def test_only_the_command_and_a_duration(kt, first_boot):
    folder = first_boot / "options"
    assert {event["pid"] for event in kt.events(folder / "only.dat")} == {int((folder / "only.out").read_text())}
    programs = [event["fields"]["filename"] for event in kt.events(folder / "children.dat")]
    assert programs == ["/usr/bin/bash", "/bin/true"]
    assert {"sched_switch", "sched_waking"} <= set(kt.info(folder / "timed.dat")["by_event"])


def test_function_graph(kt, first_boot):
    assert re.search(r"\| +vfs_read\(\)", "\n".join(kt.lines(first_boot / "graph/trace.dat")))
    assert "vfs_read()" in trace_cmd(first_boot / "graph/trace.dat")


def test_latency_tracers(kt, first_boot):
    folder = scenario(first_boot, "tracers")
    assert set(kt.info(folder / "hwlat.out")["by_event"]) == {"hwlat"}
    assert set(kt.info(folder / "timerlat.dat")["by_event"]) == {"timerlat"}
    assert "# wakeup_rt latency trace" in "\n".join(kt.lines(folder / "wakeup.dat"))
    assert "# wakeup_rt latency trace" in trace_cmd(folder / "wakeup.dat")
    assert "saved the report of the worst case" in messages(folder, "wakeup")
    assert "found no latency" in messages(folder, "calm") and "saved the report" not in messages(folder, "calm")


def test_tracing_every_function(kt, first_boot):
    folder = scenario(first_boot, "slow_tracers")
    assert "vfs_read() {" in trace_cmd(folder / "graph.dat")
    text = "\n".join(kt.lines(folder / "function.dat"))
    assert ("vfs_read" in text, "vfs_write" in text, "kernel_stack" in text) == (True, False, True)
    assert "# wakeup_rt latency trace" in trace_cmd(folder / "wakeup.dat")


def test_refusals_are_plain(kt, first_boot):
    folder = first_boot / "refusals"
    assert "did you mean 'sched_switch'?" in messages(folder, "event", 2)
    assert "rejects the filter 'nothing == 1' for sched_switch: Field not found" in messages(folder, "filter", 2)
    assert "--probe 'no_such_function': the kernel" in messages(folder, "probe", 2)
    assert "cannot run 'no-such-program'" in messages(folder, "program", 1)
    assert "no permission" in messages(folder, "permission", 1)
    assert "No space left on device" in messages(folder, "full", 1)
    kept = numbered(kt.events(folder / "full.dat"))[0]
    assert kept == list(range(1, len(kept) + 1))
    assert not list(folder.glob("trace.dat*"))


def test_another_user_is_not_disturbed(kt, first_boot):
    folder = first_boot / "other_user"
    assert set(kt.info(folder / "beside.dat")["by_event"]) == {"sched_switch"}
    assert "the main buffer is in use" in messages(folder, "refused", 1)
    # Where the kernel copies markers to a recording, those of the earlier scenarios are still here too.
    events = [event for event in kt.events(folder / "theirs.dat") if event.get("event") == "sched_process_exec"]
    assert "/bin/true" in [event["fields"]["filename"] for event in events]
    assert "taking over" in messages(folder, "forced")
    assert (folder / "theirs-after").read_text() == (folder / "theirs-before").read_text()


def test_a_later_run_clears_up_after_a_killed_one(kt, first_boot):
    folder = first_boot / "killed"
    assert all(trace in (folder / "left").read_text() for trace in ["instances/second", "do_sys_openat2", "[mono]"])
    assert "clearing up" in messages(folder, "second")
    assert kt.info(folder / "first.dat.journal", status=(0, 3))["events"]
    assert numbered(kt.events(folder / "second.dat")) == {0: list(range(1, 11))}


def test_extract(kt, first_boot):
    assert numbered(kt.events(first_boot / "extract/snapshot.dat")) == on_both((1, 100))
    assert numbered(kt.events(first_boot / "extract/buffer.dat", "--buffer", "own")) == on_both((101, 150))


def test_formats_only_and_list(kt, first_boot):
    folder = first_boot / "formats"
    saved = {
        f"{one['system']}:{one['name']}": one
        for one in json.loads(kt.run("formats", "--json", folder / "formats.dat").out)
    }
    assert {*(folder / "available_events").read_text().split(), "ftrace:print"} <= set(saved)
    assert kt.info(folder / "formats.dat")["events"] == 0
    (listed,) = json.loads((folder / "list.out").read_text())["events"]
    assert listed["fields"] == saved["sched:sched_switch"]["fields"]


def test_a_pipe_and_a_live_stream(kt, first_boot):
    folder = first_boot / "pipe"
    assert numbered(kt.events("-", input=(folder / "piped").read_bytes())) == on_both((1, 3000))
    events = [json.loads(line) for line in (folder / "stream.out").read_text().splitlines()]
    assert numbered(events) == {cpu: list(range(7, 2000, 10)) for cpu in (0, 1)}
    assert [event["ts"] for event in events] == sorted(event["ts"] for event in events)
    assert (folder / "limit.out").read_text().count("sched_switch:") == 5


def test_a_killed_logger_s_folder_reads_and_goes_on(kt, first_boot):
    folder = first_boot / "log"
    expected = on_both((1, 5000))
    expected[1].append(5001)
    assert numbered(kt.events(folder / "killed")) == expected
    assert kt.info(folder / "killed")["gaps"] == 0
    assert numbered(kt.events(folder / "log")) == {cpu: [*expected[cpu], *range(6001, 7001)] for cpu in expected}
    assert kt.info(folder / "log")["gaps"] == 2
    assert "another logger" in messages(folder, "second-logger", 1)
    assert sum(trace_cmd(path).count("tracing_mark_write") for path in (folder / "log").iterdir()) == 12001


def test_the_budget_holds(kt, first_boot):
    folder = first_boot / "log/budget"
    kept = numbered(kt.events(folder))[0]
    assert kept == list(range(kept[0], 12001))
    assert sum(path.stat().st_size for path in folder.iterdir()) <= 60 * 1024 or len(list(folder.iterdir())) == 1


def test_the_flight_recorder(kt, first_boot):
    folder = first_boot / "flight"
    assert [event["fields"]["buf"] for event in kt.events(folder / "flight")] == ["boom\n"]
    assert not (folder / "before-signal").read_text()
    assert numbered(kt.events(folder / "signal")) == on_both((1, 200))
    waited, start = re.search(r"victim \(pid \d+\) waited (\d+) us .* from (\S+)", messages(folder, "latency")).groups()
    answer = json.loads(kt.run("explain", "--json", "--comm", "victim", "--at", start, folder / "latency").out)
    assert answer["delay_ns"] // 1000 == int(waited) >= 20000


def test_a_slow_span_fires_the_flight_recorder_and_its_command(kt, first_boot):
    folder = first_boot / "flight"
    cause = (folder / "cause").read_text()
    took, start = re.fullmatch(
        r"'frame 2 \$\(touch ran\)' of bash \(pid \d+\) took (\d+) us, from (\S+)\n", cause
    ).groups()
    assert cause in messages(folder, "span")
    assert not (folder / "ran").exists()
    begin, end = kt.events(folder / "handed.dat", "--from", start, "--limit", 2)
    assert "frame 2" in begin["fields"]["buf"]
    assert (end["ts"] - begin["ts"]) // 1000 == int(took) > 2_000_000


def test_a_log_survives_a_power_cut_and_another_kernel(kt, second_boot):
    folder = second_boot / "after_power_cut"
    found = numbered(kt.events(folder / "found"))
    assert {cpu: numbers[:1000] for cpu, numbers in found.items()} == on_both((1, 1000))
    events = kt.events(folder / "log")
    assert numbered(events) == {cpu: [*found[cpu], *range(2001, 3001)] for cpu in found}
    assert sum(event.get("fields", {}).get("filename") == "/bin/true" for event in events) == 2
    ids = {one["id"] for one in json.loads(kt.run("formats", "--json", "-e", "sched_process_exec", folder / "log").out)}
    assert len(ids) == 2
