"""Reading CTF, beside babeltrace2."""

from pathlib import Path

from harness import BASE_EVENTS, KESTRACE, Bench, output

# A little over three million events.
REPEATS = 35


def as_ctf(bench: Bench, repeats: int, version: str = "ctf") -> Path:
    path = bench.folder / f"{repeats}.{version}"
    if not path.exists():
        output([KESTRACE, "convert", bench.trace(repeats), "-o", path, "--format", version])
    return path


def ctf_report(bench: Bench) -> None:
    """CTF to text, against babeltrace2"""
    path = as_ctf(bench, REPEATS)
    bench.compare(
        f"ctf_report, {REPEATS * BASE_EVENTS} events",
        ["babeltrace2", path],
        ("", ["report", path], False),
        (", with an index", ["report", path], True),
        (", one thread", ["report", "-j", 1, path], False),
    )


def ctf_memory(bench: Bench) -> None:
    """memory of CTF to text, as the trace grows"""
    for repeats, version in ((REPEATS // 10, "ctf"), (REPEATS, "ctf"), (REPEATS, "ctf2"), (4 * REPEATS, "ctf")):
        path = as_ctf(bench, repeats, version)
        for flags in ("", "-j 24"):
            threads = flags.split()
            name = " ".join([f"{repeats * BASE_EVENTS} events of {version}", *threads])
            print(f"ctf_memory, {name}: {bench.footprint('report', path, *threads)}", flush=True)


BENCHMARKS = [ctf_report, ctf_memory]
