"""Keyword arguments as a command's own options."""

import os
from collections.abc import Mapping
from typing import Any

Settings = tuple[tuple[str, bytes | None], ...]


def make_settings(options: Mapping[str, Any]) -> Settings:
    """True is a flag, a list repeats the option, and False and None leave it out."""
    return tuple(
        (
            key.replace("_", "-"),
            None if value is True else os.fsencode(value if isinstance(value, bytes) else str(value)),
        )
        for key, given in options.items()
        for value in (given if isinstance(given, (list, tuple)) else [given])
        if value is not None and value is not False
    )
