"""The viewer's page in real headless browsers, against what the command line says."""

import os
import shutil
import urllib.parse

import pytest
from browser import Page, linked, start_chromium, start_firefox
from datfile import Event, Loss, Trace
from events import ENTRY, EXIT, HELPER, MARK_WRITE, MARKER, SCHEDULE, SWITCH, SYMBOLS, TICK
from schedule import IRQ_ENTRY, IRQ_EXIT, SECOND, Script, plain
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin
from viewer import viewing

pytestmark = pytest.mark.browser

everywhere = pytest.mark.parametrize("page", ["chromium", "firefox"], indirect=True)
RED = "r > 150 && r > g + 60 && r > b + 60"
NEAR_THE_STALL = "#from=15680000000&to=15720000000"
APP, WORKER, OTHER = ("app", 5, 120), ("worker", 6, 120), ("other", 7, 120)


@pytest.fixture(scope="module")
def browsers():
    started = {}
    yield started
    for driver in started.values():
        driver.quit()


@pytest.fixture
def page(request, browsers):
    name = getattr(request, "param", "chromium")
    if name not in browsers:
        browsers[name] = start_firefox() if name == "firefox" else start_chromium()
    page = Page(browsers[name])
    yield page
    page.leave()


@pytest.fixture
def inversion(root):
    return root / "samples/inversion.dat"


def at(microseconds):
    return SECOND + microseconds * 1000


def program():
    """Two threads of one process. `app` draws a frame, and is blocked in it until `worker` wakes it."""
    script = Script(APP, WORKER)
    for time, cpu, text in [(10, 0, "B|5|frame 1"), (12, 1, "B|5|job"), (14, 0, "C|5|queue|3"), (16, 0, "S|5|load|1")]:
        script.add(time, cpu, MARKER, MARK_WRITE, f"{text}\n")
    script.switch(100, 0, None, state=2).wake(500, 1, APP, 0).switch(520, 0, APP)
    script.add(600, 0, MARKER, MARK_WRITE, "E|5\n").add(610, 1, MARKER, MARK_WRITE, "F|5|load|1\n")
    script.switch(700, 0, None).add(798, 1, IRQ_ENTRY, 9, "eth0").wake(800, 1, APP, 0).add(803, 1, IRQ_EXIT, 9, 1)
    script.switch(820, 0, APP).add(1000, 0, TICK, 1).add(1000, 1, TICK, 2)
    return script.trace(symbols=SYMBOLS, names={5: "app", 6: "worker"})


PROGRAM = f"#from={at(0)}&to={at(1000)}"


@everywhere
def test_zooming_panning_and_clicking_a_slice(kt, sample, page):
    with viewing(kt, sample) as viewer:
        page.open(f"{viewer.address}#tab=events")
        assert page.texts(".label.cpu .name") == [f"CPU {cpu}" for cpu in range(4)]
        assert f"{viewer.status['events']:,} events" in page.find("#summary").text
        ActionChains(page.driver).scroll_from_origin(ScrollOrigin.from_element(page.find("#canvas")), 0, -200).perform()
        page.settle()
        by_wheel, start = page.span, int(page.view["from"])
        assert by_wheel < 0.7 * (viewer.status["end"] - viewer.status["start"])
        page.until(lambda: page.times()[0] >= start)
        first = page.times()[0]
        ActionChains(page.driver).scroll_from_origin(ScrollOrigin.from_element(page.find("#events")), 0, 220).perform()
        page.settle()
        assert page.times()[0] > first
        page.press("w")
        assert page.span < by_wheel
        start, span = int(page.view["from"]), page.span
        page.press("d")
        assert int(page.view["from"]) > start and page.span == span
        start = int(page.view["from"])
        ActionChains(page.driver, duration=0).drag_and_drop_by_offset(page.find("#canvas"), 100, 0).perform()
        page.settle()
        assert int(page.view["from"]) < start

        page.open(viewer.address + NEAR_THE_STALL)
        page.select("cpu:0:1", 15_715_000_000)
        page.shows("#details h2", "hog 248")
        page.shows("#tooltip h2", "hog 248")
        query = "select ts, end_ns from slices where cpu = 1 and ts < 15715000000 and end_ns > 15715000000"
        ((start, end),) = kt.csv_rows("sql", query, sample)
        facts = page.facts()
        assert [int(facts[key].replace(".", "")) for key in ("Start", "End")] == [start, end]
        assert f"({end - start:,} ns)" in facts["Duration"]
        page.press("+", "m")
        page.find('[data-lane="state:0:248"]')
        assert "apart" in page.find("#ruler-canvas").get_attribute("aria-label")


def test_the_tooltip_follows_the_keys_which_go_by_character(kt, page):
    with viewing(kt, program()) as viewer:
        page.open(f"{viewer.address}#from={at(0)}&to={at(200)}")
        page.point_at("cpu:0:0", at(90)).perform()
        page.shows("#tooltip h2", "app 5")
        for kind in ("keydown", "keyup"):
            page.driver.execute_script(
                f"document.body.dispatchEvent(new KeyboardEvent('{kind}', {{key: 'd', code: 'KeyH', bubbles: true}}))"
            )
        page.until(lambda: not page.texts("#tooltip"))


@everywhere
def test_searching_filtering_and_clearing(kt, sample, page):
    matches = [one["ts"] for one in kt.events(sample, "--grep", "next_comm=hog")]
    with viewing(kt, sample) as viewer:
        total = viewer.status["events"]
        page.open(viewer.address)
        page.press("/", "next_comm=hog", Keys.ENTER)
        page.until(lambda: page.times("tr.selected") == matches[:1])
        page.shows("#count", f"{total:,} events, {len(matches)} matches")
        assert page.texts("#events tr.selected mark") == ["next_comm=hog"]
        page.press(Keys.ESCAPE, "n")
        page.until(lambda: page.times("tr.selected") == matches[1:2])
        page.press("N")
        page.until(lambda: page.times("tr.selected") == matches[:1])
        page.until(lambda: page.facts().get("prev_state", "0")[0] in "RSDI")

        page.press(Keys.ESCAPE)
        place = page.times()
        page.press(":", "sched_swi", Keys.TAB, "prev_st", Keys.TAB, "== ", Keys.ENTER)
        assert page.find("#filter").get_attribute("value") == "sched_switch: prev_state == "
        assert page.find("#filter-error").is_displayed() and "filter" not in page.view
        page.press("2", Keys.ENTER)
        blocked = [one["ts"] for one in kt.events(sample, "-F", "sched_switch: prev_state == 2")]
        page.shows("#count", f"{len(blocked)} of {total:,} events")
        assert next((time for time in blocked if time >= place[0]), blocked[-1]) in page.times()
        page.press(Keys.ESCAPE, "c", "1", Keys.ENTER, Keys.ESCAPE)
        assert page.texts(".label.cpu .name") == ["CPU 1"] and set(page.texts("#events td.cpu")) == {"1"}
        page.shows("#chips", "CPUs narrow the tracks")
        page.click("#clear")
        assert page.times()[:5] == place[:5] and len(page.all(".label.cpu")) == 4
        page.open(page.driver.current_url)
        page.until(lambda: page.times()[:5] == place[:5])

        page.press(Keys.END)
        page.until(lambda: page.texts("#events tr.selected td.number") == [str(total - 1)])
        page.press("?")
        assert "Zoom in" in page.find("#keys").text


@everywhere
def test_a_finding_leads_to_its_path_and_back(kt, inversion, page):
    finding = kt.ask("triage", inversion)["findings"][0]
    explained = kt.ask("explain", inversion, "--span", finding["span"])
    with viewing(kt, inversion) as viewer:
        page.open(viewer.address)
        page.click("#list tbody td", finding["verdict"]["text"])
        page.shows(".verdict", explained["verdict"]["text"])
        assert (int(page.view["a"]), int(page.view["b"])) == (explained["start_ns"], explained["end_ns"])
        assert int(page.view["from"]) < explained["start_ns"] and page.span < 2 * explained["delay_ns"]
        involved = {f"state:0:{one['pid']}" for one in [explained, explained["verdict"], *explained["path"]]}
        page.until(lambda: page.lanes()[0] == "path" and involved <= set(page.lanes()))
        step = max(explained["path"], key=lambda one: one["duration_ns"])
        page.until(lambda: page.count_pixels(f"state:0:{step['pid']}", "r > 150 && b > 120 && g < 60") > 200)
        before = page.view, page.lanes()
        page.open(page.driver.current_url)
        page.until(lambda: (page.view, page.lanes()) == before)
        page.click("[data-tab=spans]")
        page.shows("#list tbody tr:first-child", kt.ask("spans", inversion)["spans"][0]["name"])
        page.driver.back()
        page.until(lambda: (page.view, page.lanes()) == before)
        page.shows("#list", finding["verdict"]["text"])


def test_the_download_of_an_explanation_gives_its_verdict_again(kt, sample, page):
    worst = kt.ask("explain", sample, "--pid", "247")
    page.driver.execute_cdp_cmd("Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(kt.folder)})
    with viewing(kt, sample) as viewer:
        page.open(f"{viewer.address}#tab=delays")
        page.click("#list tbody tr", "cyclictest 247")
        page.shows(".verdict", worst["verdict"]["text"])
        page.click("#explanation [data-format=dat]")
        page.until((kt.folder / "stall.dat").exists)
        again = kt.ask("explain", kt.folder / "stall.dat", "--pid", "247")
        assert (again["delay_ns"], again["verdict"]["pid"]) == (worst["delay_ns"], worst["verdict"]["pid"])
        page.click("[data-tab=range]")
        page.shows("#tab-range table", "hog")
        page.shows("#flame button", "[running]")
        assert "0 ns on a CPU" not in next(one for one in page.all("#flame button") if one.text == "hog").get_attribute(
            "title"
        )
        page.click("#tab-range [data-format=dat]")
        page.until((kt.folder / "range.dat").exists)
        assert kt.events(kt.folder / "range.dat")[-1]["ts"] == worst["end_ns"]


def test_processes_wakers_and_explaining_any_span(kt, page):
    trace = kt.save(program())
    with viewing(kt, trace) as viewer:
        page.open(viewer.address + PROGRAM)
        group = page.lanes()[page.lanes().index("process:0:5") + 1 :]
        assert {"state:0:5", "markers:0:5", "state:0:6", "markers:0:6"} < set(group)
        assert {"load", "queue"} < set(page.texts(".label .name"))
        page.select("markers:0:6", at(400))
        assert page.facts()["Duration"].startswith("at least") and "end was not recorded" in page.facts()["Cut"]
        page.select("state:0:5", at(750))
        page.until(lambda: page.facts().get("Woken by") == "the interrupt eth0, on CPU 1")
        page.select("state:0:5", at(300))
        page.until(lambda: page.facts().get("Woken by") == "worker 6, on CPU 1")
        page.click("#details button", "Go to waker")
        page.until(lambda: page.facts().get("Task") == "worker 6")
        page.open(viewer.address + PROGRAM)
        for lane, options in [("state:0:5", ["--pid", "5", "--at", "1.0003"]), ("markers:0:5", ["--span", "frame 1"])]:
            page.select(lane, at(300))
            page.click("#details button", "Explain")
            page.shows(".verdict", kt.ask("explain", trace, *options)["verdict"]["text"])


def test_tracks_are_found_pinned_folded_and_brought_into_view(kt, sample, page):
    wide = Trace({cpu: [Event(15_000_000_000 + cpu, TICK, (cpu,))] for cpu in range(400)})
    with viewing(kt, sample, wide) as viewer:
        page.open(viewer.address)
        assert {"machine:0", "machine:1"} < set(page.lanes()) and len(page.lanes()) < 40
        page.click('[data-lane="cpu:0:1"]')
        page.press("*")
        page.driver.execute_script("document.querySelector('#timeline').scrollTop = 1e6")
        page.shows(".label", "CPU 399")
        assert page.find(".label.pinned").rect["y"] == page.find("#canvas").rect["y"]
        page.press("t", "hog 248")
        ActionChains(page.driver).key_down(Keys.SHIFT).send_keys(Keys.ENTER).key_up(Keys.SHIFT).send_keys(
            Keys.ESCAPE
        ).perform()
        page.find('[data-lane="state:0:248"]')
        page.open(viewer.address)
        page.click('[data-lane="cpus:0"]')
        assert "cpu:0:0" not in page.lanes()
        page.press("q", "cyclictest")
        assert set(page.texts(".label:not(.group) .name")) == {"cyclictest"}
        page.press(Keys.ESCAPE, "c")
        page.shows("#picker footer", "The first 200 of 400")


def test_every_loss_is_shown_with_its_count(kt, page):
    script = Script(APP, None).add(5, 0, MARKER, MARK_WRITE, "C|5|queue|3\n").switch(50, 0, WORKER, state=0)
    script.lose(0).add(400, 0, TICK, 1).switch(600, 0, APP).add(1000, 0, TICK, 2)
    script.cpus[1] = [Loss(1234), Event(at(800), TICK, (3,), 0), Event(at(1000), TICK, (4,), 0)]
    trace = kt.save(script.trace(symbols=SYMBOLS))
    with viewing(kt, trace) as viewer:
        page.open(f"{viewer.address}{PROGRAM}&tab=notices&show=state:0:5")
        page.shows("#tab-notices", "2 gaps: 1,239 events lost")
        page.shows("#tab-notices", "1234 events were lost before the first event")
        assert all(page.count_pixels(lane, RED) > 100 for lane in ("cpu:0:0", "cpu:0:1", "state:0:5", "counter:0:0"))
        page.point_at("cpu:0:1", at(300), 4).perform()
        page.shows("#tooltip h2", "1234 events were lost")
        page.click("[data-tab=delays]")
        page.shows("#list", "could not be timed")
        page.press("/", "lost", Keys.ENTER)
        page.shows("#message", "No event matches")
        page.press(Keys.ESCAPE, "/", "sched_switch", Keys.ENTER)
        page.shows("#count", f"{len([one for one in kt.events(trace) if one.get('event') == 'sched_switch'])} matches")


@everywhere
def test_a_slow_and_failing_link(kt, sample, page):
    with viewing(kt, sample) as viewer, linked(viewer) as link:
        link.delay, link.drops = 0.05, {"tracks", "explain"}
        page.open(f"{link.address}{NEAR_THE_STALL}&tab=events&explain=pid%3D247", settles=False)
        page.shows("#banner", "does not answer")
        page.shows("#explanation", "No answer from the server")
        assert "missing" in page.find("#canvas").get_attribute("aria-label")
        assert page.count_pixels("cpu:0:2", "r < 245") > page.count_pixels("cpu:0:2", "r >= 245")
        link.drops = set()
        page.shows(".verdict", "hog")
        page.until(lambda: page.find("#canvas").get_attribute("aria-label") == "Tracks" and not page.texts("#banner"))
        page.until(page.times)

        link.holds = {"events"}
        ActionChains(page.driver).send_keys(":", "softirq_raise", Keys.ENTER).perform()
        page.shows("#events .empty", "Filtering…")
        assert not page.times()
        link.holds = set()
        page.until(lambda: set(page.texts("#events td.event")) == {"softirq_raise"})

        link.answers["cut"] = lambda _: (400, {"refusal": "the range has too many events"})
        page.click("#explanation [data-format=dat]")
        page.shows("#explanation .outcome", "Not downloaded: the range has too many events")


def test_lists_that_are_opened_early_fill_in(kt, sample, page):
    with viewing(kt, sample) as viewer, linked(viewer) as link:
        link.delay, link.answers["status"] = 0.1, lambda status: (200, {**status, "ready": False, "progress": 0.4})
        page.open(f"{link.address}#event=123456789012345678", settles=False)
        page.shows("#progress", "40%")
        ActionChains(page.driver).send_keys("t").perform()
        page.shows("#picker", "Reading the trace")
        link.answers.clear()
        page.shows("#picker li", "cyclictest 247")
        page.shows("#list", "hog")
        page.shows("#message", "not in this trace")
        page.press(Keys.ESCAPE)
        page.click("[data-tab=events]")
        page.until(page.times)


@everywhere
def test_a_changed_file_a_stopped_server_and_a_restart(kt, sample, page):
    trace = shutil.copy(sample, kt.folder / "trace.dat")
    with viewing(kt, trace) as viewer:
        page.open(viewer.address + NEAR_THE_STALL)
        os.replace(shutil.copy(sample, kt.folder / "new.dat"), trace)
        page.shows("#banner", "trace.dat has changed")
    page.shows("#banner", "does not answer")
    ActionChains(page.driver).send_keys("0").perform()
    page.until(lambda: "missing" in page.find("#canvas").get_attribute("aria-label"))
    page.until(lambda: "from" not in page.view)
    page.driver.back()
    with viewing(kt, trace, port=urllib.parse.urlsplit(viewer.address).port) as again:
        page.shows("#banner", "restarted")
        first = page.driver.current_window_handle
        page.driver.switch_to.new_window("tab")
        page.open(again.address)
        page.until(lambda: page.view.get("from") == "15680000000")
        page.driver.close()
        page.driver.switch_to.window(first)
        page.find("#banner input").send_keys(again.address[:-1])
        ActionChains(page.driver).send_keys("/").perform()
        page.until(lambda: page.driver.current_url.startswith(again.address))
        page.settle()
        assert page.span == 40_000_000 and not page.texts("#banner")


def test_two_machines_with_the_same_pid(kt, page):
    def machine(name, wait):
        task = (name, 64, 120)
        script = Script(OTHER, OTHER[:1] + (8, 120)).wake(10, 0, task, 0).switch(10 + wait, 0, task, state=0)
        return script.add(500, 0, TICK, 1).add(500, 1, TICK, 2).trace().write(kt.folder / f"{name}.dat")

    with viewing(kt, machine("host", 300), machine("guest", 100)) as viewer:
        page.open(f"{viewer.address}{PROGRAM}&tab=events")
        assert set(page.texts("#events td.source")) == {"host.dat", "guest.dat"}
        page.press("t", "64 guest.dat", Keys.ENTER, Keys.ESCAPE)
        page.until(lambda: set(page.texts("#events td.source")) == {"guest.dat"})
        page.shows("#chips", "guest 64 in guest.dat")
        page.click("[data-tab=delays]")
        page.click("#list tbody tr", "guest.dat")
        assert len(page.all("#list tbody tr")) == 1
        page.shows(".verdict", "guest")
        assert "state:1:64" in page.lanes() and "host" not in page.texts(".verdict")[0]
        page.open(viewer.address + PROGRAM)
        page.press("p", "tick: n host", Keys.ENTER, Keys.ESCAPE)
        for cpu in (0, 1):
            page.point_at(f"field:0@{cpu}:n:tick", at(500)).perform()
            page.shows("#tooltip h2", f"n: {cpu + 1}")


def test_going_to_a_time_copying_rows_and_resizing(kt, sample, page):
    lines = kt.lines(sample)[1:]
    page.driver.execute_cdp_cmd(
        "Browser.grantPermissions", {"permissions": ["clipboardReadWrite", "clipboardSanitizedWrite"]}
    )
    page.driver.set_window_size(1024, 760)
    try:
        with viewing(kt, sample) as viewer:
            page.open(viewer.address)
            page.press("g", "99.5", Keys.ENTER)
            page.shows("#message", "Give a time from 14.")
            page.press(Keys.ESCAPE, "g", lines[5000][:70], Keys.ENTER)
            wanted = kt.events(sample)[5000]["ts"]
            page.until(lambda: page.times()[:1] == [wanted])
            assert int(page.view["from"]) < wanted < int(page.view["to"])
            assert page.find("#events td.text").rect["width"] > 450
            page.click("#events tbody tr")
            assert page.find("#events td.text").rect["width"] > 250
            page.press("J", "J")
            page.click("#copy")
            page.shows("#message", "Copied 3 events")
            copied = page.driver.execute_async_script("navigator.clipboard.readText().then(arguments[0])")
            assert copied.split("\n")[:-1] == lines[5000:5003]
            width = page.find("#events th.task").rect["width"]
            ActionChains(page.driver).drag_and_drop_by_offset(page.find("th.task .handle"), -40, 0).perform()
            assert page.find("#events th.task").rect["width"] == pytest.approx(width - 40, abs=2)
            ActionChains(page.driver).double_click(page.find("th.task .handle")).perform()
            assert page.find("#events th.task").rect["width"] < 20
            page.press("|", "_")
            assert not page.texts("#details") and page.find("#panel").rect["height"] < 40
    finally:
        page.driver.set_window_size(1440, 900)


def test_functions_and_samples_lead_to_their_longest(kt, page):
    timerlat = plain("timerlat", "seqnum", "context", "timer_latency", system="ftrace")
    records = []
    for start, length in [(1000, 300), (2000, 900), (4000, 500)]:
        records += [Event(start, ENTRY, (HELPER, 0)), Event(start + length, EXIT, (HELPER, 0, start, start + length))]
    records += [
        Event(5000, ENTRY, (SCHEDULE, 0)),
        Event(6000, timerlat, (1, 0, 70)),
        Event(7000, timerlat, (2, 0, 400)),
    ]
    trace = kt.save(Trace({0: records}, symbols=SYMBOLS))
    longest = {one["name"]: one["max_ns"] for one in kt.ask("funcs", trace)["functions"]}
    with viewing(kt, trace) as viewer:
        page.open(viewer.address)
        page.click("[data-tab=functions]")
        page.click("#list tbody tr", "helper")
        page.until(lambda: page.facts().get("Duration") == f"{longest['helper']} ns")
        assert page.facts()["Start"] == "0.000002000"
        page.click("[data-tab=samples]")
        page.click("#list tbody tr:first-child", "400 ns")
        assert (page.view["a"], page.view["b"]) == ("6600", "7000")


def test_names_like_html_stay_text(kt, page):
    task, marker = "<img src=x>", "</script><script>document.title='x'</script><!--"
    records = [
        Event(1000, SWITCH, ("idle", 0, 120, 0, task, 5, 120), 0),
        Event(2000, MARKER, (MARK_WRITE, f"B|5|{marker}\n"), 5),
        Event(8000, MARKER, (MARK_WRITE, "E|5\n"), 5),
        Event(9000, SWITCH, (task, 5, 120, 1, "idle", 0, 120), 5),
    ]
    path = Trace({0: records}, symbols=SYMBOLS, names={5: task}).write(kt.folder / "<b>trace")
    with viewing(kt, path) as viewer:
        page.open(f"{viewer.address}#from=950&to=9050&tab=events")
        page.select("markers:0:5", 5000)
        page.shows("#details h2", marker)
        page.shows("#tooltip", marker)
        page.shows("#events", task)
        page.shows(".label", task)
        page.press("t")
        page.shows("#picker", task)
        assert page.find("#title").text == "<b>trace"
        assert len(page.all("img")) == len(page.all("script")) == 1 and not page.all("b")
        page.driver.get("about:blank")
    kt.run("explain", path, "--span", "*", "--html", kt.folder / "page.html")
    page.open((kt.folder / "page.html").as_uri())
    page.shows(".verdict", marker)
    assert len(page.all("img")) == 1 and len(page.all("script")) == 2 and not page.all("b")


@everywhere
def test_a_finding_as_one_page(kt, inversion, page):
    finding = kt.ask("triage", inversion, "--html", kt.folder / "page.html")["findings"][0]
    page.open((kt.folder / "page.html").as_uri())
    page.shows(".verdict", finding["verdict"]["text"])
    page.until(lambda: f"state:0:{finding['verdict']['pid']}" in page.lanes())
    page.press("w")
    page.select(f"markers:0:{finding['pid']}", finding["start_ns"] + finding["duration_ns"] // 2)
    page.shows("#details h2", finding["span"])
    assert f"({finding['duration_ns']:,} ns)" in page.facts()["Duration"]
    assert (
        page.driver.execute_script(
            "return performance.getEntriesByType('resource').filter(one => !one.name.startsWith('data:'))"
        )
        == []
    )


def test_the_ruler_counts_from_zero_where_zero_is_in_view(kt, page):
    with viewing(kt, kt.save(Trace({0: [Event(1, TICK, (1,)), Event(50_000_000, TICK, (2,))]}))) as viewer:
        page.open(viewer.address + "#from=-1000000&to=50000000")
        assert int(page.view["from"]) < 0 and page.find("#origin").text == ""
