"""CTFWriter's fields. Each has `_value` in the form that the C writer takes, or lacks it until it is set."""

from __future__ import annotations

import operator
from typing import Any

from ._writer_types import (
    ArrayFieldDeclaration,
    EnumerationFieldDeclaration,
    FieldDeclaration,
    FloatFieldDeclaration,
    IntegerFieldDeclaration,
    SequenceFieldDeclaration,
    StringFieldDeclaration,
    StructureFieldDeclaration,
    VariantFieldDeclaration,
    write_only,
)

_new = object.__new__


class Field:
    __slots__ = ("_type", "_value", "_parts")
    _type: Any
    _value: Any
    _parts: Any

    def __init__(self, field_type: FieldDeclaration) -> None:
        if not isinstance(field_type, FieldDeclaration):
            raise TypeError("Invalid field_type argument.")
        if type(self) is not Field and not isinstance(self, field_type._field_class):
            raise ValueError(f"A {type(self).__name__} cannot have a {type(field_type).__name__}.")
        field_type._freeze()
        self._type, self._parts = field_type, None


def make_field(declaration: FieldDeclaration) -> Any:
    """For a frozen declaration, with no checks."""
    field = _new(declaration._field_class)
    field._type, field._parts = declaration, None
    return field


def create_field(self: object, field_type: FieldDeclaration) -> Any:
    """Babeltrace made this static by mistake, so its first argument is unused."""
    if not isinstance(field_type, FieldDeclaration):
        raise TypeError("Invalid field_type. Type must be a FieldDeclaration-derived class.")
    return field_type._field_class(field_type)


class IntegerField(Field):
    __slots__ = ()

    def _set(self, value: int) -> None:
        if type(value) is not int:
            value = operator.index(value)
        declaration = self._type
        if not declaration._lowest <= value <= declaration._highest:
            is_c_integer = -(1 << 63) <= value < 1 << 63 if declaration._signed else 0 <= value < 1 << 64
            raise (ValueError if is_c_integer else OverflowError)(f"Could not set integer field value to {value}.")
        self._value = value

    value = write_only(_set)


class FloatFieldingPoint(Field):
    __slots__ = ()

    def _set(self, value: float) -> None:
        self._value = float(value)

    value = write_only(_set)


class StringField(Field):
    __slots__ = ()

    def _set(self, value: object) -> None:
        text = str(value)
        self._value = text.partition("\0")[0] if "\0" in text else text

    value = write_only(_set)


class _Compound(Field):
    """Makes its parts when they are first asked for."""

    __slots__ = ()

    def _part(self, key: object, declaration: FieldDeclaration) -> Any:
        if self._parts is None:
            self._parts = {}
        if key not in self._parts:
            self._parts[key] = make_field(declaration)
        return self._parts[key]


class EnumerationField(_Compound):
    __slots__ = ()

    @property
    def container(self) -> IntegerField:
        field: IntegerField = self._part(None, self._type._container)
        return field

    @property
    def _value(self) -> Any:
        return self.container._value


class StructureField(_Compound):
    __slots__ = ()

    def field(self, field_name: str) -> Any:
        name = str(field_name)
        if name not in self._type._members:
            raise ValueError(f"The structure has no field {name!r}.")
        return self._part(name, self._type._members[name])

    @property
    def _value(self) -> Any:
        return [self._part(name, member)._value for name, member in self._type._members.items()]


class VariantField(Field):
    __slots__ = ("_option",)
    _option: str

    def field(self, tag: EnumerationField) -> Any:
        number = getattr(tag, "_value", None) if isinstance(tag, EnumerationField) else None
        for name, (low, high) in tag._type._labels.items() if number is not None else ():
            if low <= number <= high and name in self._type._members:
                if self._parts is None or name != self._option:
                    self._option, self._parts = name, make_field(self._type._members[name])
                return self._parts
        raise ValueError("Invalid tag provided.")

    @property
    def _value(self) -> Any:
        return self._parts._value


class ArrayField(_Compound):
    __slots__ = ()

    def field(self, index: int) -> Any:
        if not 0 <= operator.index(index) < self._type._length:
            raise IndexError("Invalid index provided.")
        return self._part(index, self._type._element)

    @property
    def _value(self) -> Any:
        return [self._part(index, self._type._element)._value for index in range(self._type._length)]


class SequenceField(_Compound):
    __slots__ = ("_length",)
    _length: int

    def _set_length(self, length_field: IntegerField) -> None:
        if not isinstance(length_field, IntegerField):
            raise TypeError("Invalid length field.")
        if length_field._type._signed or not hasattr(length_field, "_value"):
            raise ValueError("Could not set sequence length: it needs an unsigned field that has a value.")
        self._length, self._parts = length_field._value, None

    length = write_only(_set_length)

    def field(self, index: int) -> Any:
        if not 0 <= operator.index(index) < getattr(self, "_length", 0):
            raise ValueError("Could not get sequence element at index.")
        return self._part(index, self._type._element)

    @property
    def _value(self) -> Any:
        return [self._part(index, self._type._element)._value for index in range(self._length)]


IntegerFieldDeclaration._field_class = IntegerField
EnumerationFieldDeclaration._field_class = EnumerationField
FloatFieldDeclaration._field_class = FloatFieldingPoint
StringFieldDeclaration._field_class = StringField
StructureFieldDeclaration._field_class = StructureField
VariantFieldDeclaration._field_class = VariantField
ArrayFieldDeclaration._field_class = ArrayField
SequenceFieldDeclaration._field_class = SequenceField
