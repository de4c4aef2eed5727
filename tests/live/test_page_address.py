"""The page's address holds its view: for reloading, going back, and handing to a colleague."""
from urllib.parse import parse_qs, quote

import pytest
from selenium.webdriver.common.keys import Keys

from harness.pages import READ

pytestmark = pytest.mark.only("host")
RUN = "ktally report run -o p.html"
MARKUP = "</script><b id=\"made\">&amp;'\"%zz#+=<img src=x>"


def all_that_shows(shown):
    return shown.driver.execute_script("""
        const all = selector => [...document.querySelectorAll(selector)];
        return [document.title, document.body.innerText, all("input, select").map(one => one.value),
                all("[aria-pressed=true], [aria-sort$=ing]").map(one => one.textContent),
                document.getElementById("frames").toDataURL()]""")


def view_of(shown):
    return parse_qs(shown.address().partition("#")[2])


def test_back_undoes_each_step_and_a_link_opens_the_same_view(page):
    shown = page(RUN)
    steps = [lambda: shown.click("#event option", "page-faults"),
             lambda: shown.drag("#timeline", 0.1, 0.2, 0.3, 0.4),
             lambda: shown.press("b"),
             lambda: shown.click("#group option", "execname"),
             lambda: shown.click_frame(0.1, 1),
             lambda: shown.search("main"),
             lambda: shown.press("r"),
             lambda: shown.click("#functions th button", "Total")]
    seen = [all_that_shows(shown)]
    for step in steps:
        step()
        shown.mouse("h1", 0.5)
        seen.append(all_that_shows(shown))
        assert seen[-1] not in seen[:-1]
    assert view_of(shown) == {
        "event": ["page-faults"], "range": ["0-2"], "direction": ["bottom-up"],
        "group": ["execname"], "zoom": ["execname:web"], "search": ["main"],
        "select": ["web`sort", "web`main"], "recursion": ["folded"], "sort": ["total"]}
    link = shown.address()

    shown.travel("refresh")
    assert all_that_shows(shown) == seen[-1]
    for earlier in reversed(seen[:-1]):
        shown.travel("back")
        assert all_that_shows(shown) == earlier
    shown.travel("forward")
    assert all_that_shows(shown) == seen[1]
    shown.visit(link)
    assert all_that_shows(shown) == seen[-1]
    shown.visit(link.replace("&", "&amp;"))
    assert all_that_shows(shown) == seen[-1]


def test_coming_back_from_another_page_shows_the_event_that_the_menu_names(page):
    shown = page(RUN)
    shown.click("#event option", "page-faults")
    shown.address()
    shown.driver.get("about:blank")
    shown.driver.back()
    assert shown.find("#event").get_property("value") == "page-faults"
    assert shown.text("#status") == "all total 24 page faults (100.0%)"
    assert shown.driver.title.startswith("page-faults · web1")


def test_many_moves_are_no_steps_and_the_last_is_in_the_address(page):
    shown = page(RUN)
    shown.click_frame(0.1, 1)
    shown.press(Keys.DOWN, Keys.DOWN, *150 * [Keys.RIGHT, Keys.LEFT], Keys.RIGHT)
    assert view_of(shown)["select"] == ["db`main", "libc`write"]
    shown.travel("back")
    assert view_of(shown) == {}


def test_a_key_that_is_held_down_is_one_step(page):
    shown = page(RUN)
    shown.driver.execute_script("""for (const repeat of [false, true, true])
        document.body.dispatchEvent(new KeyboardEvent("keydown", {key: "]", repeat, bubbles: true}))
    """)
    assert view_of(shown) == {"range": ["2-3"]}
    shown.travel("back")
    assert view_of(shown) == {}


def test_a_link_outlives_writing_the_page_again_with_more_in_it(page):
    shown = page("ktally report run --ignore write --to 2s -e cpu-clock -o p.html")
    shown.search("read_page")
    shown.press(Keys.ENTER)
    shown = page(RUN, "#" + shown.address().partition("#")[2])
    assert shown.text("#status").startswith(f"{READ.split(';')[-1]} total 100 samples")
    assert not shown.find("#notice").is_displayed()


def test_a_mangled_address_opens_the_nearest_view_and_says_so(page, machine):
    shown = page(RUN)
    whole = "all total 200 samples"
    for view, said, status in [
            ("zoom=execname%3Adb&zoom=db%60ma", "no “db`ma” under “db”", "db execname total 160"),
            ("zoom=execname%3Adb&select=gone", "no “gone” under “db”", "db execname total 160"),
            ("zoom=execname%3Adb%6", "no “execname:db%6” under “all”", whole),
            ("event=cycles&range=0-1", "no event “cycles”", "all total 70 samples"),
            ("range=3-90", "no range “3-90”", "all total 30 samples"),
            ("range=50-60", "no range “50-60”", "all total 30 samples"),
            ("range=1.1-1.2", "no range “1.1-1.2”", "all total 70 samples"),
            ("range=2-1", "shows all of it", whole), ("magnify=NaN-", "no range “NaN-”", whole),
            ("direction=up", "no direction “up”", whole), ("group=pid", "no key “pid”", whole),
            ("key=pid", "no key “pid”", whole), ("hide=gone", "no frame “gone”", whole),
            ("widths=old", "no widths “old”", whole), ("sort=__proto__", "no column", whole),
            ("function=gone", "no function “gone”", whole), ("constructor", "“constructor”", whole),
            ("%E0%A4%A=%", "means nothing here", whole), ("zoom=" + 9999 * "a", "aaa…”", whole)]:
        shown.open(machine.scratch / "p.html", f"#{view}")
        assert said in shown.text("#notice") and shown.text("#status").startswith(status), view
    shown.press(Keys.DOWN)
    assert not shown.find("#notice").is_displayed()


def test_nothing_in_an_address_or_a_name_becomes_markup(page, machine):
    (machine.scratch / "stacks").write_text(f"main;{MARKUP.replace(';', '')} 5\nmain;other 1\n")
    fields = ("event direction widths group key hide recursion range magnify search sort order "
              "function zoom select").split()
    shown = page("ktally report stacks -o p.html",
                 "#" + "&".join(f"{field}={quote(MARKUP)}" for field in [*fields, quote(MARKUP)]))
    assert shown.text("#notice").count(MARKUP) == 14
    assert not shown.driver.find_elements("css selector", "#made, img")

    name = MARKUP.replace(";", "")
    shown.open(machine.scratch / "p.html")
    shown.click_frame(0.1, 2)
    shown.visit(shown.address())
    assert shown.text("#status").startswith(f"{name} total 5 samples")
    shown.press("h")
    shown.visit(shown.address())
    assert shown.texts("#hidden button") == [name]
    assert not shown.driver.find_elements("css selector", "#made, img")


def test_the_page_may_not_fetch_or_run_anything_else(page):
    ran = 'document.title = "ran"'
    added = f'<script src="data:,{quote(ran)}"></script><script>{ran}</script>'
    shown = page(f"ktally report stacks -f html | sed 's|</body>|{added}|' >p.html")
    assert shown.driver.title != "ran"
    assert sum("Content-Security-Policy" in text.replace(" ", "-")
               for text in shown.complaints()) == 2
