"""The Python API of Babeltrace 1.5, on the engine of Kestrace. The manual is docs/python-babeltrace.md."""

from ._declarations import (
    ArrayFieldDeclaration,
    EnumerationFieldDeclaration,
    EventDeclaration,
    FieldDeclaration,
    FloatFieldDeclaration,
    IntegerFieldDeclaration,
    SequenceFieldDeclaration,
    StringFieldDeclaration,
    StructureFieldDeclaration,
    VariantFieldDeclaration,
)
from ._reader import Event, FieldError, TraceCollection, TraceHandle, field_error
from ._writer import CTFWriter
from .constants import (
    SEEK_BEGIN,
    SEEK_CUR,
    SEEK_LAST,
    SEEK_RESTORE,
    SEEK_TIME,
    ByteOrder,
    ClockType,
    CTFScope,
    CTFStringEncoding,
    CTFTypeId,
)

# That of the API, which programs test.
__version__ = "1.5.11"

__all__ = [
    "SEEK_BEGIN",
    "SEEK_CUR",
    "SEEK_LAST",
    "SEEK_RESTORE",
    "SEEK_TIME",
    "ArrayFieldDeclaration",
    "ByteOrder",
    "CTFScope",
    "CTFStringEncoding",
    "CTFTypeId",
    "CTFWriter",
    "ClockType",
    "EnumerationFieldDeclaration",
    "Event",
    "EventDeclaration",
    "FieldDeclaration",
    "FieldError",
    "FloatFieldDeclaration",
    "IntegerFieldDeclaration",
    "SequenceFieldDeclaration",
    "StringFieldDeclaration",
    "StructureFieldDeclaration",
    "TraceCollection",
    "TraceHandle",
    "VariantFieldDeclaration",
    "field_error",
]
