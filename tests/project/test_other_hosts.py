"""A build for another byte order or word size answers as this machine's does. scripts/cross runs these."""

import os
from pathlib import Path

import pytest
import specimens
from conftest import ROOT, Tool

pytestmark = pytest.mark.skipif(
    "KESTRACE_NATIVE" not in os.environ, reason="only scripts/cross has two builds to compare"
)

SAMPLE, MIXED = ROOT / "samples/hog.dat", ROOT / "bench/data/mixed.dat"
MOMENT = ["--from", "15.68", "--to", "15.81"]


class Native(Tool):
    program = Path(os.environ.get("KESTRACE_NATIVE", ""))


@pytest.fixture
def native(tmp_path_factory):
    return Native(tmp_path_factory.mktemp("native"))


@pytest.fixture(scope="module")
def forms(tmp_path_factory):
    folder = tmp_path_factory.mktemp("forms")
    return specimens.write_all(Native(folder), folder / "traces")


def check_alike(kt, native, *arguments):
    ours, expected = kt.run(*arguments, status=(0, 3)), native.run(*arguments, status=(0, 3))
    assert ours.out and ours.out.splitlines() == expected.out.splitlines()
    assert (ours.returncode, ours.err) == (expected.returncode, expected.err)


@pytest.mark.parametrize("form", specimens.FORMS)
def test_every_form_reads_alike(kt, native, forms, form):
    check_alike(kt, native, "report", "--style", "json", *forms[form])


@pytest.mark.parametrize("style", ["trace-cmd", "kernel"])
@pytest.mark.parametrize(("order", "word"), [("<", 4), (">", 4), (">", 8)])
def test_other_targets_print_alike(kt, native, order, word, style):
    check_alike(kt, native, "report", "--style", style, kt.save(specimens.kernel_trace(order=order, word=word)))


@pytest.mark.parametrize(
    "arguments",
    [
        *(["report", "--style", style, SAMPLE, *MOMENT] for style in ("trace-cmd", "kernel", "csv", "babeltrace")),
        ["report", MIXED, "--limit", "20000"],
        ["report", SAMPLE, "-F", 'sched_switch: prev_state == "D" || next_comm ~ "cyc*"', "--tail", "99"],
        ["report", ROOT / "tests/data/hog-kernel.txt.zst", "--style", "json", *MOMENT],
        ["report", ROOT / "tests/data/version1.journal"],
        ["info", ROOT / "tests/data/hog-kernel.txt.zst"],
        ["pages", SAMPLE],
        ["latency", SAMPLE],
        ["top", SAMPLE],
        ["explain", SAMPLE, "--comm", "cyclictest"],
        ["sql", "SELECT name, count(*), sum(duration_ns) FROM interrupts GROUP BY 1", SAMPLE],
    ],
    ids=lambda arguments: " ".join(getattr(one, "name", one) for one in arguments)[:50],
)
def test_real_recordings_answer_alike(kt, native, arguments):
    check_alike(kt, native, *arguments)


@pytest.mark.parametrize("form", ["ctf", "ctf2"])
def test_ctf_prints_alike(kt, native, forms, form):
    check_alike(kt, native, "report", *forms[form], "--clock-date", "--ts-offset", "3000000000s")


@pytest.mark.parametrize("target", ["dat", "perfetto", "chrome"])
def test_files_are_written_alike(kt, native, forms, target):
    for tool in kt, native:
        tool.run("convert", *forms["dat6"], "--format", target, "-o", tool.folder / "result")
    assert (kt.folder / "result").read_bytes() == (native.folder / "result").read_bytes()


@pytest.mark.parametrize(("form", "target"), [("dat6", "ctf"), ("text", "ctf2"), ("ctf2", "ctf")])
def test_written_ctf_reads_back_alike(kt, native, forms, form, target):
    for tool in kt, native:
        tool.run("convert", *forms[form], "--format", target, "-o", tool.folder / "result")
    assert native.events(kt.folder / "result") == native.events(native.folder / "result")


def test_a_file_past_4_gib(kt, native):
    check_alike(kt, native, "report", kt.save(specimens.kernel_trace(data_offset=2**32 + 4096)))


def test_the_corpus_reads_alike(kt, native, corpus):
    paths = sorted(corpus.glob("public/dat/*"))
    assert paths
    for path in paths[::4]:
        check_alike(kt, native, "report", path, "--limit", "2000")
