"""Earlier files, unread events and file modes, against a folder that stands in for tracefs."""

import os
import stat
import subprocess

import pytest
from datfile import Event, Format, Trace
from events import FUNCTION, MARKER, TICK
from journalfile import fake_tracefs, journal, notes_in, write_files

NOBODY = 65534
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files away")


@pytest.fixture(autouse=True)
def in_own_folder(kt, monkeypatch):
    (kt.folder / "here").mkdir()
    monkeypatch.chdir(kt.folder / "here")
    kt.environment = {name: value for name, value in kt.environment.items() if not name.startswith("SUDO_")}
    kt.environment |= {"KESTRACE_TRACEFS": str(kt.folder / "tracefs"), "KESTRACE_RUN": str(kt.folder / "run")}
    before = os.umask(0o022)
    yield
    os.umask(before)


def ticks(count):
    return Trace({0: [Event(n, TICK, (n,)) for n in range(1, count + 1)]}, formats=[TICK])


def kernel(kt, trace, **options):
    return fake_tracefs(kt.folder / "tracefs", trace, **options)


def extract(kt, count, *arguments, **options):
    kernel(kt, ticks(count))
    return kt.run("extract", *arguments, **options).err


def counts(kt):
    return {name: kt.info(name)["events"] for name in os.listdir()}


def mode(path):
    return stat.S_IMODE(os.stat(path).st_mode)


def test_the_earlier_trace_is_kept_and_an_empty_one_pushes_nothing_out(kt):
    extract(kt, 1)
    assert "the earlier trace.dat is now trace.dat.old" in extract(kt, 2)
    assert "is still the earlier recording" in extract(kt, 0, status=1)
    extract(kt, 3, "--formats-only", "--force", status=1)
    assert counts(kt) == {"trace.dat": 2, "trace.dat.old": 1}
    os.unlink("trace.dat")
    extract(kt, 0)
    extract(kt, 0)
    extract(kt, 4)
    assert counts(kt) == {"trace.dat": 4, "trace.dat.old": 1}


@pytest.mark.parametrize("name", ["trace.dat", "trace.dat.old"])
def test_another_kind_of_file_is_replaced_only_by_force(kt, name):
    extract(kt, 1)
    write_files(kt.folder / "here", {name: "precious"})
    assert f"{name} exists and is no recording" in extract(kt, 2, status=1)
    assert (kt.folder / "here" / name).read_text() == "precious"
    extract(kt, 2, "--force")
    assert kt.info("trace.dat")["events"] == 2


def test_an_empty_file_is_just_a_name(kt):
    write_files(kt.folder / "here", {"trace.dat": ""})
    extract(kt, 1)
    assert counts(kt) == {"trace.dat": 1}


def test_every_journal_of_a_killed_run_is_kept(kt):
    for count in (5, 6):
        write_files(kt.folder / "here", {"trace.dat.journal": journal(ticks(count), ends=False)})
        assert "left trace.dat.journal unfinished" in extract(kt, 1)
    assert counts(kt) == {"trace.dat": 1, "trace.dat.old": 1, "trace.dat.journal.old": 5, "trace.dat.journal.old.2": 6}


def test_unread_events_are_saved_before_a_buffer_is_taken_over(kt):
    for count in (5, 6):
        kernel(kt, ticks(count))
        assert f"held {count} unread events" in kt.run("record", "-B", "top", "--duration", "1ms").err
    assert [kt.info(name)["events"] for name in ("trace.dat.unread", "trace.dat.unread.2")] == [5, 6]
    kernel(kt, Trace({0: [Event(1, MARKER, (1, "old"))]}))
    for _ in range(3):
        kt.run("log", "-o", "log", "-B", "top", "--duration", "1ms")
    assert sorted(name for name in os.listdir("log") if name[0] != "0") == ["before.markers", "before.markers.old"]
    assert kt.info("log")["events"] == 3


def test_recordings_are_not_for_others(kt):
    own = 0o600 if os.geteuid() else 0o640
    extract(kt, 1)
    with open("stream", "wb") as stream:
        subprocess.run(kt.command("extract", "-o", "-"), stdout=stream, env=kt.environment, check=True)
    kt.run("log", "-o", "logs/log", "-B", "top", "--duration", "1ms")
    files = ["trace.dat", *(f"logs/log/{name}" for name in os.listdir("logs/log"))]
    assert {mode(path) for path in files} == {own}
    assert (mode("stream") & 0o7, mode("logs/log") & 0o7) == (0, 0)
    for before, after in [(0o600, 0o600), (0o644, own)]:
        os.chmod("trace.dat", before)
        extract(kt, 1)
        assert mode("trace.dat") == after


@as_root
def test_under_sudo_they_belong_to_the_caller(kt):
    kt.environment |= {"SUDO_UID": str(NOBODY), "SUDO_GID": "100"}
    extract(kt, 1)
    kt.run("log", "-o", "log", "-B", "top", "--duration", "1ms")
    kt.run("convert", "trace.dat", "-o", "ctf", "--format", "ctf")
    paths = list((kt.folder / "here").rglob("*"))
    assert len(paths) > 6
    assert {(path.stat().st_uid, path.stat().st_gid, mode(path) & 0o77) for path in paths} == {(NOBODY, 100, 0)}


@pytest.mark.parametrize("form", ["dat", "ctf", "perfetto", "chrome"])
@pytest.mark.parametrize(("given", "expected"), [(0o600, 0o600), (0o640, 0o640), (0o444, 0o644)])
def test_a_conversion_is_no_more_readable_than_its_input(kt, form, given, expected):
    first, second = kt.save(ticks(9)), kt.save(ticks(2))
    first.chmod(given)
    kt.run("convert", first, second, "-o", "result", "--format", form, "--split", "5ns")
    paths = list((kt.folder / "here").rglob("*"))
    assert {mode(path) for path in paths if path.is_file()} == {expected}
    assert {mode(path) & 0o666 for path in paths if path.is_dir()} <= {expected}


def test_a_private_folder_or_a_pipe_makes_a_private_result(kt):
    path = kt.save(ticks(3))
    kt.run("convert", path, "-o", "ctf", "--format", "ctf")
    os.chmod("ctf", 0o700)
    kt.run("convert", "ctf", "-o", "a.json")
    kt.run("convert", "-", "-o", "b.dat", input=path.read_bytes())
    assert (mode("a.json"), mode("b.dat")) == (0o600, 0o600)


@pytest.mark.parametrize(
    ("given", "replaced", "expected"), [(0o644, 0o600, 0o600), (0o600, 0o644, 0o600), (0o644, 0o664, 0o664)]
)
def test_a_replaced_result_keeps_its_mode(kt, given, replaced, expected):
    path = kt.save(ticks(3))
    path.chmod(given)
    kt.run("convert", path, "-o", "cut.dat")
    os.chmod("cut.dat", replaced)
    kt.run("convert", path, "-o", "cut.dat", "--force")
    assert mode("cut.dat") == expected


@as_root
def test_a_group_s_rights_stay_with_that_group(kt):
    path, other = kt.save(ticks(3)), kt.save(ticks(3))
    for one, group in (path, 100), (other, 101):
        os.chown(one, 0, group)
        one.chmod(0o640)
    kt.run("convert", path, "-o", "a.dat")
    kt.run("convert", path, other, "-o", "b.dat")
    assert (os.stat("a.dat").st_gid, mode("a.dat"), mode("b.dat")) == (100, 0o640, 0o600)


@pytest.mark.parametrize(
    ("missing", "arguments"), [("event-fork", ["-e", "tick"]), ("function-fork", ["-p", "function"])]
)
def test_an_old_kernel_refuses_to_follow_children(kt, missing, arguments):
    write_files(kernel(kt, ticks(1), entries=0), dict.fromkeys(["set_event_pid", "set_ftrace_pid"], ""))
    assert f"no options/{missing}" in kt.run("record", "-B", "top", *arguments, "-c", "true", status=1).err
    kt.run("record", "-B", "top", *arguments, "-F", "true")


def test_an_old_kernel_s_functions_get_symbols(kt):
    with open("/proc/kallsyms") as symbols:
        address, _, name = next(line for line in symbols if line.endswith(" schedule\n")).split()
    if not int(address, 16):
        pytest.skip("this user sees no addresses in /proc/kallsyms")
    old = Format("function", FUNCTION.fields, '" %lx <-- %lx", REC->ip, REC->parent_ip', "ftrace")
    kernel(kt, Trace({0: [Event(1, old, (int(address, 16),) * 2)]}))
    kt.run("extract")
    assert name in kt.lines("trace.dat")[-1]


@pytest.mark.parametrize(
    ("mask", "written", "scope"),
    [
        ("-1", "ff,ffffffff", None),
        ("0x100000002", "1,00000002", "1,32"),
        ("2,1", "2,00000001", "0,33"),
        ("f" * 30, "ff,ffffffff", None),
    ],
)
def test_masks_of_any_length(kt, mask, written, scope):
    root = kernel(kt, Trace({cpu: [] for cpu in range(40)}), entries=0)
    write_files(root, {"tracing_cpumask": "00,00000001\n"})
    result = kt.run("record", "-q", "-B", "top", "-i", "-e", "absent", "-M", mask, "cat", root / "tracing_cpumask")
    assert (result.out, result.err) == (written, "")
    assert notes_in(kt.folder / "here/trace.dat")[0] == ({"": f"cpus={scope}"} if scope else {})
    assert (root / "tracing_cpumask").read_text() == "00,00000001"
