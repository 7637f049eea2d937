"""The types of a CTF event's fields, in the form that the C writer takes."""

from __future__ import annotations

import enum
from collections.abc import Mapping
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias

from .errors import UsageError

if TYPE_CHECKING:
    from ._native import ColumnShape

# As in kestrace/ctf_writer.h.
UNSIGNED, SIGNED, BOOLEAN, REAL, STRING, BYTES, STRUCT, ARRAY, SEQUENCE, VARIANT = range(10)
DEFAULT_ORDER, LITTLE_ENDIAN, BIG_ENDIAN = range(3)

ByteOrder: TypeAlias = Literal["little", "big"] | None
Declaration: TypeAlias = "FieldType | type | Mapping[str, Declaration]"


class FieldType(NamedTuple):
    """What integer(), real(), array() and variant() give. Its members are not part of the API."""

    kind: int
    name: str | None = None
    bits: int = 0
    alignment: int = 0
    order: int = DEFAULT_ORDER
    base: int = 0
    is_character: bool = False
    length: int = 0
    depends_on: str | None = None
    members: tuple[FieldType, ...] = ()
    labels: tuple[tuple[str, int, int], ...] = ()


def order_of(byte_order: ByteOrder) -> int:
    orders = {None: DEFAULT_ORDER, "little": LITTLE_ENDIAN, "big": BIG_ENDIAN}
    if byte_order not in orders:
        raise UsageError(f"a byte order is 'little' or 'big', not {byte_order!r}")
    return orders[byte_order]


def values_of(bits: int, signed: bool) -> range:
    return range(-(1 << bits - 1), 1 << bits - 1) if signed else range(1 << bits)


def integer(
    bits: int = 64,
    *,
    signed: bool = False,
    base: int = 10,
    labels: Mapping[str, int | range] | None = None,
    alignment: int | None = None,
    byte_order: ByteOrder = None,
) -> FieldType:
    """An integer of 1 to 64 bits. With `labels` it is an enumeration, and takes a label as a value too."""
    if not 1 <= bits <= 64:
        raise UsageError(f"an integer has 1 to 64 bits, not {bits}")
    ranges = []
    for name, values in (labels or {}).items():
        span = values if isinstance(values, range) else range(values, values + 1)
        if not span or span.step != 1 or any(end not in values_of(bits, signed) for end in (span[0], span[-1])):
            raise UsageError(f"the label {name!r} cannot stand for {values} in this integer")
        ranges.append((name, span[0], span[-1]))
    kind = SIGNED if signed else UNSIGNED
    return FieldType(kind, None, bits, alignment or 0, order_of(byte_order), base, labels=tuple(ranges))


def real(bits: Literal[32, 64] = 64, *, alignment: int | None = None, byte_order: ByteOrder = None) -> FieldType:
    return FieldType(REAL, None, bits, alignment or 0, order_of(byte_order))


def array(element: Declaration, length: int | str | None = None) -> FieldType:
    """`length` is a number, the name of an earlier unsigned field, or None for a field that the writer adds."""
    if not isinstance(length, int):
        return FieldType(SEQUENCE, depends_on=length, members=(type_of(element),))
    if length < 0:
        raise UsageError(f"an array cannot have {length} elements")
    return FieldType(ARRAY, length=length, members=(type_of(element),))


def variant(tag: str, options: Mapping[str, Declaration]) -> FieldType:
    """The option that is named by the label of `tag`, an earlier enumeration."""
    return FieldType(VARIANT, depends_on=tag, members=members_of(options))


_PLAIN_TYPES: dict[type, FieldType] = {
    int: FieldType(SIGNED),
    bool: FieldType(BOOLEAN),
    float: FieldType(REAL),
    str: FieldType(STRING),
    bytes: FieldType(BYTES),
}


def type_of(declaration: Declaration) -> FieldType:
    if isinstance(declaration, FieldType):
        return declaration
    if isinstance(declaration, Mapping):
        return FieldType(STRUCT, members=members_of(declaration))
    if isinstance(declaration, type) and issubclass(declaration, enum.IntEnum):
        labels = {member.name: member.value for member in declaration}
        bits = 32 if all(value in values_of(32, True) for value in labels.values()) else 64
        return integer(bits, signed=any(value < 0 for value in labels.values()), labels=labels)
    if isinstance(declaration, type) and declaration in _PLAIN_TYPES:
        return _PLAIN_TYPES[declaration]
    raise TypeError(f"{declaration!r} is not the type of a CTF field")


def members_of(fields: Mapping[str, Declaration]) -> tuple[FieldType, ...]:
    return tuple(type_of(declaration)._replace(name=name) for name, declaration in fields.items())


_ARROW_TYPES: dict[str, Declaration] = {
    **{code: integer(8 << i // 2, signed=code.islower()) for i, code in enumerate("cCsSiIlL")},
    **dict.fromkeys(("tss", "tsm", "tsu", "tsn", "tDs", "tDm", "tDu", "tDn", "d"), int),
    **dict.fromkeys(("u", "U", "vu", "n"), str),
    **dict.fromkeys(("z", "Z", "vz"), bytes),
    "b": bool,
    "f": real(32),
    "g": float,
}


def type_of_column(shape: ColumnShape) -> FieldType:
    name, arrow_type, children = shape
    code, _, size = arrow_type.partition(":")
    if code in _ARROW_TYPES:
        return type_of(_ARROW_TYPES[code])
    if code == "w":
        return FieldType(BYTES, length=int(size))
    if code == "+s":
        return type_of({child[0]: type_of_column(child) for child in children})
    if code in ("+l", "+L", "+w"):
        return array(type_of_column(children[0]), int(size) if size else None)
    raise UsageError(f"CTF cannot hold the column {name!r}, of the Arrow type {arrow_type!r}")
