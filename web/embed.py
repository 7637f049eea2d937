"""Writes the C source that holds the page's files, and the same page as one file: embed.py OUTPUT FILE..."""

import base64
import hashlib
import re
import sys
from pathlib import Path

IMPORT = re.compile(r'^import (\{[^}]*\}) from "\./([\w.]+)";$', re.MULTILINE)
EXPORT = re.compile(r"^export ((?:async )?(?:function|class|const) (\w+))", re.MULTILINE)


def add_module(name: str, texts: dict[str, str], modules: dict[str, str]) -> None:
    """After those that it imports, as a function that returns what it exports."""
    if name in modules:
        return
    for _, imported in IMPORT.findall(texts[name]):
        add_module(imported, texts, modules)
    body = EXPORT.sub(r"\1", IMPORT.sub(r'const \1 = modules["\2"];', texts[name]))
    exported = ", ".join(found for _, found in EXPORT.findall(texts[name]))
    modules[name] = f'modules["{name}"] = (() => {{\n{body}return {{ {exported} }};\n}})();\n'


def digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def one_page(texts: dict[str, str]) -> tuple[str, str]:
    """What comes before its data, and what after. It may run and load nothing else."""
    modules: dict[str, str] = {}
    add_module("main.js", texts, modules)
    script, style = "const modules = {};\n" + "".join(modules.values()), texts["style.css"]
    policy = f"default-src 'none'; script-src {digest(script)}; style-src {digest(style)}; img-src data:"
    icon = f"data:image/svg+xml;base64,{base64.b64encode(texts['icon.svg'].encode()).decode()}"
    page = (
        texts["index.html"]
        .replace("<title>", f'<meta http-equiv="Content-Security-Policy" content="{policy}" /><title>')
        .replace("icon.svg", icon)
        .replace('<link rel="stylesheet" href="style.css" />', f"<style>{style}</style>")
    )
    before, after = page.split('<script type="module" src="main.js"></script>')
    return (
        f'{before}<script type="application/json" id="embedded">',
        f'</script><script type="module">{script}</script>{after}',
    )


def array(name: str, data: bytes) -> str:
    return f"const unsigned char {name}[] = {{{','.join(map(str, data))}}};"


def source_of(paths: list[Path]) -> str:
    arrays = [f"static {array(f'file{n}', path.read_bytes())}" for n, path in enumerate(paths)]
    entries = [f'    {{"{path.name}", file{n}, sizeof(file{n})}},' for n, path in enumerate(paths)]
    head, tail = one_page({path.name: path.read_text("utf-8") for path in paths})
    return "\n".join(
        [
            '#include "viewer/serve/http.h"',
            '#include "viewer/serve/page.h"',
            *arrays,
            array("kt_page_head", f"{head}\0".encode()),
            array("kt_page_tail", f"{tail}\0".encode()),
            "const struct kt_asset kt_assets[] = {",
            *entries,
            "    {0},",
            "};",
            "",
        ]
    )


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(source_of([Path(name) for name in sys.argv[2:]]))
