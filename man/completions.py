"""Writes the shells' completions: completions.py KESTRACE BASH ZSH FISH"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from shlex import quote

from help_text import Command, Option, Tool, read_tool


def takes_file(option: Option) -> bool:
    return option.value in ("FILE", "PATH", "FOLDER")


def runs_program(command: Command) -> bool:
    return "-- COMMAND" in command.usage


def bash(tool: Tool) -> Iterator[str]:
    yield Path(__file__).with_name("completion.bash").read_text()
    yield f"_kestrace_commands() {{ echo {' '.join(command.name for command in tool.commands)} help --help --version; }}\n"
    yield "_kestrace_options() {\n  case $1 in"
    for command in tool.commands:
        names = ["--"] * runs_program(command) + [name for option, _ in command.options for name in option.names]
        yield f"    {command.name}) echo ' {' '.join(names)}' ;;"
    yield "  esac\n}\n"
    yield '# Fails unless the option takes a value.\n_kestrace_values() {\n  case "$1 $2" in'
    for command in tool.commands:
        for option, _ in command.options:
            if option.value:
                pattern = " | ".join(quote(f"{command.name} {name}") for name in option.names)
                yield f"    {pattern}) echo {'FILE' if takes_file(option) else quote(' '.join(option.choices))} ;;"
    yield "    *) return 1 ;;\n  esac\n}"


def zsh_specification(name: str, option: Option, text: str) -> str:
    description = "[" + re.sub(r"([][\\:$`])", r"\\\1", text) + "]" if text else ""
    if not option.value:
        return quote(f"*{name}{description}")
    action = "_files" if takes_file(option) else f"({' '.join(option.choices)})" if option.choices else " "
    return quote(f"*{name}{'=' if name.startswith('--') else '+'}{description}:{option.value.lower()}:{action}")


def zsh(tool: Tool) -> Iterator[str]:
    yield "#compdef kestrace\n\nlocal -a commands=("
    yield from (f"  {quote(f'{command.name}:{command.summary}')}" for command in tool.commands)
    yield ")\nif ((CURRENT == 2)) || [[ $CURRENT == 3 && $words[2] == help ]]; then"
    yield "  _describe command commands\n  return\nfi\n\nshift words\n((CURRENT--))\ncase $words[1] in"
    for command in tool.commands:
        yield f"  {command.name})\n    _arguments -s -S \\"
        for option, text in command.options:
            yield from (f"      {zsh_specification(name, option, text)} \\" for name in option.names)
        yield "      '*::command:_normal' ;;" if runs_program(command) else "      '*:trace:_files' ;;"
    yield "esac"


def fish_quote(text: str) -> str:
    return "'" + re.sub(r"(['\\])", r"\\\1", text) + "'"


def fish(tool: Tool) -> Iterator[str]:
    yield 'function __kestrace_runs\n    set -l words (commandline -opc)\n    test "$words[2]" = $argv[1]\nend\n'
    for command in tool.commands:
        yield f"complete -c kestrace -n __fish_use_subcommand -f -a {command.name} -d {fish_quote(command.summary)}"
        for option, text in command.options:
            parts = [f"-l {name[2:]}" if name.startswith("--") else f"-s {name[1:]}" for name in option.names]
            parts += ["-r" if takes_file(option) else "-x"] if option.value else []
            parts += [f"-a {fish_quote(' '.join(option.choices))}"] if option.choices else []
            yield f"complete -c kestrace -n '__kestrace_runs {command.name}' {' '.join(parts)} -d {fish_quote(text)}"


def main(program: str, *outputs: str) -> None:
    tool = read_tool(program)
    for write, output in zip((bash, zsh, fish), outputs, strict=True):
        Path(output).write_text("\n".join(write(tool)) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
