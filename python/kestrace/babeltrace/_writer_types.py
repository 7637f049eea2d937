"""CTFWriter's field declarations. Each freezes when an event class that uses it joins a stream class."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Container
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn

from .. import _ctf_fields
from .._ctf_fields import FieldType
from .constants import ByteOrder, CTFStringEncoding

if TYPE_CHECKING:
    from ._writer_fields import Field

_KEYWORDS = re.compile(
    "align|callsite|const|char|clock|double|enum|env|event|floating_point|float|integer|int|long|short|signed|stream"
    "|string|struct|trace|typealias|typedef|unsigned|variant|void|_Bool|_Complex|_Imaginary"
)
ORDERS = {
    ByteOrder.BYTE_ORDER_NATIVE: _ctf_fields.DEFAULT_ORDER,
    ByteOrder.BYTE_ORDER_LITTLE_ENDIAN: _ctf_fields.LITTLE_ENDIAN,
    ByteOrder.BYTE_ORDER_BIG_ENDIAN: _ctf_fields.BIG_ENDIAN,
    ByteOrder.BYTE_ORDER_NETWORK: _ctf_fields.BIG_ENDIAN,
}


def is_name(name: str, spelling: str = r"(?s).+") -> bool:
    return bool(re.fullmatch(spelling, name)) and not _KEYWORDS.fullmatch(name)


def unsigned(value: Any) -> int:
    number = operator.index(value)
    if not 0 <= number < 1 << 64:
        raise OverflowError(f"{number} is not an unsigned 64-bit integer")
    return number


def _unreadable(self: object) -> NoReturn:
    raise NotImplementedError("Getter not implemented.")


def write_only(setter: Callable[[Any, Any], None]) -> Any:
    return property(_unreadable, setter)


def setting(attribute: str, convert: Callable[[Any], object], allowed: Container[object] | None = None) -> Any:
    """A property that cannot be read, and cannot be set once its object is in use."""

    def store(self: Any, given: object) -> None:
        value = convert(given)
        if self._frozen or (allowed is not None and value not in allowed):
            why = "it is in use" if self._frozen else "that is not allowed"
            raise ValueError(f"Could not set the {attribute} of this {type(self).__name__} to {given!r}: {why}.")
        setattr(self, "_" + attribute, value)

    return write_only(store)


class FieldDeclaration:
    class IntegerBase:
        INTEGER_BASE_UNKNOWN = -1
        INTEGER_BASE_BINARY = 2
        INTEGER_BASE_OCTAL = 8
        INTEGER_BASE_DECIMAL = 10
        INTEGER_BASE_HEXADECIMAL = 16

    _field_class: ClassVar[type[Field]]
    _frozen = False
    _alignment = 1
    _byte_order = ByteOrder.BYTE_ORDER_NATIVE
    alignment = setting("alignment", unsigned, {1 << power for power in range(16)})
    byte_order = setting("byte_order", operator.index, ORDERS)

    def _freeze(self) -> FieldType:
        self._frozen = True
        return self._describe()._replace(alignment=self._alignment, order=ORDERS[self._byte_order])

    def _describe(self) -> FieldType:
        raise ValueError("A plain FieldDeclaration declares nothing.")


def _checked(declaration: object) -> FieldDeclaration:
    if not isinstance(declaration, FieldDeclaration):
        raise TypeError(f"{declaration!r} is not a FieldDeclaration.")
    return declaration


def _as_shown(path: str) -> str:
    """Babeltrace writes names as they are, so readers drop a leading underscore; our writer would keep it."""
    return ".".join(name.removeprefix("_") or name for name in path.removeprefix("event.fields.").split("."))


class IntegerFieldDeclaration(FieldDeclaration):
    _signed, _base, _encoding = False, 10, CTFStringEncoding.NONE
    _lowest: int
    _highest: int
    signed = setting("signed", bool)
    base = setting("base", operator.index, (2, 8, 10, 16))
    encoding = setting("encoding", operator.index, range(CTFStringEncoding.UNKNOWN))

    def __init__(self, size: int) -> None:
        self._size = unsigned(size)
        if not 1 <= size <= 64:
            raise ValueError(f"An integer has 1 to 64 bits, not {size}.")

    def _describe(self) -> FieldType:
        values = _ctf_fields.values_of(self._size, self._signed)
        self._lowest, self._highest = values[0], values[-1]
        made = _ctf_fields.integer(self._size, signed=self._signed, base=self._base)
        return made._replace(is_character=self._encoding != CTFStringEncoding.NONE)


class EnumerationFieldDeclaration(FieldDeclaration):
    def __init__(self, integer_type: IntegerFieldDeclaration) -> None:
        if not isinstance(integer_type, IntegerFieldDeclaration):
            raise TypeError("Invalid integer container.")
        self._container = integer_type
        self._labels: dict[str, tuple[int, int]] = {}

    def add_mapping(self, name: str, range_start: int, range_end: int) -> None:
        name, start, end = str(name), operator.index(range_start), operator.index(range_end)
        overlaps = any(low <= end and start <= high for low, high in self._labels.values())
        if self._frozen or not name or name in self._labels or end < start or overlaps:
            raise ValueError(f"Could not add mapping {name!r} to enumeration type.")
        self._labels[name] = start, end

    def _freeze(self) -> FieldType:
        self._frozen = True
        made = self._container._freeze()
        lowest, highest = self._container._lowest, self._container._highest
        clipped = ((name, max(low, lowest), min(high, highest)) for name, (low, high) in self._labels.items())
        return made._replace(labels=tuple(label for label in clipped if label[1] <= label[2]))


class FloatFieldDeclaration(FieldDeclaration):
    FLT_EXP_DIG, DBL_EXP_DIG, FLT_MANT_DIG, DBL_MANT_DIG = 8, 11, 24, 53
    _exponent_digits, _mantissa_digits = FLT_EXP_DIG, FLT_MANT_DIG
    exponent_digits = setting("exponent_digits", unsigned, (FLT_EXP_DIG, DBL_EXP_DIG))
    mantissa_digits = setting("mantissa_digits", unsigned, (FLT_MANT_DIG, DBL_MANT_DIG))

    def _describe(self) -> FieldType:
        return FieldType(_ctf_fields.REAL, bits=self._exponent_digits + self._mantissa_digits)


class StringFieldDeclaration(FieldDeclaration):
    alignment = setting("alignment", unsigned, (8,))
    encoding = setting("encoding", operator.index, (CTFStringEncoding.UTF8, CTFStringEncoding.ASCII))

    def _describe(self) -> FieldType:
        return FieldType(_ctf_fields.STRING)


class _MemberDeclarations(FieldDeclaration):
    def __init__(self) -> None:
        self._members: dict[str, FieldDeclaration] = {}

    def add_field(self, field_type: FieldDeclaration, field_name: str) -> None:
        name = str(field_name)
        if self._frozen or name in self._members or not is_name(name, "[A-Za-z0-9_]+"):
            why = "it is in use" if self._frozen else "the name is taken, a keyword or no identifier"
            raise ValueError(f"Could not add field {name!r}: {why}.")
        self._members[name] = _checked(field_type)


class StructureFieldDeclaration(_MemberDeclarations):
    def _describe(self) -> FieldType:
        members = (
            member._freeze()._replace(name=name if _as_shown(name) in self._members else _as_shown(name))
            for name, member in self._members.items()
        )
        return FieldType(_ctf_fields.STRUCT, members=tuple(members))


class VariantFieldDeclaration(_MemberDeclarations):
    def __init__(self, enum_tag: EnumerationFieldDeclaration, tag_name: str) -> None:
        if not isinstance(enum_tag, EnumerationFieldDeclaration):
            raise TypeError("Invalid tag type; must be of type EnumerationFieldDeclaration.")
        super().__init__()
        self._tag, self._tag_name = enum_tag, str(tag_name)

    def add_field(self, field_type: FieldDeclaration, field_name: str) -> None:
        if str(field_name) not in self._tag._labels:
            raise ValueError(f"Could not add field to variant: its tag has no label {field_name!r}.")
        super().add_field(field_type, field_name)

    def _describe(self) -> FieldType:
        return _ctf_fields.variant(
            _as_shown(self._tag_name), {name: one._freeze() for name, one in self._members.items()}
        )


class ArrayFieldDeclaration(FieldDeclaration):
    def __init__(self, element_type: FieldDeclaration, length: int) -> None:
        self._element, self._length = _checked(element_type), unsigned(length)
        if not length:
            raise ValueError("An array cannot have a length of 0.")

    def _describe(self) -> FieldType:
        return _ctf_fields.array(self._element._freeze(), self._length)


class SequenceFieldDeclaration(FieldDeclaration):
    def __init__(self, element_type: FieldDeclaration, length_field_name: str) -> None:
        self._element, self._length_name = _checked(element_type), str(length_field_name)
        if not is_name(self._length_name):
            raise ValueError(f"A sequence's length cannot be called {length_field_name!r}.")

    def _describe(self) -> FieldType:
        return _ctf_fields.array(self._element._freeze(), _as_shown(self._length_name))
