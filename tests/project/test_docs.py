"""The manual's links lead somewhere, and its commands on the bundled samples run and print what it shows."""

import os
import re
import shlex
import shutil
import subprocess

import pytest
from conftest import BUILD, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def prose(page):
    return BLOCK.sub("", page.read_text())


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """Each relative link, as its file and its anchor."""
    for target in re.findall(r"\]\(([^):]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def examples(page):
    """Each command, with the lines of output that the page shows after it."""
    for language, block in BLOCK.findall(page.read_text()):
        if language == "sh":
            yield from ((line, []) for line in block.splitlines())
        for session in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
            command = re.match(r"(?:[^'\n]|'[^']*')*", session)[0]
            yield command, session[len(command) :].splitlines()[1:]


def as_pattern(shown):
    """Three dots stand for the rest of a line, or alone for any lines."""
    lines = ("(?:.*\n)*" if line == "..." else re.escape(line).replace(r"\.\.\.", ".*") + "\n" for line in shown)
    return "".join(lines)


def run(command, folder, environment):
    is_server = command.startswith("kestrace view")
    with subprocess.Popen(
        ["bash", "-c", f"exec {command}"],
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL if is_server else subprocess.STDOUT,
        text=True,
    ) as process:
        if is_server:
            address = process.stdout.readline()
            process.terminate()
            assert address.startswith("http://"), command
            return address
        output = process.stdout.read()
    assert process.returncode == 0, f"{command}\n{output}"
    return output


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_resolve(page):
    broken = [link for link in links(page) if not link[0].exists() or (link[1] and link[1] not in anchors(link[0]))]
    assert broken == []


def test_the_readme_lists_every_page():
    assert set(PAGES[1:]) - {path for path, _ in links(PAGES[0])} == set()


def test_commands_on_the_samples_print_what_is_shown(kt):
    environment = {**kt.environment, "PATH": f"{BUILD}:{os.environ['PATH']}", "BROWSER": "true"}
    counts = {}
    for page in PAGES:
        folder = kt.folder / page.stem
        folder.mkdir()
        (folder / "samples").symlink_to(ROOT / "samples")
        for command, shown in examples(page):
            program, *words = shlex.split(command, comments=True) or [""]
            # Its input is a sample, or was made from one by an earlier command.
            has_input = any(word and os.path.exists(folder / word) and not os.path.isabs(word) for word in words)
            if has_input and (
                program == "kestrace" or (program in ("trace-cmd", "babeltrace2") and shutil.which(program))
            ):
                output = run(command, folder, environment)
                assert not shown or re.fullmatch(as_pattern(shown), output), f"{page.name}: {command}\n{output}"
                counts[page.name] = counts.get(page.name, 0) + 1
    assert counts["README.md"] >= 10 and counts["quick-start.md"] >= 4
