"""Runs `kestrace view`, and asks its API."""

import json
import subprocess
import time
import urllib.error
import urllib.parse
import urllib.request
from contextlib import contextmanager

# The server is on this machine, whatever proxy the environment names.
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Viewer:
    def __init__(self, address):
        self.address = address

    def fetch(self, route, status=200, **query):
        try:
            response = OPENER.open(f"{self.address}api/{route}?{urllib.parse.urlencode(query, True)}", timeout=120)
        except urllib.error.HTTPError as error:
            response = error
        with response:
            body = response.read()
        assert response.status == status, body
        return body

    def get(self, route, status=200, **query):
        return json.loads(self.fetch(route, status, **query))

    def wait(self):
        while not (status := self.get("status", wait=1))["ready"]:
            assert status["error"] is None
        return status

    def tracks(self, ids, start, end, cell=1):
        """Each track's rows of (start, end, count, busy, longest, pid, name), once they are all built."""
        while True:
            answer = self.get("tracks", **{"from": start, "to": end, "cell": cell, "ids": ",".join(ids)})
            if all(track["progress"] == 1 for track in answer["tracks"]):
                break
            time.sleep(0.02)
        names = [*answer["names"], ""]
        return {
            track["id"]: [[(*item[:6], names[item[6]]) for item in row] for row in track["rows"]]
            for track in answer["tracks"]
        }


@contextmanager
def viewing(kt, *arguments, tile_events=0, status=0, port=0):
    environment = {**kt.environment, "KESTRACE_TILE_EVENTS": str(tile_events)}
    command = kt.command("view", "--no-browser", "--port", str(port), *arguments)
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=environment, text=True
    ) as server:
        try:
            viewer = Viewer(server.stdout.readline().strip())
            viewer.pid = server.pid
            assert viewer.address.startswith("http://127.0.0.1:"), server.stderr.read()
            viewer.status = viewer.wait()
            yield viewer
        finally:
            server.terminate()
            messages = server.communicate(timeout=60)[1]
        assert server.returncode == status, messages
