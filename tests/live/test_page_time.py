"""The page's timeline, from a few intervals to a day of them."""
import pytest
from selenium.webdriver.common.keys import Keys

from harness.capture import capture
from harness.report import functions, parse_json

pytestmark = pytest.mark.only("host")
RUN = "ktally report run -o p.html"
DAY = 86400
WITHIN_300_MB = "ulimit -d 290000"


def test_the_timeline_selects_the_intervals_that_json_reports(page, machine):
    shown = page("ktally -e cpu-clock -i 100ms -o p.html -o p.json -- call_chain read 500")
    reports = parse_json(machine.read("p.json"))
    assert shown.text("#status").startswith(f"all total {sum(r['samples'] for r in reports):,} ")

    # The two longest intervals are the easiest to aim at, however busy the machine was.
    durations = [report["duration_ns"] for report in reports]
    busy = [i for i, report in enumerate(reports[1:-1], 1) if report["samples"] > 1]
    first, last = sorted(sorted(busy, key=lambda i: durations[i])[-2:])
    shown.drag("#timeline", *((sum(durations[:i]) + durations[i] / 2) / sum(durations)
                              for i in (last, first)))
    shown.travel("refresh")
    rows = [row for report in reports[first:last + 1] for row in report.rows]
    assert f": {sum(row['count'] for row in rows):,} samples, " in shown.text("#range")
    shown.search("^vfs_read$")
    reading = sum(row["count"] for row in rows if "vfs_read" in functions(row["key"]["stack"]))
    assert reading and shown.text("#matched").startswith(f"Matched {reading:,} samples")

    shown.click("#whole")
    shown.press("]", "]", "}")
    assert f": {reports[1]['samples'] + reports[2]['samples']:,} sample" in shown.text("#range")


def test_the_zoom_and_the_selection_outlast_a_range_that_lacks_them(page):
    shown = page(RUN)
    shown.press(Keys.DOWN, Keys.DOWN, Keys.DOWN, Keys.ENTER, Keys.DOWN, "]", "]")
    assert shown.text("#status") == "sys_read total 40 samples, 40.0 ms (57.1%)"
    shown.press("]")
    assert shown.text("#notice") == (
        "There is no “libc`read” under “db`main” in this range, so this shows the nearest frame.")
    shown.press("r", "]")
    assert shown.text("#status") == "sys_read total 10 samples, 10.0 ms (33.3%)"
    assert "under the zoom, libc`read." in shown.text("#functions-caption")
    assert not shown.find("#notice").is_displayed()
    shown.press("[", "e")
    assert shown.text("#empty") == "Nothing was counted in this range."


def test_the_timeline_has_ticks_and_figures(page):
    shown = page(RUN)
    ticks = shown.texts("#ticks span")
    assert ticks == [f"{half / 2:.1f} s" for half in range(8)]
    timeline = shown.box("#timeline")
    assert shown.box("#ticks span:nth-child(3)")["x"] == pytest.approx(
        timeline["x"] + timeline["width"] / 4, abs=1)
    shown.search("sys_write")
    shown.mouse("#timeline", 0.3)
    assert shown.text("#tip") == ("1.0 s to 2.0 s 2025-06-15T15:06:41.000Z 70 samples, 70.0 ms "
                                  "matched: 20 samples, 20.0 ms (28.6%)")


def test_one_second_of_a_day_can_be_found(page, machine):
    def hour(spike):
        return capture("stack", ({"cpu-clock": {"work": 5, "spike": 500} if second == spike
                                  else {"work": 5}} for second in range(3600)))

    calm = hour(None)
    (machine.scratch / "day").write_bytes(12 * calm + hour(30) + 11 * calm)
    shown = page(f"{WITHIN_300_MB}; ktally report day -o p.html")
    assert shown.text("#end") == "24:00:00 in all"
    assert shown.texts("#ticks span")[:3] == ["0 s", "2:00:00", "4:00:00"]
    tips = [shown.mouse("#timeline", 0.5 + pixels / 1250) or shown.text("#tip")
            for pixels in range(-2, 3)]
    assert any(tip.endswith("busiest interval, at 12:00:30: 505 samples, 505 ms") for tip in tips)
    shown.drag("#timeline", 0.495, 0.505)
    shown.click("#magnify")
    assert shown.texts("#ticks span")[0].startswith("11:5")
    shown.open(machine.scratch / "p.html", "#range=43229-43230")
    shown.press("]")
    assert shown.text("#range") == "12:00:30 to 12:00:31: 505 samples, 505 ms"


def test_a_day_of_rotated_files_is_written_in_little_memory(host):
    rows = {"page-faults": {"work": 5}}
    for hour in range(24):
        (host.scratch / f"cpu-{hour:02}").write_bytes(capture("stack", 3600 * [rows], 3600 * hour))
    host.run(f"""{WITHIN_300_MB}; ktally report cpu-* -i 1 -o p.html
        ktally report cpu-* -i 50m -o in-order.json
        ktally report cpu-00 $(ls -r cpu-* | grep -v 00) -i 50m -o mixed.json
        cmp in-order.json mixed.json""").ok()
    assert host.read("p.html").count("\n[0,5,0]") == DAY
    assert [report["samples"] for report in parse_json(host.read("mixed.json"))] == (
        28 * [5 * 3000] + [5 * 2400])


def test_a_day_with_too_many_counts_joins_intervals_and_keeps_every_sample(page, machine):
    rows = {f"f{i}": i for i in range(1, 41)}
    minute = capture("stack", ({"cpu-clock": rows | {"tick": second}} for second in range(1, 61)))
    (machine.scratch / "minute").write_bytes(minute)
    shown = page(f"""{WITHIN_300_MB}
        yes minute | head -n {DAY // 60} | xargs cat | ktally report -o p.html""")
    assert "intervals are joined 2 at a time" in shown.text("#end")
    assert [row[0] for row in shown.table("#functions") if row[-1] in ("f40", "tick")] == [
        f"{40 * DAY:,}", f"{sum(range(61)) * DAY // 60:,}"]
    shown.mouse("#timeline", 0.5)
    assert f"59: {sum(rows.values()) + 60} samples" in shown.text("#tip").partition("busiest")[2]
    shown.press("[")
    assert shown.text("#range").startswith(
        f"23:59:58 to 24:00:00: {2 * sum(rows.values()) + 59 + 60:,} samples")
