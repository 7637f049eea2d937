"""An open trace."""

from __future__ import annotations

import os
import threading
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, overload

from . import _columns, _native
from ._columns import Shape
from ._model import Buffer, EventType, Gap, Summary
from ._native import Event
from ._selection import (
    SELECTION_KEYS,
    GapPolicy,
    Names,
    Query,
    Selection,
    check_for_analysis,
    check_for_provider,
    make_query,
)
from ._table import Answer, Table
from .errors import UsageError

if TYPE_CHECKING:
    from typing_extensions import Unpack

Path = str | bytes | os.PathLike[str]

# A kernel declares thousands of types, and a trace holds few. Past this many, only those that occur get columns.
_FEW_TYPES = 32


def list_paths(given: Iterable[Path | Iterable[Path]]) -> list[bytes]:
    groups = ([one] if isinstance(one, (str, bytes, os.PathLike)) else one for one in given)
    return [os.fsencode(path) for group in groups for path in group]


def open_native(*arguments: Any) -> _native.Trace:
    """Unpacking or a pipe can take any time, so another thread does it, and Ctrl-C ends the wait for that."""
    if threading.current_thread() is not threading.main_thread():
        return _native.Trace(*arguments)
    opened: Future[_native.Trace] = Future()

    def work() -> None:
        try:
            opened.set_result(_native.Trace(*arguments))
        except Exception as error:  # noqa: BLE001 (it is raised again in the caller)
            opened.set_exception(error)

    try:
        threading.Thread(target=work, name="kestrace.open", daemon=True).start()
    except RuntimeError:
        work()
    return opened.result()


def open(
    *paths: Path | Iterable[Path],
    threads: int | None = None,
    cache: bool | Path = True,
    formats: Path | None = None,
    offsets: Sequence[int] | None = None,
    stm_id: int = 0,
    stm_hz: int = 0,
    kallsyms: Path | None = None,
    vmlinux: Path | None = None,
    sysroot: Path | None = None,
    schema: Path | None = None,
) -> Trace:
    """Opens files or folders of any format as one trace, merged by time.

    `threads` is for each pass, and by default one for each core. `cache` is the index's folder, or False for none.
    `formats` lends event formats to inputs that carry none. `offsets` has nanoseconds to add for each path.
    The rest are as the tool's options of the same names.
    """
    inputs = list_paths(paths)
    if offsets is not None and len(offsets) != len(inputs):
        raise UsageError(f"there are {len(offsets)} offsets for {len(inputs)} paths")
    for name, value, bits in ("threads", threads or 0, 32), ("stm_id", stm_id, 32), ("stm_hz", stm_hz, 64):
        if not 0 <= value < 1 << bits:
            raise UsageError(f"{name} cannot be {value}")
    native = open_native(
        tuple(zip(inputs, [0] * len(inputs) if offsets is None else offsets, strict=True)),
        threads or 0,
        not cache,
        None if isinstance(cache, bool) or not cache else os.fsencode(cache),
        None if formats is None else os.fsencode(formats),
        stm_id,
        stm_hz,
        False,
        *(None if path is None else os.fsencode(path) for path in (kallsyms, vmlinux, sysroot, schema)),
    )
    native.warn(2)
    return Trace(native)


class Trace:
    """Made by kestrace.open(). Any number of threads may use it at once, each with passes of its own."""

    buffers: list[Buffer]

    def __init__(self, native: _native.Trace) -> None:
        self._native = native
        buffers = native.buffers()
        self.buffers = [Buffer(*buffer[:5]) for buffer in buffers]
        self._sources = {buffer[5]: buffer[4] for buffer in buffers}

    def close(self) -> None:
        """A pass that has begun goes on, and keeps the files open until it ends."""
        self._native.close()

    def __enter__(self) -> Trace:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<kestrace.Trace {list(self._sources.values())}>"

    @cached_property
    def types(self) -> list[EventType]:
        """All that the inputs declare. summary() tells which ones occur."""
        return [
            EventType(self._native, id, name, system, self._sources.get(source, ""))
            for id, (name, system, source) in enumerate(self._native.types())
        ]

    def _query(self, events: Iterable[Names], selection: Mapping[str, Any], gaps: str = "ignore") -> Query:
        return make_query(events, selection, gaps, all(buffer.counts_ticks for buffer in self.buffers))

    def _select(self, query: Query) -> list[EventType]:
        return [self.types[id] for id in self._native.select(query)]

    @overload
    def events(self, *events: Names, gaps: GapPolicy = "warn", **selection: Unpack[Selection]) -> Iterator[Event]: ...

    @overload
    def events(
        self, *events: Names, gaps: Literal["yield"], **selection: Unpack[Selection]
    ) -> Iterator[Event | Gap]: ...

    def events(self, *events: Names, gaps: str = "warn", **selection: Unpack[Selection]) -> Iterator[Event | Gap]:
        """The selected events in order. Where some are missing it warns, raises, yields a Gap or ignores that."""
        return self._native.events(self._query(events, selection, gaps), Gap)

    def __iter__(self) -> Iterator[Event]:
        return self.events()

    def gaps(self, **selection: Unpack[Selection]) -> list[Gap]:
        """Where the selected CPUs and buffers lost events, or the input is damaged, in the selected time."""
        return list(self._native.events(self._query((), selection, "yield").of_types(()), Gap))

    def _summarise(self, query: Query) -> tuple[Summary, dict[int, int]]:
        tallies = self._native.summarise(query)
        self._native.warn(3)
        by_id = {id: count for tally in tallies for id, count in tally[0]}
        by_event: Counter[str] = Counter()
        for id, count in by_id.items():
            by_event[self.types[id].name] += count
        return Summary(
            events=by_event.total(),
            lost=sum(tally[3] for tally in tallies),
            gaps=sum(tally[4] for tally in tallies),
            first_ns=min((tally[1] for tally in tallies if tally[0]), default=None),
            last_ns=max((tally[2] for tally in tallies if tally[0]), default=None),
            by_event=dict(by_event.most_common()),
        ), by_id

    def summary(self, *events: Names, **selection: Unpack[Selection]) -> Summary:
        """The totals of the selection, as `kestrace info` gives them."""
        return self._summarise(self._query(events, selection))[0]

    def _usual_columns(self, types: Sequence[EventType]) -> tuple[Shape, ...]:
        return _columns.usual_columns(types, any(buffer.name for buffer in self.buffers), len(self._sources) > 1)

    def _event_table(self, query: Query, types: Sequence[EventType], columns: Sequence[Shape]) -> Table:
        cells = {type._id: _columns.cells_of(type, columns) for type in types}
        query = query.of_types(cells)
        return Table(columns, lambda shape: self._native.event_stream(query, shape, cells))

    def _provider_table(self, name: str, query: Query, columns: Names | None) -> Table:
        shapes = [Shape(*column) for column in dict(_native.providers())[name]]
        self._native.select(check_for_provider(query, name))
        return Table(
            shapes if columns is None else _columns.choose(shapes, columns),
            lambda shape: self._native.provider_stream(query, shape, name),
        )

    def table(
        self, *events: Names, columns: Names | None = None, gaps: GapPolicy = "warn", **selection: Unpack[Selection]
    ) -> Table:
        """A row for each selected event, with a column for each field; or a table of the model, such as "slices"."""
        if str(gaps) == "yield":
            raise UsageError('a table has no rows for gaps; they are in table("gaps")')
        for name, _ in _native.providers():
            if events == (name,) and all(type.name != name for type in self.types):
                query = self._query((), selection, gaps)
                return self._provider_table(name, query._replace(gaps=0) if name == "gaps" else query, columns)
        query = self._query(events, selection, gaps)
        types = self._select(query)
        if len({type.name for type in types}) > _FEW_TYPES:
            occurring = self._summarise(Query())[1]
            types = [type for type in types if type._id in occurring]
        self._native.warn(2)
        if columns is None:
            return self._event_table(query, types, self._usual_columns(types))
        everything = _columns.own_columns() + _columns.field_columns(types, with_common=True)
        return self._event_table(query, types, _columns.choose(everything, columns))

    def analyse(self, name: str, other: Trace | None = None, /, **options: Any) -> Answer:
        """Runs the analysis of the command of this name. `other` is the second run for "diff".

        The options are the selection and the command's long options, with underscores for dashes. A flag is True,
        and a value is what the command line would have.
        """
        selection = {key: options.pop(key) for key in SELECTION_KEYS if key in options}
        settings = tuple(
            (key.replace("_", "-"), None if value is True else str(value))
            for key, given in options.items()
            for value in (given if isinstance(given, (list, tuple)) else [given])
            if value is not None and value is not False
        )
        query = check_for_analysis(self._query((), selection), name)
        answer = Answer(*self._native.analyse(query, name, settings, other._native if other else None))
        for trace in (self, other) if other else (self,):
            trace._native.warn(2)
        return answer
