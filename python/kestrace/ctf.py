"""Writes CTF 1.8 or CTF 2, an event or a whole Arrow table at a time. The manual is docs/python-ctf.md."""

from __future__ import annotations

import importlib
import os
import warnings
from collections.abc import Mapping
from dataclasses import astuple, dataclass
from types import TracebackType
from typing import Any, Literal
from uuid import UUID

from . import _ctf_fields, _native
from ._ctf_fields import ByteOrder, Declaration, FieldType, array, integer, real, variant
from ._native import EventType
from .errors import TraceWarning, UsageError

__all__ = ["Clock", "EventType", "FieldType", "Stream", "Writer", "array", "integer", "real", "variant"]
__all__ += ["u8", "u16", "u32", "u64", "i8", "i16", "i32", "i64", "f32", "f64"]

u8, u16, u32, u64 = (integer(bits) for bits in (8, 16, 32, 64))
i8, i16, i32, i64 = (integer(bits, signed=True) for bits in (8, 16, 32, 64))
f32, f64 = real(32), real(64)


@dataclass(frozen=True)
class Clock:
    """Events' times count its cycles. The two offsets together are how long after its origin it read 0."""

    name: str = "default"
    description: str | None = None
    frequency: int = 1_000_000_000
    precision: int = 0
    offset_seconds: int = 0
    offset_cycles: int = 0
    is_unix_time: bool = False

    def __post_init__(self) -> None:
        if not (0 < self.frequency < 2**64 and 0 <= self.precision < 2**64 and 0 <= self.offset_cycles < 2**64):
            raise UsageError(f"{self} is out of range: only offset_seconds may be negative, and the frequency not 0")


def _arrow_stream(table: Any) -> Any:
    if isinstance(table, Mapping):
        table = importlib.import_module("pyarrow").table(dict(table))
    if not hasattr(table, "__arrow_c_stream__"):
        raise TypeError(f"{type(table).__name__} is neither an Arrow table nor a dict of columns")
    return table.__arrow_c_stream__()


def _or_default(name: str, number: int | None, default: int) -> int:
    if number is not None and number < 0:
        raise UsageError(f"{name} cannot be negative")
    return default if number is None else number


class Stream:
    """A file of events in order of time, from Writer.stream(). One thread at a time may use it."""

    __slots__ = ("_native", "_writer")

    def __init__(self, writer: Writer, native: _native.Stream) -> None:
        self._writer, self._native = writer, native

    def append(self, event_type: EventType, time: int, /, *values: object, **fields: object) -> None:
        """Takes the values of the context and then of the fields, all in order or all by name."""
        if values and fields:
            raise TypeError("give the values either all in order or all by name")
        self._native.append(event_type, time, values or fields)

    def extend(
        self,
        event_type: EventType,
        table: Any,
        *,
        time: str = "ts",
        columns: Mapping[str, str] | None = None,
        fill_nulls: bool = False,
    ) -> int:
        """Appends an event for each row, and returns how many. `columns` names the column of a field called otherwise."""
        batches = _arrow_stream(table)
        return _native.append_table(
            event_type, batches, time, None, dict(columns or {}), fill_nulls, lambda _: self._native
        )

    def discard(self, time: int, count: int | None = None) -> None:
        """Records that `count` events, or an unknown number, were lost between the last event and `time`."""
        self._native.discard(time, _or_default("count", count, -1))

    def flush(self) -> None:
        self._native.flush()


class Writer:
    """A trace being written. Its folder appears, whole, at close(); a `with` block that raises leaves nothing."""

    _is_open = False

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        version: Literal[1, 2] = 1,
        clock: Clock | None = None,
        context: Mapping[str, Declaration] | None = None,
        environment: Mapping[str, str | int] | None = None,
        per_cpu: bool = True,
        byte_order: ByteOrder = None,
        uuid: UUID | None = None,
        replace: bool = False,
        in_place: bool = False,
    ) -> None:
        self._path, self._per_cpu = os.fspath(path), per_cpu
        self._context = _ctf_fields.members_of(context or {})
        self._streams: list[_native.Stream] = []
        self._table_types: dict[tuple[str, tuple[FieldType, ...]], EventType] = {}
        order = _ctf_fields.order_of(byte_order)
        native = _native.Writer(os.fsencode(path), version, order, uuid.bytes if uuid else b"", replace, in_place)
        for name, value in (environment or {}).items():
            if isinstance(value, str):
                native.set_text(name, value)
            else:
                native.set_number(name, value)
        packet_fields = _ctf_fields.members_of({"cpu_id": u32} if per_cpu else {})
        self._stream_type = native.add_stream_type(
            native.add_clock(*astuple(clock or Clock())), packet_fields, self._context
        )
        self._native, self._is_open = native, True

    def event_type(
        self, name: str, fields: Mapping[str, Declaration] | None = None, *, log_level: int | None = None
    ) -> EventType:
        members = _ctf_fields.members_of(fields or {})
        return self._native.add_event_type(self._stream_type, name, members, _or_default("log_level", log_level, -1))

    def stream(
        self,
        cpu: int = 0,
        *,
        name: str | None = None,
        instance_id: int | None = None,
        reorder_window: int = 0,
        reorder_limit: int | None = None,
    ) -> Stream:
        """Opens a new stream. An event may come `reorder_window` cycles before the stream's latest."""
        if cpu < 0 or (cpu and not self._per_cpu):
            raise UsageError(f"a stream of this writer cannot have the CPU {cpu}")
        native = self._native.open_stream(
            self._stream_type,
            name,
            _or_default("instance_id", instance_id, -1),
            cpu if self._per_cpu else -1,
            reorder_window,
            _or_default("reorder_limit", reorder_limit, 0),
        )
        self._streams.append(native)
        return Stream(self, native)

    def write_table(
        self,
        name: str,
        table: Any,
        *,
        time: str = "ts",
        cpu: str | None = "cpu",
        columns: Mapping[str, str] | None = None,
        fill_nulls: bool = False,
    ) -> int:
        """Writes each row as an event called `name`, and returns how many.

        Every column but the time, the CPU and those of the context becomes a field. The rows go to new streams, one
        for each CPU, so tables may come in any order.
        """
        batches, renamed = _arrow_stream(table), dict(columns or {})
        shapes = {shape[0]: shape for shape in _native.describe_table(batches)[2]}
        if cpu == "cpu" and not (self._per_cpu and cpu in shapes):
            cpu = None
        context = {str(field.name) for field in self._context}
        names = {column: field for field, column in renamed.items()}
        fields = {
            names.get(column, column): _ctf_fields.type_of_column(shape)
            for column, shape in shapes.items()
            if column not in (time, cpu) and names.get(column, column) not in context
        }
        key = name, _ctf_fields.members_of(fields)
        if key not in self._table_types:
            self._table_types[key] = self.event_type(name, fields)
        streams: list[_native.Stream] = []

        def open_stream(number: int) -> _native.Stream:
            streams.append(self.stream(number)._native)
            return streams[-1]

        count = _native.append_table(self._table_types[key], batches, time, cpu, renamed, fill_nulls, open_stream)
        for stream in streams:
            stream.flush()
        return count

    def flush(self) -> None:
        """Writes every stream and the metadata as they stand, for a trace that is written in place."""
        self._native.flush()
        for stream in self._streams:
            stream.flush()

    def close(self) -> None:
        """Finishes the trace."""
        self._end(finishes=True)

    def abandon(self) -> None:
        """Closes the writer and, unless it writes in place, removes what it wrote."""
        self._end(finishes=False)

    def _end(self, finishes: bool) -> None:
        self._is_open = False
        self._native.close(finishes)

    def __enter__(self) -> Writer:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self._end(finishes=kind is None)

    def __del__(self) -> None:
        if self._is_open:
            warnings.warn(f"{self._path} is not finished, as its writer was never closed", TraceWarning, stacklevel=1)
