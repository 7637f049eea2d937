"""Real traces, against the kernel's own text, their manifest and trace-cmd."""

import csv
import json
import re
import shutil
import statistics
import subprocess
import tarfile

import pytest
import zstandard
from datfile import Format, Trace

RECORDINGS = [
    *(f"{machine}-{kind}" for machine in ("armhf", "s390x") for kind in ("events", "graph")),
    *(
        f"x86-6.12-{kind}"
        for kind in ("events", "hog", "instances", "mixed", "overrun", "printk", "probes", "sched", "subbuffer")
    ),
    *(f"x86-6.12-clock-{clock}" for clock in ("counter", "tai", "x86-tsc")),
    *(f"x86-6.12-tracer-{tracer}" for tracer in ("function", "function_graph", "hwlat", "osnoise", "timerlat")),
    "stm-basic",
    "stm-sys-t",
    *(f"../newest/x86-7.3-{kind}" for kind in ("events", "function-args", "graph-args")),
]
# The values that docs/report.md lists as not being in a trace.
NOT_IN_A_TRACE = re.compile(r"(?<= page=)\w+(?= pfn)|(?<= age=)\d+(?= index)")


def kernel_lines(path):
    with zstandard.open(path, "rt", encoding="utf-8") as text:
        return [line[:-1] for line in text if not line.startswith("#")]


@pytest.mark.parametrize("name", RECORDINGS)
def test_the_kernel_style_is_the_kernels_text(kt, corpus, name):
    folder = corpus / "lab" / name
    for text in folder.glob("kernel*.txt.zst"):
        buffer = text.name.removesuffix(".txt.zst").partition("-")[2]
        lines = [
            line for line in kt.lines(folder / "trace.dat", "--style", "kernel", "--buffer", buffer) if line[:1] != "#"
        ]
        for ours, theirs in zip(lines, kernel_lines(text), strict=True):
            assert ours == theirs or ours == NOT_IN_A_TRACE.sub("?", theirs)


def test_every_public_file_has_its_manifest_count(kt, corpus):
    with open(corpus / "public/MANIFEST.tsv", encoding="utf-8") as manifest:
        rows = [row for row in csv.DictReader(manifest, delimiter="\t") if row["file"].startswith("dat/")]
    assert rows
    for row in rows:
        result = kt.run("report", corpus / "public" / row["file"], "--style", "csv")
        events = [one for one in csv.DictReader(result.out.splitlines(keepends=True)) if one["event"]]
        assert (len(events), result.err) == (int(row["count"]), ""), row["file"]


class Verbatim(Trace):
    """Carries format files as they are, each under an ID of its own."""

    def format_text(self, one, number):
        return re.sub(rb"ID: *\d+", b"ID: %d" % number, one.print_format, count=1)


def test_public_formats_load_and_compile(kt, corpus):
    listed, expected = [], 0
    for archive in (corpus / "public/formats").iterdir():
        with zstandard.open(archive) as stream, tarfile.open(fileobj=stream, mode="r|") as tar:
            files = [(one.name.split("/"), tar.extractfile(one).read()) for one in tar if one.name.endswith("/format")]
        formats = [Format(path[-2], [], text, path[-3]) for path, text in files if b"ID:" in text]
        listed += json.loads(kt.run("formats", "--json", Verbatim(formats=formats)).out)
        expected += len(formats)
    assert len(listed) == expected > 4000
    assert sum(not one["print_problem"] for one in listed) >= 0.98 * expected


def test_the_guest_lands_beside_its_twins_on_the_host(kt, corpus):
    host, guest = corpus / "lab/pair/trace.dat", corpus / "lab/pair/trace-guest.dat"
    assert kt.run("report", host, guest, "--count").err == ""
    events = kt.events(host, guest, "-e", "sched_switch")
    start = next(event["ts"] for event in events if event["source"] == str(host))
    later = [event for event in events if event["source"] == str(guest) and event["ts"] > start + 10**8]
    assert len(later) > 100
    twins = [one for one in events if one["source"] == str(host)]
    distances = [
        min(abs(one["ts"] - event["ts"]) for one in twins if one["fields"] == event["fields"]) for event in later
    ]
    assert statistics.median(distances) < 100_000


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        *(("sched", flags) for flags in ([], ["-t", "-l"], ["-R"], ["-N"], ["--ts-diff"], ["--cpu", "1"])),
        ("mixed", ["-F", "sched_switch: prev_state == 2 && next_pid != 0"]),
        ("sched", ["-v", "-F", "sched_switch", "-F", "sched_waking: comm =~ 'HACK'"]),
        ("overrun", ["-F", "sched_waking"]),
        ("tracer-function", []),
        ("tracer-function_graph", []),
    ],
)
def test_the_default_style_is_trace_cmds(kt, corpus, name, flags):
    if not shutil.which("trace-cmd"):
        pytest.skip("trace-cmd is not installed")
    version = subprocess.run(["trace-cmd", "-h"], capture_output=True, text=True, check=False).stdout
    if "version 3.1." not in version:
        pytest.skip("the layout is that of trace-cmd 3.1")
    path = corpus / f"lab/x86-6.12-{name}/trace.dat"
    theirs = subprocess.run(
        ["trace-cmd", "report", *flags, "-i", path], capture_output=True, text=True, check=True
    ).stdout
    # trace-cmd has three task states wrong, and shows a loss only with an event that passes its filter.
    theirs = re.sub(r"\] ([WXZ]) ==> ", lambda found: f"] {'IZX'['WXZ'.index(found[1])]} ==> ", theirs)
    assert [line for line in kt.lines(path, *flags) if "DROPPED" not in line] == [
        line for line in theirs.splitlines() if "DROPPED" not in line
    ]
