"""triage and explain on recordings with planted causes, and what triage must not call a stall."""

import os
import pty
import shlex
import subprocess

import pytest
from chains import mark
from schedule import Script

# The span, the kind of verdict, the culprit, and words of its text.
PLANTED = {
    "inversion": ("frame 12", "inversion", "indexer", "logger (real-time 10)"),
    "inversion-fixed": ("frame 12", "lock", "logger", "PI futex"),
    "cpu-quota": ("request 15", "throttled", "api-worker", "CPU quota"),
    "rt-throttle": ("request 14", "throttled", "motor-loop", "limit on real-time tasks"),
    "deadline": (None, "throttled", "deadline", "runtime"),
    "fair-server": ("poll 104", "throttled", "poller", "server"),
    "pipeline": ("request 22", "running", "storage", "router"),
    "mmap-lock": ("request 13", "lock", "preloader", "mmap_lock"),
    "inode-rwsem": ("request 16", "lock", "archiver", "spinning"),
    "fsync": ("request 14", "io", None, "6 requests to device 7,0"),
    "majfault": ("request 17", "page_fault", None, "device 7,0"),
    "reclaim": ("batch 13", "reclaim", None, "reclaim"),
    "network": ("fetch 13", "network", None, "network"),
    "softirq": ("frame 18", "softirq", "announcer", "NET_RX"),
    "kworker": ("tile 13", "task", "snapshotter", "wb_workfn"),
}
WORKER, OTHER, URGENT = ("worker", 20, 120), ("other", 21, 120), ("urgent", 22, 19)


@pytest.fixture(params=PLANTED)
def planted(request, root):
    paths = [*(root / "samples").glob(f"**/{request.param}.dat")]
    return paths[0] if paths else request.getfixturevalue("corpus") / "stalls" / request.param / "trace.dat", PLANTED[
        request.param
    ]


def blame(verdict):
    return verdict["kind"], verdict["comm"]


def blame_in_cut(kt, explanation):
    _, cut, again = (shlex.split(command)[1:] for command in explanation["commands"])
    kt.run(*cut, cwd=kt.folder)
    return blame(kt.ask(*again, cwd=kt.folder)["verdict"])


def test_the_planted_cause_comes_first_and_survives_the_cut(kt, planted):
    path, (span, kind, culprit, words) = planted
    finding = kt.ask("triage", path)["findings"][0]
    assert (finding["span"], *blame(finding["verdict"])) == (span, kind, culprit) and words in finding["verdict"][
        "text"
    ]
    found = kt.ask(*shlex.split(finding["command"])[1:])
    assert blame(found["verdict"]) == (kind, culprit)
    assert found["verdict"]["ns"] == pytest.approx(finding["verdict"]["ns"], rel=0.1)
    assert sum(cause["ns"] for cause in found["causes"]) == found["delay_ns"] == finding["duration_ns"]
    assert blame_in_cut(kt, found) == (kind, culprit)


def test_the_verdict_holds_as_text_and_without_stacks(kt, planted):
    path, (span, kind, culprit, _) = planted
    text, bare = kt.folder / "trace.txt", kt.folder / "bare.dat"
    text.write_text(kt.run("report", "--style", "kernel", path).out)
    kt.run("convert", path, "-o", bare, *(["-v", "-e", "kernel_stack"] if span else []))
    for one in text, bare:
        finding = kt.ask("triage", one)["findings"][0]
        assert blame(finding["verdict"]) == (kind, culprit)
        assert blame_in_cut(kt, kt.ask(*shlex.split(finding["command"])[1:])) == (kind, culprit)


def test_the_last_stage_slept(kt, root):
    finding = kt.ask("triage", root / "samples/stalls/pipeline.dat")["findings"][1]
    assert (finding["span"], *blame(finding["verdict"])) == ("request 11", "sleep", "storage")


@pytest.mark.parametrize("name", ["sched.data", "sched-z.data", "stacks.data", "stacks-z.data", "sched.script.txt"])
def test_an_inversion_is_found_with_no_markers(kt, corpus, name):
    findings = kt.ask("triage", corpus / "stalls/perf-inversion" / name)["findings"]
    assert (findings[0]["comm"], *blame(findings[0]["verdict"])) == ("audio", "inversion", "indexer")
    assert "throttled" not in [finding["verdict"]["kind"] for finding in findings]


def test_a_healthy_trace_has_no_findings(kt, root):
    answer = kt.ask("triage", root / "samples/stalls/healthy.dat")
    assert answer["findings"] == [] and answer["span_count"] > 20


def test_a_task_that_sleeps_between_jobs_is_no_finding(kt):
    script, now = Script(URGENT, OTHER).switch(5, 0, None), 0
    for pause in [1000] * 20 + [900000] + [1000] * 5:
        now += pause
        script.wake(now, 1, URGENT, 0).switch(now + 10, 0, URGENT).switch(now + 200, 0, None)
    assert kt.ask("triage", script.trace())["findings"] == []


def test_stalls_are_grouped_by_cause_and_nested_spans_count_once(kt):
    script = Script(WORKER)
    for number in range(60):
        start = 100 + number * 100000
        stall = {10: 30000, 20: 40000, 30: 35000, 40: 60000}.get(number, 0)
        mark(mark(script, start, 0, f"B|20|frame {number}"), start + 1, 0, "B|20|draw")
        if stall and number != 40:
            script.wake(start + 5, 0, URGENT, 0).switch(start + 10, 0, URGENT, 256).switch(start + stall, 0, WORKER)
        mark(mark(script, start + stall + 500, 0, "E|20"), start + stall + 501, 0, "E|20")
    findings = kt.ask("triage", script.switch(7000000, 0, None).trace())["findings"]
    assert [(one["verdict"]["comm"], one["count"], one["duration_ns"] // 10**6) for one in findings] == [
        ("urgent", 3, 40),
        ("worker", 1, 60),
    ]


def test_a_finding_is_not_called_the_worst_of_a_group_that_has_a_longer_one(kt):
    hog, script = ("hog", 23, 9), Script(None)
    for start, victim, length in (100, URGENT, 20000), (100000, WORKER, 300000):
        script.switch(start, 0, hog).wake(start + 5, 0, victim, 0).switch(start + length, 0, victim)
        script.switch(start + length + 10, 0, None)
    text = kt.run("triage", kt.save(script.trace())).out
    assert text.startswith("1. urgent") and "It is one of 2 with this cause" in text


def test_a_stall_that_missing_events_hide_is_not_passed_over_in_silence(kt, root):
    part = kt.folder / "one-cpu.dat"
    kt.run("convert", root / "samples/inversion.dat", "--cpu", 1, "-o", part)
    assert "hide the length of 1 other span" in kt.run("triage", part).out
    text = kt.run("explain", part, "--span", "frame 12").out
    assert "The cause is unknown" in text and "Record all CPUs" in text


def test_a_span_that_hangs_at_the_end_is_mentioned(kt, root):
    path, part = root / "samples/stalls/network.dat", kt.folder / "hung.dat"
    start = kt.ask("triage", path)["findings"][0]["start_ns"]
    kt.run("convert", path, "--to", f"{start + 100_000_000}ns", "-o", part)
    assert "fetch 13 of crawler, from" in kt.run("triage", part).out


def test_forgotten_ends_do_not_hide_a_stall(kt):
    script = Script(WORKER)
    for number in range(30):
        start = 100 + number * 100000
        mark(script, start, 0, "B|20|frame")
        if number == 20:
            script.wake(start + 5, 0, URGENT, 0).switch(start + 10, 0, URGENT, 256).switch(start + 40000, 0, WORKER)
        if number % 7:
            mark(script, start + 500 + 40000 * (number == 20), 0, "E|20")
    findings = kt.ask("triage", script.switch(4000000, 0, None).trace())["findings"]
    assert [(one["verdict"]["comm"], one["exact"]) for one in findings] == [("urgent", True)]


def test_a_spans_name_stays_text(kt):
    script = Script(WORKER)
    for number in range(9):
        mark(
            mark(script, 10 + number * 100, 0, "B|20|\x1b[2J it's $(x) *"),
            60 + number * 100 + 90000 * (number == 8),
            0,
            "E|20",
        )
    path = kt.save(script.switch(99000, 0, None).trace())
    assert "\x1b" not in kt.run("triage", path).out
    (finding,) = kt.ask("triage", path)["findings"]
    assert kt.ask(*shlex.split(finding["command"])[1:])["span"] == finding["span"]


@pytest.mark.parametrize(("command", "flags"), [("triage", b"FX"), ("explain", b"FX"), ("latency", b"FSX")])
def test_the_pager_does_not_cut_a_verdict_off_at_the_terminals_edge(kt, root, command, flags):
    ours, theirs = pty.openpty()
    environment = {**kt.environment, "KESTRACE_PAGER": "cat >/dev/null; printenv LESS"}
    environment.pop("LESS", None)
    subprocess.run(kt.command(command, root / "samples/hog.dat"), stdout=theirs, env=environment, check=True)
    assert os.read(ours, 4096).strip() == flags
    os.close(ours)
    os.close(theirs)
