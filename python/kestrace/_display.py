"""The first rows of a table, for a terminal or a notebook. Text from a trace stays text in both."""

import html
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

SHOWN_ROWS = 20
_MORE = f"(the first {SHOWN_ROWS} rows)"

_Rows = Sequence[Sequence[Any]]


def _text(value: Any) -> str:
    text = "" if value is None else value.hex() if isinstance(value, bytes) else str(value)
    return "".join(one if one.isprintable() else one.encode("unicode_escape").decode() for one in text)


def _is_number(rows: _Rows, place: int) -> bool:
    return any(isinstance(row[place], (int, float)) for row in rows)


def text_table(columns: Sequence[str], rows: _Rows) -> str:
    """It says so if there are more rows than it shows."""
    cells = [[_text(value) for value in row] for row in [columns, *rows[:SHOWN_ROWS]]]
    for place in range(len(columns)):
        width, pad = max(len(row[place]) for row in cells), str.rjust if _is_number(rows, place) else str.ljust
        for row in cells:
            row[place] = pad(row[place], width)
    return "\n".join(["  ".join(row).rstrip() for row in cells] + [_MORE] * (len(rows) > SHOWN_ROWS))


def html_table(columns: Sequence[str], rows: _Rows) -> str:
    sides = ["right" if _is_number(rows, place) else "left" for place in range(len(columns))]

    def line(tag: str, values: Iterable[Any]) -> str:
        pairs = zip(sides, (html.escape(_text(value)) for value in values), strict=True)
        return "<tr>" + "".join(f'<{tag} style="text-align: {side}">{text}</{tag}>' for side, text in pairs) + "</tr>"

    body = "\n".join(line("td", row) for row in rows[:SHOWN_ROWS])
    more = f"<p>{_MORE}</p>" * (len(rows) > SHOWN_ROWS)
    # Jupyter would take what lies between two dollar signs for a formula.
    table = '<table class="tex2jax_ignore mathjax_ignore">'
    return f"{table}\n<thead>{line('th', columns)}</thead>\n<tbody>\n{body}\n</tbody>\n</table>{more}"


def html_answer(text: str, values: Mapping[str, Any], tables: Mapping[str, tuple[Sequence[str], _Rows]]) -> str:
    """The command's text comes too, since only it has the caveats."""
    parts = [
        f"<h4>{html.escape(name)}</h4>\n{html_table(columns, rows)}" for name, (columns, rows) in tables.items() if rows
    ]
    if values:
        parts.append(html_table(list(values), [list(values.values())]))
    parts.append(f"<details open><summary>As the command prints it</summary><pre>{html.escape(text)}</pre></details>")
    return "\n".join(parts)
