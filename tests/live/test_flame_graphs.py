"""The page in a real browser, and the picture in an XML parser."""
import re
import shutil
from xml.etree import ElementTree

import pytest
from selenium.webdriver.common.keys import Keys

from harness import paths
from harness.browser import Browser
from harness.report import functions, parse_json

# 200 samples. `walk` is recursive, and `copy` has two callers.
STACKS = """\
main;read;copy 80
main;read 20
main;write;copy 30
main;write;lock 20
main;walk;walk;walk 10
irq;tick 40
"""
MARKUP = "</script><b>&'\""
FAULTS = "i=0; while [ $i -lt 20 ]; do env true; i=$((i + 1)); done"
SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture(scope="session")
def browser():
    running = Browser()
    yield running
    running.close()


@pytest.fixture
def page(browser, host):
    """page(script) opens the p.html that the script wrote. It must load nothing and log nothing."""
    def run_and_open(script, scheme="light"):
        host.run(script).ok()
        browser.open(host.scratch / "p.html", scheme)
        return browser

    (host.scratch / "stacks").write_text(STACKS)
    browser.complaints()
    yield run_and_open
    assert browser.complaints() == []


def samples(count, whole):
    return f"{count:,} samples ({100 * count / whole:.1f}%)"


def frames_of(host):
    """Each frame of p.svg by its tooltip, with its rectangle."""
    root = ElementTree.parse(host.scratch / "p.svg").getroot()
    return {group.find(f"{SVG}title").text: group.find(f"{SVG}rect").attrib
            for group in root.iter(f"{SVG}g")}


def test_a_click_zooms_into_a_frame(page):
    shown = page("ktally report stacks -o p.html")
    assert shown.text("#status") == "all total 200 samples (100.0%)"
    shown.click_frame(0.6, 2)
    assert shown.text("#status") == "write total 50 samples (25.0%)"
    # Unzoomed, there is nothing at this spot.
    shown.click_frame(0.9, 3)
    assert shown.text("#status") == "lock total 20 samples (10.0%) · self 20 samples (10.0%)"
    shown.find("#reset").click()
    shown.mouse("Moved", "#frames", 0.9, 50)
    assert shown.text("#tip").startswith("tick total 40 samples (20.0%)")


def test_keys_move_zoom_and_reset(page):
    shown = page("ktally report stacks -o p.html")
    shown.press(Keys.DOWN, Keys.DOWN)
    assert shown.text("#status") == "read total 100 samples (50.0%) · self 20 samples (10.0%)"
    shown.press(Keys.RIGHT, Keys.RIGHT, Keys.LEFT, Keys.ENTER)
    shown.mouse("Moved", "#frames", 0.05, 50)
    assert shown.text("#tip") == "write total 50 samples (25.0%)"
    shown.press(Keys.UP)
    assert shown.text("#status") == "main total 160 samples (80.0%)"
    shown.press(Keys.ESCAPE)
    assert shown.text("#status").startswith("all ") and not shown.find("#reset").is_enabled()


def test_search_counts_each_sample_once(page):
    shown = page("ktally report stacks -o p.html")
    for query, count in (("copy", 110), ("WALK", 10), ("read|copy", 130), ("^w", 60), ("(", 0),
                         ("[user]", 0)):
        shown.press("/")
        shown.press(query, Keys.ENTER)
        assert shown.text("#matched") == f"Matched {samples(count, 200)}"
    shown.press("/")
    shown.press("tick")
    assert [row[-1] for row in shown.table("#functions")] == ["tick"]
    assert shown.frame_color(0.9, 2)[3] > 2 * shown.frame_color(0.1, 2)[3]


def test_bottom_up_starts_at_what_was_running(page):
    shown = page("ktally report stacks -o p.html")
    shown.press("b")
    shown.click_frame(0.1, 1)
    assert shown.text("#status") == "copy total 110 samples (55.0%) · self 110 samples (55.0%)"
    shown.click_frame(0.9, 2)
    assert shown.text("#status") == "write total 30 samples (15.0%)"


def test_the_table_sorts_and_counts_recursion_once(page):
    shown = page("ktally report stacks -o p.html")
    assert shown.table("#functions")[0] == ["110", "55.0%", "110", "55.0%", "copy"]
    assert ["10", "5.0%", "10", "5.0%", "walk"] in shown.table("#functions")
    shown.find("#functions th:nth-child(2) button").click()
    assert shown.table("#functions")[0] == ["0", "0.0%", "160", "80.0%", "main"]
    shown.find("#functions th:nth-child(3) button").click()
    names = [row[-1] for row in shown.table("#functions")]
    assert names == sorted(set(re.findall("[a-z]+", STACKS)))


def test_a_very_deep_stack_can_be_explored(page, host):
    (host.scratch / "stacks").write_text(";".join(40000 * ["walk"]) + ";leaf 5\n")
    shown = page("ktally report stacks -o p.html")

    assert shown.table("#functions") == [["5", "100.0%", "5", "100.0%", "leaf"],
                                         ["0", "0.0%", "5", "100.0%", "walk"]]


def test_the_timeline_selects_the_intervals_that_json_reports(page, host):
    shown = page("ktally -e cpu-clock -i 100ms -o p.html -o p.json -- call_chain read 500")
    reports = parse_json(host.read("p.json"))
    assert shown.text("#status").startswith(f"all total {sum(r['samples'] for r in reports):,} ")

    # The two longest intervals are the easiest to aim at, however busy the machine was.
    durations = [report["duration_ns"] for report in reports]
    busy = [i for i, report in enumerate(reports[1:-1], 1) if report["samples"] > 1]
    first, last = sorted(sorted(busy, key=lambda i: durations[i])[-2:])
    shown.drag("#timeline", *((sum(durations[:i]) + durations[i] / 2) / sum(durations)
                              for i in (last, first)))
    rows = [row for report in reports[first:last + 1] for row in report.rows]
    whole = sum(row["count"] for row in rows)
    assert shown.text("#range").endswith(f": {whole:,} samples")
    shown.press("/")
    shown.press("^vfs_read$", Keys.ENTER)
    reading = sum(row["count"] for row in rows if "vfs_read" in functions(row["key"]["stack"]))
    assert reading and shown.text("#matched").startswith(f"Matched {reading:,} samples")

    shown.find("#whole").click()
    shown.press("]", "]", "}")
    assert f": {reports[1]['samples'] + reports[2]['samples']:,} sample" in shown.text("#range")


def test_events_are_switched_and_never_added_up(page, host):
    shown = page(f"ktally -e page-faults -e cpu-clock --by execname -o p.html -o p.json "
                 f"-- sh -c '{FAULTS}; kernel_spin 50'")
    for report in parse_json(host.read("p.json")):
        assert shown.text("#summary").startswith(
            f"{report['samples']} samples of {report['event']} in ")
        assert shown.text("#status").startswith(f"all total {report['samples']:,} samples")
        shown.press("e")


def test_a_diff_is_red_where_it_grew_and_can_show_what_is_gone(page, host):
    (host.scratch / "new").write_text(STACKS.replace("irq;tick 40", "main;write;lock 140"))
    shown = page("ktally diff stacks new --normalize none -o p.html")
    assert shown.table("#functions")[0] == ["+70.0%", "10.0%", "53.3%"] * 2 + ["lock"]
    red, _, blue, _ = shown.frame_color(0.1, 3)
    assert red > blue + 50
    shown.press("o")
    red, _, blue, _ = shown.frame_color(0.9, 2)
    assert blue > red + 50
    shown.click_frame(0.9, 1)
    assert shown.text("#status") == (
        "irq total 40 samples (20.0%) → 0 samples (0.0%), change −20.0%")


def test_a_task_named_with_markup_stays_text(page, host):
    (host.scratch / "name").write_text(MARKUP)
    shown = page("""ktally -e page-faults --by execname -o p.html -o p.svg -- \\
        sh -c 'printf %s "$(cat name)" >/proc/$$/comm; big=$(seq 50000) # <b><!--'""")
    assert MARKUP in [row[-1] for row in shown.table("#functions")]
    assert "<b><!--" in shown.find("#command").get_attribute("textContent")
    assert not shown.driver.find_elements("tag name", "b")
    assert any(title.startswith(f"{MARKUP} (") for title in frames_of(host))


def test_bytes_that_no_document_allows_are_spelt_out(page, host):
    (host.scratch / "odd").write_bytes(b"a\x1b[2J\xff;]]>\xef\xbf\xbf 5\n")
    shown = page("ktally report odd -o p.html -o p.svg")
    assert r"a\x1b[2J\xff" in [row[-1] for row in shown.table("#functions")]
    assert r"a\x1b[2J\xff (5 samples, 100.0%)" in frames_of(host)


def test_the_page_may_not_fetch_or_run_anything_else(page, host):
    shown = page("""echo 'document.title = "ran"' >other.js; ktally report stacks -o q.html
        sed 's|</body>|<script src="other.js"></script><script>document.title = "ran"</script>|' \\
            q.html >p.html""")
    assert shown.driver.title != "ran"
    assert sum("Content Security Policy" in text for text in shown.complaints()) == 2


def test_an_empty_profile_says_why(page, host):
    shown = page("ktally -e cpu-clock --comm no-such-task -d 100ms -o p.html -o p.svg")
    reason = "0 samples matched|never fired"
    assert re.search(reason, shown.text("#empty")) and not shown.find("main").is_displayed()
    assert re.search(reason, host.read("p.svg")) and not frames_of(host)


def test_a_selection_that_keeps_nothing_says_so(page):
    shown = page("ktally report stacks --focus absent -o p.html")
    assert "--focus or --ignore kept none" in shown.text("#empty")
    shown = page("ktally -e page-faults -o c.ktally -- true\n"
                 "ktally report c.ktally --focus absent -o p.html")
    assert shown.text("#empty").startswith("--focus or --ignore kept 0 of the ")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_colours_tell_kernel_from_user_as_the_legend_says(page, scheme):
    shown = page("ktally -e cpu-clock --by stack,ustack -o c.ktally -- call_chain read 200\n"
                 "ktally report c.ktally --top 1 -o p.html", scheme)
    assert shown.text("#legend").startswith("kernel user")
    for query, is_kernel in (("inner", False), ("vfs_read", True)):
        shown.press(Keys.ESCAPE, Keys.DOWN)
        if shown.text("#status").startswith("[other]"):
            shown.press(Keys.RIGHT)
        depth = next(depth for depth in range(2, 20)
                     if shown.press(Keys.DOWN) or query in shown.text("#status"))
        shown.press(Keys.ENTER)
        red, _, blue, _ = shown.frame_color(0.5, depth)
        assert (red > blue) == is_kernel and (max(red, blue) > 200) == (scheme == "light")


def test_a_frame_opens_its_source_lines(page, host):
    source = paths.TESTS / "workloads" / "call_chain.c"
    tree = host.scratch / "tree" / "tests" / "workloads"
    tree.mkdir(parents=True)
    marked = [f"{line} /* <b> {number} */"
              for number, line in enumerate(source.read_text().splitlines(), 1)]
    (tree / source.name).write_text("\n".join(marked))
    shutil.copystat(source, tree / source.name)
    shown = page("ktally -e cpu-clock -L --by ustack --source-dir tree -o p.html -o p.json "
                 "-- call_chain read 200")
    shown.press("/")
    shown.press("`outer")
    shown.find("#functions tbody tr").click()
    (report,) = parse_json(host.read("p.json"))
    calls = [(frame["line"], row["count"]) for row in report.rows
             for frame in row["key"]["ustack"] if frame["function"] == "outer"]
    line = max(calls, key=lambda call: call[1])[0]
    _, _, total, _, place, text = shown.table("#lines")[0]
    assert int(total) == sum(count for number, count in calls if number == line)
    assert place.endswith(f"call_chain.c:{line}") and text == marked[line - 1].strip()


def test_another_users_program_cannot_quote_a_file_that_is_not_theirs(host):
    (host.scratch / "private").write_text("a secret\n" * 100)
    (host.scratch / "spin.c").write_text(
        f'#line 1 "{host.scratch}/private"\n'
        "int main(void) { for (volatile int i = 0; i < 50000000; i++); }\n")
    host.run("""cc -g -o spin spin.c
        ktally -e cpu-clock -L --by ustack -o own.html -- ./spin
        chown 65534 spin
        ktally -e cpu-clock -L --by ustack -o other.html -- ./spin""").ok()
    assert "a secret" in host.read("own.html")
    assert "private:1" in host.read("other.html") and "a secret" not in host.read("other.html")


def test_system_calls_are_drawn_by_their_time(page):
    shown = page("ktally syscalls -o p.html -- sleep 0.2")
    shown.press(Keys.DOWN)
    assert re.match(r"(clock_)?nanosleep syscall total [\d.]+ m?s ", shown.text("#status"))


def test_the_picture_is_to_scale_and_has_no_script(host):
    (host.scratch / "stacks").write_text(STACKS)
    host.run("ktally report stacks -o p.svg").ok()
    frames = frames_of(host)
    whole, write = frames["all (200 samples, 100.0%)"], frames["write (50 samples, 25.0%)"]
    lock = frames["lock (20 samples, 10.0%)"]
    assert float(write["width"]) == pytest.approx(float(whole["width"]) / 4, abs=1)
    assert float(lock["x"]) == pytest.approx(float(write["x"]) + 0.15 * float(whole["width"]),
                                             abs=1)
    assert int(lock["y"]) < int(write["y"]) < int(whole["y"])
    assert "<script" not in host.read("p.svg")

    host.run("ktally report stacks --reverse -o p.svg").ok()
    assert "copy (110 samples, 55.0%)" in frames_of(host)
    host.run("ktally report stacks --top 1 -o p.svg").ok()
    assert "[other] (120 samples, 60.0%)" in frames_of(host)
