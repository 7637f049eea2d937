"""`record --user-stacks` in real kernels. The programs are gone by the time that their stacks are read here."""

import os
import shutil

import pytest
from conftest import BUILD
from guests import boot, messages, trace_cmd

pytestmark = [pytest.mark.guest, pytest.mark.slow]


@pytest.fixture(scope="module", params=os.environ.get("KESTRACE_GUEST_KERNEL", "6.1-rt newest").split())
def results(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("guest")
    shutil.copy(BUILD / "kestrace", folder)
    shutil.copy(BUILD / "tests/c/test-wall", folder)
    return boot(folder, request.param, ["user_stacks"]) / "user_stacks"


def stacks(kt, path, comm, *selection):
    """For each user stack of these tasks: the event that it belongs to, and its functions, innermost first."""
    found, owners = [], {}
    for event in kt.events(path, "--comm", comm, *selection):
        if event.get("event") == "user_stack":
            found.append(owners[event["cpu"]])
        elif event.get("event") != "kernel_stack":
            owners[event["cpu"]] = event.get("event")
    text = kt.run("report", "--style", "kernel", "-e", "user_stack", "--comm", comm, *selection, path).out
    frames = [
        [line[4:].split("+0x")[0].split(" [")[0] for line in block.splitlines() if line.startswith(" => ")]
        for block in text.split("<user stack trace>")[1:]
    ]
    return list(zip(found, frames, strict=True))


def count(found, event, *calls):
    return sum(owner == event and f" {' '.join(calls)} " in f" {' '.join(frames)} " for owner, frames in found)


def test_sleeps_wakers_and_samples_have_whole_named_stacks_without_frame_pointers(kt, results):
    found = stacks(kt, results / "trace.dat", "wall")
    assert count(found, "sched_switch", "usleep", "nap_long", "main") >= 1
    assert count(found, "sched_switch", "usleep", "nap_often", "main") >= 10
    assert count(found, "sched_switch", "usleep", *["descend"] * 21, "main") >= 1
    assert count(found, "sched_waking", "sem_post", "announce") == 1
    # It computes for 100 ms, but a guest on a busy host misses ticks.
    assert 10 <= count(found, "cpu_clock", "crunch", "announce") <= 120
    assert "warning" not in messages(results, "record")
    assert (results / "after").read_text() == (results / "before").read_text()


def test_a_program_that_was_running_is_named_though_its_file_was_deleted(kt, results):
    assert count(stacks(kt, results / "trace.dat", "early"), "sched_switch", "usleep", "nap_often", "main")


def test_a_program_that_ended_unseen_is_named_but_never_from_another_file(kt, results):
    assert count(stacks(kt, results / "unseen.dat", "brief"), "sched_switch", "usleep", "nap_long", "main")
    ends = {tuple(frames[-2:]) for _, frames in stacks(kt, results / "unseen.dat", "swapped") if "usleep" in frames}
    assert ends == {("usleep", "swapped")}


def test_a_program_in_a_container_is_named_from_its_own_file(kt, results):
    assert count(stacks(kt, results / "boxed.dat", "boxed"), "sched_switch", "usleep", "nap_often", "main")


def test_a_stream_has_the_names_and_keeps_to_the_chosen_tasks(kt, results):
    assert count(stacks(kt, results / "chosen.out", "wall"), "sched_switch", "nap_long", "main")
    assert stacks(kt, results / "chosen.out", "early") == []
    assert "cpu_clock" not in kt.info(results / "chosen.out")["by_event"]


def test_lost_stacks_are_told(results):
    assert "user stacks and samples were lost" in messages(results, "small")


def test_trace_cmd_reads_the_file_and_has_the_names(results):
    text = trace_cmd(results / "trace.dat")
    assert "=> nap_long" in text
    assert "period=1003009" in text


def test_a_cut_keeps_the_names_of_its_own_stacks(kt, results, tmp_path):
    kt.run("convert", results / "trace.dat", "--comm", "early", "-o", tmp_path / "cut.dat", "--compression", "none")
    assert stacks(kt, tmp_path / "cut.dat", "early") == stacks(kt, results / "trace.dat", "early")
    assert b"nap_long" not in (tmp_path / "cut.dat").read_bytes()
