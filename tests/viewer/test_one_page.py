"""What `explain --html` and `triage --html` put in their file. test_viewer_page.py opens it."""

import json
import re

from datfile import Event, Trace
from events import MARK_WRITE, MARKER, SWITCH, SYMBOLS
from schedule import Script

LIMIT = 2 << 20
APP, SECRET = ("app", 5, 120), ("secret", 9, 120)


def data_of(path):
    return json.loads(re.search(r'id="embedded">(.*?)</script>', path.read_text(), re.DOTALL)[1])


def items_of(data, prefix=""):
    return [
        item
        for track in data["tracks"]["tracks"]
        if track["id"].startswith(prefix)
        for row in track["rows"]
        for item in row
    ]


def test_it_holds_its_window_and_no_more(kt):
    script = Script(SECRET).add(5, 0, MARKER, MARK_WRITE, "I|9|hidden early\n").switch(100, 0, APP)
    for time, text in [(50_000, "B|5|frame"), (51_000, "E|5"), (90_000, "I|5|hidden late")]:
        script.add(time, 0, MARKER, MARK_WRITE, f"{text}\n")
    trace, page = kt.save(script.switch(99_000, 0, SECRET).trace(symbols=SYMBOLS)), kt.folder / "page.html"
    trace.chmod(0o600)
    answer = kt.ask("explain", trace, "--span", "frame", "--html", page)
    data = data_of(page)
    assert data["explain"]["json"] == answer and page.stat().st_mode & 0o077 == 0
    assert "secret" not in json.dumps(data) and "hidden" not in json.dumps(data)
    assert items_of(data) and all(
        answer["window"]["from_ns"] <= one[0] <= one[1] <= answer["window"]["to_ns"] for one in items_of(data)
    )
    assert "would change an input" in kt.run("explain", trace, "--span", "frame", "--html", trace, status=2).err


def test_a_busy_window_is_summarised_to_fit(kt):
    tasks = [("a", 5, 120), ("b", 6, 120)]
    records = [Event(1000 * n, SWITCH, (*tasks[n % 2], 0, *tasks[1 - n % 2]), 5 + n % 2) for n in range(1, 60000)]
    page = kt.folder / "page.html"
    kt.run("explain", Trace({0: records}), "--pid", "5", "--between", "0.001..0.059", "--html", page)
    slices = items_of(data_of(page), "cpu")
    assert LIMIT // 2 < page.stat().st_size <= LIMIT and len(slices) > 2000 and sum(one[2] for one in slices) >= 58000


def test_a_healthy_trace_says_so(kt):
    page = kt.folder / "page.html"
    kt.run("triage", Script(APP).switch(100, 0, None).trace(), "--html", page)
    assert "No stall" in data_of(page)["explain"]["refusal"] and not items_of(data_of(page))
