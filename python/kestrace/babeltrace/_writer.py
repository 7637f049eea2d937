"""Babeltrace 1.5's CTFWriter. Time is checked for each stream, not for each clock, so streams may take turns."""

from __future__ import annotations

import contextlib
import operator
import os
import uuid
import weakref
from typing import Any

from .._native import Stream as NativeStream
from .._native import Writer as NativeWriter
from . import _writer_fields, _writer_types
from ._writer_fields import Field
from ._writer_types import ORDERS, FieldDeclaration, StructureFieldDeclaration, is_name, setting, unsigned, write_only
from .constants import ByteOrder

_IDENTIFIER = "[A-Za-z_][A-Za-z0-9_]*"
_NS_PER_SECOND = 1_000_000_000
_new = object.__new__


class Clock:
    _frozen = False
    _description: str | None = None
    _frequency, _precision, _offset_seconds, _offset, _absolute, _time = _NS_PER_SECOND, 1, 0, 0, False, 0
    description = setting("description", str)
    frequency = setting("frequency", unsigned, range(1, 1 << 64))
    precision = setting("precision", unsigned)
    offset_seconds = setting("offset_seconds", unsigned)
    offset = setting("offset", unsigned)
    absolute = setting("absolute", bool)

    def __init__(self, name: str) -> None:
        if not is_name(name, _IDENTIFIER):
            raise ValueError("Invalid clock name.")
        self._name = name

    def _set_time(self, time: int) -> None:
        self._time = time if type(time) is int and 0 <= time < 1 << 64 else unsigned(time)

    time = write_only(_set_time)

    def _declare(self, native: NativeWriter) -> int:
        return native.add_clock(
            self._name,
            self._description,
            self._frequency,
            self._precision,
            self._offset_seconds,
            self._offset,
            self._absolute,
        )


class EventClass:
    def __init__(self, name: str) -> None:
        if not is_name(name):
            raise ValueError("Event class creation failed.")
        self._name, self._payload = name, StructureFieldDeclaration()
        self._members = self._payload._members
        self._has_stream_class = False
        self._native: Any = None

    def add_field(self, field_type: FieldDeclaration, field_name: str) -> None:
        self._payload.add_field(field_type, field_name)


class Event:
    __slots__ = ("_class", "_fields", "_is_appended", "__dict__")

    def __init__(self, event_class: EventClass) -> None:
        if not isinstance(event_class, EventClass):
            raise TypeError("Invalid event_class argument.")
        if not event_class._has_stream_class:
            raise ValueError("Event creation failed: add its class to a stream class first.")
        self._class = event_class
        self._fields: dict[str, Field] = {}
        self._is_appended = False

    def payload(self, field_name: str) -> Any:
        fields = self._fields
        if field_name in fields:
            return fields[field_name]
        declaration = self._class._members.get(field_name)
        if declaration is None:
            raise ValueError(f"Could not get event payload: there is no field {field_name!r}.")
        # As make_field() does: the call would be a tenth of a script's time.
        field = fields[field_name] = _new(declaration._field_class)
        field._type, field._parts = declaration, None
        return field

    def set_payload(self, field_name: str, value_field: Field) -> None:
        if not isinstance(value_field, Field):
            raise TypeError("Invalid value type.")
        declaration = self._class._members.get(field_name)
        if declaration is None or (
            declaration is not value_field._type and declaration._freeze() != value_field._type._freeze()
        ):
            raise ValueError(f"Could not set event field payload: there is no field {field_name!r} of that type.")
        self._fields[field_name] = value_field


class StreamClass:
    def __init__(self, name: str) -> None:
        if not is_name(name):
            raise ValueError("Stream class creation failed.")
        self._name = name
        self._clock: Clock | None = None
        self._event_classes: dict[str, EventClass] = {}
        self._trace: _Trace | None = None
        self._number = self._stream_count = 0

    def _set_clock(self, clock: Clock) -> None:
        if not isinstance(clock, Clock):
            raise TypeError("Invalid clock type.")
        if self._trace:
            raise ValueError("Could not set stream class clock: it has a stream already.")
        self._clock = clock

    clock = write_only(_set_clock)

    def add_event_class(self, event_class: EventClass) -> None:
        if not isinstance(event_class, EventClass):
            raise TypeError("Invalid event_class type.")
        if event_class._has_stream_class or event_class._name in self._event_classes:
            raise ValueError(
                f"Could not add event class {event_class._name!r}: it, or one of its name, is added already."
            )
        event_class._payload._freeze()
        if self._trace:
            self._trace.declare_event_class(self._number, event_class)
        event_class._has_stream_class = True
        self._event_classes[event_class._name] = event_class


class Stream:
    def __init__(self, stream_class: StreamClass, *, _native: NativeStream | None = None) -> None:
        if not isinstance(stream_class, StreamClass):
            raise TypeError("Invalid stream_class type.")
        if not _native:
            raise ValueError("Stream creation failed: use Writer.create_stream().")
        self._native, self._clock = _native, stream_class._clock or Clock("default")
        self._time = self._discarded = 0

    def append_event(self, event: Event) -> None:
        event_class, fields, clock = event._class, event._fields, self._clock
        if event._is_appended:
            raise ValueError("Could not append event to stream: it is appended already.")
        try:
            values = [(fields.get(name) or event.payload(name))._value for name in event_class._members]
        except AttributeError:
            raise ValueError(f"Could not append event {event_class._name!r} to stream: a field is not set.") from None
        time = clock._time if clock._frequency == _NS_PER_SECOND else clock._time * clock._frequency // _NS_PER_SECOND
        if self._discarded and time >= self._time:
            self._place_discarded(time)
        try:
            self._native.append(event_class._native, time, values)
        except (TypeError, OverflowError) as error:
            raise ValueError(f"Could not append event to stream: {error}") from None
        self._time, event._is_appended = time, True

    def append_discarded_events(self, event_count: int) -> None:
        # The clock may be at another stream's time, so the loss takes that of this one's next event.
        self._discarded += unsigned(event_count)

    def _place_discarded(self, time: int) -> None:
        self._native.discard(time, self._discarded)
        self._time, self._discarded = time, 0

    def flush(self) -> None:
        self._place_discarded(self._time)
        self._native.flush()


class _Trace:
    """What a Writer has been told. Its streams may go on using this after it is gone."""

    def __init__(self, path: bytes) -> None:
        self.path, self.uuid, self.order = path, uuid.uuid4().bytes, ORDERS[ByteOrder.BYTE_ORDER_NATIVE]
        self.environment: dict[str, str] = {}
        self.clocks: list[Clock] = []
        self.clock_numbers: dict[Clock, int] = {}
        self.streams: list[NativeStream] = []
        self.native: NativeWriter | None = None  # from the first stream on, as settings may change until then
        self.has_writer = True

    def make_native(self) -> NativeWriter:
        return NativeWriter(self.path, 1, self.order, self.uuid, True, True)

    def clock_number(self, native: NativeWriter, clock: Clock) -> int:
        if clock not in self.clock_numbers:
            self.clock_numbers[clock] = clock._declare(native)
            clock._frozen = True
        return self.clock_numbers[clock]

    def described(self) -> NativeWriter:
        native = self.native or self.make_native()
        for name, text in self.environment.items():
            native.set_text(name, text)
        for clock in self.clocks:
            if self.native:
                self.clock_number(native, clock)
            else:
                clock._declare(native)
        return native

    def declare_event_class(self, stream_type: int, event_class: EventClass) -> None:
        assert self.native
        event_class._native = self.native.add_event_type(
            stream_type, event_class._name, event_class._payload._freeze().members, -1
        )
        if not self.has_writer:
            self.native.flush()

    def open_stream(self, stream_class: StreamClass) -> NativeStream:
        native = self.native = self.native or self.make_native()
        if not stream_class._trace:
            if not stream_class._clock and not self.clocks:
                self.clocks.append(Clock("default"))
            clock = self.clock_number(native, stream_class._clock or self.clocks[0])
            stream_class._number = native.add_stream_type(clock, (), ())
            for event_class in stream_class._event_classes.values():
                self.declare_event_class(stream_class._number, event_class)
            stream_class._trace = self
        name = f"{stream_class._name}_{stream_class._stream_count}"
        self.streams.append(native.open_stream(stream_class._number, name, -1, -1, 0, 0))
        stream_class._stream_count += 1
        return self.streams[-1]

    def lose_writer(self) -> None:
        self.has_writer = False
        # A script may well have removed the folder by now.
        with contextlib.suppress(FileNotFoundError):
            if os.path.isdir(self.path):
                self.described().flush()
                for stream in self.streams:
                    stream.flush()


class Writer:
    def __init__(self, path: str) -> None:
        self._trace = _Trace(os.path.abspath(os.fsencode(path)))
        try:
            self.flush_metadata()
        except OSError as error:
            raise ValueError(f"Writer creation failed: {error.strerror}") from None
        weakref.finalize(self, self._trace.lose_writer)

    def create_stream(self, stream_class: StreamClass) -> Stream:
        if not isinstance(stream_class, StreamClass):
            raise TypeError("Invalid stream_class type.")
        if stream_class._trace not in (None, self._trace):
            raise ValueError("Stream creation failed: its class belongs to another writer.")
        return Stream(stream_class, _native=self._trace.open_stream(stream_class))

    def add_environment_field(self, name: str, value: object) -> None:
        if not is_name(str(name), _IDENTIFIER):
            raise ValueError("Could not add environment field to trace.")
        self._trace.environment[str(name)] = str(value).partition("\0")[0]

    def add_clock(self, clock: Clock) -> None:
        if any(other._name == clock._name for other in self._trace.clocks):
            raise ValueError("Could not add clock to Writer.")
        self._trace.clocks.append(clock)

    @property
    def metadata(self) -> str:
        return self._trace.described().tsdl()

    def flush_metadata(self) -> None:
        self._trace.described().flush()

    def _set_byte_order(self, byte_order: int) -> None:
        if self._trace.native or operator.index(byte_order) not in ORDERS:
            raise ValueError("Could not set trace's byte order.")
        self._trace.order = ORDERS[byte_order]

    byte_order = write_only(_set_byte_order)


class CTFWriter:
    Clock = Clock
    FieldDeclaration = FieldDeclaration
    IntegerFieldDeclaration = _writer_types.IntegerFieldDeclaration
    EnumerationFieldDeclaration = _writer_types.EnumerationFieldDeclaration
    FloatFieldDeclaration = _writer_types.FloatFieldDeclaration
    StructureFieldDeclaration = StructureFieldDeclaration
    VariantFieldDeclaration = _writer_types.VariantFieldDeclaration
    ArrayFieldDeclaration = _writer_types.ArrayFieldDeclaration
    SequenceFieldDeclaration = _writer_types.SequenceFieldDeclaration
    StringFieldDeclaration = _writer_types.StringFieldDeclaration
    create_field = staticmethod(_writer_fields.create_field)
    Field = Field
    IntegerField = _writer_fields.IntegerField
    EnumerationField = _writer_fields.EnumerationField
    FloatFieldingPoint = _writer_fields.FloatFieldingPoint
    StructureField = _writer_fields.StructureField
    VariantField = _writer_fields.VariantField
    ArrayField = _writer_fields.ArrayField
    SequenceField = _writer_fields.SequenceField
    StringField = _writer_fields.StringField
    EventClass = EventClass
    Event = Event
    StreamClass = StreamClass
    Stream = Stream
    Writer = Writer
