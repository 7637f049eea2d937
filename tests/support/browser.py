"""Headless browsers that reach only this machine, the viewer's page in one, and a link that can fail."""

import json
import os
import shutil
import threading
import time
import urllib.error
import urllib.parse
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver import ActionChains
from selenium.webdriver.chrome.service import Service as ChromeService
from selenium.webdriver.firefox.service import Service as FirefoxService
from selenium.webdriver.support.ui import WebDriverWait
from viewer import OPENER

QUIET = "disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync no-proxy-server"
TOOLS = Path(__file__).parents[2] / "build-browser/bin"


def start_chromium():
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        pytest.skip("chromium and chromedriver are not installed")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in ["headless", "window-size=1440,900", *QUIET.split(), *(["no-sandbox"] if os.geteuid() == 0 else [])]:
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    options.ignore_local_proxy_environment_variables()
    return webdriver.Chrome(service=ChromeService(shutil.which("chromedriver")), options=options)


def start_firefox():
    driver = shutil.which("geckodriver") or shutil.which("geckodriver", path=TOOLS)
    if not (shutil.which("firefox-esr") and driver):
        pytest.skip("firefox-esr and geckodriver are not installed")
    options = webdriver.FirefoxOptions()
    options.binary_location = str(Path(shutil.which("firefox-esr")).resolve())
    for flag in ("-headless", "--width=1440", "--height=900"):
        options.add_argument(flag)
    preferences = {"network.dns.disabled": True, "network.proxy.type": 0, "network.trr.mode": 5}
    preferences |= {"network.captive-portal-service.enabled": False, "network.connectivity-service.enabled": False}
    for name, value in preferences.items():
        options.set_preference(name, value)
    options.ignore_local_proxy_environment_variables()
    return webdriver.Firefox(service=FirefoxService(driver, log_path=os.devnull), options=options)


class Page:
    def __init__(self, driver):
        self.driver = driver
        self.logs()

    def logs(self):
        """Only Chromium gives them."""
        return self.driver.get_log("browser") if self.driver.name != "firefox" else []

    def open(self, address, settles=True):
        self.driver.get("about:blank")
        self.driver.get(address)
        if settles:
            self.settle()

    def until(self, condition):
        waiting = WebDriverWait(self.driver, 40, 0.05, ignored_exceptions=[StaleElementReferenceException])
        return waiting.until(lambda _: condition())

    def settle(self):
        """Until what the last input changed has been fetched, drawn, and saved in the address."""
        for _ in range(2):
            self.driver.execute_async_script("setTimeout(() => requestAnimationFrame(arguments[0]), 170)")
            self.until(lambda: self.all("#timeline[aria-busy=false]") and not self.all("#events[aria-busy=true]"))

    def all(self, selector):
        return self.driver.find_elements("css selector", selector)

    def find(self, selector):
        return self.until(lambda: self.all(selector))[0]

    def texts(self, selector):
        """Of the elements that are shown."""
        script = "return [...document.querySelectorAll(arguments[0])].filter(e => e.checkVisibility()).map(e => e.textContent)"
        return self.driver.execute_script(script, selector)

    def shows(self, selector, text):
        with suppress(Exception):
            return self.until(lambda: any(text in one for one in self.texts(selector)))
        raise AssertionError(f"{selector} lacks {text!r}: {self.texts(selector)[:20]}")

    def click(self, selector, text=""):
        self.until(lambda: any(one.click() or True for one in self.all(selector) if text in one.text))
        self.settle()

    def press(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()
        self.settle()

    def facts(self, selector="#details"):
        return dict(zip(self.texts(f"{selector} dt"), self.texts(f"{selector} dd"), strict=False))

    def times(self, rows="tbody tr"):
        return [int(text.replace(".", "")) for text in self.texts(f"#events {rows} td.time")]

    def lanes(self):
        script = "return [...document.querySelectorAll('.label')].sort((a, b) => a.offsetTop - b.offsetTop).map(e => e.dataset.lane)"
        return self.driver.execute_script(script)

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

    def select(self, lane, time, down=12):
        self.point_at(lane, time, down).click().perform()
        self.settle()

    def count_pixels(self, lane, condition):
        """`condition` is JavaScript on r, g and b."""
        script = f"""const label = document.querySelector(`[data-lane="${{arguments[0]}}"]`), canvas = document.querySelector("#canvas");
            const {{data}} = canvas.getContext("2d").getImageData(0, label.offsetTop, canvas.width, label.offsetHeight);
            let count = 0;
            for (let at = 0; at < data.length; at += 4) {{ const [r, g, b] = data.subarray(at); count += {condition}; }}
            return count;"""
        return self.driver.execute_script(script, lane)

    def leave(self):
        """A refusal or a failed request is logged too, and is no fault of the page."""
        self.driver.get("about:blank")
        problems = [entry["message"] for entry in self.logs() if entry["level"] in ("SEVERE", "WARNING")]
        problems = [one for one in problems if "Failed to load resource" not in one and "getImageData" not in one]
        assert not problems, problems


class Link(BaseHTTPRequestHandler):
    """Passes requests on to the viewer. The server's `drops`, `holds` and `answers` name routes that it does not."""

    def do_GET(self):
        server, route = self.server, urllib.parse.urlsplit(self.path).path.rpartition("/api/")[2]
        while route in server.holds:
            time.sleep(0.02)
        if route in server.drops:
            return
        status, kind = 200, "application/json"
        try:
            with OPENER.open(server.origin + self.path, timeout=60) as response:
                kind, body = response.headers["Content-Type"], response.read()
        except urllib.error.HTTPError as error:
            status, body = error.code, error.read()
        if route in server.answers:
            status, answer = server.answers[route](json.loads(body) if kind == "application/json" else None)
            body = json.dumps(answer).encode()
        time.sleep(server.delay)
        with suppress(OSError):
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def linked(viewer):
    address = urllib.parse.urlsplit(viewer.address)
    with ThreadingHTTPServer(("127.0.0.1", 0), Link) as link:
        link.origin, link.address = f"http://{address.netloc}", f"http://127.0.0.1:{link.server_port}{address.path}"
        link.drops, link.holds, link.answers, link.delay = set(), set(), {}, 0
        threading.Thread(target=link.serve_forever).start()
        try:
            yield link
        finally:
            link.drops, link.holds = link.holds, set()
            link.shutdown()
