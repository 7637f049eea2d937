import json
import os
import subprocess
from itertools import count
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("KESTRACE_BUILD", ROOT / "build")).resolve()


class Tool:
    """Runs the command with a cache of its own, and checks the exit status."""

    program = BUILD / "kestrace"

    def __init__(self, folder):
        self.folder, self.cache, self.numbers = folder, folder / "cache", count()
        self.environment = {**os.environ, "KESTRACE_CACHE": str(self.cache)}

    def save(self, trace):
        return trace.write(self.folder / f"{next(self.numbers)}.dat")

    def command(self, *arguments):
        return [str(self.save(one) if hasattr(one, "pages") else one) for one in (self.program, *arguments)]

    def run(self, *arguments, status=0, **options):
        result = subprocess.run(
            self.command(*arguments),
            capture_output=True,
            env=self.environment,
            timeout=120,
            check=False,
            **(options or {"stdin": subprocess.DEVNULL}),
        )
        result.out, result.err = result.stdout.decode(), result.stderr.decode()
        assert result.returncode in (status if isinstance(status, tuple) else (status,)), result.err
        return result

    def lines(self, *arguments, **options):
        return self.run("report", *arguments, **options).out.split("\n")[:-1]

    def events(self, *arguments, **options):
        return [json.loads(line) for line in self.lines("--style", "json", *arguments, **options)]

    def info(self, *arguments, **options):
        return self.ask("info", *arguments, **options)

    def ask(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options).out)

    def csv_rows(self, *arguments):
        """Without the header, and with whole numbers as such."""
        lines = self.run(*arguments, "--csv").out.splitlines()[1:]
        return [tuple(int(one) if one.lstrip("-").isdigit() else one for one in line.split(",")) for line in lines]

    def bytes_read(self, *arguments):
        """A shell's count of bytes read includes those of the children that it has waited for."""
        script = '"$@" >/dev/null && grep rchar /proc/$$/io'
        command = ["sh", "-c", script, "sh", *self.command(*arguments)]
        result = subprocess.run(command, capture_output=True, env=self.environment, check=False)
        if b"/io" in result.stderr:
            pytest.skip("this kernel does not count the bytes that a process reads")
        return int(result.stdout.split()[1])

    def text(self, trace):
        """What the kernel style prints for a trace's one event, after the time."""
        return self.run("report", "--style", "kernel", trace).out.split(": ", 1)[1][:-1]


@pytest.fixture
def kt(tmp_path):
    return Tool(tmp_path)


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def sample():
    return ROOT / "samples" / "hog.dat"


@pytest.fixture(scope="session")
def corpus():
    folder = Path(os.environ.get("KESTRACE_CORPUS", ROOT.parent / "shared" / "corpus"))
    if not folder.is_dir():
        pytest.skip("the corpus of real traces is absent; KESTRACE_CORPUS names its folder")
    return folder
