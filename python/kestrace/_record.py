"""Recording the running kernel."""

from __future__ import annotations

import atexit
import os
import threading
import warnings
from collections.abc import Sequence
from typing import Any

from . import _native
from ._settings import make_settings
from ._trace import Path, Progress
from .errors import TraceWarning, UsageError

# Names for the command's options that have only a letter.
_LETTERS = {
    "filter": "f",
    "trigger": "R",
    "ignore_missing": "i",
    "tracer": "p",
    "functions": "l",
    "not_functions": "n",
    "graph": "g",
    "pid": "P",
    "children": "c",
    "only_command": "F",
    "stacks": "T",
    "cpu_mask": "M",
    "clock": "C",
    "buffer_kb": "b",
    "instance": "B",
    "option": "O",
}
_WARNING = "warning: "


class Recording:
    """Records the kernel for as long as its `with` block runs, or from start() to stop().

    The options are those of `kestrace record`, in order. `command` is a program and its arguments, whose end also
    ends the recording.
    """

    messages: list[str]
    """What the command would print, such as the totals."""

    def __init__(self, path: Path = "trace.dat", command: Sequence[Path] = (), **options: Any) -> None:
        if isinstance(command, (str, bytes)):
            raise TypeError("command is a list of words, such as ['sleep', '1']")
        left_out = options.pop("exclude", None)
        self._settings = tuple(one for key in options for one in make_settings({_LETTERS.get(key, key): options[key]}))
        self._settings += make_settings({"v": bool(left_out), "e": left_out})
        self._path, self._command = os.fsencode(path), tuple(map(os.fsencode, command))
        self.messages = []
        self._begun, self._stopping, self._ended = threading.Event(), threading.Event(), threading.Event()
        self._error: BaseException | None = None
        self._owner: int | None = None
        self._progress = 0, 0
        self._told = 0

    def _goes_on(self, done: int, total: int) -> bool:
        self._progress = done, total
        self._begun.set()
        return not self._stopping.is_set()

    def _work(self) -> None:
        try:
            _native.record(self._path, self._settings, self._command, self._goes_on, self.messages)
        except Exception as error:  # noqa: BLE001 (it is raised again in the caller)
            self._error = error
        self._ended.set()
        self._begun.set()

    def start(self) -> Recording:
        """Returns once tracing is on."""
        if self._owner:
            raise UsageError("a Recording starts only once")
        self._owner = os.getpid()
        # The working folder may change before the recording ends.
        self._path = self._path if self._path in (b"", b"-") else os.path.abspath(self._path)
        threading.Thread(target=self._work, name="kestrace.record", daemon=True).start()
        # The kernel's settings must be put back, even if the program forgets.
        atexit.register(self.stop)
        try:
            self._begun.wait()
        except BaseException:
            self.stop()
            raise
        if self._error:
            self.stop()
        return self

    def stop(self) -> None:
        """Returns once the file is complete, and raises whatever went wrong. In the child of a fork, it does nothing."""
        if self._owner != os.getpid():
            return
        self._stopping.set()
        self._ended.wait()
        atexit.unregister(self.stop)
        error, self._error = self._error, None
        lines, self._told = self.messages[self._told :], len(self.messages)
        for line in lines:
            if line.startswith(_WARNING):
                warnings.warn(line.removeprefix(_WARNING), TraceWarning, stacklevel=3)
        if error:
            raise error

    def __enter__(self) -> Recording:
        return self.start()

    def __exit__(self, *exception: object) -> None:
        self.stop()


def record(
    path: Path = "trace.dat", command: Sequence[Path] = (), *, progress: Progress | None = None, **options: Any
) -> list[str]:
    """As `kestrace record`: until the command ends, the duration is up, or Ctrl-C, which keeps the file and is raised.

    Returns what the command would print.
    """
    with Recording(path, command, **options) as recording:
        while not recording._ended.wait(0.1):
            if progress:
                progress(*recording._progress)
    return recording.messages
