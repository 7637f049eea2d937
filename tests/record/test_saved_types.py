"""What the recorder saves beside the events for newer kernels, against a folder that stands in for tracefs."""

import subprocess

import pytest
from btffile import Btf
from datfile import LONG, Event, Format, Trace
from events import TICK, numbers
from journalfile import fake_tracefs, filling, statistics, write_files

STATE = Format("state", [("unsigned long value", LONG, 0)], '"%s", __print_flags(REC->value, "|", {I_SYNC, "SYNC"})')
PROBE = Format("exec", [("__data_loc char[] file", 4, 0)], '" file=\\"%s\\"", __get_str(file)', "mine")
LAST_BOOT = "ffffffff81200000\t[kernel]\n"


def use_tracefs(kt, trace, files, entries=1):
    root = fake_tracefs(kt.folder / "tracefs", trace, entries)
    write_files(root, files)
    kt.environment |= {"KESTRACE_TRACEFS": str(root), "KESTRACE_RUN": str(kt.folder / "run")}
    return root


@pytest.mark.parametrize("way", ["extract", "pipe", "stream"])
def test_flags_and_probed_events_keep_their_names(kt, way):
    btf, path = Btf(), kt.folder / "out.dat"
    btf.enum("state", {"I_SYNC": 16, "UNUSED_NAME": 1})
    files = {"btf/vmlinux": bytes(btf), "dynamic_events": "p:a/b f\ne:mine/exec sched.exec file=$filename:string\n"}
    trace = Trace({0: [Event(0, STATE, (16,)), Event(1, PROBE, ("/bin/ls",))]})
    root = use_tracefs(kt, trace, files, entries=int(way != "stream"))
    if way == "stream":
        lines = kt.run("stream", "-B", "top", "-e", "test", "-e", "mine", *filling(root)).out.splitlines()
    else:
        command = kt.command("extract", "-o", path if way == "extract" else "-")
        output = subprocess.run(command, env=kt.environment, capture_output=True, check=True).stdout
        lines = kt.lines(path if way == "extract" else "-", input=output)
    assert lines[-2].endswith(" SYNC") and lines[-1].endswith(' (sched.exec) file="/bin/ls"')


@pytest.mark.parametrize(("filled", "has_gap"), [(0.5, False), (0.97, True)])
def test_a_persistent_buffer_is_extracted_whatever_its_times(kt, filled, has_gap):
    count, path = 100000, kt.folder / "out.dat"
    trace = Trace({0: [Event(10**10 + n, TICK, (n,)) for n in range(count)]}, names={1: "newcomer"})
    trace.metadata()
    size = len(trace.pages(trace.cpus[0]))
    counters = statistics(count, now=5) + f"bytes: {size}\n"
    files = {
        "last_boot_info": LAST_BOOT,
        "per_cpu/cpu0/stats": counters,
        "buffer_size_kb": f"{size / filled // 1024:.0f}",
    }
    root = use_tracefs(kt, trace, files)
    (root / "instances").mkdir()
    (root / "instances/boot_map").symlink_to(root)
    result = kt.run("extract", "-B", "boot_map", "-o", path)
    assert f"CPU 0 of boot_map: {count} events" in result.err and ("was full" in result.err) == has_gap
    events = kt.events(path)
    assert ("lost" in events[0]) == has_gap and numbers(events) == list(range(count))
    assert events[-1]["comm"] is None
