from collections.abc import Callable, Iterator, Mapping
from typing import Any

from ._columns import Shape
from ._selection import ChunkRange, Query

# Name, kind, size in bytes, declaration, members.
_Field = tuple[str, int, int, str | None, list[Any]]
# Its name, and each column's name and Arrow format.
_Table = tuple[str, list[tuple[str, str]]]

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
    def provider_stream(self, query: Query, shape: Shape, name: str, /) -> object: ...
    def analyse(
        self, query: Query, name: str, settings: tuple[tuple[str, str | None], ...], other: Trace | None, /
    ) -> tuple[object, list[_Table], str, str, bool]:
        """The answer, its tables, its text, its JSON, and whether a threshold was exceeded."""
    def ctf_class(self, id: int, /) -> tuple[str, list[tuple[Any, ...] | None]] | None:
        """A CTF event's whole name and the classes of its scopes."""
    def packet_ranges(self) -> list[tuple[int, int]]:
        """The times that each CTF stream's packets span."""

def probe(path: bytes, /) -> bool: ...
def schema(shape: Shape, /) -> object: ...
def providers() -> list[_Table]: ...
def answer_stream(answer: object, shape: Shape, name: str, /) -> object: ...
