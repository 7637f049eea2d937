"""Boots the scripts of guest/ in QEMU, and reads what they left."""

import shutil
import subprocess

import pytest
from conftest import ROOT

CANNOT_BOOT = 125


def run_guest(folder, options, script, arguments, status=0):
    command = [ROOT / "scripts/guest", *options, "-t", "1500", ROOT / "tests/guest" / script, *arguments]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace", check=False)
    if result.returncode == CANNOT_BOOT:
        pytest.skip(result.stderr.strip())
    print(result.stdout)
    assert result.returncode == status, result.stdout + result.stderr


def boot(folder, kernel, scenarios, cpus="2"):
    run_guest(folder, ["-k", kernel, "-c", cpus], "scenarios.sh", scenarios)
    return (folder / "results").rename(folder / kernel)


def messages(folder, name, status=0):
    text = (folder / f"{name}.err").read_text()
    assert int((folder / f"{name}.status").read_text()) == status, text
    return text


def numbered(events):
    """The markers' numbers, by CPU."""
    found = {}
    for event in events:
        if event.get("event") == "print":
            cpu, number = event["fields"]["buf"].split()
            assert cpu == f"cpu{event['cpu']}"
            found.setdefault(event["cpu"], []).append(int(number))
    return found


def on_both(*ranges):
    return {cpu: [number for first, last in ranges for number in range(first, last + 1)] for cpu in (0, 1)}


def trace_cmd(path):
    if not shutil.which("trace-cmd"):
        pytest.skip("trace-cmd is missing")
    return subprocess.run(["trace-cmd", "report", path], capture_output=True, text=True, check=True).stdout
