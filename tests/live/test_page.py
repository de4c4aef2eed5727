"""The page's graph, search and tables, in real browsers."""
import re

import pytest
from selenium.webdriver.common.keys import Keys

from harness.browser import ROW_HEIGHT
from harness.capture import capture
from harness.pages import STACKS, samples

pytestmark = pytest.mark.only("host")
PLAIN = "ktally report stacks -o p.html"
RUN = "ktally report run -o p.html"
DEEP = ";".join(f"step{i:03}" for i in range(100)) + " 9\nother 1\n"


def status(shown):
    return shown.text("#status")


def names(shown):
    return [row[-1] for row in shown.table("#functions")]


def is_inside(inner, outer):
    return outer["top"] - 1 <= inner["top"] and inner["bottom"] <= outer["bottom"] + 1 and (
        outer["left"] - 1 <= inner["left"] and inner["right"] <= outer["right"] + 1)


def test_a_click_zooms_into_a_frame(page):
    shown = page(PLAIN)
    assert status(shown) == "all total 200 samples (100.0%)"
    shown.click_frame(0.6, 2)
    assert status(shown) == "write total 50 samples (25.0%)"
    # Unzoomed, there is nothing at this spot.
    shown.click_frame(0.9, 3)
    assert status(shown) == "lock total 20 samples (10.0%) · self 20 samples (10.0%)"
    shown.click("#reset")
    shown.point_at_frame(0.9, 2)
    assert shown.text("#tip").startswith("tick total 40 samples (20.0%)")


def test_keys_move_zoom_and_reset_and_take_the_tooltip_away(page):
    shown = page(PLAIN)
    shown.press(Keys.DOWN, Keys.DOWN)
    assert status(shown) == "read total 100 samples (50.0%) · self 20 samples (10.0%)"
    shown.press(Keys.RIGHT, Keys.RIGHT, Keys.LEFT, Keys.ENTER)
    shown.point_at_frame(0.05, 2)
    assert shown.text("#tip") == "write total 50 samples (25.0%)"
    shown.press(Keys.UP)
    assert status(shown) == "main total 160 samples (80.0%)"
    assert not shown.find("#tip").is_displayed()
    shown.press(Keys.ESCAPE)
    assert status(shown).startswith("all ") and not shown.find("#reset").is_enabled()


def test_search_counts_each_sample_once(page):
    shown = page(PLAIN)
    for query, count in (("copy", 110), ("WALK", 10), ("read|copy", 130), ("^w", 60),
                         (" copy ", 110), ("^w\xa0", 60)):
        shown.search(query)
        assert shown.text("#matched") == f"Matched {samples(count, 200)}"
    shown.search("tick")
    assert names(shown) == ["tick"]
    assert shown.frame_color(0.9, 2)[3] > 2 * shown.frame_color(0.1, 2)[3]


def test_a_search_that_cannot_match_says_why_and_gives_no_share(page):
    shown = page(PLAIN)
    for query in ("absent", "[user]"):
        shown.search(query)
        assert shown.text("#matched") == f"No name matches “{query}”"
    shown.search("read(")
    assert re.fullmatch(r"No name .*, and it is not a regular expression: \w.*",
                        shown.text("#matched"))
    assert len(names(shown)) == 8 and shown.frame_color(0.1, 2)[3] == 255


def test_a_search_says_where_the_matches_are_that_the_view_leaves_out(page, machine):
    shown = page(RUN)
    for view, said in [("search=[user]&direction=bottom-up", "left out of bottom-up"),
                       ("search=^web$&key=stack", "in the level execname, which is off"),
                       ("search=sys_write&hide=sys_write", "The matches are hidden"),
                       ("search=sys_read&event=page-faults", "Nothing in page-faults matches"),
                       ("search=(%5Cw%2B_%3F)%2Block", "A repeat inside a repeat")]:
        shown.open(machine.scratch / "p.html", f"#{view}")
        assert said in shown.text("#matched") and "%" not in shown.text("#matched")


def test_search_takes_a_function_with_or_without_its_module(page):
    shown = page(RUN)
    for query, found in (("^read$", "libc`read"), ("^libc`read$", "libc`read"),
                         ("^read_page$", "ext4`read_page"), ("vmlinux`sys_read+0x49", "sys_read")):
        shown.search(query)
        assert shown.text("#matched") == "Matched 100 samples, 100 ms (50.0%)"
        assert names(shown) == [found]
    shown.search("^vmlinux")
    assert sorted(names(shown)) == ["sys_read", "sys_write"]


def test_matches_are_stepped_through_heaviest_first(page):
    shown = page(PLAIN)

    def place():
        return shown.text("#position"), status(shown).split(" samples")[0]

    shown.press("/", "copy|tick")
    assert place() == ("1 of 3", "copy total 80")
    shown.press(Keys.ENTER)
    assert place() == ("2 of 3", "tick total 40")
    shown.press(Keys.DOWN, "n")
    assert place() == ("3 of 3", "copy total 30")
    shown.click("#next")
    assert place() == ("1 of 3", "copy total 80")
    shown.press("N")
    assert place() == ("3 of 3", "copy total 30")
    shown.press("/", Keys.ESCAPE)
    assert place() == ("", "copy total 30")


def test_a_match_that_is_too_narrow_to_draw_is_still_shown(page, machine):
    (machine.scratch / "stacks").write_text("main;big 1000000\nmain;tiny;needle 1\n")
    shown = page(PLAIN)
    shown.search("needle")
    assert is_inside(shown.box("#cursor"), shown.box("#graph"))
    assert not shown.find("#reset").is_enabled()
    shown.press(Keys.ENTER)
    assert shown.box("#cursor")["width"] > 1000


def test_under_a_zoom_the_table_and_the_matches_are_of_it_and_say_so(page):
    shown = page(PLAIN)
    shown.click_frame(0.6, 2)
    assert shown.text("#functions-caption") == (
        "Functions under the zoom, write. Shares are of its 50 samples.")
    assert shown.table("#functions")[:2] == [["30", "60.0%", "30", "60.0%", "copy"],
                                             ["20", "40.0%", "20", "40.0%", "lock"]]
    shown.search("copy")
    assert shown.text("#matched") == (
        f"Matched {samples(30, 50)} under the zoom; {samples(110, 200)} in all")
    assert shown.text("#position") == "1 of 1"


def test_the_result_of_a_search_a_reset_or_a_turn_is_in_sight(page, machine):
    (machine.scratch / "stacks").write_text(DEEP)
    shown = page(PLAIN)

    def scrolled():
        return shown.find("#graph").get_property("scrollTop")

    for query in ("step090", "step002", "step095"):
        shown.search(query)
        assert is_inside(shown.box("#cursor"), shown.box("#graph"))
    shown.press("b")
    assert scrolled() == 0
    shown.search("step002")
    shown.press(Keys.ENTER)
    assert scrolled() > 50 * ROW_HEIGHT
    shown.click("#reset")
    assert scrolled() == 0
    shown.travel("back")
    assert is_inside(shown.box("#cursor"), shown.box("#graph"))


def test_a_small_window_scrolls_to_a_result_and_keeps_the_tooltip_inside(page):
    shown = page(RUN)
    shown.resize(500, 600)
    window = dict(zip(("top", "left", "bottom", "right"), shown.driver.execute_script(
        "return [0, 0, innerHeight, innerWidth]")))
    shown.search("read_page")
    for _ in range(2):
        assert is_inside(shown.box("#cursor"), window) and is_inside(shown.box("#status"), window)
        shown.visit(shown.address())
    shown.driver.execute_script("arguments[0].scrollIntoView(false)", shown.find("#cursor"))
    shown.point_at_frame(0.1, 5)
    assert "read_page" in shown.text("#tip") and is_inside(shown.box("#tip"), window)


def test_the_menus_give_the_keys_back(page):
    shown = page(RUN)
    shown.click("#event option", "page-faults")
    shown.press(Keys.DOWN)
    assert status(shown).startswith("web execname total 21 page faults")
    for menu in ("#event", "#group"):
        shown.driver.execute_script("arguments[0].focus()", shown.find(menu))
        shown.press(Keys.DOWN)
    assert status(shown).startswith("web`sort total 21 page faults")
    assert shown.find("#group").get_property("value") == ""


def test_a_row_of_the_table_marks_its_frames(page):
    shown = page(PLAIN)
    shown.click("#functions td.name", "copy")
    assert status(shown) == (
        f"copy total {samples(110, 200)} · self {samples(110, 200)} · wherever it is")
    opacities = [shown.frame_color(across, 3, 2)[3] for across in (0.2, 0.6, 0.7)]
    assert opacities[:2] == [255, 255] and opacities[2] < 128
    assert shown.box("#cursor")["width"] == pytest.approx(0.4 * shown.box("#frames")["width"], 0.01)


def test_the_table_sorts_and_counts_recursion_once(page):
    shown = page(PLAIN)
    assert shown.table("#functions")[0] == ["110", "55.0%", "110", "55.0%", "copy"]
    assert ["10", "5.0%", "10", "5.0%", "walk"] in shown.table("#functions")
    shown.click("#functions th button", "Total")
    assert shown.table("#functions")[0] == ["0", "0.0%", "160", "80.0%", "main"]
    shown.click("#functions th button", "Function")
    assert names(shown) == sorted(set(re.findall("[a-z]+", STACKS)))


def test_a_name_and_a_stack_are_copied_innermost_first(page):
    shown = page(RUN)
    shown.search("read_page")
    shown.click("#copy-name")
    assert (shown.text("#about"), shown.paste()) == ("Copied the name.", "ext4`read_page")
    shown.press("C")
    assert shown.paste() == "ext4`read_page\nsys_read\nlibc`read\ndb`main\ndb\n"
    shown.press("b", Keys.DOWN, Keys.DOWN)
    shown.click("#copy-stack")
    assert shown.paste() == "ext4`read_page\nsys_read\n"


def test_a_copied_stack_has_the_sleeper_before_its_waker(page, machine):
    (machine.scratch / "run").write_bytes(
        capture("stack,wstack", [{"page-faults": {"read;schedule|write;wake": 1}}]))
    shown = page(RUN)
    for turn in ("", "b"):
        shown.press(turn)
        shown.search("^write$" if turn else "^wake$")
        shown.press("C")
        assert shown.paste() == "schedule\nread\n[woken by]\nwake\nwrite\n"


def test_a_very_deep_stack_can_be_explored(page, machine):
    (machine.scratch / "stacks").write_text(";".join(40000 * ["walk"]) + ";leaf 5\n")
    shown = page(PLAIN)

    assert shown.table("#functions") == [["5", "100.0%", "5", "100.0%", "leaf"],
                                         ["0", "0.0%", "5", "100.0%", "walk"]]
    shown.search("leaf")
    shown.travel("refresh")
    assert status(shown).startswith("leaf total 5 ")


def test_a_difference_is_red_where_it_grew_and_can_show_what_is_gone(page, machine):
    (machine.scratch / "new").write_text(STACKS.replace("irq;tick 40", "main;write;lock 140"))
    shown = page("ktally diff stacks new --normalize none -o p.html")
    assert shown.table("#functions")[0] == ["+140.0", "20.0", "160.0"] * 2 + ["lock"]
    red, _, blue, _ = shown.frame_color(0.1, 3)
    assert red > blue + 50
    shown.click("#functions th button", "Self change")
    assert shown.table("#functions")[0] == ["−40.0", "40.0", "0.0"] * 2 + ["tick"]
    assert shown.text("#functions-caption") == "Functions, in samples in all; shrinkage first."
    shown.press("o")
    red, _, blue, _ = shown.frame_color(0.9, 2)
    assert blue > red + 50
    shown.click_frame(0.9, 1)
    assert status(shown) == "irq total 40.0 → 0.0 samples in all (−40.0, gone)"
    shown.press("o")
    assert shown.text("#notice").startswith("There is no “irq” under “all” in the new profile")


@pytest.mark.parametrize("options, figures", [
    ("-e cpu-clock", "45.0 → 5.0 ms of cpu-clock a second (−40.0, −89%)"),
    ("-e cpu-clock --normalize share", "64.3 → 16.7 percent of each profile (−47.6, −74%)"),
    ("-e page-faults", "7.000 → 3.500 page faults a second (−3.500, −50%)")])
def test_a_difference_says_what_its_figures_are_a_rate_of(page, machine, options, figures):
    name = "sys_read" if "clock" in options else "web`sort"
    shown = page(f"""ktally report run --to 2s -o a.ktally; ktally report run --from 2s -o b.ktally
        ktally diff a.ktally b.ktally {options} -o p.html""")
    shown.search(name)
    assert status(shown).startswith(f"{name} total {figures}")


@pytest.mark.parametrize("width", [1120, 900, 560, 500])
@pytest.mark.parametrize("script, table", [
    ("ktally diff c.ktally c.ktally -o p.html", "#functions"),
    ("ktally report c.ktally -L -o p.html", "#lines")], ids=["difference", "source"])
def test_a_narrow_window_cuts_no_name_and_no_figure(page, width, script, table):
    shown = page(f"ktally -e page-faults --by ustack -o c.ktally -- faults 100; {script}")
    shown.resize(width)
    shown.search("faults`main")
    assert shown.table(table)
    assert not shown.driver.execute_script(
        "return [...document.querySelectorAll(arguments[0])].filter(one => "
        "one.scrollWidth > one.clientWidth + 1 || !one.clientWidth).map(one => one.outerHTML)",
        f"html, #status, #panes section:not([hidden]), {table} tbody tr:first-child td")
    assert shown.box(f"{table} td.wide")["width"] > 150
