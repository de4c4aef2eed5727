"""page.py KTALLY: the size and speed of large pages beside small ones, in each browser."""
import contextlib
import random
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "live"))

from harness.browser import BROWSERS, Browser  # noqa: E402
from harness.capture import capture  # noqa: E402

SIZES = (100, 100_000)
FUNCTIONS = 5000
ROUNDS = 7
DAY = 86400
RECORDED = 20  # seconds, which are repeated to make a day
# The keys and the work of each day.
DAYS = {
    "quiet": ("stack", "dd if=/dev/zero of=/dev/null bs=1M"),
    "busy": ("execname,ustack,stack",
             "while :; do find /usr/share /usr/include -type f | head -n 9000 | xargs cat | gzip -1"
             " >/dev/null; done 2>/dev/null"),
}

# Each is timed from the event until the page has been laid out and its canvas drawn.
ACTIONS = {
    "hover": "mouse('mousemove', 20 + 90 * round, 70)",
    "zoom": "round % 2 ? key('Escape') : mouse('click', 20, 50)",
    "invert": "key('b')",
    "search": "search.value = ['read', 'function_1', 'sys'][round % 3] + '|x' + round;"
              "search.dispatchEvent(new Event('input'))",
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
document.createElement('canvas').getContext('2d').drawImage(canvas, 0, 0);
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


def varied_hour() -> bytes:
    """Each second has 100 of the 100,000 stacks: a real day has a long tail, which repeats lack."""
    chance = random.Random(1)
    stacks = [line.split()[0] for line in folded_stacks(SIZES[-1]).splitlines()]
    return capture("stack", ({"cpu-clock": {stack: chance.randint(1, 19)
                                            for stack in chance.sample(stacks, 100)}}
                             for _ in range(3600)))


def open_ms(browser: Browser, page: Path) -> float:
    """From asking for it until it has been drawn."""
    browser.open(page)
    return float(browser.driver.execute_script("return performance.now()"))


def write_page(ktally: str, page: Path, source: bytes, copies: int = 1) -> dict[str, float]:
    process = subprocess.Popen(
        ["/usr/bin/time", "-f", "%U %S %M", ktally, "report", "-q", "-o", page],
        stdin=subprocess.PIPE, stderr=subprocess.PIPE)
    assert process.stdin
    for _ in range(copies):
        process.stdin.write(source)
    user, system, peak_kib = map(float, process.communicate()[1].split()[-3:])
    assert not process.returncode
    joined = re.search(rb'"intervalsInBar": (\d+)', page.read_bytes())
    assert joined
    return {"write (CPU s)": user + system, "memory (MB)": peak_kib * 1024 / 1e6,
            "size (MB)": page.stat().st_size / 1e6, "intervals a bar": int(joined[1])}


def record(ktally: str, keys: str, work: str) -> bytes:
    return subprocess.run([ktally, "-q", "-e", "cpu-clock", "--by", keys, "-i", "1",
                           "-d", str(RECORDED), "-f", "ktally", "--", "sh", "-c", work],
                          check=True, stdout=subprocess.PIPE).stdout


def use_page(browser: Browser, page: Path) -> dict[str, float]:
    figures = {"open": statistics.median(open_ms(browser, page) for _ in range(ROUNDS))}
    for name, action in ACTIONS.items():
        browser.open(page)
        figures[name] = statistics.median(
            browser.driver.execute_script(TIMER % action, i) for i in range(ROUNDS))
    assert not browser.complaints()
    return figures


def measure(ktally: str, folder: Path) -> dict[str, dict[str, float]]:
    sources = {f"{count} stacks": (folded_stacks(count).encode(), 1) for count in SIZES}
    sources |= {f"{name} day": (record(ktally, *day), DAY // RECORDED)
                for name, day in DAYS.items()}
    sources["varied day"] = varied_hour(), 24
    columns = {name: write_page(ktally, folder / f"{name}.html", *source)
               for name, source in sources.items()}
    for browser_name, start in BROWSERS.items():
        with contextlib.closing(start()) as browser:
            for name, figures in columns.items():
                figures |= {f"{browser_name}: {action} (ms)": ms
                            for action, ms in use_page(browser, folder / f"{name}.html").items()}
    return columns


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        columns = measure(sys.argv[1], Path(folder))
    smallest = next(iter(columns.values()))
    print(f"{'(and ratio to the first)':<24}" + "".join(f"{name:>20}" for name in columns))
    for measured, least in smallest.items():
        print(f"{measured:<24}" + "".join(
            f"{figures[measured]:>11.1f} ({figures[measured] / max(least, 0.1):>6.1f})"
            for figures in columns.values()))


if __name__ == "__main__":
    main()
