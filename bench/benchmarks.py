"""Measures Kestrace beside its peers."""

import argparse
import importlib
import os
import tempfile
import time
from pathlib import Path

from harness import BUILD, Bench


def stolen_seconds() -> float:
    """CPU time that a virtual machine's host has given to others. It slows two threads more than one."""
    return int(Path("/proc/stat").read_text().split()[8]) / os.sysconf("SC_CLK_TCK")


def main() -> None:
    modules = [importlib.import_module(path.stem) for path in sorted(Path(__file__).parent.glob("bench_*.py"))]
    benchmarks = {one.__name__: one for module in modules for one in module.BENCHMARKS}
    listing = "\n".join(f"  {name:16} {one.__doc__}" for name, one in benchmarks.items())
    parser = argparse.ArgumentParser("bench/run", None, __doc__, listing, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help="the default is all but those at a billion events")
    names = parser.parse_args().names or [name for name in benchmarks if not name.endswith("billion")]
    if unknown := set(names) - set(benchmarks):
        parser.error(f"no benchmark {unknown.pop()!r}")
    with tempfile.TemporaryDirectory(dir=BUILD) as folder:
        for name in names:
            start, stolen = time.monotonic(), stolen_seconds()
            benchmarks[name](Bench(Path(folder)))
            share = (stolen_seconds() - stolen) / (time.monotonic() - start)
            if share > 0.02:
                print(f"{name}: the host took {share:.0%} of a core meanwhile, which skews the ratios", flush=True)


if __name__ == "__main__":
    main()
