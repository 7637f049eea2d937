"""The wheel, and pip's own builds. They are made by one Python and used by a later one."""

import os
import sys
from pathlib import Path

import pytest
from conftest import ROOT
from installed import UNOPTIMISED, User, one, python_with_pyarrow, run

sys.path.append(str(ROOT / "bench"))
from stp import frames, message, stp

TOOLS = ROOT / "build-wheel-tools/bin"


@pytest.fixture
def user(tmp_path):
    return User(tmp_path)


def pip_install(user, source, *options, **settings):
    """Into the user's folder. It takes the build tools from beside pip, so that it needs no network."""
    return user.run(
        *(TOOLS / "python", "-m", "pip", "install", "--no-index", "--no-build-isolation", "--no-cache-dir"),
        *("--prefix", user.folder, source),
        *(f"--config-settings=setup-args={option}" for option in [*UNOPTIMISED, *options]),
        PATH=f"{TOOLS}:{os.environ['PATH']}",
        **settings,
    )


def site_of(user):
    return one(user.folder, "lib/python3*/site-packages")


def without(user, *libraries):
    """Settings under which pkg-config knows all that it does but these."""
    folders = run("pkg-config", "--variable", "pc_path", "pkg-config").stdout.strip().split(":")
    for name, path in {path.stem: path for folder in folders for path in Path(folder).glob("*.pc")}.items():
        if name not in libraries:
            (user.folder / path.name).symlink_to(path)
    return {"PKG_CONFIG_LIBDIR": user.folder}


def test_the_wheel(user):
    wheel = user.run(ROOT / "scripts/package", "-o", "dist", "wheel", *UNOPTIMISED).stdout.strip()
    assert "-abi3-linux_" in wheel
    pip_install(user, wheel)
    user.check_command(user.folder / "bin/kestrace")
    user.check_table(site_of(user))
    assert (user.folder / "share/man/man1/kestrace-explain.1").is_file()


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this copy of the source is no git repository")
def test_from_git(user):
    pip_install(user, f"git+{ROOT.as_uri()}")
    user.check_command(user.folder / "bin/kestrace")
    user.check_table(site_of(user))


def test_the_package_alone_needs_fewer_libraries_and_says_what_it_cannot_read(user):
    settings = without(user, "libtracefs", "libtraceevent", "libmicrohttpd")
    pip_install(user, ROOT, "-Dwheel=package", "-Dopencsd=disabled", **settings)
    user.check_table(site_of(user))
    assert not (user.folder / "bin").exists()
    (user.folder / "capture").write_bytes(frames([(0x20, stp(message(65, 0, 1000, b"a record")))]))
    script = "import kestrace; kestrace.open('capture', formats='hog.dat')"
    error = user.run(python_with_pyarrow(), "-c", script, PYTHONPATH=site_of(user), status=1).stderr
    assert "capture: " in error and "cannot read CoreSight frames; install libopencsd-dev" in error
    script = "import kestrace; kestrace.record('new.dat')"
    error = user.run(python_with_pyarrow(), "-c", script, PYTHONPATH=site_of(user), status=1).stderr
    assert "this build cannot record; install libtracefs-dev" in error


def test_all_that_is_missing_is_listed_at_once(user):
    settings = without(user, "libtracefs", "json-c", "libmicrohttpd")
    result = pip_install(user, ROOT, status=1, **settings)
    assert "sudo apt install pkg-config libtracefs-dev libjson-c-dev libmicrohttpd-dev\n" in result.stderr
