"""What the page says of real runs: their units, findings, colours, source lines and gaps."""
import re
import shutil
import subprocess

import pytest
from selenium.webdriver.common.keys import Keys

from harness import paths
from harness.answer import START, parse_answers
from harness.pages import frames_of
from harness.report import parse_json

pytestmark = pytest.mark.only("host")
MARKUP = "</script><b>&'\""
SPIN = "dd if=/dev/spin of=/dev/null bs=200 count=1 status=none"


def legend_color(shown, name):
    swatch = shown.driver.find_elements("css selector", "#legend .swatch")[
        shown.texts("#legend li").index(name)]
    return [int(part) for part in
            re.findall(r"\d+", swatch.value_of_css_property("background-color"))[:3]]


def selected_color(shown, down):
    """Zooms to the selection, and gives its colour at that height."""
    shown.press(Keys.ENTER)
    depth = round((shown.box("#cursor")["y"] - shown.box("#frames")["y"]) / 20)
    return shown.frame_color(0.99, depth, down)[:3]


def nearest_in_legend(shown, color):
    return min((name for name in shown.texts("#legend li") if "[cut]" not in name), key=lambda name:
               sum((a - b) ** 2 for a, b in zip(color, legend_color(shown, name))))


def test_each_event_has_its_own_unit_and_title(page, machine):
    shown = page("ktally -e page-faults -e cpu-clock --by execname -o p.html -o p.json "
                 "-- sh -c 'faults 3000; kernel_spin 50'")
    faults, clock = parse_json(machine.read("p.json"))
    assert shown.driver.title.startswith("page-faults · ")
    assert shown.text("#summary").startswith(f"{faults['samples']} page-faults in ")
    assert shown.text("#status") == f"all total {faults['samples']:,} page faults (100.0%)"
    shown.press("e")
    assert shown.driver.title.startswith("cpu-clock · ")
    count, ms = re.fullmatch(r"all total (\d+) samples, ([\d.]+) ms \(100.0%\)",
                             shown.text("#status")).groups()
    assert int(count) == clock["samples"]
    assert float(ms) == pytest.approx(clock["weight"] / 1e6, rel=0.005)
    assert shown.table("#functions")[0][1].endswith(" ms")


def test_sampled_events_are_estimated(page, machine):
    shown = page("ktally -e page-faults --period 10 --by execname -o p.html -o p.json "
                 "-- faults 3000")
    count = parse_json(machine.read("p.json"))[0]["samples"]
    assert shown.text("#status") == (
        f"all total {count} samples, about {10 * count:,} page faults (100.0%)")


def test_system_calls_are_drawn_by_their_time(page):
    shown = page("ktally syscalls -o p.html -- sleep 0.2")
    assert re.match(r"\d+ system calls in ", shown.text("#summary"))
    shown.press(Keys.DOWN)
    assert re.match(r"(clock_)?nanosleep syscall total [\d.]+ m?s ", shown.text("#status"))


def test_findings_head_the_page_and_each_leads_to_its_view(page, machine):
    shown = page(START + """start convoy held; sleep 0.1
        ktally why -F 997 -d 1 -p $job --top 1 -o why.ktally -o why.json -o live.html
        ktally report why.ktally --top 1 -o p.html; cmp p.html live.html""")
    (answer,) = parse_answers(machine.read("why.json"))
    findings = answer["findings"] + answer["rest"]
    assert shown.texts("#findings a span") == [finding["summary"] for finding in findings]
    assert shown.text("#summary").startswith("convoy, ")
    assert shown.text("#verdict").startswith((answer["verdict"], "Smaller findings"))
    for finding in findings:
        shown.click("#findings a", finding["summary"])
        assert shown.text("#status").startswith(f"{finding['title']} finding total ")
        share = float(re.search(r"\(([\d.]+)%\)", shown.text("#status"))[1])
        assert share == pytest.approx(100 * finding["share"], abs=0.1)

    lock = next(finding for finding in findings if finding["kind"] == "contended-lock")
    shown.click("#findings a", lock["summary"])
    assert lock["advice"] in shown.text("#findings .current")
    shown.press(Keys.DOWN)
    assert shown.text("#status").startswith("convoy`table_lock lock ")
    shown.search("pthread_mutex_unlock")
    assert " wstack total " in shown.text("#status")
    assert nearest_in_legend(shown, selected_color(shown, 9)) == "waker"


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_colours_are_as_the_legend_says(page, scheme):
    shown = page("ktally -e wall -o p.html -- sh -c 'call_chain read 200; call_chain sleep 200'")
    shown.prefer(scheme)
    for query, name in (("^vfs_read$", "kernel"), ("^do_nanosleep$", "kernel, off CPU"),
                        ("^clock_nanosleep$", "user, off CPU"), ("^libc.*`(__)?read$", "user")):
        shown.click("#bottom-up")
        shown.click("#top-down")
        shown.search(query)
        color = selected_color(shown, 17 if "off" in name else 1)
        assert nearest_in_legend(shown, color) == name
        assert (sum(color) > 420) == (scheme == "light")


def test_a_frame_that_both_ran_and_waited_has_both_colours(page):
    shown = page("ktally -e wall --by ustack,stack -o p.html -- "
                 "sh -c 'call_chain read 200; call_chain sleep 200'")
    shown.search("^outer$")
    assert 20 < float(re.search(r"([\d.]+)% off the CPU", shown.text("#status"))[1]) < 90
    assert [nearest_in_legend(shown, selected_color(shown, down)) for down in (1, 17)] == [
        "user", "user, off CPU"]


def test_a_cut_stack_is_explained(page, machine):
    (machine.scratch / "deep.c").write_text(
        "static volatile char big[1 << 20];\n"
        "static void dive(int n) { if (n) dive(n - 1); big[4096 * n % sizeof(big)] = 1; }\n"
        "int main(void) { dive(1000); }\n")
    shown = page("cc -o deep deep.c; ktally -e page-faults --by ustack -o p.html -- ./deep")
    assert "[cut]: frames are missing" in shown.text("#legend")
    shown.search("[cut]")
    assert shown.text("#about").startswith("Frames are missing here")


@pytest.mark.parametrize("command, reason", [
    ("ktally $outputs -e page-faults -a --comm no-such-task -- true", "no task of that name"),
    ("ktally syscalls $outputs -a --comm no-such-task -- true", "no task of that name"),
    ("sh -c 'sleep 9 & echo $! >ready; wait' & job=$!; at_exit 'kill $(cat ready)'\n"
     "until [ -s ready ] && grep -q '^State:.S' /proc/$job/status; do sleep 0.01; done\n"
     "ktally $outputs -e page-faults -p $job -- true", "add --descendants")],
    ids=["name", "syscalls", "descendants"])
def test_an_empty_page_gives_the_terminals_reason(page, machine, command, reason):
    shown = page(f"""outputs='-o p.html -o p.svg -o c.ktally'
        {command} 2>live
        ktally report c.ktally -o again.html 2>later; cmp p.html again.html""")
    said = shown.text("#empty").removesuffix(".")
    assert reason in said and not shown.find("main").is_displayed()
    assert f"warning: {said}\n" in machine.read("live") and said in machine.read("later")
    assert reason in machine.read("p.svg") and not frames_of(machine.scratch / "p.svg")


def test_a_selection_that_keeps_nothing_says_so(page):
    shown = page("ktally report stacks --focus absent -o p.html")
    assert "--focus or --ignore kept none" in shown.text("#empty")
    shown = page("ktally report run --focus absent -o p.html")
    assert shown.text("#empty") == "--focus or --ignore kept 0 of the 200 samples."


def test_a_task_named_with_markup_stays_text(page, machine):
    (machine.scratch / "name").write_text(MARKUP)
    shown = page("""ktally -e page-faults --by execname -o p.html -o p.svg -- \\
        sh -c 'printf %s "$(cat name)" >/proc/$$/comm; big=$(seq 50000) # <b><!--'""")
    assert MARKUP in [row[-1] for row in shown.table("#functions")]
    assert "<b><!--" in shown.find("#command").get_attribute("textContent")
    assert not shown.driver.find_elements("tag name", "b")
    assert any(title.startswith(f"{MARKUP} (") for title in frames_of(machine.scratch / "p.svg"))


def test_bytes_that_no_document_allows_are_spelt_out(page, machine):
    (machine.scratch / "odd").write_bytes(b"a\x1b[2J\xff;]]>\xef\xbf\xbf 5\n")
    shown = page("ktally report odd -o p.html -o p.svg")
    assert r"a\x1b[2J\xff" in [row[-1] for row in shown.table("#functions")]
    assert r"a\x1b[2J\xff (5 samples, 100.0%)" in frames_of(machine.scratch / "p.svg")


def test_a_function_opens_its_source_lines(page, machine):
    source = paths.TESTS / "workloads" / "call_chain.c"
    tree = machine.scratch / "tree" / "tests" / "workloads"
    tree.mkdir(parents=True)
    marked = [f"{line} /* <b> {number} */"
              for number, line in enumerate(source.read_text().splitlines(), 1)]
    (tree / source.name).write_text("\n".join(marked))
    shutil.copystat(source, tree / source.name)
    shown = page("ktally -e cpu-clock -L --by ustack --source-dir tree -o p.html -o p.json "
                 "-- call_chain read 200")
    shown.search("`outer")
    shown.click("#functions td.name")
    (report,) = parse_json(machine.read("p.json"))
    calls = [(frame["line"], row["count"]) for row in report.rows
             for frame in row["key"]["ustack"] if frame["function"] == "outer"]
    line = max(calls, key=lambda call: call[1])[0]
    *_, total, _, _, place, text = shown.table("#lines")[0]
    assert int(total) == sum(count for number, count in calls if number == line)
    assert place.endswith(f"call_chain.c:{line}") and text == marked[line - 1].strip()


def test_missing_lines_and_missing_source_are_explained(page, machine):
    (machine.scratch / "gone.c").write_text(
        "int main(void) { static volatile char big[1 << 20]; "
        "for (int i = 0; i < 1 << 20; i++) big[i] = 1; }\n")
    shown = page("""cc -g -o gone gone.c; cc -o bare gone.c; rm gone.c
        ktally -e page-faults --by ustack -o c.ktally -o p.html -- sh -c './gone; ./bare'""")
    shown.search("gone`main")
    assert "write it with -L" in shown.text("#about")
    shown = page("ktally report c.ktally -L -o p.html 2>messages")
    shown.search("gone`main")
    assert shown.table("#lines")[0][-2:] == ["gone.c:1", ""]
    assert re.match("no source: .*gone.c is missing; give --source-dir", shown.text("#gaps"))
    shown.search("bare`main")
    assert shown.text("#gaps").startswith("no lines for bare: ")
    assert shown.text("#gaps") in machine.read("messages")


@pytest.mark.only("6.12")
def test_a_link_to_a_modules_hot_line_opens_on_its_source(page, machine, modules):
    machine.run(f"""insmod spin.ko; at_exit "rmmod spin"
        ktally -e cpu-clock -o c.ktally -- {SPIN}""").ok()
    subprocess.run([paths.KTALLY, "report", "c.ktally", "-L", "--debuginfo", modules,
                    "-o", "p.html", "-o", "p.json"], cwd=machine.scratch, check=True)
    (report,) = parse_json(machine.read("p.json"))
    source = (modules / "spin.c").read_text().splitlines()
    (hot,) = (number for number, line in enumerate(source, 1) if "/* HOT */" in line)
    count = sum(row["count"] for row in report.rows if row["key"]["stack"][0].get("line") == hot
                and row["key"]["stack"][0]["module"] == "spin")

    shown = page("true")
    shown.click("#functions td.name")
    shown.visit(shown.address())
    assert shown.text("#status").startswith("spin`spin_mix inlined total ")
    first = shown.table("#lines")[0]
    assert (first[0], *first[-2:]) == (f"{count:,}", f"spin.c:{hot}", source[hot - 1].strip())
    shown.press("C")
    assert shown.paste().startswith(
        "spin`spin_mix [inlined]\nspin`spin_leaf\nspin`spin_outer\nspin`spin_read\n")
    shown.press(Keys.UP, Keys.UP)
    assert "/* CALL spin_leaf */" in shown.table("#lines")[0][-1]
    assert nearest_in_legend(shown, selected_color(shown, 1)) == "module"
