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
        ("record -e sched -d", "use -O nofunction-trace"),
        ("stream --module ext4", "use -l '*:mod:NAME'"),
        ("info --stat", "no option '--stat'; see 'kestrace info --help'"),
        ("report --borders", "no option '--borders'; see 'kestrace report --help'"),
        ("report --thraeds=2", "no option '--thraeds'; did you mean '--threads'?"),
    ],
)
def test_what_to_type_instead(kt, typed, advice):
    assert advice in kt.run(*shlex.split(typed), status=2).err


RECORD_FLAGS = """-a -e -f -F -A -p -c -C -d -D -G -o -O -s -r -V -v -g -l -n -P -N -t -b -R -B -k -K -S -i -T -m -M -H -q
    --date --func-stack --profile --stderr --by-comm --ts-offset --max-graph-depth --cmdlines-size --no-filter --debug
    --notimeout --quiet --proc-map --no-fifos --user --module --tsync-interval --fork --tsc2nsec --poll --name --verbose
    --compression --file-version --proxy --temp --subbuf-size --daemonize"""
# Those of trace-cmd 3.4, for the commands that have the same name here.
TRACE_CMD_FLAGS = {
    **dict.fromkeys(["record", "stream", "extract"], RECORD_FLAGS),
    "report": """-S -I -i -H -f -e -G -R -r -t -P -N -n -L -l -E -w -F -V -v -T -q -O --cpu --cpus --events --event
        --filter-test --first-event --kallsyms --pid --comm --check-events --nodate --stat --boundary --debug --last-event
        --profile --uname --version --by-comm --ts-offset --ts2secs --ts-diff --ts-check --raw-ts --align-ts --verbose""",
    "list": "-e -F --full -R -l -t -p -o -f -s -P -O -B -C -c --proto --debug",
    "hist": "-i -P",
    "convert": "-i -o --file-version --compression",
}
TRACE_CMD_COMMANDS = """set start stop restart show reset clear profile stat split options listen agent setup-guest restore
    snapshot stack check-events dump attach sqlhist mem"""


@pytest.mark.parametrize("command", TRACE_CMD_FLAGS)
def test_every_flag_of_trace_cmd_is_taken_or_answered(kt, command):
    own = set(re.findall(r"(?m)^ +(--?[\w-]+)", kt.run(command, "--help").out))
    own |= set(re.findall(r"(?m)^  -., (--[\w-]+)", kt.run(command, "--help").out))
    for flag in set(TRACE_CMD_FLAGS[command].split()) - own:
        message = kt.run(command, flag, status=2).err
        assert f"no option '{flag}'; " in message and not re.search("--help'|did you mean", message), message


def test_every_command_of_trace_cmd_is_answered(kt):
    for command in TRACE_CMD_COMMANDS.split():
        assert not re.search("--help'|did you mean", kt.run(command, status=2).err), command


def test_all_advice_names_real_commands_and_options(kt, root):
    table = (root / "src/cli/hints.c").read_text()
    advice = " ".join(re.findall(r'"([^"]*)"\},\n', table))
    commands = set(re.findall(r"kestrace ([a-z]+)", advice))
    helps = kt.run("--version").out + "--version " + " ".join(kt.run(name, "--help").out for name in commands)
    options = set(re.findall(r"--[a-z-]+", advice))
    assert len(commands) > 5 and len(options) > 10
    assert [option for option in options if option not in helps] == []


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
