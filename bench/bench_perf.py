"""perf.data against the newest perf, and Perfetto traces against a trace.dat of the same events."""

import json
import struct
from collections.abc import Iterator
from pathlib import Path

import zstandard
from harness import KESTRACE, ROOT, Bench, newest, output

SAMPLES, PERFETTO_EVENTS = 10407, 11686
SAMPLE, FINISHED_ROUND = 9, 68
# After the header, the identifier, the instruction's address and the pids.
TIME_WORD = 4
# A time's varint gets three more bytes, which each repeat replaces.
MARK = b"\xa5\xb3\x5c"


def unpacked(name: str) -> bytes:
    return zstandard.ZstdDecompressor().decompress((ROOT / "bench/data" / name).read_bytes())


def stretched_perf(bench: Bench, repeats: int) -> Path:
    """`perf sched record` of hackbench on four CPUs, with its samples repeated later and later."""
    path, whole = bench.folder / f"sched-{repeats}.data", unpacked("sched.perf.zst")
    if path.exists():
        return path
    start, size = struct.unpack_from("<QQ", whole, 40)
    samples, places, at = bytearray(), [], start
    while at < start + size:
        kind, _, length = struct.unpack_from("<IHH", whole, at)
        places += [len(samples) // 8 + TIME_WORD] * (kind == SAMPLE)
        samples += whole[at : at + length] if kind in (SAMPLE, FINISHED_ROUND) else b""
        at += length
    words, added = memoryview(samples).cast("Q"), (repeats - 1) * len(samples)
    period = max(words[one] for one in places) - min(words[one] for one in places) + 10**6
    with path.open("wb") as file:
        file.write(whole[:48] + struct.pack("<Q", size + added) + whole[56:at])
        for _ in range(repeats - 1):
            for place in places:
                words[place] += period
            file.write(samples)
        features = int.from_bytes(whole[72:104], "little").bit_count()
        for offset, length in struct.iter_unpack("<QQ", whole[at : at + 16 * features]):
            file.write(struct.pack("<QQ", offset + added, length))
        file.write(whole[at + 16 * features :])
    return path


def varint(value: int, least: int = 1) -> bytes:
    count = max(least, -(-value.bit_length() // 7))
    return bytes(value >> 7 * n & 0x7F | 0x80 * (n < count - 1) for n in range(count))


def take_varint(data: bytes, at: int) -> tuple[int, int]:
    end = next(n for n in range(at, len(data)) if data[n] < 0x80) + 1
    return sum((byte & 0x7F) << 7 * n for n, byte in enumerate(data[at:end])), end


def fields(data: bytes) -> Iterator[tuple[int, int | bytes]]:
    at = 0
    while at < len(data):
        key, at = take_varint(data, at)
        value, at = take_varint(data, at)
        yield key >> 3, data[at : at + value] if key & 7 else value
        at += value if key & 7 else 0


def marked(message: bytes, path: tuple[int, ...] = ()) -> bytes:
    """A trace's bundles, with each time cut to 35 bits and then given the mark."""
    parts = []
    for number, value in fields(message):
        here = (*path, number)
        if isinstance(value, int):
            is_time = here == (1, 1, 2, 1) or (here == (1, 1, 10) and value)
            parts += [varint(number << 3), varint(value % 2**35, 6)[:5] + MARK if is_time else varint(value)]
            continue
        body = marked(value, here) if here in ((1,), (1, 1), (1, 1, 2), (1, 1, 4)) else value
        if here in ((1, 1, 4, 1), (1, 1, 4, 7)):
            first, end = take_varint(body, 0)
            body = varint(first % 2**35, 6)[:5] + MARK + body[end:]
        if path or any(inner == 1 for inner, _ in fields(value)):
            parts += [varint(number << 3 | 2), varint(len(body)), body]
    return b"".join(parts)


def stretched_perfetto(bench: Bench, repeats: int) -> Path:
    """Perfetto's recording of scheduling, interrupts and timers, in its default compact form, repeated every 34 s."""
    path, whole = bench.folder / f"sched-{repeats}.pftrace", unpacked("sched.pftrace.zst")
    if not path.exists():
        template = marked(whole)
        with path.open("wb") as file:
            file.write(whole)
            for repeat in range(2, repeats + 1):
                file.write(template.replace(MARK, varint(repeat, 3)))
    return path


def perf(bench: Bench) -> None:
    """report and latency on a million samples, against the newest perf"""
    path = stretched_perf(bench, 100)
    for name, peer in (("report", ["script"]), ("latency", ["sched", "latency"])):
        variants = [(f", {label}", [name, path], label == "indexed") for label in ("no index", "indexed")]
        bench.compare(f"perf.data, {name}", [*newest("perf"), *peer, "-i", path], *variants)


def perfetto(bench: Bench) -> None:
    """a Perfetto trace's event rate, as a share of a trace.dat's"""
    recorded, mixed = stretched_perfetto(bench, 400), bench.trace(30)
    twin, exported = bench.folder / "twin.dat", bench.folder / "mixed.pftrace"
    output([KESTRACE, "convert", recorded, "-o", twin])
    output([KESTRACE, "convert", mixed, "-o", exported])
    for name, trace, dat in (("recorded", recorded, twin), ("exported", exported, mixed)):
        plain = dat.with_suffix(".plain.dat")
        output([KESTRACE, "convert", dat, "-o", plain, "--compression", "none"])
        for command in ("report", "latency", "info"):
            ours, packed, bare = bench.unindexed(*([KESTRACE, command, one] for one in (trace, dat, plain)))
            print(
                f"perfetto, {name}, {command}: {ours:.3f} s, {packed / ours:.2f} of zstd's rate, {bare / ours:.2f} of plain",
                flush=True,
            )


def perf_scale(bench: Bench) -> None:
    """memory on ten times as much, and to cut a Perfetto trace of 5 GB"""
    for path, events in (
        (stretched_perf(bench, 1000), 1000 * SAMPLES),
        (stretched_perfetto(bench, 4000), 4000 * PERFETTO_EVENTS),
    ):
        for command in ("report", "latency"):
            print(f"{command}, {path.suffix}, {events} events: {bench.footprint(command, path)}", flush=True)
        path.unlink()
    path, cut = stretched_perfetto(bench, 29000), bench.folder / "cut.pftrace"
    used = bench.footprint("convert", path, "--from", 500_000, "--to", 501_000, "-o", cut)
    kept = json.loads(output([KESTRACE, "info", cut, "--json"]))["events"]
    print(f"cut of {path.stat().st_size / 10**9:.1f} GB to {kept} events: {used}", flush=True)
    path.unlink()


BENCHMARKS = [perf, perfetto, perf_scale]
