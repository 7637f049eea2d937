"""What is asked both of release 0.1.0, by data/0.1.0/make.py, and of this build."""

import hashlib
import json
import re

from conftest import ROOT
from viewer import viewing

FOLDER = ROOT / "tests/data/0.1.0"
SAMPLE = ROOT / "samples/hog.dat"
STORED = ["streamed.journal", "killed.dat.journal", "log", "cut.dat", "cut.ctf", "piece-*.dat"]
COMMANDS = "record log stream extract list report info formats index view convert pages explain latency top irq syscalls funcs hist diff sql gen-parser"
QUESTIONS = {
    "info": [SAMPLE],
    "formats": [SAMPLE, "-e", "sched_switch"],
    "explain": [SAMPLE, "--comm", "cyclictest"],
    "latency": [SAMPLE],
    "top": [SAMPLE],
    "irq": [SAMPLE],
    "syscalls": [ROOT / "bench/data/mixed.dat"],
    "funcs": [ROOT / "bench/data/graph.dat"],
    "hist": [SAMPLE, "--by", "comm"],
    "diff": [SAMPLE, ROOT / "bench/data/mixed.dat"],
}
WINDOW = {"from": 15689000000, "to": 15810000000}
ROUTES = {
    **{name: {} for name in ("status", "overview", "catalogue", "check", "delays")},
    "events": {"count": 3, "at": 0},
    "wakeups": WINDOW,
    "range": WINDOW,
    "explain": {"pid": 247, "at": 15700000000},
}


def reading(kt, name):
    """The events of a stored trace, and the worst wait in it."""
    paths = sorted(FOLDER.glob(name))
    events = kt.events(*paths, status=(0, 3))
    kept = [[event.get(key) for key in ("ts", "cpu", "pid", "comm", "event", "fields")] for event in events]
    worst = kt.ask("latency", *paths, status=(0, 3))["tasks"][0]
    return {
        "events": len(events),
        "digest": hashlib.sha256(json.dumps(kept).encode()).hexdigest(),
        # The release took pieces for separate machines, and missed a wait that runs from one into the next.
        "worst": [worst[key] for key in ("pid", "max_ns", "max_at_ns") if len(paths) == 1],
    }


def keys_in(value, prefix=""):
    """Each key, with the way to it."""
    if isinstance(value, list):
        return {key for item in value for key in keys_in(item, prefix)}
    members = value.items() if isinstance(value, dict) else ()
    return {key for name, item in members for key in {prefix + name} | keys_in(item, f"{prefix}{name}.")}


def interfaces(kt):
    """All that a program could name: options, keys of JSON, and columns."""
    names = {}
    for command in COMMANDS.split():
        lines = re.findall(r"^ +(-.*?)(?:  |$)", kt.run(command, "--help").out, re.MULTILINE)
        names[f"{command} --help"] = re.findall(r"(?:^|, )(--?\w[\w-]*)", ", ".join(lines))
    for command, arguments in QUESTIONS.items():
        names[f"{command} --json"] = keys_in(kt.ask(command, *arguments))
    for table in "events", "sched_switch", "slices", "task_states", "delays", "interrupts", "gaps":
        names[f"table {table}"] = [row["name"] for row in kt.ask("sql", f"PRAGMA table_xinfo({table})", SAMPLE)["rows"]]
    with viewing(kt, SAMPLE) as viewer:
        names |= {f"route {route}": keys_in(viewer.get(route, **query)) for route, query in ROUTES.items()}
    return {what: " ".join(sorted(found)) for what, found in names.items()}
