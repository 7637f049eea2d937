"""Many trace files as one table, cut into pieces that separate processes read. Nothing here needs Spark."""

import glob
import os
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from . import _columns, _native, _trace
from ._columns import Shape
from ._model import EventType
from ._selection import ChunkRange, Query
from ._table import Table, need
from ._trace import Trace
from .errors import DamageWarning, GapError, InputError, UsageError

_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Piece:
    """Some chunks of a file, or with no ranges all of it."""

    path: str
    size: int
    ranges: tuple[ChunkRange, ...] | None


def find_paths(patterns: Sequence[str]) -> list[str]:
    paths: set[str] = set()
    for pattern in patterns:
        found = [pattern] if os.path.exists(pattern) else glob.glob(pattern, recursive=True)
        if not found:
            raise FileNotFoundError(f"no file matches {pattern}")
        paths.update(os.path.abspath(path) for path in found)
    return sorted(paths)


def _pack(runs: list[tuple[ChunkRange, int]], piece_bytes: int) -> Iterator[tuple[ChunkRange, ...]]:
    """Only a lane's last run is short, so no piece gets two of one lane."""
    ranges: list[ChunkRange] = []
    total = 0
    for run, size in runs:
        if ranges and total + size > piece_bytes:
            yield tuple(ranges)
            ranges, total = [], 0
        ranges.append(run)
        total += size
    if ranges:
        yield tuple(ranges)


@dataclass
class Fleet:
    paths: list[str]
    events: list[str]
    selection: Mapping[str, Any] = field(default_factory=dict)
    gaps: str = "warn"
    formats: str | None = None
    skips_bad: bool = False

    def _face(self, error: Exception) -> None:
        if not self.skips_bad:
            raise error
        warnings.warn(f"skipped: {error}", DamageWarning, stacklevel=2)

    def _check_damage(self, trace: Trace) -> None:
        for text, is_damage in trace._native.notices():
            if is_damage and not self.skips_bad:
                raise InputError(text)

    def _each(self, work: Callable[[str, Trace], _Result]) -> list[_Result]:
        def run(path: str) -> list[_Result]:
            try:
                with _trace.open(path, formats=self.formats) as trace:
                    result = work(path, trace)
                    self._check_damage(trace)
                    return [result]
            except UsageError as error:
                raise UsageError(f"{path}: {error}") from None
            except (InputError, OSError) as error:
                self._face(error)
                return []

        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            return [result for results in pool.map(run, self.paths) for result in results]

    def _select(self, trace: Trace, complaints: dict[str, str]) -> tuple[Query, list[EventType]]:
        """One kernel may well lack an event that others have."""
        known = []
        for name in self.events:
            try:
                trace._select(trace._query([name], {}))
                known.append(name)
            except UsageError as error:
                complaints[name] = str(error)
        query = trace._query([known], self.selection if known else {}, self.gaps)
        types = trace._select(query)
        return query.of_types(type._id for type in types), types

    def columns(self, names: Sequence[str] | None) -> tuple[Shape, ...]:
        """Those that hold every file's values."""

        def describe(path: str, trace: Trace) -> tuple[tuple[Shape, ...], dict[str, str], set[str]]:
            complaints: dict[str, str] = {}
            types = self._select(trace, complaints)[1]
            shapes = _columns.field_columns(types, with_common=True) if names else trace._usual_columns(types)
            return shapes, complaints, {type.name for type in types}

        files = self._each(describe)
        if not files:
            raise InputError(f"none of the {len(self.paths)} files can be read")
        for name in self.events:
            if all(name in complaints for _, complaints, _ in files):
                raise UsageError(files[0][1][name])
        shapes = [shape for file in files for shape in file[0]]
        if names:
            return _columns.choose(_columns.unite([*_columns.own_columns(), *shapes], fold_case=True), names)
        wanted = {"source", *(shape.name for shape in shapes)}
        if len({name for file in files for name in file[2]}) > 1:
            wanted.add("event")
        own = [shape for shape in _columns.own_columns() if shape.name in wanted]
        return _columns.unite([*own, *shapes], fold_case=True)

    def pieces(self, piece_bytes: int, needs_names: bool) -> list[Piece]:
        def cut(path: str, trace: Trace) -> list[Piece]:
            query, types = self._select(trace, {})
            runs = trace._native.chunks(query, piece_bytes) if types else []
            if sum(size for _, size in runs) <= piece_bytes:
                return [Piece(path, os.path.getsize(path), None)] if runs else []
            if needs_names:
                # The index is built once here, and not by every reader that shares this cache. It rules chunks out too.
                trace.summary()
                runs = trace._native.chunks(query, piece_bytes)
            return [Piece(path, os.path.getsize(path), ranges) for ranges in _pack(runs, piece_bytes)]

        return [piece for pieces in self._each(cut) for piece in pieces]

    def _batches(self, trace: Trace, piece: Piece, columns: Sequence[Shape]) -> Iterator[Any]:
        if piece.ranges and os.path.isfile(piece.path) and os.path.getsize(piece.path) != piece.size:
            raise InputError(f"{piece.path}: its size has changed since the job was planned")
        query, types = self._select(trace, {})
        _check_fit(piece.path, types, columns)
        table = trace._event_table(query._replace(ranges=piece.ranges), types, columns)
        yield from need("pyarrow", "kestrace.spark").RecordBatchReader.from_stream(table)

    def read(self, piece: Piece, columns: Sequence[Shape]) -> Iterator[Any]:
        """Yields pyarrow's record batches."""
        try:
            with _trace.open(piece.path, threads=1, formats=self.formats) as trace:
                yield from self._batches(trace, piece, columns)
                self._check_damage(trace)
        except (InputError, OSError) as error:
            # A gap that was to be an error stays one.
            if self.gaps == "raise":
                raise
            self._face(error)


@dataclass
class AnalysedFleet(Fleet):
    """One of the timeline's tables, or of an analysis's, for each trace. Such rows need the whole trace, so none is cut."""

    table: str | None = None
    analysis: str | None = None

    def _table(self, trace: Trace) -> Table:
        if not self.analysis:
            return trace._provider_table(str(self.table), trace._query((), self.selection, self.gaps), None)
        if self.gaps == "raise":
            # An analysis counts the gaps and goes on, where this raises at the first.
            times = {
                key: self.selection.get(key)
                for key in ("start", "end")
                if not _trace.names_events(self.selection.get(key))
            }
            for gap in trace.gaps(**times):
                raise GapError(f"{gap.source}: {gap.damage or f'events were lost at {gap.ts}'}")
        answer = trace.analyse(self.analysis, **self.selection)
        tables = {name: one for name, one in answer.items() if isinstance(one, Table)}
        if self.table and self.table not in tables:
            raise UsageError(f"{self.analysis} has no table {self.table!r}; there are {', '.join(tables)}")
        return tables[self.table or next(iter(tables))]

    def _shapes(self) -> list[Shape]:
        if not self.analysis:
            tables = _native.tables()
            if self.table not in tables:
                raise UsageError(f"no table {self.table!r}; there are {', '.join(tables)}")
            return [Shape(*column) for column in tables[self.table][2]]
        # Only running an analysis tells its columns, so the smallest trace that can be read is run once more.
        for path in sorted(self.paths, key=_size_of):
            for shapes in replace(self, paths=[path])._each(lambda _, trace: self._table(trace)._shape.children):
                return list(shapes)
        raise InputError(f"none of the {len(self.paths)} files can be read")

    def columns(self, names: Sequence[str] | None) -> tuple[Shape, ...]:
        shapes = _columns.unite([*self._shapes(), *_columns.own_columns(["source"])])
        return _columns.choose(shapes, names) if names else shapes

    def pieces(self, piece_bytes: int, needs_names: bool) -> list[Piece]:
        """The largest first, so that no long task starts last."""
        return sorted((Piece(path, _size_of(path), None) for path in self.paths), key=lambda piece: -piece.size)

    def _batches(self, trace: Trace, piece: Piece, columns: Sequence[Shape]) -> Iterator[Any]:
        pyarrow = need("pyarrow", "kestrace.spark")
        schema = pyarrow.schema(Table(columns, _native.schema))

        def column(batch: Any, name: str) -> Any:
            if name == "source":
                return pyarrow.repeat(piece.path, batch.num_rows)
            return batch[name] if name in batch.schema.names else pyarrow.nulls(batch.num_rows)

        try:
            table = self._table(trace)
        except UsageError as error:
            raise UsageError(f"{piece.path}: {error}") from None
        for batch in pyarrow.RecordBatchReader.from_stream(table):
            yield pyarrow.record_batch([column(batch, one.name).cast(one.type) for one in schema], schema=schema)


def _size_of(path: str) -> int:
    if not os.path.isdir(path):
        return os.path.getsize(path)
    return sum(os.lstat(os.path.join(folder, name)).st_size for folder, _, names in os.walk(path) for name in names)


def _check_fit(path: str, types: Sequence[EventType], columns: Sequence[Shape]) -> None:
    by_name = {column.name.lower(): column for column in columns}
    for shape in _columns.own_columns() + _columns.field_columns(types, with_common=True):
        column = by_name.get(shape.name.lower())
        if column and _columns.widen(column, shape) != column:
            raise UsageError(f"{path}: the schema's column {column.name!r} cannot hold this file's values")
