"""The viewer's page, in a real headless Chromium."""

import os
import re
import shutil
import urllib.parse

import pytest
from datfile import Event, Trace
from events import MARK_WRITE, MARKER, SWITCH, SYMBOLS, TICK
from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin
from selenium.webdriver.support.ui import WebDriverWait
from viewer import viewing

pytestmark = pytest.mark.browser

QUIET = "disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync no-proxy-server"


def start_browser():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in ["headless", "window-size=1440,900", *QUIET.split(), *(["no-sandbox"] if os.geteuid() == 0 else [])]:
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    options.ignore_local_proxy_environment_variables()
    return webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)


@pytest.fixture(scope="module")
def browser():
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        pytest.skip("chromium and chromedriver are not installed")
    with start_browser() as driver:
        yield driver


class Page:
    def __init__(self, driver):
        self.driver = driver

    def open(self, address):
        self.driver.get("about:blank")
        self.driver.get(address)
        self.settle()

    def until(self, condition):
        waiting = WebDriverWait(self.driver, 60, 0.05, ignored_exceptions=[StaleElementReferenceException])
        return waiting.until(lambda _: condition())

    def settle(self):
        """Until what the last input changed has been fetched, drawn, and saved in the address."""
        self.driver.execute_async_script("setTimeout(() => requestAnimationFrame(arguments[0]), 200)")
        self.until(lambda: len(self.all("#timeline[aria-busy=false], #events[aria-busy=false]")) == 2)

    def all(self, selector):
        return self.driver.find_elements("css selector", selector)

    def find(self, selector):
        return self.until(lambda: self.all(selector))[0]

    def texts(self, selector):
        return self.driver.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)", selector
        )

    def shows(self, selector, text):
        return self.until(lambda: any(text in one for one in self.texts(selector)))

    def press(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()
        self.settle()

    @property
    def view(self):
        return dict(urllib.parse.parse_qsl(urllib.parse.urlsplit(self.driver.current_url).fragment))

    @property
    def span(self):
        return int(self.view["to"]) - int(self.view["from"])

    def point_at(self, lane, time, down=12):
        canvas, label = self.find("#canvas"), self.find(f'[data-lane="{lane}"]').rect
        x = canvas.rect["width"] * ((time - int(self.view["from"])) / self.span - 0.5)
        y = label["y"] + down - canvas.rect["y"] - canvas.rect["height"] / 2
        return ActionChains(self.driver, duration=0).move_to_element_with_offset(canvas, int(x), int(y))


@pytest.fixture
def page(browser):
    browser.get_log("browser")
    yield Page(browser)
    browser.get("about:blank")


def leave_cleanly(page):
    page.driver.get("about:blank")
    assert [entry for entry in page.driver.get_log("browser") if entry["level"] in ("SEVERE", "WARNING")] == []


def test_zooming_panning_and_clicking_a_slice(kt, sample, page):
    with viewing(kt, sample) as viewer:
        page.open(viewer.address)
        assert page.texts(".label .name") == [f"CPU {cpu}" for cpu in range(len(page.all(".label")))]
        assert f"{viewer.status['events']:,} events" in page.find("#summary").text
        ActionChains(page.driver).scroll_from_origin(ScrollOrigin.from_element(page.find("#canvas")), 0, -200).perform()
        page.settle()
        by_wheel, start = page.span, int(page.view["from"])
        assert by_wheel < 0.7 * (viewer.status["end"] - viewer.status["start"])
        assert int(page.texts("#events td.time")[0].replace(".", "")) >= start
        page.press("w")
        assert page.span < by_wheel
        start, span = int(page.view["from"]), page.span
        page.press("d")
        assert int(page.view["from"]) > start and page.span == span
        start = int(page.view["from"])
        ActionChains(page.driver, duration=0).drag_and_drop_by_offset(page.find("#canvas"), 100, 0).perform()
        page.settle()
        assert int(page.view["from"]) < start

        page.open(f"{viewer.address}#from=15680000000&to=15720000000")
        page.point_at("cpu:0:1", 15_715_000_000).perform()
        page.shows("#tooltip h2", "hog 248")
        page.point_at("cpu:0:1", 15_715_000_000).click().perform()
        page.shows("#details h2", "hog 248")
        page.press("+", "m")
        page.find('[data-lane="state:0:248"]')
        assert "apart" in page.find("#ruler-canvas").get_attribute("aria-label")
        page.press(Keys.ARROW_RIGHT)
        page.until(lambda: page.view["span"] == f"cpu:0:1@0@{page.view['b']}")

        page.open(f"{viewer.address}#from=15689103000&to=15689103030")
        assert any("15.689103" in text for text in page.texts("#origin"))
        leave_cleanly(page)


def test_searching_filtering_and_clearing(kt, sample, page):
    matches = [one["ts"] for one in kt.events(sample, "--grep", "next_comm=hog")]
    with viewing(kt, sample) as viewer:
        page.open(viewer.address)
        everything = page.texts("#events tbody tr")

        def selected():
            return [int(text.replace(".", "")) for text in page.texts("#events tr.selected td.time")]

        page.press("/", "next_comm=hog", Keys.ENTER)
        page.until(lambda: selected() == matches[:1])
        page.press(Keys.ESCAPE, "n")
        page.until(lambda: selected() == matches[1:2])
        page.press("N")
        page.until(lambda: selected() == matches[:1])
        page.shows("#details", "next_pid")

        page.press(Keys.ESCAPE, ":", "sched_swi", Keys.TAB, "prev_st", Keys.TAB, "== ", Keys.ENTER)
        assert page.find("#filter").get_attribute("value") == "sched_switch: prev_state == "
        assert page.find("#filter-error").is_displayed() and "filter" not in page.view
        page.press("2", Keys.ENTER)
        page.until(lambda: all("prev_state=D" in row for row in page.texts("#events tbody tr")))
        page.press(Keys.ESCAPE, "c", "1", Keys.ENTER, Keys.ESCAPE)
        assert page.texts(".label .name") == ["CPU 1"] and set(page.texts("#events td.cpu")) == {"1"}
        page.find("#clear").click()
        page.settle()
        assert page.texts("#events tbody tr")[:5] == everything[:5] and len(page.all(".label")) > 1
        assert set(page.view) == {"search"}

        page.press(Keys.END)
        page.until(lambda: page.texts("#events tr.selected td.number") == [str(viewer.status["events"] - 1)])
        page.press("?")
        assert "Zoom in" in page.find("#keys").text
        leave_cleanly(page)


def test_the_worst_latency_and_reloading(kt, sample, page):
    with viewing(kt, sample) as viewer:
        page.open(viewer.address)
        page.find("[data-tab=latency]").click()
        page.until(lambda: [row for row in page.all("#latencies tr") if "cyclictest 247" in row.text])[0].click()
        page.shows("#explanation .legend span", "hog")
        page.press("l", "p", "sched_switch next_prio", Keys.ENTER, Keys.ESCAPE)
        assert "114.9 ms" in page.find("#latencies tr.selected").text
        assert (
            int(page.view["from"]) < 15_689_103_000 < 15_803_000_000 < int(page.view["to"]) and page.span < 200_000_000
        )

        def seen():
            return page.view, page.texts(".label"), page.texts("#explanation"), page.find("#canvas").screenshot_as_png

        before = seen()
        page.open(page.driver.current_url)
        page.until(lambda: seen() == before)
        page.press("3")
        page.shows("#tab-range table", "hog")
        assert re.fullmatch(
            r".*/api/cut\?from=15689102845&to=1580\d+&format=dat", page.find("#tab-range a").get_attribute("href")
        )
        leave_cleanly(page)


def test_names_like_html_stay_text(kt, page):
    task, marker = "<img src=x>", "<script>document.title='x'</script>"
    records = [
        Event(1000, SWITCH, ("idle", 0, 120, 0, task, 5, 120), 0),
        Event(2000, MARKER, (MARK_WRITE, f"B|5|{marker}\n"), 5),
        Event(8000, MARKER, (MARK_WRITE, "E|5\n"), 5),
        Event(9000, SWITCH, (task, 5, 120, 1, "idle", 0, 120), 5),
    ]
    path = Trace({0: records}, symbols=SYMBOLS, names={5: task}).write(kt.folder / "<b>trace")
    with viewing(kt, path) as viewer:
        page.open(f"{viewer.address}#from=950&to=9050")
        page.point_at("markers:0:5", 5000).click().perform()
        page.shows("#details h2", marker)
        page.shows("#tooltip", marker)
        page.shows("#events", task)
        page.shows(".label", task)
        page.press("t")
        page.shows("#picker", task)
        assert page.find("#title").text == "<b>trace"
        assert len(page.all("img")) == len(page.all("script")) == 1 and not page.all("b")
        leave_cleanly(page)


def test_hundreds_of_cpus_and_several_traces(kt, sample, page):
    wide = Trace({cpu: [Event(15_000_000_000 + cpu, TICK, (cpu,))] for cpu in range(400)})
    with viewing(kt, sample, wide) as viewer:
        page.open(viewer.address)
        assert len(page.all(".label.heading")) == 2 and len(page.all(".label")) < 40
        page.driver.execute_script("document.querySelector('#timeline').scrollTop = 1e6")
        page.shows(".label", "CPU 399")
        leave_cleanly(page)
