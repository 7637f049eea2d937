"""What a newcomer mistypes, or types as for trace-cmd and Babeltrace, is answered with what to type instead."""

import re
import shlex
import subprocess

import pytest


@pytest.mark.parametrize(
    ("typed", "advice"),
    [
        ("start -e sched", "no command 'start'; 'kestrace record' traces"),
        ("stop", "Ctrl-C or SIGTERM ends a recording"),
        ("split -i trace.dat", "'kestrace convert' cuts"),
        ("-V", "'kestrace --version'"),
        ("frobnicate", "no command 'frobnicate'; a command comes first, and 'kestrace --help' lists them"),
        ("--clock-gmt session", "a command comes first"),
        ("report --json", "no option '--json'; use --style json"),
        ("report -tw", "no option '-w'; 'kestrace latency'"),
        ("report --stat", "'kestrace info'"),
        ("report --begin=12:00:00", "no option '--begin'; use --from and --to"),
        ("convert --output-format=ctf", "--format its format"),
        ("report net://localhost/host/a/b", "lttng-live is not read"),
        ("record -e sched -O stacktrace", "use --set options/NAME=1"),
        ("stream --func-stack", "use --set options/func_stack_trace=1"),
        ("info --stat", "no option '--stat'; see 'kestrace info --help'"),
        ("report --boundary", "no option '--boundary'; see 'kestrace report --help'"),
        ("report --thraeds=2", "no option '--thraeds'; did you mean '--threads'?"),
    ],
)
def test_what_to_type_instead(kt, typed, advice):
    assert advice in kt.run(*shlex.split(typed), status=2).err


def test_all_advice_names_real_commands_and_options(kt, root):
    table = (root / "src/cli/hints.c").read_text()
    advice = " ".join(re.findall(r'"([^"]*)"\},\n', table))
    commands = set(re.findall(r"kestrace ([a-z]+)", advice))
    helps = kt.run("--version").out + "--version " + " ".join(kt.run(name, "--help").out for name in commands)
    options = set(re.findall(r"--[a-z-]+", advice))
    assert len(commands) > 5 and len(options) > 10
    assert [option for option in options if option not in helps] == []


def test_perf_data_is_known(kt, tmp_path):
    (tmp_path / "perf.data").write_bytes(b"PERFILE2" + bytes(96))
    assert "perf data convert --to-ctf" in kt.run("report", tmp_path / "perf.data", status=1).err


def test_an_unlike_name_is_not_offered(kt, sample):
    assert kt.run("report", sample, "-e", "zzzzzz", status=2).err == "kestrace: no event 'zzzzzz'\n"


@pytest.mark.parametrize(
    ("selection", "where"),
    [
        (["--from", "1000"], "first and last times"),
        (["--from", "15.8", "--to", "15.7"], "first and last times"),
        (["--comm", "cyclic"], "--comm matches whole"),
    ],
)
def test_an_empty_selection_is_explained(kt, sample, tmp_path, selection, where):
    for command in (["report"], ["convert", "-o", tmp_path / "cut.dat"]):
        message = kt.run(*command, sample, *selection).err
        assert "no event is selected" in message and where in message


@pytest.mark.parametrize("selection", ["--comm cyclic*", "--from 15 --limit 0", "--from 1000 --count", "--pid 9999"])
def test_other_selections_are_quiet(kt, sample, selection):
    assert kt.run("report", sample, *selection.split()).err == ""


def test_unix_time_is_not_called_a_hosts_clock(kt, sample, tmp_path):
    folder = tmp_path / "ctf"
    kt.run("convert", sample, "--limit", "5", "-o", folder, "--format", "ctf", "--lttng-names")
    assert "shifted" not in kt.run("info", folder).out


@pytest.mark.parametrize(("arguments", "status"), [(["--help"], 0), ([], 2), (["-x"], 2)])
def test_the_guest_explains_itself(root, arguments, status):
    result = subprocess.run([root / "scripts/guest", *arguments], capture_output=True, text=True, check=False)
    assert result.returncode == status
    assert "KERNEL is 6.12-rt" in result.stdout + result.stderr
