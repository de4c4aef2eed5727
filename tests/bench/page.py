"""page.py KTALLY: the size and speed of a page of 100,000 distinct stacks, beside one of 100."""
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "live"))

from harness.browser import Browser  # noqa: E402

SIZES = (100, 100_000)
FUNCTIONS = 5000
ROUNDS = 7

# Each is timed from the event until the page has been laid out and its canvas drawn.
ACTIONS = {
    "hover": "mouse('mousemove', 20 + 90 * round, 70)",
    "zoom": "round % 2 ? key('Escape') : mouse('click', 20, 70)",
    "invert": "key('b')",
    "search": "search.value = 'function_' + (round + 1); search.dispatchEvent(new Event('input'))",
}
TIMER = """
const round = arguments[0], search = document.getElementById('search');
const canvas = document.getElementById('frames'), box = canvas.getBoundingClientRect();
const key = key => document.body.dispatchEvent(new KeyboardEvent('keydown', {key, bubbles: true}));
const mouse = (type, x, y) =>
    canvas.dispatchEvent(new MouseEvent(type, {clientX: box.x + x, clientY: box.y + y}));
const start = performance.now();
%s;
document.body.getBoundingClientRect();
new OffscreenCanvas(1, 1).getContext('2d').drawImage(canvas, 0, 0);
return performance.now() - start;
"""


def folded_stacks(count: int) -> str:
    """Walks of 10 to 30 calls through a call graph in which a few callees get most calls."""
    chance = random.Random(1)
    callees = [chance.sample(range(FUNCTIONS), 8) for _ in range(FUNCTIONS)]
    stacks: dict[str, int] = {}
    while len(stacks) < count:
        path = [0]
        for _ in range(chance.randint(10, 30)):
            path.append(callees[path[-1]][min(int(chance.expovariate(1.2)), 7)])
        stacks[";".join(f"function_{i}" for i in path)] = int(chance.paretovariate(1.2))
    return "".join(f"{stack} {samples}\n" for stack, samples in stacks.items())


def open_ms(browser: Browser, page: Path) -> float:
    browser.open(page)
    return float(browser.driver.execute_async_script(
        "requestAnimationFrame(() => setTimeout(() => arguments[0](performance.now())))"))


def measure(browser: Browser, ktally: str, folder: Path, count: int) -> dict[str, float]:
    stacks, page = folder / f"{count}.folded", folder / f"{count}.html"
    stacks.write_text(folded_stacks(count))
    start = time.monotonic()
    subprocess.run([ktally, "report", "-q", stacks, "-o", page], check=True)
    figures = {"write (ms)": 1000 * (time.monotonic() - start),
               "size (kB)": page.stat().st_size / 1000,
               "open (ms)": statistics.median(open_ms(browser, page) for _ in range(ROUNDS))}
    for name, action in ACTIONS.items():
        browser.open(page)
        figures[f"{name} (ms)"] = statistics.median(
            browser.driver.execute_script(TIMER % action, i) for i in range(ROUNDS))
    assert not browser.complaints()
    return figures


def main() -> None:
    browser = Browser()
    try:
        with tempfile.TemporaryDirectory() as folder:
            small, large = (measure(browser, sys.argv[1], Path(folder), count) for count in SIZES)
    finally:
        browser.close()
    print(f"{'stacks':<12}{SIZES[0]:>10}{SIZES[1]:>10}{'ratio':>8}")
    for name in small:
        print(f"{name:<12}{small[name]:>10.1f}{large[name]:>10.1f}"
              f"{large[name] / max(small[name], 0.1):>8.1f}")


if __name__ == "__main__":
    main()
