"""The main job, as each way of installing must do it with nothing from the checkout."""

import json
import os
import shutil
import subprocess
from functools import cache

from conftest import BUILD, ROOT

UNOPTIMISED = ["-Doptimization=0", "-Db_lto=false"]
TABLE = """
import kestrace, pyarrow
with kestrace.open("hog.dat") as trace:
    print(kestrace.__file__, pyarrow.table(trace.table("sched_switch")).num_rows)
    assert "by hog" in trace.triage().to_dict()["findings"][0]["verdict"]["text"]
"""


def run(*command, cwd=None, status=0, **settings):
    result = subprocess.run(
        list(map(str, command)),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        cwd=cwd,
        env=os.environ | {name: str(value) for name, value in settings.items()},
        timeout=1500,
        check=False,
    )
    assert result.returncode == status, result.stdout + result.stderr
    return result


def one(folder, pattern):
    (path,) = folder.glob(pattern)
    return path


@cache
def python_with_pyarrow():
    return run(ROOT / "scripts/python", "-c", "import sys; print(sys.executable)", KESTRACE_BUILD=BUILD).stdout.strip()


class User:
    """Works in a folder that holds a trace. What they get is compared with the output of the checkout's build."""

    def __init__(self, folder):
        self.folder = folder
        shutil.copy(ROOT / "samples/hog.dat", folder)

    def run(self, *command, **settings):
        return run(*command, cwd=self.folder, KESTRACE_CACHE=self.folder / "cache", **settings)

    def check_command(self, program, commands=("report", "explain", "triage")):
        for command in commands:
            expected = self.run(BUILD / "kestrace", command, "hog.dat", "--no-cache").stdout
            assert "cyclictest" in expected
            assert self.run(program, command, "hog.dat").stdout == expected

    def check_table(self, site):
        path, rows = self.run(python_with_pyarrow(), "-B", "-c", TABLE, PYTHONPATH=site).stdout.split()
        info = json.loads(self.run(BUILD / "kestrace", "info", "--json", "hog.dat").stdout)
        assert (path, int(rows)) == (str(site / "kestrace/__init__.py"), info["by_event"]["sched_switch"])

    def check_example(self, staged, linking, compiler="cc"):
        """Builds the installed example through pkg-config; `staged` stands for the root folder."""
        libdir = one(staged, "**/pkgconfig/kestrace.pc").parents[1]
        static = ["--static"] if linking == "static" else []
        where = {"PKG_CONFIG_PATH": libdir / "pkgconfig", "PKG_CONFIG_SYSROOT_DIR": staged}
        flags = self.run("pkg-config", "--cflags", "--libs", *static, "kestrace", **where).stdout.split()
        self.run(compiler, "-fno-lto", *static, one(staged, "**/count_switches.c"), *flags, "-o", "example")
        assert ("libkestrace.so.0" in self.run("readelf", "-d", "example").stdout) == (not static)
        printed = self.run("./example", "hog.dat", LD_LIBRARY_PATH=libdir).stdout
        assert printed == self.run(BUILD / "count_switches", "hog.dat").stdout != ""
        self.run(compiler, "-fno-lto", *static, one(staged, "**/examples/triage.c"), *flags, "-o", "triage")
        assert "by hog" in self.run("./triage", "hog.dat", LD_LIBRARY_PATH=libdir).stdout
