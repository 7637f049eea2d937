"""One run, recorded at once by ftrace, perf 7.2 and Perfetto 56 in the test guest.

audio (134) wants a mutex that logger (136) holds, while indexer (135) keeps logger off their CPU.
"""

import pytest


@pytest.mark.parametrize("name", ["trace.dat", "perf.data.zst", "trace.pftrace.zst"])
def test_every_recorder_shows_the_same_inversion(kt, root, name):
    worst = kt.ask("triage", root / "tests/data/inversion" / name)["findings"][0]
    verdict = worst["verdict"]
    assert (worst["pid"], verdict["kind"], verdict["pid"], verdict["comm"]) == (134, "inversion", 135, "indexer")
    assert verdict["ns"] == pytest.approx(107.6e6, abs=0.1e6)


@pytest.mark.parametrize(
    ("name", "pid", "culprit", "ms"),
    [
        ("sched", 126, 127, 331.910),
        ("sched-z", 134, 135, 260.035),
        ("stacks", 142, 143, 331.841),
        ("stacks-z", 150, 151, 290.204),
    ],
)
def test_perfs_recordings_of_an_inversion(kt, corpus, name, pid, culprit, ms):
    worst = kt.ask("triage", corpus / f"stalls/perf-inversion/{name}.data")["findings"][0]
    verdict = worst["verdict"]
    assert (worst["pid"], verdict["kind"], verdict["pid"], round(verdict["ns"] / 1e6, 3)) == (
        pid,
        "inversion",
        culprit,
        ms,
    )
