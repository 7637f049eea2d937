"""The Python in the README, the quick start and the top of its own page runs, and prints what they show."""

import re

import pytest
from support import own_cache  # noqa: F401


@pytest.fixture
def quick_start(root, tmp_path, monkeypatch):
    (tmp_path / "samples").symlink_to(root / "samples")
    monkeypatch.chdir(tmp_path)
    return re.findall(r"```(?:python|text)\n(.*?)```", (root / "docs/quick-start.md").read_text(), re.DOTALL)


def test_the_data_frames(quick_start, root, capsys):
    frame, shown, _ = quick_start
    exec(frame, {})
    assert capsys.readouterr().out == shown
    exec(re.search(r"scripts/python -c '(.*)'", (root / "README.md").read_text())[1], {})
    assert "[3417 rows x " in capsys.readouterr().out


def test_the_plot(quick_start, tmp_path):
    pytest.importorskip("matplotlib", reason="'scripts/python --plot' installs matplotlib")
    frame, _, plot = quick_start
    exec(frame + plot, {})
    assert (tmp_path / "priority.png").read_bytes().startswith(b"\x89PNG")


def test_the_top_of_the_python_page(root, monkeypatch, capsys):
    monkeypatch.chdir(root)
    program, shown, *_ = re.findall(r"```(?:python|text)\n(.*?)```", (root / "docs/python.md").read_text(), re.DOTALL)
    exec(program, {})
    assert capsys.readouterr().out == shown
