from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeAlias, final

from ._columns import Shape
from ._ctf_fields import FieldType
from ._selection import ChunkRange, Query
from ._settings import Settings

# Name, kind, size in bytes, declaration, members.
_Field = tuple[str, int, int, str | None, list[Any]]
_Fields: TypeAlias = tuple[FieldType, ...]
# A name, an Arrow format, and the same for each child.
ColumnShape: TypeAlias = tuple[str, str, tuple[ColumnShape, ...]]
_Filters = tuple[tuple[int, str], ...]
_Progress = Callable[[int, int], object] | None

version: str

class Event:
    """One event. `event["name"]` is a field's value. It stays valid after its trace is closed."""

    @property
    def ts(self) -> int:
        """Nanoseconds, or ticks of a clock whose rate is unknown."""
    @property
    def cpu(self) -> int | None: ...
    @property
    def pid(self) -> int | None:
        """The task in which the event happened."""
    @property
    def comm(self) -> str | None:
        """That task's name at the time."""
    @property
    def name(self) -> str: ...
    @property
    def system(self) -> str | None: ...
    @property
    def buffer(self) -> str:
        """The name of its instance, or "" for the main buffer."""
    @property
    def source(self) -> str:
        """The path of its input."""
    @property
    def text(self) -> str:
        """What the tracer itself would print for the event."""
    @property
    def fields(self) -> dict[str, Any]:
        """A new dict of its fields, without the common ones."""
    @property
    def _layout(self) -> tuple[Any, ...]: ...
    def get(self, name: str, default: Any = None, /) -> Any: ...
    def keys(self) -> tuple[str, ...]: ...
    def values(self) -> tuple[Any, ...]: ...
    def items(self) -> list[tuple[str, Any]]: ...
    def __getitem__(self, name: str, /) -> Any: ...
    def __contains__(self, name: object, /) -> bool: ...
    def __iter__(self) -> Iterator[str]: ...
    def __len__(self) -> int: ...

class Trace:
    def __new__(
        cls,
        paths_and_offsets: tuple[tuple[bytes, int], ...],
        threads: int,
        no_cache: bool,
        cache_folder: bytes | None,
        formats: bytes | None,
        stm_id: int,
        stm_hz: int,
        tells_only_damage: bool,
        kallsyms: bytes | None = None,
        vmlinux: bytes | None = None,
        sysroot: bytes | None = None,
        schema: bytes | None = None,
        /,
    ) -> Trace: ...
    def close(self) -> None: ...
    def warn(self, stack_level: int, /) -> None:
        """Of the notices that have not been told yet."""
    def notices(self) -> list[tuple[str, bool]]:
        """All so far, each with whether it tells of damage."""
    def types(self) -> list[tuple[str, str | None, int]]:
        """By id: name, system and the number of the source."""
    def fields(self, id: int, /) -> tuple[list[_Field], int, list[int], bool]:
        """All fields; how many are common; the places of contexts; whether its text says more than they do."""
    def buffers(self) -> list[tuple[str, str, bool, int, str, int, int]]:
        """Name, clock, whether it counts ticks, CPUs, path, and the numbers of the source and of the input."""
    def select(self, query: Query, /) -> list[int]: ...
    def summarise(self, query: Query, /) -> list[tuple[list[tuple[int, int]], int, int, int, int]]:
        """For each source: counts by id, first and last time, lost events, gaps."""
    def chunks(self, query: Query, run_size: int, /) -> list[tuple[ChunkRange, int]]:
        """Runs of chunks, with their sizes."""
    def events(
        self,
        query: Query,
        make_gap: Callable[..., object],
        babeltrace_class: type[Event] = ...,
        make_layout: Callable[[int, int], tuple[Any, ...]] = ...,
        /,
    ) -> Iterator[Any]: ...
    def event_stream(self, query: Query, shape: Shape, cells: Mapping[int, tuple[tuple[int, int], ...]], /) -> object:
        """`cells` has, by id, each column's origin and the place of its field."""
    def table_stream(self, query: Query, shape: Shape, name: str, /) -> object: ...
    def analyse(
        self, filters: _Filters, name: bytes, settings: Settings, progress: _Progress, other: Trace | None, /
    ) -> object:
        """This and the next two give a result."""
    def sql(self, filters: _Filters, statement: bytes, settings: Settings, progress: _Progress, /) -> object: ...
    def convert(self, filters: _Filters, path: bytes, settings: Settings, progress: _Progress, /) -> object: ...
    def ctf_class(self, id: int, /) -> tuple[str, list[tuple[Any, ...] | None]] | None:
        """A CTF event's whole name and the classes of its scopes."""
    def packet_ranges(self) -> list[tuple[int, int]]:
        """The times that each CTF stream's packets span."""

def probe(path: bytes, /) -> bool: ...
def schema(shape: Shape, /) -> object: ...
def tables() -> dict[str, ColumnShape]: ...
def describe_result(result: object, /) -> tuple[list[str], bool]:
    """The names of its tables, and whether a threshold was exceeded."""

def result_stream(result: object, name: str, /) -> object: ...
def result_text(result: object, as_json: bool, /) -> str: ...
def record(
    path: bytes,
    settings: Settings,
    command: tuple[bytes, ...],
    goes_on: Callable[[int, int], bool],
    lines: list[str],
    /,
) -> None:
    """Appends what it has to tell to `lines`."""

def next_rows(stream: object, /) -> list[tuple[Any, ...]]:
    """A batch of one of this module's own streams. It is empty only at the end."""

def rows_stream(rows: list[tuple[Any, ...]], shape: Shape, /) -> object: ...

# The CTF writer.

@final
class EventType: ...

@final
class Stream:
    def append(self, type: EventType, time: int, values: object, /) -> None: ...
    def discard(self, time: int, count: int, /) -> None: ...
    def flush(self) -> None: ...

@final
class Writer:
    def __new__(
        cls, path: bytes, version: int, order: int, uuid: bytes, replace: bool, in_place: bool, /
    ) -> Writer: ...
    def set_text(self, name: str, text: str, /) -> None: ...
    def set_number(self, name: str, number: int, /) -> None: ...
    def add_clock(
        self,
        name: str,
        description: str | None,
        frequency: int,
        precision: int,
        seconds: int,
        cycles: int,
        is_unix_time: bool,
        /,
    ) -> int: ...
    def add_stream_type(self, clock: int, packet_fields: _Fields, context: _Fields, /) -> int: ...
    def add_event_type(self, stream_type: int, name: str, fields: _Fields, log_level: int, /) -> EventType: ...
    def open_stream(
        self, stream_type: int, name: str | None, instance: int, cpu: int, window: int, limit: int, /
    ) -> Stream: ...
    def tsdl(self) -> str: ...
    def flush(self) -> None: ...
    def close(self, finishes: bool, /) -> None: ...

def describe_table(capsule: Any, /) -> ColumnShape: ...
def append_table(
    type: EventType,
    capsule: Any,
    time: str,
    cpu: str | None,
    renamed: dict[str, str],
    fills_nulls: bool,
    stream_for: Callable[[int], Stream],
    /,
) -> int: ...
