"""Headless browsers, used as a person would use them: by mouse and keys, reading what is shown."""
import abc
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from selenium import webdriver
from selenium.webdriver.chrome.service import Service as ChromiumService
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.firefox.service import Service as FirefoxService

from . import paths

ROW_HEIGHT = 20
WINDOW = (1280, 1000)
FLAGS = ("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update",
         "--disable-dev-shm-usage")
# The page spaces out small changes to its address by less than this.
SETTLE = "setTimeout(() => requestAnimationFrame(() => arguments[0]()), 110)"
NEXT_FRAME = "requestAnimationFrame(() => setTimeout(arguments[0]))"


def find_program(*names: str) -> str:
    found = [path for name in names if (path := shutil.which(name))]
    assert found, f"{names[0]} is missing: run scripts/install-deps test"
    return found[0]


class Browser(abc.ABC):
    driver: Any

    @abc.abstractmethod
    def prefer(self, scheme: str) -> None:
        """Light or dark."""

    @abc.abstractmethod
    def complaints(self) -> list[str]:
        """What pages have done wrong since the last call."""

    def close(self) -> None:
        self.driver.quit()

    def resize(self, width: int = WINDOW[0], height: int = WINDOW[1]) -> None:
        self.driver.set_window_size(width, height)

    def open(self, path: Path, view: str = "") -> None:
        self.visit(path.as_uri() + view)

    def visit(self, address: str) -> None:
        """Loads it anew, as in a colleague's browser."""
        self.driver.get("about:blank")
        self.driver.get(address)
        self.driver.execute_async_script(NEXT_FRAME)

    def address(self) -> str:
        self.driver.execute_async_script(SETTLE)
        return str(self.driver.current_url)

    def travel(self, way: str) -> None:
        """Back, forward or refresh."""
        self.address()
        getattr(self.driver, way)()
        self.driver.execute_async_script(NEXT_FRAME)

    def find(self, selector: str) -> Any:
        return self.driver.find_element("css selector", selector)

    def text(self, selector: str) -> str:
        return " ".join(self.find(selector).text.split())

    def texts(self, selector: str) -> list[str]:
        return list(self.driver.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map(one => one.textContent)",
            selector))

    def table(self, selector: str) -> list[list[str]]:
        return list(self.driver.execute_script(
            "return [...arguments[0].tBodies[0].rows].map(row => [...row.cells].map("
            "cell => cell.title.split('\\n')[0] || cell.textContent))", self.find(selector)))

    def box(self, selector: str) -> dict[str, float]:
        """Where it is in the window."""
        return dict(self.driver.execute_script(
            "return arguments[0].getBoundingClientRect().toJSON()", self.find(selector)))

    def keyboard(self) -> Any:
        chains: Any = webdriver.ActionChains
        return chains(self.driver)

    def press(self, *keys: str) -> None:
        """Each goes to whatever has the focus by then."""
        self.keyboard().send_keys(*keys).perform()

    def chord(self, modifier: str, key: str) -> None:
        self.keyboard().key_down(modifier).send_keys(key).key_up(modifier).perform()

    def search(self, query: str) -> None:
        """Types it, and goes back to the graph."""
        self.press("/", query, Keys.DOWN)

    def click(self, selector: str, text: str = "") -> None:
        """The first such element whose text ends so."""
        index = next(i for i, own in enumerate(self.texts(selector)) if own.endswith(text))
        self.driver.find_elements("css selector", selector)[index].click()

    def mouse(self, selector: str, *across: float, down: float = 10, presses: bool = False) -> None:
        """Each of `across` is a part of the element's width, and `down` is in pixels."""
        box = self.box(selector)
        actions: Any = ActionBuilder(self.driver, duration=0)
        for i, part in enumerate(across):
            actions.pointer_action.move_to_location(round(box["x"] + part * box["width"]),
                                                    round(box["y"] + down))
            if presses and not i:
                actions.pointer_action.pointer_down()
        if presses:
            actions.pointer_action.pointer_up()
        actions.perform()
        self.driver.execute_async_script(NEXT_FRAME)

    def drag(self, selector: str, *across: float) -> None:
        self.mouse(selector, *across, presses=True)

    def point_at_frame(self, across: float, depth: int, presses: bool = False) -> None:
        self.driver.execute_async_script(NEXT_FRAME)
        self.mouse("#frames", across, down=(depth + 0.5) * ROW_HEIGHT, presses=presses)

    def click_frame(self, across: float, depth: int) -> None:
        self.point_at_frame(across, depth, presses=True)

    def frame_color(self, across: float, depth: int, down: int = 1) -> tuple[int, ...]:
        """Red, green, blue and opacity; by default from above the frame's text."""
        return tuple(self.driver.execute_script(
            "const [canvas, across, y] = arguments, copy = document.createElement('canvas');"
            "const context = copy.getContext('2d');"
            "context.drawImage(canvas, -Math.round(across * canvas.width), -y);"
            "return [...context.getImageData(0, 0, 1, 1).data]",
            self.find("#frames"), across, depth * ROW_HEIGHT + down))

    def paste(self) -> str:
        self.driver.execute_script(
            "document.body.appendChild(document.createElement('textarea')).focus()")
        self.chord(Keys.CONTROL, "v")
        return str(self.driver.execute_script(
            "const field = document.activeElement; field.remove(); return field.value"))


class Chromium(Browser):
    def __init__(self) -> None:
        options: Any = webdriver.ChromeOptions()
        options.binary_location = find_program("chromium", "chromium-browser")
        for flag in FLAGS + (("--no-sandbox",) if os.geteuid() == 0 else ()):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
        self.driver = webdriver.Chrome(service=ChromiumService(find_program("chromedriver")),
                                       options=options)
        self.resize()

    def prefer(self, scheme: str) -> None:
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {
            "features": [{"name": "prefers-color-scheme", "value": scheme}]})

    def complaints(self) -> list[str]:
        """Console messages, and requests for anything but a page."""
        events = [json.loads(entry["message"])["message"]
                  for entry in self.driver.get_log("performance")]
        requests = [event["params"] for event in events
                    if event["method"] == "Network.requestWillBeSent"]
        return [entry["message"] for entry in self.driver.get_log("browser")] + [
            request["request"]["url"] for request in requests
            if request["documentURL"].startswith("file:")
            and request["request"]["url"] not in (request["documentURL"].split("#")[0], "data:,")]


class Firefox(Browser):
    def __init__(self) -> None:
        driver = shutil.which("geckodriver") or subprocess.run(
            [paths.TESTS / "live/fetch-geckodriver"], check=True, stdout=subprocess.PIPE,
            text=True).stdout.strip()
        options: Any = webdriver.FirefoxOptions()
        options.binary_location = find_program("firefox-esr", "firefox")
        options.add_argument("-headless")
        options.set_preference("network.dns.disabled", True)
        # Firefox refuses to run as root in another user's home.
        self.home = tempfile.TemporaryDirectory(prefix="ktally-firefox-")
        self.driver = webdriver.Firefox(options=options, service=FirefoxService(
            driver, service_args=["--allow-system-access"], log_path=os.devnull,
            env={**os.environ, "HOME": self.home.name}))
        self.resize()

    def close(self) -> None:
        super().close()
        self.home.cleanup()

    def as_browser(self, script: str) -> Any:
        """WebDriver has no other way to Firefox's settings and console."""
        with self.driver.context(self.driver.CONTEXT_CHROME):
            return self.driver.execute_script(script)

    def prefer(self, scheme: str) -> None:
        setting = "layout.css.prefers-color-scheme.content-override"
        self.as_browser(f"Services.prefs.setIntPref('{setting}', {int(scheme == 'light')})")

    def complaints(self) -> list[str]:
        """The console's errors."""
        return list(self.as_browser("""
            const messages = Services.console.getMessageArray() || [];
            Services.console.reset();
            return messages.filter(one => one instanceof Ci.nsIScriptError && !one.flags &&
                one.sourceName.startsWith("file:")).map(String)"""))


BROWSERS: dict[str, type[Browser]] = {"chromium": Chromium, "firefox": Firefox}
