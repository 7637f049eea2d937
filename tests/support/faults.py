"""Runs the command with c/faults.c preloaded, so that one chosen call of its goes wrong."""

import json
import os
import random
import resource
import shutil
import subprocess
import urllib.error
from dataclasses import dataclass

from conftest import ROOT, Tool
from viewer import OPENER

TRIES_ALL = os.environ.get("KESTRACE_FAULTS") == "all"


def build_shim(folder):
    shim = folder / "faults.so"
    command = ["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", shim, ROOT / "tests/c/faults.c", "-ldl"]
    subprocess.run(command, check=True)
    return shim


@dataclass
class Outcome:
    status: int
    out: bytes
    err: str
    files: dict  # what the folders `out` and `tmp` hold afterwards, and the cache's drafts
    log: str

    def __str__(self):
        return f"status {self.status}\n{self.err}\nfiles {sorted(self.files)}\n{self.log}"


class Bench:
    """Each run starts in the same state: in a folder `out` that holds an old `result`, with the given cache."""

    def __init__(self, folder, shim):
        self.folder, self.shim, self.cached, self.environment = folder, shim, {}, {}

    def reset(self):
        for name in "out", "tmp", "cache":
            shutil.rmtree(self.folder / name, ignore_errors=True)
            (self.folder / name).mkdir()
        (self.folder / "log").unlink(missing_ok=True)
        (self.folder / "out/result").write_bytes(b"old")
        for name, data in self.cached.items():
            (self.folder / "cache" / name).write_bytes(data)

    def read_cache(self):
        return {path.name: path.read_bytes() for path in (self.folder / "cache").iterdir()}

    def start(self, fault, place, at, lasts):
        """Gives the options for a process."""
        self.reset()
        settings = {"FAULT": fault, "FAULT_PLACE": place, "FAULT_AT": at, "FAULT_LASTS": lasts}
        environment = {
            **os.environ,
            **self.environment,
            **{name: str(value) for name, value in settings.items() if value},
            "FAULT_LOG": str(self.folder / "log"),
            "KESTRACE_CACHE": str(self.folder / "cache"),
            "TMPDIR": str(self.folder / "tmp"),
            "LD_PRELOAD": str(self.shim),
            "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
        }
        return {"cwd": self.folder / "out", "env": environment, "stdin": subprocess.DEVNULL, "stderr": subprocess.PIPE}

    def outcome(self, status, out, err):
        paths = [*self.folder.glob("out/**/*"), *self.folder.glob("tmp/*"), *self.folder.glob("cache/*.ktindex.*")]
        files = {str(path.relative_to(self.folder)): path.is_file() and path.read_bytes() for path in paths}
        log = self.folder / "log"
        return Outcome(status, out, err.decode(), files, log.read_text() if log.exists() else "")

    def run(self, arguments, fault="", place="", at=None, lasts=False, file_size=None, stdout=subprocess.PIPE):
        options = self.start(fault, place, at, lasts)
        if file_size is not None:
            options["preexec_fn"] = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (file_size, file_size))
        result = subprocess.run([Tool.program, *arguments], stdout=stdout, timeout=60, check=False, **options)
        return self.outcome(result.returncode, result.stdout, result.stderr)

    def view(self, arguments, requests, fault, place, at=None):
        """Its output is each request's answer, or None where it was refused or the connection was dropped."""
        command = [Tool.program, "view", "--no-browser", "--port", "0", *arguments]
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, **self.start(fault, place, at, fault == "disk")
        ) as server:
            try:
                address = server.stdout.readline().decode().strip()
                dropped = 0
                while address and dropped < 2:
                    status = json.loads(fetch(f"{address}api/status?wait=1") or "{}")
                    dropped += not status
                    if status.get("ready") or status.get("error"):
                        break
                answers = [fetch(f"{address}api/{request}") for request in requests if address]
            finally:
                server.terminate()
                err = server.communicate(timeout=60)[1]
        return self.outcome(server.returncode, answers, err)


def fetch(address):
    try:
        with OPENER.open(address, timeout=60) as response:
            return response.read()
    except (urllib.error.URLError, ConnectionError):
        return None


def choose_calls(log, count, tried):
    """The numbers of some calls, each from a place in the code that is not in `tried`, to which it is added."""
    places = {}
    for number, callers in enumerate(log.split(), 1):
        places.setdefault(callers, number)
    new = [callers for callers in places if callers not in tried]
    chosen = new if TRIES_ALL else random.Random(1).sample(new, min(count, len(new)))
    tried.update(chosen)
    return sorted(places[callers] for callers in chosen)
