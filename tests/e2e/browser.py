"""A real Chromium, with the few things that the tests do in it."""

import os
import shutil
from pathlib import Path

from selenium import webdriver
from selenium.webdriver.chrome.service import Service

from .project import wait_for

DESK, PHONE = (1280, 800), (390, 844)


def start_chromium(folder):
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    quiet = "disable-quic no-first-run disable-background-networking disable-component-update"
    for flag in ["headless", "disable-gpu", "disable-sync", "no-proxy-server", *quiet.split()]:
        options.add_argument(f"--{flag}")
    options.add_argument(f"--user-data-dir={folder}")
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.accept_insecure_certs = True
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    return webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)


class Browser:
    """It reads the page by script, in one step, since a live page replaces its elements."""

    def __init__(self, driver):
        self.driver = driver
        self.resize(DESK)

    def open(self, address):
        self.driver.get("about:blank")
        self.driver.get(address.as_uri() if isinstance(address, Path) else address)

    def resize(self, size):
        metrics = {"width": size[0], "height": size[1], "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        self.driver.execute_async_script("requestAnimationFrame(() => setTimeout(arguments[0]))")

    def each(self, selector, expression):
        """The value of the expression for each element, which it calls `e`."""
        script = f"return [...document.querySelectorAll(arguments[0])].map(e => {expression})"
        return self.driver.execute_script(script, selector)

    def texts(self, selector):
        return self.each(selector, "e.innerText ?? e.textContent")

    def text(self, selector="body"):
        return "\n".join(self.texts(selector))

    def wait(self, text, selector="body"):
        wait_for(lambda: text in self.text(selector))

    def boxes(self, selector):
        return self.each(selector, "e.getBoundingClientRect().toJSON()")

    def find(self, selector, text=""):
        found = self.driver.find_elements("css selector", selector)
        return next(one for one in found if text in one.get_attribute("textContent"))

    def click(self, selector, text=""):
        self.find(selector, text).click()

    def follow(self, selector, text=""):
        """Clicks what leads to another page."""
        self.driver.execute_script("window.left = true")
        self.click(selector, text)
        arrived = "return !window.left && document.readyState === 'complete'"
        wait_for(lambda: self.driver.execute_script(arrived))

    def press(self, *keys):
        for key in keys:
            self.driver.switch_to.active_element.send_keys(key)

    def in_first_screen(self, selector):
        height = self.driver.execute_script("return innerHeight - scrollY")
        return all(box["bottom"] <= height for box in self.boxes(selector))

    def look(self, name):
        """Nothing may leave the screen sideways. Pictures go to $MUSTER_SCREENSHOTS."""
        for kind, size in (("phone", PHONE), ("desk", DESK)):
            self.resize(size)
            if folder := os.environ.get("MUSTER_SCREENSHOTS"):
                height = self.driver.execute_script("return document.body.scrollHeight")
                self.resize((size[0], size[1] if self.texts("dialog") else min(height, 2400)))
                self.driver.save_screenshot(f"{folder}/{name}-{kind}.png")
                self.resize(size)
            assert self.each("html, dialog", "e.scrollWidth - e.clientWidth").count(0) == len(
                self.texts("html, dialog")
            ), kind

    def script_errors(self):
        return [entry for entry in self.driver.get_log("browser") if entry["source"] != "network"]
