"""What `meson install` puts in place, and the static recorder."""

import re

import pytest
from conftest import BUILD, ROOT
from installed import UNOPTIMISED, User, one, run


@pytest.fixture(scope="module")
def staged(tmp_path_factory):
    folder = tmp_path_factory.mktemp("staged")
    run("meson", "install", "-C", BUILD, "--no-rebuild", DESTDIR=folder)
    return folder


@pytest.fixture
def user(tmp_path):
    return User(tmp_path)


def defined(*arguments):
    return {line.split()[2] for line in run("nm", "--defined-only", *arguments).stdout.split("\n") if " " in line}


def test_the_command(user, staged):
    user.check_command(one(staged, "**/bin/kestrace"))


def test_the_python_package_is_where_python_looks(user, staged):
    site = one(staged, "**/kestrace/_native.abi3.so").parents[1]
    assert f"'/{site.relative_to(staged)}'" in run("/usr/bin/python3", "-m", "site").stdout
    user.check_table(site)


@pytest.mark.parametrize("linking", ["shared", "static"])
def test_a_c_program(user, staged, linking):
    user.check_example(staged, linking)


def test_both_libraries_export_the_symbol_list_which_is_the_headers(staged):
    headers = "".join(path.read_text() for path in one(staged, "**/include/kestrace").iterdir())
    declared = set(re.findall(r"KT_API[^(;\n]*?(kt_\w+)\(", headers))
    assert set(re.findall(r"(kt_\w+);", (ROOT / "packaging/libkestrace.map").read_text())) == declared
    shared = defined("-D", one(staged, "**/libkestrace.so"))
    assert {name.split("@@KESTRACE_")[0] for name in shared if not name.startswith("KESTRACE_")} == declared
    assert not shared & declared
    assert {name for name in defined("-g", one(staged, "**/libkestrace.a")) if not name.startswith("__")} == declared


def test_a_program_that_was_linked_before_symbols_had_versions(user, staged):
    names = re.findall(r"(kt_\w+);", (ROOT / "packaging/libkestrace.map").read_text())
    (user.folder / "old.c").write_text("".join(f"void {name}(void) {{}}\n" for name in names))
    user.run("cc", "-shared", "-fPIC", "-Wl,-soname,libkestrace.so.0", "old.c", "-o", "old.so")
    user.run("cc", "-I", ROOT / "include", ROOT / "examples/count_switches.c", "old.so", "-o", "old")
    result = user.run("./old", "hog.dat", LD_LIBRARY_PATH=one(staged, "**/libkestrace.so").parent)
    assert (result.stdout, result.stderr) == (user.run(BUILD / "count_switches", "hog.dat").stdout, "")


def test_kernelshark_finds_the_plugin_by_name(staged):
    libdir = run("pkg-config", "--variable=libdir", "libkshark").stdout.strip()
    link = staged / libdir[1:] / "kernelshark/plugins/plugin-kestrace.so"
    assert staged / link.readlink().relative_to("/") == one(staged, "**/input-kestrace.so")


def test_man_pages_are_clean_and_have_every_word_of_the_help(staged):
    def words(text):
        return set(re.findall(r"[\w-]{2,}", text.lower()))

    def rendered(page):
        result = run("groff", "-ww", "-man", "-Tutf8", "-P-cbou", "-rLL=2000n", page)
        assert not result.stderr
        return result.stdout

    man = one(staged, "**/share/man")
    commands = re.findall(r"^  ([a-z-]+) ", run(BUILD / "kestrace", "--help").stdout, re.MULTILINE)
    for command in [[], *([name] for name in commands)]:
        page = rendered(man / "man1" / f"{'-'.join(['kestrace', *command])}.1")
        wanted = words(run(BUILD / "kestrace", *command, "--help").stdout) - {"usage", *commands}
        assert wanted <= words(page)
    library = rendered(man / "man3/kt_cursor_next.3")
    for header in (ROOT / "include/kestrace").iterdir():
        text = re.sub(r"^#(?!define KT_[^A]).*|KT_API", "", header.read_text(), flags=re.MULTILINE)
        assert header.name == "kestrace.h" or words(text) <= words(library)


def test_the_static_recorder_with_another_prefix(user):
    prefix = user.folder / "prefix"
    user.run("meson", "setup", "build", ROOT, "-Drecorder=true", f"--prefix={prefix}", *UNOPTIMISED)
    user.run("meson", "install", "-C", "build")
    assert "no dynamic section" in user.run("readelf", "-d", prefix / "bin/kestrace").stdout
    user.check_command(prefix / "bin/kestrace", ["report"])
    assert f"ExecStart={prefix}/bin/kestrace log " in (prefix / "lib/systemd/system/kestrace-log.service").read_text()
