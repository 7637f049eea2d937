"""Reading CTF, beside babeltrace2."""

import shutil
import statistics
import time
from pathlib import Path

from harness import BASE_EVENTS, KESTRACE, RUNS, Bench, Command, newest, output
from lttng_session import obstacle, session

# A little over three million events.
REPEATS = 35
# About as many: four threads that allocate, free and now and then say something.
PROGRAM = r"""
#include <lttng/tracef.h>
#include <pthread.h>
#include <stdlib.h>

static void *work(void *name)
{
    void *held[64] = {0};
    for (unsigned i = 0, chance = 1; i < 340000; i++) {
        chance = chance * 1664525 + 1013904223;
        free(held[chance >> 26]);
        held[chance >> 26] = chance >> 24 & 3 ? malloc((chance >> 8 & 0xffff) >> i % 12) : calloc(i % 50, 24);
        if ((chance >> 20 & 15) < 2)
            tracef("%s has served request %u", (char *)name, i);
    }
    return NULL;
}

int main(void)
{
    char *names[] = {"parser", "planner", "executor", "logger"};
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, work, names[i]);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
}
"""


def as_ctf(bench: Bench, repeats: int, version: str = "ctf") -> Path:
    path = bench.folder / f"{repeats}.{version}"
    if not path.exists():
        output([KESTRACE, "convert", bench.trace(repeats), "-o", path, "--format", version])
    return path


def recorded(bench: Bench) -> Path:
    """By LTTng, with its default size of packets. The program waits for room, so that little is lost."""
    path = bench.folder / "lttng"
    if not path.exists():
        with session(PROGRAM, "--blocking-timeout inf", "vpid vtid procname") as live:
            live.run_program()
            live.lttng("destroy")
            shutil.copytree(live.trace, path)
    return path


def reading_seconds(folder: Path) -> float:
    """What one core needs just to read the files, in steps of the reader's own size."""
    window = bytearray(64 * 1024)
    start = time.perf_counter()
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("rb", buffering=0) as file:
            while file.readinto(window):
                pass
    return time.perf_counter() - start


def compare_reports(bench: Bench, name: str, path: Path, *more: tuple[str, Command, bool]) -> None:
    events = int(output([KESTRACE, "report", "--count", path]))
    bench.compare(
        f"{name}, {events} events",
        [*newest("babeltrace2"), path],
        ("", ["report", path], False),
        (", with an index", ["report", path], True),
        (", one thread", ["report", "-j", 1, path], False),
        *more,
    )
    print(f"{name}, just reading the files: {statistics.median(reading_seconds(path) for _ in range(RUNS)):.3f} s")


def ctf_report(bench: Bench) -> None:
    """CTF to text, against babeltrace2"""
    newer = (", from CTF 2", ["report", as_ctf(bench, REPEATS, "ctf2")], False)
    compare_reports(bench, "ctf_report", as_ctf(bench, REPEATS), newer)


def lttng_report(bench: Bench) -> None:
    """a user-space recording by LTTng to text, against babeltrace2"""
    if reason := obstacle():
        print(f"lttng_report cannot run: {reason}")
    else:
        compare_reports(bench, "lttng_report", recorded(bench))


def ctf_memory(bench: Bench) -> None:
    """memory of CTF to text, as the trace grows"""
    for repeats, version in ((REPEATS // 10, "ctf"), (REPEATS, "ctf"), (REPEATS, "ctf2"), (4 * REPEATS, "ctf")):
        path = as_ctf(bench, repeats, version)
        for flags in ("", "-j 24"):
            threads = flags.split()
            name = " ".join([f"{repeats * BASE_EVENTS} events of {version}", *threads])
            print(f"ctf_memory, {name}: {bench.footprint('report', path, *threads)}", flush=True)


BENCHMARKS = [ctf_report, lttng_report, ctf_memory]
