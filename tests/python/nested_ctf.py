"""A small, seeded CTF trace with every kind of field in every scope."""

import random
import struct

METADATA = """/* CTF 1.8 */
typealias integer { size = 8; align = 8; signed = false; } := u8;
typealias integer { size = 16; align = 8; signed = true; byte_order = be; base = 16; } := s16be;
typealias integer { size = 32; align = 8; signed = false; } := u32;
typealias integer { size = 64; align = 8; signed = false; } := u64;
typealias integer { size = 8; align = 8; signed = true; encoding = UTF8; } := letter;
typealias floating_point { exp_dig = 11; mant_dig = 53; align = 8; } := real;
typealias floating_point { exp_dig = 8; mant_dig = 24; align = 8; } := short_real;
trace { major = 1; minor = 8; byte_order = le; packet.header := struct { u32 magic; u32 stream_id; }; };
clock { name = c; freq = 1000000; offset_s = %d; };
typealias integer { size = 64; align = 8; signed = false; map = clock.c.value; } := time;
stream {
    id = 0;
    packet.context := struct { time timestamp_begin; time timestamp_end; u64 content_size; u64 packet_size; u32 cpu_id; };
    event.header := struct { u32 id; time timestamp; };
    event.context := struct { u32 _depth; u8 _shadowed; };
};
event {
    name = "app:nested"; id = 0; stream_id = 0;
    context := struct { u8 _own; };
    fields := struct {
        s16be _shadowed; real _ratio; short_real _half;
        enum : u8 { number, text, both = 2 ... 9 } _which;
        variant <_which> { u64 number; string text; struct { u8 a; u8 b; } both; } _choice;
        u8 __points_length; struct { s16be _x; string _label; } _points[__points_length];
        u8 _grid[2][2]; letter _fixed[6]; u8 _size; letter _sized[_size];
        integer { size = 3; align = 1; signed = true; } _low; integer { size = 5; align = 1; signed = false; } _high;
    };
};
event { name = "plain"; id = 1; stream_id = 0; fields := struct { u32 n; }; };
event { name = "unused"; id = 2; stream_id = 0; fields := struct { string s; }; };
"""


def nested_payload(rng):
    which, points, sized = rng.randrange(4), rng.randrange(3), rng.choice([b"", b"abc", "é".encode()])
    return b"".join(
        [
            struct.pack(">Bh", 5, rng.randrange(-300, 300)),
            struct.pack("<dfB", rng.random(), rng.randrange(8) / 2, which),
            [struct.pack("<Q", rng.getrandbits(64)), b"word\0", b"\1\2", b"\3\4"][which],
            bytes([points]) + b"".join(struct.pack(">h", -n) + b"p%d\0" % n for n in range(points)),
            rng.randbytes(4) + rng.choice([b"ab\0\0\0\0", b"abcde\0"]) + bytes([len(sized)]) + sized + rng.randbytes(1),
        ]
    )


def write(folder, seed, offset=1000):
    """CPU 1 starts later and ends sooner than CPU 0. No two events have the same time."""
    rng = random.Random(seed)
    folder.mkdir(parents=True)
    (folder / "metadata").write_text(METADATA % offset)
    for cpu, times in enumerate([range(10 + seed, 900, 10), range(305 + seed, 600, 10)]):
        packets = b""
        for start in range(0, len(times), 20):
            part, body = times[start : start + 20], b""
            for time in part:
                id = rng.randrange(2)
                body += struct.pack("<IQIB", id, time, rng.randrange(9), 77) + (
                    rng.randbytes(4) if id else nested_payload(rng)
                )
            bits = 8 * (44 + len(body))
            packets += struct.pack("<IIQQQQI", 0xC1FC1FC1, 0, part[0] - 1, part[-1] + 1, bits, bits, cpu) + body
        (folder / f"stream_{cpu}").write_bytes(packets)
    return folder
