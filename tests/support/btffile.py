"""Writes BTF in either byte order, for the tests."""

import struct

INT, POINTER, ARRAY, STRUCT, UNION, ENUM = range(1, 7)
TYPEDEF, CONST, FUNCTION, PROTOTYPE, ENUM64 = 8, 10, 12, 13, 19


class Btf:
    """Each method adds a type and returns its number. With a `base`, it is a module's."""

    def __init__(self, order="<", base=None):
        self.order, self.types, self.strings = order, [], b"" if base else b"\0"
        self.first_id = len(base.types) + 1 if base else 1
        self.first_string = len(base.strings) if base else 0

    def name(self, text):
        if not text:
            return 0
        self.strings += text.encode() + b"\0"
        return self.first_string + len(self.strings) - len(text) - 1

    def add(self, kind, name, size_or_type, items=(), count=None, flag=False):
        info = flag << 31 | kind << 24 | (len(items) if count is None else count)
        words = [self.name(name), info, size_or_type, *(word % 2**32 for item in items for word in item)]
        self.types.append(struct.pack(f"{self.order}{len(words)}I", *words))
        return self.first_id + len(self.types) - 1

    def integer(self, size, signed=False):
        return self.add(INT, f"{'us'[signed]}{8 * size}", size, [(signed << 24 | 8 * size,)], count=0)

    def pointer(self, target=0):
        return self.add(POINTER, "", target)

    def array(self, item, count):
        return self.add(ARRAY, "", 0, [(item, item, count)], count=0)

    def typedef(self, name, target):
        return self.add(TYPEDEF, name, self.add(CONST, "", target))

    def enum(self, name, values, size=4):
        signed = min(values.values()) < 0
        items = [(self.name(key), value, value >> 32)[: 2 + (size == 8)] for key, value in values.items()]
        return self.add(ENUM64 if size == 8 else ENUM, name, size, items, flag=signed)

    def structure(self, name, size, members=(), kind=STRUCT):
        """A member is (name, type, offset in bits), and for a bit-field also its width."""
        items = [(self.name(member), of, bit | sum(bits) << 24) for member, of, bit, *bits in members]
        return self.add(kind, name, size, items, flag=True)

    def function(self, name, parameters):
        prototype = self.add(PROTOTYPE, "", 0, [(self.name(key), of) for key, of in parameters.items()])
        return self.add(FUNCTION, name, prototype)

    def __bytes__(self):
        types = b"".join(self.types)
        sizes = (24, 0, len(types), len(types), len(self.strings))
        return struct.pack(f"{self.order}HBB5I", 0xEB9F, 1, 0, *sizes) + types + self.strings
