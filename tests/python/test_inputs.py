"""The options of open() that name what an input lacks."""

import perfettofile
import perffile
import pytest
from support import own_cache  # noqa: F401

import kestrace

KERNEL = 0xFFFFFFFF81000000


@pytest.fixture
def profile(tmp_path):
    clock = perffile.Attr()
    r = perffile.Recording([clock])
    (tmp_path / "perf.data").write_bytes(r.file([r.sample(clock, 10, 0, 5, ip=KERNEL + 0x10)]))
    return tmp_path / "perf.data"


def test_kallsyms_names_a_samples_function(profile, tmp_path):
    (tmp_path / "kallsyms").write_text(f"{KERNEL:x} T schedule\n{KERNEL + 0x100:x} T _etext\n")
    (event,) = kestrace.open(profile, kallsyms=tmp_path / "kallsyms")
    assert event.text.endswith(" schedule+0x10")


def test_the_sysroot_and_the_schema_reach_their_readers(profile, tmp_path):
    with pytest.raises(kestrace.UsageError, match="is not a folder"):
        kestrace.open(profile, sysroot=tmp_path / "absent")
    (tmp_path / "a.pftrace").write_bytes(perfettofile.system_info())
    with pytest.raises((kestrace.Error, OSError), match="absent"):
        kestrace.open(tmp_path / "a.pftrace", schema=tmp_path / "absent")
