"""Traces in archives and in other compressions than gzip and zstd."""

import bz2
import gzip
import io
import lzma
import random
import subprocess
import tarfile
import zipfile
from shutil import which

import pytest
from ctffile import U32, Struct, Trace
from textfile import CLEAN, read, save


def as_tar(files):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return data.getvalue()


def as_zip(files, method=zipfile.ZIP_DEFLATED):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


def as_lz4(data):
    if not which("lz4"):
        pytest.skip("needs lz4")
    return subprocess.run(["lz4", "-c"], input=data, capture_output=True, check=True).stdout


ARCHIVES = {
    "tar": as_tar,
    "tar.gz": lambda files: gzip.compress(as_tar(files)),
    "zip": as_zip,
    "stored zip": lambda files: as_zip(files, zipfile.ZIP_STORED),
    "tar.xz": lambda files: lzma.compress(as_tar(files)),
    "tar.bz2": lambda files: bz2.compress(as_tar(files)),
}
OTHERS = {"README": b"Here is the trace.\n" * 300, "__MACOSX/._trace": b"\0\5\26\7"}


@pytest.mark.parametrize("pack", [lzma.compress, bz2.compress, as_lz4], ids=["xz", "bzip2", "lz4"])
def test_compressed_files(kt, sample, pack):
    assert read(kt, pack(CLEAN.encode())) == read(kt, CLEAN)
    assert kt.info("-", input=pack(sample.read_bytes()))["by_event"] == kt.info(sample)["by_event"]


@pytest.mark.parametrize("kind", ARCHIVES)
@pytest.mark.parametrize("inner", [bytes, gzip.compress, lzma.compress], ids=["plain", "gzip", "xz"])
def test_the_one_trace_among_other_files(kt, kind, inner):
    assert read(kt, ARCHIVES[kind](OTHERS | {"logs/trace": inner(CLEAN.encode())})) == read(kt, CLEAN)


def ctf_files(kt, name, first):
    trace = Trace({"tick": Struct(n=U32)})
    folder = trace.write(kt.folder / "all" / name, trace.packet([(first + n, "tick", {"n": n}) for n in range(500)]))
    return {f"./top/{name}/{path.name}": path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("kind", ARCHIVES)
def test_a_folder_of_ctf(kt, kind):
    (kt.folder / "all").mkdir()
    files = OTHERS | ctf_files(kt, "kernel", 100)
    expected = kt.lines(kt.folder / "all")
    assert len(expected) == 500
    assert kt.lines(save(kt, ARCHIVES[kind](files))) == kt.lines("-", input=ARCHIVES[kind](files)) == expected


def test_what_holds_no_trace_or_several(kt):
    assert "none of its 2 files is a trace" in kt.run("report", save(kt, as_zip(OTHERS)), status=1).err
    both = as_zip({"a.txt": CLEAN.encode(), "b.txt": CLEAN.encode()})
    assert "several traces, such as a.txt and b.txt" in kt.run("report", save(kt, both), status=1).err
    deep = CLEAN.encode()
    for _ in range(6):
        deep = as_zip({"inner.zip": deep})
    assert "more than 4 deep" in kt.run("report", save(kt, deep), status=1).err


def test_paths_in_an_archive_reach_no_folder(kt):
    scratch = kt.folder / "deep/scratch"
    scratch.mkdir(parents=True)
    kt.environment["TMPDIR"] = str(scratch)
    files = {"../trace": CLEAN.encode(), str(kt.folder / "deep/other"): b"x"}
    assert read(kt, lzma.compress(as_tar(files))) == read(kt, CLEAN)
    assert list((kt.folder / "deep").rglob("*")) == [scratch]


@pytest.mark.parametrize("pack", [lzma.compress, lambda data: as_zip({"trace": data})], ids=["xz", "zip"])
def test_a_cut_archive_gives_what_is_there(kt, pack):
    rng = random.Random(1)
    data = pack("".join(f"a-1 [000] {n}.000001: e: n={rng.getrandbits(60)}\n" for n in range(30000)).encode())
    result = kt.run("report", "--count", save(kt, data[: len(data) // 2]), status=3)
    assert 8000 < int(result.out) < 16000
    assert "the rest is missing" in result.err


@pytest.mark.parametrize("kind", ARCHIVES)
def test_damaged_archives_never_crash(kt, kind):
    data, rng = ARCHIVES[kind](OTHERS | {"trace": CLEAN.encode()}), random.Random(2)
    for _ in range(15):
        changed = bytearray(data)
        changed[rng.randrange(len(data))] ^= 1 << rng.randrange(8)
        result = kt.run("report", "-", input=bytes(changed), status=(0, 1, 3))
        assert result.returncode == 0 or "standard input" in result.err
