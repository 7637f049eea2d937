"""Runs a script that was written for Babeltrace 1.5, with its `import babeltrace` untouched."""

import os
import sys

USAGE = """\
Usage: python -m kestrace.babeltrace SCRIPT [ARGS...]
       python -m kestrace.babeltrace -m MODULE [ARGS...]
       python -m kestrace.babeltrace --path

Runs a program for Babeltrace 1.5 on Kestrace's engine. --path prints a folder that does the same on PYTHONPATH."""


def main(arguments: list[str]) -> int:
    folder = os.path.join(os.path.dirname(os.path.abspath(__file__)), "path")
    if arguments in (["--path"], ["--help"], ["-h"]):
        print(folder if arguments == ["--path"] else USAGE)
        return 0
    if not arguments:
        print(USAGE, file=sys.stderr)
        return 2
    # A new interpreter gives the script its usual start, and passes the folder on to its own subprocesses.
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [folder, os.environ.get("PYTHONPATH")]))
    own_options = sys.orig_argv[1 : sys.orig_argv.index("-m")] if "-m" in sys.orig_argv[: -len(arguments)] else []
    os.execv(sys.executable, [sys.executable, *own_options, *arguments])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
