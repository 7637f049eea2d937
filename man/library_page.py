"""Writes libkestrace(3) from the headers: library_page.py VERSION EXAMPLE MAIN-HEADER OUTPUT DEPFILE"""

import re
import sys
from pathlib import Path

import roff

INTRODUCTION = [
    "A kt_trace is one or more inputs, merged by time. A kt_view is a list of filters on it, and a kt_cursor steps over"
    " the events that a view selects. An analysis, an SQL query or a conversion leaves a kt_result, whose tables are"
    " Arrow streams. A kt_ctf_writer writes CTF, a kt_kernel lists what the running kernel can trace, and"
    " kt_kernel_record() records it.",
    "The library never prints or exits. Its headers follow, each comment under the declaration that it is about.",
]
COMMENT = r"/\*(?s:.*?)\*/"
PIECE = re.compile(
    rf"^(?P<comment>{COMMENT})"
    r"|^(?:KT_API |(?=typedef [^{;]*\())(?P<call>[^;]*;)"
    r"|^(?P<code>[^\n]*\{\n(?s:.*?)^\}[^;]*;|typedef .*|#define KT_(?!API).*)",
    re.MULTILINE,
)


def prose(comment: str) -> list[str]:
    text = re.sub(r"^ *\*", "", comment[2:-2], flags=re.MULTILINE).replace("`", "")
    return [" ".join(part.split()) for part in text.split("\n\n") if part.strip()]


def call_lines(declaration: str) -> list[str]:
    text = re.sub(r"kt_\w+(?=\()", lambda name: roff.bold(name[0]), roff.escape(" ".join(declaration.split())))
    return [".in +4n", ".ti -4n", text, ".in"]


def header_lines(path: Path) -> list[str]:
    first, *pieces = PIECE.finditer(path.read_text())
    lines = [f".SS kestrace/{path.name}", *roff.paragraphs(prose(first[0]))]
    comment: list[str] = []
    for piece in pieces:
        if piece["comment"]:
            comment = prose(piece[0])
        else:
            lines += [".PP", *(call_lines(piece["call"]) if piece["call"] else roff.verbatim(piece[0].split("\n")))]
            lines += [line for text in comment for line in (".IP", roff.escape(text))]
            comment = []
    return lines


def main(version: str, example: str, main_header: str, output: str, depfile: str) -> None:
    names = re.findall(r"#include <kestrace/(.*)>", Path(main_header).read_text())
    # A header comes after those that it builds on.
    order = ["error.h", "event.h", "trace.h", "view.h", "cursor.h"]
    headers = [Path(main_header).with_name(name) for name in order + sorted(set(names) - set(order))]
    calls = [name for path in headers for name in re.findall(r"KT_API[^(;\n]*?(kt_\w+)\(", path.read_text())]
    lines = roff.start(["libkestrace", *calls], 3, version, "read and write Linux traces of any size")
    lines += [".SH SYNOPSIS", roff.bold("#include <kestrace/kestrace.h>"), ".PP"]
    lines += roff.verbatim(["cc program.c $(pkg-config --cflags --libs kestrace)"])
    lines += [".SH DESCRIPTION", *roff.paragraphs(INTRODUCTION)]
    lines += [line for path in headers for line in header_lines(path)]
    lines += [".SH EXAMPLES", *roff.verbatim(Path(example).read_text().splitlines())]
    Path(output).write_text(roff.join([*lines, ".SH SEE ALSO", roff.reference("kestrace", 1)]))
    Path(depfile).write_text(f"{output}: " + " ".join(str(path).replace(" ", r"\ ") for path in headers) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
