"""Text traces against mawk, and STM captures against OpenCSD's packet lister."""

import json
import re
from pathlib import Path

from harness import BASE, BASE_EVENTS, KESTRACE, Bench, output

REPEATS = 40
# The event's name is the word after the time. No task of the base trace has a space in its name.
COUNT_BY_NAME = "{ count[$5]++ } END { for (name in count) print name, count[name] }"


def stretched_text(bench: Bench, repeats: int) -> Path:
    """The base trace in the kernel's layout, again and again, each time 1000 seconds later."""
    path = bench.folder / f"{repeats}.txt"
    if not path.exists():
        text = output([KESTRACE, "report", "--style", "kernel", BASE])
        pieces = re.split(r" +(\d+)(?=\.\d{6}: )", text)
        with path.open("w") as file:
            for repeat in range(repeats):
                file.write("".join(f" {int(one) + 1000 * repeat:5}" if i % 2 else one for i, one in enumerate(pieces)))
    return path


def text_info(bench: Bench) -> None:
    path = stretched_text(bench, REPEATS)
    assert json.loads(output([KESTRACE, "info", "--json", path]))["events"] == REPEATS * BASE_EVENTS
    bench.compare(
        "info on text, against mawk",
        ["mawk", COUNT_BY_NAME, path],
        (", one thread", ["info", "-j", "1", path], False),
        ("", ["info", path], False),
        (", again", ["info", path], True),
    )
    for repeats in (REPEATS // 10, REPEATS):
        print(f"report on {repeats * BASE_EVENTS} lines: {bench.footprint('report', stretched_text(bench, repeats))}")


BENCHMARKS = [text_info]
