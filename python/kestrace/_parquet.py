"""A trace as Parquet, with a data set for each event type."""

from __future__ import annotations

import errno
import os
import shutil
import stat
import tempfile
import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from . import _trace
from ._model import EventType, Gap
from ._selection import GapPolicy, Names, Query, Selection
from ._table import Table, need
from ._trace import Path, Trace

if TYPE_CHECKING:
    from typing_extensions import Unpack

_GROUP_BYTES = 32 << 20
_WRITERS = 4


def _safe_name(name: str) -> str:
    """Readers take a leading dot or underscore for a hidden file."""
    text = quote(name, safe="").replace(".", "%2E")
    return "%5F" + text[1:] if text.startswith("_") else text or "%"


def _data_sets(types: Iterable[EventType]) -> dict[str, list[EventType]]:
    groups: dict[tuple[str, str], list[EventType]] = {}
    for type in types:
        groups.setdefault((type.system or "", type.name), []).append(type)
    uses = Counter(name for _, name in groups)
    return {".".join(map(_safe_name, key if uses[key[1]] > 1 else key[1:])): group for key, group in groups.items()}


def _row_groups(batches: Iterable[Any], stop: threading.Event) -> Iterator[list[Any]]:
    group, size = [], 0
    for batch in batches:
        if stop.is_set():
            return
        group.append(batch)
        size += batch.get_total_buffer_size()
        if size >= _GROUP_BYTES:
            yield group
            group, size = [], 0
    if group:
        yield group


def _write(table: Table, path: str, compression: str, stop: threading.Event) -> int:
    pyarrow, parquet = need("pyarrow", "to_parquet()"), need("pyarrow.parquet", "to_parquet()")
    rows = 0
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with pyarrow.RecordBatchReader.from_stream(table) as reader:
        # Times rise and never repeat, so a dictionary of them is wasted.
        encodings = {"use_dictionary": reader.schema.names[1:], "column_encoding": {"ts": "DELTA_BINARY_PACKED"}}
        with parquet.ParquetWriter(path, reader.schema, compression=compression, **encodings) as writer:
            for group in _row_groups(reader, stop):
                writer.write_table(pyarrow.Table.from_batches(group))
                rows += sum(batch.num_rows for batch in group)
    return rows


def _tables(trace: Trace, query: Query) -> dict[str, Table]:
    """Each takes its share of `tail` and `limit`, which count the events of all types."""
    counts = trace._summarise(query)[1]
    in_tail = trace._summarise(query._replace(limit=-1))[1] if query.tail >= 0 else {}
    tables = {}
    for name, types in _data_sets(trace.types[id] for id in counts).items():
        ids = [type._id for type in types]
        share = query._replace(
            limit=sum(counts[id] for id in ids), tail=sum(in_tail[id] for id in ids) if in_tail else -1, gaps=0
        )
        tables[name] = trace._event_table(share, types, trace._usual_columns(types))
    return tables


def _write_all(tables: dict[str, Table], folder: str, compression: str) -> list[int]:
    stop = threading.Event()
    with ThreadPoolExecutor(min(_WRITERS, len(os.sched_getaffinity(0)))) as pool:
        try:
            return list(
                pool.map(lambda name: _write(tables[name], os.path.join(folder, name), compression, stop), tables)
            )
        finally:
            stop.set()


def _is_public(path: str) -> bool:
    """Whether everybody may read it, and if it is a folder, all that it holds."""
    inside = [os.path.join(folder, name) for folder, folders, files in os.walk(path) for name in folders + files]
    try:
        return path != "-" and all(os.stat(one).st_mode & stat.S_IROTH for one in [path, *inside])
    except OSError:
        return False


def to_parquet(
    trace: Trace | Path | Iterable[Path],
    folder: Path,
    *events: Names,
    compression: str = "zstd",
    gaps: GapPolicy = "warn",
    **selection: Unpack[Selection],
) -> dict[str, int]:
    """Writes FOLDER/EVENT/part-0.parquet for each selected type that occurs, and any gaps to FOLDER/_gaps.parquet.

    The folder must be new or empty, and appears complete or not at all. Returns the rows of each data set.
    """
    if not isinstance(trace, Trace):
        with _trace.open(trace) as opened:
            return to_parquet(opened, folder, *events, compression=compression, gaps=gaps, **selection)
    need("pyarrow.parquet", "to_parquet()")
    target = os.path.realpath(os.fsdecode(folder))
    if os.path.exists(target) and os.listdir(target):
        raise FileExistsError(errno.EEXIST, "the folder is not empty", os.fsdecode(folder))
    query = trace._query(events, selection, gaps)
    tables = _tables(trace, query)
    files = {os.path.join(name, "part-0.parquet"): table for name, table in tables.items()}
    window: dict[str, Any] = {key: selection.get(key) for key in ("cpu", "start", "end")}
    if trace.gaps(**window):
        next(trace._native.events(query.of_types(())._replace(limit=-1, tail=-1), Gap), None)
        files["_gaps.parquet"] = trace._provider_table("gaps", trace._query((), window), None)
    os.makedirs(os.path.dirname(target), exist_ok=True)
    draft = tempfile.mkdtemp(prefix=os.path.basename(target) + ".", dir=os.path.dirname(target))
    try:
        # The inner folder can get the usual permissions, which mkdtemp's own does not.
        is_public = all(_is_public(path) for path in trace._sources.values())
        os.mkdir(result := os.path.join(draft, "result"), 0o777 if is_public else 0o700)
        rows = _write_all(files, result, compression)
        os.rename(result, target)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return dict(zip(tables, rows, strict=False))
