"""A forked child has none of its parent's threads, and must never wait for one."""

import subprocess
import sys

import pytest
from support import own_cache  # noqa: F401

import kestrace

EVENTS = 200_000
PROGRAM = """
import os, signal, sys
sys.path.insert(0, os.path.dirname(sys.argv[3]))
import kestrace

trace = kestrace.open(sys.argv[1], cache=False, threads=3)
loop = trace.events()
next(loop)
if not (child := os.fork()):
    signal.alarm(60)
    try:
        print(eval(sys.argv[2]))
    except kestrace.UsageError as error:
        print(error)
    sys.exit(0)
print(os.waitpid(child, 0)[1], 1 + sum(1 for _ in loop))
"""


@pytest.mark.parametrize(
    ("in_child", "printed"),
    [
        ("None", "None"),
        ("sum(1 for _ in trace.events())", str(EVENTS)),
        ("sum(1 for _ in loop)", "a pass over a trace cannot go on after a fork; begin a new one"),
    ],
)
def test_a_child_forked_inside_a_loop_exits_and_its_parent_goes_on(tmp_path, in_child, printed):
    path = tmp_path / "trace.txt"
    path.write_text(
        "".join(f"a-5 [000] d.h1. {10 + n / 1e4:.6f}: irq_handler_entry: irq=2 name=a\n" for n in range(EVENTS))
    )
    command = [sys.executable, "-W", "ignore", "-c", PROGRAM, path, in_child, kestrace.__path__[0]]
    assert subprocess.check_output(command, text=True).splitlines() == [printed, f"0 {EVENTS}"]
