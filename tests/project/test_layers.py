"""Checks that includes and imports follow the layers in docs/architecture.md."""

import ast
import re
from graphlib import CycleError, TopologicalSorter
from pathlib import PurePosixPath

import pytest

PUBLIC = {"include/kestrace"}
MODEL = PUBLIC | {"src/base", "src/model"}
FTRACE = MODEL | {"src/formats/ftrace"}
FORMATS = {
    "src/formats/ftrace": MODEL,
    "src/formats/tracedat": FTRACE,
    "src/formats/journal": FTRACE | {"src/formats/tracedat"},
    "src/formats/tracefs": FTRACE,
    "src/formats/text": FTRACE,
    "src/formats/stm": FTRACE,
    "src/formats/ctf": FTRACE,
    "src/formats/perf": FTRACE | {"src/symbols"},
    "src/formats/perfetto": FTRACE | {"src/symbols"},
    "src/formats/vmcore": FTRACE,
}
ENGINE = MODEL | {"src/engine"}
TIMELINE = ENGINE | {"src/timeline"}
OUTPUT = TIMELINE | {"src/output"}
ANALYSIS = OUTPUT | {"src/analysis"}
LIBRARY = ANALYSIS | {*FORMATS, "src/symbols", "src/record"}

# What each folder may include, beside itself. Its sub-folders are part of it.
LAYERS = {
    "include/kestrace": set(),
    "src/base": PUBLIC,
    "src/model": MODEL,
    "src/symbols": MODEL,
    **FORMATS,
    "src/engine": MODEL,
    "src/timeline": ANALYSIS,
    "src/output": TIMELINE | FTRACE,
    "src/analysis": OUTPUT,
    "src/record": LIBRARY,
    "src/api": LIBRARY,
    "src/viewer": LIBRARY,
    "src/cli": LIBRARY | {"src/api", "src/viewer"},
    "python/common": MODEL,
    "python/native": ENGINE | {"src/api", "src/formats/ctf", "python/common"},
    "python/ctf_writer": MODEL | {"src/formats/ctf", "python/common"},
    "plugins/kernelshark": PUBLIC,
    "examples": PUBLIC,
    "bench": PUBLIC,
}
# Only this file of the engine knows the formats.
FILE_LAYERS = {"src/engine/open.c": ENGINE | {*FORMATS}}

INCLUDE = re.compile(r'^\s*#\s*include\s*([<"])([^>"]+)', re.MULTILINE)
SEARCHED = ["include", "src", "python"]


def layer_of(path):
    return next((str(folder) for folder in PurePosixPath(path).parents if str(folder) in LAYERS), None)


def c_faults(sources):
    """Takes each C file's text by its path, and says what breaks the layers."""
    graph = {}
    for path, text in sources.items():
        own, layer = str(PurePosixPath(path).parent), layer_of(path)
        if not layer:
            yield f"{own} has no place in the layers"
            continue
        for quote, name in INCLUDE.findall(text):
            target = next((f"{one}/{name}" for one in [own, *SEARCHED] if f"{one}/{name}" in sources), None)
            if quote == "<" and target == f"{own}/{name}":
                continue  # a system header, with a namesake here
            if target:
                graph.setdefault(path, []).append(target)
                if layer_of(target) not in {layer, *FILE_LAYERS.get(path, LAYERS[layer])}:
                    yield f"{path} includes {target}"
            elif quote == '"' or ".." in name:
                yield f"{path} includes {name}, which is not a header's usual path"
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        yield f"{min(error.args[1])} includes itself"


def test_includes_follow_the_layers(root):
    tops = ["include", "src", "python", "plugins", "examples", "bench"]
    sources = {str(path.relative_to(root)): path.read_text() for top in tops for path in (root / top).rglob("*.[ch]")}
    assert list(c_faults(sources)) == []
    assert {layer_of(path) for path in sources} | {"src/symbols"} == set(LAYERS)


@pytest.mark.parametrize(
    ("path", "include", "fault"),
    [
        ("src/model/a.c", '"base/b.h"', None),
        ("src/base/a.c", "<b.h>", None),
        ("src/engine/open.c", '"formats/text/b.h"', None),
        ("src/base/a.c", '"model/b.h"', "includes src/model/b.h"),
        ("src/base/a.c", "<model/b.h>", "includes src/model/b.h"),
        ("src/base/a.c", '"../model/b.h"', "usual path"),
        ("src/base/b.h", '"base/b.h"', "includes itself"),
        ("src/formats/stm/a.c", '"formats/text/b.h"', "includes src/formats/text/b.h"),
        ("src/engine/a.c", '"formats/text/b.h"', "includes src/formats/text/b.h"),
        ("src/formats/new/a.c", "<stdio.h>", "no place"),
        ("include/kestrace/a.h", '"base/b.h"', "includes src/base/b.h"),
        ("plugins/kernelshark/a.c", '"model/b.h"', "includes src/model/b.h"),
        ("examples/a.c", '"base/b.h"', "includes src/base/b.h"),
        ("python/native/a.c", '"cli/b.h"', "includes src/cli/b.h"),
    ],
)
def test_the_check_finds_each_kind_of_fault(path, include, fault):
    headers = {f"src/{folder}/b.h": "" for folder in ("base", "model", "formats/text", "cli")}
    faults = list(c_faults({**headers, path: f"#include {include}\n"}))
    assert [fault in one for one in faults] == ([True] if fault else [])


def imported_names(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (one.name for one in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{one.name}" for one in node.names)


def test_python_examples_import_only_what_is_public(root):
    names = [name for path in (root / "examples/python").glob("*.py") for name in imported_names(path)]
    assert "kestrace" in names
    assert [name for name in names if "._" in name] == []
