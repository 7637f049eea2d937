"""kestrace gen-parser: its scripts run, count what the command counts, and pass a linter."""

import ast
import json
import os
import random
import shutil
import subprocess

import nested_ctf
import pytest
from conftest import ROOT
from datfile import Event, Format, Trace
from events import RARE, ticks
from support import SYSTEM_PYTHON, own_cache, run_babeltrace, run_python  # noqa: F401

APIS = ["kestrace", "babeltrace"]


def generate(kt, *arguments):
    kt.run("gen-parser", *arguments, "-o", script := kt.folder / "parser.py")
    run_python("-m", "pyflakes", script, program=SYSTEM_PYTHON, LD_PRELOAD="")
    if ruff := shutil.which("ruff", path=f"{os.environ['PATH']}:{ROOT}/build-tools/bin"):
        subprocess.run([ruff, "check", "-q", "--isolated", "--no-cache", "--select=E4,E7,F,W,A,B", script], check=True)
    return script


def handlers(script):
    functions = [node for node in ast.walk(ast.parse(script.read_bytes())) if isinstance(node, ast.FunctionDef)]
    return [function.name for function in functions if function.name.startswith("handle_")]


def split(output):
    lines, totals = output.split("Total event count:\n")
    return lines.split("\n")[:-1], {
        name[2:]: int(count) for name, count in (line.rsplit(": ", 1) for line in totals.split("\n")[:-1])
    }


@pytest.mark.parametrize("api", APIS)
def test_it_prints_and_counts_every_event(kt, sample, api):
    script, info = generate(kt, sample, "--api", api), kt.info(sample)
    assert handlers(script) == sorted(f"handle_{name}" for name in info["by_event"]) and os.access(script, os.X_OK)
    assert '        next_pid = event["next_pid"]\n' in script.read_text()
    lines, counts = split(run_python(script, sample).stdout)
    assert counts == info["by_event"] and len(lines) == info["events"]
    assert any(" sched_switch: prev_comm='hog' prev_pid=" in line for line in lines)
    assert "absent" in run_python(script, kt.folder / "absent", status=1).stderr


def test_selection_narrows_it_and_all_widens_it(kt, sample):
    script = generate(kt, sample, "-q", "-e", "sched_wak*")
    assert split(run_python(script, sample).stdout) == ([], kt.info(sample, "-e", "sched_wak*")["by_event"])
    trace = kt.save(Trace(ticks(2), formats=[RARE]))
    assert handlers(generate(kt, trace)) == ["handle_tick"]
    assert handlers(generate(kt, trace, "--all")) == ["handle_rare", "handle_tick"]
    assert split(run_python(generate(kt, trace, "-e", "rare"), trace).stdout) == ([], {})


def test_it_runs_on_debians_babeltrace(kt):
    trace = nested_ctf.write(kt.folder / "nested", 0)
    script = generate(kt, trace, "--api", "babeltrace")
    assert handlers(script) == ["handle_app_nested", "handle_plain"]
    assert run_python(script, trace).stdout == run_babeltrace(script, trace).stdout
    assert split(run_python(generate(kt, trace, "-q"), trace).stdout)[1] == split(run_python(script, trace).stdout)[1]


def test_inputs_that_declare_a_type_differently(kt):
    def probe(field, system):
        return Event(1, Format("probe", [("int both", 4, 1), (f"int {field}", 4, 1)], '""', system), (1, 2))

    traces = [kt.save(Trace({0: [probe("old", "a"), probe("other", "b")]})), kt.save(Trace({0: [probe("new", "a")]}))]
    lines, counts = split(run_python(generate(kt, *traces), *traces).stdout)
    assert counts == {"a:probe": 2, "b:probe": 1}
    assert [line.split("probe: ")[1] for line in lines] == [
        "both=1 old=2 new=None",
        "both=1 other=2",
        "both=1 old=None new=2",
    ]


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("quiet", [[], ["-q"]])
def test_any_name_gives_clean_code(kt, api, quiet):
    rng = random.Random(1)
    names = [
        "self",
        "event",
        "class",
        "None",
        "print",
        "show",
        "l",
        "__x",
        "x",
        "x_2",
        "a-b",
        "a.b",
        "a_b",
        "9",
        "é",
        "a:b",
    ]
    names += ['"""', "'", "\\", "{0}", "\n__import__('os')._exit(7)", "\x1b[2J", "%s", "__debug__"]
    names += ["".join(rng.choices("a_:\"'\\ {", k=3)) + "z" for _ in range(10)]
    names = list(dict.fromkeys(names))
    write_with_names(kt.folder / "odd", names)
    script = generate(kt, kt.folder / "odd", "--api", api, *quiet)
    output = run_python(script, kt.folder / "odd").stdout
    lines, counts = split(output)
    assert len(set(handlers(script))) == len(names) and "\x1b" not in output
    assert counts == {name if name.isprintable() else repr(name): 1 for name in names}
    pairs = " ".join(f"{name if name.isprintable() else repr(name)}={value}" for value, name in enumerate(names))
    assert [line.endswith(pairs) for line in lines] == ([] if quiet else [True] * len(names))


def write_with_names(folder, names):
    """CTF 2 allows any name. Each is that of an event, and of a field in every event."""

    def integer(**more):
        return {"type": "fixed-length-unsigned-integer", "length": 8, "byte-order": "little-endian", **more}

    def structure(members):
        return {"type": "structure", "member-classes": [{"name": n, "field-class": c} for n, c in members]}

    payload = structure((name, integer()) for name in names)
    fragments = [
        {"type": "preamble", "version": 2},
        {
            "type": "data-stream-class",
            "event-record-header-field-class": structure([("id", integer(roles=["event-record-class-id"]))]),
        },
        *(
            {"type": "event-record-class", "id": id, "name": name, "payload-field-class": payload}
            for id, name in enumerate(names)
        ),
    ]
    folder.mkdir()
    (folder / "metadata").write_text("".join(f"\x1e{json.dumps(fragment)}\n" for fragment in fragments))
    (folder / "stream").write_bytes(b"".join(bytes([id, *range(len(names))]) for id in range(len(names))))


def test_it_replaces_only_its_own_unedited_work(kt, sample):
    script = kt.folder / "generated-parser.py"
    for _ in range(2):
        kt.run("gen-parser", sample, cwd=kt.folder)
    assert script.read_text() == kt.run("gen-parser", sample, "-o", "-").out
    script.write_text(edited := script.read_text().replace("Total", "total"))
    assert "--force" in kt.run("gen-parser", sample, cwd=kt.folder, status=1).err and script.read_text() == edited
    kt.run("gen-parser", sample, "--force", cwd=kt.folder)
    assert script.read_text() != edited
    trace = kt.save(Trace(ticks(2)))
    assert "is an input" in kt.run("gen-parser", trace, "-o", trace, "--force", status=2).err
    assert "kestrace or babeltrace" in kt.run("gen-parser", trace, "--api", "bt2", status=2).err
