"""
Plants each kind of stall in real kernels, records it with `--preset stall`, and checks that `explain` and `triage` name
the true cause. The workloads are in guest/stalls.c. KESTRACE_GUEST_KERNEL chooses just one kernel.
"""

import os
import re
import shutil
from typing import NamedTuple

import pytest
from conftest import BUILD
from guests import run_guest

pytestmark = [pytest.mark.guest, pytest.mark.slow]

KERNELS = os.environ.get("KESTRACE_GUEST_KERNEL", "6.1-rt 6.12 newest").split()
OLD_KERNELS = ("6.1", "6.1-rt")


class Truth(NamedTuple):
    span: str
    victim: str
    kinds: str  # of verdict; any of these is true
    culprit: str | None  # None if no other task is to blame
    words: str  # a pattern that the verdict's text must hold


TRUTHS = {
    "hog": Truth("cycle 13", "servo", "task", "cruncher", ""),
    "inversion": Truth("period 13", "mixer", "inversion", "scanner", "flusher"),
    "inheritance": Truth("period 13", "mixer", "lock running", "flusher", ""),
    "quota": Truth("image 13", "resizer", "throttled", None, "quota"),
    "deadline": Truth("sweep 13", "sampler", "throttled", None, "runtime"),
    "rt_limit": Truth("move 13", "stepper", "throttled", None, "real-time"),
    "fair_server": Truth("poll *", "poller", "throttled", None, "server"),
    "mmap_lock": Truth("compile 13", "jit", "lock", "warmer", "mmap_lock"),
    "inode_lock": Truth("entry 13", "auditor", "lock", "dumper", "inode|rt_mutex"),
    "pipe_sleep": Truth("query 13", "gateway", "sleep", "backend", ""),
    "socket_compute": Truth("query 13", "gateway", "running", "backend", ""),
    "futex_compute": Truth("query 13", "gateway", "running", "backend", ""),
    "binder_sleep": Truth("tap 13", "launcher", "sleep", "locationd", ""),
    "network": Truth("fetch 13", "crawler", "network", None, ""),
    "direct_read": Truth("scan 13", "seeker", "io", None, ""),
    "journal": Truth("commit 13", "ledger", "io", None, "fsync|journal"),
    "major_faults": Truth("word 13", "speller", "page_fault", None, ""),
    "reclaim": Truth("batch 13", "importer", "reclaim", None, ""),
    "compaction": Truth("reserve 13", "hugetool", "reclaim", None, "compact"),
    "kworker": Truth("tile 13", "thumbnailer", "task", "snapshotter", "kworker.*wb_workfn|wb_workfn.*kworker"),
    "softirq": Truth("vsync 13", "compositor", "softirq", "beacon", "NET_RX"),
}


def can_happen(kernel, case):
    """In Linux 6.12 a server took the place of the real-time limit. A real-time kernel preempts softirqs."""
    is_old = kernel in OLD_KERNELS
    return {"rt_limit": is_old, "fair_server": not is_old, "softirq": not kernel.endswith("-rt")}.get(case, True)


CASES = [(kernel, case) for kernel in KERNELS for case in TRUTHS if can_happen(kernel, case)]


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """Gives a case's recording. One boot makes all those of a kernel."""
    folders = {}

    def find(kernel, case):
        if kernel not in folders:
            folder = folders[kernel] = tmp_path_factory.mktemp("guest")
            shutil.copy(BUILD / "kestrace", folder)
            shutil.copy(BUILD / "tests/c/test-stalls", folder)
            cases = ["healthy", *(case for case in TRUTHS if can_happen(kernel, case))]
            run_guest(folder, ["-k", kernel, "-i", *["-a", "maxcpus=1"] * (kernel in OLD_KERNELS)], "stalls.sh", cases)
        if not (folders[kernel] / "results").exists():
            pytest.skip(f"{kernel} did not boot")
        return folders[kernel] / f"results/{case}.dat"

    return find


def pids_of(recording):
    return {name: int(pid) for name, pid in map(str.split, recording.with_suffix(".tasks").read_text().splitlines())}


def is_true(verdict, truth, pids):
    culprits = [pids[truth.culprit]] if truth.culprit else [None, pids[truth.victim]]
    return verdict["kind"] in truth.kinds.split() and verdict["pid"] in culprits


@pytest.mark.parametrize(("kernel", "case"), CASES)
def test_explain_and_the_first_finding_name_the_planted_cause(kt, recorded, kernel, case):
    truth, path = TRUTHS[case], recorded(kernel, case)
    pids = pids_of(path)
    answer, finding = kt.ask("explain", "--span", truth.span, path), kt.ask("triage", path)["findings"][0]
    for found in answer, finding:
        assert found["pid"] == pids[truth.victim]
        assert is_true(found["verdict"], truth, pids), found["verdict"]
        assert re.search(truth.words, found["verdict"]["text"])
    assert sum(cause["ns"] for cause in answer["causes"]) == answer["delay_ns"] == finding["duration_ns"]


@pytest.mark.parametrize(("kernel", "case"), CASES)
def test_with_less_evidence_no_verdict_turns_into_a_wrong_one(kt, recorded, kernel, case):
    truth, path = TRUTHS[case], recorded(kernel, case)
    bare, text = kt.folder / "bare.dat", kt.folder / "trace.txt"
    kt.run("convert", path, "-v", "-e", "kernel_stack", "-o", bare)
    text.write_text(kt.run("report", "--style", "kernel", path).out)
    for poorer in bare, text:
        verdict = kt.ask("explain", "--span", truth.span, poorer)["verdict"]
        assert verdict["kind"] == "unknown" or is_true(verdict, truth, pids_of(path)), (poorer.name, verdict)


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_healthy_system_has_no_finding(kt, recorded, kernel):
    path = recorded(kernel, "healthy")
    assert len(kt.ask("spans", "--span", "query *", path)["spans"]) > 10
    assert kt.ask("triage", path)["findings"] == []
