"""What a trace declares and holds, besides its events."""

from functools import cached_property
from typing import Any, NamedTuple

from . import _native

# In the order of kt_kind.
_KINDS = ("absent", "signed", "unsigned", "real", "string", "bytes", "array", "struct")


class Field(NamedTuple):
    """`kind` is signed, unsigned, real, string, bytes, array or struct. `size` is a number's, in bytes."""

    name: str
    kind: str
    size: int
    declaration: str | None
    members: tuple[Any, ...]
    """The Fields of a structure, or an array's one element."""


def _make_field(name: str, kind: int, size: int, declaration: str | None, members: list[Any]) -> Field:
    return Field(name, _KINDS[kind], size, declaration, tuple(_make_field(*member) for member in members))


class Declaration(NamedTuple):
    fields: tuple[Field, ...]
    common_count: int
    contexts: list[int]
    refers_to_text: bool


class EventType:
    """A kind of event that one input declares. It need not occur."""

    def __init__(self, trace: _native.Trace, id: int, name: str, system: str | None, source: str) -> None:
        self._trace, self._id = trace, id
        self.name, self.system, self.source = name, system, source

    @cached_property
    def _declaration(self) -> Declaration:
        described = self._trace.fields(self._id)
        return Declaration(tuple(_make_field(*field) for field in described[0]), *described[1:])

    @property
    def fields(self) -> tuple[Field, ...]:
        """Its own, without the common ones."""
        return self._declaration.fields[self._declaration.common_count :]

    def __repr__(self) -> str:
        return f"<EventType {self.name!r} of {self.system!r}>"


class Buffer(NamedTuple):
    """The main buffer of an input, whose name is "", or an instance."""

    name: str
    clock: str
    counts_ticks: bool
    cpus: int
    source: str


class _GapFields(NamedTuple):
    ts: int
    cpu: int | None
    lost: int | None
    damage: str | None
    buffer: str
    source: str


class Gap(_GapFields):
    """A place where the tracer lost events (`lost`, None if it did not count them) or the input is damaged.

    Where the trace tells, as CTF does, `stream` is the file of the stream that lost them, and they lay between `start`
    and `end`. These three are attributes only, and no items of the tuple.
    """

    stream: str | None = None
    start: int | None = None
    end: int | None = None


class Summary(NamedTuple):
    """`lost` counts the events of those gaps that have a count."""

    events: int
    lost: int
    gaps: int
    first_ns: int | None
    last_ns: int | None
    by_event: dict[str, int]
