"""The names and Arrow types of an event table's columns. One table may serve several kernels' declarations."""

from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import Any, NamedTuple

from ._model import EventType, Field
from .errors import UsageError

# Arrow's format strings.
TEXT, BYTES, REAL, LIST, STRUCT = "u", "z", "g", "+l", "+s"
DECIMAL = "d:20,0"
SIGNED, UNSIGNED = "csil", "CSIL"
_SIGNED_OR_WIDER: list[str] = [*SIGNED, DECIMAL]


class Shape(NamedTuple):
    name: str
    format: str
    children: tuple[Any, ...] = ()


class Origin(IntEnum):
    FIELD, TS, CPU, PID, COMM, BUFFER, SOURCE, EVENT, TEXT = range(9)


_OWN_FORMATS = {"ts": "l", "cpu": "i", "pid": "i"} | dict.fromkeys(("comm", "buffer", "source", "event", "text"), TEXT)


def _shape_of(name: str, field: Field) -> Shape:
    if field.kind in ("signed", "unsigned"):
        rank = {1: 0, 2: 1, 4: 2}.get(field.size, 3)
        return Shape(name, (SIGNED if field.kind == "signed" else UNSIGNED)[rank])
    if field.kind == "array" and field.members:
        return Shape(name, LIST, (_shape_of("item", field.members[0]),))
    if field.kind == "struct" and field.members:
        return Shape(name, STRUCT, unite(_shape_of(member.name, member) for member in field.members))
    # What has no declared members, which Parquet could not hold either, is JSON text.
    return Shape(name, {"real": REAL, "bytes": BYTES}.get(field.kind, TEXT))


def signed_format(format: str) -> str:
    """The narrowest that holds all the values of an integer's format, and is not unsigned."""
    return _SIGNED_OR_WIDER[UNSIGNED.index(format) + 1] if format in UNSIGNED else format


def _widen_integers(a: str, b: str) -> str:
    if a in UNSIGNED and b in UNSIGNED:
        return max(a, b, key=UNSIGNED.index)
    return max(signed_format(a), signed_format(b), key=_SIGNED_OR_WIDER.index)


def widen(a: Shape, b: Shape) -> Shape:
    """A shape that holds the values of both exactly. Text holds anything."""
    integers = [*UNSIGNED, *_SIGNED_OR_WIDER]
    if a.format == b.format:
        return Shape(a.name, a.format, unite(a.children + b.children))
    if a.format in integers and b.format in integers:
        return Shape(a.name, _widen_integers(a.format, b.format))
    return Shape(a.name, REAL if {a.format, b.format} <= {REAL, *SIGNED[:3], *UNSIGNED[:3]} else TEXT)


def unite(shapes: Iterable[Shape], fold_case: bool = False) -> tuple[Shape, ...]:
    """One shape for each name, in the order in which they first come."""
    united: dict[str, Shape] = {}
    for shape in shapes:
        key = shape.name.lower() if fold_case else shape.name
        united[key] = widen(united[key], shape) if key in united else shape
    return tuple(united.values())


def _name_fields(type: EventType) -> dict[str, tuple[str, int]]:
    """Each field's column and place, by the column's name in lower case, since SQL is blind to case."""
    fields, common_count = type._declaration[:2]
    named: dict[str, tuple[str, int]] = {}
    for place in [*range(common_count, len(fields)), *range(common_count)]:
        name = fields[place].name
        while not name or name.lower() in named or name.lower() in _OWN_FORMATS:
            name = "field_" + name
        named[name.lower()] = name, place
    return named


def field_columns(types: Iterable[EventType], with_common: bool) -> tuple[Shape, ...]:
    shapes = []
    for type in types:
        fields, common_count, contexts, _ = type._declaration
        for name, place in _name_fields(type).values():
            if with_common or place >= common_count or place in contexts:
                shapes.append(_shape_of(name, fields[place]))
    return unite(shapes, fold_case=True)


def own_columns(names: Iterable[str] = _OWN_FORMATS) -> tuple[Shape, ...]:
    return tuple(Shape(name, _OWN_FORMATS[name]) for name in names)


def usual_columns(types: Sequence[EventType], several_buffers: bool, several_sources: bool) -> tuple[Shape, ...]:
    """Leaves out the labels that every row would share, and a text that only repeats the fields."""
    wanted = {
        "buffer": several_buffers,
        "source": several_sources,
        "event": len({type.name for type in types}) > 1,
        "text": any(type._declaration.refers_to_text for type in types),
    }
    return own_columns(name for name in _OWN_FORMATS if wanted.get(name, True)) + field_columns(types, False)


def choose(available: Iterable[Shape], names: str | Iterable[str]) -> tuple[Shape, ...]:
    by_name = {shape.name: shape for shape in available}
    wanted = [names] if isinstance(names, str) else list(dict.fromkeys(names))
    for name in wanted or [""]:
        if name not in by_name:
            raise UsageError(f"no column {name!r}; there are {', '.join(map(repr, by_name))}")
    return tuple(by_name[name] for name in wanted)


def cells_of(type: EventType, columns: Iterable[Shape]) -> tuple[tuple[int, int], ...]:
    """For each column, where this type's events get its value. A field that it lacks has the place -1."""
    named = _name_fields(type)
    return tuple(
        (Origin[shape.name.upper()], -1)
        if shape.name in _OWN_FORMATS
        else (Origin.FIELD, named.get(shape.name.lower(), ("", -1))[1])
        for shape in columns
    )
