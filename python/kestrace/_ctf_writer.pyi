from collections.abc import Callable
from typing import Any, TypeAlias, final

from ._ctf_fields import FieldType

_Fields: TypeAlias = tuple[FieldType, ...]
# A name, an Arrow format, and the same for each child.
ColumnShape: TypeAlias = tuple[str, str, tuple[ColumnShape, ...]]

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
