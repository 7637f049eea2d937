"""Measures Kestrace beside its peers."""

import argparse
import importlib
import tempfile
from pathlib import Path

from harness import BUILD, Bench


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
            benchmarks[name](Bench(Path(folder)))


if __name__ == "__main__":
    main()
