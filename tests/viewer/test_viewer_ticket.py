"""What the browser is given on its command line, which every user can read."""

import os
import subprocess
import sys
import time

import pytest

# Prints the status, and the address that it ended at.
VISIT = """
import sys, urllib.error, urllib.request
try:
    answer = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(sys.argv[1])
except urllib.error.HTTPError as error:
    answer = error
print(answer.status, answer.url)
"""


def visit(address, python=sys.executable, **options):
    return subprocess.run(
        [python, "-c", VISIT, address], capture_output=True, text=True, check=True, **options
    ).stdout.split()


@pytest.fixture
def addresses(kt, sample):
    browser, given = kt.folder / "browser", kt.folder / "given"
    browser.write_text(f'#!/bin/sh\necho "$@" >{given}.part && mv {given}.part {given}\n')
    browser.chmod(0o755)
    command, environment = kt.command("view", "--port", 0, sample), {**kt.environment, "BROWSER": str(browser)}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            printed, deadline = server.stdout.readline().strip(), time.monotonic() + 100
            while not given.exists():
                assert time.monotonic() < deadline
                time.sleep(0.02)
            yield printed, given.read_text().strip()
        finally:
            server.terminate()


def test_the_ticket_leads_to_the_page_once(addresses):
    printed, ticket = addresses
    assert printed.split("/")[3] not in ticket
    assert visit(f"{ticket}api/status")[0] == "403"
    assert visit(ticket) == ["200", printed]
    assert visit(ticket) == ["403", ticket]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can be a second user")
def test_another_user_cannot_use_it_first(addresses):
    printed, ticket = addresses
    assert visit(ticket, "/usr/bin/python3", user=65534, cwd="/") == ["403", ticket]
    assert visit(ticket) == ["200", printed]
