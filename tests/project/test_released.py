"""What release 0.1.0 wrote still reads the same, and what programs could name in it is still there."""

import json
import re
import subprocess

import pytest
from conftest import BUILD
from released import FOLDER, SAMPLE, STORED, interfaces, reading

ANSWERS = json.loads((FOLDER / "answers.json").read_text())


@pytest.mark.parametrize("name", STORED)
def test_journals_logs_and_cuts_read_as_they_did(kt, name):
    assert reading(kt, name) == ANSWERS["stored"][name]


@pytest.mark.parametrize("name", ["cut.dat", "piece-*.dat"])
def test_a_cut_still_explains_its_stall(kt, name):
    cut, whole = (
        kt.ask("explain", *paths, "--pid", 247, "--at", "15.7") for paths in (sorted(FOLDER.glob(name)), [SAMPLE])
    )
    assert (cut["delay_ns"], cut["causes"], cut["verdict"]["comm"]) == (whole["delay_ns"], whole["causes"], "hog")


def test_options_keys_columns_and_routes_remain(kt):
    now = interfaces(kt)
    gone = {what: set(names.split()) - set(now[what].split()) for what, names in ANSWERS["interfaces"].items()}
    assert {what: names for what, names in gone.items() if names} == {}


def test_a_program_that_was_built_for_it_runs(kt):
    """Its calls are bound to their first version, and its struct of options is shorter than today's."""
    program, symbols = kt.folder / "program", (FOLDER / "symbols.txt").read_text().split()
    linking = [f"-L{BUILD}", "-lkestrace", f"-Wl,-rpath,{BUILD}", "-Wl,--allow-shlib-undefined"]
    listing = subprocess.run(["nm", "-D", BUILD / "libkestrace.so"], capture_output=True, text=True, check=True).stdout
    assert sorted(re.findall(r" T (\w+)@@KESTRACE_0\.1$", listing, re.MULTILINE)) == symbols
    sanitizers = [
        f"-fsanitize={name}" for name, mark in (("address", "__asan_"), ("thread", "__tsan_")) if mark in listing
    ]
    subprocess.run(["cc", *sanitizers, FOLDER / "program.c", "-o", program, *linking], check=True)
    result = subprocess.run([program, SAMPLE], env=kt.environment, capture_output=True, text=True, check=True)
    assert int(result.stdout) == sum(event["ts"] + 5 for event in kt.events(SAMPLE, "--limit", 100))
