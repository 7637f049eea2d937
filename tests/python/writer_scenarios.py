"""Uses of CTFWriter that run on either module. As a program, it runs them on Debian's:  writer_scenarios.py FOLDER"""

import json
import random
import sys

SEEDS = range(8)


class Maker:
    """Makes random declarations, each with a function that fills a field of it."""

    def __init__(self, W, seed):
        self.W, self.random, self.names = W, random.Random(seed), iter(range(10**6))

    def integer(self):
        # Babeltrace's reader aborts on aligned integers of 24, 40, 48 and 56 bits.
        size, signed = self.random.choice([2, 7, 8, 13, 16, 32, 33, 63, 64]), self.random.random() < 0.5
        made = self.W.IntegerFieldDeclaration(size)
        made.signed, made.base = signed, self.random.choice([2, 8, 10, 16])
        made.alignment = self.random.choice([1, 1, 4, 8, 64])
        # Its writer gets the range of the largest wrong.
        size = min(size, 62)
        low, high = (-(1 << size - 1), (1 << size - 1) - 1) if signed else (0, (1 << size) - 1)
        return made, lambda field: setattr(
            field, "value", self.random.choice([low, high, self.random.randint(low, high)])
        )

    def real(self):
        made = self.W.FloatFieldDeclaration()
        made.alignment = 8
        if self.random.random() < 0.5:
            made.exponent_digits, made.mantissa_digits = made.DBL_EXP_DIG, made.DBL_MANT_DIG
        return made, lambda field: setattr(field, "value", self.random.randint(-999, 999) / 8)

    def string(self):
        # Its writer fails on anything but ASCII.
        return self.W.StringFieldDeclaration(), lambda field: setattr(
            field, "value", self.random.choice(["a b", "", 7])
        )

    def array(self, depth):
        (element, fill), length = self.any(depth), self.random.randint(1, 3)
        return self.W.ArrayFieldDeclaration(element, length), lambda field: [
            fill(field.field(i)) for i in range(length)
        ]

    def structure(self, depth):
        made = self.W.StructureFieldDeclaration()
        fill = self.members(made, depth)
        return made, lambda field: fill(field.field)

    def any(self, depth):
        makers = [self.integer, self.integer, self.real, self.string]
        return self.random.choice(makers + [lambda: self.structure(depth - 1)] * (depth > 0))()

    def name(self):
        return f"{self.random.choice(['', '_'])}f{next(self.names)}"

    def add_plain(self, parent, depth):
        name, (made, fill) = self.name(), self.random.choice([self.any, self.any, self.array])(depth)
        parent.add_field(made, name)
        return lambda get: fill(get(name))

    def add_sequence(self, parent, depth):
        count, name, (element, fill) = self.name(), self.name(), self.any(depth)
        parent.add_field(self.W.IntegerFieldDeclaration(5), count)
        parent.add_field(self.W.SequenceFieldDeclaration(element, count), name)

        def fill_both(get):
            # Its reader does not align an empty sequence.
            get(count).value = length = self.random.randint(1, 3)
            get(name).length = get(count)
            for index in range(length):
                fill(get(name).field(index))

        return fill_both

    def add_variant(self, parent, depth):
        tag, name, options = self.name(), self.name(), [self.any(depth) for _ in range(3)]
        kinds = self.W.EnumerationFieldDeclaration(self.W.IntegerFieldDeclaration(10))
        made = self.W.VariantFieldDeclaration(kinds, tag)
        for index, (option, _) in enumerate(options):
            kinds.add_mapping(f"O{index}", 10 * index, 10 * index + 9)
            made.add_field(option, f"O{index}")
        parent.add_field(kinds, tag)
        parent.add_field(made, name)

        def fill_both(get):
            get(tag).container.value = number = self.random.randrange(30)
            options[number // 10][1](get(name).field(get(tag)))

        return fill_both

    def members(self, parent, depth):
        adders = [self.add_plain, self.add_plain, self.add_sequence, self.add_variant]
        fills = [self.random.choice(adders)(parent, depth) for _ in range(self.random.randint(1, 4))]
        return lambda get: [fill(get) for fill in fills]


def write_random(W, folder, seed):
    maker, writer, clock, stream_class = Maker(W, seed), W.Writer(folder), W.Clock("c"), W.StreamClass("s")
    clock.offset_seconds, clock.offset, clock.description = 1000 * seed, 17, "a clock"
    writer.add_clock(clock)
    writer.add_environment_field("hostname", f"host{seed}")
    stream_class.clock = clock
    streams, classes = [writer.create_stream(stream_class) for _ in range(2)], []
    for number in range(40):
        if number % 10 == 0:
            event_class = W.EventClass(f"test:e{number}")
            classes.append((event_class, maker.members(event_class, 2)))
            stream_class.add_event_class(event_class)
        event_class, fill = maker.random.choice(classes)
        event = W.Event(event_class)
        fill(event.payload)
        clock.time = 1000 * number
        maker.random.choice(streams).append_event(event)
    for stream in streams:
        stream.flush()
    writer.flush_metadata()


MISUSES = """
W.Clock("")|W.Clock("int")|W.EventClass("")|W.StreamClass("event")|I(0)|I(65)|W.ArrayFieldDeclaration(I(8), 0)
I(8).alignment = 3|I(8).base = 3|I(8).encoding = 3|I(8).byte_order = 4|I(8).signed|clock.time|event.payload("n").value
W.StringFieldDeclaration().alignment = 16|W.StringFieldDeclaration().encoding = 0
W.FloatFieldDeclaration().exponent_digits = 5|W.FloatFieldDeclaration().mantissa_digits = 11
kinds.add_mapping("B", 3, 5)|kinds.add_mapping("A", 9, 9)|kinds.add_mapping("C", 9, 8)|kinds.add_mapping("D E", 9, 9)
W.EnumerationFieldDeclaration(W.StringFieldDeclaration())|W.VariantFieldDeclaration(I(8), "t")
W.VariantFieldDeclaration(kinds, "t").add_field(I(8), "Z")|W.EventClass("e").add_field(I(8), "struct")
byte.signed = True|clock.frequency = 5|stream_class.clock = clock|writer.byte_order = 2|writer.add_clock(clock)
event_class.add_field(I(8), "late")|stream_class.add_event_class(event_class)|stream_class.add_event_class(W.EventClass("e"))
W.Event(W.EventClass("loose"))|W.Event(clock)|writer.create_stream(clock)|writer.add_environment_field("a b", 1)
clock.time = 1.5|clock.time = -1|W.Clock("c").offset = -1|stream.append_discarded_events(-1)
event.payload("n").value = 256|event.payload("n").value = -1|event.payload("n").value = 1.5|event.payload("n").value = True
event.payload("none")|event.payload("a").field(2)|event.set_payload("n", 5)|event.set_payload("n", W.IntegerField(I(9)))
stream.append_event(event)|event.set_payload("n", W.create_field(None, byte))|W.Field(5)
event.payload("n").value = event.payload("a").field(0).value = event.payload("a").field(1).value = 1
stream.append_event(event)|stream.append_event(event)|assert "env {" not in writer.metadata and "} n;" in writer.metadata
"""


def misuse(W, folder):
    """What each statement raises, in turn."""
    writer, clock, stream_class, event_class = W.Writer(folder), W.Clock("c"), W.StreamClass("s"), W.EventClass("e")
    byte, kinds = W.IntegerFieldDeclaration(8), W.EnumerationFieldDeclaration(W.IntegerFieldDeclaration(8))
    kinds.add_mapping("A", 0, 3)
    writer.add_clock(clock)
    stream_class.clock = clock
    event_class.add_field(byte, "n")
    event_class.add_field(W.ArrayFieldDeclaration(byte, 2), "a")
    stream_class.add_event_class(event_class)
    names = {
        **locals(),
        "I": W.IntegerFieldDeclaration,
        "stream": writer.create_stream(stream_class),
        "event": W.Event(event_class),
    }
    outcomes = []
    for statement in MISUSES.strip().replace("\n", "|").split("|"):
        try:
            exec(statement, names)
            outcomes.append([statement, None])
        except Exception as error:
            outcomes.append([statement, "ValueError" if isinstance(error, ValueError) else type(error).__name__])
    return outcomes


def members(W):
    classes = {name: one for name, one in vars(W).items() if not name.startswith("_")}
    return {name: sorted(key for key in dir(getattr(W, name)) if not key.startswith("_")) for name in classes}


if __name__ == "__main__":
    from babeltrace import CTFWriter

    for one in SEEDS:
        write_random(CTFWriter, f"{sys.argv[1]}/{one}", one)
    print(json.dumps({"misuse": misuse(CTFWriter, f"{sys.argv[1]}/misuse"), "members": members(CTFWriter)}))
