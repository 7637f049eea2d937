"""Takes apart what `kestrace --help` and `kestrace COMMAND --help` print."""

import re
import subprocess
from dataclasses import dataclass, field

# Descriptions start in this column, unless the options are too long for that.
COLUMN = 23
NAME = r"-(?:\w|-[\w-]+)"
OPTION = re.compile(rf"({NAME})(?: (\[?[A-Z][A-Z=|%\[\]]*))?(?=,| |$)")
WORD = r"[a-z0-9][\w-]*"
CHOICES = re.compile(rf"(?:only |such as )?((?:{WORD}, )*{WORD} or {WORD})")


@dataclass
class Option:
    names: list[str]
    value: str  # as in FILE; empty if it takes none
    choices: list[str] = field(default_factory=list)


@dataclass
class Entry:
    """Options, and the description that they share."""

    options: list[Option]
    text: str


@dataclass
class Group:
    title: str
    entries: list[Entry] = field(default_factory=list)


@dataclass
class Command:
    name: str
    summary: str
    usage: str = ""  # what follows the name
    paragraphs: list[str] = field(default_factory=list)
    groups: list[Group] = field(default_factory=list)
    examples: list[str] = field(default_factory=list)

    @property
    def options(self) -> list[tuple[Option, str]]:
        """Each with its description."""
        return [(option, entry.text) for group in self.groups for entry in group.entries for option in entry.options]


@dataclass
class Tool:
    version: str
    usage: str
    paragraphs: list[str]
    commands: list[Command]


def read_entry(line: str) -> Entry:
    """A short and a long name in a row are one option."""
    options: list[Option] = []
    rest = line.lstrip()
    while match := OPTION.match(rest):
        name, value = match[1], match[2] or ""
        if options and name.startswith("--") and len(options) == 1 and len(options[0].names[-1]) == 2:
            options[0] = Option([*options[0].names, name], value)
        else:
            options.append(Option([name], value))
        rest = rest[match.end() :]
        if not rest.startswith(", -"):
            break
        rest = rest[2:]
    return Entry(options, rest.strip())


def read_block(command: Command, lines: list[str]) -> None:
    """Lines between blank ones: prose, examples, or options under titles."""
    if lines[0] == "Examples:":
        command.examples += [line.strip() for line in lines[1:]]
    elif not any(line.lstrip().startswith("-") and line.startswith("  ") for line in lines):
        command.paragraphs.append(" ".join(line.strip() for line in lines))
    else:
        command.groups.append(group := Group(""))
        for line in lines:
            if line.startswith(" " * COLUMN):
                group.entries[-1].text = f"{group.entries[-1].text} {line.strip()}".strip()
            elif line.startswith(" "):
                group.entries.append(read_entry(line))
            elif group.entries:
                command.groups.append(group := Group(line))
            else:
                group.title = f"{group.title} {line}".strip()


def listed(text: str, pattern: re.Pattern[str]) -> list[str]:
    match = pattern.match(re.sub(r" \(.*?\)", "", text))
    return re.split(r", | or ", match[1]) if match else []


def add_choices(command: Command) -> None:
    """A description that starts with 'a, b or c' gives an option's values, and 'Tables:' those of --table."""
    tables = [name for text in command.paragraphs for name in listed(text, re.compile(r"Tables: ([\w, ]+)"))]
    for option, text in command.options:
        if option.value:
            option.choices = tables if "--table" in option.names else listed(text, CHOICES)


def read_tool(program: str) -> Tool:
    def blocks(*arguments: str) -> list[list[str]]:
        text = subprocess.run([program, *arguments], stdout=subprocess.PIPE, text=True, check=True).stdout
        return [block.strip("\n").split("\n") for block in text.split("\n\n") if block.strip()]

    (usage, *_), *overview = blocks("--help")
    tool = Tool(blocks("--version")[0][0].split()[-1], usage.removeprefix("Usage: kestrace "), [], [])
    for lines in overview:
        rows = [line.split(None, 1) for line in lines if line.startswith("  ")]
        if lines[0] == "Commands:":
            tool.commands += [Command(name, summary) for name, summary in rows]
        else:
            tool.paragraphs.append(" ".join(lines))
    for command in tool.commands:
        (usage, *_), *body = blocks(command.name, "--help")
        command.usage = usage.removeprefix(f"Usage: kestrace {command.name}").strip()
        for lines in body:
            read_block(command, lines)
        add_choices(command)
    return tool
