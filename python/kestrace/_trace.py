"""An open trace."""

from __future__ import annotations

import os
import pickle
import re
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, overload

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
    time_text,
)
from ._settings import Settings, make_settings
from ._table import Answer, Table, result_table
from .errors import InputError, UsageError

if TYPE_CHECKING:
    from typing_extensions import Unpack

Path = str | bytes | os.PathLike[str]
Progress = Callable[[int, int], object]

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


class _Opening(NamedTuple):
    """How a trace was opened, which is all that its pickle holds. `options` has every path as bytes."""

    folder: bytes | None
    paths: list[bytes]
    options: dict[str, Any]


def _working_folder() -> bytes | None:
    try:
        return os.getcwdb()
    except OSError:
        return None


def _reopen(opening: _Opening) -> Trace:
    """In the same folder the paths stay as they were given, since they show in the results."""
    folder = opening.folder if opening.folder and opening.folder != _working_folder() else b""
    options = {
        key: os.path.join(folder, one) if isinstance(one, bytes) else one for key, one in opening.options.items()
    }
    return open([os.path.join(folder, path) for path in opening.paths], **options)


def names_events(value: object) -> bool:
    return isinstance(value, str) and not re.fullmatch(r"[-+]?[\d.]+[a-z]*", value)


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
    named = {"formats": formats, "kallsyms": kallsyms, "vmlinux": vmlinux, "sysroot": sysroot, "schema": schema}
    files = {name: None if path is None else os.fsencode(path) for name, path in named.items()}
    folder = None if isinstance(cache, bool) or not cache else os.fsencode(cache)
    shifts = [0] * len(inputs) if offsets is None else list(offsets)
    lent, *others = files.values()
    native = open_native(
        tuple(zip(inputs, shifts, strict=True)), threads or 0, not cache, folder, lent, stm_id, stm_hz, False, *others
    )
    native.warn(2)
    options = {
        "threads": threads,
        "cache": folder or bool(cache),
        "offsets": shifts,
        "stm_id": stm_id,
        "stm_hz": stm_hz,
    }
    return Trace(native, _Opening(_working_folder(), inputs, options | files))


class Trace:
    """Made by kestrace.open(). Any number of threads may use it at once, each with passes of its own."""

    buffers: list[Buffer]

    def __init__(self, native: _native.Trace, opening: _Opening | None = None) -> None:
        self._native, self._opening = native, opening
        buffers = native.buffers()
        self.buffers = [Buffer(*buffer[:5]) for buffer in buffers]
        self._counts_ticks = all(buffer.counts_ticks for buffer in self.buffers)
        self._sources = {buffer[5]: buffer[4] for buffer in buffers}

    def close(self) -> None:
        """A pass that has begun goes on, and keeps the files open until it ends."""
        self._native.close()

    def __enter__(self) -> Trace:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the paths and the options, and loading it opens them again."""
        for path in self._opening.paths if self._opening else [b"-"]:
            whole = os.path.join(self._opening and self._opening.folder or b"", path)
            is_descriptor = path == b"-" or whole.startswith((b"/dev/stdin", b"/dev/fd/", b"/proc/self/"))
            if is_descriptor or (os.path.exists(whole) and not (os.path.isfile(whole) or os.path.isdir(whole))):
                raise pickle.PicklingError(
                    f"{os.fsdecode(path)} cannot be opened again, so its trace cannot be pickled"
                )
        return _reopen, (self._opening,)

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
        return make_query(events, selection, gaps, self._counts_ticks)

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

    def _event_stream(self, query: Query, names: Mapping[int, tuple[str | None, str]], shape: Shape) -> object:
        """`names` guards a table that was pickled against a file that has been replaced since."""
        types = [self.types[id] for id in names if id < len(self.types)]
        if {type._id: (type.system, type.name) for type in types} != names:
            raise InputError(f"{', '.join(self._sources.values())}: it has other events than when the table was made")
        return self._native.event_stream(
            query, shape, {type._id: _columns.cells_of(type, shape.children) for type in types}
        )

    def _event_table(self, query: Query, types: Sequence[EventType], columns: Sequence[Shape]) -> Table:
        names = {type._id: (type.system, type.name) for type in types}
        return Table(columns, partial(self._event_stream, query.of_types(names), names))

    def _table_stream(self, query: Query, name: str, shape: Shape) -> object:
        return self._native.table_stream(query, shape, name)

    def _provider_table(self, name: str, query: Query, columns: Names | None) -> Table:
        shapes = [Shape(*column) for column in _native.tables()[name][2]]
        self._native.select(check_for_provider(query, name))
        query = query._replace(gaps=0) if name == "gaps" else query
        return Table(
            shapes if columns is None else _columns.choose(shapes, columns), partial(self._table_stream, query, name)
        )

    def table(
        self, *events: Names, columns: Names | None = None, gaps: GapPolicy = "warn", **selection: Unpack[Selection]
    ) -> Table:
        """A row for each selected event, with a column for each field; or a table of the model, such as "slices"."""
        if str(gaps) == "yield":
            raise UsageError('a table has no rows for gaps; they are in table("gaps")')
        for name in _native.tables():
            if events == (name,) and all(type.name != name for type in self.types):
                return self._provider_table(name, self._query((), selection, gaps), columns)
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

    def _arguments(self, job: str, options: Mapping[str, Any]) -> tuple[tuple[tuple[int, str], ...], Settings]:
        """Parts keyword arguments into filters and the command's own options."""
        own = dict(options)
        is_pair = names_events(own.get("start")) and names_events(own.get("end"))
        selection = {
            key: own.pop(key) for key in SELECTION_KEYS if key in own and not (is_pair and key in ("start", "end"))
        }
        for alias, key in ("from_", "start"), ("to", "end"):
            if (time := own.pop(alias, None)) is not None:
                if selection.get(key) is not None:
                    raise UsageError(f"{alias} and {key} are the same time; give one")
                selection[key] = time
        if isinstance(own.get("between"), (list, tuple)):
            own["between"] = "..".join(time_text("between", time, self._counts_ticks) for time in own["between"])
        for key in "at", "max", "max_latency":
            if hasattr(own.get(key), "__index__"):
                own[key] = time_text(key, own[key], self._counts_ticks)
        query = check_for_analysis(self._query((), selection), job)
        counts = {key: count for key, count in (("limit", query.limit), ("tail", query.tail)) if count >= 0}
        return query.filters, make_settings(own | counts)

    def _analyse(self, name: str, other: Trace | None, /, progress: Progress | None = None, **options: Any) -> Answer:
        if other is not None and not isinstance(other, Trace):
            raise TypeError(f"the second run is a Trace, from kestrace.open(), and not a {type(other).__name__}")
        if other and name != "diff":
            raise UsageError(f"{name} reads one trace; only diff takes a second")
        filters, settings = self._arguments(name, options)
        answer = Answer(
            self._native.analyse(filters, name.encode(), settings, progress, other._native if other else None)
        )
        for trace in (self, other) if other else (self,):
            trace._native.warn(3)
        return answer

    def analyse(self, name: str, other: Trace | None = None, /, **options: Any) -> Answer:
        """Runs the analysis of the command of this name. `other` is the second run for "diff".

        The options are the selection and the command's long options, with underscores for dashes. A flag is True,
        and a value is what the command line would have, or for a time, whole nanoseconds.
        `progress(done, total)` is called now and then, and may raise.
        """
        return self._analyse(name, other, **options)

    def triage(self, **options: Any) -> Answer:
        """Finds the stalls by itself, and names the cause of each: answer["findings"]."""
        return self._analyse("triage", None, **options)

    def explain(self, **options: Any) -> Answer:
        """Why a task was late: the worst delay, or what `at`, `span` or `between` chooses."""
        return self._analyse("explain", None, **options)

    def spans(self, **options: Any) -> Answer:
        """The spans that programs marked, longest first."""
        return self._analyse("spans", None, **options)

    def latency(self, **options: Any) -> Answer:
        """How long tasks waited for a CPU."""
        return self._analyse("latency", None, **options)

    def waits(self, **options: Any) -> Answer:
        """What tasks waited for, off their CPUs."""
        return self._analyse("waits", None, **options)

    def locks(self, **options: Any) -> Answer:
        """Which locks were waited for, and who held them."""
        return self._analyse("locks", None, **options)

    def io(self, **options: Any) -> Answer:
        """How long I/O requests took."""
        return self._analyse("io", None, **options)

    def top(self, **options: Any) -> Answer:
        """Who used the CPUs."""
        return self._analyse("top", None, **options)

    def irq(self, **options: Any) -> Answer:
        """How long interrupts and softirqs ran."""
        return self._analyse("irq", None, **options)

    def syscalls(self, **options: Any) -> Answer:
        """How long system calls took."""
        return self._analyse("syscalls", None, **options)

    def funcs(self, **options: Any) -> Answer:
        """How long functions took."""
        return self._analyse("funcs", None, **options)

    def hist(self, **options: Any) -> Answer:
        """Counts events, or times pairs of them, in groups."""
        return self._analyse("hist", None, **options)

    def diff(self, after: Trace, /, **options: Any) -> Answer:
        """What changed from this run to that one."""
        return self._analyse("diff", after, **options)

    def sql(self, query: str, /, *, progress: Progress | None = None, **selection: Unpack[Selection]) -> Table:
        """Runs one SQLite SELECT now, as `kestrace sql` does. The selection narrows every table."""
        chosen = check_for_analysis(self._query((), selection), "sql")
        if chosen.limit >= 0 or chosen.tail >= 0:
            raise UsageError("in place of limit and tail, use LIMIT and ORDER BY ts DESC")
        table = result_table(self._native.sql(chosen.filters, query.encode(), (), progress), "rows")
        self._native.warn(2)
        return table

    def convert(self, path: Path, /, *, progress: Progress | None = None, **options: Any) -> list[str]:
        """Writes the selected events as `kestrace convert -o path` does, with its options. Returns the paths written."""
        filters, settings = self._arguments("convert", options)
        files = result_table(self._native.convert(filters, os.fsencode(path), settings, progress), "files")
        self._native.warn(2)
        return [name for (name,) in files.rows()]
