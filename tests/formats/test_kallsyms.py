"""--kallsyms gives the kernel's symbols to an input that has none."""

import gzip

import pytest
import zstandard
from datfile import Event, Trace
from events import FUNCTION

SYMBOLS = (
    "ffffffff81000000 T _stext\nffffffff81001000 T vfs_read\nffffffff81002000 T ksys_read\nffffffff81003000 T _etext\n"
)
HIDDEN = "".join("0" * 16 + line[16:] for line in SYMBOLS.splitlines(keepends=True))


def calls(symbols=""):
    return Trace(cpus={0: [Event(1000, FUNCTION, (0xFFFFFFFF81001004, 0xFFFFFFFF81002010))]}, symbols=symbols)


def text(kt, *arguments):
    result = kt.run("report", "--style", "kernel", *arguments)
    return result.out.split(": ", 1)[1].strip(), result.err


@pytest.fixture
def kallsyms(tmp_path):
    (tmp_path / "kallsyms").write_text(SYMBOLS)
    return tmp_path / "kallsyms"


@pytest.mark.parametrize("own", ["", HIDDEN])
@pytest.mark.parametrize("save", [bytes, gzip.compress, zstandard.compress, lambda text: text.replace(b"\n", b"\r\n")])
def test_it_names_functions(kt, kallsyms, own, save):
    kallsyms.write_bytes(save(SYMBOLS.encode()))
    assert text(kt, calls(own), "--kallsyms", kallsyms) == ("vfs_read <-ksys_read", "")


def test_it_serves_bare_pages(kt, kallsyms, tmp_path):
    trace = calls()
    formats = kt.save(trace)
    (tmp_path / "cpu0").write_bytes(trace.pages(trace.cpus[0]))
    assert text(kt, tmp_path / "cpu0", "--formats", formats, "--kallsyms", kallsyms)[0] == "vfs_read <-ksys_read"


@pytest.mark.parametrize("selection", [[], ["--cpu", "0"]])
def test_a_conversion_keeps_the_symbols(kt, kallsyms, tmp_path, selection):
    kt.run("convert", calls(), "--kallsyms", kallsyms, *selection, "-o", tmp_path / "named.dat")
    assert text(kt, tmp_path / "named.dat") == ("vfs_read <-ksys_read", "")


def test_an_inputs_own_symbols_win(kt, kallsyms):
    line, messages = text(kt, calls(SYMBOLS.replace("vfs_", "own_")), "--kallsyms", kallsyms)
    assert line == "own_read <-ksys_read"
    assert "--kallsyms is not used" in messages


@pytest.mark.parametrize(
    ("contents", "cause"), [(HIDDEN, "as root"), ("no symbols\n", "no line"), ("", "empty"), (None, "No such file")]
)
def test_a_useless_file_is_refused(kt, tmp_path, contents, cause):
    if contents is not None:
        (tmp_path / "given").write_text(contents)
    message = kt.run("report", calls(), "--kallsyms", tmp_path / "given", status=1).err
    assert "--kallsyms" in message and "given" in message and cause in message
