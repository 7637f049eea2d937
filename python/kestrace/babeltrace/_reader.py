"""The collection, handles and events of Babeltrace 1.5."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

from .. import _native
from .._model import Gap
from .._trace import Path, Trace, open_native
from ..errors import Error, TraceWarning
from ._declarations import SCOPES, EventDeclaration, Issued, issue
from .constants import CTFScope

# No field has this key.
_CYCLES = object()


class FieldError(Exception):
    def __init__(self, value: object) -> None:
        self.value = value

    def __str__(self) -> str:
        return repr(self.value)


def field_error() -> int:
    """Whether the last read of a field failed, which here it cannot."""
    return 0


class _Layout(NamedTuple):
    """What the events of one type share. The native module reads the first six."""

    name: str
    system: str | None
    payload: tuple[str, ...]
    places: dict[Any, int]
    buffer: str
    source: str
    scopes: list[list[str]]
    names: list[str]
    handle: TraceHandle


def _check_scope(scope: int) -> int:
    if scope not in SCOPES:
        raise ValueError("Invalid scope provided")
    return scope


class Event(Issued, _native.Event, Mapping[str, Any]):
    """Maps the names in all scopes to their values. It stays valid after the next one is fetched."""

    __slots__ = ()
    _layout: _Layout

    timestamp = _native.Event.ts

    @property
    def cycles(self) -> int:
        return int(self[_CYCLES])  # type: ignore[index]

    @property
    def handle(self) -> TraceHandle:
        return self._layout.handle

    @property
    def trace_collection(self) -> TraceCollection:
        return self._layout.handle._collection

    def field_with_scope(self, field_name: str, scope: int) -> Any:
        return _native.Event.get(self, (_check_scope(scope), field_name))  # type: ignore[arg-type]

    def field_list_with_scope(self, scope: int) -> list[str]:
        return list(self._layout.scopes[_check_scope(scope)])

    def get(self, field_name: str, default: Any = None) -> Any:
        return _native.Event.get(self, field_name, default)

    def keys(self) -> list[str]:  # type: ignore[override]
        return list(self._layout.names)

    def items(self) -> Iterator[tuple[str, Any]]:  # type: ignore[override]
        return ((name, self[name]) for name in self._layout.names)

    def values(self) -> list[Any]:  # type: ignore[override]
        return [self[name] for name in self._layout.names]

    def __iter__(self) -> Iterator[str]:
        return iter(self._layout.names)

    def __len__(self) -> int:
        return sum(map(len, self._layout.scopes))


class TraceHandle(Issued):
    id: int
    path: str
    _location: str
    _collection: TraceCollection
    _trace: Trace

    def __repr__(self) -> str:
        return f"Babeltrace TraceHandle: trace_id('{self.id}')"

    @cached_property
    def _spans(self) -> list[tuple[int, int]]:
        """The times that each stream covers. Only CTF records those, so any other format has its events'."""
        if spans := self._trace._native.packet_ranges():
            return spans
        summary = self._trace.summary()
        return [] if summary.first_ns is None or summary.last_ns is None else [(summary.first_ns, summary.last_ns)]

    @cached_property
    def _intersection(self) -> range:
        begin, end = (
            max((span[0] for span in self._spans), default=0),
            min((span[1] for span in self._spans), default=-1),
        )
        return range(begin, end + 1)

    @property
    def timestamp_begin(self) -> int | None:
        return min((span[0] for span in self._spans), default=None)

    @property
    def timestamp_end(self) -> int | None:
        return max((span[1] for span in self._spans), default=None)

    @property
    def events(self) -> Iterator[EventDeclaration]:
        return (issue(EventDeclaration, _type=type) for type in self._trace.types)


def _open(paths: list[str]) -> Trace:
    """Babeltrace prints nothing but losses and damage, and programs compare its whole output."""
    native = open_native(tuple((os.fsencode(path), 0) for path in paths), 0, False, None, None, 0, 0, True)
    native.warn(3)
    return Trace(native)


class _Merged:
    """The traces of a collection as one, for as long as none is added or removed."""

    def __init__(self, handles: list[TraceHandle]) -> None:
        self._handles = handles
        self._trace = handles[0]._trace if len(handles) == 1 else _open([one._location for one in handles])
        self._inputs = [buffer[6] for buffer in self._trace._native.buffers()]

    def _make_layout(self, id: int, buffer: int) -> _Layout:
        type = self._trace.types[id]
        name, scopes = issue(EventDeclaration, _type=type)._described
        places: dict[Any, int] = {_CYCLES: 0}
        # The inner scopes come last, and so hide the outer ones.
        for place, (scope, field) in enumerate(((n, one) for n, fields in enumerate(scopes) for one in fields), 1):
            for key in field.name, field.raw_name or field.name:
                places[sys.intern(key)] = places[scope, key] = place
        names = [[field.name for field in fields] for fields in scopes]
        return _Layout(
            name=name,
            system=type.system,
            payload=tuple(names[CTFScope.EVENT_FIELDS]),
            places=places,
            buffer=self._trace.buffers[buffer].name,
            source=type.source,
            scopes=names,
            names=list(dict.fromkeys(name for scope in SCOPES for name in names[scope])),
            handle=self._handles[self._inputs[buffer]],
        )

    def events(self, gaps: str, **selection: int | None) -> Iterator[Event]:
        return self._trace._native.events(self._trace._query((), selection, gaps), Gap, Event, self._make_layout)


def _bounded(time: int) -> int:
    return max(1 - (1 << 63), min(time, (1 << 63) - 1))


class TraceCollection:
    """Traces whose events are read together, merged by time."""

    def __init__(self, intersect_mode: bool = False) -> None:
        self._intersect_mode = intersect_mode
        self._handles: list[TraceHandle] = []
        self._next_id = 0
        self._merged: _Merged | None = None

    def add_trace(self, path: Path, format_str: str) -> TraceHandle | None:
        """Opens a trace of any format as "ctf". If that fails it warns of the cause, and returns None."""
        try:
            if format_str != "ctf":
                raise Error(f"there is no format {format_str!r}; 'ctf' opens them all")
            location = os.path.abspath(os.fsdecode(path))
            trace = _open([location])
        except (Error, OSError) as error:
            warnings.warn(str(error), TraceWarning, stacklevel=2)
            return None
        handle = issue(
            TraceHandle, id=self._next_id, path=os.fsdecode(path), _location=location, _collection=self, _trace=trace
        )
        self._handles.append(handle)
        self._next_id, self._merged = self._next_id + 1, None
        return handle

    def add_traces_recursive(self, path: Path, format_str: str) -> dict[str, TraceHandle] | None:
        """Adds each folder that has metadata; where there is none, the path itself if it is another kind of trace."""
        top = os.fsdecode(path)
        found = [folder for folder, _, files in os.walk(top) if "metadata" in files]
        if not found and _native.probe(os.fsencode(top)):
            found = [top]
        handles = {one: handle for one in found if (handle := self.add_trace(one, format_str))}
        return None if found and not handles else handles

    def remove_trace(self, trace_handle: TraceHandle) -> None:
        if not isinstance(trace_handle, TraceHandle):
            raise TypeError("remove_trace() takes a TraceHandle")
        self._handles, self._merged = [one for one in self._handles if one is not trace_handle], None

    def _events(self, gaps: str, **selection: int | None) -> Iterator[Event]:
        if not self._handles:
            return iter(())
        self._merged = self._merged or _Merged(list(self._handles))
        return self._merged.events(gaps, **selection)

    def _between(self, start: int | None, end: int | None) -> Iterator[Event]:
        events = self._events("warn", start=start, end=end)
        if self._intersect_mode:
            return (event for event in events if event.ts in event.handle._intersection)
        return events

    @property
    def intersect_mode(self) -> bool:
        return self._intersect_mode

    @property
    def has_intersection(self) -> bool:
        """Whether, in some trace, there is a time that all streams cover."""
        return any(handle._intersection for handle in self._handles)

    @property
    def events(self) -> Iterator[Event]:
        yield from self._between(None, None)

    def events_timestamps(self, timestamp_begin: int, timestamp_end: int) -> Iterator[Event]:
        """Both ends are included."""
        yield from self._between(_bounded(timestamp_begin), _bounded(timestamp_end + 1))

    @property
    def timestamp_begin(self) -> int | None:
        return next((event.ts for event in self._events("ignore", limit=1)), None)

    @property
    def timestamp_end(self) -> int | None:
        return next((event.ts for event in self._events("ignore", tail=1)), None)
