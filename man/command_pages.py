"""Writes kestrace(1) and a page for each command: command_pages.py KESTRACE PAGE..."""

import re
import sys
from pathlib import Path

import roff
from help_text import Command, Entry, Group, Tool, read_tool

ENVIRONMENT = {
    "KESTRACE_CACHE": "The folder of the indexes. The default is kestrace in $XDG_CACHE_HOME or ~/.cache.",
    "KESTRACE_CACHE_SIZE": "The most that this folder takes. The default is 1G.",
    "KESTRACE_PAGER, PAGER": "What shows the output on a terminal. The default is less.",
    "KESTRACE_TRACEFS": "Where tracefs is mounted, if it is not to be searched for.",
    "KESTRACE_RUN": "Where a recorder notes what it changed in tracefs. The default is /run/kestrace.",
    "BROWSER": "What opens the viewer.",
    "TMPDIR": "Where pipes and wholly compressed files are copied.",
}
MANUAL = "The whole manual, examples and a sample trace are in share/doc/kestrace, and in the source."


def tag(entry: Entry) -> str:
    return ", ".join(
        ", ".join(map(roff.bold, option.names)) + (f" {roff.italic(option.value)}" if option.value else "")
        for option in entry.options
    )


def group_lines(group: Group) -> list[str]:
    """A title's first words are the heading, unless it is a sentence."""
    match = re.fullmatch(r"([^(:]{1,40}?)(?: \((.*)\))?:", group.title)
    if match:
        lines = [f".SS {roff.escape(match[1])}", *roff.paragraphs([sentence(match[2])] if match[2] else [])]
    else:
        lines = roff.paragraphs([group.title] if group.title else [])
    return lines + [line for entry in group.entries for line in roff.item(tag(entry), entry.text)]


def sentence(text: str) -> str:
    return (text if "." in text.split()[0] else text[0].upper() + text[1:]) + "."


def command_page(tool: Tool, command: Command) -> list[str]:
    lines = roff.start([f"kestrace-{command.name}"], 1, tool.version, command.summary)
    lines += [".SH SYNOPSIS", f"{roff.bold(f'kestrace {command.name}')} {roff.escape(command.usage)}"]
    lines += [".SH DESCRIPTION", *roff.paragraphs(command.paragraphs)]
    lines += [".SH OPTIONS", *(line for group in command.groups for line in group_lines(group))]
    lines += [".SH EXAMPLES", *roff.verbatim(command.examples)]
    return [*lines, ".SH SEE ALSO", f"{roff.reference('kestrace', 1)}, for the exit status and the environment."]


def overview_page(tool: Tool) -> list[str]:
    statuses = [text for text in tool.paragraphs if text.startswith("Exit status: ")]
    lines = roff.start(["kestrace"], 1, tool.version, "record, read, convert and explain Linux traces of any size")
    lines += [".SH SYNOPSIS", f"{roff.bold('kestrace')} {roff.escape(tool.usage)}", ".br"]
    lines += [f"{roff.bold('kestrace')} {roff.bold('--help')} | {roff.bold('--version')}"]
    lines += [".SH DESCRIPTION", *roff.paragraphs([text for text in tool.paragraphs if text not in statuses])]
    lines += [".SH COMMANDS"]
    for command in tool.commands:
        lines += roff.item(roff.reference(f"kestrace-{command.name}", 1), command.summary)
    lines += [".SH EXIT STATUS"]
    for status, meaning in re.findall(r"(\d) (.*?)[;.]", statuses[0]):
        lines += roff.item(roff.bold(status), meaning)
    lines += [".SH ENVIRONMENT"]
    for name, text in ENVIRONMENT.items():
        lines += roff.item(roff.bold(name), text)
    others = [roff.reference("libkestrace", 3), roff.reference("trace-cmd", 1), roff.reference("babeltrace2", 1)]
    return [*lines, ".SH SEE ALSO", ", ".join(others), *roff.paragraphs([MANUAL])]


def main(program: str, *outputs: str) -> None:
    tool = read_tool(program)
    pages = {f"kestrace-{command.name}.1": command_page(tool, command) for command in tool.commands}
    pages["kestrace.1"] = overview_page(tool)
    if differing := pages.keys() ^ {Path(output).name for output in outputs}:
        sys.exit(f"man/meson.build and 'kestrace --help' list different commands: {', '.join(sorted(differing))}")
    for output in map(Path, outputs):
        output.write_text(roff.join(pages[output.name]))


if __name__ == "__main__":
    main(*sys.argv[1:])
