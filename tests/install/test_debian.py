"""The Debian packages, unpacked in a folder so that this machine stays as it is."""

import os
import re

import pytest
from conftest import BUILD, ROOT
from installed import User, one, run


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    cheaply = {"DEB_BUILD_OPTIONS": f"noopt noautodbgsym parallel={os.cpu_count()}", "DEB_CFLAGS_APPEND": "-g0"}
    return run(ROOT / "scripts/package", "-o", folder, "deb", **cheaply).stdout.split()


@pytest.fixture(scope="module")
def staged(tmp_path_factory, packages):
    folder = tmp_path_factory.mktemp("staged")
    for package in packages:
        run("dpkg-deb", "-x", package, folder)
    return folder


def test_the_main_job(tmp_path, staged):
    user = User(tmp_path)
    user.check_command(staged / "usr/bin/kestrace")
    user.check_table(staged / "usr/lib/python3/dist-packages")
    user.check_example(staged, "shared")
    user.check_example(staged, "static")


def test_the_other_parts_are_where_debian_looks(staged):
    assert "ExecStart=/usr/bin/kestrace " in one(staged, "**/systemd/system/kestrace-log.service").read_text()
    assert one(staged, "usr/lib/*/kernelshark/plugins/plugin-kestrace.so").is_file()
    for path in ["man/man1/kestrace.1.gz", "man/man3/kt_trace_open.3.gz", "zsh/vendor-completions/_kestrace"]:
        assert (staged / "usr/share" / path).is_file()


def test_what_is_loaded_at_run_time_is_depended_on(packages, staged):
    files = {
        "kestrace": "usr/bin/kestrace",
        "libkestrace0": "**/libkestrace.so.0",
        "python3-kestrace": "**/_native*.so",
    }
    for package in packages:
        if pattern := files.get(run("dpkg-deb", "-f", package, "Package").stdout.strip()):
            depends = set(re.findall(r"[\w.+-]+", run("dpkg-deb", "-f", package, "Depends").stdout))
            names = set(re.findall(rb"\0(lib[\w-]+\.so\.\d+)(?=\0)", one(staged, pattern).read_bytes()))
            assert b"libarchive.so.13" in names
            for name in names - {b"libkestrace.so.0"}:
                owners = re.findall(r"^([\w.+-]+):", run("dpkg", "-S", f"*/{name.decode()}").stdout, re.MULTILINE)
                assert depends & set(owners), (package, name)


def test_the_version_is_the_commands(packages):
    versions = {run("dpkg-deb", "-f", package, "Version").stdout.strip() for package in packages}
    assert versions == {run(BUILD / "kestrace", "--version").stdout.split()[1]}


def test_lintian(packages):
    assert not run("lintian", "--fail-on", "error,warning", *packages).stdout
