#!/usr/bin/python3
"""Lists the targets, or with TARGET and FOLDER, writes that target's seeds and dictionary there."""

import re
import sys
from pathlib import Path

sys.path.extend(
    str(Path(__file__).resolve().parents[2] / folder)
    for folder in ("tests", "tests/support", "tests/formats", "tests/engine", "tests/analysis", "bench")
)

import seeds_ctf
import seeds_ftrace
import seeds_kernel
import seeds_perf
import seeds_questions
import seeds_text
from conftest import ROOT

# Each has its seeds, and the sources whose strings are its dictionary.
TARGETS = {
    "tracedat": (seeds_ftrace.tracedat, "formats/tracedat/[mov]*.c formats/ftrace/status_files.c"),
    "pages": (seeds_ftrace.pages, "model/facts/marker.c"),
    "formats": (seeds_ftrace.formats, "formats/ftrace/[fo]*.c formats/ftrace/printfmt/ctype.c model/facts/facts.c"),
    "print-formats": (seeds_ftrace.print_formats, "formats/ftrace/printfmt/[chp]*.c base/text/lexer.c"),
    "filters": (seeds_questions.filters, "engine/filter/*.c base/text/lexer.c model/clock.c"),
    "tsdl": (
        seeds_ctf.tsdl,
        "formats/ctf/metadata/tsdl*.c formats/ctf/metadata/resolve.c formats/ctf/environment.c base/text/lexer.c",
    ),
    "ctf2": (seeds_ctf.ctf2, "formats/ctf/metadata/json*.c formats/ctf/environment.c"),
    "ctf-streams": (seeds_ctf.streams, ""),
    "text": (seeds_text.texts, "formats/text/**/*.c"),
    "stm": (seeds_ftrace.stm, ""),
    "index": (seeds_questions.index, ""),
    "http": (seeds_questions.http, "viewer/serve/*routes.c viewer/serve/request.c viewer/serve/cut.c"),
    "journal": (seeds_ftrace.journal, "formats/journal/*.c"),
    "dumps": (seeds_kernel.dumps, "formats/vmcore/*/*.c formats/vmcore/instances.c"),
    "btf": (seeds_kernel.btf, ""),
    "tracefs": (seeds_ftrace.tracefs, "formats/tracefs/*.c"),
    "perf": (seeds_perf.perf_data, "formats/perf/[fu]*.c"),
    "perfetto": (seeds_perf.perfetto, "formats/perfetto/shapes.c formats/perfetto/survey/*.c"),
    "symbols": (seeds_perf.symbols, "symbols/demangle.c"),
    "caches": (seeds_questions.caches, ""),
}
NUMBERS = [
    0,
    1,
    7,
    8,
    31,
    32,
    63,
    64,
    65,
    255,
    256,
    65535,
    65536,
    *(2**bits - less for bits in (31, 32, 63, 64) for less in (0, 1)),
]


def dictionary(patterns):
    words = {str(number) for number in NUMBERS} | {"-9223372036854775808", "-2147483648"}
    for path in (path for pattern in patterns.split() for path in (ROOT / "src").glob(pattern)):
        for line in path.read_text().splitlines():
            strings = [] if line.startswith("#include") else re.findall(r'"((?:[^"\\]|\\.)*)"', line)
            words |= {one for one in strings if 0 < len(one) < 48 and one.count(" ") < 3 and "\\" not in one}
    return "".join('"' + "".join(f"\\x{byte:02x}" for byte in word.encode()) + '"\n' for word in sorted(words))


def write(target, folder):
    make_seeds, patterns = TARGETS[target]
    (folder / "seeds").mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(make_seeds()):
        (folder / "seeds" / str(number)).write_bytes(seed)
    (folder / "dictionary").write_text(dictionary(patterns))


if __name__ == "__main__":
    if len(sys.argv) == 1:
        print(*TARGETS, sep="\n")
    else:
        write(sys.argv[1], Path(sys.argv[2]))
