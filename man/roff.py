"""Pieces of a man page."""

import re


def escape(text: str) -> str:
    """Quotes and hyphens stay as they are typed, so that they can be searched for and pasted."""
    for plain, written in [("\\", r"\e"), ("-", r"\-"), ("'", r"\(aq"), ('"', r"\(dq"), ("`", r"\(ga")]:
        text = text.replace(plain, written)
    return re.sub(r"^\.", r"\\&.", text.replace("~", r"\(ti").replace("^", r"\(ha"), flags=re.MULTILINE)


def bold(text: str) -> str:
    return rf"\fB{escape(text)}\fR"


def italic(text: str) -> str:
    return rf"\fI{escape(text)}\fR"


def start(names: list[str], section: int, version: str, summary: str) -> list[str]:
    return [
        f'.TH {escape(names[0].upper())} {section} "" "Kestrace {version}" "Kestrace Manual"',
        ".nh",
        ".ad l",
        ".SH NAME",
        rf"{escape(', '.join(names))} \- {escape(summary)}",
    ]


def paragraphs(texts: list[str]) -> list[str]:
    return [line for text in texts for line in (".PP", escape(text))]


def item(tag: str, text: str) -> list[str]:
    """The tag is roff already."""
    return [".TP", tag, *([escape(text)] if text else [])]


def verbatim(lines: list[str]) -> list[str]:
    return [".EX", *map(escape, lines), ".EE"]


def reference(name: str, section: int) -> str:
    return f"{bold(name)}({section})"


def join(lines: list[str]) -> str:
    """A heading starts a paragraph by itself."""
    return re.sub(r"^(\.S[HS] .*\n)\.PP\n", r"\1", "\n".join(lines) + "\n", flags=re.MULTILINE)
