"""Writes the C source that holds the page's files: embed.py OUTPUT FILE..."""

import sys
from pathlib import Path


def source_of(paths: list[Path]) -> str:
    arrays = [
        f"static const unsigned char file{n}[] = {{{','.join(map(str, path.read_bytes()))}}};"
        for n, path in enumerate(paths)
    ]
    entries = [f'    {{"{path.name}", file{n}, sizeof(file{n})}},' for n, path in enumerate(paths)]
    return "\n".join(
        ['#include "viewer/serve/http.h"', *arrays, "const struct kt_asset kt_assets[] = {", *entries, "    {0},", "};", ""]
    )


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(source_of([Path(name) for name in sys.argv[2:]]))
