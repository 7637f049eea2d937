"""The completions, in their own shells, and against the options that the commands really take."""

import os
import pty
import re
import select
import string
import subprocess

import pytest
from conftest import BUILD, ROOT
from installed import run

TOOL = BUILD / "kestrace"
COMMANDS = re.findall(r"^  ([a-z-]+) ", run(TOOL, "--help").stdout, re.MULTILINE)
PROMPTS = {
    "bash": (["bash", "--norc"], f"source {BUILD}/man/kestrace.bash"),
    "zsh": (["zsh", "-f"], f"fpath=({BUILD}/man $fpath); autoload compinit; compinit -uD"),
}


def offered(*words):
    script = 'source "$0"; COMP_WORDS=(kestrace "$@") COMP_CWORD=$#; _kestrace kestrace "${@: -1}" "${@: -2:1}"'
    return run("bash", "-c", script + '; echo "${COMPREPLY[@]}"', BUILD / "man/kestrace.bash", *words).stdout.split()


def complaint(command, option):
    """The option may take one --help as its value. The other keeps the command from running."""
    return subprocess.run([TOOL, command, option, "--help", "--help"], capture_output=True, text=True).stderr


@pytest.mark.parametrize("command", COMMANDS)
def test_the_options_offered_are_those_taken(command):
    options = set(offered(command, "-")) - {"--"}
    assert not [option for option in options if "no option" in complaint(command, option)]
    others = {f"-{letter}" for letter in string.ascii_letters} - options
    assert not [option for option in others if "no option" not in complaint(command, option)]


def test_every_long_option_is_offered():
    """But for those that have no help, which are kept out of sight."""
    sources = "".join(path.read_text() for path in (ROOT / "src").rglob("*.[ch]")).replace("\\\n", "")
    rows = re.findall(r'''\{\s*(?!NULL)(?:'.'|[A-Z_ +]+),\s+"([\w-]+)",\s+(?:NULL|"[^"]*"),\s+"''', sources)
    assert {f"--{name}" for name in rows} == {option for command in COMMANDS for option in offered(command, "--")} - {
        "--"
    }


@pytest.mark.parametrize(
    ("command", "option"),
    [("report", "--style"), ("latency", "--kind"), ("top", "--table"), ("explain", "--table"), ("diff", "--kind")],
)
def test_the_values_offered_are_taken(kt, sample, command, option):
    values = offered(command, option, "")
    assert len(values) > 1
    for value in values:
        kt.run(command, option, value, *[sample] * (2 if command == "diff" else 1))


def press_tab(shell, line, folder):
    """Types the line, a tab and a return, at a shell whose kestrace prints its arguments."""
    command, setup = PROMPTS[shell]
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "dumb", "HOME": str(folder)}
    with subprocess.Popen(
        command, stdin=theirs, stdout=theirs, stderr=theirs, cwd=folder, env=environment, start_new_session=True
    ) as process:
        os.write(ours, f'{setup}; kestrace() {{ echo "<""<$*>>"; }}\n{line}\t\n'.encode())
        seen = b""
        while not (match := re.search(rb"<<(.*)>>", seen)) and select.select([ours], [], [], 60)[0]:
            seen += os.read(ours, 4096)
        process.kill()
    os.close(ours)
    os.close(theirs)
    assert match, seen
    return match[1].decode()


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
@pytest.mark.parametrize(
    ("typed", "rest"),
    [
        ("expl", "ain"),
        ("report --ts-d", "iff"),
        ("report hog.dat --style k", "ernel"),
        ("convert --format=p", "erfetto"),
        ("record --preset l", "atency"),
        ("latency --pid 1 h", "og.dat"),
        ("convert -o h", "og.dat"),
        ("report --comm h", ""),
    ],
)
def test_a_tab_completes(tmp_path, shell, typed, rest):
    (tmp_path / "hog.dat").touch()
    if shell == "fish":
        script = f"function kestrace; end; source {BUILD}/man/kestrace.fish; complete -C 'kestrace {typed}'"
        lines = run("fish", "--no-config", "-c", script, cwd=tmp_path, HOME=tmp_path).stdout.splitlines()
        assert [line.split("\t")[0] for line in lines] == [(typed + rest).split()[-1]] * bool(rest)
    else:
        assert press_tab(shell, f"kestrace {typed}", tmp_path) == typed + rest
