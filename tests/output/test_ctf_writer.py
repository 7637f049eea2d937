"""The C writer: tests/c/ctf_writer.c makes the traces, and three readers must agree on them."""

import re
import subprocess

import pytest
from conftest import BUILD

PEERS = ("babeltrace", "babeltrace2")
versions = pytest.mark.parametrize("version", [1, 2])


def write(case, tmp_path, version):
    folder = tmp_path / "out" / "trace"
    subprocess.run([BUILD / "tests/c/test-ctf_writer", case, folder, str(version)], check=True, timeout=60)
    return folder


def read(peer, folder):
    return subprocess.run([peer, "--clock-gmt", folder], capture_output=True, text=True, check=True, timeout=60)


@versions
@pytest.mark.parametrize(
    ("case", "count"),
    [
        ("chunks", 300),
        pytest.param("threads", 2000, marks=pytest.mark.threaded),
        ("window", 303),
        ("separate_runs", 6),
        ("bad_declarations", 0),
        ("bad_values", 2),
        ("whole_or_nothing", 1),
        ("many_streams", 100),
        ("nothing", 0),
    ],
)
def test_events_come_back_in_order(kt, tmp_path, case, count, version):
    folder = write(case, tmp_path, version)
    assert [path.name for path in folder.parent.iterdir()] == ["trace"]
    assert [event["fields"]["n"] for event in kt.events(folder)] == list(range(count))
    for peer in PEERS if version == 1 else ():
        assert re.findall(r"n = (\d+)", read(peer, folder).stdout) == [str(n) for n in range(count)]


@versions
def test_every_kind_of_field(kt, tmp_path, version):
    folder = write("every_kind", tmp_path, version)
    [event] = kt.events(folder)
    assert event["fields"] == {
        **{"a": 5, "b": -4096, "event": 0xBEEF, "_r": 1.5, "s": "abc", "on": 1, "head": {"n": 1}, "kind": 7},
        **{
            "grid": [[31], [2]],
            "v": {"Y": "y"},
            "_raw_length": 2,
            "raw": [1, 255] if version == 1 else "01ff",
            "last": 1,
        },
    }
    for peer in PEERS if version == 1 else ():
        line = read(peer, folder).stdout
        assert line.startswith("[00:00:00.000000005] (+?.?????????) box e: ")
        assert line.endswith(
            '{ a = 5, b = -4096, event = 0xBEEF, _r = 1.5, s = "abc", on = 1, head = { n = 1 }, '
            'kind = ( "Y" : container = 7 ), grid = [ [0] = [ [0] = 31 ], [1] = [ [0] = 2 ] ], '
            + ('v = { Y = "y" }' if peer == "babeltrace" else 'v = { "y" }')
            + ", _raw_length = 2, raw = [ [0] = 0x1, [1] = 0xFF ], last = 1 }\n"
        )


@versions
def test_losses(kt, tmp_path, version):
    folder = write("losses", tmp_path, version)
    assert [event.get("lost", "event") for event in kt.events(folder)] == [3, "event", 5 * 10**9, "event", None]
    if version == 1:
        found = re.findall(r"discarded (\d+ \w+) between \S+(\d\d)] and \S+(\d\d)]", read("babeltrace2", folder).stderr)
        assert found == [("3 events", "10", "10"), ("5000000000 events", "10", "20"), ("1 packet", "22", "30")]


@versions
def test_a_clock_has_its_own_rate_and_offset(kt, tmp_path, version):
    assert [event["ts"] for event in kt.events(write("slow_clock", tmp_path, version))] == [5_250_000_000]


def test_a_full_disk_leaves_nothing(tmp_path):
    assert not list(write("full_disk", tmp_path, 1).parent.iterdir())


def test_the_example(tmp_path):
    subprocess.run([BUILD / "write_ctf", tmp_path / "trace"], check=True)
    found = re.findall(r"cpu_id = (\d).*celsius = (\d+)", read("babeltrace2", tmp_path / "trace").stdout)
    assert found == [(cpu, celsius) for celsius in ("40", "41", "42") for cpu in "01"]
