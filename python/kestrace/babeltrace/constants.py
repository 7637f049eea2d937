"""The numbers of Babeltrace 1.5's API."""

SEEK_TIME, SEEK_RESTORE, SEEK_CUR, SEEK_BEGIN, SEEK_LAST = range(5)


def _name_of(owner: type, number: int, otherwise: str) -> str:
    return next((name for name, value in vars(owner).items() if name.isupper() and value == number), otherwise)


class ClockType:
    CLOCK_CYCLES, CLOCK_REAL = range(2)


class CTFStringEncoding:
    NONE, UTF8, ASCII, UNKNOWN = range(4)


class ByteOrder:
    BYTE_ORDER_NATIVE = 0
    BYTE_ORDER_LITTLE_ENDIAN = 1
    BYTE_ORDER_BIG_ENDIAN = 2
    BYTE_ORDER_NETWORK = 3
    BYTE_ORDER_UNKNOWN = 4


class CTFTypeId:
    UNKNOWN, INTEGER, FLOAT, ENUM, STRING, STRUCT, UNTAGGED_VARIANT, VARIANT, ARRAY, SEQUENCE, NR_CTF_TYPES = range(11)

    @staticmethod
    def type_name(id: int) -> str:
        return _name_of(CTFTypeId, id, "UNKNOWN_TYPE")


class CTFScope:
    TRACE_PACKET_HEADER = 0
    STREAM_PACKET_CONTEXT = 1
    STREAM_EVENT_HEADER = 2
    STREAM_EVENT_CONTEXT = 3
    EVENT_CONTEXT = 4
    EVENT_FIELDS = 5

    @staticmethod
    def scope_name(scope: int) -> str:
        return _name_of(CTFScope, scope, "UNKNOWN_SCOPE")
