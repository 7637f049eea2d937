"""
What the recorder's defaults promise, on an old kernel, a recent one and the newest, since each keeps the promises
in another way. KESTRACE_GUEST_KERNEL chooses just one.
"""

import os
import shutil

import pytest
from conftest import BUILD
from guests import boot, messages, numbered, on_both, trace_cmd
from journalfile import notes_in

pytestmark = [pytest.mark.guest, pytest.mark.slow]

KERNELS = os.environ.get("KESTRACE_GUEST_KERNEL", "6.1 6.12-rt newest-rt").split()
SCENARIOS = [
    "stall",
    "scopes",
    "running_markers",
    "unread",
    "leftovers",
    "namespace",
    "own_events",
    "flags",
    "full_extract",
]
# These do not depend on the kernel.
ONCE = ["full_log"]


@pytest.fixture(scope="module", params=KERNELS)
def results(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("guest")
    shutil.copy(BUILD / "kestrace", folder)
    return boot(folder, request.param, SCENARIOS + ONCE * (request.param == KERNELS[0]))


def test_tracefs_is_left_as_it_was_found(results):
    for folder in results.iterdir():
        assert (folder / "after").read_text() == (folder / "before").read_text(), folder.name
        assert not (folder / "gave-up").exists(), folder.name


def test_the_stall_preset_has_a_stack_for_each_switch_and_wake_up(kt, results):
    counts = kt.info(results / "stall/trace.dat")["by_event"]
    assert {"sys_enter", "page_fault_user", "mmap_lock_released", "task_newtask", "cgroup_attach_task"} <= set(counts)
    for name in ("trace.dat", "filtered.dat"):
        counts = kt.info(results / "stall" / name)["by_event"]
        assert abs(counts["kernel_stack"] - counts["sched_switch"] - counts["sched_waking"]) <= 4
    assert "=> try_to_wake_up" in trace_cmd(results / "stall/trace.dat")
    assert "warning" not in messages(results / "stall", "record")


def test_tasks_that_end_early_keep_their_process_policy_and_cgroup(kt, results):
    folder = results / "stall"
    tasks = {pid: line.split(" ", 4)[1:] for pid, line in notes_in(folder / "trace.dat")[1].items()}
    wanted = {"old": ("3", "/old"), "before-move": ("2", "/"), "moved": ("0", "/a b"), "after-move": ("5", "/a b")}
    for name, (policy, cgroup) in wanted.items():
        pid = (folder / name).read_text().strip()
        assert [tasks[int(pid)][at] for at in (0, 1, 3)] == [pid, policy, cgroup], name
    (move,) = kt.events(folder / "trace.dat", "-e", "cgroup_attach_task")
    assert int(tasks[move["pid"]][2]) == move["ts"]
    leader = (folder / "threaded").read_text().strip()
    threads = [one["fields"]["pid"] for one in kt.events(folder / "trace.dat", "-e", "task_newtask", "--pid", leader)]
    assert [(tasks[pid][0], tasks[pid][3]) for pid in threads] == [(leader, "/a b")] * 4
    assert {event["pid"] for event in kt.events(folder / "trace.dat", "-e", "sched_switch")} <= {0, *tasks}


def test_the_file_says_what_was_left_out(results):
    folder = results / "scopes"
    chosen = "tasks=chosen pids=1 children=1"
    assert notes_in(folder / "trace.dat")[0] == {"": f"cpus=1 {chosen}", "second": f"{chosen} filtered=1"}
    assert notes_in(folder / "whole.dat")[0] == {}
    assert notes_in(folder / "extract.dat")[0] == {"own": "cpus=0 tasks=chosen pids=1,2"}


def test_a_running_program_s_markers_are_recorded_in_order(kt, results):
    folder = results / "running_markers"
    assert "warning" not in messages(folder, "record")
    events = kt.events(folder / "trace.dat")
    markers = [at for at, event in enumerate(events) if event["event"] == "print"]
    assert events[markers.pop()]["fields"]["buf"] == "0" * 900 + "\n"
    assert numbered(events[at] for at in markers) == {0: list(range(6, 3001))}
    assert {event["buffer"] for event in events} == {""}
    calls = [event["event"] for event in events if event["pid"] == events[markers[0]]["pid"]]
    assert "print print" not in " ".join(calls), "each marker follows its own write"
    assert trace_cmd(folder / "trace.dat").count("tracing_mark_write: cpu0") == 2995
    assert "tracing/per_cpu/cpu0/trace_pipe_raw" not in (folder / "descriptors").read_text()
    if (folder / "trace.dat.markers").exists():
        assert numbered(kt.events(folder / "trace.dat.markers")) == {0: [1, 2, 3, 4, 5]}
    else:
        assert "copy_trace_marker" in (folder / "before").read_text()


def test_markers_come_though_the_main_buffer_was_off(kt, results):
    folder = results / "running_markers"
    assert numbered(kt.events(folder / "log")) == {0: list(range(1, 101))}
    assert (folder / "left-on").read_text() == "0\n"


def test_a_later_user_of_the_main_buffer_keeps_its_events(results):
    assert (results / "running_markers/theirs").read_text() == "1\n"


def test_unread_events_are_left_alone_or_saved_beside_the_recording(kt, results):
    assert not list(results.glob("unread/beside.dat.*"))
    assert [event["fields"]["filename"] for event in kt.events(results / "unread/trace.dat.unread")] == ["/bin/true"]


def test_a_tracer_s_settings_neither_leak_out_nor_in(kt, results):
    folder = results / "leftovers"
    assert (folder / "between").read_text() == (folder / "before").read_text()
    assert (folder / "theirs-after").read_text() == (folder / "theirs-before").read_text()
    assert set(kt.info(folder / "stacks.dat")["by_event"]) == {"function", "kernel_stack"}
    assert set(kt.info(folder / "plain.dat")["by_event"]) == {"function"}
    assert "vfs_read()" in trace_cmd(folder / "graph.dat")


def test_a_pid_namespace(kt, results):
    folder = results / "namespace"
    for name, comm in ("command", "cat"), ("pid", "bash"):
        events = kt.events(folder / f"{name}.dat")
        assert (len({event["pid"] for event in events}), events[-1]["comm"]) == (1, comm)
    assert "there is no task 77" in messages(folder, "absent", 2)
    assert {event["comm"] for event in kt.events(folder / "own.dat")} == {"sleep"}


def test_the_recorder_leaves_out_its_calls_and_does_its_costly_work_before(kt, results):
    folder = results / "own_events"
    own = kt.info(folder / "trace.dat", "--comm", "kestrace")["by_event"]
    assert {"sched_switch", "sched_waking"} <= set(own) <= {"sched_switch", "sched_waking", "hrtimer_expire_entry"}
    assert notes_in(folder / "trace.dat")[0] == {}
    # Reading the symbols takes thousands.
    assert 0 < kt.info(folder / "all.dat", "--comm", "kestrace")["by_event"]["sys_enter"] < 600
    assert "function=tick_" in "".join(kt.lines(folder / "all.dat", "-e", "hrtimer_expire_entry"))


def test_trace_cmd_s_flags(kt, results):
    assert messages(results / "flags", "record") == ""
    assert kt.info(results / "flags/trace.dat")["by_event"]["kernel_stack"] == 2


def test_extract_to_a_full_disk_destroys_nothing(kt, results):
    folder = results / "full_extract"
    assert "still in the kernel" in messages(folder, "first", 1)
    first, rest = (numbered(kt.events(folder / name)) for name in ("first.dat", "rest.dat"))
    assert first and rest
    assert {cpu: first.get(cpu, []) + rest.get(cpu, []) for cpu in (0, 1)} == on_both((1, 12000))


def test_the_logger_outlives_a_full_disk_and_keeps_most_of_its_history(kt, results):
    folder = results / "full_log"
    if not folder.exists():
        pytest.skip("it ran on the first kernel")
    assert numbered(kt.events(folder / "outlived")) == {0: list(range(1, 9001))}
    assert kt.info(folder / "outlived")["gaps"] == 0
    assert "removed" not in messages(folder, "log")
    most, least = (int((folder / name).read_text().split()[0]) for name in ("most", "least"))
    assert most > least > most / 2
    told = messages(folder, "rolling").count("to go on logging on a full disk")
    assert told == int(min(folder.glob("rolled/0*")).name[:8]) - 1 > 0
