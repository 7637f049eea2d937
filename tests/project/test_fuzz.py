"""Replays the fuzzers' seeds, and the inputs with which they found faults."""

import os
import subprocess
import sys

import pytest
from conftest import BUILD, ROOT

sys.path.append(str(ROOT / "tests/fuzz"))
from seeds import TARGETS

REPLAY = BUILD / "tests/fuzz/fuzz-replay"
pytestmark = pytest.mark.skipif(not REPLAY.exists(), reason="a build with link-time optimisation has no replay program")


def replay(paths, folder):
    environment = {**os.environ, "TMPDIR": str(folder)}
    result = subprocess.run([REPLAY, *paths], capture_output=True, text=True, env=environment, timeout=120, check=False)
    assert result.returncode == 0, result.stderr[-6000:]
    return result.stdout.splitlines()


@pytest.mark.parametrize("target", TARGETS)
def test_seeds_reach_their_parser(tmp_path, target):
    """A seed that fails to open would leave its target with nothing to start from."""
    seeds = TARGETS[target][0]()
    paths = [tmp_path / str(number) for number in range(len(seeds))]
    for path, seed in zip(paths, seeds, strict=True):
        path.write_bytes(seed)
    assert replay(paths, tmp_path) == [f"{path}: opens" for path in paths]


def test_regressions(tmp_path):
    paths = sorted((ROOT / "tests/fuzz/regressions").iterdir())
    assert len(replay(paths, tmp_path)) == len(paths) > 0
