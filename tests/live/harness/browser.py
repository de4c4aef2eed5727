"""Headless Chromium, used as a person would use it: by mouse and keys, reading what is shown."""
import json
import os
import shutil
from pathlib import Path
from typing import Any

from selenium import webdriver
from selenium.webdriver.chrome.service import Service

ROW_HEIGHT = 20
FLAGS = ("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update",
         "--disable-dev-shm-usage", "--window-size=1280,900")


class Browser:
    def __init__(self) -> None:
        chromium = shutil.which("chromium") or shutil.which("chromium-browser")
        driver = shutil.which("chromedriver")
        assert chromium and driver, "Chromium is missing: run scripts/install-deps test"
        options: Any = webdriver.ChromeOptions()
        options.binary_location = chromium
        for flag in FLAGS + (("--no-sandbox",) if os.geteuid() == 0 else ()):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
        self.driver: Any = webdriver.Chrome(service=Service(driver), options=options)

    def close(self) -> None:
        self.driver.quit()

    def open(self, path: Path, scheme: str = "light") -> None:
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {
            "features": [{"name": "prefers-color-scheme", "value": scheme}]})
        self.driver.get(path.as_uri())

    def complaints(self) -> list[str]:
        """Console messages, and requests for anything but a page, since the last call."""
        events = [json.loads(entry["message"])["message"]
                  for entry in self.driver.get_log("performance")]
        requests = [event["params"] for event in events
                    if event["method"] == "Network.requestWillBeSent"]
        return [entry["message"] for entry in self.driver.get_log("browser")] + [
            request["request"]["url"] for request in requests
            if request["documentURL"].startswith("file:")
            and request["request"]["url"] not in (request["documentURL"], "data:,")]

    def find(self, selector: str) -> Any:
        return self.driver.find_element("css selector", selector)

    def text(self, selector: str) -> str:
        return " ".join(self.find(selector).text.split())

    def table(self, selector: str) -> list[list[str]]:
        return list(self.driver.execute_script(
            "return [...arguments[0].tBodies[0].rows].map("
            "row => [...row.cells].map(cell => cell.title || cell.textContent))",
            self.find(selector)))

    def press(self, *keys: str) -> None:
        self.driver.switch_to.active_element.send_keys(*keys)

    def mouse(self, action: str, selector: str, across: float, down: float) -> None:
        """`across` is a part of the element's width, and `down` is in pixels."""
        box = self.find(selector).rect
        self.driver.execute_cdp_cmd("Input.dispatchMouseEvent", {
            "type": f"mouse{action}", "x": box["x"] + across * box["width"], "y": box["y"] + down,
            "button": "left", "clickCount": 1})

    def drag(self, selector: str, start: float, end: float, down: float = 10) -> None:
        self.mouse("Pressed", selector, start, down)
        self.mouse("Moved", selector, end, down)
        self.mouse("Released", selector, end, down)

    def click_frame(self, across: float, depth: int) -> None:
        self.drag("#frames", across, across, (depth + 0.5) * ROW_HEIGHT)

    def frame_color(self, across: float, depth: int) -> tuple[int, ...]:
        """Red, green, blue and opacity, from above the frame's text."""
        return tuple(self.driver.execute_script(
            "const [canvas, across, y] = arguments, copy = new OffscreenCanvas(1, 1);"
            "const context = copy.getContext('2d');"
            "context.drawImage(canvas, -Math.round(across * canvas.width), -y);"
            "return [...context.getImageData(0, 0, 1, 1).data]",
            self.find("#frames"), across, depth * ROW_HEIGHT + 1))
