"""What a trace declares, in the terms of Babeltrace 1.5."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from enum import IntEnum
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from .._model import EventType, Field
from .constants import ByteOrder, CTFScope, CTFStringEncoding, CTFTypeId

_Made = TypeVar("_Made")

# The order in which a name is looked up.
SCOPES = range(CTFScope.EVENT_FIELDS, CTFScope.TRACE_PACKET_HEADER - 1, -1)


class Kind(IntEnum):
    """As kt_class_kind."""

    INTEGER, BOOLEAN, BIT_ARRAY, REAL, STRING, BLOB, STRUCT, ARRAY, VARIANT, OPTIONAL = range(10)


class Extent(IntEnum):
    """As kt_ctf_extent."""

    FIXED, TERMINATED, LOCATED = range(3)


class Class(NamedTuple):
    """As kt_ctf_class. Its members are plain tuples of the same form."""

    name: str
    raw_name: str | None
    kind: int
    extent: int = Extent.FIXED
    encoding: int = CTFStringEncoding.NONE
    length: int = 0
    base: int = 10
    is_signed: int = False
    big_endian: int = False
    has_labels: int = False
    members: Sequence[Any] = ()


# What other formats have in place of a packet context, a header and a stream's context.
_STAND_INS: list[list[Class]] = [
    [],
    [Class("cpu_id", None, Kind.INTEGER, length=32)],
    [Class("id", None, Kind.INTEGER, length=32), Class("timestamp", None, Kind.INTEGER, length=64)],
    [
        Class("tid", None, Kind.INTEGER, length=32, is_signed=True),
        Class("procname", None, Kind.STRING, Extent.TERMINATED, CTFStringEncoding.UTF8),
    ],
]


def _class_of(field: Field) -> Class:
    if field.kind in ("signed", "unsigned"):
        return Class(field.name, None, Kind.INTEGER, length=8 * (field.size or 8), is_signed=field.kind == "signed")
    if field.kind == "string":
        return Class(field.name, None, Kind.STRING, Extent.TERMINATED, CTFStringEncoding.UTF8)
    members = [_class_of(member) for member in field.members]
    kind = {"real": Kind.REAL, "struct": Kind.STRUCT}.get(field.kind, Kind.ARRAY if members else Kind.BLOB)
    return Class(field.name, None, kind, Extent.LOCATED, members=members)


class Issued:
    """An object that only the module makes."""

    __slots__ = ()

    def __new__(cls, *arguments: object) -> Any:
        raise NotImplementedError(f"{cls.__name__} cannot be instantiated")


def issue(cls: type[_Made], **attributes: object) -> _Made:
    made = object.__new__(cls)
    vars(made).update(attributes)
    return made


class FieldDeclaration(Issued):
    name: str
    type: int
    scope: int
    _class: Class

    def __repr__(self) -> str:
        return f"({CTFScope.scope_name(self.scope)}) {CTFTypeId.type_name(self.type)} {self.name}"


class IntegerFieldDeclaration(FieldDeclaration):
    @property
    def signedness(self) -> int:
        return int(self._class.is_signed)

    @property
    def base(self) -> int:
        return self._class.base

    @property
    def byte_order(self) -> int:
        return ByteOrder.BYTE_ORDER_BIG_ENDIAN if self._class.big_endian else ByteOrder.BYTE_ORDER_LITTLE_ENDIAN

    @property
    def length(self) -> int:
        return self._class.length or 64

    @property
    def encoding(self) -> int:
        # UTF-16 and UTF-32 are read as UTF-8.
        return self._class.encoding if self._class.encoding <= CTFStringEncoding.ASCII else CTFStringEncoding.UTF8


class _ListDeclaration(FieldDeclaration):
    @property
    def element_declaration(self) -> FieldDeclaration:
        whole = self._class
        byte = whole._replace(kind=Kind.INTEGER, length=8, base=whole.base or 10)
        return declare((Class(*whole.members[0]) if whole.kind == Kind.ARRAY else byte)._replace(name=""), self.scope)


class ArrayFieldDeclaration(_ListDeclaration):
    @property
    def length(self) -> int:
        return self._class.length


class SequenceFieldDeclaration(_ListDeclaration):
    pass


class EnumerationFieldDeclaration(FieldDeclaration):
    pass


class FloatFieldDeclaration(FieldDeclaration):
    pass


class StructureFieldDeclaration(FieldDeclaration):
    pass


class StringFieldDeclaration(FieldDeclaration):
    pass


class VariantFieldDeclaration(FieldDeclaration):
    pass


def _classify(field: Class) -> tuple[type[FieldDeclaration], int]:
    if field.kind == Kind.INTEGER and field.has_labels:
        return EnumerationFieldDeclaration, CTFTypeId.ENUM
    if field.kind <= Kind.BIT_ARRAY:
        return IntegerFieldDeclaration, CTFTypeId.INTEGER
    if field.kind == Kind.REAL:
        return FloatFieldDeclaration, CTFTypeId.FLOAT
    if field.kind == Kind.STRUCT:
        return StructureFieldDeclaration, CTFTypeId.STRUCT
    if field.kind >= Kind.VARIANT:
        return VariantFieldDeclaration, CTFTypeId.VARIANT
    if field.extent == Extent.TERMINATED:
        return StringFieldDeclaration, CTFTypeId.STRING
    if field.extent == Extent.FIXED:
        return ArrayFieldDeclaration, CTFTypeId.ARRAY
    return SequenceFieldDeclaration, CTFTypeId.SEQUENCE


def declare(field: Class, scope: int) -> FieldDeclaration:
    cls, type_id = _classify(field)
    return issue(cls, name=field.name, type=type_id, scope=scope, _class=field)


class EventDeclaration(Issued):
    _type: EventType

    @cached_property
    def _described(self) -> tuple[str, list[list[Class]]]:
        """Its name, and the fields of each scope, in the order in which the native module numbers them."""
        if described := self._type._trace.ctf_class(self._type._id):
            name, roots = described
            return name, [[Class(*member) for member in Class(*root).members] if root else [] for root in roots]
        fields = [_class_of(field) for field in self._type._declaration.fields]
        common_count = self._type._declaration.common_count
        return self._type.name, [*_STAND_INS, fields[:common_count], fields[common_count:]]

    @property
    def name(self) -> str:
        return self._described[0]

    @property
    def fields(self) -> Iterator[FieldDeclaration]:
        for scope in SCOPES:
            yield from self.fields_scope(scope)

    def fields_scope(self, scope: int) -> Iterator[FieldDeclaration]:
        for field in self._described[1][scope] if scope in SCOPES else []:
            yield declare(field, scope)
